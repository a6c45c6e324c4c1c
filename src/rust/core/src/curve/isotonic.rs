//! Isotonic regression, by pooling adjacent violators: the f that never falls, and minimizes
//! Σ m (y − f(p))².

use crate::inference::total::Random;
use crate::outcome::Aim;
use crate::ranked::Ranked;
use crate::strips::Strips;
use crate::{memory, Result, Runner};

/// Consecutive items that share one fitted value.
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub total: f64,
    pub mass: f64,
    /// The item after its last.
    pub end: usize,
}

impl Pool {
    pub fn mean(&self) -> f64 {
        self.total / self.mass
    }
}

/// Pools the items until their means rise strictly.
#[inline(always)]
pub fn pool(items: impl Iterator<Item = Pool>, pools: &mut Vec<Pool>) -> Result<()> {
    pools.clear();
    pool_more(items, pools)
}

#[inline(always)]
fn pool_more(items: impl Iterator<Item = Pool>, pools: &mut Vec<Pool>) -> Result<()> {
    for mut item in items {
        while let Some(last) =
            pools.last().filter(|last| last.total * item.mass >= item.total * last.mass)
        {
            item.total += last.total;
            item.mass += last.mass;
            pools.pop();
        }
        memory::push(pools, item)?;
    }
    Ok(())
}

/// The pools of the rows, ties first. `mass` may leave rows out by giving them none.
#[inline(always)]
pub fn fit_with(ranked: &Ranked, mass: impl Fn(usize) -> f64) -> Result<Vec<Pool>> {
    let y = ranked.outcomes();
    let runs = ranked.runs().map(|run| {
        let empty = Pool { total: 0.0, mass: 0.0, end: run.end };
        run.fold(empty, |sum, row| Pool {
            total: sum.total + mass(row) * y[row],
            mass: sum.mass + mass(row),
            ..sum
        })
    });
    let mut pools = Vec::new();
    pool(runs.filter(|run| run.mass > 0.0), &mut pools)?;
    Ok(pools)
}

pub fn fit(ranked: &Ranked) -> Result<Vec<Pool>> {
    match ranked.known_masses() {
        Some(masses) => fit_with(ranked, |row| masses[row]),
        None => fit_with(ranked, |_| 1.0),
    }
}

pub fn value_at(pools: &[Pool], item: usize) -> f64 {
    // Items with no mass that come last are in no pool.
    pools[pools.partition_point(|pool| pool.end <= item).min(pools.len() - 1)].mean()
}

/// Of items that each have a total and a mass.
pub fn fit_totals(items: &[[f64; 2]], pools: &mut Vec<Pool>) -> Result<()> {
    const RUN: usize = 64;
    // Items that do not rise are joined first, without a branch, which leaves
    // the pooling far fewer items.
    let mut joined = [Pool { total: 0.0, mass: 0.0, end: 0 }; RUN];
    pools.clear();
    for start in (0..items.len()).step_by(RUN) {
        let (mut last, mut sums, mut before) = (0, [0.0; 2], f64::INFINITY);
        for (&[total, mass], k) in items[start..].iter().take(RUN).zip(start..) {
            let mean = total / mass;
            let rises = usize::from(mean > before);
            let kept = [1.0, 0.0][rises];
            sums = [sums[0] * kept + total, sums[1] * kept + mass];
            (last, before) = (last + rises, mean);
            joined[last % RUN] = Pool { total: sums[0], mass: sums[1], end: k + 1 };
        }
        pool_more(joined[..=last].iter().copied(), pools)?;
    }
    Ok(())
}

/// The band in which the fit to a calibrated model lies.
#[derive(Clone, Copy)]
pub struct Band {
    pub samples: usize,
    pub level: f64,
    /// Whether the whole fit lies in it with that chance, and not just each point.
    pub simultaneous: bool,
}

/// The band at each of the `rows`.
pub fn null_band(
    ranked: &Ranked,
    rows: &[usize],
    band: Band,
    random: &mut Random,
    runner: Runner,
) -> Result<Option<Vec<[f64; 2]>>> {
    let times = band.samples;
    let Some(strips) = Strips::for_isotonic(ranked, Aim::Tails)?.filter(|_| times > 0) else {
        return Ok(None);
    };
    // One fit after another. Filling so much memory beforehand could not be interrupted.
    let mut fitted = memory::with_capacity(rows.len() * times)?;
    let strip_of =
        memory::collect(rows.iter().map(|&row| strips.ends.partition_point(|&end| end <= row)))?;
    let mut pools = Vec::new();
    for _ in 0..times {
        runner.check()?;
        let drawn = strips.draw_totals(random).zip(1..);
        pool(drawn.map(|([total, mass], end)| Pool { total, mass, end }), &mut pools)?;
        let mut pool = 0;
        for &strip in &strip_of {
            pool += pools[pool..].iter().take_while(|pool| pool.end <= strip).count();
            fitted.push(pools[pool].mean());
        }
    }
    let outside = (((times + 1) as f64 * (1.0 - band.level) / 2.0).round() as usize).max(1) - 1;
    let quantiles = runner.each(0..rows.len(), |k| {
        let mut values = memory::collect(fitted[k..].iter().step_by(rows.len()).copied())?;
        let ranks = [0, outside, times / 2, times - 1 - outside, times - 1];
        Ok(ranks.map(|k| *values.select_nth_unstable_by(k, f64::total_cmp).1))
    })?;
    if band.simultaneous {
        return widened(&fitted, &quantiles, band.level).map(Some);
    }
    memory::collect(quantiles.iter().map(|&[_, low, _, high, _]| [low, high])).map(Some)
}

/// The pointwise band, stretched about its median until it holds the share `level` of the whole
/// simulated fits (the directional quantile envelope of Myllymäki and others, 2017).
fn widened(fitted: &[f64], quantiles: &[[f64; 5]], level: f64) -> Result<Vec<[f64; 2]>> {
    let times = fitted.len() / quantiles.len();
    // Where the fit is mostly one value, its quantiles coincide but its extremes do not.
    let reaches = |&[least, low, median, high, most]: &[f64; 5]| {
        (
            median,
            (median - low).max((median - least) / 2.0),
            (high - median).max((most - median) / 2.0),
        )
    };
    let mut stretches = memory::filled(1.0, times)?;
    for (stretch, fit) in stretches.iter_mut().zip(fitted.chunks(quantiles.len())) {
        for (value, (median, down, up)) in fit.iter().zip(quantiles.iter().map(reaches)) {
            *stretch = f64::max(*stretch, ((median - value) / down).max((value - median) / up));
        }
    }
    let rank = (((times + 1) as f64 * level).ceil() as usize).clamp(1, times) - 1;
    // The samples also set the band's shape, so a new one strays a little further.
    let stretch =
        *stretches.select_nth_unstable_by(rank, f64::total_cmp).1 * (1.0 + 20.0 / times as f64);
    let band =
        |(median, down, up): (f64, f64, f64)| [median - stretch * down, median + stretch * up];
    memory::collect(quantiles.iter().map(reaches).map(band))
}

#[cfg(test)]
mod tests;
