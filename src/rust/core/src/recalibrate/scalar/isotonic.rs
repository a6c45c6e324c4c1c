//! The repair that is the best rising map, with its steps joined by lines.

use std::ops::Range;

use super::Fitter;
use crate::curve::isotonic::{self, Pool};
use crate::curve::lowess::Polyline;
use crate::data::Cases;
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason};
use crate::inference::law::UNBOUNDED;
use crate::ranked::{Ranked, Sorted};
use crate::recalibrate::map::{Map, Reading, UNCERTAIN};
use crate::recalibrate::Folds;
use crate::{memory, Result, Runner};

pub fn apply(map: &Map, values: &mut [f64], runner: Runner) -> Result<()> {
    let line = Polyline {
        x: memory::collect(map.corners.iter().copied())?,
        y: memory::collect(map.coefficients.iter().map(|y| y.clamp(map.bounds.0, map.bounds.1)))?,
    };
    runner.fill(values, |_, values| {
        values.iter_mut().filter(|p| !p.is_nan()).for_each(|p| *p = line.at(*p));
        Ok(())
    })
}

pub struct Isotonic<'a> {
    ranked: Ranked<'a>,
    /// The fold of each ranked row.
    folds: Vec<u32>,
}

impl<'a> Isotonic<'a> {
    pub fn new(cases: &Cases<'a>, folds: Option<&Folds>, runner: Runner) -> Result<Self> {
        let sorted = Sorted::new(cases, runner)?;
        let order = &sorted.rows;
        let folds =
            folds.map(|folds| runner.tabulate(order.len(), |i| folds.of_row[order[i] as usize]));
        Ok(Isotonic {
            ranked: sorted.into_ranked(runner)?,
            folds: folds.transpose()?.unwrap_or_default(),
        })
    }

    /// The chance of the outcome that none of these rows had: that of half a case more among their
    /// effective number, and at most half of the chance `beside` them.
    fn unseen(&self, rows: Range<usize>, is_used: impl Fn(usize) -> bool, beside: f64) -> f64 {
        let (cases, mut mass, mut squares) = (&self.ranked.cases, 0.0, 0.0);
        for row in rows.filter(|&row| is_used(row)) {
            (mass, squares) =
                (mass + cases.mass(row), squares + cases.mass(row) * cases.weight(row));
        }
        (0.5 / (mass / squares * mass + 1.0)).min(beside / 2.0)
    }

    /// The rate of a first `pool` in which nothing happened: that of half a typical outcome over its
    /// exposure, and at most half of the rate `beside` it.
    fn unseen_rate(&self, pool: &Pool, is_used: impl Fn(usize) -> bool, beside: f64) -> f64 {
        let (cases, mut total, mut count) = (&self.ranked.cases, 0.0, 0.0);
        let y = cases.outcomes();
        for row in (pool.end..cases.len()).filter(|&row| is_used(row) && y[row] > 0.0) {
            (total, count) = (total + cases.mass(row) * y[row], count + cases.count(row));
        }
        (0.5 * total / count / pool.mass).min(beside / 2.0)
    }
}

impl Fitter for Isotonic<'_> {
    fn fit(&self, without: Option<u32>, _: Runner) -> Result<Attempt<Map>> {
        let (cases, p) = (&self.ranked.cases, self.ranked.cases.as_given());
        let is_used = |row: usize| without.is_none_or(|fold| self.folds[row] != fold);
        let pools = match without {
            Some(_) => isotonic::fit_with(&self.ranked, |row| {
                f64::from(u8::from(is_used(row))) * cases.mass(row)
            })?,
            None => isotonic::fit(&self.ranked)?,
        };
        attempt!(require(!pools.is_empty(), Reason::TooFewCases));
        let is_events = cases.outcome.is_bernoulli();
        let is_rate = cases.outcome.is_rate();
        let is_certain = |pool: &Pool| {
            ((is_events || is_rate) && pool.total == 0.0) || (is_events && pool.total == pool.mass)
        };
        if pools.iter().all(is_certain) {
            return Ok(Err(if pools.len() == 1 { Reason::OneOutcome } else { Reason::Separation }));
        }
        let (mut corners, mut values, mut start) = (Vec::new(), Vec::new(), 0);
        for (k, pool) in pools.iter().enumerate() {
            let value = match k {
                _ if !is_certain(pool) => pool.mean(),
                0 if is_rate => self.unseen_rate(pool, is_used, pools[1].mean()),
                0 => self.unseen(start..pool.end, is_used, pools[1].mean()),
                _ => 1.0 - self.unseen(start..pool.end, is_used, 1.0 - pools[k - 1].mean()),
            };
            let first = (start..pool.end).find(|&row| is_used(row)).unwrap_or(start);
            for corner in [p[first], p[pool.end - 1]] {
                if corners.last() != Some(&corner) {
                    memory::push(&mut corners, corner)?;
                    memory::push(&mut values, value)?;
                }
            }
            start = pool.end;
        }
        let bounds = if is_events { UNCERTAIN } else { UNBOUNDED };
        Ok(Ok(Map { coefficients: values, corners, reading: Reading::AS_GIVEN, bounds }))
    }
}
