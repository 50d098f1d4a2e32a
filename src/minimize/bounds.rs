//! Keeps steps within the bounds without losing their descent.

use super::{Point, Vector};
use crate::linalg::Size;
use crate::reduce::{LocalModel, Objective, Solved, System};

/// Lower and upper limits for each variable. Both are empty if there are none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bounds<'a> {
    lower: &'a [f64],
    upper: &'a [f64],
}

impl<'a> Bounds<'a> {
    #[inline]
    pub(crate) fn new([lower, upper]: &'a [impl AsRef<[f64]>; 2]) -> Self {
        let (lower, upper) = (lower.as_ref(), upper.as_ref());
        if lower.iter().chain(upper).all(|limit| limit.is_infinite()) {
            return Self::default();
        }
        Self { lower, upper }
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.lower.is_empty()
    }

    pub(crate) fn clamp(&self, j: usize, value: f64) -> f64 {
        if self.is_open() { value } else { value.clamp(self.lower[j], self.upper[j]) }
    }

    /// Whether a variable that is not fixed is on a bound.
    pub(crate) fn touches(&self, variables: &[f64]) -> bool {
        (0..self.lower.len())
            .any(|j| (variables[j] == self.lower[j]) != (variables[j] == self.upper[j]))
    }

    /// Holds each variable that is on a bound and would leave through it by moving along
    /// `sign * direction`. Returns whether that held any more.
    #[inline]
    pub(crate) fn hold_leaving(
        &self,
        variables: &[f64],
        sign: f64,
        direction: &[f64],
        held: &mut [bool],
    ) -> bool {
        let mut changed = false;
        for (j, (&lower, &upper)) in self.lower.iter().zip(self.upper).enumerate() {
            let heading = sign * direction[j];
            let leaves = lower == upper
                || (heading < 0.0 && variables[j] <= lower)
                || (heading > 0.0 && variables[j] >= upper);
            changed |= leaves && !held[j];
            held[j] |= leaves;
        }
        changed
    }

    /// Solves for a step. Variables on a bound are added to `held` if their gradient, or else the
    /// step itself, points outward. When the others have converged, the step of at least one whose
    /// gradient points inward does so too, so a negligible step means a constrained minimum.
    #[inline]
    pub(super) fn solve<O: Objective>(
        &self,
        objective: &mut O,
        at: &mut Point<O>,
        held: &mut [bool],
        system: System,
        step: &mut [f64],
    ) -> Option<Solved> {
        self.hold_leaving(&at.variables, -1.0, at.local.gradient(), held);
        loop {
            let solution = objective.solve(&mut at.local, System { held, ..system }, step)?;
            if !self.hold_leaving(&at.variables, 1.0, step, held) {
                return Some(solution);
            }
        }
    }

    /// Writes the end of a step. If that is outside, takes the better of the step projected on the
    /// bounds and the step cut short at the first, which always descends, and returns its predicted
    /// reduction.
    #[inline]
    pub(super) fn advance<O: Objective>(
        &self,
        objective: &mut O,
        from: &Point<O>,
        step: &[f64],
        end: &mut [f64],
    ) -> Option<f64> {
        let n = objective.size().len();
        (0..n).for_each(|j| end[j] = from.variables[j] + step[j]);
        let is_inside = |j: usize| self.clamp(j, end[j]) == end[j];
        if self.is_open() || (0..n).all(is_inside) {
            return None;
        }
        Some(self.shorten(objective, from, step, end))
    }

    #[inline(never)]
    fn shorten<O: Objective>(
        &self,
        objective: &mut O,
        from: &Point<O>,
        step: &[f64],
        end: &mut [f64],
    ) -> f64 {
        let size = objective.size();
        let (mut projected, mut cut): (Vector<O>, Vector<O>) = (size.copied(end), size.copied(end));
        let (mut share, mut first) = (1.0, 0);
        for j in 0..size.len() {
            projected[j] = self.clamp(j, end[j]);
            let reach = (projected[j] - from.variables[j]) / step[j];
            if projected[j] != end[j] && reach <= share {
                (share, first) = (reach, j);
            }
        }
        (0..size.len()).for_each(|j| cut[j] = self.clamp(j, from.variables[j] + share * step[j]));
        cut[first] = projected[first];

        let mut predict = |end: &[f64]| {
            let mut taken = size.copied(end);
            (0..size.len()).for_each(|j| taken[j] -= from.variables[j]);
            objective.reduction(&from.local, &taken)
        };
        let (by_projection, by_cut) = (predict(&projected), predict(&cut));
        end.copy_from_slice(if by_projection > by_cut { &projected } else { &cut });
        by_projection.max(by_cut)
    }
}
