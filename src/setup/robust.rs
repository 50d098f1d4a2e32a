//! Fits under a robust loss: the estimate of its scale, and the way to a redescending loss.

use super::job::Job;
use super::remote::{Answer, Point, Question, mismatch};
use crate::error::{Error, Termination};
use crate::local::{Detail, Loss, Robust};
use crate::solver::Descent;
use crate::statistics::{Influence, Search, Variance};

/// The median of |z| for a standard normal z, as the loss's definition rounds it.
const NORMAL_MAD: f64 = 0.6745;

impl Job<'_, '_> {
    #[inline(never)]
    pub(super) fn minimize_robustly(
        &mut self,
        loss: Loss,
    ) -> Result<(Descent, Search, Option<Robust>), Error> {
        let (rows, count) = (self.observations.rows, self.plan.free.len());
        if self.options.loss_scale.is_none() && rows <= 2 * count {
            // The model could pass through half of the rows, and their median would be zero.
            let reason =
                format!("{rows} rows are too few to estimate it for {count} parameters; give it");
            return Err(Error::option("loss scale", reason));
        }
        if self.options.loss_scale.is_none() && self.shape.remote.is_some() {
            return Err(Error::option(
                "loss scale",
                "it cannot be estimated from chunks, since a median needs all residuals at once; give it",
            ));
        }
        let is_blind = self.lacks_start() && self.can_search();
        let mut start = self.start();
        if is_blind || !self.linear.contains(&false) {
            let (plain, search) = self.least_squares()?;
            if plain.termination == Termination::Cancelled {
                return Ok((plain, search, None));
            }
            start = plain.params;
        }
        let (own, robust) = self.approach(&start, loss)?;
        let (mut descent, search) = match is_blind {
            // The outliers may have led the plain search astray.
            true if own.termination != Termination::Cancelled => {
                (self.search(Some(&own.params), Some(robust))?, Search::FoundStart)
            }
            _ => self.reconsider(own, Some(robust))?,
        };
        let mut robust = robust;
        if matches!(search, Search::FoundStart | Search::FoundLower { .. } | Search::Rescued)
            && descent.termination.is_converged()
        {
            let iterations = descent.iterations;
            (descent, robust) = self.settle(&descent.params, loss, self.options.loss_scale)?;
            descent.iterations += iterations;
        }
        Ok((descent, search, Some(robust)))
    }

    /// A redescending loss ignores whatever is far from its start, so Huber's goes first.
    fn approach(&mut self, start: &[f64], loss: Loss) -> Result<(Descent, Robust), Error> {
        let scale = self.options.loss_scale;
        if !loss.redescends() {
            return self.settle(start, loss, scale);
        }
        let like_scale = scale.map(|scale| scale * Loss::Huber.tuning() / loss.tuning());
        let (huber, robust) = self.settle(start, Loss::Huber, like_scale)?;
        if matches!(huber.termination, Termination::Cancelled | Termination::TimeLimit) {
            return Ok((huber, robust));
        }
        let (mut descent, robust) = self.settle(&huber.params, loss, scale)?;
        descent.iterations += huber.iterations;
        Ok((descent, robust))
    }

    /// Descends at the given scale, or at the one that the residuals of the result itself give.
    fn settle(
        &mut self,
        start: &[f64],
        loss: Loss,
        given: Option<f64>,
    ) -> Result<(Descent, Robust), Error> {
        let mut scale = match given {
            Some(scale) => scale,
            None => self.scale_at(start, loss, 0.0)?,
        };
        let mut fixed_point = FixedPoint::default();
        let (mut params, mut iterations) = (start.into(), 0);
        loop {
            let robust = Robust { loss, scale };
            let start: crate::local::Short<f64> = params;
            let mut descent =
                self.descend(&start, Some(robust)).ok_or_else(|| self.explain(&start))?;
            iterations += descent.iterations;
            descent.iterations = iterations;
            if given.is_some() || !descent.termination.is_converged() {
                return Ok((descent, robust));
            }
            let term = |(&j, norm): (&usize, &f64)| (descent.params[j] * norm).abs();
            let magnitude =
                self.plan.free.iter().zip(&descent.curvature.norms).map(term).fold(0.0, f64::max);
            match fixed_point.next(scale, self.scale_at(&descent.params, loss, magnitude)?) {
                Next::Try(next) => (scale, params) = (next, descent.params),
                Next::Found => return Ok((descent, robust)),
                Next::GiveUp => {
                    descent.termination = Termination::IterationLimit;
                    return Ok((descent, robust));
                }
            }
        }
    }

