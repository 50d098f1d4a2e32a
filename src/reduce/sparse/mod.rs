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

use std::sync::Arc;

use crate::linalg::dot;
pub(crate) use covariance::{Curvature, Inverse};
use evaluate::Assembler;
pub(crate) use evaluate::{Fault, Sums};
pub(crate) use lists::Lists;
use matrix::Matrix;
pub use ordering::LinearSolver;
use ordering::Ordering;
use solver::{BlockSolver, Effort, holding};
pub(crate) use term::Term;
use threads::Threads;

use super::{Solved, System};
use crate::error::Error;
use crate::noise::Robust;

/// This share of the diagonal, added to it, is enough to factorise a problem with gauge freedom.
pub(crate) const RIDGE: f64 = 1e-12;

/// Callers number the variables block by block, in their own order of the blocks.
pub(crate) struct NormalEquations {
    assembler: Assembler,
    ordering: Arc<Ordering>,
    matrix: Matrix,
    solver: BlockSolver,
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
            assembler: Assembler::new(terms, batches, &matrix),
            solver: BlockSolver::new(&matrix, below, Threads::All)?,
            outer: ordering.blocks.iter().flat_map(span).collect(),
            gradient: zeros.clone(),
            diagonal: zeros.clone(),
            step: zeros,
            ordering: Arc::new(ordering),
            matrix,
        })
    }

    pub(crate) fn solver(&self) -> LinearSolver {
        self.ordering.solver
    }

    pub(crate) fn has_landmarks(&self) -> bool {
        self.ordering.has_landmarks
    }

    /// Gives each term its loss.
    pub(crate) fn set_losses(&mut self, losses: impl Iterator<Item = Option<Robust>>) {
        self.assembler.terms.iter_mut().zip(losses).for_each(|(term, loss)| term.loss = loss);
    }

    /// Sets whether rounding is judged row by row, and returns whether it was.
    pub(crate) fn set_row_by_row(&mut self, is_on: bool) -> bool {
        std::mem::replace(&mut self.assembler.is_row_by_row, is_on)
    }

    pub(crate) fn is_row_by_row(&self) -> bool {
        self.assembler.is_row_by_row
    }

    /// Visits the norms of the instances' residuals, some of one term at a time.
    pub(crate) fn visit_norms(&self, params: &[f64], visit: &mut dyn FnMut(usize, &[f64])) {
        self.assembler.visit_norms(params, visit);
    }

    /// Hands over what the statistics need, after which the equations must be formed again. The
    /// `held` variables do not count as estimated.
    pub(crate) fn take_curvature(&mut self, held: &[bool]) -> Curvature {
        let held = self.outer.iter().map(|&outer| held[outer as usize]).collect();
        let (ordering, outer, diagonal) =
            (self.ordering.clone(), self.outer.clone(), self.diagonal.clone());
        Curvature { matrix: self.matrix.take(), ordering, outer, diagonal, held }
    }

    pub(crate) fn cost(&self, params: &[f64]) -> Sums {
        self.assembler.cost(params)
    }

    pub(crate) fn faults(&self, params: &[f64]) -> impl Iterator<Item = Fault> {
        self.assembler.faults(params)
    }

    /// Forms the equations at a point.
    pub(crate) fn linearize(&mut self, params: &[f64]) {
        self.assembler.linearize(params, &mut self.matrix);
        self.matrix.read(&mut self.gradient, &mut self.diagonal);
    }

    /// Jᵀf and the norms of J's columns.
    pub(crate) fn read(&self, gradient: &mut [f64], norms: &mut [f64]) {
        for (i, &outer) in self.outer.iter().enumerate() {
            gradient[outer as usize] = self.gradient[i];
            norms[outer as usize] = self.diagonal[i].sqrt();
        }
    }

    /// `None` if the damping is too small to make the matrix positive definite. With no damping,
    /// the least ridge that does so is added.
    pub(crate) fn solve(&mut self, system: System, step: &mut [f64]) -> Option<Solved> {
        /// A step is held back if damping makes up this share of its decrement.
        const HELD_BACK: f64 = 0.3;
        /// A step with less damping than this may have to show convergence.
        const SLIGHT: f64 = 1e-9;
        let is_held = |i: usize| system.held[self.outer[i] as usize] || self.diagonal[i] == 0.0;
        let ridges = if system.damping == 0.0 { &[1.0, 1e2, 1e4, 1e6][..] } else { &[0.0] };
        ridges.iter().find(|&&ridges| {
            for (i, &outer) in self.outer.iter().enumerate() {
                self.solver.shift[i] = match is_held(i) {
                    true => holding(self.diagonal[i]),
                    false if ridges > 0.0 => ridges * RIDGE * self.diagonal[i],
                    false => system.damping * system.scale[outer as usize].powi(2),
                };
            }
            self.solver.factorize(&self.matrix)
        })?;
        (0..self.step.len())
            .for_each(|i| self.step[i] = if is_held(i) { 0.0 } else { -self.gradient[i] });
        let effort = if system.damping < SLIGHT { Effort::THOROUGH } else { Effort::ROUGH };
        self.solver.solve(&self.matrix, effort, &mut self.step);
        let (mut rank, mut damped) = (0, 0.0);
        for (i, &outer) in self.outer.iter().enumerate() {
            step[outer as usize] = if is_held(i) { 0.0 } else { self.step[i] };
            rank += usize::from(!is_held(i));
            damped += self.solver.shift[i] * step[outer as usize].powi(2);
        }
        // A step that goes uphill shows that the factorisation has broken down.
        let decrement = Some(-dot(&self.gradient, &self.step))
            .filter(|fall| (0.0..f64::INFINITY).contains(fall))?;
        let is_held_back = damped > HELD_BACK * decrement;
        Some(Solved {
            decrement,
            rank_deficient: false,
            rank,
            clear_rank: rank,
            second_order: false,
            is_held_back,
        })
    }

    /// Replaces v by M⁻¹v, for the matrix M of the last solve.
    pub(crate) fn solve_again(&mut self, v: &mut [f64]) {
        self.step
            .iter_mut()
            .zip(&self.outer)
            .for_each(|(entry, &outer)| *entry = v[outer as usize]);
        self.solver.solve(&self.matrix, Effort::THOROUGH, &mut self.step);
        for (entry, &outer) in self.step.iter().zip(&self.outer) {
            v[outer as usize] = *entry;
        }
    }

    /// |J v|²
    pub(crate) fn quadratic_form(&self, v: &[f64]) -> f64 {
        let v: Vec<f64> = self.outer.iter().map(|&outer| v[outer as usize]).collect();
        let mut product = vec![0.0; v.len()];
        self.matrix.add_product(0, &v, &mut product);
        dot(&v, &product).max(0.0)
    }
}
