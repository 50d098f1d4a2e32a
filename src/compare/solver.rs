//! What passes between the harness and a solver.

use std::panic;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nalgebra::DMatrix;

use super::TestProblem;
use super::objective::{Objective, sum_of_squares};

/// A run that asks for residuals and Jacobians more often than this is taken to be endless.
pub(super) const MOST_CALLS: usize = 50_000;

/// A least-squares solver. `examples/custom_solver.rs` implements one.
pub trait Solver: Send + Sync {
    /// The name in tables and plots.
    fn name(&self) -> String;

    /// Minimises the sum of the task's squared residuals, from its start.
    ///
    /// This is called once to be judged and then again to be timed, so it should do the same
    /// each time.
    fn solve(&self, task: &Task<'_>) -> Outcome;
}

/// Where a solver stopped, and what it claims.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// The point returned.
    pub params: Vec<f64>,
    /// Whether the solver says that it converged.
    pub converged: bool,
}

/// One problem from one start. As an [`Objective`] it counts what the solver asks of it.
#[derive(Clone, Copy, Debug)]
pub struct Task<'a> {
    pub(super) problem: &'a TestProblem,
    pub(super) start: &'a [f64],
    /// Absent while a run is timed.
    pub(super) recorder: Option<&'a Recorder>,
}

impl Task<'_> {
    /// The point to start from.
    pub fn start(&self) -> &[f64] {
        self.start
    }
}

impl Objective for Task<'_> {
    fn residuals(&self, params: &[f64]) -> Vec<f64> {
        let residuals = self.problem.residuals(params);
        if let Some(recorder) = self.recorder {
            recorder.call(params, Some(sum_of_squares(&residuals)));
        }
        residuals
    }

    fn jacobian(&self, params: &[f64]) -> DMatrix<f64> {
        if let Some(recorder) = self.recorder {
            recorder.call(params, None);
        }
        self.problem.jacobian(params)
    }
}

/// The payload with which an endless run is unwound.
pub(super) struct Endless;

/// Follows one run. It is shared, so that the record outlives a solver that panics or hangs.
#[derive(Debug, Default)]
pub(super) struct Recorder(Mutex<Record>);

#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    /// Points visited. Calls in a row at one point count once, so that it makes no difference
    /// whether a solver takes residuals and Jacobian together or apart.
    pub evaluations: usize,
    /// The count of evaluations and S, each time that S reached a new low.
    pub descent: Vec<(usize, f64)>,
    /// Whether the harness has given the run up.
    pub abandoned: bool,
    calls: usize,
    point: Vec<f64>,
}

impl Recorder {
    /// Notes a call at `params`, and ends the run if it has made too many or was given up.
    pub fn call(&self, params: &[f64], rss: Option<f64>) {
        let mut record = self.record();
        if record.point != params {
            params.clone_into(&mut record.point);
            record.evaluations += 1;
        }
        if let Some(rss) = rss {
            record.reached(rss);
        }
        record.calls += 1;
        if record.calls > MOST_CALLS || record.abandoned {
            drop(record);
            // Unwinding stops any solver, whatever it does with errors, and prints nothing.
            panic::resume_unwind(Box::new(Endless));
        }
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Record {
    /// Notes S at the latest evaluation.
    pub fn reached(&mut self, rss: f64) {
        if rss < self.descent.last().map_or(f64::INFINITY, |&(_, low)| low) {
            self.descent.push((self.evaluations, rss));
        }
    }
}
