//! Hands the data and the options to the library, and puts its errors in terms of the file.

use rayon::prelude::*;
use residua::{Error, Fit, Formula, Input, Model, ModelData, Setup, Status};

use super::Args;
use super::data::{Data, Group};
use crate::Refusal;
use crate::progress::Progress;
use crate::text::{list, printable};

/// The level of every interval and band.
pub const LEVEL: f64 = 0.95;

pub struct Job<'a> {
    pub args: &'a Args,
    pub formula: &'a Formula,
    pub data: &'a Data<'a>,
    pub model: Model,
}

/// The ends of each parameter's profile interval. An open end is `None`.
type Profile = Vec<[Option<f64>; 2]>;

pub struct Outcome<'a> {
    pub group: &'a Group,
    pub fit: Result<Fit, Error>,
    profile: Option<Result<Profile, Error>>,
}

impl Outcome<'_> {
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()?.as_ref().ok()
    }

    /// What a message about this outcome starts with.
    fn subject(&self) -> String {
        self.group
            .label
            .as_ref()
            .map_or(String::new(), |label| format!("group `{}`: ", printable(label)))
    }
}

impl<'a> Job<'a> {
    pub fn new(args: &'a Args, formula: &'a Formula, data: &'a Data) -> Self {
        Self { args, formula, data, model: data.formula.model() }
    }

    /// Fits every group. A group that cannot be fitted does not stop the others, but a bad option or
    /// a bad cell refuses the whole command.
    pub fn solve(&self, progress: &Progress) -> Result<Vec<Outcome<'a>>, Refusal> {
        let groups = &self.data.groups;
        let solve = |group| {
            let outcome = self.solve_group(group);
            progress.advance();
            outcome
        };
        let outcomes: Vec<Outcome> = if let [group] = &groups[..] {
            progress.stage("fitting");
            vec![solve(group)]
        } else {
            progress.counted_stage("fitting groups", groups.len());
            groups.par_iter().map(solve).collect()
        };

