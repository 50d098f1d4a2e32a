//! The local model of a problem with few enough parameters for a dense matrix.

mod cholesky;
mod model;
mod objective;
mod pivoted;
mod second_order;
mod vectors;

pub(crate) use model::Curvature;
pub(crate) use objective::Dense;
pub(crate) use pivoted::PivotedQr;
pub(crate) use vectors::{dot, norm};
