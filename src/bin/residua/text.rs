//! Words and numbers for people to read.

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
