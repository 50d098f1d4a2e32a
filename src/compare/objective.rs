//! Residuals and their Jacobian as plain numbers, which is how other crates want them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nalgebra::DMatrix;
use num_dual::DualSVec64;

use crate::Residuals;

/// Residuals f(b) and their Jacobian, for a solver that knows nothing of dual numbers.
pub trait Objective {
    /// f(b).
    fn residuals(&self, params: &[f64]) -> Vec<f64>;

    /// The Jacobian of f, with a row for each residual and a column for each parameter.
    fn jacobian(&self, params: &[f64]) -> DMatrix<f64>;
}

pub(super) fn sum_of_squares(residuals: &[f64]) -> f64 {
    residuals.iter().map(|r| r * r).sum()
}

/// Residuals differentiated by num-dual.
pub(super) struct Differentiated<R> {
    pub function: R,
    /// The count of residuals, once it is known, so that no peer pays for a list that grows.
    rows: AtomicUsize,
}

impl<R: Residuals> Objective for Differentiated<R> {
    fn residuals(&self, params: &[f64]) -> Vec<f64> {
        let mut out = Vec::with_capacity(self.rows.load(Relaxed));
        self.function.residuals(params, &mut out);
        self.rows.store(out.len(), Relaxed);
        out
    }

    // A dual number as wide as the problem is what a peer's user would choose. Odd widths from 5 on
    // are rounded up, since each width compiles every problem again.
    fn jacobian(&self, params: &[f64]) -> DMatrix<f64> {
        match params.len() {
            ..=2 => self.jacobian_in_passes::<2>(params),
            3 => self.jacobian_in_passes::<3>(params),
            4 => self.jacobian_in_passes::<4>(params),
            5 | 6 => self.jacobian_in_passes::<6>(params),
            7 | 8 => self.jacobian_in_passes::<8>(params),
            9 | 10 => self.jacobian_in_passes::<10>(params),
            _ => self.jacobian_in_passes::<12>(params),
        }
    }
}

impl<R: Residuals> Differentiated<R> {
    pub fn new(function: R) -> Self {
        Self { function, rows: AtomicUsize::new(0) }
    }

    /// The Jacobian, `WIDTH` columns at a time.
    fn jacobian_in_passes<const WIDTH: usize>(&self, params: &[f64]) -> DMatrix<f64> {
        let count = params.len();
        let mut out = Vec::with_capacity(self.rows.load(Relaxed));
        let mut columns = Vec::new();
        for first in (0..count).step_by(WIDTH) {
            let pass = first..count.min(first + WIDTH);
            let mut duals: Vec<_> =
                params.iter().map(|&b| DualSVec64::<WIDTH>::from_re(b)).collect();
            for (lane, dual) in duals[pass.clone()].iter_mut().enumerate() {
                *dual = dual.derivative(lane);
            }
            out.clear();
            self.function.residuals(&duals, &mut out);
            columns.reserve(out.len() * pass.len());
            for lane in 0..pass.len() {
                columns.extend(out.iter().map(|r| r.eps.0.as_ref().map_or(0.0, |eps| eps[lane])));
            }
        }
        DMatrix::from_vec(out.len(), count, columns)
    }
}
