//! On large data, the first steps are taken on a sample of the rows.

use super::job::Job;

use crate::local::{InMemory, Short};
use crate::search::Sample;
use crate::solver::{Descent, Method, Settings, Task};

/// From here on, a sample saves more passes than it costs.
const LARGE: usize = 8192;
/// The sample is this share of the rows, within these limits.
const THINNING: usize = 48;
const SAMPLE_ROWS: std::ops::RangeInclusive<usize> = 512..=16384;
/// Neighbouring rows share a cache line, so they come at the price of one.
const RUN: usize = 4;

impl Job<'_, '_> {
    /// The minimum on a sample, if the data are large and the sample pins down every nonlinear
    /// parameter. Where it does not, its minimum may be another than the whole data's.
    #[inline]
    pub(super) fn head_start(&mut self, start: &[f64]) -> Option<Descent> {
        // Whoever chooses the method or counts the steps expects to get just those.
        let is_default =
            self.settings.method == Method::default() && self.options.max_iterations.is_none();
        (self.observations.rows >= LARGE && is_default).then(|| self.descend_on_sample(start))?
    }

    #[inline(never)]
    fn descend_on_sample(&mut self, start: &[f64]) -> Option<Descent> {
        let (curve, y) = self.shape.curve.zip(self.shape.response)?;
        let rows = (self.observations.rows / THINNING)
            .clamp(*SAMPLE_ROWS.start(), *SAMPLE_ROWS.end())
            .min(y.len());
        let sample = Sample::new(&curve.predictors(), y, self.weights, rows / RUN, RUN);
        let x: Short<&[f64]> = sample.predictors.iter().map(Vec::as_slice).collect();
        let mut source = curve.source_on(&x, &sample.response);
        let mut passes = InMemory::new(&mut *source, &self.plan, &sample.weights, None);
        // One standard error of the sample is 1/rows of its cost, so more precision is wasted.
        let least_decrease = 3.0 / rows as f64;
        let settings =
            Settings { max_iterations: 100, least_decrease, probes: false, ..self.settings };
        let task = Task { plan: &self.plan, linear: &self.linear, settings };
        let descent = task.descend(&mut passes, start, None)?;

        self.evaluations += descent.evaluations;
        let (sigma, spreads) = ((descent.cost / rows as f64).sqrt(), descent.curvature.spreads());
        let is_pinned = |(k, &j): (usize, &usize)| {
            self.linear[k]
                || sigma * spreads[k] <= 0.1 * descent.params[j].abs().max(start[j].abs())
        };
        (descent.termination.is_converged() && self.plan.free.iter().enumerate().all(is_pinned))
            .then_some(descent)
    }
}
