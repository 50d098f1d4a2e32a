//! The cost as a function of the nonlinear parameters.

use crate::descent::{DenseDescent, DenseSolver};
use crate::linalg::Short;
use crate::minimize::{Budget, Settings};
use crate::noise::{Loss, Robust, Weights};
use crate::parameters::ParameterSpace;
use crate::reduce::{Accumulator, Form, InMemory, Reducer};
use crate::residuals::{Detail, Evaluator};

pub(crate) struct Landscape<'a, 'o> {
    evaluator: &'a mut dyn Evaluator,
    weights: &'a Weights<'a>,
    loss: Option<Robust>,
    pub(super) solver: DenseSolver<'a>,
    pub(super) budget: &'a mut Budget<'o>,
    /// The space in which only the linear parameters are free.
    pub(super) linear_space: ParameterSpace,
    all_linear: Short<bool>,
    pub(super) nonlinear: Short<usize>,
    /// The multiplications that descents have spent on each row, roughly.
    pub(super) work: usize,
}

impl<'a, 'o> Landscape<'a, 'o> {
    pub(crate) fn new(
        evaluator: &'a mut dyn Evaluator,
        weights: &'a Weights<'a>,
        loss: Option<Robust>,
        solver: DenseSolver<'a>,
        budget: &'a mut Budget<'o>,
    ) -> Self {
        let nonlinear: Short<usize> = solver.space.nonlinear(solver.linear).collect();
        let mut linear_space = solver.space.clone();
        linear_space.free.retain(|j| nonlinear.binary_search(j).is_err());
        let all_linear = Short::from_elem(true, linear_space.free.len());
        Self {
            evaluator,
            weights,
            loss,
            solver,
            budget,
            linear_space,
            all_linear,
            nonlinear,
            work: 0,
        }
    }

    /// The cost with the linear parameters solved for, which it writes. Infinite where undefined.
    pub(super) fn score(&mut self, params: &mut [f64]) -> f64 {
        /// This many times the loss's scale leaves a loss plain but for absurd values.
        const LENIENT: f64 = 1e3;
        let space = &mut self.linear_space;
        space.free.iter().for_each(|&j| params[j] = space.origin(j));
        space.values.copy_from_slice(params);
        let solver = DenseSolver { space, linear: &self.all_linear, ..self.solver };
        let mut cost = f64::NAN;
        if space.free.is_empty() {
            let mut sums = Accumulator::new(Form::Products, 1);
            InMemory::new(self.evaluator, space, self.weights, self.loss).reduce(
                &[],
                Detail::Values,
                &mut sums,
            );
            cost = sums.cost();
        } else {
            // Under a loss, two rounds of reweighting follow a lenient one.
            let lenient = self.loss.map(|robust| Robust::new(Loss::Cauchy, LENIENT * robust.scale));
            for &loss in &[lenient, self.loss, self.loss][..if self.loss.is_some() { 3 } else { 1 }]
            {
                cost = solver
                    .project(&mut InMemory::new(self.evaluator, space, self.weights, loss), params);
            }
        }
        self.budget.evaluations += 1;
        if cost.is_nan() { f64::INFINITY } else { cost }
    }

    pub(super) fn descend(&mut self, start: &[f64], settings: Settings) -> Option<DenseDescent> {
        let (space, before) = (self.solver.space, self.budget.evaluations);
        let mut reducer = InMemory::new(self.evaluator, space, self.weights, self.loss);
        let descent = self.solver.descend(&mut reducer, start, settings, self.budget);
        self.work += (self.budget.evaluations - before) * space.free.len().pow(2);
        descent
    }
}
