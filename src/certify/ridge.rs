//! Saddles at which the gradient vanishes by symmetry.

use super::{Evidence, Judge, Lower};
use crate::minimize::Strategy;
use crate::reduce::{LocalModel, Objective};

/// A poised variable is moved so as to change the residuals by this share of their norm. One with
/// no column is moved by the second share of its size, or of 1.
const NUDGE: [f64; 2] = [1e-2, 1e-1];

impl<O: Objective> Evidence<'_, O> {
    /// Whether a variable has never left its start, where symmetry may hold it on a ridge.
    #[inline]
    pub(super) fn is_poised(&self, j: usize) -> bool {
        let (point, subproblem) = (self.point, &self.end.subproblem);
        let travel = (point.variables[j] - self.origin.variables[j]).abs()
            + subproblem.gauss_newton_step[j].abs();
        let noise = point.noise();
        noise.hides((travel * point.local.column_norms()[j]).powi(2))
            && !(subproblem.held[j] || noise.could_explain(point.cost) || self.is_suspect(j))
    }
}

impl<O: Objective, S: Strategy<O>> Judge<'_, '_, '_, O, S> {
    /// Moves the `poised` variables, and the `suspects` that have no column, all at once in a random
    /// direction and in its opposite. Descending from there amplifies any negative curvature.
    pub(super) fn leave_ridge(
        &mut self,
        poised: &[usize],
        suspects: &[usize],
    ) -> Result<(), Lower> {
        let (norms, mut rng) = (self.anchor.local.column_norms(), fastrand::Rng::with_seed(0));
        let nudge = |&j: &usize| {
            let size = match (norms[j], self.anchor.variables[j].abs()) {
                (0.0, 0.0) => NUDGE[1],
                (0.0, size) => NUDGE[1] * size,
                (norm, _) => NUDGE[0] * self.anchor.cost.sqrt() / norm,
            };
            (j, size * (0.5 + rng.f64()) * if rng.bool() { 1.0 } else { -1.0 })
        };
        let idle = suspects.iter().filter(|&&j| norms[j] == 0.0);
        let nudges: Vec<(usize, f64)> = poised.iter().chain(idle).map(nudge).collect();
        if nudges.is_empty() || self.anchor.noise().could_explain(self.anchor.cost) {
            return Ok(());
        }
        for sign in [1.0, -1.0] {
            self.return_to_anchor();
            let mut start = self.anchor.variables.clone();
            for &(j, nudge) in &nudges {
                start[j] = self.minimizer.bounds.clamp(j, start[j] + sign * nudge);
            }
            if self.probe(&start, None, None).is_some() && self.is_below(self.anchor.cost) {
                return Err(Lower::Nearby);
            }
        }
        Ok(())
    }
}
