//! Describes a limit: which variables leave, and for where.

use super::{Judge, Lower, RUN_OFF, Verdict};
use crate::error::{Departure, Termination};
use crate::minimize::{End, ORTHOGONAL, SETTLED, Strategy};
use crate::reduce::{LocalModel, Objective};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Limit {
    pub termination: Termination,
    /// Whether the cost has reached its limit, rather than still falling towards it.
    pub has_settled: bool,
    /// The variables that have no estimate, in order, each with the value that it tends to.
    pub leaving: Vec<(usize, f64)>,
    /// Some of those, and any that have no effect, such that holding them leaves a regular problem.
    pub held: Vec<usize>,
    /// The same as `leaving`, for those that are parameters.
    pub departures: Vec<Departure>,
}

/// Where a sequence tends that has gone from `older` to `old` to `last`, while the variable that
/// leads it has doubled or halved twice. This is Aitken's extrapolation.
fn destination(older: f64, old: f64, last: f64) -> f64 {
    /// Increments that shrink by less than this have no sum: a logarithm's stay the same.
    const CONVERGENT: f64 = 0.8;
    /// A sum within this share of the last value is taken for zero.
    const ZERO: f64 = 0.2;
    let ratio = (last - old) / (old - older);
    if ratio.abs() >= CONVERGENT {
        return f64::INFINITY.copysign(last - old);
    }
    let limit = last + (last - old) * ratio / (1.0 - ratio);
    if limit.abs() < ZERO * last.abs() { 0.0 } else { limit }
}

