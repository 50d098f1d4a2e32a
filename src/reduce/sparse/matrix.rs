//! JᵀJ and Jᵀf, stored by blocks.
//!
//! Blocks are numbered in the order of elimination. Each has a *record* of its gradient and the
//! lower triangle of its diagonal block, and one for each later block with which it shares a
//! residual. Records are whole aligned lanes, so assembly adds eight entries at once, whatever the
//! sizes of the blocks.

use std::ops::Range;

use super::lists::Lists;
use crate::simd::{LANES, Lane};

/// Zeroed lanes that each fill one cache line.
pub(super) struct Lanes {
    memory: Vec<f64>,
    used: Range<usize>,
}

impl Lanes {
    pub(super) fn new(count: usize) -> Self {
        let memory = vec![0.0; (count + 1) * LANES];
        let start = (memory.as_ptr().addr() / size_of::<f64>()).wrapping_neg() % LANES;
        Self { memory, used: start..start + count * LANES }
    }

    #[inline(always)]
    pub(super) fn flat(&self) -> &[f64] {
        &self.memory[self.used.clone()]
    }

    #[inline(always)]
    pub(super) fn lanes(&mut self) -> &mut [Lane] {
        self.memory[self.used.clone()].as_chunks_mut().0
    }
}

/// The record of a block below the diagonal, stored by columns.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Link {
    /// The later of the two blocks.
    pub row: u32,
    pub lane: u32,
    /// Whether the record holds the transpose. A term writes all its products the same way round,
    /// whichever of its blocks comes first. Never so in an eliminated column.
    pub transposed: bool,
}

impl Link {
    /// Where the record begins among the values.
    #[inline(always)]
    pub(super) fn start(self) -> usize {
        self.lane as usize * LANES
    }
}

pub(super) struct Matrix {
    /// The number of blocks that are eliminated ahead of the reduced system. They have one size.
    pub eliminated: usize,
    /// Where each block begins among the variables, and where the last one ends.
    pub starts: Vec<usize>,
    /// The lane of each block's own record, and the end of all records.
    pub diagonals: Vec<u32>,
    /// The lane at which each eliminated block's links begin, and then the reduced system's records.
    /// Ahead of them all are the eliminated blocks' own records, which are often read alone.
    pub columns: Vec<u32>,
    /// By column, in the order of their rows.
    pub links: Lists<Link>,
    /// The records, and one lane more: vector loads may read past a record's end.
    pub values: Lanes,
}

/// The `(row, column)` of each entry in a lower triangle, in the order of a record.
pub(super) fn triangle(size: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..size).flat_map(move |column| (column..size).map(move |row| (row, column)))
}

/// The length of a block's own record.
pub(super) fn diagonal_lanes(size: usize) -> usize {
    (size + size * (size + 1) / 2).div_ceil(LANES)
}

impl Matrix {
    /// Moves the values into a copy, and leaves zeros, whose memory is not touched until it is used.
    pub(super) fn take(&mut self) -> Self {
        let zeros = Lanes::new(self.values.flat().len() / LANES);
        Self {
            eliminated: self.eliminated,
            starts: self.starts.clone(),
            diagonals: self.diagonals.clone(),
            columns: self.columns.clone(),
            links: self.links.clone(),
            values: std::mem::replace(&mut self.values, zeros),
        }
    }

    pub(super) fn blocks(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn variables(&self) -> usize {
        self.starts[self.blocks()]
    }

    /// The first variable of the reduced system.
    pub(super) fn first_reduced(&self) -> usize {
        self.starts[self.eliminated]
    }

    /// A block's variables.
    #[inline(always)]
    pub(super) fn span(&self, block: usize) -> Range<usize> {
        self.starts[block]..self.starts[block + 1]
    }

    /// A block's share of Jᵀf, and the [`triangle`] of its diagonal block.
    #[inline(always)]
    pub(super) fn record(&self, block: usize) -> (&[f64], &[f64]) {
        let record = &self.values.flat()[self.diagonals[block] as usize * LANES..];
        record.split_at(self.span(block).len())
    }

    /// Jᵀf and the diagonal of JᵀJ.
    pub(super) fn read(&self, gradient: &mut [f64], diagonal: &mut [f64]) {
        for block in 0..self.blocks() {
            let (span, (own, lower)) = (self.span(block), self.record(block));
            let mut at = 0;
            for (k, variable) in span.clone().enumerate() {
                (gradient[variable], diagonal[variable]) = (own[k], lower[at]);
                at += span.len() - k;
            }
        }
    }

    /// Visits `(row, column, value)` in a block's diagonal record, counting within the block.
    #[inline(always)]
    pub(super) fn visit_diagonal(&self, block: usize, mut visit: impl FnMut(usize, usize, f64)) {
        let (size, mut values) = (self.span(block).len(), self.record(block).1);
        for j in 0..size {
            let column;
            (column, values) = values.split_at(size - j);
            (j..).zip(column).for_each(|(i, &value)| visit(i, j, value));
        }
    }

    /// Visits `(row, column, value)` in a link of the block `column`, counting within the blocks.
    #[inline(always)]
    pub(super) fn visit_link(
        &self,
        column: usize,
        link: Link,
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        let (height, width) = (self.span(link.row as usize).len(), self.span(column).len());
        let values = &self.values.flat()[link.start()..][..height * width];
        let (down, across) = if link.transposed { (width, 1) } else { (1, height) };
        for j in 0..width {
            for i in 0..height {
                visit(i, j, values[i * down + j * across]);
            }
        }
    }

    /// Adds `A x` to `y`, where A is the part of JᵀJ from the block `first` on.
    pub(super) fn add_product(&self, first: usize, x: &[f64], y: &mut [f64]) {
        let offset = self.starts[first];
        let mut add = |i: usize, j: usize, value: f64| {
            y[i] += value * x[j];
            if i != j {
                y[j] += value * x[i];
            }
        };
        for block in first..self.blocks() {
            let left = self.starts[block] - offset;
            self.visit_diagonal(block, |i, j, value| add(left + i, left + j, value));
            for &link in &self.links[block] {
                let top = self.starts[link.row as usize] - offset;
                self.visit_link(block, link, |i, j, value| add(top + i, left + j, value));
            }
        }
    }
}
