//! Calibration curves.

use calibins_core::calibrated::seeded_random;
use calibins_core::curve::{self, Point};
use calibins_core::metrics;
use calibins_core::ranked::Ranked;
use extendr_api::prelude::*;

use crate::read::{Input, Value};
use crate::statistics::reason_code;
use crate::threads::run;
use crate::write::{reply, stack, Table};

const COLUMNS: [&str; 13] = [
    "group",
    "series",
    "reason",
    "df",
    "predicted",
    "observed",
    "linear",
    "std_error",
    "null_low",
    "null_high",
    "units",
    "certain",
    "impossible",
];

// A task without a curve has one row, which gives the reason.
#[extendr]
fn core_curve(input: Robj, settings: Robj, threads: i32) -> Robj {
    let (input, settings) = (Input::new(&input), Value::new(&settings));
    let (smoother, seed) = (settings.smoother(), settings.get("seed").count() as u64);
    let band = (settings.get("times").count(), settings.get("level").number());
    reply(|| {
        let tables = run(threads, input.values().saturating_mul(20 + band.0), |runner| {
            input.study_of_values(runner)?.run(runner, |task, sample, out: &mut Table, runner| {
                let ranked = Ranked::new(sample, runner)?;
                if ranked.is_empty() {
                    return Ok(());
                }
                let points =
                    curve::points(&ranked, smoother, band, &mut seeded_random(seed), runner)?;
                let keys =
                    [task.group as f64 + 1.0, task.series as f64 + 1.0, reason_code(&points)];
                let [certain, impossible] = metrics::certain(&ranked.cases);
                let facts = [ranked.cases.units(), certain, impossible];
                for point in points.unwrap_or_else(|_| vec![Point::new(f64::NAN, f64::NAN)]) {
                    let values = [
                        point.df as f64,
                        point.predicted,
                        point.observed,
                        point.linear.0,
                        point.linear.1,
                    ];
                    out.push(&[&keys[..], &values, &point.null_band, &facts].concat())?;
                }
                Ok(())
            })
        })?;
        stack(tables, &COLUMNS, 4, threads)
    })
}

extendr_module! {
    mod curves;
    fn core_curve;
}
