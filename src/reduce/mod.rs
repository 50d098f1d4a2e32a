//! Reduces all rows at a point to the quadratic model of the cost that a step needs.
//!
//! Rows of [J f] are weighted, robustified and folded into an [`Accumulator`], whose size does not
//! depend on their number: in memory, over threads, or elsewhere. An [`Objective`] solves with it.

mod accumulator;
pub(crate) mod dense;
mod objective;
mod pass;
mod reducer;
pub(crate) mod remote;
#[cfg(feature = "sparse")]
pub(crate) mod shared;
#[cfg(feature = "sparse")]
pub(crate) mod sparse;

pub(crate) use accumulator::{Accumulator, Form};
pub(crate) use objective::{CLEAR_MARGIN, LocalModel, Objective, Solved, System};
pub(crate) use pass::moments;
pub(crate) use reducer::{InMemory, Reducer};
