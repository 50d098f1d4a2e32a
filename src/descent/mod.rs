//! One descent from a start to a verdict: the loop and the judge, on one objective.

mod dense;

pub(crate) use dense::{DenseDescent, DenseSolver};

use crate::certify::{self, Verdict};
use crate::linalg::Short;
use crate::minimize::{Minimizer, Settings, Strategy};
use crate::noise::NoiseFloor;
use crate::reduce::Objective;

/// Where a descent ended, with JᵀJ there in the form `C`.
#[derive(Clone, Debug)]
pub(crate) struct Descent<C> {
    /// Every parameter, the fixed ones too.
    pub params: Short<f64>,
    pub cost: f64,
    pub verdict: Verdict,
    pub iterations: usize,
    /// That of rounding, for all rows together.
    pub noise: NoiseFloor,
    pub curvature: C,
}

impl<C> Descent<C> {
    /// Counts the steps that led to this descent's start.
    pub(crate) fn after(self, iterations: usize) -> Self {
        Self { iterations: self.iterations + iterations, ..self }
    }
}

/// Descends from variables that are within the bounds. `None` if the cost or its model is not finite
/// there. `response_norm` is that of the weighted y, if there is one.
#[inline]
pub(crate) fn run<O: Objective, S: Strategy<O>, C>(
    minimizer: &mut Minimizer<O>,
    start: &[f64],
    settings: Settings,
    response_norm: Option<f64>,
    curvature: impl FnOnce(&mut Minimizer<O>) -> C,
) -> Option<Descent<C>> {
    minimizer.move_to(start, None).then_some(())?;
    let verdict = certify::descend::<O, S>(minimizer, settings, response_norm);
    let curvature = curvature(minimizer);
    let end = &minimizer.current;
    Some(Descent {
        params: minimizer.objective.parameters(&end.variables, &end.local),
        cost: end.cost,
        verdict,
        iterations: minimizer.iterations,
        noise: end.rounding(),
        curvature,
    })
}
