//! A checked fit of one curve, function or design matrix, with its rows at hand or in chunks.

mod definition;
mod explain;
mod head_start;
mod observe;
mod search;

pub(crate) use definition::{Columns, Curve, Data, Definition};
pub(crate) use observe::observe_response;

use super::{Descended, Formulation, Lead};
use crate::certify::Verdict;
use crate::descent::{DenseDescent, DenseSolver};
use crate::error::{Error, Termination};
use crate::linalg::Short;
use crate::minimize::{Budget, Iteration, Settings};
use crate::noise::{Influence, LossGroup, LossOption, Observations, Robust, Stage, Weights};
use crate::parameters::{Names, ParameterSpace};
use crate::reduce::dense::Curvature;
use crate::reduce::remote::{Answer, Point, Question, RemoteReducer, mismatch};
use crate::reduce::{InMemory, Reducer};
use crate::residuals::{Detail, Evaluator, Stored};
use crate::search::Ranges;
use crate::statistics::Basis;

/// The parameters, as the user's options describe them.
#[derive(Clone)]
pub(crate) struct Parameters {
    pub names: Names,
    pub space: ParameterSpace,
    pub ranges: Ranges,
}

pub(crate) struct DenseFit<'a> {
    definition: &'a dyn Definition,
    pub data: Data<'a>,
    pub parameters: Parameters,
    /// For each free parameter, whether it is one of those that enter linearly.
    pub linear: Short<bool>,
    /// The rows at hand and their weights: all, or the sample of remote data.
    pub evaluator: Box<dyn Evaluator + 'a>,
    pub weights: &'a Weights<'a>,
    losses: [LossGroup; 1],
    observations: Observations,
}

impl<'a> DenseFit<'a> {
    /// Checks the shapes. The rows are checked by [`observe`](Self::observe).
    #[inline]
    pub(crate) fn new(
        definition: &'a dyn Definition,
        data: Data<'a>,
        parameters: Parameters,
        weights: &'a Weights<'a>,
        loss: Option<LossOption>,
    ) -> Self {
        Self {
            definition,
            data,
            linear: definition.linear(&parameters.space),
            parameters,
            evaluator: definition.evaluator(),
            weights: data.remote.map_or(weights, |remote| remote.weights()),
            losses: [LossGroup { option: loss, count: 0, width: 1 }],
            observations: Observations::default(),
        }
    }

    /// The same rows, with other parameters free or another loss.
    pub(crate) fn vary(&self, space: ParameterSpace, loss: Option<LossOption>) -> Self {
        let parameters = Parameters { space, ..self.parameters.clone() };
        let losses = [LossGroup { option: loss, ..self.losses[0] }];
        Self {
            losses,
            observations: self.observations,
            ..Self::new(self.definition, self.data, parameters, self.weights, loss)
        }
    }

    /// Gives a fixed parameter another value.
    pub(crate) fn refix(&mut self, parameter: usize, value: f64) {
        self.parameters.space.values[parameter] = value;
    }

    /// Runs the solver with passes over the whole data, wherever they are. Fails if the passes show
    /// a mistake that no other step can mend.
    #[inline]
    fn on_all_rows<R>(
        &mut self,
        stage: Stage,
        run: impl FnOnce(DenseSolver, &mut dyn Reducer) -> R,
    ) -> Result<R, Error> {
        let (space, loss, mut fault) = (&self.parameters.space, self.loss(stage), None);
        let solver = DenseSolver {
            space,
            linear: &self.linear,
            response_norm: self.observations.response_norm(),
        };
        let result = {
            let reducer: &mut dyn Reducer = match self.data.remote {
                Some(remote) => &mut RemoteReducer { remote, space, loss, fault: &mut fault },
                None => &mut InMemory::new(&mut *self.evaluator, space, self.weights, loss),
            };
            run(solver, reducer)
        };
        fault.or_else(|| self.evaluator.take_fault()).map_or(Ok(result), Err)
    }

    #[inline]
    pub(crate) fn loss(&self, stage: Stage) -> Option<Robust> {
        stage.loss(self.losses[0].option)
    }

    /// The rows at hand, before they are weighted.
    pub(crate) fn rows_at(&mut self, params: &[f64], detail: Detail) -> Result<Stored, Error> {
        self.evaluator.at(&self.parameters.space, params, detail).map(Stored::collect)
    }

    /// The weighted residuals of the rows at hand that count.
    pub(crate) fn residuals_at(&mut self, params: &[f64]) -> Result<Vec<f64>, Error> {
        let rows = self.rows_at(params, Detail::Values)?;
        let (mut residuals, mut rows) = (self.weights.applied_to(rows).into_entries(), 0..);
        residuals.retain(|_| rows.next().is_some_and(|row| self.weights.counts(row)));
        Ok(residuals)
    }

    /// The one-step solve, and a descent from there if that breaks a bound.
    fn solve_linear(
        &mut self,
        settings: Settings,
        budget: &mut Budget,
    ) -> Descended<Box<Curvature>> {
        let Some(mut solved) = self.on_all_rows(Stage::default(), |solver, reducer| {
            solver.solve_linear(reducer, budget)
        })?
        else {
            return Ok(None);
        };
        let space = &self.parameters.space;
        if space.free.iter().any(|&j| !space.admits(j, solved.params[j])) {
            space.free.iter().for_each(|&j| {
                solved.params[j] = solved.params[j].clamp(space.lower[j], space.upper[j])
            });
            let bounded = self.descend(&solved.params, Stage::default(), settings, budget)?;
            return Ok(bounded.map(|descent| descent.after(1)));
        }
        if budget.is_observed() {
            _ = budget.show(&Iteration {
                iterations: 1,
                evaluations: budget.evaluations,
                params: &solved.params,
                cost: solved.cost,
            });
        }
        Ok(Some(solved))
    }
}

