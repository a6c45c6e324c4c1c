//! The guards' thresholds and the random totals, which the facade shows only through noise.

use super::neighbours::Neighbourhoods;
use super::total::{fixed_random, Total};
use super::trend::{Part, Trend};
use super::weights::{are_ignorable, TypicalWeights};
use super::{effective_df, larger_skew, lone_skew, skew_of_few, Design, Steps, Structure};
use crate::moments::{Moments, Paired, Spread};

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs(), "{found}, not {expected}");
}

/// The mean, the variance, the third moment over the second, and the share of zeros.
fn drawn(total: Total) -> [f64; 4] {
    let random = &mut fixed_random();
    let draws: Vec<f64> = (0..100_000).map(|_| total.draw(random)).collect();
    let average = |term: &dyn Fn(f64) -> f64| draws.iter().map(|&x| term(x)).sum::<f64>() / 1e5;
    let mean = average(&|x| x);
    let [second, third] = [2, 3].map(|k| average(&|x| (x - mean).powi(k)));
    [mean, second, third / second, average(&|x| f64::from(x == 0.0))]
}

#[test]
fn totals_have_the_moments_asked_for() {
    for (total, expected) in [
        (Total::of_events(1.0, 0.2), &[0.2, 0.16, 0.6, 0.8][..]),
        (Total::of_events(10.0, 0.1), &[1.0, 0.9, 0.8, 0.9f64.powi(10)]),
        (Total::of_events(1000.0, 0.3), &[300.0, 210.0]),
        (Total::of_numbers(5.0, 4.0, 0.0), &[5.0, 4.0]),
        (Total::of_numbers(5.0, 4.0, -3.0), &[5.0, 4.0, -3.0]),
        // Two exponential claims of mean 3, on average.
        (Total::of_claims(6.0, 36.0, 2.0).unwrap(), &[6.0, 36.0, 9.0, (-2f64).exp()]),
        // So little variance takes at least four claims, all equal.
        (Total::of_claims(6.0, 9.0, 2.0).unwrap(), &[6.0, 9.0, 1.5]),
    ] {
        for (k, (found, &expected)) in drawn(total).into_iter().zip(expected).enumerate() {
            assert_near(found, expected, [0.02, 0.03, 0.06, 0.03][k]);
        }
    }
    assert!(
        Total::of_claims(6.0, 36.0, 19.0).is_some() && Total::of_claims(6.0, 36.0, 21.0).is_none()
    );
}

#[test]
fn the_trend_recovers_a_tweedie_law() {
    for (power, skew_power) in [(0.0, 0.0), (1.0, 0.0), (1.5, 0.5), (2.0, 1.0)] {
        let part = |(mean, size): (f64, f64)| {
            let second = size * 3.0 * mean.powf(power);
            Part { mean, size, moments: [second, second * 5.0 * mean.powf(skew_power)] }
        };
        let trend = Trend::new([(0.5, 10.0), (2.0, 30.0), (7.0, 20.0)].into_iter().map(part));
        assert_near(trend.variance(4.0), 3.0 * 4f64.powf(power), 1e-9);
        assert_near(trend.skew(4.0), 5.0 * 4f64.powf(skew_power), 1e-9);
    }
}

/// 101 cases whose weights have mean 1 and variance 1, and whose values have mean 0.2 and variance
/// 0.16. When the values are shuffled, Σ w v has mean 20.2 and this variance.
const SHUFFLED: f64 = 101.0 * 16.16 / 100.0;

fn shuffled(events: f64, sizes: f64) -> Moments {
    let [events, sizes] = [events, sizes].map(|weighted| Paired::of_events(20.2, weighted));
    Moments { n: 101.0, weight: 101.0, weight_squared: 202.0, events, sizes, ..Moments::default() }
}

