//! Elementary functions without branches or library calls, so that loops over them use vector
//! instructions. Each is within a few ulps of the exact value. `benches/kernels.rs` shows the gain.

/// Adding this leaves a small number's nearest integer in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
/// ln 2 as a part whose small multiples are exact, and the rest.
const LN_2_HEAD: f64 = f64::from_bits(std::f64::consts::LN_2.to_bits() & !0xffff_ffff);
const LN_2_TAIL: f64 = 4.749_325_039_031_672_6e-7;

/// `b` where `a` is NaN. Unlike `f64::min`, this is one instruction.
#[inline(always)]
pub fn smaller(a: f64, b: f64) -> f64 {
    if a < b {
        a
    } else {
        b
    }
}

#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b {
        a
    } else {
        b
    }
}

#[inline(always)]
pub fn single_larger(a: f32, b: f32) -> f32 {
    if a > b {
        a
    } else {
        b
    }
}

/// The least and the greatest of some values.
pub fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), x| (smaller(x, a), larger(x, b)))
}

/// Saturates at e^±700.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    const INVERSE_FACTORIALS: [f64; 13] = {
        let (mut terms, mut k) = ([1.0; 13], 1);
        while k < 13 {
            terms[k] = terms[k - 1] / k as f64;
            k += 1;
        }
        terms
    };
    let x = smaller(700.0, larger(-700.0, x));
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let rest = x - twos * LN_2_HEAD - twos * LN_2_TAIL;
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    polynomial(rest, &INVERSE_FACTORIALS) * power
}

/// To seven digits, for `x` of zero or less. It stops at e⁻⁵⁰, well clear of the slow denormals.
#[inline(always)]
pub fn single_exp(x: f32) -> f32 {
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let twos = if x > -50.0 { x } else { -50.0 } * std::f32::consts::LOG2_E;
    let rounded = twos + ROUNDER;
    let x = (twos - (rounded - ROUNDER)) * std::f32::consts::LN_2;
    let square = x * x;
    let high = 1.0 / 24.0 + x * (1.0 / 120.0) + square * (1.0 / 720.0);
    let series = 1.0 + x + square * (0.5 + x * (1.0 / 6.0) + square * high);
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// For `x` that is infinite or below 1e290.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // 0 gives −∞ and ∞ itself, and anything else outside the range NaN.
    let beyond = if x == 0.0 { f64::NEG_INFINITY } else { (x + x.abs()) * f64::INFINITY };
    let value = ln_of_positive(x);
    if (x > 0.0) & (x < f64::INFINITY) {
        value
    } else {
        beyond
    }
}

/// For `x` above 0 and below 1e290.
#[inline(always)]
pub fn ln_of_positive(x: f64) -> f64 {
    const ODD_RECIPROCALS: [f64; 10] = {
        let (mut terms, mut k) = ([0.0; 10], 0);
        while k < 10 {
            terms[k] = 2.0 / (2 * k + 1) as f64;
            k += 1;
        }
        terms
    };
    // Scaling first makes denormals normal. The mantissa is taken from √½ to √2.
    let bits = (x * (1u64 << 54) as f64).to_bits();
    let exponent =
        bits.wrapping_add(1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits()) >> 52;
    let mantissa = f64::from_bits(bits.wrapping_add(1023u64.wrapping_sub(exponent) << 52));
    let twos = f64::from_bits(ROUNDER.to_bits() | exponent) - (ROUNDER + 1023.0 + 54.0);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = ratio * polynomial(ratio * ratio, &ODD_RECIPROCALS);
    twos * LN_2_HEAD + (series + twos * LN_2_TAIL)
}

/// ln(1 + x), for `x` of zero or more. The quotient undoes the rounding of the sum.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    let value = ln(sum) * (x / (sum - 1.0));
    if sum == 1.0 || x == f64::INFINITY {
        x
    } else {
        value
    }
}

/// Horner's rule on the even and the odd terms side by side.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, terms: &[f64; N]) -> f64 {
    let square = x * x;
    let mut halves = [0.0; 2];
    for k in (0..N).rev() {
        halves[k % 2] = if k + 2 >= N { terms[k] } else { halves[k % 2] * square + terms[k] };
    }
    halves[0] + x * halves[1]
}

#[inline(always)]
pub fn logit(p: f64) -> f64 {
    ln(p / (1.0 - p))
}

