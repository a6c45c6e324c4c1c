//! The statistics of calibins. This crate knows nothing of R.
//!
//! A [`data::Study`] holds the caller's columns. From each of its samples:
//!
//! - [`binning`] makes mergeable [`moments`], which [`table`] turns into the bin table;
//! - one sort makes [`ranked`] cases, for [`curve`], [`metrics`] and [`compare`];
//! - [`fit`] and [`survival`] hold the solvers that those and [`recalibrate`] share;
//! - [`design`] gives each estimate its precision, from which it gets the [`law`] of its interval.

#![forbid(unsafe_code)]

pub mod binning;
pub mod calibrated;
pub mod compare;
pub mod curve;
pub mod data;
pub mod design;
mod failure;
pub mod fit;
pub mod law;
mod math;
pub mod memory;
pub mod metrics;
pub mod model;
pub mod moments;
pub mod observed;
pub mod ranked;
pub mod recalibrate;
pub mod runner;
mod scale;
pub mod sort;
pub mod survival;
pub mod table;

pub use failure::{Attempt, Failure, Reason, Result};
pub use runner::Runner;
