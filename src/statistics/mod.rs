//! The result of a fit, and what the data say about its uncertainty.

mod band;
mod fit;
mod names;
mod quantile;
mod report;
mod rounded;
#[cfg(feature = "serde")]
mod serialize;
mod spread;
mod variance;

pub(crate) use band::Band;
pub(crate) use fit::Observations;
pub use fit::{Estimate, Fit, Search, Status};
pub(crate) use names::Names;
pub use names::Parameter;
pub use rounded::Rounded;
pub(crate) use variance::{Influence, Variance};
#[cfg(feature = "sparse")]
pub(crate) use {fit::Effort, spread::Spread};
