//! The residuals of the Moré-Garbow-Hillstrom problems, with the paper's symbols.

use std::f64::consts::TAU;

use num_dual::DualNum;

use super::Mgh;
use crate::compare::nist::{self, NONLINEAR};

const BARD: [f64; 15] =
    [0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39, 0.37, 0.58, 0.73, 0.96, 1.34, 2.1, 4.39];
const GAUSSIAN: [f64; 15] = [
    0.0009, 0.0044, 0.0175, 0.054, 0.1295, 0.242, 0.3521, 0.3989, 0.3521, 0.242, 0.1295, 0.054,
    0.0175, 0.0044, 0.0009,
];
const OSBORNE_2: [f64; 65] = [
    1.366, 1.191, 1.112, 1.013, 0.991, 0.885, 0.831, 0.847, 0.786, 0.725, 0.746, 0.679, 0.608,
    0.655, 0.616, 0.606, 0.602, 0.626, 0.651, 0.724, 0.649, 0.649, 0.694, 0.644, 0.624, 0.661,
    0.612, 0.558, 0.533, 0.495, 0.5, 0.423, 0.395, 0.375, 0.372, 0.391, 0.396, 0.405, 0.428, 0.429,
    0.523, 0.562, 0.607, 0.653, 0.672, 0.708, 0.633, 0.668, 0.645, 0.632, 0.591, 0.559, 0.597,
    0.625, 0.739, 0.71, 0.729, 0.72, 0.636, 0.581, 0.428, 0.292, 0.162, 0.098, 0.054,
];

// NIST took three of its data sets from this collection. These are their places in its list.
const MEYER: usize = 23;
const KOWALIK_OSBORNE: usize = 19;
const OSBORNE_1: usize = 11;

/// The count of residuals of the three linear problems.
const LINEAR_ROWS: usize = 10;

/// 1, 2, ..., `count`.
fn indices(count: usize) -> impl Iterator<Item = f64> {
    (1..=count).map(|i| i as f64)
}

/// Each value with its index, counted from 1.
fn numbered<T: Copy>(values: &[T]) -> impl Iterator<Item = (f64, T)> {
    indices(values.len()).zip(values.iter().copied())
}

