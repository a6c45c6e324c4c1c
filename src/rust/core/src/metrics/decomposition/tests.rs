//! The extrapolation, which the facade keeps too small to show.

use super::expected_miscalibration;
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
        let found = expected_miscalibration(&strips, distinct, None, Runner::SERIAL).unwrap();
        let expected = fine + share * (fine - wide);
        assert!((found / expected - 1.0).abs() < 0.05, "{distinct}: {found}, not {expected}");
    }
}
