//! Weighting of rows.

use std::borrow::Cow;

use nalgebra::DMatrix;

use crate::error::{Error, Input};
use crate::number::{Arithmetic, Binary};
use crate::residuals::{Rows, Stored};
use crate::simd;
use crate::simd::RowBlock;

#[derive(Clone, Debug, Default)]
pub(crate) enum Weights<'a> {
    #[default]
    Equal,
    /// Standard deviations. A row is divided by its own.
    Sigma(Cow<'a, [f64]>),
    /// Inverse variances. A row is multiplied by the root of its own.
    Precision(Cow<'a, [f64]>),
    /// The lower Cholesky factor L of the covariance. The rows become L⁻¹[J f].
    Correlated(Box<DMatrix<f64>>),
}

impl Weights<'_> {
    /// Factorises a covariance matrix.
    pub(crate) fn correlated(covariance: DMatrix<f64>) -> Result<Self, Error> {
        /// Mirrored entries may differ by this share, as those of a computed matrix do.
        const ASYMMETRY: f64 = 1e-8;
        /// A smaller share of its variance is a pivot lost in rounding, which would give its row a
        /// weight that means nothing.
        const PIVOT: f64 = 1e-14;
        let size = covariance.nrows();
        Error::check_count("columns of the covariance", covariance.ncols(), size)?;
        for (column, values) in covariance.as_slice().chunks(size.max(1)).enumerate() {
            Error::check_values(Input::Covariance(column), values, f64::is_finite)?;
        }
        let asymmetric = |i: usize, j: usize| {
            let scale = covariance[(i, i)].sqrt() * covariance[(j, j)].sqrt();
            (covariance[(i, j)] - covariance[(j, i)]).abs() > ASYMMETRY * scale
        };
        if let Some(row) = (0..size).find(|&i| (0..i).any(|j| asymmetric(i, j))) {
            return Err(Error::InvalidCovariance { row });
        }
        let variances = covariance.diagonal();
        let factor = nalgebra::Cholesky::new_unchecked(covariance).unpack();
        let is_sound = |i: usize| factor[(i, i)].powi(2) > PIVOT * variances[i].abs();
        match (0..size).find(|&i| !is_sound(i)) {
            Some(row) => Err(Error::InvalidCovariance { row }),
            None => Ok(Self::Correlated(Box::new(factor))),
        }
    }

    /// Checks the weights of `rows` rows. Returns how many of them count, and the sum of the
    /// logarithms of their weights, which the likelihood needs.
    #[inline]
    pub(crate) fn check(&self, rows: usize) -> Result<(usize, f64), Error> {
        /// The square of a larger sigma is about to overflow.
        const LARGEST: f64 = 1e150;
        match self {
            Self::Equal => Ok((rows, 0.0)),
            Self::Sigma(sigma) => {
                Error::check_length(Input::Sigma, sigma.len(), rows)?;
                let survey = simd::survey(sigma);
                if !(survey.least >= LARGEST.recip() && survey.greatest <= LARGEST) {
                    Error::check_values(Input::Sigma, sigma, |s| s.is_finite() && s > 0.0)?;
                    return Err(Error::OutOfRange);
                }
                Ok((rows, -2.0 * survey.log_sum))
            }
            Self::Precision(weights) => {
                Error::check_length(Input::Weights, weights.len(), rows)?;
                let survey = simd::survey(weights);
                if !(survey.least >= 0.0 && survey.greatest.is_finite()) {
                    Error::check_values(Input::Weights, weights, |w| w.is_finite() && w >= 0.0)?;
                }
                Ok((survey.positive, survey.log_sum))
            }
            Self::Correlated(factor) => {
                Error::check_length(Input::Covariance(0), factor.nrows(), rows)?;
                Ok((rows, -2.0 * simd::survey(factor.diagonal().as_slice()).log_sum))
            }
        }
    }

    /// Whether a row counts as an observation.
    pub(crate) fn counts(&self, row: usize) -> bool {
        !matches!(self, Self::Precision(weights) if weights[row] == 0.0)
    }

    /// The weight of one of independent rows.
    pub(crate) fn of_row(&self, row: usize) -> f64 {
        match self {
            Self::Sigma(sigma) => sigma[row].powi(-2),
            Self::Precision(weights) => weights[row],
            Self::Equal | Self::Correlated(_) => 1.0,
        }
    }

    /// Σ w v², as if the rows were independent.
    pub(crate) fn sum_of_squares(&self, values: &[f64]) -> f64 {
        let weight = |row: usize| match self {
            Self::Correlated(factor) => factor[(row, row)].powi(-2),
            _ => self.of_row(row),
        };
        values.iter().enumerate().map(|(row, value)| weight(row) * value * value).sum()
    }

    /// The weights of some rows. Correlations between them are dropped.
    pub(crate) fn select(&self, rows: &[usize]) -> Weights<'static> {
        let pick = |values: &[f64]| rows.iter().map(|&i| values[i]).collect();
        match self {
            Self::Equal => Weights::Equal,
            Self::Sigma(sigma) => Weights::Sigma(pick(sigma)),
            Self::Precision(weights) => Weights::Precision(pick(weights)),
            Self::Correlated(l) => Weights::Sigma(rows.iter().map(|&i| l.row(i).norm()).collect()),
        }
    }

    /// Writes the weights of a block of independent rows into the column after theirs, if they have any.
    #[inline]
    pub(crate) fn load(&self, start: usize, block: &mut RowBlock, column: usize) -> bool {
        let rows = start..start + block.rows();
        match self {
            Self::Sigma(sigma) => simd::load_precisions(block, column, &sigma[rows]),
            Self::Precision(weights) => {
                let weights = &weights[rows];
                block.load(column, weights);
                if weights.iter().fold(false, |any, &weight| any | (weight == 0.0)) {
                    // A row that does not count may hold anything, and 0 · ∞ is NaN.
                    for j in 0..column {
                        let entries = block.column_mut(j).iter_mut().zip(weights);
                        entries.for_each(|(entry, &weight)| {
                            *entry = if weight == 0.0 { 0.0 } else { *entry }
                        });
                    }
                }
            }
            Self::Equal | Self::Correlated(_) => return false,
        }
        true
    }

    /// Weights the first `width` columns of a block of independent rows. The next is scratch.
    #[inline]
    pub(crate) fn apply(&self, start: usize, block: &mut RowBlock, width: usize) {
        if self.load(start, block, width) {
            simd::scale_by_roots(block, width);
        }
    }

    pub(crate) fn applied_to(&self, mut stored: Stored) -> Stored {
        let (rows, width) = (stored.len(), stored.width());
        match self {
            Self::Equal => {}
            Self::Correlated(factor) => {
                let mut view =
                    nalgebra::DMatrixViewMut::from_slice(stored.entries_mut(), rows, width);
                factor.solve_lower_triangular_unchecked_mut(&mut view);
            }
            _ => (0..rows).for_each(|i| {
                let factor = self.of_row(i).sqrt();
                for entry in stored.entries_mut().iter_mut().skip(i).step_by(rows) {
                    *entry = entry.binary(Binary::Chain, factor);
                }
            }),
        }
        stored
    }
}
