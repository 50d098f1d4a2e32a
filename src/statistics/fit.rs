//! The one result type.

use std::f64::consts::TAU;
use std::sync::{Arc, OnceLock};

use nalgebra::DMatrix;

use super::covariance::{Basis, Covariance};
use super::quantile;
use crate::error::{Error, Termination};
use crate::linalg::{Short, dot, norm};
use crate::noise::{Loss, Observations, Variance};
use crate::number::Dual;
use crate::parameters::{Names, Parameter, Status};

/// What the search for other minima did.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Search {
    /// There was no search.
    NotRun,
    /// There was no complete start, and the search found one.
    FoundStart,
    /// The search found no minimum significantly lower than the start's own.
    KeptStart,
    /// The search found a significantly lower minimum than the start's own.
    FoundLower {
        /// S, or the sum of the loss, at the start's own minimum.
        start_cost: f64,
    },
    /// The start's own minimum was kept. The search reached significantly lower, but only on the
    /// way to infinity or to the edge of the model's domain, where there is no minimum.
    LowerWithoutMinimum {
        /// S, or the sum of the loss, where the search ended.
        cost: f64,
    },
    /// The start led to no minimum, and the search found one.
    Rescued,
}

/// A quantity computed from the fitted parameters, with its uncertainty.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Estimate {
    /// The value.
    pub value: f64,
    /// The standard error, or `None` where the data do not support one.
    pub std_error: Option<f64>,
    /// The lower and upper ends of the t interval.
    pub interval: Option<[f64; 2]>,
}

/// How the solver got there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort {
    pub termination: Termination,
    pub iterations: usize,
    pub evaluations: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Uncertainty {
    pub covariance: Arc<dyn Covariance>,
    /// The standard deviation of a weighted residual.
    sigma: Option<f64>,
    statuses: Vec<Status>,
    #[cfg(feature = "sparse")]
    pub unit_errors: Vec<Option<f64>>,
    std_errors: Vec<Option<f64>>,
}

/// A converged fit: the estimates, their uncertainty, and how they were reached.
///
/// `Display` prints a report. The statistics are computed when first asked for.
#[derive(Clone, Debug)]
pub struct Fit {
    pub(crate) params: Short<f64>,
    pub(crate) names: Names,
    /// Not yet told apart into estimated and undetermined.
    pub(crate) statuses: Short<Status>,
    /// Without any loss, as the basis is.
    pub(crate) rss: f64,
    pub(crate) effort: Effort,
    pub(crate) search: Search,
    pub(crate) observations: Observations,
    pub(crate) variance: Variance,
    pub(crate) basis: Basis,
    /// Whether the parameters are those of several data sets, rather than one model's.
    pub(crate) is_joint: bool,
    /// Finding it must start no parallel work, or a thread that waits here could be handed that.
    pub(crate) uncertainty: OnceLock<Box<Uncertainty>>,
}

impl Fit {
    pub(crate) fn uncertainty(&self) -> &Uncertainty {
        self.uncertainty.get_or_init(|| {
            let covariance = self.basis.covariance(&self.statuses);
            let sigma =
                self.variance.value(self.rss, self.rows(), covariance.rank()).map(f64::sqrt);
            let (mut statuses, mut unit_errors) =
                (self.statuses.to_vec(), vec![None; self.params.len()]);
            let found = covariance.unit_errors(self.params.len()).into_iter().flatten();
            for (j, error) in
                found.enumerate().filter(|&(j, _)| self.statuses[j] == Status::Estimated)
            {
                unit_errors[j] = error;
                statuses[j] =
                    if error.is_some() { Status::Estimated } else { Status::Undetermined };
            }
            let std_errors = unit_errors.iter().map(|&error| Some(sigma? * error?)).collect();
            Box::new(Uncertainty {
                covariance,
                sigma,
                statuses,
                #[cfg(feature = "sparse")]
                unit_errors,
                std_errors,
            })
        })
    }

    /// The estimates, in the order of the function's parameters.
    pub fn params(&self) -> &[f64] {
        &self.params
    }

    /// The parameters' names: those given, or `b0`, `b1` and so on.
    pub fn names(&self) -> Vec<String> {
        self.names.all(self.params.len())
    }

