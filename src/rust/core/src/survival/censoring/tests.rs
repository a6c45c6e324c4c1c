//! The score test's thresholds, and the information, which only steers the solver.

use ndarray::{array, Array2, Axis};

use super::{strata, Exposures};

/// Two cohorts with hazards 1 and 2, each half of the hazard at risk. In every interval 100 are
/// censored, and the second cohort has its `excess` over 50 of them.
fn table(excess: &[f64]) -> Exposures {
    let shape = (2, excess.len());
    let censored = Array2::from_shape_fn(shape, |(c, t)| 50.0 + [-1.0, 1.0][c] * excess[t]);
    Exposures {
        exposed: Array2::from_shape_fn(shape, |(c, _)| [800.0, 400.0][c]),
        censored_in_cohort: censored.sum_axis(Axis(1)),
        censored_in_interval: censored.sum_axis(Axis(0)),
        censored,
    }
}

#[test]
fn hazards_drift_beyond_2_deviations_of_a_line_or_2_and_a_half_of_an_arch() {
    let drifts = |excess: &[f64]| table(excess).drifts(&array![0.25, 0.75], &array![1.0, 2.0]);
    // Each interval's count is binomial, with variance 25.
    let line = |z: f64| drifts(&[1.0, 0.0, -1.0].map(|shape| shape * z * (25.0f64 / 2.0).sqrt()));
    let arch = |z: f64| drifts(&[1.0, -2.0, 1.0].map(|shape| shape * z * (25.0f64 / 6.0).sqrt()));
    assert_eq!([1.99, 2.01, -2.01].map(line), [false, true, true]);
    assert_eq!([2.49, 2.51, -2.51].map(arch), [false, true, true]);
    assert!(!drifts(&[20.0; 3]));
}

#[test]
fn the_gradient_and_the_information_are_the_likelihoods_derivatives() {
    let table = table(&[10.0, -5.0]);
    let [before, at, after] =
        [0.399, 0.4, 0.401].map(|x| table.evaluate(&array![[-0.5], [1.0]], &[x]));
    assert!((at.gradient[0] - (after.value - before.value) / 2e-3).abs() < 1e-4);
    assert!(
        (at.information[[0, 0]] - (before.gradient[0] - after.gradient[0]) / 2e-3).abs() < 1e-4
    );
}

#[test]
fn strata_are_alike_from_either_end() {
    for rank in (0..1000).map(|k| (f64::from(k) + 0.5) / 1000.0) {
        assert_eq!(strata::of_rank(rank) + strata::of_rank(1.0 - rank), 13.0, "{rank}");
    }
}
