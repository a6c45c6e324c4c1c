//! Fuzzes the binning against a slow, obvious version that sorts and repeats rows.
//! `CALIBINS_FUZZ` sets the number of rounds.

use super::cells::Cells;
use super::merge::into_bins;
use super::{bin, Closed, Count, Method, Rule, Ties};
use crate::data::{Column, Fields, Sample};
use crate::moments::Bin;
use crate::outcome::Outcome;
use crate::{sort, Failure, Runner};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

/// On both sides of each size at which an algorithm changes.
const SIZES: [usize; 16] =
    [1, 2, 3, 24, 25, 127, 128, 129, 511, 512, 513, 2_600, 9_000, 65_535, 65_536, 140_000];

fn values(random: &mut Random, len: usize) -> Vec<f64> {
    let shape = random.random_range(0..11);
    let mut values: Vec<f64> = (0..len)
        .map(|_| {
            let u: f64 = random.random();
            match shape {
                0 => u,
                1 => (u * 7.0).round() / 7.0,
                2 => (u - 0.6).max(0.0),
                3 => (-700.0 * u).exp(),
                4 => 1.0 - (-40.0 * u).exp(),
                5 => 1e9 + (u * 2000.0).round() / 1000.0,
                6 => ((u - 0.5) * std::f64::consts::PI).tan(),
                7 => [0.0, -0.0, 5e-324, -5e-324, 1e100][(u * 5.0) as usize],
                8 => 0.3 + f64::EPSILON * (u * 3.0).floor(),
                9 => (u - 0.5).powi(41),
                _ => 0.25,
            }
        })
        .collect();
    if random.random_bool(0.2) {
        values.sort_by(f64::total_cmp);
    }
    if random.random_bool(0.2) {
        values[len / 2] = 1e50;
    }
    values
}

/// The cases of each bin as (value, outcome).
fn reference(cases: &[(f64, f64)], bins: usize, ties: Ties) -> Vec<Vec<(f64, f64)>> {
    let mut cases = cases.to_vec();
    cases.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap());
    let n = cases.len();
    let mut cuts = vec![0, n];
    let mut cut = 0;
    for part in 0..bins.min(n) - 1 {
        cut += n / bins + usize::from(part < n % bins);
        let value = cases[cut - 1].0;
        let start = cases.partition_point(|case| case.0 < value);
        let end = cases.partition_point(|case| case.0 <= value);
        cuts.push(match ties {
            Ties::Split => cut,
            Ties::Keep if end - cut <= cut - start => end,
            Ties::Keep => start,
        });
    }
    let changes: Vec<usize> = (1..n).filter(|&i| cases[i - 1].0 < cases[i].0).collect();
    if ties == Ties::Keep && changes.len() < bins {
        cuts.extend(changes);
    }
    cuts.sort_unstable();
    cuts.dedup();
    cuts.windows(2).map(|ends| cases[ends[0]..ends[1]].to_vec()).collect()
}

fn rounds() -> u64 {
    std::env::var("CALIBINS_FUZZ").map_or(480, |rounds| rounds.parse().unwrap())
}

#[test]
fn quantile_bins_match_sorting() {
    for seed in 0..rounds() {
        let random = &mut Random::seed_from_u64(seed);
        let len = SIZES[seed as usize % SIZES.len()];
        let x = values(random, len);
        let y: Vec<f64> = (0..len).map(|_| f64::from(random.random_range(0..9))).collect();
        let most = if random.random_bool(0.3) { 5 } else { 1 };
        let counts: Vec<i32> = (0..len).map(|_| random.random_range(1..=most)).collect();
        let share = if random.random_bool(0.3) { 0.7 } else { 1.0 };
        let usable: Vec<u8> =
            (0..len).map(|i| u8::from(i == 0 || random.random_bool(share))).collect();
        let columns = Fields {
            outcome: Some(Column::Doubles(&y)),
            count: (most > 1).then_some(Column::Integers(&counts)),
            ..Fields::new(Column::Doubles(&x))
        };
        let usable_rows = (share < 1.0).then_some(&usable[..]);
        let sample = Sample { usable: usable_rows, ..Sample::new(Outcome::NUMBERS, columns) };
        let cases: Vec<_> = (0..len)
            .flat_map(|i| {
                std::iter::repeat_n((x[i], y[i]), counts[i] as usize * usize::from(usable[i]))
            })
            .collect();

        let asked: Vec<_> = (0..3)
            .map(|_| {
                let most = [4, 12, 200, 2 * len][random.random_range(0..4)];
                let ties = if random.random() { Ties::Keep } else { Ties::Split };
                (random.random_range(1..=most), ties)
            })
            .collect();
        let rule = |&(n, ties)| Rule::new(Method::Quantile { count: Count::Fixed(n), ties });
        let rules: Vec<_> = asked.iter().map(rule).collect();
        let serial = bin(&sample, &rules, Runner::SERIAL).unwrap();
        let threaded = bin(&sample, &rules, Runner::threaded(&|| false)).unwrap();
        assert!(serial == threaded, "seed {seed}");
        for (a, b) in serial.iter().zip(&threaded) {
            // `==` takes -0 for 0.
            let ends = |bin: &Bin| {
                [bin.lower, bin.upper, bin.moments.min, bin.moments.max].map(f64::to_bits)
            };
            assert!(a.bins.iter().map(ends).eq(b.bins.iter().map(ends)), "seed {seed}");
        }

        for (binning, &(n, ties)) in serial.iter().zip(&asked) {
            let expected = reference(&cases, n, ties);
            assert_eq!(binning.bins.len(), expected.len(), "seed {seed}");
            for (bin, cases) in binning.bins.iter().zip(expected) {
                let (moments, n) = (bin.moments, cases.len() as f64);
                let mean = cases.iter().map(|case| case.1).sum::<f64>() / n;
                let squares: f64 = cases.iter().map(|case| (case.1 - mean).powi(2)).sum();
                let range = (cases[0].0, cases[cases.len() - 1].0);
                assert_eq!((moments.n, (bin.lower, bin.upper)), (n, range), "seed {seed}");
                assert!((moments.mean(moments.outcome) - mean).abs() < 1e-10, "seed {seed}");
                let error = moments.sum_of_squares(moments.outcome) - squares;
                assert!(error.abs() < 1e-10 * n, "seed {seed}");
            }
        }
    }
}

