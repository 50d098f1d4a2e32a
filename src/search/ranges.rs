//! Draws from the user's ranges and within the bounds.

use fastrand::Rng;

use super::Guide;
use crate::linalg::Short;
use crate::parameters::ParameterSpace;

/// The parameters that were given a range to search, and its ends.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ranges(pub Vec<(usize, [f64; 2])>);

impl Ranges {
    /// The space's start, with a draw for each value that it lacks.
    pub(crate) fn draw_within(&self, rng: &mut Rng, space: &ParameterSpace) -> Short<f64> {
        let mut params = space.values.clone();
        self.draw(rng, &mut params);
        space.free.iter().for_each(|&j| params[j] = admit(rng, space, j, params[j]));
        params
    }

    pub(super) fn draw(&self, rng: &mut Rng, params: &mut [f64]) {
        for &(j, [low, high]) in &self.0 {
            if params[j].is_nan() {
                params[j] = within(rng, low, high);
            }
        }
    }
}

/// The guide for a function of which nothing is known.
impl Guide for () {
    fn draw(&mut self, _: &mut Rng, _: &mut [f64]) {}
}

/// 10^u for u uniform between the two exponents.
pub(super) fn decades(rng: &mut Rng, low: f64, high: f64) -> f64 {
    (std::f64::consts::LN_10 * (low + (high - low) * rng.f64())).exp()
}

/// Half of the draws are even in the value, and half in its logarithm.
fn within(rng: &mut Rng, low: f64, high: f64) -> f64 {
    let share = rng.f64();
    let even = low * (1.0 - share) + high * share;
    let value = if rng.bool() {
        even
    } else if low > 0.0 || high < 0.0 {
        decades(rng, low.abs().log10(), high.abs().log10()).copysign(low)
    } else {
        even * decades(rng, -6.0, 0.0)
    };
    value.clamp(low, high)
}

/// A value for parameter `j` within its bounds: `value`, if that will do.
pub(super) fn admit(rng: &mut Rng, space: &ParameterSpace, j: usize, value: f64) -> f64 {
    let (lower, upper) = (space.lower[j], space.upper[j]);
    let is_boxed = lower.is_finite() && upper.is_finite();
    let value = match value.is_finite() {
        true => value,
        false if is_boxed => return within(rng, lower, upper),
        false if space.values[j].is_finite() => return space.values[j],
        false => decades(rng, -2.0, 2.0),
    };
    if space.admits(j, value) {
        value
    } else if space.admits(j, -value) {
        -value
    } else if is_boxed {
        within(rng, lower, upper)
    } else {
        let (edge, inward) = if lower.is_finite() { (lower, 1.0) } else { (upper, -1.0) };
        edge + inward * edge.abs() * decades(rng, -3.0, 1.0)
    }
}
