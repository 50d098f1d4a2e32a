//! Solves (JᵀJ + diag(shift)) x = b: eliminates, solves the reduced system, substitutes back.

use super::cholesky::Cholesky;
use super::lists::Lists;
use super::matrix::Matrix;
use super::schur::Schur;
use super::threads::Threads;
use crate::error::Error;
use crate::linalg::dot;

/// When conjugate gradients stop: once the last half of their steps gained under a share of all
/// that they gained. Unlike the residual, that tells how much of the step's worth is missing.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    least_steps: usize,
    share: f64,
}

impl Effort {
    /// For a damped step, which is a compromise anyway.
    pub(super) const ROUGH: Self = Self { least_steps: 4, share: 0.1 };
    /// For a step that may have to show convergence.
    pub(super) const THOROUGH: Self = Self { least_steps: 16, share: 1e-3 };
}

pub(super) struct BlockSolver {
    pub schur: Schur,
    /// Of the reduced system, or of its diagonal blocks if that is solved iteratively.
    pub cholesky: Option<Cholesky>,
    iterative: bool,
    pub shift: Vec<f64>,
}

impl BlockSolver {
    /// A direct solver for a reduced system with the blocks `below` its diagonal, or else an
    /// iterative one.
    pub(super) fn new(
        matrix: &Matrix,
        below: Option<&Lists<u32>>,
        threads: Threads,
    ) -> Result<Self, Error> {
        Ok(Self {
            schur: Schur::new(matrix),
            cholesky: Cholesky::new(matrix, below, threads)?,
            iterative: below.is_none(),
            shift: vec![0.0; matrix.variables()],
        })
    }

    /// False if the shifted matrix is not positive definite to working precision.
    pub(super) fn factorize(&mut self, matrix: &Matrix) -> bool {
        self.schur.factorize(matrix, &self.shift)
            && (self.cholesky.as_mut())
                .is_none_or(|cholesky| cholesky.factorize(matrix, &self.schur, &self.shift))
    }

    /// Overwrites a right-hand side with the solution.
    pub(super) fn solve(&mut self, matrix: &Matrix, effort: Effort, x: &mut [f64]) {
        let (own, reduced) = x.split_at_mut(matrix.first_reduced());
        if let Some(cholesky) = &mut self.cholesky {
            self.schur.reduce(matrix, own, reduced);
            if self.iterative {
                let shift = &self.shift[own.len()..];
                let multiply = |x: &[f64], y: &mut [f64]| {
                    (0..x.len()).for_each(|i| y[i] = shift[i] * x[i]);
                    matrix.add_product(matrix.eliminated, x, y);
                    self.schur.subtract_product(matrix, x, y);
                };
                conjugate_gradients(multiply, |x| cholesky.solve(x), effort, reduced);
            } else {
                cholesky.solve(reduced);
            }
        }
        self.schur.substitute(matrix, own, reduced);
    }
}

/// Overwrites `x`, a right-hand side, with an approximate solution that lowers the quadratic model.
fn conjugate_gradients(
    multiply: impl Fn(&[f64], &mut [f64]),
    mut precondition: impl FnMut(&mut [f64]),
    effort: Effort,
    x: &mut [f64],
) {
    let n = x.len();
    let mut residual = x.to_vec();
    x.fill(0.0);
    let (mut direction, mut work) = (vec![0.0; n], vec![0.0; n]);
    let mut previous = f64::INFINITY;
    // How far the model has fallen after each step.
    let mut gains = vec![0.0];
    // In exact arithmetic n steps would do.
    for step in 1..=2 * n + 10 {
        work.copy_from_slice(&residual);
        precondition(&mut work);
        let norm = dot(&work, &residual);
        (0..n).for_each(|i| direction[i] = work[i] + norm / previous * direction[i]);
        previous = norm;

        multiply(&direction, &mut work);
        let length = norm / dot(&direction, &work);
        if !(length > 0.0 && length.is_finite()) {
            break;
        }
        for i in 0..n {
            x[i] += length * direction[i];
            residual[i] -= length * work[i];
        }
        let gain = gains[step - 1] + length * norm;
        gains.push(gain);
        // Past rounding level, a singular system would only gather noise.
        if (step >= effort.least_steps && gain - gains[step / 2] <= effort.share * gain)
            || length * norm <= f64::EPSILON * gain
        {
            break;
        }
    }
}

/// The shift that holds a variable with this diagonal entry. The others then solve their own
/// system to working precision, and the structure stays as it was analysed.
pub(super) fn holding(diagonal: f64) -> f64 {
    if diagonal > 0.0 { (diagonal * 1e60).min(1e305) } else { 1.0 }
}
