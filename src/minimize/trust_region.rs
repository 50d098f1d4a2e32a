//! Moré's strategy: a radius Δ bounds |Dδ|, and each method finds its step within that.

use std::ops::ControlFlow::{self, Break, Continue};

use super::convergence::columns_agree;
use super::strategy::{GOOD, POOR, Proposal, Strategy, Subproblem};
use super::trial::Trial;
use super::{Method, Minimizer, Point, Settings, Stop};
use crate::error::Termination;
use crate::linalg::{Size, dot};
use crate::reduce::{LocalModel, Objective, System};

/// A step may overshoot the radius by this factor, which saves factorisations.
const SLACK: f64 = 1.2;

/// Without a good first step to go by, the radius is this share of a plausible length. Starting
/// small and doubling finds the start's own basin most often.
const CAUTION: f64 = 0.05;

/// Shrinking the radius has not helped if the step still predicts this share of what it did.
const STUCK: f64 = 0.99;

pub(crate) struct TrustRegion {
    method: Method,
    is_cautious: bool,
    /// Infinite until the first step, so that a linear problem ends in one.
    radius: f64,
    /// λ for the present point, which only grows as trials are rejected.
    damping: f64,
    /// Trials rejected in a row.
    rejections: u32,
    /// Whether the model with the learnt second-order term has been predicting better.
    prefers_second_order: bool,
    /// Whether D has entries for the linear variables too, and what the last rejected step predicted.
    damps_linear: bool,
    rejected_reduction: f64,
}

/// The radius after a step of this `length`. `rejections` counts those in a row, with this one.
#[inline]
fn next_radius(
    radius: f64,
    length: f64,
    is_undamped: bool,
    gain_ratio: f64,
    rejections: u32,
) -> f64 {
    /// From this rejection in a row on, the radius is taken to be wrong by orders of magnitude,
    /// and each cuts it by a further factor of ten.
    const PATIENCE: u32 = 2;
    if rejections == 0 && gain_ratio > POOR {
        let grown = 2.0 * length;
        return if gain_ratio > GOOD || is_undamped {
            grown
        } else {
            length.max(radius.min(grown))
        };
    }
    // The minimum of the parabola through the cost and its slope at 0, and the cost at the trial.
    let share = (2.0 - gain_ratio.min(0.0)).recip().max(POOR);
    share * length * 0.1f64.powi(rejections.saturating_sub(PATIENCE) as i32)
}

impl<O: Objective> Strategy<O> for TrustRegion {
    #[inline]
    fn new(objective: &mut O, Settings { method, is_cautious, .. }: Settings) -> Self {
        objective.forget();
        Self {
            method,
            is_cautious,
            radius: f64::INFINITY,
            damping: 0.0,
            rejections: 0,
            prefers_second_order: false,
            damps_linear: method != Method::LevenbergMarquardt,
            rejected_reduction: f64::INFINITY,
        }
    }

    /// D is the running maximum of each column's norm. It is zero for a linear variable, which
    /// Levenberg-Marquardt then never damps (Kaufman's form of variable projection).
    #[inline(always)]
    fn prepare(&mut self, at: &mut Minimizer<O>, subproblem: &mut Subproblem<O>) {
        let undamped = if self.damps_linear { &[] } else { at.linear };
        for j in (0..at.objective.size().len()).filter(|&j| undamped.get(j) != Some(&true)) {
            subproblem.scale[j] = subproblem.scale[j].max(at.current.local.column_norms()[j]);
        }
        if self.is_cautious && self.radius == f64::INFINITY {
            self.radius = CAUTION * plausible_length(subproblem, at.current);
        }
        self.damping = 0.0;
        subproblem.solve_undamped(at, self.prefers_second_order);
    }

    #[inline]
    fn propose(
        &mut self,
        at: &mut Minimizer<O>,
        subproblem: &mut Subproblem<O>,
    ) -> ControlFlow<Stop, Proposal> {
        /// So many rejections cut the radius by the whole range of an `f64`. More can follow only
        /// where the step's length has itself overflowed or underflowed.
        const REJECTIONS: u32 = 40;
        let Some(gauss_newton) = subproblem.gauss_newton.filter(|_| self.rejections < REJECTIONS)
        else {
            return Break(Stop::Stalled);
        };
        let (full, mut length) =
            (gauss_newton.decrement, subproblem.length(&subproblem.gauss_newton_step));
        let is_undamped = length <= SLACK * self.radius || self.method == Method::PureGaussNewton;
        let predicted_reduction = match self.method {
            Method::PureGaussNewton if self.rejections > 0 => {
                return Break(Stop::Halted(Termination::Diverged));
            }
            _ if is_undamped => shorten(subproblem, 1.0, full),
            Method::LevenbergMarquardt => {
                self.fit_damping(at, subproblem, gauss_newton.second_order)?
            }
            Method::Dogleg => self.dogleg(at, subproblem, gauss_newton.second_order),
            Method::GaussNewton | Method::PureGaussNewton => {
                shorten(subproblem, self.radius / length, full)
            }
        };
        if !is_undamped {
            length = subproblem.length(&subproblem.step);
        }
        let is_bold =
            self.radius == f64::INFINITY && length > plausible_length(subproblem, at.current);
        let may_correct = self.method == Method::LevenbergMarquardt && !is_bold;
        Continue(Proposal { predicted_reduction, length, is_undamped, is_bold, may_correct })
    }

