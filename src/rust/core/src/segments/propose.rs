//! One segment after another, each net of those before it.
//!
//! A segment's cases are set aside. A fault of the predictions themselves, be it a shift everywhere or
//! a wrong curve, is in every case, so later segments are judged against predictions without it.

use super::baseline::{self, Baseline, Strata};
use super::beam::{self, trimming_cost, Beam};
use super::coding::Coded;
use super::condition::{select, Condition, Feature};
use super::pairs::{Tables, MOST_LEADING};
use super::polish::Polisher;
use super::residuals::{Residuals, Sums, Term};
use super::split::Part;
use super::PREDICTION;
use crate::{math, memory, Result, Runner};

const MOST_SEGMENTS: usize = 10;
/// Chance seldom gives the best of all segments a higher score.
const CLEAR_SCORE: f64 = 3.0;
const EVERYWHERE_COST: f64 = 4.0;
/// The gain that shows a gap in cases that were not searched for it.
const SURE_GAIN: f64 = 9.0;
/// A small segment that stands out by so much needs no second search.
const PLAIN_CONTRAST: f64 = 50.0;
/// After a shift everywhere, a curve that gains less than this share of it is only that shift's shape.
const SHAPE_SHARE: f64 = 0.04;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Everywhere,
    OfPrediction,
    Local,
}

#[derive(Clone)]
pub struct Proposal {
    pub fault: Fault,
    pub conditions: Vec<Condition>,
    /// What it was judged against.
    pub baseline: Baseline,
    pub is_above: bool,
    pub is_clear: bool,
}

struct Finding {
    fault: Fault,
    conditions: Vec<Condition>,
    members: Vec<u32>,
    gain: f64,
    score: f64,
    sums: Sums,
}

impl Finding {
    fn is_above(&self) -> bool {
        self.sums.residual() > 0.0
    }

    /// Its score against the others of `all` the cases, where `score` is against the predictions.
    fn contrast(&self, all: Sums) -> f64 {
        let share = self.sums.variance() / all.variance();
        let excess = self.sums.residual() - share * all.residual();
        excess * excess / (self.sums.variance() * (1.0 - share)).max(1e-9)
            - (self.gain - self.score)
    }

    /// Once a shift everywhere is clear, a segment must earn its conditions against that.
    fn beats(&self, everywhere: &Finding) -> bool {
        let (kept, cases) = (self.sums.cases(), everywhere.sums.cases());
        let narrows = everywhere.score > CLEAR_SCORE && self.is_above() == everywhere.is_above();
        let cost = f64::from(narrows) * (EVERYWHERE_COST / 2.0 + 2.0 * trimming_cost(kept, cases));
        self.score - cost > everywhere.score
    }
}

struct Searcher<'a> {
    part: &'a Part<'a>,
    features: &'a [Feature<'a>],
    residuals: &'a Residuals<'a>,
    coded: &'a [Coded],
    depth: usize,
    min_n: f64,
    runner: Runner<'a>,
}

/// All but the last are clear.
pub fn segments(
    part: &Part,
    features: &[Feature],
    depth: usize,
    min_n: f64,
    runner: Runner,
) -> Result<Vec<Proposal>> {
    let residuals = &Residuals::new(&part.cases, runner)?;
    let all = memory::filled(true, part.rows.len())?;
    let first_terms = || residuals.terms(&Baseline::Given, &all, runner);
    let terms = first_terms()?;
    let coded = &runner.each(features.iter(), |feature| Coded::new(feature, part, &terms))?;
    let searcher = Searcher { part, features, residuals, coded, depth, min_n, runner };
    match searcher.search(terms, true)? {
        Some(proposals) => Ok(proposals),
        None => Ok(searcher.search(first_terms()?, false)?.unwrap_or_default()),
    }
}

