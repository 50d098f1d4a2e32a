//! The first pass: what the statistics need of the data, and a sample for the search.

use std::hash::Hasher;

use super::protocol::mismatch;
use crate::error::Error;
use crate::noise::{Observations, Weights};

const SAMPLE_ROWS: usize = 4096;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Census {
    pub observations: Observations,
    /// Each row has a random key, and those with the lowest are the sample, however the chunks are
    /// merged. A row is its predictors, y and its weight.
    sample: Vec<(u32, Vec<f64>)>,
    /// No row with a higher key is in the sample.
    pub keys: u32,
}

impl Census {
    /// There is no sample without predictors.
    pub(crate) fn new(
        x: Option<&[&[f64]]>,
        y: &[f64],
        weights: &Weights,
        observations: Observations,
        keys: u32,
    ) -> Self {
        let mut census = Self { observations, sample: Vec::new(), keys };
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
        if self.observations.is_weighted != other.observations.is_weighted {
            return Err(Error::option("chunks", "some have weights and some do not"));
        }
        self.observations.merge(other.observations);
        self.keys = self.keys.min(other.keys);
        self.sample.extend(other.sample);
        self.prune(2 * SAMPLE_ROWS);
        Ok(())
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
