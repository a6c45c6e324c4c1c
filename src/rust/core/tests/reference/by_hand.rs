//! Guards and corners, on cases few enough to work out by hand.

use calibins_core::{
    total_bins, BinRow, Censoring, Losses, Numbers, Outcome, Request, Runner, ShownBin, Survival,
};

use crate::fixture::assert_close;
use crate::jobs;
use crate::scenario::{Scenario, AMOUNTS};

pub fn weighted(outcome: Outcome, y: &[f64], weights: &[f64]) -> Scenario {
    let mut scenario = Scenario::new(outcome, &vec![0.5; y.len()], y);
    scenario.columns.weight = Some(weights.to_vec());
    scenario
}

pub fn one_bin(scenario: &Scenario) -> BinRow {
    let rows = jobs::bins(scenario);
    assert_eq!(rows.len(), 1);
    rows[0]
}

#[test]
fn the_jackknife_leaves_out_each_cluster() {
    let mut scenario = Scenario::new(Outcome::NUMBERS, &[0.0; 4], &[1.0, 3.0, 4.0, 8.0]);
    scenario.cluster = Some(vec![1, 1, 2, 3]);
    let row = one_bin(&scenario);
    // The mean of 4 moves to 6, 4 and 8/3. The clusters' shares are as even as 8/3 equal ones.
    let variance: f64 = 2.0 / 3.0 * (4.0 + 0.0 + 16.0 / 9.0);
    assert_close(&[row.safe.error, row.safe.df], &[variance.sqrt(), 5.0 / 3.0], 1e-12);
    // The clusters' totals of residuals over 4 are −1, 0 and 1.
    assert_close(&[row.std_error, row.textbook.df], &[3f64.sqrt(), 2.0], 1e-12);
}

#[test]
fn a_bin_within_one_cluster_has_no_error() {
    let mut scenario = Scenario::new(Outcome::EVENTS, &[0.2, 0.2, 0.7, 0.7], &[0.0, 1.0, 0.0, 1.0]);
    scenario.cluster = Some(vec![1, 1, 1, 2]);
    let rows = jobs::bins(&scenario);
    assert!(rows[0].std_error.is_nan() && rows[0].safe.size.is_nan());
    assert!(rows[1].std_error > 0.0 && rows[1].safe.size > 0.0);
}

#[test]
fn a_heavy_case_without_the_event_leaves_kishs_size() {
    // Weights that sum to 8, and their squares to 20.
    for y in [[1.0, 0.0, 0.0, 0.0, 0.0], [0.0; 5], [1.0; 5]] {
        let row = one_bin(&weighted(Outcome::EVENTS, &y, &[1.0, 1.0, 1.0, 1.0, 4.0]));
        // Where there is a variance to show, it has Bessel's factor of 5/4.
        let size = if y[0] == y[1] { 3.2 } else { 3.2 / 1.25 };
        assert_close(&[row.safe.size, row.gap_sd], &[size, (0.25 / size).sqrt()], 1e-12);
    }
}

#[test]
fn a_bin_without_events_takes_the_others_design_effect() {
    let p = [0.1, 0.1, 0.1, 0.1, 0.5, 0.5, 0.5, 0.5];
    let mut scenario = Scenario::new(Outcome::EVENTS, &p, &[0., 0., 0., 0., 0., 0., 1., 1.]);
    scenario.cluster = Some(vec![1, 1, 2, 2, 1, 1, 2, 2]);
    // The second bin's jackknife gives 1/4, against 1/16 for independent cases.
    let sizes: Vec<_> = jobs::bins(&scenario).iter().map(|row| row.safe.size).collect();
    assert_close(&sizes, &[4.0 / 4.0, 1.0], 1e-12);
    // Clusters that are alike show no variance, but count for no more than their cases.
    scenario.cluster = Some(vec![1, 2, 1, 2, 1, 2, 1, 2]);
    let sizes: Vec<_> = jobs::bins(&scenario).iter().map(|row| row.safe.size).collect();
    assert_eq!(sizes, [4.0, 4.0]);
}

