//! The best segment on the features' codes. Promising ones are given a further condition, and their
//! conditions are then chosen again, each given the others.

use std::ops::Range;

use super::coding::Coded;
use super::condition::positions;
use super::pairs::{Seed, Tables};
use super::residuals::{Residuals, Sums, Term};
use super::scan::{self, Pick, SECOND_BOUND_COST, TIE};
use super::PREDICTION;
use crate::runner::{unrolled, vectorized};
use crate::{memory, Result, Runner};

/// A fault of the prediction alone is likelier than one of any given feature that goes with it.
const PREDICTION_BONUS: f64 = 4.0;
/// Chance often trims a true segment at a profit, so a condition that keeps more than this share of the
/// cases costs more.
const TRIMMED_SHARE: f64 = 0.7;
const TRIMMING_COST: f64 = 5.0;
/// Work is counted in values read. So much of it takes no time to speak of.
const FREE_WORK: f64 = 2e7;
/// The work of searching one feature's histogram.
const SCAN_WORK: f64 = 3000.0;

/// A condition on codes.
#[derive(Clone)]
pub struct Choice {
    pub feature: usize,
    pub takes: [bool; 256],
    cost: f64,
}

impl Choice {
    #[inline(always)]
    fn narrow(&self, codes: &[u8], marks: &mut [bool]) {
        marks
            .iter_mut()
            .zip(codes)
            .for_each(|(mark, &code)| *mark &= self.takes[usize::from(code)]);
    }
}

#[derive(Clone)]
pub struct Candidate {
    pub choices: Vec<Choice>,
    pub score: f64,
    /// Of the variance.
    share: f64,
}

impl Candidate {
    pub fn is_of_prediction(&self) -> bool {
        matches!(&self.choices[..], [only] if only.feature == PREDICTION)
    }

    pub fn cost(&self) -> f64 {
        let bonus = if self.is_of_prediction() { PREDICTION_BONUS } else { 0.0 };
        self.choices.iter().map(|choice| choice.cost).sum::<f64>() - bonus
    }

    fn scored(choices: Vec<Choice>, gain: f64, share: f64) -> Self {
        let unscored = Candidate { choices, score: 0.0, share };
        Candidate { score: gain - unscored.cost(), ..unscored }
    }

    pub fn without(&self, feature: usize) -> Vec<Choice> {
        self.choices.iter().filter(|choice| choice.feature != feature).cloned().collect()
    }
}

/// What it costs besides to narrow so many cases to so many `kept`.
pub fn trimming_cost(kept: f64, cases: f64) -> f64 {
    f64::from(kept > TRIMMED_SHARE * cases) * TRIMMING_COST
}

fn better(first: Option<Candidate>, second: Option<Candidate>) -> Option<Candidate> {
    match (first, second) {
        (Some(first), Some(second)) if second.score <= first.score + TIE => Some(first),
        (first, second) => second.or(first),
    }
}

fn ranked(candidates: impl IntoIterator<Item = Option<Candidate>>) -> Vec<Candidate> {
    let mut ranked: Vec<_> = candidates.into_iter().flatten().collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    ranked
}

pub struct Beam<'a> {
    pub coded: &'a [Coded],
    pub terms: &'a [Term],
    pub min_n: f64,
    /// The histogram of each feature over all the rows.
    histograms: Vec<Vec<Sums>>,
    total: Sums,
}

impl<'a> Beam<'a> {
    pub fn new(coded: &'a [Coded], terms: &'a [Term], min_n: f64, runner: Runner) -> Result<Self> {
        let histograms =
            runner.each(coded.iter(), |feature| Ok(whole_histogram(feature, terms)))?;
        let total = histograms[0].iter().fold(Sums::default(), |sum, &cell| sum.plus(cell));
        Ok(Beam { coded, terms, min_n, histograms, total })
    }

    /// The best single condition on each feature that has one, best first.
    pub fn singles(&self) -> Result<Vec<Candidate>> {
        let mut singles = memory::with_capacity(self.coded.len())?;
        for (feature, cells) in self.histograms.iter().enumerate() {
            singles.push(self.child(&[], feature, cells, f64::NEG_INFINITY)?);
        }
        Ok(ranked(singles))
    }

