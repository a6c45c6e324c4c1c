//! The passes over the rows that R's input checks need.

use calibins_core::scan::{direction, logits, ordinal, profile, top_label};
use calibins_core::Runner;
use extendr_api::prelude::*;

use crate::read::Value;
use crate::study::Input;
use crate::threads::run;
use crate::write::{collect, doubles, reply, vector};

fn mask(rows: &Robj) -> Option<&[u8]> {
    Value::new(rows).present().map(|mask| mask.bytes())
}

// As `profile_rows()` reads it.
#[extendr]
fn core_profile(columns: Robj, present: Robj, threads: i32) -> Robj {
    let columns = Value::new(&columns).columns();
    let present = mask(&present);
    let work = columns.len() * columns[0].len() / 4;
    reply(|| {
        let found = run(threads, work, |runner| profile::of_columns(&columns, present, runner))?;
        let [missing, whole, halves] =
            [found.has_missing, found.whole, found.whole_or_half].map(f64::from);
        doubles(&[found.min, found.max, missing, whole, halves])
    })
}

// The least and the greatest total of a row, among at most `most_rows`. `Inf` and `-Inf` if none.
#[extendr]
fn core_total_range(columns: Robj, present: Robj, most_rows: f64, threads: i32) -> Robj {
    let (columns, present) = (Value::new(&columns).columns(), mask(&present));
    let work = columns.len() * columns[0].len().min(most_rows as usize) / 4;
    reply(|| {
        let (least, most) = run(threads, work, |runner| {
            profile::range_of_totals(&columns, present, most_rows as usize, runner)
        })?;
        doubles(&[least, most])
    })
}

// The mean rise from each column to the next.
#[extendr]
fn core_mean_rises(columns: Robj, present: Robj, threads: i32) -> Robj {
    let (columns, present) = (Value::new(&columns).columns(), mask(&present));
    reply(|| {
        doubles(&run(threads, (columns.len() - 1) * columns[0].len(), |runner| {
            runner.each(columns.windows(2), |pair| {
                profile::mean_rise(pair[0], pair[1], present, runner)
            })
        })?)
    })
}

// The rows of `present` at which no column is missing or, with `zeros`, zero.
#[extendr]
fn core_mask(columns: Robj, present: Robj, zeros: bool, counts: Robj, threads: i32) -> Robj {
    let columns = Value::new(&columns).columns();
    let present = mask(&present);
    let counts = Value::new(&counts).present().map(|counts| counts.column());
    reply(|| {
        let (mask, cases) = vector(columns[0].len(), threads, |mask: &mut [u8]| {
            run(threads, columns.len() * mask.len(), |runner| {
                match zeros {
                    true => profile::write_mask(mask, present, &columns, |x| x != 0.0, runner),
                    false => profile::write_mask(mask, present, &columns, |x| !x.is_nan(), runner),
                }?;
                profile::count_cases(Some(mask), counts, runner)
            })
        })?;
        Ok(list!(mask = mask, cases = cases).into())
    })
}

// The cases in the rows of `present`. One of the two is given.
#[extendr]
fn core_count_cases(counts: Robj, present: Robj, threads: i32) -> Robj {
    let (counts, present) =
        (Value::new(&counts).present().map(|counts| counts.column()), mask(&present));
    let work = counts.map_or(0, |counts| counts.len() / 4);
    reply(|| Ok(run(threads, work, |runner| profile::count_cases(present, counts, runner))?.into()))
}

// The columns, one after another, as doubles.
#[extendr]
fn core_values(columns: Robj, threads: i32) -> Robj {
    let columns = Value::new(&columns).columns();
    let rows = columns[0].len();
    let write = |out: &mut [f64]| {
        run(threads, out.len(), |runner| {
            let parts = columns.iter().zip(out.chunks_mut(rows.max(1)));
            runner.each(parts, |(column, out)| column.write_to(out, runner))
        })
    };
    reply(|| Ok(vector(rows * columns.len(), threads, write)?.0))
}

#[extendr]
fn core_most_probable(columns: Robj, classes: &[i32], threads: i32) -> Robj {
    let columns = Value::new(&columns).columns();
    let rows = columns[0].len();
    let classes: Vec<_> = columns.into_iter().zip(classes.iter().copied()).collect();
    reply(|| {
        let (confidence, (labels, ())) = vector(rows, threads, |confidence| {
            vector(rows, threads, |labels| {
                run(threads, rows * classes.len(), |runner| {
                    top_label::most_probable(&classes, confidence, labels, runner)
                })
            })
        })?;
        Ok(list!(confidence = confidence, labels = labels).into())
    })
}

