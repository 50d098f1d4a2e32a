//! Profile intervals: how far a parameter can go before S, minimised over the others, rises
//! significantly.

use super::job::Job;
use super::{Kind, Options, Setup, Supplier};
use crate::error::{Error, Termination};
use crate::local::Short;
use crate::solver::Method;
use crate::statistics::{Fit, Status};

impl<K: Kind> Setup<'_, K> {
    /// Each parameter's profile interval at a level such as 0.95, for a fit of this setup. Unlike a
    /// t interval it follows the curvature of the model, so it can be lopsided.
    ///
    /// An end is `None` where the profile never crosses the threshold, and is the bound where that
    /// comes first. A fixed parameter has `[None, None]`.
    ///
    /// # Errors
    ///
    /// Under a robust loss, whose sum is no likelihood; and if the profile finds a significantly
    /// lower minimum than the fit's.
    pub fn profile_intervals(&self, fit: &Fit, level: f64) -> Result<Vec<[Option<f64>; 2]>, Error> {
        intervals(&self.kind, &self.options, fit, level)
    }
}

fn intervals(
    kind: &dyn Supplier,
    options: &Options,
    fit: &Fit,
    level: f64,
) -> Result<Vec<[Option<f64>; 2]>, Error> {
    if options.loss.is_some() {
        return Err(Error::option("profile intervals", "they are not defined under a robust loss"));
    }
    let mut job = Job::new(kind, options, None)?;
    Error::check_count("parameters", fit.params().len(), job.plan.values.len())?;
    job.plan.values.copy_from_slice(fit.params());
    job.observe()?;
    job.settings.method = Method::LevenbergMarquardt;
    job.settings.least_decrease = 0.0;
    let centre = job.stay_at(fit.params(), None)?;
    if (centre.cost.sqrt() - fit.rss().sqrt()).abs()
        > 1e-6 * fit.rss().sqrt() + 1e3 * centre.rounding_error(&job.plan)
    {
        return Err(Error::option(
            "profile intervals",
            "the fit is not of this setup: its model, data or weights differ",
        ));
    }
    let norms = centre.curvature.norms;
    let quantile = fit.quantile(level)?;
    let free = job.plan.free.clone();
    let mut intervals = vec![[None; 2]; fit.params().len()];
    let Some(sigma) = fit.sigma() else {
        return Ok(intervals);
    };
    for (&j, norm) in free.iter().zip(norms) {
        job.plan.free = free.iter().copied().filter(|&other| other != j).collect();
        job.linear = kind.linear(&job.plan);
        let mut profile =
            Profile { job: &mut job, fit, parameter: j, norm, threshold: quantile * sigma };
        intervals[j] = [profile.end(-1.0, quantile)?, profile.end(1.0, quantile)?];
    }
    Ok(intervals)
}

struct Profile<'a, 'b, 'c> {
    job: &'a mut Job<'b, 'c>,
    fit: &'a Fit,
    parameter: usize,
    /// The norm of its column of J.
    norm: f64,
    /// The root of the rise in S at which the interval ends.
    threshold: f64,
}

/// A point of the profile.
struct Station {
    params: Short<f64>,
    /// The distance from the estimate.
    distance: f64,
    /// The root of the rise in S, over the threshold. It is nearly linear in the distance. NaN
    /// where the model is not defined.
    height: f64,
}

impl Station {
    fn is_inside(&self) -> bool {
        self.height < 1.0
    }
}

