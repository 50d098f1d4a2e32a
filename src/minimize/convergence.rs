//! When the loop stops. No test depends on the units of the data or of a variable.

use std::ops::ControlFlow::{self, Break, Continue};

use super::strategy::{Proposal, Subproblem};
use super::trial::Trial;
use super::{Point, Settings};
use crate::error::Termination;
use crate::noise::NoiseFloor;
use crate::reduce::{LocalModel, Objective, Solved};

/// The Gauss-Newton step's predicted reduction, over the cost, is the square of the cosine between
/// f and J's columns. Below this the point is within 1e-5 standard deviations of stationary.
pub(crate) const ORTHOGONAL: f64 = 1e-10;
/// The relative error that is aimed at in each variable.
pub(crate) const DIGITS: f64 = 1e-9;
/// The cosine that ends a fit with a variable at zero, which has no relative error.
const LEAST_COSINE: f64 = 1e-11;
/// The cost has settled once ten steps leave it unchanged to this share.
pub(crate) const SETTLED: f64 = 1e-9;
/// A descent creeps if this many steps lower the cost by less than this share.
const CREEPING: (usize, f64) = (100, 1e-3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// The Gauss-Newton step has passed this test.
    Converged(Termination),
    /// No step lowers the cost, or many have lowered it little.
    Stalled,
    /// The cost stands still, in a problem whose variables may drift.
    Settled,
    /// By the user's budget or callback, by a gain too small to care for or to reach the target, or
    /// by an undamped step that left the domain.
    Halted(Termination),
}

/// What one descent has seen so far.
pub(crate) struct Progress {
    settings: Settings,
    /// The Gauss-Newton step's predicted reduction at the previous point, and the least at any.
    previous: f64,
    least: f64,
    /// Points since `least` last fell.
    idle: u32,
    /// The reduction that the last step achieved, if that was undamped.
    last_undamped: f64,
    /// Whether the last step was undamped and left each column's norm as it was. On a plateau, each
    /// such step shrinks a column.
    pub is_steady: bool,
    /// Whether a step was predicted exactly, and J has been the same since.
    pub is_linear: bool,
    /// The steps taken, and the cost when they were last a multiple of those in [`CREEPING`].
    steps: usize,
    milestone: f64,
    is_creeping: bool,
    /// The cost after each step, if variables may drift.
    costs: Vec<f64>,
}

impl Progress {
    #[inline]
    pub(super) fn new(cost: f64, settings: Settings) -> Self {
        Self {
            settings,
            previous: 0.0,
            least: f64::INFINITY,
            idle: 0,
            last_undamped: 0.0,
            is_steady: false,
            is_linear: false,
            steps: 0,
            milestone: cost,
            is_creeping: false,
            costs: Vec::new(),
        }
    }

    /// Stops if the Gauss-Newton step is negligible, or if the cost has ceased to fall.
    /// `resolution` is the relative accuracy of J.
    #[inline]
    pub(super) fn test_convergence<O: Objective>(
        &mut self,
        at: &Point<O>,
        subproblem: &Subproblem<O>,
        resolution: f64,
    ) -> ControlFlow<Stop> {
        let relative_step = || {
            let relative = |(d, b): (&f64, &f64)| if *d == 0.0 { 0.0 } else { (d / b).abs() };
            subproblem
                .gauss_newton_step
                .iter()
                .zip(at.variables.iter())
                .map(relative)
                .fold(0.0, f64::max)
        };
        let test = |solved| self.test_step(solved, at.cost, at.noise(), resolution, relative_step);
        match subproblem.gauss_newton.and_then(test) {
            Some(termination) => Break(Stop::Converged(termination)),
            None if self.stays_above(at, subproblem) => {
                Break(Stop::Halted(Termination::SmallDecrease))
            }
            None if self.is_creeping => Break(Stop::Stalled),
            None if has_settled(&self.costs) => Break(Stop::Settled),
            None => Continue(()),
        }
    }

    /// Whether the cost will plainly not come down to the target, if there is one.
    #[inline]
    fn stays_above<O: Objective>(&self, at: &Point<O>, subproblem: &Subproblem<O>) -> bool {
        /// Even a slow descent gains less than a hundred of its predicted reductions.
        const PLAINLY: f64 = 0.01;
        let gap = self.settings.target.map(|target| at.cost - target);
        gap.zip(subproblem.gauss_newton)
            .is_some_and(|(gap, solved)| solved.decrement < PLAINLY * gap)
    }

