//! Variable projection: the linear variables are solved for at a trial point.
//!
//! The trial's own model already tells what that would gain. So the second pass is made only where
//! it changes the verdict on the step, or the Jacobian that the next step will use.

use super::{Minimizer, SETTLED, Vector};
use crate::linalg::Size;
use crate::reduce::{LocalModel, Objective, System};

/// The other columns of J scale with the linear variables, so a larger change leaves them stale.
const STALE: f64 = 0.4;
/// A gain of this share of the step's predicted reduction can change the verdict on it.
const DECISIVE: f64 = 0.2;
/// With several terms, the first projection is skipped unless it cuts the cost by this share: it
/// can zero the amplitude of a misplaced peak, which is then lost.
const FIRST_GAIN: f64 = 0.75;
/// A value that shrinks by this factor is mostly the rounding error of the cancellation.
const CANCELLED: f64 = 1e-7;
/// A gain is real at this many times what the noise floor hides.
const CLEARLY: f64 = 4.0;
/// One round is exact, but for bounds, a robust loss, or a start that is wrong by many digits.
const ROUNDS: usize = 4;

impl<O: Objective> Minimizer<'_, '_, O> {
    /// Whether some linear variable differs much between the two points.
    #[inline]
    pub(super) fn shifts_linear(&self, from: &[f64], to: &[f64]) -> bool {
        let shifts = |j: usize| (to[j] - from[j]).abs() > STALE * from[j].abs();
        (0..self.linear.len()).any(|j| self.linear[j] && shifts(j))
    }

    /// Writes the trial point with its linear variables solved for, and returns the fall in cost.
    #[inline]
    fn best_linear(&mut self, frozen: Option<usize>, end: &mut [f64]) -> Option<f64> {
        if !self.linearize_trial() {
            return None;
        }
        let size = self.objective.size();
        let (mut held, mut step) = (size.filled(true), size.filled(0.0));
        (0..size.len()).for_each(|j| held[j] = !self.linear[j] || frozen == Some(j));
        let solved = self.bounds.solve(
            &mut self.objective,
            self.trial,
            &mut held,
            System::undamped(&[]),
            &mut step,
        )?;
        Some(
            self.bounds
                .advance(&mut self.objective, self.trial, &step, end)
                .unwrap_or(solved.decrement),
        )
    }

    /// Whether the start's own amplitudes stay, although solving for them would `gain` this much.
    fn keeps_amplitudes(&self, gain: f64) -> bool {
        self.linear.iter().filter(|&&linear| linear).count() > 1
            && gain < FIRST_GAIN * self.trial.cost
            && !self.trial.local.column_norms().contains(&0.0)
    }

    /// Improves the trial point. If a `step` led to it, that has the cost to beat and the predicted
    /// reduction.
    pub(super) fn eliminate(&mut self, frozen: Option<usize>, step: Option<(f64, f64)>) {
        if self.linear.is_empty() {
            return;
        }
        let (to_beat, predicted) = step.unwrap_or((f64::INFINITY, f64::INFINITY));
        let mut end: Vector<O> = self.objective.size().filled(0.0);
        for _ in 0..ROUNDS {
            let Some(gain) = self.best_linear(frozen, &mut end) else { return };
            if step.is_none() && frozen.is_none() && self.keeps_amplitudes(gain) {
                return;
            }
            let cost = self.trial.cost;
            let matters =
                gain > DECISIVE * predicted || self.shifts_linear(&self.trial.variables, &end);
            let could_win = cost - gain < to_beat + SETTLED * cost;
            let is_real =
                gain > CANCELLED * CANCELLED * cost && !self.trial.noise().hides(gain / CLEARLY);
            if !(matters && could_win && is_real) {
                return;
            }
            let mut is_exact = self.bounds.is_open();
            for (j, (value, &new)) in self.trial.variables.iter_mut().zip(end.iter()).enumerate() {
                // From zero the next round is exact.
                let is_cancelled = new.abs() < CANCELLED * value.abs();
                *value = if is_cancelled { self.bounds.clamp(j, 0.0) } else { new };
                is_exact &= !is_cancelled;
            }
            self.evaluate_trial();
            if is_exact {
                return;
            }
        }
    }

    /// Solves for the linear ones of `variables` in a single pass, and returns the cost that the
    /// model predicts there.
    pub(crate) fn project(&mut self, variables: &mut [f64]) -> f64 {
        self.evaluate_at(variables);
        let gain =
            if self.linear.is_empty() { Some(0.0) } else { self.best_linear(None, variables) };
        gain.map_or(f64::NAN, |gain| self.trial.cost - gain)
    }
}
