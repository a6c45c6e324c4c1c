//! The bin table, and each row's bin.

use calibins_core::binning::{self, members};
use calibins_core::data::MISSING_INTEGER;
use calibins_core::table::{self, BinRow};
use calibins_core::{memory, Result};
use extendr_api::prelude::*;

use crate::read::{Input, Value};
use crate::threads::run;
use crate::write::{reply, stack, vector, Table};

const KEYS: [&str; 5] = ["group", "series", "rule", "n_bins", "bin"];

/// The columns that R asked for by name.
pub struct Layout(Vec<String>);

impl Layout {
    pub fn new(names: &Robj) -> Self {
        Layout(Value::new(names).texts())
    }

    /// `keys` are the group, the series and the rule, from 0.
    pub fn add(
        &self,
        table: &mut Table,
        keys: [usize; 3],
        asked: usize,
        rows: &[BinRow],
    ) -> Result<()> {
        for (k, key) in keys.map(|key| key + 1).into_iter().chain([asked]).enumerate() {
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
        "gap" => |row| row.bin.moments.mean(row.bin.moments.residual),
        "gap_error" => |row| row.gap_error,
        "observed_total" => |row| row.observed_total,
        "expected_total" => |row| row.bin.moments.expected,
        "expected_sd" => |row| row.bin.moments.bernoulli.sqrt(),
        "lower" => |row| row.bin.lower,
        "upper" => |row| row.bin.upper,
        "clusters" => |row| row.clusters as f64,
        "n_events" => |row| row.incidence.events,
        "n_at_risk" => |row| row.incidence.at_risk,
        "n_known" => |row| row.incidence.known,
        _ => panic!("no column `{name}`"),
    }
}

#[extendr]
fn core_bins(input: Robj, rules: Robj, columns: Robj, threads: i32) -> Robj {
    let (input, rules, layout) =
        (Input::new(&input), Value::new(&rules).rules(), Layout::new(&columns));
    reply(|| {
        layout.stack(
            run(threads, input.values().saturating_mul(rules.len()), |runner| {
                input.study_of_values(runner)?.run(
                    runner,
                    |task, sample, out: &mut Table, runner| {
                        table::tabulate(sample, &rules, runner, |rule, asked, rows| {
                            layout.add(out, [task.group, task.series, rule], asked, rows)
                        })
                    },
                )
            })?,
            threads,
        )
    })
}

// The number of each row's bin in its group, for the first series and one rule.
#[extendr]
fn core_assign(input: Robj, rules: Robj, threads: i32) -> Robj {
    let (input, rules) = (Input::new(&input), Value::new(&rules).rules());
    let assign = |out: &mut [i32]| {
        run(threads, input.rows(), |runner| {
            out.fill(MISSING_INTEGER);
            let study = input.study(runner)?;
            for sample in (0..study.groups()).map(|group| study.sample(group, 0)) {
                let binning = &binning::bin(&sample, &rules, runner)?[0];
                let numbers = memory::collect(binning.bins.iter().map(|bin| bin.number as i32))?;
                members::for_each(&sample, binning, runner, |row, bin, _| {
                    out[row] = numbers[bin];
                    Ok(())
                })?;
            }
            Ok(())
        })
    };
    reply(|| Ok(vector(input.rows(), assign)?.0))
}

extendr_module! {
    mod bins;
    fn core_bins;
    fn core_assign;
}
