//! What a case adds to the sums of its tier. Each kind of sample has only the sums that it needs,
//! and with its range they fill as few cache lines as they can.

use crate::moments::{Moments, Paired, Sampling, Spread};

/// `count` cases of one weight. For numbers, `y` and `residual` are distances from their centres.
#[derive(Clone, Copy)]
pub struct Case {
    pub key: f64,
    pub p: f64,
    pub y: f64,
    pub residual: f64,
    /// 1 if the outcome is not zero, and |y − p|.
    pub event: f64,
    pub size: f64,
    pub count: f64,
    pub weight: f64,
    /// For a rate, the weight without its exposure.
    pub sampling: f64,
}

pub trait Terms<const N: usize> {
    /// Whether every row is one case of weight 1, binned on its prediction.
    const PLAIN: bool = false;

    /// Whether each row has one weight, which may be its exposure.
    const WEIGHTED: bool = false;

    /// The first term is the count.
    fn of(case: Case) -> [f64; N];
    fn moments(sums: [f64; N]) -> Moments;
}

fn unweighted(n: f64, key: f64, expected: f64, outcome: Spread) -> Moments {
    Moments { n, weight: n, weight_squared: n, key, expected, outcome, ..Moments::default() }
}

fn spread(sum: f64, cross: f64, square: f64) -> Spread {
    Spread { centre: 0.0, sum, cross, square }
}

/// With a count, an outcome of events may be the share of them that had it.
#[inline(always)]
fn events(count: f64, y: f64) -> f64 {
    (count * y).round_ties_even()
}

pub struct PlainEvents;

impl Terms<4> for PlainEvents {
    const PLAIN: bool = true;

    #[inline(always)]
    fn of(Case { p, y, .. }: Case) -> [f64; 4] {
        [1.0, y, p, p * (1.0 - p)]
    }

    fn moments([n, y, p, bernoulli]: [f64; 4]) -> Moments {
        Moments { bernoulli, ..unweighted(n, p, p, spread(y, y, y)) }
    }
}

pub struct Events;

impl Terms<6> for Events {
    #[inline(always)]
    fn of(Case { key, p, y, count: c, .. }: Case) -> [f64; 6] {
        [c, events(c, y), c * p, c * p * (1.0 - p), c * key, 0.0]
    }

    fn moments([n, y, p, bernoulli, key, _]: [f64; 6]) -> Moments {
        Moments { bernoulli, ..unweighted(n, key, p, spread(y, y, y)) }
    }
}

pub struct WeightedEvents;

impl Terms<8> for WeightedEvents {
    const WEIGHTED: bool = true;

    #[inline(always)]
    fn of(Case { key, p, y, count, weight, .. }: Case) -> [f64; 8] {
        let w = count * weight;
        let (w2, events) = (w * weight, events(count, y));
        [count, events * weight, w * p, events, w, w2, events * weight * weight, w * key]
    }

    fn moments([n, y, p, events, weight, weight_squared, w2y, key]: [f64; 8]) -> Moments {
        let events = Paired::of_events(events, y);
        Moments { weight, weight_squared, events, ..unweighted(n, key, p, spread(y, w2y, w2y)) }
    }
}

pub struct Numbers;

impl Terms<8> for Numbers {
    #[inline(always)]
    fn of(Case { key, p, y, residual: r, count: c, .. }: Case) -> [f64; 8] {
        [c, c * key, c * p, c * y, c * y * y, c * r, c * r * r, c * r * r * r]
    }

    fn moments([n, key, p, y, y2, r, r2, r3]: [f64; 8]) -> Moments {
        let moments = unweighted(n, key, p, spread(y, y, y2));
        Moments { residual: spread(r, r, r2), cubes: [n, r, r2, r3], powers: [r2, r3], ..moments }
    }
}

pub struct WeightedNumbers;

impl Terms<24> for WeightedNumbers {
    const WEIGHTED: bool = true;


