//! What a bin can learn from the bins beside it about the large values, or the heavy events, that it
//! happens to lack.

use std::sync::OnceLock;

use super::precision::{bessel, larger_skew};
use super::trend::{Part, Trend};
use super::weights::{self, TypicalWeights};
use crate::moments::Moments;
use crate::{math, memory, Result};

/// Bins are joined into runs with at least this many cases, and outcomes that differ.
const LEAST_CASES: f64 = 30.0;
/// The weights of a run and of the runs on either side.
const KERNEL: [f64; 5] = [1.0, 2.0, 3.0, 2.0, 1.0];

/// The third moment of the residuals over the second.
#[derive(Clone, Copy)]
pub struct Skew {
    /// With the weights that they have. Infinite if every outcome is zero, which leaves the size of
    /// the others unknown.
    shown: f64,
    /// For a case of weight 1, if the weights are ignorable.
    per_weight: f64,
}

impl Skew {
    pub fn at_weight(self, weight: f64) -> f64 {
        larger_skew(weight * self.per_weight, self.shown)
    }

    /// The weight from which it is in proportion to the weight. Below that it is constant.
    pub fn heavy_from(self) -> f64 {
        if self.per_weight == 0.0 || self.per_weight.is_nan() {
            f64::INFINITY
        } else {
            (self.shown / self.per_weight).max(0.0)
        }
    }

    /// That proportion, or that constant.
    pub fn factor(self, is_heavy: bool) -> f64 {
        if is_heavy {
            self.per_weight
        } else {
            self.shown
        }
    }
}

#[derive(Clone, Copy)]
pub struct Variance {
    shown: f64,
    per_weight: Option<f64>,
}

impl Variance {
    pub fn at_weight(self, weight: f64) -> f64 {
        self.per_weight.map_or(self.shown, |variance| weight * variance)
    }
}

pub struct Neighbourhoods {
    runs: Vec<Moments>,
    /// The run of each bin.
    of_bin: Vec<u32>,
    /// Whether the runs' mean predictions are all positive, or all negative.
    is_one_signed: bool,
    pub weights_are_ignorable: bool,
    /// Of the weighted terms, and of the cases.
    trends: OnceLock<[Trend; 2]>,
}

