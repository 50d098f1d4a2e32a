//! The one-step solve of a linear problem, refined to the exact solution of the stored data.

use super::Descent;
use crate::error::Termination;
use crate::local::dense::Dense;
use crate::local::{Form, LocalModel, Objective, Passes, Short, Size, System};

/// Minimises residuals that are linear in all parameters. `None` if they are not finite.
///
/// The step is taken from zero. Each further pass forms the residuals and the gradient in twice the
/// working precision and corrects with the same factor, until the correction is lost in rounding.
pub(super) fn solve_linear<Z: Size>(size: Z, passes: &mut dyn Passes) -> Option<Descent> {
    const REFINEMENTS: usize = 8;

    let mut dense = Dense::new(size, passes).precise();
    let (origin, local) = (dense.new_local(), &mut dense.new_local());
    let mut params = size.filled(0.0);
    let mut cost = dense.evaluate(&params, &origin, local);
    if !(cost.is_finite() && dense.linearize(&params, local)) {
        return None;
    }
    let curvature = dense.curvature(&params, local);
    let system =
        System { held: &size.filled(false), damping: 0.0, scale: &[], second_order: false };
    dense.solve(local, system, &mut params)?;
    local.shorten(&mut params);

    let mut correction = size.filled(0.0);
    let (mut evaluations, mut previous) = (1, f64::INFINITY);
    while evaluations <= REFINEMENTS {
        let exact = dense.pass(&params, Form::Exact);
        evaluations += 1;
        (0..size.len()).for_each(|j| correction[j] = exact.exact(j));
        local.solve_again(&mut correction);
        let fall: f64 = (0..size.len()).map(|j| correction[j] * exact.exact(j)).sum();
        let norms = local.column_norms();
        let scaled = |v: &[f64], j: usize| (v[j] * norms[j]).abs();
        let largest = |v: &[f64]| (0..size.len()).map(|j| scaled(v, j)).fold(0.0, f64::max);
        let length = largest(&correction);
        cost = exact.cost();
        if !(length < previous && fall.is_finite()) {
            break;
        }
        cost = (cost - fall).max(0.0);
        (0..size.len()).for_each(|j| params[j] -= correction[j]);
        // The error left is this correction times the relative error of a solve.
        let left = length * local.solve_error().min(1.0);
        let floor = 1e-3 * largest(&params);
        let is_exact =
            (0..size.len()).all(|j| left <= f64::EPSILON * scaled(&params, j).max(floor));
        if is_exact {
            break;
        }
        previous = length;
    }
    (cost.is_finite() && params.iter().all(|b| b.is_finite())).then(|| Descent {
        params: Short::from_slice(&params),
        cost,
        termination: Termination::Linear,
        iterations: 1,
        evaluations,
        curvature,
    })
}
