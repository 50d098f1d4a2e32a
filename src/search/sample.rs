//! The rows that a search looks at.

use fastrand::Rng;

use crate::noise::Weights;

/// A copy of some rows of a curve's data.
pub(crate) struct Sample {
    pub predictors: Vec<Vec<f64>>,
    pub response: Vec<f64>,
    pub weights: Weights<'static>,
    /// The rows of the whole data for each row here.
    pub thinning: f64,
}

impl Sample {
    /// At most `runs` runs of `length` rows: one at random from each stretch of the data, since a
    /// regular stride could fall in step with a wave.
    pub(crate) fn new(
        predictors: &[&[f64]],
        response: &[f64],
        weights: &Weights,
        runs: usize,
        length: usize,
    ) -> Self {
        let all = response.len();
        let runs = runs.min(all / length);
        let mut rng = Rng::with_seed(0);
        let edge = |k: usize| (k as u64 * all as u64 / runs as u64) as usize;
        let mut rows = Vec::with_capacity(runs * length);
        for k in 0..runs {
            let first = rng.usize(edge(k)..=edge(k + 1) - length);
            rows.extend((first..first + length).filter(|&row| weights.counts(row)));
        }
        if rows.len() < runs * length / 4 {
            // Most rows have no weight, so the sample is spread over those that do.
            rows = (0..all).filter(|&row| weights.counts(row)).collect();
            rows =
                rows.iter().copied().step_by(rows.len().div_ceil(runs * length).max(1)).collect();
        }
        let pick = |column: &[f64]| rows.iter().map(|&i| column[i]).collect();
        Self {
            predictors: predictors.iter().map(|column| pick(column)).collect(),
            response: pick(response),
            weights: weights.select(&rows),
            thinning: all as f64 / rows.len() as f64,
        }
    }
}
