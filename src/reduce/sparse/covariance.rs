//! Parts of the inverse of JᵀJ, and what the data leave undetermined.
//!
//! A sparse factorisation cannot pivot for rank, so the null space is found through a small ridge.
//! A pivot that grows with the ridge belongs to a direction that the data do not see. Holding
//! those variables fixes the gauge, and the inverse of the rest has the right entries for every
//! variable that no such direction moves.

use std::sync::Arc;

use faer::{Mat, MatRef};

use super::cholesky::TOO_LARGE;
use super::inverse::{SelectedInverse, eliminated, product};
use super::lists::Lists;
use super::matrix::Matrix;
use super::ordering::Ordering;
use super::solver::{BlockSolver, Effort, holding};
use super::threads::Threads;
use crate::error::Error;
use crate::linalg::dot;

/// As shares of the diagonal. The first is above the usual rounding error of the sums in JᵀJ.
const RIDGES: [f64; 4] = [1e-13, 1e-12, 1e-10, 1e-8];

/// A function is undetermined if it changes by this much along a random direction of the null
/// space, in units that make the diagonal of JᵀJ and the function's gradient 1.
const NULL_SHARE: f64 = 1e-6;

/// JᵀJ at the final point. All of it is in the matrix's order.
pub(crate) struct Curvature {
    pub(super) matrix: Matrix,
    pub(super) ordering: Arc<Ordering>,
    /// The caller's number of each variable.
    pub(super) outer: Vec<u32>,
    pub(super) diagonal: Vec<f64>,
    pub(super) held: Vec<bool>,
}

impl Curvature {
    /// The number of variables that are not held.
    pub(crate) fn free(&self) -> usize {
        self.held.iter().filter(|&&held| !held).count()
    }
}

/// It speaks of variables and blocks by the caller's numbers.
pub(crate) struct Inverse {
    curvature: Arc<Curvature>,
    /// The matrix's number for each of the caller's.
    inner: Vec<u32>,
    solver: BlockSolver,
    /// The variables that are held, by the caller or to fix the gauge.
    pinned: Vec<bool>,
    /// Random directions in the null space, if there is one.
    probes: Vec<Vec<f64>>,
}

impl Inverse {
    pub(crate) fn new(curvature: Arc<Curvature>) -> Result<Self, Error> {
        let Curvature { matrix, ordering, outer, diagonal, held } = &*curvature;
        let mut solver = BlockSolver::new(
            matrix,
            Some(ordering.below.as_ref().ok_or(TOO_LARGE)?),
            Threads::One,
        )?;
        let n = matrix.variables();
        let mut pinned: Vec<bool> = (0..n).map(|i| held[i] || diagonal[i] == 0.0).collect();
        let factorize = |solver: &mut BlockSolver, pinned: &[bool], ridge: f64| {
            for (i, shift) in solver.shift.iter_mut().enumerate() {
                *shift = if pinned[i] { holding(diagonal[i]) } else { ridge * diagonal[i] };
            }
            solver.factorize(matrix).then(|| pivots(solver, matrix))
        };
        let (ridge, low, high) = (RIDGES.into_iter())
            .find_map(|ridge| {
                let high = factorize(&mut solver, &pinned, 4.0 * ridge)?;
                Some((ridge, factorize(&mut solver, &pinned, ridge)?, high))
            })
            .ok_or(Error::OutOfRange)?;

        let null: Vec<usize> = (0..n).filter(|&i| high[i] > 2.0 * low[i]).collect();
        let seeds = 0..if null.is_empty() { 0 } else { 2 };
        let probes =
            seeds.map(|seed| null_direction(&mut solver, matrix, diagonal, ridge, seed)).collect();
        null.into_iter().for_each(|i| pinned[i] = true);
        ([0.0].into_iter().chain(RIDGES))
            .find_map(|ridge| factorize(&mut solver, &pinned, ridge))
            .ok_or(Error::OutOfRange)?;

        let mut inner = vec![0; n];
        (0..).zip(outer).for_each(|(i, &outer)| inner[outer as usize] = i);
        Ok(Self { curvature, inner, solver, pinned, probes })
    }

    /// The number of directions that the data do not see.
    pub(crate) fn nullity(&self) -> usize {
        self.pinned
            .iter()
            .zip(&self.curvature.held)
            .filter(|&(&pinned, &held)| pinned && !held)
            .count()
    }

    /// Whether the data determine a function that has these derivatives by variables.
    pub(crate) fn determines(&self, gradient: impl Iterator<Item = (usize, f64)> + Clone) -> bool {
        let Curvature { diagonal, held, .. } = &*self.curvature;
        let scaled = gradient
            .map(|(variable, slope)| (self.inner[variable] as usize, slope))
            .filter(|&(i, slope)| slope != 0.0 && !held[i])
            .map(|(i, slope)| (i, slope / diagonal[i].sqrt()));
        let length = scaled.clone().fold(0.0, |length, (_, slope)| slope.hypot(length));
        let change =
            |probe: &Vec<f64>| scaled.clone().map(|(i, slope)| slope * probe[i]).sum::<f64>();
        length.is_finite()
            && self.probes.iter().all(|probe| change(probe).abs() <= NULL_SHARE * length)
    }

