//! The search for segments.

use calibins_core::{
    memory, segments, BinTable, Condition, Feature, FeatureKind, Piece, Result, Search, Segment,
    SegmentCell, Task, Test,
};
use extendr_api::prelude::*;

use crate::bins::Layout;
use crate::frame::{stack, Frame, Kind};
use crate::read::Value;
use crate::study::Input;
use crate::tiers::{columns, keys, moments};
use crate::write::reply;

fn features<'a>(list: &Value<'a>) -> Vec<Feature<'a>> {
    let feature = |item: &Value<'a>| Feature {
        values: item.get("values").column(),
        kind: match item.get("kind").text().as_str() {
            "number" => FeatureKind::Number,
            "rank" => FeatureKind::Rank,
            "time" => FeatureKind::Time { offset: item.get("offset").number() },
            "levels" => FeatureKind::Levels(item.get("size").count()),
            other => panic!("no kind of feature `{other}`"),
        },
    };
    list.items().iter().map(feature).collect()
}

fn cells(sums: &Value) -> Result<Vec<SegmentCell>> {
    let (keys, read) = (keys(sums), columns(sums, ["segments", "baseline", "nonzero"]));
    memory::collect(moments(sums)?.into_iter().enumerate().map(|(i, moments)| {
        let [segments, baseline, nonzero] = read(i);
        let (segments, baseline) = (segments as u32, (baseline as usize).checked_sub(1));
        SegmentCell { task: keys(i), segments, baseline, moments, nonzero }
    }))
}

#[derive(Default)]
struct Frames {
    /// Two bins for each segment: the whole, and then the net. They have no bars.
    bins: (Frame, Frame),
    segments: Frame,
    conditions: Frame,
    baselines: Frame,
}

/// A row for each level that it lists, and otherwise one.
fn add_condition(frame: &mut Frame, task: Task, number: usize, own: &Condition) -> Result<()> {
    let (ends, levels, is_negated) = match &own.test {
        Test::Within(ends) => (*ends, &[][..], *ends == [None; 2]),
        Test::Among { levels, is_negated } => ([None; 2], &levels[..], *is_negated),
    };
    let [lower, upper] = ends.map(|end| end.map_or(f64::NAN, |end| end.value));
    let closed = ends.map(|end| usize::from(end.is_some_and(|end| end.is_closed)));
    frame.start_many(task, levels.len().max(1))?.integer("number", number)?;
    frame.integer("feature", own.feature + 1)?.numbers([("lower", lower), ("upper", upper)])?;
    frame.integer("has_lower", closed[0])?.integer("has_upper", closed[1])?;
    frame.integer("is_negated", is_negated.into())?;
    frame.integer("takes_missing", own.takes_missing.into())?;
    frame.each("level", Kind::Integer, levels.iter().map(|&level| f64::from(level)))?;
    Ok(())
}

fn add(frames: &mut Frames, layout: &Layout, task: Task, found: &[Segment]) -> Result<()> {
    for (number, segment) in (1..).zip(found) {
        let rows = &[segment.whole, segment.net];
        layout.add(&mut frames.bins, BinTable { task, rule: 0, asked: 1, rows, bars: &[] })?;
        let frame = frames.segments.start(task)?.integer("number", number)?;
        frame.numbers([("n", segment.n)])?.integer("is_above", segment.is_above.into())?;
        frame.integer("is_clear", segment.is_clear.into())?;
        for &Piece { upper, intercept, slope, bend, bounds } in &segment.baseline {
            let frame = frames.baselines.start(task)?.integer("number", number)?;
            frame.numbers([("upper", upper), ("intercept", intercept), ("slope", slope)])?;
            frame.numbers([("bend", bend), ("least", bounds.0), ("most", bounds.1)])?;
        }
        let mut conditions = segment.conditions.iter();
        conditions.try_for_each(|own| add_condition(&mut frames.conditions, task, number, own))?;
    }
    Ok(())
}

// The tables `segments`, `bins`, `conditions` and `baselines`, which have no columns if they have no
// rows.
#[extendr]
fn core_segments(input: Robj, request: Robj, columns: Robj) -> Robj {
    let (input, request, layout) =
        (Input::new(&input), Value::new(&request), Layout::new(&columns));
    let search = Search {
        predictions: features(&request.get("predictions")),
        features: features(&request.get("features")),
        depth: request.get("depth").count(),
        min_n: request.get("min_n").number(),
        cells: &[],
    };
    reply(|| {
        let cells = request.optional("cells").as_ref().map(cells).transpose()?.unwrap_or_default();
        let search = Search { cells: &cells, ..search };
        let work = input.values().saturating_mul(10 * (1 + search.features.len()));
        let mut all: Vec<Frames> = input.run(work, |study, runner| {
            segments(study, &search, runner, |frames, task, found| {
                add(frames, &layout, task, &found)
            })
        })?;
        let mut table = |part: fn(&mut Frames) -> &mut Frame| {
            stack(all.iter_mut().map(part).map(std::mem::take).collect(), input.threads)
        };
        Ok(list!(
            segments = table(|frames| &mut frames.segments)?,
            bins = table(|frames| &mut frames.bins.0)?,
            conditions = table(|frames| &mut frames.conditions)?,
            baselines = table(|frames| &mut frames.baselines)?
        )
        .into())
    })
}

extendr_module! {
    mod segments;
    fn core_segments;
}
