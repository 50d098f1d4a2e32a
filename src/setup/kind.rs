//! What a way in tells the common code.

use super::{Columns, Remote};
use crate::error::Error;
use crate::kernel::{Graph, NodeId};
use crate::local::{Plan, Short, Source};
use crate::statistics::Names;

/// What is known of the data before any evaluation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape<'a> {
    /// y, if the residuals are a model minus y. A function's own rows are counted by calling it.
    pub response: Option<&'a [f64]>,
    pub curve: Option<&'a dyn Curve>,
    /// The whole data, if the rest of this is only a sample of them.
    pub remote: Option<&'a dyn Remote>,
}

/// The kinds of [`Setup`](super::Setup), for a function that takes any:
/// `fn robust<K: Kind>(setup: Setup<K>) -> Setup<K>`. It cannot be implemented outside this crate.
#[expect(private_bounds, reason = "this seals it")]
pub trait Kind: Supplier {}

impl<S: Supplier> Kind for S {}

pub(crate) trait Supplier {
    fn parameter_count(&self) -> usize;

    /// Checks all that is cheap to check.
    fn shape(&self) -> Result<Shape<'_>, Error>;

    /// Looks for the bad input behind residuals that are not finite.
    fn diagnose(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Looks for a mistake of the user's behind a fit from `start` that did not converge.
    fn diagnose_failure(&self, _plan: &Plan, _start: &[f64]) -> Result<(), Error> {
        Ok(())
    }

    fn names(&self) -> Names {
        Names::default()
    }

    fn source(&self) -> Box<dyn Source + '_>;

    /// For each free parameter, whether it is one of those known to enter linearly.
    fn linear(&self, plan: &Plan) -> Short<bool>;
}

/// A recorded model with its predictors, which the search can look into.
pub(crate) trait Curve {
    fn graph(&self) -> (&Graph, NodeId);
    fn predictors(&self) -> Columns<'_>;
    /// The same model on other rows.
    fn source_on<'a>(&'a self, x: &[&'a [f64]], y: &'a [f64]) -> Box<dyn Source + 'a>;
}
