//! Parses a piece of whole lines, knowing nothing of the pieces before it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cell::{self, Cell, Mark};
use super::doubts::FOOTER_ROWS;
use super::layout::Layout;
use super::record::{self, Record, Separator, Splitter, UnclosedQuote};
use super::{Selection, TableError};

/// What to do with each field of a row.
pub struct Plan<'a> {
    pub layout: &'a Layout,
    pub selection: &'a Selection,
    roles: Vec<Role>,
}

#[derive(Clone, Copy)]
struct Role {
    /// An index into [`Piece::numbers`].
    number: Option<usize>,
    label: bool,
}

impl<'a> Plan<'a> {
    pub fn new(layout: &'a Layout, selection: &'a Selection) -> Self {
        let role = |position| Role {
            number: selection.numbers.iter().position(|&used| used == position),
            label: selection.labels == Some(position),
        };
        Self { layout, selection, roles: (0..layout.names.len()).map(role).collect() }
    }
}

/// Numbers each distinct label in order of first appearance.
#[derive(Default)]
pub struct Labels(FxHashMap<Vec<u8>, u32>);

impl Labels {
    pub fn index(&mut self, label: &[u8]) -> u32 {
        if let Some(&index) = self.0.get(label) {
            return index;
        }
        let index = self.0.len() as u32;
        self.0.insert(label.to_vec(), index);
        index
    }

    pub fn in_order(self) -> impl Iterator<Item = Vec<u8>> {
        let mut labels = Vec::from_iter(self.0);
        labels.sort_unstable_by_key(|&(_, index)| index);
        labels.into_iter().map(|(label, _)| label)
    }
}

/// The first number seen with some decimal mark.
pub struct Witness {
    pub line: usize,
    pub position: usize,
    pub shown: String,
}

/// How often something happened, and on which line it first did.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: usize,
    pub first_line: usize,
}

impl Tally {
    pub fn add(&mut self, count: usize, first_line: usize) {
        if self.count == 0 {
            self.first_line = first_line;
        }
        self.count += count;
    }
}

/// The rows of a piece. Its lines count from 0.
#[derive(Default)]
pub struct Piece {
    pub text: Vec<u8>,
    /// Short of the whole text if that ends inside a quoted field.
    pub parsed: usize,
    pub lines: usize,
    pub numbers: Vec<Vec<f64>>,
    pub labels: Labels,
    pub groups: Vec<u32>,
    pub rowless_lines: Vec<usize>,
    pub missing: Tally,
    /// Comments that would be rows without their `#`.
    pub commented_rows: Tally,
    /// Indexed by [`Mark`].
    pub marks: [Option<Witness>; 3],
    rows: usize,
    /// Where the latest rows lie in the text: a ring, indexed by the count of rows.
    latest: [Range<usize>; FOOTER_ROWS],
    /// What is wrong with the line after the last one parsed.
    pub error: Option<TableError>,
}

impl Piece {
    pub fn parse(text: Vec<u8>, plan: &Plan) -> Self {
        let mut piece =
            Self { numbers: vec![Vec::new(); plan.selection.numbers.len()], ..Self::default() };
        piece.error = piece.parse_lines(&text, plan).err();
        Self { text, ..piece }
    }

    /// The text of the last few rows.
    pub fn last_rows(&self) -> impl Iterator<Item = &[u8]> {
        let rows = self.rows.saturating_sub(FOOTER_ROWS)..self.rows;
        rows.map(|row| &self.text[self.latest[row % FOOTER_ROWS].clone()])
    }

