//! Time-to-event outcomes, judged at a horizon.

pub mod censoring;
pub mod cox;
mod follow_up;
mod steps;
mod strata;

pub use follow_up::{FollowUp, Followed};
pub use steps::{Beta, Steps};

/// 0 for censored, or one of the two below.
type Status = u8;
const EVENT: Status = 1;
const COMPETING: Status = 2;
