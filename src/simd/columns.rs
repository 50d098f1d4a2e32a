//! Simple loops over whole columns.

use fearless_simd::{Select, Simd, SimdBase, SimdFloat, SimdMask};

use super::RowBlock;
use super::{LANES, Lane, Vector, load, splat, vectorized};

/// Calls `visit` with each lane of `values`. The last is padded with `padding`.
#[inline(always)]
pub(crate) fn each_lane<S: Simd>(
    simd: S,
    values: &[f64],
    padding: f64,
    mut visit: impl FnMut(usize, Vector<S>),
) {
    let (lanes, rest) = values.as_chunks::<LANES>();
    for (index, lane) in lanes.iter().enumerate() {
        visit(index, load(simd, lane));
    }
    if !rest.is_empty() {
        let lane: Lane = std::array::from_fn(|i| rest.get(i).copied().unwrap_or(padding));
        visit(lanes.len(), load(simd, &lane));
    }
}

/// The sum of the values' distances from `centre`, and that of their squares.
pub(crate) fn moments(values: &[f64], centre: f64) -> (f64, f64) {
    vectorized!(simd => {
        // Two of each, in turns, so that neither waits for its last addition.
        let [mut sum, mut other_sum, mut squares, mut other_squares] = [splat(simd, 0.0); 4];
        each_lane(simd, values, centre, #[inline(always)] |_, value| {
            let distance = value - centre;
            (sum, other_sum) = (other_sum, sum + distance);
            (squares, other_squares) = (other_squares, distance.mul_add(distance, squares));
        });
        ((sum + other_sum).reduce_sum(), (squares + other_squares).reduce_sum())
    })
}

/// What one pass finds out about weights or standard deviations.
pub(crate) struct Survey {
    /// The extremes, which may include a 1. Both are NaN if any value is.
    pub least: f64,
    pub greatest: f64,
    /// The count of the positive values, and the sum of their logarithms.
    pub positive: usize,
    pub log_sum: f64,
}

pub(crate) fn survey(values: &[f64]) -> Survey {
    const MANTISSA: u64 = (1 << 52) - 1;
    let mut total =
        Survey { least: f64::INFINITY, greatest: f64::NEG_INFINITY, positive: 0, log_sum: 0.0 };
    let mut has_nan = false;
    // Mantissas are multiplied and exponents added, which takes one logarithm for each chunk.
    for chunk in values.chunks(1000) {
        vectorized!(simd => {
            let [mut least, mut greatest] = [splat(simd, chunk[0]); 2];
            let (mut product, mut exponents, mut zeros) = (splat(simd, 1.0), splat(simd, 0.0).to_bits(), 0);
            each_lane(simd, chunk, 1.0, #[inline(always)] |_, value| {
                (least, greatest) = (least.min(value), greatest.max(value));
                has_nan |= value.is_nan().any_true();
                let is_zero = value.simd_eq(0.0);
                zeros += is_zero.to_bitmask().count_ones() as usize;
                let bits = is_zero.select(splat(simd, 1.0), value).to_bits();
                product *= Vector::from_bits((bits & MANTISSA) | 1f64.to_bits());
                exponents += bits >> 52;
            });
            let exponent = exponents.reduce_sum() as f64 - (1023 * chunk.len().next_multiple_of(LANES)) as f64;
            total.least = total.least.min(least.reduce_min());
            total.greatest = total.greatest.max(greatest.reduce_max());
            total.positive += chunk.len() - zeros;
            total.log_sum += product.reduce_product().ln() + exponent * std::f64::consts::LN_2;
        });
    }
    if has_nan { Survey { least: f64::NAN, greatest: f64::NAN, ..total } } else { total }
}

/// Writes 1/σ² into a column.
pub(crate) fn load_precisions(block: &mut RowBlock, column: usize, sigma: &[f64]) {
    let lanes = block.lanes();
    let column = &mut block.all_lanes()[column * lanes..][..lanes];
    vectorized!(simd => each_lane(simd, sigma, 1.0, #[inline(always)] |lane, sigma| {
        column[lane] = *(sigma * sigma).recip();
    }));
}

/// Multiplies the first `width` columns by the root of the next.
pub(crate) fn scale_by_roots(block: &mut RowBlock, width: usize) {
    let lanes = block.lanes();
    let (columns, rest) = block.all_lanes().split_at_mut(width * lanes);
    vectorized!(simd => for (lane, weight) in rest[..lanes].iter().enumerate() {
        let factor = load(simd, weight).sqrt();
        for j in 0..width {
            let entries = &mut columns[j * lanes + lane];
            *entries = *(load(simd, entries) * factor);
        }
    });
}

/// Sets the entries after the last row to zero, in the first `width` columns.
#[inline(always)]
pub(super) fn clear_padding<S: Simd>(simd: S, block: &mut RowBlock, width: usize) {
    let (used, lanes) = (block.rows() % LANES, block.lanes());
    if used != 0 {
        let is_row = load(simd, &std::array::from_fn(|i| i as f64)).simd_lt(used as f64);
        for column in block.all_lanes().chunks_exact_mut(lanes).take(width) {
            let last = &mut column[lanes - 1];
            *last = *is_row.select(load(simd, last), splat(simd, 0.0));
        }
    }
}
