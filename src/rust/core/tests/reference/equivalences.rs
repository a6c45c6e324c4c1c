//! Ways of giving the same cases, which must give the same results. The fixtures vouch for one way.

use calibins_core::{Numbers, Outcome, Request, Runner};

use crate::fixture::{assert_close, column};
use crate::found::Found;
use crate::jobs;
use crate::scenario::Scenario;

fn everything(scenario: &Scenario) -> Found {
    let mut found = jobs::statistics(scenario, &scenario.suited());
    found.0.extend(Found::of_bins(&jobs::bins(scenario)).0);
    found.add_curve(&jobs::curve(scenario, jobs::NO_BAND).unwrap());
    found
}

fn with_rows(scenario: &Scenario, rows: &[usize]) -> Scenario {
    let cluster = scenario.cluster.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect());
    let columns = scenario.columns.map(|all| rows.iter().map(|&row| all[row]).collect());
    Scenario { columns, cluster, ..scenario.clone() }
}

/// The scenario with these counts, and with as many copies of each row.
fn counted_and_repeated(scenario: &Scenario, counts: &[f64]) -> [Scenario; 2] {
    let copies = |(row, &count): (usize, &f64)| std::iter::repeat_n(row, count as usize);
    let rows: Vec<_> = counts.iter().enumerate().flat_map(copies).collect();
    let mut counted = scenario.clone();
    counted.columns.count = Some(counts.to_vec());
    [counted, with_rows(scenario, &rows)]
}

#[test]
fn counts_are_repeated_rows() {
    for name in [
        "events.plain",
        "events.by_outcome.lowess",
        "events.clustered",
        "amounts.plain.isotonic",
        "amounts.weighted",
        "survival.plain.cox",
        "survival.weighted.modelled.waves",
        "competing.weighted.cox",
    ] {
        let [counted, repeated] = counted_and_repeated(&Scenario::named(name), column("count"));
        everything(&counted).assert_same(&everything(&repeated), 1e-6, name);
    }
}

#[test]
fn counts_are_repeated_rows_in_a_repair() {
    for (name, method) in [
        ("events.weighted", "logistic"),
        ("events.weighted", "isotonic"),
        ("amounts.plain", "linear"),
        ("classes.plain", "temperature"),
    ] {
        let scenario = Scenario::named(name);
        let [counted, repeated] = counted_and_repeated(&scenario, column("count"));
        let repeat = |p: &Vec<f64>| {
            let alone = Scenario::new(Outcome::EVENTS, p, p);
            counted_and_repeated(&alone, column("count"))[1].columns.prediction.clone()
        };
        let predictions: Vec<_> = scenario.predictions().iter().map(repeat).collect();
        let once = jobs::repair(&counted, &scenario.predictions(), method, 10).unwrap();
        let often = jobs::repair(&repeated, &predictions, method, 10).unwrap();
        assert_close(&once.map.coefficients, &often.map.coefficients, 1e-7);
        // The folds differ, but each holds out only a tenth.
        let [a, b] = [once.change.unwrap(), often.change.unwrap()];
        assert_close(&[a.before, a.mass], &[b.before, b.mass], 1e-9);
        assert_close(&[a.after], &[b.after], 0.02);
        let total = |values: &[f64]| [values.iter().sum()];
        assert_close(&total(&once.out_of_fold), &total(&once.values), 0.01);
    }
}

/// Past these many rows the work is cut into chunks, and fits start from a pilot.
#[test]
fn many_rows_are_few_rows_with_large_counts() {
    for name in ["events.weighted", "competing.plain.modelled.cox"] {
        let [counted, repeated] = counted_and_repeated(&Scenario::named(name), &[170.0; 400]);
        let found =
            |scenario| jobs::statistics(scenario, &["brier", "slope", "ece", "spiegelhalter"]);
        found(&counted).assert_same(&found(&repeated), 1e-6, name);
    }
}

