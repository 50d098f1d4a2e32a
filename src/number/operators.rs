//! Operators and conversions of [`Number`].

use std::cmp::Ordering;
use std::iter::{Product, Sum};
use std::ops::{
    Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign,
};

use num_traits::Pow;

use super::{Arithmetic, Binary, Number, Unary};

macro_rules! conversions {
    ($($source:ty => |$value:ident| $inner:expr;)*) => {$(
        impl<T: Arithmetic> From<$source> for Number<T> {
            #[inline]
            fn from($value: $source) -> Self {
                Self($inner)
            }
        }
    )*};
}

conversions! {
    f64 => |value| T::constant(value);
    &f64 => |value| T::constant(*value);
    i32 => |value| T::constant(value.into());
    &Number<T> => |value| value.0;
}

/// Implements an operator for each kind of left side. A call would cost more than the arithmetic,
/// so optimised builds always inline it.
macro_rules! operator {
    ($trait:ident $method:ident |$a:ident, $b:ident| $apply:expr) => {
        operator!($trait $method |$a, $b| $apply; [R: Into<Number<T>>] Number<T>, R);
        operator!($trait $method |$a, $b| $apply; [R: Into<Number<T>>] &Number<T>, R);
        operator!($trait $method |$a, $b| $apply; [] f64, Number<T>);
        operator!($trait $method |$a, $b| $apply; [] f64, &Number<T>);
        operator!($trait $method |$a, $b| $apply; [] &f64, Number<T>);
        operator!($trait $method |$a, $b| $apply; [] &f64, &Number<T>);
    };
    ($trait:ident $method:ident |$a:ident, $b:ident| $apply:expr; [$($generics:tt)*] $left:ty, $right:ty) => {
        impl<T: Arithmetic, $($generics)*> $trait<$right> for $left {
            type Output = Number<T>;

            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, right: $right) -> Number<T> {
                let ($a, $b): (Number<T>, Number<T>) = (self.into(), right.into());
                $apply
            }
        }
    };
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $assign_trait:ident $assign:ident;)*) => {$(
        operator!($trait $method |a, b| a.binary(Binary::$trait, b));

        impl<T: Arithmetic, R: Into<Self>> $assign_trait<R> for Number<T> {
            #[inline]
            fn $assign(&mut self, right: R) {
                *self = self.binary(Binary::$trait, right);
            }
        }
    )*};
}

arithmetic! {
    Add add AddAssign add_assign;
    Sub sub SubAssign sub_assign;
    Mul mul MulAssign mul_assign;
    Div div DivAssign div_assign;
    Rem rem RemAssign rem_assign;
}
operator!(Pow pow |a, b| a.pow(b));

impl<T: Arithmetic> Neg for Number<T> {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl<T: Arithmetic> Neg for &Number<T> {
    type Output = Number<T>;

    #[inline]
    fn neg(self) -> Number<T> {
        -*self
    }
}

impl<T: Arithmetic, R: Into<Self>> Sum<R> for Number<T> {
    #[inline]
    fn sum<I: Iterator<Item = R>>(terms: I) -> Self {
        terms.fold(Self::from(0.0), Add::add)
    }
}

impl<T: Arithmetic, R: Into<Self>> Product<R> for Number<T> {
    #[inline]
    fn product<I: Iterator<Item = R>>(factors: I) -> Self {
        factors.fold(Self::from(1.0), Mul::mul)
    }
}

macro_rules! comparisons {
    ($($left:ty, $right:ty;)*) => {$(
        impl<T: Arithmetic> PartialEq<$right> for $left {
            #[inline]
            fn eq(&self, right: &$right) -> bool {
                self.partial_cmp(right) == Some(Ordering::Equal)
            }
        }

        impl<T: Arithmetic> PartialOrd<$right> for $left {
            #[inline]
            fn partial_cmp(&self, right: &$right) -> Option<Ordering> {
                let (left, right) = (Number::<T>::from(self), Number::<T>::from(right));
                left.re().partial_cmp(&right.re())
            }
        }
    )*};
}

comparisons! {
    Number<T>, Number<T>;
    Number<T>, f64;
    f64, Number<T>;
}
