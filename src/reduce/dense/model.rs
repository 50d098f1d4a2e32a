//! The model at one point, on columns scaled to unit norm.

use smallvec::SmallVec;

use super::Curvature;
use super::second_order::SecondOrder;
use crate::linalg::{Cholesky, PivotedQr, Size, dot, norm, short_copy};
use crate::reduce::{Accumulator, CLEAR_MARGIN, Form, LocalModel, Solved, System};
use crate::residuals::ROUNDING_RESOLUTION;
use crate::simd::SAFE_SQUARES;

/// Up to this condition number of JᵀJ, Cholesky's step has five digits, which is plenty: the point
/// that the steps converge to depends on the gradient alone.
const CONDITION_FOR_STEPS: f64 = 1e11;

/// The condition number of JᵀJ up to which Cholesky's factor serves for a step. Columns must also
/// be clearly independent at J's resolution, since that factor reveals no rank.
#[inline]
pub(super) fn condition_limit(resolution: f64) -> f64 {
    CONDITION_FOR_STEPS.min(0.01 / (resolution * resolution))
}

/// What the stored factors are of.
#[derive(Clone, Copy, PartialEq)]
enum Factored {
    /// JᵀJ itself.
    Products,
    /// The last system.
    System,
    /// The last system, as a pivoted QR.
    Pivoted,
}

#[derive(Clone)]
pub(crate) struct DenseModel<Z: Size> {
    size: Z,
    pub(super) norms: Z::Vector<f64>,
    /// Zero for a column of zeros.
    inverse_norms: Z::Vector<f64>,
    pub(super) gradient: Z::Vector<f64>,
    /// The gradient on scaled columns, which does not underflow where the gradient does.
    projections: Z::Vector<f64>,
    /// JᵀJ on scaled columns, both triangles.
    gram: Z::Matrix,
    /// The scaled triangle R and then Qᵀf, by columns. Empty after a pass in [`Form::Products`].
    root: Vec<f64>,
    /// The condition number of `gram`.
    pub(super) condition: f64,
    cholesky: Cholesky<Z>,
    pivoted: PivotedQr,
    factored: Factored,
}

impl<Z: Size> LocalModel for DenseModel<Z> {
    #[inline]
    fn gradient(&self) -> &[f64] {
        &self.gradient
    }

    #[inline]
    fn column_norms(&self) -> &[f64] {
        &self.norms
    }

    #[inline]
    fn has_jacobian_of(&self, other: &Self) -> bool {
        // The two may have come from passes in different forms.
        let same = |a: f64, b: f64, size: f64| (a - b).abs() <= ROUNDING_RESOLUTION * size;
        (self.norms.iter().zip(other.norms.iter())).all(|(&a, &b)| same(a, b, a))
            && (self.gram.iter().zip(other.gram.iter())).all(|(&a, &b)| same(a, b, 1.0))
    }
}

impl<Z: Size> DenseModel<Z> {
    #[inline(always)]
    pub(super) fn new(size: Z) -> Self {
        Self {
            size,
            norms: size.filled(0.0),
            inverse_norms: size.filled(0.0),
            gradient: size.filled(0.0),
            projections: size.filled(0.0),
            gram: size.zeros(),
            root: Vec::new(),
            condition: f64::INFINITY,
            cholesky: Cholesky::new(size),
            pivoted: PivotedQr::default(),
            factored: Factored::System,
        }
    }

    /// Whether the condition number is at most this, by the closer estimate if need be.
    #[inline]
    pub(super) fn is_conditioned(&mut self, limit: f64) -> bool {
        if self.condition > limit && self.condition.is_finite() {
            if self.factored != Factored::Products {
                self.cholesky.upper.copy_from_slice(&self.gram);
                self.cholesky.factorize(f64::INFINITY);
                self.factored = Factored::Products;
            }
            self.condition = self.cholesky.estimate_inverse();
        }
        self.condition <= limit
    }

    pub(super) fn has_root(&self) -> bool {
        !self.root.is_empty()
    }

    /// Takes the model from an accumulator. False if that is out of range or not finite. The condition
    /// number is found only as closely as its comparison with `tolerated` needs.
    #[inline]
    pub(super) fn read(&mut self, sums: &Accumulator, tolerated: f64) -> bool {
        let sound = match sums.form {
            Form::Triangle => self.read_triangle(&sums.entries),
            _ => self.read_products(&sums.entries),
        };
        self.condition = self.cholesky.factorize(0.1 * tolerated);
        self.factored = Factored::Products;
        sound && self.gradient.iter().all(|g| g.is_finite())
    }

