//! The intercept and the line from what a database sums.
//!
//! A first scan sums narrow cells of the predictions, which are enough to say whether there is a fit,
//! and to come close to it. Each later scan evaluates the likelihood at one point. Newton's method is
//! run afresh on the scans so far, until it asks for a point that they do not have.

use ndarray::{array, Array1};

use super::errors::Guard;
use super::stretches::Stretches;
use super::{check_range, check_size};
use crate::failure::{attempt, Attempt, Reason};
use crate::fit::basis::Basis;
use crate::fit::glm::Points;
use crate::fit::newton::{self, Evaluation};
use crate::fit::Fit;
use crate::inference::weights::Weighting;
use crate::inference::{Design, Link, Precision, TermSums};
use crate::moments::Moments;
use crate::outcome::Outcome;
use crate::{math, memory, Failure, Result, Runner};

/// After a step this small the coefficients are exact, and their errors right to as many digits.
const TOLERANCE: f64 = 1e-8;

/// Cases with like predictions, whose outcomes are all zero or all not.
pub struct FitCell {
    pub cases: f64,
    pub mass: f64,
    /// Of the predictions, on the scale of the link.
    pub range: (f64, f64),
    pub mean: f64,
    pub mean_outcome: f64,
    pub is_event: bool,
    /// Where the predictions are exactly 0 or 1, whether the outcomes were impossible.
    pub is_refuted: Option<bool>,
}

/// What one combination's error needs, over some of the cases. A case has the sampling weight w, the
/// mass m, the leverage l, the residual r, the information v and the fitted mean f.
pub struct LeverageSums {
    /// As `Linearizer` has them, for the influence l r and the share v l².
    pub powers: [f64; 5],
    pub weights: [f64; 6],
    /// For events, Σ m v l² times w and times f.
    pub expected: [f64; 2],
    /// For numbers, as `Stretches::summed_cumulants` takes them.
    pub squares: [f64; 2],
    pub cubes: [f64; 3],
    pub stretch: usize,
    pub is_heavy: bool,
}

/// All that has been summed for one task.
#[derive(Default)]
pub struct FitSums {
    pub cells: Vec<FitCell>,
    /// For the intercept alone and for the line, each scan's log-likelihood, its gradient, and the
    /// lower triangle of its information.
    pub scans: [Vec<[f64; 6]>; 2],
    /// Only for numbers: each tenth of the cases, or fewer if they are tied.
    pub stretches: Vec<Moments>,
    /// For each of [`Target::ALL`], once the fits are done.
    pub leverages: [Vec<LeverageSums>; 3],
}

/// A combination of a fit's coefficients that is reported.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Intercept,
    Slope,
    JointIntercept,
}

impl Target {
    pub const ALL: [Target; 3] = [Target::Intercept, Target::Slope, Target::JointIntercept];

    pub fn name(self) -> &'static str {
        ["intercept", "slope", "joint_intercept"][self as usize]
    }

    /// Whether it belongs to the line, and not to the intercept alone.
    pub fn is_of_line(self) -> bool {
        self != Target::Intercept
    }

    pub fn contrast(self, fit: &Fit) -> Array1<f64> {
        match self {
            Target::Intercept => array![1.0],
            Target::Slope => fit.slope_contrast(),
            Target::JointIntercept => fit.basis.row(0.0),
        }
    }
}

/// A fit, or only the point at which the likelihood is wanted next.
pub struct Progress {
    pub fit: Fit,
    pub is_done: bool,
}

impl FitSums {
    fn fitted_cells(&self) -> impl Iterator<Item = &FitCell> {
        self.cells.iter().filter(|cell| cell.is_refuted.is_none())
    }

    fn cases(&self, is_counted: impl Fn(&FitCell) -> bool) -> f64 {
        self.cells.iter().filter(|cell| is_counted(cell)).map(|cell| cell.cases).sum()
    }

    /// As `Observed::certain`.
    pub fn certain(&self) -> [f64; 2] {
        [self.cases(|cell| cell.is_refuted.is_some()), self.cases(|c| c.is_refuted == Some(true))]
    }

