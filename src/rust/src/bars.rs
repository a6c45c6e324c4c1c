//! The distribution of each task's predictions, which travels with its bins or its curve.

use calibins_core::{Bar, Result, Task};
use extendr_api::prelude::*;

use crate::frame::{stack, Frame, Kind};

pub fn add_bars(frame: &mut Frame, task: Task, bars: &[Bar]) -> Result<()> {
    if !bars.is_empty() {
        frame
            .start_many(task, bars.len())?
            .each("lower", Kind::Number, bars.iter().map(|bar| bar.lower))?
            .each("upper", Kind::Number, bars.iter().map(|bar| bar.upper))?
            .each("events", Kind::Number, bars.iter().map(|bar| bar.events))?
            .each("others", Kind::Number, bars.iter().map(|bar| bar.others))?;
    }
    Ok(())
}

/// The first of each pair of frames as a table, with the second as its attribute `bars`.
pub fn stack_with_bars(frames: Vec<(Frame, Frame)>, threads: i32) -> Result<Robj> {
    let (tables, bars): (Vec<_>, Vec<_>) = frames.into_iter().unzip();
    let mut table = stack(tables, threads)?;
    table.set_attrib("bars", stack(bars, threads)?).expect("a list takes attributes");
    Ok(table)
}
