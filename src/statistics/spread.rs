//! (JᵀJ)⁻¹ at the final point, in a form that also tells what the data do not determine.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::Status;
use crate::local::dense::{Curvature, PivotedQr, norm};

/// All that the statistics ask of (JᵀJ)⁻¹.
pub(crate) trait Spread: Debug + Send + Sync + RefUnwindSafe {
    fn rank(&self) -> usize;

    /// For a function of the parameters with this gradient, a vector w such that two functions
    /// have the covariance w₁·w₂ at unit variance. `None` if the data do not determine it: if it
    /// changes along a direction in which the residuals do not.
    fn loadings(&self, gradient: &dyn Fn(usize) -> f64) -> Option<Vec<f64>>;

    /// The standard error at unit variance of each of `count` parameters that is determined. `None`
    /// if the problem is too large to tell.
    fn of_each(&self, count: usize) -> Option<Vec<Option<f64>>> {
        let spread =
            |j: usize| self.loadings(&|k| f64::from(k == j)).map(|loadings| norm(&loadings));
        Some((0..count).map(spread).collect())
    }
}

/// What a fit keeps, from which its [`Spread`] is found when first needed.
#[derive(Clone, Debug)]
pub(super) enum Basis {
    Dense(Box<Curvature>),
    #[cfg(feature = "sparse")]
    Sparse(Arc<dyn Spread>),
}

impl Basis {
    pub(super) fn spread(&self, statuses: &[Status]) -> Arc<dyn Spread> {
        match self {
            Self::Dense(curvature) => Arc::new(DenseSpread::new(curvature, statuses)),
            #[cfg(feature = "sparse")]
            Self::Sparse(spread) => spread.clone(),
        }
    }
}

#[derive(Debug)]
struct DenseSpread {
    /// The parameters that were estimated, with the norms of their columns.
    columns: Vec<(usize, f64)>,
    factor: PivotedQr,
    resolution: f64,
}

impl DenseSpread {
    /// Parameters that are fixed or on a bound are held.
    fn new(curvature: &Curvature, statuses: &[Status]) -> Self {
        let free = (0..statuses.len()).filter(|&j| statuses[j] != Status::Fixed);
        let (positions, columns): (Vec<usize>, _) = (free.enumerate())
            .filter(|&(_, j)| statuses[j] == Status::Estimated)
            .map(|(position, j)| (position, (j, curvature.norms[position])))
            .unzip();
        let (factor, resolution) = (curvature.factorize(&positions), curvature.resolution);
        Self { columns, factor, resolution }
    }
}

impl Spread for DenseSpread {
    fn rank(&self) -> usize {
        self.factor.rank()
    }

    fn loadings(&self, gradient: &dyn Fn(usize) -> f64) -> Option<Vec<f64>> {
        let scale = |&(j, norm): &(usize, f64)| match gradient(j) {
            0.0 => 0.0,
            slope => slope / norm,
        };
        let scaled: Vec<f64> = self.columns.iter().map(scale).collect();
        let length = norm(&scaled);
        let mut loadings = vec![0.0; scaled.len()];
        self.factor.forward_substitute(&scaled, &mut loadings);
        let (within, outside) = loadings.split_at(self.rank());
        // Rounding in J leaks this much of a determined function into the null space.
        let leak = (30.0 * self.resolution * norm(within)).min(1e-2 * length);
        let is_determined = length.is_finite() && norm(outside) <= leak;
        loadings.truncate(self.rank());
        is_determined.then_some(loadings)
    }
}