#[test]
fn weights_go_with_the_events_beyond_three_deviations() {
    for (z, expected) in [(-3.01, false), (-2.99, true), (2.99, true), (3.01, false)] {
        let part = shuffled(20.2 + z * SHUFFLED.sqrt(), 20.2);
        assert_eq!(are_ignorable([part].iter()), expected, "{z}");
    }
}

#[test]
fn weights_go_with_small_residuals_in_the_lognormals_lower_tail() {
    let variance = (1.0 + SHUFFLED / 20.2 / 20.2).ln();
    for (z, expected) in [(-2.41, false), (-2.39, true), (9.0, true)] {
        let part = shuffled(20.2, 20.2 * (z * variance.sqrt() - variance / 2.0).exp());
        assert_eq!(are_ignorable([part].iter()), expected, "{z}");
    }
}

/// `n` cases of weight 1 with this mean prediction, and this variance about it.
fn bin(n: f64, mean: f64, variance: f64) -> Moments {
    let residual = Spread { square: n * variance, ..Spread::default() };
    Moments {
        n,
        weight: n,
        weight_squared: n,
        expected: n * mean,
        outcome: Spread { centre: mean, ..residual },
        residual,
        cubes: [n, 0.0, n * variance, 0.0],
        powers: [n * variance, 0.0],
        ..Moments::default()
    }
}

#[test]
fn bins_are_joined_until_they_have_30_cases_that_differ() {
    let bins = [(29.0, 1.0), (1.0, 0.0), (50.0, 0.0), (5.0, 1.0), (30.0, 1.0), (29.0, 1.0)];
    let bins = bins.map(|(n, variance)| bin(n, 2.0, variance));
    let near = Neighbourhoods::new(bins.iter()).unwrap();
    assert_eq!([0, 1, 2, 3, 4, 5].map(|k| near.run(k).n), [30.0, 30.0, 55.0, 55.0, 59.0, 59.0]);
}

#[test]
fn a_guarded_variance_is_the_runs_own_or_the_trends() {
    // The variance is the square of the mean.
    for (sign, is_ignorable, factor) in [(1.0, true, 2.0), (1.0, false, 1.0), (-1.0, true, 2.0)] {
        let bins = [bin(40.0, sign, 1.0), bin(40.0, 3.0 * sign, 9.0)];
        let mut near = Neighbourhoods::new(bins.iter()).unwrap();
        near.weights_are_ignorable = is_ignorable;
        let at = |size: f64| near.guarded_variance(1, sign * size).at_weight(2.0);
        assert_near(at(2.0), factor * 9.0 * 40.0 / 39.0, 1e-12);
        assert_near(at(5.0), factor * 25.0, 1e-12);
    }
}

#[test]
fn a_skew_gives_way_only_to_a_larger_one_of_its_sign() {
    let pairs = [(2.0, 2.5), (2.0, 1.0), (2.0, -3.0), (-2.0, -3.0), (0.0, -1.0), (f64::NAN, 1.0)];
    assert_eq!(
        pairs.map(|(trusted, other)| larger_skew(trusted, other)),
        [2.5, 2.0, 2.0, -3.0, -1.0, 1.0]
    );
}

#[test]
fn few_amounts_are_given_a_gammas_skew() {
    // Of 25 cases with mean 5 and this error, a gamma's skew is 0.4 error².
    assert_near(skew_of_few(0.1, 1.0, 5.0, 25.0), 0.4, 1e-12);
    assert_near(skew_of_few(-0.1, 1.0, -5.0, 25.0), -0.4, 1e-12);
    assert_near(skew_of_few(0.7, 1.0, 5.0, 25.0), 0.7, 1e-12);
    // Half of it at a coefficient of variation of 0.6, and none at 60 cases.
    assert_near(skew_of_few(0.0, 0.6, 5.0, 25.0), 0.072, 1e-12);
    assert_near(skew_of_few(0.1, 1.0, 5.0, 60.0), 0.1, 1e-12);
}

