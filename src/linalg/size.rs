//! The count of parameters as a type.
//!
//! A small fit spends as long in the solver as in the model. RecordedCurve for a fixed count, the same
//! code keeps its vectors on the stack and unrolls its loops.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

/// A list with an entry for each parameter, on the stack when there are few.
pub(crate) type Short<T> = SmallVec<[T; 8]>;

/// A list of `count` entries, which `entry` gives for any index. A short one is filled whole, which
/// takes no loop and no call.
#[inline(always)]
pub(crate) fn short<T>(count: usize, entry: impl Fn(usize) -> T) -> Short<T> {
    if count <= 8 {
        Short::from_buf_and_len(std::array::from_fn(entry), count)
    } else {
        (0..count).map(entry).collect()
    }
}

/// A copy of a list, by way of [`short`].
#[inline(always)]
pub(crate) fn short_copy<T: Copy + Default>(list: &[T]) -> Short<T> {
    short(list.len(), |j| list.get(j).copied().unwrap_or_default())
}

pub(crate) trait Size: Copy {
    type Vector<T: Copy>: DerefMut<Target = [T]> + Clone;
    /// A square matrix, by rows.
    type Matrix: DerefMut<Target = [f64]> + Clone;

    fn len(self) -> usize;
    fn filled<T: Copy>(self, value: T) -> Self::Vector<T>;
    fn zeros(self) -> Self::Matrix;

    #[inline]
    fn copied<T: Copy + Default>(self, values: &[T]) -> Self::Vector<T> {
        let mut vector = self.filled(T::default());
        vector.copy_from_slice(values);
        vector
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Dynamic(pub usize);

impl Size for Dynamic {
    type Vector<T: Copy> = Vec<T>;
    type Matrix = Vec<f64>;

    #[inline]
    fn len(self) -> usize {
        self.0
    }

    fn filled<T: Copy>(self, value: T) -> Vec<T> {
        vec![value; self.0]
    }

    fn zeros(self) -> Vec<f64> {
        vec![0.0; self.0 * self.0]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Fixed<const N: usize, const SQUARE: usize>;

#[derive(Clone)]
pub(crate) struct Array<T, const N: usize>([T; N]);

impl<T, const N: usize> Deref for Array<T, N> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T, const N: usize> DerefMut for Array<T, N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<const N: usize, const SQUARE: usize> Size for Fixed<N, SQUARE> {
    type Vector<T: Copy> = Array<T, N>;
    type Matrix = Array<f64, SQUARE>;

    #[inline(always)]
    fn len(self) -> usize {
        N
    }

    #[inline(always)]
    fn filled<T: Copy>(self, value: T) -> Array<T, N> {
        Array([value; N])
    }

    #[inline(always)]
    fn zeros(self) -> Self::Matrix {
        Array([0.0; SQUARE])
    }
}

/// Evaluates `$body` with `$size` bound to the fastest [`Size`] for `$count` parameters.
macro_rules! with_size {
    ($count:expr, $size:ident => $body:expr) => {
        $crate::linalg::with_size!($count, $size => $body; 1 2 3 4 5 6 7 8)
    };
    ($count:expr, $size:ident => $body:expr; $($n:literal)*) => {
        match $count {
            $($n => {
                let $size = $crate::linalg::Fixed::<$n, { $n * $n }>;
                $body
            })*
            count => {
                let $size = $crate::linalg::Dynamic(count);
                $body
            }
        }
    };
}
pub(crate) use with_size;
