//! Settles a doubtful end by looking at the cost itself.
//!
//! A suspect parameter is moved and held while the others descend, as for a profile likelihood.
//! That follows curved valleys, along which a straight line would seem to rise.

use super::stopping::{Doubt, Ending, rounding_error};
use super::{Method, Solver, Vector};
use crate::error::Termination;
use crate::local::{LocalModel, Objective};

/// The most parameters that are probed at one point.
const SUSPECTS: usize = 8;
/// The steps that the other parameters get at each probe.
const STEPS: usize = 12;

/// How the cost behaves on one side of a point.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    /// It falls. The solver has moved there.
    Lower,
    Higher,
    Flat,
    Undefined,
}

/// The point under examination.
struct Anchor<O: Objective> {
    params: Vector<O>,
    cost: f64,
    /// Differences of cost below this mean nothing.
    tolerance: f64,
    norms: Vec<f64>,
}

impl<O: Objective> Solver<'_, O> {
    /// The verdict on the current point, or `None` to descend again from where this leaves it.
    #[inline(never)]
    pub(super) fn examine(&mut self, doubt: Doubt, start: &[f64]) -> Option<Termination> {
        if !O::CHEAP_SOLVES {
            let singular = doubt.is_stationary.then_some(Termination::Singular);
            return singular.or((!doubt.has_progressed).then_some(Termination::Stalled));
        }
        let cost = self.current.cost;
        let anchor = Anchor {
            params: self.current.params.clone(),
            cost,
            tolerance: 1e-11 * cost + 20.0 * rounding_error(&self.current) * cost.sqrt(),
            norms: self.current.local.column_norms().to_vec(),
        };
        let (settings, iterations) = (self.settings, self.iterations);
        self.settings.least_decrease = 0.0;
        self.settings.method = Method::LevenbergMarquardt;
        self.has_weak_direction = false;
        let verdict = self.probe_suspects(&anchor, &doubt, start);
        self.has_weak_direction |= verdict == Some(Termination::Singular);
        self.has_weak_direction &=
            verdict.is_some_and(Termination::is_converged) && !doubt.rank_deficient;
        (self.settings, self.iterations) = (settings, iterations);
        match verdict {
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
        let (mut plateau, was_regular) = (None, self.was_regular);
        let has_run_off = |j: usize| {
            was_regular && start[j] != 0.0 && anchor.params[j].abs() > 1e4 * start[j].abs()
        };
        let mut has_effect = anchor.norms.iter().any(|&norm| norm > 0.0);
        let mut suspects = doubt.suspects.clone();
        suspects.sort_by_key(|&j| !has_run_off(j));
        for &j in suspects.iter().take(SUSPECTS) {
            let value = anchor.params[j];
            // The change that would move the residuals by their own size.
            let natural = anchor.cost.sqrt() / anchor.norms[j];
            let unit = match (value.abs(), natural.is_finite()) {
                (0.0, true) => natural,
                (0.0, false) => 1.0,
                (size, _) => size,
            };
            let has_vanished = unit < 1e-4 * natural;
            let is_stalled = doubt.passed.is_none();
            let mut others_converged = false;
            if is_stalled {
                let (side, converged) = self.probe(anchor, j, value);
                if side == Side::Lower {
                    return None;
                }
                others_converged = converged;
            }
            let mut sides = [Side::Flat; 2];
            for (side, sign) in sides.iter_mut().zip([-value.signum(), value.signum()]) {
                let near = [1e-6, 1e-4, 1e-2].into_iter().skip(if is_stalled { 0 } else { 2 });
                let far = [0.7, 0.9, 0.99, 0.999, 0.99999, 1.0, 2.0, 1e1, 1e3, 1e6, 1e12];
                let far = far
                    .into_iter()
                    .filter(|&share| has_vanished && (sign * value < 0.0 || share >= 1.0));
                let offsets = (near.map(|share| share * unit.min(natural)))
                    .chain([0.1, 0.5].into_iter().chain(far).map(|share| share * unit));
                *side = self.probe_side(anchor, j, offsets.map(|offset| value + sign * offset));
                if *side == Side::Lower {
                    return None;
                }
            }
            has_effect |= sides.contains(&Side::Higher);
            self.has_weak_direction |= sides.contains(&Side::Flat);
            if (has_run_off(j) || (is_stalled && sides[0] == Side::Higher))
                && sides[1] == Side::Flat
            {
                plateau = Some(Termination::Plateau { parameter: j });
            } else if !has_vanished && sides[1] == Side::Flat {
                match self.probe_way_back(anchor, j) {
                    Side::Lower => return None,
                    Side::Higher => plateau = Some(Termination::Plateau { parameter: j }),
                    _ => {}
                }
            }
            match sides {
                [Side::Higher, Side::Higher] if others_converged => {
                    return plateau.or(Some(Termination::Singular));
                }
                // It had an effect once, and no amplitude at a bound of zero has taken that away.
                [Side::Flat, Side::Flat]
                    if has_vanished && was_regular && !self.bounds.touches(&anchor.params) =>
                {
                    plateau = Some(Termination::Plateau { parameter: j });
                }
                [Side::Higher, Side::Flat] | [Side::Flat, Side::Higher] if has_vanished => {
                    plateau = Some(Termination::Plateau { parameter: j });
                }
                _ => {}
            }
        }
        if !self.bounds.touches(&anchor.params) && !has_effect {
            plateau = plateau.or(Some(Termination::Plateau {
                parameter: suspects.first().copied().unwrap_or(0),
            }));
        }
        let singular = doubt.is_stationary.then_some(Termination::Singular);
        plateau.or(doubt.passed).or(singular).or(Some(Termination::Stalled))
    }

    /// Tells a redundant parameter, which the others make up for at any size, from one that has run
    /// off towards infinity with them, so that the cost rises when it is made small again.
    fn probe_way_back(&mut self, anchor: &Anchor<O>, j: usize) -> Side {
        for share in [1e-2, 1e-5, 1e-9, 1e-14] {
            let value = share * anchor.params[j];
            if self.bounds.clamp(j, value) != value {
                break;
            }
            match self.probe(anchor, j, value) {
                (Side::Flat, _) => {}
                (Side::Lower, _) => return Side::Lower,
                (Side::Higher, true) if !self.bounds.touches(&self.current.params) => {
                    return Side::Higher;
                }
                _ => break,
            }
        }
        Side::Flat
    }

    /// Tries values ever further out, until the cost differs.
    fn probe_side(
        &mut self,
        anchor: &Anchor<O>,
        j: usize,
        values: impl Iterator<Item = f64>,
    ) -> Side {
        let mut is_flat = false;
        for value in values {
            let within = self.bounds.clamp(j, value);
            match self.probe(anchor, j, within).0 {
                Side::Flat if within != value => return Side::Higher,
                Side::Flat => is_flat = true,
                // Far out, overflow ends any plateau.
                Side::Undefined if is_flat => break,
                side => return side,
            }
        }
        Side::Flat
    }

    /// The least cost with parameter `j` at `value`, and whether the others converged.
    fn probe(&mut self, anchor: &Anchor<O>, j: usize, value: f64) -> (Side, bool) {
        let mut params = anchor.params.clone();
        params[j] = value;
        if self.move_to(&params, Some(j)).is_none() {
            return (Side::Undefined, false);
        }
        let converged = match self.descend(Some(j), STEPS, None) {
            Ending::Final(termination) => termination.is_converged(),
            Ending::Doubtful(doubt) => doubt.passed.is_some(),
        };
        let noise = 20.0 * rounding_error(&self.current) * anchor.cost.sqrt();
        let change = self.current.cost - anchor.cost;
        let side = match change.abs() > anchor.tolerance.max(noise) {
            true if change < 0.0 => Side::Lower,
            true => Side::Higher,
            false => Side::Flat,
        };
        (side, converged)
    }
}
