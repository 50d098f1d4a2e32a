//! The one loop, in `descent`, and its parts. It sees an [`Objective`], never a Jacobian, and says
//! only why it stopped: whether that point is a minimum is for `certify` to judge.

mod bounds;
mod budget;
mod convergence;
#[cfg(feature = "sparse")]
mod damping;
mod descent;
mod linear;
mod projection;
mod settings;
mod strategy;
mod trial;
mod trust_region;

pub(crate) use bounds::Bounds;
pub use budget::Iteration;
pub(crate) use budget::{Budget, Observer};
pub(crate) use convergence::{DIGITS, ORTHOGONAL, SETTLED, Stop};
#[cfg(feature = "sparse")]
pub(crate) use damping::DirectDamping;
pub(crate) use descent::End;
pub(crate) use linear::solve_linear;
pub use settings::Method;
pub(crate) use settings::Settings;
pub(crate) use strategy::Strategy;
pub(crate) use trust_region::TrustRegion;

use crate::linalg::Size;
use crate::noise::NoiseFloor;
use crate::reduce::{LocalModel, Objective};

pub(crate) type Vector<O, T = f64> = <<O as Objective>::Size as Size>::Vector<T>;

pub(crate) struct Point<O: Objective> {
    pub variables: Vector<O>,
    pub cost: f64,
    pub local: O::Local,
    /// Present once `local` is the complete model here.
    noise: Option<NoiseFloor>,
}

impl<O: Objective> Point<O> {
    /// Room for a [`Minimizer`]'s two points.
    #[inline(always)]
    pub(crate) fn pair(objective: &O) -> [Self; 2] {
        [Self::new(objective), Self::new(objective)]
    }

    #[inline(always)]
    fn new(objective: &O) -> Self {
        Self {
            variables: objective.size().filled(0.0),
            cost: f64::NAN,
            local: objective.new_local(),
            noise: None,
        }
    }

    #[inline]
    pub(crate) fn noise(&self) -> NoiseFloor {
        self.noise.unwrap_or_default()
    }

    /// The rounding error of all rows together, however the noise is judged.
    #[inline]
    pub(crate) fn rounding(&self) -> NoiseFloor {
        NoiseFloor::of_rounding(self.local.column_norms(), &self.variables, self.cost)
    }
}

impl<O: Objective> Clone for Point<O> {
    fn clone(&self) -> Self {
        Self { variables: self.variables.clone(), local: self.local.clone(), ..*self }
    }
}

/// An objective within bounds, with the point reached and room for a trial.
pub(crate) struct Minimizer<'a, 'o, O: Objective> {
    pub objective: O,
    pub bounds: Bounds<'a>,
    /// The variables that the residuals are jointly linear in. Empty if there are none.
    pub linear: &'a [bool],
    pub budget: &'a mut Budget<'o>,
    /// Borrowed, so that accepting a trial swaps two pointers.
    pub current: &'a mut Point<O>,
    pub trial: &'a mut Point<O>,
    pub iterations: usize,
    /// The budget's count when this minimiser began.
    earlier_evaluations: usize,
    /// The highest [clear rank](crate::reduce::Solved::clear_rank) that J has had.
    pub peak_rank: usize,
    /// The rounding error past which a point counts as undefined.
    ceiling: Option<NoiseFloor>,
}

impl<'a, 'o, O: Objective> Minimizer<'a, 'o, O> {
    #[inline]
    pub(crate) fn new(
        objective: O,
        [current, trial]: &'a mut [Point<O>; 2],
        bounds: Bounds<'a>,
        linear: &'a [bool],
        budget: &'a mut Budget<'o>,
    ) -> Self {
        Self {
            current,
            trial,
            objective,
            bounds,
            linear: if linear.contains(&true) { linear } else { &[] },
            earlier_evaluations: budget.evaluations,
            budget,
            iterations: 0,
            peak_rank: 0,
            ceiling: None,
        }
    }

    /// Goes to a point, and solves for its linear variables but `frozen`. False if the cost or its
    /// model is not finite there.
    #[inline]
    pub(crate) fn move_to(&mut self, variables: &[f64], frozen: Option<usize>) -> bool {
        self.evaluate_at(variables);
        self.eliminate(frozen, None);
        self.accept_trial()
    }

    /// Makes a point the trial, and returns its cost.
    #[inline]
    pub(crate) fn evaluate_at(&mut self, variables: &[f64]) -> f64 {
        self.trial.variables.copy_from_slice(variables);
        self.evaluate_trial()
    }

    #[inline]
    pub(crate) fn evaluate_trial(&mut self) -> f64 {
        // Only the first point is evaluated whatever the budget, so that there is one to return.
        let is_allowed = self.current.noise.is_none() || self.budget.check().is_continue();
        let trial = &mut *self.trial;
        trial.cost = if is_allowed && trial.variables.iter().all(|b| b.is_finite()) {
            self.objective.evaluate(&trial.variables, &self.current.local, &mut trial.local)
        } else {
            f64::NAN
        };
        trial.noise = None;
        self.budget.evaluations += 1;
        trial.cost
    }

    /// Completes the model at the trial point. Where that fails, the point counts as undefined.
    pub(crate) fn linearize_trial(&mut self) -> bool {
        let trial = &mut *self.trial;
        if trial.noise.is_none() && trial.cost.is_finite() {
            trial.noise = self.objective.linearize(&trial.variables, trial.cost, &mut trial.local);
            trial.noise = trial
                .noise
                .filter(|_| self.ceiling.is_none_or(|ceiling| trial.rounding() <= ceiling));
        }
        if trial.noise.is_none() {
            trial.cost = f64::NAN;
        }
        trial.noise.is_some()
    }

    /// See [`Objective::resolve_rows`]. A residual then counts as zero within its rounding error, so
    /// the descent must not be drawn to where that error is large.
    pub(crate) fn resolve_rows(&mut self) -> bool {
        /// The floor may grow by this factor, as it does when parameters find their sizes.
        const GROWTH: f64 = 100.0;
        self.ceiling.get_or_insert(NoiseFloor(GROWTH * self.current.rounding().0));
        self.objective.resolve_rows()
    }

    /// Makes the trial the current point, if its model is finite.
    #[inline]
    pub(crate) fn accept_trial(&mut self) -> bool {
        let is_finite = self.linearize_trial();
        if is_finite {
            std::mem::swap(&mut self.current, &mut self.trial);
        }
        is_finite
    }
}
