//! Nonlinear least squares with automatic derivatives, bounds, robust losses and honest standard
//! errors. Start at [`Model`], [`Problem`] or [`Linear`]. [`Setup`] has the options, and [`Fit`] the
//! results.
//!
#![doc = include_str!("../docs/guide.md")]

mod api;
mod certify;
#[cfg(feature = "compare")]
pub mod compare;
mod descent;
mod driver;
mod error;
mod expr;
mod linalg;
mod minimize;
mod noise;
mod number;
mod parameters;
mod reduce;
mod residuals;
mod search;
mod simd;
mod statistics;

#[doc(inline)]
pub use api::chunks;
pub use api::formula::{Formula, ResolvedFormula};
pub use api::linear::{Design, Linear};
pub use api::model::{Model, ModelData};
pub use api::problem::{Problem, ResidualFunction};
pub use api::setup::{Column, Kind, Predictors, Setup, SquareMatrix, solve_each};
#[cfg(feature = "sparse")]
#[doc(inline)]
pub use api::sparse;
pub use error::{BestPoint, Departure, Error, FormulaError, Input, Termination};
pub use expr::Expr;
pub use minimize::{Iteration, Method};
pub use noise::Loss;
pub use number::{Condition, Dual, Number, select};
pub use parameters::{Parameter, Status};
pub use residuals::function::IntoResiduals;
pub use residuals::function::automatic::Residuals;
pub use statistics::{Estimate, Fit, Rounded, Search, Table};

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
