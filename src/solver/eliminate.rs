//! Variable projection: the linear parameters are solved for at each trial point.
//!
//! The trial's own model already tells what that would gain. So the second pass is made only where
//! it changes the verdict on the step, or the Jacobian that the next step will use.

use super::stopping::rounding_error;
use super::{Solver, Vector};
use crate::local::{LocalModel, Objective, Size, System};

/// The other columns of J scale with the linear parameters, so a larger change leaves them stale.
const STALE: f64 = 0.4;

impl<O: Objective> Solver<'_, O> {
    /// Whether some linear parameter differs much between the two points.
    #[inline]
    pub(super) fn shifts_linear(&self, from: &[f64], to: &[f64]) -> bool {
        let shifts = |j: usize| (to[j] - from[j]).abs() > STALE * from[j].abs();
        (0..self.linear.len()).any(|j| self.linear[j] && shifts(j))
    }

    /// Writes the trial point with its linear parameters solved for, and returns the fall in cost.
    #[inline]
    fn best_linear(&mut self, frozen: Option<usize>, end: &mut [f64]) -> Option<f64> {
        if !self.linearize_trial() {
            return None;
        }
        let size = self.objective.size();
        let mut held = size.filled(true);
        (0..size.len()).for_each(|j| held[j] = !self.linear[j] || frozen == Some(j));
        let mut step = size.filled(0.0);
        let system = System { held: &[], damping: 0.0, scale: &[], second_order: false };
        let solution = self.bounds.solve(
            &mut self.objective,
            &mut self.trial,
            &mut held,
            system,
            &mut step,
        )?;
        Some(
            self.bounds.advance(&self.objective, &self.trial, &step, end).unwrap_or(solution.slope),
        )
    }

    /// Whether the start's linear values should stay, although solving for them would `gain` this
    /// much. Fair amplitudes say which term is meant for which feature. Solved for, that of a
    /// slightly misplaced peak would vanish, and the peak be lost.
    fn trusts_start(&self, gain: f64) -> bool {
        let has_rivals = self.linear.iter().filter(|&&linear| linear).count() > 1;
        has_rivals
            && gain < 0.75 * self.trial.cost
            && !self.trial.local.column_norms().contains(&0.0)
    }

    /// Improves the trial point, unless it cannot get below `to_beat` anyway. `expected` is the
    /// reduction that was predicted for the step to it.
    pub(super) fn eliminate(&mut self, frozen: Option<usize>, to_beat: f64, expected: f64) {
        if self.linear.is_empty() {
            return;
        }
        let mut end: Vector<O> = self.objective.size().filled(0.0);
        // One round is exact, but for bounds, a robust loss, or a start wrong by many digits.
        for _ in 0..4 {
            let Some(gain) = self.best_linear(frozen, &mut end) else {
                return;
            };
            let cost = self.trial.cost;
            let matters = gain > 0.2 * expected || self.shifts_linear(&self.trial.params, &end);
            let is_start = to_beat == f64::INFINITY && frozen.is_none();
            if is_start && self.trusts_start(gain) {
                return;
            }
            let could_win = cost - gain < to_beat + 1e-9 * cost;
            let is_real = || gain > 1e-14 * cost && gain.sqrt() > 4.0 * rounding_error(&self.trial);
            if !(matters && could_win && is_real()) {
                return;
            }
            let mut is_exact = self.bounds.is_open();
            for (j, (value, &new)) in self.trial.params.iter_mut().zip(end.iter()).enumerate() {
                // What is left of such a cancellation is mostly rounding error. From zero the
                // next round is exact.
                let cancelled = new.abs() < 1e-7 * value.abs();
                *value = if cancelled { self.bounds.clamp(j, 0.0) } else { new };
                is_exact &= !cancelled;
            }
            self.evaluate_trial();
            if is_exact {
                return;
            }
        }
    }

    /// Solves for the linear parameters of `params` in a single pass, and returns the cost that
    /// the model predicts there.
    pub(crate) fn project(&mut self, params: &mut [f64]) -> f64 {
        self.trial.params.copy_from_slice(params);
        self.evaluate_trial();
        let gain = if self.linear.is_empty() { Some(0.0) } else { self.best_linear(None, params) };
        gain.map_or(f64::NAN, |gain| self.trial.cost - gain)
    }
}