impl Formulation for DenseFit<'_> {
    type Curvature = Box<Curvature>;

    #[inline]
    fn space(&self) -> &ParameterSpace {
        &self.parameters.space
    }

    #[inline]
    fn names(&self) -> &Names {
        &self.parameters.names
    }

    #[inline]
    fn observations(&self) -> Observations {
        self.observations
    }

    #[inline]
    fn loss_groups(&self) -> &[LossGroup] {
        &self.losses
    }

    #[inline]
    fn start(&self) -> Short<f64> {
        self.space().start(&self.linear)
    }

    #[inline]
    fn lacks_start(&self) -> bool {
        self.space().nonlinear(&self.linear).any(|j| self.space().values[j].is_nan())
    }

    #[inline]
    fn descend(
        &mut self,
        start: &[f64],
        stage: Stage,
        settings: Settings,
        budget: &mut Budget,
    ) -> Descended<Self::Curvature> {
        self.on_all_rows(stage, |solver, reducer| solver.descend(reducer, start, settings, budget))
    }

    #[inline]
    fn descend_from_start(
        &mut self,
        start: &[f64],
        settings: Settings,
        budget: &mut Budget,
    ) -> Descended<Self::Curvature> {
        if !self.linear.contains(&false) && settings.max_iterations > 0 {
            return self.solve_linear(settings, budget);
        }
        if let Some(head) = self.head_start(start, settings, budget)
            && let Some(rest) = self.descend(&head.params, Stage::default(), settings, budget)?
        {
            return Ok(Some(rest.after(head.iterations)));
        }
        self.descend(start, Stage::default(), settings, budget)
    }

    #[inline]
    fn twin_like_start(
        &mut self,
        minimum: &DenseDescent,
        budget: &mut Budget,
    ) -> Option<Short<f64>> {
        self.undo_jump(minimum, budget)
    }

    fn explain(&mut self, params: &[f64]) -> Error {
        self.blame(params)
    }

    #[inline]
    fn audit(&mut self, result: &DenseDescent) -> Result<(), Error> {
        // Differences say nothing across a kink, nor where the descent has lost its way.
        let is_smooth =
            result.verdict.is_minimum() && result.verdict.termination() != Termination::Singular;
        match is_smooth {
            true => self.definition.check_jacobian(self.space(), &result.params),
            false => self.definition.check_jacobian(self.space(), &self.start()),
        }
    }

    fn evaluate(&mut self, params: &[f64], stage: Stage) -> Result<(f64, Self::Curvature), Error> {
        self.on_all_rows(stage, |solver, reducer| solver.evaluate(reducer, params))?
            .ok_or_else(|| self.blame(params))
    }

    /// Of remote data these are the sample's. A linear problem keeps none, so y's spread stands in.
    fn visit_norms(
        &mut self,
        params: &[f64],
        visit: &mut dyn FnMut(LossGroup, &[f64]),
    ) -> Result<(), Error> {
        match self.data.remote.is_some() && self.data.curve.is_none() {
            true => visit(self.losses[0], self.observations.total().map(f64::sqrt).as_slice()),
            false => visit(
                self.losses[0],
                &self.residuals_at(params)?.into_iter().map(f64::abs).collect::<Vec<_>>(),
            ),
        }
        Ok(())
    }

    fn influence(&mut self, params: &[f64], stage: Stage) -> Result<Influence, Error> {
        let Some(remote) = self.data.remote else {
            return self.influence_at_hand(params, self.loss(stage));
        };
        match remote.ask(Question::Influence {
            at: Point::new(self.space(), params),
            loss: self.loss(stage),
        })? {
            Answer::Influence(influence) => Ok(influence),
            _ => Err(mismatch()),
        }
    }

    #[inline]
    fn basis(&mut self, mut curvature: Self::Curvature, _: &[f64], verdict: &Verdict) -> Basis {
        verdict.idle().iter().for_each(|&variable| curvature.norms[variable] = 0.0);
        curvature.resolution = curvature.resolution.max(verdict.resolution());
        Basis::Dense(curvature)
    }

    fn is_regular(&self, curvature: &Self::Curvature) -> bool {
        curvature.is_regular()
    }

    #[inline]
    fn can_search(&self) -> bool {
        let space = self.space();
        let is_boxed = |j: usize| (space.upper[j] - space.lower[j]).is_finite();
        self.linear.contains(&false)
            && (self.invites_search() || space.nonlinear(&self.linear).any(is_boxed))
    }

    #[inline]
    fn is_suspect(&mut self, minimum: &DenseDescent, stage: Stage) -> bool {
        let is_regular =
            matches!(minimum.verdict, Verdict::Minimum(_)) && minimum.curvature.is_regular();
        (self.invites_search() && !is_regular)
            || self.misses_signal(&minimum.params, minimum.cost, stage)
    }

    fn noise_of_response(&self) -> Option<f64> {
        self.noise_of_neighbours()
    }

    fn search(
        &mut self,
        known: Option<&DenseDescent>,
        stage: Stage,
        budget: &mut Budget,
    ) -> Result<Vec<Lead>, Error> {
        self.explore(known.map(|known| &known.params[..]), stage, budget)
    }
}

impl DenseFit<'_> {
    pub(crate) fn influence_at_hand(
        &mut self,
        params: &[f64],
        loss: Option<Robust>,
    ) -> Result<Influence, Error> {
        let (mut influence, mut sizes) = (Influence::default(), self.residuals_at(params)?);
        sizes.iter_mut().for_each(|size| *size = size.abs());
        influence.add(loss, 1, &sizes);
        Ok(influence)
    }
}
