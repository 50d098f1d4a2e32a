//! Rows of [J f] at a point: from a recorded curve, a closure or a design matrix.

mod curve;
mod design;
mod differences;
mod evaluator;
pub(crate) mod function;
#[cfg(feature = "sparse")]
mod orthogonal;
pub(crate) mod roughness;

pub(crate) use curve::{CurveRows, RecordedCurve};
pub(crate) use design::{DesignMatrix, DesignRows, Entries, Strided};
use differences::Differences;
pub(crate) use evaluator::{Detail, Evaluator, ROUNDING_RESOLUTION, Rows, Stored, for_each_block};
#[cfg(feature = "sparse")]
pub(crate) use orthogonal::{OrthogonalRows, Projector};
