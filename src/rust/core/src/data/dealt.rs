//! Plain events by group. Fetching a group's scattered rows would miss the cache on each one, so their
//! values are dealt out in one pass: each chunk's among themselves, which keeps its writes in the cache.

use super::{Grouping, Sample, Streams, BLOCK};
use crate::runner::CHUNK_ROWS;
use crate::{memory, Result, Runner};

pub struct Dealt {
    /// By chunk and then by group: the predictions, negated where the event happened.
    values: Vec<f64>,
    /// For each chunk, where each group starts in it, and where the last one ends.
    starts: Vec<Vec<u32>>,
    chunk_len: usize,
}

impl Dealt {
    /// The sample has all its rows, though some may be unusable.
    pub fn new(sample: &Sample, groups: Grouping, runner: Runner) -> Result<Self> {
        let chunk_len = (16 * groups.count).clamp(CHUNK_ROWS, 1 << 18).max(4 * groups.count);
        let mut values = memory::zeroed(sample.span())?;
        let streams = Streams::new(sample);
        let starts = runner.each(values.chunks_mut(chunk_len).enumerate(), |(k, values)| {
            let chunk = k * chunk_len..k * chunk_len + values.len();
            // Groups count from 1, which leaves 0 for the unusable rows.
            let of_code = |&code: &i32| groups.lookup[code as usize - 1] as u32;
            let mut places = memory::collect(groups.codes[chunk.clone()].iter().map(of_code))?;
            if let Some(usable) = sample.usable {
                places
                    .iter_mut()
                    .zip(&usable[chunk.clone()])
                    .for_each(|(group, &mark)| *group *= u32::from(mark));
            }
            let mut cursors = memory::filled(0u32, groups.count + 1)?;
            places.iter().for_each(|&group| cursors[group as usize] += 1);
            let mut start = 0;
            cursors.iter_mut().for_each(|cursor| start += std::mem::replace(cursor, start));
            let mut places = &places[..];
            Sample { usable: None, ..sample.clone() }.read(
                chunk,
                #[inline(always)]
                |block, rows| {
                    let (p, y) = (block.prediction, block.or_ones(block.outcome));
                    let (own, cursors, values) =
                        (&places[..p.len()], &mut cursors[..], &mut values[..]);
                    streams.after(rows).each(p.len(), |i| {
                        let cursor = &mut cursors[own[i] as usize];
                        values[*cursor as usize] = p[i].copysign(0.5 - y[i]);
                        *cursor += 1;
                    });
                    places = &places[p.len()..];
                    Ok(())
                },
            )?;
            Ok(cursors)
        })?;
        Ok(Dealt { values, starts, chunk_len })
    }

    /// Replaces `p` and `y` by the predictions and outcomes of a group, from 0, in their first order.
    pub fn unpack(&self, group: usize, [p, y]: &mut [Vec<f64>; 2]) -> Result<()> {
        let chunks = self.values.chunks(self.chunk_len).zip(&self.starts);
        let pieces = chunks
            .map(|(values, starts)| &values[starts[group] as usize..starts[group + 1] as usize]);
        let len = pieces.clone().map(<[f64]>::len).sum();
        for column in [&mut *p, &mut *y] {
            column.clear();
            column.try_reserve(len)?;
        }
        // The signs are taken off while the values are still in the cache.
        let mut unsign = |p: &mut [f64]| {
            let own = &mut p[y.len()..];
            y.extend(own.iter().map(|&value| 0.5 - 0.5f64.copysign(value)));
            own.iter_mut().for_each(|value| *value = value.abs());
        };
        for piece in pieces {
            p.extend_from_slice(piece);
            if piece.len() >= BLOCK {
                unsign(p);
            }
        }
        unsign(p);
        Ok(())
    }
}
