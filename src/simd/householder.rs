//! Folds a block of rows into a triangular factor by Householder reflections.

use std::array;
use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdFloat};

use super::RowBlock;
use super::columns::clear_padding;
use super::{Lane, load, splat, vectorized};

/// A sum of squares in this range has lost nothing to overflow or underflow.
pub(crate) const SAFE_SQUARES: Range<f64> = 1e-290..1e290;

/// Reflections are applied this many at a time, while a column is in the first-level cache.
const PANEL: usize = 12;

/// Replaces the upper triangle R, a square matrix by rows, with that of R stacked on A. A is the
/// first `width` columns of the block, and is destroyed.
pub(crate) fn fold_into_triangle(block: &mut RowBlock, width: usize, triangle: &mut [f64]) {
    vectorized!(simd => fold_with(simd, block, width, triangle));
}

#[inline(always)]
pub(crate) fn fold_with<S: Simd>(
    simd: S,
    block: &mut RowBlock,
    width: usize,
    triangle: &mut [f64],
) {
    clear_padding(simd, block, width);
    let lanes = block.lanes();
    Fold { simd, columns: block.all_lanes(), lanes, width, triangle }.run();
}

struct Fold<'a, S> {
    simd: S,
    columns: &'a mut [Lane],
    lanes: usize,
    width: usize,
    triangle: &'a mut [f64],
}

/// `P` reflections from the `first`, to be applied in one sweep.
struct Group<const P: usize> {
    first: usize,
    taus: [f64; P],
    /// The products of their vectors, below the diagonal.
    overlaps: [[f64; P]; P],
}

impl<S: Simd> Fold<'_, S> {
    #[inline(always)]
    fn run(&mut self) {
        let mut taus = [0.0; PANEL];
        for first in (0..self.width).step_by(PANEL) {
            // Within the panel each reflection is applied at once; then all, to the rest.
            let end = self.width.min(first + PANEL);
            for k in first..end {
                taus[k - first] = self.make_reflection(k);
                self.reflect_all(&[self.group::<1>(k, &taus[k - first..])], k + 1..end);
            }
            // Only AVX-512 has the registers for four reflections and four columns.
            if end < self.width && S::f64s::LEN == 8 {
                let groups = [
                    self.group::<4>(first, &taus),
                    self.group(first + 4, &taus[4..]),
                    self.group(first + 8, &taus[8..]),
                ];
                self.reflect_all(&groups, end..self.width);
            } else if end < self.width {
                let groups: [_; PANEL] = array::from_fn(|k| self.group::<1>(first + k, &taus[k..]));
                self.reflect_all(&groups, end..self.width);
            }
        }
    }

    #[inline(always)]
    fn group<const P: usize>(&self, first: usize, taus: &[f64]) -> Group<P> {
        let vector = |p: usize| &self.columns[(first + p) * self.lanes..][..self.lanes];
        let mut overlaps = [[0.0; P]; P];
        for (p, overlaps) in overlaps.iter_mut().enumerate() {
            for (q, overlap) in overlaps[..p].iter_mut().enumerate() {
                let mut sum = splat(self.simd, 0.0);
                for (one, other) in vector(p).iter().zip(vector(q)) {
                    sum = load(self.simd, one).mul_add(*other, sum);
                }
                *overlap = sum.reduce_sum();
            }
        }
        Group { first, taus: array::from_fn(|p| taus[p]), overlaps }
    }

    #[inline(always)]
    fn reflect_all<const P: usize>(&mut self, groups: &[Group<P>], targets: Range<usize>) {
        for j in targets.clone().step_by(4) {
            for group in groups {
                match targets.end - j {
                    1 => self.reflect::<P, 1>(group, j),
                    2 => self.reflect::<P, 2>(group, j),
                    3 => self.reflect::<P, 3>(group, j),
                    _ => self.reflect::<P, 4>(group, j),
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

    /// Applies a group of reflections to `N` columns from `j`.
    #[inline(always)]
    fn reflect<const P: usize, const N: usize>(&mut self, group: &Group<P>, j: usize) {
        let (simd, lanes) = (self.simd, self.lanes);
        let (before, after) = self.columns.split_at_mut(j * lanes);
        let vectors: [&[Lane]; P] =
            array::from_fn(|p| &before[(group.first + p) * lanes..][..lanes]);
        let mut chunks = after.chunks_exact_mut(lanes);
        let targets: [&mut [Lane]; N] =
            array::from_fn(|_| &mut chunks.next().expect("a column of the block")[..lanes]);
        let mut sums = [[splat(simd, 0.0); N]; P];
        for lane in 0..lanes {
            for p in 0..P {
                for t in 0..N {
                    sums[p][t] =
                        load(simd, &vectors[p][lane]).mul_add(targets[t][lane], sums[p][t]);
                }
            }
        }
        let mut shifts = [[0.0; N]; P];
        for p in 0..P {
            let row = &mut self.triangle[(group.first + p) * self.width + j..][..N];
            for t in 0..N {
                let mut product = row[t] + sums[p][t].reduce_sum();
                for (overlap, earlier) in group.overlaps[p].iter().zip(&shifts[..p]) {
                    product += overlap * earlier[t];
                }
                shifts[p][t] = -group.taus[p] * product;
                row[t] += shifts[p][t];
                sums[p][t] = splat(simd, shifts[p][t]);
            }
        }
        for lane in 0..lanes {
            let mut v = [splat(simd, 0.0); P];
            for p in 0..P {
                v[p] = load(simd, &vectors[p][lane]);
            }
            for t in 0..N {
                let mut target = load(simd, &targets[t][lane]);
                for p in 0..P {
                    target = v[p].mul_add(sums[p][t], target);
                }
                targets[t][lane] = *target;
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
