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

/// Writes rows of cells in columns. Each row is made twice, to measure it and to write it, so that
/// a long table is never held.
pub fn write_aligned(
    out: &mut impl Write,
    rows: impl Iterator<Item = Vec<String>> + Clone,
) -> io::Result<()> {
    let mut widths = Vec::new();
    for row in rows.clone() {
        widths.resize(widths.len().max(row.len()), 0);
        // A row's last cell is not measured, so a long remark there widens no column.
        for (width, cell) in widths.iter_mut().zip(&row[..row.len() - 1]) {
            *width = cell.width().max(*width);
        }
    }
    for row in rows {
        let padded = |(cell, &width): (String, &usize)| {
            let padding = " ".repeat(width.saturating_sub(cell.width()) + 2);
            cell + &padding
        };
        writeln!(
            out,
            "{}",
            String::from_iter(row.into_iter().zip(&widths).map(padded)).trim_end()
        )?;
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
