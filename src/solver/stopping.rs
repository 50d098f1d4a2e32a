//! When to stop. No test depends on the units of the data or of a parameter.

use super::Point;
use super::step::Region;
use crate::error::Termination;
use crate::local::{LocalModel, Objective, Solution};

/// The steps over which a descent must gain a thousandth of the cost.
const STRETCH: usize = 100;

/// Below this a cost is about to underflow.
const UNDERFLOW: f64 = 1e-290;

/// How a descent ended.
pub(super) enum Ending {
    Final(Termination),
    Doubtful(Doubt),
}

/// An end that first derivatives cannot tell from a saddle, a plateau or a run to infinity.
pub(super) struct Doubt {
    /// The test of convergence that was passed, if any. Otherwise the descent stalled.
    pub passed: Option<Termination>,
    /// The parameters in question, the likeliest first.
    pub suspects: Vec<usize>,
    /// Those that symmetry may have held on a ridge from start to end.
    pub poised: Vec<usize>,
    /// Whether the gradient is orthogonal to each column, within what a stall can resolve.
    pub is_stationary: bool,
    pub rank_deficient: bool,
    /// Whether the descent lowered the cost at all.
    pub has_progressed: bool,
}

/// An estimate of the norm of the rounding error in the residuals: how far they move when each
/// parameter changes in its last digit.
#[inline]
pub(super) fn rounding_error<O: Objective>(at: &Point<O>) -> f64 {
    rounding_error_for(at, &at.params)
}

#[inline]
fn rounding_error_for<O: Objective>(at: &Point<O>, params: &[f64]) -> f64 {
    let terms = at.local.column_norms().iter().zip(params);
    let square = terms.fold(at.cost, |sum, (norm, b)| sum + (norm * b).powi(2));
    f64::EPSILON * square.min(f64::MAX).sqrt()
}

/// The least difference from `cost` that means anything, given the residuals' rounding error.
#[inline]
pub(super) fn cost_resolution(cost: f64, noise: f64) -> f64 {
    1e-11 * cost + 20.0 * noise * cost.sqrt()
}

/// Whether residuals of this cost could be all rounding error.
#[inline]
pub(super) fn is_rounding(cost: f64, noise: f64) -> bool {
    cost.sqrt() <= 1e3 * noise
}

/// Whether no column's norm differs between two points by more than a share of the larger.
#[inline]
pub(super) fn columns_agree<O: Objective>(one: &Point<O>, other: &Point<O>, share: f64) -> bool {
    let norms = one.local.column_norms().iter().zip(other.local.column_norms());
    norms.fold(true, |agree, (&a, &b)| agree & ((a - b).abs() <= share * if a > b { a } else { b }))
}

/// Watches the undamped steps of one descent shrink.
pub(super) struct Progress<'a> {
    start: &'a [f64],
    first_cost: f64,
    /// The reduction predicted at the previous point, and the least at any.
    previous: f64,
    least: f64,
    /// Points since `least` last fell.
    idle: u32,
    /// Whether the last step was undamped and left each column's norm as it was. On a plateau, each
    /// such step shrinks a column.
    is_steady: bool,
    /// The steps taken, and the cost when they were last a multiple of [`STRETCH`].
    steps: usize,
    milestone: f64,
    is_creeping: bool,
}

impl<'a> Progress<'a> {
    #[inline]
    pub(super) fn new(start: &'a [f64], first_cost: f64) -> Self {
        Self {
            start,
            first_cost,
            previous: 0.0,
            least: f64::INFINITY,
            idle: 0,
            is_steady: false,
            steps: 0,
            milestone: first_cost,
            is_creeping: false,
        }
    }

    #[inline]
    pub(super) fn note_step<O: Objective>(
        &mut self,
        from: &Point<O>,
        to: &Point<O>,
        is_full: bool,
    ) {
        self.is_steady = is_full && columns_agree(from, to, 1e-3);
        self.steps += 1;
        if self.steps.is_multiple_of(STRETCH) {
            self.is_creeping = O::CHEAP_SOLVES
                && to.cost > (1.0 - 1e-3) * std::mem::replace(&mut self.milestone, to.cost);
        }
    }

    /// Whether many steps have gained so little that the descent should count as stalled.
    #[inline]
    pub(super) fn is_creeping(&self) -> bool {
        self.is_creeping
    }

