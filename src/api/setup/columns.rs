//! The shapes in which users hand over numbers.

use nalgebra::{DMatrix, Dim, IsContiguous, RawStorage, U1};
use smallvec::smallvec;

use crate::driver::dense::Columns;
use crate::error::Error;

/// One number for each row: a slice, `Vec`, array or nalgebra vector of `f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a column of `f64`",
    note = "pass a reference to a slice, `Vec`, array or nalgebra vector of `f64`"
)]
pub trait Column {
    /// The numbers.
    fn values(&self) -> &[f64];
}

impl<T: Column + ?Sized> Column for &T {
    fn values(&self) -> &[f64] {
        (**self).values()
    }
}

impl<R: Dim, S: RawStorage<f64, R, U1> + IsContiguous> Column for nalgebra::Matrix<f64, R, U1, S> {
    fn values(&self) -> &[f64] {
        self.as_slice()
    }
}

/// A matrix of `f64`: any of nalgebra's, or a slice, `Vec` or array that holds a square one.
pub trait SquareMatrix {
    #[doc(hidden)]
    fn to_square(&self) -> Result<DMatrix<f64>, Error>;
}

impl<R: Dim, C: Dim, S: RawStorage<f64, R, C>> SquareMatrix for nalgebra::Matrix<f64, R, C, S> {
    fn to_square(&self) -> Result<DMatrix<f64>, Error> {
        Ok(DMatrix::from_iterator(self.nrows(), self.ncols(), self.iter().copied()))
    }
}

macro_rules! lists_of_numbers {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<$($generics)*> Column for $list {
            #[inline]
            fn values(&self) -> &[f64] {
                self
            }
        }

        impl<$($generics)*> SquareMatrix for $list {
            fn to_square(&self) -> Result<DMatrix<f64>, Error> {
                let size = self.len().isqrt();
                Error::check_count("entries of the square matrix", self.len(), size * size)?;
                Ok(DMatrix::from_row_slice(size, size, self))
            }
        }
    )*};
}
lists_of_numbers!([] [f64], [] Vec<f64>, [] Box<[f64]>, [const N: usize] [f64; N]);

/// A model's x: a reference to one [`Column`], or a list with a column for each predictor, such as
/// `[&time, &dose]` or a reference to a `Vec<Vec<f64>>`.
///
/// `Marker` only keeps these cases apart for the compiler, which infers it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a model's x",
    note = "pass `&x` for one predictor of `f64`, or `[&x1, &x2]` for several"
)]
pub trait Predictors<'a, Marker> {
    #[doc(hidden)]
    fn columns(self) -> Columns<'a>;
}

impl<'a, C: Column + ?Sized> Predictors<'a, f64> for &'a C {
    #[inline]
    fn columns(self) -> Columns<'a> {
        smallvec![self.values()]
    }
}

impl<'a, C: Column + ?Sized + 'a, I: IntoIterator<Item = &'a C>> Predictors<'a, Vec<f64>> for I {
    fn columns(self) -> Columns<'a> {
        self.into_iter().map(C::values).collect()
    }
}
