//! Small symmetric systems.

use ndarray::{Array1, Array2};

pub struct Cholesky(Array2<f64>);

impl Cholesky {
    /// Reads the lower triangle. `None` if a column is, to rounding, a mix of the earlier ones.
    pub fn new(matrix: &Array2<f64>) -> Option<Self> {
        let mut lower = Array2::<f64>::zeros(matrix.raw_dim());
        for i in 0..matrix.nrows() {
            for j in 0..=i {
                let rest = matrix[[i, j]] - lower.row(i).dot(&lower.row(j));
                lower[[i, j]] = if j < i {
                    rest / lower[[j, j]]
                } else {
                    (rest > 1e-11 * matrix[[i, i]]).then(|| rest.sqrt())?
                };
            }
        }
        Some(Cholesky(lower))
    }

    pub fn solve(&self, mut x: Array1<f64>) -> Array1<f64> {
        let (lower, len) = (&self.0, x.len());
        for i in 0..len {
            x[i] = (x[i] - (0..i).map(|k| lower[[i, k]] * x[k]).sum::<f64>()) / lower[[i, i]];
        }
        for i in (0..len).rev() {
            x[i] = (x[i] - (i + 1..len).map(|k| lower[[k, i]] * x[k]).sum::<f64>()) / lower[[i, i]];
        }
        x
    }

    /// Turns independent values of variance 1 into values with the matrix as their covariance.
    pub fn correlate(&self, values: &Array1<f64>) -> Array1<f64> {
        self.0.dot(values)
    }

    pub fn inverse(&self) -> Array2<f64> {
        let mut inverse = Array2::eye(self.0.nrows());
        for mut row in inverse.rows_mut() {
            row.assign(&self.solve(row.to_owned()));
        }
        inverse
    }
}
