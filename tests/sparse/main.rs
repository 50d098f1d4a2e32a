//! Sparse problems, checked against the dense route and against closed forms.

#![cfg(feature = "sparse")]

mod endings;
mod manifolds;
mod mistakes;
mod orthogonal;
mod routes;
mod shared;
mod verdicts;

use residua::Fit;
use residua::sparse::LinearSolver;

const SOLVERS: [LinearSolver; 3] =
    [LinearSolver::Cholesky, LinearSolver::Schur, LinearSolver::ConjugateGradients];

fn normal(rng: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    let agree = (found - expected).abs() <= tolerance || (found.is_nan() && expected.is_nan());
    assert!(agree, "{found:?} is not within {tolerance:e} of {expected:?}");
}

/// Compares S and the degrees of freedom, and all that is said of the first fit's parameters.
#[track_caller]
fn assert_same(found: &Fit, expected: &Fit) {
    assert_near(found.rss(), expected.rss(), 1e-9 * expected.rss());
    assert_eq!(found.dof(), expected.dof());
    let count = found.params().len();
    assert_eq!(found.statuses(), &expected.statuses()[..count]);
    let (covariance, wanted) = (found.covariance(), expected.covariance());
    let error = |j: usize| expected.std_errors()[j].unwrap_or(0.0);
    for i in 0..count {
        if expected.statuses()[i] != residua::Status::Undetermined {
            assert_near(found.params()[i], expected.params()[i], 1e-5 * error(i));
        }
        for j in 0..count {
            assert_near(covariance[(i, j)], wanted[(i, j)], 1e-5 * error(i) * error(j));
        }
    }
}
