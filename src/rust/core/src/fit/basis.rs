//! The columns of a regression on `x`. The first is always the intercept.

use ndarray::{Array1, Array2};

use super::linear_algebra::Cholesky;
use crate::data::{blocks, BLOCK};
use crate::math;
use crate::math::{larger, smaller};

#[derive(Clone, Debug)]
pub enum Basis {
    /// An intercept, with `x` as an offset.
    Offset,
    /// `(x - centre) / spread`, which keeps the coefficients near 1 in size.
    Line {
        centre: f64,
        spread: f64,
    },
    /// With `x` the logit of p: ln p if `low`, and −ln(1 − p) if `high`.
    Beta {
        low: bool,
        high: bool,
    },
    Spline(Spline),
}

/// A natural cubic spline whose coefficients are its rises from knot to knot. Unlike powers of `x`,
/// these columns stay far from collinear when an outlier puts one knot far away.
#[derive(Clone, Debug)]
pub struct Spline {
    knots: Vec<f64>,
    /// The second derivative at each knot (row) for a unit rise in each interval (column).
    curvatures: Array2<f64>,
}

impl Spline {
    /// Needs two or more increasing knots. Values must lie between the first and the last.
    pub fn new(knots: Vec<f64>) -> Option<Self> {
        let widths: Vec<f64> = knots.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let inner = widths.len() - 1;
        // A continuous first derivative gives one equation at each inner knot.
        let system =
            Cholesky::new(&Array2::from_shape_fn((inner, inner), |(i, j)| match i.abs_diff(j) {
                0 => (widths[i] + widths[i + 1]) / 3.0,
                1 => widths[i.max(j)] / 6.0,
                _ => 0.0,
            }))?;
        let mut curvatures = Array2::zeros((knots.len(), widths.len()));
        for (rise, width) in widths.iter().enumerate() {
            let bend =
                |i| (f64::from(u8::from(i + 1 == rise)) - f64::from(u8::from(i == rise))) / width;
            let solved = system.solve(Array1::from_shape_fn(inner, bend));
            solved.iter().enumerate().for_each(|(i, &value)| curvatures[[i + 1, rise]] = value);
        }
        Some(Spline { knots, curvatures })
    }

    pub fn knots(&self) -> &[f64] {
        &self.knots
    }

    #[inline(always)]
    fn fill(&self, x: &[f64], columns: &mut Columns) {
        let intervals = self.knots.len() - 1;
        (1..=intervals).for_each(|j| columns.get_mut(j, x.len()).fill(0.0));
        for i in 0..intervals {
            let (knot, width) = (self.knots[i], self.knots[i + 1] - self.knots[i]);
            // Values mostly come in order, so that a block meets only one interval.
            if x.iter().fold(true, |all, &x| all & (x <= knot)) {
                break;
            }
            if x.iter().fold(true, |all, &x| all & (x >= self.knots[i + 1])) {
                columns.get_mut(i + 1, x.len()).iter_mut().for_each(|out| *out += 1.0);
                continue;
            }
            let (per_width, factor) = (1.0 / width, width * width / 6.0);
            for j in 0..intervals {
                let (left, right) =
                    (self.curvatures[[i, j]] * factor, self.curvatures[[i + 1, j]] * factor);
                // The cubic in t that rises by `i == j`, and has these curvatures at 0 and 1.
                let cubic =
                    [f64::from(u8::from(i == j)) - 2.0 * left - right, 3.0 * left, right - left];
                for (out, &x) in columns.get_mut(j + 1, x.len()).iter_mut().zip(x) {
                    let t = smaller(larger((x - knot) * per_width, 0.0), 1.0);
                    *out += t * (cubic[0] + t * (cubic[1] + t * cubic[2]));
                }
            }
        }
    }
}

/// Room for a block of each column.
pub struct Columns {
    values: Vec<f64>,
    stride: usize,
}

impl Columns {
    pub fn new(dimension: usize, rows: usize) -> Self {
        let stride = rows.min(BLOCK);
        Columns { values: vec![1.0; dimension * stride], stride }
    }

    #[inline(always)]
    pub fn get(&self, column: usize, len: usize) -> &[f64] {
        &self.values[column * self.stride..][..len]
    }

