//! A rank-revealing factorisation of a small matrix.

use super::vectors::{dot, subtract_multiple};
use crate::simd::vectorized;

/// AP = Q [R₁ R₂] by modified Gram-Schmidt with column pivoting, for columns of norm about 1.
///
/// Q is not kept. Right-hand sides B are carried along as more columns, which makes the
/// least-squares solution as accurate as Householder's.
#[derive(Clone, Debug, Default)]
pub(crate) struct PivotedQr {
    columns: usize,
    /// The columns of A and B.
    width: usize,
    rank: usize,
    /// The column of A in each position.
    order: Vec<usize>,
    /// The rows of [R₁ R₂ QᵀB].
    upper: Vec<f64>,
    /// [A B] by columns, and then what the factorisation leaves of it.
    work: Vec<f64>,
}

impl PivotedQr {
    /// Room for [A B], by columns and zeroed, to be filled before [`Self::factorize`].
    pub(crate) fn prepare(&mut self, rows: usize, columns: usize, carried: usize) -> &mut [f64] {
        (self.columns, self.width) = (columns, columns + carried);
        self.work.clear();
        self.work.resize(rows * self.width, 0.0);
        &mut self.work
    }

    /// Stops when no column has more than `resolution` outside the span of those before it.
    pub(crate) fn factorize(&mut self, resolution: f64) {
        if self.columns > 24 {
            vectorized!(_ => self.orthogonalize(resolution));
        } else {
            self.orthogonalize(resolution);
        }
    }

    #[inline(always)]
    fn orthogonalize(&mut self, resolution: f64) {
        let (n, width) = (self.columns, self.width);
        let rows = self.work.len() / width.max(1);
        self.order.clear();
        self.order.extend(0..n);
        self.upper.clear();
        self.upper.resize(n * width, 0.0);
        self.rank = 0;
        for k in 0..n {
            let (mut pivot, mut square) = (k, 0.0);
            for j in k..n {
                let column = &self.work[j * rows..][..rows];
                let candidate = dot(column, column);
                // Ties go to the first column, whichever way the rounding falls.
                if candidate > square * 1.001 {
                    (pivot, square) = (j, candidate);
                }
            }
            if square <= resolution * resolution {
                return;
            }
            if pivot != k {
                let (left, right) = self.work.split_at_mut(pivot * rows);
                left[k * rows..][..rows].swap_with_slice(&mut right[..rows]);
                (0..k).for_each(|i| self.upper.swap(i * width + k, i * width + pivot));
                self.order.swap(k, pivot);
            }
            let (done, rest) = self.work.split_at_mut((k + 1) * rows);
            let direction = &done[k * rows..];
            let (norm, inverse_square) = (square.sqrt(), square.recip());
            let row = &mut self.upper[k * width + k..(k + 1) * width];
            row[0] = norm;
            for (column, entry) in rest.chunks_exact_mut(rows).zip(&mut row[1..]) {
                let share = dot(direction, column) * inverse_square;
                subtract_multiple(column, share, direction);
                *entry = share * norm;
            }
            self.rank += 1;
        }
    }

    pub(crate) fn rank(&self) -> usize {
        self.rank
    }

    /// The rank at a coarser resolution than that of the factorisation.
    pub(crate) fn rank_at(&self, resolution: f64) -> usize {
        (0..self.rank).take_while(|&i| self.row(i)[i] > resolution).count()
    }

    /// Row `i` of QᵀB.
    pub(crate) fn carried(&self, i: usize) -> &[f64] {
        &self.row(i)[self.columns..]
    }

    /// The part of column `k` of B that is orthogonal to A.
    #[cfg(feature = "sparse")]
    pub(crate) fn remainder(&self, k: usize) -> &[f64] {
        let rows = self.work.len() / self.width;
        &self.work[(self.columns + k) * rows..][..rows]
    }

    fn row(&self, i: usize) -> &[f64] {
        &self.upper[i * self.width..][..self.width]
    }

    /// Solves R₁x = rhs, and writes x in the order of A's columns, with zero for dependent ones.
    pub(crate) fn back_substitute(&self, rhs: impl Fn(usize) -> f64, x: &mut [f64]) {
        x.fill(0.0);
        for i in (0..self.rank).rev() {
            let row = self.row(i);
            let known: f64 = (i + 1..self.rank).map(|k| row[k] * x[self.order[k]]).sum();
            x[self.order[i]] = (rhs(i) - known) / row[i];
        }
    }

    /// Writes an x that minimises |Ax - b| for the first right-hand side, and returns |Ax|².
    pub(crate) fn solve(&self, x: &mut [f64]) -> f64 {
        let projection = |i| self.carried(i)[0];
        self.back_substitute(projection, x);
        (0..self.rank).map(|i| projection(i).powi(2)).sum()
    }

    /// Solves R₁ᵀw = (Pᵀv)₁, so that |w|² = vᵀ(AᵀA)⁻v. After the first `rank` entries of `w` comes
    /// what is left of v, which is zero if v lies in the row space of A.
    pub(crate) fn forward_substitute(&self, v: &[f64], w: &mut [f64]) {
        w.iter_mut().zip(&self.order).for_each(|(w, &j)| *w = v[j]);
        for i in 0..self.rank {
            if w[i] != 0.0 {
                let row = &self.row(i)[i..self.columns];
                let share = w[i] / row[0];
                w[i] = share;
                subtract_multiple(&mut w[i + 1..], share, &row[1..]);
            }
        }
    }

    /// Replaces v by a solution x of AᵀA x = v.
    pub(crate) fn solve_normal(&self, v: &mut [f64]) {
        let mut w = vec![0.0; self.columns];
        self.forward_substitute(v, &mut w);
        self.back_substitute(|i| w[i], v);
    }

    /// Removes from x its part in the null space of A.
    pub(crate) fn shorten(&self, x: &mut [f64]) {
        let n = self.columns;
        let mut basis: Vec<Vec<f64>> = Vec::new();
        for k in self.rank..n {
            let mut null = vec![0.0; n];
            self.back_substitute(|i| -self.row(i)[k], &mut null);
            null[self.order[k]] = 1.0;
            for earlier in &basis {
                let share = dot(earlier, &null);
                subtract_multiple(&mut null, share, earlier);
            }
            let length = dot(&null, &null).sqrt();
            null.iter_mut().for_each(|entry| *entry /= length);
            subtract_multiple(x, dot(&null, x), &null);
            basis.push(null);
        }
    }
}
