use rand::Rng;

use super::condition::select;
use super::residuals::Sums;
use super::*;
use crate::data::{Column, Fields};
use crate::inference::total::seeded_random;
use crate::outcome::Outcome;

fn number(values: &[f64]) -> Feature<'_> {
    Feature { values: Column::Doubles(values), kind: Kind::Number }
}

fn events<'a>(p: &'a [f64], y: &'a [f64]) -> Sample<'a> {
    let columns = Fields { outcome: Some(Column::Doubles(y)), ..Fields::new(Column::Doubles(p)) };
    Sample::new(Outcome::EVENTS, columns)
}

#[test]
fn identical_cases_are_dealt_like_coins() {
    // Of 100 identical events, the number held out is binomial: mean 40 and variance 24.
    let y: Vec<f64> = (0..200).map(|row| f64::from(row < 100)).collect();
    let held: Vec<f64> = (1..=2000)
        .map(|k| {
            let p = vec![f64::from(k) / 2001.0; y.len()];
            let [_, held] = split::parts(&events(&p, &y), &[], Runner::SERIAL).unwrap().unwrap();
            held.cases.outcomes().iter().sum()
        })
        .collect();
    let mean = held.iter().sum::<f64>() / 2000.0;
    let variance = held.iter().map(|count| (count - mean).powi(2)).sum::<f64>() / 1999.0;
    assert!((mean - 40.0).abs() < 0.4 && (variance - 24.0).abs() < 3.0, "{mean} {variance}");
}

#[test]
fn the_best_run_is_that_of_a_plain_search() {
    let mut random = seeded_random(1);
    for _ in 0..200 {
        let residuals: Vec<f64> = (0..12).map(|_| random.random_range(-6.0..6.0)).collect();
        let cell = |&residual: &f64| Sums([residual, 1.0, 1.0, residual]);
        let cells: Vec<Sums> = residuals.iter().map(cell).chain([Sums::default()]).collect();
        let runs = (0..12).flat_map(|first| (first + 1..=12).map(move |end| first..end));
        let scores = runs.filter(|run| run.len() < 12).map(|run| {
            let cost = if run.start == 0 || run.end == 12 { 6.0 } else { 13.0 };
            residuals[run.clone()].iter().sum::<f64>().powi(2) / run.len() as f64 - cost
        });
        let found = scan::best(&cells, None, 0.0, f64::NEG_INFINITY).unwrap().unwrap();
        assert!((found.score - scores.fold(f64::NEG_INFINITY, f64::max)).abs() < 1e-3);
    }
}

#[test]
fn a_pair_is_found_that_neither_feature_shows() {
    let (mut random, n) = (seeded_random(2), 50_000);
    let x: Vec<Vec<f64>> = (0..7).map(|_| (0..n).map(|_| random.random()).collect()).collect();
    let chance = |row: usize| if (x[2][row] > 0.5) == (x[5][row] > 0.5) { 0.6 } else { 0.4 };
    let y: Vec<f64> = (0..n).map(|row| f64::from(random.random_bool(chance(row)))).collect();
    let p = vec![0.5; n];
    let features = x.iter().map(|values| number(values)).collect();
    let search =
        Search { predictions: vec![number(&p)], features, depth: 2, min_n: 50.0, cells: &[] };
    let found =
        of_sample(&events(&p, &y), Task { group: 0, series: 0 }, &search, Runner::SERIAL).unwrap();
    assert!(found.len() >= 2);
    for quadrant in &found[..2] {
        let features: Vec<_> = quadrant.conditions.iter().map(|own| own.feature).collect();
        assert_eq!(features, [3, 6]);
        assert!(quadrant.is_clear && (quadrant.n / n as f64 - 0.25).abs() < 0.02);
    }
}

#[test]
fn bounds_keep_their_ends_and_missing_values_apart() {
    let values = [f64::NEG_INFINITY, 1.0, 2.0, 3.0, f64::INFINITY, f64::NAN];
    let selected = |ends: [Option<(f64, bool)>; 2], takes_missing| {
        let ends = ends.map(|end| end.map(|(value, is_closed)| Bound { value, is_closed }));
        let condition = Condition { feature: 0, test: Test::Within(ends), takes_missing };
        select(&[condition], &[number(&values)], &[0, 1, 2, 3, 4, 5]).unwrap()
    };
    assert_eq!(selected([Some((1.0, false)), Some((3.0, true))], false), [2, 3]);
    assert_eq!(selected([None, Some((2.0, false))], true), [0, 1, 5]);
    assert_eq!(selected([None, None], false), [0, 1, 2, 3, 4]);
}
