//! Maps from a model's predictions to better ones, and their out-of-fold values.

pub mod classes;
mod errors;
mod folds;
mod groups;
mod map;
mod prevalence;
pub mod scalar;

pub use groups::{apply_repairs, fit_repairs};
pub use map::{Map, Reading};
pub use prevalence::adjust_prevalence;

use crate::data::{blocks, Cases, Column, Rows, Sample, BLOCK};
use crate::failure::{require, Reason};
use crate::inference::total::seeded_random;
use crate::metrics::deviance;
use crate::observed::Observed;
use crate::survival::censoring;
use crate::variance::{Linearizer, Term};
use crate::{math, memory, Result, Runner};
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
    pub reason: Reason,
    pub in_fold: bool,
}

pub struct Recalibration {
    pub map: Map,
    /// The standard error of each coefficient. An isotonic map has none.
    pub errors: Vec<f64>,
    /// Only for vector scaling.
    pub prior: Option<classes::Prior>,
    /// `None` without folds.
    pub change: Option<Change>,
    /// The map without each fold, if the rows were wanted in brief.
    pub by_fold: Vec<Map>,
}

impl Recalibration {
    fn new(map: Map, errors: Vec<f64>) -> Self {
        Recalibration { map, errors, prior: None, change: None, by_fold: Vec::new() }
    }
}

/// What is wanted of a fit beside its map.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    /// Values out of fold.
    folds: Option<&'a Folds>,
    /// Standard errors, under the design and censoring of the same rows.
    errors: Option<&'a Observed<'a>>,
}

/// Weighted totals of squared errors, or for rates of deviances.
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
    /// From each case's squared error before and after, for the cases that are `scored`.
    ///
    /// The folds share their fits, which the cases' own differences do not show. Fitting k
    /// coefficients to noise of variance σ² moves the total by about σ² (2 k − χ²), whose mean square
    /// with ten folds is under 8 k σ⁴, so that is added.
    fn new(
        cases: &Cases,
        map: &Map,
        scored: impl Fn(usize) -> bool,
        errors: impl Fn(usize) -> [f64; 2],
    ) -> Result<Self> {
        let mut totals = [0.0; 5];
        for rows in blocks(0..cases.len()) {
            let [mut old, mut new, mut counted] = [[0.0; BLOCK]; 3];
            let [counts, own_weights] = cases.counts_and_weights(&rows);
            for (i, (row, count)) in rows.zip(counts).enumerate().take(BLOCK) {
                [old[i], new[i]] = errors(row);
                counted[i] = if scored(row) { *count } else { 0.0 };
            }
            let more =
                math::sums([own_weights, &counted, &old, &new], |[weight, count, old, new]| {
                    let (mass, square) = (count * weight, count * weight * weight);
                    [mass * old, mass * new, mass, square, square * (new - old) * (new - old)]
                });
            totals = math::plus(totals, more);
        }
        let [before, after, mass, weights, squares] = totals;
        let (mut variance, mut df) = (squares, mass / weights * mass - 1.0);
        if cases.design().needs_rows() {
            let change = |row| errors(row)[1] - errors(row)[0] - (after - before) / mass;
            let term = |row| Term::of_mean(if scored(row) { change(row) } else { 0.0 });
            let precision = Linearizer::whole(cases, term)?;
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
    /// Whether those are class logits.
    pub are_logits: bool,
    /// Whether rows without counts get a few facts out of fold, in place of a value for every class.
    pub in_brief: bool,
    pub folds: usize,
    pub seed: u64,
    /// Not zero for the caller's rows on which the change is measured, if those are not all.
    pub scored: Option<&'a [i32]>,
    pub with_errors: bool,
}

impl RepairRequest<'_> {
    /// How many numbers each row gets out of fold.
    pub fn width(&self) -> usize {
        match self.folds {
            0 => 0,
            _ if self.in_brief => classes::BRIEF_COLUMNS,
            _ => self.columns.len(),
        }
    }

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
        refuse!(require(!cases.is_empty(), Reason::TooFewCases), false);
        let observed = &Observed::new(cases, runner)?;
        refuse!(observed.check_followed(), false);
        let (cases, errors) = (&observed.as_events()?, self.with_errors.then_some(observed));
        let random = &mut seeded_random(self.seed);
        if self.folds == 0 || cases.fields.count.is_none() || cases.clusters.is_some() {
            let folds =
                (self.folds > 0).then(|| Folds::new(cases, self.folds, random)).transpose()?;
            let wanted = Wanted { folds: folds.as_ref(), errors };
            return self.fit_cases(cases, rows, wanted, out_of_fold, runner);
        }
        let whole = Wanted { folds: None, errors };
        let fit = refuse!(
            self.fit_cases(cases, rows.clone(), whole, &mut [], runner)?.map_err(|no| no.reason),
            false
        );
        let (pieces, sources, folds) = Folds::of_counted(cases, self.folds, random, runner)?;
        let rows = memory::collect(sources.iter().map(|&case| rows.get(case as usize) as u32))?;
        let mut values = memory::filled(0.0, pieces.len() * self.columns.len())?;
        let wanted = Wanted { folds: Some(&folds), errors: None };
        let outcome = self.fit_cases(&pieces, Rows::Listed(&rows), wanted, &mut values, runner)?;
        out_of_fold.fill(0.0);
        for (means, values) in out_of_fold.chunks_mut(cases.len()).zip(values.chunks(pieces.len()))
        {
            for (piece, &case) in sources.iter().enumerate() {
                means[case as usize] += values[piece] * pieces.count(piece);
            }
            means.iter_mut().enumerate().for_each(|(case, mean)| *mean /= cases.count(case));
        }
        Ok(outcome.map(|of_pieces| Recalibration { change: of_pieces.change, ..fit }))
    }

    fn fit_cases(
        &self,
        cases: &Cases,
        rows: Rows,
        wanted: Wanted,
        out_of_fold: &mut [f64],
        runner: Runner,
    ) -> Result<Repaired> {
        let classes =
            &classes::Probabilities::new(&self.columns, rows.clone(), self.are_logits, runner)?;
        let mut repaired = match self.method {
            Method::Scalar(method) => {
                scalar::recalibrate(cases, method, wanted, out_of_fold, runner)?
            }
            Method::Classes(method) => {
                classes::recalibrate(cases, classes, method, wanted, runner)?
            }
        };
        let (Ok(fit), Some(folds)) = (&mut repaired, wanted.folds) else { return Ok(repaired) };
        let scored = |row: usize| self.scored.is_none_or(|scored| scored[rows.get(row)] != 0);
        let (y, p) = (cases.outcomes(), cases.predictions());
        fit.change = Some(match (self.method, cases.outcome.power()) {
            (Method::Scalar(_), Some(power)) => Change::new(cases, &fit.map, scored, |row| {
                [p[row], out_of_fold[row]].map(|p| deviance::of(y[row], p, power))
            })?,
            (Method::Scalar(_), None) => Change::new(cases, &fit.map, scored, |row| {
                [p[row], out_of_fold[row]].map(|p| (y[row] - p).powi(2))
            })?,
            (Method::Classes(method), _) => {
                let (maps, out) = ((folds, &fit.by_fold[..]), (out_of_fold, self.in_brief));
                let errors = classes::score_held_out(method, (classes, y), maps, out, runner)?;
                Change::new(cases, &fit.map, scored, errors)?
            }
        });
        if !self.in_brief {
            fit.by_fold = Vec::new();
        }

        Ok(repaired)
    }
}
