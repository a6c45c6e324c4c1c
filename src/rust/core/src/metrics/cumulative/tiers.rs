//! The running sum from a database's sums. It is known at the end of each tier.

use std::ops::Range;

use super::drift::Reading;
use super::path::Path;
use super::track::Track;
use super::walk::{Totals, Walk};
use crate::data::{Cases, Fields};
use crate::failure::Attempt;
use crate::inference::weights::Weighting;
use crate::math::plus;
use crate::metrics::Sums;
use crate::moments::{Moments, Paired};
use crate::ranked::Sorted;
use crate::strips::Strips;
use crate::table::Setting;
use crate::{memory, Result, Runner};

/// A tier's sums over its cases, of weight w and residual r. Those that its design does not need
/// are zero.
#[derive(Clone, Copy, Default)]
pub struct StepSums {
    /// Σ w r, and the same over the positive residuals.
    pub sum: f64,
    pub rise: f64,
    /// Σ (w r)², or Σ p (1 − p) for unweighted events; and the sum of each row's to the power 3/2.
    pub variance: f64,
    pub roughness: f64,
    /// For unweighted events, Σ p².
    pub expected_square: f64,
    /// For weighted events, Σ w p (1 − p) times w, times 1 − p and times p.
    pub implied: [f64; 3],
    /// As in `Totals`.
    pub cubes: f64,
    pub weights: [f64; 3],
    pub powers: [f64; 2],
    /// For numbers, the cases whose outcome is negative and positive.
    pub signs: [f64; 2],
}

/// One task's tiers, in order.
#[derive(Clone, Copy)]
pub struct Steps<'a> {
    pub moments: &'a [Moments],
    pub sums: &'a [StepSums],
}

pub struct Tiers<'a> {
    pub steps: Steps<'a>,
    task: &'a Sums<'a>,
}

impl<'a> Tiers<'a> {
    pub fn new(task: &'a Sums) -> Self {
        Tiers { steps: task.steps.expect("summed"), task }
    }

    /// Whether the sum takes several steps within a tier.
    pub fn is_mixed(&self, tier: usize) -> bool {
        self.steps.moments[tier].min < self.steps.moments[tier].max
    }

    /// The cases whose outcome is negative, zero and positive.
    fn signs(&self) -> [f64; 3] {
        let [negative, positive] = self.steps.sums.iter().map(|own| own.signs).fold([0.0; 2], plus);
        [negative, self.total_count() - negative - positive, positive]
    }
}

impl Track for Tiers<'_> {
    fn setting(&self) -> Setting {
        self.task.setting
    }

    fn total_count(&self) -> f64 {
        self.steps.moments.iter().map(|tier| tier.n).sum()
    }

    fn total_mass(&self) -> f64 {
        self.steps.moments.iter().map(|tier| tier.weight).sum()
    }

    fn unfollowed(&self) -> f64 {
        0.0
    }

    fn check_followed(&self) -> Attempt<()> {
        Ok(())
    }

    fn weighting_moments(&self) -> Moments {
        let [negative, _, positive] = self.signs();
        let all = self.task.weighting.expect("summed");
        Moments { events: Paired::of_events(negative + positive, all.outcome.sum), ..all }
    }

    fn extent(&self) -> [f64; 2] {
        let all = self.steps.moments;
        [all[0].min, all[all.len() - 1].max]
    }

    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.steps.sums.len()).map(|tier| tier..tier + 1)
    }

    fn count(&self, tier: usize) -> f64 {
        self.steps.moments[tier].n
    }

    fn expected(&self, tier: usize) -> [f64; 2] {
        [self.steps.moments[tier].expected, self.steps.sums[tier].expected_square]
    }

    fn square(&self, tier: usize) -> f64 {
        self.steps.sums[tier].variance
    }

    fn walk(&self) -> Walk {
        let (mut all, weighting) = (Totals::default(), self.task.weighting());
        for (tier, own) in self.steps.sums.iter().enumerate() {
            all.squares += own.variance;
            // Ties within a tier are not seen. That can only widen the band.
            all.roughness += if self.is_mixed(tier) {
                own.roughness
            } else {
                own.variance * own.variance.sqrt()
            };
            all.cubes += own.cubes;
            all.implied += match weighting {
                Weighting::ByOutcome(typical) => {
                    own.implied[1] * typical.event + own.implied[2] * typical.non_event
                }
                _ => own.implied[0],
            };
            (all.weights, all.powers) =
                (plus(all.weights, own.weights), plus(all.powers, own.powers));
        }
        let path = Path::new(self.steps.sums.iter().map(|own| own.sum));
        Walk::new(path, all, self.setting().outcome, weighting)
    }

    fn readings(&self) -> impl Iterator<Item = Reading> {
        let Steps { moments, sums } = self.steps;
        let mut last = Reading { is_known: true, ..Reading::default() };
        moments.iter().zip(sums).enumerate().map(move |(tier, (own, sums))| {
            last.cases += own.n;
            last.mass += own.weight;
            last.sum += sums.sum;
            (last.place, last.next) =
                (own.max, moments.get(tier + 1).map_or(own.max, |next| next.min));
            last
        })
    }

    fn strips(&self, count: usize) -> Result<Option<Strips>> {
        let tiers = self.steps.moments;
        let column =
            |of: fn(&Moments) -> f64| memory::collect(tiers.iter().map(of)).map(Into::into);
        let fields = Fields {
            count: Some(column(|tier| tier.n)?),
            weight: Some(column(|tier| tier.weight / tier.n)?),
            ..Fields::new(column(|tier| (tier.expected / tier.weight).clamp(tier.min, tier.max))?)
        };
        let pooled = Sorted::new(&Cases::new(self.setting().outcome, fields), Runner::SERIAL)?;
        let pooled = pooled.into_ranked(Runner::SERIAL)?;
        Strips::of_tiers((&pooled, tiers), count, self.task.weighting(), self.signs())
    }
}
