//! The result of a fit, and what the data say about its uncertainty.

mod band;
mod covariance;
mod fit;
mod quantile;
mod report;
mod rounded;
#[cfg(feature = "serde")]
mod serialize;
#[cfg(feature = "sparse")]
mod shared;
mod table;

pub(crate) use band::Band;
pub(crate) use covariance::Basis;
pub(crate) use fit::Effort;
pub use fit::{Estimate, Fit, Search};
pub use rounded::Rounded;
pub use table::Table;
#[cfg(feature = "sparse")]
pub(crate) use {covariance::Covariance, shared::SharedCovariance};
