//! A solver says why it has no answer, and has one as soon as the reason is gone.

use calibins_core::{Censoring, Outcome, Reason, Survival};

use crate::jobs;
use crate::scenario::{Scenario, AMOUNTS};

fn reason(scenario: &Scenario, name: &str) -> Option<Reason> {
    jobs::report(scenario, &scenario.request(&[name])).estimates.remove(0).err()
}

/// Cases with rising predictions, and the outcomes that these digits spell.
fn spelt(outcome: Outcome, digits: &str) -> Scenario {
    let y: Vec<_> = digits.chars().map(|digit| f64::from(digit.to_digit(10).unwrap())).collect();
    let p: Vec<_> = (1..=y.len()).map(|row| row as f64 / (y.len() + 1) as f64).collect();
    Scenario::new(outcome, &p, &y)
}

#[test]
fn statistics_need_cases_of_both_outcomes_that_overlap() {
    for (digits, name, expected) in [
        ("0101", "slope", Some(Reason::TooFewCases)),
        ("01011", "slope", None),
        ("00000", "slope", Some(Reason::OneOutcome)),
        ("11111", "intercept", Some(Reason::OneOutcome)),
        ("00111", "slope", Some(Reason::Separation)),
        ("00111", "intercept", None),
        ("11111", "auc", Some(Reason::OneOutcome)),
        ("00000", "auc", Some(Reason::OneOutcome)),
        ("00000", "sensitivity", Some(Reason::OneOutcome)),
        ("00001", "sensitivity", None),
        ("0101", "kuiper", Some(Reason::TooFewCases)),
        ("0101", "spiegelhalter", Some(Reason::TooFewCases)),
        ("01011", "spiegelhalter", None),
    ] {
        assert_eq!(reason(&spelt(Outcome::EVENTS, digits), name), expected, "{name} of {digits}");
    }
}

#[test]
fn a_line_needs_predictions_that_vary_and_are_uncertain() {
    let slope =
        |outcome, p: &[f64]| reason(&Scenario::new(outcome, p, &[0., 1., 0., 1., 1.]), "slope");
    assert_eq!(slope(Outcome::EVENTS, &[0.3; 5]), Some(Reason::ConstantPredictions));
    assert_eq!(slope(Outcome::NUMBERS, &[0.3; 5]), Some(Reason::ConstantPredictions));
    assert_eq!(slope(Outcome::NUMBERS, &[1e-20, 2e-20, 3e-20, 4e-20, 5e-20]), None);
    assert_eq!(slope(Outcome::EVENTS, &[0., 0.2, 0.4, 0.6, 1.]), Some(Reason::CertainPredictions));
}

#[test]
fn a_test_that_estimates_its_variance_needs_25_events() {
    let of_cases = |n: usize, p: f64| {
        let mut scenario = spelt(Outcome::EVENTS, &"0010".repeat(n / 4));
        (scenario.columns.prediction, scenario.columns.weight) = (vec![p; n], Some(vec![2.0; n]));
        reason(&scenario, "spiegelhalter")
    };
    for p in [0.25, 0.75] {
        assert_eq!([of_cases(96, p), of_cases(104, p)], [Some(Reason::TooFewEvents), None]);
    }
    let of_counts = |events| reason(&spelt(AMOUNTS, &"0020".repeat(events)), "kuiper");
    assert_eq!([of_counts(24), of_counts(25)], [Some(Reason::TooFewEvents), None]);
}

#[test]
fn follow_up_must_reach_the_horizon() {
    let brier = |horizon| {
        let survival = Survival { horizon, censoring: Censoring::OnTime };
        let mut scenario = spelt(Outcome::Survival(survival), "10110");
        scenario.columns.time = Some(vec![1.0, 2.0, 3.0, 4.0, 5.0]);
        reason(&scenario, "brier")
    };
    assert_eq!([brier(5.0), brier(5.1)], [None, Some(Reason::ShortFollowUp)]);
}

#[test]
fn a_spline_has_a_degree_of_freedom_for_five_of_the_rarer_outcome() {
    for (pattern, times, df) in [("001", 9, 1), ("001", 10, 2), ("110", 14, 2), ("110", 15, 3)] {
        let scenario = spelt(Outcome::EVENTS, &pattern.repeat(times));
        assert_eq!(jobs::curve(&scenario, jobs::NO_BAND).unwrap().df, df, "{times} × {pattern}");
    }
}

