//! The covariance of a fit with shared parameters, and of one of its data sets.

use std::sync::Arc;

use super::covariance::{Covariance, is_determined, scaled};
use super::{Basis, Fit};
use crate::linalg::norm;
use crate::parameters::Names;
use crate::reduce::shared::{ArrowQr, Layout};

#[derive(Debug)]
pub(crate) struct SharedCovariance {
    pub layout: Arc<Layout>,
    pub factor: ArrowQr,
    /// For each variable, its parameter, and its column's norm. That is infinite if it is held.
    pub columns: Vec<(usize, f64)>,
    pub resolution: f64,
}

impl SharedCovariance {
    /// The loadings of a gradient, on scaled columns, that is zero outside these sets.
    fn loadings_within(
        &self,
        sets: std::ops::Range<usize>,
        shared: &mut [f64],
        own: &[f64],
    ) -> Option<Vec<f64>> {
        let length = norm(shared).hypot(norm(own));
        let (loadings, outside) = self.factor.forward_substitute(&self.layout, sets, shared, own);
        is_determined(length, norm(&loadings), outside, self.resolution).then_some(loadings)
    }
}

impl Covariance for SharedCovariance {
    fn rank(&self) -> usize {
        self.factor.rank_at(0.0)
    }

    fn loadings(&self, gradient: &dyn Fn(usize) -> f64) -> Option<Vec<f64>> {
        let mut gradient: Vec<f64> =
            self.columns.iter().map(|&(j, norm)| scaled(gradient(j), norm)).collect();
        let (shared, own) = gradient.split_at_mut(self.layout.shared);
        self.loadings_within(0..self.layout.sets.len(), shared, own)
    }

    /// Each parameter meets one set at most, so this is linear in the sets.
    fn unit_errors(&self, count: usize) -> Option<Vec<Option<f64>>> {
        let mut errors = vec![None; count];
        let sets =
            self.layout.sets.iter().enumerate().map(|(s, set)| (s..s + 1, set.variables.clone()));
        for (sets, variables) in [(0..0, 0..self.layout.shared)].into_iter().chain(sets) {
            for variable in variables.clone() {
                let (parameter, column) = self.columns[variable];
                let unit = |v: usize| scaled(f64::from(v == variable), column);
                let own = Vec::from_iter(variables.clone().filter(|_| !sets.is_empty()).map(unit));
                let shared = &mut Vec::from_iter((0..self.layout.shared).map(unit));
                errors[parameter] = self
                    .loadings_within(sets.clone(), shared, &own)
                    .map(|loadings| norm(&loadings));
            }
        }
        Some(errors)
    }
}

/// The covariance of some parameters of a larger fit.
#[derive(Debug)]
struct Marginal {
    whole: Arc<dyn Covariance>,
    parameters: Vec<usize>,
    unit_errors: Vec<Option<f64>>,
}

impl Covariance for Marginal {
    fn rank(&self) -> usize {
        self.whole.rank()
    }

    fn loadings(&self, gradient: &dyn Fn(usize) -> f64) -> Option<Vec<f64>> {
        self.whole
            .loadings(&|j| self.parameters.iter().position(|&own| own == j).map_or(0.0, gradient))
    }

    fn unit_errors(&self, _: usize) -> Option<Vec<Option<f64>>> {
        Some(self.unit_errors.clone())
    }
}

impl Fit {
    /// The same fit, showing only these parameters.
    pub(crate) fn marginal(&self, parameters: &[usize], names: Names) -> Self {
        let whole = self.uncertainty();
        let unit_errors = parameters.iter().map(|&j| whole.unit_errors[j]).collect();
        let marginal = Marginal {
            whole: whole.covariance.clone(),
            parameters: parameters.to_vec(),
            unit_errors,
        };
        let params = parameters.iter().map(|&j| self.params()[j]).collect();
        let statuses = parameters.iter().map(|&j| self.statuses()[j]).collect();
        let basis = Basis::Given(Arc::new(marginal));
        Self {
            params,
            names,
            statuses,
            basis,
            uncertainty: Default::default(),
            is_joint: false,
            variance: self.variance.clone(),
            ..*self
        }
    }
}
