//! The primitive operations, and their meaning on `f64`, which every other path must match.

use super::Arithmetic;

/// A function of one argument. Each is the `f64` method of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum Unary {
    Neg, Abs, Signum, Floor, Ceil, Round, Trunc,
    Sqrt, Cbrt, Exp, Exp2, ExpM1, Ln, Log2, Log10, Ln1p,
    Sin, Cos, Tan, Asin, Acos, Atan,
    Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
    Erf, Erfc,
}

/// A function of two arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Pow,
    Atan2,
    Min,
    Max,
    /// 1 if the first is less than the second, else 0.
    Less,
    /// 1 if the first is at most the second, else 0.
    AtMost,
    /// The chain rule's product, in which zero times anything is zero: what does not move, or has
    /// no effect, contributes nothing, however steep the other factor.
    Chain,
}

impl Arithmetic for f64 {
    const ORDER: usize = 0;

    #[inline]
    fn constant(value: f64) -> Self {
        value
    }

    #[inline]
    fn value(self) -> f64 {
        self
    }

    #[inline(always)]
    fn unary(self, op: Unary) -> Self {
        match op {
            Unary::Neg => -self,
            Unary::Abs => self.abs(),
            Unary::Signum => self.signum(),
            Unary::Floor => self.floor(),
            Unary::Ceil => self.ceil(),
            Unary::Round => self.round(),
            Unary::Trunc => self.trunc(),
            Unary::Sqrt => self.sqrt(),
            Unary::Cbrt => self.cbrt(),
            Unary::Exp => self.exp(),
            Unary::Exp2 => self.exp2(),
            Unary::ExpM1 => self.exp_m1(),
            Unary::Ln => self.ln(),
            Unary::Log2 => self.log2(),
            Unary::Log10 => self.log10(),
            Unary::Ln1p => self.ln_1p(),
            Unary::Sin => self.sin(),
            Unary::Cos => self.cos(),
            Unary::Tan => self.tan(),
            Unary::Asin => self.asin(),
            Unary::Acos => self.acos(),
            Unary::Atan => self.atan(),
            Unary::Sinh => self.sinh(),
            Unary::Cosh => self.cosh(),
            Unary::Tanh => self.tanh(),
            Unary::Asinh => self.asinh(),
            Unary::Acosh => self.acosh(),
            Unary::Atanh => self.atanh(),
            Unary::Erf => libm::erf(self),
            Unary::Erfc => libm::erfc(self),
        }
    }

    #[inline(always)]
    fn binary(self, op: Binary, other: Self) -> Self {
        match op {
            Binary::Add => self + other,
            Binary::Sub => self - other,
            Binary::Mul => self * other,
            Binary::Div => self / other,
            Binary::Rem => self % other,
            Binary::Pow => self.powf(other),
            Binary::Atan2 => self.atan2(other),
            Binary::Min => self.min(other),
            Binary::Max => self.max(other),
            Binary::Less => f64::from(self < other),
            Binary::AtMost => f64::from(self <= other),
            Binary::Chain if self == 0.0 || other == 0.0 => 0.0,
            Binary::Chain => self * other,
        }
    }

    #[inline]
    fn select(self, yes: Self, no: Self) -> Self {
        if self != 0.0 { yes } else { no }
    }
}
