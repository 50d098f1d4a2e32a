//! A number with `f64`'s digits and a far wider exponent, for products such as exp(u) · erfc(v)
//! whose factors overflow and underflow although they do not.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E, LOG10_E};

use super::{Arithmetic, Binary, Unary};

/// The rounding of a larger argument alone would leave its exponential under seven digits.
const LARGEST_ARGUMENT: f64 = 1e9;
/// Up to here, an exponential and its reciprocal are normal `f64`s.
const ORDINARY_ARGUMENT: f64 = 700.0;
/// What `LN_2` lacks of ln 2.
const LN_2_REST: f64 = 2.3190468138462996e-17;

/// `fraction` · 2^`exponent`. The exponent is 0 for a zero, an infinity or NaN.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wide {
    fraction: f64,
    exponent: i64,
}

impl Wide {
    fn new(factor: f64, exponent: i64) -> Self {
        if factor == 0.0 || !factor.is_finite() {
            return Self { fraction: factor, exponent: 0 };
        }
        let (fraction, own) = libm::frexp(factor);
        Self { fraction, exponent: exponent.saturating_add(own.into()) }
    }

    /// The value in units of 2^`exponent`.
    fn scaled(self, exponent: i64) -> f64 {
        let shift = self.exponent.saturating_sub(exponent).clamp(i16::MIN.into(), i16::MAX.into());
        libm::ldexp(self.fraction, shift as i32)
    }

    pub(crate) fn is_zero(self) -> bool {
        self.fraction == 0.0
    }

    fn is_huge(self) -> bool {
        self.exponent > f64::MAX_EXP.into()
    }

    fn is_tiny(self) -> bool {
        self.exponent < f64::MIN_EXP.into()
    }

    fn times(self, factor: f64) -> Self {
        Self::new(self.fraction * factor, self.exponent)
    }

    fn exp(x: f64) -> Self {
        if !(ORDINARY_ARGUMENT..LARGEST_ARGUMENT).contains(&x.abs()) {
            return Self::constant(x.exp());
        }
        let twos = (x * LOG2_E).round();
        Self::new(((-twos).mul_add(LN_2, x) - twos * LN_2_REST).exp(), twos as i64)
    }

    fn ln(self) -> f64 {
        self.fraction.ln() + self.exponent as f64 * LN_2
    }

    fn root(self, degree: i64, op: Unary) -> Self {
        let whole = self.exponent.div_euclid(degree);
        Self::new(self.scaled(degree * whole).unary(op), whole)
    }

    /// The asymptotic series, whose ninth term is below rounding where `erfc` underflows.
    fn erfc_tail(x: f64) -> Self {
        let series = (1..=8).rev().fold(1.0, |rest, k| 1.0 - (f64::from(k) - 0.5) / (x * x) * rest);
        // The rounding error of x² would be magnified by its size.
        let correction = 1.0 - x.mul_add(x, -(x * x));
        Self::exp(-x * x).times(0.5 * FRAC_2_SQRT_PI / x * series * correction)
    }

    fn pow(self, power: f64) -> Self {
        let plain = self.value().powf(power);
        let is_special = self.fraction == 0.0 || !(self.fraction.is_finite() && power.is_finite());
        if is_special || (plain.is_normal() && !self.is_tiny()) {
            return Self::constant(plain);
        }
        Self::exp(power * self.unary(Unary::Abs).ln()).times(self.fraction.signum().powf(power))
    }
}

impl Arithmetic for Wide {
    const ORDER: usize = 0;

    fn constant(value: f64) -> Self {
        Self::new(value, 0)
    }

    fn value(self) -> f64 {
        self.scaled(0)
    }

    fn unary(self, op: Unary) -> Self {
        use Unary::*;
        /// From here on, `erfc` is near underflow.
        const TAIL: f64 = 26.0;
        let (x, sign) = (self.value(), self.fraction.signum());
        let (is_beyond, is_steep) = (self.is_huge() || self.is_tiny(), x.abs() > ORDINARY_ARGUMENT);
        match op {
            Neg | Abs => Self { fraction: self.fraction.unary(op), ..self },
            Sqrt => self.root(2, op),
            Cbrt => self.root(3, op),
            Exp => Self::exp(x),
            Exp2 if is_steep => Self::constant(2.0).pow(x),
            ExpM1 if is_steep && x > 0.0 => Self::exp(x),
            Sinh if is_steep => Self::exp(x.abs()).times(0.5 * sign),
            Cosh if is_steep => Self::exp(x.abs()).times(0.5),
            Erfc if x > TAIL && x.is_finite() => Self::erfc_tail(x),
            Ln if is_beyond => Self::constant(self.ln()),
            Log2 if is_beyond => Self::constant(self.ln() * LOG2_E),
            Log10 if is_beyond => Self::constant(self.ln() * LOG10_E),
            Ln1p if self.is_huge() => Self::constant(self.ln()),
            Acosh if self.is_huge() => Self::constant(self.ln() + LN_2),
            Asinh if self.is_huge() => Self::constant(sign * (self.times(sign).ln() + LN_2)),
            Floor | Ceil | Round | Trunc if self.is_huge() => self,
            ExpM1 | Ln1p | Sin | Tan | Asin | Atan | Sinh | Tanh | Asinh | Atanh
                if self.is_tiny() =>
            {
                self
            }
            Erf if self.is_tiny() => self.times(FRAC_2_SQRT_PI),
            _ => Self::constant(x.unary(op)),
        }
    }

    fn binary(self, op: Binary, other: Self) -> Self {
        use Binary::*;
        let (a, b) = (self, other);
        let common = [a, b].into_iter().filter(|x| x.fraction != 0.0).map(|x| x.exponent).max();
        let common = common.unwrap_or(0);
        let aligned = || a.scaled(common).binary(op, b.scaled(common));
        match op {
            Mul | Chain => {
                Self::new(a.fraction.binary(op, b.fraction), a.exponent.saturating_add(b.exponent))
            }
            Div => Self::new(a.fraction / b.fraction, a.exponent.saturating_sub(b.exponent)),
            Pow => a.pow(b.value()),
            Add | Sub | Rem => Self::new(aligned(), common),
            Less | AtMost | Atan2 => Self::constant(aligned()),
            Min | Max if aligned() == a.scaled(common) => a,
            Min | Max => b,
        }
    }

    fn select(self, yes: Self, no: Self) -> Self {
        if self.fraction != 0.0 { yes } else { no }
    }
}