#[test]
fn a_surveys_variance_stands_until_it_is_a_fifth_short() {
    let survey = Design { weighted: true, structure: Structure::Stratified, is_survey: true };
    for (shortfall, expected) in [(0.5, 1.0), (1.19, 1.0), (1.3, 1.15), (2.0, 2.0), (f64::NAN, 1.0)]
    {
        assert_near(survey.inflation(shortfall), expected, 1e-12);
    }
}

#[test]
fn a_lone_skew_is_ignored_if_slight_and_otherwise_raised() {
    // At an error of 2 the skewnesses are 0.05, 0.075, 0.5 and 3.
    for (skew, factor) in [(0.1, 0.0), (0.15, 0.5 * 1.725), (-1.0, 3.0), (6.0, 4.5)] {
        assert_near(lone_skew(skew, 2.0), factor * skew, 1e-12);
    }
    assert_eq!([f64::NAN, f64::INFINITY].map(|skew| lone_skew(skew, 2.0)), [0.0; 2]);
}

#[test]
fn degrees_of_freedom_are_at_least_one_and_whole_but_for_rounding() {
    assert_eq!([0.9, 0.1 + 1e-14, 0.16].map(effective_df), [1.0, 9.0, 5.25]);
}

#[test]
fn an_outcome_that_never_happened_has_the_others_weight() {
    // Cases of weight 1, 1 and 4, of which none, the last or all had the event.
    for (events, sum, cross, expected) in
        [(0.0, 0.0, 0.0, [3.0, 3.0]), (1.0, 4.0, 16.0, [4.0, 1.0]), (3.0, 6.0, 18.0, [3.0, 3.0])]
    {
        let typical = TypicalWeights::of(&Moments {
            n: 3.0,
            weight: 6.0,
            weight_squared: 18.0,
            events: Paired::of_events(events, sum),
            outcome: Spread { sum, cross, ..Spread::default() },
            ..Moments::default()
        });
        assert_eq!([typical.event, typical.non_event], expected);
    }
}

#[test]
fn a_further_event_among_heavy_survivors_moves_the_upper_limit_further() {
    // Half survive, as precisely as of ten cases. That covers a quarter of a step of 2/10,
    // and the rest counts twice.
    for (up, step) in [(0.05, 0.05), (0.2, 0.35), (0.8, 1.0), (1.5, 1.5)] {
        let [_, high] = Steps { down: 0.1, up }.limits(0.5, 10.0);
        assert_near(high.others / (high.events + high.others), 0.5 / (1.0 + 0.75 * step), 1e-12);
    }
}

#[test]
fn events_are_normal_from_a_variance_of_30() {
    let is_normal = |trials| matches!(Total::of_events(trials, 0.2), Total::Normal { .. });
    assert_eq!([187.0, 188.0].map(is_normal), [false, true]);
}

#[test]
fn the_trends_power_lies_between_0_and_2() {
    for (power, expected) in [(-1.0, 1.0), (3.0, 9.0)] {
        let part = |mean: f64| Part { mean, size: 1.0, moments: [mean.powf(power), 0.0] };
        assert_near(Trend::new([2.0, 5.0].into_iter().map(part)).growth(3.0), expected, 1e-12);
    }
}

#[test]
fn a_runs_variance_is_shared_among_its_bins_along_the_trend() {
    // Two runs, whose variances of 4 and 8 are twice their means.
    let bins = [bin(15.0, 1.0, 4.0), bin(15.0, 3.0, 4.0), bin(30.0, 4.0, 8.0)];
    for (is_ignorable, factor) in [(true, 2.0), (false, 1.0)] {
        let mut near = Neighbourhoods::new(bins.iter()).unwrap();
        near.weights_are_ignorable = is_ignorable;
        for (found, mean) in near.shared_variances(&bins).unwrap().iter().zip([1.0, 3.0, 4.0]) {
            assert_near(found.at_weight(2.0), factor * 2.0 * mean * 30.0 / 29.0, 1e-12);
        }
    }
}
