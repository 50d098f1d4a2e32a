//! Eliminates the small independent blocks. With C their part of the system, B that of the others
//! and E the coupling, the reduced system is the Schur complement B - E C⁻¹ Eᵀ.
//!
//! Vectors over the reduced blocks are *padded* here: each block begins a new lane.

use std::array::from_fn;
use std::ops::{Add, Mul, Range};

use fearless_simd::{Simd, SimdBase, SimdFloat};

use super::lists::Lists;
use super::matrix::{Lanes, Matrix};
use crate::simd::{LANES, Lane, Vector, load, splat, vectorized};

/// The loops are compiled for each size of block up to this. Larger blocks gain nothing over a
/// supernodal factorisation.
pub(super) const LARGEST_ELIMINATED: usize = 4;

/// How many lanes of a block's columns [`Schur::subtract`] takes at once.
pub(super) const PANEL_LANES: usize = 2;

/// Evaluates `$body` with the constant `$name` equal to the size of the eliminated blocks.
macro_rules! sized {
    ($name:ident = $size:expr => $body:expr) => {
        sized!($name, $size, $body, 1 2 3 4)
    };
    ($name:ident, $size:expr, $body:expr, $($case:literal)*) => {
        match $size {
            $($case => {
                const $name: usize = $case;
                $body
            })*
            _ => unreachable!("no larger block is eliminated"),
        }
    };
}

pub(super) struct Schur {
    size: usize,
    /// For each eliminated block, L⁻¹ by rows, where L Lᵀ is its damped diagonal block. Going
    /// through C⁻¹ would lose twice the digits on a point whose depth is barely known.
    roots: Vec<f64>,
    /// For each reduced block, the eliminated ones that it meets, each with the link between them.
    meetings: Lists<(u32, u32)>,
    /// The lane at which each reduced block begins in a padded vector, and the end of the last.
    padded: Vec<usize>,
}

/// `C⁻¹ x`, given L⁻¹.
#[inline(always)]
fn divide<T, const E: usize>(root: &[[f64; E]; E], mut x: [T; E]) -> [T; E]
where
    T: Copy + Add<Output = T> + Mul<f64, Output = T>,
{
    for i in (0..E).rev() {
        x[i] = x[i] * root[i][i];
        for k in 0..i {
            x[i] = x[i] + x[k] * root[i][k];
        }
    }
    for i in 0..E {
        x[i] = x[i] * root[i][i];
        for k in i + 1..E {
            x[i] = x[i] + x[k] * root[k][i];
        }
    }
    x
}

/// L⁻¹ for the packed lower triangle plus `shift` on the diagonal, if that is positive definite.
#[inline(always)]
fn inverse_root<const E: usize>(packed: &[f64], shift: &[f64]) -> Option<[[f64; E]; E]> {
    let (mut lower, mut root) = ([[0.0; E]; E], [[0.0; E]; E]);
    let mut positive = true;
    for j in 0..E {
        for i in j..E {
            let known: f64 = (0..j).map(|k| lower[i][k] * lower[j][k]).sum();
            let rest = packed[j * (2 * E - j - 1) / 2 + i] - known;
            if i == j {
                positive &= rest + shift[j] > 0.0;
                root[j][j] = (rest + shift[j]).sqrt().recip();
            } else {
                lower[i][j] = rest * root[j][j];
            }
        }
        for i in 0..j {
            root[j][i] = -root[j][j] * (i..j).map(|k| lower[j][k] * root[k][i]).sum::<f64>();
        }
    }
    positive.then_some(root)
}

/// Eight rows of a link's columns, from its row `top` on. Rows past `height` hold other entries.
#[inline(always)]
fn columns<S: Simd, const E: usize>(
    simd: S,
    record: &[f64],
    height: usize,
    top: usize,
) -> [Vector<S>; E] {
    let mut columns = [splat(simd, 0.0); E];
    for (k, column) in columns.iter_mut().enumerate() {
        *column = Vector::from_slice(simd, &record[k * height + top..][..LANES]);
    }
    columns
}

