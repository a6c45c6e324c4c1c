//! Why a whole call stops. The caller words the message.

use std::collections::TryReserveError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Interrupted,
    OutOfMemory,
    /// The survey's design gave no variance.
    Survey,
    /// Unread columns are not plain events. It never leaves the core.
    NotEvents,
    /// The values from `min` to `max` do not all lie within the edges of rule number `rule`.
    OutsideEdges {
        rule: usize,
        min: f64,
        max: f64,
    },
}

pub type Result<T> = std::result::Result<T, Failure>;

impl From<TryReserveError> for Failure {
    fn from(_: TryReserveError) -> Self {
        Failure::OutOfMemory
    }
}

/// Why one statistic has no value. The rest of the call goes on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    TooFewCases,
    /// No events, or nothing else.
    OneOutcome,
    ConstantPredictions,
    /// The predictions take too few values to tell the fit's terms apart.
    Collinear,
    /// The likelihood has no maximum.
    Separation,
    /// Follow-up ends, censored, before the horizon.
    ShortFollowUp,
    /// Higher predictions go with fewer events.
    Backwards,
    AbsentClass,
    /// Too few to estimate a variance from the residuals.
    TooFewEvents,
    TooFewBins,
    /// Nearly all predictions are exactly 0 or 1, which a fit leaves out.
    CertainPredictions,
    /// The predictions sum to zero.
    NothingExpected,
    /// What happened had been given no chance.
    ImpossibleOutcome,
    /// A bin of several cases lies within one cluster.
    UnknownError,
    /// Every prediction is on the other side of the threshold.
    OneDecision,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Reason::TooFewCases => "too_few_cases",
            Reason::OneOutcome => "one_outcome",
            Reason::ConstantPredictions => "constant_predictions",
            Reason::Collinear => "collinear",
            Reason::Separation => "separation",
            Reason::ShortFollowUp => "short_follow_up",
            Reason::Backwards => "backwards",
            Reason::AbsentClass => "absent_class",
            Reason::TooFewEvents => "too_few_events",
            Reason::CertainPredictions => "certain_predictions",
            Reason::TooFewBins => "too_few_bins",
            Reason::NothingExpected => "nothing_expected",
            Reason::ImpossibleOutcome => "impossible_outcome",
            Reason::UnknownError => "unknown_error",
            Reason::OneDecision => "one_decision",
        }
    }
}

pub type Attempt<T> = std::result::Result<T, Reason>;

/// The value of an [`Attempt`], or an early return of its reason from a `Result<Attempt<_>>`.
macro_rules! attempt {
    ($attempt:expr) => {
        match $attempt {
            Ok(value) => value,
            Err(reason) => return Ok(Err(reason)),
        }
    };
}
pub(crate) use attempt;

/// With fewer cases than this, nothing is fitted or tested.
pub const FEWEST_CASES: f64 = 5.0;

pub fn require(condition: bool, reason: Reason) -> Attempt<()> {
    condition.then_some(()).ok_or(reason)
}
