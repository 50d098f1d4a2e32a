//! `residua fit`: read the table, fit each group, save the files, print the report.

mod data;
mod export;
mod figure;
mod job;
mod json;
mod messages;
mod options;
mod report;
mod slips;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use residua::Formula;
use same_file::Handle;

use self::data::Data;
use self::job::{Job, Outcome};
pub use self::options::Args;
use crate::destination::Destination;
use crate::progress::Progress;
use crate::text::{count, printable};
use crate::{Refusal, print, tell};

/// The most failed groups that get a message each. The report lists them all.
const FAILURES_TOLD: usize = 10;

pub fn run(args: &Args) -> Result<ExitCode, Refusal> {
    if !args.formula.contains('~') && args.source().contains('~') && !args.file.exists() {
        return Err("the file comes first, and then the formula".into());
    }
    let formula = Formula::parse(&args.formula)?;
    let (input, identity) =
        open(&args.file).map_err(|error| format!("{}: {error}", args.source()))?;
    let files = Files::new(args, identity.as_ref())?;

    let progress = Progress::start();
    let data = Data::read(input, &formula, args, &progress)?;
    progress.tell(&data.notes);
    let job = Job::new(args, &formula, &data);
    let outcomes = job.solve(&progress)?;
    let mut notes = job.slips(&outcomes);
    notes.extend(first_few(outcomes.iter().filter_map(|outcome| job.profile_failure(outcome))));
    progress.stage("writing");
    files.save(&job, &outcomes, &mut notes)?;
    progress.tell(&notes);
    drop(progress);

    print(|out| match args.json {
        true => json::write(out, &job, &outcomes, &notes),
        false => report::write(out, &job, &outcomes),
    })?;

    let failures = first_few(outcomes.iter().filter_map(|outcome| job.failure(outcome)));
    failures.iter().for_each(|failure| tell("error", failure));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The first messages about groups that failed, and a count of the rest.
fn first_few(mut failures: impl Iterator<Item = String>) -> Vec<String> {
    let mut told = Vec::from_iter(failures.by_ref().take(FAILURES_TOLD));
    if let more @ 1.. = failures.count() {
        told.push(format!("and {} failed", count(more, "other group")));
    }
    told
}

/// The input, and its identity if it has one.
fn open(path: &Path) -> io::Result<(Box<dyn Read + Send>, Option<Handle>)> {
    if path == Path::new("-") {
        return Ok((Box::new(io::stdin()), Handle::stdin().ok()));
    }
    let file = File::open(path)?;
    let identity = Handle::from_file(file.try_clone()?).ok();
    Ok((Box::new(file), identity))
}

/// Where `--plot` and `--output` go.
struct Files {
    plot: Option<Destination>,
    output: Option<Destination>,
}

impl Files {
    fn new(args: &Args, input: Option<&Handle>) -> Result<Self, Refusal> {
        let checked = |path: &Option<PathBuf>| {
            path.as_deref().map(|path| Destination::new(path, input)).transpose()
        };
        let (plot, output) = (checked(&args.plot)?, checked(&args.output)?);
        if plot.is_some() && plot == output {
            return Err("--plot and --output name the same file".into());
        }
        Ok(Self { plot, output })
    }

    /// Replaces neither file until both are complete.
    fn save(
        &self,
        job: &Job,
        outcomes: &[Outcome],
        notes: &mut Vec<String>,
    ) -> Result<(), Refusal> {
        let mut drafts = Vec::new();
        if let Some(plot) = &self.plot {
            let curves = Vec::from_iter(
                outcomes.iter().filter_map(|outcome| Some((outcome, outcome.params()?))),
            );
            notes.extend(omission("--plot", curves.len(), outcomes.len()));
            let shown = &curves[..curves.len().min(crate::plot::MAX_SERIES)];
            if shown.len() < curves.len() {
                notes.push(format!(
                    "the plot shows the first {} of {} fits",
                    shown.len(),
                    curves.len()
                ));
            }
            if !shown.is_empty() {
                let svg = figure::of(job, shown)?.to_svg()?;
                drafts.push(plot.draft(|file| file.write_all(svg.as_bytes()))?);
            }
        }
        if let Some(output) = &self.output {
            let fits = Vec::from_iter(
                outcomes
                    .iter()
                    .filter_map(|outcome| Some((outcome.group, outcome.fit.as_ref().ok()?))),
            );
            notes.extend(omission("--output", fits.len(), outcomes.len()));
            if !fits.is_empty() {
                drafts.push(output.draft(|file| export::write(file, job, &fits))?);
            }
        }
        Ok(drafts.into_iter().try_for_each(|draft| draft.publish())?)
    }
}

/// The note on a file that holds only some of all groups.
fn omission(option: &str, held: usize, all: usize) -> Option<String> {
    match all - held {
        0 => None,
        _ if held == 0 => {
            Some(format!("no file was written for {option}, since there is no fit to show"))
        }
        failed => Some(format!("{option} leaves out {} with no fit", count(failed, "group"))),
    }
}

impl Args {
    /// The input, as messages name it.
    fn source(&self) -> String {
        match self.file.to_string_lossy() {
            name if name == "-" => "standard input".to_owned(),
            name => printable(&name),
        }
    }
}
