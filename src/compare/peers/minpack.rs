//! The crate `levenberg-marquardt`, a port of MINPACK.

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};

use super::{Settings, TIGHT, TIGHT_STEP};
use crate::compare::adapters::LeastSquares;
use crate::compare::{Outcome, Task};

pub(super) fn levenberg_marquardt(task: &Task<'_>, settings: Settings) -> Outcome {
    let mut solver = LevenbergMarquardt::new();
    if settings == Settings::Tight {
        // Patience is evaluations for each parameter, and 100 by default.
        solver = solver.with_ftol(TIGHT).with_xtol(TIGHT_STEP).with_gtol(TIGHT).with_patience(1000);
    }
    let (solved, report) = solver.minimize(LeastSquares::new(task, task.start()));
    Outcome { params: solved.params().data.into(), converged: report.termination.was_successful() }
}