#[test]
fn any_cells_resolve_to_the_bins_of_the_direct_way() {
    for seed in 0..rounds() {
        let random = &mut Random::seed_from_u64(seed);
        let len = [1, 300, 2_600, 9_000][seed as usize % 4];
        let x = values(random, len);
        let y: Vec<f64> = (0..len).map(|_| f64::from(random.random_range(0..9))).collect();
        // Eighths add up exactly in any order.
        let weights: Vec<f64> =
            (0..len).map(|_| f64::from(random.random_range(1..40)) / 8.0).collect();
        let usable: Vec<u8> =
            (0..len).map(|i| u8::from(i == 0 || random.random_bool(0.8))).collect();
        let columns = Fields {
            outcome: Some(Column::Doubles(&y)),
            weight: random.random_bool(0.3).then_some(Column::Doubles(&weights)),
            ..Fields::new(Column::Doubles(&x))
        };
        let usable = random.random_bool(0.3).then_some(&usable[..]);
        let sample = Sample { usable, ..Sample::new(Outcome::NUMBERS, columns) };
        let mut count = || Count::Fixed(random.random_range(1..=[12, 200][seed as usize % 2]));
        let breaks = [f64::NEG_INFINITY, -0.1, 0.0, 0.3, 1.0, f64::INFINITY];
        let rules = [
            Method::Quantile { count: count(), ties: Ties::Keep },
            Method::Width { count: count(), range: None, closed: Closed::Left },
            Method::Breaks { breaks: &breaks, closed: Closed::Right },
        ]
        .map(Rule::new);
        let ends = [x[0], x[len / 2]];
        let range = (ends[0].min(ends[1]), ends[0].max(ends[1]));
        let cells = Cells::new(random.random(), range, random.random_range(1..100), 0.0);
        let tiers = cells.resolve(&sample, &rules, Runner::SERIAL).unwrap();
        for (k, expected) in bin(&sample, &rules, Runner::SERIAL).unwrap().iter().enumerate() {
            let found = into_bins(&tiers, &rules[k], k).unwrap();
            assert_eq!(found.bins.len(), expected.bins.len(), "seed {seed}");
            for (a, b) in found.bins.iter().zip(&expected.bins) {
                let [a, b] = [a, b].map(|bin| {
                    let m = bin.moments;
                    ((bin.number, m.n, m.weight, m.min, m.max), m.mean(m.outcome))
                });
                assert!(a.0 == b.0 && (a.1 - b.1).abs() < 1e-10, "seed {seed}: {a:?} and {b:?}");
            }
        }
    }
}

#[test]
fn width_bins_hold_what_lies_between_their_edges() {
    for seed in 0..rounds() {
        let random = &mut Random::seed_from_u64(seed);
        let len = SIZES[seed as usize % 13];
        let bins = random.random_range(1..=[10, 1000, 1_000_000][seed as usize % 3]);
        // Whole and half multiples of the width, so that the right bin is known exactly.
        let halves: Vec<usize> = (0..len).map(|_| random.random_range(0..=2 * bins)).collect();
        let x: Vec<f64> = halves.iter().map(|&k| k as f64 * (0.5 / bins as f64)).collect();
        let closed = if random.random() { Closed::Left } else { Closed::Right };
        let method = Method::Width { count: Count::Fixed(bins), range: Some((0.0, 1.0)), closed };
        let sample = Sample::new(Outcome::EVENTS, Fields::new(Column::Doubles(&x)));
        let found = bin(&sample, &[Rule::new(method)], Runner::SERIAL).unwrap();

        let mut expected = std::collections::BTreeMap::new();
        for k in halves {
            let number = if closed == Closed::Left { k / 2 + 1 } else { k.div_ceil(2) };
            *expected.entry(number.clamp(1, bins)).or_insert(0.0) += 1.0;
        }
        let sizes: Vec<_> = found[0].bins.iter().map(|bin| (bin.number, bin.moments.n)).collect();
        assert_eq!(sizes, Vec::from_iter(expected), "seed {seed}");
    }
}

#[test]
fn sorting_is_stable_on_every_shape() {
    for seed in 0..rounds() {
        let x = values(&mut Random::seed_from_u64(seed), SIZES[seed as usize % SIZES.len()]);
        let mut expected: Vec<u32> = (0..x.len() as u32).collect();
        expected.sort_by(|&a, &b| x[a as usize].partial_cmp(&x[b as usize]).unwrap());
        assert!(sort::order(&x, Runner::SERIAL).unwrap() == expected, "seed {seed}");
    }
}

#[test]
fn a_stopped_runner_gives_no_result() {
    let sample = Sample::new(Outcome::EVENTS, Fields::new(Column::Doubles(&[0.1, 0.2])));
    let rule = Rule::new(Method::Quantile { count: Count::Fixed(2), ties: Ties::Keep });
    let result = bin(&sample, &[rule], Runner::threaded(&|| true));
    assert_eq!(result.unwrap_err(), Failure::Interrupted);
}
