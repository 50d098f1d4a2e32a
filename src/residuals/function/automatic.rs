//! Jacobians by num-dual, in as many sweeps as the parameters need.

use std::marker::PhantomData;

use num_dual::DualNum;

use super::{Function, IntoResiduals, Table};
use crate::error::Error;
use crate::number::Dual;
use crate::parameters::ParameterSpace;

/// Residuals written once for any number type, for [`Problem::generic`](crate::Problem::generic).
///
/// ```
/// use residua::{Problem, Residuals, num_dual::DualNum};
///
/// struct Rosenbrock;
///
/// impl Residuals for Rosenbrock {
///     fn parameter_count(&self) -> usize {
///         2
///     }
///
///     fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, b: &[D], out: &mut Vec<D>) {
///         out.extend([(b[1] - b[0] * b[0]) * 10.0, -b[0] + 1.0]);
///     }
/// }
///
/// assert!(Problem::generic(Rosenbrock).start([-1.2, 1.0]).solve()?.rss() < 1e-25);
/// # Ok::<(), residua::Error>(())
/// ```
pub trait Residuals {
    /// The number of parameters.
    fn parameter_count(&self) -> usize;

    /// Pushes the residuals at `params` on `out`, which is empty. Where they are not defined, any
    /// of them may be NaN.
    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, params: &[D], out: &mut Vec<D>);
}

impl<R: Residuals + ?Sized> Residuals for &R {
    fn parameter_count(&self) -> usize {
        (**self).parameter_count()
    }

    #[inline]
    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, params: &[D], out: &mut Vec<D>) {
        (**self).residuals(params, out);
    }
}

/// The columns of J that one call of the function computes.
struct Sweep<'a> {
    table: &'a mut Table,
    first: usize,
    count: usize,
}

impl Sweep<'_> {
    #[inline]
    fn absorb<const N: usize>(self, residuals: impl Iterator<Item = Dual<N>>) -> Result<(), Error> {
        let Self { table, first, count } = self;
        let (width, mut rows) = (table.width, 0);
        for residual in residuals {
            let end = (rows + 1) * width;
            if table.entries.len() < end {
                table.entries.resize((2 * end).max(32 * width), 0.0);
            }
            let row = &mut table.entries[end - width..end];
            if count == N {
                row[first..first + N].copy_from_slice(&residual.derivatives());
            } else {
                // A loop of known length, where a copy would be a call.
                for (k, derivative) in residual.derivatives().into_iter().enumerate() {
                    if k < count {
                        row[first + k] = derivative;
                    }
                }
            }
            row[width - 1] = residual.re();
            rows += 1;
        }
        if first > 0 {
            Error::check_count("residuals in a later call", rows, table.rows)?;
        }
        table.rows = rows;

        Ok(())
    }
}

/// Calls `evaluate` with each group of `N` free parameters seeded in turn.
#[inline]
fn sweeps<const N: usize>(
    space: &ParameterSpace,
    params: &[f64],
    point: &mut [Dual<N>],
    table: &mut Table,
    mut evaluate: impl FnMut(&[Dual<N>], Sweep) -> Result<(), Error>,
) -> Result<(), Error> {
    table.width = space.free.len() + 1;
    point.iter_mut().zip(params).for_each(|(dual, value)| *dual = value.into());
    let mut first = 0;
    loop {
        let group = &space.free[first..space.free.len().min(first + N)];
        (group.iter().enumerate())
            .for_each(|(direction, &j)| point[j] = Dual::variable(params[j], direction));
        evaluate(point, Sweep { table, first, count: group.len() })?;
        first += N;
        if first >= space.free.len() {
            return Ok(());
        }
        group.iter().for_each(|&j| point[j] = params[j].into());
    }
}

#[inline]
fn store<const N: usize>(residuals: impl Iterator<Item = Dual<N>>, values: &mut Vec<f64>) {
    values.clear();
    values.extend(residuals.map(Dual::re));
}

pub(crate) struct OfArray<F, R, M, const N: usize>(F, PhantomData<fn() -> (R, M)>);

