//! The local model of S around a point: all that the solver knows of a problem.
//!
//! Rows of [J f] come from a [`Source`], are weighted and robustified once, and are folded into a
//! [`Summary`] whose size does not depend on their number. An [`Objective`] solves with it.

pub(crate) mod dense;
mod differences;
mod loss;
mod objective;
mod passes;
mod plan;
mod reduce;
mod rows;
mod size;
#[cfg(feature = "sparse")]
pub(crate) mod sparse;
mod summary;
mod weights;

pub(crate) use differences::Differences;
pub use loss::Loss;
pub(crate) use loss::Robust;
pub(crate) use objective::{LocalModel, Objective, Solution, System};
pub(crate) use passes::{InMemory, Passes};
pub(crate) use plan::{Plan, Short, short};
pub(crate) use reduce::moments;
pub(crate) use rows::{Detail, ROUNDING_RESOLUTION, Rows, Source, Stored, for_each_block};
pub(crate) use size::{Dynamic, Fixed, Size, with_size};
pub(crate) use summary::{Form, Summary};
pub(crate) use weights::Weights;
