//! What fits that are built on other fits need of a [`Setup`].

use super::job::Job;
use super::options::{Options, SearchMode};
use super::{Kind, Setup};
use crate::error::Error;
use crate::local::{Plan, Weights};
use crate::solver::Settings;
use crate::statistics::{Names, Observations};

/// A setup's options, checked against its data.
pub(crate) struct Checked<'a> {
    pub names: Names,
    pub plan: Plan,
    pub settings: Settings,
    pub observations: Observations,
    pub absolute_sigma: bool,
    pub is_robust: bool,
    /// Whether searching is forbidden.
    pub is_local: bool,
    weights: &'a Weights<'a>,
}

impl Checked<'_> {
    /// A parameter's bounds, which are equal if it is fixed.
    pub(crate) fn limits(&self, parameter: usize) -> [f64; 2] {
        match self.plan.free.binary_search(&parameter) {
            Ok(_) => [self.plan.lower[parameter], self.plan.upper[parameter]],
            Err(_) => [self.plan.values[parameter]; 2],
        }
    }

    /// The user's start, completed from `fallback`.
    pub(crate) fn start_or(&self, fallback: &[f64]) -> Vec<f64> {
        let pairs = self.plan.values.iter().zip(fallback);
        pairs.map(|(&given, &other)| if given.is_nan() { other } else { given }).collect()
    }

    /// What each row's residual is multiplied by.
    pub(crate) fn row_factors(&self) -> Result<Vec<f64>, Error> {
        match self.weights {
            Weights::Equal => Ok(vec![1.0; self.observations.rows]),
            Weights::Sigma(sigma) => Ok(sigma.iter().map(|sigma| sigma.recip()).collect()),
            Weights::Precision(weights) => Ok(weights.iter().map(|weight| weight.sqrt()).collect()),
            Weights::Correlated(_) => Err(Error::option(
                "covariance",
                "shared parameters and errors in x need independent rows; give sigma or weights",
            )),
        }
    }
}

impl<'a, K: Kind> Setup<'a, K> {
    /// Checks all but that the rows are enough for the parameters.
    pub(crate) fn checked(&self) -> Result<Checked<'_>, Error> {
        let mut job = Job::new(&self.kind, &self.options, None)?;
        let plan = job.plan.clone();
        job.plan.free.clear();
        job.observe()?;
        Ok(Checked {
            names: job.names,
            plan,
            settings: job.settings,
            observations: job.observations,
            absolute_sigma: self.options.absolute_sigma,
            is_robust: self.options.loss.is_some(),
            is_local: self.options.search == SearchMode::Never,
            weights: &self.options.weights,
        })
    }

    /// The same options for other data, and perhaps other weights.
    pub(crate) fn vary<'b, L>(&self, kind: L, weights: Option<Weights<'b>>) -> Setup<'b, L>
    where
        'a: 'b,
    {
        let mut options: Options<'b> = self.options.clone();
        options.weights = weights.unwrap_or(options.weights);
        Setup { kind, options }
    }

    /// Descends from `params` alone, whatever starts were given before.
    pub(crate) fn restart(self, params: &[f64]) -> Self {
        let start = |setup: Self, (j, &value): (usize, &f64)| setup.start_at(j, value);
        params.iter().enumerate().fold(self.local(), start)
    }
}
