//! Any residuals f(b), evaluated directly on dual numbers.

use std::cell::RefCell;

use super::setup::Setup;
use crate::driver::dense::{Data, Definition};
use crate::error::Error;
use crate::linalg::{Short, short};
use crate::number::Dual;
use crate::parameters::ParameterSpace;
use crate::residuals::Evaluator;
use crate::residuals::function::automatic::{self, Residuals};
use crate::residuals::function::{Function, FunctionRows, IntoResiduals, check, plain};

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
    /// was called last. A fit refuses a Jacobian that is off by over 1% at its end;
    /// [`check_jacobian`](Self::check_jacobian) is stricter, and takes any point.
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
        let space = ParameterSpace { free: (0..params.len()).collect(), ..self.space()? };
        check::by_columns(&mut **self.kind.function.borrow_mut(), &space, params, 1e-5)
    }
}

impl Definition for ResidualFunction<'_> {
    fn parameter_count(&self) -> usize {
        self.parameters
    }

    fn data(&self) -> Result<Data<'_>, Error> {
        Ok(Data::default())
    }

    fn check_jacobian(&self, space: &ParameterSpace, params: &[f64]) -> Result<(), Error> {
        let function = &mut **self.function.borrow_mut();
        if !function.is_hand_written() || check::agrees_along_a_line(function, space, params) {
            return Ok(());
        }
        check::by_columns(function, space, params, check::GROSS)
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(FunctionRows::new(&self.function))
    }

    fn linear(&self, space: &ParameterSpace) -> Short<bool> {
        short(space.free.len(), |_| false)
    }
}
