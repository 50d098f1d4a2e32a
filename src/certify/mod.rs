//! The only judge of a point: is the end of a descent a minimum?
//!
//! A regular end is certified from what the loop already knows. Otherwise first derivatives cannot
//! tell, and the judge looks at the cost itself:
//!
//! - `ridge`: symmetry may have held a variable on a ridge, or a saddle may have no gradient;
//! - `valley`: along a weak direction the cost may fall, stay put, or converge as variables leave;
//! - `kink`: after a stall, the gradients around the point may have zero in their convex hull;
//! - `precision`: what is left to gain may be below the noise floor.
//!
//! Any of these may find a lower point, from which the descent goes on.

mod kink;
mod limit;
mod precision;
mod ridge;
#[cfg(test)]
mod tests;
mod valley;

use std::marker::PhantomData;

pub(crate) use limit::Limit;

use crate::error::Termination;
use crate::linalg::Size;
use crate::minimize::{
    DIGITS, End, Method, Minimizer, ORTHOGONAL, Point, Settings, Stop, Strategy, Vector,
};
use crate::noise::NoiseFloor;
use crate::reduce::{LocalModel, Objective};
use crate::residuals::ROUNDING_RESOLUTION;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// A minimum at which J tells the uncertainty, kink or not.
    Minimum(Termination),
    /// A minimum with directions of which J says nothing: redundant ones, along which the cost and
    /// the fitted values stay put, or singular ones, along which the cost rises all the same. The
    /// variables listed have no effect there.
    Degenerate(Termination, Vec<usize>),
    /// The cost converges as variables leave for infinity, or for the end of their effect.
    Limit(Box<Limit>),
    Unfinished(Termination),
}

impl Verdict {
    #[inline]
    pub(crate) fn termination(&self) -> Termination {
        match self {
            Self::Minimum(end) | Self::Degenerate(end, _) | Self::Unfinished(end) => *end,
            Self::Limit(limit) => limit.termination,
        }
    }

    /// The variables whose columns the statistics must leave out.
    pub(crate) fn idle(&self) -> &[usize] {
        match self {
            Self::Degenerate(_, idle) => idle,
            Self::Limit(limit) => &limit.held,
            _ => &[],
        }
    }

    /// The relative size below which a combination of J's columns says nothing, beyond what its
    /// own accuracy implies. At a singular minimum the descent ends this near to losing rank.
    pub(crate) fn resolution(&self) -> f64 {
        const WEAK: f64 = 1e-6;
        if matches!(self, Self::Degenerate(..)) { WEAK } else { 0.0 }
    }

    #[inline]
    pub(crate) fn is_minimum(&self) -> bool {
        matches!(self, Self::Minimum(_) | Self::Degenerate(..))
    }
}

/// The point was a saddle or a slope. The minimiser is now at a better one.
#[derive(Clone, Copy, Debug)]
enum Lower {
    Nearby,
    /// Far along the profile of this variable, which was multiplied by more than 1, or by less.
    AlongValley {
        variable: usize,
        is_outward: bool,
    },
}

/// Where the descent began, and how large the data are.
struct Origin<O: Objective> {
    variables: Vector<O>,
    column_norms: Vector<O>,
    cost: f64,
    noise: NoiseFloor,
    response_norm: Option<f64>,
}

impl<O: Objective> Origin<O> {
    /// The factor by which variable `j` has grown to this value, or 1 if it began at zero.
    fn growth(&self, j: usize, value: f64) -> f64 {
        if self.variables[j] == 0.0 { 1.0 } else { (value / self.variables[j]).abs() }
    }

    fn is_outgrown(&self, j: usize, value: f64) -> bool {
        self.growth(j, value) > OUTGROWN
    }
}

/// A variable that has grown by more than this may be on its way to infinity.
const OUTGROWN: f64 = 100.0;
/// One that has grown by this much, and has not settled, is. The noise that grows with it stalls the
/// descent before the cost levels out, between walls that would pass for a kink.
const RUN_OFF: f64 = 1e6;
/// A step of this share of its variable shows that the variable has not settled.
const UNSETTLED: f64 = 1e-4;
/// The same after a stall, which leaves a step in any case.
const UNSETTLED_AT_STALL: f64 = 1e-2;
/// The cost is smooth where the noise that it shows is within this share of it.
const SMOOTH: f64 = 1e-8;
/// Or else within this multiple of what rounding explains.
const OF_ROUNDING: f64 = 4.0;
/// How often a descent is resumed before it is given up. Each crease of a kink takes one or two.
const RESUMPTIONS: usize = 40;
/// How many of those may be from far along a valley, where each goes at least tenfold further.
const STRIDES: usize = 12;

