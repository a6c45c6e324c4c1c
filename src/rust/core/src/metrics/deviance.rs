//! Tweedie's deviance of a rate y about a mean μ. With power k it is
//!
//! 2 (y^(2−k) / ((1 − k) (2 − k)) − y μ^(1−k) / (1 − k) + μ^(2−k) / (2 − k)),
//!
//! whose limits are Poisson's at 1 and the gamma's at 2. At 0 it is the squared error.

use crate::math::{exp, larger, ln};

#[inline(always)]
fn poisson(y: f64, mean: f64) -> f64 {
    2.0 * (if y > 0.0 { y * ln(y / mean) } else { 0.0 } - y + mean)
}

#[inline(always)]
fn halfway(y: f64, mean: f64) -> f64 {
    let (root, gap) = (mean.sqrt(), y.sqrt() - mean.sqrt());
    4.0 * gap * gap / root
}

#[inline(always)]
fn gamma(y: f64, mean: f64) -> f64 {
    2.0 * (y / mean - 1.0 - ln(y / mean))
}

#[inline(always)]
fn general(y: f64, mean: f64, power: f64) -> f64 {
    let (ratio, first, second) = (y / mean, 1.0 - power, 2.0 - power);
    let own = if y > 0.0 { exp(second * ln(ratio)) } else { 0.0 };
    2.0 * exp(second * ln(mean)) * (own / (first * second) - ratio / first + 1.0 / second)
}

/// Writes the deviance of each outcome about its mean. One that equals it has none, even at zero.
#[inline(always)]
pub fn fill(y: &[f64], means: &[f64], power: f64, out: &mut [f64]) {
    macro_rules! each {
        (|$y:ident, $mean:ident| $formula:expr) => {
            for (out, (&$y, &$mean)) in out.iter_mut().zip(y.iter().zip(means)) {
                *out = if $y == $mean { 0.0 } else { larger(0.0, $formula) };
            }
        };
    }
    match power {
        0.0 => each!(|y, mean| (y - mean) * (y - mean)),
        1.0 => each!(|y, mean| poisson(y, mean)),
        1.5 => each!(|y, mean| halfway(y, mean)),
        2.0 => each!(|y, mean| gamma(y, mean)),
        _ => each!(|y, mean| general(y, mean, power)),
    }
}

pub fn of(y: f64, mean: f64, power: f64) -> f64 {
    let mut out = [0.0];
    fill(&[y], &[mean], power, &mut out);
    out[0]
}

/// The part of the deviance that depends on the mean is a − y b. These are a and b.
pub fn line(mean: f64, power: f64) -> [f64; 2] {
    let integral = |order: f64| if order == 0.0 { mean.ln() } else { mean.powf(order) / order };
    [2.0 * integral(2.0 - power), 2.0 * integral(1.0 - power)]
}
