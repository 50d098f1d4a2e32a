//! Derivatives by finite differences, with a step that adapts to the function.
//!
//! No step in proportion to the parameter suits both a parameter at zero and the position of a
//! narrow line at 5.8 GHz. Each trial estimates its own rounding and truncation errors, and the
//! step moves to where they balance.

use super::Plan;
use super::dense::norm;

/// Writes the residuals at a point, and says whether they are defined there.
pub(crate) type Values<'a> = &'a mut dyn FnMut(&[f64], &mut Vec<f64>) -> bool;

pub(crate) struct Differences<'a> {
    pub plan: &'a Plan,
    pub params: &'a [f64],
    /// The residuals at `params`.
    pub centre: &'a [f64],
    /// The norm of the terms that the residuals are made of, which sets their rounding error.
    pub magnitude: f64,
}

impl Differences<'_> {
    /// The first step to try for a parameter of this value.
    pub(crate) fn first_step(value: f64) -> f64 {
        f64::EPSILON.cbrt() * if value == 0.0 { 1.0 } else { value.abs() }
    }

    /// Writes the derivative by parameter `j`, or NaN, and returns the step that gave it.
    pub(crate) fn column(
        &self,
        values: Values,
        j: usize,
        mut step: f64,
        column: &mut [f64],
    ) -> f64 {
        const TRIALS: usize = 12;
        let (mut near, mut far) = (Vec::new(), Vec::new());
        let mut slope = vec![0.0; column.len()];
        let (mut best_error, mut best_step) = (f64::NAN, step);
        let least_step = 4.0 * f64::EPSILON * self.params[j].abs();
        let mut growing = None;
        column.fill(f64::NAN);
        for _ in 0..TRIALS {
            step = step.max(least_step);
            let Some((h, k)) = self.sample(values, j, step, &mut near, &mut far) else {
                if growing == Some(true) {
                    break;
                }
                (step, growing) = (step * 1e-3, Some(false));
                continue;
            };
            // The parabola through the three points; `near` becomes its second-order term at h.
            for (i, centre) in self.centre.iter().enumerate() {
                let (a, b) = (near[i] - centre, (far[i] - centre) * (h / k));
                near[i] = (b - a) * (h / (k - h));
                slope[i] = a - near[i];
            }
            let (change, bend) = (norm(&slope), norm(&near));
            let noise = f64::EPSILON * self.magnitude.max(change);
            let rounding = noise / change;
            let truncation = ((bend - 4.0 * noise).max(0.0) / change).powi(2);
            let error = rounding.max(truncation).min(f64::MAX);
            if best_error.is_nan() || error < best_error {
                (best_error, best_step) = (error, h.abs());
                column.iter_mut().zip(&slope).for_each(|(c, s)| *c = s / h);
            }
            let grow = bend <= 4.0 * noise || rounding > truncation;
            let balance = (rounding / truncation).cbrt();
            let factor = match grow {
                true => balance.min(rounding / 1e-11).min(1e4),
                false => balance.max(1e-3),
            };
            if error < 1e-9
                || (0.3..3.0).contains(&factor)
                || (growing == Some(false) && grow && change == 0.0)
            {
                break;
            }
            (step, growing) = (step * factor, Some(grow));
        }
        best_step
    }

    /// Evaluates at two offsets within the bounds, on both sides if possible, and returns them.
    fn sample(
        &self,
        values: Values,
        j: usize,
        step: f64,
        near: &mut Vec<f64>,
        far: &mut Vec<f64>,
    ) -> Option<(f64, f64)> {
        let mut point = self.params.to_vec();
        let mut at = |offset: f64, out: &mut Vec<f64>| {
            point[j] = self.params[j] + offset;
            let defined =
                point[j].is_finite() && self.plan.admits(j, point[j]) && values(&point, out);
            let usable =
                defined && out.len() == self.centre.len() && out.iter().all(|f| f.is_finite());
            usable.then(|| point[j] - self.params[j])
        };
        match at(step, near) {
            Some(h) => Some((h, at(-step, far).or_else(|| at(2.0 * step, far))?)),
            None => Some((at(-step, near)?, at(-2.0 * step, far)?)),
        }
    }

    /// The remedy for a finite residual whose derivative is not finite, such as 0 · ∞ from a zero
    /// dose: replaces those entries of a column, and only those, by differences.
    pub(crate) fn repair(&self, values: Values, j: usize, column: &mut [f64]) {
        let all_finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
        if all_finite(column) || !all_finite(self.centre) {
            return;
        }
        let mut estimate = vec![0.0; column.len()];
        self.column(values, j, Self::first_step(self.params[j]), &mut estimate);
        for (entry, estimate) in column.iter_mut().zip(estimate) {
            if !entry.is_finite() {
                *entry = estimate;
            }
        }
    }
}
