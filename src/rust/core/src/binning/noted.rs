//! Each row's tier, remembered where its key would be dear to work out again.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use super::tally::Divide;
use crate::data::{Column, Rows, Sample};
use crate::runner::CHUNK_ROWS;
use crate::{memory, Result, Runner};

pub struct Noted<'a, D> {
    division: &'a D,
    /// By row, or empty if none is noted.
    tiers: Vec<AtomicU16>,
}

impl<'a, D: Divide> Noted<'a, D> {
    pub fn new(division: &'a D, sample: &Sample) -> Result<Self> {
        let is_dear = matches!(sample.columns.key(), Column::Combined(_));
        let reads_all = sample.rows.as_span() == Some(0..sample.span()) && sample.only.is_none();
        let pays = is_dear && reads_all && division.tiers() <= usize::from(u16::MAX);
        Ok(Noted { division, tiers: memory::zeroed(if pays { sample.span() } else { 0 })? })
    }

    /// The rows in the tiers of these values, if they were noted.
    pub fn rows(
        &self,
        values: impl Iterator<Item = f64>,
        runner: Runner,
    ) -> Result<Option<Vec<u32>>> {
        if self.tiers.is_empty() {
            return Ok(None);
        }
        let mut is_wanted = memory::filled(0u8, 1 << u16::BITS)?;
        values.for_each(|x| is_wanted[self.division.locate(&[x], &mut [0])[0] as usize] = 1);
        let chunks = runner.chunks(self.tiers.len(), CHUNK_ROWS, |chunk| {
            let (is_wanted, mut rows) = (&is_wanted[..1 << u16::BITS], Vec::new());
            let wanted = |tier: &AtomicU16| is_wanted[usize::from(tier.load(Relaxed))];
            for (run, first) in self.tiers[chunk.clone()].chunks(8).zip(chunk.step_by(8)) {
                // Most runs hold none.
                if run
                    .first_chunk::<8>()
                    .is_none_or(|run| run.iter().fold(0, |any, tier| any | wanted(tier)) != 0)
                {
                    let mut hits =
                        run.iter().rev().fold(0u8, |hits, tier| hits << 1 | wanted(tier));
                    while hits != 0 {
                        memory::push(&mut rows, first as u32 + hits.trailing_zeros())?;
                        hits &= hits - 1;
                    }
                }
            }
            Ok(rows)
        })?;
        memory::concatenate(&chunks).map(Some)
    }
}

impl<D: Divide> Divide for Noted<'_, D> {
    fn tiers(&self) -> usize {
        self.division.tiers()
    }

    #[inline(always)]
    fn locate<'a>(&self, values: &[f64], out: &'a mut [u32]) -> &'a mut [u32] {
        self.division.locate(values, out)
    }

    #[inline(always)]
    fn note(&self, rows: &Rows, tiers: &[u32]) {
        let notes = rows.as_span().and_then(|span| self.tiers.get(span)).unwrap_or_default();
        notes.iter().zip(tiers).for_each(|(note, &tier)| note.store(tier as u16, Relaxed));
    }
}
