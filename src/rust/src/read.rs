//! Borrowing R's vectors and lists as the core's types.

use std::ops::Range;

use calibins_core::binning::{Closed, Count, Method, Rule, Ties};
use calibins_core::curve::Smoother;

use calibins_core::data::{Column, Fields, Outcome, Sample, Study};
use calibins_core::{Result, Runner};
use extendr_api::prelude::*;
use extendr_api::SEXP;

#[allow(improper_ctypes)] // SEXP is only ever a pointer.
extern "C" {
    fn DATAPTR_RO(x: SEXP) -> *const u8;
}

/// An argument of the current call or a part of one, which R keeps alive for `'a`.
#[derive(Clone)]
pub struct Value<'a>(Robj, std::marker::PhantomData<&'a Robj>);

impl<'a> Value<'a> {
    pub fn new(argument: &'a Robj) -> Self {
        Value(argument.clone(), Default::default())
    }

    pub fn items(&self) -> Vec<Value<'a>> {
        let list = self.0.as_list().expect("a list");
        list.values().map(|item| Value(item, self.1)).collect()
    }

    /// The named element, unless it is absent or `NULL`.
    pub fn optional(&self, name: &str) -> Option<Value<'a>> {
        let position = self.0.names()?.position(|candidate| candidate == name)?;
        Value(self.0.as_list()?.elt(position).ok()?, self.1).present()
    }

    pub fn get(&self, name: &str) -> Value<'a> {
        self.optional(name).unwrap_or_else(|| panic!("`{name}` is missing"))
    }

    pub fn present(self) -> Option<Self> {
        (!self.0.is_null()).then_some(self)
    }

    pub fn kind(&self) -> Rtype {
        self.0.rtype()
    }

    /// Reads through the read-only pointer: asking for a writable one would copy a shared vector.
    fn slice<T>(&self, kinds: &[Rtype]) -> &'a [T] {
        assert!(kinds.contains(&self.kind()), "a vector of the wrong type");
        match self.0.len() {
            0 => &[],
            // SAFETY: each caller names the types whose elements are `T`.
            len => unsafe { std::slice::from_raw_parts(DATAPTR_RO(self.0.get()).cast(), len) },
        }
    }

    pub fn doubles(&self) -> &'a [f64] {
        self.slice(&[Rtype::Doubles])
    }

    pub fn integers(&self) -> &'a [i32] {
        self.slice(&[Rtype::Integers, Rtype::Logicals])
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.slice(&[Rtype::Raw])
    }

    /// R keeps one copy of each string, so equal addresses mean equal text.
    pub fn string_addresses(&self) -> &'a [usize] {
        self.slice(&[Rtype::Strings])
    }

    pub fn number(&self) -> f64 {
        match self.kind() {
            Rtype::Doubles => self.doubles()[0],
            _ => f64::from(self.integers()[0]),
        }
    }

    pub fn count(&self) -> usize {
        self.number() as usize
    }

    pub fn flag(&self) -> bool {
        self.number() != 0.0
    }

    pub fn text(&self) -> String {
        self.0.as_str().expect("one string").to_owned()
    }

    pub fn texts(&self) -> Vec<String> {
        self.0.as_string_vector().expect("strings")
    }

    /// A vector, or `list(matrix, j)` for a column of a matrix.
    pub fn column(&self) -> Column<'a> {
        let (values, rows) = match self.kind() {
            Rtype::List => {
                let parts = self.items();
                let (len, j) = (parts[0].0.nrows(), parts[1].count());
                (parts[0].clone(), len * (j - 1)..len * j)
            }
            _ => (self.clone(), 0..self.0.len()),
        };
        match values.kind() {
            Rtype::Doubles => Column::Doubles(&values.doubles()[rows]),
            _ => Column::Integers(&values.integers()[rows]),
        }
    }

    pub fn columns(&self) -> Vec<Column<'a>> {
        self.items().iter().map(Value::column).collect()
    }

    /// Ranges from 0, given where each ends.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + 'a {
        let ends = self.integers().iter().map(|&end| end as usize);
        ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end))
    }

    pub fn smoother(&self) -> Smoother {
        match self.get("smoother").text().as_str() {
            "spline" => Smoother::Spline { df: self.get("df").count() },
            "lowess" => Smoother::Lowess,
            _ => Smoother::Isotonic,
        }
    }

    pub fn rules(&self) -> Vec<Rule<'a>> {
        self.items().iter().map(Value::rule).collect()
    }

    pub fn rule(&self) -> Rule<'a> {
        let is = |name, text| self.get(name).text() == text;
        let count = || self.optional("n").map_or(Count::Auto, |n| Count::Fixed(n.count()));
        let closed = || if is("closed", "left") { Closed::Left } else { Closed::Right };
        let method = match self.get("method").text().as_str() {
            "quantile" => {
                let ties = if is("ties", "split") { Ties::Split } else { Ties::Keep };
                Method::Quantile { count: count(), ties }
            }
            "width" => {
                let range =
                    self.optional("range").map(|ends| (ends.doubles()[0], ends.doubles()[1]));
                Method::Width { count: count(), range, closed: closed() }
            }
            _ => Method::Breaks { breaks: self.get("breaks").doubles(), closed: closed() },
        };
        Rule {
            method,
            min_n: self.get("min_n").number(),
            shifted: self.optional("shifted").is_some(),
        }
    }
}

