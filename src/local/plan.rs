//! Which parameters are estimated, and within what limits.

use smallvec::{SmallVec, smallvec};

/// A list with an entry for each parameter, on the stack when there are few.
pub(crate) type Short<T> = SmallVec<[T; 8]>;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The start or the fixed value of each parameter, NaN where none was given.
    pub values: Short<f64>,
    pub lower: Short<f64>,
    pub upper: Short<f64>,
    /// The parameters that are not fixed, in order. J has a column for each.
    pub free: Short<usize>,
}

impl Plan {
    /// All parameters free and unbounded, with no start.
    #[inline]
    pub(crate) fn new(count: usize) -> Self {
        Self {
            values: smallvec![f64::NAN; count],
            lower: smallvec![f64::NEG_INFINITY; count],
            upper: smallvec![f64::INFINITY; count],
            free: (0..count).collect(),
        }
    }

    #[inline]
    pub(crate) fn is_all_free(&self) -> bool {
        self.free.len() == self.values.len()
    }

    /// The free parameters' entries of a full list.
    #[inline]
    pub(crate) fn gather<T: Copy>(&self, all: &[T]) -> Short<T> {
        if self.is_all_free() {
            return Short::from_slice(all);
        }
        self.free.iter().map(|&j| all[j]).collect()
    }

    #[inline]
    pub(crate) fn scatter(&self, free: &[f64], all: &mut [f64]) {
        for (&j, &value) in self.free.iter().zip(free) {
            all[j] = value;
        }
    }

    pub(crate) fn admits(&self, parameter: usize, value: f64) -> bool {
        (self.lower[parameter]..=self.upper[parameter]).contains(&value)
    }

    /// The admissible value nearest to zero: the start of a linear parameter that was given none.
    pub(crate) fn origin(&self, parameter: usize) -> f64 {
        0f64.clamp(self.lower[parameter], self.upper[parameter])
    }
}
