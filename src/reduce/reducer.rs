//! Passes over all rows of a problem.

use super::pass::Pass;
use super::{Accumulator, Form};
use crate::linalg::Short;
use crate::noise::{Robust, Weights};
use crate::parameters::ParameterSpace;
use crate::residuals::{Detail, Evaluator, Rows};
use crate::simd::RowBlock;

/// Makes passes over all rows. Parameters here are the free ones.
pub(crate) trait Reducer {
    /// Adds the rows at `params` to an empty accumulator, or spoils it.
    fn reduce(&mut self, params: &[f64], detail: Detail, sums: &mut Accumulator);

    /// See [`Evaluator::prefers_values`].
    fn prefers_values(&self) -> bool;

    /// See [`Evaluator::resolution`].
    fn resolution(&self) -> f64;
}

/// Passes over rows that are all at hand.
pub(crate) struct InMemory<'a> {
    evaluator: &'a mut dyn Evaluator,
    space: &'a ParameterSpace,
    weights: &'a Weights<'a>,
    loss: Option<Robust>,
    all: Short<f64>,
    block: RowBlock,
}

impl<'a> InMemory<'a> {
    #[inline]
    pub(crate) fn new(
        evaluator: &'a mut dyn Evaluator,
        space: &'a ParameterSpace,
        weights: &'a Weights<'a>,
        loss: Option<Robust>,
    ) -> Self {
        Self {
            evaluator,
            space,
            weights,
            loss,
            all: Short::from_slice(&space.values),
            block: RowBlock::new(),
        }
    }

    /// Sums of products of any rows, under these weights.
    pub(crate) fn products(rows: &dyn Rows, weights: &Weights) -> Accumulator {
        let mut sums = Accumulator::new(Form::Products, rows.width());
        let (loss, detail, at) = (None, Detail::Jacobian, &[]);
        Pass { rows, weights, loss, detail, at }.add_to(&mut sums, &mut RowBlock::new());
        sums
    }
}

impl Reducer for InMemory<'_> {
    fn reduce(&mut self, at: &[f64], detail: Detail, sums: &mut Accumulator) {
        let all = if sums.form == Form::Exact {
            self.space.free.iter().for_each(|&j| self.all[j] = 0.0);
            &self.all
        } else if self.space.is_all_free() {
            at
        } else {
            self.space.scatter(at, &mut self.all);
            &self.all
        };
        let (weights, loss) = (self.weights, self.loss);
        match self.evaluator.at(self.space, all, detail) {
            Ok(rows) => Pass { rows, weights, loss, detail, at }.add_to(sums, &mut self.block),
            Err(_) => sums.spoil(),
        }
    }

    fn prefers_values(&self) -> bool {
        self.evaluator.prefers_values()
    }

    fn resolution(&self) -> f64 {
        self.evaluator.resolution()
    }
}