impl Searcher<'_> {
    /// `None` if what looked like a shift everywhere proves to be a few large segments.
    fn search(&self, mut terms: Vec<Term>, may_shift: bool) -> Result<Option<Vec<Proposal>>> {
        let (mut proposals, mut baseline) = (Vec::<Proposal>::new(), Baseline::Given);
        let mut is_kept = memory::filled(true, terms.len())?;
        let (mut tables, mut strata, mut is_curved, mut explained) = (None, None, false, 0.0);
        for _ in 0..2 * MOST_SEGMENTS {
            let may_shift = may_shift && strata.is_none();
            let Some(found) = self.next(&mut terms, &mut tables, may_shift)? else { break };
            let is_above = found.is_above();
            let Finding { fault, conditions, members, gain, score, .. } = found;
            let is_clear = score > CLEAR_SCORE;
            if fault != Fault::OfPrediction || (!is_curved && gain > SHAPE_SHARE * explained) {
                let baseline = baseline.clone();
                proposals.push(Proposal { fault, conditions, baseline, is_above, is_clear });
            }
            if !is_clear || proposals.len() == MOST_SEGMENTS {
                break;
            }
            if fault == Fault::Local {
                members.iter().for_each(|&row| is_kept[row as usize] = false);
                tables.iter_mut().try_for_each(|tables| tables.remove(&members, self.runner))?;
            } else {
                strata = Some(self.divided(strata, &members)?);
                is_curved |= fault == Fault::OfPrediction;
                (tables, explained) = (None, gain);
            }
            if let Some(strata) = &strata {
                baseline = self.fit(strata, &is_kept, is_curved)?;
            }
            drop(terms);
            terms = self.residuals.terms(&baseline, &is_kept, self.runner)?;
        }
        let mut clear = proposals.iter().filter(|proposal| proposal.is_clear);
        let shift = clear.find(|proposal| proposal.fault == Fault::Everywhere);
        if let Some(shift) = shift.filter(|_| clear.any(|later| later.fault == Fault::Local)) {
            drop(terms);
            let rest =
                self.everywhere(&self.residuals.terms(&Baseline::Given, &is_kept, self.runner)?);
            if rest.is_above() != shift.is_above || rest.gain < SURE_GAIN {
                return Ok(None);
            }
        }
        Ok(Some(proposals))
    }

    /// The strata, with edges where the predictions of these `members` start and end.
    fn divided(&self, strata: Option<Strata>, members: &[u32]) -> Result<Strata> {
        let cases = &self.part.cases;
        let count = (cases.total_count().sqrt() / 8.0).clamp(4.0, 32.0) as usize;
        let mut strata = strata.map_or_else(|| Strata::new(cases, count, self.runner), Ok)?;
        let p = cases.predictions();
        let (least, most) = math::extent(members.iter().map(|&row| p[row as usize]));
        let (_, below) = math::extent(p.iter().copied().filter(|&p| p < least));
        let edges = [below, most].into_iter().filter(|edge| edge.is_finite());
        edges.filter(|_| !members.is_empty()).for_each(|edge| strata.divide_after(edge));
        Ok(strata)
    }

    fn fit(&self, strata: &Strata, is_kept: &[bool], is_curved: bool) -> Result<Baseline> {
        let Residuals { cases, outcomes, shifts, .. } = self.residuals;
        let lines = baseline::lines(cases, outcomes, is_kept, strata)?;
        Ok(match is_curved {
            true => Baseline::Curved(strata.clone(), lines),
            false => Baseline::shifted(shifts, &lines, |mean| self.residuals.variance(mean)),
        })
    }

    fn everywhere(&self, terms: &[Term]) -> Finding {
        let (gain, sums) = self.residuals.shaped_gain(terms, 0..terms.len() as u32, self.min_n);
        let (conditions, members, score) = (Vec::new(), Vec::new(), gain - EVERYWHERE_COST);
        Finding { fault: Fault::Everywhere, conditions, members, gain, score, sums }
    }
}

impl<'a> Searcher<'a> {
    /// The conditions of the best segment and their cost, if it scores above the `floor`. Makes the
    /// `tables` if they are needed and are not there.
    fn best(
        &self,
        terms: &[Term],
        tables: &mut Option<Tables<'a>>,
        floor: f64,
    ) -> Result<Option<(Vec<Condition>, f64)>> {
        let Searcher { part, features, residuals, coded, depth, runner, .. } = *self;
        let beam = &Beam::new(coded, terms, self.min_n, runner)?;
        let singles = beam.singles()?;
        if depth > 1 && tables.is_none() {
            // Those that show most on their own lead.
            let mut places = memory::filled(usize::MAX, coded.len())?;
            (0..).zip(&singles).for_each(|(place, own)| places[own.choices[0].feature] = place);
            let mut order = memory::collect(0..coded.len())?;
            order.sort_by_key(|&feature| places[feature] >= MOST_LEADING);
            *tables = Some(Tables::new(coded, order, terms, runner)?);
        }
        let best = beam.best(singles, tables.as_ref(), depth, runner)?;
        let Some(best) = best.filter(|best| best.score > floor) else { return Ok(None) };
        let best = beam.prune(best, residuals, runner)?;
        let conditions = Polisher { features, rows: &part.rows, beam }.conditions(&best, runner)?;
        Ok((!conditions.is_empty()).then(|| (conditions, best.cost())))
    }

