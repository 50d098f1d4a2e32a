//! The derivative of each operation, for direct and recorded evaluation alike.
//!
//! num-dual supplies most. The rest have forms that give the right limit where num-dual's give NaN
//! or overflow: a zero base, a far tail, a huge denominator.

use std::f64::consts::FRAC_2_SQRT_PI;

use num_dual::DualNum;

use super::{Arithmetic, Binary, Condition, Number, Unary, select};

/// One of num-dual's first-order numbers.
pub(crate) trait FirstOrder: DualNum<Primitive = f64> + Copy {
    /// What its value and derivatives are made of.
    type Part: Arithmetic;

    fn part(self) -> Number<Self::Part>;
    fn with_part(self, value: Number<Self::Part>) -> Self;
    /// Whether the derivative is known to be zero.
    fn is_constant(&self) -> bool;
    /// Multiplies the derivative by `slope`, as [`Binary::Chain`] does, and keeps the value.
    fn chain(self, slope: Number<Self::Part>) -> Self;
    fn choose(condition: Condition<Self::Part>, yes: Self, no: Self) -> Self;
}

/// The derivative of a function, from its argument and its value.
type Slope<T> = fn(Number<T>, Number<T>) -> Number<T>;

#[inline(always)]
pub(crate) fn unary<D: FirstOrder>(op: Unary, argument: D) -> D {
    let x = argument.part();
    let safe = |slope: Slope<D::Part>| {
        let y = x.unary(op);
        argument.chain(slope(x, y)).with_part(y)
    };
    match op {
        Unary::Neg => -argument,
        Unary::Exp2 => argument.exp2(),
        Unary::ExpM1 => argument.exp_m1(),
        Unary::Ln => argument.ln(),
        Unary::Log2 => argument.log2(),
        Unary::Log10 => argument.log10(),
        Unary::Ln1p => argument.ln_1p(),
        Unary::Sin => argument.sin(),
        Unary::Cos => argument.cos(),
        Unary::Asin => argument.asin(),
        Unary::Acos => argument.acos(),
        Unary::Atan => argument.atan(),
        Unary::Sinh => argument.sinh(),
        Unary::Cosh => argument.cosh(),
        Unary::Asinh => argument.asinh(),
        Unary::Acosh => argument.acosh(),
        Unary::Atanh => argument.atanh(),

        Unary::Signum | Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc => {
            D::zero().with_part(x.unary(op))
        }
        Unary::Abs => safe(|x, _| x.signum()),
        Unary::Exp => safe(|_, y| y),
        Unary::Sqrt => safe(|_, y| 0.5 / y),
        Unary::Cbrt => safe(|_, y| (3.0 * y * y).recip()),
        Unary::Tan => safe(|_, y| 1.0 + y * y),
        // 1 - tanh² cancels to nothing in the tails.
        Unary::Tanh => safe(|x, y| (1.0 + y.abs()).powi(2) * (-2.0 * x.abs()).exp()),
        Unary::Erf => safe(|x, _| FRAC_2_SQRT_PI * (-x * x).exp()),
        Unary::Erfc => safe(|x, _| -FRAC_2_SQRT_PI * (-x * x).exp()),
    }
}

#[inline(always)]
pub(crate) fn binary<D: FirstOrder>(op: Binary, left: D, right: D) -> D {
    let (a, b) = (left.part(), right.part());
    let y = a.binary(op, b);
    let derivative = match op {
        Binary::Add => return left + right,
        Binary::Sub => return left - right,
        Binary::Mul => return left * right,
        Binary::Chain => left.chain(b) + right.chain(a),
        // Never forms b², which overflows long before the derivative does.
        Binary::Div => left.chain(b.recip()) - right.chain(b.recip()).chain(y),
        Binary::Rem => left - right.chain((a / b).trunc()),
        Binary::Pow => power(left, right, y),
        Binary::Atan2 => {
            let inverse = a.hypot(b).recip();
            (left.chain(b * inverse) - right.chain(a * inverse)).chain(inverse)
        }
        Binary::Min => D::choose(a.at_most(y), left, right),
        Binary::Max => D::choose(a.at_least(y), left, right),
        Binary::Less | Binary::AtMost => D::zero(),
    };
    derivative.with_part(y)
}

/// The derivative of `y = base ^ exponent`. Only a varying exponent needs a logarithm, so a
/// negative base with a constant exponent is fine.
#[inline]
fn power<D: FirstOrder>(base: D, exponent: D, y: Number<D::Part>) -> D {
    let (x, p) = (base.part(), exponent.part());
    let mut derivative = D::zero();
    if !base.is_constant() {
        let at_one_or_less = select(p.less_than(1.0), f64::INFINITY, 1.0);
        let at_zero = select(p.greater_than(1.0), 0.0, at_one_or_less);
        let lower_power = select(x.abs().greater_than(0.0), y / x, at_zero);
        derivative += base.chain(p.binary(Binary::Chain, lower_power));
    }
    if !exponent.is_constant() {
        derivative += exponent.chain(y.binary(Binary::Chain, x.ln()));
    }
    derivative
}
