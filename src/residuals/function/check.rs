//! Checks of a hand-written Jacobian against finite differences.

use super::plain::Differenced;
use super::{Function, Table};
use crate::error::Error;
use crate::linalg::{dot, norm};
use crate::parameters::ParameterSpace;

/// A Jacobian that is off by this share spoils the second digit of a standard error. Unasked, only
/// such a mistake is blamed.
pub(crate) const GROSS: f64 = 0.01;

/// Compares each free parameter's column. An entry may be off by `tolerance` of its column's
/// largest, and by what the differences themselves are unsure of.
pub(crate) fn by_columns(
    function: &mut dyn Function,
    space: &ParameterSpace,
    params: &[f64],
    tolerance: f64,
) -> Result<(), Error> {
    /// The differences' estimate of their own error may be low by this factor.
    const MARGIN: f64 = 10.0;
    let (mut given, mut estimated) = (Table::default(), Table::default());
    function.linearize(space, params, None, &mut given)?;
    let mut differenced =
        Differenced::new(Box::new(|b: &[f64], out: &mut Vec<f64>| function.values(b, out)));
    differenced.linearize(space, params, None, &mut estimated)?;

    let mut worst = (tolerance, Ok(()));
    // Equal bounds leave no room for a difference.
    for (k, &column) in
        space.free.iter().enumerate().filter(|&(_, &j)| space.lower[j] < space.upper[j])
    {
        let doubt =
            differenced.columns[column].map_or(0.0, |column| MARGIN * column.error * column.norm);
        let (given, estimated) = (given.column(k), estimated.column(k));
        let largest =
            given.iter().chain(&estimated).fold(f64::MIN_POSITIVE, |most, x| most.max(x.abs()));
        for (row, (&given, &estimated)) in given.iter().zip(&estimated).enumerate() {
            let miss = (((given - estimated).abs() - doubt) / largest).min(f64::MAX);
            if miss > worst.0 {
                worst = (miss, Err(Error::WrongJacobian { row, column, given, estimated }));
            }
        }
    }
    worst.1
}

/// Whether the Jacobian predicts the residuals a short way off, in a direction to which each column
/// contributes alike. It takes one more point, whatever the count of parameters.
pub(crate) fn agrees_along_a_line(
    function: &mut dyn Function,
    space: &ParameterSpace,
    params: &[f64],
) -> bool {
    /// The share of the residuals' terms by which they are moved: far above rounding, and linear.
    const REACH: f64 = 1e-7;
    let (mut table, count) = (Table::default(), space.free.len());
    if function.linearize(space, params, None, &mut table).is_err() {
        return false;
    }
    let norms: Vec<f64> = (0..=count).map(|k| norm(&table.column(k))).collect();
    let terms = space.free.iter().zip(&norms).map(|(&j, norm)| norm * params[j].abs());
    let change = REACH * terms.fold(norms[count], f64::max);
    let (mut moved, mut rng) = (params.to_vec(), fastrand::Rng::with_seed(0));
    for (&j, norm) in space.free.iter().zip(&norms).filter(|(_, norm)| **norm > 0.0) {
        let offset = (1.0 + rng.f64()) * change / norm;
        let sides = [params[j] + offset, params[j] - offset];
        moved[j] = sides.into_iter().find(|&value| space.admits(j, value)).unwrap_or(params[j]);
    }
    let step: Vec<f64> = space.free.iter().map(|&j| moved[j] - params[j]).collect();
    let mut misses = Vec::new();
    if function.values(&moved, &mut misses).is_err() {
        return false;
    }
    for (miss, row) in misses.iter_mut().zip(table.entries.chunks_exact(table.width)) {
        *miss -= row[count] + dot(&step, row);
    }
    norm(&misses) <= GROSS * change
}
