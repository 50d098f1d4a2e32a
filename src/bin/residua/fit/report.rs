//! The report as text.

use std::io::{self, Write};

use rayon::prelude::*;
use residua::{Fit, Rounded, Search, Status, Table};

use super::job::{BATCH, Job, Outcome};
use crate::text::{count, list, printable};

pub fn write(out: &mut impl Write, job: &Job, outcomes: &[Outcome]) -> io::Result<()> {
    writeln!(out, "{}\n{}", printable(&job.formula.to_string()), summary(job))?;
    if job.args.by.is_some() {
        writeln!(out)?;
        return write_groups(out, job, outcomes);
    }
    if let Some(limit) = outcomes[0].limit() {
        writeln!(out, "\n{}\nS tends to {}", limit.table(), Rounded::to_digits(limit.rss, 6))?;
        return writeln!(out, "NOT CONVERGED: {}", limit.termination);
    }
    // The message about any other failed fit gives its best point.
    let [outcome @ Outcome { fit: Ok(fit), .. }] = outcomes else {
        return Ok(());
    };
    writeln!(out, "\n{fit}")?;
    if outcome.profile().is_some() {
        let names = job.data.formula.parameters().iter().enumerate();
        let mut table = Table::new(["parameter", "95% profile interval"]);
        names.for_each(|(j, &name)| table.push([name, &profile_interval(outcome, fit, j)]));
        write!(out, "\n{table}")?;
    }
    Ok(())
}

/// Says what was read, and above all which names were taken for columns.
fn summary(job: &Job) -> String {
    let (data, roles) = (job.data, &job.data.roles);
    let rows = data.groups.iter().map(|group| group.rows.len()).sum();
    let mut text = count(rows, "row");
    if data.skipped > 0 {
        text += &format!(" ({} left out)", data.skipped);
    }
    text += &format!(
        " of the columns {}",
        list(&data.names_of(&[&roles.response[..], &roles.predictors].concat()))
    );
    let weighting = match (job.args.sigma.is_some(), job.args.absolute_sigma) {
        (true, true) => "absolute sigma from",
        (true, false) => "sigma from",
        (false, true) => "absolute weights from",
        (false, false) => "weights from",
    };
    for (role, position) in
        [(weighting, roles.weighting), ("x sigma from", roles.x_sigma), ("grouped by", roles.by)]
    {
        text.extend(position.map(|k| format!("; {role} {}", data.names[k])));
    }
    text
}

fn profile_interval(outcome: &Outcome, fit: &Fit, j: usize) -> String {
    // A huge standard error says nothing of how precisely the near end is known.
    let error = fit.std_errors()[j].map(|error| error.min(fit.params()[j].abs()));
    match outcome
        .profile()
        .map(|profile| profile[j].map(|end| Some(Rounded::to_error(end?, error))))
    {
        _ if fit.statuses()[j] == Status::Fixed => "fixed".to_owned(),
        Some([Some(low), Some(high)]) => format!("{low} to {high}"),
        Some([Some(low), None]) => format!("above {low}"),
        Some([None, Some(high)]) => format!("below {high}"),
        Some([None, None]) if fit.dof() > 0 => "no limits".to_owned(),
        _ => "-".to_owned(),
    }
}

/// One parameter in a few characters: its value, and its error or why it has none.
pub fn estimate(fit: &Fit, j: usize) -> String {
    let value = fit.params()[j];
    match fit.statuses()[j] {
        Status::Estimated => {
            fit.estimate(j).map_or_else(|error| error.to_string(), |it| it.to_string())
        }
        Status::Fixed => format!("{value:?} (fixed)"),
        Status::AtBound => format!("{value:?} (on bound)"),
        Status::Undetermined => "(undetermined)".to_owned(),
    }
}

fn write_groups(out: &mut impl Write, job: &Job, outcomes: &[Outcome]) -> io::Result<()> {
    let (data, profile) = (job.data, job.args.profile);
    let mut header = vec![data.names_of(data.roles.by.as_slice()).concat(), "rows".to_owned()];
    for &name in data.formula.parameters() {
        header.push(name.to_owned());
        header.extend(profile.then(|| format!("95% profile of {name}")));
    }
    header.extend(["S", "R²", ""].map(String::from));

    let row = |outcome: &Outcome| {
        let label = printable(outcome.group.label.as_deref().unwrap_or_default());
        let mut row = vec![label, outcome.group.rows.len().to_string()];
        match &outcome.fit {
            Ok(fit) => {
                for j in 0..fit.params().len() {
                    row.push(estimate(fit, j));
                    row.extend(profile.then(|| profile_interval(outcome, fit, j)));
                }
                row.push(Rounded::to_digits(fit.rss(), 5).to_string());
                row.push(fit.r_squared().map_or("-".to_owned(), |share| format!("{share:.5}")));
                let left_start =
                    matches!(fit.search(), Search::FoundLower { .. } | Search::Rescued);
                row.push(if left_start { fit.search().to_string() } else { String::new() });
            }
            Err(error) => row.push(match error.best() {
                Some(best) => format!("not converged: {}", best.termination),
                None => format!("not fitted: {}", job.cause(error, outcome.group)),
            }),
        }
        row
    };
    let mut table = Table::new(header);
    for batch in outcomes.chunks(BATCH) {
        batch.par_iter().map(row).collect::<Vec<_>>().into_iter().for_each(|row| table.push(row));
    }
    write!(out, "{table}")
}
