//! Enters a solver and a problem of one's own into a comparison.
//!
//! `cargo run --release --features compare --example custom_solver`

use residua::compare::{self, Answer, Comparison, Objective, Outcome, Solver, Task, TestProblem};
use residua::nalgebra::DVector;
use residua::num_dual::DualNum;
use residua::{Error, Residuals};

/// Marquardt's method as the textbooks give it: damp ten times less after a success, and ten times
/// more after a failure.
struct Marquardt;

impl Solver for Marquardt {
    fn name(&self) -> String {
        "textbook-marquardt".into()
    }

    fn solve(&self, task: &Task<'_>) -> Outcome {
        let residuals_at =
            |params: &DVector<f64>| DVector::from_vec(task.residuals(params.as_slice()));
        let mut params = DVector::from_column_slice(task.start());
        let mut residuals = residuals_at(&params);
        let mut damping = 1e-3;
        let mut converged = false;
        for _ in 0..2000 {
            let jacobian = task.jacobian(params.as_slice());
            let mut normal = jacobian.tr_mul(&jacobian);
            normal.set_diagonal(&(normal.diagonal() * (1.0 + damping)));
            let Some(factors) = normal.cholesky() else { break };
            let step = factors.solve(&jacobian.tr_mul(&residuals));
            converged = step.norm() <= 1e-10 * params.norm();
            if converged {
                break;
            }
            let trial = &params - step;
            let trial_residuals = residuals_at(&trial);
            if trial_residuals.norm() < residuals.norm() {
                (params, residuals, damping) = (trial, trial_residuals, damping / 10.0);
            } else {
                damping *= 10.0;
            }
        }
        Outcome { params: params.as_slice().to_vec(), converged }
    }
}

/// The centre and radius of the circle nearest to some points.
struct Circle(Vec<(f64, f64)>);

impl Residuals for Circle {
    fn parameter_count(&self) -> usize {
        3
    }

    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, b: &[D], out: &mut Vec<D>) {
        for &(x, y) in &self.0 {
            out.push(((b[0] - x).powi(2) + (b[1] - y).powi(2)).sqrt() - b[2]);
        }
    }
}

fn main() -> Result<(), Error> {
    let arc = (0..12).map(|i| (0.1 * f64::from(i)).sin_cos());
    let points = arc.map(|(sin, cos)| (1.0 + 3.0 * cos, 2.0 + 3.0 * sin)).collect();
    let circle = TestProblem::new("Circle", Circle(points), Answer::Params(vec![1.0, 2.0, 3.0]))
        .start([0.0, 0.0, 1.0])
        .start([-20.0, -10.0, 30.0]);

    let mut problems = compare::nist::nonlinear();
    problems.push(circle);
    let mut solvers = compare::solvers();
    solvers.retain(|solver| ["residua-lm", "levenberg-marquardt"].contains(&&*solver.name()));
    solvers.push(Box::new(Marquardt));

    println!("{}", Comparison::new(problems, solvers).run()?);
    Ok(())
}
