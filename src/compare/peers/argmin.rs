//! argmin's Gauss-Newton, with and without a line search, and its L-BFGS.

use std::cell::RefCell;

use argmin::core::{Error, Executor, IterState, Solver, State, TerminationReason};
use argmin::solver::gaussnewton::{GaussNewton, GaussNewtonLS};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use nalgebra::DMatrix;
use nalgebra_peers::DVector;

use super::{Settings, TIGHT};
use crate::compare::adapters::Argmin;
use crate::compare::{Objective, Outcome, Task};

/// The corrections that L-BFGS keeps, as in argmin's own example.
const MEMORY: usize = 7;

pub(super) fn gauss_newton(task: &Task<'_>, settings: Settings) -> Outcome {
    let solver = match settings {
        Settings::Default => Ok(GaussNewton::new()),
        Settings::Tight => GaussNewton::new().with_tolerance(TIGHT),
    };
    execute(&Remembering::new(task), solver, settings)
}

pub(super) fn gauss_newton_line_search(task: &Task<'_>, settings: Settings) -> Outcome {
    let solver = GaussNewtonLS::new(MoreThuenteLineSearch::new());
    let solver = match settings {
        Settings::Default => Ok(solver),
        Settings::Tight => solver.with_tolerance(TIGHT),
    };
    execute(&Remembering::new(task), solver, settings)
}

pub(super) fn lbfgs(task: &Task<'_>, settings: Settings) -> Outcome {
    let solver = LBFGS::new(MoreThuenteLineSearch::new(), MEMORY);
    let solver = match settings {
        Settings::Default => Ok(solver),
        // Both tests are absolute, and the default for S is already below `TIGHT`.
        Settings::Tight => {
            (solver.with_tolerance_grad(TIGHT)).and_then(|s| s.with_tolerance_cost(TIGHT * TIGHT))
        }
    };
    execute(&Remembering::new(task), solver, settings)
}

fn execute<'a, 'b, S, G, J, R>(
    objective: &'a Remembering<'b>,
    solver: Result<S, Error>,
    settings: Settings,
) -> Outcome
where
    S: Solver<Argmin<'a, Remembering<'b>>, IterState<DVector<f64>, G, J, (), R, f64>>,
{
    let start = DVector::from_column_slice(objective.task.start());
    let result = solver.and_then(|solver| {
        Executor::new(Argmin(objective), solver)
            .configure(|state| state.param(start).max_iters(settings.iterations()))
            .run()
    });
    let state = result.as_ref().ok().map(|result| result.state());
    let reason = state.and_then(State::get_termination_reason);
    let best = state.and_then(State::get_best_param);
    Outcome {
        params: best.map_or_else(|| objective.latest.take(), |best| best.as_slice().to_vec()),
        converged: reason == Some(&TerminationReason::SolverConverged),
    }
}

/// argmin returns no point with an error, which a line search may raise at the very minimum. Such
/// a run is credited with the last point at which it took a Jacobian.
struct Remembering<'a> {
    task: Task<'a>,
    latest: RefCell<Vec<f64>>,
}

impl<'a> Remembering<'a> {
    fn new(task: &Task<'a>) -> Self {
        Self { task: *task, latest: RefCell::new(task.start().to_vec()) }
    }
}

impl Objective for Remembering<'_> {
    fn residuals(&self, params: &[f64]) -> Vec<f64> {
        self.task.residuals(params)
    }

    fn jacobian(&self, params: &[f64]) -> DMatrix<f64> {
        self.latest.borrow_mut().copy_from_slice(params);
        self.task.jacobian(params)
    }
}
