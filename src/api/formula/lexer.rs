//! Text to tokens.

use std::ops::Range;

use super::Mistake;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Name(&'a str),
    /// A column's name, without its backticks.
    Quoted(&'a str),
    /// One of `+ - * / ^ ( ) , ~`.
    Symbol(char),
    End,
}

/// The tokens of `text` with their places. The last is always [`Token::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, Mistake> {
    let mut tokens = Vec::new();
    let mut end = 0;
    loop {
        let rest = text[end..].trim_start();
        let start = text.len() - rest.len();
        let Some(first) = rest.chars().next() else {
            tokens.push((Token::End, end..end));
            return Ok(tokens);
        };
        let (token, length) = token(first, rest);
        end = start + length;
        let token = token.map_err(|message| Mistake::new(start..end, message))?;
        tokens.push((token, start..end));
    }
}

/// The token at the start of `text`, or what is wrong there, and its length.
fn token(first: char, text: &str) -> (Result<Token<'_>, String>, usize) {
    let symbol = |symbol| (Ok(Token::Symbol(symbol)), first.len_utf8());
    match first {
        '*' if text.starts_with("**") => (Ok(Token::Symbol('^')), 2),
        '+' | '-' | '*' | '/' | '^' | '(' | ')' | ',' | '~' => symbol(first),
        // As pasted from a paper.
        '−' => symbol('-'),
        '×' | '·' | '⋅' => symbol('*'),
        '0'..='9' | '.' => {
            let digits = &text[..number_length(text)];
            let number = match digits.parse::<f64>() {
                Ok(value) if value.is_finite() => Ok(Token::Number(value)),
                Ok(_) => Err("this number is too large".to_owned()),
                Err(_) => Err("this is not a number".to_owned()),
            };
            (number, digits.len())
        }
        '`' => match text[1..].split_once('`') {
            Some(("", _)) => (Err("there is no name in these backticks".to_owned()), 2),
            Some((name, _)) => (Ok(Token::Quoted(name)), name.len() + 2),
            None => (Err("this backtick is never closed".to_owned()), 1),
        },
        _ if first.is_alphabetic() || first == '_' => {
            let length = text.find(|c| !continues_name(c)).unwrap_or(text.len());
            (Ok(Token::Name(&text[..length])), length)
        }
        _ => (Err(stray(first)), first.len_utf8()),
    }
}

/// Superscripts are left out, or `x²` would silently become a parameter.
fn continues_name(c: char) -> bool {
    c.is_alphabetic() || matches!(c, '0'..='9' | '₀'..='₉' | '_' | '.')
}

/// Whether `name` can stand in a formula without backticks.
pub(super) fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_') && name.chars().all(continues_name)
}

fn number_length(text: &str) -> usize {
    let after_mantissa = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let after_exponent = after_mantissa
        .strip_prefix(['e', 'E'])
        .map(|exponent| exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
        .filter(|digits| digits.starts_with(|c: char| c.is_ascii_digit()))
        .map(|digits| digits.trim_start_matches(|c: char| c.is_ascii_digit()));
    text.len() - after_exponent.unwrap_or(after_mantissa).len()
}

fn stray(character: char) -> String {
    let advice = match character {
        '=' => "write `~` between the two sides, as in `y ~ a*x + b`",
        '[' | ']' | '{' | '}' => "group with parentheses",
        '<' | '>' | '?' => "write a piecewise model with `min`, `max` or `abs`",
        '|' => "write `abs(x)`",
        '√' => "write `sqrt(x)`",
        '¹' | '²' | '³' | '⁰' | '⁴'..='⁹' | '⁻' => "write a power as in `x^2`",
        '–' | '—' => "write a minus sign as `-`",
        _ => "if it is part of a column's name, put the name in backticks",
    };
    format!("{character:?} has no meaning in a formula; {advice}")
}
