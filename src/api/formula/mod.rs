//! Models written as text, such as `y ~ a*exp(-k*x) + c`.
//!
//! The text becomes tokens (`lexer`), then steps in postfix order (`parser`). A table's header
//! tells columns from parameters (`names`). Replaying the steps on [`Expr`] records the same
//! program as the closure that spells the same model.

mod function;
mod lexer;
mod names;
mod parser;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use self::names::{Meaning, Resolved};
use self::parser::{Side, Step};
use crate::{Error, Expr, FormulaError, Model};

/// A model as text: `response ~ expression`.
///
/// A name that is a column of the table is data, and every other name is a parameter.
///
/// ```
/// use residua::Formula;
///
/// let time = [0.0, 1.0, 2.0, 3.0, 4.0];
/// let count = [80.0, 40.0, 20.0, 10.0, 5.0];
///
/// let formula = Formula::parse("count ~ n0 * 2^(-time/half_life)")?;
/// let resolved = formula.resolve(&["time", "count"])?;
/// assert_eq!(resolved.parameters(), ["n0", "half_life"]);
///
/// let fit = resolved.model().fit(&time, &count).solve()?;
/// assert!((fit.params()[1] - 1.0).abs() < 1e-9);
/// # Ok::<(), residua::Error>(())
/// ```
///
/// | Syntax | |
/// |---|---|
/// | Operators | `+ - * / ^ **`; `-x^2` is `-(x^2)`, and `a^b^c` is `a^(b^c)` |
/// | Functions | `exp log ln log10 sqrt sin cos tan asin acos atan atan2 sinh cosh tanh abs min max erf erfc`; `log` is natural |
/// | Constant | `pi` |
/// | Names | Letters, digits, `_` and `.`; backticks quote any other column name |
#[derive(Clone, Debug)]
pub struct Formula {
    text: String,
    left: Side,
    right: Side,
}

impl Formula {
    /// The longest formula, in bytes.
    pub const MAX_LENGTH: usize = 50_000;
    /// The deepest nesting of parentheses, signs and powers.
    pub const MAX_DEPTH: usize = 200;
    /// The most parameters in one formula.
    pub const MAX_PARAMETERS: usize = 500;

    /// Reads a formula. Which of its names are data is settled by [`resolve`](Self::resolve).
    ///
    /// # Errors
    ///
    /// [`Error::Formula`] for a mistake of syntax, or a formula past [`Self::MAX_LENGTH`] or
    /// [`Self::MAX_DEPTH`].
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (left, right) = parser::parse(text).map_err(|mistake| mistake.within(text))?;
        let text = text.to_owned();
        Ok(Self { text, left, right })
    }

    /// Tells data from parameters, given the names of a table's columns.
    ///
    /// Names match in exact case. A side that finds no column that way matches in any case.
    ///
    /// # Errors
    ///
    /// [`Error::Formula`] if a name on the left or in backticks is not a column, a name fits several
    /// columns, a side uses no column, or there are no parameters or more than
    /// [`Self::MAX_PARAMETERS`].
    pub fn resolve(&self, columns: &[impl AsRef<str>]) -> Result<ResolvedFormula<'_>, Error> {
        let columns: Vec<&str> = columns.iter().map(AsRef::as_ref).collect();
        let (left, right) = names::resolve(&self.left, &self.right, &columns)
            .map_err(|mistake| mistake.within(&self.text))?;
        Ok(ResolvedFormula { left, right })
    }

    /// The left side as written, to label an axis or a column.
    pub fn response_text(&self) -> &str {
        &self.text[self.left.span.clone()]
    }
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text[self.left.span.start..self.right.span.end])
    }
}

/// A [`Formula`] whose names have been matched with a table's columns.
///
/// Columns are given by their positions in the table. Every list is in order of first use.
#[derive(Clone, Debug)]
pub struct ResolvedFormula<'a> {
    left: Resolved<'a>,
    right: Resolved<'a>,
}

impl ResolvedFormula<'_> {
    /// The names that are parameters.
    pub fn parameters(&self) -> &[&str] {
        &self.right.parameters
    }

    /// The columns on the right side, in the order that [`model`](Self::model) takes them.
    pub fn predictor_columns(&self) -> &[usize] {
        &self.right.columns
    }

    /// The columns on the left side, in the order that [`response`](Self::response) takes them.
    pub fn response_columns(&self) -> &[usize] {
        &self.left.columns
    }

    /// Records the right side as a model with named parameters.
    pub fn model(&self) -> Model {
        record(&self.right)
    }

    /// Records the left side as a model without parameters, to evaluate with [`Model::predict`].
    ///
    /// It is `None` if the left side is one plain column, which can be fitted as it is.
    pub fn response(&self) -> Option<Model> {
        (self.left.side.steps.len() > 1).then(|| record(&self.left))
    }
}

fn record(resolved: &Resolved) -> Model {
    let replay = |columns: &[Expr], parameters: &[Expr]| {
        let mut stack: Vec<Expr> = Vec::new();
        for step in &resolved.side.steps {
            let value = match *step {
                Step::Number(value) => Expr::from(value),
                Step::Name(name) => match resolved.meanings[name] {
                    Meaning::Column(k) => columns[k],
                    Meaning::Parameter(k) => parameters[k],
                    Meaning::Constant(value) => Expr::from(value),
                },
                Step::Apply(function) => function.apply(&mut stack),
            };
            stack.push(value);
        }
        stack[0]
    };
    Model::dynamic(resolved.columns.len(), resolved.parameters.len(), replay)
        .names(resolved.parameters.iter().copied())
}

/// A [`FormulaError`] that does not yet hold the text.
struct Mistake {
    span: Range<usize>,
    message: String,
}

impl Mistake {
    fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { span, message }
    }

    fn within(self, text: &str) -> Error {
        Error::Formula(Box::new(FormulaError {
            text: text.to_owned(),
            span: self.span,
            message: self.message,
        }))
    }
}

/// The candidate that `name` is most likely a slip for, if any is close.
fn near_miss<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The edit distance takes quadratic time, and nobody types a longer name.
    const LONGEST: usize = 100;
    let name = name.to_lowercase();
    let slips_allowed = name.chars().count().saturating_add(1) / 3;
    candidates
        .into_iter()
        .filter(|candidate| name.len().max(candidate.len()) <= LONGEST)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(slips, _)| slips <= slips_allowed)
        .min_by_key(|&(slips, _)| slips)
        .map(|(_, candidate)| candidate)
}
