//! Runs the loop on a dense problem.

use super::linear::solve_linear;
use super::{Bounds, Iteration, Method, Observer, Settings, Solver};
use crate::error::Termination;
use crate::local::dense::{Curvature, Dense};
use crate::local::{Passes, Plan, Short, Size, with_size};

/// Where the solver found that J says nothing, columns this close to dependent count as dependent.
const WEAK: f64 = 1e-6;

/// Where a run of the solver ended.
#[derive(Clone, Debug)]
pub(crate) struct Descent {
    /// Every parameter, the fixed ones too.
    pub params: Short<f64>,
    pub cost: f64,
    pub termination: Termination,
    pub iterations: usize,
    pub evaluations: usize,
    /// Boxed, since a descent is handed on often.
    pub curvature: Box<Curvature>,
}

impl Descent {
    /// How far the residuals move when a parameter changes in its last digit, at most.
    #[inline]
    pub(crate) fn rounding_error(&self, plan: &Plan) -> f64 {
        let term = |(&j, norm): (&usize, &f64)| (self.params[j] * norm).abs();
        f64::EPSILON * plan.free.iter().zip(&self.curvature.norms).map(term).fold(0.0, f64::max)
    }

    /// Counts the steps of the descent that led to this one's start.
    pub(crate) fn after(self, iterations: usize) -> Self {
        Self { iterations: self.iterations + iterations, ..self }
    }
}

/// What to minimise over, and how.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub plan: &'a Plan,
    /// For each free parameter, whether it is one of those that enter linearly.
    pub linear: &'a [bool],
    pub settings: Settings,
}

impl Task<'_> {
    /// Minimises from `start`, which holds every parameter. `None` if the cost or its derivatives
    /// are not finite there.
    pub(crate) fn descend(
        self,
        passes: &mut dyn Passes,
        start: &[f64],
        observer: Observer,
    ) -> Option<Descent> {
        let plan = self.plan;
        let mut widened = observer.map(|observe| {
            let mut all = Short::from_slice(start);
            move |iteration: &Iteration| {
                plan.scatter(iteration.params, &mut all);
                observe(&Iteration { params: &all, ..*iteration })
            }
        });
        let free = plan.gather(start);
        let mut run = |task: Self| {
            let observer: Observer = widened.as_mut().map(|observe| observe as _);
            with_size!(free.len(), size => task.descend_in(size, passes, &free, observer))
        };
        let mut descent = run(self)?;
        // Solving for amplitudes lets two terms merge, with huge amplitudes of opposite sign, and a
        // full first step may leave the start's basin. A damped way is often open where that is not.
        let eliminates = self.linear.contains(&true);
        let is_lost = match descent.termination {
            Termination::Stalled | Termination::Plateau { .. } | Termination::Runaway => true,
            termination => eliminates && termination == Termination::Singular,
        };
        let settings = Settings { is_cautious: true, ..self.settings };
        if is_lost
            && settings.probes
            && settings.method != Method::PureGaussNewton
            && let Some(second) = run(Self { linear: &[], settings, ..self })
        {
            let evaluations = descent.evaluations + second.evaluations;
            if second.cost < (1.0 - 1e-9) * descent.cost
                || second.termination == Termination::Cancelled
            {
                descent = second;
            }
            descent.evaluations = evaluations;
        }
        self.widen(&mut descent, start);
        Some(descent)
    }

    #[inline(never)]
    fn descend_in<Z: Size>(
        self,
        size: Z,
        passes: &mut dyn Passes,
        start: &[f64],
        observer: Observer,
    ) -> Option<Descent> {
        let (lower, upper) =
            (self.plan.gather(&self.plan.lower), self.plan.gather(&self.plan.upper));
        let mut solver = Solver::new(
            Dense::new(size, passes),
            self.settings,
            Bounds::new(&lower, &upper),
            self.linear,
        );
        let termination = solver.minimize(start, observer)?;
        let end = &mut *solver.current;
        let mut curvature = solver.objective.curvature(&end.params, &mut end.local);
        if let Some(j) = solver.idle_parameter {
            curvature.norms[j] = 0.0;
        }
        if solver.has_weak_direction {
            curvature.resolution = curvature.resolution.max(WEAK);
        }
        Some(Descent {
            params: Short::from_slice(&end.params),
            cost: end.cost,
            termination,
            iterations: solver.iterations,
            evaluations: solver.evaluations,
            curvature,
        })
    }

    /// The one-step solve, for residuals linear in every free parameter. It ignores the bounds.
    pub(crate) fn solve_linear(self, passes: &mut dyn Passes) -> Option<Descent> {
        let mut descent =
            with_size!(self.plan.free.len(), size => solve_linear(size, passes); 1 2 3)?;
        self.widen(&mut descent, &self.plan.values);
        Some(descent)
    }

    /// Solves for the linear parameters of `params` in one pass, and returns the cost there.
    pub(crate) fn project(self, passes: &mut dyn Passes, params: &mut [f64]) -> f64 {
        let (lower, upper) =
            (self.plan.gather(&self.plan.lower), self.plan.gather(&self.plan.upper));
        let mut free = Short::from_slice(&self.plan.gather(params));
        let cost = with_size!(free.len(), size => {
            let dense = Dense::new(size, passes).precise();
            Solver::new(dense, self.settings, Bounds::new(&lower, &upper), self.linear).project(&mut free)
        }; 1 2 3);
        self.plan.scatter(&free, params);
        cost
    }

    /// Puts the fixed parameters back.
    #[inline]
    fn widen(self, descent: &mut Descent, all: &[f64]) {
        if self.plan.is_all_free() {
            return;
        }
        let free = std::mem::replace(&mut descent.params, Short::from_slice(all));
        self.plan.scatter(&free, &mut descent.params);
        if let Termination::Plateau { parameter } = &mut descent.termination {
            *parameter = self.plan.free[*parameter];
        }
    }
}
