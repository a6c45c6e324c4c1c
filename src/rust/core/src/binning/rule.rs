//! Binning rules, and the ranks at which equal-count bins are cut.

use super::edges::Edges;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    Fixed(usize),
    /// The cube root of the number of cases, rounded up.
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ties {
    Keep,
    Split,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Closed {
    Left,
    Right,
}

#[derive(Clone, Copy, Debug)]
pub enum Method<'a> {
    Quantile {
        count: Count,
        ties: Ties,
    },
    /// Without a range, the data's.
    Width {
        count: Count,
        range: Option<(f64, f64)>,
        closed: Closed,
    },
    Breaks {
        breaks: &'a [f64],
        closed: Closed,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Rule<'a> {
    pub method: Method<'a>,
    pub min_n: f64,
    /// Moves every cut by half a bin, which leaves a half bin at each end.
    pub shifted: bool,
    /// Whether each bin is a level of a factor, so that their order says nothing of their cases.
    pub of_levels: bool,
}

impl<'a> Rule<'a> {
    pub fn new(method: Method<'a>) -> Self {
        Rule { method, min_n: 1.0, shifted: false, of_levels: false }
    }

    /// So many bins of equal weight, with ties kept together.
    pub fn quantiles(bins: usize) -> Self {
        Rule::new(Method::Quantile { count: Count::Fixed(bins), ties: Ties::Keep })
    }

    pub fn count(&self) -> Count {
        match self.method {
            Method::Quantile { count, .. } | Method::Width { count, .. } => count,
            Method::Breaks { breaks, .. } => Count::Fixed(breaks.len() - 1),
        }
    }

    /// The bins that this rule asks for on so many cases.
    pub fn bins(&self, cases: f64) -> usize {
        let bins = match self.count() {
            Count::Fixed(bins) => bins,
            Count::Auto => {
                let root = cases.cbrt().round();
                (root as usize + usize::from(root * root * root < cases)).max(1)
            }
        };
        bins + usize::from(self.shifted)
    }

    pub fn is_quantile(&self) -> bool {
        matches!(self.method, Method::Quantile { .. })
    }

    pub(super) fn splits_ties(&self) -> bool {
        matches!(self.method, Method::Quantile { ties: Ties::Split, .. })
    }

    /// Whether so many distinct values each get a bin, however unequal that makes the bins.
    pub(super) fn separates(&self, distinct: usize, cases: f64) -> bool {
        matches!(self.method, Method::Quantile { ties: Ties::Keep, .. })
            && distinct <= self.bins(cases) - usize::from(self.shifted)
    }

    pub(super) fn spans_data(&self) -> bool {
        matches!(self.method, Method::Width { range: None, .. })
    }

    /// The cuts of an equal-count rule on so many cases of this total weight.
    pub fn ranks(&self, cases: f64, weight: f64) -> Option<Ranks> {
        let asked = self.bins(cases) as u64;
        let parts = if self.shifted { 2 * (asked - 1) } else { asked };
        let parts = parts.min(cases as u64).max(1);
        let (cases, unit) = (cases as u64, weight / cases);
        self.is_quantile().then_some(Ranks { cases, parts, unit, shifted: self.shifted })
    }

    pub(super) fn edges(&self, cases: f64, extent: (f64, f64)) -> Option<Edges<'a>> {
        match self.method {
            Method::Quantile { .. } => None,
            Method::Width { range, closed, .. } => {
                Some(Edges::even(range.unwrap_or(extent), self.bins(cases), self.shifted, closed))
            }
            Method::Breaks { breaks, closed } => Some(Edges::listed(breaks, closed)),
        }
    }
}

/// Where `dplyr::ntile()` cuts: parts as equal as can be, the larger ones first.
#[derive(Clone, Copy)]
pub struct Ranks {
    cases: u64,
    parts: u64,
    /// The mean weight, which turns a rank into a cumulative weight.
    unit: f64,
    shifted: bool,
}

impl Ranks {
    pub fn cuts(&self) -> usize {
        (if self.shifted { self.parts / 2 } else { self.parts - 1 }) as usize
    }

    /// The cumulative weight after which cut number `cut`, from 0, falls.
    pub fn target(&self, cut: usize) -> f64 {
        let part = if self.shifted { 2 * cut + 1 } else { cut + 1 } as u64;
        (part * (self.cases / self.parts) + part.min(self.cases % self.parts)) as f64 * self.unit
    }

    pub fn targets(self) -> impl Iterator<Item = f64> {
        (0..self.cuts()).map(move |cut| self.target(cut))
    }

    /// The tie rule: whether a cut inside a run of equal values moves to the run's upper end. The
    /// run takes the cumulative weight from `below` to `through`.
    pub fn moves_up(&self, target: f64, below: f64, through: f64) -> bool {
        // Rounding in sums of weights must not decide a cut that is midway.
        let slack = (1e-9 * self.cases as f64).min(0.01) * self.unit;
        through - target <= target - below + slack
    }
}
