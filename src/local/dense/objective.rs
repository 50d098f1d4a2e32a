//! Drives the passes of a dense problem, and chooses their form.

use super::Curvature;
use super::model::{CONDITION_FOR_STEPS, DenseModel};
use super::second_order::SecondOrder;
use crate::local::{
    Detail, Form, Objective, Passes, ROUNDING_RESOLUTION, Size, Solution, Summary, System,
};

/// Up to this condition number of JᵀJ, sums of products give standard errors to nine digits.
const CONDITION_FOR_ERRORS: f64 = 1e7;

pub(crate) struct Dense<'a, Z: Size> {
    size: Z,
    passes: &'a mut dyn Passes,
    summary: Summary,
    /// Whether `summary` is of the point last evaluated.
    summarized: bool,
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
    pub(crate) fn new(size: Z, passes: &'a mut dyn Passes) -> Self {
        let resolution = passes.resolution();
        Self {
            size,
            summary: Summary::new(Form::Products, size.len() + 1),
            summarized: false,
            form: Form::Products,
            detail: Detail::Jacobian,
            tolerated: CONDITION_FOR_STEPS,
            prefers_values: passes.prefers_values(),
            resolution,
            second_order: None,
            passes,
        }
    }

    /// Asks of every model the accuracy that the statistics need.
    pub(crate) fn precise(self) -> Self {
        let tolerated = CONDITION_FOR_ERRORS;
        Self { tolerated, ..self }
    }

    #[inline]
    pub(crate) fn pass(&mut self, params: &[f64], form: Form) -> &Summary {
        self.summary.reset(form);
        self.passes.summarize(params, self.detail, &mut self.summary);
        self.summarized = true;
        &self.summary
    }

    #[inline(never)]
    fn cost_alone(&mut self, params: &[f64]) -> f64 {
        let mut values = Summary::new(Form::Products, 1);
        self.passes.summarize(params, Detail::Values, &mut values);
        self.summarized = false;
        values.cost()
    }

    /// The careful route: reflections, and then differences for derivatives that are not finite.
    #[inline(never)]
    fn linearize_carefully(&mut self, params: &[f64], local: &mut DenseModel<Z>) -> bool {
        let tolerated = self.tolerated;
        if self.summary.form != Form::Triangle
            && local.read(self.pass(params, Form::Triangle), tolerated)
        {
            return true;
        }
        if self.detail == Detail::Repaired {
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
            self.summary.reset(Form::Products);
            self.linearize_carefully(params, local);
        }
        Box::new(local.curvature(self.resolution))
    }
}

impl<Z: Size> Objective for Dense<'_, Z> {
    type Size = Z;
    type Local = DenseModel<Z>;
    const CHEAP_SOLVES: bool = true;

    #[inline]
    fn size(&self) -> Z {
        self.size
    }

    fn has_exact_jacobian(&self) -> bool {
        self.resolution <= ROUNDING_RESOLUTION
    }

    #[inline]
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
    fn linearize(&mut self, params: &[f64], local: &mut Self::Local) -> bool {
        if !self.summarized {
            self.pass(params, self.form);
        }
        let usable = local.read(&self.summary, self.tolerated)
            && (local.has_root() || local.condition <= self.tolerated);
        if !(usable || self.linearize_carefully(params, local)) {
            return false;
        }
        let in_range = || local.norms.iter().all(|norm| (1e-140..1e140).contains(norm));
        let is_easy = !local.has_root() || (local.condition <= 0.1 * self.tolerated && in_range());
        self.form = if is_easy { Form::Products } else { Form::Triangle };
        true
    }

    #[inline]
    fn solve(
        &mut self,
        local: &mut Self::Local,
        system: System,
        step: &mut [f64],
    ) -> Option<Solution> {
        let second_order = self.second_order.as_ref().filter(|_| system.second_order);
        Some(local.solve(system, second_order, self.resolution, step))
    }

    #[inline]
    fn inverse_form(&mut self, local: &mut Self::Local, v: &[f64]) -> f64 {
        local.inverse_form(v)
    }

    #[inline]
    fn reduction(&self, local: &Self::Local, step: &[f64]) -> f64 {
        local.reduction(step)
    }

    #[inline]
    fn second_order_form(&self, step: &[f64]) -> f64 {
        self.second_order.as_ref().map_or(0.0, |term| term.form(step))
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