#[test]
fn repairs_need_ten_cases_that_overlap() {
    for (digits, method, expected) in [
        ("010010111", "logistic", Some(Reason::TooFewCases)),
        ("0100101110", "logistic", None),
        ("0000000000", "logistic", Some(Reason::OneOutcome)),
        ("0000000000", "isotonic", Some(Reason::OneOutcome)),
        ("0000011111", "logistic", Some(Reason::Separation)),
        ("0000011111", "isotonic", Some(Reason::Separation)),
        ("1211212221", "temperature", None),
        ("1111111111", "temperature", Some(Reason::OneOutcome)),
        ("2221221111", "temperature", Some(Reason::Backwards)),
        ("1111122222", "temperature", Some(Reason::Separation)),
        ("1211212221", "multinomial", None),
    ] {
        let scenario = spelt(Outcome::EVENTS, digits);
        let mut predictions = scenario.predictions();
        if ["temperature", "multinomial"].contains(&method) {
            predictions.insert(0, predictions[0].iter().map(|p| 1.0 - p).collect());
        }
        let found = jobs::repair(&scenario, &predictions, method, 0).err();
        assert_eq!(found, expected, "{method} of {digits}");
    }
}

#[test]
fn a_path_of_counts_needs_ten_effective_events_or_half_of_its_cases() {
    // A quarter are not zero, and one heavy case leaves a size of 41.5, or of 37.3.
    let with_heavy = |weight: f64| {
        let mut scenario = spelt(AMOUNTS, &"0020".repeat(100));
        scenario.columns.weight = Some([&[weight][..], &[1.0; 399]].concat());
        reason(&scenario, "kuiper")
    };
    assert_eq!([with_heavy(70.0), with_heavy(75.0)], [None, Some(Reason::TooFewEvents)]);
    let of_few = |digits| reason(&spelt(AMOUNTS, digits), "kuiper");
    assert_eq!([of_few("0101010102"), of_few("0101010100")], [None, Some(Reason::TooFewEvents)]);
}

#[test]
fn events_that_were_all_sampled_count_at_their_own_weight() {
    // At a rate of 0.2 the typical weight is 0.8 × 1 + 0.2 × 4, and each pair weighs 5.
    let of_pairs = |pairs: usize| {
        let mut scenario = spelt(Outcome::EVENTS, &"10".repeat(pairs));
        scenario.columns.prediction.fill(0.2);
        scenario.columns.weight = Some([1.0, 4.0].repeat(pairs));
        ["spiegelhalter", "kuiper"].map(|name| reason(&scenario, name))
    };
    assert_eq!([of_pairs(39), of_pairs(41)], [[Some(Reason::TooFewEvents); 2], [None; 2]]);
}

#[test]
fn a_spline_that_would_separate_the_outcomes_loses_degrees_of_freedom() {
    // With as many degrees of freedom as the outcome has changes, it has no maximum.
    for (stretches, df) in [("010", 1), ("0101", 2), ("01010", 3)] {
        let digits: String = stretches.chars().flat_map(|digit| [digit; 15]).collect();
        let curve = jobs::curve(&spelt(Outcome::EVENTS, &digits), jobs::NO_BAND).unwrap();
        assert_eq!(curve.df, df, "{stretches}");
    }
}

#[test]
fn hosmer_and_lemeshow_need_five_cases_and_a_degree_of_freedom() {
    let of = |digits| reason(&spelt(Outcome::EVENTS, digits), "hosmer_lemeshow");
    assert_eq!([of("0101"), of("01011")], [Some(Reason::TooFewCases), None]);
    let in_sample = |p: &[f64]| {
        let scenario = Scenario::new(Outcome::EVENTS, p, &[0., 1., 0., 1., 1., 1.]);
        reason(&Scenario { name: "in_sample".into(), ..scenario }, "hosmer_lemeshow")
    };
    assert_eq!(in_sample(&[0.2, 0.2, 0.2, 0.6, 0.6, 0.6]), Some(Reason::TooFewBins));
    assert_eq!(in_sample(&[0.2, 0.2, 0.4, 0.4, 0.6, 0.6]), None);
}

#[test]
fn a_multinomial_repair_needs_every_class_and_two_cases_for_each_coefficient() {
    let scenario = Scenario::named("classes.plain");
    let of = |classes: &[f64]| {
        let cases = |all: &Vec<f64>| all[..classes.len()].to_vec();
        let predictions = Vec::from_iter(scenario.predictions().iter().map(cases));
        let few = Scenario::new(Outcome::EVENTS, &predictions[0], classes);
        jobs::repair(&few, &predictions, "multinomial", 0).err()
    };
    assert_eq!(of(&[1., 2., 3.].repeat(4)[..11]), Some(Reason::TooFewCases));
    assert_eq!(of(&[1., 2.].repeat(6)), Some(Reason::AbsentClass));
}
