//! Seeded random formulas.

use fastrand::Rng;
use residua::{Error, Formula};

use crate::value;

/// A random expression, written with only the parentheses that precedence asks for.
struct Written {
    text: String,
    value: f64,
    /// 0 for a sum, 1 a product, 2 a negation, 3 a power, 4 an atom.
    precedence: u8,
}

impl Written {
    fn random(random: &mut Rng, x: f64, depth: u32) -> Self {
        let kind = if depth == 0 { random.u8(..2) } else { random.u8(..9) };
        let number = f64::from(random.u8(1..40)) / 8.0;
        let mut operand = |least| {
            let Self { text, value, precedence } = Self::random(random, x, depth - 1);
            (if precedence < least { format!("({text})") } else { text }, value)
        };
        let mut binary = |symbol, precedence, apply: fn(f64, f64) -> f64| {
            let ((left, a), (right, b)) = (operand(precedence), operand(precedence + 1));
            (format!("{left}{symbol}{right}"), apply(a, b), precedence)
        };
        let (text, value, precedence) = match kind {
            0 => ("x".to_owned(), x, 4),
            1 => (number.to_string(), number, 4),
            2 => binary(" + ", 0, |a, b| a + b),
            3 => binary("-", 0, |a, b| a - b),
            4 => binary("*", 1, |a, b| a * b),
            5 => binary("/", 1, |a, b| if b.abs() < 1e-6 { f64::NAN } else { a / b }),
            6 => {
                let (text, value) = operand(2);
                (format!("-{text}"), -value, 2)
            }
            7 => {
                let (text, value) = operand(4);
                (format!("{text}^2"), value * value, 3)
            }
            _ => {
                let (text, value) = operand(0);
                (format!("atan({text})"), value.atan(), 4)
            }
        };
        Self { text, value, precedence }
    }
}

#[test]
fn a_written_tree_is_read_back_with_its_value() {
    let mut random = Rng::with_seed(1);
    for _ in 0..2000 {
        let x = random.f64() + 0.5;
        let written = Written::random(&mut random, x, 4);
        if written.value.is_finite() {
            let (got, expected) = (value(&written.text, x), written.value);
            let text = written.text;
            assert!(
                (got - expected).abs() < 1e-9 * (1.0 + expected.abs()),
                "{text} = {got}, not {expected}"
            );
        }
    }
}

#[test]
fn noise_is_recorded_or_refused_with_a_place_in_the_text() {
    let parts = [
        "x", "x", "a", "a", "Y", "pi", "exp", "min(", "1", "0", "e", ".", "+", "-", "*", "*", "/",
        "^", "(", ")", ",", "~", "`", " ", "é", "−", "\0", "\n", "😀",
    ];
    let mut random = Rng::with_seed(2);
    let mut recorded = 0;
    for _ in 0..50_000 {
        let mut text = ["", "y ~ ", "y ~ a*x"][random.usize(..3)].to_owned();
        for _ in 0..random.usize(..8) {
            text += parts[random.usize(..parts.len())];
        }
        match Formula::parse(&text).and_then(|formula| Ok(formula.resolve(&["x", "y"])?.model())) {
            Ok(_) => recorded += 1,
            Err(Error::Formula(error)) => {
                assert!(text.get(error.span.clone()).is_some(), "{text:?}");
                assert!(error.to_string().ends_with('^'), "{text:?}");
            }
            Err(other) => panic!("{text:?}: {other}"),
        }
    }
    assert!(recorded > 1000);
}