impl Profile<'_, '_, '_> {
    fn station(&mut self, from: &Station, sign: f64, distance: f64) -> Result<Station, Error> {
        let (j, plan) = (self.parameter, &mut self.job.plan);
        let mut params = from.params.clone();
        params[j] = (self.fit.params()[j] + sign * distance).clamp(plan.lower[j], plan.upper[j]);
        plan.values.copy_from_slice(&params);
        let descent = self.job.descend(&params, None);
        self.job.check_faults()?;
        let Some(descent) = descent else {
            return Ok(Station { params, distance, height: f64::NAN });
        };
        if matches!(descent.termination, Termination::TimeLimit | Termination::IterationLimit)
            && self.job.is_budgeted()
        {
            return Err(self.job.not_converged(descent));
        }
        let rise = descent.cost - self.fit.rss();
        if rise < -self.threshold.powi(2)
            && descent.cost < 0.999 * self.fit.rss()
            && self.fit.r_squared() != Some(1.0)
        {
            let (name, value, rss) = (self.job.names.get(j), params[j], descent.cost);
            let reason = format!(
                "the fit is not the lowest minimum: at {name} = {value:?}, S is {rss:?}; fit again from there, or search"
            );
            return Err(Error::option("profile intervals", reason));
        }
        Ok(Station {
            params: descent.params,
            distance,
            height: rise.max(0.0).sqrt() / self.threshold,
        })
    }

    /// Walks outward, at most doubling the distance so as to stay in the same valley.
    fn end(&mut self, sign: f64, quantile: f64) -> Result<Option<f64>, Error> {
        let (j, plan) = (self.parameter, &self.job.plan);
        let value = self.fit.params()[j];
        let bound = if sign < 0.0 { plan.lower[j] } else { plan.upper[j] };
        let room = (bound - value).abs();
        let guess = match (self.fit.statuses()[j], self.fit.std_errors()[j]) {
            (Status::Estimated, Some(error)) => 0.6 * quantile * error,
            _ if self.norm > 0.0 => 0.6 * self.threshold / self.norm,
            _ => 0.01 * if value == 0.0 { 1.0 } else { value.abs() },
        };
        if room == 0.0 || value + guess == value {
            return Ok(Some(value));
        }
        let mut inner = Station { params: self.fit.params().into(), distance: 0.0, height: 0.0 };
        let mut distance = guess;
        for _ in 0..80 {
            let outer = self.station(&inner, sign, distance.min(room))?;
            if !outer.is_inside() {
                return Ok(self
                    .crossing(inner, outer, sign)?
                    .map(|distance| value + sign * distance));
            }
            if distance >= room {
                return Ok(Some(bound));
            }
            let slope = (outer.height - inner.height) / (outer.distance - inner.distance);
            let to_go =
                if slope > 0.0 { 1.1 * (1.0 - outer.height) / slope } else { f64::INFINITY };
            distance += to_go.clamp(0.02 * distance, distance);
            // Further on, rounding would raise a profile that has levelled off.
            if distance > 1e7 * guess
                && distance > 1e3 * value.abs()
                && outer.height - inner.height < 1e-6
            {
                break;
            }
            inner = outer;
        }
        Ok(None)
    }

    /// Regula falsi in the Illinois form. `None` if the model's domain ends before the profile
    /// crosses.
    fn crossing(
        &mut self,
        mut inner: Station,
        mut outer: Station,
        sign: f64,
    ) -> Result<Option<f64>, Error> {
        let mut gaps = [1.0 - inner.height, outer.height - 1.0];
        let mut last_side = None;
        for round in 0..80 {
            let width = outer.distance - inner.distance;
            let share = gaps[0] / (gaps[0] + gaps[1]);
            let share = if share.is_nan() || round % 8 == 7 { 0.5 } else { share };
            let middle = self.station(&inner, sign, inner.distance + share * width)?;
            if (middle.height - 1.0).abs() < 1e-8 {
                return Ok(Some(middle.distance));
            }
            if width < 1e-10 * outer.distance {
                break;
            }
            let side = usize::from(!middle.is_inside());
            gaps[side] = (middle.height - 1.0).abs();
            if last_side.replace(side) == Some(side) {
                gaps[1 - side] *= 0.5;
            }
            *[&mut inner, &mut outer][side] = middle;
        }
        Ok((outer.height >= 1.0).then_some(outer.distance))
    }
}
