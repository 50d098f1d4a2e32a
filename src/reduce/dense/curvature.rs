//! JᵀJ at the final point, kept for the statistics.

use smallvec::SmallVec;

use crate::linalg::{Cholesky, Dynamic, PivotedQr, Short, norm};

#[derive(Clone, Debug)]
pub(crate) struct Curvature {
    pub norms: Short<f64>,
    /// JᵀJ on scaled columns, or its root by columns.
    pub(super) matrix: SmallVec<[f64; 16]>,
    pub(super) is_root: bool,
    /// See [`Evaluator::resolution`](crate::residuals::Evaluator::resolution).
    pub resolution: f64,
}

impl Curvature {
    /// Whether J has full rank. Sums of products are kept only where they are well conditioned.
    #[inline]
    pub(crate) fn is_regular(&self) -> bool {
        let n = self.norms.len();
        (!self.is_root && !self.norms.contains(&0.0))
            || self.factorize(&Vec::from_iter(0..n)).rank() == n
    }

    /// Each column's standard error at unit variance. All are infinite if J has lost rank.
    pub(crate) fn unit_errors(&self) -> Vec<f64> {
        let n = self.norms.len();
        let (factor, mut loadings) = (self.factorize(&Vec::from_iter(0..n)), vec![0.0; n]);
        let error = |j: usize| {
            factor.forward_substitute(
                &Vec::from_iter((0..n).map(|k| f64::from(k == j))),
                &mut loadings,
            );
            if factor.rank() == n { norm(&loadings) / self.norms[j] } else { f64::INFINITY }
        };
        (0..n).map(error).collect()
    }

    /// The factorisation of some of J's scaled columns.
    pub(crate) fn factorize(&self, columns: &[usize]) -> PivotedQr {
        let n = self.norms.len();
        let root = if self.is_root {
            self.matrix.to_vec()
        } else {
            let mut cholesky = Cholesky::new(Dynamic(n));
            cholesky.upper.copy_from_slice(&self.matrix);
            cholesky.factorize(f64::INFINITY);
            cholesky.root()
        };
        let mut pivoted = PivotedQr::default();
        let work = pivoted.prepare(n, columns.len(), 0);
        for (k, &j) in columns.iter().enumerate().filter(|&(_, &j)| self.norms[j] > 0.0) {
            work[k * n..][..n].copy_from_slice(&root[j * n..][..n]);
        }
        pivoted.factorize(self.resolution);
        pivoted
    }
}
