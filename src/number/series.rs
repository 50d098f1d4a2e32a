//! A Laurent series in a small t > 0, for the limits of quotients such as sin(u) / u.
//!
//! It knows how many of its terms are right, so a limit that needs more comes out as NaN.

use std::array::from_fn;

use num_dual::Dual;

use super::{Arithmetic, Binary, Number, Unary, rules};

/// Enough for the derivative of (sin u - u cos u) / u³, a sphere's form factor.
const TERMS: usize = 6;
/// Terms cancel if their sum is under this share of one, since each has some tens of roundings.
const CANCELLED: f64 = 1e-13;
/// An order beyond any that arithmetic reaches.
const BEYOND: i32 = 1 << 20;

/// t^`order` (c₀ + c₁t + ...) + O(t^(`order` + `known`)), where c₀ is not zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Series {
    order: i32,
    known: usize,
    terms: [f64; TERMS],
}

impl Series {
    const ZERO: Self = Self { order: BEYOND, known: 0, terms: [0.0; TERMS] };
    const UNKNOWN: Self = Self { order: -BEYOND, ..Self::ZERO };

    /// `value` + `slope` · t
    pub(crate) fn line(value: f64, slope: f64) -> Self {
        Self::new(0, TERMS as i32, |power| [value, slope, 0.0][power.min(2) as usize])
    }

    /// From the coefficient of each power in the range `first..end`.
    fn new(first: i32, end: i32, coefficient: impl Fn(i32) -> f64) -> Self {
        let end = end.min(first + TERMS as i32);
        let order = (first..end).find(|&power| coefficient(power) != 0.0).unwrap_or(end);
        let known = (end - order) as usize;
        let terms = from_fn(|k| if k < known { coefficient(order + k as i32) } else { 0.0 });
        let is_sound = order > -BEYOND / 2 && terms.iter().all(|term| term.is_finite());
        if is_sound { Self { order: order.min(BEYOND), known, terms } } else { Self::UNKNOWN }
    }

    /// The first power whose coefficient is not known.
    fn end(self) -> i32 {
        self.order + self.known as i32
    }

    fn coefficient(self, power: i32) -> f64 {
        usize::try_from(power - self.order).ok().and_then(|k| self.terms.get(k)).map_or(0.0, |&c| c)
    }

    fn sign(self) -> f64 {
        if self.known == 0 { f64::NAN } else { self.terms[0].signum() }
    }

    fn times(self, factor: f64) -> Self {
        Self::new(self.order, self.end(), |power| factor * self.coefficient(power))
    }

    fn plus(self, other: Self) -> Self {
        Self::new(self.order.min(other.order), self.end().min(other.end()), |power| {
            let (a, b) = (self.coefficient(power), other.coefficient(power));
            if (a + b).abs() <= CANCELLED * a.abs() { 0.0 } else { a + b }
        })
    }

    fn product(self, other: Self) -> Self {
        if self.order.min(other.order) == -BEYOND {
            return Self::UNKNOWN;
        }
        let order = self.order + other.order;
        Self::new(order, order + self.known.min(other.known) as i32, |power| {
            let k = (power - order) as usize;
            (0..=k).map(|i| self.terms[i] * other.terms[k - i]).sum()
        })
    }

    fn reciprocal(self) -> Self {
        if self.known == 0 {
            return Self::UNKNOWN;
        }
        let mut terms = [0.0; TERMS];
        for k in 0..self.known {
            let earlier: f64 = (0..k).map(|i| terms[i] * self.terms[k - i]).sum();
            terms[k] = (f64::from(k == 0) - earlier) / self.terms[0];
        }
        Self { order: -self.order, terms, ..self }
    }

    /// Integrates the function's own derivative rule, which needs the function to one term less.
    fn compose(self, op: Unary) -> Self {
        let (value, end) = (self.value().unary(op), self.end().min(TERMS as i32));
        if self.value().is_nan() || (1..end).all(|power| self.coefficient(power) == 0.0) {
            return Self::new(0, end.max(1), |power| if power == 0 { value } else { 0.0 });
        }
        let shorter = Self::new(0, end - 1, |power| self.coefficient(power));
        let rate = Self::new(0, end - 1, |k| f64::from(k + 1) * self.coefficient(k + 1));
        let slope = rules::unary(op, Dual::new(Number(shorter), Number(rate))).eps.0;
        if slope.order < 0 {
            return Self::UNKNOWN;
        }
        let integral = |power| slope.coefficient(power - 1) / f64::from(power);
        Self::new(0, slope.end() + 1, |power| if power == 0 { value } else { integral(power) })
    }
}

impl Arithmetic for Series {
    const ORDER: usize = 0;

    fn constant(value: f64) -> Self {
        if value == 0.0 { Self::ZERO } else { Self::line(value, 0.0) }
    }

    /// The limit as t goes to 0, or NaN if it is infinite or not known.
    fn value(self) -> f64 {
        if self.order >= 0 && self.end() > 0 { self.coefficient(0) } else { f64::NAN }
    }

    fn unary(self, op: Unary) -> Self {
        match op {
            Unary::Neg => self.times(-1.0),
            Unary::Abs => self.times(self.sign()),
            Unary::Signum => Self::constant(self.sign()),
            Unary::Sqrt if self.order != 0 && self.order % 2 == 0 && self.known > 0 => {
                let root = Self { order: 0, ..self }.compose(op);
                Self { order: root.order + self.order / 2, ..root }
            }
            _ => self.compose(op),
        }
    }

    fn binary(self, op: Binary, other: Self) -> Self {
        let (a, b) = (self, other);
        match op {
            Binary::Add => a.plus(b),
            Binary::Sub => a.plus(b.times(-1.0)),
            Binary::Chain if a.order.max(b.order) == BEYOND => Self::ZERO,
            Binary::Mul | Binary::Chain => a.product(b),
            Binary::Div => a.product(b.reciprocal()),
            Binary::Pow => b.product(a.compose(Unary::Ln)).compose(Unary::Exp),
            Binary::Less | Binary::AtMost => Self::constant(a.value().binary(op, b.value())),
            Binary::Min | Binary::Max => {
                let is_above = a.binary(Binary::Sub, b).sign() > 0.0;
                if is_above == (op == Binary::Max) { a } else { b }
            }
            Binary::Rem | Binary::Atan2 => {
                let value = a.value().binary(op, b.value());
                Self::new(0, 1, |_| value)
            }
        }
    }

    fn select(self, yes: Self, no: Self) -> Self {
        if self.value() != 0.0 { yes } else { no }
    }
}