#[test]
fn amounts_that_are_all_zero_have_no_upper_limit() {
    let scenario = Scenario::new(AMOUNTS, &[2.0; 10], &[0.0; 10]);
    let row = one_bin(&scenario);
    assert!(row.skew == f64::INFINITY && row.gap_sd.is_nan());
    assert_eq!(jobs::statistics(&scenario, &["oe_ratio"]).get("oe_ratio", "skew"), [f64::INFINITY]);
    // Unless none was expected.
    assert_eq!(one_bin(&Scenario::new(AMOUNTS, &[0.0; 10], &[0.0; 10])).skew, 0.0);
}

#[test]
fn a_further_case_gives_limits_to_a_risk_of_zero_or_one() {
    let outcome = Outcome::Survival(Survival { horizon: 1.0, censoring: Censoring::OnTime });
    // Eight cases and three quarters of one that goes the other way.
    for (time, status, expected) in
        [(0.5, 1.0, [8.0, 0.75, 1.0, 0.0]), (2.0, 0.0, [0.0, 1.0, 0.75, 8.0])]
    {
        let mut scenario = Scenario::new(outcome, &[0.5; 8], &[status; 8]);
        scenario.columns.time = Some(vec![time; 8]);
        let [low, high] = one_bin(&scenario).limits();
        assert_close(&[low.events, low.others, high.events, high.others], &expected, 1e-12);
        assert_close(
            jobs::statistics(&scenario, &["oe_ratio"]).get("oe_ratio", "limits"),
            &expected,
            1e-12,
        );
    }
}

fn expected_gap(n: f64, predicted: f64, gap: f64, gap_sd: f64, size: f64) -> f64 {
    let (weight, observed_total, expected_total) = (n, n * (predicted + gap), n * predicted);
    let bin = ShownBin { n, weight, predicted, gap, gap_sd, size, observed_total, expected_total };
    total_bins(&[bin]).unwrap().if_calibrated
}

#[test]
fn a_table_is_totalled_by_its_weights() {
    let bin = |weight: f64, gap: f64, gap_sd| {
        let (observed_total, expected_total) = (weight * (2.0 + gap), weight * 2.0);
        let (n, predicted, size) = (10.0, 2.0, f64::NAN);
        ShownBin { n, weight, predicted, gap, gap_sd, size, observed_total, expected_total }
    };
    let found = total_bins(&[bin(1.0, -1.0, 4.0), bin(3.0, 3.0, 8.0)]).unwrap();
    let expected = [20.0, 2.0, 2.5, 7.0 * std::f64::consts::FRAC_2_PI.sqrt()];
    assert_close(&[found.n, found.oe_ratio, found.ece, found.if_calibrated], &expected, 1e-12);
}

#[test]
fn the_expected_gap_is_the_binomials_the_poissons_or_the_normals() {
    let of_events = |n: f64, p: f64| expected_gap(n, p, 0.0, (p * (1.0 - p) / n).sqrt(), n);
    // Of four tosses, 2 in 16 are 1/2 away and 8 in 16 are 1/4 away.
    assert_close(&[of_events(4.0, 0.5), of_events(1.0, 0.9)], &[3.0 / 16.0, 0.18], 1e-9);
    // A Poisson count with mean 2.5 is on average 2 × 3 × P(3) away.
    let poisson = 2.5f64.powi(3) * (-2.5f64).exp();
    assert_close(&[1e8 * of_events(1e8, 2.5e-8)], &[poisson], 1e-6);
    // So large a binomial count is as good as normal.
    let variance = 0.02 * 0.98 / 2e7;
    assert_close(&[of_events(2e7, 0.02)], &[(variance * std::f64::consts::FRAC_2_PI).sqrt()], 1e-5);
    let normal = 3.0 * std::f64::consts::FRAC_2_PI.sqrt();
    assert_close(&[expected_gap(9.0, 1.0, 0.0, 3.0, f64::NAN)], &[normal], 1e-12);
}

