//! What the loop asks of a way to choose steps.

use std::ops::ControlFlow;

use super::trial::Trial;
use super::{Minimizer, Settings, Stop, Vector};
use crate::linalg::{Size, norm};
use crate::reduce::{Objective, Solved, System};
use crate::simd::SAFE_SQUARES;

/// A step is accepted if it achieves this share of its predicted reduction, as in MINPACK.
const ACCEPTABLE: f64 = 1e-4;
/// The gain ratios below which the model has predicted poorly, and above which it has done well.
pub(super) const POOR: f64 = 0.25;
pub(super) const GOOD: f64 = 0.75;

pub(crate) trait Strategy<O: Objective> {
    fn new(objective: &mut O, settings: Settings) -> Self;

    /// Sets the subproblem up at a new point.
    fn prepare(&mut self, at: &mut Minimizer<O>, subproblem: &mut Subproblem<O>);

    /// Writes the next step to try into the subproblem.
    fn propose(
        &mut self,
        at: &mut Minimizer<O>,
        subproblem: &mut Subproblem<O>,
    ) -> ControlFlow<Stop, Proposal>;

    #[inline]
    fn accepts(&self, at: &mut Minimizer<O>, trial: &Trial<O>) -> bool {
        trial.is_acceptable(at)
    }

    /// Adapts the radius or the damping to how well the model predicted the trial.
    fn update(
        &mut self,
        at: &mut Minimizer<O>,
        subproblem: &mut Subproblem<O>,
        trial: &Trial<O>,
        is_accepted: bool,
    );
}

impl<O: Objective> Trial<O> {
    /// Whether the cost fell enough, to a point from which the descent can go on.
    #[inline]
    pub(super) fn is_acceptable(&self, at: &mut Minimizer<O>) -> bool {
        self.gain_ratio > ACCEPTABLE && at.linearize_trial()
    }
}

/// A proposed step, before bounds are applied.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Proposal {
    pub predicted_reduction: f64,
    /// |Dδ|
    pub length: f64,
    pub is_undamped: bool,
    /// Whether it is a first step that is longer than is plausible.
    pub is_bold: bool,
    /// Whether a trial that falls short may get a second-order correction.
    pub may_correct: bool,
}

/// The problem of choosing a step at the current point.
pub(crate) struct Subproblem<O: Objective> {
    /// D, from the norms of J's columns, so that no step depends on units.
    pub(super) scale: Vector<O>,
    pub(super) frozen: Option<usize>,
    /// The variables that do not move: the frozen one, and those that press on a bound.
    pub held: Vector<O, bool>,
    /// The undamped step, if it is known, and what its solve showed.
    pub gauss_newton_step: Vector<O>,
    pub gauss_newton: Option<Solved>,
    /// The largest size that each variable has had.
    pub extent: Vector<O>,
    /// The step to try.
    pub(super) step: Vector<O>,
}

impl<O: Objective> Subproblem<O> {
    #[inline]
    pub(super) fn new(size: O::Size, frozen: Option<usize>) -> Self {
        let zeros = || size.filled(0.0);
        let held = size.filled(false);
        Self {
            scale: zeros(),
            frozen,
            held,
            gauss_newton_step: zeros(),
            gauss_newton: None,
            step: zeros(),
            extent: zeros(),
        }
    }

    /// Moves on to a new point.
    #[inline]
    pub(super) fn track_extent(&mut self, variables: &[f64]) {
        self.extent
            .iter_mut()
            .zip(variables)
            .for_each(|(extent, value)| *extent = extent.max(value.abs()));
    }

    /// Holds the frozen variable alone.
    #[inline]
    pub(super) fn release(&mut self) {
        (0..self.held.len()).for_each(|j| self.held[j] = self.frozen == Some(j));
    }

    /// Finds the undamped step, and the variables that the bounds hold.
    #[inline]
    pub(crate) fn solve_undamped(&mut self, at: &mut Minimizer<O>, second_order: bool) {
        self.release();
        let system = System { second_order, ..System::undamped(&[]) };
        let step = &mut self.gauss_newton_step;
        self.gauss_newton =
            at.bounds.solve(&mut at.objective, at.current, &mut self.held, system, step);
        if let Some(solved) = self.gauss_newton.filter(|solved| !solved.second_order) {
            at.peak_rank = at.peak_rank.max(solved.clear_rank);
        }
    }

    /// |Dδ|
    #[inline]
    pub(super) fn length(&self, step: &[f64]) -> f64 {
        let scaled = || self.scale.iter().zip(step).map(|(scale, entry)| scale * entry);
        let square: f64 = scaled().map(|entry| entry * entry).sum();
        if SAFE_SQUARES.contains(&square) {
            square.sqrt()
        } else {
            norm(&scaled().collect::<Vec<f64>>())
        }
    }
}