    #[inline(always)]
    #[rustfmt::skip]
    fn of(Case { key, p, y, residual: r, event, size, count, weight, .. }: Case) -> [f64; 24] {
        let w = count * weight;
        let w2 = w * weight;
        let w3 = w2 * weight;
        [
            count, w, w2, w * key,
            w * p, w * y, w2 * y, w2 * y * y,
            w * r, w2 * r, w2 * r * r, 0.0,
            count * event, w * event, 0.0, count * size,
            count * size * size, w * size, w * r * r, w * r * r * r,
            w3, w3 * r, w3 * r * r, w3 * r * r * r,
        ]
    }

    fn moments(sums: [f64; 24]) -> Moments {
        let [n, weight, weight_squared, key, p, y, w2y, w2y2, r, w2r, w2r2, _, rest @ ..] = sums;
        let [events, weighted_events, _, sum, square, weighted, r2, r3, cubes @ ..] = rest;
        Moments {
            weight,
            weight_squared,
            events: Paired::of_events(events, weighted_events),
            sizes: Paired { sum, square, weighted },
            residual: spread(r, w2r, w2r2),
            cubes,
            powers: [r2, r3],
            ..unweighted(n, key, p, spread(y, w2y, w2y2))
        }
    }
}

/// With `OF_TOTALS`, each outcome has not been divided by its exposure.
pub struct Rates<const OF_TOTALS: bool>;

impl<const OF_TOTALS: bool> Terms<14> for Rates<OF_TOTALS> {
    const WEIGHTED: bool = true;

    #[inline(always)]
    #[rustfmt::skip]
    fn of(Case { key, p, y, residual, count, weight: w, .. }: Case) -> [f64; 14] {
        let (r, y) = if OF_TOTALS { (y - w * p, y) } else { (w * residual, w * y) };
        let (ww, rr) = (w * w, r * r);
        // In this order, neighbours share their factors.
        [
            1.0, w, ww, rr,
            ww * w, rr * w, ww * r, rr * r,
            w * r, w * y, y, y * y,
            w * p, w * key,
        ].map(|term| count * term)
    }

    fn moments(sums: [f64; 14]) -> Moments {
        let [n, weight, weight_squared, w2r2, w3, w3r2, w3r, w3r3, w2r, w2y, y, w2y2, p, key] =
            sums;
        let cubes = [w3, w3r, w3r2, w3r3];
        let r = y - p;
        Moments {
            weight,
            weight_squared,
            residual: spread(r, w2r, w2r2),
            cubes,
            powers: [w2r2, cubes[3]],
            sampling: Sampling { weights: [n; 2], exposed: [weight; 2], outcomes: y },
            ..unweighted(n, key, p, spread(y, w2y, w2y2))
        }
    }
}

pub struct WeightedRates;

impl Terms<26> for WeightedRates {
    #[inline(always)]
    #[rustfmt::skip]
    fn of(case: Case) -> [f64; 26] {
        let Case { y, event, count, weight, sampling: s, .. } = case;
        let (rates, exposure) = (Rates::<false>::of(case), weight / s);
        let (t, cs, w) = (exposure * case.residual, count * s, count * weight);
        let more = [
            count * event, cs * event, count * t.abs(), count * t * t,
            cs * t.abs(), cs * t * t, cs * t * t * t, count * exposure * y,
            cs, cs * s, w * s, w * s * s,
        ];
        std::array::from_fn(|k| if k < 14 { rates[k] } else { more[k - 14] })
    }

    fn moments(sums: [f64; 26]) -> Moments {
        let [rates @ .., events, weighted_events, sum, square, weighted, t2, t3, outcomes, s, s2, ws, ws2] =
            sums;
        Moments {
            events: Paired::of_events(events, weighted_events),
            sizes: Paired { sum, square, weighted },
            powers: [t2, t3],
            sampling: Sampling { weights: [s, s2], exposed: [ws, ws2], outcomes },
            ..Rates::<false>::moments(rates)
        }
    }
}
