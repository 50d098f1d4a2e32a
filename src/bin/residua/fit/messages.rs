//! Puts the library's errors in terms of the file.

use residua::{Error, Input};

use super::data::Group;
use super::job::{Job, Outcome};
use crate::text::{list, printable};

impl Job<'_> {
    /// The message for an outcome that is no fit.
    pub fn failure(&self, outcome: &Outcome) -> Option<String> {
        let cause = self.cause(outcome.fit.as_ref().err()?, outcome.group);
        Some(subject(outcome.group) + &cause)
    }

    /// The message for a fit whose profile intervals could not be found.
    pub fn profile_failure(&self, outcome: &Outcome) -> Option<String> {
        let cause = self.cause(outcome.profile.as_ref()?.as_ref().err()?, outcome.group);
        Some(format!("{}no profile intervals: {cause}", subject(outcome.group)))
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
                "{}: {} is not finite at the start, where {}; check that row, or give {} --start",
                line(row),
                derivative
                    .as_ref()
                    .map_or("the model".to_owned(), |name| format!("the derivative by {name}")),
                values(row, &roles.predictors),
                if self.args.start.is_empty() { "a" } else { "another" },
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
}

/// What a message about a group starts with.
fn subject(group: &Group) -> String {
    group.label.as_ref().map_or(String::new(), |label| format!("group `{}`: ", printable(label)))
}
