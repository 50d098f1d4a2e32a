//! On large data, the first steps are taken on a sample of the rows.

use super::DenseFit;
use crate::descent::{DenseDescent, DenseSolver};
use crate::linalg::Short;
use crate::minimize::{Budget, Settings};
use crate::reduce::InMemory;
use crate::search::Sample;

/// From here on, a sample saves more passes than it costs.
const LARGE: usize = 8192;
/// The sample is this share of the rows, within these limits.
const THINNING: usize = 48;
const SAMPLE_ROWS: std::ops::RangeInclusive<usize> = 512..=16384;
/// Neighbouring rows share a cache line, so they come at the price of one.
const RUN: usize = 4;
/// The descent on the sample ends after this many steps, or once one gains under this many
/// variances: one standard error is worth one, so more precision is wasted.
const STEPS: usize = 100;
const LEAST_GAIN: f64 = 3.0;
/// The sample pins a parameter down if its standard error is under this share of its size.
const PINNED: f64 = 0.1;

impl DenseFit<'_> {
    /// The minimum on a sample, if the data are large and the sample pins down every nonlinear
    /// parameter. Where it does not, its minimum may be another than the whole data's.
    #[inline]
    pub(super) fn head_start(
        &self,
        start: &[f64],
        settings: Settings,
        budget: &mut Budget,
    ) -> Option<DenseDescent> {
        // Whoever chooses the method or counts the steps expects to get just those.
        let default = Settings::default();
        let is_default =
            (settings.method, settings.max_iterations) == (default.method, default.max_iterations);
        (self.observations.rows >= LARGE && is_default)
            .then(|| self.descend_on_sample(start, budget))?
    }

    #[inline(never)]
    fn descend_on_sample(&self, start: &[f64], budget: &mut Budget) -> Option<DenseDescent> {
        let ((curve, y), space) =
            (self.data.curve.zip(self.data.response)?, &self.parameters.space);
        let rows = (self.observations.rows / THINNING)
            .clamp(*SAMPLE_ROWS.start(), *SAMPLE_ROWS.end())
            .min(y.len());
        let sample = Sample::new(&curve.predictors(), y, self.weights, rows / RUN, RUN);
        let x: Short<&[f64]> = sample.predictors.iter().map(Vec::as_slice).collect();
        let mut evaluator = curve.evaluator_on(&x, &sample.response);
        let mut reducer = InMemory::new(&mut *evaluator, space, &sample.weights, None);
        let least_decrease = LEAST_GAIN / rows as f64;
        let settings = Settings {
            max_iterations: STEPS,
            least_decrease,
            is_rough: true,
            ..Settings::default()
        };
        let solver = DenseSolver { space, linear: &self.linear, response_norm: None };
        let descent = solver.descend(&mut reducer, start, settings, budget)?;

        let (sigma, errors) =
            ((descent.cost / rows as f64).sqrt(), descent.curvature.unit_errors());
        let is_pinned = |(k, &j): (usize, &usize)| {
            self.linear[k]
                || sigma * errors[k] <= PINNED * descent.params[j].abs().max(start[j].abs())
        };
        (descent.verdict.is_minimum() && space.free.iter().enumerate().all(is_pinned))
            .then_some(descent)
    }
}
