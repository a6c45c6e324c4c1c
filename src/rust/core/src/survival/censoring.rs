//! How the hazard of being censored depends on the prediction: a proportional hazards model on a
//! spline of log(−log(1 − p)).
//!
//! Cases are first pooled into cells of like predictions, and time into intervals with like numbers
//! of censorings. With D censored and E exposed in cell c and interval t, the fit maximizes
//! Σ_c D_c η_c − Σ_t D_t ln Σ_c E_ct exp(η_c), so its cost does not grow with the rows.

use ndarray::{Array1, Array2, Axis};

use crate::binning::{self, members, Binning, Rule};
use crate::data::{Cases, Censoring, Column, Fields, Outcome, Sample};
use crate::fit::basis::{Basis, Spline};
use crate::fit::newton::{self, Evaluation};
use crate::fit::Link;
use crate::runner::CHUNK_ROWS;
use crate::{memory, Result, Runner};

const INTERVALS: usize = 32;
const MOST_DF: usize = 3;
const CENSORED_PER_DF: f64 = 10.0;
/// The precision of a normal prior on each rise of the spline. It keeps the fit finite where some
/// predictions are never censored.
const RIDGE: f64 = 0.1;

/// The sample's cases, with their relative hazards of censoring if those are to be modelled.
pub fn gather<'a>(sample: &Sample<'a>, runner: Runner) -> Result<Cases<'a>> {
    let mut cases = sample.to_cases()?;
    let hazards = relative_hazards(&cases, &[cases.predictions()], runner)?;
    cases.fields.censoring = hazards.map(Into::into);
    Ok(cases)
}

/// Each case's relative hazard, given one or two models' predictions for it. `None` where censoring
/// is not modelled, or too rare to model.
pub fn relative_hazards(
    cases: &Cases,
    predictions: &[&[f64]],
    runner: Runner,
) -> Result<Option<Vec<f64>>> {
    let Outcome::Survival { horizon, censoring: Censoring::OnTimeAndPrediction } = cases.outcome
    else {
        return Ok(None);
    };
    let (times, statuses) = (cases.times(), cases.outcomes());
    let is_censored = runner.tabulate(cases.len(), |row| {
        u8::from((statuses[row] == 0.0) & (times[row] < horizon * (1.0 - 1e-8)))
    })?;
    let intervals = quantiles(cases, times, Some(&is_censored), INTERVALS, runner)?;
    let censored: f64 = intervals.bins.iter().map(|bin| bin.moments.n).sum();
    let df = MOST_DF.min((censored / CENSORED_PER_DF) as usize / predictions.len());
    if df == 0 {
        return Ok(None);
    }
    let cells = Cells::new(cases, predictions, df, runner)?;
    if cells.features.ncols() == 0 {
        return Ok(None);
    }
    let table = Exposures::new(cases, &cells, &is_censored, &intervals, runner)?;
    let start = Array1::zeros(cells.features.ncols());
    let evaluate = |point: &[f64]| Ok(table.evaluate(&cells.features, point));
    let Ok(maximum) = newton::maximize(start, 1e-9, evaluate)? else { return Ok(None) };
    let hazards = hazards(&cells.features, maximum.point.as_slice().expect("contiguous"));
    runner.tabulate(cases.len(), |row| hazards[cells.of_row[row] as usize]).map(Some)
}

fn hazards(features: &Array2<f64>, coefficients: &[f64]) -> Array1<f64> {
    features.dot(&ndarray::aview1(coefficients)).mapv(|linear| linear.clamp(-30.0, 30.0).exp())
}

fn quantiles(
    cases: &Cases,
    values: &[f64],
    usable: Option<&[u8]>,
    bins: usize,
    runner: Runner,
) -> Result<Binning> {
    let count = cases.as_sample().columns.count;
    let columns = Fields { count, ..Fields::new(Column::Doubles(values)) };
    let sample = Sample { usable, ..Sample::new(Outcome::Events, columns) };
    Ok(binning::bin(&sample, &[Rule::quantiles(bins)], runner)?.remove(0))
}

struct Cells {
    of_row: Vec<u32>,
    /// A row for each cell, with the centred spline columns of each model in turn.
    features: Array2<f64>,
}

impl Cells {
    fn new(cases: &Cases, predictions: &[&[f64]], df: usize, runner: Runner) -> Result<Self> {
        let bins = if predictions.len() == 1 { 128 } else { 48 };
        let mut cells = Cells { of_row: Vec::new(), features: Array2::zeros((1, 0)) };
        for p in predictions {
            let binning = quantiles(cases, p, None, bins, runner)?;
            let (own, mut of_row) =
                (spline_columns(&binning, df), members::positions(p, &binning, runner)?);
            let (before, len) = (&cells.features, own.nrows());
            of_row
                .iter_mut()
                .zip(&cells.of_row)
                .for_each(|(own, earlier)| *own += earlier * len as u32);
            let shape = (before.nrows() * len, before.ncols() + own.ncols());
            let features =
                Array2::from_shape_fn(shape, |(cell, j)| match j.checked_sub(before.ncols()) {
                    None => before[[cell / len, j]],
                    Some(j) => own[[cell % len, j]],
                });
            cells = Cells { of_row, features };
        }
        Ok(cells)
    }
}

