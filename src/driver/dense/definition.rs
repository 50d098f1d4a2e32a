//! What a way in tells the driver.

use crate::error::Error;
use crate::expr::{ExprGraph, NodeId};
use crate::linalg::Short;
use crate::parameters::{Names, ParameterSpace};
use crate::reduce::remote::Remote;
use crate::residuals::Evaluator;

/// A column for each predictor.
pub(crate) type Columns<'a> = smallvec::SmallVec<[&'a [f64]; 2]>;

/// What is known of the data before any evaluation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Data<'a> {
    /// y, if the residuals are a model minus y. A function's own rows are counted by calling it.
    pub response: Option<&'a [f64]>,
    pub curve: Option<&'a dyn Curve>,
    /// The whole data, if the rest of this is only a sample of them.
    pub remote: Option<&'a dyn Remote>,
}

pub(crate) trait Definition {
    fn parameter_count(&self) -> usize;

    /// Checks all that is cheap to check.
    fn data(&self) -> Result<Data<'_>, Error>;

    /// Looks for the bad input behind residuals that are not finite.
    fn diagnose(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Checks derivatives that the user has written, at a point.
    fn check_jacobian(&self, _space: &ParameterSpace, _params: &[f64]) -> Result<(), Error> {
        Ok(())
    }

    fn names(&self) -> Names {
        Names::default()
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_>;

    /// For each free parameter, whether it is one of those known to enter linearly.
    fn linear(&self, space: &ParameterSpace) -> Short<bool>;
}

/// A recorded model with its predictors, which the search can look into.
pub(crate) trait Curve {
    fn graph(&self) -> (&ExprGraph, NodeId);
    fn predictors(&self) -> Columns<'_>;
    /// The same model on other rows.
    fn evaluator_on<'a>(&'a self, x: &[&'a [f64]], y: &'a [f64]) -> Box<dyn Evaluator + 'a>;
}
