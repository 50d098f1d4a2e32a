//! `--output`: the data, the curve, its band and the residuals as CSV.

use std::io::{self, Write};
use std::ops::Range;

use rayon::prelude::*;
use residua::Fit;

use super::data::Group;
use super::job::{Job, LEVEL};

/// Each thread formats so many rows at a time, and so many of those chunks are held at once.
const CHUNK: usize = 4096;
const BATCH: usize = 32;

pub fn write(file: &mut dyn Write, job: &Job, fits: &[(&Group, &Fit)]) -> io::Result<()> {
    let (data, roles) = (job.data, &job.data.roles);
    let mut names = vec!["line"];
    names.extend(data.names_of(roles.by.as_slice()));
    names.extend(data.names_of(&roles.predictors));
    names.push(job.response_name());
    names.extend(data.names_of(&roles.uncertainties()));
    names.extend(["fitted", "residual", "band_lower", "band_upper"]);
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(distinct(&names).iter().map(|name| inert(name)))?;
    file.write_all(&header.into_inner().map_err(io::Error::other)?)?;

    let chunks = Vec::from_iter(fits.iter().flat_map(|&(group, fit)| {
        let starts = group.rows.clone().step_by(CHUNK);
        starts.map(move |start| (group, fit, start..group.rows.end.min(start + CHUNK)))
    }));
    for batch in chunks.chunks(BATCH) {
        let texts = batch.par_iter().map(|(group, fit, rows)| format_rows(job, group, fit, rows));
        for text in texts.collect::<io::Result<Vec<_>>>()? {
            file.write_all(&text)?;
        }
    }
    Ok(())
}

fn format_rows(job: &Job, group: &Group, fit: &Fit, rows: &Range<usize>) -> io::Result<Vec<u8>> {
    let data = job.data;
    let band = job.model.confidence_band(fit, data.x(rows), LEVEL).map_err(io::Error::other)?;
    let label = Vec::from_iter(group.label.as_deref().map(inert));
    let mut columns = data.x(rows);
    columns.push(data.y(rows));
    columns.extend(data.weighting(rows).into_iter().chain(data.x_sigma(rows)));

    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    let mut given = Vec::new();
    for (k, (curve, y)) in band.iter().zip(data.y(rows)).enumerate() {
        given.clear();
        given.extend(columns.iter().map(|column| column[k]));
        let ends = curve.interval.map_or([None; 2], |ends| ends.map(Some));
        writer.serialize((
            data.line(rows.start + k),
            &label,
            &given,
            curve.value,
            y - curve.value,
            ends,
        ))?;
    }
    writer.into_inner().map_err(io::Error::other)
}

/// Text that a spreadsheet would run as a formula gets an apostrophe in front.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@'])
        && !text.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// The table may have a `line` or a `residual` of its own; a repeated name gets an underscore.
fn distinct(names: &[&str]) -> Vec<String> {
    let mut distinct: Vec<String> = Vec::new();
    for name in names {
        let mut name = (*name).to_owned();
        while distinct.contains(&name) {
            name.push('_');
        }
        distinct.push(name);
    }
    distinct
}