// For `Losses::new()`.
#[extendr]
fn core_class_losses(
    columns: Robj,
    log_odds: Robj,
    classes: &[i32],
    truth: Robj,
    threads: i32,
) -> Robj {
    let log_odds = Value::new(&log_odds).present().map_or(Vec::new(), |all| all.columns());
    let truth = Value::new(&truth).integers();
    let classes: Vec<_> =
        Value::new(&columns).columns().into_iter().zip(classes.iter().copied()).collect();
    let write = |out: &mut [f64]| {
        run(threads, truth.len() * classes.len(), |runner| {
            top_label::write_losses(&classes, &log_odds, truth, out, runner)
        })
    };
    reply(|| Ok(vector(4 * truth.len(), threads, write)?.0))
}

// The columns, one after another.
#[extendr]
fn core_probabilities(columns: Robj, threads: i32) -> Robj {
    let columns = Value::new(&columns).columns();
    let rows = columns[0].len();
    let write = |out: &mut [f64]| {
        run(threads, 4 * out.len(), |runner| {
            let parts = columns.iter().zip(out.chunks_mut(rows.max(1)));
            runner.each(parts, |(&column, out)| logits::write_probabilities(column, out, runner))
        })
    };
    reply(|| Ok(vector(rows * columns.len(), threads, write)?.0))
}

#[extendr]
fn core_class_log_odds(columns: Robj, threads: i32) -> Robj {
    let columns = Value::new(&columns).columns();
    let write = |out: &mut [f64]| {
        run(threads, 8 * out.len(), |runner| logits::write_log_odds(&columns, out, runner))
    };
    reply(|| Ok(vector(columns[0].len() * columns.len(), threads, write)?.0))
}

// For each ordered class from the second on, its chance or a higher one's. `logits` give log-odds.
#[extendr]
fn core_upper_tails(columns: Robj, logits: bool, threads: i32) -> Robj {
    let columns = Value::new(&columns).columns();
    let write = |out: &mut [f64]| {
        run(threads, 4 * out.len(), |runner| {
            ordinal::write_upper_tails(&columns, logits, out, runner)
        })
    };
    reply(|| Ok(vector(columns[0].len() * (columns.len() - 1), threads, write)?.0))
}

// For each series, the standard errors by which its ranking is above chance.
#[extendr]
fn core_directions(study: Robj) -> Robj {
    let input = Input::new(&study);
    reply(|| {
        let sums = Runner::SERIAL.each(input.series.iter(), direction::of_sample)?;
        collect(sums.len(), sums.iter().map(|sums| sums.z(f64::INFINITY)))
    })
}

// The same for one series, from a database's sums.
#[extendr]
fn core_summed_direction(sums: Robj) -> f64 {
    let [n, p, y, pp, py] =
        ["n", "p", "y", "pp", "py"].map(|name| Value::new(&sums).get(name).number());
    direction::Sums { n, p, y, pp, py }.z(f64::INFINITY)
}

// The same for each column of class scores, as if there were at most `most_cases`.
#[extendr]
fn core_class_directions(
    columns: Robj,
    codes: &[f64],
    truth: Robj,
    present: Robj,
    most_cases: f64,
    threads: i32,
) -> Robj {
    let (columns, truth) = (Value::new(&columns).columns(), Value::new(&truth).column());
    let present = mask(&present);
    reply(|| {
        let sums = run(threads, columns.len() * truth.len(), |runner| {
            direction::of_classes(&columns, codes, truth, present, runner)
        })?;
        collect(sums.len(), sums.iter().map(|sums| sums.z(most_cases)))
    })
}

extendr_module! {
    mod input;
    fn core_profile;
    fn core_total_range;
    fn core_mean_rises;
    fn core_mask;

    fn core_count_cases;
fn core_values;
fn core_most_probable;
    fn core_class_losses;
    fn core_probabilities;
    fn core_class_log_odds;
    fn core_upper_tails;
    fn core_directions;
    fn core_summed_direction;
    fn core_class_directions;
}
