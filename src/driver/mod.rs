//! From a checked fit to its result: the attempts in order, one ranking of what they reach, and one
//! budget for all. It is the same for every [`Formulation`].
//!
//! 1. Descend from the start, and once more, cautiously, if that gets lost.
//! 2. Under a loss, do so for each scale on the way to the loss's own (`robust`).
//! 3. If there is no start, or its minimum is suspect, do the same from each lead of the search.
//! 4. Choose among the results (`ranking`), and state the winner (`conclude`).

mod conclude;
pub(crate) mod dense;
mod formulation;
mod profile;
mod ranking;
mod robust;
#[cfg(feature = "sparse")]
pub(crate) mod shared;

use std::time::Duration;

pub(crate) use formulation::{Descended, Formulation, Lead};
pub(crate) use profile::profile_intervals;
use ranking::{Claim, Ranking, Standing};

use crate::certify::Verdict;
use crate::descent::Descent;
use crate::error::{Error, Termination};
use crate::minimize::{Budget, Method, Settings};
use crate::noise::{Purpose, Stage};
use crate::statistics::{Fit, Search};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum SearchMode {
    #[default]
    WhenNeeded,
    Always,
    Never,
}

/// The options that belong to a fit as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Controls {
    pub method: Option<Method>,
    pub search: SearchMode,
    pub max_iterations: Option<usize>,
    pub time_limit: Option<Duration>,
    pub least_decrease: Option<f64>,
    pub absolute_sigma: bool,
    /// Whether a redescending loss is minimised straight from the start, rather than after Huber's.
    /// The other way is tried if that fails.
    pub trusts_start: bool,
}

impl Controls {
    #[inline]
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.least_decrease.is_some_and(|share| !(0.0..1.0).contains(&share)) {
            return Err(Error::option("stop_at_decrease", "the share must be from 0 to below 1"));
        }
        Ok(())
    }

    #[inline]
    fn settings(&self) -> Settings {
        let default = Settings::default();
        Settings {
            method: self.method.unwrap_or_default(),
            max_iterations: self.max_iterations.unwrap_or(default.max_iterations),
            least_decrease: self.least_decrease.unwrap_or(default.least_decrease),
            is_observed: true,
            ..default
        }
    }
}

/// The end of an attempt, and the losses that it minimised.
pub(crate) struct Candidate<C> {
    pub descent: Descent<C>,
    pub stage: Stage,
}

pub(crate) struct Driver<'a, 'o, F> {
    formulation: &'a mut F,
    controls: Controls,
    budget: &'a mut Budget<'o>,
}

impl<'a, 'o, F: Formulation> Driver<'a, 'o, F> {
    #[inline]
    pub(crate) fn new(
        formulation: &'a mut F,
        controls: Controls,
        budget: &'a mut Budget<'o>,
    ) -> Self {
        Self { formulation, controls, budget }
    }

    #[inline]
    pub(crate) fn solve(mut self) -> Result<Fit, Error> {
        let (winner, search) = self.find_minimum()?;
        self.conclude(winner, search)
    }

    /// The best of all attempts, which need not be a minimum, and what the search did.
    #[inline]
    pub(crate) fn find_minimum(&mut self) -> Result<(Candidate<F::Curvature>, Search), Error> {
        let can_search = self.controls.search != SearchMode::Never && self.formulation.can_search();
        if can_search && self.formulation.lacks_start() {
            return self.search(None, Search::FoundStart);
        }
        let start = self.formulation.start();
        match self.attempt_start(&start)? {
            Some(own) if can_search && self.calls_for_search(&own) => {
                self.search(Some(own), Search::Rescued)
            }
            Some(own) => Ok((own, Search::NotRun)),
            None => match self.formulation.explain(&start) {
                Error::OutOfRange if can_search => self.search(None, Search::Rescued),
                error => Err(error),
            },
        }
    }

    #[inline]
    fn attempt_start(&mut self, start: &[f64]) -> Result<Option<Candidate<F::Curvature>>, Error> {
        if self.has_loss() {
            return self.attempt_robustly(start);
        }
        let (stage, settings) = (Stage::default(), self.controls.settings());
        let first = self.formulation.descend_from_start(start, settings, self.budget)?;
        let Some(mut descent) = self.retry_if_lost(first, start, stage)? else { return Ok(None) };
        if descent.verdict.is_minimum()
            && settings.method != Method::PureGaussNewton
            && let Some(twin) = self.formulation.twin_like_start(&descent, self.budget)
            && let Some(twin) = self.descend(&twin, stage)?.filter(|twin| twin.verdict.is_minimum())
        {
            descent = Descent { iterations: descent.iterations, ..twin };
        }
        Ok(Some(Candidate { descent, stage }))
    }

    fn attempt(&mut self, start: &[f64]) -> Result<Option<Candidate<F::Curvature>>, Error> {
        if self.has_loss() {
            return self.attempt_robustly(start);
        }
        let stage = Stage::default();
        Ok(self.descend(start, stage)?.map(|descent| Candidate { descent, stage }))
    }

    fn descend(&mut self, start: &[f64], stage: Stage) -> Descended<F::Curvature> {
        let first =
            self.formulation.descend(start, stage, self.controls.settings(), self.budget)?;
        self.retry_if_lost(first, start, stage)
    }