#[test]
fn a_lone_case_borrows_its_variance() {
    let p = [0.2, 0.5, 0.5, 0.5];
    let squared_error = |outcome, y: &[f64]| {
        let found = jobs::statistics(&Scenario::new(outcome, &p, y), &["squared_error"]);
        found.get("squared_error", "value").to_vec()
    };
    // An event has the variance of its prediction. The other bin has 1/9.
    let events = (0.64 - 0.16) / 4.0 + 0.75 * (1.0 / 36.0 - 1.0 / 9.0);
    assert_close(&squared_error(Outcome::EVENTS, &[1.0, 1.0, 1.0, 0.0]), &[events], 1e-12);
    // A number has the variance of the other cases, which is 1/4.
    let numbers = (9.0 - 0.25) / 4.0 + 0.75 * (4.0 - 0.25 / 3.0);
    assert_close(&squared_error(Outcome::NUMBERS, &[3.2, 2.0, 2.5, 3.0]), &[numbers], 1e-12);
}

#[test]
fn a_perfect_auc_is_a_share_of_the_rarer_outcome() {
    let scenario =
        Scenario::new(Outcome::EVENTS, &[0.1, 0.2, 0.3, 0.4, 0.5], &[0., 0., 0., 1., 1.]);
    let found = jobs::statistics(&scenario, &["auc"]);
    assert_eq!([found.get("auc", "rate"), found.get("auc", "size")], [[1.0], [2.0]]);
}

#[test]
fn certain_predictions_that_came_true_add_nothing() {
    let scenario =
        Scenario::new(Outcome::EVENTS, &[0., 0., 1., 1., 0.5, 0.5], &[0., 0., 1., 1., 1., 1.]);
    let found = jobs::statistics(&scenario, &["log_loss", "hosmer_lemeshow"]);
    let loss = 2f64.ln() / 3.0;
    assert_close(found.get("log_loss", "value"), &[loss], 1e-12);
    assert_close(found.get("log_loss", "if_calibrated"), &[loss], 1e-12);
    // Two tosses agree half the time, and a tie counts half.
    assert_close(found.get("hosmer_lemeshow", "value"), &[2.0], 1e-12);
    assert_close(found.get("hosmer_lemeshow", "df"), &[1.0], 0.0);
    assert_close(found.get("hosmer_lemeshow", "simulated"), &[0.25], 0.05);
}

#[test]
fn a_beta_repair_drops_the_term_that_would_turn_it_back() {
    // Rates of 0.5, 0.2, 0.4 and 0.9 fall and then rise, so ln p gets a negative coefficient.
    let p: Vec<_> = (0..40).map(|row| [0.05, 0.3, 0.6, 0.9][row / 10]).collect();
    let y: Vec<_> = (0..40).map(|row| f64::from(row % 10 < [5, 2, 4, 9][row / 10])).collect();
    let scenario = Scenario::new(Outcome::EVENTS, &p, &y);
    let fit = jobs::repair(&scenario, &scenario.predictions(), "beta", 0).unwrap();
    assert_eq!(fit.map.coefficients[1], 0.0);
    // At the maximum the residuals are orthogonal to the terms that are left.
    let along =
        |term: fn(f64) -> f64, y: &[f64]| p.iter().zip(y).map(|(&p, y)| term(p) * y).sum::<f64>();
    let totals = |y: &[f64]| [along(|_| 1.0, y), along(|p| (1.0 - p).ln(), y)];
    assert_close(&totals(&fit.values), &totals(&y), 1e-9);
}

#[test]
fn an_impossible_outcome_refutes_the_model() {
    let p = [0.0, 0.0, 1.0, 0.5, 0.5, 0.5];
    let scenario = Scenario::new(Outcome::EVENTS, &p, &[1., 0., 1., 1., 0., 1.]);
    let names = ["hosmer_lemeshow", "likelihood_ratio", "log_loss"];
    let found = jobs::statistics(&scenario, &names);
    assert_eq!(names.map(|name| found.get(name, "value")), [[f64::INFINITY]; 3]);
    assert_eq!(jobs::report(&scenario, &scenario.request(&names)).certain, [3.0, 1.0]);
}

