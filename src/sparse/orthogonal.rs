//! Orthogonal distance regression: errors in x as well as in y.
//!
//! Each row gets a block of its own, the shift u of its x in standard deviations, and the residuals
//! (f(x + σₓu) - y) / σ and u. These blocks are eliminated, so a step is linear in the rows.
//!
//! At the minimum, the problem agrees to first order with an ordinary fit at the shifted x, with
//! the variance σ² + (f'σₓ)². That fit confirms the minimum without normal equations, and gives
//! the statistics.

use std::ops::Deref;

use super::kind::ResidualKind;
use super::{Graph, Solution};
use crate::error::{BestPoint, Error, Input, Termination};
use crate::kernel::{self, Block, Expr, Node, NodeId, Program, Uniforms};
use crate::local::{Robust, Weights};
use crate::model::ModelData;
use crate::number::select;
use crate::setup::{Checked, Columns, Curve, Predictors, Setup};
use crate::statistics::Fit;

/// How often the two views of the problem may take turns. One round is the rule. More are needed
/// where the scale of a loss is estimated, or the normal equations are too ill-conditioned.
const ROUNDS: usize = 100;

/// The steps on the normal equations before the other view has its turn.
const STEPS_IN_A_ROUND: usize = 30;

/// The views agree once they differ by this share of a standard error, or by the second share if
/// rounding keeps them from coming closer.
const AGREEMENT: [f64; 2] = [1e-6, 1e-3];

/// A fit with errors in x that is being set up: see [`Setup::x_sigma`].
#[derive(Debug)]
#[must_use = "nothing is fitted until `solve` is called"]
pub struct Orthogonal<'a> {
    setup: Setup<'a, ModelData<'a>>,
    x_sigma: Columns<'a>,
}

/// A fit with errors in x. It dereferences to its [`Fit`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OrthogonalFit {
    /// Of the model's own parameters. S includes the shifts of x.
    pub fit: Fit,
    /// For each predictor, its estimated true value in each row.
    pub x: Vec<Vec<f64>>,
}

impl Deref for OrthogonalFit {
    type Target = Fit;

    fn deref(&self) -> &Fit {
        &self.fit
    }
}

impl std::fmt::Display for OrthogonalFit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.fit.fmt(f)
    }
}

impl<'a> Setup<'a, ModelData<'a>> {
    /// Gives the standard deviations of x, in the shape of x, for an orthogonal distance
    /// regression. A zero means that x is exact there. It comes after all other options.
    ///
    /// The ratio of these to y's matters: without [`sigma`](Self::sigma) or weights, y's are 1.
    /// The fit starts from the ordinary one, which is searched for as usual.
    ///
    /// ```
    /// let (x, y) = ([0.1, 0.9, 2.1, 2.9, 4.1], [1.1, 3.0, 4.9, 7.1, 9.0]);
    /// let line = residua::Model::new(|x, [a, b]| a + b * x);
    /// let fit = line.fit(&x, &y).sigma(&[0.1; 5]).x_sigma(&[0.1; 5]).solve()?;
    /// assert!((fit.params()[1] - 2.0).abs() < 2.0 * fit.std_errors()[1].unwrap());
    /// # Ok::<(), residua::Error>(())
    /// ```
    pub fn x_sigma<M>(self, sigma: impl Predictors<'a, M>) -> Orthogonal<'a> {
        Orthogonal { setup: self, x_sigma: sigma.columns() }
    }
}

