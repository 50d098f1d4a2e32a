//! What the solver's one loop asks of a problem, dense or sparse.

use super::Size;

/// The quadratic model S + 2 gᵀδ + δᵀHδ at a point, with g = Jᵀf and H ≈ JᵀJ.
pub(crate) trait LocalModel {
    /// g = Jᵀf, half the gradient of S.
    fn gradient(&self) -> &[f64];
    /// The norms of J's columns.
    fn column_norms(&self) -> &[f64];
    /// Whether J is known to be the same in both models, as it is in a linear problem.
    fn has_jacobian_of(&self, _other: &Self) -> bool {
        false
    }
}

/// The equations (H + damping · diag(scale)²) δ = -g, with δ = 0 where `held`.
#[derive(Clone, Copy)]
pub(crate) struct System<'a> {
    pub held: &'a [bool],
    pub damping: f64,
    pub scale: &'a [f64],
    /// Whether H may include what the objective has learnt of the second-order term.
    pub second_order: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Solution {
    /// -gᵀδ
    pub slope: f64,
    /// Some columns depend on the others. Their entries of δ are exactly zero.
    pub rank_deficient: bool,
    /// H included a second-order term.
    pub second_order: bool,
}

/// A cost to minimise: S, or its robust counterpart.
pub(crate) trait Objective {
    type Size: Size;
    type Local: LocalModel;

    /// Whether several factorisations for each step are affordable. If so, the damping is fitted
    /// to a trust radius and singular points are probed. If not, the damping is updated directly.
    const CHEAP_SOLVES: bool;

    fn size(&self) -> Self::Size;

    /// The damping to begin with, where solves are dear.
    fn first_damping(&self) -> f64 {
        0.0
    }

    /// Whether J is right to rounding error, so that what looks linear is.
    fn has_exact_jacobian(&self) -> bool {
        true
    }

    /// Room for a model. The loop keeps two: at the current point, and at a trial.
    fn new_local(&self) -> Self::Local;

    /// The cost at `params`, or NaN where it is not defined. `origin` is the model from which the
    /// step was taken, for an objective that keeps its point on a manifold there.
    fn evaluate(&mut self, params: &[f64], origin: &Self::Local, local: &mut Self::Local) -> f64;

    /// Completes the model at the point last evaluated. False if it is not finite.
    fn linearize(&mut self, params: &[f64], local: &mut Self::Local) -> bool;

    /// `None` if the matrix cannot be factorised, so that more damping is needed.
    fn solve(
        &mut self,
        local: &mut Self::Local,
        system: System,
        step: &mut [f64],
    ) -> Option<Solution>;

    /// vᵀM⁻¹v for the matrix M of the last solve. Needed only with [`Self::CHEAP_SOLVES`].
    fn inverse_form(&mut self, _local: &mut Self::Local, _v: &[f64]) -> f64 {
        f64::NAN
    }

    /// The fall in cost that the Gauss-Newton model predicts: -2 gᵀδ - |Jδ|².
    fn reduction(&self, local: &Self::Local, step: &[f64]) -> f64;

    /// δᵀAδ, for the estimate A of the term Σ f ∇²f that JᵀJ leaves out.
    fn second_order_form(&self, _step: &[f64]) -> f64 {
        0.0
    }

    /// Improves that estimate from the change in gradient over an accepted step.
    fn learn(&mut self, _from: &Self::Local, _to: &Self::Local, _step: &[f64]) {}

    /// Drops that estimate.
    fn forget(&mut self) {}
}