    /// Writes the combination of the columns with these coefficients.
    #[inline(always)]
    pub fn combine(&self, coefficients: &[f64], out: &mut [f64]) {
        let first = self.get(0, out.len());
        out.iter_mut().zip(first).for_each(|(out, value)| *out = coefficients[0] * value);
        for (j, coefficient) in coefficients.iter().enumerate().skip(1) {
            let column = self.get(j, out.len());
            out.iter_mut().zip(column).for_each(|(out, value)| *out += coefficient * value);
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, column: usize, len: usize) -> &mut [f64] {
        &mut self.values[column * self.stride..][..len]
    }

    #[inline(always)]
    fn set(&mut self, column: usize, x: &[f64], value: impl Fn(f64) -> f64) {
        self.get_mut(column, x.len()).iter_mut().zip(x).for_each(|(out, &x)| *out = value(x));
    }
}

impl Basis {
    /// A line centred and scaled by these values, unless they are all but constant.
    pub fn line(x: impl Iterator<Item = f64> + Clone) -> Option<Basis> {
        let (len, first) = (x.clone().count() as f64, x.clone().next()?);
        let centre = first + x.clone().map(|x| x - first).sum::<f64>() / len;
        let spread = x.map(|x| (x - centre).abs()).sum::<f64>() / len;
        (spread > 1e-13 * centre.abs().max(1e-100)).then_some(Basis::Line { centre, spread })
    }

    pub fn dimension(&self) -> usize {
        match self {
            Basis::Offset => 1,
            Basis::Line { .. } => 2,
            Basis::Beta { low, high } => 1 + usize::from(*low) + usize::from(*high),
            Basis::Spline(spline) => spline.knots.len(),
        }
    }

    /// The coefficients that give back `x`, or come nearest: those of a calibrated model.
    pub fn identity(&self) -> Array1<f64> {
        match self {
            Basis::Line { centre, spread } => ndarray::array![*centre, *spread],
            Basis::Spline(Spline { knots, .. }) => Array1::from_shape_fn(knots.len(), |j| {
                knots[j] - j.checked_sub(1).map_or(0.0, |before| knots[before])
            }),
            _ => Array1::from_shape_fn(self.dimension(), |j| f64::from(u8::from(j > 0))),
        }
    }

    /// Writes the columns for at most a block of `x`.
    #[inline(always)]
    pub fn fill(&self, x: &[f64], columns: &mut Columns) {
        match *self {
            Basis::Offset => {}
            Basis::Line { centre, spread } => {
                let per_spread = 1.0 / spread;
                columns.set(1, x, |x| (x - centre) * per_spread);
            }
            Basis::Beta { low, high } => {
                if low {
                    columns.set(
                        1,
                        x,
                        #[inline(always)]
                        |x| -math::softplus(-x),
                    );
                }
                if high {
                    columns.set(1 + usize::from(low), x, math::softplus);
                }
            }
            Basis::Spline(ref spline) => spline.fill(x, columns),
        }
    }

    pub fn row(&self, x: f64) -> Array1<f64> {
        let mut columns = Columns::new(self.dimension(), 1);
        self.fill(&[x], &mut columns);
        Array1::from(columns.values)
    }

    /// A row for each of a few values.
    pub fn matrix(&self, x: &[f64]) -> Array2<f64> {
        let mut matrix = Array2::zeros((x.len(), self.dimension()));
        let mut columns = Columns::new(self.dimension(), x.len());
        for rows in blocks(0..x.len()) {
            self.fill(&x[rows.clone()], &mut columns);
            for j in 0..self.dimension() {
                rows.clone()
                    .zip(columns.get(j, rows.len()))
                    .for_each(|(i, &value)| matrix[[i, j]] = value);
            }
        }
        matrix
    }

    /// Writes the columns, and returns the linear predictor.
    #[inline(always)]
    pub fn linear<'a>(
        &self,
        x: &[f64],
        coefficients: &[f64],
        columns: &mut Columns,
        out: &'a mut [f64],
    ) -> &'a [f64] {
        self.fill(x, columns);
        let out = &mut out[..x.len()];
        columns.combine(coefficients, out);
        if let Basis::Offset = self {
            out.iter_mut().zip(x).for_each(|(out, x)| *out += x);
        }
        out
    }
}
