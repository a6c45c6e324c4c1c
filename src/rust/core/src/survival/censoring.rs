//! How the hazard of being censored depends on the prediction: a proportional hazards model on a
//! spline of log(−log(1 − p)). Where the data speaks against it, as when dropout meets the end of a
//! study, each stratum of predictions gets a baseline of its own.
//!
//! Cases are first pooled into cohorts of like predictions, and time into intervals with like numbers
//! of censorings. With D censored and E exposed in cohort c and interval t, the fit maximizes
//! Σ_c D_c η_c − Σ_t D_t ln Σ_c E_ct exp(η_c), so its cost does not grow with the rows.

use ndarray::{Array1, Array2, Axis};

use super::strata;
use crate::binning::{self, members, Binning, Rule};
use crate::data::{Cases, Column, Fields, Sample};
use crate::fit::basis::{Basis, Spline};
use crate::fit::newton::{self, Evaluation};
use crate::inference::Link;
use crate::moments::Bin;
use crate::outcome::{Censoring, Outcome, Survival};
use crate::runner::CHUNK_ROWS;
use crate::{memory, Result, Runner};

const INTERVALS: usize = 32;
const MOST_DF: usize = 3;
const CENSORED_PER_DF: f64 = 10.0;
/// The share of those at risk that makes the cases censored at one time a wave.
const WAVE: f64 = 0.1;
/// The precision of a normal prior on each rise of the spline. It keeps the fit finite where some
/// predictions are never censored.
const RIDGE: f64 = 0.1;

/// The sample's cases, with their relative hazards of censoring if those are to be modelled.
pub fn gather<'a>(sample: &Sample<'a>, runner: Runner) -> Result<Cases<'a>> {
    let mut cases = sample.to_cases()?;
    if let Some(model) = Model::new(&cases, &[cases.predictions()], runner)? {
        model.describe(&mut cases, runner)?;
    }
    Ok(cases)
}

pub struct Model {
    cohorts: Cohorts,
    /// Of each cohort.
    hazards: Array1<f64>,
    is_stratified: bool,
}

impl Model {
    /// Gives the cases that were modelled their relative hazards and strata.
    pub fn describe(&self, cases: &mut Cases, runner: Runner) -> Result<()> {
        let Cohorts { of_row, ranks, .. } = &self.cohorts;
        let by_row = |values: Array1<f64>| {
            runner
                .tabulate(of_row.len(), |row| values[of_row[row] as usize])
                .map(|values| Some(values.into()))
        };
        cases.fields.censoring = by_row(self.hazards.clone())?;
        if self.is_stratified {
            cases.fields.stratum = by_row(ranks.mapv(strata::of_rank))?;
        }
        Ok(())
    }

    /// From one or two models' predictions. `None` where censoring is not modelled, or too rare to model.
    pub fn new(cases: &Cases, predictions: &[&[f64]], runner: Runner) -> Result<Option<Self>> {
        let Some(Survival { horizon, censoring: Censoring::OnTimeAndPrediction }) =
            cases.outcome.survival()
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
        let cohorts = Cohorts::new(cases, predictions, df, runner)?;
        if cohorts.features.ncols() == 0 {
            return Ok(None);
        }
        let table = Exposures::new(cases, &cohorts, &is_censored, &intervals, runner)?;
        let start = Array1::zeros(cohorts.features.ncols());
        let evaluate = |point: &[f64]| Ok(table.evaluate(&cohorts.features, point));
        let Ok(maximum) = newton::maximize(start, 1e-9, evaluate)? else { return Ok(None) };
        let hazards = hazards(&cohorts.features, maximum.point.as_slice().expect("contiguous"));
        let is_stratified = table.has_waves(&intervals) || table.drifts(&cohorts.ranks, &hazards);
        Ok(Some(Model { cohorts, hazards, is_stratified }))
    }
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
    let sample = Sample { usable, ..Sample::new(Outcome::EVENTS, columns) };
    Ok(binning::bin(&sample, &[Rule::quantiles(bins)], runner)?.remove(0))
}

struct Cohorts {
    of_row: Vec<u32>,
    /// A row for each cohort, with the centred spline columns of each model in turn.
    features: Array2<f64>,
    /// The share of cases with lower predictions than each cohort's, on average over the models.
    ranks: Array1<f64>,
}

impl Cohorts {
    fn new(cases: &Cases, predictions: &[&[f64]], df: usize, runner: Runner) -> Result<Self> {
        let bins = if predictions.len() == 1 { 128 } else { 48 };
        let mut cohorts = Cohorts {
            of_row: Vec::new(),
            features: Array2::zeros((1, 0)),
            ranks: Array1::zeros(1),
        };
        for p in predictions {
            let binning = quantiles(cases, p, None, bins, runner)?;
            let (own, mut of_row) =
                (spline_columns(&binning, df), members::positions(p, &binning, runner)?);
            let (before, len) = (&cohorts.features, own.nrows());
            of_row
                .iter_mut()
                .zip(&cohorts.of_row)
                .for_each(|(own, earlier)| *own += earlier * len as u32);
            let shape = (before.nrows() * len, before.ncols() + own.ncols());
            let features =
                Array2::from_shape_fn(shape, |(cohort, j)| match j.checked_sub(before.ncols()) {
                    None => before[[cohort / len, j]],
                    Some(j) => own[[cohort % len, j]],
                });
            let own = mid_ranks(&binning) / predictions.len() as f64;
            let ranks = Array1::from_shape_fn(shape.0, |cohort| {
                cohorts.ranks[cohort / len] + own[cohort % len]
            });
            cohorts = Cohorts { of_row, features, ranks };
        }
        Ok(cohorts)
    }
}

