//! Our problems in other crates' solvers, and theirs in ours.

use argmin::core::{CostFunction, Executor, Gradient, State};
use argmin::solver::gaussnewton::GaussNewton;
use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt, TerminationReason};
use residua::compare::adapters::nalgebra::{
    DVector, Matrix3x2, U2, U3, Vector2, Vector3, storage::Owned,
};
use residua::compare::adapters::{Argmin, LeastSquares, from_least_squares};
use residua::{Model, Problem};

fn assert_near(found: &[f64], expected: &[f64]) {
    let near = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-7 * b.abs();
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(near), "{found:?}");
}

#[test]
fn peers_solve_a_weighted_model_as_we_do() {
    let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0], [4.1, 1.9, 1.05, 0.48, 0.26]);
    let model = Model::new(|x, [a, k]| a * (-k * x).exp());
    let setup = model.fit(&x, &y).sigma(&[0.4, 0.2, 0.1, 0.05, 0.03]).start([4.0, 0.6]);
    let fit = setup.solve().unwrap();

    let (solved, _) = LevenbergMarquardt::new().minimize(LeastSquares::new(&setup, &[4.0, 0.6]));
    assert_near(solved.params().as_slice(), fit.params());

    let solver = GaussNewton::new().with_tolerance(1e-14).unwrap();
    let start = DVector::from(vec![4.0, 0.6]);
    let result = Executor::new(Argmin(&setup), solver)
        .configure(|state| state.param(start).max_iters(50))
        .run();
    assert_near(result.unwrap().state().get_param().unwrap().as_slice(), fit.params());
}

#[test]
fn argmins_cost_is_the_sum_of_squares() {
    let (rosenbrock, start) = (crate::problem("Rosenbrock"), DVector::from(vec![-1.2, 1.0]));
    assert_near(&[Argmin(&rosenbrock).cost(&start).unwrap()], &[24.2]);
    assert_near(Argmin(&rosenbrock).gradient(&start).unwrap().as_slice(), &[-215.6, -88.0]);
}

#[test]
fn our_errors_reach_the_peers() {
    let problem = Problem::new(|[u, v]| [u - 1.0, v]);
    let error = Argmin(&problem).cost(&DVector::zeros(3)).unwrap_err();
    assert!(error.downcast_ref::<residua::Error>().is_some());
    let (_, report) = LevenbergMarquardt::new().minimize(LeastSquares::new(&problem, &[0.0]));
    assert!(matches!(report.termination, TerminationReason::User(_)));
}

/// ln u - 1, u v - 2 e and v - 2, written for `levenberg-marquardt`.
struct Existing(Vector2<f64>);

impl LeastSquaresProblem<f64, U3, U2> for Existing {
    type ResidualStorage = Owned<f64, U3>;
    type JacobianStorage = Owned<f64, U3, U2>;
    type ParameterStorage = Owned<f64, U2>;

    fn set_params(&mut self, params: &Vector2<f64>) {
        self.0 = *params;
    }

    fn params(&self) -> Vector2<f64> {
        self.0
    }

    fn residuals(&self) -> Option<Vector3<f64>> {
        let (u, v) = (self.0.x, self.0.y);
        (u > 0.0).then(|| Vector3::new(u.ln() - 1.0, u * v - 2.0 * 1f64.exp(), v - 2.0))
    }

    fn jacobian(&self) -> Option<Matrix3x2<f64>> {
        let (u, v) = (self.0.x, self.0.y);
        Some(Matrix3x2::new(1.0 / u, 0.0, v, u, 0.0, 1.0))
    }
}

#[test]
fn an_existing_problem_is_solved_past_points_where_it_fails() {
    // From the second start, the first undamped step makes u negative.
    for start in [Vector2::new(1.0, 1.0), Vector2::new(100.0, 0.01)] {
        let mut existing = Existing(start);
        let problem = from_least_squares(&mut existing);
        problem.check_jacobian(&[1.5, 0.7]).unwrap();
        assert_near(problem.solve().unwrap().params(), &[1f64.exp(), 2.0]);
    }
    let error = from_least_squares(&mut Existing(Vector2::new(-1.0, 1.0))).solve().unwrap_err();
    assert!(error.to_string().contains("no residuals"), "{error}");
}
