//! Checks the rows and their weights, and notes what the statistics need of them.

use super::DenseFit;
use crate::driver::Formulation;
use crate::error::{Error, Input};
use crate::noise::{Observations, ResponseMoments, Weights};
use crate::reduce::{InMemory, moments};
use crate::residuals::{Detail, Rows};
use crate::simd::RowBlock;

/// Sums of squares of y in this range leave room for those of its residuals.
const SQUARES: std::ops::Range<f64> = 1e-270..1e280;

/// A difference that is under this share of its terms has lost too many digits.
const CANCELLED: f64 = 1e-6;

impl DenseFit<'_> {
    #[inline]
    pub(crate) fn observe(&mut self) -> Result<(), Error> {
        let observations = match (self.data.remote, self.data.response) {
            (Some(remote), _) => remote.census().observations,
            (None, Some([])) => return Err(Error::NoData),
            (None, Some(y)) => observe_response(y, self.weights)?,
            (None, None) => observe_weights(self.count_rows()?, self.weights)?,
        };
        if observations.total().is_some_and(|total| total != 0.0 && !SQUARES.contains(&total)) {
            return Err(Error::OutOfRange);
        }
        (self.observations, self.losses[0].count) = (observations, observations.rows);
        Ok(())
    }

    /// Calls the function at its start, or at draws if it needs a search for one. The evaluator
    /// keeps the result for the first pass.
    fn count_rows(&mut self) -> Result<usize, Error> {
        const DRAWS: usize = 1000;
        let detail =
            if self.evaluator.prefers_values() { Detail::Values } else { Detail::Jacobian };
        let (mut start, mut rng) = (self.start(), fastrand::Rng::with_seed(0));
        let mut tries = if self.lacks_start() && self.can_search() { DRAWS } else { 1 };
        loop {
            tries -= 1;
            match self.evaluator.at(&self.parameters.space, &start, detail).map(Rows::len) {
                Ok(0) => return Err(Error::NoData),
                Err(_) if tries > 0 => {
                    start = self.parameters.ranges.draw_within(&mut rng, self.space())
                }
                result => return result,
            }
        }
    }
}

#[inline]
fn observe_weights(rows: usize, weights: &Weights) -> Result<Observations, Error> {
    let (rows, log_weights) = weights.check(rows)?;
    Ok(Observations {
        rows,
        is_weighted: !matches!(weights, Weights::Equal),
        log_weights,
        response: None,
    })
}

#[inline]
pub(crate) fn observe_response(y: &[f64], weights: &Weights) -> Result<Observations, Error> {
    let observations = observe_weights(y.len(), weights)?;
    Ok(Observations { response: Some(moments_of(y, weights)?), ..observations })
}

/// The columns 1 and y minus a centre, whose sums of products give the spread of y about its mean.
struct Centred<'a>(&'a [f64], f64);

impl Rows for Centred<'_> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn width(&self) -> usize {
        2
    }

    fn fill(&self, start: usize, block: &mut RowBlock) {
        block.column_mut(0).fill(1.0);
        (block.column_mut(1).iter_mut().zip(&self.0[start..]))
            .for_each(|(out, y)| *out = y - self.1);
    }
}

/// The pass that finds this also checks that y is finite.
#[inline]
fn moments_of(y: &[f64], weights: &Weights) -> Result<ResponseMoments, Error> {
    let middle = y.len() / 2;
    let centre = (middle..y.len())
        .chain(0..middle)
        .find(|&row| weights.counts(row))
        .map_or(0.0, |row| y[row]);
    let sums_about = |centre: f64| match weights {
        Weights::Equal => (y.len() as f64, moments(y, centre)),
        _ => {
            let sums = InMemory::products(&Centred(y, centre), weights);
            (sums.entry(0, 0), (sums.entry(0, 1), sums.entry(1, 1)))
        }
    };
    let (weight, (mut sum, mut squares)) = sums_about(centre);
    if !squares.is_finite() || matches!(weights, Weights::Precision(_)) {
        Error::check_values(Input::Response, y, f64::is_finite)?;
    }
    let (mut centre, inverse) = (centre, if weight > 0.0 { weight.recip() } else { 0.0 });
    if sum * (sum * inverse) > (1.0 - CANCELLED) * squares {
        // A heavy row has put the mean far from that centre.
        centre += sum * inverse;
        (_, (sum, squares)) = sums_about(centre);
    }
    let shift = sum * inverse;
    let squares = match squares - sum * shift {
        // Underflow must not pass for constant y.
        ..=0.0 if (0..y.len()).any(|row| weights.counts(row) && y[row] != centre) => {
            f64::MIN_POSITIVE
        }
        ..=0.0 => 0.0,
        squares => squares.min(f64::MAX),
    };
    Ok(ResponseMoments { weight, mean: centre + shift, squares })
}
