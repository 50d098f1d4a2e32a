//! Which parameters are estimated, and within what limits.

use std::borrow::Cow;
use std::ops::{Bound, RangeBounds};

use crate::linalg::{Short, short, short_copy};

/// What the fit says of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The data determine it.
    Estimated,
    /// Other values fit as well, if other parameters change with it. It has no standard error.
    Undetermined,
    /// It ended on a bound. It has no standard error, and is held for the others'.
    AtBound,
    /// It was held by `fix`, or by equal bounds.
    Fixed,
}

/// What the user says of one parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Constraint {
    Start(f64),
    Fix(f64),
    /// Narrows any earlier bounds. Equal ends fix the parameter.
    Bounds([f64; 2]),
}

#[derive(Clone, Debug)]
pub(crate) struct ParameterSpace {
    /// The start or the fixed value of each parameter, NaN where none was given.
    pub values: Short<f64>,
    pub lower: Short<f64>,
    pub upper: Short<f64>,
    /// The parameters that are not fixed, in order. J has a column for each.
    pub free: Short<usize>,
}

impl ParameterSpace {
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

    /// Applies the constraints in order, and checks the result. An error is a parameter and what is
    /// wrong with it.
    #[inline]
    pub(crate) fn constrained(
        count: usize,
        start: Option<&[f64]>,
        constraints: &[(usize, Constraint)],
    ) -> Result<Self, (usize, String)> {
        let mut space = Self::new(count);
        for (j, &value) in start.into_iter().flatten().enumerate() {
            space.values[j] = finite(j, "start", value)?;
        }
        if !constraints.is_empty() {
            space.constrain(constraints)?;
        }
        Ok(space)
    }

    /// Adds constraints. What is fixed stays so.
    pub(crate) fn constrain(
        &mut self,
        constraints: &[(usize, Constraint)],
    ) -> Result<(), (usize, String)> {
        let mut fixed = Short::from_elem(None, self.values.len());
        for &(j, constraint) in constraints {
            match constraint {
                Constraint::Start(value) => self.values[j] = finite(j, "start", value)?,
                Constraint::Fix(value) => fixed[j] = Some(finite(j, "fixed value", value)?),
                Constraint::Bounds(limits) => {
                    self.narrow(j, limits).map_err(|reason| (j, reason))?
                }
            }
        }
        for &(j, _) in constraints {
            let (low, high) = (self.lower[j], self.upper[j]);
            let (what, value) =
                fixed[j].map_or(("start", self.values[j]), |value| ("fixed value", value));
            if !value.is_nan() && !self.admits(j, value) {
                return Err((
                    j,
                    format!("its {what}, {value:?}, is outside its bounds, {low:?} to {high:?}"),
                ));
            }
            fixed[j] = fixed[j].or((low == high).then_some(low));
            self.values[j] = fixed[j].unwrap_or(value);
        }
        self.free.retain(|j| fixed[*j].is_none());
        Ok(())
    }

    fn narrow(&mut self, j: usize, [low, high]: [f64; 2]) -> Result<(), String> {
        if !(low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY) {
            return Err(format!("no value lies within its bounds, {low:?} to {high:?}"));
        }
        (self.lower[j], self.upper[j]) = (low.max(self.lower[j]), high.min(self.upper[j]));
        if self.lower[j] > self.upper[j] {
            return Err("its bounds contradict each other".into());
        }
        Ok(())
    }

    /// A parameter's bounds, which are equal if it is fixed.
    #[cfg(feature = "sparse")]
    pub(crate) fn limits(&self, j: usize) -> [f64; 2] {
        match self.free.binary_search(&j) {
            Ok(_) => [self.lower[j], self.upper[j]],
            Err(_) => [self.values[j]; 2],
        }
    }

    /// The statuses at a point, before the undetermined are told from the estimated.
    #[inline]
    pub(crate) fn statuses(&self, params: &[f64]) -> Short<Status> {
        let mut statuses = short(params.len(), |_| Status::Fixed);
        for &j in &self.free {
            let on_bound = params[j] == self.lower[j] || params[j] == self.upper[j];
            statuses[j] = if on_bound { Status::AtBound } else { Status::Estimated };
        }
        statuses
    }

    /// The start, with 0 for a `linear` free parameter that has none and 1 for any other.
    #[inline]
    pub(crate) fn start(&self, linear: &[bool]) -> Short<f64> {
        let mut start = short_copy(&self.values);
        for (&j, &is_linear) in self.free.iter().zip(linear) {
            if start[j].is_nan() {
                start[j] = f64::from(!is_linear).clamp(self.lower[j], self.upper[j]);
            }
        }
        start
    }

    /// The free parameters that are not `linear`.
    #[inline]
    pub(crate) fn nonlinear(&self, linear: &[bool]) -> impl Iterator<Item = usize> + Clone {
        self.free.iter().zip(linear).filter(|(_, linear)| !**linear).map(|(&j, _)| j)
    }

    /// All parameters, given the free ones.
    #[inline]
    pub(crate) fn complete(&self, free: &[f64]) -> Short<f64> {
        if self.is_all_free() {
            return short_copy(free);
        }
        let mut all = short_copy(&self.values);
        self.scatter(free, &mut all);
        all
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

    /// The lower and the upper bounds of the free parameters.
    #[inline]
    pub(crate) fn free_limits(&self) -> [Cow<'_, [f64]>; 2] {
        [self.gather(&self.lower), self.gather(&self.upper)]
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

#[inline]
fn finite(j: usize, what: &str, value: f64) -> Result<f64, (usize, String)> {
    if !value.is_finite() {
        return Err((j, format!("its {what} is {value}, which is not finite")));
    }
    Ok(value)
}

/// The ends of a range, both of which count as included.
pub(crate) fn ends(range: &impl RangeBounds<f64>) -> [f64; 2] {
    let end = |bound: Bound<&f64>, open: f64| match bound {
        Bound::Included(&end) | Bound::Excluded(&end) => end,
        Bound::Unbounded => open,
    };
    [end(range.start_bound(), f64::NEG_INFINITY), end(range.end_bound(), f64::INFINITY)]
}
