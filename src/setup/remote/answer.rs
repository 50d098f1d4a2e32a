//! One chunk's answer to a request.

use super::protocol::{Point, Sums};
use super::{Answer, Census, Question, Request, Summary};
use crate::error::Error;
use crate::local::{self, Detail, InMemory, Passes, Weights};
use crate::setup::job::Job;
use crate::setup::observe::spread_of;
use crate::setup::{Kind, Options, Setup, Supplier};
use crate::statistics::Influence;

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
    kind: &dyn Supplier,
    options: &Options,
    question: &Question,
) -> Result<Summary, Error> {
    let mut job = Job::new(kind, options, None)?;
    let weights = &options.weights;
    let (Some(y), None, false) =
        (job.shape.response, job.shape.remote, matches!(weights, Weights::Correlated(_)))
    else {
        return Err(Error::option(
            "chunks",
            "a chunk is a model's data or a `Linear`, with independent rows",
        ));
    };
    if options.start.is_some()
        || !options.entries.is_empty()
        || options.loss.is_some()
        || options.absolute_sigma
    {
        return Err(Error::option(
            "chunks",
            "starts, bounds, losses and absolute_sigma belong to the whole fit, not to a chunk",
        ));
    }
    let counts = weights.check(y.len())?;
    if y.is_empty() {
        return Ok(Summary::default());
    }
    let move_to = |job: &mut Job, at: &Point| {
        job.plan = at.plan();
        Error::check_count(
            "parameters in a request",
            job.plan.values.len(),
            kind.parameter_count(),
        )?;
        Ok::<_, Error>(job.plan.values.clone())
    };
    let answer = match question {
        &Question::Census { keys } => {
            let x = job.shape.curve.map(|curve| curve.predictors());
            Answer::Census(Census::new(
                x.as_deref(),
                y,
                weights,
                counts,
                spread_of(y, weights)?,
                keys,
            ))
        }
        Question::Rows { at, form, detail, loss } => {
            let params = move_to(&mut job, at)?;
            let columns = if *detail == Detail::Values { 0 } else { job.plan.free.len() };
            let mut sums = local::Summary::new(*form, columns + 1);
            let free = job.plan.gather(&params);
            InMemory::new(&mut *job.source, &job.plan, weights, *loss)
                .summarize(&free, *detail, &mut sums);
            Answer::Rows(Sums::from(&sums))
        }
        Question::Influence { at, robust } => {
            let params = move_to(&mut job, at)?;
            Answer::Influence(Influence::new(*robust, &job.residuals_at(&params)?))
        }
        Question::Blame { at } => {
            let params = move_to(&mut job, at)?;
            match job.explain(&params) {
                Error::OutOfRange => Answer::Nothing,
                error => return Err(error),
            }
        }
    };
    Ok(Summary { rows: y.len(), answer })
}
