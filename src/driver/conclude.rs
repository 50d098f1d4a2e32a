//! States the winning attempt: as a [`Fit`], or as the best point of an error.

use super::{Candidate, Driver, Formulation};
use crate::certify::Verdict;
use crate::descent::Descent;
use crate::error::{BestPoint, Departure, Error, Termination};
use crate::noise::{Influence, NoiseFloor, Purpose, Stage, UnderLoss, Variance};
use crate::statistics::{Basis, Effort, Fit, Search};

impl<F: Formulation> Driver<'_, '_, F> {
    #[inline(always)]
    pub(crate) fn conclude(
        &mut self,
        winner: Candidate<F::Curvature>,
        search: Search,
    ) -> Result<Fit, Error> {
        let Candidate { descent, stage } = winner;
        if self.budget.interruption.is_none() {
            self.formulation.audit(&descent)?;
            self.check_underflow(&descent)?;
        }
        match (self.budget.interruption, &descent.verdict) {
            (Some(termination), _) | (None, &Verdict::Unfinished(termination)) => {
                Err(self.unfinished(&descent, stage, termination))
            }
            (None, Verdict::Limit(limit)) => {
                let departures = limit.departures.clone();
                Err(self.limit(descent, stage, departures))
            }
            (None, _) => self.state(descent, stage, search),
        }
    }

    /// The parameters that do not leave have estimates, as at a minimum.
    #[cold]
    fn limit(
        &mut self,
        descent: Descent<F::Curvature>,
        stage: Stage,
        departures: Vec<Departure>,
    ) -> Error {
        let fit = match self.state(descent, stage, Search::NotRun) {
            Ok(fit) => fit,
            Err(error) => return error,
        };
        let mut best =
            self.best_point(fit.params(), fit.rss(), fit.iterations(), fit.termination());
        best.std_errors.copy_from_slice(fit.std_errors());
        departures.iter().for_each(|departure| best.std_errors[departure.parameter] = None);
        Error::NotConverged(Box::new(BestPoint { departures, ..best }))
    }

    #[cold]
    pub(super) fn unfinished(
        &mut self,
        descent: &Descent<F::Curvature>,
        stage: Stage,
        termination: Termination,
    ) -> Error {
        let rss = match self.has_loss() {
            true => {
                self.formulation.influence(&descent.params, stage).map(|influence| influence.rss)
            }
            false => Ok(descent.cost),
        };
        let best =
            |rss| Box::new(self.best_point(&descent.params, rss, descent.iterations, termination));
        rss.map_or_else(|error| error, |rss| Error::NotConverged(best(rss)))
    }

    fn best_point(
        &self,
        params: &[f64],
        rss: f64,
        iterations: usize,
        termination: Termination,
    ) -> BestPoint {
        BestPoint {
            names: self.formulation.names().all(params.len()),
            params: params.to_vec(),
            rss,
            iterations,
            evaluations: self.budget.evaluations,
            termination,
            departures: Vec::new(),
            std_errors: vec![None; params.len()],
        }
    }

    /// S may have underflowed before the parameters had their digits, rather than at a root. A
    /// response has been checked for that already.
    #[inline]
    fn check_underflow(&mut self, descent: &Descent<F::Curvature>) -> Result<(), Error> {
        /// Residuals that start this near to underflow cannot fall by the ten digits that show a root.
        const FAINT: f64 = 1e10 * NoiseFloor::UNDERFLOW.0;
        if !NoiseFloor::UNDERFLOW.hides(descent.cost)
            || self.formulation.observations().response.is_some()
            || self.formulation.space().free.is_empty()
        {
            return Ok(());
        }
        let (start, mut largest) = (self.formulation.start(), 0.0);
        let visited = self.formulation.visit_norms(&start, &mut |_, norms| {
            largest = norms.iter().fold(largest, |largest: f64, norm| largest.max(norm.abs()));
        });
        if visited.is_ok() && 0.0 < largest && largest < FAINT {
            Err(Error::OutOfRange)
        } else {
            Ok(())
        }
    }

    /// The statistics are stated in the plain S and JᵀJ, whatever was minimised.
    #[inline(always)]
    fn state(
        &mut self,
        descent: Descent<F::Curvature>,
        stage: Stage,
        search: Search,
    ) -> Result<Fit, Error> {
        let Descent { params, cost, verdict, iterations, curvature, .. } = descent;
        let (rss, variance, basis) = if self.has_loss() {
            self.remove_loss(&params, &verdict, stage)?
        } else {
            let variance =
                if self.controls.absolute_sigma { Variance::Absolute } else { Variance::Residual };
            (cost, variance, self.formulation.basis(curvature, &params, &verdict))
        };
        Ok(Fit {
            statuses: self.formulation.space().statuses(&params),
            params,
            names: self.formulation.names().clone(),
            rss,
            effort: Effort {
                termination: verdict.termination(),
                iterations,
                evaluations: self.budget.evaluations,
            },
            search,
            observations: self.formulation.observations(),
            variance,
            basis,
            is_joint: false,
            uncertainty: Default::default(),
        })
    }

    #[inline(never)]
    fn remove_loss(
        &mut self,
        params: &[f64],
        verdict: &Verdict,
        stage: Stage,
    ) -> Result<(f64, Variance, Basis), Error> {
        let observed = self.formulation.influence(params, stage)?;
        let (groups, is_known) = (self.formulation.loss_groups(), self.controls.absolute_sigma);
        let influence = if is_known { Influence::expected(groups, stage) } else { observed };
        let robust = groups.iter().find_map(|group| stage.loss(group.option));
        let variance = robust.map_or(Variance::Residual, |robust| {
            Variance::Robust(Box::new(UnderLoss { robust, influence, is_known }))
        });
        let mut basis = |purpose| {
            let (_, curvature) = self.formulation.evaluate(params, stage.with(purpose))?;
            Ok::<_, Error>(self.formulation.basis(curvature, params, verdict))
        };
        Ok((
            observed.rss,
            variance,
            Basis::Robust(Box::new([basis(Purpose::Plain)?, basis(Purpose::Inliers)?])),
        ))
    }
}
