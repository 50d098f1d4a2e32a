//! Runs the solver's loop on a graph, and judges how it ended.
//!
//! A dense fit settles a doubtful end by probing single parameters. Here that would cost a descent
//! for each, so cheaper evidence stands in.

use std::cell::RefCell;
use std::ops::ControlFlow;

use super::Graph;
use super::objective::SparseObjective;
use super::variables::Variables;
use crate::error::{Error, Termination};
use crate::local::sparse::NormalEquations;
use crate::solver::{Bounds, Iteration, Observer, Settings, Solver};
use crate::statistics::Effort;

pub(super) struct Descent {
    pub params: Vec<f64>,
    pub rss: f64,
    pub initial_rss: f64,
    pub effort: Effort,
    /// For each variable, whether it is on a bound.
    pub held: Vec<bool>,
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
        let latest = RefCell::new(Vec::new());
        let shown = observer.is_some().then_some(&latest);
        let (mut costs, mut has_settled) = (Vec::new(), false);
        let mut watch = |step: &Iteration| {
            if let Some(observe) = &mut observer {
                observe(&Iteration { params: &latest.borrow(), ..*step })?;
            }
            costs.push(step.cost);
            has_settled = self.may_drift && is_settled(&costs);
            if has_settled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let objective = SparseObjective::new(variables, &self.start, equations, shown);
        let mut solver = Solver::new(objective, settings, Bounds::new(&lower, &upper), &[]);
        let Some(ending) = solver.minimize(&variables.tally(&self.start), Some(&mut watch)) else {
            return Err(self.explain(&solver.objective.into_equations(), &kinds));
        };

        let Solver { objective, current, iterations, evaluations, .. } = solver;
        let end = current.local;
        let termination = {
            let mut equations = objective.equations_at(&end);
            match ending {
                Termination::Cancelled if has_settled => Termination::Settled,
                // The loop judges rounding by the parameters, which says too little near zero.
                Termination::Stalled if equations.is_rounding_error(&end.params, end.rss) => {
                    Termination::RoundingLevel
                }
                ending => ending,
            }
        };
        let runaway = objective.runaway(&end).filter(|_| termination.is_converged());
        let termination =
            runaway.map_or(termination, |parameter| Termination::Plateau { parameter });
        let is_held = |i: usize| current.params[i] == lower[i] || current.params[i] == upper[i];
        Ok(Descent {
            params: end.params,
            rss: end.rss,
            initial_rss: objective.initial_rss,
            effort: Effort { termination, iterations, evaluations },
            held: (0..variables.count()).map(|i| !lower.is_empty() && is_held(i)).collect(),
            equations: objective.into_equations(),
        })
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

/// Real scenes have points that recede for ever, while S and all else have long converged.
fn is_settled(costs: &[f64]) -> bool {
    matches!(costs.last_chunk::<11>(), Some([first, .., last]) if (first - last).abs() <= 1e-9 * last)
}
