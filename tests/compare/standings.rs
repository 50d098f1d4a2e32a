//! How the built-in solvers fare. Times are left to the benchmarks.

use residua::compare::{self, nist};

use crate::{problem, solver, untimed};

#[test]
fn every_solver_solves_an_easy_problem() {
    let report = untimed([problem("DanWood")], compare::solvers());
    for run in report.runs().iter().filter(|run| run.start == 2) {
        assert!(run.solved() && run.evaluations > 1, "{run:?}");
        assert!(run.descent.last().unwrap().1 < 1.001 * run.least_rss, "{run:?}");
    }
}

#[test]
fn the_default_method_solves_all_of_nist() {
    let report = untimed([nist::nonlinear(), nist::linear()].concat(), [solver("residua-lm")]);
    for run in report.runs() {
        let digits = if run.problem == "Filip" { 7.0 } else { 8.0 };
        assert!(run.converged && run.digits >= digits, "{run:?}");
    }
}

#[test]
fn the_default_method_claims_nothing_false_on_mgh() {
    for run in untimed(compare::mgh(), [solver("residua-lm")]).runs() {
        assert!(!run.false_success(), "{run:?}");
    }
}

#[test]
fn basin_seldom_claims_a_plateau_under_its_orthogonality_test() {
    let report = untimed(compare::mgh(), [solver("basin-lm-qr-orthogonality-tight")]);
    let summary = &report.summary("mgh")[0];
    // The figures are 83 and 3. The slack is for another platform's rounding.
    assert!(summary.solved >= 81 && summary.false_successes <= 5, "{summary:?}");
}
