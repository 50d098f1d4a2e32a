//! Residuals and gradient of a linear problem in twice the working precision.

use fearless_simd::{Simd, SimdBase, SimdFloat};

use super::RowBlock;
use super::columns::clear_padding;
use super::{Lane, Vector, load, splat, two_sum, vectorized};

/// For the columns [X c] of the block and r = Xb + c: adds XᵀWr and then rᵀWr to `sums`, in which
/// each is a leading part followed by a tail. The diagonal of W is the next column if `weighted`,
/// and otherwise 1. That column and one more are used as scratch.
pub(crate) fn add_exact_gradient(
    block: &mut RowBlock,
    b: &[f64],
    weighted: bool,
    sums: &mut [f64],
) {
    vectorized!(simd => {
        clear_padding(simd, block, b.len() + 2);
        let lanes = block.lanes();
        add_with(simd, block.all_lanes(), lanes, b, weighted, sums);
    });
}

/// Adds the product of `a` and `b` to a sum that is kept as a leading part and a tail.
#[inline(always)]
fn accumulate<S: Simd>(sum: &mut [Vector<S>; 2], a: Vector<S>, b: Vector<S>) {
    let product = a * b;
    let (head, error) = two_sum(sum[0], product);
    *sum = [head, sum[1] + (error + a.mul_sub_precise(b, product))];
}

#[inline(always)]
fn add_with<S: Simd>(
    simd: S,
    columns: &mut [Lane],
    lanes: usize,
    b: &[f64],
    weighted: bool,
    sums: &mut [f64],
) {
    let (design, rest) = columns.split_at_mut(b.len() * lanes);
    let (heads, rest) = rest.split_at_mut(lanes);
    let (spare, tails) = rest[..2 * lanes].split_at_mut(lanes);
    tails.fill([0.0; 8]);
    for (column, &coefficient) in design.chunks_exact(lanes).zip(b) {
        for ((x, head), tail) in column.iter().zip(&mut *heads).zip(&mut *tails) {
            let mut sum = [load(simd, head), load(simd, tail)];
            accumulate(&mut sum, load(simd, x), splat(simd, coefficient));
            (*head, *tail) = (*sum[0], *sum[1]);
        }
    }
    // The spare column gives up its weights, and takes r. The other two take Wr.
    for ((head, tail), spare) in heads.iter_mut().zip(&mut *tails).zip(&mut *spare) {
        let (residual, error) = two_sum(load(simd, head), load(simd, tail));
        let weight = if weighted { load(simd, spare) } else { splat(simd, 1.0) };
        let product = residual * weight;
        let error = error.mul_add(weight, residual.mul_sub_precise(weight, product));
        (*head, *tail, *spare) = (*product, *error, *residual);
    }

    let columns = design.chunks_exact(lanes).chain([&*spare]);
    for (column, total) in columns.zip(sums.as_chunks_mut::<2>().0) {
        let mut sum = [splat(simd, 0.0); 2];
        for ((x, head), tail) in column.iter().zip(&*heads).zip(&*tails) {
            accumulate(&mut sum, load(simd, x), load(simd, head));
            sum[1] = load(simd, x).mul_add(*tail, sum[1]);
        }
        // Each round adds lanes half as far apart, until all hold the total.
        let [mut head, mut tail] = sum;
        for _ in 0..3 {
            let (sum, error) = two_sum(head.unzip_low(head), head.unzip_high(head));
            (head, tail) = (sum, tail.unzip_low(tail) + tail.unzip_high(tail) + error);
        }
        add_extended(total, [head[0], tail[0]]);
    }
}

/// Adds two numbers that are each a leading part and a tail.
#[inline]
pub(crate) fn add_extended(total: &mut [f64; 2], term: [f64; 2]) {
    let (head, error) = two_sum(total[0], term[0]);
    *total = [head, total[1] + term[1] + error];
}
