//! Finds a table's separator, its header and its first row.
//!
//! The start of the file is read once with each separator. The best reading has a header that the
//! caller accepts, then the most rows of plain numbers, then the most rows as wide as the header.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::TableError;
use super::cell::{self, Cell};
use super::record::{Record, Separator, Splitter};

/// How many records are looked at, besides comments and blank lines.
pub const SAMPLE_RECORDS: usize = 1000;
/// How many lines of units or remarks may lie between the header and the first row.
const MAX_UNIT_LINES: usize = 2;
/// How many of the comments before the first row may be the header.
const HEADER_COMMENTS: usize = 10;

#[derive(Debug)]
pub struct Layout {
    pub separator: Separator,
    pub names: Vec<String>,
    /// `None` if the columns are numbered.
    pub header_line: Option<usize>,
    /// Where the rows begin.
    pub body: Position,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub offset: usize,
    /// Counted from 1.
    pub line: usize,
}

impl Layout {
    pub fn detect(head: &[u8], is_header: &dyn Fn(&[String]) -> bool) -> Result<Self, TableError> {
        if head.trim_ascii().is_empty() {
            return Err(TableError::new("the table is empty"));
        }
        let readings = Separator::ALL.map(|separator| Sample::new(head, separator).read(is_header));
        // Of equals, `min_by_key` keeps the first, which has the preferred separator.
        let (merit, layout) = (readings.into_iter())
            .min_by_key(|(merit, _)| Reverse(*merit))
            .expect("there are separators");
        if !merit.accepted && head.contains(&0) {
            let message = "this is not text in UTF-8 or marked UTF-16; save the table as CSV";
            return Err(TableError::new(message));
        }
        if layout.names.is_empty() {
            return Err(TableError::new("the table starts with no header and no rows of numbers"));
        }
        Ok(layout)
    }

    /// Whether a row is as wide as the header, but for empty fields at the end of either.
    pub fn fits(&self, record: &Record) -> bool {
        widths(&self.names).contains(&record.width().min(self.names.len()))
            && record.filled_width() <= self.names.len()
    }
}

/// The widths that a row may have under these names.
fn widths(names: &[String]) -> RangeInclusive<usize> {
    let named = names.iter().rposition(|name| !name.is_empty());
    named.map_or(0, |last| last + 1)..=names.len()
}

/// How well a separator explains the sample. Earlier fields count first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    accepted_and_fitting: bool,
    accepted: bool,
    numeric_rows: usize,
    fitting_rows: usize,
    has_columns: bool,
}

struct Entry {
    start: Position,
    record: Record,
    /// How many fields are numbers, and how many are text.
    numbers: usize,
    texts: usize,
}

impl Entry {
    fn new(start: Position, record: &Record) -> Self {
        let cells: Vec<Cell> = record.fields().map(cell::parse).collect();
        Self {
            start,
            record: record.clone(),
            numbers: cells.iter().filter(|cell| matches!(cell, Cell::Number(..))).count(),
            texts: cells.iter().filter(|&&cell| cell == Cell::Text).count(),
        }
    }

    /// Whether nothing in it could be a measurement, or a missing one.
    fn is_prose(&self) -> bool {
        self.texts > 0 && !self.record.fields().any(cell::starts_like_number)
    }

    fn end(&self) -> Position {
        Position {
            offset: self.start.offset + self.record.length,
            line: self.start.line + self.record.lines,
        }
    }
}

/// The first records of a file, as one separator splits them.
struct Sample<'a> {
    head: &'a [u8],
    separator: Separator,
    entries: Vec<Entry>,
    comments: Vec<Position>,
    end: Position,
}

/// A list of names, and the line it is from.
type Header = (Vec<String>, Option<usize>);

impl<'a> Sample<'a> {
    fn new(head: &'a [u8], separator: Separator) -> Self {
        let mut splitter = Splitter::new(separator);
        let (mut entries, mut comments) = (Vec::new(), Vec::new());
        let mut at = Position { offset: 0, line: 1 };
        while at.offset < head.len() && entries.len() < SAMPLE_RECORDS {
            let Ok(record) = splitter.split(&head[at.offset..]) else {
                break;
            };
            if record.is_comment {
                comments.push(at);
            } else if !record.is_blank() {
                entries.push(Entry::new(at, record));
            }
            at.offset += record.length;
            at.line += record.lines;
        }
        Self { head, separator, entries, comments, end: at }
    }

    fn read(&self, is_header: &dyn Fn(&[String]) -> bool) -> (Merit, Layout) {
        let (accepted, layout) = match self.header_row(is_header) {
            Some(index) => (true, self.below_header(index)),
            None => self.without_header_row(is_header),
        };
        let rows = (self.entries.iter())
            .filter(|entry| entry.start.line >= layout.body.line && entry.numbers > 0);
        let has_columns = layout.names.len() > 1;
        let fitting = (rows.clone()).filter(|entry| has_columns && layout.fits(&entry.record));
        let merit = Merit {
            accepted_and_fitting: accepted && 2 * fitting.clone().count() > rows.count(),
            accepted,
            numeric_rows: fitting.clone().filter(|entry| entry.texts == 0).count(),
            fitting_rows: fitting.count(),
            has_columns,
        };
        (merit, layout)
    }

