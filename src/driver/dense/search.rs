//! When a dense fit's minimum is suspect, and the search for another.

use super::{Curve, DenseFit, Parameters};
use crate::descent::{DenseDescent, DenseSolver};
use crate::driver::{Formulation, Lead};
use crate::error::Error;
use crate::linalg::Short;
use crate::minimize::Budget;
use crate::noise::{Stage, Weights, normal_deviation};
use crate::residuals::Detail;
use crate::search::{self, Explorer, Landscape, Sample, Structure};

/// The most rows that a search looks at.
const SAMPLE_ROWS: usize = 2048;
/// On a sample, a minimum within this factor of the lowest may be the lower on all rows.
const CLOSE_CALL: f64 = 1.1;
/// Minima whose costs differ by less than this share are taken for the same.
const SAME: f64 = 1e-6;

impl DenseFit<'_> {
    /// A function may be dear, so bounds alone do not invite a search of one that has converged.
    #[inline]
    pub(super) fn invites_search(&self) -> bool {
        self.data.curve.is_some() || !self.parameters.ranges.0.is_empty()
    }

    /// Whether a curve, at a point of this `cost`, leaves residuals that are plainly not noise.
    #[inline]
    pub(crate) fn misses_signal(&mut self, params: &[f64], cost: f64, stage: Stage) -> bool {
        /// Below this share of y's spread, residuals are rounding error, which has patterns.
        const EXACT: f64 = 1e-22;
        /// Fitted to pure noise, a model explains up to about this many variances, and the second
        /// for each parameter.
        const BY_CHANCE: [f64; 2] = [10.0, 4.0];
        let (Some(curve), Some(total)) = (self.data.curve, self.observations.total()) else {
            return false;
        };
        let count = self.space().free.len();
        let variance = cost / self.observations.rows.saturating_sub(count).max(1) as f64;
        if cost <= EXACT * total {
            return false;
        } else if total - cost < (BY_CHANCE[0] + BY_CHANCE[1] * count as f64) * variance {
            return true;
        }
        let (weights, clip) = (self.weights, self.loss(stage).map(|robust| robust.scale));
        if let Weights::Correlated(_) = weights {
            let whitened =
                self.rows_at(params, Detail::Values).map(|rows| weights.applied_to(rows));
            return !whitened.is_ok_and(|rows| {
                search::is_noise(&rows, &Weights::Equal, &curve.predictors(), clip)
            });
        }
        let residuals = self.evaluator.at(&self.parameters.space, params, Detail::Values);
        !residuals.is_ok_and(|rows| search::is_noise(rows, weights, &curve.predictors(), clip))
    }

    /// The typical difference between the weighted y of neighbouring rows.
    pub(super) fn noise_of_neighbours(&self) -> Option<f64> {
        const ROWS: usize = 512;
        let (curve, y) = self.data.curve.zip(self.data.response)?;
        let sample = Sample::new(&curve.predictors(), y, self.weights, ROWS, 1);
        let (x, y) = (sample.predictors.first()?, &sample.response);
        let mut rows = Vec::from_iter(0..y.len());
        rows.sort_by(|&a, &b| x[a].total_cmp(&x[b]));
        let difference = |pair: &[usize]| {
            (y[pair[1]] - y[pair[0]]).abs() * sample.weights.of_row(pair[0]).sqrt()
        };
        let mut differences: Vec<f64> =
            rows.windows(2).map(difference).filter(|&size| size > 0.0).collect();
        (!differences.is_empty()).then(|| normal_deviation(&mut differences))
    }

    /// For each parameter, whether it is free and nonlinear.
    fn searched(&self) -> Vec<bool> {
        let mut searched = vec![false; self.space().values.len()];
        self.space().nonlinear(&self.linear).for_each(|j| searched[j] = true);
        searched
    }

    /// Searches a sample of these rows of a curve. Returns the minima found, the best first, and a
    /// point at which the cost was undefined, if there was one.
    pub(crate) fn explore_rows(
        &self,
        curve: &dyn Curve,
        (x, y, weights): (&[&[f64]], &[f64], &Weights),
        known: Option<&[f64]>,
        stage: Stage,
        budget: &mut Budget,
    ) -> (Vec<DenseDescent>, Short<f64>) {
        let mut sample = Sample::new(x, y, weights, SAMPLE_ROWS, 1);
        sample.thinning =
            sample.thinning.max(self.observations.rows as f64 / sample.response.len() as f64);
        let x: Vec<&[f64]> = sample.predictors.iter().map(Vec::as_slice).collect();
        let ((graph, output), evaluator) =
            (curve.graph(), &mut *curve.evaluator_on(&x, &sample.response));
        let solver = DenseSolver {
            space: self.space(),
            linear: &self.linear,
            response_norm: self.observations.response_norm(),
        };
        let mut landscape =
            Landscape::new(evaluator, &sample.weights, self.loss(stage), solver, budget);
        let mut guide = Structure::new(graph, output, &sample, self.searched());
        Explorer::new(&mut landscape, &mut guide, &self.parameters.ranges).explore(known)
    }

    pub(super) fn explore(
        &mut self,
        known: Option<&[f64]>,
        stage: Stage,
        budget: &mut Budget,
    ) -> Result<Vec<Lead>, Error> {
        let (minima, undefined) = match self.data.curve.zip(self.data.response) {
            Some((curve, y)) => self.explore_rows(
                curve,
                (&curve.predictors(), y, self.weights),
                known,
                stage,
                budget,
            ),
            None => {
                let (loss, Parameters { space, ranges, .. }) = (self.loss(stage), &self.parameters);
                let solver = DenseSolver { space, linear: &self.linear, response_norm: None };
                let mut landscape =
                    Landscape::new(&mut *self.evaluator, self.weights, loss, solver, budget);
                Explorer::new(&mut landscape, &mut (), ranges).explore(known)
            }
        };
        self.evaluator.take_fault().map_or(Ok(()), Err)?;
        let Some(lowest) = minima.first().map(|first| first.cost) else {
            // The driver finds this point undefined, and says in which row.
            let params = if undefined.is_empty() { self.start() } else { undefined };
            return Ok(vec![Lead { params, iterations: 0, is_close_call: false }]);
        };
        let (mut leads, mut previous) = (Vec::new(), f64::NEG_INFINITY);
        for DenseDescent { params, cost, verdict, iterations, .. } in minima {
            let is_new = cost - std::mem::replace(&mut previous, cost) > SAME * cost;
            // A loss's scale in the search is only a generous guess, which may reverse any order.
            let is_close_call = is_new
                && (self.loss(stage).is_some()
                    || (cost < CLOSE_CALL * lowest && self.observations.rows > SAMPLE_ROWS));
            if leads.is_empty() || verdict.is_minimum() {
                leads.push(Lead { params, iterations, is_close_call });
            }
        }
        Ok(leads)
    }

    /// Undoes a jump to a mirror image or an exchange of two terms, which solving for the linear
    /// parameters makes easy.
    #[inline]
    pub(super) fn undo_jump(
        &mut self,
        minimum: &DenseDescent,
        budget: &mut Budget,
    ) -> Option<Short<f64>> {
        let space = &self.parameters.space;
        if !(self.linear.contains(&true)
            && search::may_have_jumped(
                &space.values,
                &minimum.params,
                space.nonlinear(&self.linear),
            ))
        {
            return None;
        }
        let (graph, output) = self.data.curve?.graph();
        let terms = graph.companions(output, &self.searched());
        let solver = DenseSolver { space, linear: &self.linear, response_norm: None };
        let mut landscape =
            Landscape::new(&mut *self.evaluator, self.weights, None, solver, budget);
        search::twin_like_start(&mut landscape, minimum, &terms, self.data.remote.is_some())
    }
}
