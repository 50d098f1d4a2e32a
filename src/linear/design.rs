//! A design matrix as a source of rows.

use nalgebra::{Dim, RawStorage};

use crate::error::{Error, Input};
use crate::kernel::Block;
use crate::local::{Detail, Plan, Rows, Short, Source, Stored};
use crate::setup::{Shape, Strided, Supplier};
use crate::statistics::{Band, Estimate, Fit};

/// A design matrix with its observations: the kind of [`Setup`](crate::Setup) that a
/// [`Linear`](super::Linear) is.
pub struct Design<'a> {
    pub(super) entries: Entries<'a>,
    /// Rows and columns.
    pub(super) shape: (usize, usize),
    pub(super) y: &'a [f64],
}

pub(super) enum Entries<'a> {
    Slice(Strided<'a>),
    Matrix(&'a dyn AnyMatrix),
}

pub(super) trait AnyMatrix: Sync {
    /// Copies part of a column, from row `start` on.
    fn read(&self, column: usize, start: usize, into: &mut [f64]);
}

impl<R: Dim, C: Dim, S: RawStorage<f64, R, C> + Sync> AnyMatrix for nalgebra::Matrix<f64, R, C, S> {
    fn read(&self, column: usize, start: usize, into: &mut [f64]) {
        let part = self.view((start, column), (into.len(), 1));
        into.iter_mut().enumerate().for_each(|(i, value)| *value = part[(i, 0)]);
    }
}

impl Design<'_> {
    #[inline]
    fn read(&self, column: usize, start: usize, into: &mut [f64]) {
        match &self.entries {
            Entries::Slice(slice) => slice.read(column, start, into),
            Entries::Matrix(matrix) => matrix.read(column, start, into),
        }
    }

    /// Xb
    pub(super) fn product(&self, params: &[f64]) -> Result<Vec<f64>, Error> {
        self.shape()?;
        Error::check_count("parameters", params.len(), self.shape.1)?;
        let rows = DesignRows { design: self, y: None, params: params.into(), free: Short::new() };
        Ok(Stored::collect(&rows).into_entries())
    }

    pub(super) fn band(&self, fit: &Fit, band: Band, level: f64) -> Result<Vec<Estimate>, Error> {
        let (fitted, columns) = (self.product(fit.params())?, self.shape.1);
        fit.band(band, fitted.len(), level, |range| {
            let mut rows = Stored::default();
            rows.reshape(range.len(), columns + 1);
            (0..columns).for_each(|j| self.read(j, range.start, rows.column_mut(j)));
            rows.column_mut(columns).copy_from_slice(&fitted[range]);
            Ok(rows)
        })
    }
}

impl Supplier for Design<'_> {
    fn parameter_count(&self) -> usize {
        self.shape.1
    }

    fn shape(&self) -> Result<Shape<'_>, Error> {
        let (rows, columns) = self.shape;
        if let Entries::Slice(slice) = &self.entries {
            Error::check_count("entries of X", slice.entries.len(), rows.saturating_mul(columns))?;
        }
        Error::check_length(Input::Response, self.y.len(), rows)?;
        Ok(Shape { response: Some(self.y), ..Shape::default() })
    }

    /// Any bad entry spoils the sums, so X needs no pass of its own before them.
    fn diagnose(&self) -> Result<(), Error> {
        let mut column = vec![0.0; self.shape.0];
        (0..self.shape.1).try_for_each(|j| {
            self.read(j, 0, &mut column);
            Error::check_values(Input::Design(j), &column, f64::is_finite)
        })
    }

    fn source(&self) -> Box<dyn Source + '_> {
        Box::new(DesignRows {
            design: self,
            y: Some(self.y),
            params: Short::new(),
            free: Short::new(),
        })
    }

    fn linear(&self, plan: &Plan) -> Short<bool> {
        Short::from_elem(true, plan.free.len())
    }
}

/// The columns `free` of X, and Xb - y.
struct DesignRows<'a> {
    design: &'a Design<'a>,
    y: Option<&'a [f64]>,
    params: Short<f64>,
    free: Short<usize>,
}

impl Source for DesignRows<'_> {
    fn at(&mut self, plan: &Plan, params: &[f64], detail: Detail) -> Result<&dyn Rows, Error> {
        self.params = params.into();
        self.free =
            if detail == Detail::Values { Short::new() } else { Short::from_slice(&plan.free) };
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

    fn fill(&self, start: usize, block: &mut Block) {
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
