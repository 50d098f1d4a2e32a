//! The loop itself.

use super::step::{Proposal, Region};
use super::stopping::{Ending, Progress, columns_agree, cost_resolution, rounding_error};
use super::{Iteration, Method, Observer, Solver, Vector};
use crate::error::Termination;
use crate::local::dense::dot;
use crate::local::{LocalModel, Objective, Size, System};

/// A step is accepted if it achieves this share of its predicted reduction.
const ACCEPTABLE: f64 = 1e-4;

/// What became of a proposal.
struct Trial<O: Objective> {
    /// The step really taken.
    step: Vector<O>,
    actual: f64,
    gain_ratio: f64,
}

impl<O: Objective> Solver<'_, O> {
    /// Descends from the current point in at most `budget` steps, with one parameter `frozen`.
    pub(super) fn descend(
        &mut self,
        frozen: Option<usize>,
        budget: usize,
        mut observer: Observer,
    ) -> Ending {
        let mut region = Region::<O>::new(&self.objective, self.settings.method);
        let start = self.current.params.clone();
        let mut progress = Progress::new(&start, self.current.cost);
        let last_evaluation =
            self.evaluations.saturating_add(budget.saturating_mul(8)).saturating_add(100);
        let last_iteration = self.iterations.saturating_add(budget);
        // The fall achieved by the previous step, if that was undamped.
        let mut last_full_fall = 0.0;
        let mut is_linear = false;
        let mut is_new = true;
        self.objective.forget();

        loop {
            let noise = rounding_error(&self.current);
            if is_new {
                region.centre(
                    &mut self.objective,
                    &mut self.current,
                    self.bounds,
                    self.linear,
                    frozen,
                );
            }
            self.was_regular |= frozen.is_none()
                && region.full.is_some_and(|full| !full.rank_deficient)
                && !region.held.contains(&true);
            if self.settings.is_cautious && self.iterations == 0 && region.rejections == 0 {
                region.start_small(&self.current);
            }
            let proposal = region.propose(&mut self.objective, &mut self.current, self.bounds);
            if let Some(full) = region.full.filter(|_| is_new)
                && let Some(termination) =
                    progress.test(&self.current, &region.full_step, full, noise)
            {
                return self.finish(&mut region, &progress, frozen, Some(termination), is_linear);
            }
            let least = (noise * noise).max(1e-26 * self.current.cost);
            let is_worth_trying =
                |proposal: &Proposal| proposal.reduction > least && !progress.is_creeping();
            let Some(proposal) = proposal.filter(is_worth_trying) else {
                let passed = progress.test_stalled(&self.current, &region);
                return self.finish(&mut region, &progress, frozen, passed, is_linear);
            };
            // A step that only mends the rounding of the one before is not a new iteration.
            let refines = is_linear || proposal.reduction < 1e-18 * last_full_fall;
            if (self.iterations >= last_iteration && !refines)
                || self.evaluations >= last_evaluation
            {
                return Ending::Final(Termination::IterationLimit);
            }
            if self.settings.is_late() {
                return Ending::Final(Termination::TimeLimit);
            }

            let trial = self.try_step(&region, proposal, frozen, noise);
            let is_pure = self.settings.method == Method::PureGaussNewton;
            let mut accepted = (trial.gain_ratio > ACCEPTABLE || is_pure) && self.linearize_trial();
            if accepted && !is_pure && region.is_bold(&self.current, proposal) {
                accepted = trial.gain_ratio > 0.5 && columns_agree(&self.current, &self.trial, 0.9);
            }
            if is_pure && !accepted {
                return Ending::Final(Termination::Diverged);
            }
            let gain_ratio = trial.gain_ratio;
            region.adapt(&self.current, proposal, gain_ratio, accepted);
            is_new = self.choose_model(&mut region, &trial, accepted) || accepted;
            if !accepted {
                continue;
            }

            let is_exact = proposal.is_full
                && (gain_ratio - 1.0).abs() < 1e-3
                && trial.actual > 1e-6 * self.current.cost;
            is_linear =
                (is_linear || is_exact) && self.trial.local.has_jacobian_of(&self.current.local);
            progress.note_step(&self.current, &self.trial, proposal.is_full);
            last_full_fall = if proposal.is_full { trial.actual } else { 0.0 };
            let is_slight = self.is_slight(&region, &trial);
            self.accept_trial();
            if !refines {
                self.iterations += 1;
                if observer.as_mut().is_some_and(|observe| observe(&self.iteration()).is_break()) {
                    return Ending::Final(Termination::Cancelled);
                }
            }
            if is_slight {
                return Ending::Final(Termination::SmallDecrease);
            }
        }
    }

    /// Whether a step gained less than the user cares for. A short step proves nothing, so where
    /// the undamped one is known, that must promise no more.
    #[inline]
    fn is_slight(&self, region: &Region<O>, trial: &Trial<O>) -> bool {
        let least = self.settings.least_decrease * self.current.cost;
        let is_strict = O::CHEAP_SOLVES && self.settings.probes;
        trial.actual.abs() < least
            && !(is_strict && region.full.is_some_and(|full| full.slope >= least))
    }

    fn iteration(&self) -> Iteration<'_> {
        Iteration {
            iterations: self.iterations,
            evaluations: self.evaluations,
            params: &self.current.params,
            cost: self.current.cost,
        }
    }

    /// Evaluates the proposed step, within the bounds and with the linear parameters solved for.
    #[inline]
    fn try_step(
        &mut self,
        region: &Region<O>,
        proposal: Proposal,
        frozen: Option<usize>,
        noise: f64,
    ) -> Trial<O> {
        let cost = self.current.cost;
        let shortened = self.bounds.advance(
            &self.objective,
            &self.current,
            &region.step,
            &mut self.trial.params,
        );
        let predicted = shortened.unwrap_or(proposal.reduction);
        self.evaluate_trial();
        // Differences of the cost are rounding error long before the parameters have all digits.
        let resolution = cost_resolution(cost, noise);
        let falls_short = |trial: f64| cost - trial < 0.25 * predicted && predicted > resolution;
        if falls_short(self.trial.cost)
            || self.shifts_linear(&self.current.params, &self.trial.params)
        {
            self.eliminate(frozen, cost, predicted);
        }

        let may_bend = O::CHEAP_SOLVES
            && self.settings.method == Method::LevenbergMarquardt
            && shortened.is_none()
            && !region.is_bold(&self.current, proposal);
        if may_bend && falls_short(self.trial.cost) {
            self.bend(region, proposal, frozen);
        }

        let mut step = self.trial.params.clone();
        (0..self.objective.size().len()).for_each(|j| step[j] -= self.current.params[j]);
        let mut actual = cost - self.trial.cost;
        if predicted <= resolution && actual.abs() <= resolution && self.linearize_trial() {
            // The trapezoid rule on the gradient is exact for a quadratic, and its error shrinks
            // with the step.
            actual = -dot(self.current.local.gradient(), &step)
                - dot(self.trial.local.gradient(), &step);
        }
        let gain_ratio = if predicted > 0.0 && !actual.is_nan() {
            actual / predicted
        } else {
            f64::NEG_INFINITY
        };
        Trial { step, actual, gain_ratio }
    }

    /// In a curved valley a straight step ends up the wall. This adds a short step back down, from
    /// the model at the trial point: the correction of geodesic acceleration, with no second
    /// derivatives.
    #[inline(never)]
    fn bend(&mut self, region: &Region<O>, proposal: Proposal, frozen: Option<usize>) {
        if !self.linearize_trial() {
            return;
        }
        let size = self.objective.size();
        let (mut held, mut step, mut end) =
            (size.filled(false), size.filled(0.0), size.filled(0.0));
        frozen.inspect(|&j| held[j] = true);
        // This damps the valley's own direction, and leaves the stiffer ones across it free.
        let damping = 4.0 * proposal.reduction / proposal.length.powi(2);
        let system = System { held: &[], damping, scale: &region.scale, second_order: false };
        let Some(solution) =
            self.bounds.solve(&mut self.objective, &mut self.trial, &mut held, system, &mut step)
        else {
            return;
        };
        let length = region.length(&step);
        let gain = self
            .bounds
            .advance(&self.objective, &self.trial, &step, &mut end)
            .unwrap_or(solution.slope + damping * length * length);
        let expected = self.current.cost - (self.trial.cost - gain);
        if length <= 0.5 * proposal.length
            && expected > 0.5 * proposal.reduction
            && gain > 0.3 * proposal.reduction
        {
            self.trial.params.copy_from_slice(&end);
            self.evaluate_trial();
        }
    }

    /// Gauss-Newton converges only linearly where the residuals are large. There, as in NL2SOL, a
    /// second-order term is learnt, and used while it predicts better. Returns whether the choice
    /// changed.
    #[inline]
    fn choose_model(&mut self, region: &mut Region<O>, trial: &Trial<O>, accepted: bool) -> bool {
        let may_learn = matches!(self.settings.method, Method::LevenbergMarquardt | Method::Dogleg);
        let was_preferred = region.prefers_second_order;
        let is_mispredicted = (trial.gain_ratio - 1.0).abs() > 0.02;
        if !(O::CHEAP_SOLVES && may_learn && (was_preferred || (accepted && is_mispredicted))) {
            return false;
        }
        if trial.actual > 0.1 * self.current.cost {
            // The term shrinks with the residuals, so what was learnt is out of date.
            self.objective.forget();
            region.prefers_second_order = false;
            return was_preferred;
        }
        let miss = self.objective.reduction(&self.current.local, &trial.step) - trial.actual;
        let correction = self.objective.second_order_form(&trial.step);
        region.prefers_second_order = (miss - correction).abs() <= miss.abs();
        if accepted {
            self.objective.learn(&self.current.local, &self.trial.local, &trial.step);
        }
        was_preferred && !region.prefers_second_order
    }

    /// Takes the last, negligible step without evaluating it, and says how the descent ended.
    #[inline]
    fn finish(
        &mut self,
        region: &mut Region<O>,
        progress: &Progress,
        frozen: Option<usize>,
        mut passed: Option<Termination>,
        is_linear: bool,
    ) -> Ending {
        let last_step = region.full_step.clone();
        let reduction = region.full.map_or(f64::NAN, |full| full.slope);
        if region.uses_second_order() {
            // The learnt term may hide that J is singular here, or may just be too large.
            region.prefers_second_order = false;
            region.centre(&mut self.objective, &mut self.current, self.bounds, self.linear, frozen);
            passed = passed.filter(|_| {
                region.full.is_some_and(|full| full.slope <= 1e-10 * self.current.cost)
            });
        }
        let ending = progress.conclude(
            &self.current,
            region,
            passed,
            is_linear && self.objective.has_exact_jacobian(),
        );
        let is_safe = match ending {
            Ending::Final(Termination::SmallStep) => true,
            // Beside large residuals, an ill-conditioned line may still lack digits here.
            Ending::Final(Termination::SmallGradient) => is_linear,
            _ => false,
        };
        if O::CHEAP_SOLVES && is_safe {
            for (j, value) in self.current.params.iter_mut().enumerate() {
                *value = self.bounds.clamp(j, *value + last_step[j]);
            }
            self.current.cost -= reduction;
        }
        ending
    }
}
