//! The crate `basin`, with parameters of a fixed or a run-time count `N`.

use std::cell::RefCell;

use basin::{
    BoundedLevenbergMarquardt, BoxBounds, CauchyLoss, ConstraintDescription, ConstraintSet,
    Constraints, Executor, HuberLoss, Jacobian, LevenbergMarquardt, LmDamping, PointState,
    Residual, RobustLeastSquares, Solver, TrustRegionReflective,
};
use nalgebra::allocator::Allocator;
use nalgebra::{
    Const, DVector, DefaultAllocator, Dim, Dyn, Matrix, OVector, SMatrix, U1, VecStorage,
};

use super::{Attempt, Variant};

type Tall<N> = Matrix<f64, Dyn, N, VecStorage<f64, Dyn, N>>;

/// Levenberg-Marquardt with run-time sizes, under the problem's loss.
pub fn dynamic<const NIELSEN: bool>(attempt: &Attempt<'_>) -> Vec<f64> {
    let (problem, solver) = (Basin::<Dyn>::new(attempt), configured(NIELSEN));
    match attempt.problem.variant {
        Variant::Huber(scale) => execute::<Dyn, _, _>(
            attempt,
            RobustLeastSquares::new(problem, HuberLoss).with_scale(scale),
            solver,
        ),
        Variant::Cauchy(scale) => execute::<Dyn, _, _>(
            attempt,
            RobustLeastSquares::new(problem, CauchyLoss).with_scale(scale),
            solver,
        ),
        _ => execute::<Dyn, _, _>(attempt, problem, solver),
    }
}

/// Levenberg-Marquardt with its small vectors and matrices on the stack.
pub fn fixed<const N: usize, const NIELSEN: bool>(attempt: &Attempt<'_>) -> Vec<f64> {
    let solver = configured::<_, _, SMatrix<f64, N, N>>(NIELSEN);
    execute::<Const<N>, _, _>(attempt, Basin::<Const<N>>::new(attempt), solver)
}

pub fn bounded(attempt: &Attempt<'_>) -> Vec<f64> {
    let solver =
        BoundedLevenbergMarquardt::new().with_tau(TAU).with_absolute_scaled_gradient_tolerance(0.0);
    execute::<Dyn, _, _>(attempt, Basin::<Dyn>::new(attempt), solver)
}

pub fn reflective(attempt: &Attempt<'_>) -> Vec<f64> {
    let solver = TrustRegionReflective::new().with_absolute_scaled_gradient_tolerance(0.0);
    execute::<Dyn, _, _>(attempt, Basin::<Dyn>::new(attempt), solver)
}

/// Nielsen's first damping, small as basin advises for a start near the answer.
const TAU: f64 = 1e-6;

fn configured<V, M, G>(nielsen: bool) -> LevenbergMarquardt<V, M, f64, DVector<f64>, G> {
    LevenbergMarquardt::new_with_gram()
        .with_damping(if nielsen { LmDamping::Nielsen } else { LmDamping::TrustRegion })
        .with_tau(TAU)
        .with_absolute_gradient_infinity_tolerance(None)
        .with_relative_trial_step_tolerance(1e-13)
}

fn execute<N: Dim, P, S>(attempt: &Attempt<'_>, problem: P, solver: S) -> Vec<f64>
where
    S: Solver<P, PointState<OVector<f64, N>>>,
    DefaultAllocator: Allocator<N>,
{
    let start = &attempt.problem.start;
    let start = OVector::from_column_slice_generic(N::from_usize(start.len()), U1, start);
    match Executor::new(problem, solver, PointState::new(start)).max_iter(200).run() {
        Ok(result) => result.param().as_slice().to_vec(),
        Err(_) => attempt.reached.take(),
    }
}

/// Stops basin at the goal.
struct Reached;

struct Basin<'a, N> {
    attempt: &'a Attempt<'a>,
    count: N,
    /// The Jacobian computed with the latest residuals, and their point, until basin takes it.
    spare: RefCell<(Vec<f64>, Vec<f64>)>,
}

impl<'a, N: Dim> Basin<'a, N> {
    fn new(attempt: &'a Attempt<'a>) -> Self {
        let count = N::from_usize(attempt.problem.start.len());
        Self { attempt, count, spare: RefCell::default() }
    }

    fn matrix(&self, entries: Vec<f64>) -> Tall<N> {
        let rows = Dyn(entries.len() / self.count.value());
        Matrix::from_data(VecStorage::new(rows, self.count, entries))
    }
}

impl<N: Dim> Residual for Basin<'_, N>
where
    DefaultAllocator: Allocator<N>,
{
    type Param = OVector<f64, N>;
    type Output = DVector<f64>;
    type Error = Reached;

    fn residual(&self, params: &Self::Param) -> Result<DVector<f64>, Reached> {
        let mut out = DVector::from(vec![0.0; self.attempt.problem.rows]);
        self.residual_into(params, &mut out).map(|()| out)
    }

    fn residual_into(&self, params: &Self::Param, out: &mut DVector<f64>) -> Result<(), Reached> {
        let (jacobian, point) = &mut *self.spare.borrow_mut();
        self.attempt.fill(params.as_slice(), out.as_mut_slice(), jacobian);
        params.as_slice().clone_into(point);
        Ok(())
    }
}

impl<N: Dim> Jacobian for Basin<'_, N>
where
    DefaultAllocator: Allocator<N>,
{
    type Jacobian = Tall<N>;

    fn jacobian(&self, params: &Self::Param) -> Result<Tall<N>, Reached> {
        let mut out = self.matrix(Vec::new());
        self.jacobian_into(params, &mut out).map(|()| out)
    }

    fn jacobian_into(&self, params: &Self::Param, out: &mut Tall<N>) -> Result<(), Reached> {
        if self.attempt.ends_at(params.as_slice()) {
            return Err(Reached);
        }
        if self.spare.borrow().1 != params.as_slice() {
            self.residual(params)?;
        }
        let (jacobian, point) = &mut *self.spare.borrow_mut();
        let fresh = self.matrix(std::mem::take(jacobian));
        *jacobian = std::mem::replace(out, fresh).data.into();
        point.clear();
        Ok(())
    }
}

impl Constraints for Basin<'_, Dyn> {
    type Set = ConstraintSet<BoxBounds<DVector<f64>>>;

    fn constraints(&self) -> <Self::Set as ConstraintDescription>::Borrowed<'_> {
        let (lower, upper) = match &self.attempt.problem.variant {
            Variant::Bounded(lower, upper) => (Some(lower), Some(upper)),
            _ => (None, None),
        };
        ConstraintSet::new().with_bounds(BoxBounds::new(lower, upper))
    }
}
