//! The linear problem y - Xb.

use nalgebra::{DMatrix, Dim, RawStorage};

use super::setup::{Column, Setup};
use crate::driver::dense::{Data, Definition};
use crate::error::{Error, Input};
use crate::linalg::Short;
use crate::parameters::ParameterSpace;
use crate::residuals::{DesignMatrix, DesignRows, Entries, Evaluator, Stored, Strided};
use crate::statistics::{Band, Estimate, Fit};

/// The linear problem: minimise |y - Xb|². It has the options of [`Setup`], and needs no start.
///
/// It is solved in one step, and refined to the exact solution of the data as stored. If X's
/// columns are dependent, the result is the solution of least norm on columns scaled to unit
/// length, and the parameters involved are [`Undetermined`](crate::Status::Undetermined).
///
/// ```
/// use residua::Linear;
/// use residua::nalgebra::{self, dmatrix}; // the macro needs the name `nalgebra`
///
/// let design = dmatrix![1.0, 0.0; 1.0, 1.0; 1.0, 2.0];
/// let line = Linear::new(&design, &[1.0, 3.0, 5.0]);
/// assert_eq!(line.solve()?.params(), [1.0, 2.0]);
/// # Ok::<(), residua::Error>(())
/// ```
pub type Linear<'a> = Setup<'a, Design<'a>>;

impl<'a> Linear<'a> {
    /// X as any nalgebra matrix or view.
    pub fn new<R: Dim, C: Dim, S: RawStorage<f64, R, C> + Sync>(
        design: &'a nalgebra::Matrix<f64, R, C, S>,
        y: &'a (impl Column + ?Sized),
    ) -> Self {
        Self::of(Design {
            matrix: DesignMatrix { entries: Entries::Matrix(design), shape: design.shape() },
            y: y.values(),
        })
    }

    /// X as a slice that holds one row after the other.
    pub fn from_rows(
        entries: &'a [f64],
        rows: usize,
        columns: usize,
        y: &'a (impl Column + ?Sized),
    ) -> Self {
        let entries = Entries::Slice(Strided { entries, strides: (columns, 1) });
        Self::of(Design { matrix: DesignMatrix { entries, shape: (rows, columns) }, y: y.values() })
    }

    /// X as a slice that holds one column after the other.
    pub fn from_columns(
        entries: &'a [f64],
        rows: usize,
        columns: usize,
        y: &'a (impl Column + ?Sized),
    ) -> Self {
        let entries = Entries::Slice(Strided { entries, strides: (1, rows) });
        Self::of(Design { matrix: DesignMatrix { entries, shape: (rows, columns) }, y: y.values() })
    }

    /// The fitted values Xb. Without weights, they are the projection of y on the columns of X.
    pub fn fitted(&self, fit: &Fit) -> Result<Vec<f64>, Error> {
        self.kind.product(fit.params())
    }

    /// The fitted value in each row of X, with the interval in which the true one lies. For new
    /// rows, make a `Linear` of them, with any y.
    pub fn confidence_band(&self, fit: &Fit, level: f64) -> Result<Vec<Estimate>, Error> {
        self.kind.band(fit, Band::Confidence, level)
    }

    /// The same for a new observation in each row. `sigma` is as in
    /// [`Model::prediction_band`](crate::Model::prediction_band).
    pub fn prediction_band(
        &self,
        fit: &Fit,
        sigma: Option<&[f64]>,
        level: f64,
    ) -> Result<Vec<Estimate>, Error> {
        self.kind.band(fit, Band::Prediction(sigma), level)
    }

    /// The textbook's (XᵀX)⁻¹Xᵀy, with any weights, computed just as it is written.
    ///
    /// It is here to confirm [`solve`](Setup::solve) against. It loses twice as many digits as X's
    /// condition number has, and ignores bounds, fixed parameters and losses.
    pub fn closed_form(&self) -> Result<Vec<f64>, Error> {
        let count = self.kind.matrix.shape.1;
        self.check()?;
        let sums = self.products(&vec![0.0; count])?;
        let gram = DMatrix::from_fn(count, count, |i, j| sums.entry(i.min(j), i.max(j)));
        let moments = DMatrix::from_fn(count, 1, |i, _| -sums.entry(i, count));
        let inverse = gram.clone().cholesky().ok_or(Error::SingularProducts)?.inverse();
        let is_sound = |j: usize| gram[(j, j)] * inverse[(j, j)] < 0.1 / f64::EPSILON;
        if !(0..count).all(is_sound) {
            return Err(Error::SingularProducts);
        }
        Ok((inverse * moments).as_slice().to_vec())
    }
}

/// A design matrix with its observations: the kind of [`Setup`] that a [`Linear`] is.
pub struct Design<'a> {
    matrix: DesignMatrix<'a>,
    y: &'a [f64],
}

impl Design<'_> {
    /// Xb
    fn product(&self, params: &[f64]) -> Result<Vec<f64>, Error> {
        self.data()?;
        self.matrix.product(params)
    }

    fn band(&self, fit: &Fit, band: Band, level: f64) -> Result<Vec<Estimate>, Error> {
        let (fitted, columns) = (self.product(fit.params())?, self.matrix.shape.1);
        fit.band(band, fitted.len(), level, |range| {
            let mut rows = Stored::default();
            rows.reshape(range.len(), columns + 1);
            (0..columns).for_each(|j| self.matrix.read(j, range.start, rows.column_mut(j)));
            rows.column_mut(columns).copy_from_slice(&fitted[range]);
            Ok(rows)
        })
    }
}

impl Definition for Design<'_> {
    fn parameter_count(&self) -> usize {
        self.matrix.shape.1
    }

    fn data(&self) -> Result<Data<'_>, Error> {
        self.matrix.check_shape()?;
        Error::check_length(Input::Response, self.y.len(), self.matrix.shape.0)?;
        Ok(Data { response: Some(self.y), ..Data::default() })
    }

    fn diagnose(&self) -> Result<(), Error> {
        self.matrix.check_values()
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(DesignRows::new(&self.matrix, Some(self.y)))
    }

    fn linear(&self, space: &ParameterSpace) -> Short<bool> {
        Short::from_elem(true, space.free.len())
    }
}
