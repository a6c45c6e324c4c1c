//! What the facade shows only through noise.

use super::expected::miscalibration;
use crate::ranked::Ranked;
use crate::strips::Strips;
use crate::{Outcome, Runner};

/// An isotonic fit to k equal strips with one chance has on average 1 + 1/2 + … + 1/k steps, and each
/// takes a case's variance off the squared error (Barlow and others, 1972).
#[test]
fn mixed_strips_are_extrapolated_from_strips_four_times_as_wide() {
    let p = Vec::from_iter((0..16).map(|k| 0.5 + 1e-9 * f64::from(k)));
    let ranked = Ranked::of_counts(Outcome::EVENTS, &p, &p, &[1000.0; 16]).unwrap();
    let mut strips = Strips::new(&ranked, 200).unwrap().unwrap();
    let [fine, wide] = [16, 4].map(|k| (1..=k).map(|j| 0.25 / f64::from(j)).sum::<f64>());
    for (is_mixed, distinct, share) in
        [(true, 16, 0.0), (true, 36, 1.0 / 3.0), (true, 144, 2.0 / 3.0), (false, 144, 0.0)]
    {
        strips.is_mixed.fill(is_mixed);
        let found = miscalibration(&strips, distinct, Outcome::EVENTS, Runner::SERIAL).unwrap();
        let expected = fine + share * (fine - wide);
        assert!((found / expected - 1.0).abs() < 0.05, "{distinct}: {found}, not {expected}");
    }
}

#[test]
fn a_few_events_have_the_miscalibration_of_all_their_outcomes() {
    let even = [0.1, 0.2, 0.25, 0.3, 0.5, 0.55, 0.7, 0.9];
    let extreme = [0.0, 1e-300, 1e-9, 0.02, 0.3, 0.97, 1.0 - 1e-12, 1.0];
    for p in [even, even.map(|p| p / 5.0), extreme] {
        let (mut pools, mut expected) = (Vec::new(), 0.0);
        for outcomes in 0..256 {
            let y: [f64; 8] = std::array::from_fn(|k| f64::from(outcomes >> k & 1));
            let chance: f64 = y.iter().zip(p).map(|(y, p)| y * p + (1.0 - y) * (1.0 - p)).product();
            crate::curve::isotonic::fit_totals(&y.map(|y| [y, 1.0]), &mut pools).unwrap();
            expected += chance * super::improvement(&pools, &y, &p, |_| 1.0);
        }
        let ranked = Ranked::of_counts(Outcome::EVENTS, &p, &p, &[1.0; 8]).unwrap();
        let strips = Strips::new(&ranked, 200).unwrap().unwrap();
        let found = miscalibration(&strips, 8, Outcome::EVENTS, Runner::SERIAL).unwrap();
        assert!((found / expected - 1.0).abs() < 0.02, "{p:?}: {found}, not {expected}");
    }
}
