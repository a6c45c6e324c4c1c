//! Imagined samples side by side, each in a lane of a vector, for the means of statistics.
//!
//! They are the points of a randomly shifted lattice (Korobov's). Each sample alone has the right
//! law, but among them every strip, and every pair of strips near each other, shows its outcomes
//! evenly. A few hundred are then as good as a thousand or more independent ones.

use rand::Rng;

use super::Strips;
use crate::inference::total::{fixed_random, likely_counts, Random, Total};
use crate::runner::vectorized;
use crate::{memory, Result};

pub const LANES: usize = 32;
/// One value of each sample in a batch.
pub type Lanes = [f32; LANES];

const POINTS: u64 = 257;
/// No low power of it is a ratio of small numbers, modulo the points.
const MULTIPLIER: u64 = 65;
/// The batches in one shift of the lattice.
pub const ROUND: usize = POINTS as usize / LANES;

#[inline(always)]
pub fn lanes<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; LANES] {
    let mut all = [T::default(); LANES];
    for (k, own) in all.iter_mut().enumerate() {
        *own = value(k);
    }
    all
}

/// Multiplies a matrix of `weights`, given row by row, with the `values`.
#[inline(always)]
pub fn combine_each(weights: &[f32], values: &[Lanes], sums: &mut [Lanes]) {
    for (out, weights) in sums.iter_mut().zip(weights.chunks(values.len())) {
        let mut sum = [0.0; LANES];
        for (weight, values) in weights.iter().zip(values) {
            sum = lanes(|k| sum[k] + weight * values[k]);
        }
        *out = sum;
    }
}

/// How a strip's gap follows from a uniform integer.
enum Quantiles {
    /// It rises from the `least` by one `step` at each cut.
    Counts { least: f32, step: f32, cuts: std::ops::Range<usize> },
    /// The gamma law, or at a `lean` of zero the normal (Wilson and Hilferty).
    Cubed { sd: f32, lean: f32 },
    /// Too skewed for that, and so drawn one sample at a time.
    Unknown,
}

pub struct Batches<'a> {
    strips: &'a Strips,
    quantiles: Vec<Quantiles>,
    cuts: Vec<i32>,
    /// Each strip's place in the next sample, and its stride from one sample to the next.
    places: Vec<[i32; 2]>,
    random: Random,
    drawn: usize,
    /// What the gaps are multiples of, which keeps numbers within single precision. It is 1 for events.
    pub unit: f64,
}

impl Strips {
    /// The standard deviation of each strip's mean outcome, and its third cumulant over its second.
    pub fn spreads(&self) -> impl Iterator<Item = [f64; 2]> + '_ {
        self.imagined.totals.iter().map(|(total, size)| total.spread().map(|own| own / size))
    }
}

impl<'a> Batches<'a> {
    pub fn new(strips: &'a Strips, is_real: bool) -> Result<Self> {
        let widest = strips.spreads().map(|[sd, _]| sd).fold(0.0, f64::max);
        let unit = if is_real && widest > 0.0 { widest } else { 1.0 };
        let (mut quantiles, mut cuts) = (memory::with_capacity(strips.len())?, Vec::new());
        for (&(total, size), p) in strips.imagined.totals.iter().zip(&strips.predictions) {
            let mut counted = |counts: &[(f64, f64)]| {
                let (start, mut least, mut below) = (cuts.len(), counts[0].0, 0.0);
                for (_, chance) in &counts[..counts.len() - 1] {
                    below += chance;
                    if below < 1e-9 {
                        least += 1.0;
                    } else if below < 1.0 - 1e-9 {
                        memory::push(&mut cuts, ((below - 0.5) * 2f64.powi(32)) as i32)?;
                    }
                }
                let (least, step) = ((least / size - p) / unit, 1.0 / size / unit);
                let cuts = start..cuts.len();
                Ok(Quantiles::Counts { least: least as f32, step: step as f32, cuts }) as Result<_>
            };
            let [sd, skew] = total.spread();
            quantiles.push(match total {
                Total::Bernoulli(chance) => counted(&[(0.0, 1.0 - chance), (1.0, chance)])?,
                Total::Binomial { trials, chance, .. } => counted(&likely_counts(trials, chance))?,
                Total::Claims { .. } => Quantiles::Unknown,
                _ if skew.abs() > 2.0 * sd => Quantiles::Unknown,
                _ => Quantiles::Cubed {
                    sd: (sd / size / unit) as f32,
                    lean: if sd > 0.0 { (skew / sd / 6.0) as f32 } else { 0.0 },
                },
            });
        }
        let powers = std::iter::successors(Some(1), |power| Some(power * MULTIPLIER % POINTS));
        // The first two would bunch the samples of a batch together.
        let places =
            powers.skip(2).take(strips.len()).map(|power| [0, ((power << 32) / POINTS) as i32]);
        let places = memory::collect(places)?;
        Ok(Batches { strips, quantiles, cuts, places, random: fixed_random(), drawn: 0, unit })
    }

