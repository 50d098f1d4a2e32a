//! A checked graph, as the driver sees it.

use std::sync::Arc;

use super::graph::invalid_entry;
use super::objective::GraphObjective;
use super::uncertainty::GraphCovariance;
use super::variables::Variables;
use super::{Graph, Solution, limits};
use crate::certify::Verdict;
use crate::descent::{self, Descent};
use crate::driver::{Descended, Driver, Formulation};
use crate::error::{Error, Termination};
use crate::linalg::Short;
use crate::minimize::{
    Bounds, Budget, DirectDamping, Method, Minimizer, Observer, Point, Settings, TrustRegion,
};
use crate::noise::{LossGroup, Observations, Stage};
use crate::parameters::{Constraint, Names, ParameterSpace, Status};
use crate::reduce::sparse::NormalEquations;
use crate::statistics::Basis;

/// The first damping. The depth of a point that is seen from close together is barely known, and an
/// undamped step throws it behind a camera, into a minimum of its own. In a pose graph, damping only
/// holds back the slow bends that make up most of the error.
const WITH_LANDMARKS: f64 = 1e-4;
const WITHOUT_LANDMARKS: f64 = 1e-10;
const CAUTIOUS: f64 = 1.0;

pub(super) struct GraphFit<'a> {
    graph: &'a Graph,
    space: ParameterSpace,
    names: Names,
    variables: Arc<Variables>,
    equations: NormalEquations,
    /// The kind of each term, and the loss of each kind.
    kinds: Vec<usize>,
    losses: Vec<LossGroup>,
    /// Where the equations were formed last, if they still are.
    formed: Option<(Stage, Short<f64>)>,
    initial_rss: Option<f64>,
}

impl<'a> GraphFit<'a> {
    pub(super) fn solve(graph: &'a Graph, observer: Observer) -> Result<Solution, Error> {
        let budget = &mut Budget::new(graph.controls.time_limit, observer);
        let mut this = Self::new(graph)?;
        let mut driver = Driver::new(&mut this, graph.controls, budget);
        let (winner, search) = driver.find_minimum()?;
        let adrift = match &winner.descent.verdict {
            Verdict::Degenerate(Termination::Settled, adrift) => adrift.clone(),
            _ => Vec::new(),
        };
        let fit = driver.conclude(winner, search)?;
        let (initial_rss, linear_solver) =
            (this.initial_rss.unwrap_or(f64::NAN), this.equations.solver());
        Ok(Solution {
            fit,
            graph: graph.id,
            initial_rss,
            linear_solver,
            variables: this.variables,
            adrift,
        })
    }

    fn new(graph: &'a Graph) -> Result<Self, Error> {
        graph.fault.clone().map_or(Ok(()), Err)?;
        let group = |kind: &super::ResidualKind| LossGroup {
            option: kind.loss,
            count: kind.instances().len(),
            width: kind.outputs.len(),
        };
        let losses: Vec<LossGroup> = graph.kinds.iter().map(group).collect();
        match losses.iter().map(|group| group.count * group.width).sum() {
            0 => return Err(Error::NoData),
            rows => limits::RESIDUALS.check(rows)?,
        }
        graph.controls.check()?;
        limits::PARAMETERS.check(graph.start.len())?;
        for kind in &graph.kinds {
            limits::WIDTH.check(kind.widths.iter().sum())?;
            kind.loss.map(|loss| loss.check()).transpose()?;
        }
        let fixed = graph
            .blocks
            .iter()
            .filter(|block| block.fixed)
            .flat_map(|block| block.start..block.start + block.size);
        let fixed = fixed.map(|parameter| {
            (parameter as usize, Constraint::Fix(graph.start[parameter as usize]))
        });
        let constraints: Vec<_> = graph.bounds.iter().copied().chain(fixed).collect();
        let space =
            ParameterSpace::constrained(graph.start.len(), Some(&graph.start), &constraints)
                .map_err(|(parameter, reason)| {
                    let block =
                        graph.blocks.partition_point(|block| block.start as usize <= parameter) - 1;
                    invalid_entry(block, parameter - graph.blocks[block].start as usize, reason)
                })?;

        let (variables, mut terms, mut kinds) = (Variables::new(graph), Vec::new(), Vec::new());
        for (index, kind) in graph.kinds.iter().enumerate() {
            terms.extend(kind.terms(&variables)?);
            kinds.resize(terms.len(), index);
        }
        let equations = NormalEquations::new(&variables.sizes, terms, graph.linear_solver)?;
        let (names, variables) = (Names::default(), Arc::new(variables));
        Ok(Self {
            graph,
            space,
            names,
            variables,
            equations,
            kinds,
            losses,
            formed: None,
            initial_rss: None,
        })
    }

    fn enter(&mut self, stage: Stage) {
        self.equations
            .set_losses(self.kinds.iter().map(|&kind| stage.loss(self.losses[kind].option)));
        self.equations.set_row_by_row(false);
        self.formed = None;
    }

    /// Real scenes have points that recede for ever, so a limit that leaves any block in its place
    /// is a result, with the others adrift.
    fn tolerate(&self, verdict: Verdict) -> Verdict {
        let Verdict::Limit(limit) = &verdict else { return verdict };
        let adrift: Vec<usize> = limit.leaving.iter().map(|&(variable, _)| variable).collect();
        let stays = |pair: &[u32]| {
            !(pair[0]..pair[1]).any(|variable| adrift.binary_search(&(variable as usize)).is_ok())
        };
        match limit.has_settled && self.variables.starts.windows(2).any(stays) {
            true => Verdict::Degenerate(Termination::Settled, adrift),
            false => verdict,
        }
    }
}

