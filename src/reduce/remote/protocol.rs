//! What the solver asks of each chunk, and what a chunk answers.

use super::Census;
use crate::error::Error;
use crate::noise::{Influence, Robust};
use crate::parameters::ParameterSpace;
use crate::reduce::{Accumulator, Form};
use crate::residuals::Detail;

/// What one pass wants to know of every chunk. Hand it to
/// [`summarize`](crate::Setup::summarize), wherever the chunk is.
///
/// With the feature `serde` it can be sent to other processes that run the same version of this
/// crate. It is a message, not a format for storage.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Request {
    pub(crate) parameters: usize,
    pub(crate) question: Question,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Question {
    /// The first pass. Rows whose random key is at most this are wanted for the sample.
    Census {
        keys: u32,
    },
    Rows {
        at: Point,
        form: Form,
        detail: Detail,
        loss: Option<Robust>,
    },
    Influence {
        at: Point,
        loss: Option<Robust>,
    },
    /// Fails with the first row that is not finite at the point.
    Blame {
        at: Point,
    },
}

/// A space whose values are the point, without the infinities that JSON cannot hold.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Point(Vec<Coordinate>);

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Coordinate {
    value: f64,
    is_free: bool,
    bounds: [f64; 2],
}

impl Point {
    pub(crate) fn new(space: &ParameterSpace, params: &[f64]) -> Self {
        let coordinate = |(j, &value): (usize, &f64)| Coordinate {
            value,
            is_free: space.free.binary_search(&j).is_ok(),
            bounds: [space.lower[j].max(f64::MIN), space.upper[j].min(f64::MAX)],
        };
        Self(params.iter().enumerate().map(coordinate).collect())
    }

    pub(crate) fn space(&self) -> ParameterSpace {
        ParameterSpace {
            values: self.0.iter().map(|coordinate| coordinate.value).collect(),
            lower: self.0.iter().map(|coordinate| coordinate.bounds[0]).collect(),
            upper: self.0.iter().map(|coordinate| coordinate.bounds[1]).collect(),
            free: (0..self.0.len()).filter(|&j| self.0[j].is_free).collect(),
        }
    }
}

impl Question {
    pub(super) fn rows(
        space: &ParameterSpace,
        free: &[f64],
        form: Form,
        detail: Detail,
        loss: Option<Robust>,
    ) -> Self {
        Self::Rows { at: Point::new(space, &space.complete(free)), form, detail, loss }
    }
}

/// A chunk's answer to a [`Request`]. Its size does not grow with the chunk's rows.
///
/// The answers of all chunks to one request [`merge`](Self::merge), in any order and grouping, into
/// the answer for the whole data. The default is that of no rows. It is serialised as a request is.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Summary {
    pub(crate) rows: usize,
    pub(crate) answer: Answer,
}

#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Answer {
    #[default]
    Nothing,
    Census(Census),
    Rows(Sums),
    Influence(Influence),
}

/// An [`Accumulator`], with `None` for what is not finite.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Sums {
    form: Form,
    width: usize,
    entries: Vec<Option<f64>>,
    loss: Option<[Option<f64>; 1]>,
    errors: Option<f64>,
}

impl From<&Accumulator> for Sums {
    fn from(summary: &Accumulator) -> Self {
        let finite = |&value: &f64| value.is_finite().then_some(value);
        let (form, width) = (summary.form, summary.width);
        let entries = summary.entries.iter().map(finite).collect();
        Self {
            form,
            width,
            entries,
            loss: summary.loss.map(|loss| [finite(&loss)]),
            errors: finite(&summary.errors),
        }
    }
}

impl Sums {
    fn unpack(&self) -> Result<Accumulator, Error> {
        let length = self.width.checked_mul(if self.form == Form::Exact { 2 } else { self.width });
        if length != Some(self.entries.len()) || self.width == 0 {
            return Err(mismatch());
        }
        Ok(Accumulator {
            form: self.form,
            width: self.width,
            entries: self.entries.iter().map(|entry| entry.unwrap_or(f64::NAN)).collect(),
            loss: self.loss.map(|[loss]| loss.unwrap_or(f64::NAN)),
            errors: self.errors.unwrap_or(f64::INFINITY),
        })
    }
}

pub(crate) fn mismatch() -> Error {
    Error::option("chunks", "summaries of different requests or models were mixed")
}

impl Answer {
    /// The sums, which must have the form and width of `like`.
    pub(super) fn into_rows(self, like: &Accumulator) -> Result<Accumulator, Error> {
        match self {
            Self::Rows(sums) if (sums.form, sums.width) == (like.form, like.width) => sums.unpack(),
            _ => Err(mismatch()),
        }
    }
}

impl Summary {
    /// The number of rows summarised.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds the rows of another summary.
    ///
    /// # Errors
    ///
    /// If the two are plainly not answers to the same request.
    pub fn merge(&mut self, other: Self) -> Result<(), Error> {
        match (&mut self.answer, other.answer) {
            (_, Answer::Nothing) => {}
            (Answer::Nothing, answer) => self.answer = answer,
            (Answer::Census(census), Answer::Census(other)) => census.merge(other)?,
            (Answer::Influence(influence), Answer::Influence(other)) => {
                influence.add_multiple(1.0, other)
            }
            (Answer::Rows(sums), other) => {
                let mut total = sums.unpack()?;
                total.merge(&other.into_rows(&total)?);
                *sums = Sums::from(&total);
            }
            _ => return Err(mismatch()),
        }
        self.rows = self.rows.saturating_add(other.rows);
        Ok(())
    }
}
