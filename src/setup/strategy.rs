//! Decides between the one-step solve, a descent from the start, and the search.

use super::job::Job;
use super::options::SearchMode;
use crate::error::{Error, Termination};
use crate::local::{Detail, Robust, Short, Weights};
use crate::search::{self, Explorer, Guide, Landscape, Sample, Structure};
use crate::solver::{Descent, Iteration, Method, Task};
use crate::statistics::Search;

/// The most rows that a search looks at.
const SAMPLE_ROWS: usize = 2048;

/// The 95% point of chi-square with one degree of freedom.
const SIGNIFICANT: f64 = 3.84;

impl Job<'_, '_> {
    /// The final descent, what the search did, and the loss that was minimised.
    #[inline]
    pub(super) fn minimize(&mut self) -> Result<(Descent, Search, Option<Robust>), Error> {
        match self.options.loss {
            Some(loss) => self.minimize_robustly(loss),
            None => self.least_squares().map(|(descent, search)| (descent, search, None)),
        }
    }

    #[inline]
    pub(super) fn least_squares(&mut self) -> Result<(Descent, Search), Error> {
        if !self.linear.contains(&false) {
            return Ok((self.solve_linear()?, Search::NotRun));
        }
        if self.lacks_start() && self.can_search() {
            return Ok((self.search(None, None)?, Search::FoundStart));
        }
        let start = self.start();
        let continued = self
            .head_start(&start)
            .and_then(|head| Some(self.descend(&head.params, None)?.after(head.iterations)));
        let own = match continued.or_else(|| self.descend(&start, None)) {
            Some(descent) => Some(self.like_start(descent)),
            None => match self.explain(&start) {
                Error::OutOfRange if self.can_search() => None,
                error => return Err(error),
            },
        };
        match own {
            Some(own) => self.reconsider(own, None),
            None => Ok((self.search(None, None)?, Search::Rescued)),
        }
    }

    fn solve_linear(&mut self) -> Result<Descent, Error> {
        let solved = self.on_all_rows(None, |task, passes, _| task.solve_linear(passes));
        let Some(mut descent) = solved else {
            return Err(self.explain(&self.start()));
        };
        self.evaluations += descent.evaluations;
        let plan = &self.plan;
        if plan.free.iter().any(|&j| !plan.admits(j, descent.params[j])) {
            plan.free.iter().for_each(|&j| {
                descent.params[j] = descent.params[j].clamp(plan.lower[j], plan.upper[j])
            });
            descent = self.descend(&descent.params, None).ok_or(Error::OutOfRange)?;
            descent.iterations += 1;
        } else if let Some(observe) = &mut self.observer {
            let Descent { iterations, evaluations, cost, .. } = descent;
            if observe(&Iteration { iterations, evaluations, params: &descent.params, cost })
                .is_break()
            {
                descent.termination = Termination::Cancelled;
            }
        }
        Ok(descent)
    }

    fn nonlinear(&self) -> impl Iterator<Item = usize> {
        self.plan.free.iter().zip(&self.linear).filter(|(_, linear)| !**linear).map(|(&j, _)| j)
    }

    /// For each parameter, whether it is free and nonlinear.
    fn searched(&self) -> Vec<bool> {
        let mut searched = vec![false; self.plan.values.len()];
        self.nonlinear().for_each(|j| searched[j] = true);
        searched
    }

    #[inline]
    pub(super) fn lacks_start(&self) -> bool {
        self.nonlinear().any(|j| self.plan.values[j].is_nan())
    }

    #[inline]
    pub(super) fn can_search(&self) -> bool {
        let is_boxed = |j: usize| (self.plan.upper[j] - self.plan.lower[j]).is_finite();
        let has_scales = self.shape.curve.is_some()
            || !self.ranges.0.is_empty()
            || self.nonlinear().any(is_boxed);
        self.options.search != SearchMode::Never && has_scales && self.linear.contains(&false)
    }

