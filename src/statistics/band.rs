//! The uncertainty of fitted values.

use super::{Estimate, Fit};
use crate::error::Error;
use crate::noise::Weights;
use crate::residuals::{Rows, Stored};

/// What a band is to cover.
#[derive(Clone, Copy)]
pub(crate) enum Band<'a> {
    /// The true curve.
    Confidence,
    /// A new observation, with its sigma if the fit was weighted.
    Prediction(Option<&'a [f64]>),
}

impl Fit {
    /// A band over `count` rows. `rows` gives the gradients and then the values of a range of them.
    pub(crate) fn band(
        &self,
        band: Band,
        count: usize,
        level: f64,
        rows: impl Fn(std::ops::Range<usize>) -> Result<Stored, Error>,
    ) -> Result<Vec<Estimate>, Error> {
        /// Gradients are held for this many rows at a time.
        const CHUNK: usize = 4096;

        if self.is_joint {
            return Err(Error::option(
                "band",
                "the fit has the parameters of several data sets; pass one set's, `fit.set(index)`",
            ));
        }
        match (band, self.observations.is_weighted) {
            (Band::Prediction(Some(sigma)), true) => {
                _ = Weights::Sigma(sigma.into()).check(count)?
            }
            (Band::Prediction(None), true) => {
                return Err(Error::option(
                    "prediction band",
                    "a weighted fit needs the sigma of each new observation",
                ));
            }
            (Band::Prediction(Some(_)), false) => {
                return Err(Error::option(
                    "prediction band",
                    "an unweighted fit estimates the noise itself; pass `None` for sigma",
                ));
            }
            _ => {}
        }
        let quantile = self.quantile(level)?;
        let mut estimates = Vec::with_capacity(count);
        for start in (0..count).step_by(CHUNK) {
            let rows = rows(start..count.min(start + CHUNK))?;
            for (i, &value) in rows.column(rows.width() - 1).iter().enumerate() {
                let gradient = |j| rows.column(j)[i];
                let error = match band {
                    Band::Confidence => self.error_along(gradient),
                    Band::Prediction(sigma) => {
                        let noise = sigma.map_or(1.0, |sigma| sigma[start + i]);
                        (self.unit_error_along(gradient).zip(self.sigma()))
                            .map(|(error, sigma)| sigma * error.hypot(noise))
                    }
                };
                estimates.push(Estimate::new(value, error.filter(|_| value.is_finite()), quantile));
            }
        }
        Ok(estimates)
    }
}