#[test]
fn the_unit_of_the_weights_changes_nothing() {
    for name in ["events.by_outcome", "amounts.weighted.lowess", "competing.weighted.modelled"] {
        let scenario = Scenario::named(name);
        let mut scaled = scenario.clone();
        scaled.columns.weight.iter_mut().flatten().for_each(|weight| *weight /= 1024.0);
        let [mut a, mut b] = [everything(&scenario), everything(&scaled)];
        for found in [&mut a, &mut b] {
            found.0.retain(|(_, field), _| field != "weight" && field != "observed_total");
        }
        a.assert_same(&b, 1e-6, name);
    }
}

#[test]
fn certain_predictions_are_absent_from_a_fit() {
    // With weights, the cases left out would move the knots a little.
    for name in ["events.plain", "events.plain.clustered", "survival.plain.clustered.cox"] {
        // So many distinct predictions that the curve is given at only some.
        let mut all = Scenario::named(&format!("{name}.untied"));
        let certain = all.columns.prediction.iter_mut().zip(column("certain"));
        certain.filter(|(_, certain)| *certain % 1.0 == 0.0).for_each(|(p, certain)| *p = *certain);
        let is_uncertain = |row: &usize| all.columns.prediction[*row] % 1.0 != 0.0;
        let uncertain = with_rows(&all, &Vec::from_iter((0..400).filter(is_uncertain)));
        let fits = |scenario| {
            let mut found = jobs::statistics(scenario, &["slope", "joint_intercept", "emax"]);
            found.add_curve(&jobs::curve(scenario, jobs::NO_BAND).unwrap());
            let emax = found.0.remove(&("emax".into(), "value".into())).unwrap();
            found.0.retain(|(subject, _), _| subject != "emax");
            (found, emax)
        };
        let ((found, emax), (expected, within)) = (fits(&all), fits(&uncertain));
        found.assert_same(&expected, 1e-7, name);
        // The distances read them at the ends of the curve.
        let points = jobs::curve(&uncertain, jobs::NO_BAND).unwrap().points;
        let at_ends = points[0].observed.max(1.0 - points[points.len() - 1].observed);
        assert_close(&emax, &[at_ends.max(within[0])], 1e-7);
    }
}

#[test]
fn negative_amounts_mirror_positive_ones() {
    for name in ["amounts.weighted.wide", "amounts.plain.few"] {
        let scenario = Scenario::named(name);
        let outcome = Outcome::Numbers(Numbers { bounds: (f64::NEG_INFINITY, 0.0) });
        let mut mirrored = Scenario { outcome, ..scenario.clone() };
        let columns = &mut mirrored.columns;
        columns
            .prediction
            .iter_mut()
            .chain(columns.outcome.iter_mut().flatten())
            .for_each(|x| *x = -*x);
        let [a, b] = [&mirrored, &scenario].map(|one| jobs::statistics(one, &["oe_ratio", "mse"]));
        a.assert_same(&b, 1e-7, name);
    }
}

#[test]
fn logits_are_their_probabilities() {
    let scenario = Scenario::named("events.plain");
    let mut logits = scenario.clone();
    logits.columns.logit = Some(column("p").iter().map(|p| (p / (1.0 - p)).ln()).collect());
    everything(&logits).assert_same(&everything(&scenario), 1e-6, "logits");
    let repaired =
        |one: &Scenario| jobs::repair(one, &one.predictions(), "beta", 0).unwrap().values;
    assert_close(&repaired(&logits), &repaired(&scenario), 1e-7);
}

#[test]
fn times_that_differ_by_rounding_are_equal_in_any_unit() {
    let scenario = Scenario::named("competing.plain.cox");
    for unit in [1e-12, 1.0, 1e6] {
        let mut blurred = scenario.clone();
        for (row, time) in blurred.columns.time.iter_mut().flatten().enumerate() {
            *time *= unit * (1.0 + 1e-12 * ((row % 7) as f64 - 3.0));
        }
        if let Outcome::Survival(survival) = &mut blurred.outcome {
            survival.horizon = unit;
        }
        everything(&blurred).assert_same(&everything(&scenario), 1e-6, "times");
    }
}

