//! `DualNum`, and the traits it requires, for [`Number`].

use std::fmt;

use num_dual::{DualNum, DualStruct, Mappable};
use num_traits::{FromPrimitive, Inv, Num, One, Signed, Zero};

use super::functions::with_elementary_functions;
use super::{Arithmetic, Number, select};

macro_rules! forward {
    ($($name:ident $op:ident),*) => {$(
        #[inline]
        fn $name(&self) -> Self {
            Number::$name(*self)
        }
    )*};
}

impl<T: Arithmetic> Number<T> {
    /// The spherical Bessel function of an order up to 2, given its closed form. Near zero that
    /// form cancels, and the power series takes over.
    fn spherical_bessel(self, order: i32, closed_form: Self) -> Self {
        let mut term = self.powi(order) / [1.0, 3.0, 15.0][order as usize];
        let mut series = term;
        for k in 1..8 {
            term *= self * self / f64::from(-2 * k * (2 * (order + k) + 1));
            series += term;
        }
        select(self.abs().less_than(0.5), series, closed_form)
    }
}

impl<T: Arithmetic> DualNum for Number<T> {
    type Primitive = f64;
    type InnerDual = f64;
    const NDERIV: usize = T::ORDER;

    with_elementary_functions!(forward);
    forward!(recip Recip);

    #[inline]
    fn from_re(re: f64) -> Self {
        re.into()
    }

    #[inline]
    fn scale(self, factor: &f64) -> Self {
        self * factor
    }

    #[inline]
    fn powi(&self, exponent: i32) -> Self {
        Number::powi(*self, exponent)
    }

    #[inline]
    fn powf(&self, exponent: f64) -> Self {
        Number::powf(*self, exponent)
    }

    #[inline]
    fn powd(&self, exponent: Self) -> Self {
        Number::pow(*self, exponent)
    }

    #[inline]
    fn log(&self, base: f64) -> Self {
        Number::log(*self, base)
    }

    #[inline]
    fn sin_cos(&self) -> (Self, Self) {
        Number::sin_cos(*self)
    }

    #[inline]
    fn atan2(&self, x: Self) -> Self {
        Number::atan2(*self, x)
    }

    fn sph_j0(&self) -> Self {
        self.spherical_bessel(0, self.sin() / self)
    }

    fn sph_j1(&self) -> Self {
        self.spherical_bessel(1, (self.sin() / self - self.cos()) / self)
    }

    fn sph_j2(&self) -> Self {
        self.spherical_bessel(2, 3.0 * self.sph_j1() / self - self.sph_j0())
    }
}

impl<T: Arithmetic> DualStruct for Number<T> {
    type Real = f64;
    type Inner = f64;

    #[inline]
    fn re(&self) -> f64 {
        self.0.value()
    }

    #[inline]
    fn from_inner(inner: &f64) -> Self {
        inner.into()
    }
}

impl<T: Arithmetic> Mappable<Self> for Number<T> {
    type Output<O> = O;

    fn map_dual<M: Fn(Self) -> O, O>(self, map: M) -> O {
        map(self)
    }
}

impl<T: Arithmetic> Zero for Number<T> {
    #[inline]
    fn zero() -> Self {
        0.0.into()
    }

    #[inline]
    fn is_zero(&self) -> bool {
        *self == 0.0
    }
}

impl<T: Arithmetic> One for Number<T> {
    #[inline]
    fn one() -> Self {
        1.0.into()
    }
}

impl<T: Arithmetic> Default for Number<T> {
    fn default() -> Self {
        Self::zero()
    }
}

impl<T: Arithmetic> Num for Number<T> {
    type FromStrRadixErr = <f64 as Num>::FromStrRadixErr;

    fn from_str_radix(text: &str, radix: u32) -> Result<Self, Self::FromStrRadixErr> {
        f64::from_str_radix(text, radix).map(Self::from)
    }
}

impl<T: Arithmetic> Signed for Number<T> {
    forward!(abs Abs, signum Signum);

    fn abs_sub(&self, other: &Self) -> Self {
        (self - other).max(0.0)
    }

    fn is_positive(&self) -> bool {
        self.0.value().is_sign_positive()
    }

    fn is_negative(&self) -> bool {
        self.0.value().is_sign_negative()
    }
}

impl<T: Arithmetic> Inv for Number<T> {
    type Output = Self;

    #[inline]
    fn inv(self) -> Self {
        self.recip()
    }
}

impl<T: Arithmetic> FromPrimitive for Number<T> {
    fn from_i64(value: i64) -> Option<Self> {
        Self::from_f64(value as f64)
    }

    fn from_u64(value: u64) -> Option<Self> {
        Self::from_f64(value as f64)
    }

    fn from_f64(value: f64) -> Option<Self> {
        Some(value.into())
    }
}

impl<T: Arithmetic> fmt::Debug for Number<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: Arithmetic> fmt::Display for Number<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
