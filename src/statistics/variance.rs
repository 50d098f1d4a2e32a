//! The variance of one weighted residual, which turns (JᵀJ)⁻¹ into a covariance.

use crate::local::Robust;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Variance {
    /// Estimated as S / dof.
    Residual,
    /// 1: the weights are known to be the true inverse variances.
    Absolute,
    /// Estimated from ψ, the pull of each residual under a loss.
    Robust {
        robust: Robust,
        /// Σ ψ²
        pull: f64,
        mean_slope: f64,
        slope_variance: f64,
    },
}

impl Variance {
    pub(crate) fn robust(robust: Robust, residuals: &[f64]) -> Self {
        let (influence, count) = (robust.influence(residuals), residuals.len() as f64);
        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            influence.iter().map(|&(psi, slope)| term(psi, slope)).sum::<f64>()
        };
        let mean_slope = sum(&|_, slope| slope) / count;
        Self::Robust {
            robust,
            pull: sum(&|psi, _| psi * psi),
            mean_slope,
            slope_variance: sum(&|_, slope| (slope - mean_slope).powi(2)) / count,
        }
    }

    pub(crate) fn loss(self) -> Option<Robust> {
        match self {
            Self::Robust { robust, .. } => Some(robust),
            _ => None,
        }
    }

    /// `None` where the data leave nothing to estimate it from.
    pub(super) fn value(self, rss: f64, rows: usize, rank: usize) -> Option<f64> {
        let dof = rows.saturating_sub(rank) as f64;
        match self {
            Self::Absolute => Some(1.0),
            _ if dof == 0.0 => None,
            Self::Residual => Some(rss / dof),
            // Huber's correction for small samples.
            Self::Robust { pull, mean_slope, slope_variance, .. } => {
                let k = 1.0 + rank as f64 / rows as f64 * slope_variance / mean_slope.powi(2);
                (mean_slope > 0.0).then(|| (k / mean_slope).powi(2) * pull / dof)
            }
        }
    }
}