    /// The best segment about the `mean` gap, with the gain that it has without that.
    fn local(
        &self,
        terms: &mut [Term],
        mean: f32,
        tables: &mut Option<Tables<'a>>,
    ) -> Result<Option<Finding>> {
        move_residuals(terms, -mean, self.runner)?;
        let best = self.best(terms, tables, if mean == 0.0 { f64::MIN } else { CLEAR_SCORE })?;
        move_residuals(terms, mean, self.runner)?;
        let Some((conditions, cost)) = best else { return Ok(None) };
        let members = select(&conditions, self.features, &self.part.rows)?;
        let (gain, sums) = self.residuals.shaped_gain(terms, members.iter().copied(), self.min_n);
        let fault = match &conditions[..] {
            [only] if only.feature == PREDICTION => Fault::OfPrediction,
            _ => Fault::Local,
        };
        let found = Finding { fault, conditions, members, gain, score: gain - cost, sums };
        Ok(Some(found).filter(|_| gain > 0.0))
    }

    /// A gap in the other cases, as from other faults, would draw a segment's bounds outward. So where
    /// the mean gap is sure, a segment is also sought about that mean.
    fn next(
        &self,
        terms: &mut [Term],
        tables: &mut Option<Tables<'a>>,
        may_shift: bool,
    ) -> Result<Option<Finding>> {
        let (shift, by_prediction) = self.runner.join(
            || Ok(self.everywhere(terms)),
            || Ok(may_shift.then(|| beam::whole_histogram(&self.coded[PREDICTION], terms))),
        )?;
        let all = shift.sums;
        let mut local = match all.gain(0.0) > SURE_GAIN {
            true => self.local(terms, (all.residual() / all.variance()) as f32, tables)?,
            false => None,
        };
        let is_plain = |own: &Finding| {
            own.fault == Fault::Local
                && own.contrast(all) > PLAIN_CONTRAST
                && own.sums.variance() < all.variance() / 3.0
        };
        if !local.as_ref().is_some_and(is_plain) {
            let both = [local, self.local(terms, 0.0, tables)?].into_iter().flatten();
            local = both.max_by(|a, b| match (a.fault, b.fault) {
                // The two ends of a wrong slope contrast alike, but one may be far more off.
                (Fault::OfPrediction, Fault::OfPrediction) => a.score.total_cmp(&b.score),
                _ => a.contrast(all).total_cmp(&b.contrast(all)),
            });
        }
        let may_shift = by_prediction.is_some_and(|cells| !is_opposed(&cells, shift.is_above()));
        Ok(match local {
            Some(local) if !may_shift || local.beats(&shift) => Some(local),
            _ => Some(shift).filter(|shift| may_shift && shift.gain > 0.0),
        })
    }
}

/// Adds so much to the residuals for each unit of their variance.
fn move_residuals(terms: &mut [Term], step: f32, runner: Runner) -> Result<()> {
    if step == 0.0 {
        return Ok(());
    }
    runner.fill(terms, |_, terms| {
        terms.iter_mut().for_each(|term| term[0] += step * term[1]);
        Ok(())
    })
}

/// Whether the gap is surely the other way at either end of the predictions, as with a wrong slope.
fn is_opposed(cells: &[Sums], is_above: bool) -> bool {
    let all = cells.iter().fold(Sums::default(), |sum, &cell| sum.plus(cell));
    let opposes = |sums: Sums| (sums.residual() > 0.0) != is_above && sums.gain(0.0) > SURE_GAIN;
    let mut lower = Sums::default();
    cells.iter().any(|&cell| {
        lower = lower.plus(cell);
        opposes(lower) || opposes(all.minus(lower))
    })
}
