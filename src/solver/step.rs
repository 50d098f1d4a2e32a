//! The trust region, and each method's step within it.

use super::{Bounds, Method, Point, Vector};
use crate::kernel::simd::SAFE_SQUARES;
use crate::local::dense::{dot, norm};
use crate::local::{LocalModel, Objective, Size, Solution, System};

/// A step may overshoot the radius by this factor, which saves factorisations.
const SLACK: f64 = 1.2;

/// After a failed first step, the radius is this share of a sensible one. Starting small and
/// doubling finds the start's own basin most often.
const CAUTION: f64 = 0.05;

/// Where solves are dear, the damping counts as none once it is down to the least, which is still
/// enough to factorise a problem with gauge freedom. A step that fails with hardly any is tried
/// again with enough to be felt.
const SLIGHT_DAMPING: f64 = 1e-10;
const FELT_DAMPING: f64 = 1e-7;
const LEAST_DAMPING: f64 = 1e-12;
/// This much is lost in rounding when it is added to the diagonal.
const UNFELT_DAMPING: f64 = 1e-17;

/// A proposed step, before bounds are applied.
#[derive(Clone, Copy)]
pub(super) struct Proposal {
    /// The predicted fall in cost.
    pub reduction: f64,
    /// The length |Dδ|.
    pub length: f64,
    /// Whether it is the undamped step.
    pub is_full: bool,
}

pub(super) struct Region<O: Objective> {
    size: O::Size,
    method: Method,
    /// D: the running maximum of each column's norm, so that no step depends on units. Zero for an
    /// eliminated parameter, which is never damped.
    pub scale: Vector<O>,
    radius: f64,
    damping: f64,
    /// Trials rejected in a row.
    pub rejections: u32,
    pub held: Vector<O, bool>,
    /// Whether the model with the second-order term has been predicting better.
    pub prefers_second_order: bool,
    /// The undamped step at the current point, and what its solve said.
    pub full_step: Vector<O>,
    pub full: Option<Solution>,
    pub step: Vector<O>,
}

impl<O: Objective> Region<O> {
    #[inline]
    pub(super) fn new(objective: &O, method: Method) -> Self {
        let size = objective.size();
        Self {
            size,
            method,
            scale: size.filled(0.0),
            radius: f64::INFINITY,
            damping: objective.first_damping(),
            rejections: 0,
            held: size.filled(false),
            prefers_second_order: false,
            full_step: size.filled(0.0),
            full: None,
            step: size.filled(0.0),
        }
    }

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

    /// Centres the region on a point. With cheap solves, this finds the undamped step.
    #[inline]
    pub(super) fn centre(
        &mut self,
        objective: &mut O,
        at: &mut Point<O>,
        bounds: Bounds,
        linear: &[bool],
        frozen: Option<usize>,
    ) {
        // Without a radius to make up for it, an old scale would hold back a receding landmark.
        let memory = if O::CHEAP_SOLVES { 1.0 } else { 0.5 };
        let undamped = if self.method == Method::LevenbergMarquardt { linear } else { &[] };
        for j in 0..self.size.len() {
            if undamped.get(j) != Some(&true) {
                self.scale[j] = (memory * self.scale[j]).max(at.local.column_norms()[j]);
            }
            self.held[j] = frozen == Some(j);
        }
        self.full = None;
        if O::CHEAP_SOLVES {
            self.damping = 0.0;
            let second_order = self.prefers_second_order;
            let system = System { held: &[], damping: 0.0, scale: &self.scale, second_order };
            self.full = bounds.solve(objective, at, &mut self.held, system, &mut self.full_step);
        }
    }

    /// Whether the steps at this point come from the model with the second-order term.
    #[inline]
    pub(super) fn uses_second_order(&self) -> bool {
        self.full.is_some_and(|full| full.second_order)
    }

