//! The predictions, less the faults that were found in all of them.

use crate::binning::{self, Rule};
use crate::data::{Cases, Column, Fields, Sample};
use crate::inference::law::Bounds;
use crate::outcome::Outcome;
use crate::{math, memory, Result, Runner};

/// Ranges of the predictions.
#[derive(Clone)]
pub struct Strata {
    /// The greatest value of each but the last.
    edges: Vec<f64>,
}

impl Strata {
    /// With like numbers of cases.
    pub fn new(cases: &Cases, count: usize, runner: Runner) -> Result<Self> {
        let keys = Fields::new(Column::Doubles(cases.predictions()));
        let columns = Fields { count: cases.as_sample().columns.count, ..keys };
        let sample = Sample::new(Outcome::EVENTS, columns);
        let bins = binning::bin(&sample, &[Rule::quantiles(count)], runner)?.remove(0).bins;
        Ok(Strata { edges: bins[..bins.len() - 1].iter().map(|bin| bin.moments.max).collect() })
    }

    pub fn divide_after(&mut self, edge: f64) {
        self.edges.insert(self.of(edge), edge);
    }

    pub fn len(&self) -> usize {
        self.edges.len() + 1
    }

    #[inline(always)]
    pub fn of(&self, prediction: f64) -> usize {
        self.edges.partition_point(|&edge| edge < prediction)
    }
}

/// The least-squares line of the gap on the prediction, in one stratum.
#[derive(Clone, Copy)]
pub struct Line {
    mass: f64,
    prediction: f64,
    gap: f64,
    slope: f64,
}

/// A line for each stratum, from the cases that are kept.
pub fn lines(cases: &Cases, y: &[f64], is_kept: &[bool], strata: &Strata) -> Result<Vec<Line>> {
    let origin = |k: usize| *strata.edges.get(k).or(strata.edges.last()).unwrap_or(&0.0);
    let mut sums = memory::filled([0.0; 5], strata.len())?;
    for (row, &p) in cases.predictions().iter().enumerate().filter(|(row, _)| is_kept[*row]) {
        let (k, mass, gap) = (strata.of(p), cases.mass(row), y[row] - p);
        let x = p - origin(k);
        sums[k] = math::plus(sums[k], [1.0, x, gap, x * x, x * gap].map(|term| mass * term));
    }
    memory::collect(sums.iter().enumerate().map(|(k, &sums)| {
        let [_, x, gap, square, product] = sums.map(|sum| sum / sums[0].max(f64::MIN_POSITIVE));
        let variance = square - x * x;
        let slope = if variance > 1e-9 * square { (product - x * gap) / variance } else { 0.0 };
        Line { mass: sums[0], prediction: origin(k) + x, gap, slope }
    }))
}

/// The ways in which one number can move every prediction.
#[derive(Clone, Copy, PartialEq)]
pub enum Shift {
    Added,
    Multiplied,
    OddsMultiplied,
}

impl Shift {
    #[inline(always)]
    fn apply(self, amount: f64, p: f64) -> f64 {
        match self {
            Shift::Added => p + amount,
            Shift::Multiplied => p * amount,
            Shift::OddsMultiplied => p * amount / (1.0 - p + p * amount),
        }
    }

    /// The amount that leaves no gap on average.
    fn fit(self, lines: &[Line]) -> f64 {
        let total = |value: &dyn Fn(&Line) -> f64| -> f64 {
            lines.iter().map(|line| line.mass * value(line)).sum()
        };
        if self == Shift::Added {
            return total(&|line| line.gap) / total(&|_| 1.0);
        }
        let observed = total(&|line| line.prediction + line.gap);
        let log = (0..45).fold(0.0, |log: f64, halvings| {
            let is_low = total(&|line| self.apply(log.exp(), line.prediction)) < observed;
            log + 16.0 * 0.5f64.powi(halvings) * if is_low { 1.0 } else { -1.0 }
        });
        log.exp()
    }
}

/// A prediction p up to `upper` becomes (intercept + slope p) / (1 + bend p), within the `bounds`.
pub struct Piece {
    pub upper: f64,
    pub intercept: f64,
    pub slope: f64,
    pub bend: f64,
    pub bounds: Bounds,
}

#[derive(Clone)]
pub enum Baseline {
    Given,
    Shifted(Shift, f64),
    Curved(Strata, Vec<Line>),
}

impl Baseline {
    /// The one of the `shifts` that fits best, given how the `variance` depends on the mean.
    pub fn shifted(shifts: &[Shift], lines: &[Line], variance: impl Fn(f64) -> f64) -> Self {
        let fits = shifts.iter().map(|&shift| {
            let amount = shift.fit(lines);
            let misfit = |line: &Line| {
                let observed = line.prediction + line.gap;
                let left = observed - shift.apply(amount, line.prediction);
                line.mass * left * left / variance(observed - left / 2.0)
            };
            (lines.iter().map(misfit).sum::<f64>(), shift, amount)
        });
        let best = fits.filter(|fit| fit.0.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0));
        best.map_or(Baseline::Given, |(_, shift, amount)| Baseline::Shifted(shift, amount))
    }

    pub fn is_given(&self) -> bool {
        matches!(self, Baseline::Given)
    }

    /// The same as `revise` does, for a database to do. Empty if they stay as they are.
    pub fn pieces(&self, bounds: Bounds) -> Vec<Piece> {
        let piece =
            |intercept, slope, bend| Piece { upper: f64::INFINITY, intercept, slope, bend, bounds };
        match *self {
            Baseline::Given => Vec::new(),
            Baseline::Shifted(Shift::Added, amount) => vec![piece(amount, 1.0, 0.0)],
            Baseline::Shifted(Shift::Multiplied, amount) => vec![piece(0.0, amount, 0.0)],
            Baseline::Shifted(Shift::OddsMultiplied, amount) => {
                vec![piece(0.0, amount, amount - 1.0)]
            }
            Baseline::Curved(ref strata, ref lines) => {
                let uppers = strata.edges.iter().copied().chain([f64::INFINITY]);
                let of_line = |(line, upper): (&Line, f64)| Piece {
                    upper,
                    ..piece(line.gap - line.slope * line.prediction, 1.0 + line.slope, 0.0)
                };
                lines.iter().zip(uppers).map(of_line).collect()
            }
        }
    }

    /// `None` if they stay as they are.
    pub fn revise(&self, predictions: &[f64], (least, most): Bounds) -> Result<Option<Vec<f64>>> {
        let revised = |p: f64| match self {
            Baseline::Given => p,
            Baseline::Shifted(shift, amount) => shift.apply(*amount, p),
            Baseline::Curved(strata, lines) => {
                let line = &lines[strata.of(p)];
                p + line.gap + line.slope * (p - line.prediction)
            }
        };
        let all = predictions.iter().map(|&p| revised(p).clamp(least, most));
        (!self.is_given()).then(|| memory::collect(all)).transpose()
    }
}