    /// `tables` are needed for a `depth` above 1.
    pub fn best(
        &self,
        singles: Vec<Candidate>,
        tables: Option<&Tables>,
        depth: usize,
        runner: Runner,
    ) -> Result<Option<Candidate>> {
        let mut best = singles.first().cloned();
        let Some(tables) = tables else { return Ok(best) };
        let width =
            (2e6 / self.terms.len() as f64).min(self.total.cases() / 100.0).clamp(4.0, 32.0);
        let width = width as usize;
        let seeds = tables.seeds(runner)?;
        let seeds = runner.alone().each(seeds.iter().take(8 * width), |seed| self.sown(seed))?;
        let mut pairs = self.extended(singles.iter().take(width), 0.5, runner)?;
        pairs.extend(seeds.iter().take(width).cloned());
        let pairs = self.tuned(pairs, runner)?;
        best = better(best, pairs.first().cloned());
        if depth > 2 {
            let parents = pairs.iter().take(width / 2).chain(&seeds);
            let mut triples = self.extended(parents, 3.0, runner)?;
            triples.truncate(width / 2);
            best = better(best, self.tuned(triples, runner)?.into_iter().next());
        }
        // A condition may stand in for a better one on a feature that goes with its own.
        let is_promising = |own: &Candidate| own.choices.len() > 1 && own.score > 0.0;
        let Some(own) = best.clone().filter(is_promising) else { return Ok(best) };
        let parents = own.choices.iter().map(|choice| Candidate {
            choices: own.without(choice.feature),
            share: own.share / self.share_of(choice),
            ..own
        });
        let mut swapped = self.extended(parents.collect::<Vec<_>>().iter(), 0.5, runner)?;
        swapped.retain(|other| other.score > own.score + TIE);
        Ok(better(best, self.tuned(swapped, runner)?.into_iter().next()))
    }

    fn share_of(&self, choice: &Choice) -> f64 {
        let cells = self.histograms[choice.feature].iter().zip(choice.takes);
        cells.map(|(cell, takes)| cell.variance() * f64::from(takes)).sum::<f64>()
            / self.total.variance()
    }

    /// A seed's score is not one to compare, so it has none.
    fn sown(&self, seed: &Seed) -> Result<Candidate> {
        let mut choices = Vec::new();
        for (feature, cells) in &seed.cells {
            let coded = &self.coded[*feature];
            let marks = cells.marks(coded.coarse_size())?;
            let takes = coded.coarse.iter().map(|&coarse| marks[usize::from(coarse)]);
            choices.push(self.choice(*feature, takes, scan::cut_cost(coded.size())));
        }
        Ok(Candidate { choices, score: f64::NEG_INFINITY, share: seed.share })
    }

    fn choice(&self, feature: usize, mut takes: impl Iterator<Item = bool>, cost: f64) -> Choice {
        let takes = std::array::from_fn(|_| takes.next().unwrap_or(false));
        Choice { feature, takes, cost: cost + 2.0 * (self.coded.len() as f64).ln() }
    }

    pub fn members(&self, choices: &[Choice]) -> Result<Vec<u32>> {
        positions(
            self.terms.len(),
            #[inline(always)]
            |block, marks| {
                for choice in choices {
                    choice.narrow(&self.coded[choice.feature].codes[block.clone()], marks);
                }
            },
        )
    }

    /// The `parent` with the best condition on the `feature`, if that scores above the `floor`.
    fn child(
        &self,
        parent: &[Choice],
        feature: usize,
        cells: &[Sums],
        floor: f64,
    ) -> Result<Option<Candidate>> {
        let spent = parent.iter().map(|choice| choice.cost).sum::<f64>();
        let pick = scan::best(cells, self.coded[feature].levels(), self.min_n, floor + spent)?;
        let Some(Pick { cells: picked, sums, cost, .. }) = pick else { return Ok(None) };
        let own = self.choice(feature, picked.marks(cells.len())?.into_iter(), cost);
        let choices = parent.iter().cloned().chain([own]).collect();
        let share = sums.variance() / self.total.variance();
        Ok(Some(Candidate::scored(choices, sums.gain(self.min_n), share)))
    }

    /// The `parent` alone, and with the best further condition on any of the `features`.
    fn extend(&self, parent: &[Choice], features: Range<usize>) -> Result<[Option<Candidate>; 2]> {
        if parent.is_empty() {
            let cells = &self.histograms[features.start];
            return Ok([None, self.child(parent, features.start, cells, f64::NEG_INFINITY)?]);
        }
        let members = self.members(parent)?;
        let terms = memory::collect(members.iter().map(|&row| self.terms[row as usize]))?;
        let (mut best, mut sums) = (None::<Candidate>, Sums::default());
        for feature in features.filter(|&feature| parent.iter().all(|own| own.feature != feature)) {
            let coded = &self.coded[feature];
            let (codes, members) = (&coded.codes[..], &members[..terms.len()]);
            let cells = histogram(coded, terms.len(), |i| (codes[members[i] as usize], terms[i]));
            sums = cells.iter().fold(Sums::default(), |sum, &cell| sum.plus(cell));
            let floor = best.as_ref().map_or(f64::NEG_INFINITY, |best| best.score);
            best = better(best, self.child(parent, feature, &cells, floor)?);
        }
        let (gain, share) = (sums.gain(self.min_n), sums.variance() / self.total.variance());
        Ok([(gain > 0.0).then(|| Candidate::scored(parent.to_vec(), gain, share)), best])
    }

