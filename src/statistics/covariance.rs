//! (JᵀJ)⁻¹ at the final point, in a form that also tells what the data do not determine.

use std::any::Any;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use crate::linalg::{PivotedQr, norm};
use crate::parameters::Status;
use crate::reduce::dense::Curvature;

/// All that the statistics ask of (JᵀJ)⁻¹.
pub(crate) trait Covariance: Any + Debug + Send + Sync + RefUnwindSafe {
    fn rank(&self) -> usize;

    /// For a function of the parameters with this gradient, a vector w such that two functions
    /// have the covariance w₁·w₂ at unit variance. `None` if the data do not determine it: if it
    /// changes along a direction in which the residuals do not.
    fn loadings(&self, gradient: &dyn Fn(usize) -> f64) -> Option<Vec<f64>>;

    /// The standard error at unit variance of each of `count` parameters that is determined. `None`
    /// if the problem is too large to tell.
    fn unit_errors(&self, count: usize) -> Option<Vec<Option<f64>>> {
        let error =
            |j: usize| self.loadings(&|k| f64::from(k == j)).map(|loadings| norm(&loadings));
        Some((0..count).map(error).collect())
    }
}

/// What a fit keeps, from which its [`Covariance`] is found when first needed.
#[derive(Clone, Debug)]
pub(crate) enum Basis {
    Dense(Box<Curvature>),
    #[cfg(feature = "sparse")]
    Given(Arc<dyn Covariance>),
    /// Under a loss: that of all rows, and that of the rows that are no gross outliers.
    Robust(Box<[Basis; 2]>),
}

impl Basis {
    pub(super) fn covariance(&self, statuses: &[Status]) -> Arc<dyn Covariance> {
        /// A parameter rests on outliers if its error grows by this factor without them.
        const RESTING: f64 = 3.0;
        match self {
            Self::Dense(curvature) => Arc::new(DenseCovariance::new(curvature, statuses)),
            #[cfg(feature = "sparse")]
            Self::Given(covariance) => covariance.clone(),
            // Huber's formula takes all rows. But gross outliers tell nothing, so where a parameter
            // rests on them, that would promise a precision that is not there.
            Self::Robust(bases) => {
                let [all, inliers] = bases.each_ref().map(|basis| basis.covariance(statuses));
                let [of_all, of_inliers] = [&all, &inliers]
                    .map(|them| them.unit_errors(statuses.len()).unwrap_or_default());
                let rests = |(all, some): (Option<f64>, Option<f64>)| {
                    all.is_some_and(|all| some.is_none_or(|some| some > RESTING * all))
                };
                if of_all.into_iter().zip(of_inliers).any(rests) { inliers } else { all }
            }
        }
    }
}

/// Whether a function is determined, given the norms of its gradient on scaled columns, of its
/// loadings, and of the gradient's part outside J's row space.
pub(super) fn is_determined(gradient: f64, loadings: f64, outside: f64, resolution: f64) -> bool {
    /// The error in J leaks this many times its resolution into the null space, but never over the
    /// second share of a gradient.
    const LEAK: [f64; 2] = [30.0, 1e-2];
    gradient.is_finite() && outside <= (LEAK[0] * resolution * loadings).min(LEAK[1] * gradient)
}

/// A derivative by a parameter whose column is scaled to unit norm.
pub(super) fn scaled(slope: f64, norm: f64) -> f64 {
    if slope == 0.0 { 0.0 } else { slope / norm }
}

#[derive(Debug)]
struct DenseCovariance {
    /// The parameters that were estimated, with the norms of their columns.
    columns: Vec<(usize, f64)>,
    factor: PivotedQr,
    resolution: f64,
}

impl DenseCovariance {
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

impl Covariance for DenseCovariance {
    fn rank(&self) -> usize {
        self.factor.rank()
    }

    fn loadings(&self, gradient: &dyn Fn(usize) -> f64) -> Option<Vec<f64>> {
        let gradient: Vec<f64> =
            self.columns.iter().map(|&(j, norm)| scaled(gradient(j), norm)).collect();
        let mut loadings = vec![0.0; gradient.len()];
        self.factor.forward_substitute(&gradient, &mut loadings);
        let outside = norm(&loadings[self.rank()..]);
        loadings.truncate(self.rank());
        is_determined(norm(&gradient), norm(&loadings), outside, self.resolution)
            .then_some(loadings)
    }
}
