//! The one-step solve of a linear problem, refined to the exact solution of the stored data.

use super::Budget;
use crate::linalg::{Short, Size};
use crate::reduce::dense::{Curvature, Dense};
use crate::reduce::{Form, LocalModel, Objective, System};

/// Each refinement gains at least two digits, unless the columns count as dependent.
const REFINEMENTS: usize = 8;
/// A variable whose term is under this share of the largest needs no more digits than that one.
const MINOR: f64 = 1e-3;

/// Minimises residuals that are linear in all free parameters, and returns all parameters, the
/// cost and JᵀJ. `None` if the residuals are not finite.
///
/// The step is taken from zero. Each further pass forms the residuals and the gradient in twice the
/// working precision and corrects with the same factor, until the correction is lost in rounding.
pub(crate) fn solve_linear<Z: Size>(
    dense: Dense<Z>,
    budget: &mut Budget,
) -> Option<(Short<f64>, f64, Box<Curvature>)> {
    let (size, mut dense) = (dense.size(), dense.precise());
    budget.evaluations += 1;
    let mut params = size.filled(0.0);
    let (mut cost, ref mut local) = dense.model_at(&params)?;
    let curvature = dense.curvature(&params, local);
    cost -= dense.solve(local, System::undamped(&size.filled(false)), &mut params)?.decrement;
    local.shorten(&mut params);

    let mut correction = size.filled(0.0);
    let mut previous = f64::INFINITY;
    for _ in 0..REFINEMENTS {
        if budget.check().is_break() {
            break;
        }
        let exact = dense.pass(&params, Form::Exact);
        budget.evaluations += 1;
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
        let floor = MINOR * largest(&params);
        let is_exact =
            (0..size.len()).all(|j| left <= f64::EPSILON * scaled(&params, j).max(floor));
        if is_exact {
            break;
        }
        previous = length;
    }
    let is_finite = cost.is_finite() && params.iter().all(|b| b.is_finite());
    is_finite.then(|| (dense.parameters(&params, local), cost.max(0.0), curvature))
}