/// Appends the residuals of `problem` at `x` to `out`.
pub(super) fn residuals<D>(problem: Mgh, x: &[D], out: &mut Vec<D>)
where
    D: DualNum<Primitive = f64> + Copy,
{
    let n = x.len();
    let zero = D::from(0.0);
    let square = |v: D| v * v;
    let sum = |x: &[D]| x.iter().copied().sum::<D>();
    // The grid of the two discretised equations, and the neighbours of a point on it.
    let h = 1.0 / (n + 1) as f64;
    let left = |i: usize| if i == 0 { zero } else { x[i - 1] };
    let right = |i: usize| x.get(i + 1).copied().unwrap_or(zero);
    let mut regression = |place: usize| {
        let set = &NONLINEAR[place];
        nist::residuals(set, set.response, x, out);
    };

    match problem {
        Mgh::Meyer => regression(MEYER),
        Mgh::KowalikOsborne => regression(KOWALIK_OSBORNE),
        Mgh::Osborne1 => regression(OSBORNE_1),
        Mgh::Rosenbrock | Mgh::ExtendedRosenbrock => {
            for x in x.chunks_exact(2) {
                out.extend([(x[1] - x[0] * x[0]) * 10.0, -x[0] + 1.0]);
            }
        }
        Mgh::FreudensteinRoth => out.extend([
            x[0] + ((-x[1] + 5.0) * x[1] - 2.0) * x[1] - 13.0,
            x[0] + ((x[1] + 1.0) * x[1] - 14.0) * x[1] - 29.0,
        ]),
        Mgh::PowellBadlyScaled => {
            out.extend([x[0] * x[1] * 1e4 - 1.0, (-x[0]).exp() + (-x[1]).exp() - 1.0001])
        }
        Mgh::BrownBadlyScaled => out.extend([x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2.0]),
        Mgh::Beale => {
            let mut power = x[1];
            for y in [1.5, 2.25, 2.625] {
                out.push(x[0] * (power - 1.0) + y);
                power *= x[1];
            }
        }
        Mgh::JennrichSampson => {
            out.extend(indices(10).map(|i| -(x[0] * i).exp() - (x[1] * i).exp() + (2.0 + 2.0 * i)))
        }
        Mgh::HelicalValley => {
            // Not atan2, which differs by a whole turn in the third quadrant.
            let half_turn = if x[0].re() < 0.0 { 0.5 } else { 0.0 };
            let theta = (x[1] / x[0]).atan() / TAU + half_turn;
            let radius = (square(x[0]) + square(x[1])).sqrt();
            out.extend([(x[2] - theta * 10.0) * 10.0, (radius - 1.0) * 10.0, x[2]]);
        }
        Mgh::Bard => out.extend(numbered(&BARD).map(|(u, y)| {
            let v = 16.0 - u;
            -x[0] - (x[1] * v + x[2] * u.min(v)).recip() * u + y
        })),
        Mgh::Gaussian => out.extend(
            numbered(&GAUSSIAN)
                .map(|(i, y)| x[0] * (x[1] * square(x[2] - (8.0 - i) / 2.0) * -0.5).exp() - y),
        ),
        Mgh::Gulf => out.extend(indices(99).map(|i| {
            let t = i / 100.0;
            let y = 25.0 + (-50.0 * t.ln()).powf(2.0 / 3.0);
            (-(x[1] - y).abs().powd(x[2]) / x[0]).exp() - t
        })),
        Mgh::Box3d => out.extend(indices(10).map(|i| {
            let t = i / 10.0;
            (x[0] * -t).exp() - (x[1] * -t).exp() - x[2] * ((-t).exp() - (-i).exp())
        })),
        Mgh::PowellSingular | Mgh::ExtendedPowellSingular => {
            for x in x.chunks_exact(4) {
                out.extend([
                    x[0] + x[1] * 10.0,
                    (x[2] - x[3]) * 5f64.sqrt(),
                    square(x[1] - x[2] * 2.0),
                    square(x[0] - x[3]) * 10f64.sqrt(),
                ]);
            }
        }
        Mgh::Wood => out.extend([
            (x[1] - square(x[0])) * 10.0,
            -x[0] + 1.0,
            (x[3] - square(x[2])) * 90f64.sqrt(),
            -x[2] + 1.0,
            (x[1] + x[3] - 2.0) * 10f64.sqrt(),
            (x[1] - x[3]) / 10f64.sqrt(),
        ]),
        Mgh::BrownDennis => out.extend(indices(20).map(|i| {
            let t = i / 5.0;
            square(x[0] + x[1] * t - t.exp()) + square(x[2] + x[3] * t.sin() - t.cos())
        })),
        Mgh::BiggsExp6 => out.extend(indices(13).map(|i| {
            let t = i / 10.0;
            let y = (-t).exp() - 5.0 * (-10.0 * t).exp() + 3.0 * (-4.0 * t).exp();
            x[2] * (x[0] * -t).exp() - x[3] * (x[1] * -t).exp() + x[5] * (x[4] * -t).exp() - y
        })),
        Mgh::Osborne2 => out.extend(numbered(&OSBORNE_2).map(|(i, y)| {
            let t = (i - 1.0) / 10.0;
            let peak = |k: usize| x[k] * (-square(x[k + 7] - t) * x[k + 4]).exp();
            -(x[0] * (x[4] * -t).exp() + peak(1) + peak(2) + peak(3)) + y
        })),
        Mgh::Watson => {
            out.extend(indices(29).map(|i| {
                // Horner's rule for a polynomial and its slope together.
                let t = i / 29.0;
                let (value, slope) = x
                    .iter()
                    .rfold((zero, zero), |(value, slope), &x| (value * t + x, slope * t + value));
                slope - square(value) - 1.0
            }));
            out.extend([x[0], x[1] - square(x[0]) - 1.0]);
        }
        Mgh::Penalty1 => {
            out.extend(x.iter().map(|&x| (x - 1.0) * 1e-5f64.sqrt()));
            out.push(x.iter().map(|&x| square(x)).sum::<D>() - 0.25);
        }
        Mgh::Penalty2 => {
            let s = 1e-5f64.sqrt();
            let grown = |x: D| (x / 10.0).exp();
            out.push(x[0] - 0.2);
            out.extend(indices(n).zip(x.windows(2)).map(|(i, x)| {
                (grown(x[1]) + grown(x[0]) - (((i + 1.0) / 10.0).exp() + (i / 10.0).exp())) * s
            }));
            out.extend(x[1..].iter().map(|&x| (grown(x) - (-0.1f64).exp()) * s));
            let weighted = numbered(x).map(|(j, x)| square(x) * (n as f64 - j + 1.0));
            out.push(weighted.sum::<D>() - 1.0);
        }
        Mgh::VariablyDimensioned => {
            let s: D = numbered(x).map(|(j, x)| (x - 1.0) * j).sum();
            out.extend(x.iter().map(|&x| x - 1.0));
            out.extend([s, square(s)]);
        }
        Mgh::Trigonometric => {
            let cosines: D = x.iter().map(|x| x.cos()).sum();
            out.extend(numbered(x).map(|(i, x)| {
                let (sin, cos) = x.sin_cos();
                -cosines + n as f64 + (-cos + 1.0) * i - sin
            }));
        }
        Mgh::BrownAlmostLinear => {
            let excess = sum(x) - (n + 1) as f64;
            out.extend(x[..n - 1].iter().map(|&x| x + excess));
            out.push(x.iter().copied().product::<D>() - 1.0);
        }
        Mgh::DiscreteBoundaryValue => out.extend((0..n).map(|i| {
            let t = (i + 1) as f64 * h;
            x[i] * 2.0 - left(i) - right(i) + (x[i] + t + 1.0).powi(3) * (h * h / 2.0)
        })),
        Mgh::DiscreteIntegralEquation => {
            let cubes: Vec<D> = numbered(x).map(|(j, x)| (x + j * h + 1.0).powi(3)).collect();
            out.extend(numbered(x).map(|(i, x)| {
                let kernel = |j: f64| i.min(j) * h * (1.0 - i.max(j) * h);
                x + numbered(&cubes).map(|(j, c)| c * kernel(j)).sum::<D>() * (h / 2.0)
            }));
        }
        Mgh::BroydenTridiagonal => {
            out.extend((0..n).map(|i| (x[i] * -2.0 + 3.0) * x[i] - left(i) - right(i) * 2.0 + 1.0))
        }
        Mgh::BroydenBanded => out.extend((0..n).map(|i| {
            let band = (i.saturating_sub(5)..n.min(i + 2)).filter(|&j| j != i);
            let coupling: D = band.map(|j| x[j] * (x[j] + 1.0)).sum();
            x[i] * (square(x[i]) * 5.0 + 2.0) + 1.0 - coupling
        })),
        Mgh::LinearFullRank => {
            let common = sum(x) * (-2.0 / LINEAR_ROWS as f64) - 1.0;
            out.extend((0..LINEAR_ROWS).map(|i| x.get(i).map_or(common, |&x| x + common)));
        }
        Mgh::LinearRank1 => {
            let s: D = numbered(x).map(|(j, x)| x * j).sum();
            out.extend(indices(LINEAR_ROWS).map(|i| s * i - 1.0));
        }
        Mgh::LinearRank1Zeros => {
            let s: D = numbered(&x[1..n - 1]).map(|(j, x)| x * (j + 1.0)).sum();
            out.push(zero - 1.0);
            out.extend(indices(LINEAR_ROWS - 2).map(|i| s * i - 1.0));
            out.push(zero - 1.0);
        }
        Mgh::Chebyquad => {
            // Minus the integral of each Chebyshev polynomial over [0, 1].
            let first = out.len();
            out.extend((1..=n).map(|i| match i % 2 {
                0 => D::from(1.0 / (i * i - 1) as f64),
                _ => zero,
            }));
            for &x in x {
                let z = x * 2.0 - 1.0;
                let (mut previous, mut current) = (D::from(1.0), z);
                for residual in &mut out[first..] {
                    *residual += current / n as f64;
                    (previous, current) = (current, z * current * 2.0 - previous);
                }
            }
        }
    }
}
