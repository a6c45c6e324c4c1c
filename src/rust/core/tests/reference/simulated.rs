//! Properties that hold on simulated cases, where the truth is known.

use calibins_core::{Band, Censoring, Outcome, Point, Request, Survival};
use rand::{Rng, SeedableRng};
use rand_distr::{Exp1, Gamma, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use crate::fixture::{assert_close, column};
use crate::jobs;
use crate::scenario::Scenario;

/// Censored cases, and the same cases seen to the horizon. `lost(x, e)` is the time of censoring at
/// the log hazard `x`, given an exponential draw.
fn followed(lost: fn(f64, f64) -> f64) -> [Scenario; 2] {
    let (mut random, mut rows) = (Random::seed_from_u64(1), Vec::new());
    for _ in 0..20_000 {
        let x: f64 = random.sample(StandardNormal);
        let hazard = 0.4 * x.exp();
        let exit = random.sample::<f64, _>(Exp1) / hazard;
        let lost = lost(x, random.sample(Exp1));
        let p = -(-hazard).exp_m1().max(-0.999);
        rows.push([p, f64::from(exit <= 1.0), exit.min(lost), f64::from(exit <= lost)]);
    }
    let [p, y, time, status] = [0, 1, 2, 3].map(|k| Vec::from_iter(rows.iter().map(|row| row[k])));
    let mut censored = Scenario::new(at_one(Censoring::OnTimeAndPrediction), &p, &status);
    censored.columns.time = Some(time);
    [censored, Scenario::new(Outcome::EVENTS, &p, &y)]
}

fn at_one(censoring: Censoring) -> Outcome {
    Outcome::Survival(Survival { horizon: 1.0, censoring })
}

#[test]
fn the_model_of_censoring_recovers_what_kaplan_and_meier_miss() {
    let proportional = |x: f64, draw: f64| draw / (0.7 * x).exp();
    // Those at high risk leave early, and the others late.
    let crossing = |x: f64, draw: f64| if x > 0.0 { draw.powi(4) * 3.0 } else { draw.powf(0.2) };
    for lost in [proportional, crossing] {
        let [mut censored, seen] = followed(lost);
        let ratio =
            |one: &Scenario| jobs::statistics(one, &["oe_ratio"]).get("oe_ratio", "value")[0];
        assert_close(&[ratio(&censored)], &[ratio(&seen)], 0.03);
        censored.outcome = at_one(Censoring::OnTime);
        assert!(ratio(&censored) < 0.93 * ratio(&seen));
    }
}

#[test]
fn two_models_share_a_model_of_censoring() {
    let [censored, seen] = followed(|x, draw| draw / (0.7 * x).exp());
    let blurred = |one: &Scenario| {
        let mut rival = one.clone();
        let noise = column("rival").iter().cycle();
        rival
            .columns
            .prediction
            .iter_mut()
            .zip(noise)
            .for_each(|(p, noise)| *p = 0.1 * *p + 0.9 * noise);
        rival
    };
    let brier = |a, b| jobs::comparison(a, b, &["brier"]).get("brier", "value")[0];
    let rivals = [blurred(&censored), blurred(&seen)];
    let forward = brier(&censored, &rivals[0]);
    assert_close(&[-brier(&rivals[0], &censored)], &[forward], 1e-7);
    assert_close(&[forward], &[brier(&seen, &rivals[1])], 0.04);
}

/// The scenario with outcomes from a calibrated model.
fn redrawn(scenario: &Scenario, random: &mut Random) -> Scenario {
    let (is_real, by_outcome) = (scenario.outcome.is_real(), scenario.has("by_outcome"));
    let (is_level, has_claims) = (scenario.has("level"), scenario.has("claims"));
    let mut draw = |&p: &f64| {
        let (even, gamma) = (random.random::<f64>(), random.sample(Gamma::new(4.0, 0.25).unwrap()));
        match is_real {
            // A quarter of the non-events are sampled.
            false if by_outcome => f64::from(even < p / (p + (1.0 - p) / 4.0)),
            false => f64::from(even < p),
            true if is_level => p + 0.5 * (gamma - 1.0),
            true if has_claims => f64::from(even < p / 40.0) * p.max(40.0) * gamma,
            true => p * gamma,
        }
    };
    let y: Vec<_> = scenario.columns.prediction.iter().map(&mut draw).collect();
    let mut redrawn = scenario.clone();
    if by_outcome {
        redrawn.columns.weight = Some(y.iter().map(|y| 4.0 - 3.0 * y).collect());
    }
    redrawn.columns.outcome = Some(y);
    redrawn
}

/// The noise is estimated from each sample, so its average over samples is judged.
#[test]
fn calibrated_samples_score_what_is_expected_of_them() {
    let all = ["ece", "ici", "miscalibration", "rmsce"];
    for (name, names) in [
        ("amounts.plain.level", &all[..]),
        ("amounts.weighted.level", &all),
        ("events.by_outcome", &all),
        // Where the spread grows steeply, the curves' metrics are expected too low.
        ("amounts.plain", &["ece", "rmsce"]),
    ] {
        let (scenario, random) = (Scenario::named(name), &mut Random::seed_from_u64(1));
        let mut mean = |times: usize, details: bool| {
            let request = Request { details, ..scenario.request(names) };
            let mut means = vec![0.0; names.len()];
            for _ in 0..times {
                let report = jobs::report(&redrawn(&scenario, random), &request);
                for (mean, found) in means.iter_mut().zip(report.estimates.iter().flatten()) {
                    *mean += if details { found.if_calibrated } else { found.value } / times as f64;
                }
            }
            means
        };
        let (expected, seen) = (mean(8, true), mean(300, false));
        assert_close(&expected, &seen, 0.12);
    }
}

#[test]
fn the_simultaneous_band_holds_its_share_of_whole_isotonic_fits() {
    let band = Band { samples: 400, level: 0.8, simultaneous: true };
    for name in ["events.plain", "events.by_outcome", "amounts.weighted", "amounts.plain.claims"] {
        let scenario = Scenario::named(&format!("{name}.isotonic"));
        let (random, mut held) = (&mut Random::seed_from_u64(1), 0.0);
        let mut curve = |band| jobs::curve(&redrawn(&scenario, random), band).unwrap().points;
        let holds = |(fit, own): (&Point, &Point)| {
            (own.null_band[0]..=own.null_band[1]).contains(&fit.observed)
        };
        for _ in 0..10 {
            let limits = curve(band);
            let fits = (0..30).filter(|_| curve(jobs::NO_BAND).iter().zip(&limits).all(holds));
            held += fits.count() as f64 / 300.0;
        }
        assert!((0.75..0.95).contains(&held), "{name}: {held}");
    }
}

#[test]
fn a_further_draw_falls_outside_the_pointwise_band_as_often_as_its_ranks_imply() {
    let scenario = redrawn(
        &Scenario::named("amounts.plain.few.level.isotonic"),
        &mut Random::seed_from_u64(1),
    );
    let band = |samples, seed| {
        let band = Band { samples, level: 0.8, simultaneous: false };
        jobs::seeded_curve(&scenario, band, seed).unwrap().points[20].null_band
    };
    let mut outside = [0.0; 2];
    for seed in 0..1500 {
        let ([low, high], [drawn, _]) = (band(19, 2 * seed), band(1, 2 * seed + 1));
        outside[0] += f64::from(drawn < low) / 1500.0;
        outside[1] += f64::from(drawn > high) / 1500.0;
    }
    assert_close(&outside, &[0.1, 0.1], 0.25);
}

/// Here strips hide some of the fit's steps, which has to be made up for.
#[test]
fn many_distinct_predictions_have_the_miscalibration_that_is_expected() {
    let p = Vec::from_iter((0..10_000).map(|row| 0.05 + 0.9 * f64::from(row) / 1e4));
    let (scenario, random) =
        (Scenario::new(Outcome::EVENTS, &p, &p), &mut Random::seed_from_u64(1));
    let request = scenario.request(&["miscalibration"]);
    let mut found = |request: &Request| {
        jobs::report(&redrawn(&scenario, random), request).estimates.remove(0).unwrap()
    };
    let expected = found(&request).if_calibrated;
    let request = Request { details: false, ..request };
    let seen: f64 = (0..200).map(|_| found(&request).value / 200.0).sum();
    assert_close(&[expected], &[seen], 0.04);
}
