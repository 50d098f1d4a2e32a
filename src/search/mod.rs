//! The search for a start, and for minima other than the start's own.
//!
//! Only the nonlinear parameters are searched; the linear ones are solved for at each candidate.
//! Candidates are drawn in small batches, and the best of each batch descends a few steps. Then the
//! best point has one part at a time drawn anew, which finds sums of several peaks or waves term by
//! term. All draws come from a fixed seed.

mod explorer;
mod landscape;
mod pattern;
mod ranges;
mod sample;
mod structure;
mod symmetry;

use fastrand::Rng;

pub(crate) use explorer::Explorer;
pub(crate) use landscape::Landscape;
pub(crate) use pattern::is_noise;
pub(crate) use ranges::Ranges;
pub(crate) use sample::Sample;
pub(crate) use structure::Structure;
pub(crate) use symmetry::{may_have_jumped, twin_like_start};

/// Knows what values are plausible.
pub(crate) trait Guide {
    /// Gives a value to each parameter that is NaN and that it knows something about.
    fn draw(&mut self, rng: &mut Rng, params: &mut [f64]);

    /// The parameters that shape the same term of the model as this one.
    fn companions(&self, _parameter: usize) -> &[usize] {
        &[]
    }

    /// How many frequencies the data can tell apart, if the model has one.
    fn frequencies(&self) -> f64 {
        0.0
    }

    /// How far the model's waves turn across the data. Of two aliases, the plain one turns less.
    fn turns(&mut self, _params: &[f64]) -> f64 {
        0.0
    }
}
