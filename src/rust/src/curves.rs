//! Calibration curves.

use calibins_core::{curves, Band, Curve, CurveRequest, Point};
use extendr_api::prelude::*;

use crate::bars::{add_bars, stack_with_bars};
use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::study::Input;
use crate::write::reply;

type Frames = (Frame, (Frame, Frame));

// `curves` has a row for each task, and `points` its points, or one empty row if it has no curve.
#[extendr]
fn core_curve(input: Robj, settings: Robj) -> Robj {
    let (input, settings) = (Input::new(&input), Value::new(&settings));
    let request = CurveRequest {
        smoother: settings.smoother(),
        band: Band {
            samples: settings.get("times").count(),
            level: settings.get("level").number(),
            simultaneous: settings.get("simultaneous").flag(),
        },
        seed: settings.get("seed").count() as u64,
        at: settings.optional("at").map(|at| at.doubles().to_vec()),
    };
    let work = input.values().saturating_mul(20 + request.band.samples);
    reply(|| {
        let frames = input.run(work, |study, runner| {
            curves(
                study,
                &request,
                runner,
                |(curves, (points, bars)): &mut Frames, (task, cases), curve| {
                    curves.start(task)?.reason(&curve)?.numbers([("cases", cases)])?;
                    let curve = curve.unwrap_or(Curve {
                        points: vec![Point::new(f64::NAN, f64::NAN)],
                        ..Curve::default()
                    });
                    curves.integer("points", curve.points.len())?.integer("df", curve.df)?;
                    curves.numbers([
                        ("arc", curve.arc),
                        ("certain", curve.certain[0]),
                        ("impossible", curve.certain[1]),
                    ])?;
                    for Point { predicted, observed, law, null_band: [low, high] } in curve.points {
                        points
                            .start(task)?
                            .numbers([("predicted", predicted), ("observed", observed)])?;
                        points.numbers([("null_low", low), ("null_high", high)])?.law(law)?;
                    }
                    add_bars(bars, task, &curve.bars)
                },
            )
        })?;
        let (curves, points): (Vec<_>, Vec<_>) = frames.into_iter().unzip();
        Ok(list!(
            curves = stack(curves, input.threads)?,
            points = stack_with_bars(points, input.threads)?
        )
        .into())
    })
}

extendr_module! {
    mod curves;
    fn core_curve;
}