    /// Undoes a jump to a mirror image or an exchange of two terms, which solving for the linear
    /// parameters makes easy.
    #[inline]
    fn like_start(&mut self, descent: Descent) -> Descent {
        let eliminates =
            self.linear.contains(&true) && self.settings.method != Method::PureGaussNewton;
        let nonlinear: Short<usize> = self.nonlinear().collect();
        if eliminates
            && descent.termination.is_converged()
            && search::may_have_jumped(&self.plan.values, &descent.params, &nonlinear)
        {
            return self.undo_jump(descent);
        }
        descent
    }

    #[inline(never)]
    fn undo_jump(&mut self, descent: Descent) -> Descent {
        let graph = self.shape.curve.map(|curve| curve.graph());
        let terms =
            graph.map_or(Vec::new(), |(graph, output)| graph.companions(output, &self.searched()));
        let task = Task { plan: &self.plan, linear: &self.linear, settings: self.settings };
        let mut landscape = Landscape::new(&mut *self.source, self.weights, None, task);
        let twin =
            search::twin_like_start(&mut landscape, &descent, &terms, self.shape.remote.is_some());
        self.evaluations += landscape.evaluations;
        match twin.and_then(|twin| self.descend(&twin, None)) {
            Some(twin) if twin.termination.is_converged() => {
                Descent { iterations: descent.iterations, ..twin }
            }
            _ => descent,
        }
    }

    /// Searches if that is asked for or if the start's own minimum is suspect.
    #[inline]
    pub(super) fn reconsider(
        &mut self,
        own: Descent,
        loss: Option<Robust>,
    ) -> Result<(Descent, Search), Error> {
        let is_forced = self.options.search == SearchMode::Always;
        if is_forced && !self.can_search() && self.linear.contains(&false) {
            return Err(Error::option(
                "search",
                "a `Problem` needs a `search_range`, or two bounds, for the parameters to search",
            ));
        }
        let was_stopped = match own.termination {
            Termination::Cancelled | Termination::TimeLimit => true,
            Termination::IterationLimit => self.options.max_iterations.is_some(),
            // Whoever asks for the textbook's method wants to see it fail.
            _ => self.settings.method == Method::PureGaussNewton && !is_forced,
        };
        if was_stopped
            || self.fault.is_some()
            || !self.can_search()
            || !(is_forced || self.is_suspect(&own, loss))
        {
            return Ok((own, Search::NotRun));
        }
        let Ok(found) = self.search(Some(&own.params), loss) else {
            return Ok((own, Search::KeptStart));
        };
        let start_cost = own.cost;
        Ok(match (own.termination.is_converged(), found.termination.is_converged()) {
            _ if matches!(found.termination, Termination::Cancelled) => (found, Search::KeptStart),
            (true, true) if self.is_significantly_lower(&found, &own) => {
                (found, Search::FoundLower { start_cost })
            }
            (false, true) if !self.is_significantly_lower(&own, &found) => (found, Search::Rescued),
            (false, false) if found.cost < own.cost => (found, Search::Rescued),
            _ => (own, Search::KeptStart),
        })
    }

    /// The likelihood-ratio test, with the noise taken from the lower fit.
    fn is_significantly_lower(&self, lower: &Descent, higher: &Descent) -> bool {
        let dof = self.observations.rows.saturating_sub(self.plan.free.len()) as f64;
        let is_real = higher.cost > 1e-22 * self.observations.total.unwrap_or(0.0);
        is_real && higher.cost - lower.cost > lower.cost * (SIGNIFICANT / dof).min(1.0)
    }