fn mid_ranks(binning: &Binning) -> Array1<f64> {
    let sizes = Array1::from_iter(binning.bins.iter().map(|bin| bin.moments.n));
    let mut ends = sizes.clone();
    ends.accumulate_axis_inplace(Axis(0), |before, own| *own += before);
    (ends - &sizes / 2.0) / sizes.sum()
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

/// Whether an interval's many censorings are all at one time.
fn is_moment(interval: &Bin) -> bool {
    interval.moments.min == interval.moments.max && interval.moments.n >= CENSORED_PER_DF
}

/// Masses, on a scale where the mean weight is 1.
struct Exposures {
    /// By cohort and interval, in units of the interval's length.
    exposed: Array2<f64>,
    censored: Array2<f64>,
    censored_in_cohort: Array1<f64>,
    censored_in_interval: Array1<f64>,
}

impl Exposures {
    fn new(
        cases: &Cases,
        cohorts: &Cohorts,
        is_censored: &[u8],
        intervals: &Binning,
        runner: Runner,
    ) -> Result<Self> {
        let (times, shape) = (cases.times(), (cohorts.features.nrows(), intervals.bins.len()));
        let interval_of = members::positions(times, intervals, runner)?;
        let ends: Vec<f64> = intervals.bins.iter().map(|bin| bin.moments.max).collect();
        let starts: Vec<f64> = [0.0].iter().chain(&ends).copied().collect();
        // For each cohort and interval, the mass that leaves in it, its exposure there, and the mass
        // censored. Those who outlast the last interval leave at its end.
        let parts = runner.chunks(cases.len(), CHUNK_ROWS.max(cases.len() / 4), |rows| {
            let mut sums = memory::filled([0.0; 3], shape.0 * shape.1)?;
            for row in rows {
                let (t, mass) = (interval_of[row] as usize, cases.mass(row));
                let share = match is_moment(&intervals.bins[t]) {
                    // Counting those who leave as half exposed turns their share into a hazard.
                    true => f64::from(times[row] > ends[t]) + f64::from(is_censored[row]) / 2.0,
                    false => ((times[row] - starts[t]) / (ends[t] - starts[t])).min(1.0),
                };
                let sum = &mut sums[cohorts.of_row[row] as usize * shape.1 + t];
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
            censored_in_cohort: censored.sum_axis(Axis(1)),
            censored_in_interval: censored.sum_axis(Axis(0)),
            censored,
        })
    }

    /// Whether so many leave at one moment that the fit understates how their hazards differ.
    fn has_waves(&self, intervals: &Binning) -> bool {
        let shares = &self.censored_in_interval / self.exposed.sum_axis(Axis(0));
        intervals.bins.iter().zip(shares).any(|(bin, share)| is_moment(bin) && share > WAVE)
    }

    /// Whether the effect of the prediction changes with time, along a line or an arch: a score test,
    /// after Grambsch and Therneau (1994).
    fn drifts(&self, ranks: &Array1<f64>, hazards: &Array1<f64>) -> bool {
        let at_risk = hazards.dot(&self.exposed);
        let mean = |values: &Array1<f64>| (values * hazards).dot(&self.exposed) / &at_risk;
        let (means, censored) = (mean(ranks), &self.censored_in_interval);
        let scores = ranks.dot(&self.censored) - &means * censored;
        let variances = (mean(&(ranks * ranks)) - &means * &means) * censored;
        let line = Array1::linspace(-1.0, 1.0, scores.len());
        [(&line * &line, 2.5), (line, 2.0)].iter().any(|(shape, limit)| {
            let shape = shape - shape.dot(&variances) / variances.sum();
            let variance = (&shape * &shape).dot(&variances);
            variance > 1e-9 && shape.dot(&scores).abs() > limit * variance.sqrt()
        })
    }

    fn evaluate(&self, features: &Array2<f64>, point: &[f64]) -> Evaluation {
        let (hazards, point) = (hazards(features, point), ndarray::aview1(point));
        let at_risk = hazards.dot(&self.exposed);
        let expected = &hazards * &self.exposed.dot(&(&self.censored_in_interval / &at_risk));
        // The mean features of those at risk, in each interval.
        let means = (&features.t() * &hazards).dot(&self.exposed) / &at_risk;
        Evaluation {
            value: self.censored_in_cohort.dot(&hazards.mapv(f64::ln))
                - self.censored_in_interval.dot(&at_risk.mapv(f64::ln))
                - RIDGE * point.dot(&point) / 2.0,
            gradient: (&self.censored_in_cohort - &expected).dot(features) - RIDGE * &point,
            information: (&features.t() * &expected).dot(features)
                - (&means * &self.censored_in_interval).dot(&means.t())
                + RIDGE * Array2::<f64>::eye(point.len()),
        }
    }
}

#[cfg(test)]
mod tests;
