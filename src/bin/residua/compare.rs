//! `residua compare`: runs solvers on the standard test problems and reports on them.

use std::io::{IsTerminal, Write, stderr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use residua::compare::{self, Comparison, Cost, Report, TestProblem};

use crate::destination::Destination;
use crate::progress::Progress;
use crate::{Refusal, print, tell};

/// Compare least-squares solvers on standard test problems
///
/// Each filter takes a list separated by commas. A name selects its exact match or, failing that,
/// every name that begins with it. Case and punctuation do not matter.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Run only these suites: nist, nist-linear, mgh
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    suite: Vec<String>,
    /// Run only these problems
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    problem: Vec<String>,
    /// Run only these solvers. Times are relative to the first
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    solver: Vec<String>,
    /// List the problems and solvers that would run, and stop
    #[arg(long, conflicts_with_all = ["by_problem", "json", "profiles", "curves"])]
    list: bool,
    /// Print a row for each run before the summary
    #[arg(long, conflicts_with = "json")]
    by_problem: bool,
    /// Print a list with an object for each run, and nothing else
    #[arg(long)]
    json: bool,
    /// Write each suite's performance profiles into this folder, as SVG
    #[arg(long, value_name = "FOLDER")]
    profiles: Option<PathBuf>,
    /// Write convergence curves for each problem and start into this folder, as SVG
    #[arg(long, value_name = "FOLDER")]
    curves: Option<PathBuf>,
    /// Repeat each run for this long, and keep its best time
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 2, value_parser = clap::value_parser!(u64).range(..=10_000))]
    timing: u64,
}

/// Runs the command.
pub fn run(args: Args) -> Result<(), Refusal> {
    let problems = select(compare::problems(), "suite", &args.suite, |p| p.suite().into())?;
    let problems = select(problems, "problem", &args.problem, |p| p.name().into())?;
    let solvers = select(compare::solvers(), "solver", &args.solver, |s| s.name())?;
    if args.list {
        let solvers: Vec<String> = solvers.iter().map(|solver| solver.name()).collect();
        return print(|out| writeln!(out, "{}solvers: {}", listing(&problems), solvers.join(" ")));
    }
    // A folder that cannot be made should not cost the user a whole comparison.
    for folder in args.profiles.iter().chain(&args.curves) {
        std::fs::create_dir_all(folder)
            .map_err(|error| format!("cannot make the folder {}: {error}", folder.display()))?;
    }
    if cfg!(debug_assertions) {
        tell("note", "this is a debug build, so its times mean little; build with --release");
    }

    let comparison = Comparison::new(problems, solvers).timing(Duration::from_millis(args.timing));
    let progress = Progress::start();
    progress.counted_stage("comparing", comparison.run_count());
    let (mut suite, mut done) = (String::new(), 0);
    let report = comparison.run_with(|run| {
        // Where there is no terminal for a bar, as in a log, each suite gets a line.
        if suite != run.suite && !stderr().is_terminal() {
            suite.clone_from(&run.suite);
            let all = comparison.run_count();
            tell("progress", &format!("{done} of {all} runs done; now the suite {suite}"));
        }
        done += 1;
        progress.reach(done);
    })?;
    drop(progress);

    print(|out| match args {
        Args { json: true, .. } => writeln!(out, "{}", serde_json::to_string(&report)?),
        Args { by_problem: true, .. } => writeln!(out, "{}\n{report}", report.by_problem()),
        _ => writeln!(out, "{report}"),
    })?;
    write_plots(&report, &args)
}

/// The items that `wanted` names, in its order, or all of them if it is empty.
fn select<T>(
    items: Vec<T>,
    kind: &str,
    wanted: &[String],
    name: impl Fn(&T) -> String,
) -> Result<Vec<T>, String> {
    if wanted.is_empty() {
        return Ok(items);
    }
    let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let mut names: Vec<String> = items.iter().map(name).collect();
    let keys: Vec<String> = names.iter().map(|name| plain(name)).collect();
    let mut items: Vec<Option<T>> = items.into_iter().map(Some).collect();
    let mut selected = Vec::new();
    for given in wanted {
        let wanted = plain(given);
        let exact = keys.contains(&wanted);
        let matches = |key: &String| if exact { *key == wanted } else { key.starts_with(&wanted) };
        if wanted.is_empty() || !keys.iter().any(matches) {
            names.dedup();
            return Err(format!("there is no {kind} `{given}`; choose from {}", names.join(", ")));
        }
        let matching = items.iter_mut().zip(&keys).filter(|(_, key)| matches(key));
        selected.extend(matching.filter_map(|(item, _)| item.take()));
    }
    Ok(selected)
}

fn listing(problems: &[TestProblem]) -> String {
    let line = |suite: &[TestProblem]| {
        let names: Vec<&str> = suite.iter().map(TestProblem::name).collect();
        format!("{}: {}\n", suite[0].suite(), names.join(" "))
    };
    problems.chunk_by(|p, q| p.suite() == q.suite()).map(line).collect()
}

fn write_plots(report: &Report, args: &Args) -> Result<(), Refusal> {
    let write = |folder: &Path, name: String, svg: String| {
        let path = folder.join(name);
        Destination::new(&path, None)?.draft(|file| file.write_all(svg.as_bytes()))?.publish()
    };
    for suite in report.suites() {
        if let Some(folder) = &args.profiles {
            for (name, cost) in [("time", Cost::Time), ("evaluations", Cost::Evaluations)] {
                write(
                    folder,
                    format!("profile-{suite}-{name}.svg"),
                    report.profile_svg(suite, cost),
                )?;
            }
        }
        if let Some(folder) = &args.curves {
            for runs in report.contests(suite) {
                let (problem, start) = (&runs[0].problem, runs[0].start);
                if let Some(svg) = report.convergence_svg(suite, problem, start) {
                    write(folder, format!("convergence-{problem}-{start}.svg"), svg)?;
                }
            }
        }
    }
    Ok(())
}
