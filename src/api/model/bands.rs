//! The uncertainty of the fitted curve.

use super::Model;
use crate::api::setup::Predictors;
use crate::error::Error;
use crate::residuals::Detail;
use crate::statistics::{Band, Estimate, Fit};

impl Model {
    /// The curve at each `x`, with the interval in which the true curve lies there, at a level
    /// such as 0.95.
    pub fn confidence_band<'a, M>(
        &self,
        fit: &Fit,
        x: impl Predictors<'a, M>,
        level: f64,
    ) -> Result<Vec<Estimate>, Error> {
        self.band(fit, &x.columns(), Band::Confidence, level)
    }

    /// The curve at each `x`, with the interval in which a new observation would lie there.
    ///
    /// A weighted fit needs the `sigma` of each new observation, in the units of those it was given
    /// (1/√w for weights). For an unweighted fit pass `None`.
    pub fn prediction_band<'a, M>(
        &self,
        fit: &Fit,
        x: impl Predictors<'a, M>,
        sigma: Option<&[f64]>,
        level: f64,
    ) -> Result<Vec<Estimate>, Error> {
        self.band(fit, &x.columns(), Band::Prediction(sigma), level)
    }

    fn band(
        &self,
        fit: &Fit,
        x: &[&[f64]],
        band: Band,
        level: f64,
    ) -> Result<Vec<Estimate>, Error> {
        let count = x.first().map_or(1, |x| x.len());
        self.recorded()?.check_shape(x, count)?;
        fit.band(band, count, level, |rows| {
            let x: Vec<&[f64]> = x.iter().map(|x| &x[rows.clone()]).collect();
            self.evaluate(&x, fit.params(), Detail::Repaired)
        })
    }
}
