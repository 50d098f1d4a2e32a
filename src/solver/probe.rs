//! Settles a doubtful end by looking at the cost itself.
//!
//! A suspect parameter is moved and held while the others descend, as for a profile likelihood.
//! That follows curved valleys, along which a straight line would seem to rise.

use super::stopping::{Doubt, Ending, cost_resolution, is_rounding, rounding_error};
use super::{Method, Solver, Vector};
use crate::error::Termination;
use crate::local::{LocalModel, Objective};

/// The most parameters that are probed at one point.
const SUSPECTS: usize = 8;
/// The steps that the other parameters get at each probe.
const STEPS: usize = 12;

/// A parameter that has grown by this factor has run off, if it then has no effect.
pub(crate) const RUN_OFF: f64 = 1e4;
/// A parameter's effect has vanished if doubling it moves the residuals by less than this share.
const VANISHED: f64 = 1e-4;

/// How the cost behaves on one side of a point, where it does not fall.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Higher,
    Flat,
    Undefined,
}

/// What probing one parameter showed.
struct Profile {
    /// Towards zero, and away from it.
    sides: [Side; 2],
    has_vanished: bool,
    /// Whether, after a stall, the others converge once this one is held.
    others_converged: bool,
}

/// The point under examination.
struct Anchor<O: Objective> {
    params: Vector<O>,
    cost: f64,
    /// The rounding error of the residuals, and whether that is all they are.
    noise: f64,
    is_exact: bool,
    /// A rise in cost that may be rounding error all the same.
    unseen_noise: f64,
    norms: Vec<f64>,
    gradient: Vec<f64>,
}

