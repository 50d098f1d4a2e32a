//! Functions of plain `f64`: with a hand-written Jacobian, or with finite differences.

use super::{Function, IntoResiduals, Table};
use crate::error::Error;
use crate::linalg::norm;
use crate::parameters::ParameterSpace;
use crate::residuals::differences::{Difference, Differences, USABLE};
use crate::residuals::roughness;

/// Replaces its second argument by the residuals.
pub(crate) trait Values: FnMut(&[f64], &mut Vec<f64>) -> Result<(), Error> {}
impl<F: FnMut(&[f64], &mut Vec<f64>) -> Result<(), Error>> Values for F {}

pub(crate) fn values_of<'a, R: IntoResiduals<f64, M>, M>(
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

pub(crate) struct HandWritten<'a> {
    function: Box<dyn Values + 'a>,
    jacobian: Jacobian<'a>,
    buffer: Vec<f64>,
}

impl<'a> HandWritten<'a> {
    pub(crate) fn new(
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
        space: &ParameterSpace,
        params: &[f64],
        values: Option<&[f64]>,
        table: &mut Table,
    ) -> Result<(), Error> {
        begin(&mut *self.function, params, values, space.free.len(), table)?;
        self.buffer.clear();
        self.buffer.resize(table.rows * params.len(), 0.0);
        (self.jacobian)(params, &mut self.buffer);
        let given = self.buffer.chunks_exact(params.len().max(1));
        for (row, given) in table.entries.chunks_exact_mut(table.width).zip(given) {
            row.iter_mut().zip(&space.free).for_each(|(entry, &j)| *entry = given[j]);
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

/// The [resolution](Function::resolution) of central differences of a function that only rounds.
const DIFFERENCE_RESOLUTION: f64 = 1e-8;
/// A column's error is estimated only roughly, so the resolution is this many times the estimate.
const ERROR_MARGIN: f64 = 3.0;
/// The noise is measured again once the residuals have shrunk by this factor, as it may have too.
const REMEASURE: f64 = 30.0;

pub(crate) struct Differenced<'a> {
    function: Box<dyn Values + 'a>,
    /// How each parameter's column came out at the last point.
    pub(super) columns: Vec<Option<Difference>>,
    /// Each residual's noise if it exceeds rounding, and the residuals' norm where that was measured.
    roughness: Option<Vec<f64>>,
    measured_at: f64,
}

impl<'a> Differenced<'a> {
    pub(crate) fn new(function: Box<dyn Values + 'a>) -> Self {
        Self { function, columns: Vec::new(), roughness: None, measured_at: 0.0 }
    }

    /// The norm of the rounding error in the residuals, as the columns known so far show it.
    fn rounding_error(&self, params: &[f64], centre: &[f64]) -> f64 {
        /// A parameter over this many steps from zero is a position, whose size adds no error.
        const FAR: f64 = 1e6;
        let term = |(b, column): (&f64, &Option<Difference>)| {
            column.map_or(0.0, |column| column.norm * b.abs().min(FAR * column.step))
        };
        let terms = params.iter().zip(&self.columns).map(term).chain([norm(centre)]);
        f64::EPSILON * norm(&terms.collect::<Vec<f64>>())
    }

    fn differentiate(&mut self, space: &ParameterSpace, params: &[f64], table: &mut Table) {
        let centre = table.column(space.free.len());
        let noise =
            self.rounding_error(params, &centre).max(self.roughness.as_deref().map_or(0.0, norm));
        let differences = Differences { space, params, centre: &centre, noise };
        let mut column = vec![0.0; centre.len()];
        for (k, &j) in space.free.iter().enumerate() {
            let values = &mut |b: &[f64], out: &mut Vec<f64>| (self.function)(b, out).is_ok();
            let step =
                self.columns[j].filter(|column| column.error < USABLE).map(|column| column.step);
            self.columns[j] = Some(differences.column(values, j, step, &mut column))
                .filter(|column| column.norm.is_normal());
            table.set_column(k, &column);
        }
    }

    fn measure_noise(&mut self, space: &ParameterSpace, params: &[f64], centre: &[f64]) {
        let values = &mut |b: &[f64], out: &mut Vec<f64>| (self.function)(b, out).is_ok();
        self.roughness = roughness::measure(values, space, params, centre);
        self.measured_at = norm(centre);
    }
}

impl Function for Differenced<'_> {
    fn values(&mut self, params: &[f64], values: &mut Vec<f64>) -> Result<(), Error> {
        (self.function)(params, values)
    }

    fn linearize(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        values: Option<&[f64]>,
        table: &mut Table,
    ) -> Result<(), Error> {
        begin(&mut *self.function, params, values, space.free.len(), table)?;
        let centre = table.column(space.free.len());
        if self.columns.is_empty() {
            self.columns.resize(params.len(), None);
            self.measure_noise(space, params, &centre);
            // The rounding error is judged from the columns, so the first point takes two rounds.
            self.differentiate(space, params, table);
        } else if self.resolution() > DIFFERENCE_RESOLUTION
            && REMEASURE * norm(&centre) < self.measured_at
        {
            self.measure_noise(space, params, &centre);
        }
        self.differentiate(space, params, table);
        table.errors.clone_from(&self.roughness);
        Ok(())
    }

    fn prefers_values(&self) -> bool {
        true
    }

    fn resolution(&self) -> f64 {
        /// Past this error a column is no more than a direction to try.
        const COARSEST: f64 = 1e-3;
        let noisy = self.columns.iter().flatten().filter(|_| self.roughness.is_some());
        let error = noisy.map(|column| ERROR_MARGIN * column.error).fold(0.0, f64::max);
        error.clamp(DIFFERENCE_RESOLUTION, COARSEST)
    }

    fn reset(&mut self) {
        (self.columns, self.roughness) = (Vec::new(), None);
    }
}
