//! Runs the solver's loop on a graph, and judges how it ended.
//!
//! A dense fit settles a doubtful end by probing single parameters. Here that would cost a descent
//! for each, so cheaper evidence stands in.

use std::cell::RefCell;
use std::ops::ControlFlow;

use super::Graph;
use super::graph::invalid_entry;
use super::objective::{Latest, SparseObjective};
use super::settling::is_settled;
use super::variables::Variables;
use crate::error::{Error, Termination};
use crate::local::sparse::NormalEquations;
use crate::solver::{Bounds, Iteration, Observer, Settings, Solver};
use crate::statistics::Effort;

/// The most saddles that one descent is led away from.
const SADDLES: usize = 20;

pub(super) struct Descent {
    pub params: Vec<f64>,
    pub rss: f64,
    pub initial_rss: f64,
    pub effort: Effort,
    /// For each variable, whether it is on a bound.
    pub held: Vec<bool>,
    /// The variables that the residuals drive on to where they have no effect.
    pub adrift: Vec<usize>,
    /// Formed at `params`.
    pub equations: NormalEquations,
}

impl Graph {
    pub(super) fn descend(
        &self,
        variables: &Variables,
        settings: Settings,
        mut observer: Observer,
    ) -> Result<Descent, Error> {
        let (mut terms, mut kinds) = (Vec::new(), Vec::new());
        for (index, kind) in self.kinds.iter().enumerate() {
            terms.extend(kind.terms(variables)?);
            kinds.resize(terms.len(), index);
        }
        let equations = NormalEquations::new(&variables.sizes, terms, self.linear_solver)?;
        let [lower, upper] = variables.bounds(&self.bounds);

        // The loop's own vector is not the blocks' values, so a callback is shown these instead.
        let latest = RefCell::new(Latest::default());
        let slopes = |cost: f64| latest.borrow().slopes(cost, &lower, &upper);
        let bounds = Bounds::new(&lower, &upper);
        let objective = SparseObjective::new(variables, &self.start, equations, &latest);
        let mut solver = Solver::new(objective, settings, bounds, &[]);
        let mut descend_from = |solver: &mut Solver<SparseObjective>, tally: &[f64]| {
            let (mut costs, mut has_settled) = (Vec::new(), false);
            let mut watch = |step: &Iteration| {
                if let Some(observe) = &mut observer {
                    observe(&Iteration { params: &latest.borrow().params, ..*step })?;
                }
                costs.push(step.cost);
                has_settled = self.may_drift && is_settled(&costs, || slopes(step.cost));
                if has_settled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            let ending = solver.minimize(tally, Some(&mut watch))?;
            Some(if has_settled { Termination::Settled } else { ending })
        };
        let start = variables.tally(&self.start);
        let Some(mut ending) = descend_from(&mut solver, &start) else {
            return Err(self.explain(&solver.objective.into_equations(), &kinds));
        };
        let mut saddles = 0..SADDLES;
        while ending.is_converged() {
            let (end, cost) = (&solver.current.local, solver.current.cost);
            let mut suspects = vec![SparseObjective::idle(end)];
            self.check_manifolds(variables, &end.params, &suspects[0])?;
            if ending != Termination::SmallDecrease {
                suspects.push(SparseObjective::poised(end, cost, &start));
            }
            let way_down = |some: &Vec<usize>| solver.objective.way_down(end, cost, some, bounds);
            let Some(tally) = suspects.iter().find_map(way_down) else { break };
            let next = saddles.next().and_then(|_| descend_from(&mut solver, &tally));
            ending = next.unwrap_or(Termination::Stalled);
        }
        let adrift = match ending {
            Termination::Settled => slopes(solver.current.cost).adrift,
            _ => Vec::new(),
        };

        let Solver { objective, current, iterations, evaluations, .. } = solver;
        let end = current.local;
        let termination = {
            let mut equations = objective.equations_at(&end);
            match ending {
                Termination::Stalled if objective.is_root(&end) => Termination::RoundingLevel,
                // The loop judges rounding by the parameters, which says too little near zero.
                Termination::Stalled if equations.is_rounding_error(&end.params, end.rss) => {
                    Termination::RoundingLevel
                }
                ending => ending,
            }
        };
        // If all is adrift, nothing has converged.
        let lost = variables.plain().find(|&(parameter, _)| {
            adrift.len() == variables.count()
                && end.params[parameter].abs() > self.start[parameter].abs()
        });
        let runaway = objective.runaway(&end).or(lost.map(|(parameter, _)| parameter));
        let runaway = runaway.filter(|_| termination.is_converged());
        let termination =
            runaway.map_or(termination, |parameter| Termination::Plateau { parameter });
        let is_held = |i: usize| current.params[i] == lower[i] || current.params[i] == upper[i];
        Ok(Descent {
            params: end.params,
            rss: end.rss,
            initial_rss: objective.initial_rss,
            effort: Effort { termination, iterations, evaluations },
            held: (0..variables.count()).map(|i| !lower.is_empty() && is_held(i)).collect(),
            adrift,
            equations: objective.into_equations(),
        })
    }

    /// A variable may be `idle` because its manifold has no such direction here, as at the pole of
    /// a chart. Then the end is no minimum on the space that was meant.
    fn check_manifolds(
        &self,
        variables: &Variables,
        params: &[f64],
        idle: &[usize],
    ) -> Result<(), Error> {
        if idle.is_empty() {
            return Ok(());
        }
        let mut moves = vec![false; variables.count()];
        variables.each_slope(params, |_, free, slopes| {
            let own = &mut moves[variables.starts[free] as usize..];
            own.iter_mut().zip(slopes).for_each(|(moves, &slope)| *moves |= slope != 0.0);
        });
        for block in 0..self.blocks.len() {
            if let Some(k) = variables.of_block(block).position(|v| v.is_some_and(|v| !moves[v])) {
                let values = &params[variables.places[block].parameters()];
                let reason = format!(
                    "its manifold's `plus` has no slope by this number of the step at {values:?}"
                );
                return Err(invalid_entry(block, k, reason));
            }
        }
        Ok(())
    }

    /// Why nothing could be computed at the start. `kinds` has the kind of each term.
    fn explain(&self, equations: &NormalEquations, kinds: &[usize]) -> Error {
        let faults = equations.faults(&self.start);
        let Some(fault) = faults.min_by_key(|f| (f.derivative, kinds[f.term], f.row)) else {
            return Error::OutOfRange;
        };
        let (index, instance) = (kinds[fault.term], fault.row as usize);
        let blocks = self.kinds[index].instances().nth(instance).unwrap_or_default();
        Error::NotFiniteInstance {
            kind: self.kind_name(index),
            instance,
            blocks: blocks.iter().map(|&block| block as usize).collect(),
            derivative: fault.derivative,
        }
    }
}
