//! The report as JSON: the library's, with what only the program knows added.

use std::io::{self, Write};

use rayon::prelude::*;
use serde_json::{Value, json, to_value};

use super::job::{BATCH, Job, Outcome};

/// One object or, with `--by`, a list with an object on each line.
pub fn write(
    out: &mut impl Write,
    job: &Job,
    outcomes: &[Outcome],
    notes: &[String],
) -> io::Result<()> {
    let notes = [&job.data.notes, notes].concat();
    if job.args.by.is_none() {
        return writeln!(out, "{:#}", report(job, &outcomes[0], &notes)?);
    }
    let mut lead = "[";
    for batch in outcomes.chunks(BATCH) {
        let lines =
            batch.par_iter().map(|outcome| serde_json::to_string(&report(job, outcome, &notes)?));
        for line in lines.collect::<Result<Vec<_>, _>>()? {
            write!(out, "{lead}\n{line}")?;
            lead = ",";
        }
    }
    writeln!(out, "\n]")
}

fn report(job: &Job, outcome: &Outcome, notes: &[String]) -> serde_json::Result<Value> {
    let (data, group) = (job.data, outcome.group);
    let mut report = match &outcome.fit {
        Ok(fit) => to_value(fit)?,
        Err(error) => error.best().map(to_value).transpose()?.unwrap_or_else(|| {
            json!({
                "converged": false,
                "termination": job.cause(error, group),
                "iterations": 0,
                "rss": null,
                "dof": null,
                "parameters": [],
            })
        }),
    };
    let parameters = report["parameters"].as_array_mut().into_iter().flatten();
    for (j, parameter) in parameters.enumerate() {
        parameter["profile_interval"] = json!(outcome.profile().map(|profile| profile[j]));
    }
    if let Some(label) = &group.label {
        report["group"] = json!(label);
    }
    report["formula"] = json!(job.formula.to_string());
    report["columns"] = json!({
        "response": data.names_of(&data.roles.response),
        "predictors": data.names_of(&data.roles.predictors),
    });
    report["rows_skipped"] = json!(data.skipped);
    report["notes"] = json!(notes);
    Ok(report)
}
