//! Cases in order of prediction: the one sort that the curves, metrics and tests share.

use std::borrow::Cow;
use std::ops::{Deref, Range};

use crate::data::{blocks, Cases, Fields, Sample, BLOCK};
use crate::memory::Spares;
use crate::observed::Observed;
use crate::outcome::{Outcome, Values};

use crate::survival::censoring;
use crate::{sort, Result, Runner};

/// Cases in order of prediction. Only sorting makes them.
pub struct Sorted<'a> {
    cases: Cases<'a>,
    /// Where each case was before.
    pub rows: Vec<u32>,
}

impl<'a> Sorted<'a> {
    pub fn new(cases: &Cases<'a>, runner: Runner) -> Result<Self> {
        let rows = sort::order(cases.as_given(), runner)?;
        Ok(Sorted { cases: cases.take(&rows, runner)?, rows })
    }

    pub fn cases(&self) -> &Cases<'a> {
        &self.cases
    }

    pub fn ranked(&self, runner: Runner) -> Result<Ranked<'_>> {
        Ranked::from_sorted(self.cases.borrowed(), runner)
    }

    pub fn into_ranked(self, runner: Runner) -> Result<Ranked<'a>> {
        Ranked::from_sorted(self.cases, runner)
    }

    /// The result of `work` on independent cases, in which the row at each position has the count
    /// `times(position)`.
    pub fn recounted<T: Copy + Into<f64>, R>(
        &self,
        times: impl Fn(usize) -> T,
        (spares, runner): (&Spares, Runner),
        work: impl FnOnce(&Ranked) -> Result<R>,
    ) -> Result<R> {
        let spare = || spares.take(self.rows.len() + 1);
        let all = Fields { count: None, ..self.cases.fields.map(|values| &values[..]) };
        let (mut kept, mut counts) = (all.map(|_| spare()).transpose()?, spare()?);
        let (mut drawn, mut found) = (Vec::new(), [0; BLOCK]);
        for positions in blocks(0..self.rows.len()) {
            // In a loop of their own, many scattered counts are fetched at once.
            drawn.clear();
            drawn.extend(positions.clone().map(&times));
            let mut len = 0;
            for (i, &times) in drawn.iter().enumerate() {
                found[len % BLOCK] = i;
                len += usize::from(times.into() > 0.0);
            }
            all.zip(&mut kept, |values, kept| {
                let values = &values[positions.clone()];
                kept.extend(found[..len].iter().map(|&i| values[i]));
            });
            counts.extend(found[..len].iter().map(|&i| drawn[i].into()));
        }
        kept.count = Some(counts);
        let fields = kept.map(|values| Cow::Borrowed(&values[..]));
        let cases = Cases { fields, clusters: None, survey: None, ..self.cases.borrowed() };
        let mut ranked = Ranked::with_room(cases, spare()?, runner)?;
        let result = work(&ranked);
        spares.keep(ranked.ranks.take().unwrap_or_default());
        drop(ranked);
        all.zip(&mut kept, |_, values| spares.keep(std::mem::take(values)));
        spares.keep(kept.count.unwrap_or_default());
        result
    }
}

/// A probability leaves a bit free for its outcome, so bare events are sorted as single numbers.
fn sorted_events<'a>(cases: &Cases, runner: Runner) -> Result<Cases<'a>> {
    let (p, y) = (cases.predictions(), cases.outcomes());
    let pack = move |i: usize| (f64::from_bits(p[i].to_bits() << 1 | u64::from(y[i] != 0.0)), ());
    let mut packed = sort::sorted(p.len(), pack, runner)?;
    let keys = &packed[..];
    let outcomes = runner.tabulate(p.len(), move |i| f64::from(keys[i].0.to_bits() as i32 & 1))?;
    runner.fill(&mut packed, |_, part| {
        part.iter_mut().for_each(|(key, ())| *key = f64::from_bits(key.to_bits() >> 1));
        Ok(())
    })?;
    // The vector is used again, not copied.
    let predictions = packed.into_iter().map(|(key, ())| key);
    let fields = Fields { outcome: Some(outcomes.into()), ..Fields::new(predictions.collect()) };
    Ok(Cases::new(cases.outcome, fields))
}

pub struct Ranked<'a> {
    observed: Observed<'a>,
    /// The cases before each row and in all, with weights scaled to mean 1. `None` where that is
    /// the row's number.
    ranks: Option<Vec<f64>>,
}

impl<'a> Deref for Ranked<'a> {
    type Target = Observed<'a>;

    fn deref(&self) -> &Observed<'a> {
        &self.observed
    }
}

impl<'a> Ranked<'a> {
    pub fn new(sample: &Sample<'a>, runner: Runner) -> Result<Self> {
        let cases = censoring::gather(sample, runner)?;
        if cases.are_bare_events() {
            return Ranked::from_sorted(sorted_events(&cases, runner)?, runner);
        }
        Sorted::new(&cases, runner)?.into_ranked(runner)
    }

