//! What turns raw residuals into the cost that is minimised, and into a variance: weights, losses,
//! the scale of a loss, and the floor below which a residual is only numerical error.

mod floor;
mod loss;
mod observations;
mod scale;
mod stage;
mod variance;
mod weights;

pub(crate) use floor::{NoiseFloor, discard_errors};
pub use loss::Loss;
pub(crate) use loss::Robust;
pub(crate) use observations::{Observations, ResponseMoments};
pub(crate) use scale::{FixedPoint, normal_deviation};
pub(crate) use stage::{LossGroup, LossOption, Purpose, Stage};
pub(crate) use variance::{Influence, UnderLoss, Variance};
pub(crate) use weights::Weights;
