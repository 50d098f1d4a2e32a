//! A model together with its data.

use super::Model;
use super::compiled::Compiled;
use super::source::ModelSource;
use crate::error::{Error, Input};
use crate::kernel::{Graph, NodeId};
use crate::local::{Plan, Short, Source, moments};
use crate::setup::{Columns, Curve, Setup, Shape, Supplier};
use crate::statistics::{Fit, Names};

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
    fn checked(&self) -> &Compiled {
        self.compiled.as_ref().expect("the shape is checked first")
    }

    pub(crate) fn parameter_count(&self) -> usize {
        self.parameters
    }

    pub(crate) fn predictor_count(&self) -> Result<usize, Error> {
        self.compiled().map(|compiled| compiled.predictors)
    }

    #[inline]
    pub(crate) fn parameter_names(&self) -> Names {
        self.names.clone()
    }

    #[inline]
    pub(crate) fn linear(&self, plan: &Plan) -> Short<bool> {
        self.checked().linear(plan)
    }

    pub(crate) fn graph(&self) -> (&Graph, NodeId) {
        (&self.checked().graph, self.checked().output)
    }

    #[inline]
    pub(crate) fn source_on<'a>(&'a self, x: &[&'a [f64]], y: &'a [f64]) -> Box<dyn Source + 'a> {
        Box::new(ModelSource::new(self.checked(), x, Some(y), y.len()))
    }
}

impl Supplier for ModelData<'_> {
    fn parameter_count(&self) -> usize {
        self.model.parameters
    }

    fn shape(&self) -> Result<Shape<'_>, Error> {
        self.model.compiled()?.check_shape(&self.x, self.y.len())?;
        for (i, column) in self.x.iter().enumerate() {
            if !moments(column, 0.0).0.is_finite() {
                Error::check_values(Input::Predictor(i), column, f64::is_finite)?;
            }
        }
        Ok(Shape { response: Some(self.y), curve: Some(self), remote: None })
    }

    fn names(&self) -> Names {
        self.model.parameter_names()
    }

    fn source(&self) -> Box<dyn Source + '_> {
        self.source_on(&self.x, self.y)
    }

    fn linear(&self, plan: &Plan) -> Short<bool> {
        self.model.linear(plan)
    }
}

impl Curve for ModelData<'_> {
    fn graph(&self) -> (&Graph, NodeId) {
        self.model.graph()
    }

    fn predictors(&self) -> Columns<'_> {
        Columns::from_slice(&self.x)
    }

    fn source_on<'a>(&'a self, x: &[&'a [f64]], y: &'a [f64]) -> Box<dyn Source + 'a> {
        self.model.source_on(x, y)
    }
}

impl Setup<'_, ModelData<'_>> {
    /// The model's value in each row of the data.
    pub fn fitted(&self, fit: &Fit) -> Result<Vec<f64>, Error> {
        self.kind.model.predict(self.kind.x.iter().copied(), fit.params())
    }
}
