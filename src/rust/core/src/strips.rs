//! Outcomes as a calibrated model would produce them, for the expectations, bands and p-values
//! that have no accurate formula. Neighbouring cases are pooled into strips, so that the cost does
//! not grow with the rows.

pub mod batches;

use crate::inference::total::Random;
use crate::inference::weights::{TypicalWeights, Weighting};
use crate::inference::Structure;
use crate::moments::Moments;
use crate::outcome::{Aim, Imagined, Seen};
use crate::ranked::Ranked;
use crate::{binning, memory, Result, Runner};

#[derive(Default)]
pub struct Strips {
    /// Each strip's mean prediction.
    pub predictions: Vec<f64>,
    pub masses: Vec<f64>,
    /// The cases in each strip, with weights scaled to mean 1.
    pub sizes: Vec<f64>,
    /// The row after each strip's last.
    pub ends: Vec<usize>,
    /// Whether each strip holds different predictions.
    pub is_mixed: Vec<bool>,
    imagined: Imagined,
}

impl Strips {
    /// About `count` strips that keep ties together, and smaller ones at both ends, where the
    /// predictions thin out. `None` unless the cases are independent, and their outcome has a model
    /// of its noise.
    pub fn new(ranked: &Ranked, count: usize) -> Result<Option<Strips>> {
        Strips::with_aim(ranked, count, Aim::Average)
    }

    fn with_aim(ranked: &Ranked, count: usize, aim: Aim) -> Result<Option<Strips>> {
        let cases = &ranked.cases;
        let is_independent = cases.design().structure == Structure::Independent;
        if !is_independent || cases.is_empty() {
            return Ok(None);
        }
        let strips = Strips::cut(ranked, count)?;
        let flag = |holds: bool| if holds { 1.0 } else { 0.0 };
        let signs = |count: f64, _, [y, _]: [f64; 2]| {
            [y < 0.0, y == 0.0, y > 0.0].map(|is| count * flag(is))
        };
        let imagined = cases.outcome.imagine(&Seen {
            aim,
            predictions: &strips.predictions,
            masses: &strips.masses,
            weighting: ranked.weighting(),
            moments: &|| binning::stretches(&cases.as_sample(), &strips.ends, Runner::SERIAL),
            signs: &|| cases.sums([cases.outcomes(); 2], signs),
        })?;
        Ok(imagined.map(|imagined| Strips { imagined, ..strips }))
    }

    /// The same from a database's tiers, for each of which `pooled` has a row. `signs` are as in
    /// [`Seen`].
    pub fn of_tiers(
        (pooled, tiers): (&Ranked, &[Moments]),
        count: usize,
        weighting: Weighting,
        signs: [f64; 3],
    ) -> Result<Option<Strips>> {
        let strips = Strips::cut(pooled, count)?;
        let merged = |(start, &end): (usize, &usize)| {
            let mut all = Moments::default();
            tiers[start..end].iter().for_each(|tier| all.merge(tier));
            all
        };
        let starts = || std::iter::once(0).chain(strips.ends.iter().copied());
        let imagined = pooled.cases.outcome.imagine(&Seen {
            aim: Aim::Average,
            predictions: &strips.predictions,
            masses: &strips.masses,
            weighting,
            moments: &|| memory::collect(starts().zip(&strips.ends).map(merged)),
            signs: &|| signs,
        })?;
        Ok(imagined.map(|imagined| Strips { imagined, ..strips }))
    }

    /// Strips that can't be drawn yet.
    fn cut(ranked: &Ranked, count: usize) -> Result<Strips> {
        let cases = &ranked.cases;

        // Fits leave out certain predictions, so the ends are those of the others.
        let (p, rows) = (cases.predictions(), ranked.fitting_rows());
        let (low, high) = (ranked.rank(rows.start), ranked.rank(rows.end));
        let mut strips = Strips::default();
        let taper = (count as f64 / 100.0).clamp(2.0, 30.0);
        let mut start = 0;
        while start < p.len() {
            let before = ranked.rank(start);
            let wanted = ((high - low) / count as f64)
                .min((before - low) / taper)
                .min((high - before) / (taper + 1.0));
            let last = ranked.row_at(before + (wanted - 1.0).max(0.0)).max(start);
            let end = p.partition_point(|&value| value <= p[last]);
            let (mut mass, mut offset) = (0.0, 0.0);
            for row in start..end {
                mass += cases.mass(row);
                offset += cases.mass(row) * (p[row] - p[start]);
            }
            memory::push(&mut strips.predictions, (p[start] + offset / mass).min(p[last]))?;
            memory::push(&mut strips.masses, mass)?;
            memory::push(&mut strips.sizes, ranked.rank(end) - before)?;
            memory::push(&mut strips.ends, end)?;
            memory::push(&mut strips.is_mixed, p[start] < p[last])?;
            start = end;
        }
        Ok(strips)
    }

    /// Enough strips that a step of the isotonic fit spans many.
    pub fn for_isotonic(ranked: &Ranked, aim: Aim) -> Result<Option<Strips>> {
        Strips::with_aim(
            ranked,
            (60.0 * ranked.rank(ranked.len()).cbrt()).min(2e4) as usize + 1,
            aim,
        )
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether the samples are drawn by outcome, so that only [`Strips::draw_totals`] gives them.
    pub fn are_redrawn(&self) -> bool {
        self.imagined.by_outcome.is_some()
    }

    pub fn are_poisson(&self) -> bool {
        self.imagined.is_poisson
    }

    /// For numbers, the variance of the total over all the strips.
    pub fn variance_of_numbers(&self) -> f64 {
        self.imagined.totals.iter().map(|(total, _)| total.spread()[0].powi(2)).sum()
    }

    /// Each strip's weighted total and its mass in one imagined sample.
    pub fn draw_totals<'a>(
        &'a self,
        random: &'a mut Random,
    ) -> impl Iterator<Item = [f64; 2]> + 'a {
        self.imagined.totals.iter().enumerate().map(move |(k, (total, size))| {
            let (drawn, mass) = (total.draw(random), self.masses[k]);
            match self.imagined.by_outcome.as_ref().map(|weights| weights[k]) {
                Some(TypicalWeights { event, non_event }) => {
                    [drawn * event, drawn * event + (size - drawn) * non_event]
                }
                None => [drawn / size * mass, mass],
            }
        })
    }

    /// Each strip's mean outcome in one imagined sample.
    pub fn draw(&self, random: &mut Random, means: &mut Vec<f64>) {
        means.clear();
        means.extend(self.imagined.totals.iter().map(|(total, size)| total.draw(random) / size));
    }
}