#[test]
fn a_perfect_share_has_kishs_size_with_the_weights_for_censoring() {
    let outcome = Outcome::Survival(Survival { horizon: 1.0, censoring: Censoring::OnTime });
    let mut scenario = weighted(outcome, &[1.0, 0.0, 1.0, 0.0], &[1.0, 3.0, 2.0, 1.0]);
    scenario.columns.time = Some(vec![0.1, 0.2, 0.3, 2.0]);
    // Half of the weight at risk is censored, so the events weigh 1 and 2 × 2.
    let found = jobs::statistics(&scenario, &["sensitivity"]);
    assert_close(found.get("sensitivity", "size"), &[25.0 / 17.0], 1e-12);
}

#[test]
fn a_classifier_has_its_own_losses_and_no_threshold() {
    let scenario = Scenario::new(Outcome::EVENTS, &[0.35, 0.9], &[1.0, 1.0]);
    let mut study = jobs::study(&[&scenario]);
    study.series[0].losses = Some(Losses::new(&[0.7, 0.1, 0.6, 0.4, 1.0, 0.2, 1.1, 0.5]));
    let request = scenario.request(&["accuracy", "brier", "log_loss"]);
    let request = Request { of_classifier: true, ..request };
    let reports =
        calibins_core::statistics(&study, &request, Runner::SERIAL, |all: &mut Vec<_>, _, one| {
            all.extend(
                one.estimates.iter().flatten().flat_map(|one| [one.value, one.if_calibrated]),
            );
            Ok(())
        });
    assert_close(&reports.unwrap().concat(), &[1.0, 0.625, 0.4, 0.5, 0.6, 0.8], 1e-12);
}

#[test]
fn a_repair_that_saw_no_zero_or_one_reads_them_as_the_last_doubles() {
    let scenario = Scenario::named("events.plain");
    let map = jobs::repair(&scenario, &scenario.predictions(), "logistic", 0).unwrap().map;
    let (zero, one) = map.reading.certain;
    let last = (2.0 / f64::EPSILON).ln();
    assert_close(&[zero, one], &[-last, last], 1e-3);
}

#[test]
fn a_linear_repair_keeps_the_sign_that_all_outcomes_have() {
    let (p, y) =
        (Vec::from_iter((0..10).map(f64::from)), [0., 0., 0., 0., 0., 0., 0., 0., 0., 55.]);
    // The line is 3 p − 8.
    let line = [0., 0., 0., 1., 4., 7., 10., 13., 16., 19.];
    for sign in [1.0, -1.0] {
        let scenario = Scenario::new(Outcome::NUMBERS, &p, &y.map(|y| sign * y));
        let fit = jobs::repair(&scenario, &scenario.predictions(), "linear", 0).unwrap();
        assert_close(&fit.values, &line.map(|y| sign * y), 1e-12);
    }
}

pub fn timed(times: &[f64], statuses: &[f64]) -> Scenario {
    let outcome = Outcome::Survival(Survival { horizon: 1.0, censoring: Censoring::OnTime });
    let mut scenario = Scenario::new(outcome, &vec![0.5; times.len()], statuses);
    scenario.columns.time = Some(times.to_vec());
    scenario
}

#[test]
fn times_are_tied_only_within_rounding() {
    // An event just after a censoring is one of three at risk, and tied with it one of four.
    let risk =
        |gap: f64, last| one_bin(&timed(&[0.5, 0.5 + gap, 2.0, last], &[0., 1., 0., 0.])).observed;
    assert_close(&[risk(1e-8, 2.0), risk(3e-8, 2.0)], &[0.25, 1.0 / 3.0], 1e-12);
    assert_close(&[risk(2e-5, 1e12)], &[1.0 / 3.0], 1e-12);
}

