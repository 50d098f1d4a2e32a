//! The crate `levenberg-marquardt`, with parameters of a fixed or a run-time count `N`.

use std::cell::Cell;

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra_peers::allocator::{Allocator, Reallocator};
use nalgebra_peers::storage::Owned;
use nalgebra_peers::{
    DVector, DefaultAllocator, Dim, DimMax, DimMaximum, DimMin, Dyn, OMatrix, OVector, U1,
    VecStorage,
};

use super::Attempt;

pub fn solve<N: Dim>(attempt: &Attempt<'_>) -> Vec<f64>
where
    Dyn: DimMin<N> + DimMax<N>,
    DefaultAllocator: Allocator<N>
        + Allocator<Dyn, N, Buffer<f64> = VecStorage<f64, Dyn, N>>
        + Reallocator<f64, Dyn, N, DimMaximum<Dyn, N>, N>,
{
    let start = &attempt.problem.start;
    let params = OVector::from_column_slice_generic(N::from_usize(start.len()), U1, start);
    let problem = Minpack { attempt, params, jacobian: Cell::new(Vec::new()) };
    let (solved, _) = LevenbergMarquardt::new().with_tol(f64::EPSILON).minimize(problem);
    solved.params.as_slice().to_vec()
}

struct Minpack<'a, N: Dim>
where
    DefaultAllocator: Allocator<N>,
{
    attempt: &'a Attempt<'a>,
    params: OVector<f64, N>,
    /// Computed with the latest residuals.
    jacobian: Cell<Vec<f64>>,
}

impl<N: Dim> LeastSquaresProblem<f64, Dyn, N> for Minpack<'_, N>
where
    DefaultAllocator: Allocator<N> + Allocator<Dyn, N, Buffer<f64> = VecStorage<f64, Dyn, N>>,
{
    type ResidualStorage = VecStorage<f64, Dyn, U1>;
    type JacobianStorage = VecStorage<f64, Dyn, N>;
    type ParameterStorage = Owned<f64, N>;

    fn set_params(&mut self, params: &OVector<f64, N>) {
        self.params.copy_from(params);
    }

    fn params(&self) -> OVector<f64, N> {
        self.params.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        let mut residuals = vec![0.0; self.attempt.problem.rows];
        let mut jacobian = self.jacobian.take();
        self.attempt.fill(self.params.as_slice(), &mut residuals, &mut jacobian);
        self.jacobian.set(jacobian);
        Some(residuals.into())
    }

    fn jacobian(&self) -> Option<OMatrix<f64, Dyn, N>> {
        let (rows, columns) = (Dyn(self.attempt.problem.rows), self.params.shape_generic().0);
        let storage = VecStorage::new(rows, columns, self.jacobian.take());
        (!self.attempt.ends_at(self.params.as_slice())).then(|| OMatrix::from_data(storage))
    }
}
