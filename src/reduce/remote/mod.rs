//! Fits to rows that are not at hand: each pass is a request, answered chunk by chunk.

mod census;
mod protocol;

pub(crate) use census::Census;
pub(crate) use protocol::{Answer, Point, Question, Sums, mismatch};
pub use protocol::{Request, Summary};

use super::{Accumulator, Reducer};
use crate::error::Error;
use crate::noise::{Robust, Weights};
use crate::parameters::ParameterSpace;
use crate::residuals::{Detail, ROUNDING_RESOLUTION};

/// All rows of a fit, of which the [`Kind`](crate::Kind) holds only a sample.
pub(crate) trait Remote {
    /// The merged answer of all chunks.
    fn ask(&self, question: Question) -> Result<Answer, Error>;

    /// What the first pass found.
    fn census(&self) -> &Census;

    /// The weights of the sample.
    fn weights(&self) -> &Weights<'_>;
}

/// Passes that are made by asking.
pub(crate) struct RemoteReducer<'a> {
    pub remote: &'a dyn Remote,
    pub space: &'a ParameterSpace,
    pub loss: Option<Robust>,
    /// The first failure, after which nothing more is asked.
    pub fault: &'a mut Option<Error>,
}

impl Reducer for RemoteReducer<'_> {
    fn reduce(&mut self, params: &[f64], detail: Detail, sums: &mut Accumulator) {
        sums.spoil();
        if self.fault.is_none() {
            let question = Question::rows(self.space, params, sums.form, detail, self.loss);
            match self.remote.ask(question).and_then(|answer| answer.into_rows(sums)) {
                Ok(answer) => *sums = answer,
                Err(error) => *self.fault = Some(error),
            }
        }
    }

    fn prefers_values(&self) -> bool {
        false
    }

    fn resolution(&self) -> f64 {
        ROUNDING_RESOLUTION
    }
}
