//! Compares least-squares solvers, ours and anyone's, on standard test problems.
//!
//! The harness times each run and judges the point returned by one rule, which [`Verdict`] states.
//! It counts the evaluations too, except those of a recorded [`Model`](crate::Model).
//!
//! ```
//! use residua::compare::{self, Comparison};
//!
//! let mut problems = compare::nist::nonlinear();
//! problems.retain(|problem| problem.name() == "Misra1a");
//!
//! let report = Comparison::new(problems, compare::solvers()).run()?;
//! println!("{report}");
//! assert!(report.runs()[0].solved());
//! # Ok::<(), residua::Error>(())
//! ```
//!
//! To add a solver, implement [`Solver`]. To add a problem, implement
//! [`Residuals`](crate::Residuals) and make a [`TestProblem`] of it. To use these problems, or a
//! [`Problem`](crate::Problem), with another crate, see [`adapters`].

pub mod adapters;
mod harness;
mod judge;
mod mgh;
pub mod nist;
mod objective;
mod ours;
mod peers;
mod plots;
mod problem;
mod report;
mod solver;
mod tables;

pub use harness::Comparison;
pub use judge::Verdict;
pub use mgh::mgh;
pub use objective::Objective;
pub use problem::{Answer, TestProblem};
pub use report::{Cost, Report, Run, Summary};
pub use solver::{Outcome, Solver, Task};

/// The problems of the suites `nist`, `nist-linear` and `mgh`.
pub fn problems() -> Vec<TestProblem> {
    [nist::nonlinear(), nist::linear(), mgh()].concat()
}

/// This crate's methods, the default first, and then each peer with its default and with tuned
/// tolerances.
pub fn solvers() -> Vec<Box<dyn Solver>> {
    ours::solvers().chain(peers::solvers()).collect()
}
