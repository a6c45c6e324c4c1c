//! When a p-value is simulated, and what it then is.

use calibins_core::Outcome;

use crate::fixture::assert_close;
use crate::jobs;
use crate::scenario::Scenario;

const PATHS: [&str; 2] = ["kuiper", "kolmogorov_smirnov"];

fn simulated(scenario: &Scenario, name: &str) -> f64 {
    jobs::statistics(scenario, &[name]).get(name, "simulated")[0]
}

/// One bin of `n` cases with the chance `p`, of which so many had the event.
fn tosses(n: usize, p: f64, events: usize) -> Scenario {
    let y = Vec::from_iter((0..n).map(|row| f64::from(row < events)));
    Scenario::new(Outcome::EVENTS, &vec![p; n], &y)
}

#[test]
fn the_sample_counts_as_one_of_the_draws() {
    // No draw is as far off as the first. All tie with the second, and count half.
    let (far, near) = (tosses(20, 0.01, 20), tosses(5, 1e-9, 0));
    for name in PATHS {
        assert_eq!(simulated(&far, name), 1.0 / 4001.0);
        assert_eq!(simulated(&near, name), 2001.0 / 4001.0);
    }
}

#[test]
fn a_sparse_table_has_the_mid_p_value_of_its_binomials() {
    let found = |events| simulated(&tosses(20, 0.01, events), "hosmer_lemeshow");
    let chances = [0.99f64.powi(20), 0.2 * 0.99f64.powi(19), 0.019 * 0.99f64.powi(18)];
    for events in 0..3 {
        let expected = 1.0 - chances[..events].iter().sum::<f64>() - chances[events] / 2.0;
        assert!((found(events) - expected).abs() < 1e-9, "{events}");
    }
    assert_eq!(found(20), 1e-9);
}

#[test]
fn few_expected_events_call_for_simulation() {
    let is_simulated = |n, name| !simulated(&tosses(n, 0.1, 3), name).is_nan();
    // The variances are 0.99 and 1.08.
    assert_eq!([11, 12].map(|n| is_simulated(n, "hosmer_lemeshow")), [true, false]);
    // Distinct predictions take small steps, whose variance reaches 15 at 60 cases.
    let of_distinct = |n: usize| {
        let mut scenario = tosses(n, 0.5, n / 2);
        scenario.columns.prediction.iter_mut().zip(0..).for_each(|(p, k)| *p += 1e-6 * k as f64);
        !simulated(&scenario, "kuiper").is_nan()
    };
    assert_eq!([59, 61].map(of_distinct), [true, false]);
}

/// So many equal runs of 40 numbers, whose residuals are `gap` ± 3.
fn runs(count: usize, gap: f64) -> Scenario {
    let p = Vec::from_iter((0..40 * count).map(|row| (row / 40) as f64));
    let y = Vec::from_iter(p.iter().zip([3.0, -3.0].iter().cycle()).map(|(p, e)| p + gap + e));
    Scenario::new(Outcome::NUMBERS, &p, &y)
}

#[test]
fn a_path_of_under_twelve_equal_steps_is_simulated() {
    let [coarse, fine] = [11, 12].map(|count| jobs::statistics(&runs(count, 0.0), &PATHS));
    assert!(coarse.get("kuiper", "simulated")[0] > 0.99);
    assert!(fine.get("kuiper", "simulated")[0].is_nan());
    assert_eq!(coarse.get("kuiper", "shortfall"), [0.0]);
    assert_close(fine.get("kuiper", "shortfall"), &[2.0 * 0.5826 / 12f64.sqrt()], 1e-12);
}

#[test]
fn a_path_of_one_normal_step_has_the_normals_tails() {
    // The total is 20, and the squares add up to 40 × 9.25.
    let z = 20.0 / 370f64.sqrt();
    let found = jobs::statistics(&runs(1, 0.5), &PATHS);
    for name in PATHS {
        assert_close(found.get(name, "value"), &[z], 1e-12);
        assert_close(found.get(name, "simulated"), &[libm::erfc(z / 2f64.sqrt())], 0.08);
    }
}