    #[inline]
    fn read_products(&mut self, entries: &[f64]) -> bool {
        let (n, width) = (self.size.len(), self.size.len() + 1);
        let entries = &entries[..width * width];
        self.root.clear();
        let mut sound = true;
        for j in 0..n {
            let square = entries[j * width + j];
            sound &= SAFE_SQUARES.contains(&square);
            self.norms[j] = square.sqrt();
            self.inverse_norms[j] = self.norms[j] * square.recip();
            self.gradient[j] = entries[j * width + n];
            self.projections[j] = self.gradient[j] * self.inverse_norms[j];
            for i in 0..=j {
                let cosine = entries[i * width + j] * self.inverse_norms[i] * self.inverse_norms[j];
                (self.gram[i * n + j], self.gram[j * n + i]) = (cosine, cosine);
                self.cholesky.upper[i * n + j] = cosine;
            }
        }
        sound
    }

    fn read_triangle(&mut self, entries: &[f64]) -> bool {
        let (n, width) = (self.size.len(), self.size.len() + 1);
        self.root.resize(n * width, 0.0);
        for (j, column) in self.root.chunks_exact_mut(n.max(1)).enumerate() {
            (0..n).for_each(|i| column[i] = entries[i * width + j]);
            if j < n {
                let length = norm(column);
                let is_zero = length < f64::MIN_POSITIVE;
                (self.norms[j], self.inverse_norms[j]) =
                    if is_zero { (0.0, 0.0) } else { (length, length.recip()) };
                column.iter_mut().for_each(|r| *r *= self.inverse_norms[j]);
            }
        }
        let column = |j: usize| &self.root[j * n..][..n];
        for j in 0..n {
            self.projections[j] = dot(column(j), column(n));
            self.gradient[j] = self.projections[j] * self.norms[j];
            for i in 0..=j {
                let cosine = dot(&column(i)[..=i], column(j));
                (self.gram[i * n + j], self.gram[j * n + i]) = (cosine, cosine);
                self.cholesky.upper[i * n + j] = cosine;
            }
        }
        self.norms.iter().all(|norm| norm.is_finite())
    }

    /// Solves with JᵀJ plus `second_order`, if that is given and the sum is positive definite.
    #[inline]
    pub(super) fn solve(
        &mut self,
        system: System,
        second_order: Option<&SecondOrder<Z>>,
        resolution: f64,
        step: &mut [f64],
    ) -> Solved {
        let n = self.size.len();
        let (held, step) = (&system.held[..n], &mut step[..n]);
        let limit = condition_limit(resolution);
        let is_plain = system.damping == 0.0 && !held.contains(&true);
        let second_order =
            second_order.is_some_and(|term| self.factorize(system, Some(term), limit));
        let is_ready = is_plain && self.factored == Factored::Products;
        let by_cholesky = second_order
            || if is_ready { self.condition <= limit } else { self.factorize(system, None, limit) }
            || !self.has_root();
        let free = held.iter().filter(|&&held| !held).count();
        let (mut rank, mut clear_rank) = (free, free);
        let decrement = if by_cholesky {
            for j in 0..n {
                step[j] = if held[j] { 0.0 } else { self.projections[j] };
            }
            self.cholesky.solve(step)
        } else {
            self.factorize_root(system, resolution);
            rank = self.pivoted.rank();
            clear_rank = self.pivoted.rank_at(CLEAR_MARGIN * resolution);
            self.pivoted.solve(step)
        };
        (0..n).for_each(|j| step[j] *= -self.inverse_norms[j]);
        Solved {
            decrement,
            rank_deficient: rank < free,
            rank,
            clear_rank,
            second_order,
            is_held_back: false,
        }
    }

    /// See [`Objective::ranks`](crate::reduce::Objective::ranks).
    pub(super) fn ranks(&mut self, resolution: f64) -> [usize; 2] {
        if !self.has_root() {
            return [self.size.len(); 2];
        }
        self.factorize_root(System::undamped(&self.size.filled(false)), resolution);
        [self.pivoted.rank(), self.pivoted.rank_at(CLEAR_MARGIN * resolution)]
    }

