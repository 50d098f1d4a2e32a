//! Fits to rows that are not at hand: each pass is a request, answered chunk by chunk.

mod answer;
mod census;
mod protocol;

pub(crate) use census::{Census, SpreadOfY};
pub(crate) use protocol::{Answer, Point, Question, mismatch};
pub use protocol::{Request, Summary};

use crate::error::Error;
use crate::local::{self, Detail, Passes, Plan, ROUNDING_RESOLUTION, Robust};

/// All rows of a fit, of which the [`Kind`](super::Kind) holds only a sample.
pub(crate) trait Remote {
    /// The merged answer of all chunks.
    fn ask(&self, question: Question) -> Result<Answer, Error>;

    /// What the first pass found.
    fn census(&self) -> &Census;

    /// The weights of the sample.
    fn weights(&self) -> &local::Weights<'_>;
}

/// Passes that are made by asking.
pub(super) struct RemotePasses<'a> {
    pub remote: &'a dyn Remote,
    pub plan: &'a Plan,
    pub loss: Option<Robust>,
    /// The first failure, after which nothing more is asked.
    pub fault: &'a mut Option<Error>,
}

impl Passes for RemotePasses<'_> {
    fn summarize(&mut self, params: &[f64], detail: Detail, summary: &mut local::Summary) {
        summary.spoil();
        if self.fault.is_none() {
            let question = Question::rows(self.plan, params, summary.form, detail, self.loss);
            match self.remote.ask(question).and_then(|answer| answer.into_rows(summary)) {
                Ok(answer) => *summary = answer,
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
