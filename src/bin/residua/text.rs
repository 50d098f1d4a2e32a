//! Words and numbers for people to read.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

/// Text from a user's file, without the control characters that a terminal or an SVG reader would
/// act on or refuse.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// `1 row`, `2 rows`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c`, cut short if there are many.
pub fn list(items: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 20;
    let shown = items.iter().take(SHOWN).map(AsRef::as_ref);
    Vec::from_iter(shown.chain((items.len() > SHOWN).then_some("..."))).join(", ")
}

/// Writes rows in columns. Their cells are separated by tabs, so that a row is one allocation.
pub fn write_aligned(out: &mut impl Write, header: &str, rows: &[String]) -> io::Result<()> {
    let rows = [header].into_iter().chain(rows.iter().map(String::as_str));
    // A row's last cell is not padded, so a long remark there widens no column.
    let rows = rows.map(|row| row.rsplit_once('\t').unwrap_or(("", row)));
    let mut widths = vec![0; header.matches('\t').count()];
    for (cells, _) in rows.clone() {
        for (cell, width) in cells.split('\t').zip(&mut widths) {
            *width = cell.width().max(*width);
        }
    }
    let mut line = String::new();
    for (cells, last) in rows {
        line.clear();
        for (cell, width) in cells.split('\t').zip(&widths) {
            line += cell;
            line.extend(std::iter::repeat_n(' ', width - cell.width() + 2));
        }
        line += last;
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
