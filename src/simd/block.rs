//! Scratch memory for a block of rows, stored by column.

use std::cell::Cell;

use super::{LANES, Lane};

/// The memory that a block should fit in: most of a first-level cache.
const CACHE_BYTES: usize = 32 * 1024;

thread_local! {
    /// The last block's memory. Allocating and zeroing it anew would cost a small fit a tenth of
    /// its time.
    static SPARE: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// Columns of equal length, each a whole number of aligned lanes. They start with arbitrary values.
#[derive(Debug)]
pub(crate) struct RowBlock {
    memory: Vec<f64>,
    /// Where the first aligned lane begins.
    offset: usize,
    rows: usize,
}

impl RowBlock {
    pub(crate) fn new() -> Self {
        Self { memory: SPARE.try_with(Cell::take).unwrap_or_default(), offset: 0, rows: 0 }
    }

    /// How many rows to take at once with this many columns.
    #[inline]
    pub(crate) fn best_rows(columns: usize) -> usize {
        if columns * 256 * size_of::<f64>() <= CACHE_BYTES { 256 } else { 128 }
    }

    /// Makes room for `columns` columns of `rows` rows.
    #[inline]
    pub(crate) fn reshape(&mut self, rows: usize, columns: usize) {
        self.rows = rows;
        let needed = (columns * self.lanes() + 1) * LANES;
        if self.memory.len() < needed {
            self.memory.resize(needed, 0.0);
        }
        let misalignment = self.memory.as_ptr().addr() / size_of::<f64>() % LANES;
        self.offset = (LANES - misalignment) % LANES;
    }

    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// The number of lanes in a column.
    #[inline]
    pub(crate) fn lanes(&self) -> usize {
        self.rows.div_ceil(LANES)
    }

    /// All columns, one after the other.
    #[inline]
    pub(crate) fn all_lanes(&mut self) -> &mut [Lane] {
        self.memory[self.offset..].as_chunks_mut().0
    }

    #[inline]
    fn start(&self, column: usize) -> usize {
        self.offset + column * self.lanes() * LANES
    }

    #[inline]
    pub(crate) fn column(&self, column: usize) -> &[f64] {
        &self.memory[self.start(column)..][..self.rows]
    }

    #[inline]
    pub(crate) fn column_mut(&mut self, column: usize) -> &mut [f64] {
        let start = self.start(column);
        &mut self.memory[start..][..self.rows]
    }

    /// Fills a column. Its last lane is padded with a real value, which keeps the padding off the
    /// slow paths that special arguments take.
    #[inline]
    pub(crate) fn load(&mut self, column: usize, values: &[f64]) {
        self.column_mut(column).copy_from_slice(values);
        if let Some(&first) = values.first() {
            self.pad(column, first);
        }
    }

    /// Sets the entries between the last row and the end of its lane.
    #[inline]
    pub(crate) fn pad(&mut self, column: usize, value: f64) {
        let (used, lanes) = (self.rows % LANES, self.lanes());
        if used != 0 {
            let last = &mut self.all_lanes()[(column + 1) * lanes - 1];
            *last = std::array::from_fn(|i| if i < used { last[i] } else { value });
        }
    }

    /// Adds a multiple of column `from` to column `to`.
    pub(crate) fn add_multiple(&mut self, to: usize, factor: f64, from: usize) {
        let ranges = [to, from].map(|column| self.start(column)..self.start(column) + self.rows);
        let [sum, term] = self.memory.get_disjoint_mut(ranges).expect("two different columns");
        sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * *term);
    }

    pub(crate) fn copy_column(&mut self, from: usize, to: usize) {
        let lanes = self.lanes();
        (self.all_lanes()).copy_within(from * lanes..(from + 1) * lanes, to * lanes);
    }
}

impl Drop for RowBlock {
    fn drop(&mut self) {
        // Fails only while the thread is ending.
        _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.memory)));
    }
}
