//! A fit as text.

use std::fmt;

use super::{Fit, Rounded, Search, Table};
use crate::error::BestPoint;
use crate::parameters::Status;

/// Correlations are pointed out from here on.
const STRONG: f64 = 0.95;
/// The most parameters and pairs that are listed.
const LISTED: usize = 60;
const PAIRS: usize = 6;

fn plural(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

impl fmt::Display for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRun => f.write_str("other minima were not searched for"),
            Self::FoundStart => f.write_str("chosen by the search"),
            Self::KeptStart => f.write_str(
                "the search found nothing significantly lower than the start's own minimum",
            ),
            Self::FoundLower { start_cost } => {
                let cost = Rounded::to_digits(*start_cost, 6);
                write!(
                    f,
                    "the search found this minimum, significantly lower than the start's own ({cost})"
                )
            }
            Self::LowerWithoutMinimum { cost } => {
                let cost = Rounded::to_digits(*cost, 6);
                write!(
                    f,
                    "this is the start's own minimum; the search got down to {cost} but found no minimum there, so doubt the model"
                )
            }
            Self::Rescued => {
                f.write_str("the start led to no minimum, and the search found this one")
            }
        }
    }
}

impl Fit {
    fn write_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let intervals = self.intervals(0.95).map_err(|_| fmt::Error)?;
        let mut table =
            Table::new(["parameter", "estimate", "std. error", "95% interval"]).right_aligned(1..3);
        for (j, &value) in self.params().iter().enumerate().take(LISTED) {
            let error = self.std_errors()[j];
            let remark = match (self.statuses()[j], intervals[j]) {
                (_, Some([low, high])) => {
                    format!(
                        "{} to {}",
                        Rounded::to_error(low, error),
                        Rounded::to_error(high, error)
                    )
                }
                (Status::Fixed, _) => "fixed".into(),
                (Status::AtBound, _) => "on its bound".into(),
                (Status::Undetermined, _) => "not determined by the data".into(),
                (Status::Estimated, _) => "the noise cannot be estimated".into(),
            };
            let [value, error] = estimate_cells(value, error);
            table.push([&*self.names.get(j), &value, &error, &remark]);
        }
        write!(f, "{table}")?;
        if self.params().len() > LISTED {
            writeln!(f, "and {} more", self.params().len() - LISTED)?;
        }
        Ok(())
    }

    fn write_goodness(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rss, dof) =
            (Rounded::to_digits(self.rss(), 6), plural(self.dof(), "degree", "degrees"));
        write!(f, "S = {rss} on {dof} of freedom")?;
        match self.reduced_chi_square() {
            Some(_) if self.loss().is_some() => {}
            Some(chi) if self.observations.is_weighted => {
                write!(f, ", reduced chi-square {}", Rounded::to_digits(chi, 4))?
            }
            Some(chi) => {
                write!(f, ", residual standard deviation {}", Rounded::to_digits(chi.sqrt(), 4))?
            }
            None => {}
        }
        if let Some(share) = self.r_squared() {
            let decimals = (2.0 - (1.0 - share).log10()).clamp(3.0, 10.0) as usize;
            write!(f, ", R² = {share:.decimals$}")?;
        }
        writeln!(f)?;
        if let Some((loss, scale)) = self.loss() {
            writeln!(
                f,
                "{loss} loss with scale {}; S and R² include the outliers",
                Rounded::to_digits(scale, 4)
            )?;
        }
        Ok(())
    }

    fn write_correlations(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.params().len();
        if count > LISTED {
            return Ok(());
        }
        let correlation = self.correlation();
        let pairs = (0..count).flat_map(|i| (i + 1..count).map(move |j| (i, j)));
        let mut strong: Vec<_> = pairs.filter(|&pair| correlation[pair].abs() >= STRONG).collect();
        strong.sort_by(|&a, &b| correlation[b].abs().total_cmp(&correlation[a].abs()));
        for (k, &(i, j)) in strong.iter().take(PAIRS).enumerate() {
            let lead = if k == 0 { "Strongly correlated:" } else { "," };
            write!(
                f,
                "{lead} {} and {} ({:+.3})",
                self.names.get(i),
                self.names.get(j),
                correlation[(i, j)]
            )?;
        }
        match strong.len() {
            0 => Ok(()),
            1..=PAIRS => writeln!(f),
            all => writeln!(f, ", and {} more", all - PAIRS),
        }
    }
}

impl BestPoint {
    /// The parameters as in a fit's report. In a limit, those that converge have standard errors,
    /// and the others say where they go.
    pub fn table(&self) -> Table {
        let mut table = Table::new(["parameter", "estimate", "std. error", ""]).right_aligned(1..3);
        for (j, (name, &value)) in self.names.iter().zip(&self.params).enumerate() {
            let [value, error] = estimate_cells(value, self.std_errors[j]);
            match self.departure(j) {
                Some(departure) => table.push([name, "-", "-", &departure.to_string()]),
                None => table.push([name, &value, &error, ""]),
            }
        }
        table
    }
}

/// A value and its standard error.
fn estimate_cells(value: f64, error: Option<f64>) -> [String; 2] {
    [
        Rounded::to_error(value, error).to_string(),
        error.map_or("-".into(), |error| Rounded::to_digits(error, 3).to_string()),
    ]
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_table(f)?;
        writeln!(f)?;
        self.write_goodness(f)?;
        self.write_correlations(f)?;
        if self.search() != Search::NotRun {
            writeln!(f, "Start: {}", self.search())?;
        }
        let iterations = plural(self.iterations(), "iteration", "iterations");
        write!(f, "Converged in {iterations}: {}", self.termination())
    }
}
