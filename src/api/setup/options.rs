//! The options as given, their checks, and the checked fit that they make.

use crate::driver::dense::{Definition, DenseFit, Parameters};
use crate::driver::{self, Controls, Driver, Formulation, SearchMode};
use crate::error::{Error, limits};
use crate::linalg::Short;
use crate::minimize::{Budget, Observer};
use crate::noise::{Loss, LossOption, Weights};
use crate::parameters::{Constraint, Names, Parameter, ParameterSpace};
use crate::search::Ranges;
use crate::statistics::Fit;

/// An option for one parameter.
#[derive(Clone, Copy, Debug)]
pub(super) enum Entry {
    Constraint(Constraint),
    Range([f64; 2]),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options<'a> {
    pub(super) start: Option<Short<f64>>,
    pub(super) entries: Vec<(Parameter, Entry)>,
    pub(super) names: Option<Names>,
    pub weights: Weights<'a>,
    pub(super) loss: Option<Loss>,
    pub(super) loss_scale: Option<f64>,
    pub controls: Controls,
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

    /// Whether anything but weights and names was given.
    pub(crate) fn concerns_whole_fit(&self) -> bool {
        self.start.is_some()
            || !self.entries.is_empty()
            || self.loss.is_some()
            || self.controls != Controls::default()
    }

    pub(super) fn solve(
        &self,
        definition: &dyn Definition,
        observer: Observer,
    ) -> Result<Fit, Error> {
        let budget = &mut Budget::new(self.controls.time_limit, observer);
        let mut fit = self.formulate(definition)?;
        self.check_whole(&mut fit)?;
        Driver::new(&mut fit, self.controls, budget).solve()
    }

    pub(super) fn profile_intervals(
        &self,
        definition: &dyn Definition,
        fit: &Fit,
        level: f64,
    ) -> Result<Vec<[Option<f64>; 2]>, Error> {
        if self.loss.is_some() {
            return Err(Error::option(
                "profile intervals",
                "they are not defined under a robust loss",
            ));
        }
        let budget = &mut Budget::new(self.controls.time_limit, None);
        let mut whole = self.formulate(definition)?;
        Error::check_count("parameters", fit.params().len(), definition.parameter_count())?;
        whole.parameters.space.values.copy_from_slice(fit.params());
        whole.observe()?;
        driver::profile_intervals(&mut whole, self.controls, budget, fit, level)
    }

    /// Checks the options and the shapes of the data, but not the rows.
    #[inline]
    pub(crate) fn formulate<'s>(
        &'s self,
        definition: &'s dyn Definition,
    ) -> Result<DenseFit<'s>, Error> {
        let data = definition.data()?;
        if let Some(fault) = &self.fault {
            return Err((**fault).clone());
        }
        self.controls.check()?;
        let loss = self.loss_option()?;
        if data.remote.is_some() {
            self.check_for_chunks()?;
        }
        Ok(DenseFit::new(definition, data, self.parameters(definition)?, &self.weights, loss))
    }

    /// Checks the rows, which must be enough for the parameters, and that a search is possible.
    #[inline]
    pub(crate) fn check_whole(&self, fit: &mut DenseFit) -> Result<(), Error> {
        fit.observe()?;
        Error::check_rows(fit.observations().rows, fit.space().free.len())?;
        if self.controls.search == SearchMode::Always
            && fit.linear.contains(&false)
            && !fit.can_search()
        {
            let reason =
                "a `Problem` needs a `search_range`, or two bounds, for the parameters to search";
            return Err(Error::option("search", reason));
        }
        Ok(())
    }

    #[inline]
    fn loss_option(&self) -> Result<Option<LossOption>, Error> {
        let Some(loss) = self.loss else {
            return self
                .loss_scale
                .map_or(Ok(None), |_| Err(Error::option("loss scale", "it needs a loss")));
        };
        let option = LossOption { loss, scale: self.loss_scale };
        option.check()?;
        if let Weights::Correlated(_) = self.weights {
            return Err(Error::option(
                "loss",
                "it needs independent rows, since a covariance spreads one outlier over many",
            ));
        }
        Ok(Some(option))
    }

    fn check_for_chunks(&self) -> Result<(), Error> {
        if !matches!(self.weights, Weights::Equal) {
            return Err(Error::option("weights", "give them with each chunk"));
        }
        if self.loss.is_some() && self.loss_scale.is_none() {
            let reason = "it cannot be estimated from chunks, since a median needs all residuals at once; give it";
            return Err(Error::option("loss scale", reason));
        }
        Ok(())
    }

    /// Sorts the options for single parameters, and checks them.
    #[inline]
    fn parameters(&self, definition: &dyn Definition) -> Result<Parameters, Error> {
        let (count, names) = (
            definition.parameter_count(),
            self.names.clone().unwrap_or_else(|| definition.names()),
        );
        limits::PARAMETERS.check(count)?;
        if let Some(start) = &self.start {
            Error::check_count("start values", start.len(), count)?;
        }
        let (mut constraints, mut ranges) = (Short::new(), Ranges::default());
        for (parameter, entry) in &self.entries {
            let j = names.find(parameter, count)?;
            match *entry {
                Entry::Constraint(constraint) => constraints.push((j, constraint)),
                Entry::Range([low, high]) if low <= high && (high - low).is_finite() => {
                    ranges.0.push((j, [low, high]))
                }
                Entry::Range([low, high]) => {
                    return Err(names.invalid(
                        j,
                        format!("its search range, {low:?} to {high:?}, is empty or not finite"),
                    ));
                }
            }
        }
        match ParameterSpace::constrained(count, self.start.as_deref(), &constraints) {
            Ok(space) => Ok(Parameters { names, space, ranges }),
            Err((j, reason)) => Err(names.invalid(j, reason)),
        }
    }
}