    /// `relative_step` is the step's largest change in a variable, as a share of that variable.
    #[inline]
    fn test_step(
        &mut self,
        solved: Solved,
        cost: f64,
        noise: NoiseFloor,
        resolution: f64,
        relative_step: impl FnOnce() -> f64,
    ) -> Option<Termination> {
        /// Steps that fail this often to shrink the reduction by the second share are noise.
        const IDLE: (u32, f64) = (4, 0.8);
        /// A reduction is well within an error bound at this share of it.
        const WITHIN: f64 = 0.1;
        let reduction = solved.decrement;
        let previous = std::mem::replace(&mut self.previous, reduction);
        self.idle = if reduction < IDLE.1 * self.least { 0 } else { self.idle + 1 };
        self.least = self.least.min(reduction);

        let is_idle = self.idle >= IDLE.0 && reduction <= WITHIN * noise.resolution(cost);
        if noise.hides(reduction)
            || is_idle
            || (resolution > LEAST_COSINE && reduction <= WITHIN * resolution.powi(2) * cost)
        {
            return Some(Termination::RoundingLevel);
        }
        if reduction > ORTHOGONAL * cost {
            return None;
        }
        // This step is still taken, so the error left is about the next one.
        let size = relative_step();
        let rate = (reduction / previous)
            .sqrt()
            .clamp(least_rate(solved, size * (cost / reduction).sqrt()), 1.0);
        if size * rate <= DIGITS {
            return Some(Termination::SmallStep);
        }
        (reduction <= LEAST_COSINE.powi(2) * cost).then_some(Termination::SmallGradient)
    }

    /// Stops if a step promises nothing, or would exceed the limit of `iterations`.
    #[inline]
    pub(super) fn test_proposal<O: Objective>(
        &self,
        at: &Point<O>,
        proposal: Proposal,
        iterations: usize,
    ) -> ControlFlow<Stop> {
        /// A reduction that even the gradient cannot resolve, as a share of the cost.
        const NOTHING: f64 = 1e-26;
        let is_promising =
            proposal.predicted_reduction > at.noise().0.powi(2).max(NOTHING * at.cost);
        if !is_promising {
            return Break(Stop::Stalled);
        }
        if iterations >= self.settings.max_iterations && !self.is_refinement(proposal) {
            return Break(Stop::Halted(Termination::IterationLimit));
        }
        Continue(())
    }

    /// Whether a step only mends the rounding of the one before.
    #[inline]
    fn is_refinement(&self, proposal: Proposal) -> bool {
        self.is_linear || proposal.predicted_reduction < DIGITS * DIGITS * self.last_undamped
    }

    /// Notes an accepted step. False if it is a refinement, which counts as no iteration.
    #[inline]
    pub(super) fn record<O: Objective>(
        &mut self,
        from: &Point<O>,
        to: &Point<O>,
        trial: &Trial<O>,
    ) -> bool {
        /// The share by which gain ratios and column norms may differ and count as the same.
        const SAME: f64 = 1e-3;
        let (is_refinement, is_undamped) =
            (self.is_refinement(trial.proposal), trial.proposal.is_undamped);
        // A very short step is predicted exactly in any problem.
        let is_exact = is_undamped
            && (trial.gain_ratio - 1.0).abs() < SAME
            && trial.actual_reduction > SAME * SAME * from.cost;
        self.is_linear = (self.is_linear || is_exact) && to.local.has_jacobian_of(&from.local);
        self.is_steady = is_undamped && columns_agree(from, to, SAME);
        self.last_undamped = if is_undamped { trial.actual_reduction } else { 0.0 };
        self.steps += 1;
        if self.settings.may_drift {
            self.costs.push(to.cost);
        } else if self.steps.is_multiple_of(CREEPING.0) {
            self.is_creeping =
                to.cost > (1.0 - CREEPING.1) * std::mem::replace(&mut self.milestone, to.cost);
        }
        !is_refinement
    }

    /// Stops if a step gained less than the user cares for. A short step proves nothing, so where
    /// the Gauss-Newton step is known, that must have promised no more.
    #[inline]
    pub(super) fn test_decrease<O: Objective>(
        &self,
        at: &Point<O>,
        subproblem: &Subproblem<O>,
        trial: &Trial<O>,
    ) -> ControlFlow<Stop> {
        let least = self.settings.least_decrease * at.cost;
        let promises_more = |solved: Solved| solved.decrement >= least && !self.settings.is_rough;
        if trial.actual_reduction.abs() < least
            && !subproblem.gauss_newton.is_some_and(promises_more)
        {
            return Break(Stop::Halted(Termination::SmallDecrease));
        }
        Continue(())
    }
}

