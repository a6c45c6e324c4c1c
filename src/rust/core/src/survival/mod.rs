//! Time-to-event outcomes, judged at a horizon.

pub mod censoring;
pub mod cox;
mod follow_up;
pub mod pairs;
mod strata;
mod timeline;

pub use follow_up::FollowUp;
pub use timeline::events_by;

/// 0 for censored, or one of the two below.
type Status = u8;
const EVENT: Status = 1;
const COMPETING: Status = 2;
