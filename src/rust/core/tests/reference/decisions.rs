//! Decision curves, the bins of a verdict, and the repair of censored risks.

use calibins_core::{
    decision_curves, verdict_bins, Law, Outcome, Request, Runner, Thresholds, Tolerance,
};

use crate::fixture::assert_close;
use crate::found::Found;
use crate::jobs::{self, keep, only, study};
use crate::scenario::Scenario;

#[test]
fn each_point_of_a_decision_curve_is_the_metric() {
    let thresholds = [0.0, 0.13, 0.1301, 0.4, 0.9];
    for name in ["events.plain", "events.by_outcome", "events.clustered", "competing.weighted"] {
        let (scenario, all) = (Scenario::named(name), Thresholds::new(&thresholds).unwrap());
        let study = study(&[&scenario]);
        let curve =
            only(decision_curves(&study, &all, Runner::SERIAL, |all, _, one| keep(all, one)));
        let rate = curve.points[0].net_benefit.as_ref().unwrap().value;
        let (p, ones) = (&scenario.columns.prediction, vec![1.0; 400]);
        let weights = scenario.columns.weight.as_ref().unwrap_or(&ones);
        for (point, threshold) in curve.points.iter().zip(thresholds) {
            let request = Request { threshold, ..scenario.request(&["net_benefit"]) };
            let mut report = jobs::report(&scenario, &request);
            let (mut own, mut metric) = (Found::default(), Found::default());
            metric.add_report(&request, &report);
            let mut estimate = point.net_benefit.clone().unwrap();
            estimate.if_calibrated = metric.get("net_benefit", "if_calibrated")[0];
            report.estimates = vec![Ok(estimate)];
            own.add_report(&request, &report);
            own.assert_same(&metric, 1e-8, name);
            let treated: f64 = (0..400).filter(|&i| p[i] >= threshold).map(|i| weights[i]).sum();
            let odds = threshold / (1.0 - threshold);
            assert_close(
                &[point.treated, point.treat_all, curve.events],
                &[treated / weights.iter().sum::<f64>(), rate - (1.0 - rate) * odds, report.events],
                1e-10,
            );
        }
    }
}

/// The cases in each bin that is judged, and in each finer one.
fn verdict_sizes(p: &[f64], counts: &[f64], size: f64) -> Vec<Vec<f64>> {
    let mut scenario = Scenario::new(Outcome::EVENTS, p, &vec![0.0; p.len()]);
    scenario.columns.count = Some(counts.to_vec());
    let tolerance = Tolerance { size, is_relative: false };
    let found = verdict_bins(&study(&[&scenario]), tolerance, Runner::SERIAL, |all, table| {
        keep(all, table.rows.iter().map(|row| row.bin.moments.n).collect())
    });
    found.unwrap().concat()
}

#[test]
fn a_wide_bin_is_split_as_far_as_its_cases_allow() {
    let p = [0.01, 0.02, 0.03, 0.04, 0.05, 0.5, 0.9];
    let counts = [1e4, 1e4, 1e4, 1e4, 9365.0, 625.0, 10.0];
    let sizes = |tail: &[f64]| [&counts[..4], tail].concat();
    // Ten cases are too few, and 635 near 0.5 have an error of 0.0197.
    assert_eq!(verdict_sizes(&p, &counts, 0.1), [0, 1].map(|_| sizes(&[9365.0, 635.0])));
    assert_eq!(verdict_sizes(&p, &counts, 0.098), [sizes(&[1e4]), sizes(&[9365.0, 635.0])]);
    // However wide the tolerance, 99 cases are under 0.2% of all.
    let counts = [1e4, 1e4, 1e4, 1e4, 9901.0, 89.0, 10.0];
    assert_eq!(verdict_sizes(&p, &counts, 0.9), [sizes(&[1e4]), sizes(&[9901.0, 99.0])]);
}

#[test]
fn a_repair_of_censored_risks_has_the_metrics_coefficients() {
    for name in ["survival.plain.modelled", "competing.weighted"] {
        let scenario = Scenario::named(name);
        let metrics = jobs::statistics(&scenario, &["joint_intercept", "slope", "intercept"]);
        let [a, b, shift] =
            ["joint_intercept", "slope", "intercept"].map(|name| metrics.get(name, "value")[0]);
        let repair = |method| jobs::repair(&scenario, &scenario.predictions(), method, 2).unwrap();
        assert_close(&repair("cloglog").map.coefficients, &[a, b], 1e-6);
        let shifted = scenario.columns.prediction.iter().map(|p| 1.0 - (1.0 - p).powf(shift.exp()));
        assert_close(&repair("cloglog_intercept").values, &shifted.collect::<Vec<_>>(), 1e-6);
    }
}

#[test]
fn an_error_is_carried_back_from_its_intervals_scale() {
    let names = ["oe_ratio", "slope", "brier", "scaled_brier", "auc", "ppv"];
    let scenario = Scenario::named("events.weighted");
    let request = scenario.request(&names);
    for (record, estimate) in
        request.records.iter().zip(jobs::report(&scenario, &request).estimates)
    {
        let (value, law) = estimate.map(|found| (found.value, found.law)).unwrap();
        let scale = |x: f64| match record.name {
            "brier" => x.ln(),
            "scaled_brier" => -(1.0 - x).ln(),
            "auc" => (x / (1.0 - x)).ln(),
            _ => x,
        };
        let expected = match law {
            Law::Student { error, .. } => {
                error * 2e-6 / (scale(value + 1e-6) - scale(value - 1e-6))
            }
            Law::Binomial { rate, size, .. } => value * ((1.0 - rate) / rate / size).sqrt(),
            _ => panic!("another law"),
        };
        assert_close(&[law.std_error(value)], &[expected], 1e-6);
    }
}