/// What one pass over the eliminated blocks does. Each block finds t = C⁻¹ (own - Eᵀ x).
#[derive(Default)]
struct Pass<'a> {
    /// Replaced by t, if `y` is absent.
    own: Option<&'a mut [f64]>,
    x: Option<&'a [Lane]>,
    /// Gains E t.
    y: Option<&'a mut [Lane]>,
}

impl Schur {
    pub(super) fn new(matrix: &Matrix) -> Self {
        let first = matrix.eliminated;
        let meetings = (0..first).flat_map(|block| {
            matrix.links.range(block).map(move |link| {
                let row = matrix.links.items()[link].row as usize;
                (row - first, (block as u32, link as u32))
            })
        });
        let mut padded = vec![0];
        for block in first..matrix.blocks() {
            padded.push(padded[block - first] + matrix.span(block).len().div_ceil(LANES));
        }
        let size = if first > 0 { matrix.span(0).len() } else { 1 };
        Self {
            size,
            roots: vec![0.0; first * size * size],
            meetings: Lists::collect(matrix.blocks() - first, meetings),
            padded,
        }
    }

    /// Factorises C plus `shift` on its diagonal. False if that is not positive definite.
    pub(super) fn factorize(&mut self, matrix: &Matrix, shift: &[f64]) -> bool {
        sized!(E = self.size => {
            let roots = self.roots.as_chunks_mut::<E>().0.as_chunks_mut::<E>().0;
            let shifts = shift.as_chunks::<E>().0;
            roots.iter_mut().zip(shifts).enumerate().all(|(block, (root, shift))| {
                inverse_root(matrix.record(block).1, shift).map(|found| *root = found).is_some()
            })
        })
    }

    /// L⁻¹ of an eliminated block, by rows.
    pub(super) fn root(&self, block: usize) -> &[f64] {
        &self.roots[block * self.size.pow(2)..][..self.size.pow(2)]
    }

    #[inline(always)]
    fn roots<const E: usize>(&self) -> &[[[f64; E]; E]] {
        self.roots.as_chunks::<E>().0.as_chunks().0
    }

    /// Subtracts the columns `panel` of the reduced block `block` in E C⁻¹ Eᵀ from `sums`, which
    /// has `panel.len().div_ceil(LANES)` lanes for each reduced variable. Only the diagonal block
    /// is computed and, if `below`, the blocks below it.
    pub(super) fn subtract(
        &self,
        matrix: &Matrix,
        block: usize,
        panel: Range<usize>,
        below: bool,
        sums: &mut [Lane],
    ) {
        let place = (block, panel.start, below);
        sized!(E = self.size => match panel.len().div_ceil(LANES) {
            1 => vectorized!(simd => self.subtract_with::<_, E, 1>(simd, matrix, place, sums)),
            _ => vectorized!(simd => self.subtract_with::<_, E, PANEL_LANES>(simd, matrix, place, sums)),
        });
    }

    #[inline(always)]
    fn subtract_with<S: Simd, const E: usize, const V: usize>(
        &self,
        simd: S,
        matrix: &Matrix,
        (block, left, below): (usize, usize, bool),
        sums: &mut [Lane],
    ) {
        let (values, roots) = (matrix.values.flat(), self.roots::<E>());
        let (width, offset) = (matrix.span(block).len(), matrix.first_reduced());
        let sums = sums.as_chunks_mut::<V>().0;
        for &(point, link) in &self.meetings[block - matrix.eliminated] {
            let (point, link) = (point as usize, link as usize);
            let end = if below { matrix.links.range(point).end } else { link + 1 };
            let links = &matrix.links.items()[link..end];

            let mut factors = [[splat(simd, 0.0); E]; V];
            for (v, factor) in factors.iter_mut().enumerate() {
                let own = columns(simd, &values[links[0].start()..], width, left + v * LANES);
                *factor = divide(&roots[point], own);
            }
            for link in links {
                let rows = matrix.span(link.row as usize);
                let sums = &mut sums[rows.start - offset..rows.end - offset];
                let (record, height) = (&values[link.start()..], sums.len());
                let columns: [&[f64]; E] = from_fn(|k| &record[k * height..][..height]);
                for i in 0..height {
                    for v in 0..V {
                        let mut sum = load(simd, &sums[i][v]);
                        for k in 0..E {
                            sum = (-factors[v][k]).mul_add(columns[k][i], sum);
                        }
                        sums[i][v] = *sum;
                    }
                }
            }
        }
    }