    /// Whether the lattice gives every strip's outcomes.
    pub fn are_even(&self) -> bool {
        !self.quantiles.iter().any(|own| matches!(own, Quantiles::Unknown))
    }

    /// Writes each strip's mean outcome less its prediction, in the next batch.
    pub fn draw(&mut self, gaps: &mut [Lanes]) {
        if self.drawn % ROUND == 0 {
            self.places.iter_mut().for_each(|[place, _]| *place = self.random.random());
        }
        self.drawn += 1;
        vectorized(
            #[inline(always)]
            || {
                for (strip, gaps) in gaps.iter_mut().enumerate() {
                    let [first, stride] = self.places[strip];
                    let place = |k: usize| first.wrapping_add(stride.wrapping_mul(k as i32));
                    self.places[strip][0] = first.wrapping_add(stride.wrapping_mul(LANES as i32));
                    *gaps = self.gaps_at(strip, lanes(place));
                }
            },
        );
    }

    #[inline(always)]
    fn gaps_at(&mut self, strip: usize, places: [i32; LANES]) -> Lanes {
        match self.quantiles[strip] {
            Quantiles::Counts { least, step, ref cuts } => {
                let mut steps = [0; LANES];
                for &cut in &self.cuts[cuts.clone()] {
                    // Left in sight, the loop over the cuts would be the one that is vectorized.
                    let cut = std::hint::black_box(cut);
                    steps = lanes(|k| steps[k] + i32::from(places[k] > cut));
                }
                lanes(|k| least + step * steps[k] as f32)
            }
            Quantiles::Cubed { sd, lean } => lanes(
                #[inline(always)]
                |k| {
                    let z = normal_quantile(places[k]) - lean;
                    sd * z * (1.0 + lean * z * (1.0 + lean * z * (1.0 / 3.0)))
                },
            ),
            Quantiles::Unknown => {
                let (total, size) = self.strips.imagined.totals[strip];
                let p = self.strips.predictions[strip];
                [(); LANES].map(|()| ((total.draw(&mut self.random) / size - p) / self.unit) as f32)
            }
        }
    }
}

/// A mix of two of Tukey's lambda laws, with the normal's first four moments. Its chances are
/// within 0.001 of the normal's.
#[inline(always)]
fn normal_quantile(place: i32) -> f32 {
    let off_centre = place as f32 * 0.5f32.powi(32);
    let (low, high) = ((0.5 + off_centre).sqrt().sqrt(), (0.5 - off_centre).sqrt().sqrt());
    4.898_994 * (low.sqrt() - high.sqrt()) + 0.290_824 * (low - high)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::Imagined;

    #[test]
    fn gaps_have_the_cumulants_of_their_laws() {
        let laws = [
            (Total::of_events(1.0, 0.1), 0.1),
            (Total::of_events(40.0, 0.3), 12.0),
            (Total::of_events(500.0, 0.99), 495.0),
            (Total::of_events(1e12, 0.5), 5e11),
            (Total::of_numbers(3.0, 4.0, 3.0), 3.0),
            (Total::of_numbers(3.0, 4.0, -3.0), 3.0),
            (Total::of_numbers(3.0, 4.0, 5.0), 3.0),
        ];
        let totals = laws.iter().map(|&(total, _)| (total, 2.0)).collect();
        let strips = Strips {
            predictions: laws.iter().map(|(_, mean)| mean / 2.0).collect(),
            ends: (1..=laws.len()).collect(),
            imagined: Imagined { totals, ..Imagined::default() },
            ..Strips::default()
        };
        let (mut batches, mut gaps) = (Batches::new(&strips, true).unwrap(), [[0.0; LANES]; 7]);
        let (mut moments, times) = ([[0.0; 3]; 7], 400 * ROUND);
        for _ in 0..times {
            batches.draw(&mut gaps);
            for ((moments, gaps), [sd, _]) in moments.iter_mut().zip(gaps).zip(strips.spreads()) {
                for z in gaps.map(|gap| f64::from(gap) * batches.unit / sd) {
                    let powers = [z, z * z, z * z * z].map(|x| x / (times * LANES) as f64);
                    *moments = crate::math::plus(*moments, powers);
                }
            }
        }
        for (found, [sd, skew]) in moments.iter().zip(strips.spreads()) {
            let errors = [found[0] / 0.01, (found[1] - 1.0) / 0.03, (found[2] - skew / sd) / 0.2];
            assert!(errors.iter().all(|error| error.abs() < 1.0), "{found:?}, {}", skew / sd);
        }
    }
}
