//! What unequal weights do to a variance.
//!
//! A sample whose heavy cases happened to have no event, or no large value, looks far too precise.
//! Where the weights say nothing of the outcome, the light cases show what the heavy ones lack, and
//! Kish's size is the true one. Where they do, as exposures and case-control weights do, Kish's can be
//! many times too small.

use crate::moments::{Moments, Paired, Spread};
use crate::{math, memory, Result};

/// The weight that the next event, or non-event, is expected to have: Σ w² / Σ w over those seen.
#[derive(Clone, Copy, Debug)]
pub struct TypicalWeights {
    pub event: f64,
    pub non_event: f64,
}

impl TypicalWeights {
    /// An outcome that never happened is given the weight of the other.
    pub fn of(moments: &Moments) -> Self {
        let Spread { sum, cross, .. } = moments.outcome;
        let all = moments.weight_squared / moments.weight;
        let others = (moments.weight_squared - cross) / (moments.weight - sum);
        TypicalWeights {
            event: if moments.events.sum > 0.0 { cross / sum } else { all },
            non_event: if moments.events.sum < moments.n && others > 0.0 { others } else { all },
        }
    }

    pub fn alike(weight: f64) -> Self {
        TypicalWeights { event: weight, non_event: weight }
    }

    /// The variance of a weighted total of events at this rate, over that of an unweighted one.
    pub fn at(self, rate: f64) -> f64 {
        (1.0 - rate) * self.event + rate * self.non_event
    }
}

/// The weights to expect in each of some `strips` of a sample that may have been drawn by outcome.
///
/// It may have been drawn by prediction too. The non-events show how their weight changes along the
/// strips. That of the events, which may be few, is taken to follow a power of it: 0 if all events
/// were kept, and 1 if they were thinned along with the others.
pub fn typical_by_strip(strips: &[Moments]) -> Result<Vec<TypicalWeights>> {
    let parts = parts_of(strips)?;
    let power = power_of_events(&parts);
    let in_units = |part: &Part| {
        let (Spread { sum, cross, .. }, unit) = (part.moments.outcome, part.unit.powf(power));
        let square = (part.moments.weight_squared - cross) / part.unit / part.unit;
        [cross / unit / unit, sum / unit, square, non_events(&part.moments)]
    };
    let sums = parts.iter().map(in_units).fold([0.0; 4], math::plus);
    let mut all = memory::with_capacity(strips.len())?;
    for Part { strips, unit, .. } in parts {
        let (event, non_event) = (sums[0] / sums[1] * unit.powf(power), sums[2] / sums[3] * unit);
        all.extend(strips.iter().map(|strip| {
            let cross = strip.outcome.cross;
            let scale = (cross / event + (strip.weight_squared - cross) / non_event) / strip.weight;
            if scale > 0.0 && scale.is_finite() {
                TypicalWeights { event: event * scale.powf(power), non_event: non_event * scale }
            } else {
                TypicalWeights::alike(strip.weight_squared / strip.weight)
            }
        }));
    }
    Ok(all)
}

/// Neighbouring strips with enough non-events to tell their mean weight, the `unit`.
struct Part<'a> {
    strips: &'a [Moments],
    moments: Moments,
    unit: f64,
}

fn non_events(moments: &Moments) -> f64 {
    moments.n - moments.events.sum
}

fn parts_of(strips: &[Moments]) -> Result<Vec<Part<'_>>> {
    const FEWEST: f64 = 20.0;
    let (mut parts, mut moments, mut start) = (Vec::new(), Moments::default(), 0);
    let mut left: f64 = strips.iter().map(non_events).sum();
    for (strip, end) in strips.iter().zip(1..) {
        moments.merge(strip);
        left -= non_events(strip);
        if end == strips.len() || non_events(&moments).min(left) >= FEWEST {
            let unit = (moments.weight - moments.outcome.sum) / non_events(&moments);
            memory::push(&mut parts, Part { strips: &strips[start..end], moments, unit })?;
            (moments, start) = (Moments::default(), end);
        }
    }
    Ok(parts)
}

/// By least squares on the logarithms, drawn towards 1 where the units hardly vary.
fn power_of_events(parts: &[Part]) -> f64 {
    let terms = |Part { moments, unit, .. }: &Part| {
        let events = moments.events.sum;
        let (x, y) = (unit.ln(), (moments.outcome.sum / events).ln());
        [1.0, x, y, x * x, x * y].map(|term| events * term)
    };
    let seen = parts.iter().filter(|part| part.moments.events.sum > 0.0);
    let [events, x, y, square, cross] = seen.map(terms).fold([0.0; 5], math::plus);
    ((cross - x * y / events + 0.1) / (square - x * x / events + 0.1)).clamp(0.0, 1.0)
}

/// Whether, within each part, heavy cases are about as likely as light ones to have an event, and
/// their residuals are no smaller.
pub fn are_ignorable<'a>(parts: impl Iterator<Item = &'a Moments> + Clone) -> bool {
    let [events, sizes] =
        [association(parts.clone(), |part| part.events), association(parts, |part| part.sizes)];
    events.deviations().abs() <= 3.0 && sizes.log_deviations() >= -2.4
}

/// How far a weighted total is from its mean when the values are shuffled within each part (Mantel
/// 1963).
struct Association {
    excess: f64,
    mean: f64,
    variance: f64,
}

impl Association {
    fn deviations(&self) -> f64 {
        if self.excess.abs() <= 1e-9 * self.mean {
            0.0
        } else {
            self.excess / self.variance.sqrt()
        }
    }

    /// The same for a lognormal total. One of skewed terms seldom falls far short.
    fn log_deviations(&self) -> f64 {
        let spread = (self.variance / self.mean / self.mean).ln_1p();
        if self.deviations() == 0.0 {
            0.0
        } else {
            ((self.excess / self.mean).ln_1p() + spread / 2.0) / spread.sqrt()
        }
    }
}

fn association<'a>(
    parts: impl Iterator<Item = &'a Moments>,
    of: fn(&Moments) -> Paired,
) -> Association {
    let (mut excess, mut variance, mut total) = (0.0, 0.0, 0.0);
    for part in parts.filter(|part| part.n > 1.0) {
        let Paired { sum, square, weighted } = of(part);
        let [weight, weight_squared] = part.sampling_weights();
        let of_weights = (weight_squared - weight / part.n * weight).max(0.0);
        excess += weighted - sum / part.n * weight;
        variance += of_weights * (square - sum / part.n * sum).max(0.0) / (part.n - 1.0);
        total += weighted;
    }
    Association { excess, mean: total - excess, variance }
}

/// What the sampling weights have to do with the outcomes.
#[derive(Clone, Copy, Debug)]
pub enum Weighting {
    Unweighted,
    Ignorable,
    ByOutcome(TypicalWeights),
}

impl Weighting {
    pub fn of(events: &Moments) -> Self {
        if are_ignorable(std::iter::once(events)) {
            Weighting::Ignorable
        } else {
            Weighting::ByOutcome(TypicalWeights::of(events))
        }
    }

    pub fn is_ignorable(self) -> bool {
        matches!(self, Weighting::Ignorable)
    }

    /// The weights to expect of a case like one that has this weight.
    pub fn typical(self, own: f64) -> TypicalWeights {
        match self {
            Weighting::ByOutcome(typical) => typical,
            _ => TypicalWeights::alike(own),
        }
    }
}
