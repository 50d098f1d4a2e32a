//! Reads a table as people save it.
//!
//! The input arrives in pieces of whole lines (`source`), of which the first show the separator
//! and the header (`layout`). The pieces are parsed in parallel (`piece`) and appended in order
//! (`merge`). Only the used columns are kept, and the text is never held whole. What parses may
//! still not mean what it seems to (`doubts`).

mod cell;
mod doubts;
mod layout;
mod lines;
mod merge;
mod piece;
mod record;
mod source;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::Read;

use rayon::prelude::*;

use self::layout::Layout;
pub use self::lines::Lines;
use self::merge::Merger;
use self::piece::{Piece, Plan};
use self::source::Source;

/// Bytes that one thread parses at a time: few enough to stay in its cache.
const PIECE_SIZE: usize = 1 << 18;

/// The columns to keep, by their positions in the table.
#[derive(Debug, Default)]
pub struct Selection {
    /// Distinct columns of numbers.
    pub numbers: Vec<usize>,
    /// A column of text that puts each row in a group.
    pub labels: Option<usize>,
    /// Whether a row with a missing value is left out, rather than refused.
    pub skip_missing: bool,
}

/// The selected columns of a table. Every number is finite.
#[derive(Debug, Default)]
pub struct Table {
    /// In the order of [`Selection::numbers`].
    pub numbers: Vec<Vec<f64>>,
    /// The distinct labels, in order of first appearance, even if all their rows were left out.
    pub labels: Vec<String>,
    /// For each row, an index into `labels`. Empty if no labels were selected.
    pub groups: Vec<u32>,
    pub lines: Lines,
    /// How many rows were left out for a missing value.
    pub skipped: usize,
    /// What was left out that might have been data.
    pub notes: Vec<String>,
}

/// A table whose header has been read.
pub struct Reader<R> {
    source: Source<R>,
    layout: Layout,
    /// What was read to find the layout, from the first row on.
    first_rows: Vec<u8>,
}

impl<R: Read + Send> Reader<R> {
    /// Finds the separator and the header.
    ///
    /// `is_header` says whether a list of names has the columns that the caller needs. That tells
    /// the header from a title, a row of units or a comment more surely than its looks can.
    pub fn open(input: R, is_header: &dyn Fn(&[String]) -> bool) -> Result<Self, TableError> {
        Self::with_piece_size(input, is_header, PIECE_SIZE)
    }

    fn with_piece_size(
        input: R,
        is_header: &dyn Fn(&[String]) -> bool,
        piece_size: usize,
    ) -> Result<Self, TableError> {
        let mut source = Source::new(input, piece_size);
        let mut first_rows = source.head()?;
        let layout = Layout::detect(&first_rows, is_header)?;
        first_rows.drain(..layout.body.offset);
        Ok(Self { source, layout, first_rows })
    }

    pub fn columns(&self) -> &[String] {
        &self.layout.names
    }

    /// Reads the rows. `progress` is told from time to time how many there are so far.
    pub fn read(
        mut self,
        selection: &Selection,
        progress: impl Fn(usize) + Sync,
    ) -> Result<Table, TableError> {
        let plan = Plan::new(&self.layout, selection);
        doubts::check_thousands(&self.first_rows, &plan)?;
        let mut merger = Merger::new(&plan);
        let mut parsed = vec![Piece::parse(self.first_rows, &plan)];
        let mut unparsed = self.source.pieces(1)?;
        // Three batches are in flight: one being read, one parsed and one appended.
        while !unparsed.is_empty() {
            let batch = (4 * rayon::current_num_threads()).min(32);
            let parse = || unparsed.into_par_iter().map(|text| Piece::parse(text, &plan));
            let ((read, appended), next) = rayon::join(
                || rayon::join(|| self.source.pieces(batch), || merger.append(parsed)),
                || parse().collect(),
            );
            appended?;
            (unparsed, parsed) = (read?, next);
            progress(merger.rows());
        }
        merger.append(parsed)?;
        merger.finish()
    }
}

/// Why a table cannot be read.
#[derive(Debug)]
pub struct TableError {
    line: Option<usize>,
    column: Option<String>,
    message: String,
}

impl TableError {
    fn new(message: impl Into<String>) -> Self {
        Self { line: None, column: None, message: message.into() }
    }

    fn on_line(self, line: usize) -> Self {
        let line = Some(line);
        Self { line, ..self }
    }

    fn in_column(self, name: &str) -> Self {
        let column = Some(name.to_owned());
        Self { column, ..self }
    }
}

impl fmt::Display for TableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line, &self.column) {
            (Some(line), Some(column)) => write!(f, "line {line}, column `{column}`: ")?,
            (Some(line), None) => write!(f, "line {line}: ")?,
            (None, _) => {}
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for TableError {}
