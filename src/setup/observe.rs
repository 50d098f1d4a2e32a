//! Checks the rows and their weights, and notes what the statistics need of them.

use super::job::Job;
use super::remote::SpreadOfY;
use crate::error::{Error, Input};
use crate::kernel::Block;
use crate::local::{Detail, InMemory, Rows, Weights, moments};
use crate::statistics::Observations;

/// Sums of squares of y in this range leave room for those of its residuals.
const SQUARES: std::ops::Range<f64> = 1e-270..1e280;

impl Job<'_, '_> {
    #[inline]
    pub(super) fn observe(&mut self) -> Result<(), Error> {
        let observations = match self.shape.remote {
            Some(_) if !matches!(self.options.weights, Weights::Equal) => {
                return Err(Error::option("weights", "give them with each chunk"));
            }
            Some(remote) => remote.census().observations(),
            None => self.observe_at_hand()?,
        };
        let (rows, parameters) = (observations.rows, self.plan.free.len());
        if rows < parameters.max(1) {
            return Err(Error::TooFewRows { rows, parameters });
        }
        if observations.total.is_some_and(|total| total != 0.0 && !SQUARES.contains(&total)) {
            return Err(Error::OutOfRange);
        }
        if self.options.absolute_sigma && !observations.is_weighted {
            return Err(Error::option("absolute sigma", "it needs sigma, weights or a covariance"));
        }
        self.observations = observations;
        Ok(())
    }

    #[inline]
    fn observe_at_hand(&mut self) -> Result<Observations, Error> {
        let weights = self.weights;
        let all = match self.shape.response {
            Some(response) => response.len(),
            None => self.count_rows()?,
        };
        if all == 0 {
            return Err(Error::NoData);
        }
        let (rows, log_weights) = weights.check(all)?;
        let spread = self.shape.response.map(|y| spread_of(y, weights)).transpose()?;
        let is_weighted = !matches!(weights, Weights::Equal);
        Ok(Observations {
            rows,
            is_weighted,
            log_weights,
            total: spread.map(|spread| spread.squares),
        })
    }

    /// Calls the function at its start. The source keeps the result for the solver's first pass.
    fn count_rows(&mut self) -> Result<usize, Error> {
        let detail = if self.source.prefers_values() { Detail::Values } else { Detail::Jacobian };
        let mut start = self.start();
        let mut rng = fastrand::Rng::with_seed(0);
        let mut tries = if self.lacks_start() && self.can_search() { 1000 } else { 1 };
        loop {
            tries -= 1;
            match self.source.at(&self.plan, &start, detail) {
                Ok(rows) => return Ok(rows.len()),
                Err(error) if tries == 0 => return Err(error),
                Err(_) => start = self.ranges.draw_within(&mut rng, &self.plan),
            }
        }
    }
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

    fn fill(&self, start: usize, block: &mut Block) {
        block.column_mut(0).fill(1.0);
        (block.column_mut(1).iter_mut().zip(&self.0[start..]))
            .for_each(|(out, y)| *out = y - self.1);
    }
}

/// The pass that finds this also checks that y is finite.
#[inline]
pub(super) fn spread_of(y: &[f64], weights: &Weights) -> Result<SpreadOfY, Error> {
    let middle = y.len() / 2;
    let centre = (middle..y.len())
        .chain(0..middle)
        .find(|&row| weights.counts(row))
        .map_or(0.0, |row| y[row]);
    let (weight, (sum, squares)) = if let Weights::Equal = weights {
        (y.len() as f64, moments(y, centre))
    } else {
        let sums = InMemory::products(&Centred(y, centre), weights);
        (sums.entry(0, 0), (sums.entry(0, 1), sums.entry(1, 1)))
    };
    if !squares.is_finite() || matches!(weights, Weights::Precision(_)) {
        Error::check_values(Input::Response, y, f64::is_finite)?;
    }
    let shift = if weight > 0.0 { sum / weight } else { 0.0 };
    let squares = match squares - sum * shift {
        // Underflow must not pass for constant y.
        ..=0.0 if (0..y.len()).any(|row| weights.counts(row) && y[row] != centre) => {
            f64::MIN_POSITIVE
        }
        ..=0.0 => 0.0,
        squares => squares.min(f64::MAX),
    };
    Ok(SpreadOfY { weight, mean: centre + shift, squares })
}
