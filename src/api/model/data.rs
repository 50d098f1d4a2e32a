//! A model together with its data.

use super::Model;
use crate::api::setup::Setup;
use crate::driver::dense::{Columns, Curve, Data, Definition};
use crate::error::{Error, Input};
use crate::expr::{ExprGraph, NodeId};
use crate::linalg::Short;
use crate::parameters::{Names, ParameterSpace};
use crate::reduce::moments;
use crate::residuals::{CurveRows, Evaluator, RecordedCurve};
use crate::statistics::Fit;

/// A model with the data that it is to be fitted to: the kind of [`Setup`] that [`Model::fit`] makes.
#[derive(Clone, Debug)]
pub struct ModelData<'a> {
    pub(crate) model: &'a Model,
    pub(crate) x: Columns<'a>,
    pub(crate) y: &'a [f64],
}

/// What the kinds of fit need of a model. Each checks the model before it asks.
impl Model {
    #[inline]
    fn checked(&self) -> &RecordedCurve {
        self.recorded.as_ref().expect("the shape is checked first")
    }

    pub(crate) fn parameter_count(&self) -> usize {
        self.parameters
    }

    pub(crate) fn predictor_count(&self) -> Result<usize, Error> {
        self.recorded().map(|recorded| recorded.predictors)
    }

    #[inline]
    pub(crate) fn parameter_names(&self) -> Names {
        self.names.clone()
    }

    #[inline]
    pub(crate) fn linear(&self, space: &ParameterSpace) -> Short<bool> {
        self.checked().linear(space)
    }

    pub(crate) fn graph(&self) -> (&ExprGraph, NodeId) {
        (&self.checked().graph, self.checked().output)
    }

    #[inline]
    pub(crate) fn evaluator_on<'a>(
        &'a self,
        x: &[&'a [f64]],
        y: &'a [f64],
    ) -> Box<dyn Evaluator + 'a> {
        Box::new(CurveRows::new(self.checked(), x, Some(y), y.len()))
    }
}

impl Definition for ModelData<'_> {
    fn parameter_count(&self) -> usize {
        self.model.parameters
    }

    fn data(&self) -> Result<Data<'_>, Error> {
        self.model.recorded()?.check_shape(&self.x, self.y.len())?;
        for (i, column) in self.x.iter().enumerate() {
            if !moments(column, 0.0).0.is_finite() {
                Error::check_values(Input::Predictor(i), column, f64::is_finite)?;
            }
        }
        Ok(Data { response: Some(self.y), curve: Some(self), remote: None })
    }

    fn names(&self) -> Names {
        self.model.parameter_names()
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        self.evaluator_on(&self.x, self.y)
    }

    fn linear(&self, space: &ParameterSpace) -> Short<bool> {
        self.model.linear(space)
    }
}

impl Curve for ModelData<'_> {
    fn graph(&self) -> (&ExprGraph, NodeId) {
        self.model.graph()
    }

    fn predictors(&self) -> Columns<'_> {
        Columns::from_slice(&self.x)
    }

    fn evaluator_on<'a>(&'a self, x: &[&'a [f64]], y: &'a [f64]) -> Box<dyn Evaluator + 'a> {
        self.model.evaluator_on(x, y)
    }
}

impl Setup<'_, ModelData<'_>> {
    /// The model's value in each row of the data.
    pub fn fitted(&self, fit: &Fit) -> Result<Vec<f64>, Error> {
        self.kind.model.predict(self.kind.x.iter().copied(), fit.params())
    }
}
