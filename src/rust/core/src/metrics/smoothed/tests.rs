//! The one Newton step, which the facade shows only through noise.

use super::Linearized;
use crate::model::Model;
use crate::ranked::Ranked;
use crate::strips::Strips;
use crate::{Numbers, Outcome, Runner};

/// The `means` at three predictions with 100, 200 and 300 cases are fitted as `expected`.
#[track_caller]
fn assert_fit(outcome: Outcome, df: usize, means: [f64; 3], expected: [f64; 3]) {
    let p = [0.2, 0.5, 0.8];
    let ranked = Ranked::of_counts(outcome, &p, &p, &[100.0, 200.0, 300.0]).unwrap();
    let model = Model::new(&ranked, Runner::SERIAL).unwrap();
    let strips = Strips::new(&ranked, 40).unwrap().unwrap();
    let found = Linearized::new(&model, &strips, df).unwrap().fitted(&strips, &means);
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{found:?}");
}

#[test]
fn a_line_keeps_what_is_linear_on_the_links_scale() {
    // The logits are evenly spaced, so totals of 6, −12 and 6 are orthogonal to any line.
    let noisy = |[a, b, c]: [f64; 3]| [a + 0.06, b - 0.06, c + 0.02];
    // Changes of 0.1, 0.2 and 0.3 in the logit, times p (1 − p).
    let moved = [0.216, 0.55, 0.848];
    assert_fit(Outcome::EVENTS, 1, noisy(moved), moved);
    assert_fit(Outcome::NUMBERS, 1, noisy([-1.0, 1.0, 3.0]), [-1.0, 1.0, 3.0]);
    let bounded = Outcome::Numbers(Numbers { bounds: (0.0, 2.0) });
    assert_fit(bounded, 1, noisy([-1.0, 1.0, 3.0]), [0.0, 1.0, 2.0]);
}

#[test]
fn a_spline_has_as_many_degrees_of_freedom_as_the_strips_can_bear() {
    assert_fit(Outcome::EVENTS, 4, [0.4, 0.1, 0.7], [0.4, 0.1, 0.7]);
}