impl Neighbourhoods {
    /// The `bins` are in order, and there is at least one.
    pub fn new<'a>(bins: impl ExactSizeIterator<Item = &'a Moments> + Clone) -> Result<Self> {
        let weights_are_ignorable = weights::are_ignorable(bins.clone());
        let is_enough = |run: &Moments| run.n >= LEAST_CASES && varies(run);
        let (mut runs, mut of_bin) = (Vec::<Moments>::new(), memory::with_capacity(bins.len())?);
        for bin in bins {
            match runs.last_mut().filter(|run| !is_enough(run)) {
                Some(run) => run.merge(bin),
                None => memory::push(&mut runs, *bin)?,
            }
            of_bin.push(runs.len() as u32 - 1);
        }
        if let [.., before, last] = &mut runs[..] {
            if !is_enough(last) {
                before.merge(last);
                runs.pop();
                of_bin.iter_mut().for_each(|run| *run = (*run).min(runs.len() as u32 - 1));
            }
        }
        let is_one_signed =
            [1.0, -1.0].iter().any(|sign| runs.iter().all(|run| sign * run.expected > 0.0));
        let trends = OnceLock::new();
        Ok(Neighbourhoods { runs, of_bin, is_one_signed, weights_are_ignorable, trends })
    }

    /// The bin's own run.
    pub fn run(&self, bin: usize) -> &Moments {
        &self.runs[self.of_bin[bin] as usize]
    }

    fn total(&self, bin: usize, value: impl Fn(&Moments) -> f64) -> f64 {
        let first = (self.of_bin[bin] as usize).wrapping_sub(KERNEL.len() / 2);
        let run = |k: usize| self.runs.get(first.wrapping_add(k));
        KERNEL.iter().enumerate().filter_map(|(k, weight)| Some(weight * value(run(k)?))).sum()
    }

    /// For each bin, the total near it of these `values` of the bins, in which its own count once.
    pub fn totals<const N: usize>(&self, values: &[[f64; N]]) -> Result<Vec<[f64; N]>> {
        let mut of_runs = memory::filled([0.0; N], self.runs.len())?;
        for (&run, &own) in self.of_bin.iter().zip(values) {
            of_runs[run as usize] = math::plus(of_runs[run as usize], own);
        }
        memory::collect(self.of_bin.iter().map(|&run| {
            let first = (run as usize).wrapping_sub(KERNEL.len() / 2);
            let weighted = |(k, weight): (usize, &f64)| {
                let sums = of_runs.get(first.wrapping_add(k))?;
                Some(sums.map(|sum| sum * weight / KERNEL[KERNEL.len() / 2]))
            };
            KERNEL.iter().enumerate().filter_map(weighted).fold([0.0; N], math::plus)
        }))
    }

    pub fn is_alone(&self) -> bool {
        self.runs.len() == 1
    }

    /// How fast the variance of a weighted total near this bin grows with that total.
    pub fn skew(&self, bin: usize) -> Skew {
        let run = self.run(bin);
        if !varies(run) && run.mean(run.outcome) == 0.0 && run.expected != 0.0 {
            return Skew { shown: f64::INFINITY.copysign(run.expected), per_weight: 0.0 };
        }
        let [of_terms, of_cases] = self.trends().map(|trend| trend.skew(self.scale(run)));
        let per_weight = if self.weights_are_ignorable {
            farther(self.pooled(bin, Moments::moments_of_cases), of_cases)
        } else {
            0.0
        };
        Skew { shown: farther(self.pooled(bin, Moments::moments_of_terms), of_terms), per_weight }
    }

    /// The size of a run's predictions, where that means something.
    fn scale(&self, run: &Moments) -> f64 {
        if self.is_one_signed {
            (run.expected / run.weight).abs()
        } else {
            1.0
        }
    }

    fn trends(&self) -> [Trend; 2] {
        let trend = |moments: fn(&Moments) -> [f64; 2]| {
            let part =
                |run| Part { mean: self.scale(run), size: run.weight, moments: moments(run) };
            Trend::new(self.runs.iter().map(part))
        };
        *self
            .trends
            .get_or_init(|| [Moments::moments_of_terms, Moments::moments_of_cases].map(trend))
    }

    /// The third of the `moments` over the second. Where predictions span orders of magnitude, a
    /// neighbour's residuals may come in the same units, as counts do, or in proportion, as amounts do.
    fn pooled(&self, bin: usize, moments: fn(&Moments) -> [f64; 2]) -> f64 {
        let total = |k: usize, most: f64, power: i32| {
            self.total(bin, |run| {
                (self.scale(self.run(bin)) / self.scale(run)).min(most).powi(power)
                    * moments(run)[k]
            })
        };
        let skew =
            larger_skew(total(1, 4.0, 3) / total(0, 4.0, 2), total(1, 1.0, 3) / total(0, 1.0, 3));
        if skew.is_finite() {
            skew
        } else {
            0.0
        }
    }

    /// The variance near this bin of a weighted total, per unit of weight.
    pub fn variance(&self, bin: usize) -> Variance {
        let run = self.run(bin);
        let [shown, per_weight] = [run.moments_of_terms()[0], run.moments_of_cases()[0]];
        // Residuals are about the run's own mean.
        let scale = (bessel(run.kish_size()) / run.weight).clamp(0.0, 30.0 / run.weight);
        Variance {
            shown: (shown * scale).max(0.0),
            per_weight: self.weights_are_ignorable.then_some((per_weight * scale).max(0.0)),
        }
    }

    /// The same for each of the `bins`, with a run's variance shared among its bins along the trend.
    pub fn shared_variances(&self, bins: &[Moments]) -> Result<Vec<Variance>> {
        let growth = |bin: &Moments| {
            let scale = if self.is_one_signed { (bin.expected / bin.weight).abs() } else { 1.0 };
            self.trends().map(|trend| trend.growth(scale))
        };
        let mut totals = memory::filled([0.0; 2], self.runs.len())?;
        for (bin, &run) in bins.iter().zip(&self.of_bin) {
            let total = &mut totals[run as usize];
            *total = math::plus(*total, growth(bin).map(|growth| growth * bin.weight));
        }
        memory::collect(bins.iter().enumerate().map(|(k, bin)| {
            let (own, total, near) =
                (growth(bin), totals[self.of_bin[k] as usize], self.variance(k));
            let factor = |j: usize| own[j] * self.run(k).weight / total[j];
            let per_weight = near.per_weight.map(|variance| variance * factor(1));
            Variance { shown: near.shown * factor(0), per_weight }
        }))
    }

    /// The run's, and no less than the trend gives at this bin's own `prediction`.
    pub fn guarded_variance(&self, bin: usize, prediction: f64) -> Variance {
        let scale = if self.is_one_signed { prediction.abs() } else { 1.0 };
        let [of_terms, of_cases] = self.trends().map(|trend| trend.variance(scale));
        let Variance { shown, per_weight } = self.variance(bin);
        Variance { shown: shown.max(of_terms), per_weight: per_weight.map(|own| own.max(of_cases)) }
    }

    /// Of a typical case's residual, over all the data.
    pub fn skewness(&self) -> f64 {
        let ([_, of_cases], middle) = (self.trends(), self.scale(&self.runs[self.runs.len() / 2]));
        of_cases.skew(middle) / of_cases.variance(middle).sqrt()
    }

    pub fn typical_weights(&self, bin: usize) -> TypicalWeights {
        let mut sums = Moments {
            n: self.total(bin, |run| run.n),
            weight: self.total(bin, |run| run.weight),
            weight_squared: self.total(bin, |run| run.weight_squared),
            ..Moments::default()
        };
        sums.events.sum = self.total(bin, |run| run.events.sum);
        sums.outcome.sum = self.total(bin, |run| run.outcome.sum);
        sums.outcome.cross = self.total(bin, |run| run.outcome.cross);
        TypicalWeights::of(&sums)
    }
}

/// Whichever is further from zero. Noise near a bin may lean against a skew that it has missed.
fn farther(near: f64, trend: f64) -> f64 {
    if trend.is_finite() && trend.abs() > near.abs() {
        trend
    } else {
        near
    }
}

fn varies(run: &Moments) -> bool {
    run.sum_of_squares(run.outcome) > 1e-12 * run.outcome.square
}
