//! The loop: Algorithm 7.1 of Moré, "The Levenberg-Marquardt algorithm: implementation and theory"
//! (1978). A [`Strategy`] turns the quadratic model into a step; the loop tries that step, and
//! accepts or rejects it.

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use super::convergence::{Progress, Stop};
use super::strategy::{Strategy, Subproblem};
use super::{Iteration, Minimizer, Settings};
use crate::error::Termination;
use crate::reduce::Objective;

/// Why a descent stopped, and what it knew of its last point.
pub(crate) struct End<O: Objective> {
    pub stop: Stop,
    pub subproblem: Subproblem<O>,
    pub progress: Progress,
}

impl<O: Objective> Minimizer<'_, '_, O> {
    /// Descends from the current point, and leaves the last accepted one there.
    #[inline]
    pub(crate) fn descend<S: Strategy<O>>(&mut self, settings: Settings) -> End<O> {
        let mut strategy = S::new(&mut self.objective, settings);
        let mut subproblem = Subproblem::new(self.objective.size(), settings.frozen);
        let mut progress = Progress::new(self.current.cost, settings);
        let Break(stop) = self.iterate(&mut strategy, &mut subproblem, &mut progress, settings);
        End { stop, subproblem, progress }
    }

    fn iterate(
        &mut self,
        strategy: &mut impl Strategy<O>,
        subproblem: &mut Subproblem<O>,
        progress: &mut Progress,
        settings: Settings,
    ) -> ControlFlow<Stop, Infallible> {
        // Each `?` leaves the loop with the reason to stop.
        loop {
            // Update the scaling D, and find the Gauss-Newton step. Stop if that is negligible.
            subproblem.track_extent(&self.current.variables);
            strategy.prepare(self, subproblem);
            progress.test_convergence(self.current, subproblem, self.objective.resolution())?;

            // Try ever shorter steps, until one achieves enough of its predicted reduction.
            let outcome = loop {
                // Find the step p for which |Dp| is within the radius Δ.
                let proposal = strategy.propose(self, subproblem)?;
                progress.test_proposal(self.current, proposal, self.iterations)?;
                self.budget.check().map_break(Stop::Halted)?;

                // Evaluate x + p, within the bounds and improved where that is cheap, for ρ.
                let outcome = self.try_step(subproblem, proposal);
                let is_accepted = strategy.accepts(self, &outcome);
                // Widen or narrow Δ by ρ.
                strategy.update(self, subproblem, &outcome, is_accepted);
                if is_accepted {
                    break outcome;
                }
            };

            // Move to x + p. A step that only mends the rounding of the last is no new iteration.
            let is_new_iteration = progress.record(self.current, self.trial, &outcome);
            self.accept_trial();
            if is_new_iteration {
                self.iterations += 1;
                self.report(settings).map_break(Stop::Halted)?;
            }
            // Stop early if the user asked for that, with `stop_at_decrease`.
            progress.test_decrease(self.current, subproblem, &outcome)?;
        }
    }

    /// Shows the current point to the user's callback, which may cancel.
    #[inline]
    pub(crate) fn report(&mut self, settings: Settings) -> ControlFlow<Termination> {
        if !(settings.is_observed && self.budget.is_observed()) {
            return Continue(());
        }
        let params = &self.objective.parameters(&self.current.variables, &self.current.local);
        let evaluations = self.budget.evaluations - self.earlier_evaluations;
        self.budget.show(&Iteration {
            iterations: self.iterations,
            evaluations,
            params,
            cost: self.current.cost,
        })
    }
}