    /// The first accepted record or, since a title may mention the columns, the last in its run
    /// of prose.
    fn header_row(&self, is_header: &dyn Fn(&[String]) -> bool) -> Option<usize> {
        let accepted = |entry: &Entry| entry.texts > 0 && is_header(&names(&entry.record));
        let first = self.entries.iter().position(accepted)?;
        let prose = (first + 1..self.entries.len()).take_while(|&k| self.entries[k].is_prose());
        Some(prose.filter(|&k| accepted(&self.entries[k])).last().unwrap_or(first))
    }

    fn below_header(&self, index: usize) -> Layout {
        let (above, header, below) =
            (&self.entries[..index], &self.entries[index], &self.entries[index + 1..]);
        let prose = below.iter().take_while(|entry| entry.is_prose()).count();
        let units = &below[..if prose <= MAX_UNIT_LINES { prose } else { 0 }];
        let notes = [
            left_out(above.iter().filter(|entry| entry.texts == 0), "above the header"),
            left_out(units.iter(), "text below the header, taken for units"),
        ];
        let mut names = names(&header.record);
        if self.has_row_names(header, &below[units.len()..]) {
            names.insert(0, String::new());
        }
        Layout {
            separator: self.separator,
            names,
            header_line: Some(header.start.line),
            body: units.last().unwrap_or(header).end(),
            notes: notes.into_iter().flatten().collect(),
        }
    }

    /// Whether each row starts with a quoted name that has no heading, as R's `write.table` has it.
    /// Between commas, the extra field could as well come from a decimal comma.
    fn has_row_names(&self, header: &Entry, rows: &[Entry]) -> bool {
        let is_quoted = |entry: &Entry| self.head[entry.start.offset] == b'"';
        let is_wider = |row: &Entry| row.record.width() == header.record.width() + 1;
        self.separator != Separator::Byte(b',')
            && is_quoted(header)
            && rows.iter().all(|row| is_quoted(row) && is_wider(row))
            && rows.iter().any(|row| row.record.filled_width() > header.record.width())
    }

    /// Takes the names from a comment, or numbers the columns. If the caller accepts neither, the
    /// likeliest names still serve to tell the user which columns there are.
    fn without_header_row(&self, is_header: &dyn Fn(&[String]) -> bool) -> (bool, Layout) {
        let width = self.commonest_width();
        let is_title = |entry: &&Entry| {
            let starts_with_text = cell::parse(entry.record.field(0)) == Cell::Text;
            entry.is_prose() || (starts_with_text && entry.record.width() != width)
        };
        let titles = &self.entries[..self.entries.iter().take_while(is_title).count()];
        let body = self.entries.get(titles.len()).map_or(self.end, |entry| entry.start);

        let mut headers = self.comment_headers(body, width);
        headers.push(((1..=width).map(|k| format!("col{k}")).collect(), None));
        let accepted = headers.iter().position(|(names, _)| is_header(names));
        let likeliest_title = || {
            let distinct = |entry: &Entry| entry.record.fields().collect::<BTreeSet<_>>().len();
            let rank = |entry: &&Entry| (entry.record.width() != width, Reverse(distinct(entry)));
            let entry = titles.iter().min_by_key(rank)?;
            let is_likely = entry.record.width() == width || headers.len() == 1;
            is_likely.then(|| (names(&entry.record), Some(entry.start.line)))
        };
        let (names, header_line) = match accepted {
            Some(index) => headers.swap_remove(index),
            None => likeliest_title().unwrap_or_else(|| headers.swap_remove(0)),
        };
        let layout = Layout {
            separator: self.separator,
            names,
            header_line,
            body,
            notes: Vec::from_iter(left_out(titles.iter(), "text above the numbers")),
        };
        (accepted.is_some(), layout)
    }

    fn commonest_width(&self) -> usize {
        let mut counts = BTreeMap::new();
        for entry in self.entries.iter().filter(|entry| entry.numbers > 0) {
            *counts.entry(entry.record.width()).or_insert(0) += 1;
        }
        let commonest = counts.into_iter().max_by_key(|&(_, count)| count);
        commonest.map_or(0, |(width, _)| width)
    }

    /// The comments before `body` that have a word for each column, last first. Their words need
    /// not be separated as the rows are.
    fn comment_headers(&self, body: Position, width: usize) -> Vec<Header> {
        let before = self.comments.iter().rev().filter(|comment| comment.line < body.line);
        let mut headers = Vec::new();
        for comment in before.take(HEADER_COMMENTS) {
            for separator in Separator::ALL {
                if let Ok(record) = Splitter::new(separator).split(&self.head[comment.offset..])
                    && widths(&names(record)).contains(&width)
                    && Entry::new(*comment, record).texts > 0
                {
                    headers.push((names(record), Some(comment.line)));
                }
            }
        }
        headers
    }
}

/// A header cell that was wrapped in a spreadsheet has a line break where a user types a space.
fn names(record: &Record) -> Vec<String> {
    let name = |field| crate::text::printable(&String::from_utf8_lossy(field).replace("\r\n", " "));
    record.fields().map(name).collect()
}

fn left_out<'a>(mut entries: impl Iterator<Item = &'a Entry>, why: &str) -> Option<String> {
    let first = entries.next()?.start.line;
    Some(match entries.last() {
        Some(last) => format!("left out lines {first} to {}: {why}", last.start.line),
        None => format!("left out line {first}: {why}"),
    })
}
