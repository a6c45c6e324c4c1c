//! Where a running sum that has left its band does its drifting.
//!
//! The gap is taken as constant over one stretch and zero elsewhere, or as changing once. A stretch
//! of mass m over which the sum moves by d scores d² / m, in units of a case's variance: twice the
//! log of its likelihood ratio. The best score wins, less a price for each change.

/// The prices of a first change, and of a second change or level.
const PRICES: [f64; 2] = [4.0, 10.0];
/// A stretch counts as at least this share of the mass, so that one large residual is no drift.
const LEAST_SHARE: f64 = 0.02;

/// The totals up to a `place`.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub place: f64,
    /// The place of the case that follows.
    pub next: f64,
    pub cases: f64,
    pub mass: f64,
    pub sum: f64,
    pub is_known: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drift {
    /// The first and the last place. NaN where it runs to that end of the data.
    pub from: f64,
    pub to: f64,
    /// The mean of y − p there.
    pub gap: f64,
}

/// One drift, or two that meet. The `readings` start at the origin, and the sum has this `variance`.
pub fn locate(readings: &[Reading], variance: f64) -> Vec<Drift> {
    let whole = readings[readings.len() - 1].mass;
    // Cases that are not followed add no mass, and belong to no drift.
    let first = readings.iter().rposition(|reading| reading.mass == 0.0).unwrap_or(0);
    let last = readings.iter().position(|reading| reading.mass == whole).unwrap_or(first);
    let change = |a: usize, b: usize| {
        [readings[b].sum - readings[a].sum, readings[b].mass - readings[a].mass]
    };
    let score = |a, b| {
        let [sum, mass] = change(a, b);
        (sum / variance.sqrt()).powi(2) / (mass / whole).max(LEAST_SHARE)
    };
    let mut best = (score(first, last), vec![first, last]);
    let mut offer = |score: f64, ends: &[usize]| {
        if score > best.0 {
            best = (score, ends.to_vec());
        }
    };
    let [one, two] = [PRICES[0], PRICES[0] + PRICES[1]];
    for cut in first + 1..last {
        offer(score(cut, last) - one, &[cut, last]);
        offer(score(first, cut) - one, &[first, cut]);
        offer(score(first, cut) + score(cut, last) - two, &[first, cut, last]);
        (cut + 1..last).for_each(|end| offer(score(cut, end) - two, &[cut, end]));
    }
    let drift = |ends: &[usize]| {
        let [sum, mass] = change(ends[0], ends[1]);
        Drift {
            from: if ends[0] == first { f64::NAN } else { readings[ends[0]].next },
            to: if ends[1] == last { f64::NAN } else { readings[ends[1]].place },
            gap: sum / mass,
        }
    };
    best.1.windows(2).map(drift).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From, to and gap, with 0 for an open end, of a hundred days that have these gaps.
    fn found(gap: impl Fn(f64) -> f64) -> Vec<[f64; 3]> {
        let mut readings = vec![Reading { place: 1.0, next: 1.0, ..Reading::default() }];
        for day in (1..=100).map(f64::from) {
            let sum = readings[readings.len() - 1].sum + gap(day);
            readings.push(Reading { place: day, next: day + 1.0, mass: day, sum, ..readings[0] });
        }
        let ends = |drift: &Drift| [drift.from.max(0.0), drift.to.max(0.0), drift.gap];
        locate(&readings, 100.0).iter().map(ends).collect()
    }

    #[test]
    fn each_shape_of_drift_is_told_apart() {
        let on = |from: f64, to: f64| move |day: f64| f64::from((from..=to).contains(&day)) * 2.0;
        assert_eq!(found(on(1.0, 100.0)), [[0.0, 0.0, 2.0]]);
        assert_eq!(found(on(61.0, 100.0)), [[61.0, 0.0, 2.0]]);
        assert_eq!(found(on(1.0, 30.0)), [[0.0, 30.0, 2.0]]);
        assert_eq!(found(on(41.0, 60.0)), [[41.0, 60.0, 2.0]]);
        assert_eq!(found(|day| on(61.0, 100.0)(day) - 1.0), [[0.0, 60.0, -1.0], [61.0, 0.0, 1.0]]);
    }
}
