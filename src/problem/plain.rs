//! Functions of plain `f64`: with a hand-written Jacobian, or with finite differences.

use super::function::{Function, IntoResiduals, Table};
use crate::error::Error;
use crate::local::dense::norm;
use crate::local::{Differences, Plan};

/// Replaces its second argument by the residuals.
pub(super) trait Values: FnMut(&[f64], &mut Vec<f64>) -> Result<(), Error> {}
impl<F: FnMut(&[f64], &mut Vec<f64>) -> Result<(), Error>> Values for F {}

pub(super) fn values_of<'a, R: IntoResiduals<f64, M>, M>(
    mut function: impl FnMut(&[f64]) -> R + 'a,
) -> Box<dyn Values + 'a> {
    Box::new(move |params: &[f64], values: &mut Vec<f64>| {
        values.clear();
        values.extend(function(params).into_residuals()?);
        Ok(())
    })
}

/// Puts the residuals in the table, computing them unless they are `known`.
fn begin(
    function: &mut dyn Values,
    params: &[f64],
    known: Option<&[f64]>,
    columns: usize,
    table: &mut Table,
) -> Result<(), Error> {
    let mut values = Vec::new();
    if known.is_none() {
        function(params, &mut values)?;
    }
    table.begin(known.unwrap_or(&values), columns);
    Ok(())
}

type Jacobian<'a> = Box<dyn FnMut(&[f64], &mut [f64]) + 'a>;

pub(super) struct HandWritten<'a> {
    function: Box<dyn Values + 'a>,
    jacobian: Jacobian<'a>,
    buffer: Vec<f64>,
}

impl<'a> HandWritten<'a> {
    pub(super) fn new(
        function: Box<dyn Values + 'a>,
        jacobian: impl FnMut(&[f64], &mut [f64]) + 'a,
    ) -> Self {
        Self { function, jacobian: Box::new(jacobian), buffer: Vec::new() }
    }
}

impl Function for HandWritten<'_> {
    fn values(&mut self, params: &[f64], values: &mut Vec<f64>) -> Result<(), Error> {
        (self.function)(params, values)
    }

    fn linearize(
        &mut self,
        plan: &Plan,
        params: &[f64],
        values: Option<&[f64]>,
        table: &mut Table,
    ) -> Result<(), Error> {
        begin(&mut *self.function, params, values, plan.free.len(), table)?;
        self.buffer.clear();
        self.buffer.resize(table.rows * params.len(), 0.0);
        (self.jacobian)(params, &mut self.buffer);
        let given = self.buffer.chunks_exact(params.len().max(1));
        for (row, given) in table.entries.chunks_exact_mut(table.width).zip(given) {
            row.iter_mut().zip(&plan.free).for_each(|(entry, &j)| *entry = given[j]);
        }
        Ok(())
    }

    fn prefers_values(&self) -> bool {
        true
    }

    fn is_hand_written(&self) -> bool {
        true
    }
}

pub(super) struct Differenced<'a> {
    function: Box<dyn Values + 'a>,
    /// For each parameter, the step that worked last and the norm of its column then.
    memory: Vec<Option<(f64, f64)>>,
}

impl<'a> Differenced<'a> {
    pub(super) fn new(function: Box<dyn Values + 'a>) -> Self {
        Self { function, memory: Vec::new() }
    }
}

impl Function for Differenced<'_> {
    fn values(&mut self, params: &[f64], values: &mut Vec<f64>) -> Result<(), Error> {
        (self.function)(params, values)
    }

    fn linearize(
        &mut self,
        plan: &Plan,
        params: &[f64],
        values: Option<&[f64]>,
        table: &mut Table,
    ) -> Result<(), Error> {
        begin(&mut *self.function, params, values, plan.free.len(), table)?;
        let centre = table.column(plan.free.len());
        let mut column = vec![0.0; centre.len()];
        // The rounding error is judged from the columns, so the first point takes two rounds.
        let rounds = if self.memory.is_empty() { 2 } else { 1 };
        self.memory.resize(params.len(), None);
        for _ in 0..rounds {
            // A parameter far from its own scale, as a position can be, adds no rounding error.
            let term = |(b, memory): (&f64, &Option<(f64, f64)>)| {
                memory.map_or(0.0, |(step, norm)| norm * b.abs().min(1e6 * step))
            };
            let terms: Vec<f64> =
                params.iter().zip(&self.memory).map(term).chain([norm(&centre)]).collect();
            let differences =
                Differences { plan, params, centre: &centre, magnitude: norm(&terms) };
            for (k, &j) in plan.free.iter().enumerate() {
                let step =
                    self.memory[j].map_or(Differences::first_step(params[j]), |(step, _)| step);
                let values = &mut |b: &[f64], out: &mut Vec<f64>| (self.function)(b, out).is_ok();
                let step = differences.column(values, j, step, &mut column);
                self.memory[j] = Some((step, norm(&column))).filter(|(_, norm)| norm.is_normal());
                table.set_column(k, &column);
            }
        }
        Ok(())
    }

    fn prefers_values(&self) -> bool {
        true
    }

    fn is_differenced(&self) -> bool {
        true
    }

    fn reset(&mut self) {
        self.memory.clear();
    }
}

/// Compares a function's own Jacobian with finite differences.
pub(super) fn check(
    function: &mut dyn Function,
    plan: &Plan,
    params: &[f64],
    tolerance: f64,
) -> Result<(), Error> {
    let (mut given, mut estimated) = (Table::default(), Table::default());
    function.linearize(plan, params, None, &mut given)?;
    let values = Box::new(|b: &[f64], out: &mut Vec<f64>| function.values(b, out));
    Differenced::new(values).linearize(plan, params, None, &mut estimated)?;

    let mut worst = (tolerance, Ok(()));
    // Equal bounds leave no room for a difference.
    for column in (0..params.len()).filter(|&j| plan.lower[j] < plan.upper[j]) {
        let (given, estimated) = (given.column(column), estimated.column(column));
        let largest =
            given.iter().chain(&estimated).fold(f64::MIN_POSITIVE, |most, x| most.max(x.abs()));
        for (row, (&given, &estimated)) in given.iter().zip(&estimated).enumerate() {
            let miss = ((given - estimated).abs() / largest).min(f64::MAX);
            if miss > worst.0 {
                worst = (miss, Err(Error::WrongJacobian { row, column, given, estimated }));
            }
        }
    }
    worst.1
}
