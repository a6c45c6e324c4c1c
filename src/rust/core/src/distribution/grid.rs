//! The cells of a stored histogram: even ones, cut again near the ends for a root or logit axis.
//! They depend only on the least and greatest value and on the number of cases.

use super::lattice::{Lattice, BELOW_ONE};
use crate::math::{larger, smaller};

/// With fewer cases than this, the cells are half as many.
const MANY_CASES: f64 = 1000.0;

/// A value's position is the sum of its even cell and its cell among the `ends`. Neither ever falls,
/// so no two pieces share a position.
#[derive(Clone, Copy)]
pub struct Grid {
    width: f64,
    ends: Lattice,
    extent: [f64; 2],
    first: (f64, usize),
    /// Whether each cell of the fine lattice lies within one of its own.
    pub nests_fine: bool,
}

fn power_of_two_below(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & f64::INFINITY.to_bits())
}

impl Grid {
    pub fn new([min, max]: [f64; 2], cases: f64, is_probability: bool) -> Self {
        let fine = Lattice::fine(is_probability);
        let (even_cells, bits) = if cases < MANY_CASES { (16.0, 1) } else { (32.0, 2) };
        let farthest =
            if is_probability { max.min(1.0 - min).min(0.49) } else { max.abs().max(min.abs()) };
        let widest_fine = power_of_two_below(farthest) / f64::from(1 << fine.bits);
        let mut width = power_of_two_below((max - min) / even_cells);
        // Somewhat wider cells are worth a pass over the rows.
        if min == max || 4.0 * width >= widest_fine {
            width = width.max(widest_fine);
        }
        // A cell's edges must differ, even as doubles.
        let width =
            width.max(power_of_two_below(max.abs().max(min.abs()).max(1e-130)) * f64::EPSILON);
        let ends = if is_probability {
            Lattice { bits, ..fine }
        } else {
            Lattice { is_probability, least: width / 64.0, octaves: 8, bits }
        };
        let nests_fine = width >= widest_fine.max(2.0 * fine.least)
            && ends.least >= fine.least
            && farthest < fine.most();
        let extent = if is_probability { [min, max].map(|x| x.min(BELOW_ONE)) } else { [min, max] };
        let first = ((extent[0] / width).floor(), ends.cell(extent[0]));
        Grid { width, ends, extent, first, nests_fine }
    }

    #[inline(always)]
    pub fn position(&self, x: f64) -> usize {
        let x = smaller(larger(x, self.extent[0]), self.extent[1]);
        // A whole number added to 2^52 ends up in the low bits, which is quicker than a cast.
        let even = (x * (1.0 / self.width)).floor() - self.first.0 + (1u64 << 52) as f64;
        even.to_bits() as u32 as usize + self.ends.cell(x) - self.first.1
    }

    pub fn positions(&self) -> usize {
        self.position(self.extent[1]) + 1
    }

    /// The position and the edges of each cell in turn.
    pub fn cells(&self) -> impl Iterator<Item = (usize, [f64; 2])> + '_ {
        let (mut even, mut end, positions) = (0, self.first.1, self.positions());
        let even_edge = |cell: usize| (self.first.0 + cell as f64) * self.width;
        std::iter::from_fn(move || {
            let position = even + end - self.first.1;
            (position < positions).then(|| {
                let lower = even_edge(even).max(self.ends.edge(end));
                let uppers = [even_edge(even + 1), self.ends.edge(end + 1)];
                even += usize::from(uppers[0] <= uppers[1]);
                end += usize::from(uppers[1] <= uppers[0]);
                (position, [lower, uppers[0].min(uppers[1])])
            })
        })
    }
}
