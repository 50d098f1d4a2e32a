//! Names in the formula that a fit shows to have been meant otherwise.

use residua::{Fit, Status};

use super::data::Group;
use super::job::{Job, Outcome};

impl Job<'_> {
    /// Refuses what would pass for a result and is none.
    pub fn check_names(&self, outcomes: &[Outcome]) -> Result<(), String> {
        let is_identity = |outcome: &Outcome| {
            outcome.fit.as_ref().is_ok_and(|fit| self.is_identity(outcome.group, fit))
        };
        if self.response_among_predictors().is_some() && outcomes.iter().any(is_identity) {
            return Err(format!(
                "`{}` is the response, and on the right side it merely fits itself; if you meant a \
                 parameter there, give it another name",
                self.response_name()
            ));
        }
        // In `a*x + b*z` over a column `Z`, the product `b*z` would pass for a constant.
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

    /// Notes on names that may have been misread.
    pub fn slips(&self, outcomes: &[Outcome]) -> Vec<String> {
        let undetermined = self.undetermined(outcomes);
        let slip = |name: &&str| {
            let is_near =
                |column: &&String| name.len() > 2 && strsim::osa_distance(name, column) == 1;
            let advice = match self.data.names.iter().find(is_near) {
                _ if matches!(*name, "PI" | "Pi") => "the constant is written pi".to_owned(),
                _ if !undetermined.contains(name) => return None,
                Some(column) => format!("did you mean the column `{column}`?"),
                None if *name == "e" => "for the exponential, write exp(...)".to_owned(),
                None => return None,
            };
            Some(format!("`{name}` was read as a parameter; {advice}"))
        };
        // An implicit model, such as a diode with a series resistance, does this on purpose.
        let implicit = self.response_among_predictors().map(|_| {
            let name = self.response_name();
            format!("`{name}` is on both sides; the standard errors take it as exact on the right")
        });
        self.data.formula.parameters().iter().filter_map(slip).chain(implicit).collect()
    }

    /// The parameters that some fit left undetermined.
    fn undetermined(&self, outcomes: &[Outcome]) -> Vec<&str> {
        let fits = outcomes.iter().filter_map(|outcome| outcome.fit.as_ref().ok());
        let parameters = self.data.formula.parameters().iter().enumerate();
        let undetermined = parameters
            .filter(|&(j, _)| fits.clone().any(|fit| fit.statuses()[j] == Status::Undetermined));
        undetermined.map(|(_, &name)| name).collect()
    }

    /// The place among the predictors of a response that is a plain column.
    fn response_among_predictors(&self) -> Option<usize> {
        let roles = &self.data.roles;
        let place = roles.predictors.iter().position(|&k| k == roles.response[0]);
        place.filter(|_| !self.data.is_transformed())
    }

    /// Whether the fitted model would return any other response as well, as `N ~ N*exp(-k*t)` does
    /// with k = 0.
    fn is_identity(&self, group: &Group, fit: &Fit) -> bool {
        let other = Vec::from_iter(self.data.y(&group.rows).iter().map(|y| 2.0 * y));
        let mut x = self.data.x(&group.rows);
        if let Some(place) = self.response_among_predictors() {
            x[place] = &other;
        }
        let size = other.iter().fold(0.0, |size: f64, y| size.max(y.abs()));
        let returns = |fitted: Vec<f64>| {
            fitted.iter().zip(&other).all(|(fitted, y)| (fitted - y).abs() < 1e-6 * size)
        };
        self.model.predict(x, fit.params()).is_ok_and(returns)
    }
}
