//! A sample with random access: complete rows only, as doubles.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::top_label::Losses;
use super::{blocks, Column, Fields, Rows, Sample, Survey, ONES};
use crate::inference::Design;
use crate::moments::{Moments, Paired, Spread};
use crate::outcome::{Outcome, Values};
use crate::runner::vectorized;
use crate::{math, memory, Result, Runner};

#[derive(Clone)]
pub struct Clusters<'a> {
    /// Each row's cluster, numbered from 0 without gaps.
    pub codes: Cow<'a, [u32]>,
    pub count: usize,
}

#[derive(Clone)]
pub struct Cases<'a> {
    pub outcome: Outcome,
    pub fields: Fields<Cow<'a, [f64]>>,
    pub clusters: Option<Clusters<'a>>,
    pub survey: Option<Survey<'a>>,
    /// Given where the prediction is a classifier's confidence, and its own scores are wanted.
    pub losses: Option<Losses<'a>>,
}

impl<'a> Sample<'a> {
    /// The caller's row number of each case.
    pub fn row_numbers(&self) -> Result<Vec<u32>> {
        let rows = (0..self.span()).map(|position| self.rows.get(position));
        memory::collect(rows.filter(|&row| self.keeps(row)).map(|row| row as u32))
    }

    pub fn to_cases(&self) -> Result<Cases<'a>> {
        let kept = self.is_filtered().then(|| self.row_numbers()).transpose()?;
        let rows = kept.as_deref().map_or(self.rows.clone(), Rows::Listed);
        let fields = self.columns.map(|column| -> Result<_> {
            if let Some(values) = column.borrow(&rows) {
                return Ok(Cow::Borrowed(values));
            }
            let mut values = memory::with_capacity(rows.len())?;
            column.copy_to(&rows, &mut values);
            Ok(Cow::Owned(values))
        });
        let clusters = self.cluster.map(|ids| Clusters::new(rows.len(), |i| ids[rows.get(i)]));
        let mut fields = fields.transpose()?;
        if self.survey.is_some() || self.losses.is_some() {
            fields.row = Some(memory::collect((0..rows.len()).map(|i| rows.get(i) as f64))?.into());
        }
        Ok(Cases {
            outcome: self.outcome,
            fields,
            clusters: clusters.transpose()?,
            survey: self.survey,
            losses: self.losses,
        })
    }
}

impl Clusters<'_> {
    /// Numbers the ids, which are positive, in order of appearance.
    fn new(len: usize, id: impl Fn(usize) -> i32) -> Result<Self> {
        let mut count = 0;
        let mut next = || {
            count += 1;
            count as u32 - 1
        };
        let largest = (0..len).map(&id).max().unwrap_or(0) as usize;
        let codes = if largest <= 4 * len {
            let mut known = memory::filled(None, largest + 1)?;
            memory::collect(
                (0..len).map(|row| *known[id(row) as usize].get_or_insert_with(&mut next)),
            )?
        } else {
            // A small group's few clusters among all the others'.
            let mut known = FxHashMap::default();
            known.try_reserve(len)?;
            memory::collect((0..len).map(|row| *known.entry(id(row)).or_insert_with(&mut next)))?
        };
        Ok(Clusters { codes: codes.into(), count })
    }
}

impl<'a> Cases<'a> {
    /// Cases that are independent of each other.
    pub fn new(outcome: Outcome, fields: Fields<Cow<'a, [f64]>>) -> Self {
        Cases { outcome, fields, clusters: None, survey: None, losses: None }
    }

