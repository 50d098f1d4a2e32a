//! The quadratic model of a problem with few enough parameters for a dense matrix.

mod curvature;
mod model;
mod objective;
mod second_order;

pub(crate) use curvature::Curvature;
pub(crate) use objective::Dense;
