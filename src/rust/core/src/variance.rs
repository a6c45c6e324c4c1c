//! Sampling variance from each case's influence on a statistic, under weights and clusters.

use ndarray::Array2;

use crate::data::Cases;
use crate::{memory, Result};

/// Sums the outer products of weighted influences: of each case, or of each cluster's total.
pub struct Sandwich<'a> {
    cases: &'a Cases<'a>,
    dimension: usize,
    products: Vec<f64>,
    cluster_totals: Vec<f64>,
    is_seen: Vec<bool>,
    seen: Vec<u32>,
}

impl<'a> Sandwich<'a> {
    pub fn new(cases: &'a Cases<'a>, dimension: usize) -> Result<Self> {
        let clusters = cases.clusters.as_ref().map_or(0, |clusters| clusters.count);
        Ok(Sandwich {
            cases,
            dimension,
            products: vec![0.0; dimension * dimension],
            cluster_totals: memory::filled(0.0, clusters * dimension)?,
            is_seen: memory::filled(false, clusters)?,
            seen: memory::with_capacity(clusters)?,
        })
    }

    /// `influence` is that of one case of weight 1.
    #[inline(always)]
    pub fn add(&mut self, row: usize, influence: &[f64]) {
        let mass = self.cases.mass(row);
        let Some(clusters) = &self.cases.clusters else {
            return add_product(&mut self.products, influence, mass * self.cases.weight(row));
        };
        let cluster = clusters.codes[row] as usize;
        if !std::mem::replace(&mut self.is_seen[cluster], true) {
            self.seen.push(cluster as u32);
        }
        let totals = &mut self.cluster_totals[cluster * influence.len()..][..influence.len()];
        totals.iter_mut().zip(influence).for_each(|(total, value)| *total += mass * value);
    }

    /// The clusters that the rows added so far belong to.
    pub fn clusters_seen(&self) -> usize {
        self.seen.len()
    }

    /// The sum of products, without a small-sample correction. Starts afresh afterwards.
    pub fn take(&mut self) -> Array2<f64> {
        let dimension = self.dimension;
        for cluster in self.seen.drain(..).map(|cluster| cluster as usize) {
            let totals = &mut self.cluster_totals[cluster * dimension..][..dimension];
            add_product(&mut self.products, totals, 1.0);
            totals.fill(0.0);
            self.is_seen[cluster] = false;
        }
        let products = std::mem::replace(&mut self.products, vec![0.0; dimension * dimension]);
        Array2::from_shape_vec((dimension, dimension), products).expect("a square matrix")
    }
}

#[inline(always)]
pub fn add_product(products: &mut [f64], values: &[f64], factor: f64) {
    for (row, a) in products.chunks_exact_mut(values.len()).zip(values) {
        row.iter_mut().zip(values).for_each(|(product, b)| *product += factor * a * b);
    }
}

/// The factor by which a sum of squares about the mean of so many units falls short.
pub fn bessel(units: f64) -> f64 {
    if units > 1.0 {
        units / (units - 1.0)
    } else {
        f64::NAN
    }
}

impl Cases<'_> {
    /// The independent units: clusters, or else cases.
    pub fn units(&self) -> f64 {
        self.clusters.as_ref().map_or_else(|| self.total_count(), |clusters| clusters.count as f64)
    }

    /// The variance of a statistic on which each row has this influence.
    #[inline(always)]
    pub fn variance(&self, mut influence: impl FnMut(usize) -> f64) -> Result<f64> {
        let squares = if self.clusters.is_some() {
            let mut sandwich = Sandwich::new(self, 1)?;
            (0..self.len()).for_each(|row| sandwich.add(row, &[influence(row)]));
            sandwich.take()[[0, 0]]
        } else {
            (0..self.len())
                .map(|row| self.mass(row) * self.weight(row) * influence(row).powi(2))
                .sum()
        };
        Ok(squares * bessel(self.units()))
    }
}
