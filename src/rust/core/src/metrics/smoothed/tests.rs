//! The fits to imagined samples and their summaries, which the facade shows only through noise.

use super::logistic::{Logistic, Point};
use super::splines::Linearized;
use super::summaries::Summaries;
use super::{fitted, summarize, SHARES};
use crate::curve::Smoother;
use crate::model::{Model, Solver};
use crate::ranked::Ranked;
use crate::strips::batches::{Batches, LANES};
use crate::strips::Strips;
use crate::{Numbers, Outcome, Runner};

/// The `means` at three predictions with 100, 200 and 300 cases are fitted as `expected`.
#[track_caller]
fn assert_fit(outcome: Outcome, df: usize, means: [f64; 3], expected: [f64; 3]) {
    let p = [0.2, 0.5, 0.8];
    let ranked = Ranked::of_counts(outcome, &p, &p, &[100.0, 200.0, 300.0]).unwrap();
    let model = Model::new(&ranked, Runner::SERIAL).unwrap();
    let strips = Strips::new(&ranked, 40).unwrap().unwrap();
    let mut gaps = [0, 1, 2].map(|k| [(means[k] - p[k]) as f32; LANES]);
    Linearized::new(&model, &strips, df, 1.0).unwrap().fit(&mut gaps);
    let found = [0, 1, 2].map(|k| p[k] + f64::from(gaps[k][0]));
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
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

#[test]
fn a_batch_is_fitted_and_summarized_as_each_of_its_samples_would_be() {
    let logits = Vec::from_iter((0..30).map(|k| 0.2 * f64::from(k) - 3.5));
    let p = Vec::from_iter(logits.iter().map(|&x| crate::math::expit(x)));
    let sizes = Vec::from_iter((0..30).map(|k| f64::from(5 + k % 7)));
    let ranked = Ranked::of_counts(Outcome::EVENTS, &p, &p, &sizes).unwrap();
    let strips = Strips::new(&ranked, 1000).unwrap().unwrap();
    let mut gaps = [[0.0; LANES]; 30];
    Batches::new(&strips, false).unwrap().draw(&mut gaps);
    let points = Vec::from_iter((0..30).map(|k| {
        let (sign, chance) = if p[k] > 0.5 { (-1.0, 1.0 - p[k]) } else { (1.0, p[k]) };
        Point { sign, chance: chance as f32, logit: sign * logits[k] as f32, size: sizes[k] as f32 }
    }));
    let basis = Model::new(&ranked, Runner::SERIAL).unwrap().spline_basis(3).unwrap();
    let mut logistic = Logistic::new(&points, &basis.matrix(&logits));
    logistic.add(&gaps, 1..LANES);
    let (mut summaries, mut sums) = (Summaries::new(&sizes, SHARES), [0.0; 4]);
    logistic.fit(|fits, count| {
        summaries.add(fits, count);
        for lane in 1..LANES {
            let events = |k: usize| ((p[k] + f64::from(gaps[k][lane])) * sizes[k]).round();
            let y = Vec::from_iter((0..30).map(|k| events(k) / sizes[k]));
            let drawn = Ranked::of_counts(Outcome::EVENTS, &p, &y, &sizes).unwrap();
            let model = Model::new(&drawn, Runner::SERIAL).unwrap();
            let spline = Smoother::Spline { df: 3, solver: Solver::Regression };
            let exact = fitted(&model, spline, Runner::SERIAL).unwrap().unwrap();
            let found = Vec::from_iter((0..30).map(|k| p[k] + f64::from(fits[k][lane - 1])));
            assert!(found.iter().zip(&exact).all(|(a, b)| (a - b).abs() < 0.005), "{lane}");
            sums = crate::math::plus(sums, summarize(found, &ranked).unwrap());
        }
    });
    for (found, sum) in summaries.means().iter().zip(sums) {
        assert!((found * 31.0 / sum - 1.0).abs() < 1e-3, "{found}, not {}", sum / 31.0);
    }
}

#[test]
fn strips_taper_towards_certain_predictions() {
    let p = Vec::from_iter((0..300).map(|k| (f64::from(k) / 100.0 - 1.0).clamp(0.0, 1.0)));
    let ranked = Ranked::of_counts(Outcome::EVENTS, &p, &p, &[1.0; 300]).unwrap();
    let Strips { predictions, sizes, .. } = Strips::new(&ranked, 40).unwrap().unwrap();
    let ends = [0, sizes.len() - 1].map(|k| (predictions[k], sizes[k]));
    assert_eq!(ends, [(0.0, 101.0), (1.0, 100.0)]);
    assert_eq!([sizes[1], sizes[sizes.len() - 2]], [1.0; 2]);
}
