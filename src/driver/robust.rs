//! Attempts under a robust loss: the estimate of its scale, and the way to a redescending loss.

use super::{Candidate, Driver, Formulation};
use crate::certify::Verdict;
use crate::descent::Descent;
use crate::error::{Error, Termination};
use crate::linalg::Short;
use crate::noise::{FixedPoint, LossOption, NoiseFloor, Purpose, Stage, normal_deviation};

/// The most descents that the scale may take to settle. Bisection alone needs about 30.
const ROUNDS: usize = 200;

impl<F: Formulation> Driver<'_, '_, F> {
    #[inline]
    fn losses(&self) -> impl Iterator<Item = LossOption> {
        self.formulation.loss_groups().iter().filter_map(|group| group.option)
    }

    #[inline]
    pub(super) fn has_loss(&self) -> bool {
        self.losses().next().is_some()
    }

    fn estimates_scale(&self) -> bool {
        self.losses().any(|option| option.scale.is_none())
    }

    /// The search runs under a bounded loss, which no outlier can capture, if any scale is known.
    pub(super) fn search_stage(&self, own: Option<&Candidate<F::Curvature>>) -> Stage {
        if !self.has_loss() {
            return Stage::default();
        }
        let given = (!self.estimates_scale()).then_some(0.0);
        let sigma =
            self.formulation.noise_of_response().or(own.map(|own| own.stage.sigma)).or(given);
        sigma.map_or(Stage::default(), |sigma| Stage { purpose: Purpose::Ranking, sigma })
    }

    /// A redescending loss ignores whatever is far from its start, so there are two ways to it:
    /// straight, and after Huber's. The second is tried if the first gives no minimum, or one that
    /// is hardly better than the start, as when an outlier has captured Huber's fit.
    #[inline(never)]
    pub(super) fn attempt_robustly(
        &mut self,
        start: &[f64],
    ) -> Result<Option<Candidate<F::Curvature>>, Error> {
        if self.estimates_scale() {
            self.check_scale_is_estimable()?;
        }
        if !self.losses().any(|option| option.loss.redescends()) {
            return self.settle(start, Purpose::Own);
        }
        let Some(first) = self.approach(start, self.controls.trusts_start)? else {
            return Ok(None);
        };
        /// A start within this factor of the result's cost may lead lower than that.
        const CLOSE: f64 = 2.0;
        let mut is_rival = || {
            Ok::<_, Error>(
                !self.controls.trusts_start
                    && self.cost_at(start, first.stage)? < CLOSE * first.descent.cost,
            )
        };
        if (first.descent.verdict.is_minimum() && !is_rival()?)
            || self.budget.interruption.is_some()
        {
            return Ok(Some(first));
        }
        let Some(second) = self.approach(start, !self.controls.trusts_start)? else {
            return Ok(Some(first));
        };
        let [challenger, holder] = self.standings([&second, &first])?;
        Ok(Some(if self.ranking().displaces(challenger, holder, super::Claim::Equal) {
            second
        } else {
            first
        }))
    }

    fn approach(
        &mut self,
        start: &[f64],
        is_straight: bool,
    ) -> Result<Option<Candidate<F::Curvature>>, Error> {
        if is_straight {
            return self.settle(start, Purpose::Own);
        }
        // From so far out, a new descent would see nothing amiss.
        let is_lost = |verdict: &Verdict| {
            matches!(verdict, Verdict::Limit(_) | Verdict::Unfinished(Termination::Imprecise))
        };
        let convex = match self.settle(start, Purpose::Convex)? {
            Some(first) if !is_lost(&first.descent.verdict) => first.descent,
            lost => return Ok(lost),
        };
        let own = self.settle(&convex.params, Purpose::Own)?;
        Ok(own.map(|own| Candidate { descent: own.descent.after(convex.iterations), ..own }))
    }

