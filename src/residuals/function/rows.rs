//! A function's rows. They are kept, so a second pass at the same point costs no second call.

use std::cell::RefCell;

use super::{Function, Table};
use crate::error::Error;
use crate::linalg::norm;
use crate::linalg::{Short, short};
use crate::parameters::ParameterSpace;
use crate::residuals::{Detail, Differences, Evaluator, Rows};

pub(crate) struct FunctionRows<'a, 'b> {
    function: &'a RefCell<Box<dyn Function + 'b>>,
    /// The point at which the tables were filled, and the parameters that were free.
    params: Short<f64>,
    free: Short<usize>,
    values: Table,
    has_values: bool,
    jacobian: Table,
    /// How much of `jacobian` is filled.
    detail: Option<Detail>,
    /// The count of residuals in the first call.
    rows: Option<usize>,
    fault: Option<Error>,
}

impl<'a, 'b> FunctionRows<'a, 'b> {
    pub(crate) fn new(function: &'a RefCell<Box<dyn Function + 'b>>) -> Self {
        function.borrow_mut().reset();
        Self {
            function,
            params: Short::new(),
            free: Short::new(),
            values: Table { width: 1, ..Table::default() },
            has_values: false,
            jacobian: Table::default(),
            detail: None,
            rows: None,
            fault: None,
        }
    }

    #[inline]
    fn compute(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        detail: Detail,
    ) -> Result<(), Error> {
        let function = &mut **self.function.borrow_mut();
        let rows = if detail == Detail::Values {
            if !self.has_values {
                function.values(params, &mut self.values.entries)?;
                (self.values.rows, self.has_values) = (self.values.entries.len(), true);
            }
            self.values.rows
        } else {
            if self.detail.is_none() {
                let values = self.has_values.then_some(&self.values.entries[..]);
                function.linearize(space, params, values, &mut self.jacobian)?;
            }
            if detail >= Detail::Repaired && self.detail < Some(Detail::Repaired) {
                repair(function, space, params, &mut self.jacobian);
            }
            self.detail = self.detail.max(Some(detail));
            self.jacobian.rows
        };
        Error::check_count("residuals in a later call", rows, *self.rows.get_or_insert(rows))
    }
}

#[cold]
fn repair(function: &mut dyn Function, space: &ParameterSpace, params: &[f64], table: &mut Table) {
    let centre = table.column(space.free.len());
    let mut columns: Vec<Vec<f64>> = (0..space.free.len()).map(|k| table.column(k)).collect();
    let term = |(column, &j): (&Vec<f64>, &usize)| {
        let finite: Vec<f64> = column.iter().copied().filter(|entry| entry.is_finite()).collect();
        norm(&finite) * params[j].abs()
    };
    let magnitude = columns.iter().zip(&space.free).map(term).fold(norm(&centre), f64::max);
    let differences =
        Differences { space, params, centre: &centre, noise: f64::EPSILON * magnitude };
    for (k, (column, &j)) in columns.iter_mut().zip(&space.free).enumerate() {
        differences.repair(&mut |b, out| function.values(b, out).is_ok(), j, column);
        table.set_column(k, column);
    }
}

impl Evaluator for FunctionRows<'_, '_> {
    fn at(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        detail: Detail,
    ) -> Result<&dyn Rows, Error> {
        if !self.free.iter().eq(&space.free) {
            (self.free, self.detail) = (Short::from_slice(&space.free), None);
        }
        if !self.params.iter().eq(params) {
            self.params = short(params.len(), |j| params.get(j).copied().unwrap_or(0.0));
            (self.has_values, self.detail) = (false, None);
        }
        match self.compute(space, params, detail) {
            Ok(()) if detail == Detail::Values => Ok(&self.values),
            Ok(()) => Ok(&self.jacobian),
            Err(error @ Error::Function(_)) => Err(error),
            Err(error) => Err(self.fault.insert(error).clone()),
        }
    }

    fn prefers_values(&self) -> bool {
        self.function.borrow().prefers_values()
    }

    fn take_fault(&mut self) -> Option<Error> {
        self.fault.take()
    }

    fn resolution(&self) -> f64 {
        self.function.borrow().resolution()
    }
}