    /// Whether a variable is determined and not held.
    pub(crate) fn is_estimated(&self, variable: usize) -> bool {
        !self.pinned[self.inner[variable] as usize]
            && self.determines([(variable, 1.0)].into_iter())
    }

    /// A column of the inverse, as a function of the row.
    pub(crate) fn column(&mut self, variable: usize) -> impl Fn(usize) -> f64 {
        let mut column = vec![0.0; self.inner.len()];
        column[self.inner[variable] as usize] = 1.0;
        self.solver.solve(&self.curvature.matrix, Effort::THOROUGH, &mut column);
        let inner = &self.inner;
        move |row| column[inner[row] as usize]
    }

    /// L⁻¹ g for the whole matrix's factor L. Two of these multiply to g₁ᵀ (JᵀJ)⁻¹ g₂.
    pub(crate) fn loadings(&mut self, gradient: &[f64]) -> Vec<f64> {
        let Curvature { matrix, outer, .. } = &*self.curvature;
        let entry =
            |(&outer, &pinned): (&u32, _)| if pinned { 0.0 } else { gradient[outer as usize] };
        let mut x: Vec<f64> = outer.iter().zip(&self.pinned).map(entry).collect();
        let (own, reduced) = x.split_at_mut(matrix.first_reduced());
        if let Some(cholesky) = &mut self.solver.cholesky {
            self.solver.schur.reduce(matrix, own, reduced);
            cholesky.solve_lower(reduced);
        }
        for block in 0..matrix.eliminated {
            let (own, root) = (&mut own[matrix.span(block)], self.solver.schur.root(block));
            for (i, row) in root.chunks(own.len()).enumerate().rev() {
                own[i] = dot(&row[..=i], own);
            }
        }
        x
    }

    /// The diagonal blocks of the inverse, each by columns.
    pub(crate) fn diagonal_blocks(&self) -> Lists<f64> {
        let Curvature { matrix, ordering, .. } = &*self.curvature;
        let reduced = self.solver.cholesky.as_ref().map(|c| SelectedInverse::new(c.factor()));
        let offset = matrix.first_reduced();
        let among = |blocks: &mut dyn Iterator<Item = usize>| {
            let rows = blocks.flat_map(|block| matrix.span(block)).map(|i| (i - offset) as u32);
            let rows: Vec<u32> = rows.collect();
            reduced.as_ref().map_or(Mat::new(), |reduced| reduced.at(&rows))
        };
        let mut blocks = Lists::new();
        for block in 0..matrix.blocks() {
            let own = if block < matrix.eliminated {
                let (size, links) = (matrix.span(block).len(), &matrix.links[block]);
                let later = among(&mut links.iter().map(|link| link.row as usize));
                let (mut column, mut top) = (Mat::zeros(later.nrows(), size), 0);
                for &link in links {
                    matrix.visit_link(block, link, |i, j, value| column[(top + i, j)] = value);
                    top += matrix.span(link.row as usize).len();
                }
                let root = MatRef::from_row_major_slice(self.solver.schur.root(block), size, size);
                let half = product(column.as_ref(), root.transpose(), 1.0);
                eliminated(root, product(half.as_ref(), root, 1.0).as_ref(), later).0
            } else {
                among(&mut std::iter::once(block))
            };
            own.col_iter().flat_map(|column| column.iter()).for_each(|&value| blocks.push(value));
            blocks.close();
        }
        let renumbered =
            blocks.pairs().map(|(block, value)| (ordering.blocks[block] as usize, value));
        Lists::collect(blocks.len(), renumbered)
    }
}

/// The squares of the factor's diagonal.
fn pivots(solver: &BlockSolver, matrix: &Matrix) -> Vec<f64> {
    let mut pivots = Vec::with_capacity(matrix.variables());
    for block in 0..matrix.eliminated {
        let diagonal = solver.schur.root(block).iter().step_by(matrix.span(block).len() + 1);
        pivots.extend(diagonal.map(|inverse| inverse.powi(-2)));
    }
    if let Some(factor) = solver.cholesky.as_ref().map(|cholesky| cholesky.factor()) {
        for index in 0..factor.symbolic().n_supernodes() {
            let values = factor.supernode(index).val();
            pivots.extend((0..values.ncols()).map(|k| values[(k, k)].powi(2)));
        }
    }
    pivots
}

/// Inverse iteration from a random vector, in units that make the diagonal 1. Each step keeps its
/// part in the null space, and shrinks that along an eigenvalue λ by ridge / (λ + ridge).
fn null_direction(
    solver: &mut BlockSolver,
    matrix: &Matrix,
    diagonal: &[f64],
    ridge: f64,
    seed: u64,
) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut x: Vec<f64> = diagonal.iter().map(|_| 2.0 * random.f64() - 1.0).collect();
    for _ in 0..8 {
        x.iter_mut().zip(diagonal).for_each(|(x, d)| *x *= ridge * d.sqrt());
        solver.solve(matrix, Effort::THOROUGH, &mut x);
        x.iter_mut().zip(diagonal).for_each(|(x, d)| *x *= d.sqrt());
    }
    x
}
