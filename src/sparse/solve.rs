//! From a graph to its solution: the checks, and the result.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use super::descent::Descent;
use super::graph::invalid_entry;
use super::uncertainty::Uncertainty;
use super::variables::Variables;
use super::{Graph, Solution, limits};
use crate::error::{BestPoint, Error};
use crate::local::Robust;
use crate::local::sparse::{NormalEquations, Pulls};
use crate::solver::{Iteration, Observer, Settings};
use crate::statistics::{Effort, Fit, Observations, Status, Variance};

impl Graph {
    /// Minimises the sum of squares of all residuals. `Ok` means that a local minimum was reached,
    /// apart from any blocks that are [adrift](Solution::blocks_adrift).
    ///
    /// # Errors
    ///
    /// [`Error::NotConverged`], with the best point reached, or an error that names the bad input.
    pub fn solve(&self) -> Result<Solution, Error> {
        self.run(None)
    }

    /// Solves, showing each accepted step to a callback, which may cancel. A block's values are
    /// `step.params[block.range()]`.
    pub fn solve_with(
        &self,
        mut callback: impl FnMut(&Iteration) -> ControlFlow<()>,
    ) -> Result<Solution, Error> {
        self.run(Some(&mut callback))
    }

    fn run(&self, observer: Observer) -> Result<Solution, Error> {
        let deadline = self.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        let settings = Settings { deadline: deadline.or(self.settings.deadline), ..self.settings };
        self.check()?;
        let variables = Variables::new(self);
        let Descent { params, rss, initial_rss, effort, held, adrift, equations } =
            self.descend(&variables, settings, observer)?;
        let Effort { termination, iterations, evaluations } = effort;
        if !termination.is_converged() {
            let names = self.names.all(params.len());
            let best = BestPoint { names, params, rss, iterations, evaluations, termination };
            return Err(Error::NotConverged(Box::new(best)));
        }

        let variance = self.variance(&equations, &params);
        let (statuses, linear_solver) = (self.statuses(&params), equations.solver());
        let curvature = equations.into_curvature(held);
        let uncertainty = Arc::new(Uncertainty::new(variables, params.clone(), curvature, adrift));
        let observations =
            Observations { rows: self.rows(), is_weighted: false, log_weights: 0.0, total: None };
        let mut fit =
            Fit::of_sparse(params, statuses, rss, effort, observations, uncertainty.clone());
        (fit.names, fit.variance) = (self.names.clone(), variance);
        Ok(Solution { fit, graph: self.id, initial_rss, linear_solver, uncertainty })
    }

    fn rows(&self) -> usize {
        self.kinds.iter().map(|kind| kind.instances().len() * kind.outputs.len()).sum()
    }

    fn check(&self) -> Result<(), Error> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        if self.rows() == 0 {
            return Err(Error::NoData);
        }
        Settings::check_decrease(self.settings.least_decrease)?;
        limits::PARAMETERS.check(self.start.len())?;
        limits::RESIDUALS.check(self.rows())?;
        for kind in &self.kinds {
            limits::WIDTH.check(kind.widths.iter().sum())?;
            kind.loss.map(|robust| Robust::check_scale(robust.scale)).transpose()?;
        }
        if let Some(parameter) = self.start.iter().position(|value| !value.is_finite()) {
            let reason = format!("its start is {}, which is not finite", self.start[parameter]);
            return Err(self.invalid(parameter, reason));
        }
        for (&parameter, &[low, high]) in &self.bounds {
            let start = self.start[parameter];
            if low.partial_cmp(&high).is_none_or(|order| order.is_gt()) {
                let reason = format!("every value is outside its bounds, {low:?} to {high:?}");
                return Err(self.invalid(parameter, reason));
            }
            if !(low..=high).contains(&start) {
                let reason =
                    format!("its start, {start:?}, is outside its bounds, {low:?} to {high:?}");
                return Err(self.invalid(parameter, reason));
            }
        }
        Ok(())
    }

    fn invalid(&self, parameter: usize, reason: String) -> Error {
        let block = self.blocks.partition_point(|block| block.start as usize <= parameter) - 1;
        let entry = parameter - self.blocks[block].start as usize;
        invalid_entry(block, entry, reason)
    }

    /// The undetermined are told from the estimated later, if anybody asks.
    fn statuses(&self, params: &[f64]) -> Vec<Status> {
        let mut statuses = vec![Status::Estimated; params.len()];
        for (&parameter, &[low, high]) in &self.bounds {
            if params[parameter] == low || params[parameter] == high {
                statuses[parameter] = if low == high { Status::Fixed } else { Status::AtBound };
            }
        }
        for block in self.blocks.iter().filter(|block| block.fixed) {
            statuses[block.start as usize..][..block.size as usize].fill(Status::Fixed);
        }
        statuses
    }

    /// Under a loss this is Huber's estimate, with each instance's slopes averaged over its
    /// residuals. The matrix that it scales is reweighted, so an outlier adds no certainty.
    fn variance(&self, equations: &NormalEquations, params: &[f64]) -> Variance {
        match self.kinds.iter().find_map(|kind| kind.loss) {
            _ if self.absolute_sigma => Variance::Absolute,
            None => Variance::Residual,
            Some(robust) => {
                let Pulls { rows, squares, weights, slopes, slope_squares } =
                    equations.pulls(params);
                let mean_slope = slopes / rows;
                let slope_variance = (slope_squares / rows - mean_slope.powi(2)).max(0.0);
                Variance::Robust {
                    robust,
                    pull: squares * weights / rows,
                    mean_slope,
                    slope_variance,
                }
            }
        }
    }
}
