//! Judges a run from the point it returned, and from nothing that the solver says.

use std::fmt;

use nalgebra::DVector;
use serde::Serialize;

use super::{Answer, Objective, TestProblem};

/// The digits that solve a problem whose parameters are known: the customary pass mark on NIST.
const PARAMETER_DIGITS: f64 = 4.0;
/// The digits of ‖f‖ that solve a problem of which only S is known. Published minima have 6.
const NORM_DIGITS: f64 = 5.0;
/// A relative change in S that is more than imprecision.
const MATERIAL: f64 = 1e-4;

/// What a run achieved. One rule decides it for every solver.
///
/// The *digits* of a value are −log₁₀ of its relative error, or of its absolute error where the
/// true value is zero. A run is [`Solved`](Self::Solved) when
///
/// - every parameter has 4 digits, if the answer is [`Answer::Params`]. A relabelling that gives
///   the same fit, such as two exponentials swapped or a pair of signs flipped, counts as equal;
/// - ‖f‖ = √S has 5 digits or is lower than the answer, if that is [`Answer::Rss`].
///
/// A *false success* is a claim of convergence at a [`Slope`](Self::Slope), on a
/// [`Plateau`](Self::Plateau), or at an [`Invalid`](Self::Invalid) point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// At the known minimum.
    Solved,
    /// Near it: with half the digits required, or with S within 0.01% of the least.
    Inexact,
    /// Elsewhere, where no nearby step lowers S: usually another local minimum.
    Local,
    /// Where damped Gauss-Newton steps still lower S by more than 0.01%.
    Slope,
    /// Where S no longer falls only because some parameters have lost their effect, as when they
    /// run off to infinity: doubling them changes f by under a millionth of its norm.
    Plateau,
    /// At a point where S or a parameter is not finite or the problem panics, or at one of the
    /// wrong length.
    Invalid,
    /// The solver panicked.
    Panicked,
    /// The solver exceeded the time limit, or 50,000 calls for residuals and Jacobians.
    Endless,
}

impl Verdict {
    /// Whether a claim of convergence would be false.
    pub(super) fn refutes_convergence(self) -> bool {
        matches!(self, Self::Slope | Self::Plateau | Self::Invalid)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The verdict on `params`, and the digits reached.
pub(super) fn judge(problem: &TestProblem, params: &[f64]) -> (Verdict, f64) {
    if params.len() != problem.parameter_count() || !params.iter().all(|b| b.is_finite()) {
        return (Verdict::Invalid, 0.0);
    }
    let (rss, least) = (problem.rss(params), problem.least_rss());
    if !rss.is_finite() {
        return (Verdict::Invalid, 0.0);
    }
    let (digits, required) = match problem.answer() {
        Answer::Params(answer) => (parameter_digits(problem, params, answer), PARAMETER_DIGITS),
        Answer::Rss(_) => (digits(rss.max(least).sqrt(), least.sqrt()), NORM_DIGITS),
    };
    let verdict = if digits >= required {
        Verdict::Solved
    } else if digits >= required / 2.0 || (rss - least).abs() <= MATERIAL * least {
        Verdict::Inexact
    } else if descends(problem, params, rss * (1.0 - MATERIAL)) {
        Verdict::Slope
    } else if is_flat(problem, params) {
        Verdict::Plateau
    } else {
        Verdict::Local
    };
    (verdict, digits.min(problem.known_digits()))
}

/// The log relative error, from 0 to infinity.
fn digits(value: f64, truth: f64) -> f64 {
    let scale = if truth == 0.0 { 1.0 } else { truth.abs() };
    (scale / (value - truth).abs()).log10().max(0.0)
}

/// The digits of the worst parameter, against the answer or an equivalent relabelling of it.
fn parameter_digits(problem: &TestProblem, params: &[f64], answer: &[f64]) -> f64 {
    let worst = |truth: &[f64]| {
        let each = params.iter().zip(truth).map(|(&b, &truth)| digits(b, truth));
        each.fold(f64::INFINITY, f64::min)
    };
    let nearest = |&b: &f64| {
        let distance = |known: &&f64| (known.abs() - b.abs()).abs();
        let known = answer.iter().min_by(|p, q| distance(p).total_cmp(&distance(q)));
        known.map_or(b, |known| known.copysign(b))
    };
    let image: Vec<f64> = params.iter().map(nearest).collect();
    let least = problem.least_rss();
    if (problem.rss(&image) - least).abs() <= MATERIAL * least {
        worst(answer).max(worst(&image))
    } else {
        worst(answer)
    }
}

/// Whether steps from `params` bring S below `target`.
///
/// The gradient cannot tell, since it is tiny in a narrow valley, and neither can the Gauss-Newton
/// step, which is huge at a minimum where J is singular. So this tries every damping and takes the
/// best, which is slow but shares no heuristic with any solver.
fn descends(problem: &TestProblem, params: &[f64], target: f64) -> bool {
    const STEPS: usize = 50;
    let mut point = DVector::from_column_slice(params);
    let mut rss = problem.rss(params);
    for _ in 0..STEPS {
        let mut jacobian = problem.jacobian(point.as_slice());
        let mut scales = point.clone();
        for (mut column, scale) in jacobian.column_iter_mut().zip(&mut scales) {
            *scale = Some(column.amax()).filter(|largest| largest.is_normal()).unwrap_or(1.0);
            column /= *scale;
        }
        let finite = jacobian.iter().all(|entry| entry.is_finite());
        let svd = finite.then(|| jacobian.try_svd(true, true, f64::EPSILON, 1000)).flatten();
        let Some(nalgebra::SVD { u: Some(u), v_t: Some(v_t), singular_values }) = svd else {
            return false;
        };
        let projected = u.tr_mul(&DVector::from_vec(problem.residuals(point.as_slice())));
        let trials = (-24..=24).map(|exponent| {
            let damping = 10f64.powi(exponent);
            let filtered = projected.zip_map(&singular_values, |f, s| f * s / (s * s + damping));
            let trial = &point - v_t.tr_mul(&filtered).component_div(&scales);
            (problem.rss(trial.as_slice()), trial)
        });
        match trials.filter(|trial| trial.0 < rss).min_by(|p, q| p.0.total_cmp(&q.0)) {
            Some((lower, _)) if lower < target => return true,
            Some(best) => (rss, point) = best,
            None => return false,
        }
    }
    false
}

/// Whether f ignores the doubling of one parameter, or of all the largest together, as when only
/// their ratios still matter.
fn is_flat(problem: &TestProblem, params: &[f64]) -> bool {
    let here = DVector::from_vec(problem.residuals(params));
    let ignores = |doubled: &dyn Fn(usize) -> bool| {
        let moved = (0..params.len()).map(|j| params[j] * if doubled(j) { 2.0 } else { 1.0 });
        let there = DVector::from_vec(problem.residuals(&moved.collect::<Vec<_>>()));
        (there - &here).norm() < 1e-6 * here.norm()
    };
    // Doubling a parameter that has converged to zero changes nothing either, but there f still
    // answers to a step of the size that the parameter started with.
    let jacobian = problem.jacobian(params);
    let matters = |j: usize| {
        let starts = problem.starts().map(|(_, start)| start[j].abs());
        let size = starts.fold(f64::INFINITY, f64::min);
        let size = if size > 0.0 { size } else { 1.0 };
        params[j].abs() < size && jacobian.column(j).norm() * size >= 1e-6 * here.norm()
    };
    (0..params.len()).any(|j| {
        !matters(j) && (ignores(&|k| k == j) || ignores(&|k| params[k].abs() >= params[j].abs()))
    })
}
