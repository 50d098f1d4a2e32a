//! The vector loops. Each is written once, for eight lanes, and compiled for every instruction set
//! that `fearless_simd` knows; the processor's best is chosen at run time.
//!
//! Everything between a dispatch and the vector operations must be `#[inline(always)]`, closures
//! included, or it is compiled for the baseline processor.

mod block;
mod columns;
pub(crate) mod elementary;
mod gram;
mod householder;
mod refine;

use fearless_simd::{Simd, SimdFrom, f64x8};

pub(crate) use block::RowBlock;
pub(crate) use columns::{each_lane, load_precisions, moments, scale_by_roots, survey};
pub(crate) use gram::add_products;
#[cfg(test)]
pub(crate) use householder::fold_with;
pub(crate) use householder::{SAFE_SQUARES, extreme_norm, fold_into_triangle};
pub(crate) use refine::{add_exact_gradient, add_extended};

pub(crate) const LANES: usize = 8;

/// Eight consecutive rows of a column, in memory.
pub(crate) type Lane = [f64; LANES];

/// Eight consecutive rows of a column, in registers.
pub(crate) type Vector<S> = f64x8<S>;

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, lane: &Lane) -> Vector<S> {
    Vector::simd_from(simd, *lane)
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f64) -> Vector<S> {
    Vector::simd_from(simd, value)
}

/// The rounded sum and its exact rounding error (Knuth).
#[inline(always)]
fn two_sum<T>(a: T, b: T) -> (T, T)
where
    T: Copy + std::ops::Add<Output = T> + std::ops::Sub<Output = T>,
{
    let sum = a + b;
    let b_share = sum - a;
    (sum, (a - (sum - b_share)) + (b - b_share))
}

/// Evaluates `$body` with `$simd` bound to the best instruction set of this processor.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use vectorized;

pub(crate) use elementary::{atan, ln};
