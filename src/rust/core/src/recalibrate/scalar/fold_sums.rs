//! Each fold's part of a regression's likelihood and derivatives, from one pass over all the rows.

use ndarray::{Array1, Array2};

use crate::data::{blocks, BLOCK, ONES};
use crate::fit::basis::Basis;
use crate::fit::glm::{Points, Terms};
use crate::fit::newton::Evaluation;
use crate::recalibrate::Folds;
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::{math, memory, Result, Runner};

const MOST_COEFFICIENTS: usize = 3;

/// The value, and then for each coefficient its gradient and its row of the information's lower
/// triangle.
type Sums = [f64; gradient_at(MOST_COEFFICIENTS)];

#[inline(always)]
const fn gradient_at(coefficient: usize) -> usize {
    1 + coefficient * (coefficient + 3) / 2
}

pub struct FoldSums {
    dimension: usize,
    of_fold: Vec<Sums>,
}

impl FoldSums {
    pub fn new(
        points: &Points,
        folds: &Folds,
        basis: &Basis,
        coefficients: &[f64],
        runner: Runner,
    ) -> Result<Self> {
        let zeros = || memory::filled(Sums::default(), folds.count as usize);
        let parts = runner.chunks(points.x.len(), CHUNK_ROWS, |chunk| {
            let (mut sums, mut terms) = (zeros()?, Terms::new(basis, chunk.len()));
            vectorized(
                #[inline(always)]
                || {
                    for rows in blocks(chunk) {
                        terms.compute(points, rows.clone(), basis, coefficients);
                        let mass = points.mass.map_or(&ONES[..], |mass| &mass[rows.clone()]);
                        let own = &folds.of_row[rows];
                        match coefficients.len() {
                            1 => add::<1>(&mut sums, own, mass, &terms),
                            2 => add::<2>(&mut sums, own, mass, &terms),
                            _ => add::<MOST_COEFFICIENTS>(&mut sums, own, mass, &terms),
                        }
                    }
                },
            );
            Ok(sums)
        })?;
        let mut of_fold = zeros()?;
        for part in parts {
            of_fold.iter_mut().zip(part).for_each(|(sums, more)| *sums = math::plus(*sums, more));
        }
        Ok(FoldSums { dimension: coefficients.len(), of_fold })
    }

    /// The others are added up, since taking one from the total could leave only rounding.
    pub fn without(&self, fold: u32) -> Evaluation {
        let others = self.of_fold.iter().enumerate().filter(|&(own, _)| own != fold as usize);
        let sums = others.map(|(_, sums)| *sums).fold(Sums::default(), math::plus);
        Evaluation {
            value: sums[0],
            gradient: Array1::from_shape_fn(self.dimension, |i| sums[gradient_at(i)]),
            information: Array2::from_shape_fn((self.dimension, self.dimension), |(i, j)| {
                sums[gradient_at(i.max(j)) + 1 + i.min(j)]
            }),
        }
    }
}

#[inline(always)]
fn add<const DIMENSION: usize>(sums: &mut [Sums], folds: &[u32], mass: &[f64], terms: &Terms) {
    let columns: [_; DIMENSION] = std::array::from_fn(|i| terms.columns.get(i, folds.len()));
    for (row, (&fold, mass)) in folds.iter().zip(mass).enumerate().take(BLOCK) {
        let sums = &mut sums[fold as usize];
        let (residual, variance) = (mass * terms.residual[row], mass * terms.variance[row]);
        sums[0] += mass * terms.value[row];
        for i in 0..DIMENSION {
            let x = columns[i][row];
            sums[gradient_at(i)] += residual * x;
            for j in 0..i + 1 {
                sums[gradient_at(i) + 1 + j] += variance * x * columns[j][row];
            }
        }
    }
}
