//! The residuals and their derivatives, for users to look at.

use nalgebra::DMatrix;

use super::job::Job;
use super::{Kind, Options, Setup};
use crate::error::Error;
use crate::local::dense::dot;
use crate::local::{Detail, InMemory, Plan, Rows, Stored, Summary};
use crate::statistics::Fit;

/// The weighted rows at a point, with a column for each parameter, fixed or not.
fn evaluate(
    kind: &dyn Kind,
    options: &Options,
    params: &[f64],
    detail: Detail,
) -> Result<Stored, Error> {
    let mut job = Job::new(kind, options, None)?;
    if job.shape.remote.is_some() {
        return Err(Error::option("chunks", "rows can be looked at only one chunk at a time"));
    }
    Error::check_count("parameters", params.len(), job.plan.values.len())?;
    job.plan = Plan { free: (0..params.len()).collect(), ..job.plan };
    let rows = Stored::collect(job.source.at(&job.plan, params, detail)?);
    options.weights.check(rows.len())?;
    let mut rows = options.weights.applied_to(rows);
    if job.shape.response.is_some() {
        // Inside, a model's residual is the model minus y, which spares each derivative a sign.
        rows.entries_mut().iter_mut().for_each(|entry| *entry = 0.0 - *entry);
    }
    Ok(rows)
}

#[expect(private_bounds, reason = "the kinds are the crate's own")]
impl<K: Kind> Setup<'_, K> {
    /// The bounds and values that the options give.
    pub(crate) fn plan(&self) -> Result<Plan, Error> {
        Job::new(&self.kind, &self.options, None).map(|job| job.plan)
    }

    /// The weighted sums of products of [J f] at zero.
    pub(crate) fn products(&self, plan: &Plan) -> Result<Summary, Error> {
        let mut job = Job::new(&self.kind, &self.options, None)?;
        job.observe()?;
        self.kind.diagnose()?;
        let rows = job.source.at(plan, &vec![0.0; plan.values.len()], Detail::Jacobian)?;
        Ok(InMemory::products(rows, &self.options.weights))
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
        let rows = evaluate(&self.kind, &self.options, params, Detail::Repaired)?;
        let f = rows.column(params.len());
        Ok((0..params.len()).map(|j| 2.0 * dot(rows.column(j), f)).collect())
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
