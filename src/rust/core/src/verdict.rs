//! The bins on which a model is judged against a tolerance.
//!
//! Five equal-count bins would hide a thin tail of high risks, so each is split where it spans more
//! than a tenth of the range. A piece that is too thin to pass even if it were calibrated would then
//! make every verdict "can't tell". So such pieces are joined again, and both sets are given: the
//! joined bins can show that the model is good enough, and either set that it is not.

use crate::binning::{Closed, Count, Method, Rule};
use crate::data::Task;
use crate::outcome::BinRow;
use crate::table::BinTable;
use crate::Result;

#[derive(Clone, Copy)]
pub struct Tolerance {
    pub size: f64,
    /// Whether it is a share of the prediction.
    pub is_relative: bool,
}

/// Takes one rule's rows.
pub type Keep<'a> = dyn FnMut(&[BinRow]) -> Result<()> + 'a;

const FEWEST_CASES: f64 = 20.0;
/// A bin can be judged if the tolerance is so many of its errors, and for a rate so many events.
const ERRORS: f64 = 5.0;
const EVENTS: f64 = 15.0;
/// No bin is judged on less than this share of the cases, so that more cases always help.
const LEAST_SHARE: f64 = 0.002;

/// `tabulate` shows the rows under each of some rules in turn.
pub fn bins(
    task: Task,
    tolerance: Tolerance,
    tabulate: impl Fn(&[Rule], &mut Keep) -> Result<()>,
    mut emit: impl FnMut(BinTable) -> Result<()>,
) -> Result<()> {
    let tables = |rules: &[Rule]| {
        let mut tables = Vec::new();
        tabulate(rules, &mut |rows| {
            tables.push(rows.to_vec());
            Ok(())
        })?;
        Ok(tables) as Result<Vec<Vec<BinRow>>>
    };
    let cut_at = |cuts: &[Vec<f64>]| {
        let open = |cuts: &Vec<f64>| [&[f64::NEG_INFINITY], &cuts[..], &[f64::INFINITY]].concat();
        let breaks: Vec<_> = cuts.iter().map(open).collect();
        let rules = breaks.iter().map(|breaks| Method::Breaks { breaks, closed: Closed::Right });
        tables(&rules.map(Rule::new).collect::<Vec<_>>())
    };
    let tenths = Method::Width { count: Count::Fixed(10), range: None, closed: Closed::Right };
    let start = tables(&[Rule::quantiles(5), Rule::new(tenths)])?;
    if start[0].is_empty() {
        return Ok(());
    }
    let (pieces, fifths) =
        (cut_at(&[split_wide(&start[0], &start[1])])?.remove(0), cuts(&start[0]));
    let scarcity = |rows: &[BinRow]| FEWEST_CASES / cases(rows);
    let thinness = |rows: &[BinRow]| {
        noise(rows, tolerance).max(scarcity(rows)).max(LEAST_SHARE * cases(&pieces) / cases(rows))
    };
    let kept = [join_thin(&pieces, &fifths, thinness), join_thin(&pieces, &fifths, scarcity)];
    cut_at(&kept)?.iter().enumerate().try_for_each(|(rule, rows)| {
        emit(BinTable { task, rule, asked: rows.len(), rows, bars: &[] })
    })
}

/// Halfway between neighbouring bins.
fn cuts(rows: &[BinRow]) -> Vec<f64> {
    rows.windows(2)
        .map(|pair| pair[0].bin.moments.max / 2.0 + pair[1].bin.moments.min / 2.0)
        .collect()
}

fn split_wide(fifths: &[BinRow], tenths: &[BinRow]) -> Vec<f64> {
    let range = fifths[fifths.len() - 1].bin.moments.max - fifths[0].bin.moments.min;
    let splits = |&cut: &f64| {
        let mut spans = fifths.iter().map(|row| (row.bin.moments.min, row.bin.moments.max));
        spans.any(|(min, max)| min < cut && cut < max && max - min > range / 10.0)
    };
    let mut all: Vec<_> = cuts(tenths).into_iter().filter(splits).chain(cuts(fifths)).collect();
    all.sort_by(f64::total_cmp);
    all.dedup();
    all
}

fn cases(rows: &[BinRow]) -> f64 {
    rows.iter().map(|row| row.bin.moments.n).sum()
}

/// How many times too few cases these bins have together to be judged at the tolerance.
fn noise(rows: &[BinRow], tolerance: Tolerance) -> f64 {
    let [mut weight, mut expected, mut known, mut variance, mut size] = [0.0; 5];
    for row @ BinRow { gap_sd, safe, .. } in rows {
        let own = &row.bin.moments;
        (weight, expected) = (weight + own.weight, expected + own.expected);
        if gap_sd.is_finite() {
            (known, variance) = (known + own.weight, variance + (own.weight * gap_sd).powi(2));
            size += safe.size;
        }
    }
    let allowed =
        tolerance.size * if tolerance.is_relative { (expected / weight).abs() } else { 1.0 };
    if known == 0.0 || allowed == 0.0 {
        return f64::INFINITY;
    }
    // Numbers have no size, and max() passes over its NaN.
    let by_errors = variance * (ERRORS / allowed / known).powi(2);
    by_errors.max(EVENTS / allowed / size)
}

/// The cuts that are left when, thinnest first, each bin whose `thinness` is over 1 has joined a
/// neighbour. The `fixed` cuts stay.
fn join_thin(rows: &[BinRow], fixed: &[f64], thinness: impl Fn(&[BinRow]) -> f64) -> Vec<f64> {
    let all_cuts = cuts(rows);
    let mut ends: Vec<usize> = (0..=rows.len()).collect();
    loop {
        let thin = |bin: usize| thinness(&rows[ends[bin]..ends[bin + 1]]);
        let sides = |end: usize| (thin(end - 1).max(thin(end)), thin(end - 1).min(thin(end)));
        let is_loose =
            |&end: &usize| !fixed.contains(&all_cuts[ends[end] - 1]) && sides(end).0 > 1.0;
        let loosest =
            (1..ends.len() - 1)
                .filter(is_loose)
                .reduce(|a, b| if sides(b) > sides(a) { b } else { a });
        match loosest {
            Some(end) => _ = ends.remove(end),
            None => return ends[1..ends.len() - 1].iter().map(|&end| all_cuts[end - 1]).collect(),
        }
    }
}
