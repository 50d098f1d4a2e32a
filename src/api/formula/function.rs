//! The functions that a formula can call.

use crate::Expr;

/// An operator or a named function.
#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    Unary(fn(Expr) -> Expr),
    Binary(fn(Expr, Expr) -> Expr),
}

use Function::{Binary, Unary};

const NAMED: [(&str, Function); 20] = [
    ("exp", Unary(|x| x.exp())),
    ("log", Unary(|x| x.ln())),
    ("ln", Unary(|x| x.ln())),
    ("log10", Unary(|x| x.log10())),
    ("sqrt", Unary(|x| x.sqrt())),
    ("sin", Unary(|x| x.sin())),
    ("cos", Unary(|x| x.cos())),
    ("tan", Unary(|x| x.tan())),
    ("asin", Unary(|x| x.asin())),
    ("acos", Unary(|x| x.acos())),
    ("atan", Unary(|x| x.atan())),
    ("atan2", Binary(|y, x| y.atan2(x))),
    ("sinh", Unary(|x| x.sinh())),
    ("cosh", Unary(|x| x.cosh())),
    ("tanh", Unary(|x| x.tanh())),
    ("abs", Unary(|x| x.abs())),
    ("min", Binary(|a, b| a.min(b))),
    ("max", Binary(|a, b| a.max(b))),
    ("erf", Unary(|x| x.erf())),
    ("erfc", Unary(|x| x.erfc())),
];

/// What other languages offer, and how it is written here. The nearest name would mislead for
/// some of these: `log2` is no slip for `log`.
const ELSEWHERE: [(&str, &str); 12] = [
    ("pow", "x^y"),
    ("log2", "log(x)/log(2)"),
    ("log1p", "log(1 + x)"),
    ("expm1", "exp(x) - 1"),
    ("arcsin", "asin(x)"),
    ("arccos", "acos(x)"),
    ("arctan", "atan(x)"),
    ("arctan2", "atan2(y, x)"),
    ("asinh", "log(x + sqrt(x^2 + 1))"),
    ("acosh", "log(x + sqrt(x^2 - 1))"),
    ("atanh", "log((1 + x)/(1 - x))/2"),
    ("sinc", "sin(x)/x"),
];

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        let found = NAMED.iter().find(|(known, _)| *known == name);
        found.map(|&(_, function)| function)
    }

    /// What to tell somebody who called `name`, which is no function.
    pub fn advice(name: &str) -> String {
        // `np.exp` and `math.exp` come along when a model is pasted from Python.
        let bare = name.rsplit('.').next().unwrap_or(name);
        let names = NAMED.map(|(name, _)| name);
        if let Some((_, spelling)) = ELSEWHERE.iter().find(|(other, _)| *other == bare) {
            format!("write `{spelling}`")
        } else if let Some(meant) = super::near_miss(bare, names) {
            format!("did you mean `{meant}`?")
        } else {
            let names = names.join(" ");
            format!("to multiply, write `{name}*(...)`. The functions are: {names}")
        }
    }

    pub fn arity(self) -> usize {
        match self {
            Unary(_) => 1,
            Binary(_) => 2,
        }
    }

    /// Takes the arguments off the top of `stack`.
    pub fn apply(self, stack: &mut Vec<Expr>) -> Expr {
        let first = stack.len() - self.arity();
        let value = match self {
            Unary(f) => f(stack[first]),
            Binary(f) => f(stack[first], stack[first + 1]),
        };
        stack.truncate(first);
        value
    }
}
