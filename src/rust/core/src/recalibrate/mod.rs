//! Maps from a model's predictions to better ones, and their out-of-fold values.

pub mod classes;
mod folds;
mod groups;
mod map;
pub mod scalar;

pub use groups::{apply_repairs, fit_repairs};
pub use map::{Map, Reading};

use crate::data::{Cases, Column, Rows, Sample};
use crate::inference::total::seeded_random;
use crate::observed::Observed;
use crate::survival::censoring;
use crate::variance::{Linearizer, Term};
use crate::{memory, Result, Runner};
use folds::Folds;

/// A fold's fit starts from the full fit. After a step this small it is right to five digits, which
/// is far inside the noise of the folds themselves.
fn fold_tolerance(rows: usize) -> f64 {
    if rows > 20_000 {
        4e-3
    } else {
        crate::fit::newton::tolerance(rows)
    }
}

/// Why a recalibration failed, and whether that was only once a fold was left out.
#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub reason: crate::failure::Reason,
    pub in_fold: bool,
}

pub struct Recalibration {
    pub map: Map,
    /// `None` without folds.
    pub change: Option<Change>,
}

/// Weighted totals of squared errors.
#[derive(Clone, Copy)]
pub struct Change {
    pub before: f64,
    /// Out of fold.
    pub after: f64,
    pub mass: f64,
    /// Of the difference.
    pub error: f64,
    pub df: f64,
}

impl Change {
    /// From each case's squared error before and after.
    ///
    /// The folds share their fits, which the cases' own differences do not show. Fitting k
    /// coefficients to noise of variance σ² moves the total by about σ² (2 k − χ²), whose mean square
    /// with ten folds is under 8 k σ⁴, so that is added.
    fn new(cases: &Cases, map: &Map, errors: impl Fn(usize) -> [f64; 2]) -> Result<Self> {
        let [mut before, mut after, mut mass, mut weights, mut squares] = [0.0; 5];
        for row in 0..cases.len() {
            let ([old, new], own, weight) = (errors(row), cases.mass(row), cases.weight(row));
            (before, after, mass) = (before + own * old, after + own * new, mass + own);
            (weights, squares) =
                (weights + own * weight, squares + own * weight * (new - old) * (new - old));
        }
        let (mut variance, mut df) = (squares, mass / weights * mass - 1.0);
        if cases.design().needs_rows() {
            let change = |row| errors(row)[1] - errors(row)[0] - (after - before) / mass;
            let precision = Linearizer::whole(cases, |row| Term::of_mean(change(row)))?;
            (variance, df) = (precision.error * precision.error, precision.df);
        }
        let noise = before.min(after) / mass * (weights / mass) * (variance / squares).max(1.0);
        let coefficients = (map.coefficients.len() - map.corners.len() / 2) as f64;
        let error = variance.sqrt().hypot((8.0 * coefficients).sqrt() * noise);
        Ok(Change { before, after, mass, error, df: df.max(1.0) })
    }
}

pub type Repaired = std::result::Result<Recalibration, Refusal>;

macro_rules! refuse {
    ($attempt:expr, $in_fold:expr) => {
        match $attempt {
            Ok(value) => value,
            Err(reason) => {
                return Ok(Err($crate::recalibrate::Refusal { reason, in_fold: $in_fold }))
            }
        }
    };
}
use refuse;

/// Fewer cases than this can't be trusted to improve a model.
const FEWEST_CASES: f64 = 10.0;

#[derive(Clone, Copy)]
pub enum Method {
    Scalar(scalar::Method),
    Classes(classes::Method),
}

pub struct RepairRequest<'a> {
    pub method: Method,
    /// The predictions, a column for each class.
    pub columns: Vec<Column<'a>>,
    pub folds: usize,
    pub seed: u64,
}

impl RepairRequest<'_> {
    /// Fits the sample, which is these `rows` of the columns. With folds, writes each case's values
    /// to `out_of_fold`, class by class.
    fn fit(
        &self,
        sample: &Sample,
        rows: Rows,
        out_of_fold: &mut [f64],
        runner: Runner,
    ) -> Result<Repaired> {
        let cases = censoring::gather(sample, runner)?;
        if cases.outcome.survival().is_none() || cases.is_empty() {
            return self.fit_cases(&cases, rows, out_of_fold, runner);
        }
        let observed = Observed::new(cases, runner)?;
        refuse!(observed.check_followed(), false);
        self.fit_cases(&observed.as_events()?, rows, out_of_fold, runner)
    }

    fn fit_cases(
        &self,
        cases: &Cases,
        rows: Rows,
        out_of_fold: &mut [f64],
        runner: Runner,
    ) -> Result<Repaired> {
        let random = &mut seeded_random(self.seed);
        if self.folds == 0
            || cases.fields.count.is_none()
            || cases.clusters.is_some()
            || cases.is_empty()
        {
            let folds =
                (self.folds > 0).then(|| Folds::new(cases, self.folds, random)).transpose()?;
            return self.fit_folds(cases, rows, folds.as_ref(), out_of_fold, runner);
        }
        let (pieces, sources, folds) = Folds::of_counted(cases, self.folds, random, runner)?;
        let rows = memory::collect(sources.iter().map(|&case| rows.get(case as usize) as u32))?;
        let mut values = memory::filled(0.0, pieces.len() * self.columns.len())?;
        let outcome =
            self.fit_folds(&pieces, Rows::Listed(&rows), Some(&folds), &mut values, runner)?;
        out_of_fold.fill(0.0);
        for (means, values) in out_of_fold.chunks_mut(cases.len()).zip(values.chunks(pieces.len()))
        {
            for (piece, &case) in sources.iter().enumerate() {
                means[case as usize] += values[piece] * pieces.count(piece);
            }
            means.iter_mut().enumerate().for_each(|(case, mean)| *mean /= cases.count(case));
        }
        Ok(outcome)
    }

    fn fit_folds(
        &self,
        cases: &Cases,
        rows: Rows,
        folds: Option<&Folds>,
        out_of_fold: &mut [f64],
        runner: Runner,
    ) -> Result<Repaired> {
        match self.method {
            Method::Scalar(method) => {
                scalar::recalibrate(cases, method, folds, out_of_fold, runner)
            }
            Method::Classes(method) => {
                let probabilities = classes::Probabilities { columns: &self.columns, rows };
                classes::recalibrate(cases, &probabilities, method, folds, out_of_fold, runner)
            }
        }
    }
}
