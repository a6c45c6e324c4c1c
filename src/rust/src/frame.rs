//! Results as rows of named values, which reach R as a list of columns.

use std::iter::repeat_n;
use std::ops::Range;

use calibins_core::{Attempt, Estimate, Law, Link, OfRate, Result, Scale, Task, MISSING_INTEGER};
use extendr_api::prelude::*;

use crate::write::{concatenate, nan_to_na};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    Integer,
    /// Values are positions among the frame's labels.
    Label,
}

struct Column {
    name: &'static str,
    kind: Kind,
    /// As far as the last row that has a value.
    values: Vec<f64>,
}

/// A value that a row does not set is missing.
#[derive(Default)]
pub struct Frame {
    /// The rows at hand, which are the last.
    rows: Range<usize>,
    columns: Vec<Column>,
    /// The column after the one last set.
    next: usize,
    labels: Vec<&'static str>,
}

fn position_of(labels: &mut Vec<&'static str>, label: &'static str) -> usize {
    labels.iter().position(|&known| known == label).unwrap_or_else(|| {
        labels.push(label);
        labels.len() - 1
    })
}

impl Frame {
    /// Starts a row, with its `group` and `series` counted from 1.
    pub fn start(&mut self, task: Task) -> Result<&mut Self> {
        self.start_many(task, 1)
    }

    /// Starts several rows, which all get each single value that is set.
    pub fn start_many(&mut self, task: Task, rows: usize) -> Result<&mut Self> {
        self.rows = self.rows.end..self.rows.end + rows;
        self.integer("group", task.group + 1)?.integer("series", task.series + 1)
    }

    /// Sets a value for each of the rows at hand.
    pub fn each(
        &mut self,
        name: &'static str,
        kind: Kind,
        more: impl Iterator<Item = f64>,
    ) -> Result<&mut Self> {
        // Rows mostly set their columns in one order.
        let mut positions = (self.next..self.columns.len()).chain(0..self.next);
        let position = positions.find(|&k| self.columns[k].name == name).unwrap_or_else(|| {
            self.columns.push(Column { name, kind, values: Vec::new() });
            self.columns.len() - 1
        });
        self.next = position + 1;
        let values = &mut self.columns[position].values;
        values.try_reserve(self.rows.end - values.len())?;
        values.resize(self.rows.start, f64::NAN);
        values.extend(more);
        Ok(self)
    }

    fn set(&mut self, name: &'static str, kind: Kind, value: f64) -> Result<&mut Self> {
        self.each(name, kind, repeat_n(value, self.rows.len()))
    }

