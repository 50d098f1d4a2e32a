//! Parameters' names, starts, bounds and statuses, for every kind of fit.

mod names;
mod space;

pub(crate) use names::Names;
pub use names::Parameter;
pub use space::Status;
pub(crate) use space::{Constraint, ParameterSpace, ends};
