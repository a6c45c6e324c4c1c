//! What the fitted values can't show: a solver reaches them even with a wrong likelihood or start.

use ndarray::array;

use super::basis::{Basis, Spline};
use super::glm::Points;
use super::newton::{self, Evaluation};
use crate::inference::Link;
use crate::{Reason, Runner};

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs(), "{found}, not {expected}");
}

fn points<'a>(link: Link, x: &'a [f64], y: &'a [f64]) -> Points<'a> {
    Points { link, x, y, mass: None, held_out: None }
}

fn log_likelihood(link: Link, y: f64, linear: f64) -> f64 {
    match (link, y == 1.0) {
        (Link::Identity, _) => -(y - linear).powi(2) / 2.0,
        (Link::Logit, true) => -(-linear).exp().ln_1p(),
        (Link::Logit, false) => -linear.exp().ln_1p(),
        (Link::ComplementaryLogLog, true) => (-(-linear.exp()).exp_m1()).ln(),
        (Link::Log, _) => y * linear - linear.exp(),
        (Link::ComplementaryLogLog, false) => -linear.exp(),
    }
}

#[test]
fn each_link_has_its_likelihood_and_that_likelihoods_derivatives() {
    for link in [Link::Identity, Link::Log, Link::Logit, Link::ComplementaryLogLog] {
        // At −7 the complementary log-log takes a series.
        for (linear, y) in
            [-7.0, -6.0, -2.0, 0.3, 2.0].into_iter().flat_map(|x| [(x, 0.0), (x, 1.0)])
        {
            let found = points(link, &[linear], &[y])
                .evaluate(&Basis::Offset, &[0.0], Runner::SERIAL)
                .unwrap();
            let [before, at, after] =
                [-1e-3, 0.0, 1e-3].map(|step| log_likelihood(link, y, linear + step));
            assert_near(found.value, at, 1e-12);
            assert_near(found.gradient[0], (after - before) / 2e-3, 1e-4);
            assert_near(found.information[[0, 0]], (2.0 * at - before - after) / 1e-6, 1e-4);
        }
    }
}

#[test]
fn an_intercept_is_found_however_far_off_the_offset_is() {
    for offset in [-600.0, -45.0, 45.0, 600.0] {
        let x = [offset; 4];
        let points = points(Link::Logit, &x, &[1.0, 0.0, 0.0, 0.0]);
        let fit = points.fit(Basis::Offset, Runner::SERIAL).unwrap().unwrap();
        assert_near(fit.coefficients[0] + offset, -3f64.ln(), 1e-9);
        assert_near(fit.log_likelihood, (27.0f64 / 256.0).ln(), 1e-9);
    }
}

#[test]
fn newton_shortens_a_step_that_overshoots() {
    // Full steps on −√(1 + x²) take x to −x³.
    let evaluate = |point: &[f64]| {
        let root = point[0].hypot(1.0);
        let (gradient, information) = (array![-point[0] / root], array![[root.powi(-3)]]);
        Ok(Evaluation { value: -root, gradient, information })
    };
    let maximum = newton::maximize(array![5.0], 1e-9, evaluate).unwrap().unwrap();
    assert!(maximum.point[0].abs() < 1e-12);
}

#[test]
fn a_last_step_reports_the_top_of_its_parabola() {
    // 7 − (x − 3)²
    let evaluate = |point: &[f64]| {
        let (value, gradient) = (7.0 - (point[0] - 3.0).powi(2), array![6.0 - 2.0 * point[0]]);
        Ok(Evaluation { value, gradient, information: array![[2.0]] })
    };
    for found in [newton::step(array![1.0], evaluate), newton::maximize(array![1.0], 5.0, evaluate)]
    {
        let maximum = found.unwrap().unwrap();
        assert_near(maximum.point[0], 3.0, 1e-12);
        assert_near(maximum.value, 7.0, 1e-12);
    }
}

#[test]
fn the_identity_of_each_basis_gives_back_x() {
    let spline = Basis::Spline(Spline::new(vec![-2.0, -0.5, 1.0, 4.0]).unwrap());
    let line = Basis::line([-2.0, 1.0, 7.0].into_iter()).unwrap();
    for basis in [spline, line, Basis::Beta { low: true, high: true }] {
        for x in [-2.0, -1.0, 0.25, 3.0] {
            assert_near(basis.row(x).dot(&basis.identity()), x, 1e-12);
        }
    }
}

#[test]
fn newton_tries_thirds_of_a_step_until_the_likelihood_does_not_fall() {
    // −x², with so little information that the full step from 1 is −9.
    let mut tried = Vec::new();
    let evaluate = |point: &[f64]| {
        tried.push(point[0]);
        let (value, gradient) = (-point[0] * point[0], array![-2.0 * point[0]]);
        Ok(Evaluation { value, gradient, information: array![[2.0 / 9.0]] })
    };
    assert!(newton::maximize(array![1.0], 1e-9, evaluate).unwrap().is_ok());
    assert_eq!(tried.len(), 4);
    tried
        .iter()
        .zip([1.0, -8.0, -2.0, 0.0])
        .for_each(|(a, b)| assert_near(a + 1.0, b + 1.0, 1e-12));
}

#[test]
fn newton_says_why_there_is_no_maximum() {
    let reason = |at: fn(f64) -> [f64; 3]| {
        let evaluate = |point: &[f64]| {
            let [value, slope, curvature] = at(point[0]);
            Ok(Evaluation { value, gradient: array![slope], information: array![[curvature]] })
        };
        newton::maximize(array![0.0], 1e-9, evaluate).unwrap().err()
    };
    assert_eq!(reason(|_| [0.0; 3]), Some(Reason::Collinear));
    // The information drains away, or the steps never end.
    assert_eq!(reason(|x| [-1.0, 1.0, 1.0].map(|a| a * (-x).exp())), Some(Reason::Separation));
    assert_eq!(reason(|x| [x, 1.0, 1.0]), Some(Reason::Separation));
}
