//! The samples that each outcome imagines, which the facade shows only through noise.

use super::{Aim, Outcome, Seen};
use crate::inference::total::Total;
use crate::inference::weights::{TypicalWeights, Weighting};
use crate::inference::Precision;
use crate::moments::{Moments, Paired, Spread};

/// The total and the divisor of one strip, whose mean prediction is `p`.
fn imagine(
    outcome: Outcome,
    aim: Aim,
    weighting: Weighting,
    (p, strip): (f64, Moments),
    signs: [f64; 3],
) -> (Total, f64) {
    let seen = Seen {
        aim,
        predictions: &[p],
        masses: &[strip.weight],
        weighting,
        moments: &|| Ok(vec![strip]),
        signs: &|| signs,
    };
    outcome.imagine(&seen).unwrap().unwrap().totals[0]
}

#[track_caller]
fn assert_near<const N: usize>(found: [f64; N], expected: [f64; N]) {
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-9 * b.abs());
    assert!(is_near, "{found:?}, not {expected:?}");
}

#[test]
fn weighted_events_are_fewer_equal_ones() {
    // 400 events of weight 2, and 400 others of weight 8.
    let strip = Moments {
        n: 800.0,
        weight: 4000.0,
        weight_squared: 27200.0,
        events: Paired::of_events(400.0, 800.0),
        outcome: Spread { sum: 800.0, cross: 1600.0, ..Spread::default() },
        ..Moments::default()
    };
    let by_outcome = Weighting::ByOutcome(TypicalWeights { event: 2.0, non_event: 8.0 });
    for (aim, weighting, size, chance) in [
        (Aim::Tails, Weighting::Ignorable, 588.0, 0.2),
        (Aim::Average, by_outcome, 1250.0, 0.2),
        // The sample as it was drawn, with four times the odds.
        (Aim::Tails, by_outcome, 800.0, 0.5),
    ] {
        let found = imagine(Outcome::EVENTS, aim, weighting, (0.2, strip), [0.0; 3]);
        let (Total::Normal { mean, sd }, divisor) = found else { panic!("not normal") };
        assert_near(
            [divisor, mean, sd * sd],
            [size, size * chance, size * chance * (1.0 - chance)],
        );
    }
}

/// Of 40 numbers that are predicted to total `mean`, and whose total has this variance and skew.
fn numbers(aim: Aim, signs: [f64; 3], [mean, variance, skew]: [f64; 3]) -> Total {
    let (n, square) = (40.0, variance * 39.0 / 40.0);
    let residual = Spread { square, ..Spread::default() };
    let strip = Moments {
        n,
        weight: n,
        weight_squared: n,
        expected: mean,
        outcome: residual,
        residual,
        cubes: [n, 0.0, square, square * skew],
        powers: [square, square * skew],
        ..Moments::default()
    };
    imagine(Outcome::NUMBERS, aim, Weighting::Unweighted, (mean / n, strip), signs).0
}

#[test]
fn numbers_are_gamma_and_start_at_zero_if_they_are_never_negative() {
    let (signed, positive) = ([10.0, 5.0, 25.0], [0.0, 0.0, 40.0]);
    for (aim, signs, mean, shown, skew) in [
        (Aim::Average, signed, 20.0, 4.0, 4.0),
        (Aim::Tails, signed, 20.0, 30.0, 30.0),
        // Within three deviations of zero the skew is at least 2 variance / mean.
        (Aim::Average, positive, 25.0, 4.0, 8.0),
        (Aim::Average, positive, 35.0, 4.0, 4.0),
        (Aim::Average, [0.0, 36.0, 4.0], 10.0, 30.0, 30.0),
        // For the tails it is at most that, or one deviation.
        (Aim::Tails, positive, 10.0, 30.0, 20.0),
        (Aim::Tails, positive, 50.0, 30.0, 10.0),
    ] {
        let total = numbers(aim, signs, [mean, 100.0, shown]);
        let Total::Gamma { origin, scale, variance, .. } = total else { panic!("not gamma") };
        assert_near([origin + variance / scale, variance, 2.0 * scale], [mean, 100.0, skew]);
    }
}

#[test]
fn the_tails_of_amounts_with_zeros_are_those_of_claims() {
    // Four exponential claims of mean 5.
    let total = numbers(Aim::Tails, [0.0, 36.0, 4.0], [20.0, 200.0, 15.0]);
    let Total::Claims { shape, scale, .. } = total else { panic!("not claims") };
    assert_near([shape, scale], [1.0, 5.0]);
}

#[test]
fn only_a_heavy_tailed_loss_reaches_further() {
    // Of 200 normal errors, the mean square has a relative error of 0.1.
    let skew = |error: f64, skewness: f64| {
        let precision = Precision { skew: skewness * error, ..Precision::of_likelihood(error) };
        Outcome::NUMBERS.skew_of_loss(4.0, &precision, 200.0)
    };
    assert_eq!([skew(0.59, 0.5), skew(2.0, -0.5)], [0.0; 2]);
    let found = [skew(0.7, 0.5), skew(1.0, 0.5), skew(2.0, 0.5)];
    assert_near(found, [0.5 * 1.75f64.exp_m1(), 2.5f64.exp_m1(), 99.0]);
}
