//! The covariance of a repair's coefficients.

use std::ops::Range;

use ndarray::Array2;

use crate::data::blocks;
use crate::fit::basis::Columns;
use crate::observed::Observed;
use crate::variance::Covariance;
use crate::{memory, Result, Runner};

/// The covariance of the total scores. `write` gives those of a block of rows, before any weights.
pub fn of_scores(
    observed: &Observed,
    dimension: usize,
    runner: Runner,
    mut write: impl FnMut(Range<usize>, &mut Columns),
) -> Result<Array2<f64>> {
    let (cases, len) = (&observed.cases, observed.len());
    let mut scores = Columns::new(dimension, len);
    if observed.follow_up.is_none() {
        let mut covariance = Covariance::new(cases, dimension)?;
        for rows in blocks(0..len) {
            runner.check()?;
            write(rows.clone(), &mut scores);
            covariance.add(&rows, |j| scores.get(j, rows.len()));
        }
        return covariance.finish();
    }
    // A censored case also moves the weights of the others.
    let mut all = memory::filled(0.0, dimension * len)?;
    for rows in blocks(0..len) {
        write(rows.clone(), &mut scores);
        for (j, own) in all.chunks_mut(len).enumerate() {
            own[rows.clone()].copy_from_slice(scores.get(j, rows.len()));
        }
    }
    for own in all.chunks_mut(len) {
        let influences = observed.influences(|row| own[row])?;
        own.copy_from_slice(&influences);
    }
    Covariance::of(cases, &all)
}

/// The inverse information, which is the `bread`, where the likelihood describes the cases, and
/// otherwise the sandwich.
pub fn covariance(
    observed: &Observed,
    bread: Array2<f64>,
    runner: Runner,
    write: impl FnMut(Range<usize>, &mut Columns),
) -> Result<Array2<f64>> {
    if observed.cases.is_binomial() {
        return Ok(bread);
    }
    Ok(bread.dot(&of_scores(observed, bread.nrows(), runner, write)?).dot(&bread))
}

/// The standard error of each row of `contrasts` times the coefficients.
pub fn of_contrasts(contrasts: &Array2<f64>, covariance: &Array2<f64>) -> Vec<f64> {
    let products = contrasts.dot(covariance) * contrasts;
    products.rows().into_iter().map(|row| crate::math::larger(0.0, row.sum()).sqrt()).collect()
}
