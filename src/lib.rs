//! Nonlinear least squares with automatic derivatives, bounds, robust losses and honest standard
//! errors. Start at [`Model`], [`Problem`] or [`Linear`]. [`Setup`] has the options, and [`Fit`] the
//! results.
//!
#![doc = include_str!("../docs/guide.md")]

pub mod chunks;
#[cfg(feature = "compare")]
pub mod compare;
mod error;
mod formula;
mod kernel;
mod linear;
mod local;
mod model;
mod number;
mod problem;
mod search;
mod setup;
mod solver;
#[cfg(feature = "sparse")]
pub mod sparse;
mod statistics;

pub use error::{BestPoint, Error, FormulaError, Input, Termination};
pub use formula::{Formula, ResolvedFormula};
pub use kernel::Expr;
pub use linear::{Design, Linear};
pub use local::Loss;
pub use model::{Model, ModelData};
pub use number::{Condition, Dual, Number, select};
pub use problem::{IntoResiduals, Problem, ResidualFunction, Residuals};
pub use setup::{Column, Kind, Predictors, Setup, SquareMatrix, solve_each};
pub use solver::{Iteration, Method};
pub use statistics::{Estimate, Fit, Parameter, Rounded, Search, Status};

pub use nalgebra;
pub use num_dual;
/// Gives an `f64` the method `pow`, for a constant base under a parameter: `10.0.pow(b)`.
#[doc(no_inline)]
pub use num_traits::Pow;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/formulas.md")]
struct Formulas;