    #[inline]
    fn accepts(&self, at: &mut Minimizer<O>, trial: &Trial<O>) -> bool {
        /// A bold step must have this gain ratio, and change no column's norm by more than this share.
        const GAIN: f64 = 0.5;
        const CHANGE: f64 = 0.9;
        if self.method == Method::PureGaussNewton {
            return at.linearize_trial();
        }
        // A bold step may cross a pole and still lower the cost, so it must also look linear.
        trial.is_acceptable(at)
            && (!trial.proposal.is_bold
                || (trial.gain_ratio > GAIN && columns_agree(at.current, at.trial, CHANGE)))
    }

    #[inline]
    fn update(
        &mut self,
        at: &mut Minimizer<O>,
        subproblem: &mut Subproblem<O>,
        trial: &Trial<O>,
        is_accepted: bool,
    ) {
        let Proposal { mut length, is_undamped, predicted_reduction, .. } = trial.proposal;
        let before = std::mem::replace(
            &mut self.rejected_reduction,
            if is_accepted { f64::INFINITY } else { predicted_reduction },
        );
        if !is_accepted
            && !self.damps_linear
            && (length == 0.0 || predicted_reduction > STUCK * before)
        {
            // Under a loss the cost is not quadratic in the linear variables, so their step can fail.
            self.damps_linear = true;
            self.prepare(at, subproblem);
            length = subproblem.length(&subproblem.step);
        }
        self.rejections = if is_accepted { 0 } else { self.rejections + 1 };
        let caution = if self.radius == f64::INFINITY { CAUTION } else { 1.0 };
        self.radius =
            next_radius(self.radius, length, is_undamped, trial.gain_ratio, self.rejections);
        if self.radius < length {
            self.radius = self.radius.min(caution * plausible_length(subproblem, at.current));
        }
        let was_preferred = self.prefers_second_order;
        self.choose_model(at, trial, is_accepted);
        if was_preferred && !self.prefers_second_order && !is_accepted {
            self.prepare(at, subproblem);
        }
    }
}

/// A length of step that needs no evidence: that of the variables, or of the residuals.
#[inline]
fn plausible_length<O: Objective>(subproblem: &Subproblem<O>, at: &Point<O>) -> f64 {
    subproblem.length(&at.variables).max(at.cost.sqrt())
}

/// Takes a share of the Gauss-Newton step, which predicts `full`, and returns what that predicts.
#[inline]
fn shorten<O: Objective>(subproblem: &mut Subproblem<O>, share: f64, full: f64) -> f64 {
    let entries = subproblem.step.iter_mut().zip(subproblem.gauss_newton_step.iter());
    entries.for_each(|(step, full)| *step = share * full);
    share * (2.0 - share) * full
}

impl TrustRegion {
    /// Raises λ until the step fits the radius, and returns its predicted reduction. 1/|Dδ| is
    /// concave in λ, so Newton's method on it (Hebden) comes from below and needs no bracket.
    #[inline(never)]
    fn fit_damping<O: Objective>(
        &mut self,
        at: &mut Minimizer<O>,
        subproblem: &mut Subproblem<O>,
        second_order: bool,
    ) -> ControlFlow<Stop, f64> {
        /// Two or three solves are the rule. These suffice to cross the whole range of an `f64`.
        const SOLVES: usize = 60;
        /// λ grows by at least this share, and by the second factor where Newton's step overflows.
        const GROWTH: [f64; 2] = [0.1, 1e30];
        const LEAST: f64 = 1e-300;

        if self.damping == 0.0 {
            shorten(subproblem, 1.0, 0.0);
        }
        let mut length = subproblem.length(&subproblem.step);
        for _ in 0..SOLVES {
            let Subproblem { scale, held, step, .. } = subproblem;
            let mut direction = at.objective.size().filled(0.0);
            for j in (0..direction.len()).filter(|&j| !held[j]) {
                direction[j] = scale[j] * (scale[j] * step[j] / length);
            }
            let increase = (length / self.radius - 1.0)
                / at.objective.inverse_form(&at.current.local, &direction);
            self.damping = match length.is_finite() && increase >= LEAST {
                true => self.damping + increase.max(GROWTH[0] * self.damping),
                false => GROWTH[1] * self.damping.max(LEAST),
            };
            let system = System { held, damping: self.damping, scale, second_order };
            let Some(solved) = at.objective.solve(&mut at.current.local, system, step) else {
                continue;
            };
            length = subproblem.length(&subproblem.step);
            if length <= SLACK * self.radius {
                return Continue(solved.decrement + self.damping * length * length);
            }
        }
        Break(Stop::Stalled)
    }

