//! The mean outcome as a function of the prediction, without bins.

pub mod isotonic;
pub mod lowess;

use crate::calibrated::Random;
use crate::data::Outcome;
use crate::failure::{attempt, require, Attempt, Reason, FEWEST_CASES};
use crate::fit::model::Model;
use crate::ranked::Ranked;
use crate::survival::FollowUp;
use crate::{memory, Result, Runner};

/// A curve is reported at about this many of the predictions.
const GRID: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Smoother {
    Spline { df: usize },
    Lowess,
    Isotonic,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub predicted: f64,
    pub observed: f64,
    /// For a spline, the value on the scale of its link, and that value's standard error.
    pub linear: (f64, f64),
    /// For a spline, the degrees of freedom that it has.
    pub df: usize,
    /// For the isotonic fit, where a calibrated model's would lie.
    pub null_band: [f64; 2],
}

impl Point {
    pub fn new(predicted: f64, observed: f64) -> Self {
        Point { predicted, observed, linear: (f64::NAN, f64::NAN), df: 0, null_band: [f64::NAN; 2] }
    }
}

/// What the fits need beside the ranked cases: `None` unless they are censored.
pub fn follow_up(ranked: &Ranked, runner: Runner) -> Result<Attempt<Option<FollowUp>>> {
    match ranked.cases.outcome {
        Outcome::Survival { horizon } => {
            Ok(FollowUp::new(&ranked.cases, horizon, runner)?.map(Some))
        }
        _ => Ok(Ok(None)),
    }
}

/// Whether there is anything to smooth.
pub fn check(ranked: &Ranked) -> Attempt<()> {
    let (p, y) = (ranked.cases.predictions(), ranked.cases.outcomes());
    require(ranked.cases.total_count() >= FEWEST_CASES, Reason::TooFewCases)?;
    require(p[0] < p[p.len() - 1], Reason::ConstantPredictions)?;
    let varies = ranked.cases.outcome == Outcome::Numbers || y.iter().any(|&value| value != y[0]);
    require(varies, Reason::OneOutcome)
}

/// `band` is the number of samples behind the isotonic band, and its level.
pub fn points(
    ranked: &Ranked,
    smoother: Smoother,
    band: (usize, f64),
    random: &mut Random,
    runner: Runner,
) -> Result<Attempt<Vec<Point>>> {
    let p = ranked.cases.predictions();
    let points = match smoother {
        Smoother::Spline { df } => {
            let follow_up = attempt!(follow_up(ranked, runner)?);
            let model = Model::new(ranked, follow_up.as_ref(), runner)?;
            let fit = attempt!(model.spline(df, runner)?);
            let point = |row: usize| {
                let linear = fit.at(model.x[row - model.rows.start]);
                Point {
                    linear,
                    df: fit.basis.dimension() - 1,
                    ..Point::new(p[row], fit.link.invert(linear.0))
                }
            };
            grid(ranked, model.rows.clone(), Vec::new()).into_iter().map(point).collect()
        }
        Smoother::Lowess => {
            attempt!(check(ranked));
            let line = lowess::fit(ranked, runner)?;
            line.x.iter().zip(&line.y).map(|(&x, &y)| Point::new(x, y)).collect()
        }
        Smoother::Isotonic => {
            attempt!(check(ranked));
            let pools = isotonic::fit(ranked)?;
            let corners = pools.iter().flat_map(|pool| [pool.end - 1, pool.end.min(p.len() - 1)]);
            let rows = grid(ranked, 0..p.len(), memory::collect(corners)?);
            let band = isotonic::null_band(ranked, &rows, band, random, runner)?;
            memory::collect(rows.iter().enumerate().map(|(k, &row)| Point {
                null_band: band.as_ref().map_or([f64::NAN; 2], |band| band[k]),
                ..Point::new(p[row], isotonic::value_at(&pools, row))
            }))?
        }
    };
    Ok(Ok(points))
}

/// Adds to `chosen` a row for each distinct prediction or, if they are many, rows spread evenly
/// both by rank and by value.
fn grid(ranked: &Ranked, rows: std::ops::Range<usize>, mut chosen: Vec<usize>) -> Vec<usize> {
    let p = ranked.cases.predictions();
    let distinct: Vec<usize> = ranked
        .runs()
        .map(|run| run.start)
        .filter(|row| rows.contains(row))
        .take(GRID + 1)
        .collect();
    if distinct.len() <= GRID {
        chosen.extend(distinct);
    } else {
        let (first, last) = (rows.start, rows.end - 1);
        for share in (0..=GRID / 2).map(|k| k as f64 / (GRID / 2) as f64) {
            let rank = ranked.rank(first) + share * (ranked.rank(last + 1) - ranked.rank(first));
            let value = p[first] + share * (p[last] - p[first]);
            chosen.extend(
                [ranked.row_at(rank), p.partition_point(|&p| p < value)]
                    .map(|row| row.clamp(first, last)),
            );
        }
    }
    chosen.sort_unstable();
    chosen.dedup_by_key(|row| p[*row]);
    chosen
}
