//! Small dense factorisations, on vectors whose length may be known at compile time.

mod cholesky;
mod hull;
mod pivoted;
mod size;
mod vectors;

pub(crate) use cholesky::Cholesky;
pub(crate) use hull::nearest_in_hull;
pub(crate) use pivoted::PivotedQr;
pub(crate) use size::{Dynamic, Fixed, Short, Size, short, short_copy, with_size};
#[cfg(feature = "sparse")]
pub(crate) use vectors::subtract_multiple;
pub(crate) use vectors::{dot, norm};
