//! Each fixture against the job that it describes.

use std::collections::BTreeSet;

use calibins_core::{Band, CATALOGUE};

use crate::fixture::{check, facts};
use crate::found::Found;
use crate::jobs;
use crate::scenario::Scenario;

fn statistics_and_curve(scenario: &Scenario, subjects: &[&str], band: Band) -> Found {
    let mut found = jobs::statistics(scenario, subjects);
    if subjects.contains(&"curve") {
        found.add_curve(&jobs::curve(scenario, band).unwrap());
    }
    found
}

#[test]
fn bins_are_those_of_the_survey_and_survival_packages() {
    check("bins", |scenario, _| Found::of_bins(&jobs::bins(scenario)));
}

#[test]
fn metrics_follow_their_definitions() {
    check("metrics", jobs::statistics);
}

#[test]
fn lines_are_those_of_glm_and_coxph() {
    check("fits", jobs::statistics);
}

#[test]
fn cumulative_tests_follow_their_definitions() {
    check("paths", jobs::statistics);
}

#[test]
fn curves_are_those_of_ns_lowess_and_the_convex_minorant() {
    check("curves", |scenario, subjects| statistics_and_curve(scenario, subjects, jobs::NO_BAND));
}

#[test]
fn what_chance_would_show_is_what_redrawn_outcomes_show() {
    let band = Band { samples: 2000, ..jobs::NO_BAND };
    check("chance", |scenario, subjects| statistics_and_curve(scenario, subjects, band));
}

#[test]
fn comparisons_are_the_rivals_metrics_less_the_references() {
    check("comparisons", |scenario, subjects| {
        jobs::comparison(scenario, &scenario.rival(), subjects)
    });
}

#[test]
fn repairs_are_those_of_glm_optimize_and_multinom() {
    check("repairs", |scenario, methods| {
        let mut found = Found::default();
        let thinned = |values: &[f64]| values.iter().copied().step_by(16).collect::<Vec<_>>();
        for method in methods {
            // As many folds as there are units, where those are few.
            let folds =
                if scenario.has("few") || scenario.has("clustered") { usize::MAX } else { 2 };
            let fit = jobs::repair(scenario, &scenario.predictions(), method, folds).unwrap();
            let change = fit.change.unwrap();
            let fields: [(_, &[f64]); 6] = [
                ("coefficients", &fit.map.coefficients),
                ("repaired", &thinned(&fit.values)),
                ("out_of_fold", &thinned(&fit.out_of_fold)),
                ("totals", &[change.before, change.after, change.mass]),
                ("error", &[change.error]),
                ("df", &[change.df]),
            ];
            found.add(method, &fields);
        }
        found
    });
}

#[test]
fn every_number_of_every_record_has_a_reference() {
    let (events, amounts) = (Scenario::named("events.plain"), Scenario::named("amounts.plain"));
    let topics = ["metrics", "fits", "paths", "curves", "chance"];
    let facts = topics.into_iter().flat_map(facts);
    let referenced: BTreeSet<_> = facts.map(|fact| (fact.subject, fact.field)).collect();
    for name in CATALOGUE.iter().map(|record| record.name) {
        assert!(referenced.contains(&(name.into(), "value".into())), "`{name}` has no reference");
    }
    for scenario in [events, amounts] {
        for (key, values) in jobs::statistics(&scenario, &scenario.suited()).0 {
            assert!(values[0].is_nan() || referenced.contains(&key), "{key:?} has no reference");
        }
    }
}