    /// The fit to the two ends of every cell, which share its mass so as to keep its mean. They are
    /// separated just when the cases are.
    fn start(&self, outcome: Outcome, is_line: bool, runner: Runner) -> Result<Attempt<Fit>> {
        let [others, events] = [false, true]
            .map(|kind| self.cases(|cell| cell.is_refuted.is_none() && cell.is_event == kind));
        let informative = if outcome.is_real() { events } else { events.min(others) };
        attempt!(check_size(self.cases(|_| true), events + others, informative));
        let (mut x, mut y, mut mass) = (Vec::new(), Vec::new(), Vec::new());
        for &FitCell { range: (low, high), mean, mean_outcome, mass: own, .. } in
            self.fitted_cells()
        {
            let share = if high > low { (mean - low) / (high - low) } else { 0.5 };
            let share = share.clamp(1e-9, 1.0 - 1e-9);
            memory::append(&mut x, &[low, high])?;
            memory::append(&mut y, &[mean_outcome; 2])?;
            memory::append(&mut mass, &[own * (1.0 - share), own * share])?;
        }
        let (link, mut basis) = (outcome.link(), Basis::Offset);
        if is_line {
            attempt!(check_range(link, math::range(&x)));
            basis = attempt!(Basis::line(x.iter().copied()).ok_or(Reason::ConstantPredictions));
        }
        Points { link, x: &x, y: &y, mass: Some(&mass), held_out: None }.fit(basis, runner)
    }

    pub fn progress(
        &self,
        outcome: Outcome,
        is_line: bool,
        runner: Runner,
    ) -> Result<Attempt<Progress>> {
        let start = attempt!(self.start(outcome, is_line, runner)?);
        let (mut scans, mut wanted) = (self.scans[usize::from(is_line)].iter(), Vec::new());
        let mut evaluate = |point: &[f64]| {
            wanted = point.to_vec();
            let &[value, first, second, own, cross, last] =
                scans.next().ok_or(Failure::Interrupted)?;
            Ok(if is_line {
                let information = array![[own, cross], [cross, last]];
                Evaluation { value, gradient: array![first, second], information }
            } else {
                Evaluation { value, gradient: array![first], information: array![[own]] }
            })
        };
        let point = start.coefficients.clone();
        let found = match start.link {
            Link::Identity => newton::step(point, &mut evaluate),
            _ => newton::maximize(point, TOLERANCE, &mut evaluate),
        };
        let Ok(found) = found else {
            let fit = Fit { coefficients: wanted.into(), ..start };
            return Ok(Ok(Progress { fit, is_done: false }));
        };
        let maximum = attempt!(found);
        let (coefficients, covariance) = (maximum.point, maximum.information.inverse());
        let fit = Fit { coefficients, covariance, log_likelihood: maximum.value, ..start };
        Ok(Ok(Progress { fit, is_done: true }))
    }

    pub fn near(&self) -> Result<Option<Stretches>> {
        let ends = memory::filled(0, self.stretches.len())?;
        (!ends.is_empty()).then(|| Stretches::of_moments(&self.stretches, &ends)).transpose()
    }

    /// What `Errors` finds from the rows.
    pub fn precision(
        &self,
        (fit, target): (&Fit, Target),
        (outcome, design): (Outcome, Design),
        weighting: Weighting,
    ) -> Result<Precision> {
        let of_likelihood = fit.contrast(target.contrast(fit).view()).1;
        if outcome.is_binomial(design) {
            return Ok(Precision::of_likelihood(of_likelihood));
        }
        let (near, mut powers, mut weights) = (self.near()?, [0.0; 5], [0.0; 6]);
        let mut cumulants = [0.0; 2];
        for part in &self.leverages[target as usize] {
            (powers, weights) =
                (math::plus(powers, part.powers), math::plus(weights, part.weights));
            let more = match (&near, weighting) {
                (Some(near), _) => {
                    near.summed_cumulants(part.stretch, part.is_heavy, &part.squares, &part.cubes)
                }
                (None, Weighting::ByOutcome(typical)) => {
                    let [all, of_events] = [part.powers[2], part.expected[1]];
                    [all * typical.at(if all > 0.0 { of_events / all } else { 0.0 }), 0.0]
                }
                (None, _) => [part.expected[0], 0.0],
            };
            cumulants = math::plus(cumulants, more);
        }
        let guard = Guard {
            design,
            outcome,
            of_likelihood,
            weighting,
            heaviness: near.map(|near| near.heaviness),
            lacks_survivors: false,
        };
        let found = Precision::of_cases(&TermSums::new(powers, weights), weights[0]);
        Ok(guard.apply(found, powers[0], cumulants))
    }
}
