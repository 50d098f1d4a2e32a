//! Where rows of [J f] come from.

use std::ops::Range;

use crate::error::Error;
use crate::parameters::ParameterSpace;
use crate::simd::RowBlock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Detail {
    /// The single column f.
    Values,
    /// [J f], with a column of J for each free parameter.
    Jacobian,
    /// The same, with finite differences where f is finite and its derivative is not.
    Repaired,
    /// The same, for a pass that takes each row's rounding error into account.
    RowByRow,
}

/// The [`Evaluator::resolution`] of exact derivatives: some tens of roundings.
pub(crate) const ROUNDING_RESOLUTION: f64 = 1e-14;

/// Residuals that can be evaluated at any point.
pub(crate) trait Evaluator {
    /// The rows at `params`, which holds every parameter, the fixed ones too.
    fn at(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        detail: Detail,
    ) -> Result<&dyn Rows, Error>;

    /// Whether f alone is so much cheaper than [J f] that a trial should try it first.
    fn prefers_values(&self) -> bool {
        false
    }

    /// A mistake in the function itself that showed during the passes.
    fn take_fault(&mut self) -> Option<Error> {
        None
    }

    /// The relative size below which a combination of J's columns is only error.
    fn resolution(&self) -> f64 {
        ROUNDING_RESOLUTION
    }
}

/// The rows at one point, produced a block at a time.
pub(crate) trait Rows: Sync {
    fn len(&self) -> usize;
    /// The number of columns produced.
    fn width(&self) -> usize;
    /// The number of columns that a block needs, scratch included.
    fn registers(&self) -> usize {
        self.width()
    }
    /// Writes the rows from `start` into the first columns of the block.
    fn fill(&self, start: usize, block: &mut RowBlock);
    /// The size of each residual's error, where that is known to exceed rounding.
    fn errors(&self) -> Option<&[f64]> {
        None
    }
}

/// Visits the rows in `range` in blocks that have two spare columns.
#[inline]
pub(crate) fn for_each_block(
    rows: &dyn Rows,
    range: Range<usize>,
    block: &mut RowBlock,
    mut visit: impl FnMut(usize, &mut RowBlock),
) {
    let columns = rows.registers().max(rows.width() + 2);
    let most = RowBlock::best_rows(columns);
    let mut start = range.start;
    while start < range.end {
        block.reshape(most.min(range.end - start), columns);
        rows.fill(start, block);
        visit(start, block);
        start += most;
    }
}

/// Rows held in memory, by column.
#[derive(Debug, Default)]
pub(crate) struct Stored {
    rows: usize,
    width: usize,
    entries: Vec<f64>,
}

impl Stored {
    /// Sets the shape, leaving the entries arbitrary.
    #[inline]
    pub(crate) fn reshape(&mut self, rows: usize, width: usize) {
        (self.rows, self.width) = (rows, width);
        self.entries.resize(rows * width, 0.0);
    }

    pub(crate) fn collect(rows: &dyn Rows) -> Self {
        let mut stored = Self::default();
        stored.reshape(rows.len(), rows.width());
        for_each_block(rows, 0..rows.len(), &mut RowBlock::new(), |start, block| {
            for j in 0..rows.width() {
                stored.column_mut(j)[start..][..block.rows()].copy_from_slice(block.column(j));
            }
        });
        stored
    }

    #[inline]
    pub(crate) fn column(&self, j: usize) -> &[f64] {
        &self.entries[j * self.rows..][..self.rows]
    }

    #[inline]
    pub(crate) fn column_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.entries[j * self.rows..][..self.rows]
    }

    #[inline]
    pub(crate) fn entries_mut(&mut self) -> &mut [f64] {
        &mut self.entries
    }

    pub(crate) fn into_entries(self) -> Vec<f64> {
        self.entries
    }
}

impl Rows for Stored {
    fn len(&self) -> usize {
        self.rows
    }

    fn width(&self) -> usize {
        self.width
    }

    fn fill(&self, start: usize, block: &mut RowBlock) {
        let rows = block.rows();
        for j in 0..self.width {
            block.load(j, &self.column(j)[start..][..rows]);
        }
    }
}
