//! Drives the passes of a dense problem, and chooses their form.

use super::Curvature;
use super::model::{DenseModel, condition_limit};
use super::second_order::SecondOrder;
use crate::linalg::{Short, Size};
use crate::noise::NoiseFloor;
use crate::parameters::ParameterSpace;
use crate::reduce::{Accumulator, Form, Objective, Reducer, Solved, System};
use crate::residuals::{Detail, ROUNDING_RESOLUTION};

/// Up to this condition number of JᵀJ, sums of products give standard errors to nine digits.
const CONDITION_FOR_ERRORS: f64 = 1e7;

/// Columns of these norms are well clear of overflow and underflow in sums of products.
const SAFE_NORMS: std::ops::Range<f64> = 1e-140..1e140;

pub(crate) struct Dense<'a, Z: Size> {
    size: Z,
    space: &'a ParameterSpace,
    reducer: &'a mut dyn Reducer,
    sums: Accumulator,
    /// Whether `sums` is of the point last evaluated.
    is_reduced: bool,
    /// The form and detail that the last point needed, which the next is likely to need too.
    form: Form,
    detail: Detail,
    /// The condition number up to which sums of products will do.
    tolerated: f64,
    prefers_values: bool,
    resolution: f64,
    second_order: Option<SecondOrder<Z>>,
}

impl<'a, Z: Size> Dense<'a, Z> {
    #[inline]
    pub(crate) fn new(size: Z, space: &'a ParameterSpace, reducer: &'a mut dyn Reducer) -> Self {
        let resolution = reducer.resolution();
        Self {
            size,
            sums: Accumulator::new(Form::Products, size.len() + 1),
            is_reduced: false,
            form: Form::Products,
            detail: Detail::Jacobian,
            tolerated: condition_limit(resolution),
            prefers_values: reducer.prefers_values(),
            resolution,
            second_order: None,
            space,
            reducer,
        }
    }

    /// Asks of every model the accuracy that the statistics need.
    pub(crate) fn precise(self) -> Self {
        let tolerated = CONDITION_FOR_ERRORS;
        Self { tolerated, ..self }
    }

    #[inline]
    pub(crate) fn pass(&mut self, params: &[f64], form: Form) -> &Accumulator {
        self.sums.reset(form);
        self.reducer.reduce(params, self.detail, &mut self.sums);
        self.is_reduced = true;
        &self.sums
    }

    #[inline(never)]
    fn cost_alone(&mut self, params: &[f64]) -> f64 {
        let mut values = Accumulator::new(Form::Products, 1);
        self.reducer.reduce(params, Detail::Values, &mut values);
        self.is_reduced = false;
        values.cost()
    }

    /// The careful route: reflections, and then differences for derivatives that are not finite.
    #[inline(never)]
    fn linearize_carefully(&mut self, params: &[f64], local: &mut DenseModel<Z>) -> bool {
        let tolerated = self.tolerated;
        if self.sums.form != Form::Triangle
            && local.read(self.pass(params, Form::Triangle), tolerated)
        {
            return true;
        }
        if self.detail >= Detail::Repaired {
            return false;
        }
        self.detail = Detail::Repaired;
        let repaired = local.read(self.pass(params, Form::Triangle), tolerated);
        if !repaired {
            self.detail = Detail::Jacobian;
        }
        repaired
    }

    /// JᵀJ at the final point, from one more pass if the last was not accurate enough.
    #[inline]
    pub(crate) fn curvature(
        &mut self,
        params: &[f64],
        local: &mut DenseModel<Z>,
    ) -> Box<Curvature> {
        if !local.has_root() && !local.is_conditioned(CONDITION_FOR_ERRORS) {
            self.sums.reset(Form::Products);
            self.linearize_carefully(params, local);
        }
        Box::new(local.curvature(self.resolution))
    }
}

impl<Z: Size> Objective for Dense<'_, Z> {
    type Size = Z;
    type Local = DenseModel<Z>;

    #[inline]
    fn size(&self) -> Z {
        self.size
    }

    fn resolve_rows(&mut self) -> bool {
        self.prefers_values = false;
        std::mem::replace(&mut self.detail, Detail::RowByRow) != Detail::RowByRow
    }

    #[inline]
    fn parameters(&self, variables: &[f64], _: &Self::Local) -> Short<f64> {
        self.space.complete(variables)
    }

    fn parameter_of(&self, variable: usize) -> Option<usize> {
        Some(self.space.free[variable])
    }

    #[inline]
    fn resolution(&self) -> f64 {
        self.resolution
    }

    #[inline(always)]
    fn new_local(&self) -> DenseModel<Z> {
        DenseModel::new(self.size)
    }

    #[inline]
    fn evaluate(&mut self, params: &[f64], _: &Self::Local, _: &mut Self::Local) -> f64 {
        if self.prefers_values {
            return self.cost_alone(params);
        }
        let cost = self.pass(params, self.form).cost();
        // A reflection spreads a bad derivative to the residuals' column.
        if cost.is_nan() && self.form == Form::Triangle {
            return self.cost_alone(params);
        }
        cost
    }

    #[inline]
    fn linearize(
        &mut self,
        params: &[f64],
        cost: f64,
        local: &mut Self::Local,
    ) -> Option<NoiseFloor> {
        if !self.is_reduced {
            self.pass(params, self.form);
        }
        if self.resolution > ROUNDING_RESOLUTION {
            // That of finite differences changes from point to point.
            self.resolution = self.reducer.resolution();
            self.tolerated = self.tolerated.min(condition_limit(self.resolution));
        }
        let usable = local.read(&self.sums, self.tolerated)
            && (local.has_root() || local.condition <= self.tolerated);
        if !(usable || self.linearize_carefully(params, local)) {
            return None;
        }
        let in_range = || local.norms.iter().all(|norm| SAFE_NORMS.contains(norm));
        let is_easy = !local.has_root() || (local.condition <= 0.1 * self.tolerated && in_range());
        self.form = if is_easy { Form::Products } else { Form::Triangle };
        let norms = if self.detail == Detail::RowByRow { &[][..] } else { &local.norms };
        Some(NoiseFloor::of_rounding(norms, params, cost).max(NoiseFloor(self.sums.errors.sqrt())))
    }

    #[inline]
    fn solve(
        &mut self,
        local: &mut Self::Local,
        system: System,
        step: &mut [f64],
    ) -> Option<Solved> {
        let second_order = self.second_order.as_ref().filter(|_| system.second_order);
        Some(local.solve(system, second_order, self.resolution, step))
    }

    fn solve_again(&mut self, local: &Self::Local, v: &mut [f64]) {
        local.solve_again(v);
    }

    fn ranks(&mut self, local: &mut Self::Local) -> [usize; 2] {
        local.ranks(self.resolution)
    }

    #[inline]
    fn inverse_form(&mut self, local: &Self::Local, v: &[f64]) -> f64 {
        local.inverse_form(v)
    }

    #[inline]
    fn reduction(&mut self, local: &Self::Local, step: &[f64]) -> f64 {
        local.reduction(step)
    }

    #[inline]
    fn second_order_form(&self, step: &[f64]) -> Option<f64> {
        Some(self.second_order.as_ref().map_or(0.0, |term| term.form(step)))
    }

    fn learn(&mut self, from: &Self::Local, to: &Self::Local, step: &[f64]) {
        self.second_order
            .get_or_insert_with(|| SecondOrder::new(self.size, &to.norms))
            .update(from, to, step);
    }

    #[inline]
    fn forget(&mut self) {
        self.second_order = None;
    }
}