    /// Powell's step, and its predicted reduction.
    #[inline(never)]
    fn dogleg<O: Objective>(
        &self,
        at: &mut Minimizer<O>,
        subproblem: &mut Subproblem<O>,
        second_order: bool,
    ) -> f64 {
        let (size, local) = (at.objective.size(), &at.current.local);
        let (n, gradient) = (size.len(), local.gradient());
        let mut predict = |step: &[f64]| {
            let extra = at.objective.second_order_form(step).filter(|_| second_order);
            at.objective.reduction(local, step) - extra.unwrap_or(0.0)
        };

        // Steepest descent in the scaled variables, to the radius or to the minimum along it.
        let (mut cauchy, scale) = (size.filled(0.0), &subproblem.scale);
        for j in (0..n).filter(|&j| !subproblem.held[j] && scale[j] > 0.0) {
            cauchy[j] = -gradient[j] / scale[j] / scale[j];
        }
        let slope = -dot(gradient, &cauchy);
        let to_minimum = slope / (2.0 * slope - predict(&cauchy)).max(0.0);
        let share = to_minimum.min(self.radius / subproblem.length(&cauchy));
        cauchy.iter_mut().for_each(|entry| *entry *= share);

        // From there towards the Gauss-Newton step, as far as the radius allows.
        let mut leg = subproblem.gauss_newton_step.clone();
        (0..n).for_each(|j| leg[j] -= cauchy[j]);
        let length = subproblem.length(&leg);
        let along: f64 =
            (0..n).map(|j| (scale[j] * cauchy[j]) * (scale[j] * leg[j] / length)).sum();
        let room = (self.radius.powi(2) - subproblem.length(&cauchy).powi(2)).max(0.0);
        let share = ((along * along + room).sqrt() - along) / length;
        (0..n).for_each(|j| subproblem.step[j] = cauchy[j] + share * leg[j]);
        predict(&subproblem.step)
    }

    /// Gauss-Newton converges only linearly where the residuals are large. There, as in NL2SOL, a
    /// second-order term is learnt, and used while it predicts better.
    #[inline]
    fn choose_model<O: Objective>(
        &mut self,
        at: &mut Minimizer<O>,
        trial: &Trial<O>,
        is_accepted: bool,
    ) {
        /// Learning begins once the gain ratio, and so the linear rate, is this far from 1.
        const MISPREDICTED: f64 = 0.02;
        /// The term shrinks with the residuals, so a fall by this share of the cost outdates it.
        const OUTDATING: f64 = 0.1;

        let may_learn = matches!(self.method, Method::LevenbergMarquardt | Method::Dogleg);
        let is_needed = self.prefers_second_order
            || (is_accepted && (trial.gain_ratio - 1.0).abs() > MISPREDICTED);
        if !(may_learn && is_needed) {
            return;
        }
        if trial.actual_reduction > OUTDATING * at.current.cost {
            at.objective.forget();
            self.prefers_second_order = false;
        } else if let Some(term) = at.objective.second_order_form(&trial.step) {
            let miss =
                at.objective.reduction(&at.current.local, &trial.step) - trial.actual_reduction;
            self.prefers_second_order = (miss - term).abs() <= miss.abs();
            if is_accepted {
                at.objective.learn(&at.current.local, &at.trial.local, &trial.step);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::next_radius;

    #[test]
    fn the_radius_follows_the_gain_ratio() {
        let after = |gain_ratio, rejections| next_radius(1.1, 1.0, false, gain_ratio, rejections);
        assert_eq!([after(0.9, 0), after(0.5, 0), after(0.1, 0)], [2.0, 1.1, 0.5]);
        // The parabola 1 - 2t + 3t² has the gain ratio -1 at t = 1, and its minimum at 1/3.
        assert_eq!(after(-1.0, 1), 1.0 / 3.0);
        assert_eq!(after(f64::NEG_INFINITY, 1), 0.25);
        assert_eq!(after(0.9, 1), 0.5, "a rejected step shrinks it, however much it gained");
        assert!(after(f64::NEG_INFINITY, 8) < 1e-6);
    }
}