#[test]
fn where_nobody_reaches_the_horizon_a_further_event_weighs_as_the_last_case() {
    // One of the three left is censored, so the last case stands for 3/2 of the 4.
    let steps = one_bin(&timed(&[0.1, 0.2, 0.3, 0.4], &[1., 0., 2., 2.])).steps;
    assert_close(&[steps.down, steps.up], &[1.0 / 4.0, 1.5 / 4.0], 1e-12);
}

#[test]
fn a_rate_that_shows_no_variance_has_kishs_size() {
    let none = weighted(Outcome::EVENTS, &[0.0; 5], &[1.0, 1.0, 1.0, 1.0, 4.0]);
    let mut alike = Scenario::new(Outcome::EVENTS, &[0.5; 4], &[0., 1., 0., 1.]);
    alike.cluster = Some(vec![1, 1, 2, 2]);
    for (scenario, size) in [(none, 3.2), (alike, 4.0)] {
        assert_close(
            jobs::statistics(&scenario, &["oe_ratio"]).get("oe_ratio", "size"),
            &[size],
            1e-12,
        );
    }
}

#[test]
fn the_bounds_of_numbers_bound_their_ratio_and_their_gap() {
    let outcome = Outcome::Numbers(Numbers { bounds: (1.0, 10.0) });
    let found = jobs::statistics(
        &Scenario::new(outcome, &[4.0; 3], &[2., 3., 7.]),
        &["oe_ratio", "mean_gap"],
    );
    assert_eq!(
        [found.get("oe_ratio", "bounds"), found.get("mean_gap", "bounds")],
        [[0.25, 2.5], [-3.0, 6.0]]
    );
}

#[test]
fn a_path_that_never_moves_has_no_size() {
    let found = jobs::statistics(
        &Scenario::new(Outcome::EVENTS, &[0.5; 6], &[0., 1., 0., 1., 0., 1.]),
        &["kuiper"],
    );
    assert_eq!(found.get("kuiper", "value"), [0.0]);
}

#[test]
fn an_isotonic_step_of_one_outcome_keeps_half_of_its_neighbours_other() {
    // Half a case of two would be 1/4, which is more than half of 1/3.
    let p = [0.1, 0.3, 0.3, 0.3, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.9];
    let scenario =
        Scenario::new(Outcome::EVENTS, &p, &[0., 1., 0., 0., 1., 1., 1., 1., 0., 0., 1.]);
    let fit = jobs::repair(&scenario, &scenario.predictions(), "isotonic", 0).unwrap();
    assert_close(&fit.map.coefficients, &[1.0 / 6.0, 1.0 / 3.0, 2.0 / 3.0, 5.0 / 6.0], 1e-12);
}

#[test]
fn a_bin_without_a_gap_still_has_its_degree_of_freedom() {
    let scenario = Scenario::new(Outcome::EVENTS, &[0.125; 8], &[0., 1., 0., 0., 0., 0., 0., 0.]);
    let found = jobs::statistics(&scenario, &["hosmer_lemeshow"]);
    assert_eq!(["value", "df"].map(|field| found.get("hosmer_lemeshow", field)), [[0.0], [1.0]]);
}

#[test]
fn a_lone_number_is_its_own_guide_to_the_noise() {
    let expected = 3.0 * std::f64::consts::FRAC_2_PI.sqrt();
    assert_close(&[expected_gap(1.0, 1.0, -3.0, f64::NAN, f64::NAN)], &[expected], 1e-12);
}

#[test]
fn an_imagined_lone_event_is_debiased_by_its_predictions_variance() {
    // One time in five the squared gap is 0.64, and otherwise it is under the variance of 0.16.
    let found =
        jobs::statistics(&Scenario::new(Outcome::EVENTS, &[0.2], &[0.0]), &["rmsce_debiased"]);
    assert_close(found.get("rmsce_debiased", "if_calibrated"), &[0.2 * 0.48f64.sqrt()], 0.06);
}
