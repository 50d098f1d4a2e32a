//! A user's function, whichever way it was given.

pub(crate) mod automatic;
pub(crate) mod check;
pub(crate) mod plain;
mod rows;

use std::fmt::Display;

pub(crate) use rows::FunctionRows;

use nalgebra::{Dim, RawStorage, U1};

use crate::error::Error;
use crate::parameters::ParameterSpace;
use crate::residuals::Rows;
use crate::residuals::Strided;
use crate::simd::RowBlock;

/// What a residual function returns: a nalgebra vector of numbers `T`; or an array, `Vec` or
/// iterator of them, or a `Result` of one with any error that can be displayed.
///
/// `Marker` only keeps the cases apart for the compiler, which infers it.
#[diagnostic::on_unimplemented(
    message = "a residual function cannot return `{Self}`",
    note = "return an array, `Vec` or iterator of residuals, such as `[r]` for a single one, or a `Result` of one"
)]
pub trait IntoResiduals<T, Marker> {
    #[doc(hidden)]
    fn into_residuals(self) -> Result<impl Iterator<Item = T>, Error>;
}

impl<T, I: IntoIterator<Item = T>> IntoResiduals<T, ()> for I {
    #[inline]
    fn into_residuals(self) -> Result<impl Iterator<Item = T>, Error> {
        Ok(self.into_iter())
    }
}

impl<T, I: IntoIterator<Item = T>, E: Display> IntoResiduals<T, Error> for Result<I, E> {
    #[inline]
    fn into_residuals(self) -> Result<impl Iterator<Item = T>, Error> {
        self.map(I::into_iter).map_err(|error| Error::Function(error.to_string()))
    }
}

impl<T: Copy + nalgebra::Scalar, R: Dim, S: RawStorage<T, R, U1>> IntoResiduals<T, U1>
    for nalgebra::Matrix<T, R, U1, S>
{
    #[inline]
    fn into_residuals(self) -> Result<impl Iterator<Item = T>, Error> {
        Ok((0..self.nrows()).map(move |i| self[i]))
    }
}

pub(crate) trait Function {
    /// Replaces `values` by f.
    fn values(&mut self, params: &[f64], values: &mut Vec<f64>) -> Result<(), Error>;

    /// Fills the table with [J f] for the free parameters. `values` is f at this point, if that
    /// was the last thing computed.
    fn linearize(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        values: Option<&[f64]>,
        table: &mut Table,
    ) -> Result<(), Error>;

    /// See [`Evaluator::prefers_values`](super::Evaluator::prefers_values).
    fn prefers_values(&self) -> bool;

    /// See [`Evaluator::resolution`](super::Evaluator::resolution).
    fn resolution(&self) -> f64 {
        super::ROUNDING_RESOLUTION
    }

    fn is_hand_written(&self) -> bool {
        false
    }

    /// Forgets earlier calls, so that each fit of the same problem gives the same result.
    fn reset(&mut self) {}
}

/// Rows held in memory, one after the other, as a function produces them. There may be spare room
/// after the last.
#[derive(Default)]
pub(crate) struct Table {
    pub entries: Vec<f64>,
    pub width: usize,
    pub rows: usize,
    /// See [`Rows::errors`].
    pub errors: Option<Vec<f64>>,
}

impl Table {
    /// Makes room for J beside the residuals.
    pub(super) fn begin(&mut self, values: &[f64], columns: usize) {
        (self.rows, self.width) = (values.len(), columns + 1);
        self.entries.resize(self.rows * self.width, 0.0);
        self.set_column(columns, values);
    }

    fn view(&self) -> Strided<'_> {
        Strided { entries: &self.entries, strides: (self.width, 1) }
    }

    pub(super) fn column(&self, j: usize) -> Vec<f64> {
        self.entries.iter().skip(j).step_by(self.width).take(self.rows).copied().collect()
    }

    pub(super) fn set_column(&mut self, j: usize, values: &[f64]) {
        let rows = self.entries.chunks_exact_mut(self.width);
        rows.zip(values).for_each(|(row, &value)| row[j] = value);
    }
}

impl Rows for Table {
    fn len(&self) -> usize {
        self.rows
    }

    fn width(&self) -> usize {
        self.width
    }

    fn fill(&self, start: usize, block: &mut RowBlock) {
        (0..self.width).for_each(|j| self.view().read(j, start, block.column_mut(j)));
    }

    fn errors(&self) -> Option<&[f64]> {
        self.errors.as_deref()
    }
}
