//! The mean outcome as a function of the prediction, without bins.

pub mod isotonic;
pub mod lowess;
mod spline;

use crate::data::Sample;
use crate::distribution::{self, Bar};
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason, FEWEST_CASES};
use crate::inference::law::{Bounds, Law, UNBOUNDED};
use crate::inference::total::seeded_random;
use crate::model::{Model, Solver};
use crate::outcome::{Censoring, Outcome, Values};
use crate::ranked::Ranked;
use crate::{memory, Result, Runner};
pub use isotonic::Band;
use lowess::Polyline;

/// A curve is reported at about this many of the predictions.
const GRID: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Smoother {
    Spline { df: usize, solver: Solver },
    Lowess,
    Isotonic,
}

pub struct CurveRequest {
    pub smoother: Smoother,
    pub band: Band,
    pub seed: u64,
    /// The predictions at which the curve is wanted, if not at its own. It is NaN beyond those.
    pub at: Option<Vec<f64>>,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub predicted: f64,
    pub observed: f64,
    pub law: Law,
    /// For the isotonic fit, where a calibrated model's would lie.
    pub null_band: [f64; 2],
}

impl Point {
    pub fn new(predicted: f64, observed: f64) -> Self {
        Point { predicted, observed, law: Law::Unknown, null_band: [f64::NAN; 2] }
    }
}

#[derive(Default)]
pub struct Curve {
    pub points: Vec<Point>,
    /// For a spline, the degrees of freedom that it has.
    pub df: usize,
    /// For a spline, the length of the path that its standardized error takes on the unit sphere,
    /// which gives the simultaneous band (Hotelling 1939; Sun and Loader 1994).
    pub arc: f64,
    /// As [`Report::certain`](crate::Report::certain).
    pub certain: [f64; 2],
    /// The distribution of the predictions.
    pub bars: Vec<Bar>,
}

/// Whether there is anything to smooth.
pub fn check(ranked: &Ranked) -> Attempt<()> {
    let (p, y) = (ranked.cases.predictions(), ranked.outcomes());
    require(ranked.cases.total_count() >= FEWEST_CASES, Reason::TooFewCases)?;
    require(p[0] < p[p.len() - 1], Reason::ConstantPredictions)?;
    let mut known = (0..y.len()).filter(|&row| ranked.stands_for(row) > 0.0).map(|row| y[row]);
    let first = known.next();
    require(ranked.cases.outcome.is_real() || known.any(|y| Some(y) != first), Reason::OneOutcome)
}

/// What a smoother's values are kept within. Lowess, as R has it, may leave 0 to 1.
pub fn limits(outcome: Outcome) -> Bounds {
    match outcome.values() {
        Values::Real => outcome.bounds(),
        Values::Binary => UNBOUNDED,
    }
}

/// The number of cases and their curve, or `None` if there are none.
pub fn fit(
    sample: &Sample,
    request: &CurveRequest,
    runner: Runner,
) -> Result<Option<(f64, Attempt<Curve>)>> {
    let mut sample = sample.clone();
    if let (Smoother::Spline { solver: Solver::Cox, .. }, Outcome::Survival(survival)) =
        (request.smoother, &mut sample.outcome)
    {
        // That fit has no use for a model of the censoring.
        survival.censoring = Censoring::OnTime;
    }
    let ranked = Ranked::new(&sample, runner)?;
    let p = ranked.cases.predictions();
    let Some((&min, &max)) = p.first().zip(p.last()) else { return Ok(None) };
    let bars = distribution::of_cases(&ranked.cases, ranked.outcomes(), [min, max], runner)?;
    let curve = of_ranked(&ranked, request, runner)?.map(|curve| Curve { bars, ..curve });
    Ok(Some((ranked.cases.total_count(), curve)))
}

fn of_ranked(ranked: &Ranked, request: &CurveRequest, runner: Runner) -> Result<Attempt<Curve>> {
    attempt!(ranked.check_followed());
    let (p, (least, most)) = (ranked.cases.predictions(), ranked.cases.outcome.bounds());
    let mut points: Vec<Point> = match request.smoother {
        Smoother::Spline { df, solver } => {
            let model = Model::new(ranked, runner)?;
            let rows = grid(ranked, model.rows.clone(), Vec::new())?;
            let fit = attempt!(model.spline(df, solver, runner)?);
            return spline::curve(&model, (&fit, solver), &rows, request.at.as_deref(), runner)
                .map(Ok);
        }
        Smoother::Lowess => {
            attempt!(check(ranked));
            let (line, (least, most)) =
                (lowess::fit(ranked, runner)?, limits(ranked.cases.outcome));
            attempt!(require(!line.x.is_empty(), Reason::TooFewCases));
            line.x.iter().zip(&line.y).map(|(&x, &y)| Point::new(x, y.clamp(least, most))).collect()
        }
        Smoother::Isotonic => {
            attempt!(check(ranked));
            let pools = isotonic::fit(ranked)?;
            let corners = pools.iter().flat_map(|pool| [pool.end - 1, pool.end.min(p.len() - 1)]);
            let rows = grid(ranked, 0..p.len(), memory::collect(corners)?)?;
            let random = &mut seeded_random(request.seed);
            let band = isotonic::null_band(ranked, &rows, request.band, random, runner)?;
            memory::collect(rows.iter().enumerate().map(|(k, &row)| {
                Point {
                    null_band: band
                        .as_ref()
                        .map_or([f64::NAN; 2], |band| band[k].map(|end| end.clamp(least, most))),
                    ..Point::new(p[row], isotonic::value_at(&pools, row))
                }
            }))?
        }
    };
    if let Some(at) = &request.at {
        points = between(&points, at)?;
    }
    Ok(Ok(Curve { points, ..Curve::default() }))
}

/// The straight lines that join the `points`, at other predictions.
fn between(points: &[Point], at: &[f64]) -> Result<Vec<Point>> {
    let line = |value: fn(&Point) -> f64| -> Result<_> {
        let x = memory::collect(points.iter().map(|point| point.predicted))?;
        Ok(Polyline { x, y: memory::collect(points.iter().map(value))? })
    };
    let [observed, low, high] =
        [line(|one| one.observed)?, line(|one| one.null_band[0])?, line(|one| one.null_band[1])?];
    let range = points[0].predicted..=points[points.len() - 1].predicted;
    memory::collect(at.iter().map(|&p| match range.contains(&p) {
        true => Point { null_band: [low.at(p), high.at(p)], ..Point::new(p, observed.at(p)) },
        false => Point::new(p, f64::NAN),
    }))
}

/// Adds to `chosen` a row for each distinct prediction or, if they are many, rows spread evenly
/// both by rank and by value.
fn grid(
    ranked: &Ranked,
    rows: std::ops::Range<usize>,
    mut chosen: Vec<usize>,
) -> Result<Vec<usize>> {
    chosen.try_reserve(GRID + 2)?;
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
    Ok(chosen)
}
