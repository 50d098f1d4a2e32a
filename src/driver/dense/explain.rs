//! Finds the row to blame when nothing can be computed at a point.

use super::DenseFit;
use crate::error::Error;
use crate::reduce::remote::{Point, Question};
use crate::residuals::{Detail, for_each_block};
use crate::simd::RowBlock;

impl DenseFit<'_> {
    /// Why nothing could be computed at `params`.
    #[cold]
    pub(crate) fn blame(&mut self, params: &[f64]) -> Error {
        if let Some(remote) = self.data.remote {
            let answer =
                remote.ask(Question::Blame { at: Point::new(&self.parameters.space, params) });
            return answer.err().unwrap_or(Error::OutOfRange);
        }
        let rows = match self
            .definition
            .diagnose()
            .and_then(|()| self.evaluator.at(&self.parameters.space, params, Detail::Repaired))
        {
            Ok(rows) => rows,
            Err(error) => return error,
        };
        // The residuals' column is the last, and takes the blame before any derivative.
        let mut first_bad = vec![None; rows.width()];
        for_each_block(rows, 0..rows.len(), &mut RowBlock::new(), |start, block| {
            for (j, first) in first_bad.iter_mut().enumerate() {
                let is_bad = |&row: &usize| {
                    !block.column(j)[row - start].is_finite() && self.weights.counts(row)
                };
                *first = first.or_else(|| (start..start + block.rows()).find(is_bad));
            }
        });
        match first_bad.iter().enumerate().rev().find_map(|(j, row)| Some((j, (*row)?))) {
            Some((j, row)) => {
                let derivative = self
                    .parameters
                    .space
                    .free
                    .get(j)
                    .map(|&j| self.parameters.names.get(j).into_owned());
                Error::NotFiniteAtStart { row, derivative }
            }
            None => Error::OutOfRange,
        }
    }
}
