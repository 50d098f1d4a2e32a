//! A function's rows. They are kept, so a second pass at the same point costs no second call.

use std::cell::RefCell;

use super::function::{Function, Table};
use crate::error::Error;
use crate::local::dense::norm;
use crate::local::{Detail, Differences, Plan, Rows, Short, Source, short};

pub(super) struct FunctionSource<'a, 'b> {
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

impl<'a, 'b> FunctionSource<'a, 'b> {
    pub(super) fn new(function: &'a RefCell<Box<dyn Function + 'b>>) -> Self {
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
    fn compute(&mut self, plan: &Plan, params: &[f64], detail: Detail) -> Result<(), Error> {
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
                function.linearize(plan, params, values, &mut self.jacobian)?;
            }
            if detail == Detail::Repaired && self.detail != Some(detail) {
                repair(function, plan, params, &mut self.jacobian);
            }
            self.detail = self.detail.max(Some(detail));
            self.jacobian.rows
        };
        Error::check_count("residuals in a later call", rows, *self.rows.get_or_insert(rows))
    }
}

#[cold]
fn repair(function: &mut dyn Function, plan: &Plan, params: &[f64], table: &mut Table) {
    let centre = table.column(plan.free.len());
    let mut columns: Vec<Vec<f64>> = (0..plan.free.len()).map(|k| table.column(k)).collect();
    let term = |(column, &j): (&Vec<f64>, &usize)| {
        let finite: Vec<f64> = column.iter().copied().filter(|entry| entry.is_finite()).collect();
        norm(&finite) * params[j].abs()
    };
    let magnitude = columns.iter().zip(&plan.free).map(term).fold(norm(&centre), f64::max);
    let differences = Differences { plan, params, centre: &centre, magnitude };
    for (k, (column, &j)) in columns.iter_mut().zip(&plan.free).enumerate() {
        differences.repair(&mut |b, out| function.values(b, out).is_ok(), j, column);
        table.set_column(k, column);
    }
}

impl Source for FunctionSource<'_, '_> {
    fn at(&mut self, plan: &Plan, params: &[f64], detail: Detail) -> Result<&dyn Rows, Error> {
        if !self.free.iter().eq(&plan.free) {
            (self.free, self.detail) = (Short::from_slice(&plan.free), None);
        }
        if !self.params.iter().eq(params) {
            self.params = short(params.len(), |j| params.get(j).copied().unwrap_or(0.0));
            (self.has_values, self.detail) = (false, None);
        }
        match self.compute(plan, params, detail) {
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
        if self.function.borrow().is_differenced() {
            1e-8
        } else {
            crate::local::ROUNDING_RESOLUTION
        }
    }
}