impl Orthogonal<'_> {
    /// Fits. `Ok` means that a local minimum was reached.
    ///
    /// # Errors
    ///
    /// [`Error::NotConverged`], with the best point reached, or an error that names the bad input.
    pub fn solve(&self) -> Result<OrthogonalFit, Error> {
        let checked = self.setup.checked()?;
        let rows = self.setup.kind.y.len();
        Error::check_count("columns of x sigma", self.x_sigma.len(), self.setup.kind.x.len())?;
        for (predictor, sigma) in self.x_sigma.iter().enumerate() {
            Error::check_length(Input::XSigma(predictor), sigma.len(), rows)?;
            Error::check_values(Input::XSigma(predictor), sigma, |s| s.is_finite() & (s >= 0.0))?;
        }
        let roots = checked.row_factors()?;
        let (start, loss, search) = match self.setup.solve() {
            Ok(fit) if self.x_sigma.is_empty() => return Ok(OrthogonalFit { fit, x: Vec::new() }),
            Ok(fit) => (fit.params().to_vec(), fit.variance.loss(), Some(fit.search())),
            // With x free to move there may be a minimum all the same.
            Err(Error::NotConverged(best)) => (checked.start_or(&best.params), None, None),
            Err(error) => return Err(error),
        };

        let mut result = self.descend(&checked, &roots, start.clone(), loss)?;
        if loss.is_none() && disagreement(&result, &start) <= AGREEMENT[1] {
            // Symmetric data can make the ordinary fit a saddle or a maximum of this problem.
            let aside = |(j, (value, error)): (usize, (&f64, &Option<f64>))| {
                let [low, high] = checked.limits(j);
                (value + 0.1 * error.unwrap_or(0.0)).clamp(low, high)
            };
            let aside = start.iter().zip(result.std_errors()).enumerate().map(aside).collect();
            let other = self.descend(&checked, &roots, aside, loss);
            let rss = other.as_ref().map_or_else(|e| e.best().map(|b| b.rss), |f| Some(f.rss()));
            if rss.is_some_and(|rss| rss < (1.0 - 1e-6) * result.rss()) {
                result = finite(other?, &result)?;
            }
        }
        result.fit.search = search.unwrap_or(result.fit.search);
        Ok(result)
    }

    /// No shifts, but for a slight one where the model has no slope or an infinite one. A point
    /// over a vertex could not otherwise leave it for a flank.
    fn first_shifts(&self, params: &[f64]) -> Result<Vec<f64>, Error> {
        let (data, predictors) = (&self.setup.kind, self.x_sigma.len());
        let x: Vec<Vec<f64>> = data.x.iter().map(|x| x.to_vec()).collect();
        let mut shifts = vec![0.0; data.y.len() * predictors];
        each_slope(data.graph(), &x, params, |k, row, slope| {
            if !slope.is_normal() && self.x_sigma[k][row] > 0.0 {
                shifts[row * predictors + k] = 1e-2;
            }
        })?;
        Ok(shifts)
    }

    /// Lets the two views take turns until they agree.
    fn descend(
        &self,
        checked: &Checked,
        roots: &[f64],
        mut params: Vec<f64>,
        mut loss: Option<Robust>,
    ) -> Result<OrthogonalFit, Error> {
        let mut shifts = self.first_shifts(&params)?;
        let mut best = BestPoint {
            names: checked.names.all(params.len()),
            params: Vec::new(),
            rss: f64::NAN,
            iterations: 0,
            evaluations: 0,
            termination: Termination::Stalled,
        };
        let (mut steps, mut last_gap) = (STEPS_IN_A_ROUND, f64::INFINITY);
        for _ in 0..ROUNDS {
            let budget = checked.settings.max_iterations.saturating_sub(best.iterations);
            let mut graph = self.graph(checked, roots, &params, &shifts, loss)?;
            let last_rss = best.rss;
            let (all, termination) =
                best.absorb(graph.max_iterations(budget.min(steps)).solve())?;
            if best.rss > 1.001 * last_rss && loss.is_none() {
                // The other view led astray. Go on without it.
                (params, best.rss, steps) = (best.params.clone(), last_rss, usize::MAX);
                continue;
            }
            let (own, rest) = all.split_at(params.len());
            (params, best.params, shifts) = (own.to_vec(), own.to_vec(), rest.to_vec());
            let is_paused = termination == Termination::IterationLimit && steps < budget;
            if !(termination.is_converged() || termination == Termination::Stalled || is_paused) {
                best.termination = termination;
                break;
            }
            let mut result = match self.confirm(roots, &params, &shifts) {
                Err(_) if is_paused => continue,
                result => result?,
            };

            let gap = disagreement(&result, &params);
            let agree = gap <= AGREEMENT[0] || (gap <= AGREEMENT[1] && gap >= last_gap);
            // The two sums differ by what better shifts would gain.
            let is_settled =
                termination.is_converged() || (best.rss - result.rss()).abs() <= 1e-9 * best.rss;
            if (agree && is_settled) || termination == Termination::SmallDecrease {
                let effort = &mut result.fit.effort;
                effort.termination = if termination.is_converged() {
                    termination
                } else {
                    Termination::RoundingLevel
                };
                (effort.iterations, effort.evaluations) =
                    (best.iterations, effort.evaluations + best.evaluations);
                return Ok(result);
            }
            (params, loss, last_gap) = (result.params().to_vec(), result.variance.loss(), gap);
        }
        Err(Error::NotConverged(Box::new(best)))
    }

    /// `roots` has the reciprocal of each y's standard deviation.
    fn graph(
        &self,
        checked: &Checked,
        roots: &[f64],
        params: &[f64],
        shifts: &[f64],
        loss: Option<Robust>,
    ) -> Result<Graph, Error> {
        let (data, predictors, count) = (&self.setup.kind, self.x_sigma.len(), params.len());
        let mut graph = Graph::with_options(checked);
        let common = graph.declare_planned(checked, &(0..count).collect::<Vec<_>>(), params);

        // The inputs are the parameters, the shifts, each x with its sigma, y and its factor.
        let mut recorded = kernel::Graph::new();
        let first = count + predictors;
        let mut leaves = recorded.record(|| {
            let shifted = |k: usize| {
                Expr::input(first + 2 * k) + Expr::input(first + 2 * k + 1) * Expr::input(count + k)
            };
            (0..count).map(Expr::input).chain((0..predictors).map(shifted)).collect()
        })?;
        let x = leaves.split_off(count);
        let (model, output) = data.graph();
        let value = recorded.inline(model, &[output], &x, &leaves)[0];
        let outputs = recorded.record(|| {
            let [y, root] = [0, 1].map(|k| Expr::input(first + 2 * predictors + k));
            [(Expr::at(value) - y) * root]
                .into_iter()
                .chain((count..first).map(Expr::input))
                .collect()
        })?;

        let stiffness = stiffness(&mut recorded, outputs[0], &outputs[1..])?;
        let widths = common.map(|_| count).into_iter().chain([predictors]).collect();
        let mut kind = ResidualKind::new(recorded, outputs, widths, 2 * predictors + 2);
        (kind.loss, kind.stiffness) = (loss, stiffness);
        let (mut blocks, mut numbers) = (Vec::new(), Vec::new());
        for (row, own) in shifts.chunks(predictors).enumerate() {
            let own = graph.declare(own, None).index;
            // A row of no weight is left out, and its block stays unused.
            if roots[row] > 0.0 {
                blocks.extend(common.into_iter().chain([own]));
                numbers
                    .extend((0..predictors).flat_map(|k| [data.x[k][row], self.x_sigma[k][row]]));
                numbers.extend([data.y[row], roots[row]]);
            }
        }
        graph.add(kind.with_instances(blocks, numbers));
        Ok(graph)
    }

    /// The ordinary fit that agrees with the problem to first order at these shifts.
    fn confirm(
        &self,
        roots: &[f64],
        params: &[f64],
        shifts: &[f64],
    ) -> Result<OrthogonalFit, Error> {
        let (data, predictors) = (&self.setup.kind, self.x_sigma.len());
        let shift = |k: usize, row: usize| self.x_sigma[k][row] * shifts[row * predictors + k];
        let x: Vec<Vec<f64>> = (0..predictors)
            .map(|k| (0..roots.len()).map(|row| data.x[k][row] + shift(k, row)).collect())
            .collect();
        let (mut y, mut spread) = (data.y.to_vec(), vec![1.0; roots.len()]);
        each_slope(data.graph(), &x, params, |k, row, slope| {
            // An exact x may lie where the model has no slope.
            if self.x_sigma[k][row] > 0.0 && roots[row] > 0.0 {
                y[row] += slope * shift(k, row);
                spread[row] += (roots[row] * slope * self.x_sigma[k][row]).powi(2);
            }
        })?;
        let weights =
            Weights::Precision(roots.iter().zip(spread).map(|(root, s)| root * root / s).collect());
        let shifted =
            ModelData { model: data.model, x: x.iter().map(Vec::as_slice).collect(), y: &y };
        let fit = self.setup.vary(shifted, Some(weights)).restart(params).solve()?;
        Ok(OrthogonalFit { fit, x })
    }
}

