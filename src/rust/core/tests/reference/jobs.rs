//! Each of the facade's jobs, on one scenario.

use calibins_core::{
    apply_repairs, fit_repairs, Attempt, Band, BinRow, Change, ClassRepair, Column, Curve,
    CurveRequest, Map, Repair, RepairRequest, Report, Request, Result, Runner, ScalarRepair, Study,
};

use crate::found::Found;
use crate::scenario::Scenario;

pub fn study<'a>(series: &[&'a Scenario]) -> Study<'a> {
    Study { series: series.iter().map(|scenario| scenario.sample()).collect(), groups: None }
}

pub fn keep<T>(batch: &mut Vec<T>, result: T) -> Result<()> {
    batch.push(result);
    Ok(())
}

pub fn only<T>(batches: Result<Vec<Vec<T>>>) -> T {
    let mut results: Vec<T> = batches.unwrap().into_iter().flatten().collect();
    assert_eq!(results.len(), 1);
    results.remove(0)
}

pub fn bins(scenario: &Scenario) -> Vec<BinRow> {
    let (study, rules) = (study(&[scenario]), [scenario.rule()]);
    only(calibins_core::bins(&study, &rules, Runner::SERIAL, |all, table| {
        keep(all, table.rows.to_vec())
    }))
}

pub fn report(scenario: &Scenario, request: &Request) -> Report {
    let study = study(&[scenario]);
    only(calibins_core::statistics(&study, request, Runner::SERIAL, |all, _, one| keep(all, one)))
}

pub fn statistics(scenario: &Scenario, subjects: &[&str]) -> Found {
    let (request, mut found) = (scenario.request(subjects), Found::default());
    found.add_report(&request, &report(scenario, &request));
    found
}

pub const NO_BAND: Band = Band { samples: 0, level: 0.9, simultaneous: false };

pub fn curve(scenario: &Scenario, band: Band) -> Attempt<Curve> {
    seeded_curve(scenario, band, 1)
}

pub fn seeded_curve(scenario: &Scenario, band: Band, seed: u64) -> Attempt<Curve> {
    let request = CurveRequest { smoother: scenario.smoother(), band, seed, at: None };
    let study = study(&[scenario]);
    only(calibins_core::curves(&study, &request, Runner::SERIAL, |all, _, one| keep(all, one)))
}

pub fn comparison(scenario: &Scenario, rival: &Scenario, subjects: &[&str]) -> Found {
    let (study, request) = (study(&[scenario, rival]), scenario.request(subjects));
    let one =
        only(calibins_core::comparisons(&study, &request, &[], Runner::SERIAL, |all, _, one| {
            keep(all, one)
        }));
    let mut found = Found::default();
    found.add_report(&request, &one.differences);
    found.add(
        "comparison",
        &[("units", &[one.units]), ("df", &[one.df]), ("skew", &[one.skew_of_squares])],
    );
    found
}

pub struct Repaired {
    pub map: Map,
    pub change: Option<Change>,
    /// These two are class by class.
    pub values: Vec<f64>,
    pub out_of_fold: Vec<f64>,
}

/// The `predictions` have a column for each class.
pub fn repair(
    scenario: &Scenario,
    predictions: &[Vec<f64>],
    name: &str,
    folds: usize,
) -> Attempt<Repaired> {
    let method = match name {
        "intercept" => Repair::Scalar(ScalarRepair::Intercept),
        "logistic" => Repair::Scalar(ScalarRepair::Logistic),
        "beta" => Repair::Scalar(ScalarRepair::Beta),
        "cloglog" => Repair::Scalar(ScalarRepair::Cloglog),
        "cloglog_intercept" => Repair::Scalar(ScalarRepair::CloglogIntercept),
        "linear" => Repair::Scalar(ScalarRepair::Linear),
        "isotonic" => Repair::Scalar(ScalarRepair::Isotonic),
        "temperature" => Repair::Classes(ClassRepair::Temperature),
        "multinomial" => Repair::Classes(ClassRepair::Multinomial),
        other => panic!("no repair is called {other}"),
    };
    let columns = predictions.iter().map(|values| Column::Doubles(values)).collect();
    let request = RepairRequest {
        method,
        columns,
        are_logits: false,
        in_brief: false,
        folds,
        seed: 1,
        scored: None,
        with_errors: true,
    };
    let (mut values, mut out_of_fold) = (predictions.concat(), predictions.concat());
    let fits = fit_repairs(&request, &study(&[scenario]), &mut out_of_fold, Runner::SERIAL);
    let fit = fits.unwrap().remove(0).unwrap().map_err(|refusal| refusal.reason)?;
    let maps = std::slice::from_ref(&fit.map);
    apply_repairs(method, &request.columns, maps, |_| 0, &mut values, Runner::SERIAL).unwrap();
    Ok(Repaired { map: fit.map, change: fit.change, values, out_of_fold })
}
