//! Evaluates a proposed step, and compares its reduction with the predicted one.

use super::strategy::{POOR, Proposal, Subproblem};
use super::{Minimizer, Vector};
use crate::linalg::{Size, dot};
use crate::reduce::{LocalModel, Objective, System};

/// What became of a proposal.
pub(crate) struct Trial<O: Objective> {
    pub proposal: Proposal,
    /// The step really taken.
    pub step: Vector<O>,
    pub actual_reduction: f64,
    pub gain_ratio: f64,
}

/// The actual reduction over the predicted. It is never NaN: a step to where the cost is not
/// defined, or one that promised nothing, is as bad as can be.
#[inline]
fn gain_ratio(actual: f64, predicted: f64) -> f64 {
    if predicted > 0.0 && !actual.is_nan() { actual / predicted } else { f64::NEG_INFINITY }
}

impl<O: Objective> Minimizer<'_, '_, O> {
    /// Evaluates the step within the bounds, with the linear variables solved for.
    #[inline]
    pub(super) fn try_step(&mut self, subproblem: &Subproblem<O>, proposal: Proposal) -> Trial<O> {
        let (cost, end) = (self.current.cost, &mut self.trial.variables);
        let shortened =
            self.bounds.advance(&mut self.objective, self.current, &subproblem.step, end);
        let predicted = shortened.unwrap_or(proposal.predicted_reduction);
        self.evaluate_trial();

        let resolution = self.current.noise().resolution(cost);
        let falls_short = |trial: f64| {
            cost - trial < POOR * predicted && predicted.max(trial - cost) > resolution
        };
        if falls_short(self.trial.cost)
            || self.shifts_linear(&self.current.variables, &self.trial.variables)
        {
            self.eliminate(subproblem.frozen, Some((cost, predicted)));
        }
        if proposal.may_correct && shortened.is_none() && falls_short(self.trial.cost) {
            self.correct(subproblem, proposal, falls_short);
        }

        let mut step = self.trial.variables.clone();
        (0..self.objective.size().len()).for_each(|j| step[j] -= self.current.variables[j]);
        let mut actual = cost - self.trial.cost;
        if predicted <= resolution && actual.abs() <= resolution && self.linearize_trial() {
            // Differences of the cost are rounding error long before the variables have all their
            // digits. The trapezoid rule on the gradient is exact for a quadratic.
            actual = -dot(self.current.local.gradient(), &step)
                - dot(self.trial.local.gradient(), &step);
        }
        Trial {
            proposal,
            step,
            actual_reduction: actual,
            gain_ratio: gain_ratio(actual, predicted),
        }
    }

    /// Second-order correction. In a curved valley a straight step ends up the wall, so short steps
    /// from the trial's own model lead back down. The first is that of geodesic acceleration, without
    /// second derivatives.
    #[inline(never)]
    fn correct(
        &mut self,
        subproblem: &Subproblem<O>,
        proposal: Proposal,
        falls_short: impl Fn(f64) -> bool,
    ) {
        /// Corrections converge as Newton's method does, so a few suffice for any weight of the wall.
        const CORRECTIONS: usize = 6;
        /// This many times the curvature along the step damps that direction, and not those across it.
        const DAMPING: f64 = 4.0;
        /// Each correction is at most this share of the step before, or they are not converging.
        const CONTRACTION: f64 = 0.5;
        /// With it, the step must promise this share of its predicted reduction.
        const PROMISE: f64 = 0.5;
        /// It must itself add this share of what is at stake.
        const PART: f64 = 0.3;
        /// A descent that has taken this many steps is crawling along a steep wall, such as a heavy row's.
        /// The model there says nothing of so small a gain, so a correction need only undo the rise.
        const CRAWLING: usize = 30;

        let (size, predicted) = (self.objective.size(), proposal.predicted_reduction);
        let (mut step, mut end) = (size.filled(0.0), size.filled(0.0));
        let mut longest = CONTRACTION * proposal.length;
        let is_steep = self.iterations >= CRAWLING;
        for _ in 0..if is_steep { CORRECTIONS } else { 1 } {
            if !(falls_short(self.trial.cost) && self.linearize_trial()) {
                return;
            }
            let rise = self.trial.cost - self.current.cost;
            let curvature = if is_steep {
                (predicted * rise).max(0.0).sqrt().max(predicted)
            } else {
                predicted
            };
            let damping = DAMPING * curvature / proposal.length.powi(2);
            let system =
                System { held: &[], damping, scale: &subproblem.scale, second_order: false };
            let mut held = size.filled(false);
            subproblem.frozen.inspect(|&j| held[j] = true);
            let Some(solved) =
                self.bounds.solve(&mut self.objective, self.trial, &mut held, system, &mut step)
            else {
                return;
            };
            let length = subproblem.length(&step);
            let shortened = self.bounds.advance(&mut self.objective, self.trial, &step, &mut end);
            let gain = shortened.unwrap_or(solved.decrement + damping * length * length);
            let is_promising = match is_steep {
                true => gain > PART * rise,
                false => gain - rise > PROMISE * predicted && gain > PART * predicted,
            };
            if !(length <= longest && is_promising) {
                return;
            }
            self.evaluate_at(&end);
            longest = CONTRACTION * length;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::gain_ratio;

    #[test]
    fn the_gain_ratio_is_defined_for_every_outcome() {
        assert_eq!((gain_ratio(1.0, 4.0), gain_ratio(-2.0, 4.0)), (0.25, -0.5));
        for (actual, predicted) in
            [(f64::NAN, 1.0), (f64::NEG_INFINITY, 1.0), (1.0, 0.0), (0.0, 0.0), (1.0, f64::NAN)]
        {
            assert_eq!(gain_ratio(actual, predicted), f64::NEG_INFINITY);
        }
    }
}
