//! The residuals and their derivatives, for users to look at.

use nalgebra::DMatrix;

use super::job::Job;
use super::{Kind, Options, Setup, Supplier};
use crate::error::Error;
use crate::local::dense::dot;
use crate::local::{Detail, InMemory, Plan, Rows, Stored, Summary};
use crate::statistics::Fit;

/// A job with a column for each parameter, fixed or not.
fn open<'a>(
    kind: &'a dyn Supplier,
    options: &'a Options,
    params: &[f64],
) -> Result<Job<'a, 'a>, Error> {
    Error::check_count("parameters", params.len(), kind.parameter_count())?;
    let mut job = Job::new(kind, options, None)?;
    if job.shape.remote.is_some() {
        return Err(Error::option("chunks", "rows can be looked at only one chunk at a time"));
    }
    job.plan.free = (0..params.len()).collect();
    Ok(job)
}

/// The weighted rows at a point.
fn evaluate(
    kind: &dyn Supplier,
    options: &Options,
    params: &[f64],
    detail: Detail,
) -> Result<Stored, Error> {
    let mut job = open(kind, options, params)?;
    let rows = Stored::collect(job.source.at(&job.plan, params, detail)?);
    options.weights.check(rows.len())?;
    let mut rows = options.weights.applied_to(rows);
    if job.shape.response.is_some() {
        // Inside, a model's residual is the model minus y, which spares each derivative a sign.
        rows.entries_mut().iter_mut().for_each(|entry| *entry = 0.0 - *entry);
    }
    Ok(rows)
}

impl<K: Kind> Setup<'_, K> {
    /// The bounds and values that the options give.
    pub(crate) fn plan(&self) -> Result<Plan, Error> {
        Job::new(&self.kind, &self.options, None).map(|job| job.plan)
    }

    /// The weighted sums of products of [J f] at a point.
    pub(crate) fn products(&self, params: &[f64]) -> Result<Summary, Error> {
        let mut job = open(&self.kind, &self.options, params)?;
        let rows = job.source.at(&job.plan, params, Detail::Repaired)?;
        job.weights.check(rows.len())?;
        Ok(InMemory::products(rows, job.weights))
    }

    /// Checks the data, as `solve` would.
    pub(crate) fn check(&self) -> Result<(), Error> {
        Job::new(&self.kind, &self.options, None)?.observe()?;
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
        let rows = evaluate(&self.kind, &self.options, fit.params(), Detail::Repaired)?;
        let studentize = |(i, residual): (usize, &f64)| {
            let leverage = fit.spread_along(|j| rows.column(j)[i])?.powi(2);
            let ratio = residual / (fit.sigma()? * (1.0 - leverage).sqrt());
            (leverage < 1.0 - 1e-10 && ratio.is_finite() && self.options.weights.counts(i))
                .then_some(ratio)
        };
        Ok(rows.column(fit.params().len()).iter().enumerate().map(studentize).collect())
    }
}
