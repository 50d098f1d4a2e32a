//! How the built-in solvers fare. Times are left to the benchmarks.

use residua::compare;

use crate::{problem, solver, untimed};

#[test]
fn every_solver_solves_an_easy_problem() {
    let report = untimed([problem("DanWood")], compare::solvers());
    for run in report.runs().iter().filter(|run| run.start == 2) {
        assert!(run.solved() && run.evaluations > 1, "{run:?}");
        assert!(run.descent.last().unwrap().1 < 1.001 * run.least_rss, "{run:?}");
    }
}
