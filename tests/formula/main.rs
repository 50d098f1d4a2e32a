//! Models parsed from text.

mod meaning;
mod mistakes;
mod names;
mod random;

use residua::{Error, Formula, FormulaError};

/// The right side of `y ~ ...` at one `x`, with its only parameter `a` set to 1.
fn value(expression: &str, x: f64) -> f64 {
    let formula = Formula::parse(&format!("y ~ 0*a*x + ({expression})")).unwrap();
    let model = formula.resolve(&["x", "y"]).unwrap().model();
    model.predict(&[x], &[1.0]).unwrap()[0]
}

fn mistake(text: &str, columns: &[&str]) -> FormulaError {
    match Formula::parse(text).and_then(|formula| formula.resolve(columns).map(drop)) {
        Err(Error::Formula(error)) => *error,
        other => panic!("{text}: {other:?}"),
    }
}
