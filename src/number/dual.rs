//! The number of a [`Problem`](crate::Problem): one of num-dual's dual numbers for each direction,
//! sharing their value.
//!
//! num-dual's own vector type holds an optional nalgebra matrix, whose arithmetic the compiler does
//! not inline. An integrator runs twice as fast on this one.

use std::array;

use num_dual::Dual64;

use super::rules::{self, FirstOrder};
use super::{Arithmetic, Binary, Condition, Number, Unary};

/// A value with its derivatives along `N` parameters: what a [`Problem`](crate::Problem)'s closure
/// computes with. See [`Number`] for its methods. It can be compared and branched on.
pub type Dual<const N: usize> = Number<Tangents<N>>;

/// The representation of a [`Dual`].
#[derive(Clone, Copy, Debug)]
pub struct Tangents<const N: usize> {
    value: f64,
    derivatives: [f64; N],
    /// If not, the derivatives are zero, and work on them is skipped.
    varies: bool,
}

impl<const N: usize> Dual<N> {
    /// A parameter, whose derivative is 1 in the given direction.
    #[inline]
    pub(crate) fn variable(value: f64, direction: usize) -> Self {
        Self(Tangents::varying(value, |k| f64::from(k == direction)))
    }

    #[inline]
    pub(crate) fn derivatives(self) -> [f64; N] {
        self.0.derivatives
    }
}

impl FirstOrder for Dual64 {
    type Part = f64;

    #[inline(always)]
    fn part(self) -> Number<f64> {
        Number(self.re)
    }

    #[inline(always)]
    fn with_part(self, value: Number<f64>) -> Self {
        Self::new(value.0, self.eps)
    }

    #[inline(always)]
    fn is_constant(&self) -> bool {
        self.eps == 0.0
    }

    #[inline(always)]
    fn chain(self, slope: Number<f64>) -> Self {
        Self::new(self.re, self.eps.binary(Binary::Chain, slope.0))
    }

    #[inline(always)]
    fn choose(condition: Condition<f64>, yes: Self, no: Self) -> Self {
        if condition.0 != 0.0 { yes } else { no }
    }
}

impl<const N: usize> Tangents<N> {
    #[inline(always)]
    fn varying(value: f64, derivative: impl Fn(usize) -> f64) -> Self {
        let mut derivatives = [0.0; N];
        for (k, entry) in derivatives.iter_mut().enumerate() {
            *entry = derivative(k);
        }
        Self { value, derivatives, varies: true }
    }

    #[inline(always)]
    fn along(&self, direction: usize) -> Dual64 {
        Dual64::new(self.value, self.derivatives[direction])
    }

    /// Applies the rule in each direction anew, where a partial derivative is zero or out of range.
    #[cold]
    #[inline(never)]
    fn carefully(op: Binary, a: [Dual64; N], b: [Dual64; N]) -> [f64; N] {
        array::from_fn(|k| rules::binary(op, a[k], b[k]).eps)
    }
}

impl<const N: usize> Arithmetic for Tangents<N> {
    const ORDER: usize = 1;

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self { value, derivatives: [0.0; N], varies: false }
    }

    #[inline(always)]
    fn value(self) -> f64 {
        self.value
    }

    #[inline(always)]
    fn literal(self) -> Option<f64> {
        (!self.varies).then_some(self.value)
    }

    #[inline(always)]
    fn unary(self, op: Unary) -> Self {
        if !self.varies {
            return Self::constant(self.value.unary(op));
        }
        let Dual64 { re, eps: slope } = rules::unary(op, Dual64::new(self.value, 1.0));
        if slope.is_normal() {
            Self::varying(re, |k| self.derivatives[k] * slope)
        } else {
            Self::varying(re, |k| self.derivatives[k].binary(Binary::Chain, slope))
        }
    }

    #[inline(always)]
    fn binary(self, op: Binary, other: Self) -> Self {
        let (a, b) = (self, other);
        let partial =
            |da, db| rules::binary(op, Dual64::new(a.value, da), Dual64::new(b.value, db)).eps;
        let value = a.value.binary(op, b.value);
        let derivatives = match (op, a.varies, b.varies) {
            (Binary::Add | Binary::Sub, _, false) => return Self { value, ..a },
            (Binary::Add, ..) => return Self::varying(value, |k| (a.along(k) + b.along(k)).eps),
            (Binary::Sub, ..) => return Self::varying(value, |k| (a.along(k) - b.along(k)).eps),
            (_, false, false) => return Self::constant(value),
            (Binary::Mul, _, false) => return Self::varying(value, |k| (a.along(k) * b.value).eps),
            (Binary::Mul, false, _) => return Self::varying(value, |k| (b.along(k) * a.value).eps),
            (Binary::Mul, ..) => return Self::varying(value, |k| (a.along(k) * b.along(k)).eps),
            (Binary::Min | Binary::Max, ..) => return if partial(1.0, 0.0) == 1.0 { a } else { b },
            (Binary::Less | Binary::AtMost, ..) => return Self::constant(value),
            _ => {
                let by_a = if a.varies { partial(1.0, 0.0) } else { 1.0 };
                let by_b = if b.varies { partial(0.0, 1.0) } else { 1.0 };
                if by_a.is_normal() && by_b.is_normal() {
                    return Self::varying(value, |k| {
                        a.derivatives[k] * by_a + b.derivatives[k] * by_b
                    });
                }
                Self::carefully(op, array::from_fn(|k| a.along(k)), array::from_fn(|k| b.along(k)))
            }
        };
        Self { value, derivatives, varies: true }
    }

    #[inline(always)]
    fn select(self, yes: Self, no: Self) -> Self {
        if self.value != 0.0 { yes } else { no }
    }
}
