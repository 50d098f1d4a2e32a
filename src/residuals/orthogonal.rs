//! Errors in x: each row's residual is its distance from the curve, in standard deviations.
//!
//! A row's shifts u minimise r(u)² + |u|², with r = (f(x + σₓu) - y) / σ. They are solved for at
//! each point, as linear parameters are, which leaves an ordinary problem in the model's own
//! parameters. With g = ∂r/∂u, the distance is (r - g·u) / √(1 + |g|²), and by the envelope theorem
//! its derivatives are those of r over the same root.

use std::ops::Range;

use super::{CurveRows, Detail, Evaluator, RecordedCurve, Rows};
use crate::error::Error;
use crate::expr::{Node, NodeId, Program, Uniforms};
use crate::linalg::{Short, Size, dot, with_size};
use crate::parameters::ParameterSpace;
use crate::simd::RowBlock;

/// Newton's method takes four or five. Halving takes the rest, where the nearest point is a kink.
const ITERATIONS: usize = 60;
/// A shift has converged once its step is this short, in standard deviations.
const CONVERGED: f64 = 1e-9;
/// The step by which a point leaves a vertex above it, or a place of infinite slope.
const NUDGE: f64 = 1e-2;
/// The least curvature that a Newton step assumes, where a straight curve gives at least 1.
const LEAST_CURVATURE: f64 = 0.05;

/// A curve with its data and their standard deviations.
pub(crate) struct Projector<'a> {
    curve: &'a RecordedCurve,
    /// Computes the curve, its slope by each predictor, and its second derivative by each.
    program: Program,
    x: &'a [&'a [f64]],
    x_sigma: &'a [&'a [f64]],
    y: &'a [f64],
    /// 1/σ of each y.
    roots: Vec<f64>,
}

/// What a row's nearest point on the curve says.
pub(crate) struct Nearest<'a> {
    pub x: &'a [f64],
    /// It has a sign, and changes with r by the factor.
    pub distance: f64,
    pub factor: f64,
    /// How far the curve's tangent here moves y, in standard deviations, on the way to the row's own x.
    pub tangent_offset: f64,
}

/// An entry for each predictor.
#[inline(always)]
fn each<Z: Size>(size: Z, entry: impl Fn(usize) -> f64) -> Z::Vector<f64> {
    let mut entries = size.filled(0.0);
    (0..size.len()).for_each(|k| entries[k] = entry(k));
    entries
}

/// The nearest point of the curve that has been found for one row.
struct Foot<Z: Size> {
    x: Z::Vector<f64>,
    shifts: Z::Vector<f64>,
    residual: f64,
    /// g
    slopes: Z::Vector<f64>,
    /// r² + |u|², and its rounding error.
    square: f64,
    rounding: f64,
    /// The step to try next, and whether its opposite may do as well.
    step: Z::Vector<f64>,
    is_nudge: bool,
    /// Whether Newton's method has converged, as it cannot on a kink or at the edge of the domain.
    is_stationary: bool,
}

impl<Z: Size> Foot<Z> {
    fn nearest(&self) -> Nearest<'_> {
        let (offset, root) = (dot(&self.slopes, &self.shifts), self.square.sqrt());
        let (distance, factor) = if self.is_stationary || root == 0.0 {
            let factor = (1.0 + dot(&self.slopes, &self.slopes)).sqrt().recip();
            ((self.residual - offset) * factor, factor)
        } else {
            (root.copysign(self.residual), self.residual.abs() / root)
        };
        Nearest {
            x: &self.x,
            distance,
            factor,
            tangent_offset: if self.is_stationary { offset } else { 0.0 },
        }
    }

    fn is_done(&self) -> bool {
        !self.step.iter().any(|step| step.abs() > CONVERGED)
    }

    /// Sets Newton's step, given r ∂²r/∂u² for each shift. The Hessian is diagonal plus ggᵀ.
    #[inline(always)]
    fn aim(&mut self, size: Z, bends: &[f64], precision: f64) {
        let (g, count) = (&self.slopes, size.len());
        let gradient = each(size, |k| self.residual * g[k] + self.shifts[k]);
        // With one predictor, the slope can make up for a negative diagonal.
        let floor = if count == 1 { LEAST_CURVATURE - g[0] * g[0] } else { LEAST_CURVATURE };
        let diagonal = each(size, |k| (1.0 + bends[k]).max(floor));
        self.step = if count == 1 {
            size.filled(-gradient[0] / (diagonal[0] + g[0] * g[0]))
        } else {
            // Sherman and Morrison's formula.
            let weighted = |v: &[f64]| (0..count).map(|k| g[k] * v[k] / diagonal[k]).sum::<f64>();
            let share = weighted(&gradient) / (1.0 + weighted(g));
            each(size, |k| (share * g[k] - gradient[k]) / diagonal[k])
        };
        let is_concave =
            |k: usize| 1.0 + bends[k] + g[k] * g[k] < 0.0 && self.step[k].abs() < NUDGE;
        let stuck =
            (0..count).find(|&k| !g[k].is_finite() || is_concave(k)).filter(|_| self.square > 0.0);
        self.is_nudge = stuck.is_some();
        self.is_stationary =
            !self.is_nudge && self.step.iter().all(|step| step.abs() <= CONVERGED.max(precision));
        if self.is_nudge || self.is_stationary {
            self.step = each(size, |k| if stuck == Some(k) { NUDGE } else { 0.0 });
        }
    }
}

