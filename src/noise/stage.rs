//! The loss that the user asked for, and those that stand in for it on the way to a result.

use super::{Loss, Robust};
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LossOption {
    pub loss: Loss,
    /// Estimated, if it is not given.
    pub scale: Option<f64>,
}

/// Rows that have one loss, or none: a curve's, one data set's, or one kind of a graph's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LossGroup {
    pub option: Option<LossOption>,
    pub count: usize,
    /// The residuals in a row. A loss applies to their norm.
    pub width: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Purpose {
    /// No loss. The statistics are stated in plain least squares.
    #[default]
    Plain,
    /// The user's own loss.
    Own,
    /// Huber's in place of a redescending loss, which ignores whatever is far from its start.
    Convex,
    /// A wide arctan loss, under which no single row can buy a minimum or hide a difference.
    Ranking,
    /// A wide Tukey loss, which drops gross outliers and hardly touches the other rows.
    Inliers,
}

/// Which losses a descent minimises.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Stage {
    pub purpose: Purpose,
    /// The standard deviation of a typical weighted residual.
    pub sigma: f64,
}

/// A wide loss has this many times the usual scale.
const WIDE: f64 = 2.0;

impl Stage {
    /// How many times the typical residual a convex loss reaches: see [`Robust::reach`].
    pub(crate) const ABSURD: f64 = 1e10;

    pub(crate) fn with(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }

    /// The loss of rows with this option.
    #[inline]
    pub(crate) fn loss(self, option: Option<LossOption>) -> Option<Robust> {
        let option @ LossOption { loss, scale } = option?;
        let sigma = option.sigma().unwrap_or(self.sigma);
        let tuned = |loss: Loss, sigma: f64| (loss, loss.tuning() * sigma);
        let (loss, scale) = match self.purpose {
            Purpose::Plain => return None,
            Purpose::Convex if loss.redescends() => tuned(Loss::Huber, sigma),
            Purpose::Own | Purpose::Convex => (loss, scale.unwrap_or(loss.tuning() * sigma)),
            Purpose::Ranking => tuned(Loss::Arctan, WIDE * sigma.max(self.sigma)),
            Purpose::Inliers => tuned(Loss::Tukey, WIDE * sigma),
        };
        Some(Robust { loss, scale, reach: Self::ABSURD * scale.max(self.sigma) })
    }
}

impl LossOption {
    /// The standard deviation of the errors that a given scale suits.
    pub(crate) fn sigma(self) -> Option<f64> {
        self.scale.map(|scale| scale / self.loss.tuning())
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        match self.scale {
            Some(scale) if !(scale.is_normal() && scale > 0.0) => Err(Error::option(
                "loss scale",
                format!("{scale:?} is not a finite, positive number"),
            )),
            _ => Ok(()),
        }
    }
}
