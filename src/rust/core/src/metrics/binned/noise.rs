//! The gaps that a calibrated model's bins would show.

use rand::Rng;

use super::{Errors, Gap};
use crate::inference::total::{fixed_random, likely_counts};
use crate::metrics::tail_share;
use crate::moments::Moments;
use crate::outcome::BinRow;
use crate::runner::vectorized;
use crate::table::Setting;
use crate::{math, Result, Runner};

/// With more, their noise averages out, and less care is needed.
const FEW_BINS: usize = 60;

/// How a bin's gap varies if the model is calibrated.
#[derive(Clone, Copy)]
pub struct Noise {
    share: f64,
    sd: f64,
    /// The chance of the rarer outcome and the effective number of cases; NaN for numbers.
    chance: f64,
    size: f64,
    /// The share of the variance that a sample's squared standard error shows, on average.
    shown: f64,
}

impl Noise {
    /// For a bin of `n` cases, whose `size` is NaN if they are numbers.
    pub fn new(share: f64, n: f64, predicted: f64, gap: f64, gap_sd: f64, size: f64) -> Self {
        // A lone case is its own best guide to the noise.
        let sd = if gap_sd.is_nan() && n == 1.0 { gap.abs() } else { gap_sd };
        Noise { share, sd, chance: predicted.min(1.0 - predicted), size, shown: 1.0 }
    }

