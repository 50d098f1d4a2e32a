//! Text in aligned columns.

use std::fmt::{self, Write};
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

/// Text in aligned columns, laid out as in a fit's report.
///
/// ```
/// let mut table = residua::Table::new(["name", "value"]).right_aligned(1..2);
/// table.push(["k", "0.5"]);
/// assert_eq!(table.to_string(), "name  value\nk       0.5\n");
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    /// A line for each row, with tabs between its cells, so that a million rows take one allocation.
    text: String,
    widths: Vec<usize>,
    right: Range<usize>,
    is_markdown: bool,
}

impl Table {
    /// A table with these headings, and all columns aligned left.
    pub fn new(header: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let header = Vec::from_iter(header);
        let mut table = Self {
            text: String::new(),
            widths: vec![0; header.len()],
            right: 0..0,
            is_markdown: false,
        };
        table.push(header);
        table
    }

    /// Aligns these columns right.
    #[must_use]
    pub fn right_aligned(self, columns: Range<usize>) -> Self {
        Self { right: columns, ..self }
    }

    /// Draws the table as Markdown.
    #[must_use]
    pub fn markdown(self) -> Self {
        Self { is_markdown: true, ..self }
    }

    /// Adds a row. If it is short, its last cell is a remark that runs on and widens no column.
    /// Control characters are shown as spaces.
    pub fn push(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) {
        let mut cells = cells.into_iter().enumerate().peekable();
        while let Some((column, cell)) = cells.next() {
            let (start, is_last) = (self.text.len(), cells.peek().is_none());
            self.text.extend(cell.as_ref().chars().map(|c| if c.is_control() { ' ' } else { c }));
            if column < self.widths.len() && (!is_last || column + 1 == self.widths.len()) {
                self.widths[column] = self.widths[column].max(self.text[start..].width());
            }
            self.text.push(if is_last { '\n' } else { '\t' });
        }
    }

    fn write_row<'a>(
        &self,
        line: &mut String,
        cells: impl Iterator<Item = &'a str>,
    ) -> fmt::Result {
        let (before, after) = if self.is_markdown { ("| ", " ") } else { ("", "  ") };
        for (column, cell) in cells.enumerate() {
            let gap = self.widths.get(column).map_or(0, |width| width.saturating_sub(cell.width()));
            let (left, right) = if self.right.contains(&column) { (gap, 0) } else { (0, gap) };
            write!(line, "{before}{:left$}{cell}{:right$}{after}", "", "")?;
        }
        line.extend(self.is_markdown.then_some('|'));
        Ok(())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = String::new();
        for (index, row) in self.text.lines().enumerate() {
            line.clear();
            self.write_row(&mut line, row.split('\t'))?;
            if self.is_markdown && index == 0 {
                let rule = |(column, width): (usize, &usize)| {
                    "-".repeat(width.saturating_sub(1).max(1))
                        + if self.right.contains(&column) { ":" } else { "-" }
                };
                let rules = Vec::from_iter(self.widths.iter().enumerate().map(rule));
                line.push('\n');
                self.write_row(&mut line, rules.iter().map(String::as_str))?;
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
