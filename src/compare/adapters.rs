//! Bridges to the crates `argmin` and `levenberg-marquardt`, for adopting this one piecemeal.
//!
//! Those crates are built on an older nalgebra than this one, so their vectors and matrices here
//! are of that version, [`nalgebra`].
//!
//! Our derivatives, their solver:
//!
//! ```
//! use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
//! use residua::Problem;
//! use residua::compare::adapters::LeastSquares;
//!
//! let problem = Problem::new(|[u, v]| [10.0 * (v - u * u), 1.0 - u]);
//! let (solved, report) = LevenbergMarquardt::new().minimize(LeastSquares::new(&problem, &[-1.2, 1.0]));
//! assert!(report.termination.was_successful() && (solved.params()[0] - 1.0).abs() < 1e-9);
//! ```
//!
//! Their problem, our solver, with bounds, losses and standard errors: [`from_least_squares`].

use std::cell::RefCell;
use std::rc::Rc;

use argmin::core::{self as argmin_core, CostFunction, Gradient, Jacobian, Operator};
use levenberg_marquardt::LeastSquaresProblem;
use nalgebra::storage::Owned;
use nalgebra::{DMatrix, DVector, Dim, Dyn};
pub use nalgebra_peers as nalgebra;

use super::Objective;
use crate::Kind;
use crate::{Error, Problem, Setup};

/// What the adapters take: any [`Objective`], such as a test problem, and any [`Setup`], such as a
/// [`Problem`] or a model with its data. A setup's weights apply; its bounds, fixed parameters and
/// loss are options of our solver, and do not.
pub trait Adaptable {
    /// f(b).
    fn peer_residuals(&self, params: &[f64]) -> Result<DVector<f64>, Error>;

    /// The Jacobian of f.
    fn peer_jacobian(&self, params: &[f64]) -> Result<DMatrix<f64>, Error>;
}

impl<O: Objective> Adaptable for O {
    fn peer_residuals(&self, params: &[f64]) -> Result<DVector<f64>, Error> {
        Ok(self.residuals(params).into())
    }

    fn peer_jacobian(&self, params: &[f64]) -> Result<DMatrix<f64>, Error> {
        Ok(converted(self.jacobian(params)))
    }
}

impl<K: Kind> Adaptable for Setup<'_, K> {
    fn peer_residuals(&self, params: &[f64]) -> Result<DVector<f64>, Error> {
        self.residuals(params).map(DVector::from)
    }

    fn peer_jacobian(&self, params: &[f64]) -> Result<DMatrix<f64>, Error> {
        self.jacobian(params).map(converted)
    }
}

fn converted(matrix: crate::nalgebra::DMatrix<f64>) -> DMatrix<f64> {
    DMatrix::from_vec(matrix.nrows(), matrix.ncols(), matrix.data.into())
}

/// Our residuals as a problem for argmin.
///
/// Its `Operator` and `Jacobian` are f and its Jacobian, for Gauss-Newton. Its `CostFunction` and
/// `Gradient` are S = fᵀf and 2Jᵀf, for the general minimisers.
#[derive(Debug)]
pub struct Argmin<'a, O>(pub &'a O);

impl<O: Adaptable> Operator for Argmin<'_, O> {
    type Param = DVector<f64>;
    type Output = DVector<f64>;

    fn apply(&self, params: &DVector<f64>) -> Result<DVector<f64>, argmin_core::Error> {
        Ok(self.0.peer_residuals(params.as_slice())?)
    }
}

impl<O: Adaptable> Jacobian for Argmin<'_, O> {
    type Param = DVector<f64>;
    type Jacobian = DMatrix<f64>;

    fn jacobian(&self, params: &DVector<f64>) -> Result<DMatrix<f64>, argmin_core::Error> {
        Ok(self.0.peer_jacobian(params.as_slice())?)
    }
}

impl<O: Adaptable> CostFunction for Argmin<'_, O> {
    type Param = DVector<f64>;
    type Output = f64;

    fn cost(&self, params: &DVector<f64>) -> Result<f64, argmin_core::Error> {
        Ok(self.apply(params)?.norm_squared())
    }
}

impl<O: Adaptable> Gradient for Argmin<'_, O> {
    type Param = DVector<f64>;
    type Gradient = DVector<f64>;

    fn gradient(&self, params: &DVector<f64>) -> Result<DVector<f64>, argmin_core::Error> {
        Ok(self.jacobian(params)?.tr_mul(&self.apply(params)?) * 2.0)
    }
}

/// Our residuals and a current point, as a problem for `levenberg-marquardt`.
#[derive(Debug)]
pub struct LeastSquares<'a, O> {
    objective: &'a O,
    params: DVector<f64>,
}

impl<'a, O: Adaptable> LeastSquares<'a, O> {
    /// The problem of minimising `objective` from `start`.
    pub fn new(objective: &'a O, start: &[f64]) -> Self {
        Self { objective, params: DVector::from_column_slice(start) }
    }
}

impl<O: Adaptable> LeastSquaresProblem<f64, Dyn, Dyn> for LeastSquares<'_, O> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, params: &DVector<f64>) {
        self.params.copy_from(params);
    }

    fn params(&self) -> DVector<f64> {
        self.params.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        self.objective.peer_residuals(self.params.as_slice()).ok()
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        self.objective.peer_jacobian(self.params.as_slice()).ok()
    }
}

/// A problem written for `levenberg-marquardt` as one of ours, which starts from its parameters.
///
/// Where it returns no residuals or no Jacobian, the step is shortened. It is left at the last
/// point evaluated, which need not be the solution: read that from the [`Fit`](crate::Fit).
///
/// ```
/// # use residua::compare::adapters::{LeastSquares, from_least_squares};
/// # let rosenbrock = residua::Problem::new(|[u, v]| [10.0 * (v - u * u), 1.0 - u]);
/// # let mut existing = LeastSquares::new(&rosenbrock, &[-1.2, 1.0]);
/// let fit = from_least_squares(&mut existing).bound(0, ..=0.5).solve()?;
/// assert_eq!(fit.params()[0], 0.5);
/// # Ok::<(), residua::Error>(())
/// ```
pub fn from_least_squares<'a, M: Dim, N: Dim, P>(problem: &'a mut P) -> Problem<'a>
where
    P: LeastSquaresProblem<f64, M, N, ParameterStorage: 'a>,
{
    let mut point = problem.params();
    let start = point.as_slice().to_vec();
    let problem = Rc::new(RefCell::new(problem));
    let shared = problem.clone();
    let residuals = move |params: &[f64]| {
        point.as_mut_slice().copy_from_slice(params);
        let mut problem = problem.borrow_mut();
        problem.set_params(&point);
        problem.residuals().map(|f| f.as_slice().to_vec()).ok_or("it returned no residuals")
    };
    // This is called only at the point of the latest residuals.
    let jacobian = move |params: &[f64], out: &mut [f64]| {
        let shape = (out.len() / params.len().max(1), params.len());
        match shared.borrow().jacobian().filter(|jacobian| jacobian.shape() == shape) {
            Some(jacobian) => {
                (out.iter_mut().enumerate())
                    .for_each(|(k, entry)| *entry = jacobian[(k / shape.1, k % shape.1)]);
            }
            None => out.fill(f64::NAN),
        }
    };
    Problem::with_jacobian(start.len(), residuals, jacobian).start(start)
}
