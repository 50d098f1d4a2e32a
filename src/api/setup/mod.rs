//! What all ways in have in common: the options, and the path from them to a [`Fit`].
//!
//! [`Fit`]: crate::Fit

mod batch;
mod columns;
mod inspect;
mod options;

use std::ops::{ControlFlow, RangeBounds};
use std::time::Duration;

pub use batch::solve_each;
pub use columns::{Column, Predictors, SquareMatrix};
use options::Entry;
pub(crate) use options::Options;

use crate::driver::SearchMode;
use crate::driver::dense::Definition;
use crate::error::Error;
use crate::minimize::{Iteration, Method};
use crate::noise::{Loss, Weights};
use crate::parameters::{Constraint, Names, Parameter, ends};
use crate::statistics::Fit;

/// The kinds of [`Setup`], for a function that takes any:
/// `fn robust<K: Kind>(setup: Setup<K>) -> Setup<K>`. It cannot be implemented outside this crate.
#[expect(private_bounds, reason = "this seals it")]
pub trait Kind: Definition {}

impl<D: Definition> Kind for D {}

/// A fit that is being set up: a [`Problem`](crate::Problem), a [`Linear`](crate::Linear), or what
/// [`Model::fit`](crate::Model::fit) returns. All three have the options on this page.
///
/// Options can come in any order. Mistakes in them are reported by [`solve`](Self::solve).
#[must_use = "nothing is fitted until `solve` is called"]
pub struct Setup<'a, K> {
    pub(crate) kind: K,
    pub(crate) options: Options<'a>,
}

impl<K> std::fmt::Debug for Setup<'_, K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.options.fmt(f)
    }
}

impl<'a, K: Kind> Setup<'a, K> {
    #[inline]
    pub(crate) fn of(kind: K) -> Self {
        let options = Options::default();
        Self { kind, options }
    }

    /// Starts from these values, one for each parameter.
    ///
    /// Without a start, a model searches for one. A `Problem` searches if it has any
    /// [`search_range`](Self::search_range) or pair of bounds, and otherwise starts at 1.
    #[inline]
    pub fn start(mut self, values: impl AsRef<[f64]>) -> Self {
        self.options.start = Some(values.as_ref().into());
        self
    }

    /// Starts one parameter from this value.
    pub fn start_at(self, parameter: impl Into<Parameter>, value: f64) -> Self {
        self.with(parameter.into(), Entry::Constraint(Constraint::Start(value)))
    }

    /// Holds a parameter at this value.
    pub fn fix(self, parameter: impl Into<Parameter>, value: f64) -> Self {
        self.with(parameter.into(), Entry::Constraint(Constraint::Fix(value)))
    }

    /// Keeps a parameter within limits such as `0.0..` or `-1.0..=1.0`. Both ends are included,
    /// equal ends fix it, and a second call narrows the first. A model or function is never
    /// evaluated outside, except that a linear one is first solved without bounds.
    pub fn bound(self, parameter: impl Into<Parameter>, limits: impl RangeBounds<f64>) -> Self {
        self.with(parameter.into(), Entry::Constraint(Constraint::Bounds(ends(&limits))))
    }

    /// Tells the search where to draw a parameter from. The fit may still leave this range.
    pub fn search_range(
        self,
        parameter: impl Into<Parameter>,
        range: impl RangeBounds<f64>,
    ) -> Self {
        self.with(parameter.into(), Entry::Range(ends(&range)))
    }

    fn with(mut self, parameter: Parameter, entry: Entry) -> Self {
        self.options.entries.push((parameter, entry));
        self
    }

