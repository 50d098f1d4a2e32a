//! Cholesky's factorisation without square roots, in storage of any [`Size`].

use super::Size;
use super::vectors::{dot, subtract_multiple};
use crate::simd::vectorized;

/// M = Uᵀ diag(U)⁻¹ U, with U upper triangular.
#[derive(Clone)]
pub(crate) struct Cholesky<Z: Size> {
    size: Z,
    /// The upper triangle of M before [`Self::factorize`], and U after it.
    pub upper: Z::Matrix,
    inverse_pivots: Z::Vector<f64>,
}

#[inline(always)]
fn eliminate(n: usize, upper: &mut [f64], inverse_pivots: &mut [f64]) -> bool {
    let mut positive = true;
    for i in 0..n {
        let (above, row) = upper.split_at_mut(i * n);
        let row = &mut row[i..n];
        for k in 0..i {
            let earlier = &above[k * n + i..(k + 1) * n];
            subtract_multiple(row, earlier[0] * inverse_pivots[k], earlier);
        }
        positive &= row[0] > 0.0;
        inverse_pivots[i] = row[0].recip();
    }
    positive
}

/// Rows this long repay the dispatch to wide vectors.
#[inline(never)]
fn eliminate_long_rows(n: usize, upper: &mut [f64], inverse_pivots: &mut [f64]) -> bool {
    vectorized!(_ => eliminate(n, upper, inverse_pivots))
}

impl<Z: Size> Cholesky<Z> {
    #[inline]
    pub(crate) fn new(size: Z) -> Self {
        Self { size, upper: size.zeros(), inverse_pivots: size.filled(0.0) }
    }

    /// Factorises a matrix whose diagonal is about 1 or more. Returns an estimate of the norm of its
    /// inverse, which is its condition number, or infinity if it is not positive definite. Below
    /// `of_interest`, the estimate may be far too high.
    #[inline]
    pub(crate) fn factorize(&mut self, of_interest: f64) -> f64 {
        let n = self.size.len();
        let positive = if n > 24 {
            eliminate_long_rows(n, &mut self.upper, &mut self.inverse_pivots)
        } else {
            eliminate(n, &mut self.upper, &mut self.inverse_pivots)
        };
        if !positive {
            return f64::INFINITY;
        }
        // The determinant bounds the least eigenvalue, which settles most cases.
        let bound: f64 = self.inverse_pivots.iter().map(|p| p.max(1.0)).product();
        if bound < of_interest { bound } else { self.estimate_inverse() }
    }

    /// vᵀM⁻¹v for signs v chosen, as in LINPACK, to make it large.
    pub(crate) fn estimate_inverse(&self) -> f64 {
        self.forward(&mut self.size.filled(0.0), |entry| entry + 1f64.copysign(entry))
    }

    #[inline(always)]
    fn forward(&self, v: &mut [f64], adjust: impl Fn(f64) -> f64) -> f64 {
        let n = self.size.len();
        let v = &mut v[..n];
        let mut form = 0.0;
        for i in 0..n {
            v[i] = adjust(v[i]);
            let factor = v[i] * self.inverse_pivots[i];
            form += factor * v[i];
            subtract_multiple(&mut v[i + 1..], factor, &self.upper[i * n + i + 1..(i + 1) * n]);
        }
        form
    }

    /// vᵀM⁻¹v. Overwrites v.
    #[inline]
    pub(crate) fn inverse_form(&self, v: &mut [f64]) -> f64 {
        self.forward(v, |entry| entry)
    }

    /// Replaces v by M⁻¹v, and returns vᵀM⁻¹v.
    #[inline]
    pub(crate) fn solve(&self, v: &mut [f64]) -> f64 {
        let n = self.size.len();
        let form = self.inverse_form(v);
        let v = &mut v[..n];
        for i in (0..n).rev() {
            let known = dot(&self.upper[i * n + i + 1..(i + 1) * n], &v[i + 1..]);
            v[i] = (v[i] - known) * self.inverse_pivots[i];
        }
        form
    }

    /// The triangle R with M = RᵀR, by columns.
    pub(crate) fn root(&self) -> Vec<f64> {
        let n = self.size.len();
        let mut root = vec![0.0; n * n];
        for i in 0..n {
            let scale = self.inverse_pivots[i].sqrt();
            (i..n).for_each(|j| root[j * n + i] = self.upper[i * n + j] * scale);
        }
        root
    }
}