#[inline(always)]
pub fn expit(x: f64) -> f64 {
    1.0 / (1.0 + exp(-x))
}

/// ln(1 + e^x)
#[inline(always)]
pub fn softplus(x: f64) -> f64 {
    larger(x, 0.0) + ln(1.0 + exp(-x.abs()))
}

const LANES: usize = 16;

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (a, b) = (a.chunks_exact(LANES), b[..a.len()].chunks_exact(LANES));
    let rest: f64 = a.remainder().iter().zip(b.remainder()).map(|(a, b)| a * b).sum();
    let mut sums = [0.0; LANES];
    for (a, b) in a.zip(b) {
        for k in 0..LANES {
            sums[k] += a[k] * b[k];
        }
    }
    for width in [8, 4, 2, 1] {
        for k in 0..width {
            sums[k] += sums[k + width];
        }
    }
    sums[0] + rest
}

/// The totals over the rows of `terms`, which is given a row's value in each column. The first column
/// sets the length.
#[inline(always)]
pub fn sums<const COLUMNS: usize, const TERMS: usize>(
    columns: [&[f64]; COLUMNS],
    terms: impl Fn([f64; COLUMNS]) -> [f64; TERMS],
) -> [f64; TERMS] {
    const WIDTH: usize = 4;
    let (len, mut lanes) = (columns[0].len(), [[0.0; WIDTH]; TERMS]);
    let whole = len - len % WIDTH;
    for start in (0..whole).step_by(WIDTH) {
        let mut rows = [[0.0; WIDTH]; COLUMNS];
        for j in 0..COLUMNS {
            rows[j].copy_from_slice(&columns[j][start..start + WIDTH]);
        }
        for lane in 0..WIDTH {
            let found = terms(std::array::from_fn(|j| rows[j][lane]));
            for k in 0..TERMS {
                lanes[k][lane] += found[k];
            }
        }
    }
    // Left in sight, the last steps lead the compiler to vectorize across the terms instead.
    let mut totals = std::hint::black_box(lanes).map(|[a, b, c, d]| (a + b) + (c + d));
    for row in whole..len {
        totals = plus(totals, terms(columns.map(|column| column[row])));
    }
    totals
}

/// The least and the greatest of many values.
pub fn range(values: &[f64]) -> (f64, f64) {
    let (mut low, mut high) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    let chunks = values.chunks_exact(LANES);
    let rest = chunks.remainder().iter();
    for chunk in chunks {
        for k in 0..LANES {
            (low[k], high[k]) = (smaller(chunk[k], low[k]), larger(chunk[k], high[k]));
        }
    }
    let ends = |ends: [f64; LANES]| extent(ends.iter().chain(rest.clone()).copied());
    (ends(low).0, ends(high).1)
}

#[inline(always)]
pub fn plus<const N: usize>(a: [f64; N], b: [f64; N]) -> [f64; N] {
    std::array::from_fn(|k| a[k] + b[k])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_agree_with_the_standard_library() {
        for k in -70_000..70_000 {
            let x = f64::from(k) / 100.003;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "exp({x})");
            let y = (x / 2.0 - 390.0).exp();
            assert!((ln(y) - y.ln()).abs() <= 1e-15 * y.ln().abs(), "ln({y})");
        }
        assert_eq!((ln(0.0), ln(1.0), exp(0.0)), (f64::NEG_INFINITY, 0.0, 1.0));
        assert_eq!((ln(f64::INFINITY), logit(1.0)), (f64::INFINITY, f64::INFINITY));
        assert!([exp(f64::NAN), ln(f64::NAN), ln(-1.0)].iter().all(|value| value.is_nan()));
    }

    #[test]
    fn single_exp_has_its_digits() {
        for x in (-49_000..=0).map(|k| k as f32 / 1000.0) {
            assert!((single_exp(x) / x.exp() - 1.0).abs() < 4e-7 + 1e-7 * x.abs(), "exp({x})");
        }
    }

    #[test]
    fn ln_1p_keeps_its_digits_near_zero() {
        for x in (-300..100).map(|k| 1.7 * 10f64.powi(k)) {
            assert!((ln_1p(x) / x.ln_1p() - 1.0).abs() < 1e-15, "ln_1p({x})");
        }
        assert_eq!((ln_1p(0.0), ln_1p(f64::INFINITY)), (0.0, f64::INFINITY));
    }
}
