//! Forecasts of a distribution.

use calibins_core::{
    forecast_bins, summarise_draws, summary_len, CheckedBin, Forecast, Result, Source, Task,
};
use extendr_api::prelude::*;

use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::study::Input;
use crate::threads::run;
use crate::write::{reply, vector};

// Each row's summary in turn. Its first number is missing if the row can't be used.
#[extendr]
fn core_summarise_draws(draws: Robj, outcomes: Robj, probs: &[f64], threads: i32) -> Robj {
    let (draws, outcomes) = (Value::new(&draws).columns(), Value::new(&outcomes).column());
    let work = outcomes.len().saturating_mul(4 * draws.len());
    let summarise = |out: &mut [f64]| {
        run(threads, work, |runner| summarise_draws(&draws, outcomes, probs, out, runner))
    };
    reply(|| Ok(vector(outcomes.len() * summary_len(probs.len()), threads, summarise)?.0))
}

fn add(frame: &mut Frame, task: Task, forecast: &Forecast, row: &CheckedBin) -> Result<()> {
    let CheckedBin { check, bin, nominal, means, shares: [low, high] } = row;
    let lower = check.lower.map_or(f64::NAN, |lower| forecast.probs[lower]);
    frame.start(task)?.integer("bin", bin.number)?;
    frame.numbers([
        ("lower_prob", lower),
        ("prob", forecast.probs[check.upper]),
        ("nominal", *nominal),
    ])?;
    frame.numbers([
        ("n", bin.moments.n),
        ("weight", bin.moments.weight),
        ("along", bin.moments.mean_key()),
    ])?;
    frame.numbers([
        ("below", means.strictly),
        ("at_or_below", means.at_most),
        ("observed", row.observed()),
    ])?;
    frame.numbers([("size", means.size), ("loss", means.loss), ("crps", means.crps)])?;
    frame.numbers([("low_rate", low.rate), ("low_size", low.size), ("low_df", low.df)])?;
    frame.numbers([("high_rate", high.rate), ("high_size", high.size), ("high_df", high.df)])?;
    Ok(())
}

// A row for each task, check and bin. An interval has a `lower_prob`.
#[extendr]
fn core_forecast_bins(input: Robj, forecasts: Robj, rule: Robj) -> Robj {
    let (input, rule) = (Input::new(&input), Value::new(&rule).rule());
    let forecasts = Value::new(&forecasts).items().into_iter().map(|forecast| Forecast {
        probs: forecast.get("probs").doubles(),
        source: match forecast.optional("summaries") {
            Some(summaries) => Source::Draws(summaries.doubles()),
            None => Source::Quantiles(forecast.get("columns").columns()),
        },
    });
    let forecasts: Vec<_> = forecasts.collect();
    reply(|| {
        let work = input.values().saturating_mul(10 * forecasts[0].probs.len());
        let frames = input.run(work, |study, runner| {
            forecast_bins(
                study,
                &forecasts,
                rule,
                runner,
                |frame: &mut Frame, task, rows, crossing| {
                    rows.iter().try_for_each(|row| {
                        add(frame, task, &forecasts[task.series], row)?;
                        frame.numbers([("crossing", crossing)]).map(drop)
                    })
                },
            )
        })?;
        stack(frames, input.threads)
    })
}

extendr_module! {
    mod forecasts;
    fn core_summarise_draws;
    fn core_forecast_bins;
}
