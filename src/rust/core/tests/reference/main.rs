//! The core's numbers against references that do not come from it.
//!
//! `tools/core-fixtures/write.R` writes `fixtures/`. A line there names a scenario, a subject and a
//! field, and gives a relative tolerance and the values.

mod by_hand;
mod decisions;
mod equivalences;
mod fixture;
mod found;
mod guards;
mod jobs;
mod p_values;
mod references;
mod refusals;
mod scenario;
mod simulated;
mod sums;
