//! The first pass: what the statistics need of the data, and a sample for the search.

use std::hash::Hasher;

use super::protocol::mismatch;
use crate::error::Error;
use crate::local::Weights;
use crate::statistics::Observations;

const SAMPLE_ROWS: usize = 4096;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Census {
    /// The rows that have weight.
    rows: usize,
    is_weighted: bool,
    log_weights: f64,
    spread: SpreadOfY,
    /// Each row has a random key, and those with the lowest are the sample, however the chunks are
    /// merged. A row is its predictors, y and its weight.
    sample: Vec<(u32, Vec<f64>)>,
    /// No row with a higher key is in the sample.
    pub keys: u32,
}

/// The sum of the weights, y's weighted mean, and its weighted sum of squares about that.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct SpreadOfY {
    pub weight: f64,
    pub mean: f64,
    pub squares: f64,
}

impl Census {
    /// `counts` is what [`Weights::check`] returns. There is no sample without predictors.
    pub(super) fn new(
        x: Option<&[&[f64]]>,
        y: &[f64],
        weights: &Weights,
        counts: (usize, f64),
        spread: SpreadOfY,
        keys: u32,
    ) -> Self {
        let (rows, log_weights) = counts;
        let is_weighted = !matches!(weights, Weights::Equal);
        let mut census = Self { rows, is_weighted, log_weights, spread, sample: Vec::new(), keys };
        let Some(x) = x else { return census };
        // Chunks on the same grid must not all offer the same rows.
        let mut hasher = rustc_hash::FxHasher::default();
        x.iter().copied().chain([y]).flatten().for_each(|value| hasher.write_u64(value.to_bits()));
        let mut rng = fastrand::Rng::with_seed(hasher.finish());
        for row in 0..y.len() {
            let key = rng.u32(..);
            if key <= census.keys && weights.counts(row) {
                let values =
                    x.iter().map(|column| column[row]).chain([y[row], weights.of_row(row)]);
                census.sample.push((key, values.collect()));
                census.prune(2 * SAMPLE_ROWS);
            }
        }
        census.prune(SAMPLE_ROWS);
        census
    }

    fn prune(&mut self, past: usize) {
        if self.sample.len() > past {
            self.keys = self.sample.select_nth_unstable_by_key(SAMPLE_ROWS, |row| row.0).1.0;
            self.sample.truncate(SAMPLE_ROWS);
        }
    }

    pub(super) fn merge(&mut self, other: Self) -> Result<(), Error> {
        if self.is_weighted != other.is_weighted {
            return Err(Error::option("chunks", "some have weights and some do not"));
        }
        self.rows = self.rows.saturating_add(other.rows);
        self.log_weights += other.log_weights;
        // Chan's update, which does not cancel.
        let (own, added) = (&mut self.spread, other.spread);
        if added.weight > 0.0 {
            let (share, shift) =
                (added.weight / (own.weight + added.weight), added.mean - own.mean);
            own.squares += added.squares + shift * shift * own.weight * share;
            own.mean += shift * share;
            own.weight += added.weight;
        }
        self.keys = self.keys.min(other.keys);
        self.sample.extend(other.sample);
        self.prune(2 * SAMPLE_ROWS);
        Ok(())
    }

    pub(crate) fn observations(&self) -> Observations {
        let Self { rows, is_weighted, log_weights, .. } = *self;
        Observations { rows, is_weighted, log_weights, total: Some(self.spread.squares) }
    }

    /// The sample's predictors, y and weights, by column and in order of the first predictor.
    pub(crate) fn sample(&mut self, predictors: usize) -> Result<Vec<Vec<f64>>, Error> {
        self.prune(SAMPLE_ROWS);
        if self.sample.iter().any(|(_, row)| row.len() != predictors + 2) {
            return Err(mismatch());
        }
        self.sample.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]).then(a.0.cmp(&b.0)));
        Ok((0..predictors + 2)
            .map(|k| self.sample.iter().map(|(_, row)| row[k]).collect())
            .collect())
    }
}
