//! Dealing cases into folds.

use rand::seq::SliceRandom;
use rand::Rng;
use rand_distr::{Binomial, Distribution};

use crate::data::keys::Partition;
use crate::data::Cases;
use crate::inference::total::Random;
use crate::{memory, Result, Runner};

/// Each row's fold, from 0.
pub struct Folds {
    pub of_row: Vec<u32>,
    pub count: u32,
}

impl Folds {
    /// At most `count` folds of nearly equal numbers of rows, or of whole clusters.
    pub fn new(cases: &Cases, count: usize, random: &mut Random) -> Result<Self> {
        let units = cases.clusters.as_ref().map_or(cases.len(), |clusters| clusters.count);
        let count = count.min(units) as u32;
        let mut of_row = memory::collect((0..count).cycle().take(units))?;
        of_row.shuffle(random);
        if let Some(clusters) = &cases.clusters {
            of_row = memory::collect(clusters.codes.iter().map(|&code| of_row[code as usize]))?;
        }
        Ok(Folds { of_row, count })
    }

    /// Deals out the cases of rows with counts one by one. Each row becomes a piece in every fold
    /// that gets any: returns the pieces, the row of each, and their folds.
    pub fn of_counted<'a>(
        cases: &Cases<'a>,
        count: usize,
        random: &mut Random,
        runner: Runner,
    ) -> Result<(Cases<'a>, Vec<u32>, Self)> {
        let (mut rows, mut counts, mut of_row) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..cases.len() {
            runner.check()?;
            let mut left = cases.count(row) as u64;
            let mut fold = 0;
            while left > 0 {
                let drawn = if left == 1 {
                    fold = random.random_range(fold..count);
                    1
                } else {
                    Binomial::new(left, 1.0 / (count - fold) as f64)
                        .expect("a chance")
                        .sample(random)
                };
                if drawn > 0 {
                    memory::push(&mut rows, row as u32)?;
                    memory::push(&mut counts, drawn as f64)?;
                    memory::push(&mut of_row, fold as u32)?;
                }
                (left, fold) = (left - drawn, fold + 1);
            }
        }
        let mut pieces = cases.take(&rows, runner)?;
        pieces.fields.count = Some(counts.into());
        Ok((pieces, rows, Folds { of_row, count: count as u32 }))
    }

    pub fn members(&self, runner: Runner) -> Result<Partition> {
        let fold = |row: usize| self.of_row[row] as usize;
        Partition::new(self.of_row.len(), self.count as usize, fold, |row| row as u32, runner)
    }
}
