//! (JᵀJ)⁻¹ at the final point, in a form that also tells what the data do not determine.

use super::Status;
use crate::local::dense::{Curvature, PivotedQr, norm};

#[derive(Clone, Debug)]
pub(super) struct Spread {
    /// The parameters that were estimated, with the norms of their columns.
    columns: Vec<(usize, f64)>,
    factor: PivotedQr,
    resolution: f64,
}

impl Spread {
    /// Parameters that are fixed or on a bound are held.
    pub(super) fn new(curvature: &Curvature, statuses: &[Status]) -> Self {
        let free = (0..statuses.len()).filter(|&j| statuses[j] != Status::Fixed);
        let (positions, columns): (Vec<usize>, _) = (free.enumerate())
            .filter(|&(_, j)| statuses[j] == Status::Estimated)
            .map(|(position, j)| (position, (j, curvature.norms[position])))
            .unzip();
        let (factor, resolution) = (curvature.factorize(&positions), curvature.resolution);
        Self { columns, factor, resolution }
    }

    pub(super) fn rank(&self) -> usize {
        self.factor.rank()
    }

    /// For a function of the parameters with this gradient, a vector w such that two functions
    /// have the covariance w₁·w₂ at unit variance. `None` if the data do not determine it: if it
    /// changes along a direction in which the residuals do not.
    pub(super) fn loadings(&self, gradient: impl Fn(usize) -> f64) -> Option<Vec<f64>> {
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