    fn parse_lines(&mut self, text: &[u8], plan: &Plan) -> Result<(), TableError> {
        let mut splitter = Splitter::new(plan.layout.separator);
        let mut row = vec![0.0; self.numbers.len()];
        let mut with_points = None;
        while self.parsed < text.len() {
            let rest = &text[self.parsed..];
            // Only the general route notes decimal marks, so it reads up to the first of each kind.
            let [points_known, commas_known] =
                [Mark::Point, Mark::Comma].map(|mark| self.marks[mark as usize].is_some());
            let digits = match commas_known && plan.layout.separator != Separator::Byte(b',') {
                true => &with_points.get_or_insert_with(|| commas_to_points(text))[self.parsed..],
                false => rest,
            };
            if let Some((length, label)) = plain_row(rest, digits, plan, points_known, &mut row) {
                self.push_row(&row, label, length);
                (self.parsed, self.lines) = (self.parsed + length, self.lines + 1);
                continue;
            }
            let record = match splitter.split(rest) {
                Ok(record) => record,
                Err(UnclosedQuote) => break,
            };
            let is_row = self.read_record(record, &rest[..record.length], plan, &mut row)?;
            if is_row {
                let label = plan.selection.labels.map(|position| record.field(position));
                self.push_row(&row, label, record.length);
            }
            let rowless = self.lines + usize::from(is_row)..self.lines + record.lines;
            self.rowless_lines.extend(rowless);
            (self.parsed, self.lines) = (self.parsed + record.length, self.lines + record.lines);
        }
        Ok(())
    }

    #[inline]
    fn push_row(&mut self, row: &[f64], label: Option<&[u8]>, length: usize) {
        for (column, &value) in self.numbers.iter_mut().zip(row) {
            column.push(value);
        }
        if let Some(label) = label {
            self.groups.push(self.labels.index(label));
        }
        self.latest[self.rows % FOOTER_ROWS] = self.parsed..self.parsed + length;
        self.rows += 1;
    }

    /// Fills `row` from any record, and says whether the record is a row to keep.
    fn read_record(
        &mut self,
        record: &Record,
        text: &[u8],
        plan: &Plan,
        row: &mut [f64],
    ) -> Result<bool, TableError> {
        let Plan { layout, selection, .. } = plan;
        if record.is_comment && layout.fits(record) && looks_like_row(record.fields(), selection) {
            self.commented_rows.add(1, self.lines);
        }
        if record.is_comment || record.is_blank() {
            return Ok(false);
        }
        if record.lines > 1 && swallows_rows(text, plan) {
            let message = "a quote opens here and takes in the rows below; close it or remove it";
            return Err(TableError::new(message));
        }
        if !layout.fits(record) {
            return Err(wrong_width(record, layout));
        }
        let complaint = |position: usize| {
            TableError::new(cell::complaint(record.field(position)))
                .in_column(&layout.names[position])
        };
        let mut missing = selection.labels.filter(|&k| is_missing_label(record.field(k)));
        for (value, &position) in row.iter_mut().zip(&selection.numbers) {
            let field = record.field(position);
            match cell::parse(field) {
                Cell::Number(number, mark) => {
                    *value = number;
                    if let Some(mark) = mark {
                        self.marks[mark as usize].get_or_insert_with(|| Witness {
                            line: self.lines,
                            position,
                            shown: cell::quote(field),
                        });
                    }
                }
                Cell::Missing => missing = missing.or(Some(position)),
                Cell::Infinite | Cell::Text => return Err(complaint(position)),
            }
        }
        match missing {
            Some(position) if !selection.skip_missing => return Err(complaint(position)),
            Some(_) => {
                self.missing.add(1, self.lines);
                // So that a group which loses every row can be named.
                let label = selection.labels.map(|position| record.field(position));
                if let Some(label) = label.filter(|label| !is_missing_label(label)) {
                    self.labels.index(label);
                }
            }
            None => {}
        }
        Ok(missing.is_none())
    }
}