impl<O: Objective, S: Strategy<O>> Judge<'_, '_, '_, O, S> {
    fn limit(
        &self,
        held: Vec<usize>,
        mut leaving: Vec<(usize, f64)>,
        is_falling: bool,
    ) -> Box<Limit> {
        leaving.sort_by_key(|&(variable, _)| variable);
        let parameter_of = |variable| self.minimizer.objective.parameter_of(variable);
        let departure = |&(variable, limit): &(usize, f64)| {
            Some(Departure { parameter: parameter_of(variable)?, limit })
        };
        let termination = match held.iter().copied().find_map(parameter_of) {
            Some(parameter) if !is_falling => Termination::Plateau { parameter },
            _ => Termination::Runaway,
        };
        Box::new(Limit {
            termination,
            has_settled: !is_falling,
            departures: leaving.iter().filter_map(departure).collect(),
            leaving,
            held,
        })
    }

    /// Finds the variables that move with each of the `leaders`, which go outward or inward.
    fn companions(&mut self, leaders: &[(usize, bool)]) -> (Vec<usize>, Vec<(usize, f64)>) {
        /// A variable leaves with a leader if its own change has this share of that one's effect,
        /// within these shares of the residuals' norm.
        const SHARE: f64 = 0.05;
        const OF_RESIDUALS: [f64; 2] = [0.03, 1.0];
        /// Tracing a leader takes two short descents, so only this many are traced.
        const TRACED: usize = 8;

        let (mut held, mut leaving) = (Vec::new(), Vec::<(usize, f64)>::new());
        let mut is_leaving = vec![false; self.anchor.variables.len()];
        for &(j, is_outward) in leaders {
            if std::mem::replace(&mut is_leaving[j], true) {
                continue;
            }
            let value = self.anchor.variables[j];
            // Amid noise, a profile can seem level on the way back to the start.
            let is_outward = is_outward && self.origin.growth(j, value) > RUN_OFF.recip();
            held.push(j);
            leaving.push((j, if is_outward { f64::INFINITY.copysign(value) } else { 0.0 }));
            if held.len() > TRACED || self.anchor.local.column_norms()[j] == 0.0 {
                continue;
            }
            let back = if is_outward { 0.5 } else { 2.0 };
            self.return_to_anchor();
            let mut step_back = |share: f64| {
                self.hold_at(j, share * value).map(|_| self.minimizer.current.variables.clone())
            };
            let (Some(old), Some(older)) = (step_back(back), step_back(back * back)) else {
                continue;
            };
            let (last, residuals) = (&self.anchor.variables, self.anchor.cost.sqrt());
            let effect = |k: usize| self.anchor.local.column_norms()[k] * (last[k] - old[k]).abs();
            let least =
                (SHARE * effect(j)).clamp(OF_RESIDUALS[0] * residuals, OF_RESIDUALS[1] * residuals);
            for k in 0..last.len() {
                if !is_leaving[k]
                    && effect(k) > least
                    && !self.anchor.noise().could_explain(effect(k).powi(2))
                {
                    is_leaving[k] = true;
                    leaving.push((k, destination(older[k], old[k], last[k])));
                }
            }
        }
        (held, leaving)
    }

    /// Describes the limit that the `leaders` go to, unless the valley goes on through infinity.
    pub(super) fn trace_limit(&mut self, leaders: &[(usize, bool)]) -> Result<Box<Limit>, Lower> {
        let (held, leaving) = self.companions(leaders);
        // As k grows, ax/(k + x) becomes a line, which bends the other way as k returns from -∞.
        let mut opposite = self.anchor.variables.clone();
        for &(k, _) in leaving.iter().filter(|(_, limit)| limit.is_infinite() || *limit == 0.0) {
            opposite[k] = self.minimizer.bounds.clamp(k, -opposite[k]);
        }
        self.return_to_anchor();
        if leaving.len() > 1
            && self.probe(&opposite, None, Some(self.anchor.cost)).is_some()
            && self.is_below(self.anchor.cost)
        {
            return Err(Lower::AlongValley { variable: held[0], is_outward: leaders[0].1 });
        }
        Ok(self.limit(held, leaving, false))
    }

    /// The verdict on a descent that is on its way to a limit, led by this variable.
    pub(super) fn runaway(&mut self, variable: usize, is_outward: bool) -> Verdict {
        let (held, leaving) = self.companions(&[(variable, is_outward)]);
        Verdict::Limit(self.limit(held, leaving, true))
    }

    /// The verdict on a descent that every examination has led on to a `lower` point.
    pub(super) fn give_up(&mut self, lower: Lower) -> Verdict {
        let verdict = match lower {
            Lower::Nearby => Verdict::Unfinished(Termination::Stalled),
            Lower::AlongValley { variable, is_outward } => self.runaway(variable, is_outward),
        };
        self.conclude(verdict)
    }

    /// Judges a point at which the cost has settled, in a problem whose variables may drift. Real
    /// scenes have too many receding points to follow each, so this goes by their columns alone.
    /// `None` if none has faded, or if one that has kept its effect could still lower the cost.
    pub(super) fn settle(
        &mut self,
        end: &End<O>,
        poised: &[usize],
    ) -> Result<Option<Verdict>, Lower> {
        /// A variable has faded once its column is this share of what it was at the start.
        const FADED: f64 = 1e-3;
        /// The drift itself goes on lowering the cost by about this many times [`SETTLED`].
        const DRIFT: f64 = 100.0;
        let (gradient, norms) = (self.anchor.local.gradient(), self.anchor.local.column_norms());
        let free = (0..norms.len()).filter(|&j| !end.subproblem.held[j]);
        let pulled: Vec<usize> = free
            .clone()
            .filter(|&j| gradient[j].abs() > norms[j] * (ORTHOGONAL * self.anchor.cost).sqrt())
            .collect();
        let has_faded = |j: usize| norms[j] < FADED * self.origin.column_norms[j];
        if !(pulled.iter().all(|&j| has_faded(j)) && free.clone().any(has_faded)) {
            return Ok(None);
        }
        let idle: Vec<usize> = free.filter(|&j| norms[j] == 0.0).collect();
        let leaving = pulled.iter().map(|&j| (j, f64::INFINITY.copysign(-gradient[j]))).collect();
        self.tolerance += DRIFT * SETTLED * self.anchor.cost;
        self.leave_ridge(poised, &idle)?;
        if end.subproblem.gauss_newton.is_some_and(|solved| solved.is_held_back) {
            // The ridge also hides the directions that a heavy row leaves free.
            self.return_to_anchor();
            self.extrapolate(&end.subproblem.gauss_newton_step)?;
        }
        Ok(Some(match pulled.is_empty() {
            true => Verdict::Minimum(Termination::Settled),
            false => Verdict::Limit(self.limit(pulled, leaving, false)),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::destination;

    #[test]
    fn a_destination_is_told_from_three_points() {
        let of = |f: fn(f64) -> f64| destination(f(100.0), f(200.0), f(400.0));
        assert_eq!(
            [of(|t| -t), of(f64::ln), of(|t| 1.0 / t), of(|t| t.powi(-2))],
            [f64::NEG_INFINITY, f64::INFINITY, 0.0, 0.0]
        );
        assert!((of(|t| 1.5 - 1.0 / t) - 1.5).abs() < 1e-12);
    }
}
