//! Ends at the noise floor: whether that floor is what it seems, and low enough to mean a minimum.

use std::array::from_fn;

use super::valley::has_vanished;
use super::{Evidence, Judge, Lower, UNSETTLED};
use crate::error::Termination;
use crate::minimize::{DIGITS, End, ORTHOGONAL, Strategy};
use crate::reduce::{LocalModel, Objective};
use crate::residuals::roughness::{NODES, POINTS, deviation};

/// A difference in cost means something beyond this many standard deviations of its noise.
const DEVIATIONS: f64 = 10.0;

impl<O: Objective> Evidence<'_, O> {
    /// False where rounding has grown so large that no test means anything, as at a wild frequency,
    /// at the edge of a domain, or where huge terms cancel.
    #[inline]
    pub(super) fn is_precise(&self) -> bool {
        /// The data must keep four digits.
        const OF_DATA: f64 = 1e-4;
        /// Where the floor explains the residuals, they must have fallen by this factor, or else
        /// the floor must not have risen by it.
        const CHANGE: f64 = 1e6;
        /// The square of a variable beyond this size, or of its reciprocal, is out of range.
        const EXTREME: f64 = 1e150;
        let (cost, noise, origin) = (self.point.cost, self.point.rounding(), self.origin);
        let drowns_data = origin.response_norm.is_some_and(|norm| noise.0 > OF_DATA * norm);
        let has_caught_up = noise.could_explain(cost)
            && CHANGE * cost.sqrt().max(noise.0) > origin.cost.sqrt()
            && noise.0 > CHANGE * origin.noise.0;
        // The square of a column can underflow in normal equations, while its gradient does not.
        let (gradient, norms) = (self.point.local.gradient(), self.point.local.column_norms());
        let is_lost = |j: usize| {
            norms[j] == 0.0 && (gradient[j] * self.point.variables[j]).abs() > ORTHOGONAL * cost
        };
        // Beside such a variable, a column may have vanished only because a factor of it underflowed.
        let is_extreme =
            |value: &f64| *value != 0.0 && !(EXTREME.recip()..EXTREME).contains(&value.abs());
        let is_idle = |j: usize| self.point.variables[j] != 0.0 && has_vanished(self.point, j);
        let may_have_underflowed = self.point.variables.iter().any(is_extreme)
            && !noise.could_explain(cost)
            && (0..norms.len()).any(is_idle);
        !(drowns_data || has_caught_up || may_have_underflowed || (0..norms.len()).any(is_lost))
    }

    /// Whether a step that still matters is waived only for the noise floor, which may all be one
    /// heavy row's.
    #[inline]
    pub(super) fn leans_on_noise(&self) -> bool {
        let (cost, noise) = (self.point.cost, self.point.noise());
        if self.passed().is_none() {
            return noise.resolution(cost) > ORTHOGONAL * cost;
        }
        let is_held_back =
            self.end.subproblem.gauss_newton.is_some_and(|solved| solved.is_held_back);
        let is_short = !(0..self.point.variables.len()).any(|j| self.moves(j, DIGITS));
        match is_held_back {
            true => cost > 0.0 && noise.could_explain(cost),
            false => self.reduction() > ORTHOGONAL * cost && !is_short,
        }
    }

    /// Whether, in an exact fit, a linear variable's whole term is rounding error.
    #[inline]
    pub(super) fn is_noise_amplitude(&self, linear: &[bool], j: usize) -> bool {
        let (noise, term) =
            (self.point.noise(), self.point.local.column_norms()[j] * self.point.variables[j]);
        noise.could_explain(self.point.cost)
            && linear.get(j) == Some(&true)
            && term != 0.0
            && noise.could_explain(term * term)
    }
}