    pub(super) fn of(row: &BinRow, share: f64, setting: Setting) -> Self {
        let moments = &row.bin.moments;
        let size = if setting.outcome.is_real() { f64::NAN } else { row.safe.size };
        let shown = if setting.design.weighted && moments.n > 1.0 {
            shown_share(moments, size)
        } else {
            1.0
        };
        Noise { shown, ..Noise::new(share, moments.n, row.predicted, row.gap, row.gap_sd, size) }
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

    /// The gaps that the bin may show, in order, each with its chance.
    fn outcomes(&self) -> Vec<(Gap, f64)> {
        let Noise { share, sd, chance, size, shown } = *self;
        let (mean, rarer) = self.binomial();
        if mean.is_nan() {
            let gap = |(z, chance)| (Gap { share, gap: z * sd, variance: shown * sd * sd }, chance);
            return normal_points().map(gap).collect();
        }
        let trials = (mean / rarer).round().min(1e8).max(mean.ceil()).max(1.0);
        let gap = |(count, own): (f64, f64)| {
            let rate = count / size;
            let variance =
                if size > 1.0 { (rate * (1.0 - rate) / (size - 1.0)).abs() } else { sd * sd };
            (Gap { share, gap: rate - chance, variance: shown * variance }, own)
        };
        binomial_points(trials, (mean / trials).min(1.0)).into_iter().map(gap).collect()
    }
}

/// Weighted residuals are about their own mean, which the heavy cases pull towards themselves. They
/// keep 1 − 2 Σ w³ / (Σ w Σ w²) + Σ w² / (Σ w)² of the variance. Σ w³ is taken to be that of gamma
/// weights, which is exact for equal ones and for exposures. Where light events carry the variance,
/// the bin's `size` is above Kish's, and less is lost.
fn shown_share(moments: &Moments, size: f64) -> f64 {
    let ([weight, square], lost) =
        (moments.sampling_weights(), 1.0 / moments.kish_size().max(size));
    let evenness = weight / square * weight / moments.n;
    let heavy = (lost * (2.0 - evenness)).min(lost.sqrt());
    1.0 - 2.0 * heavy + lost
}

/// The standard normal law, as evenly spaced values and their chances.
fn normal_points() -> impl Iterator<Item = (f64, f64)> {
    const STEP: f64 = 0.125;
    let density = |z: f64| math::exp(-z * z / 2.0) / std::f64::consts::TAU.sqrt();
    (-48..=48).map(move |k| f64::from(k) * STEP).map(move |z| (z, STEP * density(z)))
}

/// The counts that are at all likely, and their chances. A large variance makes the law normal.
fn binomial_points(trials: f64, chance: f64) -> Vec<(f64, f64)> {
    let (mean, variance) = (trials * chance, trials * chance * (1.0 - chance));
    if variance >= 30.0 {
        return normal_points().map(|(z, own)| (mean + z * variance.sqrt(), own)).collect();
    }
    likely_counts(trials, chance)
}

/// Samples from a calibrated model, each built up from the `terms` of its bins' gaps by `add`.
///
/// They are a Latin hypercube: across the samples, each bin shows just its own quantiles, dealt out
/// with a stride of its own (Korobov's lattice). A few of those are as good as many independent ones.
fn simulate<T: Copy + Default>(
    bins: &[Noise],
    terms: impl Fn(&Noise, Gap) -> T,
    add: impl Fn(T, T) -> T,
    runner: Runner,
) -> Result<Vec<T>> {
    // Primes, so that every stride reaches every sample.
    let times = if bins.len() <= FEW_BINS { 1021 } else { 251 };
    let (random, mut samples) = (&mut fixed_random(), vec![T::default(); times]);
    // No low power of this is a ratio of small numbers, modulo either prime.
    let strides = std::iter::successors(Some(1), |stride| Some(stride * 221 % times));
    for (bin, stride) in bins.iter().zip(strides) {
        runner.check()?;
        let mut sample = random.random_range(0..times);
        let (mut through, mut dealt) = (random.random::<f64>(), 0);
        for (gap, chance) in bin.outcomes() {
            through += chance * times as f64;
            let (own, end) = (terms(bin, gap), (through as usize).min(times));
            for _ in dealt..end {
                samples[sample] = add(samples[sample], own);
                sample = (sample + stride).min((sample + stride).wrapping_sub(times));
            }
            dealt = end;
        }
    }
    Ok(samples)
}

/// What a calibrated model would be expected to score: the largest gap, the root mean square, and
/// the debiased root.
pub(super) fn expected_errors(bins: &[Noise], runner: Runner) -> Result<[f64; 3]> {
    let samples = simulate(bins, |_, gap| Errors::of(&[gap]), Errors::merge, runner)?;
    let scores = |errors: &Errors| [errors.largest, errors.square.sqrt(), errors.debiased_root()];
    let sums = samples.iter().map(scores).fold([0.0; 3], math::plus);
    let [largest, root, debiased] = sums.map(|sum| sum / samples.len() as f64);
    Ok([if bins.len() <= FEW_BINS { expected_largest(bins) } else { largest }, root, debiased])
}

/// Exactly, from the chance that no bin's gap is as large as each in turn.
fn expected_largest(bins: &[Noise]) -> f64 {
    let (mut all, mut left) = (Vec::new(), vec![1.0; bins.len()]);
    for (bin, noise) in bins.iter().enumerate() {
        all.extend(noise.outcomes().iter().map(|(own, chance)| (own.gap.abs(), *chance, bin)));
    }
    all.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let (mut mean, mut none_yet) = (0.0, 1.0);
    for (gap, chance, bin) in all {
        let first = none_yet * f64::min(chance / left[bin], 1.0);
        (mean, none_yet, left[bin]) = (mean + first * gap, none_yet - first, left[bin] - chance);
        if none_yet < 1e-12 {
            break;
        }
    }
    mean
}

/// The chance that a calibrated model's Hosmer-Lemeshow statistic is as large as this one. A tie
/// counts half, which keeps a discrete test's size.
pub(super) fn p_value(bins: &[Noise], statistic: f64, runner: Runner) -> Result<f64> {
    let term = |bin: &Noise, gap: Gap| {
        let term = bin.size * gap.gap * gap.gap / (bin.chance * (1.0 - bin.chance));
        if term.is_nan() {
            0.0
        } else {
            term
        }
    };
    if bins.len() > 1000 || statistic <= 0.0 {
        let samples = simulate(bins, term, |a, b| a + b, runner)?;
        let tail: f64 = samples.iter().map(|&drawn| tail_share(drawn, statistic)).sum();
        return Ok((tail + 1.0) / (samples.len() + 1) as f64);
    }
    // The bins' laws are convolved on a grid that has the statistic as a point. A term between two
    // points is shared between them, which keeps its mean.
    let at = 1024.max(8 * bins.len());
    let (mut chances, mut next, mut all) = (vec![0.0; at + 2], vec![0.0; at + 2], 1.0);
    // The grid starts one point below zero, and ends at the statistic.
    chances[1] = 1.0;
    for bin in bins {
        runner.check()?;
        next.fill(0.0);
        let outcomes = bin.outcomes();
        all *= outcomes.iter().map(|(_, chance)| chance).sum::<f64>();
        for (gap, chance) in outcomes {
            let steps = (term(bin, gap) / statistic * at as f64).min(at as f64 + 1.0);
            let (near, far) = (chance * (1.0 - steps.fract()), chance * steps.fract());
            let sums = next[steps as usize + 1..].iter_mut().zip(&chances[1..]).zip(&chances);
            vectorized(
                #[inline(always)]
                || sums.for_each(|((out, a), b)| *out += near * a + far * b),
            );
        }
        std::mem::swap(&mut chances, &mut next);
    }
    let [within] = math::sums([&chances], |x| x);
    // The least likely counts were left out.
    Ok((all - within + chances[at + 1] / 2.0).clamp(1e-9, 1.0))
}
