//! A mistake in a formula, and how it is drawn.

use std::fmt;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

/// Characters of a long formula that are shown before the mistake, in it, and after it.
const CONTEXT: usize = 40;

/// A mistake in a [`Formula`](crate::Formula). Its `Display` draws a caret under the place:
///
/// ```text
/// `exq` is not a function; did you mean `exp`?
///   y ~ a*exq(-k*x)
///         ^^^
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormulaError {
    /// The whole formula.
    pub text: String,
    /// The bytes of `text` that are at fault. It is empty where something is missing.
    pub span: Range<usize>,
    /// What is wrong, and how to put it right.
    pub message: String,
}

impl fmt::Display for FormulaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |range: Range<usize>| self.text.get(range).unwrap_or_default().chars();
        let before = excerpt(part(0..self.span.start).rev());
        let before: String = before.chars().rev().collect();
        let fault = excerpt(part(self.span.clone()));
        let after = excerpt(part(self.span.end..self.text.len()));
        write!(
            f,
            "{}\n  {before}{fault}{after}\n  {}{}",
            self.message,
            " ".repeat(before.width()),
            "^".repeat(fault.width().max(1)),
        )
    }
}

impl std::error::Error for FormulaError {}

/// The first few characters on one line, since a tab or a line break would displace the caret.
fn excerpt(mut characters: impl Iterator<Item = char>) -> String {
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    let mut text: String = characters.by_ref().take(CONTEXT).map(printable).collect();
    if characters.next().is_some() {
        text.push_str("...");
    }
    text
}
