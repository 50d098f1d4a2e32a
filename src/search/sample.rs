//! The rows that a search looks at.

use fastrand::Rng;

use crate::local::Weights;

/// A copy of some rows of a curve's data.
pub(crate) struct Sample {
    pub predictors: Vec<Vec<f64>>,
    pub response: Vec<f64>,
    pub weights: Weights<'static>,
    /// The rows of the whole data for each row here.
    pub thinning: f64,
}

impl Sample {
    /// At most `most` rows: one at random from each stretch of the data, since a regular stride
    /// could fall in step with a wave.
    pub(crate) fn new(
        predictors: &[&[f64]],
        response: &[f64],
        weights: &Weights,
        most: usize,
    ) -> Self {
        let (all, count) = (response.len(), response.len().min(most));
        let mut rng = Rng::with_seed(0);
        let edge = |k: usize| (k as u64 * all as u64 / count as u64) as usize;
        let rows: Vec<usize> = (0..count).map(|k| rng.usize(edge(k)..edge(k + 1))).collect();
        let pick = |column: &[f64]| rows.iter().map(|&i| column[i]).collect();
        Self {
            predictors: predictors.iter().map(|column| pick(column)).collect(),
            response: pick(response),
            weights: weights.select(&rows),
            thinning: all as f64 / count as f64,
        }
    }
}
