//! When the search runs, and when what it finds replaces the start's own minimum.

use super::job::Job;
use super::options::SearchMode;
use crate::error::{Error, Termination};
use crate::local::{Detail, Robust, Short, Weights};
use crate::search::{self, Explorer, Guide, Landscape, Sample, Structure};
use crate::solver::{Descent, Method, Task};
use crate::statistics::Search;

/// The most rows that a search looks at.
const SAMPLE_ROWS: usize = 2048;

/// The 95% point of chi-square with one degree of freedom.
const SIGNIFICANT: f64 = 3.84;

impl Job<'_, '_> {
    /// Searches if that is asked for or if the start's own minimum is suspect.
    #[inline]
    pub(super) fn reconsider(
        &mut self,
        own: Descent,
        loss: Option<Robust>,
        is_blind: bool,
    ) -> Result<(Descent, Search), Error> {
        let is_forced = is_blind || self.options.search == SearchMode::Always;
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
        if found.termination == Termination::Cancelled || self.settings.is_late() {
            let termination =
                if self.settings.is_late() { Termination::TimeLimit } else { found.termination };
            let best = if found.cost < own.cost { found } else { own };
            return Ok((Descent { termination, ..best }, Search::NotRun));
        }
        let is_lower = self.is_significantly_lower(&found, &own);
        Ok(match (own.termination.is_converged(), found.termination.is_converged()) {
            (true, true) if is_lower => (found, Search::FoundLower { start_cost: own.cost }),
            (true, false) if is_lower => (own, Search::LowerWithoutMinimum { cost: found.cost }),
            (false, _) if self.is_better(&found, &own) => (found, Search::Rescued),
            _ => (own, Search::KeptStart),
        })
    }

    /// A minimum beats what is none, unless that is significantly lower.
    fn is_better(&self, one: &Descent, other: &Descent) -> bool {
        match (one.termination.is_converged(), other.termination.is_converged()) {
            _ if one.termination == Termination::Cancelled => true,
            (true, false) => !self.is_significantly_lower(other, one),
            (false, true) => self.is_significantly_lower(one, other),
            _ => one.cost < (1.0 - 1e-9) * other.cost,
        }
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
        // A function may be dear, so bounds alone do not invite a search of one that has converged.
        let is_invited = self.shape.curve.is_some() || !self.ranges.0.is_empty();
        if !own.termination.is_converged() || (is_invited && !is_regular) {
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
        let (mut candidates, undefined) = self.explore(known, loss);
        if candidates.first().is_some_and(|first| first.termination == Termination::Cancelled) {
            return Ok(candidates.swap_remove(0));
        }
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
            if best.as_ref().is_none_or(|best| self.is_better(&descent, best)) {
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
            let found = (explorer.explore(known, self.observer.as_deref_mut()), explorer.undefined);
            evaluations = landscape.evaluations;
            found
        };
        let (candidates, undefined) = match self.shape.curve.zip(self.shape.response) {
            Some((curve, y)) => {
                let mut sample = Sample::new(&curve.predictors(), y, self.weights, SAMPLE_ROWS, 1);
                sample.thinning = sample
                    .thinning
                    .max(self.observations.rows as f64 / sample.response.len() as f64);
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
