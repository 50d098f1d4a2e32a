//! A design matrix as rows of [J f].

use nalgebra::{Dim, RawStorage};

use super::{Detail, Evaluator, Rows, Stored};
use crate::error::{Error, Input};
use crate::linalg::Short;
use crate::parameters::ParameterSpace;
use crate::simd::RowBlock;

pub(crate) struct DesignMatrix<'a> {
    pub entries: Entries<'a>,
    /// Rows and columns.
    pub shape: (usize, usize),
}

/// A matrix in a slice.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strided<'a> {
    pub entries: &'a [f64],
    /// The distance from one row to the next, and from one column to the next.
    pub strides: (usize, usize),
}

impl Strided<'_> {
    /// Copies part of a column, from row `start` on.
    #[inline]
    pub(crate) fn read(&self, column: usize, start: usize, into: &mut [f64]) {
        let (down, across) = self.strides;
        let entries = &self.entries[start * down + column * across..];
        if down == 1 {
            return into.copy_from_slice(&entries[..into.len()]);
        }
        for (i, value) in into.iter_mut().enumerate() {
            *value = entries[i * down];
        }
    }
}

pub(crate) enum Entries<'a> {
    Slice(Strided<'a>),
    Matrix(&'a dyn AnyMatrix),
}

pub(crate) trait AnyMatrix: Sync {
    /// Copies part of a column, from row `start` on.
    fn read(&self, column: usize, start: usize, into: &mut [f64]);
}

impl<R: Dim, C: Dim, S: RawStorage<f64, R, C> + Sync> AnyMatrix for nalgebra::Matrix<f64, R, C, S> {
    fn read(&self, column: usize, start: usize, into: &mut [f64]) {
        let part = self.view((start, column), (into.len(), 1));
        into.iter_mut().enumerate().for_each(|(i, value)| *value = part[(i, 0)]);
    }
}

impl DesignMatrix<'_> {
    #[inline]
    pub(crate) fn read(&self, column: usize, start: usize, into: &mut [f64]) {
        match &self.entries {
            Entries::Slice(slice) => slice.read(column, start, into),
            Entries::Matrix(matrix) => matrix.read(column, start, into),
        }
    }

    pub(crate) fn check_shape(&self) -> Result<(), Error> {
        let Entries::Slice(slice) = &self.entries else { return Ok(()) };
        let (rows, columns) = self.shape;
        Error::check_count("entries of X", slice.entries.len(), rows.saturating_mul(columns))
    }

    /// Xb
    pub(crate) fn product(&self, params: &[f64]) -> Result<Vec<f64>, Error> {
        Error::check_count("parameters", params.len(), self.shape.1)?;
        let rows = DesignRows { params: params.into(), ..DesignRows::new(self, None) };
        Ok(Stored::collect(&rows).into_entries())
    }

    /// Any bad entry spoils the sums, so X is checked only once they are found spoilt.
    pub(crate) fn check_values(&self) -> Result<(), Error> {
        let mut column = vec![0.0; self.shape.0];
        (0..self.shape.1).try_for_each(|j| {
            self.read(j, 0, &mut column);
            Error::check_values(Input::Design(j), &column, f64::is_finite)
        })
    }
}

/// The columns `free` of X, and Xb - y.
pub(crate) struct DesignRows<'a> {
    design: &'a DesignMatrix<'a>,
    y: Option<&'a [f64]>,
    params: Short<f64>,
    free: Short<usize>,
}

impl<'a> DesignRows<'a> {
    pub(crate) fn new(design: &'a DesignMatrix<'a>, y: Option<&'a [f64]>) -> Self {
        Self { design, y, params: Short::new(), free: Short::new() }
    }
}

impl Evaluator for DesignRows<'_> {
    fn at(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        detail: Detail,
    ) -> Result<&dyn Rows, Error> {
        self.params = params.into();
        self.free =
            if detail == Detail::Values { Short::new() } else { Short::from_slice(&space.free) };
        Ok(self)
    }
}

impl Rows for DesignRows<'_> {
    fn len(&self) -> usize {
        self.design.shape.0
    }

    fn width(&self) -> usize {
        self.free.len() + 1
    }

    fn fill(&self, start: usize, block: &mut RowBlock) {
        let (last, spare) = (self.free.len(), self.free.len() + 1);
        match self.y {
            Some(y) => {
                (block.column_mut(last).iter_mut().zip(&y[start..])).for_each(|(f, y)| *f = -y)
            }
            None => block.column_mut(last).fill(0.0),
        }
        let mut free = self.free.iter().enumerate().peekable();
        for (j, &value) in self.params.iter().enumerate() {
            let column = free.next_if(|&(_, &next)| next == j).map_or(spare, |(column, _)| column);
            self.design.read(j, start, block.column_mut(column));
            if value != 0.0 || column == spare {
                block.add_multiple(last, value, column);
            }
        }
    }

    fn registers(&self) -> usize {
        self.width() + 1
    }
}
