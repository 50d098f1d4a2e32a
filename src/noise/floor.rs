//! The noise floor: how far the computed residuals are from their mathematical values.

/// The norm of the numerical error in the weighted residuals.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct NoiseFloor(pub f64);

/// A sum of many terms is trusted to this share of itself.
const SUMMATION: f64 = 1e-11;
/// The floor counts one rounding of each term, and a long expression makes several.
const ROUNDINGS: f64 = 10.0;

impl NoiseFloor {
    /// The squares of smaller residuals are about to underflow.
    pub(crate) const UNDERFLOW: Self = Self(1e-145);

    /// How far the residuals move when each parameter changes in its last digit, given the norms of
    /// J's columns. It is a bound for all rows together, so one heavy row can dominate it.
    #[inline]
    pub(crate) fn of_rounding(norms: &[f64], params: &[f64], cost: f64) -> Self {
        let square = norms.iter().zip(params).fold(cost, |sum, (norm, b)| sum + (norm * b).powi(2));
        Self(f64::EPSILON * square.min(f64::MAX).sqrt()).max(Self::UNDERFLOW)
    }

    #[inline]
    pub(crate) fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    /// The least difference from `cost` that means anything.
    #[inline]
    pub(crate) fn resolution(self, cost: f64) -> f64 {
        SUMMATION * cost + 2.0 * ROUNDINGS * self.0 * cost.sqrt()
    }

    /// Whether a step that predicts this reduction would only chase the error.
    #[inline]
    pub(crate) fn hides(self, reduction: f64) -> bool {
        reduction <= (2.0 * self.0).powi(2)
    }

    /// Whether residuals with this sum of squares could be nothing but error, at the very worst.
    #[inline]
    pub(crate) fn could_explain(self, squares: f64) -> bool {
        squares.sqrt() <= ROUNDINGS * ROUNDINGS * self.0
    }
}

/// Sets each residual that is within its own error to zero, and its error too. A heavy row that is
/// fitted as well as it can be then adds no noise to the cost of the others.
pub(crate) fn discard_errors(residuals: &mut [f64], errors: &mut [f64]) {
    for (residual, error) in residuals.iter_mut().zip(errors) {
        if residual.abs() <= ROUNDINGS * *error && error.is_finite() {
            (*residual, *error) = (0.0, 0.0);
        }
    }
}
