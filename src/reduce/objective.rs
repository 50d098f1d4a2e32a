//! What the loop and the judge ask of a problem, whatever its structure.

use crate::linalg::{Short, Size, dot};
use crate::noise::NoiseFloor;
use crate::residuals::ROUNDING_RESOLUTION;

/// The quadratic model S + 2 gᵀδ + δᵀHδ at a point, with g = Jᵀf and H ≈ JᵀJ.
pub(crate) trait LocalModel: Clone {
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

impl<'a> System<'a> {
    #[inline]
    pub(crate) fn undamped(held: &'a [bool]) -> Self {
        Self { held, damping: 0.0, scale: &[], second_order: false }
    }

    /// The root of what damping adds to the diagonal entry of a column, once that is scaled to
    /// unit norm.
    #[inline]
    pub(super) fn damping_root(&self, variable: usize, inverse_norm: f64) -> f64 {
        /// This holds a variable, and its square is still finite.
        const HOLDING: f64 = 1e100;
        if self.damping == 0.0 {
            return 0.0;
        }
        (self.damping.sqrt() * (self.scale[variable] * inverse_norm)).min(HOLDING)
    }
}

/// What solving a [`System`] showed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Solved {
    /// The Newton decrement -gᵀδ. Without damping it is the predicted reduction.
    pub decrement: f64,
    /// Some columns depend on the others. Their entries of δ are exactly zero.
    pub rank_deficient: bool,
    /// The rank of the columns that were not held.
    pub rank: usize,
    /// Those of them that are independent by [`CLEAR_MARGIN`].
    pub clear_rank: usize,
    /// H included a second-order term.
    pub second_order: bool,
    /// The ridge that a sparse factorisation needs has shortened the step much.
    pub is_held_back: bool,
}

/// Columns that are independent by this many times J's resolution are not so by rounding.
pub(crate) const CLEAR_MARGIN: f64 = 1e3;

/// A cost to minimise, S or its robust counterpart, as a function of *variables*: the free
/// parameters, or coordinates on their manifolds.
pub(crate) trait Objective {
    type Size: Size;
    type Local: LocalModel;

    fn size(&self) -> Self::Size;

    /// Room for a model. The loop keeps two: at the current point, and at a trial.
    fn new_local(&self) -> Self::Local;

    /// The cost, or NaN where it is not defined. `origin` is the model from which the step was
    /// taken, for an objective that keeps its point on a manifold there.
    fn evaluate(&mut self, variables: &[f64], origin: &Self::Local, local: &mut Self::Local)
    -> f64;

    /// Completes the model at the point last evaluated, which has this `cost`, and returns the noise
    /// floor there. `None` if the model is not finite.
    fn linearize(
        &mut self,
        variables: &[f64],
        cost: f64,
        local: &mut Self::Local,
    ) -> Option<NoiseFloor>;

    /// The cost and the model at a point that is on no manifold, if they are finite.
    fn model_at(&mut self, variables: &[f64]) -> Option<(f64, Self::Local)> {
        let (origin, mut local) = (self.new_local(), self.new_local());
        let cost = self.evaluate(variables, &origin, &mut local);
        (cost.is_finite() && self.linearize(variables, cost, &mut local).is_some())
            .then_some((cost, local))
    }

    /// From now on, judges rounding row by row: see [`discard_errors`](crate::noise::discard_errors).
    /// That is slower, so it is done only on demand. False if it is done already.
    fn resolve_rows(&mut self) -> bool;

    /// All parameters, the fixed ones too, at variables near those of `local`.
    fn parameters(&self, variables: &[f64], local: &Self::Local) -> Short<f64>;

    /// The parameter that a variable is, unless it is a coordinate on a manifold.
    fn parameter_of(&self, variable: usize) -> Option<usize>;

    /// See [`Evaluator::resolution`](crate::residuals::Evaluator::resolution).
    fn resolution(&self) -> f64 {
        ROUNDING_RESOLUTION
    }

    /// `None` if the matrix cannot be factorised, so that more damping is needed.
    fn solve(
        &mut self,
        local: &mut Self::Local,
        system: System,
        step: &mut [f64],
    ) -> Option<Solved>;

    /// Replaces v by M⁻¹v, for the matrix M of the last solve. v is zero where that held.
    fn solve_again(&mut self, local: &Self::Local, v: &mut [f64]);

    /// vᵀM⁻¹v for the same matrix.
    fn inverse_form(&mut self, local: &Self::Local, v: &[f64]) -> f64 {
        let mut solved = v.to_vec();
        self.solve_again(local, &mut solved);
        dot(v, &solved)
    }

    /// J's rank, and its rank by [`CLEAR_MARGIN`]. The default sees only columns of zeros.
    fn ranks(&mut self, local: &mut Self::Local) -> [usize; 2] {
        [local.column_norms().iter().filter(|&&norm| norm > 0.0).count(); 2]
    }

    /// The fall in cost that the Gauss-Newton model predicts: -2 gᵀδ - |Jδ|².
    fn reduction(&mut self, local: &Self::Local, step: &[f64]) -> f64;

    /// δᵀAδ, for the estimate A of the term Σ f ∇²f that JᵀJ leaves out. `None` if the objective
    /// keeps no such estimate.
    fn second_order_form(&self, _step: &[f64]) -> Option<f64> {
        None
    }

    /// Improves that estimate from the change in gradient over an accepted step.
    fn learn(&mut self, _from: &Self::Local, _to: &Self::Local, _step: &[f64]) {}

    /// Drops that estimate.
    fn forget(&mut self) {}
}
