//! The file's line number for each row, in two bits a line at most.

/// Records which lines start no row: headers, comments, blanks and rows left out.
#[derive(Debug, Default)]
pub struct Lines {
    /// One for each 64 lines, up to the last line that starts no row.
    blocks: Vec<Block>,
    rowless: usize,
}

#[derive(Debug)]
struct Block {
    rows_before: usize,
    rowless: u64,
}

impl Lines {
    /// Notes that a line starts no row. Lines count from 1, and must come in order.
    pub(super) fn skip(&mut self, line: usize) {
        let (block, bit) = ((line - 1) / 64, (line - 1) % 64);
        while self.blocks.len() <= block {
            self.blocks
                .push(Block { rows_before: 64 * self.blocks.len() - self.rowless, rowless: 0 });
        }
        self.blocks[block].rowless |= 1 << bit;
        self.rowless += 1;
    }

    /// The line, counted from 1, on which a row, counted from 0, starts.
    pub fn of_row(&self, row: usize) -> usize {
        if row + self.rowless >= 64 * self.blocks.len() {
            return row + self.rowless + 1;
        }
        let index = self.blocks.partition_point(|block| block.rows_before <= row) - 1;
        let block = &self.blocks[index];
        let mut rows = !block.rowless;
        for _ in block.rows_before..row {
            rows &= rows - 1;
        }
        64 * index + rows.trailing_zeros() as usize + 1
    }
}
