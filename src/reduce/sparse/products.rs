//! Adds a block of instances' shares of JᵀJ and Jᵀf to their records.
//!
//! Each entry is computed for eight instances at once. Eight entries are then transposed, which
//! gives each instance one lane to add to its record.

use fearless_simd::{Simd, SimdBase, SimdFloat};

use super::lists::Lists;
use super::matrix::triangle;
use crate::simd::RowBlock;
use crate::simd::{LANES, Lane, Vector, load, splat, vectorized};

/// The instances whose entries are kept in registers together.
pub(super) const GROUP: usize = LANES * LANES;

/// A column of J or f within one instance: for each residual, the column of the block that holds
/// the entry, unless it is always zero.
pub(crate) type Column = Vec<Option<u32>>;

/// For each entry of a record, the pairs of columns in a block whose products add up to it.
pub(super) struct Products(Lists<(u32, u32)>);

impl Products {
    fn new<'a>(entries: impl Iterator<Item = (&'a Column, &'a Column)>) -> Self {
        let mut lists = Lists::new();
        for (a, b) in entries {
            let pairs = a.iter().zip(b).filter_map(|(a, b)| a.zip(*b));
            pairs.for_each(|pair| lists.push(pair));
            lists.close();
        }
        while lists.len() % LANES != 0 {
            lists.close();
        }
        Self(lists)
    }

    /// For a block's own record.
    pub(super) fn diagonal(jacobian: &[Column], residuals: &Column) -> Self {
        let gradient = jacobian.iter().map(|column| (column, residuals));
        Self::new(
            gradient.chain(triangle(jacobian.len()).map(|(i, j)| (&jacobian[i], &jacobian[j]))),
        )
    }

    /// For the record `rowsᵀ columns`.
    pub(super) fn link(rows: &[Column], columns: &[Column]) -> Self {
        Self::new(columns.iter().flat_map(|column| rows.iter().map(move |row| (row, column))))
    }

    pub(super) fn lanes(&self) -> usize {
        self.0.len() / LANES
    }

    /// Adds the entries of each instance in `block`, which holds whole groups, to the record at its
    /// lane in `targets`. `records` begins at the lane `first`.
    pub(super) fn add(
        &self,
        block: &mut RowBlock,
        targets: &[u32],
        first: u32,
        records: &mut [Lane],
    ) {
        vectorized!(simd => self.add_with(simd, block, targets, first, records));
    }

    #[inline(always)]
    fn add_with<S: Simd>(
        &self,
        simd: S,
        block: &mut RowBlock,
        targets: &[u32],
        first: u32,
        records: &mut [Lane],
    ) {
        let groups = block.rows() / GROUP;
        let columns = block.all_lanes().as_chunks::<LANES>().0;
        let zeros = [splat(simd, 0.0); LANES];
        let mut entries = [zeros; LANES];
        for (group, targets) in targets.chunks(GROUP).enumerate() {
            for lane in 0..self.lanes() {
                for (k, entry) in (lane * LANES..(lane + 1) * LANES).enumerate() {
                    let mut sums = zeros;
                    for &(a, b) in &self.0[entry] {
                        let a = &columns[a as usize * groups + group];
                        let b = &columns[b as usize * groups + group];
                        for i in 0..LANES {
                            sums[i] = load(simd, &a[i]).mul_add(load(simd, &b[i]), sums[i]);
                        }
                    }
                    for i in 0..LANES {
                        entries[i][k] = sums[i];
                    }
                }
                for (entries, targets) in entries.iter().zip(targets.chunks(LANES)) {
                    let shares = transpose(*entries);
                    for (i, share) in shares.into_iter().enumerate() {
                        if let Some(target) = targets.get(i) {
                            let record = &mut records[(target - first) as usize + lane];
                            *record = *(load(simd, record) + share);
                        }
                    }
                }
            }
        }
    }
}

/// Three perfect shuffles.
#[inline(always)]
pub(super) fn transpose<S: Simd>(mut rows: [Vector<S>; LANES]) -> [Vector<S>; LANES] {
    for _ in 0..3 {
        let old = rows;
        for i in 0..LANES / 2 {
            (rows[2 * i], rows[2 * i + 1]) = old[i].interleave(old[i + LANES / 2]);
        }
    }
    rows
}
