//! How many thresholds lie below a value.

use super::tally::Divide;
use crate::scale::Scale;
use crate::{memory, Result};

/// Up to this many thresholds, comparing a value with all of them beats a table.
const FEW_THRESHOLDS: usize = 14;

pub struct Locator {
    /// Increasing, and then infinity, so that a step past the last is harmless.
    thresholds: Vec<f64>,
    table: Option<Table>,
}

struct Table {
    scale: Scale,
    /// For each cell, the thresholds in earlier cells.
    earlier: Vec<u32>,
    /// The most thresholds in any one cell.
    crowding: usize,
}

impl Table {
    fn new(thresholds: &[f64], lookups: usize) -> Result<Self> {
        let most_cells = (lookups / 4).min(1 << 22);
        let mut cells = (32 * thresholds.len()).min(most_cells).max(2);
        loop {
            let scale = Scale::fit(thresholds, cells);
            let mut earlier = memory::filled(0u32, scale.cells() + 1)?;
            thresholds.iter().for_each(|&threshold| earlier[scale.cell(threshold) + 1] += 1);
            let crowding = earlier.iter().max().map_or(0, |&most| most as usize);
            cells *= 4;
            if crowding <= 1 || cells > most_cells.min(1 << 13) {
                (1..earlier.len()).for_each(|cell| earlier[cell] += earlier[cell - 1]);
                return Ok(Table { scale, earlier, crowding });
            }
        }
    }
}

impl Locator {
    /// Any table is sized for about `lookups` uses.
    pub fn new(mut thresholds: Vec<f64>, lookups: usize) -> Result<Self> {
        let table = (thresholds.len() > FEW_THRESHOLDS).then(|| Table::new(&thresholds, lookups));
        memory::push(&mut thresholds, f64::INFINITY)?;
        Ok(Locator { thresholds, table: table.transpose()? })
    }
}

impl Divide for Locator {
    fn tiers(&self) -> usize {
        self.thresholds.len()
    }

    #[inline(always)]
    fn locate<'a>(&self, values: &[f64], out: &'a mut [u32]) -> &'a mut [u32] {
        let (thresholds, out) = (&self.thresholds[..], &mut out[..values.len()]);
        let Some(Table { scale, earlier, crowding }) = &self.table else {
            let thresholds = &thresholds[..thresholds.len() - 1];
            macro_rules! unrolled {
                ($($len:literal)*) => {
                    match thresholds.len() {
                        $($len => count_below::<$len>(thresholds, values, out),)*
                        _ => out.fill(0),
                    }
                };
            }
            unrolled!(1 2 3 4 5 6 7 8 9 10 11 12 13 14);
            return out;
        };
        let earlier = &earlier[..];
        let step = |tier: u32, x: f64| tier + u32::from(x > thresholds[tier as usize]);
        let cells = scale.cells_of(values, out).iter_mut().zip(values);
        match crowding {
            1 => cells.for_each(|(cell, &x)| *cell = step(earlier[*cell as usize], x)),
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

#[inline(always)]
fn count_below<const N: usize>(thresholds: &[f64], values: &[f64], out: &mut [u32]) {
    let thresholds: [f64; N] = thresholds.try_into().expect("N thresholds");
    // Counts of 64 bits keep the vectors one width. The compiler would narrow them if it could see
    // that their upper halves are zero.
    let zero = std::hint::black_box(0u64);
    for (out, &x) in out.iter_mut().zip(values) {
        let count =
            thresholds.iter().fold(zero, |count, &threshold| count + u64::from(x > threshold));
        *out = (count | count >> 32) as u32;
    }
}
