//! The residuals and their derivatives, for users to look at.

use nalgebra::DMatrix;

use super::{Kind, Options, Setup};
use crate::driver::dense::{Definition, DenseFit};
use crate::error::Error;
use crate::linalg::dot;
use crate::parameters::ParameterSpace;
use crate::reduce::{Accumulator, InMemory};
use crate::residuals::{Detail, Rows, Stored};
use crate::statistics::Fit;

/// The fit, with a column for each parameter, fixed or not.
fn open<'a>(
    kind: &'a dyn Definition,
    options: &'a Options,
    params: &[f64],
) -> Result<DenseFit<'a>, Error> {
    Error::check_count("parameters", params.len(), kind.parameter_count())?;
    let mut fit = options.formulate(kind)?;
    if fit.data.remote.is_some() {
        return Err(Error::option("chunks", "rows can be looked at only one chunk at a time"));
    }
    fit.parameters.space.free = (0..params.len()).collect();
    Ok(fit)
}

/// The weighted rows at a point.
fn evaluate(
    kind: &dyn Definition,
    options: &Options,
    params: &[f64],
    detail: Detail,
) -> Result<Stored, Error> {
    let mut fit = open(kind, options, params)?;
    let rows = fit.rows_at(params, detail)?;
    options.weights.check(rows.len())?;
    let mut rows = options.weights.applied_to(rows);
    if fit.data.response.is_some() {
        // Inside, a model's residual is the model minus y, which spares each derivative a sign.
        rows.entries_mut().iter_mut().for_each(|entry| *entry = 0.0 - *entry);
    }
    Ok(rows)
}

impl<K: Kind> Setup<'_, K> {
    /// The bounds and values that the options give.
    pub(crate) fn space(&self) -> Result<ParameterSpace, Error> {
        self.options.formulate(&self.kind).map(|fit| fit.parameters.space)
    }

    /// The weighted sums of products of [J f] at a point.
    pub(crate) fn products(&self, params: &[f64]) -> Result<Accumulator, Error> {
        let mut fit = open(&self.kind, &self.options, params)?;
        let rows = fit.evaluator.at(&fit.parameters.space, params, Detail::Repaired)?;
        fit.weights.check(rows.len())?;
        Ok(InMemory::products(rows, fit.weights))
    }

    /// Checks the data, as `solve` would.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.options.check_whole(&mut self.options.formulate(&self.kind)?)?;
        self.kind.diagnose()
    }

    /// f(b), the residuals at any parameters. For a model or `Linear` they are y minus the model.
    /// They are weighted, so their squares add up to S.
    pub fn residuals(&self, params: &[f64]) -> Result<Vec<f64>, Error> {
        evaluate(&self.kind, &self.options, params, Detail::Values).map(Stored::into_entries)
    }

    /// Df(b), with a row for each of the [`residuals`](Self::residuals) and a column for each
    /// parameter.
    pub fn jacobian(&self, params: &[f64]) -> Result<DMatrix<f64>, Error> {
        let rows = evaluate(&self.kind, &self.options, params, Detail::Repaired)?;
        let (count, mut entries) = (rows.len(), rows.into_entries());
        entries.truncate(count * params.len());
        Ok(DMatrix::from_vec(count, params.len(), entries))
    }

    /// S(b) = fᵀf.
    pub fn rss(&self, params: &[f64]) -> Result<f64, Error> {
        self.residuals(params).map(|f| dot(&f, &f))
    }

    /// The gradient of S, which is 2 Dfᵀ f.
    pub fn gradient(&self, params: &[f64]) -> Result<Vec<f64>, Error> {
        let sums = self.products(params)?;
        Ok((0..params.len()).map(|j| 2.0 * sums.entry(j, params.len())).collect())
    }

    /// Each residual of a fit over its own standard deviation, s √(1 - h) for the leverage h, as R's
    /// `rstandard` gives them. Beyond ±3 is rare for good data. `None` for a row of zero weight, and
    /// for one that the fit must pass through.
    pub fn studentized_residuals(&self, fit: &Fit) -> Result<Vec<Option<f64>>, Error> {
        /// Nearer to 1, what a leverage leaves to the residual is rounding error.
        const PINNED: f64 = 1.0 - 1e-10;
        let rows = evaluate(&self.kind, &self.options, fit.params(), Detail::Repaired)?;
        let studentize = |(i, residual): (usize, &f64)| {
            let leverage = fit.unit_error_along(|j| rows.column(j)[i])?.powi(2);
            let ratio = residual / (fit.sigma()? * (1.0 - leverage).sqrt());
            (leverage < PINNED && ratio.is_finite() && self.options.weights.counts(i))
                .then_some(ratio)
        };
        Ok(rows.column(fit.params().len()).iter().enumerate().map(studentize).collect())
    }
}
