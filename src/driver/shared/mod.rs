//! A checked fit of several data sets with parameters in common.

mod search;

use std::sync::Arc;

use super::dense::DenseFit;
use super::{Descended, Formulation, Lead, SearchMode};
use crate::certify::Verdict;
use crate::descent::{self, Descent};
use crate::error::Error;
use crate::linalg::Short;
use crate::minimize::{Bounds, Budget, Minimizer, Point, Settings, TrustRegion};
use crate::noise::{LossGroup, Observations, ResponseMoments, Stage};
use crate::parameters::{Constraint, Names, ParameterSpace, Status};
use crate::reduce::shared::{ArrowQr, Layout, SetLayout, Shared, SharedModel};
use crate::reduce::{Accumulator, InMemory, LocalModel, Objective, Reducer, System};
use crate::residuals::{Detail, ROUNDING_RESOLUTION};
use crate::statistics::{Basis, SharedCovariance};

pub(crate) struct DataSet<'a> {
    pub fit: DenseFit<'a>,
    pub search: SearchMode,
    /// The shared parameters, by their indices in its model.
    pub shared: Vec<usize>,
}

/// The shared parameters come first, and then each set's own.
pub(crate) struct SharedSets<'a> {
    sets: Vec<DataSet<'a>>,
    /// For each set, where each parameter of its model is among all.
    pub places: Vec<Vec<usize>>,
    space: ParameterSpace,
    names: Names,
    linear: Vec<bool>,
    layout: Arc<Layout>,
    losses: Vec<LossGroup>,
    observations: Observations,
}

pub(crate) fn in_set(set: usize) -> impl Fn(Error) -> Error {
    move |error| Error::InSet { set, error: Box::new(error) }
}

/// The bounds of each shared parameter that all sets admit, and the first start that any gives.
fn common_constraints(sets: &[DataSet]) -> Result<Vec<[Constraint; 2]>, Error> {
    let of = |(k, &j): (usize, &usize)| {
        let spaces = || sets.iter().map(move |set| (set.fit.space(), set.shared[k]));
        let limits = spaces()
            .map(|(space, j)| space.limits(j))
            .reduce(|[a, b], [c, d]| [a.max(c), b.min(d)]);
        let Some(limits @ [low, high]) = limits.filter(|[low, high]| low <= high) else {
            let reason = "it is shared, but no value suits all data sets' bounds and fixed values";
            return Err(sets[0].fit.names().invalid(j, reason));
        };
        let (start, bounds) = (
            spaces().map(|(space, j)| space.values[j]).find(|start| !start.is_nan()),
            Constraint::Bounds(limits),
        );
        Ok([start.map_or(bounds, |start| Constraint::Start(start.clamp(low, high))), bounds])
    };
    sets[0].shared.iter().enumerate().map(of).collect()
}

impl<'a> SharedSets<'a> {
    /// There is at least one set.
    pub(crate) fn new(mut sets: Vec<DataSet<'a>>) -> Result<Self, Error> {
        let common = common_constraints(&sets)?;
        let mut names: Vec<String> =
            sets[0].shared.iter().map(|&j| sets[0].fit.names().get(j).into()).collect();
        let mut places = Vec::new();
        for (index, DataSet { fit, shared, .. }) in sets.iter_mut().enumerate() {
            let constraints = shared
                .iter()
                .zip(&common)
                .flat_map(|(&j, both)| both.map(|constraint| (j, constraint)));
            let mut space = fit.space().clone();
            space
                .constrain(&constraints.collect::<Vec<_>>())
                .map_err(|(j, reason)| in_set(index)(fit.names().invalid(j, reason)))?;
            *fit = fit.vary(space, fit.loss_groups()[0].option);
            let mut place = |j: usize| {
                shared.iter().position(|&other| other == j).unwrap_or_else(|| {
                    names.push(format!("{}[{index}]", fit.names().get(j)));
                    names.len() - 1
                })
            };
            places.push(Vec::from_iter((0..fit.space().values.len()).map(&mut place)));
        }

        // A shared parameter is linear only if it is so in every set.
        let (mut space, mut is_linear) =
            (ParameterSpace::new(names.len()), vec![None; names.len()]);
        for (DataSet { fit, .. }, places) in sets.iter().zip(&places) {
            let own = fit.space();
            for (j, &place) in places.iter().enumerate() {
                (space.values[place], space.lower[place], space.upper[place]) =
                    (own.values[j], own.lower[j], own.upper[j]);
            }
            for (&j, &linear) in own.free.iter().zip(&fit.linear) {
                *is_linear[places[j]].get_or_insert(true) &= linear;
            }
        }
        space.free.retain(|place| is_linear[*place].is_some());

        let mut layout = Layout {
            shared: space.free.partition_point(|&place| place < common.len()),
            sets: Vec::new(),
        };
        for (DataSet { fit, .. }, places) in sets.iter().zip(&places) {
            let free = &fit.space().free;
            let mut columns: Short<usize> = (0..free.len()).collect();
            columns
                .sort_by_key(|&column| (places[free[column]] < common.len(), places[free[column]]));
            let first = layout.sets.last().map_or(layout.shared, |set| set.variables.end);
            layout
                .sets
                .push(SetLayout { variables: first..first + free.len() - layout.shared, columns });
        }
        Ok(Self {
            names: Names::new(names, space.values.len())?,
            linear: is_linear.into_iter().flatten().collect(),
            layout: Arc::new(layout),
            losses: sets.iter().map(|set| set.fit.loss_groups()[0]).collect(),
            observations: pooled(&sets),
            sets,
            places,
            space,
        })
    }

    /// The parameters of one set's model.
    fn of_set(&self, set: usize, params: &[f64]) -> Short<f64> {
        self.places[set].iter().map(|&place| params[place]).collect()
    }

