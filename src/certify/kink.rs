//! Minima on a kink, or on a fold where J is singular and the residuals are not zero.
//!
//! The gradients on all sides of such a point have zero in their convex hull (Clarke). If they do
//! not, the hull's nearest point gives the way along the crease. Gradients are sampled where they
//! are needed, in the metric of JᵀJ (Goldstein, 1977).

use nalgebra::DMatrix;

use super::{Judge, Lower};
use crate::linalg::{dot, nearest_in_hull};
use crate::minimize::{ORTHOGONAL, Strategy};
use crate::reduce::{LocalModel, Objective, System};

/// The most gradients that are sampled. Each crease through the point takes one or two.
const SAMPLES: usize = 24;
/// The most points that are tried for one sample.
const ATTEMPTS: usize = 30;
/// The factor by which a line search shortens or lengthens its step.
const STRIDE: f64 = 4.0;

/// The shortest combination of the sampled gradients, as a step.
struct Combination {
    step: Vec<f64>,
    predicted_reduction: f64,
}

impl<O: Objective, S: Strategy<O>> Judge<'_, '_, '_, O, S> {
    /// Whether zero is in the hull of the gradients around the anchor.
    pub(super) fn is_stationary_kink(&mut self) -> Result<bool, Lower> {
        let mut gradients = vec![self.anchor.local.gradient().to_vec()];
        for _ in 0..SAMPLES {
            self.return_to_anchor();
            let Some(combination) = self.combine(&gradients) else { return Ok(false) };
            let negligible = self.tolerance.max(ORTHOGONAL * self.anchor.cost);
            if gradients.len() > 1 && combination.predicted_reduction <= negligible {
                // Along a straight crease, this last step gives the remaining digits.
                if self.cost_along(&combination.step, 1.0) <= self.anchor.cost
                    && self.minimizer.accept_trial()
                {
                    self.anchor.clone_from(self.minimizer.current);
                }
                return Ok(true);
            }
            let Some(gradient) = self.sample(&combination)? else { return Ok(false) };
            gradients.push(gradient);
        }
        Ok(false)
    }

    /// Variables on a bound are held if the combination, or its step, points outward.
    fn combine(&mut self, gradients: &[Vec<f64>]) -> Option<Combination> {
        let (minimizer, count) = (&mut *self.minimizer, gradients.len());
        let (bounds, at) = (minimizer.bounds, &self.anchor.variables);
        let (mut held, mut step) = (vec![false; at.len()], vec![0.0; at.len()]);
        loop {
            minimizer.objective.solve(
                &mut minimizer.current.local,
                System::undamped(&held),
                &mut step,
            )?;
            let mut solved = |gradient: &[f64]| {
                let mut free: Vec<f64> = gradient
                    .iter()
                    .zip(&held)
                    .map(|(&g, &held)| if held { 0.0 } else { g })
                    .collect();
                minimizer.objective.solve_again(&minimizer.current.local, &mut free);
                free
            };
            let steps: Vec<Vec<f64>> = gradients.iter().map(|gradient| solved(gradient)).collect();
            let products =
                DMatrix::from_fn(count, count, |i, j| dot(&gradients[i.min(j)], &steps[i.max(j)]));
            let weights = nearest_in_hull(&products);
            let shortest: Vec<f64> = (0..at.len())
                .map(|j| (0..count).map(|i| weights[i] * gradients[i][j]).sum())
                .collect();
            step = solved(&shortest).into_iter().map(|entry| -entry).collect();
            if !(bounds.hold_leaving(at, -1.0, &shortest, &mut held)
                || bounds.hold_leaving(at, 1.0, &step, &mut held))
            {
                let predicted_reduction = -dot(&shortest, &step);
                return predicted_reduction
                    .is_finite()
                    .then_some(Combination { step, predicted_reduction });
            }
        }
    }

    /// Makes a share of a step from the anchor the trial.
    fn cost_along(&mut self, step: &[f64], share: f64) -> f64 {
        for (j, step) in step.iter().enumerate() {
            self.minimizer.trial.variables[j] =
                self.minimizer.bounds.clamp(j, self.anchor.variables[j] + share * step);
        }
        self.minimizer.evaluate_trial()
    }

    /// Looks along a step for a point as high as the anchor, at which the cost has ceased to fall,
    /// and returns its gradient.
    fn sample(
        &mut self,
        Combination { step, predicted_reduction }: &Combination,
    ) -> Result<Option<Vec<f64>>, Lower> {
        /// The slope has turned once it is down to this share of what it was.
        const TURNED: f64 = 0.25;
        let (mut falling, mut too_far) = (None, None);
        // Here the cost should have fallen by twice the tolerance.
        let mut share = (self.tolerance / predicted_reduction).min(1.0);
        for _ in 0..ATTEMPTS {
            let rise = self.cost_along(step, share) - self.anchor.cost;
            if rise < -self.tolerance {
                return self.follow(step, share).map(|()| None);
            }
            if !(rise <= STRIDE * self.tolerance && self.minimizer.linearize_trial()) {
                too_far = Some(share);
            } else if dot(self.minimizer.trial.local.gradient(), step)
                > -TURNED * predicted_reduction
            {
                return Ok(Some(self.minimizer.trial.local.gradient().to_vec()));
            } else {
                falling = Some(share);
            }
            share = match (falling, too_far) {
                (Some(near), Some(far)) => f64::sqrt(near) * f64::sqrt(far),
                (None, _) => share / (STRIDE * STRIDE),
                (_, None) => share * STRIDE,
            };
        }
        Ok(None)
    }

    /// Lengthens a step that was held back, for as long as the cost does not rise.
    pub(super) fn extrapolate(&mut self, step: &[f64]) -> Result<(), Lower> {
        for share in (1..=ATTEMPTS).map(|k| STRIDE.powi(k as i32)) {
            match self.cost_along(step, share) - self.anchor.cost {
                rise if rise < -self.tolerance => return self.follow(step, share),
                rise if rise <= self.tolerance => {}
                _ => break,
            }
        }
        Ok(())
    }

    /// Moves to the lowest point found along a step, of which the share `least` is known to descend.
    fn follow(&mut self, step: &[f64], least: f64) -> Result<(), Lower> {
        let mut best = (self.minimizer.trial.cost, least);
        let mut improves = |share: f64| {
            let cost = self.cost_along(step, share);
            cost < best.0 && std::mem::replace(&mut best, (cost, share)).0 > cost
        };
        let geometric = |first: f64, factor: f64| {
            std::iter::successors(Some(first), move |share| Some(share * factor)).take(ATTEMPTS)
        };
        if improves(least.max(1.0 / STRIDE) * STRIDE) {
            _ = geometric(least.max(1.0 / STRIDE) * STRIDE * STRIDE, STRIDE).all(improves);
        } else {
            _ = geometric(1.0 / STRIDE, 1.0 / STRIDE)
                .take_while(|&share| share > least)
                .any(improves);
        }
        self.cost_along(step, best.1);
        if self.minimizer.accept_trial() { Err(Lower::Nearby) } else { Ok(()) }
    }
}
