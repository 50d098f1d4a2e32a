//! What one field holds.

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Number(f64, Option<Mark>),
    Missing,
    Infinite,
    Text,
}

/// How a number separates its decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
    /// As in `1,234`, where the comma could separate thousands just as well.
    DoubtfulComma,
}

const MISSING: [&str; 7] = ["", "NA", "N/A", "#N/A", "null", "None", "missing"];
const SPREADSHEET_ERRORS: [&str; 8] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#SPILL!"];
const MINUS_SIGN: &[u8] = "−".as_bytes();
const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();

pub fn trim(field: &[u8]) -> &[u8] {
    let field = field.trim_ascii();
    let field = field.strip_prefix(NO_BREAK_SPACE).unwrap_or(field);
    field.strip_suffix(NO_BREAK_SPACE).unwrap_or(field)
}

/// Reads a trimmed field.
pub fn parse(field: &[u8]) -> Cell {
    let mut plain: SmallVec<[u8; 32]> = SmallVec::from_slice(field);
    if field.starts_with(MINUS_SIGN) {
        plain.drain(1..MINUS_SIGN.len());
        plain[0] = b'-';
    }
    let mut mark = None;
    if let Some(at) = plain.iter().position(|byte| matches!(byte, b'.' | b',')) {
        mark = Some(match (plain[at], plain.get(at + 1)) {
            (b'.', _) => Mark::Point,
            _ if could_group_thousands(&plain[..at], &plain[at + 1..]) => Mark::DoubtfulComma,
            (_, Some(b'0'..=b'9')) => Mark::Comma,
            _ => return Cell::Text,
        });
        plain[at] = b'.';
    }
    // Fortran writes 1.5D+03.
    if let [.., letter @ (b'D' | b'd'), b'+' | b'-', _, _] = &mut plain[..] {
        *letter = b'e';
    }
    match fast_float2::parse::<f64, _>(&plain) {
        Ok(value) if value.is_finite() => Cell::Number(value, mark),
        Ok(value) if value.is_nan() => Cell::Missing,
        Ok(_) => Cell::Infinite,
        Err(_) if MISSING.iter().any(|word| field.eq_ignore_ascii_case(word.as_bytes())) => {
            Cell::Missing
        }
        Err(_) => Cell::Text,
    }
}

pub fn could_group_thousands(before: &[u8], after: &[u8]) -> bool {
    let before = without_sign(before);
    matches!(before, [b'1'..=b'9', ..] if before.len() <= 3)
        && after.len() == 3
        && after.iter().all(u8::is_ascii_digit)
}

fn without_sign(field: &[u8]) -> &[u8] {
    let signs = [b"-", b"+", MINUS_SIGN];
    signs.iter().find_map(|sign| field.strip_prefix(*sign)).unwrap_or(field)
}

/// Whether the field is a number, or was likely meant as one, as `1,234.5` and `12 kg` were.
pub fn starts_like_number(field: &[u8]) -> bool {
    matches!(
        without_sign(field),
        [b'0'..=b'9', ..] | [b'.' | b',' | b'(' | b'$' | b'<' | b'>' | b'~', b'0'..=b'9', ..]
    ) || starts_with_spreadsheet_error(field)
}

pub fn starts_with_spreadsheet_error(text: &[u8]) -> bool {
    SPREADSHEET_ERRORS.iter().any(|error| text.starts_with(error.as_bytes()))
}

/// Why a field is of no use as a number.
pub fn complaint(field: &[u8]) -> String {
    let shown = quote(field);
    let text = String::from_utf8_lossy(without_sign(field));
    let grouped = |c: char| c.is_ascii_digit() || c.is_whitespace() || ".,'’".contains(c);
    let has_thousands = text.chars().all(grouped)
        && (text.split(|c: char| !c.is_ascii_digit()).nth(1)).is_some_and(|group| group.len() == 3);
    let is_date_or_time = text.starts_with(|c: char| c.is_ascii_digit())
        && (text.contains(':') || ['-', '/', '.'].iter().any(|&c| text.matches(c).count() == 2));
    match parse(field) {
        Cell::Missing if field.is_empty() => {
            "the cell is empty; --skip-missing leaves out such rows".to_owned()
        }
        Cell::Missing => format!("{shown} is a missing value; --skip-missing leaves out such rows"),
        Cell::Infinite => format!("{shown} is not a finite number"),
        _ if starts_with_spreadsheet_error(field) => format!("{shown} is a spreadsheet error"),
        _ if has_thousands => {
            format!("{shown} has a thousands separator; save numbers without one")
        }
        _ if is_date_or_time => {
            format!("{shown} looks like a date or a time; give the time elapsed, as a number")
        }
        _ if starts_like_number(field) => {
            format!("{shown} is not a number; write it plainly, as in -1234.5, with no unit")
        }
        _ => format!("{shown} is not a number; to leave the line out, start it with #"),
    }
}

/// A field for a message: short, and with nothing that a terminal would act on.
pub fn quote(field: &[u8]) -> String {
    const SHOWN: usize = 40;
    let shown = String::from_utf8_lossy(&field[..field.len().min(SHOWN)]);
    let ellipsis = if field.len() > SHOWN { "..." } else { "" };
    format!("`{}{ellipsis}`", crate::text::printable(&shown))
}