/// One step ratio underestimates the linear rate of convergence, so this floors it. Gauss-Newton's
/// rate grows with the variables' relative `uncertainty`, and quasi-Newton steps shrink erratically.
#[inline]
fn least_rate(solved: Solved, uncertainty: f64) -> f64 {
    const RATES: [f64; 2] = [1e-3, 0.03];
    const PER_UNCERTAINTY: f64 = 0.015;
    if solved.second_order {
        RATES[1]
    } else {
        (PER_UNCERTAINTY * uncertainty).clamp(RATES[0], RATES[1])
    }
}

/// Whether the last ten costs agree. They do in a narrow valley too, so the changes must also be
/// dying out, or have been as small for a hundred steps.
#[inline]
fn has_settled(costs: &[f64]) -> bool {
    const DYING: f64 = 0.5;
    let Some(&[first, _, _, _, _, middle, _, _, _, _, last]) = costs.last_chunk() else {
        return false;
    };
    let is_near = |earlier: f64| (earlier - last).abs() <= SETTLED * last;
    let is_lasting = costs.last_chunk::<{ CREEPING.0 }>().is_some_and(|costs| is_near(costs[0]));
    is_near(first) && (middle - last <= DYING * (first - middle) || is_lasting)
}

/// Whether no column's norm differs between two points by more than a share of the larger.
#[inline]
pub(super) fn columns_agree<O: Objective>(one: &Point<O>, other: &Point<O>, share: f64) -> bool {
    let norms = one.local.column_norms().iter().zip(other.local.column_norms());
    norms.fold(true, |agree, (&a, &b)| agree & ((a - b).abs() <= share * if a > b { a } else { b }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::residuals::ROUNDING_RESOLUTION;

    /// The verdicts on a run of steps at a cost of 1, each with its cosine and its relative size.
    fn verdicts<const N: usize>(noise: f64, steps: [(f64, f64); N]) -> [Option<Termination>; N] {
        let mut progress = Progress::new(1.0, Settings::default());
        steps.map(|(cosine, size)| {
            let solved = Solved {
                decrement: cosine * cosine,
                rank_deficient: false,
                rank: 1,
                clear_rank: 1,
                second_order: false,
                is_held_back: false,
            };
            progress.test_step(solved, 1.0, NoiseFloor(noise), ROUNDING_RESOLUTION, || size)
        })
    }

    #[test]
    fn a_small_step_counts_only_with_a_small_cosine_and_a_fast_rate() {
        assert_eq!(verdicts(0.0, [(0.1, 1e-12)]), [None]);
        assert_eq!(
            verdicts(0.0, [(1e-3, 1e-4), (1e-6, 1e-7)]),
            [None, Some(Termination::SmallStep)]
        );
        assert_eq!(verdicts(0.0, [(2e-6, 2e-7), (1e-6, 1e-7)]), [None, None]);
    }

    #[test]
    fn a_variable_at_zero_ends_by_the_cosine() {
        assert_eq!(
            verdicts(0.0, [(1e-9, 1.0), (1e-12, 1.0)]),
            [None, Some(Termination::SmallGradient)]
        );
    }

    #[test]
    fn steps_end_at_the_noise_floor_whether_it_is_declared_or_shown() {
        let floor = Some(Termination::RoundingLevel);
        assert_eq!(verdicts(1e-4, [(1e-3, 1.0), (1e-4, 1.0)]), [None, floor]);
        assert_eq!(verdicts(0.0, [(1e-7, 1e-6); 5]), [None, None, None, None, floor]);
        assert_eq!(verdicts(0.0, [(1e-3, 1e-2); 8]), [None; 8]);
    }

    #[test]
    fn a_cost_that_falls_steadily_has_not_settled() {
        let costs =
            |fall: fn(f64) -> f64| Vec::from_iter((0..20).map(|k| 1.0 + 1e-9 * fall(f64::from(k))));
        assert!(has_settled(&costs(|k| 0.5f64.powf(k))));
        assert!(!has_settled(&costs(|k| -0.05 * k)));
    }
}
