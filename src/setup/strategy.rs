//! Decides between the one-step solve, a descent from the start, and the search.

use super::job::Job;
use super::options::SearchMode;
use crate::error::{Error, Termination};
use crate::local::{Robust, Short};
use crate::search::{self, Landscape};
use crate::solver::{Descent, Iteration, Method, Task};
use crate::statistics::Search;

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
    fn least_squares(&mut self) -> Result<(Descent, Search), Error> {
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
            Some(own) => self.reconsider(own, None, false),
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
    pub(super) fn searched(&self) -> Vec<bool> {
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
            Some(twin)
                if twin.termination.is_converged()
                    || twin.termination == Termination::Cancelled =>
            {
                Descent { iterations: descent.iterations, ..twin }
            }
            _ => descent,
        }
    }
}
