//! One chunk's answer to a request.

use crate::api::setup::{Kind, Options, Setup};
use crate::driver::Formulation;
use crate::driver::dense::{Definition, DenseFit, observe_response};
use crate::error::Error;
use crate::noise::Weights;
use crate::reduce::remote::{Answer, Census, Point, Question, Request, Summary, Sums};
use crate::reduce::{Accumulator, InMemory, Reducer};
use crate::residuals::Detail;

impl<K: Kind> Setup<'_, K> {
    /// Answers a request with these rows, as one chunk of a larger fit: see [`Pass`](crate::chunks::Pass).
    /// Of the options, only `sigma` and `weights` belong to a chunk.
    pub fn summarize(&self, request: &Request) -> Result<Summary, Error> {
        Error::check_count(
            "parameters in a chunk",
            self.kind.parameter_count(),
            request.parameters,
        )?;
        summarize(&self.kind, &self.options, &request.question)
    }
}

fn summarize(
    kind: &dyn Definition,
    options: &Options,
    question: &Question,
) -> Result<Summary, Error> {
    let mut chunk = options.formulate(kind)?;
    let weights = &options.weights;
    let (Some(y), None, false) =
        (chunk.data.response, chunk.data.remote, matches!(weights, Weights::Correlated(_)))
    else {
        return Err(Error::option(
            "chunks",
            "a chunk is a model's data or a `Linear`, with independent rows",
        ));
    };
    if options.concerns_whole_fit() {
        let reason = "a chunk takes only sigma or weights; starts, bounds, losses and the other options belong to the whole fit";
        return Err(Error::option("chunks", reason));
    }
    weights.check(y.len())?;
    if y.is_empty() {
        return Ok(Summary::default());
    }
    let move_to = |chunk: &mut DenseFit, at: &Point| {
        chunk.parameters.space = at.space();
        Error::check_count(
            "parameters in a request",
            chunk.parameters.space.values.len(),
            kind.parameter_count(),
        )?;
        Ok::<_, Error>(chunk.parameters.space.values.clone())
    };
    let answer = match question {
        &Question::Census { keys } => {
            let x = chunk.data.curve.map(|curve| curve.predictors());
            Answer::Census(Census::new(
                x.as_deref(),
                y,
                weights,
                observe_response(y, weights)?,
                keys,
            ))
        }
        Question::Rows { at, form, detail, loss } => {
            let params = move_to(&mut chunk, at)?;
            let columns =
                if *detail == Detail::Values { 0 } else { chunk.parameters.space.free.len() };
            let mut sums = Accumulator::new(*form, columns + 1);
            let free = chunk.parameters.space.gather(&params);
            InMemory::new(&mut *chunk.evaluator, &chunk.parameters.space, weights, *loss)
                .reduce(&free, *detail, &mut sums);
            Answer::Rows(Sums::from(&sums))
        }
        Question::Influence { at, loss } => {
            let params = move_to(&mut chunk, at)?;
            Answer::Influence(chunk.influence_at_hand(&params, *loss)?)
        }
        Question::Blame { at } => {
            let params = move_to(&mut chunk, at)?;
            match chunk.explain(&params) {
                Error::OutOfRange => Answer::Nothing,
                error => return Err(error),
            }
        }
    };
    Ok(Summary { rows: y.len(), answer })
}
