//! Finds the row to blame when nothing can be computed at a point.

use super::job::Job;
use super::remote::{Point, Question};
use crate::error::Error;
use crate::kernel::Block;
use crate::local::{Detail, for_each_block};

impl Job<'_, '_> {
    /// Why nothing could be computed at `params`.
    #[cold]
    pub(super) fn explain(&mut self, params: &[f64]) -> Error {
        if let Some(remote) = self.shape.remote {
            let blame = || remote.ask(Question::Blame { at: Point::new(&self.plan, params) }).err();
            return self.fault.clone().or_else(blame).unwrap_or(Error::OutOfRange);
        }
        let rows = match self
            .kind
            .diagnose()
            .and_then(|()| self.source.at(&self.plan, params, Detail::Repaired))
        {
            Ok(rows) => rows,
            Err(error) => return error,
        };
        // The residuals' column is the last, and takes the blame before any derivative.
        let mut first_bad = vec![None; rows.width()];
        for_each_block(rows, 0..rows.len(), &mut Block::new(), |start, block| {
            for (j, first) in first_bad.iter_mut().enumerate() {
                let is_bad = |&row: &usize| {
                    !block.column(j)[row - start].is_finite() && self.weights.counts(row)
                };
                *first = first.or_else(|| (start..start + block.rows()).find(is_bad));
            }
        });
        match first_bad.iter().enumerate().rev().find_map(|(j, row)| Some((j, (*row)?))) {
            Some((j, row)) => {
                let derivative = self.plan.free.get(j).map(|&j| self.names.get(j).into_owned());
                Error::NotFiniteAtStart { row, derivative }
            }
            None => Error::OutOfRange,
        }
    }
}
