//! Elementary functions on vectors, within 2 ulp of the standard library's (`tanh` rarely 3).
//!
//! Each reduces its argument to a short interval and evaluates a Chebyshev fit there. Vectors with
//! a rare argument (NaN, a negative base, a huge angle) go to the standard library, so special
//! values agree with it by construction.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_4, LOG2_E, LOG10_E, SQRT_2};

use fearless_simd::{Select, Simd, SimdBase, SimdFloat, SimdMask, u64x8};

use super::{Lane, Vector, load, splat, two_sum};
use crate::number::{Arithmetic, Binary, Unary};

/// Adding 1.5 * 2^52 rounds to a whole number, which then stands in the low bits.
const ROUNDER: f64 = 6755399441055744.0;

/// ln 2 in two parts. The first has 32 bits, so its product with an exponent is exact.
const LN_2: [f64; 2] = [0.6931471806019545, -4.2009150726810846e-11];

#[inline(always)]
pub(crate) fn by_lane<S: Simd>(op: Unary, x: Vector<S>) -> Vector<S> {
    load(x.simd, &unary_by_lane(op, *x))
}

#[inline(never)]
fn unary_by_lane(op: Unary, x: Lane) -> Lane {
    x.map(|x| x.unary(op))
}

#[inline(never)]
pub(crate) fn binary_by_lane(op: Binary, a: Lane, b: Lane) -> Lane {
    std::array::from_fn(|i| a[i].binary(op, b[i]))
}

/// Evaluates a polynomial, constant term first. Even and odd terms run side by side, which halves
/// the latency of Horner's rule.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: Vector<S>, coefficients: [f64; N]) -> Vector<S> {
    let square = x * x;
    let mut halves = [splat(x.simd, 0.0); 2];
    for k in (0..N).rev() {
        halves[k % 2] = if k + 2 >= N {
            splat(x.simd, coefficients[k])
        } else {
            halves[k % 2].mul_add(square, coefficients[k])
        };
    }
    halves[1].mul_add(x, halves[0])
}

/// 2^k, for `shifted` = k + [`ROUNDER`].
#[inline(always)]
fn power_of_two<S: Simd>(shifted: Vector<S>) -> Vector<S> {
    Vector::from_bits((shifted.to_bits() << 52) + 1f64.to_bits())
}

/// exp(x + tail) = 2^k (1 + r + rest), where `shifted` is k + [`ROUNDER`].
struct ExpParts<S: Simd> {
    r: Vector<S>,
    rest: Vector<S>,
    shifted: Vector<S>,
}

impl<S: Simd> ExpParts<S> {
    #[inline(always)]
    fn mantissa(&self) -> Vector<S> {
        self.r + self.rest + 1.0
    }
}

#[inline(always)]
fn exp_parts<S: Simd>(x: Vector<S>, tail: Option<Vector<S>>) -> ExpParts<S> {
    /// (exp(r) - 1 - r) / r² for |r| up to ln(2) / 2
    const SERIES: [f64; 10] = [
        0.5000000000000001,
        0.16666666666666669,
        0.04166666666662413,
        0.008333333333330062,
        0.0013888888917213717,
        0.00019841269863053618,
        2.4801521295954376e-05,
        2.7557268459997064e-06,
        2.7620088445409746e-07,
        2.510038549551032e-08,
    ];
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let k = shifted - ROUNDER;
    let head = k.mul_add(-LN_2[0], x);
    let r = match tail {
        Some(tail) => head + k.mul_add(-LN_2[1], tail),
        None => k.mul_add(-LN_2[1], head),
    };
    ExpParts { r, rest: polynomial(r, SERIES) * (r * r), shifted }
}

#[inline(always)]
fn exp_with_tail<S: Simd>(x: Vector<S>, tail: Option<Vector<S>>) -> Vector<S> {
    if x.abs().simd_lt(700.0).all_true() {
        let parts = exp_parts(x, tail);
        return Vector::from_bits(parts.mantissa().to_bits() + (parts.shifted.to_bits() << 52));
    }
    // Far tails are common, so they stay vectorised. Two factors reach zero and infinity.
    let beyond = x.abs().simd_gt(760.0);
    let x = beyond.select(splat(x.simd, 760.0).copysign(x), x);
    let zero = splat(x.simd, 0.0);
    let parts = exp_parts(x, Some(beyond.select(zero, tail.unwrap_or(zero))));
    let half = (parts.shifted - ROUNDER).mul_add(0.5, ROUNDER);
    parts.mantissa() * power_of_two(half) * power_of_two(parts.shifted - (half - ROUNDER))
}