    /// Removes a column, with its labels as positions among `all_labels`.
    fn take(&mut self, name: &str, all_labels: &mut Vec<&'static str>) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        if let Some(column) = self.columns.iter_mut().find(|column| column.name == name) {
            values = std::mem::take(&mut column.values);
            if column.kind == Kind::Label {
                let own: Vec<_> =
                    self.labels.iter().map(|label| position_of(all_labels, label)).collect();
                let known = values.iter_mut().filter(|value| !value.is_nan());
                known.for_each(|value| *value = (own[*value as usize] + 1) as f64);
            }
        }
        values.try_reserve_exact(self.rows.end - values.len())?;
        values.resize(self.rows.end, f64::NAN);
        Ok(values)
    }

    pub fn numbers<const N: usize>(
        &mut self,
        values: [(&'static str, f64); N],
    ) -> Result<&mut Self> {
        for (name, value) in values {
            self.set(name, Kind::Number, value)?;
        }
        Ok(self)
    }

    pub fn integer(&mut self, name: &'static str, value: usize) -> Result<&mut Self> {
        self.set(name, Kind::Integer, value as f64)
    }

    pub fn label(&mut self, name: &'static str, label: &'static str) -> Result<&mut Self> {
        let position = position_of(&mut self.labels, label);
        self.set(name, Kind::Label, position as f64)
    }

    /// Sets `reason`, which is empty where there is a value.
    pub fn reason<T>(&mut self, attempt: &Attempt<T>) -> Result<&mut Self> {
        self.label("reason", attempt.as_ref().map_or_else(|reason| reason.name(), |_| ""))
    }

    pub fn estimate(&mut self, estimate: &Attempt<Estimate>) -> Result<&mut Self> {
        let unknown = Estimate::bare(f64::NAN);
        let &Estimate { value, if_calibrated, law, is_logarithm, .. } =
            estimate.as_ref().unwrap_or(&unknown);
        let mut std_error = law.std_error(value);
        if is_logarithm {
            std_error = law.std_error(value.exp()) / value.exp();
            self.integer("is_logarithm", 1)?;
        }
        self.reason(estimate)?.numbers([("value", value), ("std_error", std_error)])?;
        self.numbers([("if_calibrated", if_calibrated)])?.law(law)
    }

    /// Sets `law` and its parameters, as R/laws.R reads them.
    pub fn law(&mut self, law: Law) -> Result<&mut Self> {
        let of_rate =
            |OfRate { origin, unit }, df| [("origin", origin), ("unit", unit), ("df", df)];
        match law {
            Law::Unknown => self.label("law", "unknown"),
            Law::Student { centre, error, df, skew, scale, bounds: (least, most) } => self
                .label("law", "student")?
                .label(
                    "scale",
                    match scale {
                        Scale::Log | Scale::Link(Link::Log) => "log",
                        Scale::LogOfRest => "log_of_rest",
                        Scale::Link(Link::Identity) => "identity",
                        Scale::Link(Link::Logit) => "logit",
                        Scale::Link(Link::ComplementaryLogLog) => "cloglog",
                    },
                )?
                .numbers([("centre", centre), ("error", error), ("df", df), ("skew", skew)])?
                .numbers([("least", least), ("most", most)]),
            Law::Stretched { centre, error, df, growth, bounds: (least, most) } => self
                .label("law", "stretched")?
                .numbers([("centre", centre), ("error", error), ("df", df)])?
                .numbers([("growth_below", growth.0), ("growth_above", growth.1)])?
                .numbers([("least", least), ("most", most)]),
            Law::Binomial { rate, size, df, of } => self
                .label("law", "binomial")?
                .numbers([("rate", rate), ("size", size)])?
                .numbers(of_rate(of, df)),
            Law::Poisson { rate, size, df, skew, of } => self
                .label("law", "poisson")?
                .numbers([("rate", rate), ("size", size), ("skew", skew)])?
                .numbers(of_rate(of, df)),
            Law::Betas { low, high, df, of, .. } => self
                .label("law", "betas")?
                .numbers([("low_events", low.events), ("low_others", low.others)])?
                .numbers([("high_events", high.events), ("high_others", high.others)])?
                .numbers(of_rate(of, df)),
            Law::RootMeanSquare { square, bias, variance, growth, df } => self
                .label("law", "root_mean_square")?
                .numbers([("square", square), ("least_bias", bias.0), ("bias", bias.1)])?
                .numbers([("variance", variance), ("growth", growth), ("df", df)]),
            Law::MeanAbsolute { bias, variance, error, df } => self
                .label("law", "mean_absolute")?
                .numbers([("bias", bias), ("variance", variance), ("error", error), ("df", df)]),
            Law::TwoSided { df } => self.label("law", "two_sided")?.numbers([("df", df)]),
            Law::ChiSquare { df, simulated } => {
                self.label("law", "chi_square")?.numbers([("df", df), ("simulated", simulated)])
            }
            Law::BrownianRange { shortfall, simulated } => self
                .label("law", "brownian_range")?
                .numbers([("shortfall", shortfall), ("simulated", simulated)]),
            Law::BrownianReach { shortfall, simulated } => self
                .label("law", "brownian_reach")?
                .numbers([("shortfall", shortfall), ("simulated", simulated)]),
            Law::Jeffreys { cases, chance } => {
                self.label("law", "jeffreys")?.numbers([("size", cases), ("rate", chance)])
            }
            Law::AtLeast { cases, chance } => {
                self.label("law", "at_least")?.numbers([("size", cases), ("rate", chance)])
            }
        }
    }
}

/// The frames' rows in turn. A column of labels holds positions in its attribute `labels`.
pub fn stack(mut frames: Vec<Frame>, threads: i32) -> Result<Robj> {
    let (mut names, mut kinds, mut labels) = (Vec::new(), Vec::new(), Vec::new());
    for column in frames.iter().flat_map(|frame| &frame.columns) {
        if position_of(&mut names, column.name) == kinds.len() {
            kinds.push(column.kind);
        }
    }
    let rows = frames.iter().map(|frame| frame.rows.end).sum();
    let mut columns = List::new(names.len());
    for (index, (name, kind)) in names.iter().zip(kinds).enumerate() {
        let parts = frames.iter_mut().map(|frame| frame.take(name, &mut labels));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let code = |value: f64| if value.is_nan() { MISSING_INTEGER } else { value as i32 };
        match kind {
            Kind::Number => concatenate((&mut columns, index), rows, parts, nan_to_na, threads)?,
            _ => concatenate((&mut columns, index), rows, parts, code, threads)?,
        }
        if kind == Kind::Label {
            let mut codes = columns.elt(index).expect("just written");
            codes.set_attrib("labels", &labels).expect("a vector takes attributes");
        }
    }
    columns.set_names(&names).expect("a name for each column");
    Ok(columns.into())
}