    /// The weighted residuals of the rows that count.
    pub(super) fn residuals_at(&mut self, params: &[f64]) -> Result<Vec<f64>, Error> {
        let mut residuals = self.rows_at(params, Detail::Values)?.into_entries();
        let mut rows = 0..;
        residuals.retain(|_| rows.next().is_some_and(|row| self.weights.counts(row)));
        Ok(residuals)
    }

    /// k · MAD / 0.6745, where the deviations are from zero. If most rows fit exactly, it ends at
    /// the rounding error of terms whose norm is `magnitude`.
    fn scale_at(&mut self, params: &[f64], loss: Loss, magnitude: f64) -> Result<f64, Error> {
        let mut sizes = self.residuals_at(params)?;
        sizes.iter_mut().for_each(|size| *size = size.abs());
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        let count = sizes.len();
        let (below, &mut upper, _) = sizes.select_nth_unstable_by(count / 2, f64::total_cmp);
        let lower = if count % 2 == 0 { below.iter().copied().fold(0.0, f64::max) } else { upper };
        let rounding = 1e-14 * magnitude / (count as f64).sqrt();
        let floor = if magnitude > 0.0 { rounding } else { 1e-14 * largest }.max(1e-140);
        Ok((loss.tuning() * 0.5 * (lower + upper) / NORMAL_MAD).max(floor))
    }

    /// Gives a robust descent the plain S and JᵀJ that the statistics are stated in.
    pub(super) fn remove_loss(
        &mut self,
        descent: &mut Descent,
        robust: Robust,
    ) -> Result<Variance, Error> {
        let influence = match self.shape.remote {
            None => Influence::new(robust, &self.residuals_at(&descent.params)?),
            Some(remote) => match remote
                .ask(Question::Influence { at: Point::new(&self.plan, &descent.params), robust })?
            {
                Answer::Influence(influence) => influence,
                _ => return Err(mismatch()),
            },
        };
        descent.cost = influence.rss;
        // Gross outliers tell nothing. Where a parameter rests on them, JᵀJ of all rows would
        // promise a precision that is not there, so it is taken from the other rows alone.
        let scale = 2.0 * robust.scale * Loss::Tukey.tuning() / robust.loss.tuning();
        let all = self.curvature_at(&descent.params, None)?;
        let inliers =
            self.curvature_at(&descent.params, Some(Robust { loss: Loss::Tukey, scale }))?;
        let rests_on_outliers =
            (inliers.spreads().into_iter().zip(all.spreads())).any(|(some, all)| some > 3.0 * all);
        let resolution = descent.curvature.resolution;
        descent.curvature = if rests_on_outliers { inliers } else { all };
        descent.curvature.resolution = resolution;
        let rank = self.plan.free.len();
        Ok(if self.options.absolute_sigma {
            influence.at_unit_noise(robust, rank)
        } else {
            influence
        }
        .variance(robust))
    }
}

enum Next {
    Try(f64),
    Found,
    GiveUp,
}

/// Solves g(s) = s by the secant method, within a bracket once there is one. The median has kinks,
/// and under a redescending loss jumps, around which plain iteration can circle for ever.
#[derive(Default)]
struct FixedPoint {
    /// The last s and g(s) - s.
    last: Option<(f64, f64)>,
    /// The last s at which g(s) was above s, and below.
    bracket: [Option<f64>; 2],
    rounds: usize,
}

impl FixedPoint {
    fn next(&mut self, scale: f64, image: f64) -> Next {
        const TOLERANCE: f64 = 1e-8;
        let gap = image - scale;
        self.bracket[usize::from(gap < 0.0)] = Some(scale);
        self.rounds += 1;
        let secant =
            (self.last.replace((scale, gap))).map(|(s, g)| scale - gap * (scale - s) / (gap - g));
        match self.bracket {
            _ if gap.abs() <= TOLERANCE * scale => Next::Found,
            [Some(a), Some(b)] if (a - b).abs() <= TOLERANCE * scale => Next::Found,
            _ if self.rounds == 200 => Next::GiveUp,
            [Some(a), Some(b)] => {
                let is_inside = |s: &f64| {
                    (s - a) * (s - b) < 0.0 && (self.rounds < 12 || self.rounds.is_multiple_of(2))
                };
                Next::Try(secant.filter(is_inside).unwrap_or(0.5 * (a + b)))
            }
            // The secant may only hasten the way that plain iteration would go.
            _ => Next::Try(
                secant
                    .filter(|s| (s - image) * gap > 0.0)
                    .map_or(image, |s| s.clamp(0.25 * image, 2.0 * image)),
            ),
        }
    }
}