    #[inline]
    fn is_suspect(&mut self, own: &Descent, loss: Option<Robust>) -> bool {
        let count = self.plan.free.len();
        let is_deficient = || own.curvature.factorize(&Vec::from_iter(0..count)).rank() < count;
        let is_regular = own.curvature.is_surely_regular() || !is_deficient();
        if !(own.termination.is_converged() && is_regular) {
            return true;
        }
        let (Some(curve), Some(total)) = (self.shape.curve, self.observations.total) else {
            return false;
        };
        if own.cost <= 1e-22 * total {
            return false;
        }
        // A model that explains no more than it could of pure noise has missed the signal.
        let variance = own.cost / self.observations.rows.saturating_sub(count).max(1) as f64;
        if total - own.cost < (10.0 + 4.0 * count as f64) * variance {
            return true;
        }
        let weights = self.weights;
        let clip = loss.map(|robust| robust.scale);
        if let Weights::Correlated(_) = weights {
            let whitened = self.rows_at(&own.params, Detail::Values);
            return !whitened.is_ok_and(|rows| {
                search::is_noise(&rows, &Weights::Equal, &curve.predictors(), clip)
            });
        }
        let residuals = self.source.at(&self.plan, &own.params, Detail::Values);
        !residuals.is_ok_and(|rows| search::is_noise(rows, weights, &curve.predictors(), clip))
    }

    /// Searches a sample of the rows, and descends on all of them from the best that it finds.
    #[inline(never)]
    pub(super) fn search(
        &mut self,
        known: Option<&[f64]>,
        loss: Option<Robust>,
    ) -> Result<Descent, Error> {
        let (candidates, undefined) = self.explore(known, loss);
        let mut best: Option<Descent> = None;
        let mut previous_cost = 0.0;
        for candidate in &candidates {
            // The sample's order is kept unless it was a close call between different minima.
            let is_close =
                candidate.cost < 1.1 * candidates[0].cost && self.observations.rows > SAMPLE_ROWS;
            let is_new = candidate.cost - previous_cost > 1e-6 * candidate.cost;
            previous_cost = candidate.cost;
            match best.as_ref().map(|best| best.termination) {
                Some(Termination::Cancelled | Termination::TimeLimit) => break,
                Some(end) if end.is_converged() && !(is_close && is_new) => continue,
                Some(_) if !candidate.termination.is_converged() => continue,
                _ => {}
            }
            let Some(descent) = self.descend(&candidate.params, loss) else { continue };
            let descent = descent.after(candidate.iterations);
            let is_better = best.as_ref().is_none_or(|best| {
                match (best.termination.is_converged(), descent.termination.is_converged()) {
                    (false, true) => !self.is_significantly_lower(best, &descent),
                    (true, false) => self.is_significantly_lower(&descent, best),
                    _ => descent.cost < (1.0 - 1e-9) * best.cost,
                }
            });
            if is_better {
                best = Some(descent);
            }
        }
        best.ok_or_else(|| {
            match self.explain(candidates.first().map_or(&undefined, |first| &first.params)) {
                Error::NotFiniteAtStart { row, .. } => Error::NoFiniteStart { row },
                error => error,
            }
        })
    }

    /// The search's best minima, and a point at which the cost is undefined, if it found none.
    fn explore(
        &mut self,
        known: Option<&[f64]>,
        loss: Option<Robust>,
    ) -> (Vec<Descent>, Short<f64>) {
        let task = Task { plan: &self.plan, linear: &self.linear, settings: self.settings };
        let (fallback, mut evaluations) = (self.start(), 0);
        let searched = self.searched();
        let mut run = |mut landscape: Landscape, guide: &mut dyn Guide| {
            let mut explorer = Explorer::new(&mut landscape, guide, &self.ranges);
            let found = (explorer.explore(known), explorer.undefined);
            evaluations = landscape.evaluations;
            found
        };
        let (candidates, undefined) = match self.shape.curve.zip(self.shape.response) {
            Some((curve, y)) => {
                let sample = Sample::new(&curve.predictors(), y, self.weights, SAMPLE_ROWS, 1);
                let x: Vec<&[f64]> = sample.predictors.iter().map(Vec::as_slice).collect();
                let (graph, output) = curve.graph();
                let source = &mut *curve.source_on(&x, &sample.response);
                run(
                    Landscape::new(source, &sample.weights, loss, task),
                    &mut Structure::new(graph, output, &sample, searched),
                )
            }
            None => run(Landscape::new(&mut *self.source, self.weights, loss, task), &mut ()),
        };
        self.evaluations += evaluations;
        (candidates, if undefined.is_empty() { fallback } else { undefined })
    }
}