    /// The best child of as many of the `parents` as take the work of so many `passes` over the data.
    fn extended<'b>(
        &self,
        parents: impl Iterator<Item = &'b Candidate>,
        passes: f64,
        runner: Runner,
    ) -> Result<Vec<Candidate>> {
        let (rows, features) = (self.terms.len() as f64, self.coded.len() as f64);
        let mut left = passes * (rows * features).max(FREE_WORK);
        let affordable = parents.filter(|parent| {
            let work = rows + features * (parent.share.min(1.0) * rows + SCAN_WORK);
            left -= if work <= left { work } else { return false };
            true
        });
        let children = runner.each(affordable, |parent| {
            let [_, child] = self.extend(&parent.choices, 0..self.coded.len())?;
            Ok(child)
        })?;
        Ok(ranked(children))
    }

    fn tuned(&self, candidates: Vec<Candidate>, runner: Runner) -> Result<Vec<Candidate>> {
        Ok(ranked(runner.each(candidates.into_iter(), |candidate| self.tune(candidate))?))
    }

    /// Chooses each condition again, or drops it, in turn. The newest condition comes last.
    fn tune(&self, mut candidate: Candidate) -> Result<Option<Candidate>> {
        let mut settled = 0;
        for _ in 0..candidate.choices.len() + 1 {
            let feature = candidate.choices[0].feature;
            let [dropped, chosen] =
                self.extend(&candidate.without(feature), feature..feature + 1)?;
            let Some(next) = better(dropped, chosen) else { return Ok(None) };
            settled = if next.score > candidate.score + TIE { 1 } else { settled + 1 };
            candidate = next;
            if settled >= candidate.choices.len() {
                break;
            }
        }
        Ok(Some(candidate))
    }

    /// Drops each condition or bound that only trims the segment, or makes up for its gap's shape.
    pub fn prune(
        &self,
        own: Candidate,
        residuals: &Residuals,
        runner: Runner,
    ) -> Result<Candidate> {
        let mut options = vec![own.choices.clone()];
        for choice in &own.choices {
            let others = own.without(choice.feature);
            let widened =
                self.one_sided(choice).map(|wider| [others.clone(), vec![wider]].concat());
            options.extend(widened.chain([others.clone()]).filter(|option| !option.is_empty()));
        }
        if options.len() == 1 {
            return Ok(own);
        }
        let scored = runner.each(options.into_iter(), |choices| {
            let members = self.members(&choices)?.into_iter();
            let (gain, sums) = residuals.shaped_gain(self.terms, members, self.min_n);
            Ok((Candidate::scored(choices, gain, own.share), sums.cases()))
        })?;
        let (score, kept) = (scored[0].0.score, scored[0].1);
        let wider = scored.into_iter().skip(1).map(|(wider, cases)| {
            Some(Candidate { score: wider.score + trimming_cost(kept, cases), ..wider })
        });
        match ranked(wider).into_iter().next().filter(|wider| wider.score > score) {
            Some(wider) => self.prune(wider, residuals, runner),
            None => Ok(own),
        }
    }

    /// An interval without each of its bounds.
    fn one_sided<'b>(&self, choice: &'b Choice) -> impl Iterator<Item = Choice> + 'b {
        let coded = &self.coded[choice.feature];
        let missing = coded.size() - 1;
        let is_bounded = coded.levels().is_none() && !choice.takes[0] && !choice.takes[missing - 1];
        let inside = choice.takes[..missing].iter().position(|&takes| takes).filter(|_| is_bounded);
        inside.into_iter().flat_map(move |inside| [0..inside, inside..missing]).map(|codes| {
            let mut wider = Choice { cost: choice.cost - SECOND_BOUND_COST, ..choice.clone() };
            wider.takes[codes].fill(true);
            wider
        })
    }
}

pub fn whole_histogram(feature: &Coded, terms: &[Term]) -> Vec<Sums> {
    let codes = &feature.codes[..terms.len()];
    histogram(feature, terms.len(), |i| (codes[i], terms[i]))
}

/// The sums at each of a feature's codes, of so many rows that each have a code and a term.
#[inline(always)]
pub fn histogram(feature: &Coded, rows: usize, row: impl Fn(usize) -> (u8, Term)) -> Vec<Sums> {
    vectorized(
        #[inline(always)]
        || {
            let mut cells = [Sums::default(); 256];
            unrolled(
                rows,
                #[inline(always)]
                |i| {
                    let (code, term) = row(i);
                    cells[usize::from(code)].add(term);
                },
            );
            cells[..feature.size()].to_vec()
        },
    )
}