/// Descends from the current point and judges the end, in turns, until there is a verdict. The
/// point that it is about is then the current one. `response_norm` is that of the weighted y.
#[inline]
pub(crate) fn descend<O: Objective, S: Strategy<O>>(
    minimizer: &mut Minimizer<O>,
    settings: Settings,
    response_norm: Option<f64>,
) -> Verdict {
    let start = &minimizer.current;
    let origin = Origin {
        variables: start.variables.clone(),
        column_norms: minimizer.objective.size().copied(start.local.column_norms()),
        cost: start.cost,
        noise: start.noise(),
        response_norm,
    };
    let (mut rounds, mut strides) = (0, 0);
    loop {
        let mut end = minimizer.descend::<S>(settings);
        if let Some(verdict) = at_a_glance(minimizer, &origin, &mut end, settings) {
            return verdict;
        }
        rounds += 1;
        let mut judge = Judge::<O, S>::new(minimizer, &origin, settings);
        let lower = match judge.examine(&mut end) {
            Ok(verdict) => return judge.conclude(verdict),
            Err(lower) => lower,
        };
        strides += usize::from(matches!(lower, Lower::AlongValley { .. }));
        if rounds >= RESUMPTIONS || strides >= STRIDES {
            return Judge::<O, S>::new(minimizer, &origin, settings).give_up(lower);
        }
    }
}

/// The verdict on an end that needs no evaluation to be judged, as nearly all do.
#[inline]
fn at_a_glance<O: Objective>(
    minimizer: &mut Minimizer<O>,
    origin: &Origin<O>,
    end: &mut End<O>,
    settings: Settings,
) -> Option<Verdict> {
    let termination = match end.stop {
        Stop::Halted(end @ Termination::SmallDecrease) => return Some(Verdict::Minimum(end)),
        Stop::Halted(end) => return Some(Verdict::Unfinished(end)),
        Stop::Converged(termination) => termination,
        _ if settings.is_rough => return Some(Verdict::Unfinished(Termination::Stalled)),
        Stop::Stalled | Stop::Settled => return None,
    };
    let (last_step, last) =
        (end.subproblem.gauss_newton_step.clone(), end.subproblem.gauss_newton?);
    if last.second_order {
        // The learnt term may hide that J is singular here, or may just be too large.
        end.subproblem.solve_undamped(minimizer, false);
    }
    let evidence = Evidence::new(&minimizer.objective, minimizer.current, origin, end);
    let count = last_step.len();
    let is_regular = evidence.passed().is_some()
        && evidence.is_precise()
        && !evidence.leans_on_noise()
        && !(0..count).any(|j| {
            evidence.is_suspect(j)
                || evidence.is_poised(j)
                || evidence.is_noise_amplitude(minimizer.linear, j)
        });
    if !is_regular {
        return settings.is_rough.then_some(Verdict::Unfinished(Termination::Stalled));
    }
    // Beside large residuals, an ill-conditioned line may still lack digits at a small gradient.
    if termination == Termination::SmallStep
        || (termination == Termination::SmallGradient && end.progress.is_linear)
    {
        // The last step is negligible, so it is taken without being evaluated.
        let point = &mut *minimizer.current;
        (0..count).for_each(|j| {
            point.variables[j] = minimizer.bounds.clamp(j, point.variables[j] + last_step[j])
        });
        point.cost -= last.decrement;
    }
    Some(Verdict::Minimum(termination))
}

/// What the loop itself has shown of its last point.
struct Evidence<'a, O: Objective> {
    point: &'a Point<O>,
    origin: &'a Origin<O>,
    end: &'a End<O>,
    /// Whether J is right to rounding error, so that what looks linear is.
    has_exact_jacobian: bool,
}

impl<'a, O: Objective> Evidence<'a, O> {
    #[inline]
    fn new(objective: &O, point: &'a Point<O>, origin: &'a Origin<O>, end: &'a End<O>) -> Self {
        Self {
            point,
            origin,
            end,
            has_exact_jacobian: objective.resolution() <= ROUNDING_RESOLUTION,
        }
    }

    /// The Gauss-Newton step's predicted reduction.
    #[inline]
    fn reduction(&self) -> f64 {
        self.end.subproblem.gauss_newton.map_or(f64::INFINITY, |solved| solved.decrement)
    }