    /// Returns whether the factor is accurate enough for a step.
    #[inline]
    fn factorize(
        &mut self,
        system: System,
        second_order: Option<&SecondOrder<Z>>,
        limit: f64,
    ) -> bool {
        let n = self.size.len();
        let held = &system.held[..n];
        for i in 0..n {
            for j in i..n {
                let extra = second_order.map_or(0.0, |term| {
                    let ratio = |k: usize| term.units[k] * self.inverse_norms[k];
                    term.matrix[i * n + j] * ratio(i) * ratio(j)
                });
                self.cholesky.upper[i * n + j] = match held[i] || held[j] {
                    true => f64::from(i == j),
                    false => self.gram[i * n + j] + extra,
                };
            }
            self.cholesky.upper[i * n + i] += system.damping_root(i, self.inverse_norms[i]).powi(2);
        }
        self.factored = Factored::System;
        self.cholesky.factorize(limit) <= limit
    }

    /// Factorises R stacked on the damping, which does not square the condition number.
    #[inline(never)]
    fn factorize_root(&mut self, system: System, resolution: f64) {
        let n = self.size.len();
        let rows = if system.damping > 0.0 { 2 * n } else { n };
        let mut damping = self.size.filled(0.0);
        (0..n).for_each(|j| damping[j] = system.damping_root(j, self.inverse_norms[j]));
        let work = self.pivoted.prepare(rows, n, 1);
        for j in (0..=n).filter(|&j| j == n || !system.held[j]) {
            work[j * rows..][..n].copy_from_slice(&self.root[j * n..][..n]);
            if rows > n && j < n {
                work[j * rows + n + j] = damping[j];
            }
        }
        self.pivoted.factorize(resolution);
        self.factored = Factored::Pivoted;
    }

    #[inline]
    fn scaled(&self, v: &[f64], by: &[f64]) -> Z::Vector<f64> {
        let mut scaled = self.size.copied(v);
        scaled.iter_mut().zip(by).for_each(|(v, by)| *v *= by);
        scaled
    }

    #[inline]
    pub(super) fn inverse_form(&self, v: &[f64]) -> f64 {
        let mut v = self.scaled(v, &self.inverse_norms);
        if self.factored != Factored::Pivoted {
            return self.cholesky.inverse_form(&mut v);
        }
        let mut w = self.size.filled(0.0);
        self.pivoted.forward_substitute(&v, &mut w);
        let w = &w[..self.pivoted.rank()];
        dot(w, w)
    }

    /// Replaces v by M⁻¹v, for the matrix M of the last solve.
    pub(crate) fn solve_again(&self, v: &mut [f64]) {
        let mut scaled = self.scaled(v, &self.inverse_norms);
        match self.factored {
            Factored::Pivoted => self.pivoted.solve_normal(&mut scaled),
            _ => _ = self.cholesky.solve(&mut scaled),
        }
        v.copy_from_slice(&self.scaled(&scaled, &self.inverse_norms));
    }

    /// A bound on the relative error of [`Self::solve_again`].
    pub(crate) fn solve_error(&self) -> f64 {
        10.0 * f64::EPSILON * self.condition
    }

    /// Moves a solution of the last system to the one of least norm on scaled columns.
    pub(crate) fn shorten(&self, solution: &mut [f64]) {
        if self.factored == Factored::Pivoted && self.pivoted.rank() < self.size.len() {
            let mut scaled = self.scaled(solution, &self.norms);
            self.pivoted.shorten(&mut scaled);
            solution.copy_from_slice(&self.scaled(&scaled, &self.inverse_norms));
        }
    }

    /// JᵀJ v
    #[inline]
    pub(super) fn product(&self, v: &[f64]) -> Z::Vector<f64> {
        let n = self.size.len();
        let (v, mut product) = (self.scaled(v, &self.norms), self.size.filled(0.0));
        (0..n).for_each(|i| product[i] = dot(&self.gram[i * n..][..n], &v) * self.norms[i]);
        product
    }

    #[inline]
    pub(super) fn reduction(&self, step: &[f64]) -> f64 {
        if !self.has_root() {
            return -2.0 * dot(&self.gradient, step) - dot(&self.product(step), step);
        }
        let (n, step) = (self.size.len(), self.scaled(step, &self.norms));
        let term = |i: usize| {
            let image: f64 = (i..n).map(|j| self.root[j * n + i] * step[j]).sum();
            -image * (2.0 * self.root[n * n + i] + image)
        };
        (0..n).map(term).sum()
    }

    #[inline]
    pub(super) fn curvature(&self, resolution: f64) -> Curvature {
        let is_root = self.has_root();
        let matrix = if is_root { &self.root[..self.gram.len()] } else { &self.gram };
        Curvature {
            norms: short_copy(&self.norms),
            matrix: SmallVec::from_slice(matrix),
            is_root,
            resolution,
        }
    }
}