    pub fn len(&self) -> usize {
        self.fields.prediction.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn predictions(&self) -> &[f64] {
        &self.fields.prediction
    }

    /// The predictions as they were given. Logits tell apart cases whose probabilities round to 1.
    pub fn as_given(&self) -> &[f64] {
        self.fields.logit.as_deref().unwrap_or(self.predictions())
    }

    pub fn outcomes(&self) -> &[f64] {
        self.fields.outcome.as_deref().unwrap_or_default()
    }

    pub fn times(&self) -> &[f64] {
        self.fields.time.as_deref().unwrap_or_default()
    }

    #[inline(always)]
    pub fn count(&self, row: usize) -> f64 {
        self.fields.count.as_ref().map_or(1.0, |counts| counts[row])
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        self.fields.weight.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The weights apart from any exposure.
    pub fn sampling_weights(&self) -> Option<&[f64]> {
        self.fields.sampling_weights(self.outcome.is_rate()).as_deref()
    }

    /// Gives each row's sampling weight.
    #[inline(always)]
    pub fn sampling_weight(&self) -> impl Fn(usize) -> f64 + '_ {
        let weights = self.sampling_weights();
        move |row| weights.map_or(1.0, |weights| weights[row])
    }

    /// For a rate, the total of the outcomes without their sampling weights.
    pub fn unweighted_total(&self) -> f64 {
        let (y, sampling) = (self.outcomes(), self.sampling_weight());
        (0..self.len()).map(|row| self.mass(row) / sampling(row) * y[row]).sum()
    }

    /// What a row adds to a weighted total.
    #[inline(always)]
    pub fn mass(&self, row: usize) -> f64 {
        self.count(row) * self.weight(row)
    }

    /// The counts and the weights of at most a block of rows.
    #[inline(always)]
    pub fn counts_and_weights(&self, rows: &Range<usize>) -> [&[f64]; 2] {
        [&self.fields.count, &self.fields.weight].map(|field| match field {
            Some(values) => &values[rows.clone()],
            None => &ONES[..rows.len()],
        })
    }

    /// The totals of `terms(count, weight, [a, b])`, given two values for every row.
    #[inline(always)]
    pub fn sums<const N: usize>(
        &self,
        [a, b]: [&[f64]; 2],
        terms: impl Fn(f64, f64, [f64; 2]) -> [f64; N],
    ) -> [f64; N] {
        let mut totals = [0.0; N];
        vectorized(
            #[inline(always)]
            || {
                for rows in blocks(0..self.len()) {
                    let [counts, weights] = self.counts_and_weights(&rows);
                    let columns = [counts, weights, &a[rows.clone()], &b[rows]];
                    let more = math::sums(
                        columns,
                        #[inline(always)]
                        |[count, weight, a, b]| terms(count, weight, [a, b]),
                    );
                    totals = math::plus(totals, more);
                }
            },
        );
        totals
    }

    pub fn total_count(&self) -> f64 {
        self.fields.count.as_ref().map_or(self.len() as f64, |counts| counts.iter().sum())
    }

    pub fn total_mass(&self) -> f64 {
        match self.fields.weight {
            Some(_) => (0..self.len()).map(|row| self.mass(row)).sum(),
            None => self.total_count(),
        }
    }

    /// The share of the mass whose prediction is at least the `threshold`.
    pub fn share_from(&self, threshold: f64) -> f64 {
        let [above, all] = self.sums([self.predictions(); 2], |count, weight, [p, _]| {
            [if p >= threshold { count * weight } else { 0.0 }, count * weight]
        });
        above / all
    }

    /// Whether the cases are independent and unweighted, so that a likelihood describes them.
    pub fn is_simple(&self) -> bool {
        self.sampling_weights().is_none() && self.clusters.is_none()
    }

    /// Whether a probability and an outcome of 0 or 1 are all that is known of each case.
    pub fn are_bare_events(&self) -> bool {
        let mut fields = 0;
        self.fields.map(|_| fields += 1);
        let has_two = fields == 2 && self.fields.outcome.is_some();
        has_two && self.outcome.is_bernoulli() && self.clusters.is_none()
    }

    pub fn design(&self) -> Design {
        let design = Design::new(self.sampling_weights().is_some(), self.clusters.is_some());
        self.survey.map_or(design, |survey| survey.describe(design))
    }

    /// Whether the outcomes are independent and unweighted events, whose mean gives their variance.
    pub fn is_binomial(&self) -> bool {
        self.outcome.is_binomial(self.design())
    }

    /// The moments that show what the weights have to do with these outcomes.
    pub fn weighting_moments(&self, outcomes: &[f64]) -> Moments {
        let (is_numbers, p) = (self.outcome.values() == Values::Real, self.predictions());
        let terms = |count: f64, weight: f64, y: f64, size: f64| {
            let (mass, event) = (count * weight, if y != 0.0 { 1.0 } else { 0.0 });
            let [a, b, c] = [count, mass, mass * weight];
            [a, b, c, a * event, b * event, c * event, a * size, a * size * size, b * size]
        };
        let [n, weight, weight_squared, events, sum, cross, sizes @ ..] = if self.outcome.is_rate()
        {
            let sampling = self.sampling_weight();
            (0..self.len()).fold([0.0; 9], |sums, row| {
                let size = (outcomes[row] - p[row]).abs() * self.weight(row) / sampling(row);
                math::plus(sums, terms(self.count(row), sampling(row), outcomes[row], size))
            })
        } else {
            self.sums([outcomes, p], |count, weight, [y, p]| {
                terms(count, weight, y, if is_numbers { (y - p).abs() } else { 0.0 })
            })
        };
        Moments {
            n,
            weight,
            weight_squared,
            events: Paired::of_events(events, sum),
            sizes: Paired { sum: sizes[0], square: sizes[1], weighted: sizes[2] },
            outcome: Spread { centre: 0.0, sum, cross, square: cross },
            ..Moments::default()
        }
    }

    /// The same cases, without a copy.
    pub fn borrowed(&self) -> Cases<'_> {
        let clusters = self.clusters.as_ref();
        Cases {
            fields: self.fields.map(|values| Cow::Borrowed(&values[..])),
            clusters: clusters
                .map(|all| Clusters { codes: Cow::Borrowed(&all.codes), count: all.count }),
            ..*self
        }
    }

