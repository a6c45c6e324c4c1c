//! The verdicts of many binnings.

use calibins_core::{judge_stretches, memory, Finding, Task, TestedBin};
use extendr_api::prelude::*;

use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::write::reply;

// A row for each stretch of a bin table that has a `p_value`, and the number of its `model`.
#[extendr]
fn core_judge_stretches(table: Robj, alpha: f64) -> Robj {
    let table = Value::new(&table);
    let [group, series, rule, model] =
        ["group", "series", "rule", "model"].map(|name| table.get(name).integers());
    let [n, lower, upper, gap, p_value] =
        ["n", "lower", "upper", "gap", "p_value"].map(|name| table.get(name).doubles());
    let bin = |i: usize| TestedBin {
        task: Task { group: group[i] as usize - 1, series: series[i] as usize - 1 },
        rule: rule[i] as usize - 1,
        model: model[i] as usize - 1,
        n: n[i],
        lower: lower[i],
        upper: upper[i],
        gap: gap[i],
        p_value: p_value[i],
    };
    reply(|| {
        let mut frame = Frame::default();
        for one in judge_stretches(&memory::collect((0..n.len()).map(bin))?, alpha)? {
            let verdict = match one.finding {
                Some(Finding::OverPredicts) => "over-predicts",
                Some(Finding::UnderPredicts) => "under-predicts",
                Some(Finding::DependsOnBinning) => "depends on binning",
                Some(Finding::NoEvidence) => "no evidence",
                None => "",
            };
            frame.start(one.task)?.label("verdict", verdict)?;
            frame.numbers([("n", one.n), ("lower", one.lower), ("upper", one.upper)])?;
            frame.numbers([("gap_min", one.gap_min), ("gap_max", one.gap_max)])?;
        }
        stack(vec![frame], 1)
    })
}

extendr_module! {
    mod sensitivity;
    fn core_judge_stretches;
}