    /// Writes the next step to try into `step`.
    #[inline]
    pub(super) fn propose(
        &mut self,
        objective: &mut O,
        at: &mut Point<O>,
        bounds: Bounds,
    ) -> Option<Proposal> {
        if !O::CHEAP_SOLVES && self.method == Method::LevenbergMarquardt {
            return self.damp_directly(objective, at, bounds);
        }
        if self.full.is_none() {
            let system = System {
                held: &[],
                damping: LEAST_DAMPING,
                scale: &self.scale,
                second_order: false,
            };
            self.full = bounds.solve(objective, at, &mut self.held, system, &mut self.full_step);
        }
        let (reduction, length) = (self.full?.slope, self.length(&self.full_step));
        if length <= SLACK * self.radius || self.method == Method::PureGaussNewton {
            self.step.copy_from_slice(&self.full_step);
            return Some(Proposal { reduction, length, is_full: true });
        }
        let reduction = match self.method {
            Method::LevenbergMarquardt => self.fit_damping(objective, at)?,
            Method::Dogleg => self.dogleg(objective, at),
            Method::GaussNewton | Method::PureGaussNewton => {
                let share = self.radius / length;
                (0..self.size.len()).for_each(|j| self.step[j] = share * self.full_step[j]);
                share * (2.0 - share) * reduction
            }
        };
        Some(Proposal { reduction, length: self.length(&self.step), is_full: false })
    }

    /// Raises the damping until the step fits the radius. 1/|Dδ| is concave in the damping, so
    /// Newton's method on it (Hebden, Moré) approaches the root from below and needs no bracket.
    #[inline(never)]
    fn fit_damping(&mut self, objective: &mut O, at: &mut Point<O>) -> Option<f64> {
        if self.damping == 0.0 {
            self.step.copy_from_slice(&self.full_step);
        }
        let mut length = self.length(&self.step);
        for _ in 0..60 {
            let mut direction = self.size.filled(0.0);
            for j in (0..self.size.len()).filter(|&j| !self.held[j]) {
                direction[j] = self.scale[j] * (self.scale[j] * self.step[j] / length);
            }
            let increase =
                (length / self.radius - 1.0) / objective.inverse_form(&mut at.local, &direction);
            // The floor gets past a step or a slope that overflowed.
            self.damping += increase.max(0.1 * self.damping).max(f64::MIN_POSITIVE);
            if !length.is_finite() || increase < 1e-300 {
                self.damping = (self.damping * 1e30).max(1e-200);
            }
            let second_order = self.uses_second_order();
            let system = System {
                held: &self.held,
                damping: self.damping,
                scale: &self.scale,
                second_order,
            };
            let solution = objective.solve(&mut at.local, system, &mut self.step)?;
            length = self.length(&self.step);
            if length <= SLACK * self.radius {
                return Some(solution.slope + self.damping * length * length);
            }
        }
        None
    }

    #[inline(never)]
    fn dogleg(&mut self, objective: &O, at: &Point<O>) -> f64 {
        let (n, gradient) = (self.size.len(), at.local.gradient());
        let second_order = f64::from(self.uses_second_order());
        let predict = |step: &[f64]| {
            objective.reduction(&at.local, step) - second_order * objective.second_order_form(step)
        };

        // Steepest descent in the scaled parameters, to the radius or to the minimum along it.
        let mut cauchy = self.size.filled(0.0);
        for j in (0..n).filter(|&j| !self.held[j] && self.scale[j] > 0.0) {
            cauchy[j] = -gradient[j] / self.scale[j] / self.scale[j];
        }
        let slope = -dot(gradient, &cauchy);
        let to_minimum = slope / (2.0 * slope - predict(&cauchy)).max(0.0);
        let share = to_minimum.min(self.radius / self.length(&cauchy));
        cauchy.iter_mut().for_each(|entry| *entry *= share);

        // From there towards the full step, as far as the radius allows.
        (0..n).for_each(|j| self.step[j] = self.full_step[j] - cauchy[j]);
        let leg = self.length(&self.step);
        let along = |j: usize| (self.scale[j] * cauchy[j]) * (self.scale[j] * self.step[j] / leg);
        let along: f64 = (0..n).map(along).sum();
        let room = (self.radius.powi(2) - self.length(&cauchy).powi(2)).max(0.0);
        let share = ((along * along + room).sqrt() - along) / leg;
        (0..n).for_each(|j| self.step[j] = cauchy[j] + share * self.step[j]);
        predict(&self.step)
    }