    /// The caller's numbers for these rows of a survey.
    pub fn callers_rows(&self, rows: &Rows) -> Result<Vec<u32>> {
        let numbers = self.fields.row.as_deref().expect("a survey's cases know their rows");
        memory::collect((0..rows.len()).map(|i| numbers[rows.get(i)] as u32))
    }

    /// The independent units: clusters, or else cases.
    pub fn units(&self) -> f64 {
        self.clusters.as_ref().map_or_else(|| self.total_count(), |clusters| clusters.count as f64)
    }

    /// The same cases as a stream, without their design or their follow-up.
    pub fn as_sample(&self) -> Sample<'_> {
        let columns = self.fields.map(|values| Column::Doubles(values));
        Sample::new(
            self.outcome,
            Fields {
                logit: None,
                time: None,
                censoring: None,
                stratum: None,
                row: None,
                ..columns
            },
        )
    }

    /// These rows in this order. Clusters keep their numbers.
    pub fn take(&self, rows: &[u32], runner: Runner) -> Result<Cases<'a>> {
        self.gather(self.fields.map(|values| Some(&values[..])), rows, runner)
    }

    /// As `take`, for work that does not need the predictions, which are left as NaN.
    pub fn take_unpredicted(&self, rows: &[u32], runner: Runner) -> Result<Cases<'a>> {
        let all = self.fields.map(|values| Some(&values[..]));
        self.gather(Fields { prediction: None, ..all }, rows, runner)
    }

    fn gather(
        &self,
        fields: Fields<Option<&[f64]>>,
        rows: &[u32],
        runner: Runner,
    ) -> Result<Cases<'a>> {
        let fields = fields.map(|values| match values {
            Some(values) => {
                runner.tabulate(rows.len(), |i| values[rows[i] as usize]).map(Cow::Owned)
            }
            None => memory::filled(f64::NAN, rows.len()).map(Cow::Owned),
        });
        let clusters = self.clusters.as_ref().map(|Clusters { codes, count }| -> Result<_> {
            let codes = runner.tabulate(rows.len(), |i| codes[rows[i] as usize])?;
            Ok(Clusters { codes: codes.into(), count: *count })
        });
        Ok(Cases {
            outcome: self.outcome,
            fields: fields.transpose()?,
            clusters: clusters.transpose()?,
            survey: self.survey,
            losses: self.losses,
        })
    }
}
