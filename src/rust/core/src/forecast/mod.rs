//! Forecasts of a distribution, as quantiles or as draws: how often the outcome is below each
//! quantile, and inside each central interval.

mod checks;
mod draws;

mod table;

pub use checks::{Check, Forecast, Source, Values as CheckedValues};
pub use draws::{summarise_draws, summary_len};
pub use table::{tabulate, CheckedBin, Share};
