//! The ways in. Each checks what the user gave, and hands the driver a formulation of it.

pub mod chunks;
pub(crate) mod formula;
pub(crate) mod linear;
pub(crate) mod model;
pub(crate) mod problem;
pub(crate) mod setup;
#[cfg(feature = "sparse")]
pub mod sparse;
