//! Tokens to steps, by recursive descent.
//!
//! ```text
//! formula = sum "~" sum
//! sum     = product (("+" | "-") product)*
//! product = signed (("*" | "/") signed)*
//! signed  = ("+" | "-") signed | atom ("^" signed)?
//! atom    = number | name | name "(" sum ("," sum)* ")" | "(" sum ")"
//! ```

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::function::Function::{self, Binary, Unary};
use super::lexer::{self, Token};
use super::{Formula, Mistake};

/// One side of a formula.
#[derive(Clone, Debug, Default)]
pub(super) struct Side {
    /// In postfix order, so that nothing after the parser recurses.
    pub steps: Vec<Step>,
    /// Each name once, in order of first use.
    pub names: Vec<Name>,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Number(f64),
    /// An index into [`Side::names`].
    Name(usize),
    Apply(Function),
}

#[derive(Clone, Debug)]
pub(super) struct Name {
    pub text: String,
    /// Whether it stands in backticks anywhere, and so must be a column.
    pub quoted: bool,
    /// Its first use.
    pub span: Range<usize>,
}

/// The left and the right side of a formula.
pub(super) fn parse(text: &str) -> Result<(Side, Side), Mistake> {
    if text.len() > Formula::MAX_LENGTH {
        let (length, limit) = (text.len(), Formula::MAX_LENGTH);
        let message = format!("the formula has a length of {length} bytes; the limit is {limit}");
        return Err(Mistake::new(length..length, message));
    }
    let tokens = lexer::tokens(text)?;
    if !tokens.iter().any(|(token, _)| *token == Token::Symbol('~')) {
        let message = "a formula needs the response and a `~` first, as in `y ~ a*x + b`";
        return Err(Mistake::new(0..0, message));
    }
    let mut parser = Parser { text, tokens, ..Parser::default() };
    let left = parser.side(Token::Symbol('~'))?;
    parser.next += 1;
    Ok((left, parser.side(Token::End)?))
}

#[derive(Default)]
struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    next: usize,
    depth: usize,
    side: Side,
    name_indices: FxHashMap<&'a str, usize>,
}

impl<'a> Parser<'a> {
    fn side(&mut self, end: Token) -> Result<Side, Mistake> {
        let start = self.span().start;
        self.sum()?;
        if self.peek() != end {
            return Err(self.unexpected_after_value());
        }
        self.side.span = start..self.previous().1.end;
        self.name_indices.clear();
        Ok(std::mem::take(&mut self.side))
    }

    fn sum(&mut self) -> Result<(), Mistake> {
        let operators = [('+', Binary(|a, b| a + b)), ('-', Binary(|a, b| a - b))];
        self.chain(Self::product, operators)
    }

    fn product(&mut self) -> Result<(), Mistake> {
        let operators = [('*', Binary(|a, b| a * b)), ('/', Binary(|a, b| a / b))];
        self.chain(Self::signed, operators)
    }

    /// Operands joined from left to right.
    fn chain(
        &mut self,
        operand: fn(&mut Self) -> Result<(), Mistake>,
        operators: [(char, Function); 2],
    ) -> Result<(), Mistake> {
        operand(self)?;
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.eat(*symbol)) {
            operand(self)?;
            self.side.steps.push(Step::Apply(operator));
        }
        Ok(())
    }

    /// Every cycle of the grammar passes through here, so this is where depth is limited.
    fn signed(&mut self) -> Result<(), Mistake> {
        if self.depth > Formula::MAX_DEPTH {
            let limit = Formula::MAX_DEPTH;
            let message = format!("the formula is nested too deeply; the limit is {limit} levels");
            return Err(Mistake::new(self.span(), message));
        }
        self.depth += 1;
        if self.eat('-') {
            self.signed()?;
            self.side.steps.push(Step::Apply(Unary(|x| -x)));
        } else if self.eat('+') {
            self.signed()?;
        } else {
            self.atom()?;
            if self.eat('^') {
                self.signed()?;
                self.side.steps.push(Step::Apply(Binary(|x, y| x.pow(y))));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn atom(&mut self) -> Result<(), Mistake> {
        let (token, span) = (self.peek(), self.span());
        if token == Token::End {
            let message = "the formula ends where a number, a name or `(` is due";
            return Err(Mistake::new(span, message));
        }
        self.next += 1;
        match token {
            Token::Number(value) => self.side.steps.push(Step::Number(value)),
            Token::Name(name) if self.peek() == Token::Symbol('(') => self.call(name, span)?,
            Token::Name(name) => self.name(name, false, span),
            Token::Quoted(name) => self.name(name, true, span),
            Token::Symbol('(') => {
                self.sum()?;
                self.close(span)?;
            }
            Token::Symbol(_) | Token::End => {
                let found = &self.text[span.clone()];
                let message = format!("a number, a name or `(` is due before `{found}`");
                return Err(Mistake::new(span, message));
            }
        }
        Ok(())
    }

    fn call(&mut self, name: &str, span: Range<usize>) -> Result<(), Mistake> {
        let Some(function) = Function::named(name) else {
            let message = format!("`{name}` is not a function; {}", Function::advice(name));
            return Err(Mistake::new(span, message));
        };
        let opening = self.span();
        let mut arguments = 0;
        while self.eat(if arguments == 0 { '(' } else { ',' }) {
            self.sum()?;
            arguments += 1;
        }
        self.close(opening)?;
        if arguments != function.arity() {
            let due = ["1 argument", "2 arguments"][function.arity() - 1];
            let message = format!("`{name}` takes {due}, not {arguments}");
            return Err(Mistake::new(span.start..self.previous().1.end, message));
        }
        self.side.steps.push(Step::Apply(function));
        Ok(())
    }

    fn name(&mut self, name: &'a str, quoted: bool, span: Range<usize>) {
        let names = &mut self.side.names;
        let index = *self.name_indices.entry(name).or_insert_with(|| {
            let text = name.to_owned();
            names.push(Name { text, quoted, span });
            names.len() - 1
        });
        names[index].quoted |= quoted;
        self.side.steps.push(Step::Name(index));
    }

    fn close(&mut self, opening: Range<usize>) -> Result<(), Mistake> {
        if self.eat(')') {
            Ok(())
        } else if matches!(self.peek(), Token::End | Token::Symbol('~')) {
            Err(Mistake::new(opening, "this `(` is never closed"))
        } else {
            Err(self.unexpected_after_value())
        }
    }

    /// Explains a token that follows a whole value and is no operator.
    fn unexpected_after_value(&self) -> Mistake {
        let message = match (self.previous().0, self.peek()) {
            (_, Token::Symbol(')')) => "this `)` closes nothing".to_owned(),
            (_, Token::Symbol('~')) => "a formula has only one `~`".to_owned(),
            (_, Token::Symbol(',')) => {
                "a comma only separates a function's arguments; write decimals with a point".into()
            }
            (Token::Name(name), _) if Function::named(name).is_some() => {
                format!("`{name}` needs parentheses, as in `{name}(x)`")
            }
            (Token::Name(_), Token::Name(_)) => {
                "an operator is missing; write `*` to multiply, or put a column's name that has \
                 spaces in backticks"
                    .to_owned()
            }
            _ => "an operator is missing; write `*` to multiply".to_owned(),
        };
        Mistake::new(self.span(), message)
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    fn span(&self) -> Range<usize> {
        self.tokens[self.next].1.clone()
    }

    fn previous(&self) -> &(Token<'a>, Range<usize>) {
        &self.tokens[self.next - 1]
    }

    fn eat(&mut self, symbol: char) -> bool {
        let found = self.peek() == Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }
}
