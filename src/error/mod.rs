//! The one error type.

mod formula;
pub(crate) mod limits;
mod termination;

use std::fmt;

pub use formula::FormulaError;
pub use termination::{BestPoint, Departure, Termination};

/// An array that the user passed in, as named in an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// The predictor with this index.
    Predictor(usize),
    /// The column of the design matrix with this index.
    Design(usize),
    /// The observations y.
    Response,
    /// The standard deviations.
    Sigma,
    /// The standard deviations of the predictor with this index.
    XSigma(usize),
    /// The weights.
    Weights,
    /// The column with this index of the observations' covariance matrix.
    Covariance(usize),
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Predictor(0) => f.write_str("x"),
            Self::Predictor(index) => write!(f, "predictor {index} of x"),
            Self::Design(column) => write!(f, "column {column} of X"),
            Self::Response => f.write_str("y"),
            Self::Sigma => f.write_str("sigma"),
            Self::XSigma(0) => f.write_str("x sigma"),
            Self::XSigma(index) => write!(f, "x sigma of predictor {index}"),
            Self::Weights => f.write_str("weights"),
            Self::Covariance(column) => write!(f, "column {column} of the covariance"),
        }
    }
}

/// Everything that can go wrong. Rows, columns and parameters count from 0.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// The solver stopped short of a minimum.
    NotConverged(Box<BestPoint>),
    /// There are no rows.
    NoData,
    /// There are fewer rows than parameters to estimate.
    TooFewRows {
        /// The rows, without those of zero weight.
        rows: usize,
        /// The parameters that are not fixed.
        parameters: usize,
    },
    /// An array has the wrong number of rows.
    LengthMismatch {
        /// The array.
        input: Input,
        /// Its rows.
        found: usize,
        /// The rows of the rest of the data.
        expected: usize,
    },
    /// A list, such as the start or the names, has the wrong number of entries.
    CountMismatch {
        /// What was counted.
        what: &'static str,
        /// The entries given.
        found: usize,
        /// The entries needed.
        expected: usize,
    },
    /// An entry is NaN or infinite, a standard deviation is not positive, or a weight is negative.
    InvalidValue {
        /// The array.
        input: Input,
        /// The first row with such an entry.
        row: usize,
        /// The entry.
        value: f64,
    },
    /// The observations' covariance matrix is not symmetric and positive definite.
    InvalidCovariance {
        /// The first row at which that shows.
        row: usize,
    },
    /// No parameter has this name or index.
    UnknownParameter {
        /// The name or index asked for.
        name: String,
        /// The parameters' names.
        known: Vec<String>,
    },
    /// A parameter's start, bounds, fixed value, range or name cannot be used.
    InvalidParameter {
        /// The parameter's name.
        name: String,
        /// What is wrong.
        reason: String,
    },
    /// An option has a value that makes no sense, or does not go with the others.
    InvalidOption {
        /// The option's name.
        option: &'static str,
        /// What is wrong.
        reason: String,
    },
    /// A residual or its derivative is NaN or infinite at the start.
    NotFiniteAtStart {
        /// The first such row.
        row: usize,
        /// The parameter by which the derivative is not finite, if the residual itself is.
        derivative: Option<String>,
    },
    /// The search found no point at which the model is finite in all rows.
    NoFiniteStart {
        /// A row in which it was not finite.
        row: usize,
    },
    /// The residuals are so large or small that their squares do not fit in an `f64`.
    OutOfRange,
    /// The user's function returned this error at the start.
    Function(String),
    /// A reader of chunks returned this error.
    Reading(String),
    /// A hand-written Jacobian disagrees with finite differences.
    WrongJacobian {
        /// The row of the worst entry.
        row: usize,
        /// Its column.
        column: usize,
        /// The entry as given.
        given: f64,
        /// The entry by finite differences.
        estimated: f64,
    },
    /// XᵀX has no inverse in `f64`, so the textbook's closed form does not exist.
    SingularProducts,
    /// A model compared a recorded value, or read it with `re()`.
    Branching,
    /// A model used a recorded value that belongs to another.
    ForeignValue,
    /// A block's handle belongs to another graph, or was made after the solution.
    ForeignBlock {
        /// The block's index there.
        block: usize,
    },
    /// A residual of a graph, or its derivative, is NaN or infinite at the start.
    NotFiniteInstance {
        /// The name of its kind.
        kind: String,
        /// The first such instance of that kind.
        instance: usize,
        /// The indices of the instance's blocks.
        blocks: Vec<usize>,
        /// Whether the residuals themselves are finite.
        derivative: bool,
    },
    /// One of several data sets that share parameters cannot be used.
    InSet {
        /// The data set's position.
        set: usize,
        /// What is wrong with it.
        error: Box<Error>,
    },
    /// A formula cannot be read.
    Formula(Box<FormulaError>),
    /// A size is past its limit.
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// The limit.
        most: usize,
    },
}

