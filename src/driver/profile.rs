//! Profile intervals: how far a parameter can go before S, minimised over the others, rises
//! significantly.

use super::dense::DenseFit;
use super::{Controls, Driver, Formulation};
use crate::certify::Verdict;
use crate::error::{Error, Termination};
use crate::linalg::Short;
use crate::minimize::Budget;
use crate::noise::{NoiseFloor, Stage};
use crate::parameters::Status;
use crate::statistics::Fit;

/// The most points on the way out, and again on the way to the crossing. Doubling or halving this
/// often covers more digits than an `f64` has.
const STATIONS: usize = 80;

/// Each parameter's interval, for a `fit` of this formulation.
pub(crate) fn profile_intervals(
    whole: &mut DenseFit,
    controls: Controls,
    budget: &mut Budget,
    fit: &Fit,
    level: f64,
) -> Result<Vec<[Option<f64>; 2]>, Error> {
    /// The fit's own √S is reproduced to this share, since its last step is not evaluated.
    const REPRODUCED: f64 = 1e-6;
    let mut space = whole.space().clone();
    space.values.copy_from_slice(fit.params());
    let (cost, curvature) =
        whole.vary(space.clone(), None).evaluate(fit.params(), Stage::default())?;
    let noise = NoiseFloor::of_rounding(&curvature.norms, &space.gather(fit.params()), cost);
    let miss = (cost.sqrt() - fit.rss().sqrt()).abs();
    if miss > REPRODUCED * fit.rss().sqrt() && !noise.could_explain(miss * miss) {
        return Err(Error::option(
            "profile intervals",
            "the fit is not of this setup: its model, data or weights differ",
        ));
    }
    let quantile = fit.quantile(level)?;
    let mut intervals = vec![[None; 2]; fit.params().len()];
    let Some(sigma) = fit.sigma() else {
        return Ok(intervals);
    };
    let controls = Controls { method: None, least_decrease: None, ..controls };
    for (&parameter, &norm) in space.free.iter().zip(&curvature.norms) {
        let mut others = space.clone();
        others.free.retain(|other| *other != parameter);
        let others = whole.vary(others, None);
        let mut profile =
            Profile { others, controls, budget, fit, parameter, norm, threshold: quantile * sigma };
        intervals[parameter] = [profile.end(-1.0, quantile)?, profile.end(1.0, quantile)?];
    }
    Ok(intervals)
}

struct Profile<'a, 'b, 'c> {
    /// The fit with this parameter fixed.
    others: DenseFit<'b>,
    controls: Controls,
    budget: &'a mut Budget<'c>,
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
    /// where the model is not defined, or the descent failed.
    height: f64,
}

impl Station {
    fn is_inside(&self) -> bool {
        self.height < 1.0
    }
}

impl Profile<'_, '_, '_> {
    fn station(&mut self, from: &Station, sign: f64, distance: f64) -> Result<Station, Error> {
        /// A point shows a lower minimum only below this share of S, since an exact fit has no threshold.
        const LOWER: f64 = 0.999;
        let (j, space) = (self.parameter, self.others.space());
        let mut params = from.params.clone();
        params[j] = (self.fit.params()[j] + sign * distance).clamp(space.lower[j], space.upper[j]);
        self.others.refix(j, params[j]);
        let mut driver = Driver::new(&mut self.others, self.controls, self.budget);
        let Some(descent) = driver.descend(&params, Stage::default())? else {
            return Ok(Station { params, distance, height: f64::NAN });
        };
        let end = descent.verdict.termination();
        if end == Termination::TimeLimit
            || (end == Termination::IterationLimit && self.controls.max_iterations.is_some())
        {
            return Err(driver.unfinished(&descent, Stage::default(), end));
        }
        let rise = descent.cost - self.fit.rss();
        if rise < -self.threshold.powi(2)
            && descent.cost < LOWER * self.fit.rss()
            && self.fit.r_squared() != Some(1.0)
        {
            let (name, value, rss) = (self.others.names().get(j), params[j], descent.cost);
            let reason = format!(
                "the fit is not the lowest minimum: at {name} = {value:?}, S is {rss:?}; fit again from there, or search"
            );
            return Err(Error::option("profile intervals", reason));
        }
        let height = rise.max(0.0).sqrt() / self.threshold;
        // A descent that failed only bounds the profile from above, so it shows no crossing.
        let is_unknown = height >= 1.0 && matches!(descent.verdict, Verdict::Unfinished(_));
        Ok(Station {
            params: descent.params,
            distance,
            height: if is_unknown { f64::NAN } else { height },
        })
    }

    /// Walks outward, at most doubling the distance so as to stay in the same valley.
    fn end(&mut self, sign: f64, quantile: f64) -> Result<Option<f64>, Error> {
        /// The first point lies this share of the way to a quadratic's end, and so most often inside.
        /// A parameter with no slope moves by the second share of itself.
        const FIRST: [f64; 2] = [0.6, 0.01];
        /// The secant's step is lengthened by this factor, so as to cross, and is at least the second
        /// share of the distance so far.
        const STRIDE: [f64; 2] = [1.1, 0.02];
        /// A profile has levelled off once it is this many first steps and this many estimates away,
        /// and gains less than the height [`LEVEL`].
        const FAR: [f64; 2] = [1e7, 1e3];
        const LEVEL: f64 = 1e-6;
        let (j, space) = (self.parameter, self.others.space());
        let value = self.fit.params()[j];
        let bound = if sign < 0.0 { space.lower[j] } else { space.upper[j] };
        let room = (bound - value).abs();
        let guess = match (self.fit.statuses()[j], self.fit.std_errors()[j]) {
            (Status::Estimated, Some(error)) => FIRST[0] * quantile * error,
            _ if self.norm > 0.0 => FIRST[0] * self.threshold / self.norm,
            _ => FIRST[1] * if value == 0.0 { 1.0 } else { value.abs() },
        };
        if room == 0.0 || value + guess == value {
            return Ok(Some(value));
        }
        let mut inner = Station { params: self.fit.params().into(), distance: 0.0, height: 0.0 };
        let mut distance = guess;
        for _ in 0..STATIONS {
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
                if slope > 0.0 { STRIDE[0] * (1.0 - outer.height) / slope } else { f64::INFINITY };
            distance += to_go.clamp(STRIDE[1] * distance, distance);
            // Further on, rounding would raise a profile that has levelled off.
            if distance > FAR[0] * guess
                && distance > FAR[1] * value.abs()
                && outer.height - inner.height < LEVEL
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
        /// The height is met to the first tolerance, or else jumps within the second share of the distance.
        const TOLERANCE: [f64; 2] = [1e-8, 1e-10];
        /// Bisecting once in this many rounds bounds the work at such a jump.
        const BISECTION: usize = 8;
        let mut gaps = [1.0 - inner.height, outer.height - 1.0];
        let mut last_side = None;
        for round in 0..STATIONS {
            let width = outer.distance - inner.distance;
            let share = gaps[0] / (gaps[0] + gaps[1]);
            let share = if share.is_nan() || (round + 1) % BISECTION == 0 { 0.5 } else { share };
            let middle = self.station(&inner, sign, inner.distance + share * width)?;
            if (middle.height - 1.0).abs() < TOLERANCE[0] {
                return Ok(Some(middle.distance));
            }
            if width < TOLERANCE[1] * outer.distance {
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
