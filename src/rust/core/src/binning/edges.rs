//! Bins with given edges. Even edges are computed when asked for, as there may be millions.

use super::{just_below, Closed};

#[derive(Clone, Copy)]
enum Spacing<'a> {
    Even { from: f64, to: f64, bins: usize, shifted: bool },
    Listed(&'a [f64]),
}

#[derive(Clone, Copy)]
pub struct Edges<'a> {
    spacing: Spacing<'a>,
    closed: Closed,
}

impl<'a> Edges<'a> {
    pub fn even((from, to): (f64, f64), bins: usize, shifted: bool, closed: Closed) -> Self {
        let (bins, shifted) = if from < to { (bins, shifted) } else { (1, false) };
        Edges { spacing: Spacing::Even { from, to, bins, shifted }, closed }
    }

    pub fn listed(breaks: &'a [f64], closed: Closed) -> Self {
        Edges { spacing: Spacing::Listed(breaks), closed }
    }

    pub fn bins(&self) -> usize {
        match self.spacing {
            Spacing::Even { bins, .. } => bins,
            Spacing::Listed(breaks) => breaks.len() - 1,
        }
    }

    /// Bin `j`, from 1, lies between edges `j - 1` and `j`.
    pub fn edge(&self, j: usize) -> f64 {
        match self.spacing {
            Spacing::Listed(breaks) => breaks[j],
            Spacing::Even { from, .. } if j == 0 => from,
            Spacing::Even { to, bins, .. } if j == bins => to,
            Spacing::Even { from, to, bins, shifted } => {
                let shift = f64::from(u8::from(shifted));
                from + (to - from) * (j as f64 - shift / 2.0) / (bins as f64 - shift)
            }
        }
    }

    /// How far from edge `j` a value is still on it: a few ulps of the numbers that made the edge,
    /// but never much of a bin.
    fn tolerance(&self, j: usize) -> f64 {
        let edge = self.edge(j);
        if edge.is_infinite() {
            return 0.0;
        }
        let size = match self.spacing {
            Spacing::Even { from, .. } => edge.abs().max(from.abs()),
            Spacing::Listed(_) => edge.abs(),
        };
        let below = if j > 0 { edge - self.edge(j - 1) } else { f64::INFINITY };
        let above = if j < self.bins() { self.edge(j + 1) - edge } else { f64::INFINITY };
        (4.0 * f64::EPSILON * size).min(below.min(above) / 4.0)
    }

    /// The largest value that belongs to bin `j` and not to the next.
    pub fn threshold(&self, j: usize) -> f64 {
        match self.closed {
            Closed::Right => self.edge(j) + self.tolerance(j),
            Closed::Left => just_below(self.edge(j) - self.tolerance(j)),
        }
    }

    pub fn covers(&self, min: f64, max: f64) -> bool {
        let last = self.bins();
        min >= self.edge(0) - self.tolerance(0) && max <= self.edge(last) + self.tolerance(last)
    }

    pub fn bin_of(&self, x: f64) -> usize {
        let (mut first, mut last) = (1, self.bins());
        while first < last {
            let middle = (first + last) / 2;
            if x > self.threshold(middle) {
                first = middle + 1;
            } else {
                last = middle;
            }
        }
        first
    }
}
