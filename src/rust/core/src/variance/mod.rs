//! Variances from each case's influence on an estimate, under weights, clusters or a survey.

mod covariance;
mod linearize;

pub use covariance::{products, Covariance};
pub use linearize::{Linearizer, Shares, Term};
