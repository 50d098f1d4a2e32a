//! The options as given, and their checks.

use std::time::{Duration, Instant};

use crate::error::{Error, limits};
use crate::local::{Loss, Plan, Robust, Short, Weights};
use crate::search::Ranges;
use crate::solver::{Method, Settings};
use crate::statistics::{Names, Parameter};

/// An option for one parameter.
#[derive(Clone, Copy, Debug)]
pub(super) enum Entry {
    Start(f64),
    Fix(f64),
    Bounds([f64; 2]),
    Range([f64; 2]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum SearchMode {
    #[default]
    WhenNeeded,
    Always,
    Never,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Options<'a> {
    pub start: Option<Short<f64>>,
    pub entries: Vec<(Parameter, Entry)>,
    pub names: Option<Names>,
    pub weights: Weights<'a>,
    pub absolute_sigma: bool,
    pub loss: Option<Loss>,
    pub loss_scale: Option<f64>,
    pub method: Method,
    pub search: SearchMode,
    pub max_iterations: Option<usize>,
    pub time_limit: Option<Duration>,
    pub least_decrease: f64,
    /// The first mistake that a setter noticed.
    fault: Option<Box<Error>>,
}

impl<'a> Options<'a> {
    pub(super) fn fail(&mut self, error: Error) {
        self.fault.get_or_insert(Box::new(error));
    }

    pub(super) fn weigh(&mut self, weights: Result<Weights<'a>, Error>) {
        match (weights, &self.weights) {
            (Ok(weights), Weights::Equal) => self.weights = weights,
            (Ok(_), _) => self
                .fail(Error::option("weights", "give only one of sigma, weights and covariance")),
            (Err(error), _) => self.fail(error),
        }
    }

    #[inline]
    pub(super) fn check(&self) -> Result<(), Error> {
        if let Some(fault) = &self.fault {
            return Err((**fault).clone());
        }
        if self.loss_scale.is_some() && self.loss.is_none() {
            return Err(Error::option("loss scale", "it needs a loss"));
        }
        self.loss_scale.map(Robust::check_scale).transpose()?;

        if self.loss.is_some() && matches!(self.weights, Weights::Correlated(_)) {
            return Err(Error::option(
                "loss",
                "it needs independent rows, since a covariance spreads one outlier over many",
            ));
        }
        Settings::check_decrease(self.least_decrease)
    }

    /// Starts the clock.
    #[inline]
    pub(super) fn settings(&self) -> Settings {
        let default = Settings::default();
        Settings {
            method: self.method,
            max_iterations: self.max_iterations.unwrap_or(default.max_iterations),
            deadline: self.time_limit.and_then(|limit| Instant::now().checked_add(limit)),
            least_decrease: self.least_decrease,
            ..default
        }
    }

    /// Sorts the options for single parameters into a plan, and checks it.
    #[inline]
    pub(super) fn plan(&self, count: usize, names: &Names) -> Result<(Plan, Ranges), Error> {
        limits::PARAMETERS.check(count)?;
        let invalid = |j: usize, reason: String| Error::InvalidParameter {
            name: names.get(j).into_owned(),
            reason,
        };
        let finite = |j: usize, what: &str, value: f64| match value.is_finite() {
            true => Ok(value),
            false => Err(invalid(j, format!("its {what} is {value}, which is not finite"))),
        };
        let (mut plan, mut ranges) = (Plan::new(count), Ranges::default());
        if let Some(start) = &self.start {
            Error::check_count("start values", start.len(), count)?;
            for (j, (&value, slot)) in start.iter().zip(&mut plan.values).enumerate() {
                *slot = finite(j, "start", value)?;
            }
        }
        if self.entries.is_empty() {
            return Ok((plan, ranges));
        }

        let mut fixed = Short::from_elem(None, count);
        for (parameter, entry) in &self.entries {
            let j = names.find(parameter, count)?;
            match *entry {
                Entry::Start(value) => plan.values[j] = finite(j, "start", value)?,
                Entry::Fix(value) => fixed[j] = Some(finite(j, "fixed value", value)?),
                Entry::Bounds([low, high])
                    if low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY =>
                {
                    (plan.lower[j], plan.upper[j]) =
                        (low.max(plan.lower[j]), high.min(plan.upper[j]));
                    if plan.lower[j] > plan.upper[j] {
                        return Err(invalid(j, "its bounds contradict each other".into()));
                    }
                }
                Entry::Bounds([low, high]) => {
                    return Err(invalid(
                        j,
                        format!("no value lies within its bounds, {low:?} to {high:?}"),
                    ));
                }
                Entry::Range([low, high]) if low <= high && (high - low).is_finite() => {
                    ranges.0.push((j, [low, high]))
                }
                Entry::Range([low, high]) => {
                    return Err(invalid(
                        j,
                        format!("its search range, {low:?} to {high:?}, is empty or not finite"),
                    ));
                }
            }
        }
        for (j, fixed) in fixed.iter_mut().enumerate() {
            let (low, high) = (plan.lower[j], plan.upper[j]);
            let (what, value) =
                fixed.map_or(("start", plan.values[j]), |value| ("fixed value", value));
            if !value.is_nan() && !plan.admits(j, value) {
                return Err(invalid(
                    j,
                    format!("its {what}, {value:?}, is outside its bounds, {low:?} to {high:?}"),
                ));
            }
            *fixed = fixed.or((low == high).then_some(low));
            plan.values[j] = fixed.unwrap_or(value);
        }
        plan.free.retain(|j| fixed[*j].is_none());
        Ok((plan, ranges))
    }
}
