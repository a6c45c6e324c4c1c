//! The statistics of calibins. This crate knows nothing of R.
//!
//! A [`data::Study`] holds the caller's columns. From each of its samples:
//!
//! - [`binning`] makes mergeable [`moments`], which [`table`] turns into the bin table;
//! - one sort makes [`ranked`] cases, for [`curve`], [`metrics`] and [`bootstrap`];
//! - [`fit`] and [`survival`] hold the solvers that those and [`recalibrate`] share.

#![forbid(unsafe_code)]

pub mod binning;
pub mod bootstrap;
pub mod calibrated;
pub mod curve;
pub mod data;
mod failure;
pub mod fit;
mod math;
pub mod memory;
pub mod metrics;
pub mod moments;
pub mod ranked;
pub mod recalibrate;
pub mod runner;
mod scale;
pub mod sort;
pub mod survival;
pub mod table;
mod variance;

pub use failure::{Attempt, Failure, Reason, Result};
pub use runner::Runner;
