//! Which names are columns, and which are parameters.

use std::f64::consts::PI;

use rustc_hash::FxHashMap;

use super::parser::{Name, Side};
use super::{Formula, Mistake, lexer, near_miss};

#[derive(Clone, Copy, Debug)]
pub(super) enum Meaning {
    /// An index into [`Resolved::columns`].
    Column(usize),
    /// An index into [`Resolved::parameters`].
    Parameter(usize),
    Constant(f64),
}

/// One side of a formula, with a meaning for each of its names.
#[derive(Clone, Debug)]
pub(super) struct Resolved<'a> {
    pub side: &'a Side,
    pub meanings: Vec<Meaning>,
    pub columns: Vec<usize>,
    pub parameters: Vec<&'a str>,
}

impl<'a> Resolved<'a> {
    fn parameter_names(&self) -> impl Iterator<Item = &'a Name> {
        let meanings = self.side.names.iter().zip(&self.meanings);
        meanings
            .filter_map(|(name, meaning)| matches!(meaning, Meaning::Parameter(_)).then_some(name))
    }
}

pub(super) fn resolve<'a>(
    left: &'a Side,
    right: &'a Side,
    columns: &[&str],
) -> Result<(Resolved<'a>, Resolved<'a>), Mistake> {
    let left = resolve_side(left, columns, &[])?;
    if let Some(name) = left.parameter_names().next() {
        return Err(not_a_column(name, columns));
    }
    if left.columns.is_empty() {
        let message = format!("the left side uses no column. {}", list(columns));
        return Err(Mistake::new(left.side.span.clone(), message));
    }

    let right = resolve_side(right, columns, &left.columns)?;
    if let Some(name) = right.parameter_names().find(|name| name.quoted) {
        return Err(not_a_column(name, columns));
    }
    if right.columns.is_empty() {
        return Err(no_predictor(&right, columns, &left.columns));
    }
    if right.parameters.is_empty() {
        let message = "the right side has no parameter to fit: every name in it is a column. \
                       Write the coefficients out, as in `y ~ a + b*x`";
        return Err(Mistake::new(right.side.span.clone(), message));
    }
    if let Some(name) = right.parameter_names().nth(Formula::MAX_PARAMETERS) {
        let (count, limit) = (right.parameters.len(), Formula::MAX_PARAMETERS);
        let message = format!("the formula has {count} parameters; the limit is {limit}");
        return Err(Mistake::new(name.span.clone(), message));
    }
    Ok((left, right))
}

/// Matches in exact case or, if that finds no column, in any case. The second try passes over the
/// `response`, so that `V` stays a parameter in `v ~ V*s/(K + s)`.
fn resolve_side<'a>(
    side: &'a Side,
    columns: &[&str],
    response: &[usize],
) -> Result<Resolved<'a>, Mistake> {
    let exact = match_names(side, columns, &[], str::to_owned)?;
    if exact.columns.is_empty() {
        match_names(side, columns, response, str::to_lowercase)
    } else {
        Ok(exact)
    }
}

/// Pairs the names and the columns that have the same `key`, which must be one to one.
fn match_names<'a>(
    side: &'a Side,
    columns: &[&str],
    passed_over: &[usize],
    key: fn(&str) -> String,
) -> Result<Resolved<'a>, Mistake> {
    let mut positions: FxHashMap<String, Vec<usize>> = FxHashMap::default();
    for position in (0..columns.len()).filter(|position| !passed_over.contains(position)) {
        positions.entry(key(columns[position])).or_default().push(position);
    }
    let mut resolved =
        Resolved { side, meanings: Vec::new(), columns: Vec::new(), parameters: Vec::new() };
    for Name { text, quoted, span } in &side.names {
        let matches = positions.get(&key(text)).map_or(&[][..], Vec::as_slice);
        let is_pi = !quoted && matches!(text.as_str(), "pi" | "π") && !columns.contains(&&**text);
        let meaning = match *matches {
            _ if is_pi => Meaning::Constant(PI),
            [] => {
                resolved.parameters.push(text);
                Meaning::Parameter(resolved.parameters.len() - 1)
            }
            [position] if resolved.columns.contains(&position) => {
                let column = columns[position];
                let message = format!(
                    "`{text}` and another name both match the column `{column}` but for case; \
                     write the column's name exactly"
                );
                return Err(Mistake::new(span.clone(), message));
            }
            [position] => {
                resolved.columns.push(position);
                Meaning::Column(resolved.columns.len() - 1)
            }
            [first, second, ..] => {
                let [first, second] =
                    [first, second].map(|k| format!("{} (`{}`)", k + 1, columns[k]));
                let message =
                    format!("`{text}` is ambiguous: it names columns {first} and {second}");
                return Err(Mistake::new(span.clone(), message));
            }
        };
        resolved.meanings.push(meaning);
    }
    Ok(resolved)
}

fn not_a_column(name: &Name, columns: &[&str]) -> Mistake {
    let advice = suggestion(name, columns)
        .map_or(".".to_owned(), |column| format!("; did you mean `{column}`?"));
    let message = format!("`{}` is not a column{advice} {}", name.text, list(columns));
    Mistake::new(name.span.clone(), message)
}

fn no_predictor(right: &Resolved, columns: &[&str], response: &[usize]) -> Mistake {
    let unused = (0..columns.len()).filter(|position| !response.contains(position));
    let unused: Vec<&str> = unused.map(|position| columns[position]).collect();
    let slip = (right.parameter_names().take(Formula::MAX_PARAMETERS))
        .find_map(|name| Some((name, suggestion(name, &unused)?)));
    let (span, advice) = match slip {
        Some((name, column)) => (&name.span, format!("; did you mean `{column}`?")),
        None => (&right.side.span, ".".to_owned()),
    };
    let message = format!("the right side uses no column{advice} {}", list(columns));
    Mistake::new(span.clone(), message)
}

/// A column that is spelt nearly as `name`, or that adds a unit to it, as `time (s)` does.
fn suggestion<'a>(name: &Name, columns: &[&'a str]) -> Option<&'a str> {
    let with_unit = |column: &&str| {
        let first_word = column.split(|c: char| !c.is_alphanumeric()).next();
        first_word.is_some_and(|word| word.eq_ignore_ascii_case(&name.text))
    };
    near_miss(&name.text, columns.iter().copied())
        .or_else(|| columns.iter().copied().find(with_unit))
}

/// The columns as they are written in a formula.
fn list(columns: &[&str]) -> String {
    const SHOWN: usize = 20;
    let named = columns.iter().filter(|name| !name.is_empty());
    let written = |name: &&str| match lexer::is_plain(name) {
        true => (*name).to_owned(),
        false => format!("`{name}`"),
    };
    let mut names: Vec<String> = named.clone().take(SHOWN).map(written).collect();
    if named.count() > SHOWN {
        names.push("...".to_owned());
    }
    format!("The columns are: {}", names.join(", "))
}
