//! The local model of a sparse problem: its normal equations, kept and solved by blocks.
//!
//! `ordering` chooses the solver and the order of the blocks, and `layout` gives them their places
//! in a `matrix`; both run once. For each step, `evaluate` fills the matrix through `products`, and
//! `solver` solves it through `schur` and `cholesky`.

mod cholesky;
mod covariance;
mod evaluate;
mod inverse;
mod layout;
mod lists;
mod matrix;
mod ordering;
mod products;
mod schur;
mod solver;
mod term;
mod threads;

use super::dense::dot;
pub(crate) use covariance::{Curvature, Inverse};
use evaluate::Evaluator;
pub(crate) use evaluate::{Fault, Pulls, Sums};
pub(crate) use lists::Lists;
use matrix::Matrix;
pub use ordering::LinearSolver;
use ordering::Ordering;
use solver::{Effort, Solver, holding};
pub(crate) use term::Term;

use crate::error::Error;

/// Callers number the variables block by block, in their own order of the blocks.
pub(crate) struct NormalEquations {
    evaluator: Evaluator,
    ordering: Ordering,
    matrix: Matrix,
    solver: Solver,
    /// For each of the matrix's variables, the caller's number.
    outer: Vec<u32>,
    /// Jᵀf, the diagonal of JᵀJ and the last step, in the matrix's order.
    gradient: Vec<f64>,
    diagonal: Vec<f64>,
    step: Vec<f64>,
}

impl NormalEquations {
    /// `sizes` has the number of variables in each free block.
    pub(crate) fn new(
        sizes: &[u32],
        terms: Vec<Term>,
        solver: Option<LinearSolver>,
    ) -> Result<Self, Error> {
        let ordering = Ordering::new(sizes, &terms, solver);
        let below = match ordering.solver {
            LinearSolver::ConjugateGradients => None,
            _ => Some(ordering.below.as_ref().ok_or(cholesky::TOO_LARGE)?),
        };
        let (matrix, batches) = layout::lay_out(sizes, &terms, &ordering)?;
        let starts: Vec<u32> =
            sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size))).collect();
        let span =
            |&block: &u32| starts[block as usize]..starts[block as usize] + sizes[block as usize];
        let zeros = vec![0.0; matrix.variables()];
        Ok(Self {
            evaluator: Evaluator::new(terms, batches, &matrix),
            solver: Solver::new(&matrix, below)?,
            outer: ordering.blocks.iter().flat_map(span).collect(),
            gradient: zeros.clone(),
            diagonal: zeros.clone(),
            step: zeros,
            ordering,
            matrix,
        })
    }

    pub(crate) fn solver(&self) -> LinearSolver {
        self.ordering.solver
    }

    pub(crate) fn has_landmarks(&self) -> bool {
        self.ordering.has_landmarks
    }

    /// Whether S at `params`, which is `rss`, is no more than the rounding of the data explains.
    pub(crate) fn is_rounding_error(&mut self, params: &[f64], rss: f64) -> bool {
        let disturbed = self.evaluator.disturbed(params, 100.0 * f64::EPSILON);
        // A jump in a residual would raise S by far more than a smooth change can.
        disturbed > 2.0 * rss && disturbed < 1e10 * rss
    }

    pub(crate) fn pulls(&self, params: &[f64]) -> Pulls {
        self.evaluator.pulls(params)
    }

    /// Keeps what the statistics need. The `held` variables do not count as estimated.
    pub(crate) fn into_curvature(self, held: Vec<bool>) -> Curvature {
        let held = self.outer.iter().map(|&outer| held[outer as usize]).collect();
        let Self { matrix, ordering, outer, diagonal, .. } = self;
        Curvature { matrix, ordering, outer, diagonal, held }
    }

    pub(crate) fn cost(&self, params: &[f64]) -> Sums {
        self.evaluator.cost(params)
    }

    pub(crate) fn faults(&self, params: &[f64]) -> impl Iterator<Item = Fault> {
        self.evaluator.faults(params)
    }

    /// Forms the equations at a point.
    pub(crate) fn linearize(&mut self, params: &[f64]) {
        self.evaluator.linearize(params, &mut self.matrix);
        self.matrix.read(&mut self.gradient, &mut self.diagonal);
    }

    /// Jᵀf and the norms of J's columns.
    pub(crate) fn read(&self, gradient: &mut [f64], norms: &mut [f64]) {
        for (i, &outer) in self.outer.iter().enumerate() {
            gradient[outer as usize] = self.gradient[i];
            norms[outer as usize] = self.diagonal[i].sqrt();
        }
    }

    /// Finds the step δ, and gives -gᵀδ. `None` if the damping is too small to make the matrix
    /// positive definite.
    pub(crate) fn solve(&mut self, system: super::System, step: &mut [f64]) -> Option<f64> {
        let is_held = |i: usize| system.held[self.outer[i] as usize] || self.diagonal[i] == 0.0;
        for (i, &outer) in self.outer.iter().enumerate() {
            (self.solver.shift[i], self.step[i]) = match is_held(i) {
                true => (holding(self.diagonal[i]), 0.0),
                false => (system.damping * system.scale[outer as usize].powi(2), -self.gradient[i]),
            };
        }
        if !self.solver.factorize(&self.matrix) {
            return None;
        }
        let effort = if system.damping < 1e-9 { Effort::THOROUGH } else { Effort::ROUGH };
        self.solver.solve(&self.matrix, effort, &mut self.step);
        for (i, &outer) in self.outer.iter().enumerate() {
            step[outer as usize] = if is_held(i) { 0.0 } else { self.step[i] };
        }
        Some(-dot(&self.gradient, &self.step)).filter(|slope| slope.is_finite())
    }

    /// |J v|²
    pub(crate) fn quadratic_form(&self, v: &[f64]) -> f64 {
        let v: Vec<f64> = self.outer.iter().map(|&outer| v[outer as usize]).collect();
        let mut product = vec![0.0; v.len()];
        self.matrix.add_product(0, &v, &mut product);
        dot(&v, &product).max(0.0)
    }
}