/// The checked input that `read_input()` makes in R.
pub struct Input<'a> {
    series: Vec<Sample<'a>>,
    /// Each row's code, each code's group, and the number of groups. All count from 1.
    groups: Option<(&'a [i32], &'a [i32], usize)>,
}

impl<'a> Input<'a> {
    pub fn new(input: &'a Robj) -> Self {
        let input = Value::new(input);
        let [along, weight, count, time] = ["along", "weights", "counts", "time"]
            .map(|name| input.optional(name).map(|x| x.column()));
        let cluster = input.optional("cluster").map(|codes| codes.integers());
        let assumed = input.optional("check_fully").is_some();
        let is_numbers = input.get("outcome").text() == "numbers";
        let series = input.get("series").items().into_iter().map(|series| {
            let mut truth = series.optional("truth").map(|truth| truth.column());
            if let (Some(Column::Integers(codes)), Some(level)) = (truth, series.optional("level"))
            {
                truth = Some(Column::Indicator { codes, level: level.integers()[0] });
            }
            let outcome = match series.optional("horizon") {
                Some(horizon) => Outcome::Survival { horizon: horizon.number() },
                None if is_numbers => Outcome::Numbers,
                None => Outcome::Events,
            };
            let prediction = series.get("estimate").column();
            let columns = Fields { prediction, outcome: truth, along, weight, count, time };
            let only = |labels: Value<'a>| (labels.integers(), series.get("class").integers()[0]);
            Sample {
                cluster,
                assumed,
                usable: series.optional("usable").map(|mask| mask.bytes()),
                only: series.optional("top_labels").map(only),
                ..Sample::new(outcome, columns)
            }
        });
        let groups = input.optional("groups").map(|groups| {
            (
                groups.get("codes").integers(),
                groups.get("lookup").integers(),
                groups.get("size").count(),
            )
        });
        Input { series: series.collect(), groups }
    }

    pub fn rows(&self) -> usize {
        self.series[0].span()
    }

    pub fn values(&self) -> usize {
        self.rows().saturating_mul(self.series.len())
    }

    pub fn study(&self, runner: Runner) -> Result<Study<'a>> {
        match self.grouping() {
            Some((count, group)) => Study::grouped(self.series.clone(), count, group, runner),
            None => Ok(Study::whole(self.series.clone())),
        }
    }

    /// For work that needs no row numbers.
    pub fn study_of_values(&self, runner: Runner) -> Result<Study<'a>> {
        match self.grouping() {
            Some((count, group)) => {
                Study::grouped_values(self.series.clone(), count, group, runner)
            }
            None => self.study(runner),
        }
    }

    fn grouping(&self) -> Option<(usize, impl Fn(usize) -> usize + Sync + 'a)> {
        let (codes, lookup, count) = self.groups?;
        Some((count, move |row: usize| lookup[codes[row] as usize - 1] as usize - 1))
    }
}
