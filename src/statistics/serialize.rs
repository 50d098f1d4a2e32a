//! Results in the shape of the command line's JSON report.

use serde::{Serialize, Serializer};

use super::{Fit, Search};
use crate::error::BestPoint;
use crate::noise::Loss;
use crate::parameters::Status;

/// The matrices are left out above this many parameters.
const LARGEST_MATRIX: usize = 1000;

#[derive(Default, Serialize)]
struct Report {
    converged: bool,
    termination: String,
    iterations: usize,
    evaluations: usize,
    rss: f64,
    dof: Option<usize>,
    parameters: Vec<Entry>,
    rows: Option<usize>,
    rank: Option<usize>,
    reduced_chi_square: Option<f64>,
    r_squared: Option<f64>,
    aic: Option<f64>,
    bic: Option<f64>,
    loss: Option<Loss>,
    loss_scale: Option<f64>,
    search: Option<&'static str>,
    covariance: Option<Vec<Vec<Option<f64>>>>,
    correlation: Option<Vec<Vec<Option<f64>>>>,
}

#[derive(Default, Serialize)]
struct Entry {
    name: String,
    value: f64,
    std_error: Option<f64>,
    determined: bool,
    at_bound: bool,
    fixed: bool,
    interval: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tends_to: Option<Destination>,
}

/// JSON has no number for infinity.
#[derive(Serialize)]
#[serde(untagged)]
enum Destination {
    Finite(f64),
    Infinite(&'static str),
}

impl From<f64> for Destination {
    fn from(limit: f64) -> Self {
        match limit {
            f64::INFINITY => Self::Infinite("infinity"),
            f64::NEG_INFINITY => Self::Infinite("-infinity"),
            _ => Self::Finite(limit),
        }
    }
}

impl Serialize for Fit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let intervals = self.intervals(0.95).map_err(serde::ser::Error::custom)?;
        let entry = |(j, name): (usize, String)| Entry {
            name,
            value: self.params()[j],
            std_error: self.std_errors()[j],
            determined: self.statuses()[j] != Status::Undetermined,
            at_bound: self.statuses()[j] == Status::AtBound,
            fixed: self.statuses()[j] == Status::Fixed,
            interval: intervals[j],
            tends_to: None,
        };
        let rows = |matrix: nalgebra::DMatrix<f64>| {
            let finite = |x: &f64| x.is_finite().then_some(*x);
            matrix.row_iter().map(|row| row.iter().map(finite).collect()).collect()
        };
        let is_small = self.params().len() <= LARGEST_MATRIX;
        let report = Report {
            converged: true,
            termination: self.termination().to_string(),
            iterations: self.iterations(),
            evaluations: self.evaluations(),
            rss: self.rss(),
            dof: Some(self.dof()),
            parameters: self.names().into_iter().enumerate().map(entry).collect(),
            rows: Some(self.rows()),
            rank: Some(self.rank()),
            reduced_chi_square: self.reduced_chi_square(),
            r_squared: self.r_squared(),
            aic: self.aic(),
            bic: self.bic(),
            loss: self.loss().map(|(loss, _)| loss),
            loss_scale: self.loss().map(|(_, scale)| scale),
            search: Some(match self.search() {
                Search::NotRun => "not-run",
                Search::FoundStart => "found-start",
                Search::KeptStart => "kept-start",
                Search::FoundLower { .. } => "found-lower",
                Search::LowerWithoutMinimum { .. } => "lower-without-minimum",
                Search::Rescued => "rescued",
            }),
            covariance: is_small.then(|| rows(self.covariance())),
            correlation: is_small.then(|| rows(self.correlation())),
        };
        report.serialize(serializer)
    }
}

/// The same fields as a [`Fit`], with `converged` false and no statistics but those of a limit.
impl Serialize for BestPoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entry = |(j, name): (usize, &String)| Entry {
            name: name.clone(),
            value: self.params[j],
            std_error: self.std_errors[j],
            determined: self.std_errors[j].is_some(),
            tends_to: self.departure(j).map(|departure| departure.limit.into()),
            ..Entry::default()
        };
        let report = Report {
            termination: self.termination.to_string(),
            iterations: self.iterations,
            evaluations: self.evaluations,
            rss: self.rss,
            parameters: self.names.iter().enumerate().map(entry).collect(),
            ..Report::default()
        };
        report.serialize(serializer)
    }
}
