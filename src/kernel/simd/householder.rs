//! Folds a block of rows into a triangular factor by Householder reflections.

use fearless_simd::{Simd, SimdBase, SimdFloat};

use super::columns::clear_padding;
use super::{Lane, load, splat, vectorized};
use crate::kernel::Block;

/// A sum of squares in this range has lost nothing to overflow or underflow.
pub(crate) const SAFE_SQUARES: std::ops::Range<f64> = 1e-290..1e290;

/// Reflections are applied this many at a time, while a column is in the first-level cache.
const PANEL: usize = 12;

/// Replaces the upper triangle R, a square matrix by rows, with that of R stacked on A. A is the
/// first `width` columns of the block, and is destroyed.
pub(crate) fn fold_into_triangle(block: &mut Block, width: usize, triangle: &mut [f64]) {
    vectorized!(simd => {
        clear_padding(simd, block, width);
        let lanes = block.lanes();
        Fold { simd, columns: block.all_lanes(), lanes, width, triangle }.run();
    });
}

struct Fold<'a, S> {
    simd: S,
    columns: &'a mut [Lane],
    lanes: usize,
    width: usize,
    triangle: &'a mut [f64],
}

impl<S: Simd> Fold<'_, S> {
    #[inline(always)]
    fn run(&mut self) {
        let mut taus = [0.0; PANEL];
        for first in (0..self.width).step_by(PANEL) {
            let end = self.width.min(first + PANEL);
            // Within the panel each reflection is applied at once; then all, to the rest.
            for k in first..=end {
                let (reflections, targets) = if k < end {
                    taus[k - first] = self.make_reflection(k);
                    (k..k + 1, k + 1..end)
                } else {
                    (first..end, end..self.width)
                };
                for j in targets.clone().step_by(4) {
                    for k in reflections.clone() {
                        match targets.end - j {
                            1 => self.reflect::<1>(k, taus[k - first], j),
                            2 => self.reflect::<2>(k, taus[k - first], j),
                            3 => self.reflect::<3>(k, taus[k - first], j),
                            _ => self.reflect::<4>(k, taus[k - first], j),
                        }
                    }
                }
            }
        }
    }

    /// Finds I - τ (1, v)(1, v)ᵀ that clears column `k` into the diagonal, and leaves v there.
    #[inline(always)]
    fn make_reflection(&mut self, k: usize) -> f64 {
        let simd = self.simd;
        let column = &mut self.columns[k * self.lanes..][..self.lanes];
        let diagonal = &mut self.triangle[k * self.width + k];
        let mut squares = splat(simd, 0.0);
        for lane in column.iter() {
            squares = load(simd, lane).mul_add(*lane, squares);
        }
        let square = squares.reduce_sum() + *diagonal * *diagonal;
        let norm = if SAFE_SQUARES.contains(&square) {
            square.sqrt()
        } else {
            extreme_norm(*diagonal, column.as_flattened())
        };
        if norm < f64::MIN_POSITIVE {
            return 0.0;
        }
        let image = -norm.copysign(*diagonal);
        let head = *diagonal - image;
        let inverse = head.recip();
        for lane in column {
            *lane = *(load(simd, lane) * inverse);
        }
        *diagonal = image;
        -head / image
    }

    /// Applies reflection `k` to `N` columns from `j`.
    #[inline(always)]
    fn reflect<const N: usize>(&mut self, k: usize, tau: f64, j: usize) {
        let (simd, lanes) = (self.simd, self.lanes);
        let (before, after) = self.columns.split_at_mut(j * lanes);
        let v = &before[k * lanes..][..lanes];
        let mut chunks = after.chunks_exact_mut(lanes);
        let targets: [&mut [Lane]; N] =
            std::array::from_fn(|_| &mut chunks.next().expect("a column of the block")[..lanes]);
        let mut sums = [splat(simd, 0.0); N];
        for lane in 0..lanes {
            for t in 0..N {
                sums[t] = load(simd, &v[lane]).mul_add(targets[t][lane], sums[t]);
            }
        }
        let row = &mut self.triangle[k * self.width + j..][..N];
        for t in 0..N {
            let shift = -tau * (row[t] + sums[t].reduce_sum());
            row[t] += shift;
            sums[t] = splat(simd, shift);
        }
        for lane in 0..lanes {
            let v = load(simd, &v[lane]);
            for t in 0..N {
                targets[t][lane] = *v.mul_add(sums[t], targets[t][lane]);
            }
        }
    }
}

/// The norm of entries whose squares overflow or underflow.
#[cold]
pub(crate) fn extreme_norm(first: f64, rest: &[f64]) -> f64 {
    let entries = || rest.iter().chain([&first]);
    let unit = entries().fold(f64::MIN_POSITIVE, |unit, x| unit.max(x.abs()));
    let inverse = unit.recip();
    unit * entries().map(|x| (x * inverse).powi(2)).sum::<f64>().sqrt()
}
