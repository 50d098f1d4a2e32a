//! Descents on a dense problem, compiled for its count of free parameters.

use super::Descent;
use crate::certify::Verdict;
use crate::error::Termination;
use crate::linalg::{Short, Size, with_size};
use crate::minimize::{Bounds, Budget, Minimizer, Point, Settings, TrustRegion, solve_linear};
use crate::noise::NoiseFloor;
use crate::parameters::ParameterSpace;
use crate::reduce::dense::{Curvature, Dense};
use crate::reduce::{Objective, Reducer};

/// The curvature is boxed, since a descent is handed on often.
pub(crate) type DenseDescent = Descent<Box<Curvature>>;

/// Parameters here are all of them, the fixed ones too.
#[derive(Clone, Copy)]
pub(crate) struct DenseSolver<'a> {
    pub space: &'a ParameterSpace,
    /// For each free parameter, whether it is one of those that enter linearly.
    pub linear: &'a [bool],
    /// The norm of the weighted y, if there is one.
    pub response_norm: Option<f64>,
}

impl DenseSolver<'_> {
    /// `None` if the cost or its derivatives are not finite at the start.
    pub(crate) fn descend(
        self,
        reducer: &mut dyn Reducer,
        start: &[f64],
        settings: Settings,
        budget: &mut Budget,
    ) -> Option<DenseDescent> {
        let start = self.space.gather(start);
        with_size!(start.len(), size => self.descend_in(size, reducer, &start, settings, budget))
    }

    #[inline(never)]
    fn descend_in<Z: Size>(
        self,
        size: Z,
        reducer: &mut dyn Reducer,
        start: &[f64],
        settings: Settings,
        budget: &mut Budget,
    ) -> Option<DenseDescent> {
        let limits = self.space.free_limits();
        let objective = Dense::new(size, self.space, reducer);
        let points = &mut Point::pair(&objective);
        let minimizer = &mut Minimizer::new(
            objective,
            points,
            Bounds::new(&limits),
            settings.eliminated(self.linear),
            budget,
        );
        super::run::<_, TrustRegion, _>(minimizer, start, settings, self.response_norm, |end| {
            let point = &mut *end.current;
            end.objective.curvature(&point.variables, &mut point.local)
        })
    }

    /// The one-step solve, for residuals that are linear in every free parameter. It ignores the bounds.
    pub(crate) fn solve_linear(
        self,
        reducer: &mut dyn Reducer,
        budget: &mut Budget,
    ) -> Option<DenseDescent> {
        let (params, cost, curvature) = with_size!(self.space.free.len(), size => {
            solve_linear(Dense::new(size, self.space, reducer), budget)
        }; 1 2 3)?;
        let noise = NoiseFloor::of_rounding(&curvature.norms, &self.space.gather(&params), cost);
        Some(Descent {
            params,
            cost,
            verdict: Verdict::Minimum(Termination::Linear),
            iterations: 1,
            noise,
            curvature,
        })
    }

    /// Solves for the linear parameters of `params` in one pass, and returns the cost there.
    pub(crate) fn project(self, reducer: &mut dyn Reducer, params: &mut [f64]) -> f64 {
        let limits = self.space.free_limits();
        let mut free = Short::from_slice(&self.space.gather(params));
        let cost = with_size!(free.len(), size => {
            let objective = Dense::new(size, self.space, reducer).precise();
            let (points, budget) = (&mut Point::pair(&objective), &mut Budget::default());
            Minimizer::new(objective, points, Bounds::new(&limits), self.linear, budget).project(&mut free)
        }; 1 2 3);
        self.space.scatter(&free, params);
        cost
    }

    /// The cost and JᵀJ at a point.
    pub(crate) fn evaluate(
        self,
        reducer: &mut dyn Reducer,
        params: &[f64],
    ) -> Option<(f64, Box<Curvature>)> {
        let free = self.space.gather(params);
        with_size!(free.len(), size => {
            let mut objective = Dense::new(size, self.space, reducer).precise();
            let (cost, mut local) = objective.model_at(&free)?;
            Some((cost, objective.curvature(&free, &mut local)))
        }; 1 2 3)
    }
}
