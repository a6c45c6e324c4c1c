//! The bin table, and each row's bin.

use calibins_core::{assign_bins, bins, BinRow, BinTable, Fields, Outcome, Result, Sample};
use extendr_api::prelude::*;

use crate::read::Value;
use crate::study::Input;
use crate::threads::run;
use crate::write::{reply, stack, vector, Table};

const KEYS: [&str; 5] = ["group", "series", "rule", "n_bins", "bin"];

/// The columns that R asked for by name.
pub struct Layout(Vec<String>);

impl Layout {
    pub fn new(names: &Robj) -> Self {
        Layout(Value::new(names).texts())
    }

    pub fn add(
        &self,
        table: &mut Table,
        BinTable { task, rule, asked, rows }: BinTable,
    ) -> Result<()> {
        for (k, key) in [task.group + 1, task.series + 1, rule + 1, asked].into_iter().enumerate() {
            table.extend(k, rows.iter().map(|_| key as f64))?;
        }
        table.extend(4, rows.iter().map(|row| row.bin.number as f64))?;
        for (k, name) in self.0.iter().enumerate() {
            table.extend(KEYS.len() + k, rows.iter().map(field(name)))?;
        }
        Ok(())
    }

    pub fn stack(&self, tables: Vec<Table>, threads: i32) -> Result<Robj> {
        let names: Vec<&str> = KEYS.into_iter().chain(self.0.iter().map(String::as_str)).collect();
        stack(tables, &names, KEYS.len(), threads)
    }
}

fn field(name: &str) -> fn(&BinRow) -> f64 {
    match name {
        "n" => |row| row.bin.moments.n,
        "weight" => |row| row.bin.moments.weight,
        "kish_size" => |row| row.bin.moments.kish_size(),
        "along" => |row| row.bin.moments.key / row.bin.moments.weight,
        "predicted" => |row| row.predicted,
        "observed" => |row| row.observed,
        "std_error" => |row| row.std_error,
        "gap" => |row| row.gap,
        "gap_sd" => |row| row.gap_sd,
        "size" => |row| row.safe.size,
        "error" => |row| row.safe.error,
        "df" => |row| row.safe.df,
        "skew" => |row| row.skew,
        "textbook_size" => |row| row.textbook.size,
        "textbook_df" => |row| row.textbook.df,
        "low_events" => |row| row.limits()[0].events,
        "low_others" => |row| row.limits()[0].others,
        "high_events" => |row| row.limits()[1].events,
        "high_others" => |row| row.limits()[1].others,
        "observed_total" => |row| row.observed_total,
        "expected_total" => |row| row.bin.moments.expected,
        "expected_sd" => |row| row.bin.moments.bernoulli.sqrt(),
        "lower" => |row| row.bin.lower,
        "upper" => |row| row.bin.upper,
        "n_events" => |row| row.followed.events,
        "n_at_risk" => |row| row.followed.at_risk,
        _ => panic!("no column `{name}`"),
    }
}

#[extendr]
fn core_bins(input: Robj, rules: Robj, columns: Robj) -> Robj {
    let (input, rules, layout) =
        (Input::new(&input), Value::new(&rules).rules(), Layout::new(&columns));
    reply(|| {
        let tables = input.run(input.values().saturating_mul(rules.len()), |study, runner| {
            bins(study, &rules, runner, |out, table| layout.add(out, table))
        })?;
        layout.stack(tables, input.threads)
    })
}

// The number of each value's bin under the first rule.
#[extendr]
fn core_assign(values: Robj, usable: Robj, rules: Robj, threads: i32) -> Robj {
    let rules = Value::new(&rules).rules();
    let sample = Sample {
        usable: Value::new(&usable).present().map(|mask| mask.bytes()),
        ..Sample::new(Outcome::EVENTS, Fields::new(Value::new(&values).column()))
    };
    let assign = |out: &mut [i32]| {
        run(threads, out.len(), |runner| assign_bins(&sample, rules[0], out, runner))
    };
    reply(|| Ok(vector(sample.span(), threads, assign)?.0))
}

extendr_module! {
    mod bins;
    fn core_bins;
    fn core_assign;
}