    /// Solving for amplitudes lets two terms merge, with huge amplitudes of opposite sign, and a
    /// full first step may leave the start's basin. A damped way is often open where that is not.
    #[inline]
    fn retry_if_lost(
        &mut self,
        first: Option<Descent<F::Curvature>>,
        start: &[f64],
        stage: Stage,
    ) -> Descended<F::Curvature> {
        let Some(first) = first else { return Ok(None) };
        let is_lost = match first.verdict {
            Verdict::Minimum(_) => false,
            Verdict::Degenerate(termination, _) => termination == Termination::Singular,
            Verdict::Limit(_) => true,
            Verdict::Unfinished(end) => {
                matches!(end, Termination::Stalled | Termination::Imprecise)
            }
        };
        if !is_lost || self.controls.method == Some(Method::PureGaussNewton) {
            return Ok(Some(first));
        }
        let cautious = Settings { is_cautious: true, ..self.controls.settings() };
        let second = self.formulation.descend(start, stage, cautious, self.budget)?;
        let standing = |descent: &Descent<_>| self.standing(descent, descent.cost);
        let claim = if first.verdict.is_minimum() { Claim::Minimum } else { Claim::Equal };
        let wins = |second: &Descent<_>| {
            self.ranking().displaces(standing(second), standing(&first), claim)
        };
        Ok(Some(second.filter(wins).unwrap_or(first)))
    }

    #[inline]
    fn calls_for_search(&mut self, own: &Candidate<F::Curvature>) -> bool {
        let is_forced = self.controls.search == SearchMode::Always;
        match own.descent.verdict.termination() {
            _ if self.budget.interruption.is_some() => false,
            Termination::IterationLimit if self.controls.max_iterations.is_some() => false,
            _ if is_forced => true,
            // Whoever asks for the textbook's method wants to see it fail.
            _ if self.controls.method == Some(Method::PureGaussNewton) => false,
            _ => {
                !own.descent.verdict.is_minimum()
                    || self.formulation.is_suspect(&own.descent, own.stage)
            }
        }
    }

    /// Attempts the search's leads, and ranks them against the start's `own` result. `otherwise` is
    /// what to report if a lead wins and the start had no minimum.
    #[inline(never)]
    fn search(
        &mut self,
        own: Option<Candidate<F::Curvature>>,
        otherwise: Search,
    ) -> Result<(Candidate<F::Curvature>, Search), Error> {
        let stage = self.search_stage(own.as_ref());
        let leads =
            self.formulation.search(own.as_ref().map(|own| &own.descent), stage, self.budget)?;
        let start_cost =
            own.as_ref().filter(|own| own.descent.verdict.is_minimum()).map(|own| own.descent.cost);
        let (mut best, mut search, mut has_minimum) = (own, Search::KeptStart, false);
        for lead in &leads {
            if best.is_some()
                && ((has_minimum && !lead.is_close_call) || self.budget.check().is_break())
            {
                continue;
            }
            let Some(Candidate { descent, stage }) = self.attempt(&lead.params)? else { continue };
            let found = Candidate { descent: descent.after(lead.iterations), stage };
            if let Some(holder) = &best {
                let [challenger, holder] = self.standings([&found, holder])?;
                has_minimum |= challenger.is_minimum();
                let is_starts =
                    matches!(search, Search::KeptStart | Search::LowerWithoutMinimum { .. });
                let claim = if start_cost.is_none() {
                    Claim::Equal
                } else if is_starts {
                    Claim::Start
                } else {
                    Claim::Minimum
                };
                if !self.ranking().displaces(challenger, holder, claim) {
                    if search == Search::KeptStart
                        && start_cost.is_some()
                        && self.ranking().is_significantly_lower(challenger, holder)
                    {
                        search = Search::LowerWithoutMinimum { cost: found.descent.cost };
                    }
                    continue;
                }
            }
            has_minimum |= self.standing(&found.descent, 0.0).is_minimum();
            (best, search) = (
                Some(found),
                start_cost.map_or(otherwise, |start_cost| Search::FoundLower { start_cost }),
            );
        }
        match best {
            Some(best) => Ok((best, search)),
            None => Err(
                match self.formulation.explain(
                    &leads.first().map_or(self.formulation.start(), |lead| lead.params.clone()),
                ) {
                    Error::NotFiniteAtStart { row, .. } => Error::NoFiniteStart { row },
                    error => error,
                },
            ),
        }
    }

    fn ranking(&self) -> Ranking {
        let observations = self.formulation.observations();
        let dof = observations.rows.saturating_sub(self.formulation.space().free.len());
        Ranking { dof }
    }

    fn standing(&self, descent: &Descent<F::Curvature>, cost: f64) -> Standing {
        // A model that can turn itself into a constant fits a constant response by doing so.
        let has_collapsed = self.formulation.observations().total() == Some(0.0)
            && !(matches!(descent.verdict, Verdict::Minimum(_))
                && self.formulation.is_regular(&descent.curvature));
        Standing::new(&descent.verdict, has_collapsed, cost, descent.noise)
    }

    /// Infinite where it is not defined.
    fn cost_at(&mut self, params: &[f64], stage: Stage) -> Result<f64, Error> {
        match self.formulation.evaluate(params, stage) {
            Err(Error::NotFiniteAtStart { .. } | Error::OutOfRange) => Ok(f64::INFINITY),
            result => result.map(|(cost, _)| cost),
        }
    }

    /// Under a loss, costs compare only at one scale, and fairly only under a bounded loss.
    fn standings(
        &mut self,
        candidates: [&Candidate<F::Curvature>; 2],
    ) -> Result<[Standing; 2], Error> {
        let mut costs = candidates.map(|candidate| candidate.descent.cost);
        if self.has_loss() {
            let [one, other] =
                candidates.map(|candidate| self.typical_residual(&candidate.descent));
            let stage = Stage { purpose: Purpose::Ranking, sigma: one?.min(other?) };
            for (cost, candidate) in costs.iter_mut().zip(candidates) {
                *cost = self.cost_at(&candidate.descent.params, stage)?;
            }
        }
        Ok([0, 1].map(|k| self.standing(&candidates[k].descent, costs[k])))
    }
}
