//! Maps from a model's predictions to better ones, and their out-of-fold values.

pub mod classes;
pub mod scalar;

use rand::seq::SliceRandom;

use crate::calibrated::Random;
use crate::data::keys::Partition;
use crate::data::Cases;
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
