//! The search for a start of a shared fit.
//!
//! A jury of a few sets proposes values for the shared parameters, each set alone and all as one,
//! and the proposal that suits the jury best wins. An average could fall between two equal minima.
//! With the shared parameters held there, each set is then an ordinary fit.

use super::SharedSets;
use crate::descent::{DenseDescent, Descent};
use crate::driver::ranking::Ranking;
use crate::driver::{Controls, Driver, Formulation};
use crate::linalg::{Short, dot};
use crate::minimize::Budget;
use crate::noise::{LossOption, Stage, Weights};
use crate::parameters::Constraint;
use crate::reduce::shared::SharedModel;

/// The most data sets in the jury, apart from the longest.
const JURY: usize = 8;

impl SharedSets<'_> {
    pub(super) fn jury(&self) -> Vec<usize> {
        let mut jury = Vec::from_iter((0..self.sets.len()).step_by(self.sets.len().div_ceil(JURY)));
        let longest = (0..self.sets.len()).max_by_key(|&set| self.losses[set].count);
        jury.extend(longest.filter(|longest| !jury.contains(longest)));
        jury
    }

    /// A start, unless nothing suggests that it would lead lower than the `known` result.
    pub(super) fn explore(
        &mut self,
        known: Option<&Descent<SharedModel>>,
        stage: Stage,
        budget: &mut Budget,
    ) -> Option<Short<f64>> {
        let (jury, mut start) = (self.jury(), self.start());
        let count = self.sets[0].shared.len();
        let shared_of = |set: usize, params: &[f64]| {
            Vec::from_iter(self.sets[set].shared.iter().map(|&j| params[j]))
        };
        let mut proposals = vec![known.map_or(&start, |known| &known.params)[..count].to_vec()];
        for &set in &jury {
            let alone =
                self.fit_alone(set, &[], stage, budget).filter(|alone| alone.verdict.is_minimum());
            proposals.extend(alone.map(|alone| shared_of(set, &alone.params)));
        }
        let known = known.filter(|known| known.verdict.is_minimum());
        // This takes a whole search, which is wasted where the start and each set have led to minima.
        if known.is_none() || proposals.len() <= jury.len() {
            proposals.extend(
                self.fit_as_one(&jury, stage, budget).map(|params| shared_of(jury[0], &params)),
            );
        }

        let mut cost = |shared: &Vec<f64>| -> f64 {
            let of_set = |&set: &usize| {
                self.fit_alone(set, shared, stage, budget).map_or(f64::INFINITY, |fit| fit.cost)
            };
            jury.iter().map(of_set).sum()
        };
        let costs: Vec<f64> = proposals.iter().map(&mut cost).collect();
        let mut best = (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0);
        if let Some(known) = known {
            // The jury is only a part of the data, so it is bound to like its own values a little better.
            let rows: usize = jury.iter().map(|&set| self.losses[set].count).sum();
            if !(Ranking { dof: rows / count.max(1) }).is_significant(costs[best], costs[0]) {
                best = 0;
                (0..self.sets.len())
                    .find(|&set| self.may_improve_alone(set, &known.params, stage))?;
            }
        }
        start[..count].copy_from_slice(&proposals[best]);
        for set in 0..self.sets.len() {
            let fitted = self
                .fit_alone(set, &proposals[best], stage, budget)
                .into_iter()
                .flat_map(|fit| fit.params);
            self.places[set].iter().zip(fitted).for_each(|(&place, value)| start[place] = value);
        }
        Some(start)
    }

    /// Whether a set has nonlinear parameters of its own, and residuals that are plainly not noise.
    fn may_improve_alone(&mut self, set: usize, params: &[f64], stage: Stage) -> bool {
        let (own, variables) = (self.of_set(set, params), self.layout.sets[set].variables.clone());
        let fit = &mut self.sets[set].fit;
        self.linear[variables].contains(&false)
            && fit
                .residuals_at(&own)
                .is_ok_and(|residuals| fit.misses_signal(&own, dot(&residuals, &residuals), stage))
    }

    /// One set as an ordinary fit under the stage's loss, with the shared parameters held if they
    /// are given.
    fn fit_alone(
        &self,
        set: usize,
        shared: &[f64],
        stage: Stage,
        budget: &mut Budget,
    ) -> Option<DenseDescent> {
        budget.check().continue_value()?;
        let set = &self.sets[set];
        let mut space = set.fit.space().clone();
        let held = set.shared.iter().zip(shared).map(|(&j, &value)| (j, Constraint::Fix(value)));
        space.constrain(&held.collect::<Vec<_>>()).ok()?;
        if shared.is_empty() && space.free.len() > set.fit.observations().rows {
            return None;
        }
        let loss = set
            .fit
            .loss(stage)
            .map(|robust| LossOption { loss: robust.loss, scale: Some(robust.scale) });
        let controls = Controls { search: set.search, ..Controls::default() };
        let (best, _) =
            Driver::new(&mut set.fit.vary(space, loss), controls, budget).find_minimum().ok()?;
        Some(best.descent)
    }

    /// One curve through the rows of all these sets that have the first one's model. It gives a
    /// start where each set is too short to.
    fn fit_as_one(&self, sets: &[usize], stage: Stage, budget: &mut Budget) -> Option<Short<f64>> {
        let first = &self.sets[sets[0]].fit;
        let model = first.data.curve?;
        let (mut x, mut y, mut weights) =
            (vec![Vec::new(); model.predictors().len()], Vec::new(), Vec::new());
        for fit in sets.iter().map(|&set| &self.sets[set].fit) {
            let (curve, response) = fit.data.curve.zip(fit.data.response)?;
            if std::ptr::eq(curve.graph().0, model.graph().0) {
                x.iter_mut()
                    .zip(curve.predictors())
                    .for_each(|(all, own)| all.extend_from_slice(own));
                y.extend_from_slice(response);
                weights.extend((0..response.len()).map(|row| fit.weights.of_row(row)));
            }
        }
        let (x, weights) =
            (Vec::from_iter(x.iter().map(Vec::as_slice)), Weights::Precision(weights.into()));
        weights.check(y.len()).ok().filter(|&(rows, _)| rows > 0)?;
        let (minima, _) = first.explore_rows(model, (&x, &y, &weights), None, stage, budget);
        minima.into_iter().next().map(|lowest| lowest.params)
    }
}