    /// Judges the undamped step at a new point, with what its solve said. Its predicted
    /// reduction, over the cost, is the square of the cosine between f and J's columns.
    #[inline]
    pub(super) fn test<O: Objective>(
        &mut self,
        at: &Point<O>,
        step: &[f64],
        full: Solution,
        noise: f64,
    ) -> Option<Termination> {
        let reduction = full.slope;
        let previous = std::mem::replace(&mut self.previous, reduction);
        self.idle = if reduction < 0.8 * self.least { 0 } else { self.idle + 1 };
        self.least = self.least.min(reduction);

        if reduction <= 4.0 * noise * noise || at.cost < UNDERFLOW {
            return Some(Termination::RoundingLevel);
        }
        if reduction > 1e-10 * at.cost {
            return None;
        }
        let relative = |(d, b): (&f64, &f64)| if *d == 0.0 { 0.0 } else { (d / b).abs() };
        let size = step.iter().zip(at.params.iter()).map(relative).fold(0.0, f64::max);
        // This step is still taken, so the error left is about the next one. One great stride says
        // little of that: in the end, Gauss-Newton's rate grows with the parameters' uncertainty,
        // and steps that use a learnt term shrink erratically.
        let uncertainty = size * (at.cost / reduction).sqrt();
        let fastest =
            if full.second_order { 0.03 } else { (0.015 * uncertainty).clamp(1e-3, 0.03) };
        // Where solves are dear, the step is not taken.
        let rate =
            if O::CHEAP_SOLVES { (reduction / previous).sqrt().clamp(fastest, 1.0) } else { 1.0 };
        if size * rate <= 1e-9 {
            Some(Termination::SmallStep)
        } else if reduction <= 1e-22 * at.cost {
            Some(Termination::SmallGradient)
        } else {
            (self.idle >= 4 && reduction <= 1e-12 * at.cost).then_some(Termination::RoundingLevel)
        }
    }

    /// Judges a point from which no step lowers the cost. A function may round far worse than
    /// [`rounding_error`] can know, so the tests are wider here.
    pub(super) fn test_stalled<O: Objective>(
        &self,
        at: &Point<O>,
        region: &Region<O>,
    ) -> Option<Termination> {
        let reduction = region.full?.slope;
        let is_small = |(d, b): (&f64, &f64)| d.abs() <= 1e-9 * b.abs();

        let converged = reduction <= 1e-10 * at.cost
            || reduction.sqrt() <= 100.0 * rounding_error(at)
            || region.full_step.iter().zip(at.params.iter()).all(is_small)
            || self.is_root(at, rounding_error_for(at, self.start));
        converged.then_some(Termination::RoundingLevel)
    }

    /// Huge parameters that cancel have a huge rounding error too, so the cost must also have fallen.
    #[inline]
    fn is_root<O: Objective>(&self, at: &Point<O>, noise: f64) -> bool {
        at.cost <= 1e-24 * self.first_cost && is_rounding(at.cost, noise)
    }

    /// Ends a descent that has `passed` a test of convergence or has stalled.
    #[inline]
    pub(super) fn conclude<O: Objective>(
        &self,
        at: &Point<O>,
        region: &Region<O>,
        passed: Option<Termination>,
        is_linear: bool,
    ) -> Ending {
        let rank_deficient = region.full.is_some_and(|full| full.rank_deficient);
        let (norms, gradient) = (at.local.column_norms(), at.local.gradient());
        let noise = rounding_error(at);
        let is_suspect = |j: usize| {
            let (step, value) = (region.full_step[j], at.params[j]);
            let is_unsettled = !self.is_steady && !is_linear && step.abs() > 1e-4 * value.abs();
            // A quadratic has no saddles, but a column that has vanished looks constant too.
            let is_dependent = rank_deficient
                && step == 0.0
                && !(is_linear && (norms[j] * value).powi(2) > 1e-8 * at.cost);
            !region.held[j] && (passed.is_none() || is_unsettled || is_dependent)
        };
        let is_poised = |&j: &usize| {
            let travel = (at.params[j] - self.start[j]).abs() + region.full_step[j].abs();
            travel * norms[j] <= 2.0 * noise
                && !(region.held[j] || is_rounding(at.cost, noise) || is_suspect(j))
        };
        let count = at.params.len();
        if at.cost < UNDERFLOW {
            // Rounding ends the approach to a root long before this, unless it is at zero or infinity.
            let is_leaving = |&j: &usize| {
                region.full_step[j] / at.params[j] > 1e-4
                    && at.params[j].abs() > self.start[j].abs()
            };
            let plateau =
                (0..count).find(is_leaving).map(|parameter| Termination::Plateau { parameter });
            return Ending::Final(plateau.unwrap_or(Termination::RoundingLevel));
        }
        // A step to a wild frequency can raise the rounding error to the size of the residuals.
        if O::CHEAP_SOLVES
            && is_rounding(at.cost, noise)
            && at.cost > 1e-12 * self.first_cost
            && noise > 1e6 * rounding_error_for(at, self.start)
        {
            return Ending::Final(Termination::Stalled);
        }
        if let Some(termination) = passed
            && (!O::CHEAP_SOLVES
                || self.is_root(at, noise)
                || !(0..count).any(|j| is_suspect(j) || is_poised(&j)))
        {
            return Ending::Final(termination);
        }
        let mut suspects: Vec<usize> = (0..count).filter(|&j| is_suspect(j)).collect();
        let weight = |j: usize| match region.full_step[j] {
            0.0 => f64::INFINITY,
            step => (step * norms[j]).abs(),
        };
        suspects.sort_by(|&a, &b| weight(b).total_cmp(&weight(a)));
        let is_flat =
            |j: usize| region.held[j] || gradient[j].abs() <= 1e-6 * norms[j] * at.cost.sqrt();
        Ending::Doubtful(Doubt {
            passed,
            suspects,
            poised: (0..count).filter(is_poised).collect(),
            rank_deficient,
            is_stationary: (0..count).all(is_flat),
            has_progressed: at.cost < (1.0 - 1e-9) * self.first_cost,
        })
    }
}
