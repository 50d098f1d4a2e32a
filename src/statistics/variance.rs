//! The variance of one weighted residual, which turns (JᵀJ)⁻¹ into a covariance.

use statrs::distribution::{ContinuousCDF, Normal};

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

/// Sums over the residuals r under a loss.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Influence {
    count: f64,
    /// Σ r², Σ ψ², Σ ψ' and Σ ψ'².
    pub rss: f64,
    pull: f64,
    slopes: f64,
    slope_squares: f64,
}

impl Influence {
    pub(crate) fn new(robust: Robust, residuals: &[f64]) -> Self {
        let mut total = Self::default();
        let influence = residuals.chunks(4096).flat_map(|chunk| robust.influence(chunk));
        for (r, (psi, slope)) in residuals.iter().zip(influence) {
            total.merge(Self {
                count: 1.0,
                rss: r * r,
                pull: psi * psi,
                slopes: slope,
                slope_squares: slope * slope,
            });
        }
        total
    }

    /// The sums that as many rows would have on average, were the noise standard normal.
    pub(crate) fn at_unit_noise(self, robust: Robust, rank: usize) -> Self {
        const QUANTILES: u32 = 2000;
        let quantile =
            |k: u32| Normal::standard().inverse_cdf((f64::from(k) + 0.5) / f64::from(QUANTILES));
        let typical = Self::new(robust, &Vec::from_iter((0..QUANTILES).map(quantile)));
        let share = self.count / typical.count;
        let pull = typical.pull * (self.count - rank as f64) / typical.count;
        Self {
            pull,
            slopes: typical.slopes * share,
            slope_squares: typical.slope_squares * share,
            ..self
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.rss += other.rss;
        self.pull += other.pull;
        self.slopes += other.slopes;
        self.slope_squares += other.slope_squares;
    }

    pub(crate) fn variance(self, robust: Robust) -> Variance {
        let mean_slope = self.slopes / self.count;
        let slope_variance = (self.slope_squares / self.count - mean_slope.powi(2)).max(0.0);
        Variance::Robust { robust, pull: self.pull, mean_slope, slope_variance }
    }
}

impl Variance {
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