/// The root of r ∂²r/∂u² for each shift u, where that is positive. Without it, the shift of a point
/// above a peak overshoots from side to side, and the damping that stops it holds back all others.
fn stiffness(
    graph: &mut kernel::Graph,
    residual: NodeId,
    shifts: &[NodeId],
) -> Result<Vec<NodeId>, Error> {
    let slopes = graph.gradient(residual, shifts)?;
    let bend = |(&slope, &shift): (&NodeId, &NodeId)| Ok(graph.gradient(slope, &[shift])?[0]);
    let bends = slopes.iter().zip(shifts).map(bend).collect::<Result<Vec<_>, Error>>()?;
    let root = |bend: NodeId| {
        let curvature = Expr::at(residual) * Expr::at(bend);
        select(curvature.less_than(f64::INFINITY), curvature.max(0.0).sqrt(), 0.0)
    };
    graph.record(|| bends.into_iter().map(root).collect())
}

/// Refuses a fit that has run from a `saddle` to where its parameters no longer matter, as a line
/// does that turns vertical.
fn finite(fit: OrthogonalFit, saddle: &Fit) -> Result<OrthogonalFit, Error> {
    let has_run_off = |j: usize| {
        let way = (fit.params()[j] - saddle.params()[j]).abs();
        saddle.std_errors()[j].is_some_and(|error| way > 1e3 * error)
            && fit.std_errors()[j].is_none_or(|error| error > way)
    };
    let Some(parameter) = (0..fit.params().len()).find(|&j| has_run_off(j)) else { return Ok(fit) };
    Err(Error::NotConverged(Box::new(BestPoint {
        names: fit.fit.names.all(fit.params().len()),
        params: fit.params().to_vec(),
        rss: fit.rss(),
        iterations: fit.iterations(),
        evaluations: fit.evaluations(),
        termination: Termination::Plateau { parameter },
    })))
}