    /// One parameter, by name or index, with its standard error and 95% interval.
    pub fn estimate(&self, parameter: impl Into<Parameter>) -> Result<Estimate, Error> {
        let j = self.names.find(&parameter.into(), self.params.len())?;
        Ok(Estimate::new(self.params[j], self.std_errors()[j], self.quantile(0.95)?))
    }

    /// S, the sum of squared residuals. It is weighted, but never robustified.
    pub fn rss(&self) -> f64 {
        self.rss
    }

    /// The steps accepted, without those that only confirm or refine.
    pub fn iterations(&self) -> usize {
        self.effort.iterations
    }

    /// The points at which the residuals were evaluated, by any search too. Evaluations that only
    /// serve finite differences are not counted.
    pub fn evaluations(&self) -> usize {
        self.effort.evaluations
    }

    /// Why the solver stopped.
    pub fn termination(&self) -> Termination {
        self.effort.termination
    }

    /// Whether other minima were searched for, and what came of it.
    pub fn search(&self) -> Search {
        self.search
    }

    /// The robust loss and its scale C, given or estimated.
    pub fn loss(&self) -> Option<(Loss, f64)> {
        self.variance.loss().map(|robust| (robust.loss, robust.scale))
    }

    /// The number of residuals, without those of zero weight.
    pub fn rows(&self) -> usize {
        self.observations.rows
    }

    /// The rank of the Jacobian of the parameters that are neither fixed nor on a bound.
    pub fn rank(&self) -> usize {
        self.uncertainty().covariance.rank()
    }

    /// The degrees of freedom: the rows minus the rank.
    pub fn dof(&self) -> usize {
        self.rows().saturating_sub(self.rank())
    }

    /// Whether each parameter was estimated, undetermined, on a bound or fixed.
    pub fn statuses(&self) -> &[Status] {
        &self.uncertainty().statuses
    }

    /// The standard error of each parameter. It is `None` for one that is not
    /// [`Estimated`](Status::Estimated), and for all if no degrees of freedom are left to estimate
    /// the noise from.
    pub fn std_errors(&self) -> &[Option<f64>] {
        &self.uncertainty().std_errors
    }

    /// The parameters' covariance matrix. The row and column of a parameter without a standard
    /// error are NaN. It is symmetric, so `as_slice()` gives it by rows.
    pub fn covariance(&self) -> DMatrix<f64> {
        let error = |j: usize| self.std_errors()[j].unwrap_or(f64::NAN);
        (self.correlation())
            .map_with_location(|i, j, correlation| correlation * (error(i) * error(j)))
    }

    /// The parameters' correlation matrix, with NaN as in [`covariance`](Self::covariance).
    pub fn correlation(&self) -> DMatrix<f64> {
        let count = self.params.len();
        let direction = |j: usize| {
            self.std_errors()[j]?;
            let mut loadings = self.uncertainty().covariance.loadings(&|k| f64::from(k == j))?;
            let length = norm(&loadings);
            loadings.iter_mut().for_each(|entry| *entry /= length);
            Some(loadings)
        };
        let directions: Vec<_> = (0..count).map(direction).collect();
        DMatrix::from_fn(count, count, |i, j| match (&directions[i], &directions[j]) {
            (Some(_), Some(_)) if i == j => 1.0,
            (Some(a), Some(b)) => dot(a, b).clamp(-1.0, 1.0),
            _ => f64::NAN,
        })
    }

    /// Each parameter's t interval at a level such as 0.95. With absolute sigmas the noise is
    /// known, and the normal distribution takes the place of t.
    pub fn intervals(&self, level: f64) -> Result<Vec<Option<[f64; 2]>>, Error> {
        let quantile = self.quantile(level)?;
        let interval = |(&value, &error)| Estimate::new(value, error, quantile).interval;
        Ok(self.params.iter().zip(self.std_errors()).map(interval).collect())
    }

