//! Carries the inverse of JᵀJ over from the variables of a step to the blocks' own values.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use nalgebra::DMatrix;

use super::variables::Variables;
use crate::error::Error;
use crate::linalg::dot;
use crate::reduce::sparse::{Curvature, Inverse, Lists};
use crate::statistics::Covariance;

pub(super) struct GraphCovariance {
    variables: Arc<Variables>,
    params: Vec<f64>,
    curvature: Arc<Curvature>,
    /// The variables that have no estimate, since they have no effect or are still moving. In order.
    idle: Vec<usize>,
    /// Factorised when first needed. Solving with it takes scratch memory, hence the lock.
    /// None of that uses threads: one that waited here for them could be handed a task that does too.
    inverse: OnceLock<Result<Mutex<Inverse>, Error>>,
    /// The inverse's diagonal blocks. One pass finds them all, so a loop over blocks is linear.
    marginals: OnceLock<Lists<f64>>,
}

impl fmt::Debug for GraphCovariance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphCovariance").finish_non_exhaustive()
    }
}

impl GraphCovariance {
    pub(super) fn new(
        variables: Arc<Variables>,
        params: Vec<f64>,
        curvature: Curvature,
        idle: Vec<usize>,
    ) -> Self {
        Self {
            variables,
            params,
            curvature: Arc::new(curvature),
            idle,
            inverse: OnceLock::new(),
            marginals: OnceLock::new(),
        }
    }

    fn is_idle(&self, variable: usize) -> bool {
        self.idle.binary_search(&variable).is_ok()
    }

    fn inverse(&self) -> Result<MutexGuard<'_, Inverse>, Error> {
        let inverse =
            self.inverse.get_or_init(|| Inverse::new(self.curvature.clone()).map(Mutex::new));
        let inverse = inverse.as_ref().map_err(Clone::clone)?;
        Ok(inverse.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The covariance of these blocks' steps at unit variance, with NaN where there is none.
    pub(super) fn covariance(&self, blocks: &[usize]) -> Result<DMatrix<f64>, Error> {
        let mut inverse = self.inverse()?;
        let variables: Vec<Option<usize>> = (blocks.iter())
            .flat_map(|&block| self.variables.of_block(block))
            .map(|variable| variable.filter(|&v| inverse.is_estimated(v) && !self.is_idle(v)))
            .collect();
        let mut covariance = DMatrix::from_element(variables.len(), variables.len(), f64::NAN);
        let estimated = || variables.iter().enumerate().filter_map(|(i, &v)| Some((i, v?)));
        if let &[block] = blocks
            && let Some(free) = self.variables.places[block].free
        {
            let own = &self.marginals.get_or_init(|| inverse.diagonal_blocks())[free as usize];
            for (j, _) in estimated() {
                for (i, _) in estimated().filter(|&(i, _)| i >= j) {
                    let entry = own[j * variables.len() + i];
                    (covariance[(i, j)], covariance[(j, i)]) = (entry, entry);
                }
            }
            return Ok(covariance);
        }
        for (j, column) in estimated() {
            let column = inverse.column(column);
            for (i, row) in estimated().filter(|&(i, _)| i >= j) {
                (covariance[(i, j)], covariance[(j, i)]) = (column(row), column(row));
            }
        }
        Ok(covariance)
    }
}

impl Covariance for GraphCovariance {
    fn rank(&self) -> usize {
        self.curvature.free() - self.inverse().map_or(0, |inverse| inverse.nullity())
    }

    fn unit_errors(&self, count: usize) -> Option<Vec<Option<f64>>> {
        let inverse = self.inverse().ok()?;
        let blocks = self.marginals.get_or_init(|| inverse.diagonal_blocks());
        let mut errors = vec![None; count];
        self.variables.each_slope(&self.params, |parameter, free, slopes| {
            let first = self.variables.starts[free] as usize;
            let columns = blocks[free].chunks(slopes.len()).zip(slopes).filter(|(_, s)| **s != 0.0);
            let variance: f64 = columns.map(|(column, slope)| slope * dot(column, slopes)).sum();
            let is_determined = inverse.determines((first..).zip(slopes.iter().copied()))
                && !(first..).zip(slopes).any(|(v, &slope)| slope != 0.0 && self.is_idle(v));
            errors[parameter] = is_determined.then(|| variance.max(0.0).sqrt());
        });
        Some(errors)
    }

    fn loadings(&self, gradient: &dyn Fn(usize) -> f64) -> Option<Vec<f64>> {
        let places = self.variables.places.iter().filter(|place| !place.used && !place.fixed);
        if places.flat_map(|place| place.parameters()).any(|parameter| gradient(parameter) != 0.0) {
            return None;
        }
        let mut along = vec![0.0; self.variables.count()];
        self.variables.each_slope(&self.params, |parameter, free, slopes| {
            let (own, factor) =
                (&mut along[self.variables.starts[free] as usize..], gradient(parameter));
            own.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += factor * slope);
        });
        let mut inverse = self.inverse().ok()?;
        inverse.determines(along.iter().copied().enumerate()).then(|| inverse.loadings(&along))
    }
}
