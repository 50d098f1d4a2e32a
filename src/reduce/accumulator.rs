//! What a pass over the rows leaves behind.

use smallvec::SmallVec;

use crate::residuals::{Rows, Stored, for_each_block};
use crate::simd;
use crate::simd::RowBlock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Form {
    /// The upper triangle of [J f]ᵀ[J f]. Fastest, but it squares the condition number.
    Products,
    /// The triangle R of [J f] = QR.
    Triangle,
    /// For a linear problem: Jᵀf and fᵀf, each as a leading part and a tail.
    Exact,
}

/// Accumulators of up to this many entries need no allocation.
const INLINE: usize = 36;

/// Any number of rows of [J f], in memory that depends only on the number of columns. Accumulators of
/// different rows merge.
#[derive(Clone, Debug)]
pub(crate) struct Accumulator {
    pub form: Form,
    pub width: usize,
    /// A square matrix by rows, or the pairs of [`Form::Exact`].
    pub entries: SmallVec<[f64; INLINE]>,
    /// The sum of the loss, if there is one.
    pub loss: Option<f64>,
    /// The sum of the squared errors that the rows declare, or that were found row by row.
    pub errors: f64,
}

impl Accumulator {
    #[inline]
    pub(crate) fn new(form: Form, width: usize) -> Self {
        let mut sums = Self { form, width, entries: SmallVec::new(), loss: None, errors: 0.0 };
        sums.reset(form);
        sums
    }

    #[inline]
    pub(crate) fn reset(&mut self, form: Form) {
        let length = self.width * if form == Form::Exact { 2 } else { self.width };
        (self.form, self.loss, self.errors) = (form, None, 0.0);
        if self.entries.len() == length {
            self.entries.fill(0.0);
        } else {
            self.entries = match length {
                ..=INLINE => SmallVec::from_buf_and_len([0.0; INLINE], length),
                _ => vec![0.0; length].into(),
            };
        }
    }

    /// Marks the point as one where the residuals are not defined.
    pub(crate) fn spoil(&mut self) {
        self.entries.fill(f64::NAN);
    }

    /// Adds the first columns of a block, destroying them. If `weighted`, the next column holds the
    /// rows' weights. [`Form::Exact`] takes the rows at zero and the parameters `at` which to form
    /// the residuals.
    #[inline]
    pub(crate) fn add_block(&mut self, block: &mut RowBlock, weighted: bool, at: &[f64]) {
        if weighted && self.form == Form::Triangle {
            simd::scale_by_roots(block, self.width);
        }
        match self.form {
            Form::Products => simd::add_products(block, self.width, weighted, &mut self.entries),
            Form::Triangle => simd::fold_into_triangle(block, self.width, &mut self.entries),
            Form::Exact => simd::add_exact_gradient(block, at, weighted, &mut self.entries),
        }
    }

    #[inline]
    pub(crate) fn add_loss(&mut self, loss: f64) {
        *self.loss.get_or_insert(0.0) += loss;
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other.loss.inspect(|&loss| self.add_loss(loss));
        self.errors += other.errors;
        match self.form {
            Form::Products => {
                (self.entries.iter_mut().zip(&other.entries)).for_each(|(a, b)| *a += b)
            }
            Form::Triangle => {
                let mut rows = Stored::default();
                rows.reshape(self.width, self.width);
                for (k, entry) in rows.entries_mut().iter_mut().enumerate() {
                    *entry = other.entry(k % self.width, k / self.width);
                }
                let add = |_, block: &mut RowBlock| self.add_block(block, false, &[]);
                for_each_block(&rows, 0..rows.len(), &mut RowBlock::new(), add);
            }
            Form::Exact => {
                let totals = self.entries.as_chunks_mut().0.iter_mut();
                (totals.zip(other.entries.as_chunks().0))
                    .for_each(|(a, b)| simd::add_extended(a, *b));
            }
        }
    }

    #[inline]
    pub(crate) fn entry(&self, row: usize, column: usize) -> f64 {
        self.entries[row * self.width + column]
    }

    /// Entry `j` of [J f]ᵀf, from [`Form::Exact`].
    pub(crate) fn exact(&self, j: usize) -> f64 {
        self.entries[2 * j] + self.entries[2 * j + 1]
    }

    /// S, or the sum of the loss if there is one.
    #[inline]
    pub(crate) fn cost(&self) -> f64 {
        let last = self.width - 1;
        self.loss.unwrap_or_else(|| match self.form {
            Form::Products => self.entry(last, last),
            Form::Triangle => (0..=last).map(|i| self.entry(i, last).powi(2)).sum(),
            Form::Exact => self.exact(last),
        })
    }
}
