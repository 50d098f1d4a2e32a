//! basin's Levenberg-Marquardt, as it comes, with Nielsen's damping, and with QR.

use std::convert::Infallible;

use basin::{Executor, Jacobian, LevenbergMarquardt, LmDamping, PointState, Residual};
use nalgebra::{DMatrix, DVector};

use super::{Settings, TIGHT, TIGHT_STEP};
use crate::compare::{Objective, Outcome, Task};

type State = PointState<DVector<f64>>;

/// Runs `$solver`. Under tight settings an absolute test ends a run at a singular zero, where no
/// relative test can. Adding it changes the solver's type, hence the macro.
macro_rules! run {
    ($task:expr, $solver:expr, $settings:expr) => {
        match $settings {
            Settings::Default => execute($task, $solver, $settings),
            Settings::Tight => execute(
                $task,
                $solver.with_absolute_cost_change_tolerance(TIGHT * TIGHT),
                $settings,
            ),
        }
    };
}

pub(super) fn cholesky(task: &Task<'_>, settings: Settings) -> Outcome {
    run!(task, configured(settings), settings)
}

pub(super) fn nielsen(task: &Task<'_>, settings: Settings) -> Outcome {
    run!(task, configured(settings).with_damping(LmDamping::Nielsen), settings)
}

pub(super) fn pivoted_qr(task: &Task<'_>, settings: Settings) -> Outcome {
    run!(task, configured(settings).with_pivoted_qr(), settings)
}

/// Stops only once the residuals are orthogonal to each column of the Jacobian. That test does not
/// depend on a column's length, so a plateau seldom passes it.
pub(super) fn orthogonality(task: &Task<'_>, settings: Settings) -> Outcome {
    let solver = configured(Settings::Default)
        .with_absolute_gradient_infinity_tolerance(None)
        .with_gradient_orthogonality_tolerance(1e-10);
    execute(task, solver.with_pivoted_qr(), settings)
}

fn configured(settings: Settings) -> LevenbergMarquardt<DVector<f64>, DMatrix<f64>> {
    match settings {
        Settings::Default => LevenbergMarquardt::new(),
        // Any absolute test of the gradient would stop it on BoxBOD's plateau, which it can leave.
        Settings::Tight => LevenbergMarquardt::new()
            .with_absolute_gradient_infinity_tolerance(0.0)
            .with_relative_model_reduction_tolerance(TIGHT)
            .with_relative_trial_step_tolerance(TIGHT_STEP),
    }
}

fn execute<'a, S>(task: &Task<'a>, solver: S, settings: Settings) -> Outcome
where
    S: basin::Solver<Basin<'a>, State, Error = Infallible>,
{
    let start = PointState::new(DVector::from_column_slice(task.start()));
    let Ok(result) =
        Executor::new(Basin(*task), solver, start).max_iter(settings.iterations()).run();
    Outcome {
        params: result.param().as_slice().to_vec(),
        converged: result.report.termination.is_converged(),
    }
}

struct Basin<'a>(Task<'a>);

impl Residual for Basin<'_> {
    type Param = DVector<f64>;
    type Output = DVector<f64>;
    type Error = Infallible;

    fn residual(&self, params: &DVector<f64>) -> Result<DVector<f64>, Infallible> {
        Ok(DVector::from_vec(self.0.residuals(params.as_slice())))
    }
}

impl Jacobian for Basin<'_> {
    type Jacobian = DMatrix<f64>;

    fn jacobian(&self, params: &DVector<f64>) -> Result<DMatrix<f64>, Infallible> {
        Ok(self.0.jacobian(params.as_slice()))
    }
}