impl<O: Objective, S: Strategy<O>> Judge<'_, '_, '_, O, S> {
    /// Sets the amplitudes that are rounding error to zero, since the data say nothing of the shape
    /// of their terms.
    pub(super) fn clear_noise_amplitudes(&mut self, end: &mut End<O>) {
        let (evidence, mut cleared) = (self.evidence(end), self.anchor.variables.clone());
        for j in
            (0..cleared.len()).filter(|&j| evidence.is_noise_amplitude(self.minimizer.linear, j))
        {
            cleared[j] = self.minimizer.bounds.clamp(j, 0.0);
        }
        if *cleared != *self.anchor.variables
            && self.anchor.noise().could_explain(self.minimizer.evaluate_at(&cleared))
            && self.minimizer.accept_trial()
        {
            self.anchor.clone_from(self.minimizer.current);
            end.subproblem.solve_undamped(self.minimizer, false);
        }
    }

    /// Goes over to judging rounding row by row. If any residual is then left, the descent goes on.
    pub(super) fn resolve_rows(&mut self) -> Result<(), Lower> {
        if self.minimizer.resolve_rows() {
            self.minimizer.evaluate_at(&self.anchor.variables);
            if self.minimizer.accept_trial() && self.minimizer.current.cost > 0.0 {
                return Err(Lower::Nearby);
            }
        }
        Ok(())
    }

    /// The cost at points from the minimiser's current one to the end of `step`.
    fn scan(&mut self, step: &[f64]) -> [f64; POINTS] {
        let minimizer = &mut *self.minimizer;
        from_fn(|k| {
            if k == 0 {
                return minimizer.current.cost;
            }
            for (j, step) in step.iter().enumerate() {
                let value = minimizer.current.variables[j] + step * NODES[k] / NODES[POINTS - 1];
                minimizer.trial.variables[j] = minimizer.bounds.clamp(j, value);
            }
            minimizer.evaluate_trial()
        })
    }

    /// The least difference in cost that means anything at the minimiser's current point, by the
    /// noise that the cost shows there. A function can round far worse than its derivatives tell,
    /// as ln(1 + x/b) does for a huge b.
    pub(super) fn measured_resolution(&mut self) -> f64 {
        /// Each variable moves by about this share of itself, or less if that would change the
        /// residuals by over the second share of their norm.
        const REACH: [f64; 2] = [1e-5, 1e-3];
        /// But they may always change by this many times the declared floor, or none would show.
        const FLOORS: f64 = 1e6;
        let (point, mut rng) = (&self.minimizer.current, fastrand::Rng::with_seed(0));
        let stride = |(j, (&value, norm)): (usize, (&f64, &f64))| {
            let size = (REACH[0] * value.abs()).min(
                (REACH[1] * point.cost.sqrt())
                    .max(FLOORS * point.noise().0.min(f64::EPSILON * norm * value.abs()))
                    / norm,
            ) * (0.5 + rng.f64());
            let fits = |size: &f64| self.minimizer.bounds.clamp(j, value + size) == value + size;
            [size, -size].into_iter().find(fits).unwrap_or(0.0)
        };
        let step: Vec<f64> = point
            .variables
            .iter()
            .zip(point.local.column_norms())
            .enumerate()
            .map(stride)
            .collect();
        (DEVIATIONS * deviation(self.scan(&step))).max(0.0)
    }

    /// Judges a stall by the noise that the cost shows along the Gauss-Newton step.
    pub(super) fn judge_by_noise(&mut self, end: &End<O>) -> Termination {
        /// A reduction of this share of the cost moves the estimates by a fraction of their errors.
        const INSIGNIFICANT: f64 = 1e-2;
        self.return_to_anchor();
        let step = &end.subproblem.gauss_newton_step;
        let costs = self.scan(step);
        let evidence = self.evidence(end);
        let (reduction, resolution) =
            (evidence.reduction(), self.tolerance + DEVIATIONS * deviation(costs));
        let is_short = !(0..step.len()).any(|j| evidence.moves(j, UNSETTLED));
        // Noise that has grown with a variable marks a run to infinity.
        let is_leaving = |j: usize| {
            evidence.is_suspect(j) || self.origin.is_outgrown(j, self.anchor.variables[j])
        };
        let is_slight = reduction <= INSIGNIFICANT * self.anchor.cost
            && !(0..step.len()).any(|j| step[j] != 0.0 && is_leaving(j));
        let is_held_back = end.subproblem.gauss_newton.is_none_or(|solved| solved.is_held_back);
        if reduction <= resolution && (is_short || is_slight) && !is_held_back {
            return Termination::RoundingLevel;
        }
        // The data may round more than the variables do, as where those are near zero.
        if self.minimizer.resolve_rows()
            && self.minimizer.evaluate_at(&self.anchor.variables) == 0.0
        {
            return Termination::RoundingLevel;
        }
        if reduction <= self.tolerance || is_held_back {
            Termination::Imprecise
        } else {
            Termination::Stalled
        }
    }
}
