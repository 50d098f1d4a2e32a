//! Measures the noise that an inner solver, or a loss of digits, leaves in a function's values.
//!
//! High differences of neighbouring values cancel a smooth function and keep its noise (Moré and
//! Wild, "Estimating computational noise", 2011).

use std::array::from_fn;

use super::differences::Values;
use crate::linalg::{dot, norm};
use crate::parameters::ParameterSpace;

/// Where along a line [`deviation`] takes its values. Equal gaps could alias a periodic error.
pub(crate) const NODES: [f64; POINTS] =
    [0.0, 0.873_214, 2.141_593, 2.902_113, 4.180_340, 5.075_708, 6.0];
pub(crate) const POINTS: usize = 7;

/// The standard deviation of the noise in values at the [`NODES`], from their fourth divided
/// differences.
pub(crate) fn deviation(values: [f64; POINTS]) -> f64 {
    let fourth = |first: usize| {
        let (t, values) = (&NODES[first..first + 5], &values[first..]);
        let weights: [f64; 5] =
            from_fn(|i| (0..5).filter(|&k| k != i).map(|k| t[i] - t[k]).product::<f64>().recip());
        dot(&weights, &from_fn::<_, 5, _>(|i| values[i] - values[0])) / norm(&weights)
    };
    let differences: [f64; POINTS - 4] = from_fn(fourth);
    norm(&differences) / (differences.len() as f64).sqrt()
}

/// What the residuals do along a short line.
struct Scan {
    /// Each one's [`deviation`].
    noise: Vec<f64>,
    /// The norm of their change from one point to the next.
    change: f64,
    /// How many of these changes are not zero.
    moves: usize,
}

/// Each residual's noise at `params`, where they are `centre`. `None` if it is only rounding.
pub(super) fn measure(
    values: Values,
    space: &ParameterSpace,
    params: &[f64],
    centre: &[f64],
) -> Option<Vec<f64>> {
    /// Spacings, as shares of each parameter. A wider one is needed if the values are rounded to
    /// few digits, and narrower ones tell noise from a narrow feature.
    const WIDER: [f64; 3] = [1e-6, 1e-4, 1e-2];
    const NARROWER: [f64; 2] = [1e-3, 1e-6];
    /// Noise up to this many roundings of the residuals' terms is ordinary.
    const ORDINARY: f64 = 100.0 * f64::EPSILON;

    let mut scan = |spacing: f64| scan(values, space, params, centre, spacing);
    let is_moving = |scan: &Scan| {
        2 * scan.moves
            >= (POINTS - 1) * scan.noise.iter().filter(|&&noise| noise > 0.0).count().max(1)
    };
    let (spacing, mut least) =
        WIDER.into_iter().find_map(|spacing| Some((spacing, scan(spacing).filter(is_moving)?)))?;
    let rounding = ORDINARY * (least.change / spacing).max(norm(centre));
    let moves = least.moves;
    for share in NARROWER {
        if norm(&least.noise) <= rounding {
            break;
        }
        // Values that stand still are rounded, and that is the noise found so far.
        match scan(share * spacing).filter(|narrow| 2 * narrow.moves > moves) {
            Some(narrow) if 10.0 * norm(&narrow.noise) < norm(&least.noise) => least = narrow,
            _ => break,
        }
    }
    (norm(&least.noise) > rounding).then_some(least.noise)
}

fn scan(
    values: Values,
    space: &ParameterSpace,
    params: &[f64],
    centre: &[f64],
    spacing: f64,
) -> Option<Scan> {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut step = vec![0.0; params.len()];
    for &j in &space.free {
        let size =
            spacing * (0.5 + rng.f64()) * if params[j] == 0.0 { 1.0 } else { params[j].abs() };
        let fits = |size: &f64| space.admits(j, params[j] + POINTS as f64 * size);
        step[j] = [size, -size].into_iter().find(fits).unwrap_or(0.0);
    }
    let mut lines = vec![centre.to_vec(); POINTS];
    for (k, line) in lines.iter_mut().enumerate().skip(1) {
        let point: Vec<f64> =
            params.iter().zip(&step).map(|(b, step)| b + NODES[k] * step).collect();
        if !values(&point, line) || line.len() != centre.len() {
            return None;
        }
    }
    let changes =
        lines.windows(2).flat_map(|pair| pair[1].iter().zip(&pair[0]).map(|(b, a)| b - a));
    let changes: Vec<f64> = changes.filter(|&change| change != 0.0).collect();
    let noise = (0..centre.len()).map(|i| deviation(from_fn(|k| lines[k][i]))).collect();
    let change = norm(&changes) / (POINTS as f64 - 1.0).sqrt();
    change.is_finite().then_some(Scan { noise, change, moves: changes.len() })
}