/// The fast route: fills `row` in one pass over a line of plain fields, and returns the line's
/// length and its label. Anything unusual is left to the general route. Numbers are read from
/// `digits`, which is `text` with any decimal commas turned into points.
#[inline]
fn plain_row<'a>(
    text: &'a [u8],
    digits: &[u8],
    plan: &Plan,
    points_known: bool,
    row: &mut [f64],
) -> Option<(usize, Option<&'a [u8]>)> {
    let separator = plan.layout.separator;
    let (mut at, mut label) = (0, None);
    for (position, role) in plan.roles.iter().enumerate() {
        if position > 0 {
            if record::is_line_end(text[at]) {
                return None;
            }
            at += 1;
        }
        let start = separator.skip_padding(text, at);
        let field;
        if let Some(index) = role.number {
            let (value, length) = fast_float2::parse_partial::<f64, _>(&digits[start..]).ok()?;
            (field, at) = (&text[start..start + length], start + length);
            if !separator.ends_field(text, at) {
                at = separator.skip_padding(text, at);
                matches!(separator, Separator::Byte(_)).then_some(())?;
            }
            (value.is_finite() && (points_known || !field.contains(&b'.'))).then_some(())?;
            row[index] = value;
        } else {
            (field, at) = plain_text(text, start, separator)?;
        }
        separator.ends_field(text, at).then_some(())?;
        if role.label {
            label = Some(Some(cell::trim(field)).filter(|label| !is_missing_label(label))?);
        }
    }
    let end = separator.skip_padding(text, at);
    record::is_line_end(text[end]).then(|| (record::after_line_end(text, end), label))
}

fn commas_to_points(text: &[u8]) -> Vec<u8> {
    text.iter().map(|&byte| if byte == b',' { b'.' } else { byte }).collect()
}

/// A field with no `#` and no escaped quote or line break, and the position after it.
#[inline]
fn plain_text(text: &[u8], start: usize, separator: Separator) -> Option<(&[u8], usize)> {
    if text[start] == b'"' {
        let inside = &text[start + 1..];
        let length = memchr::memchr3(b'"', b'\n', b'\r', inside)?;
        return (inside[length] == b'"').then(|| (&inside[..length], start + length + 2));
    }
    let mut end = start;
    while !separator.ends_field(text, end) {
        (text[end] != b'#').then_some(())?;
        end += 1;
    }
    // Aligned columns have no empty fields.
    (end > start || matches!(separator, Separator::Byte(_))).then(|| (&text[start..end], end))
}

/// `NA` and `None` are missing as numbers, but may well name a group.
fn is_missing_label(label: &[u8]) -> bool {
    label.is_empty() || label.eq_ignore_ascii_case(b"nan")
}

/// Whether the used fields are numbers or missing values, and not all missing.
fn looks_like_row<'a>(fields: impl Iterator<Item = &'a [u8]>, selection: &Selection) -> bool {
    let used = fields.enumerate().filter(|(position, _)| selection.numbers.contains(position));
    let cells = Vec::from_iter(used.map(|(_, field)| cell::parse(cell::trim(field))));
    cells.len() == selection.numbers.len()
        && !cells.contains(&Cell::Text)
        && cells.iter().any(|cell| matches!(cell, Cell::Number(..)))
}

/// Whether a record of several lines would be several rows if its quotes were plain characters, as
/// happens with ditto marks.
fn swallows_rows(text: &[u8], plan: &Plan) -> bool {
    let is_separator = |&byte: &u8| Separator::Byte(byte) == plan.layout.separator;
    let lines = text.split(|&byte| record::is_line_end(byte));
    lines.filter(|line| looks_like_row(line.split(is_separator), plan.selection)).count() > 1
}

fn wrong_width(record: &Record, layout: &Layout) -> TableError {
    let (found, due) = (record.width(), layout.names.len());
    let standard = match layout.header_line {
        Some(line) => format!("the header on line {line} has {due}"),
        None => format!("most rows have {due}"),
    };
    let advice = match layout.separator {
        _ if found == 1 => "to leave the line out, start it with #",
        Separator::Byte(b',') if found > due => {
            "a field that holds a comma, even a decimal comma, must be in quotes"
        }
        Separator::Byte(_) => "every row needs a field for each column, even an empty one",
        _ => {
            "between aligned columns, write NaN for a missing value and quote text that has spaces"
        }
    };
    let found = crate::text::count(found, "field");
    TableError::new(format!("the row has {found}, but {standard}; {advice}"))
}