impl Error {
    /// The best point reached, if the solver ran and did not converge.
    pub fn best(&self) -> Option<&BestPoint> {
        match self {
            Self::NotConverged(best) => Some(best),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn check_count(
        what: &'static str,
        found: usize,
        expected: usize,
    ) -> Result<(), Self> {
        if found != expected {
            return Err(Self::CountMismatch { what, found, expected });
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn check_rows(rows: usize, parameters: usize) -> Result<(), Self> {
        if rows < parameters.max(1) {
            return Err(Self::TooFewRows { rows, parameters });
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn check_length(input: Input, found: usize, expected: usize) -> Result<(), Self> {
        if found != expected {
            return Err(Self::LengthMismatch { input, found, expected });
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn check_values(
        input: Input,
        values: &[f64],

        is_valid: impl Fn(f64) -> bool,
    ) -> Result<(), Self> {
        // Without an early exit the test vectorises.
        if values.iter().fold(true, |valid, &value| valid & is_valid(value)) {
            return Ok(());
        }
        let row = values.iter().take_while(|&&value| is_valid(value)).count();
        Err(Self::InvalidValue { input, row, value: values[row] })
    }

    pub(crate) fn option(option: &'static str, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::InvalidOption { option, reason }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotConverged(best) => write!(f, "the fit did not converge: {best}"),
            Self::NoData => f.write_str("there are no data: the fit has 0 rows"),
            Self::TooFewRows { rows, parameters } => {
                write!(f, "too few rows: {rows} cannot determine {parameters} parameters")
            }
            Self::LengthMismatch { input, found, expected } => {
                write!(f, "{input} has {found} rows, but the rest of the data have {expected}")
            }
            Self::CountMismatch { what, found, expected } => {
                write!(f, "wrong number of {what}: {found} given, {expected} needed")
            }
            Self::InvalidValue { input, row, value } => {
                let rule = match input {
                    Input::Sigma => "finite and positive",
                    Input::Weights | Input::XSigma(_) => "finite and not negative",
                    _ => "finite",
                };
                write!(f, "{input} is {value:?} at row {row} (from 0); it must be {rule}")
            }
            Self::InvalidCovariance { row } => write!(
                f,
                "the covariance is not symmetric and positive definite, as shows at row {row} (from 0)"
            ),
            Self::UnknownParameter { name, known } => {
                write!(f, "there is no parameter {name}; the parameters are {}", known.join(", "))
            }
            Self::InvalidParameter { name, reason } => write!(f, "parameter {name}: {reason}"),
            Self::InvalidOption { option, reason } => write!(f, "{option}: {reason}"),
            Self::NotFiniteAtStart { row, derivative } => {
                match derivative {
                    Some(name) => write!(f, "the derivative by {name}")?,
                    None => f.write_str("the residual")?,
                }
                write!(f, " is not finite at the start, in row {row} (from 0); choose another start")
            }
            Self::NoFiniteStart { row } => write!(
                f,
                "the search found no start at which the model is finite in row {row} (from 0); \
                 check that row, or give a start"
            ),
            Self::OutOfRange => f.write_str(
                "the squares of the residuals at the start do not fit in an f64; choose a closer \
                 start, or units in which the data lie between 1e-130 and 1e130",
            ),
            Self::Function(message) => write!(f, "the function failed at the start: {message}"),
            Self::Reading(message) => write!(f, "reading the chunks failed: {message}"),
            Self::WrongJacobian { row, column, given, estimated } => write!(
                f,
                "the Jacobian has {given:?} in row {row}, column {column} (from 0), but finite \
                 differences give {estimated:?}"
            ),
            Self::SingularProducts => f.write_str(
                "XᵀX is singular to working precision, so it has no inverse; `solve` needs none",
            ),
            Self::Branching => f.write_str(
                "the model compares a recorded value or reads it with `re()`, but it is recorded \
                 once for all rows; use `select`, `min`, `max` or `abs`, or a `Problem`, which may branch",
            ),
            Self::ForeignValue => f.write_str(
                "the model uses a recorded value from another model; share a function instead",
            ),
            Self::ForeignBlock { block } => write!(
                f,
                "the handle of block {block} belongs to another graph, or is newer than this solution"
            ),
            Self::NotFiniteInstance { kind, instance, blocks, derivative } => {
                let what = if *derivative { "a derivative" } else { "a residual" };
                write!(
                    f,
                    "{what} is not finite at the start, in instance {instance} (from 0) of {kind}, on \
                     blocks {blocks:?}; check its data and their starts"
                )
            }
            Self::InSet { set, error } => write!(f, "data set {set} (from 0): {error}"),
            Self::Formula(error) => error.fmt(f),
            Self::TooLarge { what, most } => write!(f, "too many {what}: the limit is {most}"),
        }
    }
}

/// Shows the message, since `unwrap` and `fn main() -> Result` print errors this way.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