#[inline(always)]
pub(crate) fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    exp_with_tail(x, None)
}

#[inline(always)]
fn is_positive_normal<S: Simd>(x: Vector<S>) -> bool {
    (x.simd_ge(f64::MIN_POSITIVE) & x.simd_le(f64::MAX)).all_true()
}

/// For a positive normal x = 2^k (1 + f), with 1 + f within a factor √2 of 1, and s = f / (2 + f):
/// ln x = k ln 2 + 2s + s·rest.
struct LnParts<S: Simd> {
    k: Vector<S>,
    f: Vector<S>,
    s: Vector<S>,
    rest: Vector<S>,
}

#[inline(always)]
fn ln_parts<S: Simd>(x: Vector<S>) -> LnParts<S> {
    /// (2 atanh(s) - 2s - 2s³/3) / s⁵, in s²
    const SERIES: [f64; 8] = [
        0.4,
        0.2857142857142937,
        0.2222222222165554,
        0.1818181833547124,
        0.15384594954137945,
        0.13334805149611875,
        0.11706224135460942,
        0.11723306234080849,
    ];
    let biased: u64x8<S> = (x.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    let k = Vector::from_bits(biased + ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let f = Vector::from_bits(x.to_bits() - (biased << 52) + 1f64.to_bits()) - 1.0;
    let s = f / (f + 2.0);
    let z = s * s;
    let rest = polynomial(z, SERIES).mul_add(z, 2.0 / 3.0) * z;
    LnParts { k, f, s, rest }
}

#[inline(always)]
pub(crate) fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    if !is_positive_normal(x) {
        return by_lane(Unary::Ln, x);
    }
    let LnParts { k, f, s, rest } = ln_parts(x);
    // 2s = f - s·f, which leaves the exact f as the leading term.
    k.mul_add(LN_2[0], f + s.mul_add(rest - f, k * LN_2[1]))
}

/// ln x as a leading part and a tail, and the term of it that has double precision only.
#[inline(always)]
fn ln_extended<S: Simd>(x: Vector<S>) -> (Vector<S>, Vector<S>, Vector<S>) {
    let LnParts { k, f, s, rest } = ln_parts(x);
    let cubic = s * rest;
    // What the rounding of s lost: its remainder, over 2 + f, times the slope 2 / (1 - s²).
    let lost = (-s).mul_add_precise(f, f - (s + s)) * s.mul_add(s - 1.0, 1.0);
    let (head, error) = two_sum(k * LN_2[0], s + s);
    let small = cubic + k.mul_add(LN_2[1], error + lost);
    let ln = head + small;
    (ln, small - (ln - head), cubic)
}

/// x^y and ln x. The logarithm is carried to more than double precision, since its error is
/// multiplied by y.
#[inline(always)]
pub(crate) fn pow_ln<S: Simd>(x: Vector<S>, y: Vector<S>) -> (Vector<S>, Vector<S>) {
    let (ln, ln_tail, cubic) = ln_extended(x);
    let accurate = (y * cubic).abs().simd_le(0.0625) & y.abs().simd_le(1e18);
    if !(is_positive_normal(x) && accurate.all_true()) {
        return (load(x.simd, &binary_by_lane(Binary::Pow, *x, *y)), by_lane(Unary::Ln, x));
    }
    let product = y * ln;
    let tail = y.mul_add(ln_tail, y.mul_sub_precise(ln, product));
    (exp_with_tail(product, Some(tail)), ln)
}

/// [`Unary::Log2`] or [`Unary::Log10`], exact at the powers of the base.
#[inline(always)]
pub(crate) fn log<S: Simd>(op: Unary, x: Vector<S>) -> Vector<S> {
    if !is_positive_normal(x) {
        return by_lane(op, x);
    }
    let factor = if op == Unary::Log2 {
        [LOG2_E, 2.0355273740931033e-17]
    } else {
        [LOG10_E, 1.098319650216765e-17]
    };
    let (ln, tail, _) = ln_extended(x);
    ln.mul_add_precise(factor[0], ln.mul_add(factor[1], tail * factor[0]))
}

/// [`Unary::Sinh`], [`Unary::Cosh`] or [`Unary::Tanh`].
#[inline(always)]
pub(crate) fn hyperbolic<S: Simd>(op: Unary, x: Vector<S>) -> Vector<S> {
    let size = if op == Unary::Tanh { x.abs().min(20.0) * 2.0 } else { x.abs() };
    if !(size.simd_lt(700.0) & x.simd_eq(x)).all_true() {
        return by_lane(op, x);
    }
    // g = exp(size) - 1, which keeps its digits near zero, and what its last roundings lost.
    let ExpParts { r, rest, shifted } = exp_parts(size, None);
    let scale = power_of_two(shifted);
    let (linear, first_error) = two_sum(scale - 1.0, r * scale);
    let (g, g_tail) = two_sum(linear, rest.mul_add(scale, first_error));
    // q = g / (g + offset), likewise.
    let offset = splat(x.simd, if op == Unary::Tanh { 2.0 } else { 1.0 });
    let (sum, sum_tail) = two_sum(g, offset);
    let q = g / sum;
    let remainder = (-q).mul_add_precise(sum, g) - q * sum_tail;
    let q_tail = (g_tail - q * g_tail + remainder) / sum;
    match op {
        Unary::Sinh => ((g + (q + (g_tail + q_tail))) * 0.5).copysign(x),
        Unary::Cosh => (g * 0.5).mul_add(q, 1.0),
        _ => (q + q_tail).copysign(x),
    }
}

#[inline(always)]
pub(crate) fn sin_cos<S: Simd>(x: Vector<S>) -> (Vector<S>, Vector<S>) {
    /// π/2 in three parts. The first two have 33 bits, so their multiples up to 2^20 are exact.
    const HALF_PI: [f64; 3] = [1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21];
    /// (sin r - r) / r³ in r², for |r| up to π/4
    const SINE: [f64; 6] = [
        -0.16666666666666666,
        0.008333333333330925,
        -0.00019841269836722418,
        2.755731608381636e-06,
        -2.5051127944014188e-08,
        1.5917848524808262e-10,
    ];
    /// (cos r - 1 + r²/2) / r⁴ in r²
    const COSINE: [f64; 6] = [
        0.041666666666666664,
        -0.0013888888888887382,
        2.480158729874307e-05,
        -2.7557317260008837e-07,
        2.0876143827993133e-09,
        -1.1382456778061306e-11,
    ];
    const SIGN: u64 = 1 << 63;

    let size = x.abs();
    if !size.simd_le(1.5e6).all_true() {
        return (by_lane(Unary::Sin, x), by_lane(Unary::Cos, x));
    }
    let shifted = size.mul_add(FRAC_2_PI, ROUNDER);
    let k = shifted - ROUNDER;
    let head = k.mul_add(-HALF_PI[0], size);
    let r = k.mul_add(-HALF_PI[1], head);
    let tail = k.mul_add(-HALF_PI[2], k.mul_add(-HALF_PI[1], head - r));
    let z = r * r;
    let sin = r + polynomial(z, SINE).mul_add(r * z, tail * z.mul_add(-0.5, 1.0));
    let cos = z.mul_add(polynomial(z, COSINE).mul_add(z, -0.5), -r * tail) + 1.0;

    let quadrant = shifted.to_bits();
    let odd = (quadrant & 1).simd_eq(1);
    let sin_sign = ((quadrant << 62) ^ x.to_bits()) & SIGN;
    let cos_sign = ((quadrant + 1) << 62) & SIGN;
    (
        Vector::from_bits(odd.select(cos, sin).to_bits() ^ sin_sign),
        Vector::from_bits(odd.select(sin, cos).to_bits() ^ cos_sign),
    )
}

#[inline(always)]
pub(crate) fn atan<S: Simd>(x: Vector<S>) -> Vector<S> {
    /// (atan t - t) / t³ in t², for |t| up to tan(π/8)
    const SERIES: [f64; 11] = [
        -0.3333333333333333,
        0.19999999999995438,
        -0.14285714284649173,
        0.11111111013860688,
        -0.0909090452147169,
        0.07692181876036845,
        -0.06664492945806264,
        0.05857988350245762,
        -0.05084610357631765,
        0.03920743321261196,
        -0.019147248964611768,
    ];
    const QUARTER_PI_TAIL: f64 = 3.061616997868383e-17;

    let (size, one) = (x.abs(), splat(x.simd, 1.0));
    let (middle, high) = (size.simd_gt(SQRT_2 - 1.0), size.simd_gt(SQRT_2 + 1.0));
    let eighths = high.select(one + one, middle.select(one, splat(x.simd, 0.0)));
    let numerator = high.select(-one, size - eighths);
    let t = numerator / high.select(size, middle.select(size + one, one));
    let z = t * t;
    let small = polynomial(z, SERIES).mul_add(z * t, eighths * QUARTER_PI_TAIL);
    (eighths.mul_add(FRAC_PI_4, t) + small).copysign(x)
}