    /// Any function of the parameters, with its standard error by the delta method and its interval
    /// at `level`. It may be determined although the parameters in it are not.
    ///
    /// ```
    /// # let x = [0.0, 1.0, 2.0, 3.0, 4.0];
    /// # let y = [8.1, 3.9, 2.0, 1.05, 0.45];
    /// let fit = residua::Model::new(|x, [a, k]| a * (-k * x).exp()).fit(&x, &y).solve()?;
    /// let half_life = fit.derived(0.95, |b| std::f64::consts::LN_2 / b[1])?;
    /// assert!((half_life.value - 1.0).abs() < 2.0 * half_life.std_error.unwrap());
    /// # Ok::<(), residua::Error>(())
    /// ```
    pub fn derived(
        &self,
        level: f64,
        function: impl Fn(&[Dual<1>]) -> Dual<1>,
    ) -> Result<Estimate, Error> {
        let mut point: Vec<Dual<1>> = self.params.iter().map(Dual::from).collect();
        let value = function(&point).re();
        let slope = |j: usize| {
            point[j] = Dual::variable(self.params[j], 0);
            let [slope] = function(&point).derivatives();
            point[j] = self.params[j].into();
            slope
        };
        let gradient: Vec<f64> = (0..self.params.len()).map(slope).collect();
        let error = self.error_along(|j| gradient[j]).filter(|_| value.is_finite());
        Ok(Estimate::new(value, error, self.quantile(level)?))
    }

    /// S over the degrees of freedom. With true sigmas and the right model it is about 1.
    pub fn reduced_chi_square(&self) -> Option<f64> {
        (self.dof() > 0).then(|| self.rss / self.dof() as f64)
    }

    /// 1 - S / S₀, where S₀ is that of the best constant. `None` for a
    /// [`Problem`](crate::Problem), which has no y, and for constant y.
    pub fn r_squared(&self) -> Option<f64> {
        let total = self.observations.total().filter(|&total| total > 0.0)?;
        Some(1.0 - self.rss / total)
    }

    /// Akaike's criterion, by R's convention: the full normal likelihood, with the variance counted
    /// as a parameter unless the sigmas are absolute. Parameters on a bound count too.
    /// `None` under a robust loss or with S = 0.
    pub fn aic(&self) -> Option<f64> {
        self.criterion(2.0)
    }

    /// The Bayesian information criterion, by the convention of [`aic`](Self::aic).
    pub fn bic(&self) -> Option<f64> {
        self.criterion((self.rows() as f64).ln())
    }

    fn criterion(&self, penalty: f64) -> Option<f64> {
        // A parameter that ends on its bound was estimated all the same, and so was any that this
        // leaves without effect. Otherwise a bound that bites would improve the criterion.
        let count = |status| self.statuses().iter().filter(|&&other| other == status).count();
        let estimated = match count(Status::AtBound) {
            0 => self.rank(),
            _ => self.params.len() - count(Status::Fixed),
        };
        let (rows, rank) = (self.rows() as f64, estimated as f64);
        let value = match self.variance {
            Variance::Residual => {
                rows * ((TAU * self.rss / rows).ln() + 1.0) + penalty * (rank + 1.0)
            }
            Variance::Absolute => rows * TAU.ln() + self.rss + penalty * rank,
            Variance::Robust(_) => f64::NAN,
        };
        value.is_finite().then_some(value - self.observations.log_weights)
    }

    /// The standard deviation of a weighted residual.
    pub(crate) fn sigma(&self) -> Option<f64> {
        self.uncertainty().sigma
    }

    /// The standard error, at unit variance, of a function with this gradient.
    pub(crate) fn unit_error_along(&self, gradient: impl Fn(usize) -> f64) -> Option<f64> {
        self.uncertainty().covariance.loadings(&gradient).map(|loadings| norm(&loadings))
    }

    pub(crate) fn error_along(&self, gradient: impl Fn(usize) -> f64) -> Option<f64> {
        let unit = self.unit_error_along(&gradient)?;
        // What depends only on parameters on their bounds is as uncertain as they, not exact.
        let is_bound = |j: usize| self.statuses[j] == Status::AtBound && gradient(j) != 0.0;
        (unit > 0.0 || !(0..self.params.len()).any(is_bound)).then_some(self.sigma()? * unit)
    }

    /// How many standard errors an interval at this level reaches.
    pub(crate) fn quantile(&self, level: f64) -> Result<f64, Error> {
        quantile::two_sided(
            level,
            if self.variance.is_known() { f64::INFINITY } else { self.dof() as f64 },
        )
    }
}

impl Estimate {
    pub(crate) fn new(value: f64, std_error: Option<f64>, quantile: f64) -> Self {
        let interval = std_error.map(|error| [value - quantile * error, value + quantile * error]);
        Self { value, std_error, interval }
    }
}
