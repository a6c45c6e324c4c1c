//! The statistics of calibins. This crate knows nothing of R.
//!
//! A [`data::Study`] holds the caller's columns; [`binning`] turns each of its samples into
//! mergeable [`moments`]; [`table`] turns those into estimates and standard errors.

#![forbid(unsafe_code)]

pub mod binning;
pub mod data;
mod failure;
pub mod memory;
pub mod moments;
pub mod runner;
mod scale;
pub mod sort;
pub mod survival;
pub mod table;
mod variance;

pub use failure::{Failure, Result};
pub use runner::Runner;
