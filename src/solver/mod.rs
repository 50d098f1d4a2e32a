//! The one trust-region loop. It sees an [`Objective`], never a Jacobian.

mod bounds;
mod descent;
mod eliminate;
mod linear;
mod probe;
mod step;
mod stopping;
mod task;

use std::ops::ControlFlow;
use std::time::Instant;

pub(crate) use bounds::Bounds;
pub(crate) use probe::RUN_OFF;
pub(crate) use task::{Descent, Task};

use crate::error::{Error, Termination};
use crate::local::{Objective, Size};
use stopping::Ending;

/// How each step is chosen. All methods try the undamped Gauss-Newton step first, so each solves a
/// linear problem in one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Damps the step to fit a trust region. The most reliable.
    #[default]
    LevenbergMarquardt,
    /// Shortens the Gauss-Newton step until S falls.
    GaussNewton,
    /// Takes the textbook's full step, b - (JᵀJ)⁻¹Jᵀf, whether or not S falls. Linear parameters
    /// get no special treatment. For study and comparison: it may diverge.
    PureGaussNewton,
    /// Follows Powell's path from steepest descent to the Gauss-Newton step.
    Dogleg,
}

/// The state after an accepted step, as a callback sees it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Iteration<'a> {
    /// The steps accepted so far in this descent.
    pub iterations: usize,
    /// The points evaluated so far in this descent.
    pub evaluations: usize,
    /// The parameters.
    pub params: &'a [f64],
    /// What is being minimised: S, or the sum of the robust loss.
    pub cost: f64,
}

pub(crate) type Observer<'a, 'b> = Option<&'a mut (dyn FnMut(&Iteration) -> ControlFlow<()> + 'b)>;

/// The user's choices for the loop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub method: Method,
    pub max_iterations: usize,
    pub deadline: Option<Instant>,
    /// Stop once a step lowers the cost by less than this share of it.
    pub least_decrease: f64,
    /// Whether a doubtful end is examined. If not, it counts as a stall.
    pub probes: bool,
    /// Whether to begin with a small step rather than the undamped one.
    pub is_cautious: bool,
}

impl Settings {
    #[inline]
    pub(crate) fn check_decrease(share: f64) -> Result<(), Error> {
        if !(0.0..1.0).contains(&share) {
            return Err(Error::option("stop_at_decrease", "the share must be from 0 to below 1"));
        }
        Ok(())
    }
}

impl Settings {
    #[inline]
    pub(crate) fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::default(),
            max_iterations: 2000,
            deadline: None,
            least_decrease: 0.0,
            probes: true,
            is_cautious: false,
        }
    }
}

type Vector<O, T = f64> = <<O as Objective>::Size as Size>::Vector<T>;

pub(crate) struct Point<O: Objective> {
    pub params: Vector<O>,
    pub cost: f64,
    pub local: O::Local,
    /// Whether `local` is the complete model at `params`.
    linearized: bool,
}

pub(crate) struct Solver<'a, O: Objective> {
    pub objective: O,
    settings: Settings,
    bounds: Bounds<'a>,
    /// The parameters that the residuals are jointly linear in. Empty if there are none.
    linear: &'a [bool],
    /// Boxed, so that accepting a trial swaps two pointers.
    pub current: Box<Point<O>>,
    trial: Box<Point<O>>,
    pub iterations: usize,
    pub evaluations: usize,
    /// Whether probing showed a direction in which J is not quite singular and yet says nothing.
    pub has_weak_direction: bool,
    /// A parameter at a minimum where its column vanishes, as that of b in b² does at zero.
    pub idle_parameter: Option<usize>,
    /// Whether J has had full rank at any point, so that no parameter is redundant by construction.
    was_regular: bool,
}

impl<'a, O: Objective> Solver<'a, O> {
    #[inline]
    pub(crate) fn new(
        objective: O,
        settings: Settings,
        bounds: Bounds<'a>,
        linear: &'a [bool],
    ) -> Self {
        let point = || Point {
            params: objective.size().filled(0.0),
            cost: f64::NAN,
            local: objective.new_local(),
            linearized: false,
        };
        let eliminates = settings.method != Method::PureGaussNewton && linear.contains(&true);
        Self {
            current: Box::new(point()),
            trial: Box::new(point()),
            objective,
            settings,
            bounds,
            linear: if eliminates { linear } else { &[] },
            iterations: 0,
            evaluations: 0,
            has_weak_direction: false,
            idle_parameter: None,
            was_regular: false,
        }
    }

    /// Minimises from `start`, which is within the bounds, and leaves the best point in `current`.
    /// `None` if the cost or its model is not finite at the start.
    #[inline]
    pub(crate) fn minimize(
        &mut self,
        start: &[f64],
        mut observer: Observer,
    ) -> Option<Termination> {
        /// Each restart follows a real fall in cost. This many mean a run towards infinity.
        const RESTARTS: usize = 12;

        if self.move_to(start, None).is_none() {
            // Amplitudes may overflow the cost where nothing else does.
            let mut start = self.objective.size().copied(start);
            let linear = (0..self.linear.len()).filter(|&j| self.linear[j]);
            linear.for_each(|j| start[j] = self.bounds.clamp(j, 0.0));
            (!self.linear.is_empty()).then(|| self.move_to(&start, None))??;
        }
        for _ in 0..RESTARTS {
            let budget = self.settings.max_iterations.saturating_sub(self.iterations);
            match self.descend(None, budget, observer.as_deref_mut()) {
                Ending::Final(termination) => return Some(termination),
                Ending::Doubtful(_) if !self.settings.probes => return Some(Termination::Stalled),
                Ending::Doubtful(doubt) => {
                    if let Some(termination) = self.examine(doubt, start) {
                        return Some(termination);
                    }
                }
            }
        }
        Some(Termination::Runaway)
    }

    /// Makes `params` the current point, with its linear parameters solved for but `frozen`.
    #[inline]
    fn move_to(&mut self, params: &[f64], frozen: Option<usize>) -> Option<()> {
        self.trial.params.copy_from_slice(params);
        self.evaluate_trial();
        self.eliminate(frozen, f64::INFINITY, f64::INFINITY);
        self.linearize_trial().then(|| self.accept_trial())
    }

    #[inline]
    fn evaluate_trial(&mut self) {
        let Point { params, local, .. } = &mut *self.trial;
        self.trial.cost = if params.iter().all(|b| b.is_finite()) {
            self.objective.evaluate(params, &self.current.local, local)
        } else {
            f64::NAN
        };
        self.trial.linearized = false;
        self.evaluations += 1;
    }

    /// Completes the model at the trial point. Where that fails, the point counts as undefined.
    fn linearize_trial(&mut self) -> bool {
        let trial = &mut *self.trial;
        if !trial.linearized && trial.cost.is_finite() {
            trial.linearized = self.objective.linearize(&trial.params, &mut trial.local);
        }
        if !trial.linearized {
            trial.cost = f64::NAN;
        }
        trial.linearized
    }

    #[inline]
    fn accept_trial(&mut self) {
        std::mem::swap(&mut self.current, &mut self.trial);
    }
}