        let is_bad_input = |outcome: &&Outcome| {
            use Error::{InvalidOption, InvalidParameter, InvalidValue};
            matches!(
                outcome.fit,
                Err(InvalidOption { .. } | InvalidParameter { .. } | InvalidValue { .. })
            )
        };
        let never_ran =
            |outcome: &Outcome| outcome.fit.as_ref().is_err_and(|error| error.best().is_none());
        let refused = (outcomes.iter().find(is_bad_input))
            .or_else(|| outcomes.first().filter(|_| outcomes.iter().all(never_ran)));
        if let Some(message) = refused.and_then(|outcome| self.failure(outcome)) {
            return Err(message.into());
        }
        self.check_for_miscased_columns(&outcomes)?;
        Ok(outcomes)
    }

    fn solve_group(&self, group: &'a Group) -> Outcome<'a> {
        let setup = self.setup(group);
        if let Some(x_sigma) = self.data.x_sigma(&group.rows) {
            let fit = setup.x_sigma(x_sigma).solve().map(|orthogonal| orthogonal.fit);
            return Outcome { group, fit, profile: None };
        }
        let fit = setup.solve();
        let to_profile = fit.as_ref().ok().filter(|_| self.args.profile);
        let profile = to_profile.map(|fit| setup.profile_intervals(fit, LEVEL));
        Outcome { group, fit, profile }
    }

    fn setup(&self, Group { rows, .. }: &Group) -> Setup<'_, ModelData<'_>> {
        let Self { args, data, .. } = self;
        let mut setup = self.model.fit(data.x(rows), data.y(rows)).method(args.method.into());
        setup = if args.local { setup.local() } else { setup.search() };
        for (name, value) in &args.start {
            setup = setup.start_at(name.as_str(), *value);
        }
        for (name, [low, high]) in &args.bounds {
            setup = setup.bound(name.as_str(), *low..=*high);
        }
        for (name, value) in &args.fix {
            setup = setup.fix(name.as_str(), *value);
        }
        if let Some(column) = data.weighting(rows) {
            setup = if args.sigma.is_some() { setup.sigma(column) } else { setup.weights(column) };
        }
        if args.absolute_sigma {
            setup = setup.absolute_sigma();
        }
        if let Some(loss) = args.loss {
            setup = setup.loss(loss.into());
        }
        if let Some(scale) = args.loss_scale {
            setup = setup.loss_scale(scale);
        }
        setup
    }

    /// The left side as written or, if it is a plain column, that column's own name.
    pub fn response_name(&self) -> &str {
        match self.data.is_transformed() {
            true => self.formula.response_text(),
            false => &self.data.names[self.data.roles.response[0]],
        }
    }

    /// The message for an outcome that is no fit.
    pub fn failure(&self, outcome: &Outcome) -> Option<String> {
        let cause = self.cause(outcome.fit.as_ref().err()?, outcome.group);
        Some(outcome.subject() + &cause)
    }

    /// The library counts rows from 0 and knows no file; users know lines and columns.
    pub fn cause(&self, error: &Error, group: &Group) -> String {
        let (data, roles) = (self.data, &self.data.roles);
        let line = |row: usize| {
            format!("{}: line {}", self.args.source(), data.line(group.rows.start + row))
        };
        let cell = |row, position: Option<usize>| {
            format!("{}, column `{}`", line(row), position.map_or("", |k| &data.names[k]))
        };
        let values = |row: usize, positions: &[usize]| {
            let value =
                |&k: &usize| format!("{} = {:?}", data.names[k], data.column(k, &group.rows)[row]);
            list(&Vec::from_iter(positions.iter().map(value)))
        };
        match *error {
            Error::InvalidValue { input: Input::Response, row, .. } => {
                let (left, at) = (self.response_name(), values(row, &roles.response));
                format!("{}: `{left}` is not finite at {at}", line(row))
            }
            Error::InvalidValue { input: Input::Sigma, row, value } => {
                format!("{}: sigma is {value:?}, but must be positive", cell(row, roles.weighting))
            }
            Error::InvalidValue { input: Input::Weights, row, value } => {
                format!(
                    "{}: the weight is {value:?}, but cannot be negative",
                    cell(row, roles.weighting)
                )
            }
            Error::InvalidValue { input: Input::XSigma(_), row, value } => {
                format!("{}: sigma is {value:?}, but cannot be negative", cell(row, roles.x_sigma))
            }
            Error::NotFiniteAtStart { row, ref derivative } => format!(
                "{}: {} is not finite at the start, where {}; give another --start",
                line(row),
                derivative
                    .as_ref()
                    .map_or("the model".to_owned(), |name| format!("the derivative by {name}")),
                values(row, &roles.predictors),
            ),
            Error::NoFiniteStart { row } => format!(
                "{}: the search found no start at which the model is finite where {}; check that \
                 row, or give a --start",
                line(row),
                values(row, &roles.predictors),
            ),
            _ => error.to_string(),
        }
    }

    /// The parameters that some fit left undetermined.
    fn undetermined(&self, outcomes: &[Outcome]) -> Vec<&str> {
        let fits = outcomes.iter().filter_map(|outcome| outcome.fit.as_ref().ok());
        let parameters = self.data.formula.parameters().iter().enumerate();
        let undetermined = parameters
            .filter(|&(j, _)| fits.clone().any(|fit| fit.statuses()[j] == Status::Undetermined));
        undetermined.map(|(_, &name)| name).collect()
    }

    /// In `a*x + b*z` over a column `Z`, the product `b*z` would pass for a constant.
    fn check_for_miscased_columns(&self, outcomes: &[Outcome]) -> Result<(), String> {
        for name in self.undetermined(outcomes) {
            let is_alike = |column: &&String| column.to_lowercase() == name.to_lowercase();
            if let Some(column) = self.data.names.iter().find(is_alike) {
                return Err(format!(
                    "`{name}` was read as a parameter, and the data do not determine it. If you \
                     meant the column `{column}`, write it in that case; if not, rename the parameter"
                ));
            }
        }
        Ok(())
    }

    /// What users should know that is no part of a fit's own report.
    pub fn notes(&self, outcomes: &[Outcome]) -> Vec<String> {
        let slips = self.undetermined(outcomes).into_iter().filter_map(|name| {
            let is_near =
                |column: &&String| name.len() > 2 && strsim::osa_distance(name, column) == 1;
            let advice = match self.data.names.iter().find(is_near) {
                Some(column) => format!("did you mean the column `{column}`?"),
                None if name == "e" => "for the exponential, write exp(...)".to_owned(),
                None => return None,
            };
            Some(format!("`{name}` was read as a parameter; {advice}"))
        });
        let profiles = outcomes.iter().filter_map(|outcome| {
            let cause = self.cause(outcome.profile.as_ref()?.as_ref().err()?, outcome.group);
            Some(format!("{}no profile intervals: {cause}", outcome.subject()))
        });
        slips.chain(profiles).collect()
    }
}
