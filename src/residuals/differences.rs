//! Derivatives by finite differences, with a step that adapts to the function.
//!
//! No step in proportion to the parameter suits both a parameter at zero and the position of a
//! narrow line at 5.8 GHz. Each trial estimates its own rounding and truncation errors, and the
//! step moves to where they balance.

use crate::linalg::norm;
use crate::parameters::ParameterSpace;

/// Writes the residuals at a point, and says whether they are defined there.
pub(crate) type Values<'a> = &'a mut dyn FnMut(&[f64], &mut Vec<f64>) -> bool;

pub(crate) struct Differences<'a> {
    pub space: &'a ParameterSpace,
    pub params: &'a [f64],
    /// The residuals at `params`.
    pub centre: &'a [f64],
    /// The norm of their error.
    pub noise: f64,
}

/// How a column came out.
#[derive(Clone, Copy)]
pub(crate) struct Difference {
    pub step: f64,
    pub norm: f64,
    /// An estimate of its relative error.
    pub error: f64,
}

/// The most steps that are tried for one column.
const TRIALS: usize = 12;
/// A column with this relative error needs no better step, and none aims below the second.
const ACCURATE: f64 = 1e-9;
const AIM: f64 = 1e-11;
/// With a larger relative error, a column has no digit, and its step is not worth keeping.
pub(crate) const USABLE: f64 = 0.1;
/// A step changes by at most these factors in one trial, and is kept if it would change little.
const FACTORS: std::ops::Range<f64> = 1e-3..1e4;
const BALANCED: std::ops::Range<f64> = 0.3..3.0;
/// A higher difference up to this many times the noise is taken for noise.
const NOISE_MARGIN: f64 = 4.0;

impl Differences<'_> {
    /// Writes the derivative by parameter `j`, or NaN. `known` is a step that has worked nearby.
    pub(crate) fn column(
        &self,
        values: Values,
        j: usize,
        known: Option<f64>,
        column: &mut [f64],
    ) -> Difference {
        let value = self.params[j].abs();
        let mut step =
            known.unwrap_or(f64::EPSILON.cbrt() * if value == 0.0 { 1.0 } else { value });
        let (mut near, mut far) = (Vec::new(), Vec::new());
        let mut slope = vec![0.0; column.len()];
        let mut best = Difference { step, norm: f64::NAN, error: f64::NAN };
        let mut growing = None;
        column.fill(f64::NAN);
        for _ in 0..TRIALS {
            step = step.max(4.0 * f64::EPSILON * value);
            let Some((h, k)) = self.sample(values, j, step, &mut near, &mut far) else {
                if growing == Some(true) {
                    break;
                }
                (step, growing) = (step * FACTORS.start, Some(false));
                continue;
            };
            // The parabola through the three points; `near` becomes its second-order term at h.
            for (i, centre) in self.centre.iter().enumerate() {
                let (a, b) = (near[i] - centre, (far[i] - centre) * (h / k));
                near[i] = (b - a) * (h / (k - h));
                slope[i] = a - near[i];
            }
            let change = norm(&slope);
            let noise = self.noise.max(f64::EPSILON * change);
            let above_noise = |size: f64| (size - NOISE_MARGIN * noise).max(0.0) / change;
            // The truncation error is the third-order term, which the second's square estimates.
            // That fails at an inflection, so a step that has not been tried gets a fourth point.
            let mut truncation = above_noise(norm(&near)).powi(2);
            if known.is_none() && truncation < ACCURATE {
                truncation =
                    truncation.max(above_noise(self.third_order(values, j, h, &slope, &near)));
            }
            let rounding = noise / change;
            let error = rounding.max(truncation).min(f64::MAX);
            if best.error.is_nan() || error < best.error {
                best = Difference { step: h.abs(), norm: change / h.abs(), error };
                column.iter_mut().zip(&slope).for_each(|(c, s)| *c = s / h);
            }
            let grow =
                rounding > truncation || (change == 0.0 && norm(&near) <= NOISE_MARGIN * noise);
            let balance = (rounding / truncation).cbrt();
            let factor = match grow {
                // With no truncation error in sight, go only as far as would balance the usual one.
                true if truncation == 0.0 => {
                    (rounding / AIM).min(rounding.powf(-0.5)).max(rounding).min(FACTORS.end)
                }
                true => balance.min(rounding / AIM).min(FACTORS.end),
                false => balance.max(FACTORS.start),
            };
            let is_constant = growing == Some(false) && grow && change == 0.0;
            if error < ACCURATE || (BALANCED.contains(&factor) && error < USABLE) || is_constant {
                break;
            }
            (step, growing) = (
                step * if grow { factor.max(BALANCED.end) } else { factor.min(BALANCED.start) },
                Some(grow),
            );
        }
        best
    }

    /// By how much the residuals miss the parabola with these terms at `h`, between there and 0.
    fn third_order(&self, values: Values, j: usize, h: f64, slope: &[f64], bend: &[f64]) -> f64 {
        /// An irrational share, which no period of the function can divide along with the step.
        const SHARE: f64 = 0.618_033_988_749_895;
        let mut misses = Vec::new();
        let Some(offset) = self.evaluate(values, j, SHARE * h, &mut misses) else { return 0.0 };
        let t = offset / h;
        for (i, miss) in misses.iter_mut().enumerate() {
            *miss = (*miss - self.centre[i]) - t * (slope[i] + t * bend[i]);
        }
        norm(&misses)
    }

    /// Evaluates with parameter `j` moved, if that is within its bounds, and returns by how much.
    fn evaluate(&self, values: Values, j: usize, offset: f64, out: &mut Vec<f64>) -> Option<f64> {
        let mut point = self.params.to_vec();
        point[j] += offset;
        let defined = point[j].is_finite() && self.space.admits(j, point[j]) && values(&point, out);
        let usable = defined && out.len() == self.centre.len() && out.iter().all(|f| f.is_finite());
        usable.then(|| point[j] - self.params[j])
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
        let mut at = |offset: f64, out: &mut Vec<f64>| self.evaluate(values, j, offset, out);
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
        self.column(values, j, None, &mut estimate);
        for (entry, estimate) in column.iter_mut().zip(estimate) {
            if !entry.is_finite() {
                *entry = estimate;
            }
        }
    }
}