#[test]
fn a_resample_of_clusters_is_a_comparison_of_those_drawn() {
    let mut scenario = Scenario::named("events.weighted");
    scenario.cluster = Some((0..400).map(|row| 1 + row / 200).collect());
    let pair = [scenario.rival(), scenario];
    let difference = |rows: std::ops::Range<usize>| {
        let [rival, own] = pair.each_ref().map(|one| with_rows(one, &Vec::from_iter(rows.clone())));
        jobs::comparison(&own, &rival, &["brier"]).get("brier", "value")[0]
    };
    let (study, seeds) = (jobs::study(&[&pair[1], &pair[0]]), Vec::from_iter(0..200));
    let request = Request { details: false, ..pair[0].request(&["brier"]) };
    let drawn = calibins_core::resample(&study, &request, &seeds, Runner::SERIAL).unwrap().concat();
    let times = [0..200, 200..400, 0..400].map(|rows| {
        let value = difference(rows);
        drawn.iter().filter(|drawn| (*drawn - value).abs() < 1e-12).count() as f64
    });
    assert_eq!(times.iter().sum::<f64>(), 200.0);
    assert_close(&times, &[50.0, 50.0, 100.0], 0.4);
}

#[test]
fn the_unit_of_amounts_changes_no_ratio_or_test() {
    let scenario = Scenario::named("amounts.weighted");
    for unit in [2f64.powi(-30), 2f64.powi(30)] {
        let mut scaled = scenario.clone();
        let columns = &mut scaled.columns;
        columns
            .prediction
            .iter_mut()
            .chain(columns.outcome.iter_mut().flatten())
            .for_each(|x| *x *= unit);
        let [a, b] =
            [&scaled, &scenario].map(|one| jobs::statistics(one, &["oe_ratio", "slope", "kuiper"]));
        a.assert_same(&b, 1e-7, "amounts");
    }
}

#[test]
fn a_statistic_is_the_same_alone_as_among_the_others() {
    let scenario = Scenario::named("events.plain.few");
    let mut alone = Found::default();
    for name in scenario.suited() {
        alone.0.extend(jobs::statistics(&scenario, &[name]).0);
    }
    alone.assert_same(&jobs::statistics(&scenario, &scenario.suited()), 1e-12, "alone");
}

#[test]
fn follow_up_may_as_well_end_at_the_horizon() {
    for name in ["survival.plain.modelled", "competing.weighted.modelled.waves.cox"] {
        let scenario = Scenario::named(name);
        let mut ended = scenario.clone();
        let columns = &mut ended.columns;
        let cases = columns.time.iter_mut().flatten().zip(columns.outcome.iter_mut().flatten());
        for (row, (time, status)) in cases.enumerate().filter(|(_, (time, _))| **time > 1.0) {
            (*time, *status) = (1.0 + 1e-9 * ((row % 3) as f64 - 1.0), 0.0);
        }
        everything(&ended).assert_same(&everything(&scenario), 1e-9, name);
    }
}

/// Without ties, cases leave within the intervals of the model and not only at their ends.
#[test]
fn the_unit_of_time_changes_no_model_of_censoring() {
    let [days, years] = [365.0, 1.0].map(|unit| {
        let mut scenario = Scenario::named("survival.plain.modelled");
        for (row, time) in scenario.columns.time.iter_mut().flatten().enumerate() {
            *time = unit * (*time - 0.02 * row as f64 / 400.0);
        }
        if let Outcome::Survival(survival) = &mut scenario.outcome {
            survival.horizon = unit;
        }
        jobs::statistics(&scenario, &["oe_ratio", "brier"])
    });
    days.assert_same(&years, 1e-9, "times");
}
