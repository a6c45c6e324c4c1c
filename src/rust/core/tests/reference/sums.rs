//! What a database would sum, by the definitions of [`Moments`] and [`ScoreSums`], gives the
//! results of the rows.

use calibins_core::{
    summed_bins, summed_statistics, Expected, Moments, Paired, Runner, Score, ScoreSums, Setting,
    Spread, Summed, Task,
};

use crate::found::Found;
use crate::jobs;
use crate::scenario::Scenario;

const SCENARIOS: [&str; 6] = [
    "events.plain",
    "events.weighted",
    "events.by_outcome",
    "amounts.plain",
    "amounts.weighted",
    "amounts.by_outcome",
];

#[derive(Clone, Copy)]
struct Case {
    y: f64,
    p: f64,
    w: f64,
}

fn sorted_cases(Scenario { columns, .. }: &Scenario) -> Vec<Case> {
    let case = |row: usize| Case {
        y: columns.outcome.as_ref().unwrap()[row],
        p: columns.prediction[row],
        w: columns.weight.as_ref().map_or(1.0, |weights| weights[row]),
    };
    let mut cases: Vec<_> = (0..columns.prediction.len()).map(case).collect();
    cases.sort_by(|a, b| a.p.total_cmp(&b.p));
    cases
}

/// Σ wʲ value
fn sum(cases: &[Case], j: i32, value: impl Fn(&Case) -> f64) -> f64 {
    cases.iter().map(|case| case.w.powi(j) * value(case)).sum()
}

/// Numbers are centred on the first case, so that merging has to move the centres.
fn moments(cases: &[Case], is_real: bool) -> Moments {
    let real = f64::from(is_real);
    let spread = |value: &dyn Fn(&Case) -> f64| {
        let centre = real * value(&cases[0]);
        let power = |j, k| sum(cases, j, |case| (value(case) - centre).powi(k));
        Spread { centre, sum: power(1, 1), cross: power(2, 1), square: power(2, 2) }
    };
    let paired = |value: &dyn Fn(&Case) -> f64| Paired {
        sum: sum(cases, 0, value),
        square: sum(cases, 0, |case| value(case).powi(2)),
        weighted: sum(cases, 1, value),
    };
    let residual = spread(&|case| real * (case.y - case.p));
    let power = |j, k| real * sum(cases, j, |case| (case.y - case.p - residual.centre).powi(k));
    Moments {
        sampling: Default::default(),
        n: cases.len() as f64,
        weight: sum(cases, 1, |_| 1.0),
        weight_squared: sum(cases, 2, |_| 1.0),
        min: cases[0].p,
        max: cases[cases.len() - 1].p,
        key: sum(cases, 1, |case| case.p),
        expected: sum(cases, 1, |case| case.p),
        bernoulli: (1.0 - real) * sum(cases, 0, |case| case.p * (1.0 - case.p)),
        events: paired(&|case| f64::from(case.y != 0.0)),
        sizes: paired(&|case| real * (case.y - case.p).abs()),
        outcome: spread(&|case| case.y),
        residual,
        cubes: [0, 1, 2, 3].map(|k| power(3, k)),
        powers: [2, 3].map(|k| power(1, k)),
    }
}

fn tiers(cases: &[Case], is_real: bool) -> Vec<Moments> {
    cases.chunk_by(|a, b| a.p == b.p).map(|tied| moments(tied, is_real)).collect()
}

fn score_sums(cases: &[Case], score: fn(f64, f64) -> f64, is_real: bool) -> ScoreSums {
    let power = |j, k| sum(cases, j, |case| score(case.y, case.p).powi(k));
    let expected = Expected {
        weight: power(1, 0),
        total: sum(cases, 1, |&Case { p, .. }| p * score(1.0, p) + (1.0 - p) * score(0.0, p)),
        variance: sum(cases, 1, |&Case { p, .. }| {
            p * (1.0 - p) * (score(1.0, p) - score(0.0, p)).powi(2)
        }),
    };
    ScoreSums {
        cases: cases.len() as f64,
        centre: 0.0,
        exposed: Default::default(),
        sampled: [0.0; 2],
        powers: [0, 1, 2, 3].map(|j| [0, 1, 2, 3].map(|k| power(j, k))),
        expected: if is_real { Expected::default() } else { expected },
    }
}

#[test]
fn summed_bins_are_those_of_the_rows() {
    for name in SCENARIOS {
        let (scenario, mut found) = (Scenario::named(name), Found::default());
        let tiers = tiers(&sorted_cases(&scenario), scenario.outcome.is_real());
        let (task, setting) = (Task { group: 0, series: 0 }, Setting::of(&scenario.sample()));
        summed_bins(task, &tiers, &[scenario.rule()], setting, |table| {
            found = Found::of_bins(table.rows);
            Ok(())
        })
        .unwrap();
        found.assert_same(&Found::of_bins(&jobs::bins(&scenario)), 1e-8, name);
    }
}

#[test]
fn summed_statistics_are_those_of_the_rows() {
    for name in SCENARIOS {
        let scenario = Scenario::named(name);
        let (cases, is_real) = (sorted_cases(&scenario), scenario.outcome.is_real());
        let sums = |score| score_sums(&cases, score, is_real);
        let tiers = tiers(&cases, is_real);
        let summed = Summed {
            steps: None,
            fits: None,
            scores: vec![
                (Score::Outcome, sums(|y, _| y)),
                (Score::Prediction, sums(|_, p| p)),
                (Score::Gap, sums(|y, p| y - p)),
                (Score::SquaredGap, sums(|y, p| (y - p).powi(2))),
                (Score::Spiegelhalter, sums(|y, p| (y - p) * (1.0 - 2.0 * p))),
            ],
            tiers: Some(&tiers),
            weighting: (!scenario.has("plain")).then(|| moments(&cases, is_real)),
        };
        let mut names = vec!["oe_ratio", "mean_gap", "ece", "rmsce_debiased"];
        names.extend(if is_real { &["mse"][..] } else { &["brier", "spiegelhalter"] });
        let (request, setting) = (scenario.request(&names), Setting::of(&scenario.sample()));
        let mut found = Found::default();
        let report = summed_statistics(&summed, setting, &request, Runner::SERIAL).unwrap();
        found.add_report(&request, &report);
        found.assert_same(&jobs::statistics(&scenario, &names), 1e-8, name);
    }
}
