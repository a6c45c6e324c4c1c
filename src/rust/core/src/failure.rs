//! Why a whole call stops. The caller words the message.

use std::collections::TryReserveError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Interrupted,
    OutOfMemory,
    /// A sample that was assumed to be clean is not.
    NotAsAssumed,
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
    TooFewCases = 1,
    /// No events, or nothing else.
    OneOutcome,
    ConstantPredictions,
    /// The likelihood has no maximum.
    Separation,
    /// Follow-up ends, censored, before the horizon.
    ShortFollowUp,
    /// Higher predictions go with fewer events.
    Backwards,
    AbsentClass,
    /// Too few to estimate a variance from the residuals.
    TooFewEvents,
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
