//! Time-to-event outcomes, judged at a horizon.

pub mod censoring;
mod condensed;
pub mod cox;
mod follow_up;
pub mod pairs;
mod strata;
mod timeline;

pub use condensed::{condense, PackedExit};
pub use follow_up::FollowUp;
pub use timeline::events_by;

/// 0 for censored, or one of the two below.
type Status = u8;
const EVENT: Status = 1;
const COMPETING: Status = 2;

/// 1 if the status is the `wanted` one, and else 0. A table keeps the compiler from a branch, which
/// could not be predicted.
#[inline(always)]
fn indicator(status: Status, wanted: Status) -> f64 {
    static IS_ZERO: [f64; 4] = [1.0, 0.0, 0.0, 0.0];
    IS_ZERO[usize::from(status ^ wanted) % 4]
}