    fn from_sorted(cases: Cases<'a>, runner: Runner) -> Result<Self> {
        Ranked::with_room(cases, Vec::new(), runner)
    }

    /// Any `ranks` are written to this empty vector.
    fn with_room(cases: Cases<'a>, mut ranks: Vec<f64>, runner: Runner) -> Result<Self> {
        let observed = Observed::new(cases, runner)?;
        let Some(masses) = observed.masses() else { return Ok(Ranked { observed, ranks: None }) };
        ranks.try_reserve_exact(masses.len() + 1)?;
        let mut total = 0.0;
        ranks.push(total);
        ranks.extend(masses.iter().map(|mass| {
            total += mass;
            total
        }));
        if observed.cases.fields.weight.is_some() {
            let scale = observed.cases.total_count() / total;
            ranks.iter_mut().for_each(|rank| *rank *= scale);
        }
        Ok(Ranked { observed, ranks: Some(ranks) })
    }

    /// The row after each of about `count` stretches of equal weight, which keep ties together.
    pub fn stretch_ends(&self, count: usize) -> Vec<usize> {
        let (p, size) = (self.cases.predictions(), self.rank(self.len()));
        let last = |k: usize| p[self.row_at((size * k as f64 / count as f64 - 1.0).max(0.0))];
        let mut ends: Vec<usize> =
            (1..count).map(|k| p.partition_point(|&p| p <= last(k))).collect();
        ends.push(p.len());
        ends.dedup();
        ends
    }

    /// The cases before `row`.
    pub fn rank(&self, row: usize) -> f64 {
        self.ranks.as_ref().map_or(row as f64, |ranks| ranks[row])
    }

    /// The row of the case that has `rank` cases before it.
    pub fn row_at(&self, rank: f64) -> usize {
        let row = match &self.ranks {
            Some(ranks) => ranks.partition_point(|&before| before <= rank + 1e-9).saturating_sub(1),
            None => rank as usize,
        };
        row.min(self.len() - 1)
    }

    /// The quantile (R's default type) over `rows` of a `value` that does not fall with the row.
    pub fn quantile(&self, rows: &Range<usize>, share: f64, value: impl Fn(usize) -> f64) -> f64 {
        let (first, end) = (self.rank(rows.start), self.rank(rows.end));
        let position = (end - first - 1.0).max(0.0) * share;
        let at =
            |position: f64| value(self.row_at(first + position).clamp(rows.start, rows.end - 1));
        let below = at(position.floor());
        below + position.fract() * (at(position.ceil()) - below)
    }

    /// The rows of each run of equal predictions.
    #[inline(always)]
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        let mut end = 0;
        self.cases.as_given().chunk_by(|a, b| a == b).map(move |run| {
            end += run.len();
            end - run.len()..end
        })
    }

    /// The rows that a fit can use. Probabilities of exactly 0 or 1 have no logit.
    pub fn fitting_rows(&self) -> Range<usize> {
        let p = self.cases.predictions();
        match self.cases.outcome.values() {
            Values::Real => 0..p.len(),
            _ if self.cases.fields.logit.is_some() => 0..p.len(),
            Values::Binary => p.partition_point(|&p| p <= 0.0)..p.partition_point(|&p| p < 1.0),
        }
    }

    /// Cases with these predictions, outcomes and counts, already in order.
    pub fn of_counts(
        outcome: Outcome,
        p: &'a [f64],
        y: &'a [f64],
        counts: &'a [f64],
    ) -> Result<Self> {
        assert!(p.is_sorted());
        let fields = Fields {
            outcome: Some(Cow::Borrowed(y)),
            count: Some(Cow::Borrowed(counts)),
            ..Fields::new(Cow::Borrowed(p))
        };
        Ranked::from_sorted(Cases::new(outcome, fields), Runner::SERIAL)
    }
}

/// The quantile (R's default type) of values that stand for so many cases each. Sorts them.
pub fn weighted_quantiles<const N: usize>(
    values: &mut [(f64, f64)],
    shares: [f64; N],
) -> Result<[f64; N]> {
    sort::sort(values)?;
    let cases: f64 = values.iter().map(|value| value.1).sum();
    let at = |position: f64| {
        let mut through = 0.0;
        let reached = |value: &&(f64, f64)| {
            through += value.1;
            through > position + 1e-9
        };
        values.iter().find(reached).or(values.last()).map_or(f64::NAN, |value| value.0)
    };
    Ok(shares.map(|share| {
        let position = (cases - 1.0).max(0.0) * share;
        let below = at(position.floor());
        below + position.fract() * (at(position.ceil()) - below)
    }))
}
