//! Any residuals f(b), evaluated directly on dual numbers.

mod automatic;
mod function;
mod plain;
mod source;

use std::cell::RefCell;

pub use automatic::Residuals;
pub use function::IntoResiduals;

use crate::error::Error;
use crate::local::{Plan, Short, Source, short};
use crate::number::Dual;
use crate::setup::{Setup, Shape, Supplier};
use function::Function;

/// Any residuals f_i(b), whose sum of squares is to be minimised. It has the options of [`Setup`].
///
/// The function is called at each point, so it may loop and branch. It returns its residuals as an
/// array, a `Vec` or an iterator, or as a `Result` of one: an `Err` at a trial point, like a NaN,
/// only shortens the step. For a curve through data a [`Model`](crate::Model) is several times as
/// fast.
///
/// ```
/// let fit = residua::Problem::new(|[u, v]| [10.0 * (v - u * u), 1.0 - u]).start([-1.2, 1.0]).solve()?;
/// assert!((fit.params()[0] - 1.0).abs() < 1e-12);
/// # Ok::<(), residua::Error>(())
/// ```
pub type Problem<'a> = Setup<'a, ResidualFunction<'a>>;

/// A user's function: the kind of [`Setup`] that a [`Problem`] is.
pub struct ResidualFunction<'a> {
    parameters: usize,
    function: RefCell<Box<dyn Function + 'a>>,
}

impl<'a> Problem<'a> {
    fn from_function(parameters: usize, function: impl Function + 'a) -> Self {
        let function = RefCell::new(Box::new(function) as Box<dyn Function>);
        Self::of(ResidualFunction { parameters, function })
    }

    /// Residuals as a closure that takes an array of the parameters.
    pub fn new<const N: usize, R: IntoResiduals<Dual<N>, M> + 'a, M: 'a>(
        function: impl FnMut([Dual<N>; N]) -> R + 'a,
    ) -> Self {
        Self::from_function(N, automatic::OfArray::new(function))
    }

    /// Residuals as a closure that takes a slice of `parameters` values, a count known only at run
    /// time. It is called once for every 8 parameters to get the Jacobian.
    ///
    /// ```
    /// let count = 20;
    /// let chain = residua::Problem::dynamic(count, |b| {
    ///     let links = b.windows(2).map(|pair| pair[1] - pair[0].sqrt());
    ///     links.chain([b[0] - 9.0]).collect::<Vec<_>>()
    /// });
    /// assert!((chain.start(vec![1.0; count]).solve()?.params()[1] - 3.0).abs() < 1e-12);
    /// # Ok::<(), residua::Error>(())
    /// ```
    pub fn dynamic<R: IntoResiduals<Dual<8>, M> + 'a, M: 'a>(
        parameters: usize,
        function: impl FnMut(&[Dual<8>]) -> R + 'a,
    ) -> Self {
        Self::from_function(parameters, automatic::OfSlice::new(parameters, function))
    }

    /// Residuals as a type that is generic over the number.
    pub fn generic(residuals: impl Residuals + 'a) -> Self {
        Self::from_function(residuals.parameter_count(), automatic::Generic::new(residuals))
    }

    /// Residuals as a plain `f64` function, differentiated by central differences with a step that
    /// adapts to each parameter. Expect about eight digits in the Jacobian.
    pub fn finite_differences<R: IntoResiduals<f64, M>, M>(
        parameters: usize,
        function: impl FnMut(&[f64]) -> R + 'a,
    ) -> Self {
        Self::from_function(parameters, plain::Differenced::new(plain::values_of(function)))
    }

    /// Residuals as a plain `f64` function, with a hand-written Jacobian.
    ///
    /// `jacobian` gets the parameters and a zeroed slice, and writes the derivative of residual `i`
    /// by parameter `j` at `i * parameters + j`. It is called only at the point where `function`
    /// was called last. Check it with [`check_jacobian`](Self::check_jacobian).
    ///
    /// ```
    /// let rosenbrock = residua::Problem::with_jacobian(
    ///     2,
    ///     |b| [10.0 * (b[1] - b[0] * b[0]), 1.0 - b[0]],
    ///     |b, jacobian| jacobian.copy_from_slice(&[-20.0 * b[0], 10.0, -1.0, 0.0]),
    /// );
    /// rosenbrock.check_jacobian(&[0.3, 0.7])?;
    /// assert!(rosenbrock.start([-1.2, 1.0]).solve()?.rss() < 1e-25);
    /// # Ok::<(), residua::Error>(())
    /// ```
    pub fn with_jacobian<R: IntoResiduals<f64, M>, M>(
        parameters: usize,
        function: impl FnMut(&[f64]) -> R + 'a,
        jacobian: impl FnMut(&[f64], &mut [f64]) + 'a,
    ) -> Self {
        Self::from_function(
            parameters,
            plain::HandWritten::new(plain::values_of(function), jacobian),
        )
    }

    /// Compares the Jacobian at `params` with finite differences.
    ///
    /// # Errors
    ///
    /// [`Error::WrongJacobian`], naming the worst entry, if one is off by more than 1e-5 of its
    /// column's largest.
    pub fn check_jacobian(&self, params: &[f64]) -> Result<(), Error> {
        Error::check_count("parameters", params.len(), self.kind.parameters)?;
        let plan = Plan { free: (0..params.len()).collect(), ..self.plan()? };
        plain::check(&mut **self.kind.function.borrow_mut(), &plan, params, 1e-5)
    }
}

impl Supplier for ResidualFunction<'_> {
    fn parameter_count(&self) -> usize {
        self.parameters
    }

    fn shape(&self) -> Result<Shape<'_>, Error> {
        Ok(Shape::default())
    }

    fn diagnose_failure(&self, plan: &Plan, start: &[f64]) -> Result<(), Error> {
        let function = &mut **self.function.borrow_mut();
        if !function.is_hand_written() {
            return Ok(());
        }
        let plan = Plan { free: (0..start.len()).collect(), ..plan.clone() };
        // Only a gross mistake is blamed, since differences have errors of their own.
        plain::check(function, &plan, start, 0.01)
    }

    fn source(&self) -> Box<dyn Source + '_> {
        Box::new(source::FunctionSource::new(&self.function))
    }

    fn linear(&self, plan: &Plan) -> Short<bool> {
        short(plan.free.len(), |_| false)
    }
}
