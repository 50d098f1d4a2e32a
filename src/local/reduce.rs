//! One pass: rows are weighted, robustified and folded into a summary.

use std::ops::Range;

use super::{Robust, Rows, Stored, Summary, Weights, for_each_block};
use crate::kernel::{Block, simd};

#[derive(Clone, Copy)]
pub(super) struct Reduction<'a> {
    pub rows: &'a dyn Rows,
    pub weights: &'a Weights<'a>,
    pub loss: Option<Robust>,
    /// The free parameters, which the exact form needs.
    pub at: &'a [f64],
}

impl Reduction<'_> {
    #[inline]
    pub(super) fn add_to(self, summary: &mut Summary, block: &mut Block) {
        if let Weights::Correlated(_) = self.weights {
            // Whitening mixes the rows, so all are needed at once.
            let rows = &self.weights.applied_to(Stored::collect(self.rows));
            let weights = &Weights::Equal;
            return Reduction { rows, weights, ..self }.add_range(0..rows.len(), summary, block);
        }
        self.add_range(0..self.rows.len(), summary, block);
    }

    /// The rows are halved until a share is some tens of microseconds of work. The halves do not
    /// depend on the number of threads, so neither does the rounding.
    fn add_range(&self, range: Range<usize>, summary: &mut Summary, block: &mut Block) {
        let width = summary.width;
        let is_small = range.len() * width.pow(2) <= 1 << 20 || range.len() <= 2048.max(6 * width);
        if is_small {
            return for_each_block(self.rows, range, block, |start, block| {
                let weighted = self.weights.load(start, block, width);
                if let Some(loss) = self.loss {
                    summary.add_loss(loss.reweight(block, width, weighted));
                }
                summary.add_block(block, weighted || self.loss.is_some(), self.at);
            });
        }
        let middle = range.start + (range.len() / 2).next_multiple_of(256);
        let mut second = Summary::new(summary.form, width);
        join(
            || self.add_range(range.start..middle, summary, block),
            || self.add_range(middle..range.end, &mut second, &mut Block::new()),
        );
        summary.merge(&second);
    }
}

/// [`simd::moments`], on all threads if there are many values.
#[inline]
pub(crate) fn moments(values: &[f64], centre: f64) -> (f64, f64) {
    if values.len() <= 1 << 17 {
        return simd::moments(values, centre);
    }
    let (left, right) = values.split_at(values.len() / 2);
    let (mut first, mut second) = ((0.0, 0.0), (0.0, 0.0));
    join(|| first = moments(left, centre), || second = moments(right, centre));
    (first.0 + second.0, first.1 + second.1)
}

fn join(first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    #[cfg(feature = "rayon")]
    if rayon::current_num_threads() > 1 {
        rayon::join(first, second);
        return;
    }
    first();
    second();
}
