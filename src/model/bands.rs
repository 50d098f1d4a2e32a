//! The uncertainty of the fitted curve.

use super::Model;
use crate::error::Error;
use crate::local::{Detail, Rows, Weights};
use crate::setup::Predictors;
use crate::statistics::{Estimate, Fit};

/// Derivatives are held for this many rows at a time.
const CHUNK: usize = 4096;

impl Model {
    /// The curve at each `x`, with the interval in which the true curve lies there, at a level
    /// such as 0.95.
    pub fn confidence_band<'a, M>(
        &self,
        fit: &Fit,
        x: impl Predictors<'a, M>,
        level: f64,
    ) -> Result<Vec<Estimate>, Error> {
        self.band(fit, &x.columns(), level, &|_| 0.0)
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
        let x = x.columns();
        match sigma {
            Some(sigma) => {
                _ = Weights::Sigma(sigma.into()).check(x.first().map_or(1, |x| x.len()))?
            }
            None if fit.observations.is_weighted => {
                return Err(Error::option(
                    "prediction band",
                    "a weighted fit needs the sigma of each new observation",
                ));
            }
            None => {}
        }
        self.band(fit, &x, level, &|row| sigma.map_or(1.0, |sigma| sigma[row]))
    }

    /// `noise` is a row's own standard deviation, relative to that of a weighted residual.
    fn band(
        &self,
        fit: &Fit,
        x: &[&[f64]],
        level: f64,
        noise: &dyn Fn(usize) -> f64,
    ) -> Result<Vec<Estimate>, Error> {
        let (quantile, count) = (fit.quantile(level)?, x.first().map_or(1, |x| x.len()));
        self.compiled()?.check_shape(x, count)?;
        let mut band = Vec::with_capacity(count);
        for start in (0..count).step_by(CHUNK) {
            let chunk: Vec<&[f64]> =
                x.iter().map(|x| &x[start..count.min(start + CHUNK)]).collect();
            let rows = self.evaluate(&chunk, fit.params(), Detail::Repaired)?;
            band.extend(rows.column(rows.width() - 1).iter().enumerate().map(|(i, &value)| {
                let spread = fit.spread_along(|j| rows.column(j)[i]).filter(|_| value.is_finite());
                let error = spread
                    .zip(fit.sigma())
                    .map(|(spread, sigma)| sigma * spread.hypot(noise(start + i)));
                Estimate::new(value, error, quantile)
            }));
        }
        Ok(band)
    }
}
