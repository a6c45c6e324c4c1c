//! The core's own `exp`, `ln` and sort beside the standard library's, on one thread, as CSV.

use std::hint::black_box;
use std::time::Instant;

use calibins_core::kernels::{exp, ln, order, vectorized};
use calibins_core::Runner;
use rand::{Rng, SeedableRng};

fn median_milliseconds<T>(mut work: impl FnMut() -> T) -> f64 {
    let mut times = [0.0; 15].map(|_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64() * 1000.0
    });
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn time_function(values: &[f64], function: impl Fn(f64) -> f64) -> f64 {
    let mut out = values.to_vec();
    median_milliseconds(|| {
        vectorized(
            #[inline(always)]
            || out.iter_mut().zip(values).for_each(|(out, &value)| *out = function(value)),
        );
        black_box(&out)[0]
    })
}

fn standard_order(keys: &[f64]) -> Vec<u32> {
    // Positive doubles sort as their bits, and the row breaks ties as a stable sort would.
    let mut items: Vec<(u64, u32)> = keys.iter().map(|key| key.to_bits()).zip(0..).collect();
    items.sort_unstable();
    items.into_iter().map(|(_, row)| row).collect()
}

fn main() {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let p: Vec<f64> = (0..1_000_000).map(|_| random.random::<f64>().powi(2)).collect();
    let own_order = || order(&p, Runner::SERIAL).expect("memory");
    assert_eq!(own_order(), standard_order(&p));
    println!("work,calibins_ms,standard_ms,ratio");
    for (work, own, standard) in [
        ("exp", time_function(&p, exp), time_function(&p, f64::exp)),
        ("ln", time_function(&p, ln), time_function(&p, f64::ln)),
        ("sort", median_milliseconds(own_order), median_milliseconds(|| standard_order(&p))),
    ] {
        println!("{work},{own:.2},{standard:.2},{:.1}", standard / own);
    }
}
