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

/// The power of ten of the leading digit; 0 for zero.
pub fn magnitude(value: f64) -> i32 {
    if value == 0.0 { 0 } else { value.abs().log10().floor() as i32 }
}

/// A number to so many significant digits, with an exponent if it is very large or small.
pub fn rounded(value: f64, digits: i32) -> String {
    let digits = digits.clamp(1, 17);
    match magnitude(value) {
        _ if value == 0.0 || !value.is_finite() => value.to_string(),
        power if power < -4 || power >= digits.max(6) => {
            format!("{value:.*e}", digits as usize - 1)
        }
        power => format!("{value:.*}", (digits - 1 - power).max(0) as usize),
    }
}

/// A value to the place of the third digit of its error, as in the library's report.
pub fn rounded_to_error(value: f64, error: Option<f64>) -> String {
    let error = error.filter(|error| error.is_normal());
    rounded(value, error.map_or(7, |error| (magnitude(value) - magnitude(error) + 3).max(2)))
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

#[cfg(test)]
mod tests {
    use super::rounded_to_error;

    #[test]
    fn a_value_has_the_digits_that_its_error_supports() {
        assert_eq!(rounded_to_error(3.01234, Some(0.0381)), "3.0123");
        assert_eq!(rounded_to_error(5_800_000_012.341, Some(2.5)), "5800000012.34");
        assert_eq!(rounded_to_error(-1.23412e-19, Some(4.1e-21)), "-1.2341e-19");
        assert_eq!(rounded_to_error(2.5e16, Some(1.2e15)), "2.500e16");
        assert_eq!(rounded_to_error(0.0, None), "0");
    }
}
