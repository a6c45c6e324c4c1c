//! The bin table, and each row's bin.

use calibins_core::{
    assign_bins, bins_and_bars, memory, profile_and_bin, total_bins, BinRow, BinTable, Extent,
    Fields, Gaps, Outcome, Result, Sample, ShownBin, Task, Totals,
};
use extendr_api::prelude::*;

use crate::bars::{add_bars, stack_with_bars};
use crate::frame::{stack, Frame, Kind};
use crate::read::Value;
use crate::study::Input;
use crate::threads::run;
use crate::write::{reply, vector};

/// A column's name, and its value for a bin.
type Field = (&'static str, fn(&BinRow) -> f64);

/// The columns that R asked for by name, and whether "bars" was among them.
pub struct Layout {
    fields: Vec<&'static Field>,
    pub has_bars: bool,
}

impl Layout {
    pub fn new(names: &Robj) -> Self {
        let field = |name: &String| {
            FIELDS
                .iter()
                .find(|field| field.0 == name)
                .unwrap_or_else(|| panic!("no column `{name}`"))
        };
        let names = Value::new(names).texts();
        let fields: Vec<_> = names.iter().filter(|&name| name != "bars").map(field).collect();
        Layout { has_bars: fields.len() < names.len(), fields }
    }

    pub fn add(
        &self,
        (frame, of_bars): &mut (Frame, Frame),
        BinTable { task, rule, asked, rows, bars }: BinTable,
    ) -> Result<()> {
        frame.start_many(task, rows.len())?.integer("rule", rule + 1)?.integer("n_bins", asked)?;
        frame.each("bin", Kind::Integer, rows.iter().map(|row| row.bin.number as f64))?;
        for (name, value) in &self.fields {
            frame.each(name, Kind::Number, rows.iter().map(value))?;
        }
        add_bars(of_bars, task, bars)
    }
}

static FIELDS: &[Field] = &[
    ("n", |row| row.bin.moments.n),
    ("weight", |row| row.bin.moments.sampling_weights()[0]),
    ("exposure", |row| row.bin.moments.weight),
    ("kish_size", |row| row.bin.moments.kish_size()),
    ("along", |row| row.bin.moments.mean_key()),
    ("predicted", |row| row.predicted),
    ("observed", |row| row.observed),
    ("std_error", |row| row.std_error),
    ("gap", |row| row.gap),
    ("gap_sd", |row| row.gap_sd),
    ("size", |row| row.safe.size),
    ("error", |row| row.safe.error),
    ("safe_gap_error", |row| row.safe_gap_error),
    ("min", |row| row.bin.moments.min),
    ("max", |row| row.bin.moments.max),
    ("df", |row| row.safe.df),
    ("skew", |row| row.skew),
    ("textbook_size", |row| row.textbook.size),
    ("textbook_df", |row| row.textbook.df),
    ("low_events", |row| row.limits()[0].events),
    ("low_others", |row| row.limits()[0].others),
    ("high_events", |row| row.limits()[1].events),
    ("high_others", |row| row.limits()[1].others),
    ("observed_total", |row| row.observed_total),
    ("expected_total", |row| row.bin.moments.expected),
    ("expected_sd", |row| row.bin.moments.bernoulli.sqrt()),
    ("lower", |row| row.bin.lower),
    ("upper", |row| row.bin.upper),
    ("n_events", |row| row.followed.events),
    ("n_at_risk", |row| row.followed.at_risk),
];

#[extendr]
fn core_bins(input: Robj, rules: Robj, columns: Robj) -> Robj {
    let (input, rules, layout) =
        (Input::new(&input), Value::new(&rules).rules(), Layout::new(&columns));
    reply(|| {
        let frames = input.run(input.values().saturating_mul(rules.len()), |study, runner| {
            bins_and_bars(study, &rules, layout.has_bars, runner, |out, table| {
                layout.add(out, table)
            })
        })?;
        stack_with_bars(frames, input.threads)
    })
}

// The `bins`, and the `profiles` of `truth` and `estimate`. `NULL` unless they are plain events.
// The mask `usable` marks the missing values of those that have `gaps`.
#[extendr]
fn core_profile_and_bin(
    values: Robj,
    gaps: Robj,
    usable: Robj,
    rules: Robj,
    columns: Robj,
    threads: i32,
) -> Robj {
    let missing = [0, 1].map(|k| Value::new(&gaps).integers()[k] != 0);
    let gaps = Gaps { outcome: missing[0], prediction: missing[1] };
    let usable = Value::new(&usable).present().map(|mask| mask.bytes());
    let values = ["truth", "estimate"].map(|name| Value::new(&values).get(name).column());
    let (rules, layout) = (Value::new(&rules).rules(), Layout::new(&columns));
    reply(|| {
        let mut frames = Default::default();
        let found = run(threads, values[0].len(), |runner| {
            profile_and_bin(values, (gaps, usable), &rules, runner, |table| {
                layout.add(&mut frames, table)
            })
        })?;
        let Some(extents) = found else { return Ok(Robj::default()) };
        let profile = |(Extent { min, max, whole }, missing)| {
            list!(min = min, max = max, missing = missing, whole = whole)
        };
        let profiles = List::from_values(extents.into_iter().zip(missing).map(profile));
        Ok(list!(bins = stack_with_bars(vec![frames], threads)?, profiles = profiles).into())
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

// A row for each `series` of a finished table, whose numbers run from 1.
#[extendr]
fn core_total_bins(table: Robj) -> Robj {
    let table = Value::new(&table);
    let column = |name| table.get(name).doubles();
    let [n, weight, predicted, gap] = ["n", "weight", "predicted", "gap"].map(column);
    let [gap_sd, size, observed, expected] =
        ["gap_sd", "size", "observed_total", "expected_total"].map(column);
    reply(|| {
        let series = table.get("series").integers();
        let mut all =
            memory::filled(Vec::new(), series.iter().max().map_or(0, |&last| last as usize))?;
        for (i, &own) in series.iter().enumerate() {
            let bin = ShownBin {
                n: n[i],
                weight: weight[i],
                predicted: predicted[i],
                gap: gap[i],
                gap_sd: gap_sd[i],
                size: size[i],
                observed_total: observed[i],
                expected_total: expected[i],
            };
            memory::push(&mut all[own as usize - 1], bin)?;
        }
        let mut frame = Frame::default();
        for (series, bins) in all.iter().enumerate() {
            let Totals { n, observed_total, expected_total, oe_ratio, ece, if_calibrated } =
                total_bins(bins)?;
            frame
                .start(Task { group: 0, series })?
                .numbers([
                    ("n", n),
                    ("observed_total", observed_total),
                    ("expected_total", expected_total),
                ])?
                .numbers([
                    ("oe_ratio", oe_ratio),
                    ("ece", ece),
                    ("if_calibrated", if_calibrated),
                ])?;
        }
        stack(vec![frame], 1)
    })
}

extendr_module! {
    mod bins;
    fn core_bins;
    fn core_profile_and_bin;
    fn core_assign;
    fn core_total_bins;
}
