//! The test problems, the harness that judges solvers on them, and the adapters.

#![cfg(feature = "compare")]

mod adapters;
mod harness;
mod judge;
mod problems;
mod report;
mod standings;

use std::time::Duration;

use residua::compare::{self, Comparison, Outcome, Report, Solver, Task, TestProblem};

/// A solver made of a name and a closure.
struct Scripted<F>(&'static str, F);

impl<F: Fn(&Task<'_>) -> Outcome + Send + Sync> Solver for Scripted<F> {
    fn name(&self) -> String {
        self.0.into()
    }

    fn solve(&self, task: &Task<'_>) -> Outcome {
        (self.1)(task)
    }
}

fn scripted(
    name: &'static str,
    solve: impl Fn(&Task<'_>) -> Outcome + Send + Sync + 'static,
) -> Box<dyn Solver> {
    Box::new(Scripted(name, solve))
}

fn claim(params: &[f64]) -> Outcome {
    Outcome { params: params.to_vec(), converged: true }
}

fn problem(name: &str) -> TestProblem {
    compare::problems().into_iter().find(|problem| problem.name() == name).unwrap()
}

fn solver(name: &str) -> Box<dyn Solver> {
    compare::solvers().into_iter().find(|solver| solver.name() == name).unwrap()
}

fn untimed(
    problems: impl IntoIterator<Item = TestProblem>,
    solvers: impl IntoIterator<Item = Box<dyn Solver>>,
) -> Report {
    // The limit is far off, so that a busy machine changes no verdict.
    let comparison = Comparison::new(problems, solvers).time_limit(Duration::from_secs(600));
    comparison.timing(Duration::ZERO).run().unwrap()
}
