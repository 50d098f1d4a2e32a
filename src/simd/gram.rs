//! Sums of products of a block's columns.

use fearless_simd::{Simd, SimdBase, SimdFloat};

use super::RowBlock;
use super::columns::clear_padding;
use super::{LANES, vectorized};

/// Adds AᵀWA to the upper triangle of `gram`, a square matrix by rows. A is the first `width`
/// columns of the block. The diagonal of W is the next column if `weighted`, and otherwise 1.
pub(crate) fn add_products(block: &mut RowBlock, width: usize, weighted: bool, gram: &mut [f64]) {
    if weighted {
        add_all::<true>(block, width, gram)
    } else {
        add_all::<false>(block, width, gram)
    }
}

#[inline]
fn add_all<const WEIGHTED: bool>(block: &mut RowBlock, width: usize, gram: &mut [f64]) {
    vectorized!(simd => {
        clear_padding(simd, block, width + usize::from(WEIGHTED));
        let length = block.lanes() * LANES;
        let columns = block.all_lanes().as_flattened();
        Tiles::<_, WEIGHTED> { simd, columns, length, width, gram }.add_all();
    });
}

struct Tiles<'a, S, const WEIGHTED: bool> {
    simd: S,
    columns: &'a [f64],
    length: usize,
    width: usize,
    gram: &'a mut [f64],
}

impl<S: Simd, const WEIGHTED: bool> Tiles<'_, S, WEIGHTED> {
    /// AVX-512 has registers for tiles twice as large as the other instruction sets.
    const ROOMY: bool = S::f64s::LEN == 8;

    #[inline(always)]
    fn add_all(&mut self) {
        let width = self.width;
        let mut i = 0;
        while width - i > if Self::ROOMY { 6 } else { 4 } {
            self.add::<4, 4, true>(i, i);
            let mut j = i + 4;
            while Self::ROOMY && j + 4 <= width {
                self.add::<4, 4, false>(i, j);
                j += 4;
            }
            while j + 2 <= width {
                self.add::<4, 2, false>(i, j);
                j += 2;
            }
            if j < width {
                self.add::<4, 1, false>(i, j);
            }
            i += 4;
        }
        match width - i {
            1 => self.add::<1, 1, true>(i, i),
            2 => self.add::<2, 2, true>(i, i),
            3 => self.add::<3, 3, true>(i, i),
            4 => self.add::<4, 4, true>(i, i),
            5 if Self::ROOMY => self.add::<5, 5, true>(i, i),
            6 if Self::ROOMY => self.add::<6, 6, true>(i, i),
            _ => {}
        }
    }

    /// The products of `A` columns from `i` with `B` columns from `j`, summed in registers.
    #[inline(always)]
    fn add<const A: usize, const B: usize, const DIAGONAL: bool>(&mut self, i: usize, j: usize) {
        let (simd, length, step) = (self.simd, self.length, S::f64s::LEN);
        let zero = S::f64s::splat(simd, 0.0);
        let (mut left, mut right) = ([self.columns; A], [self.columns; B]);
        for (a, column) in left.iter_mut().enumerate() {
            *column = &self.columns[(i + a) * length..][..length];
        }
        for (b, column) in right.iter_mut().enumerate() {
            *column = &self.columns[(j + b) * length..][..length];
        }
        let weights = &self.columns[if WEIGHTED { self.width * length } else { 0 }..][..length];
        let mut sums = [[zero; B]; A];
        let mut row = 0;
        while row + step <= length {
            for a in 0..A {
                let mut x = S::f64s::from_slice(simd, &left[a][row..row + step]);
                if WEIGHTED {
                    x *= S::f64s::from_slice(simd, &weights[row..row + step]);
                }
                for b in if DIAGONAL { a } else { 0 }..B {
                    let y = S::f64s::from_slice(simd, &right[b][row..row + step]);
                    sums[a][b] = x.mul_add(y, sums[a][b]);
                }
            }
            row += step;
        }
        for (a, sums) in sums.iter().enumerate() {
            let entries = &mut self.gram[(i + a) * self.width + j..][..B];
            for b in if DIAGONAL { a } else { 0 }..B {
                entries[b] += sums[b].reduce_sum();
            }
        }
    }
}
