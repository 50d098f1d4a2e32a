//! Nielsen's strategy: the damping λ is updated directly, so each trial takes one factorisation.
//! That suits large sparse problems, where factorising is most of the work.

use std::ops::ControlFlow::{self, Break, Continue};

use super::strategy::{GOOD, Proposal, Strategy, Subproblem};
use super::trial::Trial;
use super::{Minimizer, ORTHOGONAL, Settings, Stop};
use crate::linalg::Size;
use crate::reduce::sparse::RIDGE;
use crate::reduce::{LocalModel, Objective, Solved, System};

/// A step that fails with no more than the first damping is tried again with the second, which is
/// enough to be felt.
const SLIGHT: f64 = 1e-10;
const FELT: f64 = 1e-7;
/// The first is lost in rounding when it is added to the diagonal, and the second leaves no step.
const RANGE: std::ops::Range<f64> = 1e-17..1e32;
/// D decays by this factor at each step, or shrinking columns stay overdamped.
const SCALE_DECAY: f64 = 0.5;

pub(crate) struct DirectDamping {
    damping: f64,
    /// Trials rejected in a row.
    rejections: u32,
    /// The solve that the subproblem's step comes from.
    solved: Option<Solved>,
}

/// Nielsen's rule. `rejections` counts those in a row, with this one.
fn next_damping(damping: f64, gain_ratio: f64, rejections: u32) -> f64 {
    match rejections {
        0 => damping * (1.0 - (2.0 * gain_ratio - 1.0).powi(3)).max(1.0 / 3.0),
        _ if damping <= SLIGHT => FELT,
        _ => damping * 2f64.powi(rejections as i32),
    }
}

impl DirectDamping {
    /// Solves at the present damping, or at a higher one if the matrix cannot be factorised. A
    /// damping of no more than the ridge counts as none.
    fn solve<O: Objective>(&mut self, at: &mut Minimizer<O>, subproblem: &mut Subproblem<O>) {
        const AFTER_FAILURE: f64 = 100.0;
        self.solved = None;
        while self.solved.is_none() && self.damping < RANGE.end {
            let Subproblem { scale, held, step, .. } = subproblem;
            if self.damping <= RIDGE {
                // Beside its old scale, a column that has vanished would pass for converged.
                scale.copy_from_slice(at.current.local.column_norms());
            }
            let system = System { held: &[], damping: self.damping, scale, second_order: false };
            self.solved = at.bounds.solve(&mut at.objective, at.current, held, system, step);
            if self.solved.is_none() {
                self.damping = AFTER_FAILURE * self.damping.max(RANGE.start);
            }
        }
    }
}

impl<O: Objective> Strategy<O> for DirectDamping {
    fn new(_: &mut O, settings: Settings) -> Self {
        Self { damping: settings.first_damping, rejections: 0, solved: None }
    }

    fn prepare(&mut self, at: &mut Minimizer<O>, subproblem: &mut Subproblem<O>) {
        for j in 0..at.objective.size().len() {
            subproblem.scale[j] =
                (SCALE_DECAY * subproblem.scale[j]).max(at.current.local.column_norms()[j]);
        }
        subproblem.release();
        self.solve(at, subproblem);
        // Only the undamped step can show convergence.
        if self.damping > RIDGE
            && self.solved.is_some_and(|solved| solved.decrement < ORTHOGONAL * at.current.cost)
        {
            self.damping = RIDGE;
            self.solve(at, subproblem);
        }
        subproblem.gauss_newton = self.solved.filter(|_| self.damping <= RIDGE);
        subproblem.gauss_newton_step.clone_from(&subproblem.step);
        at.peak_rank = at.peak_rank.max(self.solved.map_or(0, |solved| solved.clear_rank));
    }

    fn propose(
        &mut self,
        at: &mut Minimizer<O>,
        subproblem: &mut Subproblem<O>,
    ) -> ControlFlow<Stop, Proposal> {
        if self.rejections > 0 {
            self.solve(at, subproblem);
        }
        let Some(solved) = self.solved else { return Break(Stop::Stalled) };
        let length = subproblem.length(&subproblem.step);
        let predicted_reduction = solved.decrement + self.damping * length * length;
        Continue(Proposal {
            predicted_reduction,
            length,
            is_undamped: self.damping <= RIDGE,
            is_bold: false,
            may_correct: false,
        })
    }

    fn update(
        &mut self,
        _: &mut Minimizer<O>,
        _: &mut Subproblem<O>,
        trial: &Trial<O>,
        is_accepted: bool,
    ) {
        self.rejections = if is_accepted { 0 } else { self.rejections + 1 };
        // Even the ridge holds back the bending of a long chain.
        let is_held_back =
            trial.gain_ratio > GOOD && self.solved.is_some_and(|solved| solved.is_held_back);
        let floor = if is_held_back { RANGE.start } else { RIDGE.min(self.damping) };
        self.damping = next_damping(self.damping, trial.gain_ratio, self.rejections).max(floor);
    }
}

#[cfg(test)]
mod tests {
    use super::{FELT, next_damping};

    #[test]
    fn the_damping_follows_the_gain_ratio() {
        assert_eq!([1.0, 0.5, 0.0].map(|ratio| next_damping(3.0, ratio, 0)), [1.0, 3.0, 6.0]);
        assert_eq!(
            [1, 2, 3].map(|rejections| next_damping(1.0, -1.0, rejections)),
            [2.0, 4.0, 8.0]
        );
        assert_eq!(next_damping(1e-15, -1.0, 1), FELT);
    }
}