    /// The test of convergence that the Gauss-Newton step passes, if any. A stall within the
    /// cost's resolution is as good as one.
    #[inline]
    fn passed(&self) -> Option<Termination> {
        /// What rounding in the gradient of a gauge can make of a step that the ridge holds back.
        const GAUGE: f64 = 1e-16;
        let (cost, noise, reduction) = (self.point.cost, self.point.noise(), self.reduction());
        if self.end.subproblem.gauss_newton?.is_held_back
            && reduction > GAUGE * cost
            && !noise.could_explain(cost)
        {
            return None;
        }
        let is_negligible = reduction <= ORTHOGONAL * cost || noise.could_explain(reduction);
        match self.end.stop {
            Stop::Converged(end @ Termination::RoundingLevel) => {
                (is_negligible || reduction <= noise.resolution(cost)).then_some(end)
            }
            Stop::Converged(termination) => is_negligible.then_some(termination),
            _ => is_negligible.then_some(Termination::RoundingLevel),
        }
    }

    /// Whether the Gauss-Newton step moves a variable by more than a share of its size, which is
    /// the largest that it has had, since it may have gone to zero.
    #[inline]
    fn moves(&self, j: usize, share: f64) -> bool {
        let size = self.end.subproblem.extent[j].max(self.origin.variables[j].abs());
        self.end.subproblem.gauss_newton_step[j].abs() > share * size
    }

    /// Whether the descent has brought the residuals down to their noise floor, from far above it.
    #[inline]
    fn is_root(&self) -> bool {
        self.point.noise().could_explain(self.point.cost)
            && self.point.cost <= DIGITS * DIGITS * self.origin.cost
    }

    /// Whether a variable may lie along a weak direction: its column depends on the others, or the
    /// step would still move it far.
    #[inline(always)]
    fn is_suspect(&self, j: usize) -> bool {
        /// A constant column has not vanished if its term is this share of the residuals.
        const FELT: f64 = 1e-4;
        let (subproblem, progress) = (&self.end.subproblem, &self.end.progress);
        let (step, value) = (subproblem.gauss_newton_step[j], self.point.variables[j]);
        let is_linear = progress.is_linear && self.has_exact_jacobian;
        if subproblem.held[j] {
            false
        } else if self.is_root() {
            // Nothing is lower than a root, so the only doubt is whether it lies at infinity.
            let norm = self.point.local.column_norms()[j];
            let has_faded = norm <= FELT * self.origin.column_norms[j]
                && value.abs() > FELT * subproblem.extent[j];
            let is_loose = self.moves(j, UNSETTLED)
                || subproblem.gauss_newton.is_none_or(|solved| solved.rank_deficient);
            norm == 0.0
                || (is_loose && !is_linear && (has_faded || self.origin.is_outgrown(j, value)))
        } else if step == 0.0 {
            // A quadratic has no saddles, but a column that has vanished looks constant too.
            let norm = self.point.local.column_norms()[j];
            let is_dependent = subproblem.gauss_newton.is_none_or(|solved| solved.rank_deficient);
            norm == 0.0
                || (is_dependent
                    && !(is_linear && norm * value.abs() > FELT * self.point.cost.sqrt()))
        } else if self.passed().is_some() {
            !progress.is_steady && !is_linear && self.moves(j, UNSETTLED)
        } else {
            step.is_nan() || step.abs() > UNSETTLED_AT_STALL * value.abs()
        }
    }
}

/// The examination of one doubtful point.
struct Judge<'m, 'a, 'o, O: Objective, S> {
    minimizer: &'m mut Minimizer<'a, 'o, O>,
    origin: &'m Origin<O>,
    settings: Settings,
    /// The point in question. Probes move the minimiser away from it.
    anchor: Point<O>,
    iterations: usize,
    /// The least difference from the anchor's cost that means anything.
    tolerance: f64,
    strategy: PhantomData<S>,
}

impl<'m, 'a, 'o, O: Objective, S: Strategy<O>> Judge<'m, 'a, 'o, O, S> {
    fn new(
        minimizer: &'m mut Minimizer<'a, 'o, O>,
        origin: &'m Origin<O>,
        settings: Settings,
    ) -> Self {
        let anchor = Point::clone(minimizer.current);
        let (iterations, tolerance) =
            (minimizer.iterations, anchor.noise().resolution(anchor.cost));
        Self { minimizer, origin, settings, anchor, iterations, tolerance, strategy: PhantomData }
    }

    fn evidence<'e>(&'e self, end: &'e End<O>) -> Evidence<'e, O> {
        Evidence::new(&self.minimizer.objective, &self.anchor, self.origin, end)
    }