impl<'a> Projector<'a> {
    pub(crate) fn new(
        curve: &'a RecordedCurve,
        [x, x_sigma]: [&'a [&'a [f64]]; 2],
        y: &'a [f64],
        roots: Vec<f64>,
    ) -> Result<Self, Error> {
        let mut graph = curve.graph.clone();
        let inputs: Vec<NodeId> = (0..x.len() as u32).map(|k| graph.add(Node::Input(k))).collect();
        let mut outputs = [vec![curve.output], graph.gradient(curve.output, &inputs)?].concat();
        for (k, &input) in inputs.iter().enumerate() {
            outputs.extend(graph.gradient(outputs[1 + k], &[input])?);
        }
        Ok(Self {
            curve,
            program: Program::compile(&graph, x.len(), &outputs),
            x,
            x_sigma,
            y,
            roots,
        })
    }

    pub(crate) fn roots(&self) -> &[f64] {
        &self.roots
    }

    /// Visits the nearest points of some rows, no more than a block holds.
    pub(crate) fn project(
        &self,
        params: &[f64],
        rows: Range<usize>,
        mut visit: impl FnMut(usize, Nearest),
    ) {
        with_size!(self.x.len(), size => {
            let feet = self.feet(size, params, rows.clone());
            rows.zip(feet.iter().flatten()).for_each(|(row, foot)| visit(row, foot.nearest()));
        }; 1 2);
    }

    fn feet<Z: Size>(&self, size: Z, params: &[f64], rows: Range<usize>) -> Vec<Option<Foot<Z>>> {
        let (mut uniforms, mut block) = (Uniforms::new(), RowBlock::new());
        self.program.prepare(params, &mut uniforms);
        let mut feet: Vec<Option<Foot<Z>>> = rows.clone().map(|_| None).collect();
        let mut open: Vec<usize> = rows.clone().collect();
        let mut column = Vec::new();
        for _ in 0..ITERATIONS {
            block.reshape(open.len(), self.program.registers());
            for (k, (x, sigma)) in self.x.iter().zip(self.x_sigma).enumerate() {
                let shift = |row: usize| {
                    feet[row - rows.start]
                        .as_ref()
                        .map_or(0.0, |foot| foot.shifts[k] + foot.step[k])
                };
                column.clear();
                column.extend(open.iter().map(|&row| x[row] + sigma[row] * shift(row)));
                block.load(self.program.input_column(k), &column);
            }
            self.program.run(&uniforms, &mut block);
            let mut places = 0..;
            open.retain(|&row| {
                let (trial, best) = (
                    self.read(size, &block, places.next().unwrap_or(0), row),
                    &mut feet[row - rows.start],
                );
                match best {
                    Some(best) if !(..=best.square + best.rounding).contains(&trial.square) => {
                        best.step
                            .iter_mut()
                            .for_each(|step| *step *= if best.is_nudge { -0.5 } else { 0.5 });
                    }
                    _ => *best = Some(trial),
                }
                best.as_ref().is_some_and(|best| !best.is_done())
            });
            if open.is_empty() {
                break;
            }
        }
        feet
    }

    /// The foot that the program has just evaluated at `place` in the block.
    #[inline(always)]
    fn read<Z: Size>(&self, size: Z, block: &RowBlock, place: usize, row: usize) -> Foot<Z> {
        let (count, root, output) =
            (size.len(), self.roots[row], |k: usize| block.column(k)[place]);
        // An exact x, or a row of no weight, may lie where the model is not even defined.
        let times = |factor: f64, value: f64| if factor == 0.0 { 0.0 } else { factor * value };
        let sigma = |k: usize| self.x_sigma[k][row];
        let x = each(size, |k| output(self.program.input_column(k)));
        let shifts = each(size, |k| times(x[k] - self.x[k][row], sigma(k).recip()));
        let slopes = each(size, |k| times(root * sigma(k), output(1 + k)));
        let residual = times(root, output(0) - self.y[row]);
        let bend = |k: usize| {
            Some(residual * times(root * sigma(k).powi(2), output(1 + count + k)))
                .filter(|bend| bend.is_finite())
        };
        let bends = each(size, |k| bend(k).unwrap_or(0.0));

        // The error in u from the last digits of x, and that in r from those and y's.
        let in_shift = |k: usize| {
            if sigma(k) > 0.0 { 4.0 * f64::EPSILON * x[k].abs() / sigma(k) } else { 0.0 }
        };
        let in_slope = |k: usize| {
            Some(in_shift(k) * slopes[k].abs()).filter(|error| error.is_finite()).unwrap_or(0.0)
        };
        let error = 4.0 * f64::EPSILON * (root * self.y[row].abs() + residual.abs())
            + (0..count).map(in_slope).sum::<f64>();
        let precision =
            (0..count).map(in_shift).sum::<f64>() + error / (1.0 + dot(&slopes, &slopes)).sqrt();
        let square = residual * residual + dot(&shifts, &shifts);
        let rounding = error * (2.0 * residual.abs() + error) + 4.0 * f64::EPSILON * square;
        let mut foot = Foot {
            x,
            shifts,
            residual,
            slopes,
            square,
            rounding,
            step: size.filled(0.0),
            is_nudge: false,
            is_stationary: false,
        };
        foot.aim(size, &bends, precision);
        foot
    }
}

