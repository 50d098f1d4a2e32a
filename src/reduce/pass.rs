//! One pass: rows are weighted, robustified and folded into an accumulator.

use std::ops::Range;

use super::Accumulator;
use crate::noise::{Robust, Weights, discard_errors};
use crate::residuals::{Detail, Rows, Stored, for_each_block};
use crate::simd::{self, RowBlock};

#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub rows: &'a dyn Rows,
    pub weights: &'a Weights<'a>,
    pub loss: Option<Robust>,
    pub detail: Detail,
    /// The free parameters.
    pub at: &'a [f64],
}

impl Pass<'_> {
    #[inline]
    pub(super) fn add_to(self, sums: &mut Accumulator, block: &mut RowBlock) {
        if let Some(errors) = self.rows.errors() {
            sums.errors += self.weights.sum_of_squares(errors);
        }
        if let Weights::Correlated(_) = self.weights {
            // Whitening mixes the rows, so all are needed at once.
            let rows = &self.weights.applied_to(Stored::collect(self.rows));
            let weights = &Weights::Equal;
            return Pass { rows, weights, ..self }.add_range(0..rows.len(), sums, block);
        }
        self.add_range(0..self.rows.len(), sums, block);
    }

    /// The rows are halved until a share is some tens of microseconds of work. The halves do not
    /// depend on the number of threads, so neither does the rounding.
    fn add_range(&self, range: Range<usize>, sums: &mut Accumulator, block: &mut RowBlock) {
        let width = sums.width;
        let is_small = range.len() * width.pow(2) <= 1 << 20 || range.len() <= 2048.max(6 * width);
        if is_small {
            return for_each_block(self.rows, range, block, |start, block| {
                let mut weighted = self.weights.load(start, block, width);
                let errors =
                    (self.detail == Detail::RowByRow).then(|| self.discard_rounding(block));
                if let Some(loss) = self.loss {
                    sums.add_loss(loss.reweight(block, width, weighted));
                    weighted = true;
                }
                if let Some(errors) = errors {
                    let weight = |i: usize| if weighted { block.column(width)[i] } else { 1.0 };
                    sums.errors +=
                        (0..errors.len()).map(|i| weight(i) * errors[i] * errors[i]).sum::<f64>();
                }
                sums.add_block(block, weighted, self.at);
            });
        }
        let middle = range.start + (range.len() / 2).next_multiple_of(256);
        let mut second = Accumulator::new(sums.form, width);
        join(
            || self.add_range(range.start..middle, sums, block),
            || self.add_range(middle..range.end, &mut second, &mut RowBlock::new()),
        );
        sums.merge(&second);
    }

    /// Clears the residuals that are only rounding error, and returns that of each other one: how
    /// far it moves when each parameter changes in its last digit.
    #[cold]
    fn discard_rounding(self, block: &mut RowBlock) -> Vec<f64> {
        let mut errors = vec![0.0; block.rows()];
        for (j, value) in self.at.iter().chain(&[1.0]).enumerate() {
            let entries = errors.iter_mut().zip(block.column(j));
            entries.for_each(|(error, entry)| *error += f64::EPSILON * (entry * value).abs());
        }
        discard_errors(block.column_mut(self.at.len()), &mut errors);
        errors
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
