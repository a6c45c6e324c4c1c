//! The gaps that a calibrated model's bins would show.

use super::{Errors, Gap};
use crate::inference::total::{fixed_random, Total};
use crate::metrics::tail_share;
use crate::outcome::BinRow;
use crate::{memory, Result, Runner};

/// How a bin's gap varies if the model is calibrated.
#[derive(Clone, Copy)]
pub struct Noise {
    share: f64,
    sd: f64,
    /// The chance of the rarer outcome and the effective number of cases; NaN for numbers.
    chance: f64,
    size: f64,
}

impl Noise {
    /// For a bin of `n` cases, whose `size` is NaN if they are numbers.
    pub fn new(share: f64, n: f64, predicted: f64, gap: f64, gap_sd: f64, size: f64) -> Self {
        // A lone case is its own best guide to the noise.
        let sd = if gap_sd.is_nan() && n == 1.0 { gap.abs() } else { gap_sd };
        Noise { share, sd, chance: predicted.min(1.0 - predicted), size }
    }

    pub(super) fn of(row: &BinRow, share: f64) -> Self {
        Noise::new(share, row.bin.moments.n, row.predicted, row.gap, row.gap_sd, row.safe.size)
    }

    /// The mean of the count of the rarer outcome, and the chance in the binomial that has its mean
    /// and variance.
    fn binomial(&self) -> (f64, f64) {
        let mean = self.size * self.chance;
        (mean, (1.0 - (self.size * self.sd).powi(2) / mean).max(1e-9))
    }

    /// What the bin is expected to add to the mean absolute gap.
    pub fn expected_share(&self) -> f64 {
        self.share * self.expected_gap()
    }

    /// The mean absolute gap. That of a binomial count with mean μ is 2 k (1 − q) P(k), where k is
    /// the first count above μ (de Moivre).
    fn expected_gap(&self) -> f64 {
        let (mean, chance) = self.binomial();
        let (trials, above) = (mean / chance, mean.floor() + 1.0);
        let log_ways = if trials < 1e7 {
            libm::lgamma(trials + 1.0) - libm::lgamma(trials - above + 1.0)
        } else {
            // Stirling's formula, since the difference above would lose its digits.
            above * trials.ln() - (trials - above + 0.5) * (-above / trials).ln_1p() - above
        };
        let log_chance = log_ways - libm::lgamma(above + 1.0)
            + above * chance.ln()
            + (trials - above) * (-chance).ln_1p();
        let exact = 2.0 * above * (1.0 - chance) * log_chance.exp() / self.size;
        if exact.is_finite() && self.sd > 0.0 && mean < 1e6 && trials - above > -1.0 {
            exact
        } else {
            self.sd * std::f64::consts::FRAC_2_PI.sqrt()
        }
    }

    fn total(&self) -> Total {
        let (mean, chance) = self.binomial();
        if mean.is_nan() {
            return Total::Normal { mean: 0.0, sd: self.sd };
        }
        let trials = (mean / chance).round().min(1e8).max(mean.ceil()).max(1.0);
        Total::of_events(trials, (mean / trials).min(1.0))
    }
}

/// Shows `visit` the gaps of `times` samples from a calibrated model.
fn simulate(
    bins: &[Noise],
    times: usize,
    runner: Runner,
    mut visit: impl FnMut(&[Gap]),
) -> Result<()> {
    let totals = memory::collect(bins.iter().map(Noise::total))?;
    let (random, mut gaps) = (&mut fixed_random(), memory::with_capacity(bins.len())?);
    for _ in 0..times {
        runner.check()?;
        gaps.clear();
        gaps.extend(bins.iter().zip(&totals).map(|(&Noise { share, sd, chance, size }, total)| {
            let drawn = total.draw(random);
            if (size * chance).is_nan() {
                return Gap { share, gap: drawn, variance: sd * sd };
            }
            let rate = drawn / size;
            let variance =
                if size > 1.0 { (rate * (1.0 - rate) / (size - 1.0)).abs() } else { sd * sd };
            Gap { share, gap: rate - chance, variance }
        }));
        visit(&gaps);
    }
    Ok(())
}

/// What a calibrated model would be expected to score: the largest gap, the root mean square, and
/// the debiased root.
pub(super) fn expected_errors(bins: &[Noise], runner: Runner) -> Result<[f64; 3]> {
    let times = (120_000 / bins.len().max(1)).clamp(10, 12_000);
    let mut sums = [0.0; 3];
    simulate(bins, times, runner, |gaps| {
        let errors = Errors::of(gaps);
        sums = [
            sums[0] + errors.largest,
            sums[1] + errors.square.sqrt(),
            sums[2] + errors.debiased_root(),
        ];
    })?;
    Ok(sums.map(|sum| sum / times as f64))
}

/// The chance that a calibrated model's Hosmer-Lemeshow statistic is as large as this one.
pub(super) fn simulated_p_value(bins: &[Noise], statistic: f64, runner: Runner) -> Result<f64> {
    let times = (2_000_000 / bins.len().max(1)).clamp(200, 10_000);
    let mut tail = 0.0;
    simulate(bins, times, runner, |gaps| {
        let term = |(bin, gap): (&Noise, &Gap)| {
            bin.size * gap.gap * gap.gap / (bin.chance * (1.0 - bin.chance))
        };
        let drawn: f64 = bins.iter().zip(gaps).map(term).filter(|term| !term.is_nan()).sum();
        tail += tail_share(drawn, statistic);
    })?;
    Ok((tail + 1.0) / (times + 1) as f64)
}
