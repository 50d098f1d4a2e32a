//! Joins parsed pieces in order, and judges what only the whole table shows.

use std::mem;

use super::cell::Mark;
use super::doubts::{self, FOOTER_ROWS};
use super::piece::{Labels, Piece, Plan, Tally, Witness};
use super::record::Separator;
use super::source::MAX_ROW_LENGTH;
use super::{Table, TableError};
use crate::text::count;

pub struct Merger<'a> {
    plan: &'a Plan<'a>,
    table: Table,
    labels: Labels,
    /// The line on which the next piece starts.
    line: usize,
    /// A record whose quoted field runs on into the next piece.
    unfinished: Vec<u8>,
    missing: Tally,
    commented_rows: Tally,
    marks: [Option<Witness>; 3],
    last_rows: Vec<Vec<u8>>,
}

impl<'a> Merger<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        let mut table = Table {
            numbers: vec![Vec::new(); plan.selection.numbers.len()],
            notes: plan.layout.notes.clone(),
            ..Table::default()
        };
        let line = plan.layout.body.line;
        (1..line).for_each(|line| table.lines.skip(line));
        Self {
            plan,
            table,
            labels: Labels::default(),
            line,
            unfinished: Vec::new(),
            missing: Tally::default(),
            commented_rows: Tally::default(),
            marks: Default::default(),
            last_rows: Vec::new(),
        }
    }

    pub fn rows(&self) -> usize {
        self.table.numbers.first().map_or(0, Vec::len)
    }

    pub fn append(&mut self, pieces: Vec<Piece>) -> Result<(), TableError> {
        for mut piece in pieces {
            // Each piece was parsed as if it began a record. In the rare case that it did not, redo it.
            if !self.unfinished.is_empty() {
                self.unfinished.append(&mut piece.text);
                piece = Piece::parse(mem::take(&mut self.unfinished), self.plan);
            }
            if let Some(error) = piece.error {
                return Err(error.on_line(self.line + piece.lines));
            }
            self.append_piece(piece);
            if self.unfinished.len() > MAX_ROW_LENGTH {
                return Err(self.unclosed_quote());
            }
        }
        Ok(())
    }

    fn append_piece(&mut self, piece: Piece) {
        self.last_rows.extend(piece.last_rows().map(<[u8]>::to_vec));
        self.last_rows.drain(..self.last_rows.len().saturating_sub(FOOTER_ROWS));
        let (table, start) = (&mut self.table, self.line);
        for (column, values) in table.numbers.iter_mut().zip(&piece.numbers) {
            column.extend_from_slice(values);
        }
        let groups = Vec::from_iter(piece.labels.in_order().map(|label| self.labels.index(&label)));
        table.groups.extend(piece.groups.iter().map(|&local| groups[local as usize]));
        for line in piece.rowless_lines {
            table.lines.skip(start + line);
        }
        for (whole, part) in
            [(&mut self.missing, piece.missing), (&mut self.commented_rows, piece.commented_rows)]
        {
            whole.add(part.count, start + part.first_line);
        }
        for (first, witness) in self.marks.iter_mut().zip(piece.marks) {
            if let Some(witness) = witness {
                let line = start + witness.line;
                first.get_or_insert(Witness { line, ..witness });
            }
        }
        self.unfinished = piece.text[piece.parsed..].to_vec();
        self.line += piece.lines;
    }

    pub fn finish(mut self) -> Result<Table, TableError> {
        if !self.unfinished.is_empty() {
            return Err(self.unclosed_quote());
        }
        self.check_decimal_marks()?;
        let footer = doubts::check_footer(&self.last_rows, self.plan, &self.table)?;
        self.table.notes.extend(footer);
        for (tally, why) in
            [(self.missing, "with a missing value"), (self.commented_rows, "commented out with #")]
        {
            if tally.count > 0 {
                let (rows, line) = (count(tally.count, "row"), tally.first_line);
                let first = if tally.count > 1 { "the first " } else { "" };
                (self.table.notes).push(format!("left out {rows} {why}, {first}on line {line}"));
            }
        }
        if self.rows() == 0 {
            self.table.notes.insert(0, "the table has no rows of data".to_owned());
            return Err(TableError::new(self.table.notes.join("; ")));
        }
        let text = |label: Vec<u8>| String::from_utf8_lossy(&label).into_owned();
        let labels = Vec::from_iter(self.labels.in_order().map(text));
        self.table.notes.extend(doubts::check_labels(&labels)?);
        Ok(Table { labels, skipped: self.missing.count, ..self.table })
    }

    fn unclosed_quote(&self) -> TableError {
        TableError::new("a quote opens here and is never closed").on_line(self.line)
    }

    /// Refuses a table in which `1,234`, or `1.234` beside a decimal comma, could mean a thousand
    /// times as much.
    fn check_decimal_marks(&self) -> Result<(), TableError> {
        let layout = self.plan.layout;
        let [point, comma, doubtful] = [Mark::Point, Mark::Comma, Mark::DoubtfulComma]
            .map(|mark| self.marks[mark as usize].as_ref());
        let (witness, trouble) = match (point, comma, doubtful) {
            (Some(point), Some(comma), _) | (Some(point), None, Some(comma)) => {
                let Witness { shown, line, .. } = point;
                (comma, format!("has a comma, but {shown} on line {line} has a point"))
            }
            // Semicolons are what a spreadsheet writes where the comma is the decimal mark.
            (None, None, Some(comma)) if layout.separator != Separator::Byte(b';') => {
                (comma, "is ambiguous, as its comma may mark decimals or thousands".to_owned())
            }
            _ => return Ok(()),
        };
        let message = format!("{} {trouble}; {}", witness.shown, doubts::SAVE_PLAINLY);
        let column = &layout.names[witness.position];
        Err(TableError::new(message).on_line(witness.line).in_column(column))
    }
}