    fn on_all_sets<R>(
        &mut self,
        stage: Stage,
        run: impl FnOnce(Shared, &ParameterSpace, &[bool]) -> R,
    ) -> R {
        let mut reduce = |set: usize, free: &[f64], detail: Detail, sums: &mut Accumulator| {
            let fit = &mut self.sets[set].fit;
            let loss = fit.loss(stage);
            InMemory::new(&mut *fit.evaluator, &fit.parameters.space, fit.weights, loss)
                .reduce(free, detail, sums);
        };
        run(Shared::new(&self.layout, &self.space, &mut reduce), &self.space, &self.linear)
    }
}

/// Each set has its own mean, so that R² is about those.
fn pooled(sets: &[DataSet]) -> Observations {
    let mut all = Observations {
        response: Some(ResponseMoments { weight: 0.0, mean: 0.0, squares: 0.0 }),
        ..Observations::default()
    };
    sets.iter().for_each(|set| all.merge(set.fit.observations()));
    let squares = sets.iter().filter_map(|set| set.fit.observations().total()).sum();
    Observations {
        response: all.response.map(|moments| ResponseMoments { squares, ..moments }),
        ..all
    }
}

impl Formulation for SharedSets<'_> {
    type Curvature = SharedModel;

    fn space(&self) -> &ParameterSpace {
        &self.space
    }

    fn names(&self) -> &Names {
        &self.names
    }

    fn observations(&self) -> Observations {
        self.observations
    }

    fn loss_groups(&self) -> &[LossGroup] {
        &self.losses
    }

    fn own_parameters(&self, set: usize) -> usize {
        let DataSet { fit, shared, .. } = &self.sets[set];
        fit.space().free.iter().filter(|j| !shared.contains(j)).count()
    }

    fn start(&self) -> Short<f64> {
        self.space.start(&self.linear)
    }

    fn lacks_start(&self) -> bool {
        self.space.nonlinear(&self.linear).any(|j| self.space.values[j].is_nan())
    }

    fn descend(
        &mut self,
        start: &[f64],
        stage: Stage,
        settings: Settings,
        budget: &mut Budget,
    ) -> Descended<SharedModel> {
        let response_norm = self.observations.response_norm();
        Ok(self.on_all_sets(stage, |objective, space, linear| {
            let limits = space.free_limits();
            let points = &mut Point::pair(&objective);
            let minimizer = &mut Minimizer::new(
                objective,
                points,
                Bounds::new(&limits),
                settings.eliminated(linear),
                budget,
            );
            descent::run::<_, TrustRegion, _>(
                minimizer,
                &space.gather(start),
                settings,
                response_norm,
                |end| end.current.local.clone(),
            )
        }))
    }

    fn explain(&mut self, params: &[f64]) -> Error {
        let sets = 0..self.sets.len();
        let blame = |set: usize| {
            let own = self.of_set(set, params);
            Some(self.sets[set].fit.explain(&own))
                .filter(|error| *error != Error::OutOfRange)
                .map(in_set(set))
        };
        sets.into_iter().find_map(blame).unwrap_or(Error::OutOfRange)
    }

    fn evaluate(&mut self, params: &[f64], stage: Stage) -> Result<(f64, SharedModel), Error> {
        let evaluated = self.on_all_sets(stage, |mut objective, space, _| {
            objective.model_at(&space.gather(params))
        });
        evaluated.ok_or_else(|| self.explain(params))
    }

    fn visit_norms(
        &mut self,
        params: &[f64],
        visit: &mut dyn FnMut(LossGroup, &[f64]),
    ) -> Result<(), Error> {
        (0..self.sets.len()).try_for_each(|set| {
            let own = self.of_set(set, params);
            self.sets[set].fit.visit_norms(&own, visit)
        })
    }

    fn basis(&mut self, model: SharedModel, params: &[f64], verdict: &Verdict) -> Basis {
        let (statuses, resolution) =
            (self.space.statuses(params), verdict.resolution().max(ROUNDING_RESOLUTION));
        let mut columns = Vec::from_iter(
            self.space.free.iter().copied().zip(model.column_norms().iter().copied()),
        );
        verdict.idle().iter().for_each(|&variable| columns[variable].1 = 0.0);
        columns
            .iter_mut()
            .filter(|(j, _)| statuses[*j] == Status::AtBound)
            .for_each(|(_, norm)| *norm = f64::INFINITY);
        let (mut factor, held) =
            (ArrowQr::default(), Vec::from_iter(columns.iter().map(|(_, norm)| !norm.is_normal())));
        factor.factorize(&self.layout, &model, System::undamped(&held), resolution);
        Basis::Given(Arc::new(SharedCovariance {
            layout: self.layout.clone(),
            factor,
            columns,
            resolution,
        }))
    }

    fn can_search(&self) -> bool {
        self.linear.contains(&false)
    }

    /// Short sets hide a poor fit, and the search's first look at a few of them is cheap.
    fn is_suspect(&mut self, _: &Descent<SharedModel>, _: Stage) -> bool {
        true
    }

    fn noise_of_response(&self) -> Option<f64> {
        let mut each: Vec<f64> = self
            .jury()
            .into_iter()
            .filter_map(|set| self.sets[set].fit.noise_of_response())
            .collect();
        each.sort_by(f64::total_cmp);
        each.get(each.len() / 2).copied()
    }

    fn search(
        &mut self,
        known: Option<&Descent<SharedModel>>,
        stage: Stage,
        budget: &mut Budget,
    ) -> Result<Vec<Lead>, Error> {
        let lead = budget.unobserved(|budget| self.explore(known, stage, budget));
        Ok(Vec::from_iter(lead.map(|params| Lead { params, iterations: 0, is_close_call: false })))
    }
}
