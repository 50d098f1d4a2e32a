//! The number of a [`Problem`](crate::Problem): num-dual's fixed-size dual, under the safe rules.

use num_dual::{Derivative, DualSVec64};

use super::rules::{self, FirstOrder};
use super::{Arithmetic, Binary, Condition, Number, Unary};

/// A value with its derivatives along `N` parameters: what a [`Problem`](crate::Problem)'s closure
/// computes with. See [`Number`] for its methods. It can be compared and branched on.
pub type Dual<const N: usize> = Number<DualSVec64<N>>;

impl<const N: usize> Dual<N> {
    /// A parameter, whose derivative is 1 in the given direction.
    #[inline]
    pub(crate) fn variable(value: f64, direction: usize) -> Self {
        Self(DualSVec64::from_re(value).derivative(direction))
    }

    #[inline]
    pub(crate) fn derivatives(self) -> [f64; N] {
        self.0.eps.0.map_or([0.0; N], |column| column.data.0[0])
    }
}

impl<const N: usize> FirstOrder for DualSVec64<N> {
    type Part = f64;

    #[inline]
    fn part(self) -> Number<f64> {
        Number(self.re)
    }

    #[inline]
    fn with_part(self, value: Number<f64>) -> Self {
        Self::new(value.0, self.eps)
    }

    #[inline]
    fn is_constant(&self) -> bool {
        self.eps.0.is_none()
    }

    #[inline]
    fn chain(self, Number(slope): Number<f64>) -> Self {
        let Some(mut column) = self.eps.0 else {
            return self;
        };
        let derivatives = &mut column.data.0[0];
        if slope.is_normal() {
            derivatives.iter_mut().for_each(|d| *d *= slope);
        } else {
            *derivatives = derivatives.map(|d| d.binary(Binary::Chain, slope));
        }
        Self::new(self.re, Derivative::some(column))
    }

    #[inline]
    fn choose(condition: Condition<f64>, yes: Self, no: Self) -> Self {
        Self::from_re(condition.0).select(yes, no)
    }
}

impl<const N: usize> Arithmetic for DualSVec64<N> {
    const ORDER: usize = 1;

    #[inline]
    fn constant(value: f64) -> Self {
        Self::from_re(value)
    }

    #[inline]
    fn value(self) -> f64 {
        self.re
    }

    #[inline(always)]
    fn unary(self, op: Unary) -> Self {
        rules::unary(op, self)
    }

    #[inline(always)]
    fn binary(self, op: Binary, other: Self) -> Self {
        rules::binary(op, self, other)
    }

    #[inline]
    fn select(self, yes: Self, no: Self) -> Self {
        if self.re != 0.0 { yes } else { no }
    }
}
