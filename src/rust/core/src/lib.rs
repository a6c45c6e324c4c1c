//! The statistics of calibins. This crate knows nothing of R.
//!
//! A [`Study`] holds the caller's columns, and there is one function for each job on it: [`bins`],
//! [`curves`], [`statistics`], [`comparisons`] and [`fit_repairs`]. A database sends sums in place of
//! rows, to [`summed_bins`] and [`summed_statistics`]. An estimate comes with its [`Law`], whose
//! quantiles the caller looks up, or with the [`Reason`] why there is none.
//!
//! ```
//! use calibins_core::{bins, Column, Fields, Outcome, Rule, Runner, Sample, Study};
//!
//! let outcome = Some(Column::Integers(&[0, 1, 1, 1]));
//! let columns = Fields { outcome, ..Fields::new(Column::Doubles(&[0.1, 0.3, 0.6, 0.8])) };
//! let study = Study { series: vec![Sample::new(Outcome::EVENTS, columns)], groups: None };
//! let rates = bins(&study, &[Rule::quantiles(2)], Runner::SERIAL, |rates: &mut Vec<f64>, table| {
//!     rates.extend(table.rows.iter().map(|row| row.observed));
//!     Ok(())
//! });
//! assert_eq!(rates.unwrap().concat(), [0.5, 1.0]);
//! ```

#![forbid(unsafe_code)]

mod benefit;
mod binning;
mod compare;
mod curve;
mod data;
mod distribution;
mod failure;
mod fit;
mod forecast;
mod inference;
mod jobs;
mod math;
pub mod memory;
mod metrics;
mod model;
mod moments;
mod network;
mod observed;
mod outcome;
mod ranked;
mod recalibrate;
mod runner;
mod scale;
mod segments;
mod sensitivity;
mod sort;
mod strips;
mod summed;
mod survival;
mod table;
mod tasks;
mod variance;
mod verdict;

pub use benefit::{of_tallies as summed_decision_curve, Benefit, DecisionCurve, Tally, Thresholds};
pub use binning::merge::mark_straddling;
pub use binning::{Closed, Count, Method as Cutting, Rule, Ties};
pub use compare::Comparison;
pub use curve::{Band, Curve, CurveRequest, Point, Smoother};
pub use data::top_label::Losses;
pub use data::{
    Answer, Column, Fields, Gaps, Grouping, Operation, Question, Sample, Study, Survey, Task,
    MISSING_INTEGER,
};
pub use distribution::Bar;
pub use failure::{Attempt, Failure, Reason, Result};
pub use forecast::{
    summarise_draws, summary_len, Check, CheckedBin, CheckedValues, Forecast, Share, Source,
};
pub use inference::law::{Bounds, Law, OfRate, Scale};
pub use inference::{Beta, Design, Link, Structure};
pub use jobs::{
    assign_bins, bins, bins_and_bars, comparisons, cumulative_curves, curves, decision_curves,
    forecast_bins, profile_and_bin, resample, segments, statistics, verdict_bins, Extent,
};
pub use metrics::binned::{total_bins, ShownBin, Totals};
pub use metrics::catalogue::{Outcomes, Record, CATALOGUE};
pub use metrics::cumulative::{
    Cumulative, CumulativeRequest, Drift, Mark, StepSums, Steps, Unsettled,
};
pub use metrics::scores::{Expected, Score, ScoreSums};
pub use metrics::{Estimate, Report, Request};
pub use model::summed::{FitCell, FitSums, LeverageSums};
pub use model::Solver;
pub use moments::{Moments, Paired, Sampling, Spread};
pub use outcome::{Amounts, BinRow, Censoring, Counts, Events, Numbers, Outcome, Survival};
pub use recalibrate::classes::Method as ClassRepair;
pub use recalibrate::scalar::Method as ScalarRepair;
pub use recalibrate::{
    adjust_prevalence, apply_repairs, fit_repairs, Change, Map, Method as Repair, Reading,
    Recalibration, RepairRequest,
};
pub use runner::Runner;
pub use segments::{
    Bound, Cell as SegmentCell, Condition, Feature, Kind as FeatureKind, Piece, Search, Segment,
    Test,
};
pub use sensitivity::{judge_stretches, Finding, Stretch, TestedBin};
pub use summed::{
    mark_unsettled, next_scan, summed_bars, summed_bins, summed_cumulative, summed_statistics,
    summed_verdict_bins, NextScan, Summed,
};
pub use table::{BinTable, Setting};
pub use verdict::Tolerance;

/// Passes over columns that are not yet a study, from which the caller decides how to read them.
pub mod scan {
    pub use crate::data::{direction, keys, logits, ordinal, profile, top_label};
}

/// For `benches/kernels.rs`, which times these against the standard library.
#[doc(hidden)]
pub mod kernels {
    pub use crate::math::{exp, ln};
    pub use crate::runner::vectorized;
    pub use crate::sort::order;
}
