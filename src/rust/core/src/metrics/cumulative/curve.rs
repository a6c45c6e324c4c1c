//! The running sum as a curve, with the band in which a calibrated model's stays.

use super::drift::{self, Drift, Reading};
use super::noise::Noise;
use super::track::Track;
use crate::failure::Attempt;
use crate::{memory, Result};

/// A curve with more steps than this is read at fewer.
pub(super) const MOST_STEPS: usize = 2000;
/// It is then read at so many, spread evenly by rank, and as many by value.
pub(super) const GRID: f64 = 500.0;

pub struct CumulativeRequest {
    /// The chance that a calibrated model leaves the band, and the distance that Brownian motion
    /// passes with that chance.
    pub tail: f64,
    pub reach: f64,
    /// The places at which the curve is wanted, if not at its own. It is NaN beyond those.
    pub at: Option<Vec<f64>>,
}

#[derive(Clone, Copy)]
pub struct Mark {
    /// The prediction, or the value of `along`.
    pub place: f64,
    /// The cases up to there.
    pub cases: f64,
    /// The sum of their y − p, over the mass of all the cases.
    pub cumulative: f64,
}

pub struct Cumulative {
    pub marks: Vec<Mark>,
    pub band: Attempt<[f64; 2]>,
    /// Empty unless the curve leaves the band.
    pub drifts: Vec<Drift>,
    /// The cases that add nothing, because their follow-up ends too early. The curve is NaN there.
    pub unfollowed: f64,
}

impl Cumulative {
    pub(super) fn new(
        track: &impl Track,
        noise: Attempt<Noise>,
        request: &CumulativeRequest,
    ) -> Result<Self> {
        let (kept, mass) = (thinned(track)?, track.total_mass());
        let mut drifts = Vec::new();
        let band = match noise {
            Ok(noise) => {
                let limits = noise.band(request.tail, request.reach)?;
                if noise.leaves(limits) {
                    drifts = drift::locate(&kept, noise.independent_variance);
                }
                Ok(limits.map(|limit| limit / mass))
            }
            Err(reason) => Err(reason),
        };
        let mark = |place: f64, reading: &Reading| Mark {
            place,
            cases: reading.cases,
            cumulative: if reading.is_known { reading.sum / mass } else { f64::NAN },
        };
        let marks = match &request.at {
            None => memory::collect(kept[1..].iter().map(|reading| mark(reading.place, reading)))?,
            Some(at) => {
                let (all, ends) = (
                    memory::collect(track.readings())?,
                    kept[0].place..=kept[kept.len() - 1].place,
                );
                memory::collect(at.iter().map(|&place| {
                    let before = all.partition_point(|reading| reading.place <= place);
                    let reading = before.checked_sub(1).map_or(kept[0], |last| all[last]);
                    mark(
                        place,
                        &Reading { is_known: reading.is_known && ends.contains(&place), ..reading },
                    )
                }))?
            }
        };
        Ok(Cumulative { marks, band, drifts, unfollowed: track.unfollowed() })
    }
}

/// Gives the cells in which a reading lies, by rank and by value. The first in each is shown.
pub(super) fn grid(track: &impl Track) -> impl Fn(&Reading) -> [f64; 2] {
    let ([first, last], cases) = (track.extent(), track.total_count());
    move |reading| {
        [reading.cases / cases, (reading.place - first) / (last - first)]
            .map(|share| (share * GRID).floor())
    }
}

/// The origin, and then the readings to show, among which are the highest and the lowest.
fn thinned(track: &impl Track) -> Result<Vec<Reading>> {
    let ([first, _], cases, cells_of) = (track.extent(), track.total_count(), grid(track));
    let origin = Reading { place: first, next: first, is_known: true, ..Reading::default() };
    let keeps_all = track.runs().nth(MOST_STEPS).is_none();
    let (mut kept, mut cells, [mut low, mut high]) = (vec![origin], [f64::NAN; 2], [origin; 2]);
    for reading in track.readings() {
        let own = cells_of(&reading);
        if keeps_all || own != cells || reading.cases == cases {
            memory::push(&mut kept, reading)?;
        }
        cells = own;
        low = if reading.sum < low.sum { reading } else { low };
        high = if reading.sum > high.sum { reading } else { high };
    }
    memory::append(&mut kept, &[low, high])?;
    kept.sort_unstable_by(|a, b| a.cases.total_cmp(&b.cases));
    kept.dedup_by_key(|reading| reading.cases);
    Ok(kept)
}