    fn check_scale_is_estimable(&self) -> Result<(), Error> {
        let (mut rows, mut count) =
            (self.formulation.observations().rows, self.formulation.space().free.len());
        for (k, group) in self.formulation.loss_groups().iter().enumerate() {
            if group.option.is_none_or(|option| option.scale.is_some()) {
                rows -= group.count * group.width;
                count -= self.formulation.own_parameters(k);
            }
        }
        if rows <= 2 * count {
            // The model could pass through half of the rows, and their median would be zero.
            let reason =
                format!("{rows} rows are too few to estimate it for {count} parameters; give it");
            return Err(Error::option("loss scale", reason));
        }
        Ok(())
    }

    /// Descends until the typical residual is the one that the loss was scaled by.
    fn settle(
        &mut self,
        start: &[f64],
        purpose: Purpose,
    ) -> Result<Option<Candidate<F::Curvature>>, Error> {
        /// With a given scale, the typical residual only sets the loss's reach, for which this
        /// factor is close enough.
        const ROUGHLY: f64 = 100.0;
        let Some(sigma) = self.typical_residual_at(start, NoiseFloor::default())? else {
            return Ok(None);
        };
        let (mut stage, mut fixed_point) = (Stage { purpose, sigma }, FixedPoint::default());
        let (mut params, mut iterations) = (Short::from_slice(start), 0);
        let given = self.losses().filter_map(LossOption::sigma).fold(0.0, f64::max);
        for round in 1.. {
            let Some(mut descent) =
                self.descend(&params, stage)?.map(|descent| descent.after(iterations))
            else {
                break;
            };
            let next = match descent.verdict.is_minimum() {
                true if self.estimates_scale() => {
                    fixed_point.next(stage.sigma, self.typical_residual(&descent)?)
                }
                true if descent.cost > ROUGHLY * Stage::ABSURD * given * given => {
                    Some(self.typical_residual(&descent)?)
                        .filter(|sigma| stage.sigma > ROUGHLY * sigma.max(given))
                }
                _ => None,
            };
            match next {
                Some(sigma) if round < ROUNDS => {
                    (stage.sigma, params, iterations) = (sigma, descent.params, descent.iterations)
                }
                Some(_) => {
                    descent.verdict = Verdict::Unfinished(Termination::IterationLimit);
                    return Ok(Some(Candidate { descent, stage }));
                }
                None => return Ok(Some(Candidate { descent, stage })),
            }
        }
        Ok(None)
    }

    pub(super) fn typical_residual(
        &mut self,
        descent: &Descent<F::Curvature>,
    ) -> Result<f64, Error> {
        self.typical_residual_at(&descent.params, descent.noise)?.ok_or(Error::OutOfRange)
    }

    /// MAD / 0.6745 of the rows under a loss, where the deviations are from zero. If most rows fit
    /// exactly, it ends a little above their `noise`. `None` if it is not finite.
    fn typical_residual_at(
        &mut self,
        params: &[f64],
        noise: NoiseFloor,
    ) -> Result<Option<f64>, Error> {
        /// A scale this many times a row's rounding error leaves exact rows inside the loss.
        const MARGIN: f64 = 30.0;
        /// The square of a smaller scale would be near underflow.
        const LEAST: f64 = 1e-140;
        let (estimates, mut sizes) = (self.estimates_scale(), Vec::new());
        let visited = self.formulation.visit_norms(params, &mut |group, norms| {
            if group.option.is_some_and(|option| option.scale.is_none() || !estimates) {
                sizes.extend(norms.iter().map(|norm| norm.abs()));
            }
        });
        if let Err(Error::Function(_)) = visited {
            return Ok(None);
        }
        visited?;
        let least =
            sizes.iter().copied().filter(|&size| size > 0.0).reduce(f64::min).unwrap_or(0.0);
        let error = (noise.0 / (sizes.len().max(1) as f64).sqrt()).max(f64::EPSILON * least);
        let sigma = normal_deviation(&mut sizes);
        Ok(sigma.is_finite().then(|| sigma.max(MARGIN * error).max(LEAST)))
    }
}