impl<O: Objective> Solver<'_, O> {
    /// The verdict on the current point, or `None` to descend again from where this leaves it.
    #[inline(never)]
    pub(super) fn examine(&mut self, doubt: Doubt, start: &[f64]) -> Option<Termination> {
        if !O::CHEAP_SOLVES {
            let level = doubt.is_stationary.then_some(Termination::RoundingLevel);
            return level.or((!doubt.has_progressed).then_some(Termination::Stalled));
        }
        let (cost, noise) = (self.current.cost, rounding_error(&self.current));
        let anchor = Anchor {
            params: self.current.params.clone(),
            cost,
            noise,
            is_exact: is_rounding(cost, noise),
            unseen_noise: if doubt.passed.is_none() { 1e-4 * cost } else { 0.0 },
            norms: self.current.local.column_norms().to_vec(),
            gradient: self.current.local.gradient().to_vec(),
        };
        let (settings, iterations) = (self.settings, self.iterations);
        self.settings.least_decrease = 0.0;
        self.settings.method = Method::LevenbergMarquardt;
        (self.has_weak_direction, self.idle_parameter) = (false, None);
        let verdict = self.probe_suspects(&anchor, &doubt, start);
        self.has_weak_direction |= verdict == Some(Termination::Singular);
        self.has_weak_direction &=
            verdict.is_some_and(Termination::is_converged) && !doubt.rank_deficient;
        (self.settings, self.iterations) = (settings, iterations);
        match verdict {
            // Probes that were cut short show nothing.
            Some(_) if settings.is_late() => self.return_to(&anchor, Some(Termination::TimeLimit)),
            // The textbook's method is not to be rescued by another.
            None if settings.method == Method::PureGaussNewton => {
                self.return_to(&anchor, Some(Termination::Stalled))
            }
            None => {
                self.iterations += 1;
                None
            }
            // The scale that a long descent accumulates can itself be what stalls it.
            Some(Termination::Stalled) if doubt.has_progressed => self.return_to(&anchor, None),
            verdict => self.return_to(&anchor, verdict),
        }
    }

    fn return_to(
        &mut self,
        anchor: &Anchor<O>,
        verdict: Option<Termination>,
    ) -> Option<Termination> {
        self.trial.params.copy_from_slice(&anchor.params);
        self.evaluate_trial();
        if !self.linearize_trial() {
            return Some(Termination::Stalled);
        }
        self.accept_trial();
        verdict
    }

    /// `None` if a lower point was found.
    fn probe_suspects(
        &mut self,
        anchor: &Anchor<O>,
        doubt: &Doubt,
        start: &[f64],
    ) -> Option<Termination> {
        for &j in doubt.poised.iter().take(SUSPECTS) {
            let offset = 1e-2 * anchor.cost.sqrt() / anchor.norms[j];
            for value in [anchor.params[j] - offset, anchor.params[j] + offset] {
                self.probe(anchor, j, self.bounds.clamp(j, value))?;
            }
        }
        let was_regular = self.was_regular;
        let has_grown =
            |j: usize| start[j] != 0.0 && anchor.params[j].abs() > RUN_OFF * start[j].abs();
        let has_run_off = |j: usize| was_regular && has_grown(j);
        let mut suspects = doubt.suspects.clone();
        suspects.sort_by_key(|&j| !has_run_off(j));
        let mut grown = suspects.iter().copied().filter(|&j| has_grown(j)).take(SUSPECTS);
        if doubt.passed.is_none()
            && let Some(parameter) = grown.find(|&j| self.is_rounded_away(anchor, j))
        {
            return Some(Termination::Plateau { parameter });
        }
        // Where the fit is exact, or an amplitude is on a bound, a parameter may rightly be idle.
        let may_be_idle = anchor.is_exact || self.bounds.touches(&anchor.params);
        let had_effect = was_regular || anchor.norms.iter().all(|&norm| norm == 0.0);
        let mut plateau = None;
        for &j in suspects.iter().take(SUSPECTS) {
            let profile = self.profile(anchor, j, doubt.passed.is_none())?;
            self.has_weak_direction |= profile.sides.contains(&Side::Flat);
            let is_plateau = match (profile.sides, profile.has_vanished) {
                ([_, Side::Flat], _) if has_run_off(j) => true,
                _ if anchor.is_exact => false,
                ([Side::Higher, Side::Flat] | [Side::Flat, Side::Higher], true) => true,
                ([Side::Flat, Side::Flat], true) => had_effect && !may_be_idle,
                ([Side::Higher, Side::Flat], false) if doubt.passed.is_none() => true,
                ([_, Side::Flat], false) => self.probe_way_back(anchor, j)? == Side::Higher,
                _ => false,
            };
            if is_plateau {
                plateau = Some(Termination::Plateau { parameter: j });
            } else if profile.sides == [Side::Higher; 2] && profile.others_converged {
                self.idle_parameter = profile.has_vanished.then_some(j);
                return plateau.or(Some(Termination::Singular));
            }
        }
        let singular = doubt.is_stationary.then_some(Termination::Singular);
        plateau.or(doubt.passed).or(singular).or(Some(Termination::Stalled))
    }

    /// Whether tiny changes of parameter `j` leave the cost as it was or make it jump, as in
    /// ln(1 + x/b) for a huge b. The cost is then a staircase, whose dips would pass for kinks.
    fn is_rounded_away(&mut self, anchor: &Anchor<O>, j: usize) -> bool {
        let (bounds, value) = (self.bounds, anchor.params[j]);
        let mut cost_at = |value: f64| {
            self.trial.params.copy_from_slice(&anchor.params);
            self.trial.params[j] = value;
            self.evaluate_trial();
            self.trial.cost
        };
        let cost = cost_at(value);
        let least = (1e-13 * cost).max(2.0 * anchor.noise * cost.sqrt());
        let changes = (5..12).map(|digits| value / 10f64.powi(digits));
        changes.flat_map(|change| [change, -change]).any(|change| {
            let moved = bounds.clamp(j, value + change);
            let (actual, shift) = ((cost_at(moved) - cost).abs(), anchor.norms[j] * change.abs());
            let expected = (2.0 * anchor.gradient[j] * (moved - value)).abs();
            let possible = shift * (2.0 * cost.sqrt() + shift);
            (expected > least && actual < 0.01 * expected)
                || (possible > least && actual > 1e3 * possible)
        })
    }

    /// Looks at both sides of parameter `j`. `None` if a lower point was found.
    fn profile(&mut self, anchor: &Anchor<O>, j: usize, is_stalled: bool) -> Option<Profile> {
        let value = anchor.params[j];
        // The change that would move the residuals by their own size.
        let natural = anchor.cost.sqrt() / anchor.norms[j];
        let unit = match (value.abs(), natural.is_finite()) {
            (0.0, true) => natural,
            // Nothing gives a scale, so the far probes try many.
            (0.0, false) => 1.0,
            (size, _) => size,
        };
        let has_vanished = unit < VANISHED * natural;
        let others_converged = is_stalled && self.probe(anchor, j, value)?.1;
        let mut sides = [Side::Flat; 2];
        for (side, sign) in sides.iter_mut().zip([-value.signum(), value.signum()]) {
            let near = [1e-6, 1e-4, 1e-2].into_iter().skip(if is_stalled { 0 } else { 2 });
            let far =
                [0.7, 0.9, 0.99, 0.999, 0.99999, 1.0, 2.0, 1e1, 1e3, 1e6, 1e12, 1e18, 1e27, 1e45];
            let far = far
                .into_iter()
                .filter(|&share| has_vanished && (sign * value < 0.0 || share >= 1.0));
            let offsets = (near.map(|share| share * unit.min(natural)))
                .chain([0.1, 0.5].into_iter().chain(far).map(|share| share * unit));
            *side = self.probe_side(anchor, j, offsets.map(|offset| value + sign * offset))?;
        }
        // A parameter whose error is many times its value is flat nearby, and yet determined.
        for factor in [1e1, 1e3] {
            if !has_vanished
                && sides[1] == Side::Flat
                && self.bounds.clamp(j, factor * value) == factor * value
            {
                let is_higher = self.probe(anchor, j, factor * value)? == (Side::Higher, true);
                if is_higher && !self.bounds.touches(&self.current.params) && !is_stalled {
                    sides = [Side::Higher; 2];
                }
            }
        }
        Some(Profile { sides, has_vanished, others_converged })
    }

    /// Tells a redundant parameter, which the others make up for at any size, from one that has run
    /// off towards infinity with them, so that the cost rises when it is made small again.
    fn probe_way_back(&mut self, anchor: &Anchor<O>, j: usize) -> Option<Side> {
        for share in [1e-2, -1e-2, 1e-4, -1e-4, 1e-6, -1e-6, 1e-9, 1e-14] {
            let value = share * anchor.params[j];
            if self.bounds.clamp(j, value) != value {
                continue;
            }
            match self.probe(anchor, j, value)? {
                // The other sign is tried only in case the valley goes on there, through infinity.
                _ if share < 0.0 => {}
                (Side::Flat, _) => {}
                (Side::Higher, true) if !self.bounds.touches(&self.current.params) => {
                    return Some(Side::Higher);
                }
                _ => break,
            }
        }
        Some(Side::Flat)
    }

    /// Tries values ever further out, until the cost differs.
    fn probe_side(
        &mut self,
        anchor: &Anchor<O>,
        j: usize,
        values: impl Iterator<Item = f64>,
    ) -> Option<Side> {
        let mut is_flat = false;
        for value in values {
            let within = self.bounds.clamp(j, value);
            match self.probe(anchor, j, within)?.0 {
                Side::Flat if within != value => return Some(Side::Higher),
                Side::Flat => is_flat = true,
                // Far out, overflow ends any plateau.
                Side::Undefined if is_flat => break,
                side => return Some(side),
            }
        }
        Some(Side::Flat)
    }

    /// How the least cost with parameter `j` at `value` compares, and whether the others converged.
    /// `None` if it is lower, and the solver is then there.
    fn probe(&mut self, anchor: &Anchor<O>, j: usize, value: f64) -> Option<(Side, bool)> {
        let mut params = anchor.params.clone();
        params[j] = value;
        if self.settings.is_late() || self.move_to(&params, Some(j)).is_none() {
            return Some((Side::Undefined, false));
        }
        let converged = match self.descend(Some(j), STEPS, None) {
            Ending::Final(termination) => termination.is_converged(),
            Ending::Doubtful(doubt) => doubt.passed.is_some(),
        };
        let noise = anchor.noise.max(rounding_error(&self.current));
        match self.current.cost - anchor.cost {
            // A function that stalls the solver may round far worse than can be known.
            change
                if change.abs() <= cost_resolution(anchor.cost, noise)
                    || (0.0..=anchor.unseen_noise).contains(&change) =>
            {
                Some((Side::Flat, converged))
            }
            change => (change > 0.0).then_some((Side::Higher, converged)),
        }
    }
}
