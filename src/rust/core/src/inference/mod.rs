//! How precise an estimate is, and how it is distributed. Nothing here reads a row.
//!
//! Every estimate is, to first order, a weighted total of each case's *influence*. The design gives
//! that total's textbook variance. That variance is itself an estimate, and is too small just when
//! the estimate is far off: when the sample lacks its large values, its heavy events or its odd
//! cluster. [`Precision`] carries what is needed to allow for that.

mod design;
pub mod law;
mod link;
pub mod neighbours;
mod precision;
mod steps;
#[cfg(test)]
mod tests;
pub mod total;
mod trend;
pub mod weights;

pub use design::{Design, Structure};
pub use link::Link;
pub use precision::{
    bessel, effective_df, effective_size, larger_skew, lone_skew, material_skew, ramp, skew_of_few,
    Precision, TermSums,
};
pub use steps::{Beta, Steps};
