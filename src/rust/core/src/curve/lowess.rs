//! Cleveland's lowess without robustness steps, with the defaults of R's `stats::lowess()`.
//!
//! The value at c is the a that, with some b, minimizes Σ m (1 − |d|³)³ (y − a − b d)² over the rows
//! with |d| < 1, where d = (p − c) / reach.

use crate::data::{blocks, BLOCK, ONES};
use crate::math::{dot, larger, smaller};
use crate::ranked::Ranked;
use crate::runner::vectorized;
use crate::{Result, Runner};

const SPAN: f64 = 2.0 / 3.0;
/// Local lines are fitted at points this share of the range apart, and joined.
const SPACING: f64 = 0.01;

/// Straight lines between points, level beyond them.
#[derive(Clone, Debug, Default)]
pub struct Polyline {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

impl Polyline {
    pub fn at(&self, x: f64) -> f64 {
        let after = self.x.partition_point(|&knot| knot <= x);
        if after == 0 || after == self.x.len() {
            return self.y[after.max(1) - 1];
        }
        let share = (x - self.x[after - 1]) / (self.x[after] - self.x[after - 1]);
        let (from, to) = (self.y[after - 1], self.y[after]);
        // Rounding must not carry the line past either end.
        smaller(from.max(to), larger(from.min(to), from + share * (to - from)))
    }
}

pub fn fit(ranked: &Ranked, runner: Runner) -> Result<Polyline> {
    let p = ranked.cases.predictions();
    let range = p[p.len() - 1] - p[0];
    let (mut x, mut last) = (vec![p[0]], p[0]);
    while last < p[p.len() - 1] {
        let next = p.partition_point(|&value| value <= last);
        last = p[(p.partition_point(|&value| value <= last + SPACING * range) - 1).max(next)];
        x.push(last);
    }
    let y = runner.each(x.iter(), |&centre| Ok(local_line(ranked, centre, range)))?;
    // Near some points every case may be censored.
    let (x, y) = x.into_iter().zip(y).filter(|(_, y)| !y.is_nan()).unzip();
    Ok(Polyline { x, y })
}

/// The distance from `centre` that takes in the span's share of the cases.
fn reach(ranked: &Ranked, centre: f64) -> f64 {
    let (p, cases) = (ranked.cases.predictions(), ranked.rank(ranked.len()));
    let neighbours = (SPAN * cases + 1e-7).floor().max(2.0).min(cases);
    let sides = |first: usize| {
        let last = ranked.row_at(ranked.rank(first) + neighbours - 1.0);
        (centre - p[first], p[last] - centre)
    };
    // The best window is the first that reaches further right than left, or the one before.
    let (mut first, mut last) = (0, ranked.row_at(cases - neighbours));
    while first < last {
        let middle = (first + last) / 2;
        let (left, right) = sides(middle);
        (first, last) = if left > right { (middle + 1, last) } else { (first, middle) };
    }
    let width = |first| f64::max(sides(first).0, sides(first).1);
    width(first).min(width(first.saturating_sub(1)))
}

fn local_line(ranked: &Ranked, centre: f64, range: f64) -> f64 {
    let (p, y) = (ranked.cases.predictions(), ranked.outcomes());
    let reach = reach(ranked, centre);
    let start = p.partition_point(|&value| centre - value > 0.999 * reach);
    let end = p.partition_point(|&value| value - centre <= 0.999 * reach);
    let (per_reach, base) = (1.0 / larger(reach, f64::MIN_POSITIVE), y[start]);
    // Sums of w, w d, w d², w y and w d y, for distances d in units of the reach.
    let mut sums = [0.0; 5];
    vectorized(
        #[inline(always)]
        || {
            let [mut weights, mut distances, mut moments, mut outcomes] = [[0.0; BLOCK]; 4];
            for rows in blocks(start..end) {
                let len = rows.len();
                let mass = ranked.known_masses().map_or(&ONES[..len], |mass| &mass[rows.clone()]);
                let (p, y, mass) = (&p[rows.clone()][..len], &y[rows][..len], &mass[..len]);
                for i in 0..len.min(BLOCK) {
                    let distance = (p[i] - centre) * per_reach;
                    let rest = 1.0 - (distance * distance * distance).abs();
                    weights[i] =
                        mass[i] * if distance.abs() <= 0.001 { 1.0 } else { rest * rest * rest };
                    (distances[i], moments[i], outcomes[i]) =
                        (distance, weights[i] * distance, y[i] - base);
                }
                let (weights, moments) = (&weights[..len], &moments[..len]);
                sums[0] += dot(weights, &ONES);
                sums[1] += dot(moments, &ONES);
                sums[2] += dot(moments, &distances);
                sums[3] += dot(weights, &outcomes);
                sums[4] += dot(moments, &outcomes);
            }
        },
    );
    let [_, distance, square, mean, cross] = sums.map(|sum| sum / sums[0]);
    let variance = square - distance * distance;
    let has_slope = variance.sqrt() * reach > 0.001 * range;
    base + mean - if has_slope { distance * (cross - distance * mean) / variance } else { 0.0 }
}