    /// Names the parameters, for options, reports and errors.
    pub fn names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        match Names::new(names, self.kind.parameter_count()) {
            Ok(names) => self.options.names = Some(names),
            Err(error) => self.options.fail(error),
        }
        self
    }

    /// Gives each row's standard deviation: its residual is divided by it.
    ///
    /// Only their ratios matter, unless [`absolute_sigma`](Self::absolute_sigma) is set.
    pub fn sigma(mut self, sigma: &'a (impl Column + ?Sized)) -> Self {
        self.options.weigh(Ok(Weights::Sigma(sigma.values().into())));
        self
    }

    /// Gives each row's weight w = 1/σ²: S becomes Σ w r². A row of weight 0 does not count.
    pub fn weights(mut self, weights: &'a (impl Column + ?Sized)) -> Self {
        self.options.weigh(Ok(Weights::Precision(weights.values().into())));
        self
    }

    /// Gives the covariance matrix C of correlated observations: S becomes rᵀC⁻¹r. It is a
    /// nalgebra matrix, or a slice of rows × rows entries.
    pub fn covariance(mut self, covariance: &(impl SquareMatrix + ?Sized)) -> Self {
        self.options.weigh(covariance.to_square().and_then(Weights::correlated));
        self
    }

    /// Takes the sigmas, weights or covariance as the true noise, so that standard errors are not
    /// scaled by S / dof. Without any, each residual is taken to have unit variance.
    pub fn absolute_sigma(mut self) -> Self {
        self.options.controls.absolute_sigma = true;
        self
    }

    /// Limits the pull of outliers.
    pub fn loss(mut self, loss: Loss) -> Self {
        self.options.loss = Some(loss);
        self
    }

    /// Sets the loss's scale C, in the units of the weighted residuals, in place of an estimate.
    pub fn loss_scale(mut self, scale: f64) -> Self {
        self.options.loss_scale = Some(scale);
        self
    }

    /// Chooses the step. The default is Levenberg-Marquardt.
    #[inline]
    pub fn method(mut self, method: Method) -> Self {
        self.options.controls.method = Some(method);
        self
    }

    /// Always searches for other minima. The start's own is kept unless one is significantly lower.
    ///
    /// By default a fit with a start searches only if it fails, leaves a parameter undetermined, or
    /// leaves residuals that are plainly not noise. A `Problem` needs a
    /// [`search_range`](Self::search_range) or two bounds on the parameters to be searched. The others are
    /// drawn at their start, or from 0.01 to 100 if they have none.
    pub fn search(mut self) -> Self {
        self.options.controls.search = SearchMode::Always;
        self
    }

    /// Never searches. A parameter without a start then starts at 1.
    #[inline]
    pub fn local(mut self) -> Self {
        self.options.controls.search = SearchMode::Never;
        self
    }

    /// Gives up on a descent after this many accepted steps. The default is 2,000. A fit that
    /// searches or estimates a scale makes several descents; [`time_limit`](Self::time_limit) bounds all.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.options.controls.max_iterations = Some(iterations);
        self
    }

    /// Gives up after this time. It is checked between passes over the data.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.options.controls.time_limit = Some(limit);
        self
    }

    /// Stops early, once a step lowers S by less than this share of it, such as `1e-6`. That
    /// trades digits for time. By default a fit goes on until its parameters have about nine.
    /// Such an end is not examined, so it may lie on a plateau.
    pub fn stop_at_decrease(mut self, share: f64) -> Self {
        self.options.controls.least_decrease = Some(share);
        self
    }

    /// Fits. `Ok` means that a local minimum was reached.
    ///
    /// # Errors
    ///
    /// [`Error::NotConverged`], with the best point reached, or an error that names the bad input.
    pub fn solve(&self) -> Result<Fit, Error> {
        self.options.solve(&self.kind, None)
    }

    /// Fits, showing each accepted step to a callback, which may cancel.
    ///
    /// A robust fit descends several times. A search shows its best point so far from time to time,
    /// with the cost on its sample. The one-step solve of a linear model shows its result.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// let rosenbrock = residua::Problem::new(|[u, v]| [10.0 * (v - u * u), 1.0 - u]).start([-1.2, 1.0]);
    /// let result = rosenbrock.solve_with(|step| match step.cost < 1.0 {
    ///     true => ControlFlow::Break(()),
    ///     false => ControlFlow::Continue(()),
    /// });
    /// assert!(result.unwrap_err().best().unwrap().rss < 1.0);
    /// ```
    pub fn solve_with(
        &self,
        mut callback: impl FnMut(&Iteration) -> ControlFlow<()>,
    ) -> Result<Fit, Error> {
        self.options.solve(&self.kind, Some(&mut callback))
    }

    /// Each parameter's profile interval at a level such as 0.95, for a fit of this setup. Unlike a
    /// t interval it follows the curvature of the model, so it can be lopsided.
    ///
    /// An end is `None` where the profile never crosses the threshold, and is the bound where that
    /// comes first. A fixed parameter has `[None, None]`.
    ///
    /// # Errors
    ///
    /// Under a robust loss, whose sum is no likelihood; and if the profile finds a significantly
    /// lower minimum than the fit's.
    pub fn profile_intervals(&self, fit: &Fit, level: f64) -> Result<Vec<[Option<f64>; 2]>, Error> {
        self.options.profile_intervals(&self.kind, fit, level)
    }
}