impl<F, R, M, const N: usize> OfArray<F, R, M, N> {
    pub(crate) fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

impl<F: FnMut([Dual<N>; N]) -> R, R: IntoResiduals<Dual<N>, M>, M, const N: usize> Function
    for OfArray<F, R, M, N>
{
    fn values(&mut self, params: &[f64], values: &mut Vec<f64>) -> Result<(), Error> {
        let residuals = self.0(std::array::from_fn(|j| params[j].into())).into_residuals()?;
        store(residuals, values);
        Ok(())
    }

    fn linearize(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        _: Option<&[f64]>,
        table: &mut Table,
    ) -> Result<(), Error> {
        sweeps(space, params, &mut [Dual::default(); N], table, |point, sweep| {
            sweep.absorb(self.0(std::array::from_fn(|j| point[j])).into_residuals()?)
        })
    }

    fn prefers_values(&self) -> bool {
        false
    }
}

pub(crate) struct OfSlice<F, R, M> {
    function: F,
    point: Vec<Dual<8>>,
    is_wide: bool,
    output: PhantomData<fn() -> (R, M)>,
}

impl<F, R, M> OfSlice<F, R, M> {
    pub(crate) fn new(parameters: usize, function: F) -> Self {
        Self { function, point: Vec::new(), is_wide: parameters > 24, output: PhantomData }
    }
}

impl<F: FnMut(&[Dual<8>]) -> R, R: IntoResiduals<Dual<8>, M>, M> Function for OfSlice<F, R, M> {
    fn values(&mut self, params: &[f64], values: &mut Vec<f64>) -> Result<(), Error> {
        self.point.clear();
        self.point.extend(params.iter().map(Dual::from));
        store((self.function)(&self.point).into_residuals()?, values);
        Ok(())
    }

    fn linearize(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        _: Option<&[f64]>,
        table: &mut Table,
    ) -> Result<(), Error> {
        self.point.resize(params.len(), Dual::default());
        sweeps(space, params, &mut self.point, table, |point, sweep| {
            sweep.absorb((self.function)(point).into_residuals()?)
        })
    }

    fn prefers_values(&self) -> bool {
        self.is_wide
    }
}

/// Room for the residuals, at the width of dual number that suits the count of parameters.
enum Buffer {
    Two(Vec<Dual<2>>),
    Four(Vec<Dual<4>>),
    Six(Vec<Dual<6>>),
    Twelve(Vec<Dual<12>>),
}

pub(crate) struct Generic<R> {
    residuals: R,
    buffer: Buffer,
}

impl<R: Residuals> Generic<R> {
    pub(crate) fn new(residuals: R) -> Self {
        let buffer = match residuals.parameter_count() {
            0..=2 => Buffer::Two(Vec::new()),
            3..=4 => Buffer::Four(Vec::new()),
            5..=6 => Buffer::Six(Vec::new()),
            _ => Buffer::Twelve(Vec::new()),
        };
        Self { residuals, buffer }
    }
}

fn linearize_generic<const N: usize>(
    residuals: &impl Residuals,
    buffer: &mut Vec<Dual<N>>,
    space: &ParameterSpace,
    params: &[f64],
    table: &mut Table,
) -> Result<(), Error> {
    let (mut few, mut many) = ([Dual::<N>::default(); N], Vec::new());
    let point = if params.len() <= N {
        &mut few[..params.len()]
    } else {
        many.resize(params.len(), Dual::default());
        &mut many[..]
    };
    buffer.reserve(32);
    sweeps(space, params, point, table, |point, sweep| {
        buffer.clear();
        residuals.residuals(point, buffer);
        sweep.absorb(buffer.iter().copied())
    })
}

impl<R: Residuals> Function for Generic<R> {
    fn values(&mut self, params: &[f64], values: &mut Vec<f64>) -> Result<(), Error> {
        values.clear();
        self.residuals.residuals(params, values);
        Ok(())
    }

    fn linearize(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        _: Option<&[f64]>,
        table: &mut Table,
    ) -> Result<(), Error> {
        match &mut self.buffer {
            Buffer::Two(buffer) => linearize_generic(&self.residuals, buffer, space, params, table),
            Buffer::Four(buffer) => {
                linearize_generic(&self.residuals, buffer, space, params, table)
            }
            Buffer::Six(buffer) => linearize_generic(&self.residuals, buffer, space, params, table),
            Buffer::Twelve(buffer) => {
                linearize_generic(&self.residuals, buffer, space, params, table)
            }
        }
    }

    fn prefers_values(&self) -> bool {
        matches!(self.buffer, Buffer::Twelve(_))
    }
}
