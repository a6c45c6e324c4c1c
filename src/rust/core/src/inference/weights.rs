//! What unequal weights do to a variance.
//!
//! A sample whose heavy cases happened to have no event, or no large value, looks far too precise.
//! Where the weights say nothing of the outcome, the light cases show what the heavy ones lack, and
//! Kish's size is the true one. Where they do, as exposures and case-control weights do, Kish's can be
//! many times too small.

use crate::moments::{Moments, Paired, Spread};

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
