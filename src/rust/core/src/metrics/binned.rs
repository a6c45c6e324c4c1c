//! Errors that summarize the gaps of a set of bins.

use crate::calibrated::{fixed_random, Total};
use crate::table::BinRow;
use crate::{memory, Result, Runner};

#[derive(Clone, Copy)]
pub struct Gap {
    pub weight: f64,
    pub gap: f64,
    /// NaN where the bin is too small to have one.
    pub std_error: f64,
}

impl Gap {
    pub fn of(row: &BinRow, is_numbers: bool) -> Self {
        let std_error = if is_numbers { row.gap_error } else { row.std_error };
        Gap { weight: row.bin.moments.weight, gap: row.observed - row.predicted, std_error }
    }
}

/// The mean absolute gap, the largest, the root mean square, and the mean square less its sampling
/// variance, which can be negative.
pub fn errors(gaps: impl Iterator<Item = Gap>) -> [f64; 4] {
    let (mut weight, mut absolute, mut largest, mut square, mut debiased) =
        (0.0, 0.0, 0.0, 0.0, 0.0);
    for Gap { weight: w, gap, std_error } in gaps {
        weight += w;
        absolute += w * gap.abs();
        largest = f64::max(largest, gap.abs());
        square += w * gap * gap;
        // Without a standard error, all of a gap may be noise.
        debiased +=
            if std_error.is_nan() { 0.0 * gap } else { w * (gap * gap - std_error * std_error) };
    }
    let largest = if absolute.is_nan() { f64::NAN } else { largest };
    [absolute / weight, largest, (square / weight).sqrt(), debiased / weight]
}

/// How a bin's gap varies if the model is calibrated.
#[derive(Clone, Copy)]
pub struct Noise {
    pub weight: f64,
    pub std_error: f64,
    /// The chance of the rarer outcome and the effective number of cases; NaN for numbers.
    pub chance: f64,
    pub size: f64,
}

impl Noise {
    /// The count of the rarer outcome, as the binomial with its mean and variance.
    fn total(&self) -> Total {
        let (mean, variance) = (self.size * self.chance, (self.size * self.std_error).powi(2));
        let trials =
            (mean / (1.0 - variance / mean).max(1e-9)).round().clamp(mean.ceil().min(1e8), 1e8);
        Total::of_events(
            trials.max(mean.ceil()).max(1.0),
            (mean / trials.max(mean.ceil()).max(1.0)).min(1.0),
        )
    }
}

/// Shows `visit` the gaps of `times` samples from a calibrated model.
fn simulate(
    bins: &[Noise],
    times: usize,
    runner: Runner,
    mut visit: impl FnMut(&[Gap]),
) -> Result<()> {
    let totals = memory::collect(bins.iter().map(|bin| match bin.size * bin.chance {
        expected if expected >= 0.0 => bin.total(),
        _ => Total::Normal { mean: 0.0, sd: bin.std_error },
    }))?;
    let (random, mut gaps) = (&mut fixed_random(), memory::with_capacity(bins.len())?);
    for _ in 0..times {
        runner.check()?;
        gaps.clear();
        gaps.extend(bins.iter().zip(&totals).map(
            |(&Noise { weight, std_error, chance, size }, total)| {
                let drawn = total.draw(random);
                if (size * chance).is_nan() {
                    return Gap { weight, gap: drawn, std_error };
                }
                let rate = drawn / size;
                let variance =
                    if size > 1.0 { rate * (1.0 - rate) / (size - 1.0) } else { f64::NAN };
                Gap { weight, gap: rate - chance, std_error: variance.abs().sqrt() }
            },
        ));
        visit(&gaps);
    }
    Ok(())
}

/// What a calibrated model would be expected to score: the largest gap, the root mean square, and
/// the debiased root.
pub fn expected_errors(bins: &[Noise], runner: Runner) -> Result<[f64; 3]> {
    let times = (120_000 / bins.len().max(1)).clamp(10, 12_000);
    let mut sums = [0.0; 3];
    simulate(bins, times, runner, |gaps| {
        let [_, largest, root, debiased] = errors(gaps.iter().copied());
        let debiased = if debiased < 0.0 { 0.0 } else { debiased.sqrt() };
        sums = [sums[0] + largest, sums[1] + root, sums[2] + debiased];
    })?;
    Ok(sums.map(|sum| sum / times as f64))
}

/// The chance that a calibrated model's Hosmer-Lemeshow statistic is as large as this one.
pub fn simulated_p_value(bins: &[Noise], statistic: f64, runner: Runner) -> Result<f64> {
    let times = (2_000_000 / bins.len().max(1)).clamp(200, 10_000);
    let mut tail = 0.0;
    simulate(bins, times, runner, |gaps| {
        let term = |(bin, gap): (&Noise, &Gap)| {
            bin.size * gap.gap * gap.gap / (bin.chance * (1.0 - bin.chance))
        };
        let drawn: f64 = bins.iter().zip(gaps).map(term).filter(|term| !term.is_nan()).sum();
        tail += super::tail_share(drawn, statistic);
    })?;
    Ok((tail + 1.0) / (times + 1) as f64)
}
