//! A curve through data, recorded once and run over blocks of rows.

mod bands;
mod data;

use std::sync::Arc;

pub use data::ModelData;

use crate::api::setup::{Column, Predictors, Setup};
use crate::error::Error;
use crate::expr::Expr;
use crate::parameters::Names;
use crate::parameters::ParameterSpace;
use crate::residuals::{CurveRows, Detail, Evaluator, RecordedCurve, Stored};

/// A curve y = f(x, b), to be fitted to data.
///
/// The closure runs once, when the model is made, on numbers that record what is done to them. So
/// it needs no derivatives and no generics, and it cannot branch: use [`select`](crate::select),
/// `min`, `max` and `abs`, or a [`Problem`](crate::Problem). A mistake in it is reported when the
/// model is used.
///
/// A model is cheap to clone, and can be shared between threads and fitted to any number of data
/// sets.
///
/// ```
/// # let x = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0];
/// # let y = [4.0, 2.5, 1.75, 1.375, 1.1875, 1.09375];
/// let decay = residua::Model::new(|x, [a, k, c]| a * (-k * x).exp() + c).names(["a", "k", "c"]);
/// let fit = decay.fit(&x, &y).solve()?;
/// assert!((fit.estimate("k")?.value - 2f64.ln()).abs() < 1e-9);
/// # Ok::<(), residua::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Model {
    recorded: Result<Arc<RecordedCurve>, Error>,
    parameters: usize,
    names: Names,
}

impl Model {
    /// A model of one predictor. The closure takes it and an array of the parameters.
    pub fn new<const N: usize>(function: impl FnOnce(Expr, [Expr; N]) -> Expr) -> Self {
        Self::with_predictors(|[x], params| function(x, params))
    }

    /// A model of several predictors. The closure takes an array of them and one of the parameters.
    ///
    /// ```
    /// # let (time, dose) = ([1.0, 2.0, 3.0, 4.0], [1.0, 1.0, 2.0, 2.0]);
    /// # let y = [0.5, 0.25, 0.25, 0.125];
    /// let model = residua::Model::with_predictors(|[time, dose], [a, k]| a * dose * (-k * time).exp());
    /// let fit = model.fit([&time, &dose], &y).solve()?;
    /// # assert!((fit.params()[0] - 1.0).abs() < 1e-9);
    /// # Ok::<(), residua::Error>(())
    /// ```
    pub fn with_predictors<const P: usize, const N: usize>(
        function: impl FnOnce([Expr; P], [Expr; N]) -> Expr,
    ) -> Self {
        Self::dynamic(P, N, |x, b| {
            function(std::array::from_fn(|i| x[i]), std::array::from_fn(|j| b[j]))
        })
    }

    /// A model whose counts of predictors and parameters are known only at run time. The closure
    /// takes a slice of each.
    ///
    /// ```
    /// let degree = 4;
    /// let polynomial = residua::Model::dynamic(1, degree + 1, |x, b| {
    ///     b.iter().zip(0..).map(|(b, k)| b * x[0].powi(k)).sum()
    /// });
    /// assert_eq!(polynomial.predict(&[2.0], &[1.0; 5])?, [31.0]);
    /// # Ok::<(), residua::Error>(())
    /// ```
    pub fn dynamic(
        predictors: usize,
        parameters: usize,
        function: impl FnOnce(&[Expr], &[Expr]) -> Expr,
    ) -> Self {
        Self {
            recorded: RecordedCurve::new(predictors, parameters, Box::new(function)).map(Arc::new),
            parameters,
            names: Names::default(),
        }
    }

    /// Names the parameters, for options, reports and errors. The default is `b0`, `b1` and so on.
    #[must_use]
    pub fn names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        match Names::new(names, self.parameters) {
            Ok(names) => self.names = names,
            Err(error) => self.recorded = self.recorded.and(Err(error)),
        }
        self
    }

    /// Sets up a fit to data. Add any options of [`Setup`], and call [`solve`](Setup::solve).
    #[inline]
    pub fn fit<'a, M>(
        &'a self,
        x: impl Predictors<'a, M>,
        y: &'a (impl Column + ?Sized),
    ) -> Setup<'a, ModelData<'a>> {
        Setup::of(ModelData { model: self, x: x.columns(), y: y.values() })
    }

    /// The model's values at `x`, for parameters such as a fit's.
    pub fn predict<'a, M>(
        &self,
        x: impl Predictors<'a, M>,
        params: &[f64],
    ) -> Result<Vec<f64>, Error> {
        Ok(self.evaluate(&x.columns(), params, Detail::Values)?.into_entries())
    }

    /// The model, and its derivatives if asked for, in each row of `x`.
    fn evaluate(&self, x: &[&[f64]], params: &[f64], detail: Detail) -> Result<Stored, Error> {
        let recorded = self.recorded()?;
        let rows = x.first().map_or(1, |column| column.len());
        recorded.check_shape(x, rows)?;
        Error::check_count("parameters", params.len(), self.parameters)?;
        let space = ParameterSpace::new(params.len());
        let mut rows = CurveRows::new(recorded, x, None, rows);
        Evaluator::at(&mut rows, &space, params, detail).map(Stored::collect)
    }

    #[inline]
    pub(crate) fn recorded(&self) -> Result<&RecordedCurve, Error> {
        self.recorded.as_deref().map_err(Clone::clone)
    }
}