    /// Takes the right-hand side `(own, reduced)` to that of the reduced system.
    pub(super) fn reduce(&self, matrix: &Matrix, own: &mut [f64], reduced: &mut [f64]) {
        self.pass(matrix, Some(own), None, Some((reduced, -1.0)));
    }

    /// Replaces the right-hand side `own` by the solution, given the reduced system's.
    pub(super) fn substitute(&self, matrix: &Matrix, own: &mut [f64], reduced: &[f64]) {
        self.pass(matrix, Some(own), Some(reduced), None);
    }

    /// Subtracts `E C⁻¹ Eᵀ x` from `y`.
    pub(super) fn subtract_product(&self, matrix: &Matrix, x: &[f64], y: &mut [f64]) {
        self.pass(matrix, None, Some(x), Some((y, 1.0)));
    }

    /// Runs a [`Pass`] on vectors that are not padded. `y` comes with the sign of what it gains.
    fn pass(
        &self,
        matrix: &Matrix,
        own: Option<&mut [f64]>,
        x: Option<&[f64]>,
        y: Option<(&mut [f64], f64)>,
    ) {
        if matrix.eliminated == 0 {
            return;
        }
        let places = || {
            let blocks = (matrix.eliminated..matrix.blocks()).zip(&self.padded);
            blocks.flat_map(|(block, lane)| lane * LANES..lane * LANES + matrix.span(block).len())
        };
        let [mut input, mut output] = from_fn(|_| Lanes::new(self.padded[self.padded.len() - 1]));
        let input = input.lanes();
        for (place, &value) in places().zip(x.unwrap_or_default()) {
            input.as_flattened_mut()[place] = value;
        }
        let pass = Pass { own, x: x.and(Some(input)), y: y.as_ref().and(Some(output.lanes())) };
        sized!(E = self.size => vectorized!(simd => self.pass_with::<_, E>(simd, matrix, pass)));
        if let Some((y, sign)) = y {
            places().zip(y).for_each(|(place, y)| *y += sign * output.flat()[place]);
        }
    }

    #[inline(always)]
    fn pass_with<S: Simd, const E: usize>(&self, simd: S, matrix: &Matrix, mut pass: Pass) {
        let values = matrix.values.flat();
        for (point, root) in self.roots::<E>().iter().enumerate() {
            // Binds each lane of a padded vector that the block meets, and the matching rows of E.
            macro_rules! each_lane {
                (|$lane:ident, $columns:ident| $body:block) => {
                    for link in &matrix.links[point] {
                        let (row, record) = (link.row as usize, &values[link.start()..]);
                        let (height, first) =
                            (matrix.span(row).len(), self.padded[row - matrix.eliminated]);
                        for v in 0..height.div_ceil(LANES) {
                            let $lane = first + v;
                            let $columns = columns::<S, E>(simd, record, height, v * LANES);
                            $body
                        }
                    }
                };
            }
            let own = (pass.own.as_mut()).map(|own| &mut own.as_chunks_mut::<E>().0[point]);
            let mut t = own.as_deref().copied().unwrap_or([0.0; E]);
            if let Some(x) = pass.x {
                let mut sums = [splat(simd, 0.0); E];
                each_lane!(|lane, columns| {
                    for k in 0..E {
                        sums[k] = columns[k].mul_add(load(simd, &x[lane]), sums[k]);
                    }
                });
                for k in 0..E {
                    t[k] -= sums[k].reduce_sum();
                }
            }
            let t = divide(root, t);
            if let Some(y) = &mut pass.y {
                each_lane!(|lane, columns| {
                    let mut sum = load(simd, &y[lane]);
                    for k in 0..E {
                        sum = columns[k].mul_add(t[k], sum);
                    }
                    y[lane] = *sum;
                });
            } else if let Some(own) = own {
                *own = t;
            }
        }
    }
}
