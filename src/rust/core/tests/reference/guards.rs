//! What keeps an interval honest under a survey's design, heavy weights or censoring, on cases few
//! enough to work out by hand.

use calibins_core::{Answer, Law, Outcome, Runner, Sample, Structure, Study, Survey};

use crate::by_hand::{one_bin, timed, weighted};
use crate::fixture::assert_close;
use crate::jobs;
use crate::scenario::Scenario;

#[test]
fn a_survey_keeps_the_share_of_the_skew_that_it_keeps_of_the_variance() {
    // About their mean, the squares add up to 90 and the cubes to 720. Its variance is 1.
    let y = [9., -1., -1., -1., -1., -1., -1., -1., -1., -1.];
    let scenario = Scenario::new(Outcome::NUMBERS, &[0.0; 10], &y);
    for (variance, kept) in [(0.25, 0.25), (4.0, 1.0)] {
        let ask = |_| Ok(Answer { covariance: vec![variance], df: 7.0 });
        let survey = Some(Survey { structure: Structure::Stratified, ask: &ask, is_part: false });
        let study = Study { series: vec![Sample { survey, ..scenario.sample() }], groups: None };
        let request = scenario.request(&["mean_gap"]);
        let reports = calibins_core::statistics(&study, &request, Runner::SERIAL, |all, _, one| {
            jobs::keep(all, one)
        });
        let law = jobs::only(reports).estimates.remove(0).unwrap().law;
        let Law::Student { error, df, skew, .. } = law else { panic!("{law:?}") };
        // The skew is 0.4 of the error in both, so as a lone one it is raised by 1.5 + 3 × 0.4.
        assert_close(&[error * error, df, skew], &[variance, 7.0, kept * 0.8 * 2.7], 1e-12);
    }
}

#[test]
fn a_cox_slope_has_the_surveys_degrees_of_freedom_less_one() {
    let found = jobs::statistics(&Scenario::named("survival.survey.cox"), &["slope"]);
    assert_eq!(found.get("slope", "df"), [400.0 - 3.0 - 1.0]);
}

#[test]
fn the_horizon_itself_is_within_follow_up() {
    // The censored case at 0.5 is unknown, and the last three stand for four thirds each.
    let at = |time: f64, status: f64| {
        let row = one_bin(&timed(&[0.25, 0.5, time, 1.5, 1.75], &[1.0, 0.0, status, 1.0, 0.0]));
        [row.observed, row.followed.events, row.followed.at_risk, row.followed.known]
    };
    for time in [1.0 - 1e-8, 1.0, 1.0 + 1e-8] {
        assert_close(&at(time, 0.0), &[0.2, 1.0, 3.0, 4.0], 1e-12);
        assert_close(&at(time, 1.0), &[7.0 / 15.0, 2.0, 3.0, 4.0], 1e-12);
        assert_close(&at(time, 2.0), &[0.2, 1.0, 3.0, 4.0], 1e-12);
    }
    assert_close(&at(1.0 - 2e-8, 0.0), &[0.2, 1.0, 2.0, 3.0], 1e-12);
    assert_close(&at(1.0 - 2e-8, 1.0), &[7.0 / 15.0, 2.0, 2.0, 4.0], 1e-12);
    assert_close(&at(1.0 + 2e-8, 1.0), &[0.2, 1.0, 3.0, 4.0], 1e-12);
}

#[test]
fn a_censored_bin_without_events_has_the_textbook_size_of_its_known_cases() {
    let row = one_bin(&timed(&[0.5, 2.0, 2.0, 2.0, 0.5], &[0.0; 5]));
    assert_close(&[row.textbook.size, row.safe.size], &[3.0, 3.0], 1e-12);
}

#[test]
fn a_further_case_has_the_weight_of_its_outcome() {
    // Twenty events of weight 1, and twenty survivors of weight 4.
    let each = |event: f64, survivor: f64| [[event; 20], [survivor; 20]].concat();
    let mut scenario = timed(&each(0.5, 2.0), &each(1.0, 0.0));
    scenario.columns.weight = Some(each(1.0, 4.0));
    let row = one_bin(&scenario);
    assert_close(&[row.steps.down, row.steps.up], &[0.04, 0.01], 1e-12);
    // Kish's variance is not used. The shares' squares add up to 0.034 and their cubes to 0.0013.
    let squares = 20.0 * (0.8f64.powi(2) + (4.0f64 * 0.2).powi(2)) / 1e4;
    let kept = 1.0 - 2.0 * 0.0013 / 0.034 + 0.034;
    assert_close(&[row.safe.size], &[0.2 * 0.8 * kept / squares], 1e-12);
    let limits = row.limits().map(|beta| [beta.events, beta.others]).concat();
    assert_close(
        jobs::statistics(&scenario, &["oe_ratio"]).get("oe_ratio", "limits"),
        &limits,
        1e-9,
    );
}

#[test]
fn the_design_effect_is_that_of_the_other_bins_totals() {
    let p = [[0.1; 4], [0.5; 4], [0.8; 4]].concat();
    let y = [0., 0., 0., 0., 0., 0., 1., 1., 0., 1., 1., 1.];
    let mut scenario = Scenario::new(Outcome::EVENTS, &p, &y);
    scenario.cluster = Some([1, 1, 2, 2].repeat(3));
    scenario.columns.count = Some([[1.0; 4], [1.0; 4], [2.0; 4]].concat());
    // Their totals have jackknife variances of 4 and 4, against 1 and 3/2 for independent cases.
    assert_close(&[jobs::bins(&scenario)[0].safe.size], &[4.0 / (8.0 / 2.5)], 1e-12);
}

#[test]
fn a_case_with_all_the_weight_is_a_sample_of_one() {
    let row = one_bin(&weighted(Outcome::EVENTS, &[0., 1., 0., 1.], &[1e9, 1.0, 1.0, 1.0]));
    assert_close(&[row.safe.size], &[1.0], 1e-6);
}

#[test]
fn a_censored_risk_that_shows_no_variance_has_the_size_of_its_steps() {
    // Two clusters that are alike, in which a further case would be one of four.
    let mut scenario = timed(&[0.5, 2.0, 0.5, 2.0], &[1.0, 0.0, 1.0, 0.0]);
    scenario.cluster = Some(vec![1, 1, 2, 2]);
    // Beta(2, 2) times Beta(4, 3/4)
    let (mean, square) = (0.5 * 4.0 / 4.75, 0.3 * 20.0 / (4.75 * 5.75));
    let total = mean * (1.0 - mean) / (square - mean * mean) - 1.0;
    let (a, b) = (mean * total, (1.0 - mean) * total);
    let found = jobs::statistics(&scenario, &["oe_ratio"]);
    assert_close(found.get("oe_ratio", "limits"), &[a, b, b, a], 1e-12);
}