    /// One factorisation at the present damping.
    fn damp_directly(
        &mut self,
        objective: &mut O,
        at: &mut Point<O>,
        bounds: Bounds,
    ) -> Option<Proposal> {
        while self.damping < 1e32 {
            let is_full = self.damping <= LEAST_DAMPING;
            if is_full {
                // Beside its old scale, a column that has vanished would pass for converged.
                self.scale.copy_from_slice(at.local.column_norms());
            }
            let system = System {
                held: &[],
                damping: self.damping,
                scale: &self.scale,
                second_order: false,
            };
            let Some(solution) =
                bounds.solve(objective, at, &mut self.held, system, &mut self.step)
            else {
                self.damping *= 100.0;
                continue;
            };
            let length = self.length(&self.step);
            let reduction = solution.slope + self.damping * length * length;
            if !is_full && self.rejections == 0 && reduction < 1e-10 * at.cost {
                // Only the undamped step can show convergence.
                self.damping = (self.damping * 1e-4).max(LEAST_DAMPING);
                continue;
            }
            if is_full {
                self.full = Some(solution);
                self.full_step.copy_from_slice(&self.step);
            }
            return Some(Proposal { reduction, length, is_full });
        }
        None
    }

    /// A length of step that needs no evidence: that of the parameters, or of the residuals.
    #[inline]
    fn sensible_length(&self, at: &Point<O>) -> f64 {
        self.length(&at.params).max(at.cost.sqrt())
    }

    /// Skips the undamped first step.
    pub(super) fn start_small(&mut self, at: &Point<O>) {
        self.radius = CAUTION * self.sensible_length(at);
    }

    /// Whether this is the first step and longer than is sensible. It is tried all the same, so that
    /// a linear problem ends in one step, but it may cross a pole and still lower the cost.
    /// So it is accepted only if the Jacobian has hardly changed.
    #[inline]
    pub(super) fn is_bold(&self, at: &Point<O>, proposal: Proposal) -> bool {
        O::CHEAP_SOLVES
            && self.radius == f64::INFINITY
            && proposal.length > self.sensible_length(at)
    }

    /// Adapts to how well the model predicted: `gain_ratio` is the actual over the predicted fall.
    #[inline]
    pub(super) fn adapt(
        &mut self,
        at: &Point<O>,
        proposal: Proposal,
        gain_ratio: f64,
        accepted: bool,
    ) {
        self.rejections = if accepted { 0 } else { self.rejections + 1 };
        if !O::CHEAP_SOLVES {
            // Nielsen's rule.
            let factor = match accepted {
                true => (1.0 - (2.0 * gain_ratio - 1.0).powi(3)).max(1.0 / 3.0),
                false if self.damping <= SLIGHT_DAMPING => FELT_DAMPING / self.damping,
                false => 2f64.powi(self.rejections as i32),
            };
            // Even the least damping holds back the bending of a long chain.
            let is_held_back = gain_ratio > 0.75
                && self.damping * proposal.length.powi(2) > 0.25 * proposal.reduction;
            let floor = if is_held_back { UNFELT_DAMPING } else { LEAST_DAMPING.min(self.damping) };
            self.damping = (self.damping * factor).max(floor);
        }
        if accepted && (gain_ratio > 0.75 || (gain_ratio > 0.25 && proposal.is_full)) {
            self.radius = 2.0 * proposal.length;
        } else if accepted && gain_ratio > 0.25 {
            self.radius = proposal.length.max(self.radius.min(2.0 * proposal.length));
        } else {
            // The minimum of the parabola through what was seen. A run of rejections means that
            // the radius is wrong by orders of magnitude, so it then falls faster and faster.
            let share = (2.0 - gain_ratio.min(0.0)).recip().max(0.25);
            let haste = 0.1f64.powi(self.rejections.saturating_sub(2).min(40) as i32);
            let caution = if self.radius == f64::INFINITY { CAUTION } else { 1.0 };
            self.radius = (share * haste * proposal.length).min(caution * self.sensible_length(at));
        }
    }
}
