//! `f64`'s methods on [`Number`].

use super::{Arithmetic, Binary, Condition, Number, Unary};

/// Up to here a whole exponent becomes multiplications, which keep polynomials exact.
const LARGEST_MULTIPLIED_EXPONENT: f64 = 1024.0;

/// Hands the macro `$each` the functions of one argument that `DualNum` requires.
macro_rules! with_elementary_functions {
    ($each:ident) => {
        $each! {
            sqrt Sqrt, cbrt Cbrt, exp Exp, exp2 Exp2, exp_m1 ExpM1,
            ln Ln, log2 Log2, log10 Log10, ln_1p Ln1p,
            sin Sin, cos Cos, tan Tan, asin Asin, acos Acos, atan Atan,
            sinh Sinh, cosh Cosh, tanh Tanh, asinh Asinh, acosh Acosh, atanh Atanh
        }
    };
}
pub(super) use with_elementary_functions;

macro_rules! methods {
    ($($name:ident $op:ident),*) => {$(
        #[doc = concat!("As [`f64::", stringify!($name), "`].")]
        #[inline]
        pub fn $name(self) -> Self {
            self.unary(Unary::$op)
        }
    )*};
}

impl<T: Arithmetic> Number<T> {
    with_elementary_functions!(methods);
    methods!(abs Abs, signum Signum, floor Floor, ceil Ceil, round Round, trunc Trunc);

    /// The error function.
    #[inline]
    pub fn erf(self) -> Self {
        self.unary(Unary::Erf)
    }

    /// The complementary error function, `1 - erf`, accurate in the tail.
    #[inline]
    pub fn erfc(self) -> Self {
        self.unary(Unary::Erfc)
    }

    /// As [`f64::recip`].
    #[inline]
    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// As [`f64::sin_cos`].
    #[inline]
    pub fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    /// As [`f64::powi`].
    #[inline]
    pub fn powi(self, exponent: i32) -> Self {
        let count = exponent.unsigned_abs();
        if count == 0 {
            return Self::from(1.0);
        }
        let mut power = self;
        for bit in (0..count.ilog2()).rev() {
            power *= power;
            if count >> bit & 1 == 1 {
                power *= self;
            }
        }
        if exponent < 0 { power.recip() } else { power }
    }

    /// As [`f64::powf`], and the same as [`pow`](Self::pow).
    #[inline]
    pub fn powf(self, exponent: impl Into<Self>) -> Self {
        self.pow(exponent)
    }

    #[inline]
    fn pow_constant(self, exponent: f64) -> Self {
        if exponent.abs() <= LARGEST_MULTIPLIED_EXPONENT && f64::from(exponent as i32) == exponent {
            self.powi(exponent as i32)
        } else if exponent == 0.5 {
            self.sqrt()
        } else if exponent == -0.5 {
            self.sqrt().recip()
        } else {
            self.binary(Binary::Pow, exponent)
        }
    }

    /// Raises to any power. For an `f64` base, import [`Pow`](crate::Pow) and write `10.0.pow(b)`.
    #[inline]
    pub fn pow(self, exponent: impl Into<Self>) -> Self {
        let exponent = exponent.into();
        match exponent.0.literal() {
            Some(literal) => self.pow_constant(literal),
            None => self.binary(Binary::Pow, exponent),
        }
    }

    /// As [`f64::log`].
    #[inline]
    pub fn log(self, base: impl Into<Self>) -> Self {
        self.ln() / base.into().ln()
    }

    /// As [`f64::atan2`].
    #[inline]
    pub fn atan2(self, x: impl Into<Self>) -> Self {
        self.binary(Binary::Atan2, x)
    }

    /// As [`f64::hypot`].
    #[inline]
    pub fn hypot(self, other: impl Into<Self>) -> Self {
        let (a, b) = (self.abs(), other.into().abs());
        // The squares themselves may overflow.
        let is_first = a.at_least(b);
        let (large, small) = (super::select(is_first, a, b), super::select(is_first, b, a));
        let length = large * (1.0 + (small / large).powi(2)).sqrt();
        super::select((a + b).greater_than(0.0), length, a + b)
    }

    /// `self * a + b`, with the usual two roundings.
    #[inline]
    pub fn mul_add(self, a: impl Into<Self>, b: impl Into<Self>) -> Self {
        self * a + b
    }

    /// As [`f64::min`].
    #[inline]
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Min, other)
    }

    /// As [`f64::max`].
    #[inline]
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Max, other)
    }

    /// `self.max(low).min(high)`.
    #[inline]
    pub fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.max(low).min(high)
    }

    /// As [`f64::to_radians`].
    #[inline]
    pub fn to_radians(self) -> Self {
        self * 1f64.to_radians()
    }

    /// As [`f64::to_degrees`].
    #[inline]
    pub fn to_degrees(self) -> Self {
        self * 1f64.to_degrees()
    }

    /// `self < other`, for [`select`](super::select).
    #[inline]
    pub fn less_than(self, other: impl Into<Self>) -> Condition<T> {
        Condition(self.binary(Binary::Less, other).0)
    }

    /// `self <= other`, for [`select`](super::select).
    #[inline]
    pub fn at_most(self, other: impl Into<Self>) -> Condition<T> {
        Condition(self.binary(Binary::AtMost, other).0)
    }

    /// `self > other`, for [`select`](super::select).
    #[inline]
    pub fn greater_than(self, other: impl Into<Self>) -> Condition<T> {
        other.into().less_than(self)
    }

    /// `self >= other`, for [`select`](super::select).
    #[inline]
    pub fn at_least(self, other: impl Into<Self>) -> Condition<T> {
        other.into().at_most(self)
    }

    /// The plain value, for a test or a log. What is computed from it has no derivatives, so it must
    /// not flow back into a residual.
    ///
    /// A [`Model`](crate::Model) is recorded before it has values, so there this is an error.
    #[inline]
    pub fn re(self) -> f64 {
        self.0.value()
    }

    /// As [`f64::is_finite`]. It reads the value, as [`re`](Self::re) does.
    #[inline]
    pub fn is_finite(self) -> bool {
        self.re().is_finite()
    }

    /// As [`f64::is_nan`]. It reads the value, as [`re`](Self::re) does.
    #[inline]
    pub fn is_nan(self) -> bool {
        self.re().is_nan()
    }
}