    #[inline(never)]
    fn examine(&mut self, end: &mut End<O>) -> Result<Verdict, Lower> {
        if end.subproblem.gauss_newton.is_none_or(|solved| solved.second_order) {
            end.subproblem.solve_undamped(self.minimizer, false);
        }
        self.clear_noise_amplitudes(end);
        let evidence = self.evidence(end);
        let variables = 0..self.anchor.variables.len();
        let suspects: Vec<usize> = variables.clone().filter(|&j| evidence.is_suspect(j)).collect();
        let poised: Vec<usize> = variables.filter(|&j| evidence.is_poised(j)).collect();
        let is_precise = evidence.is_precise();
        let passed = evidence.passed().filter(|_| is_precise);
        if is_precise && evidence.leans_on_noise() {
            self.resolve_rows()?;
        }

        let verdict = self.weigh(end, passed, is_precise, &poised, suspects);
        if verdict.is_err() {
            // The textbook's method is not to be rescued by another.
            if self.settings.method == Method::PureGaussNewton {
                return Ok(Verdict::Unfinished(Termination::Stalled));
            }
            self.minimizer.iterations = self.iterations + 1;
            if let Some(end) = self.minimizer.report(self.settings).break_value() {
                self.anchor.clone_from(self.minimizer.current);
                return Ok(Verdict::Unfinished(end));
            }
        }
        verdict
    }

    fn weigh(
        &mut self,
        end: &End<O>,
        passed: Option<Termination>,
        is_precise: bool,
        poised: &[usize],
        mut suspects: Vec<usize>,
    ) -> Result<Verdict, Lower> {
        if end.stop == Stop::Settled
            && is_precise
            && let Some(verdict) = self.settle(end, poised)?
        {
            return Ok(verdict);
        }
        if passed.is_none() {
            self.tolerance += self.measured_resolution();
        }
        self.leave_ridge(poised, &suspects)?;
        let weakness = match self.explore_valleys(end, &mut suspects, passed.is_none())? {
            valley::Finding::Limit(limit) => return Ok(Verdict::Limit(limit)),
            valley::Finding::Bounded(weakness) => weakness,
        };
        let leader = self.run_off(suspects);
        let termination = match (passed, leader) {
            (Some(termination), _) => termination,
            _ if !is_precise => Termination::Imprecise,
            (None, Some(j)) => return Ok(self.runaway(j, true)),
            // The dips of noise would pass for kinks, and differences across one give no gradient.
            _ if self.is_smooth()
                && self.evidence(end).has_exact_jacobian
                && self.is_stationary_kink()? =>
            {
                Termination::Singular
            }
            _ => self.judge_by_noise(end),
        };
        Ok(match weakness {
            _ if !termination.is_converged() => Verdict::Unfinished(termination),
            Some(idle) => Verdict::Degenerate(termination, idle),
            None => Verdict::Minimum(termination),
        })
    }

    /// The first of these variables that has run off.
    fn run_off(&self, variables: impl IntoIterator<Item = usize>) -> Option<usize> {
        variables.into_iter().find(|&j| self.origin.growth(j, self.anchor.variables[j]) > RUN_OFF)
    }

    /// Whether the cost shows little noise, or no more than rounding explains.
    fn is_smooth(&self) -> bool {
        let (cost, declared) = (self.anchor.cost, self.anchor.noise().resolution(self.anchor.cost));
        self.tolerance <= (SMOOTH * cost).max(OF_ROUNDING * declared)
    }

    /// Returns to the anchor. Probes that were cut short show nothing.
    fn conclude(&mut self, mut verdict: Verdict) -> Verdict {
        if verdict == Verdict::Unfinished(Termination::Stalled)
            && let Some(j) = self.run_off(0..self.anchor.variables.len())
        {
            verdict = self.runaway(j, true);
        }
        self.return_to_anchor();
        self.minimizer.iterations = self.iterations;
        self.minimizer.budget.interruption.map_or(verdict, Verdict::Unfinished)
    }

    fn return_to_anchor(&mut self) {
        Point::clone_from(self.minimizer.current, &self.anchor);
    }

    /// Descends a few steps from `start`, with one variable perhaps `frozen`. `None` where
    /// the cost is not defined.
    fn probe(
        &mut self,
        start: &[f64],
        frozen: Option<usize>,
        target: Option<f64>,
    ) -> Option<End<O>> {
        /// Enough for quadratic convergence from nearby, with a few rejected steps.
        const STEPS: usize = 12;
        let minimizer = &mut *self.minimizer;
        if minimizer.budget.check().is_break() || !minimizer.move_to(start, frozen) {
            return None;
        }
        let Settings { first_damping, .. } = self.settings;
        let max_iterations = minimizer.iterations + STEPS;
        let mut end = minimizer.descend::<S>(Settings {
            max_iterations,
            first_damping,
            frozen,
            target,
            ..Settings::default()
        });
        if end.subproblem.gauss_newton.is_none() {
            end.subproblem.solve_undamped(minimizer, false);
        }
        Some(end)
    }

    /// Whether the minimiser is now plainly below `cost`.
    fn is_below(&self, cost: f64) -> bool {
        let point = &self.minimizer.current;
        point.cost < cost - self.tolerance.max(point.noise().resolution(point.cost))
    }
}
