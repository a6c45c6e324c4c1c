//! Maps from a model's predictions to better ones, and their out-of-fold values.

pub mod classes;
pub mod scalar;

use rand::seq::SliceRandom;
use rand::Rng;
use rand_distr::{Binomial, Distribution};

use crate::calibrated::{seeded_random, Random};
use crate::data::keys::Partition;
use crate::data::{Cases, Column, Rows};
use crate::{memory, Result, Runner};

/// A fold's fit starts from the full fit. After a step this small it is right to five digits, which
/// is far inside the noise of the folds themselves.
fn fold_tolerance(rows: usize) -> f64 {
    if rows > 20_000 {
        4e-3
    } else {
        crate::fit::newton::tolerance(rows)
    }
}

/// Each row's fold, from 0.
pub struct Folds {
    pub of_row: Vec<u32>,
    pub count: u32,
}

impl Folds {
    /// At most `count` folds of nearly equal numbers of rows, or of whole clusters.
    pub fn new(cases: &Cases, count: usize, random: &mut Random) -> Result<Self> {
        let units = cases.clusters.as_ref().map_or(cases.len(), |clusters| clusters.count);
        let count = count.min(units) as u32;
        let mut of_row = memory::collect((0..count).cycle().take(units))?;
        of_row.shuffle(random);
        if let Some(clusters) = &cases.clusters {
            of_row = memory::collect(clusters.codes.iter().map(|&code| of_row[code as usize]))?;
        }
        Ok(Folds { of_row, count })
    }

    /// Deals out the cases of rows with counts one by one. Each row becomes a piece in every fold
    /// that gets any: returns the pieces, the row of each, and their folds.
    fn of_counted<'a>(
        cases: &Cases<'a>,
        count: usize,
        random: &mut Random,
        runner: Runner,
    ) -> Result<(Cases<'a>, Vec<u32>, Self)> {
        let (mut rows, mut counts, mut of_row) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..cases.len() {
            runner.check()?;
            let mut left = cases.count(row) as u64;
            let mut fold = 0;
            while left > 0 {
                let drawn = if left == 1 {
                    fold = random.random_range(fold..count);
                    1
                } else {
                    Binomial::new(left, 1.0 / (count - fold) as f64)
                        .expect("a chance")
                        .sample(random)
                };
                if drawn > 0 {
                    memory::push(&mut rows, row as u32)?;
                    memory::push(&mut counts, drawn as f64)?;
                    memory::push(&mut of_row, fold as u32)?;
                }
                (left, fold) = (left - drawn, fold + 1);
            }
        }
        let mut pieces = cases.take(&rows, runner)?;
        pieces.fields.count = Some(counts.into());
        Ok((pieces, rows, Folds { of_row, count: count as u32 }))
    }

    fn members(&self, runner: Runner) -> Result<Partition> {
        let fold = |row: usize| self.of_row[row] as usize;
        Partition::new(self.of_row.len(), self.count as usize, fold, |row| row as u32, runner)
    }
}

/// Why a recalibration failed, and whether that was only once a fold was left out.
#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub reason: crate::failure::Reason,
    pub in_fold: bool,
}

pub struct Recalibration {
    /// The map, as `apply` in the method's module reads it.
    pub parameters: Vec<f64>,

    /// Cases whose predictions of 0 or 1 the fit could not use, and those of them proved wrong.
    pub certain: [f64; 2],
    /// The weighted sums of squared errors before and, out of fold, after.
    pub squared_errors: [f64; 2],
    pub mass: f64,
}

pub type Outcome = std::result::Result<Recalibration, Refusal>;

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
/// Predictions of 0 and 1 are read as at least this far out on the log scale: one ulp from 1.
const CERTAINTY: f64 = 36.04;

#[derive(Clone, Copy)]
pub enum Method {
    Scalar(scalar::Method),
    Classes(classes::Method),
}

pub struct Request<'a> {
    pub method: Method,
    /// The predictions, a column for each class.
    pub columns: Vec<Column<'a>>,
    pub folds: usize,
    pub seed: u64,
}

impl Request<'_> {
    /// Fits the cases, which are these `rows` of the columns. With folds, writes each case's values
    /// to `out_of_fold`, class by class.
    pub fn fit(
        &self,
        cases: &Cases,
        rows: Rows,
        out_of_fold: &mut [f64],
        runner: Runner,
    ) -> Result<Outcome> {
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
    ) -> Result<Outcome> {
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
