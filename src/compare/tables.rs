//! A report as text. The tables are valid Markdown.

use std::fmt;

use super::{Report, Run, ours};
use crate::Table;

const RULE: &str = "\
solved       4 digits in every parameter or, where only S is known, 5 digits in the norm of f
local        ended elsewhere, where no nearby step lowers S
false        claimed convergence where S still falls, on a plateau, or where S is not finite
plateau      those false claims that are on a plateau
aborted      panicked or never ended
digits       median over the solved runs
evaluations  points visited, as a multiple of the first solver's: the geometric mean over the
and time     runs that both solved";

const LIKE_FOR_LIKE: &str = "\
To compare solvers alone, take the time of residua-lm-problem, which runs on dual numbers as the
peers do. On NIST the other residua solvers run a Model, recorded before the clock starts, so their
times also gain from its faster derivatives.";

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = [
            "solver",
            "solved",
            "8 digits",
            "local",
            "false",
            "plateau",
            "aborted",
            "digits",
            "evaluations",
            "time",
        ];
        let figure =
            |value: Option<f64>, decimals| value.map_or("-".into(), |v| format!("{v:.decimals$}"));
        for suite in self.suites() {
            let rows = self.summary(suite).into_iter().map(|summary| {
                [
                    summary.solver,
                    format!("{}/{}", summary.solved, summary.runs),
                    summary.precise.to_string(),
                    summary.local.to_string(),
                    summary.false_successes.to_string(),
                    summary.plateaus.to_string(),
                    summary.aborted.to_string(),
                    figure(summary.median_digits, 1),
                    figure(summary.relative_evaluations, 2),
                    figure(summary.relative_time, 2),
                ]
            });
            writeln!(f, "Suite {suite}\n\n{}", table(header, 1, rows))?;
        }
        f.write_str(RULE)?;
        if self.runs().iter().any(|run| ours::prefers_model(&run.solver)) {
            write!(f, "\n\n{LIKE_FOR_LIKE}")?;
        }
        Ok(())
    }
}

impl Report {
    /// A table with a row for each run, by problem and start.
    pub fn by_problem(&self) -> String {
        let header = [
            "suite",
            "problem",
            "start",
            "solver",
            "verdict",
            "claim",
            "digits",
            "evaluations",
            "µs",
        ];
        let row = |run: &Run| {
            let claim = match (run.false_success(), run.converged) {
                (true, _) => "FALSE",
                (false, true) => "converged",
                (false, false) => "-",
            };
            [
                run.suite.clone(),
                run.problem.clone(),
                run.start.to_string(),
                run.solver.clone(),
                run.verdict.to_string(),
                claim.into(),
                format!("{:.1}", run.digits),
                run.evaluations.to_string(),
                format!("{:.1}", run.seconds * 1e6),
            ]
        };
        table(header, 6, self.runs().iter().map(row))
    }
}

/// A table whose first `labels` columns are aligned left, and the others right.
fn table<const N: usize>(
    header: [&str; N],
    labels: usize,
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new(header).right_aligned(labels..N).markdown();
    rows.for_each(|row| table.push(row));
    table.to_string()
}
