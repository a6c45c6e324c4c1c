//! How many thresholds lie below a value, by table look-up.

use crate::scale::Scale;
use crate::{memory, Result};

pub struct Locator {
    /// Increasing, then padded with infinities so that a step past the last is harmless.
    thresholds: Vec<f64>,
    scale: Scale,
    /// For each cell, the thresholds in earlier cells.
    earlier: Vec<u32>,
    /// The most thresholds in any one cell.
    crowding: usize,
}

const PADDING: usize = 1;

impl Locator {
    /// The table is sized for about `lookups` uses.
    pub fn new(mut thresholds: Vec<f64>, lookups: usize) -> Result<Self> {
        let most_cells = (lookups / 4).min(1 << 22);
        let mut cells = (32 * thresholds.len()).min(most_cells).max(2);
        loop {
            let scale = Scale::fit(&thresholds, cells);
            let mut earlier = memory::filled(0u32, scale.cells() + 1)?;
            thresholds.iter().for_each(|&threshold| earlier[scale.cell(threshold) + 1] += 1);
            let crowding = earlier.iter().max().map_or(0, |&most| most as usize);
            if crowding > 1 && cells * 4 <= most_cells.min(1 << 13) {
                cells *= 4;
                continue;
            }
            for cell in 1..earlier.len() {
                earlier[cell] += earlier[cell - 1];
            }
            memory::append(&mut thresholds, &[f64::INFINITY; PADDING])?;
            return Ok(Locator { thresholds, scale, earlier, crowding });
        }
    }

    pub fn segments(&self) -> usize {
        self.thresholds.len() - PADDING + 1
    }

    #[inline(always)]
    pub fn locate<'a>(&self, values: &[f64], out: &'a mut [u32]) -> &'a mut [u32] {
        let out = self.scale.cells_of(values, out);
        let (earlier, thresholds) = (&self.earlier[..], &self.thresholds[..]);
        let step = |segment: u32, x: f64| segment + u32::from(x > thresholds[segment as usize]);
        let cells = out.iter_mut().zip(values);
        match self.crowding {
            0 | 1 => cells.for_each(|(cell, &x)| *cell = step(earlier[*cell as usize], x)),
            2 => cells.for_each(|(cell, &x)| *cell = step(step(earlier[*cell as usize], x), x)),
            _ => cells.for_each(|(cell, &x)| {
                let (first, end) = (earlier[*cell as usize], earlier[*cell as usize + 1]);
                *cell = if end - first <= 2 {
                    step(step(first, x), x)
                } else {
                    first
                        + thresholds[first as usize..end as usize].partition_point(|&t| t < x)
                            as u32
                };
            }),
        }
        out
    }
}