/// The largest distance of `params` from a fit's, past their ninth digits, in standard errors.
fn disagreement(fit: &Fit, params: &[f64]) -> f64 {
    let distance = |((&own, &other), error): ((&f64, &f64), &Option<f64>)| {
        ((own - other).abs() - 1e-9 * own.abs()) / error.unwrap_or(f64::INFINITY)
    };
    fit.params().iter().zip(params).zip(fit.std_errors()).map(distance).fold(0.0, f64::max)
}

impl BestPoint {
    /// Counts a descent in, and gives all of its parameters and how it ended.
    fn absorb(
        &mut self,
        result: Result<Solution, Error>,
    ) -> Result<(Vec<f64>, Termination), Error> {
        let (params, rss, iterations, evaluations, termination) = match result {
            Ok(s) => {
                (s.params().to_vec(), s.rss(), s.iterations(), s.evaluations(), s.termination())
            }
            Err(Error::NotConverged(b)) => {
                (b.params, b.rss, b.iterations, b.evaluations, b.termination)
            }
            Err(Error::NotFiniteInstance { blocks, derivative, .. }) => {
                // The rows' blocks follow that of the parameters, if there are any.
                let row = blocks[blocks.len() - 1] + 1 - blocks.len();
                return Err(Error::NotFiniteAtStart {
                    row,
                    derivative: derivative.then(|| "x".into()),
                });
            }
            Err(error) => return Err(error),
        };
        self.rss = rss;
        self.iterations += iterations;
        self.evaluations += evaluations;
        Ok((params, termination))
    }
}

/// Visits `(predictor, row, slope)` for the derivatives of a model by its predictors.
fn each_slope(
    (model, output): (&kernel::Graph, NodeId),
    x: &[Vec<f64>],
    params: &[f64],
    mut visit: impl FnMut(usize, usize, f64),
) -> Result<(), Error> {
    let mut graph = model.clone();
    let inputs: Vec<NodeId> = (0..x.len() as u32).map(|k| graph.add(Node::Input(k))).collect();
    let slopes = graph.gradient(output, &inputs)?;
    let program = Program::compile(&graph, x.len(), &slopes);
    let (mut uniforms, mut block) = (Uniforms::new(), Block::new());
    program.prepare(params, &mut uniforms);
    let (rows, step) = (x[0].len(), Block::best_rows(program.registers()));
    for start in (0..rows).step_by(step) {
        let range = start..rows.min(start + step);
        block.reshape(range.len(), program.registers());
        (0..x.len()).for_each(|k| block.load(program.input_column(k), &x[k][range.clone()]));
        program.run(&uniforms, &mut block);
        for k in 0..x.len() {
            range.clone().zip(block.column(k)).for_each(|(row, &slope)| visit(k, row, slope));
        }
    }
    Ok(())
}
