//! A reader of chunks as a kind of fit. To the common code it shows its sample as the data.

use std::cell::{OnceCell, RefCell};

use super::{Pass, Reading};
use crate::api::model::Model;
use crate::driver::dense::{Columns, Curve, Data, Definition};
use crate::error::Error;
use crate::expr::{ExprGraph, NodeId};
use crate::linalg::Short;
use crate::noise::Weights;
use crate::parameters::{Names, ParameterSpace};
use crate::reduce::remote::{Answer, Census, Question, Remote, Request, Summary, mismatch};
use crate::residuals::{Detail, Evaluator, Rows};

type Reader<'a> = Box<dyn FnMut(&mut Pass) -> Reading + 'a>;

/// A reader of chunks: the kind of [`Setup`](crate::Setup) that [`Model::fit_chunks`] and
/// `Linear::from_chunks` make.
pub struct Chunks<'a> {
    /// `None` for a linear problem, which needs no sample.
    model: Option<&'a Model>,
    parameters: usize,
    reader: RefCell<Reader<'a>>,
    first_pass: OnceCell<FirstPass>,
}

struct FirstPass {
    rows: usize,
    census: Census,
    x: Vec<Vec<f64>>,
    y: Vec<f64>,
    weights: Weights<'static>,
}

impl<'a> Chunks<'a> {
    pub(super) fn new(model: Option<&'a Model>, parameters: usize, reader: Reader<'a>) -> Self {
        Self { model, parameters, reader: RefCell::new(reader), first_pass: OnceCell::new() }
    }

    fn read(&self, question: Question) -> Result<Summary, Error> {
        let request = Request { parameters: self.parameters, question };
        let mut pass = Pass { request, total: Summary::default() };
        self.reader.borrow_mut()(&mut pass).map_err(|error| match error.downcast::<Error>() {
            Ok(own) => *own,
            Err(other) => Error::Reading(other.to_string()),
        })?;
        Ok(pass.total)
    }

    fn take_census(&self) -> Result<FirstPass, Error> {
        let predictors = self.model.map_or(Ok(0), Model::predictor_count)?;
        let (rows, mut census) = match self.read(Question::Census { keys: u32::MAX })? {
            Summary { rows, answer: Answer::Census(census) } => (rows, census),
            Summary { rows: 0, .. } => return Err(Error::NoData),
            _ => return Err(mismatch()),
        };
        let mut x =
            if self.model.is_some() { census.sample(predictors)? } else { vec![Vec::new(); 2] };
        let (weights, y) = (x.pop().unwrap_or_default(), x.pop().unwrap_or_default());
        if self.model.is_some() && y.is_empty() && census.observations.rows > 0 {
            return Err(mismatch());
        }
        Ok(FirstPass { rows, census, x, y, weights: Weights::Precision(weights.into()) })
    }

    fn first_pass(&self) -> &FirstPass {
        self.first_pass.get().expect("the shape is checked first")
    }

    fn model(&self) -> &Model {
        self.model.expect("only a model is a curve")
    }
}

impl Definition for Chunks<'_> {
    fn parameter_count(&self) -> usize {
        self.parameters
    }

    fn data(&self) -> Result<Data<'_>, Error> {
        if self.first_pass.get().is_none() {
            _ = self.first_pass.set(self.take_census()?);
        }
        let curve = self.model.map(|_| self as &dyn Curve);
        Ok(Data { response: Some(&self.first_pass().y), curve, remote: Some(self) })
    }

    fn names(&self) -> Names {
        self.model.map(Model::parameter_names).unwrap_or_default()
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        match self.model {
            Some(model) => model.evaluator_on(&self.predictors(), &self.first_pass().y),
            None => Box::new(NoSample),
        }
    }

    fn linear(&self, space: &ParameterSpace) -> Short<bool> {
        self.model
            .map_or_else(|| Short::from_elem(true, space.free.len()), |model| model.linear(space))
    }
}

impl Curve for Chunks<'_> {
    fn graph(&self) -> (&ExprGraph, NodeId) {
        self.model().graph()
    }

    fn predictors(&self) -> Columns<'_> {
        self.first_pass().x.iter().map(Vec::as_slice).collect()
    }

    fn evaluator_on<'a>(&'a self, x: &[&'a [f64]], y: &'a [f64]) -> Box<dyn Evaluator + 'a> {
        self.model().evaluator_on(x, y)
    }
}

impl Remote for Chunks<'_> {
    fn ask(&self, question: Question) -> Result<Answer, Error> {
        let summary = self.read(question)?;
        Error::check_count(
            "rows in a later pass over the chunks",
            summary.rows,
            self.first_pass().rows,
        )?;
        Ok(summary.answer)
    }

    fn census(&self) -> &Census {
        &self.first_pass().census
    }

    fn weights(&self) -> &Weights<'_> {
        &self.first_pass().weights
    }
}

struct NoSample;

impl Evaluator for NoSample {
    fn at(&mut self, _: &ParameterSpace, _: &[f64], _: Detail) -> Result<&dyn Rows, Error> {
        Err(Error::NoData)
    }
}