fn spline_columns(binning: &Binning, df: usize) -> Array2<f64> {
    let means = binning.bins.iter().map(|bin| bin.moments.key / bin.moments.weight);
    let x: Vec<f64> =
        means.map(|p| Link::ComplementaryLogLog.apply(p.clamp(1e-12, 1.0 - 1e-12))).collect();
    let mut knots: Vec<f64> = (0..=df).map(|k| x[k * (x.len() - 1) / df]).collect();
    knots.dedup_by(|later, earlier| *later - *earlier < 1e-6);
    let Some(spline) = (knots.len() > 1).then(|| Spline::new(knots)).flatten() else {
        return Array2::zeros((x.len(), 0));
    };
    let basis = Basis::Spline(spline);
    let mut columns = Array2::zeros((x.len(), basis.dimension() - 1));
    let middle = basis.row(x[x.len() / 2]);
    for (mut row, &x) in columns.rows_mut().into_iter().zip(&x) {
        row.assign(&(basis.row(x) - &middle).slice_axis(Axis(0), (1..).into()));
    }
    columns
}

/// Masses, on a scale where the mean weight is 1.
struct Exposures {
    /// By cell and interval, in units of the interval's length.
    exposed: Array2<f64>,
    censored_in_cell: Array1<f64>,
    censored_in_interval: Array1<f64>,
}

impl Exposures {
    fn new(
        cases: &Cases,
        cells: &Cells,
        is_censored: &[u8],
        intervals: &Binning,
        runner: Runner,
    ) -> Result<Self> {
        let (times, shape) = (cases.times(), (cells.features.nrows(), intervals.bins.len()));
        let interval_of = members::positions(times, intervals, runner)?;
        let ends: Vec<f64> = intervals.bins.iter().map(|bin| bin.moments.max).collect();
        let starts: Vec<f64> = [0.0].iter().chain(&ends).copied().collect();
        // For each cell and interval, the mass that leaves in it, its exposure there, and the mass
        // censored. Those who outlast the last interval leave at its end.
        let parts = runner.chunks(cases.len(), CHUNK_ROWS.max(cases.len() / 4), |rows| {
            let mut sums = memory::filled([0.0; 3], shape.0 * shape.1)?;
            for row in rows {
                let (t, mass) = (interval_of[row] as usize, cases.mass(row));
                let share = ((times[row] - starts[t]) / (ends[t] - starts[t])).min(1.0);
                let sum = &mut sums[cells.of_row[row] as usize * shape.1 + t];
                *sum = [
                    sum[0] + mass,
                    sum[1] + mass * share,
                    sum[2] + mass * f64::from(is_censored[row]),
                ];
            }
            Ok(sums)
        })?;
        let scale = cases.total_count() / cases.total_mass();
        let total = |k: usize| {
            let sum = |(c, t)| {
                parts
                    .iter()
                    .map(|part| part[c * shape.1 + t])
                    .map(|sum: [f64; 3]| sum[k])
                    .sum::<f64>()
            };
            Array2::from_shape_fn(shape, sum) * scale
        };
        let (leaving, mut exposed, censored) = (total(0), total(1), total(2));
        for (mut exposed, leaving) in exposed.rows_mut().into_iter().zip(leaving.rows()) {
            let mut later = 0.0;
            for t in (0..shape.1).rev() {
                exposed[t] += later;
                later += leaving[t];
            }
        }
        Ok(Exposures {
            exposed,
            censored_in_cell: censored.sum_axis(Axis(1)),
            censored_in_interval: censored.sum_axis(Axis(0)),
        })
    }

    fn evaluate(&self, features: &Array2<f64>, point: &[f64]) -> Evaluation {
        let (hazards, point) = (hazards(features, point), ndarray::aview1(point));
        let at_risk = hazards.dot(&self.exposed);
        let expected = &hazards * &self.exposed.dot(&(&self.censored_in_interval / &at_risk));
        // The mean features of those at risk, in each interval.
        let means = (&features.t() * &hazards).dot(&self.exposed) / &at_risk;
        Evaluation {
            value: self.censored_in_cell.dot(&hazards.mapv(f64::ln))
                - self.censored_in_interval.dot(&at_risk.mapv(f64::ln))
                - RIDGE * point.dot(&point) / 2.0,
            gradient: (&self.censored_in_cell - &expected).dot(features) - RIDGE * &point,
            information: (&features.t() * &expected).dot(features)
                - (&means * &self.censored_in_interval).dot(&means.t())
                + RIDGE * Array2::<f64>::eye(point.len()),
        }
    }
}
