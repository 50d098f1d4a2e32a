//! Which parameters are estimated, and within what limits.

use std::borrow::Cow;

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
            values: short(count, |_| f64::NAN),
            lower: short(count, |_| f64::NEG_INFINITY),
            upper: short(count, |_| f64::INFINITY),
            free: short(count, |j| j),
        }
    }

    #[inline]
    pub(crate) fn is_all_free(&self) -> bool {
        self.free.len() == self.values.len()
    }

    /// The free parameters' entries of a full list.
    #[inline]
    pub(crate) fn gather<'a>(&self, all: &'a [f64]) -> Cow<'a, [f64]> {
        if self.is_all_free() {
            return all.into();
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
