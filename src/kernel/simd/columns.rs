//! Simple loops over whole columns.

use fearless_simd::{Simd, SimdBase, SimdFloat};

use super::{LANES, Lane, Vector, load, splat, vectorized};
use crate::kernel::Block;

/// Calls `visit` with each lane of `values`. The last is padded with `padding`.
#[inline(always)]
pub(super) fn each_lane<S: Simd>(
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

/// Writes 1/σ² into a column.
pub(crate) fn load_precisions(block: &mut Block, column: usize, sigma: &[f64]) {
    let lanes = block.lanes();
    let column = &mut block.all_lanes()[column * lanes..][..lanes];
    vectorized!(simd => each_lane(simd, sigma, 1.0, #[inline(always)] |lane, sigma| {
        column[lane] = *(sigma * sigma).recip();
    }));
}

/// Multiplies the first `width` columns by the root of the next.
pub(crate) fn scale_by_roots(block: &mut Block, width: usize) {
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
pub(super) fn clear_padding<S: Simd>(simd: S, block: &mut Block, width: usize) {
    use fearless_simd::Select;

    let (used, lanes) = (block.rows() % LANES, block.lanes());
    if used != 0 {
        let is_row = load(simd, &std::array::from_fn(|i| i as f64)).simd_lt(used as f64);
        for column in block.all_lanes().chunks_exact_mut(lanes).take(width) {
            let last = &mut column[lanes - 1];
            *last = *is_row.select(load(simd, last), splat(simd, 0.0));
        }
    }
}
