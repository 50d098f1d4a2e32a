//! A problem as a supplier of summaries.

use super::reduce::Reduction;
use super::{Detail, Form, Plan, Robust, Rows, Short, Source, Summary, Weights};
use crate::kernel::Block;

/// Makes passes over all rows. Parameters here are the free ones.
pub(crate) trait Passes {
    /// Adds the rows at `params` to an empty summary, or spoils it.
    fn summarize(&mut self, params: &[f64], detail: Detail, summary: &mut Summary);

    /// See [`Source::prefers_values`].
    fn prefers_values(&self) -> bool;

    /// See [`Source::resolution`].
    fn resolution(&self) -> f64;
}

/// Passes over rows that are all at hand.
pub(crate) struct InMemory<'a> {
    source: &'a mut dyn Source,
    plan: &'a Plan,
    weights: &'a Weights<'a>,
    loss: Option<Robust>,
    all: Short<f64>,
    block: Block,
}

impl<'a> InMemory<'a> {
    #[inline]
    pub(crate) fn new(
        source: &'a mut dyn Source,
        plan: &'a Plan,
        weights: &'a Weights<'a>,
        loss: Option<Robust>,
    ) -> Self {
        Self {
            source,
            plan,
            weights,
            loss,
            all: Short::from_slice(&plan.values),
            block: Block::new(),
        }
    }

    /// Sums of products of any rows, under these weights.
    pub(crate) fn products(rows: &dyn Rows, weights: &Weights) -> Summary {
        let mut summary = Summary::new(Form::Products, rows.width());
        let (loss, at) = (None, &[]);
        Reduction { rows, weights, loss, at }.add_to(&mut summary, &mut Block::new());
        summary
    }
}

impl Passes for InMemory<'_> {
    fn summarize(&mut self, at: &[f64], detail: Detail, summary: &mut Summary) {
        let all = if summary.form == Form::Exact {
            self.plan.free.iter().for_each(|&j| self.all[j] = 0.0);
            &self.all
        } else if self.plan.is_all_free() {
            at
        } else {
            self.plan.scatter(at, &mut self.all);
            &self.all
        };
        let (weights, loss) = (self.weights, self.loss);
        match self.source.at(self.plan, all, detail) {
            Ok(rows) => Reduction { rows, weights, loss, at }.add_to(summary, &mut self.block),
            Err(_) => summary.spoil(),
        }
    }

    fn prefers_values(&self) -> bool {
        self.source.prefers_values()
    }

    fn resolution(&self) -> f64 {
        self.source.resolution()
    }
}
