//! A cheap test of whether residuals look like noise.

use smallvec::SmallVec;

use crate::linalg::dot;
use crate::noise::Weights;
use crate::residuals::Rows;
use crate::simd::RowBlock;

/// Larger data are tested on this many runs of neighbouring rows.
const RUNS: usize = 8;
const RUN: usize = 32;

/// The correlation of neighbours, in standard errors, beyond which residuals are not noise. Noise
/// gets there in under one fit in 5,000.
const THRESHOLD: f64 = 3.5;

/// Whether neighbours along each predictor have independent residuals. `residuals` has that one
/// column. Those beyond `clip` are cut to it, so that outliers hide no pattern.
pub(crate) fn is_noise(
    residuals: &dyn Rows,
    weights: &Weights,
    predictors: &[&[f64]],
    clip: Option<f64>,
) -> bool {
    let rows = residuals.len();
    let (runs, length) = if rows <= RUNS * RUN { (1, rows) } else { (RUNS, RUN) };
    let starts = (0..runs).map(|run| (rows - length) * (2 * run + 1) / (2 * runs));

    let mut values = SmallVec::<[f64; RUNS * RUN]>::new();
    let mut block = RowBlock::new();
    block.reshape(length, residuals.registers().max(2));
    for start in starts.clone() {
        residuals.fill(start, &mut block);
        weights.apply(start, &mut block, 1);
        values.extend_from_slice(block.column(0));
    }
    if let Some(clip) = clip {
        values.iter_mut().for_each(|value| *value = value.clamp(-clip, clip));
    }

    predictors.iter().take(4).all(|x| {
        let steps_down = |start: usize| {
            let run = &x[start..start + length];
            run.iter().zip(&run[1..]).filter(|(a, b)| a > b).count()
        };
        let downs: usize = starts.clone().map(steps_down).sum();
        if downs == 0 || downs == runs * (length - 1) {
            return is_uncorrelated(&values);
        }
        let places = starts.clone().flat_map(|start| &x[start..start + length]);
        let mut pairs: Vec<(f64, f64)> = places.copied().zip(values.iter().copied()).collect();
        pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        is_uncorrelated(&pairs.iter().map(|pair| pair.1).collect::<Vec<f64>>())
    })
}

/// Von Neumann's ratio, on Fisher's scale so that short series can fail it too.
fn is_uncorrelated(series: &[f64]) -> bool {
    let [first, .., last] = series else {
        return true;
    };
    let neighbours = dot(&series[1..], series) + 0.5 * (first * first + last * last);
    let correlation = neighbours / dot(series, series);
    let is_large = correlation.powi(2) * series.len() as f64 > 1.0;
    !(is_large && correlation.atanh() * (series.len() as f64).sqrt() > THRESHOLD)
}
