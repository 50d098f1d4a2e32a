//! Fits to data that do not fit in memory, or are elsewhere. Start at [`Pass`].

mod answer;
mod kind;

pub use kind::Chunks;

pub use crate::reduce::remote::{Request, Summary};

use crate::api::linear::Linear;
use crate::api::model::Model;
use crate::api::setup::{Kind, Setup};
use crate::error::Error;
use crate::reduce::remote::{Answer, Question};

/// What a reader of chunks returns. Its own errors, such as those of a file, pass through `?`.
type Reading = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// One pass over all chunks of the data, to which a reader adds each in turn.
///
/// The solver calls the reader once for each pass, typically 4 to 8 times, and it must give the
/// same rows each time. Memory does not depend on their number.
///
/// ```
/// # fn read_chunks() -> impl Iterator<Item = (Vec<f64>, Vec<f64>)> {
/// #     (0..10).map(|c| (0..100).map(|i| f64::from(100 * c + i) / 200.0).map(|x| (x, 3.0 * (-x).exp())).unzip())
/// # }
/// let decay = residua::Model::new(|x, [a, k]| a * (-k * x).exp());
/// let fit = decay
///     .fit_chunks(|pass| {
///         for (x, y) in read_chunks() {
///             pass.add(&decay.fit(&x, &y))?;
///         }
///         Ok(())
///     })
///     .solve()?;
/// assert_eq!(fit.rows(), 1000);
/// # assert!((fit.params()[1] - 1.0).abs() < 1e-12);
/// # Ok::<(), residua::Error>(())
/// ```
///
/// Where others hold the chunks, send them the [`request`](Self::request), have each call
/// [`summarize`](Setup::summarize), and [`merge`](Self::merge) what comes back.
#[derive(Debug)]
pub struct Pass {
    request: Request,
    total: Summary,
}

impl Pass {
    /// What this pass wants to know of each chunk.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Adds a chunk: `model.fit(&x, &y)` or a [`Linear`], with its `sigma` or `weights` if it has
    /// any. An error counts its row from the start of the whole data.
    pub fn add<K: Kind>(&mut self, chunk: &Setup<'_, K>) -> Result<(), Error> {
        let summary = chunk.summarize(&self.request).map_err(|mut error| {
            if let Error::InvalidValue { row, .. } | Error::NotFiniteAtStart { row, .. } =
                &mut error
            {
                *row += self.total.rows();
            }
            error
        })?;
        self.merge(summary)
    }

    /// Adds the summary of one or more chunks.
    pub fn merge(&mut self, summary: Summary) -> Result<(), Error> {
        self.total.merge(summary)?;
        if let (Question::Census { keys }, Answer::Census(census)) =
            (&mut self.request.question, &self.total.answer)
        {
            // Later chunks need not offer rows that the sample has no room for.
            *keys = census.keys;
        }
        Ok(())
    }
}

impl Model {
    /// Sets up a fit to data that are read a chunk at a time: see [`Pass`].
    ///
    /// The result is that of the same rows in memory. Weights are given with each chunk, a loss
    /// needs a [`loss_scale`](Setup::loss_scale), and the search sees a sample that the first pass draws.
    pub fn fit_chunks<'a>(
        &'a self,
        reader: impl FnMut(&mut Pass) -> Reading + 'a,
    ) -> Setup<'a, Chunks<'a>> {
        Setup::of(Chunks::new(Some(self), self.parameter_count(), Box::new(reader)))
    }
}

impl<'a> Linear<'a> {
    /// A linear problem whose rows of X, with this many `columns`, are read a chunk at a time: see
    /// [`Pass`]. It takes three passes, or a few more if X is ill-conditioned.
    pub fn from_chunks(
        columns: usize,
        reader: impl FnMut(&mut Pass) -> Reading + 'a,
    ) -> Setup<'a, Chunks<'a>> {
        Setup::of(Chunks::new(None, columns, Box::new(reader)))
    }
}