impl Formulation for GraphFit<'_> {
    /// The matrix is formed again, if need be, for the one result that is kept.
    type Curvature = Stage;

    fn space(&self) -> &ParameterSpace {
        &self.space
    }

    fn names(&self) -> &Names {
        &self.names
    }

    fn observations(&self) -> Observations {
        Observations {
            rows: self.losses.iter().map(|group| group.count * group.width).sum(),
            ..Observations::default()
        }
    }

    fn loss_groups(&self) -> &[LossGroup] {
        &self.losses
    }

    fn start(&self) -> Short<f64> {
        Short::from_slice(&self.graph.start)
    }

    fn descend(
        &mut self,
        start: &[f64],
        stage: Stage,
        settings: Settings,
        budget: &mut Budget,
    ) -> Descended<Stage> {
        self.enter(stage);
        let first_damping = match self.equations.has_landmarks() {
            _ if settings.is_cautious => CAUTIOUS,
            true => WITH_LANDMARKS,
            false => WITHOUT_LANDMARKS,
        };
        let settings = Settings { first_damping, may_drift: true, ..settings };
        let limits = if self.graph.bounds.is_empty() {
            Default::default()
        } else {
            self.variables.limits(&self.space)
        };
        let objective = GraphObjective::new(&self.variables, start, &mut self.equations);
        let points = &mut Point::pair(&objective);
        let minimizer = &mut Minimizer::new(objective, points, Bounds::new(&limits), &[], budget);
        let run = match settings.method {
            Method::LevenbergMarquardt => descent::run::<_, DirectDamping, _>,
            _ => descent::run::<_, TrustRegion, _>,
        };
        let form = |end: &mut Minimizer<GraphObjective>| {
            end.objective.equations_at(&end.current.local);
            stage
        };
        let descent = run(minimizer, &self.variables.tally(start), settings, None, form);
        self.initial_rss.get_or_insert(minimizer.objective.initial_rss);
        self.formed = descent.as_ref().map(|descent| (stage, descent.params.clone()));
        Ok(descent.map(|descent| Descent { verdict: self.tolerate(descent.verdict), ..descent }))
    }

    fn explain(&mut self, params: &[f64]) -> Error {
        let faults = self.equations.faults(params);
        let Some(fault) =
            faults.min_by_key(|fault| (fault.derivative, self.kinds[fault.term], fault.row))
        else {
            return Error::OutOfRange;
        };
        let (index, instance) = (self.kinds[fault.term], fault.row as usize);
        let blocks = self.graph.kinds[index].instances().nth(instance).unwrap_or_default();
        let blocks = blocks.iter().map(|&block| block as usize).collect();
        Error::NotFiniteInstance {
            kind: self.graph.kind_name(index),
            instance,
            blocks,
            derivative: fault.derivative,
        }
    }

    /// A variable may have no effect because its manifold has no such direction here, as at the pole
    /// of a chart. Then the result says nothing of the space that was meant.
    fn audit(&mut self, result: &Descent<Stage>) -> Result<(), Error> {
        let (variables, idle) = (&self.variables, result.verdict.idle());
        if idle.iter().all(|&variable| variables.parameter_of(variable).is_some()) {
            return Ok(());
        }
        let mut moves = vec![false; variables.count()];
        variables.each_slope(&result.params, |_, free, slopes| {
            let own = &mut moves[variables.starts[free] as usize..];
            own.iter_mut().zip(slopes).for_each(|(moves, &slope)| *moves |= slope != 0.0);
        });
        for (block, place) in variables.places.iter().enumerate() {
            if let Some(k) = variables.of_block(block).position(|v| v.is_some_and(|v| !moves[v])) {
                let values = &result.params[place.parameters()];
                let reason = format!(
                    "its manifold's `plus` has no slope by this number of the step at {values:?}"
                );
                return Err(invalid_entry(block, k, reason));
            }
        }
        Ok(())
    }

    fn evaluate(&mut self, params: &[f64], stage: Stage) -> Result<(f64, Stage), Error> {
        self.enter(stage);
        Ok((self.equations.cost(params).cost, stage))
    }

    fn visit_norms(
        &mut self,
        params: &[f64],
        visit: &mut dyn FnMut(LossGroup, &[f64]),
    ) -> Result<(), Error> {
        self.equations
            .visit_norms(params, &mut |term, norms| visit(self.losses[self.kinds[term]], norms));
        Ok(())
    }

    fn basis(&mut self, stage: Stage, params: &[f64], verdict: &Verdict) -> Basis {
        if self.formed.take().is_none_or(|formed| (formed.0, &formed.1[..]) != (stage, params)) {
            self.enter(stage);
            self.equations.linearize(params);
        }
        let (statuses, mut held) =
            (self.space.statuses(params), vec![false; self.variables.count()]);
        self.variables.plain().for_each(|(parameter, variable)| {
            held[variable] = statuses[parameter] != Status::Estimated
        });
        let mut idle = verdict.idle().to_vec();
        idle.sort_unstable();
        idle.iter().for_each(|&variable| held[variable] = true);
        let curvature = self.equations.take_curvature(&held);
        Basis::Given(Arc::new(GraphCovariance::new(
            self.variables.clone(),
            params.to_vec(),
            curvature,
            idle,
        )))
    }
}