/// The distances and their derivatives, in y's units, so that the usual weights apply to them.
pub(crate) struct OrthogonalRows<'a> {
    projector: &'a Projector<'a>,
    /// Its values are the point.
    space: ParameterSpace,
    detail: Detail,
}

impl<'a> OrthogonalRows<'a> {
    pub(crate) fn new(projector: &'a Projector<'a>) -> Self {
        Self { projector, space: ParameterSpace::new(0), detail: Detail::Values }
    }
}

impl Evaluator for OrthogonalRows<'_> {
    fn at(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        detail: Detail,
    ) -> Result<&dyn Rows, Error> {
        (self.space, self.detail) =
            (ParameterSpace { values: params.into(), ..space.clone() }, detail);
        Ok(self)
    }
}

impl Rows for OrthogonalRows<'_> {
    fn len(&self) -> usize {
        self.projector.y.len()
    }

    fn width(&self) -> usize {
        if self.detail == Detail::Values { 1 } else { self.space.free.len() + 1 }
    }

    fn registers(&self) -> usize {
        self.projector.curve.jacobian.registers()
    }

    fn fill(&self, start: usize, block: &mut RowBlock) {
        let (Projector { curve, x, y, roots, .. }, rows) =
            (self.projector, start..start + block.rows());
        let (mut x, mut distances) =
            (vec![Vec::with_capacity(rows.len()); x.len()], Vec::with_capacity(rows.len()));
        self.projector.project(&self.space.values, rows.clone(), |row, nearest| {
            x.iter_mut().zip(nearest.x).for_each(|(column, &value)| column.push(value));
            distances.push((
                if roots[row] > 0.0 { nearest.distance / roots[row] } else { 0.0 },
                nearest.factor,
            ));
        });
        let last = self.width() - 1;
        if last > 0 {
            let x: Short<&[f64]> = x.iter().map(Vec::as_slice).collect();
            let mut shifted = CurveRows::new(curve, &x, Some(&y[rows.clone()]), rows.len());
            shifted.move_to(&self.space, &self.space.values, self.detail);
            shifted.fill(0, block);
        }
        for j in 0..last {
            block
                .column_mut(j)
                .iter_mut()
                .zip(&distances)
                .for_each(|(entry, (_, factor))| *entry *= factor);
        }
        block
            .column_mut(last)
            .iter_mut()
            .zip(distances)
            .for_each(|(entry, (distance, _))| *entry = distance);
    }
}
