//! Fits under a robust loss: the estimate of its scale, and the way to a redescending loss.

use super::job::Job;
use super::remote::{Answer, Point, Question, mismatch};
use crate::error::{Error, Termination};
use crate::local::{Detail, Loss, Robust, Short};
use crate::search::Sample;
use crate::solver::{Descent, RUN_OFF};
use crate::statistics::{Influence, Search, Variance};

/// The median of |z| for a standard normal z, as the loss's definition rounds it.
const NORMAL_MAD: f64 = 0.6745;

/// How many times the typical residual a loss reaches: see [`Robust::reach`].
const ABSURD: f64 = 1e10;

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
        let (own, robust) = if is_blind {
            self.search_resistantly(loss)?
        } else {
            self.approach(&self.start(), loss)?
        };
        let (found, search) = self.reconsider(own.clone(), Some(robust), is_blind)?;
        let has_moved = matches!(search, Search::FoundLower { .. } | Search::Rescued);
        if search == Search::NotRun || (has_moved && !found.termination.is_converged()) {
            return Ok((found, search, Some(robust)));
        }
        let mut rivals = Vec::new();
        if has_moved {
            let (settled, robust) = self.settle(&found.params, loss, self.options.loss_scale)?;
            rivals.push((settled.after(found.iterations), robust));
        }
        if !is_blind && self.options.loss_scale.is_none() {
            rivals.extend(self.search_resistantly(loss).ok());
        }
        let replaced = match own.termination.is_converged() {
            true => Search::FoundLower { start_cost: own.cost },
            false => Search::Rescued,
        };
        let mut best = (own, if has_moved { Search::KeptStart } else { search }, robust);
        for (rival, robust) in rivals {
            // Costs at different scales do not compare, but the scales do. The larger belongs to a
            // curve that has left the bulk of the data for an outlier.
            let is_closer = self.options.loss_scale.is_some() || robust.scale < 0.9 * best.2.scale;
            let wins = rival.termination.is_converged()
                && (is_closer || !best.0.termination.is_converged());
            if wins || rival.termination == Termination::Cancelled {
                best = (rival, replaced, robust);
            }
        }
        Ok((best.0, if is_blind { Search::FoundStart } else { best.1 }, Some(best.2)))
    }

    /// Searches under a bounded loss, which no outlier can capture, and goes on to the loss asked for.
    fn search_resistantly(&mut self, loss: Loss) -> Result<(Descent, Robust), Error> {
        let resistant = self
            .noise_of_response()
            .map(|noise| Robust::new(Loss::Arctan, 2.0 * Loss::Arctan.tuning() * noise));
        let first = self.search(None, resistant)?;
        if first.termination == Termination::Cancelled {
            return Ok((first, resistant.unwrap_or(Robust::new(loss, 1.0))));
        }
        let (descent, robust) = self.approach(&first.params, loss)?;
        Ok((descent.after(first.iterations), robust))
    }

    /// A generous estimate of a curve's noise, before any fit, from the differences of neighbours.
    fn noise_of_response(&self) -> Option<f64> {
        let (curve, y) = self.shape.curve.zip(self.shape.response)?;
        let sample = Sample::new(&curve.predictors(), y, self.weights, 512, 1);
        let (x, y) = (sample.predictors.first()?, &sample.response);
        let mut rows = Vec::from_iter(0..y.len());
        rows.sort_by(|&a, &b| x[a].total_cmp(&x[b]));
        let difference = |pair: &[usize]| {
            (y[pair[1]] - y[pair[0]]).abs() * sample.weights.of_row(pair[0]).sqrt()
        };
        let mut differences: Vec<f64> =
            rows.windows(2).map(difference).filter(|&size| size > 0.0).collect();
        (!differences.is_empty()).then(|| median(&mut differences) / NORMAL_MAD)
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
        // From where a failed descent has run off to, another could not see that it is far out.
        let has_run_off = !huber.termination.is_converged()
            && huber.params.iter().zip(start).any(|(end, start)| end.abs() > RUN_OFF * start.abs());
        let from = if has_run_off { start } else { &huber.params };
        let (mut descent, robust) = self.settle(from, loss, scale)?;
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
        let mut typical = self.scale_at(start, loss, 0.0)?;
        let mut scale = given.unwrap_or(typical);
        let mut fixed_point = FixedPoint::default();
        let (mut params, mut iterations) = (Short::from_slice(start), 0);
        loop {
            let robust = Robust { reach: ABSURD * typical.max(scale), ..Robust::new(loss, scale) };
            let mut descent =
                self.descend(&params, Some(robust)).ok_or_else(|| self.explain(&params))?;
            iterations += descent.iterations;
            descent.iterations = iterations;
            let is_final = given.is_some() && descent.cost <= 100.0 * ABSURD * scale * scale;
            if is_final || !descent.termination.is_converged() {
                return Ok((descent, robust));
            }
            let magnitude = descent.rounding_error(&self.plan) / f64::EPSILON;
            typical = self.scale_at(&descent.params, loss, magnitude)?;
            let next = match given {
                // From a far start, the reach was too long to do its job.
                Some(_)
                    if robust.reach > 100.0 * ABSURD * typical.max(scale)
                        && descent.cost > 100.0 * ABSURD * scale * typical.max(scale) =>
                {
                    Next::Try(scale)
                }
                Some(_) => Next::Found,
                None => fixed_point.next(scale, typical),
            };
            match next {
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
        // A linear problem in chunks keeps no rows to judge by, and its scale is always given.
        if self.shape.remote.is_some() && self.shape.curve.is_none() {
            return Ok(self.observations.total.map_or(0.0, f64::sqrt));
        }
        let mut sizes = self.residuals_at(params)?;
        sizes.iter_mut().for_each(|size| *size = size.abs());
        let (count, typical) = (sizes.len() as f64, median(&mut sizes));
        let least = sizes.iter().copied().filter(|&size| size > 0.0).fold(f64::MAX, f64::min);
        let floor = 1e-14
            * if magnitude > 0.0 {
                magnitude / count.sqrt()
            } else if least < f64::MAX {
                least
            } else {
                0.0
            };
        Ok((loss.tuning() * typical / NORMAL_MAD).max(floor).max(1e-140))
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
        let all = self.stay_at(&descent.params, None)?.curvature;
        let inliers =
            self.stay_at(&descent.params, Some(Robust::new(Loss::Tukey, scale)))?.curvature;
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

/// Reorders the values. They are not negative, so their bits are in the same order.
fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    if count == 0 {
        return 0.0;
    }
    let (below, &mut upper, _) =
        values.select_nth_unstable_by_key(count / 2, |value| value.to_bits());
    let lower =
        if count.is_multiple_of(2) { below.iter().copied().fold(0.0, f64::max) } else { upper };
    0.5 * (lower + upper)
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
