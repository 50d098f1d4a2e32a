//! Chooses among equally good minima: mirror images, aliases, phases a turn apart.
//!
//! No symmetry is known in advance. A change is tried, and kept if the cost stays the same.

use std::f64::consts::{PI, TAU};

use super::{Guide, Landscape};
use crate::descent::DenseDescent;
use crate::linalg::Short;

/// The most parameters whose signs are flipped in pairs.
const MOST_PAIRED: usize = 12;

/// Tells costs apart. A score is a difference, so it has the rounding error of the larger cost at
/// which the linear parameters are zero.
#[derive(Clone, Copy)]
struct Level {
    cost: f64,
    tolerance: f64,
}

impl Level {
    fn of(descent: &DenseDescent, free: &[usize]) -> Self {
        /// Twins' costs agree to this share, plus the second share of the least term's square.
        const AGREEMENT: [f64; 2] = [1e-7, 1e-14];
        let term = |(&j, norm): (&usize, &f64)| (descent.params[j] * norm).powi(2);
        let terms = free.iter().zip(&descent.curvature.norms).map(term);
        let tolerance = AGREEMENT[0] * descent.cost + AGREEMENT[1] * terms.fold(f64::MAX, f64::min);
        Self { cost: descent.cost, tolerance }
    }

    fn includes(self, cost: f64) -> bool {
        (cost - self.cost).abs() <= self.tolerance
    }
}

impl Landscape<'_, '_> {
    /// `params` after `change`, if that is admissible and costs the same.
    fn twin(
        &mut self,
        params: &[f64],
        level: Level,
        change: impl FnOnce(&mut [f64]),
    ) -> Option<Short<f64>> {
        let mut twin = Short::from_slice(params);
        change(&mut twin);
        let is_admissible = self.nonlinear.iter().all(|&j| self.solver.space.admits(j, twin[j]));
        (is_admissible && level.includes(self.score(&mut twin))).then_some(twin)
    }

    /// Whether a parameter's sign differs from its start's, or is negative if it has none.
    fn has_odd_sign(&self, params: &[f64], j: usize) -> bool {
        (params[j] < 0.0) != (self.solver.space.values[j] < 0.0)
    }

    /// Linear parameters count for less: a negative amplitude is less odd than a negative width.
    fn oddness(&self, params: &[f64], phases: &[usize]) -> usize {
        let odd = |list: &[usize]| {
            list.iter().filter(|&&j| !phases.contains(&j) && self.has_odd_sign(params, j)).count()
        };
        2 * odd(&self.nonlinear) + odd(&self.linear_space.free)
    }

    /// The plainest twin of a minimum that can be found, and its oddness.
    fn simplify(&mut self, descent: &DenseDescent, has_waves: bool) -> (Short<f64>, usize) {
        let level = Level::of(descent, &self.solver.space.free);
        let mut params = descent.params.clone();
        let nonlinear: Short<usize> = self.nonlinear.iter().copied().take(MOST_PAIRED).collect();
        let mut is_phase = |j: usize| {
            let mut is_same = |shift: f64| self.twin(&params, level, |b| b[j] += shift).is_some();
            has_waves && (is_same(TAU) || is_same(-TAU)) && !is_same(1.0) && !is_same(-1.0)
        };
        let phases: Short<usize> = nonlinear.iter().copied().filter(|&j| is_phase(j)).collect();

        let flips = nonlinear.iter().flat_map(|&i| nonlinear.iter().map(move |&j| (i, Some(j))));
        for (i, flipped) in flips.chain(phases.iter().map(|&i| (i, None))) {
            let is_worth_trying = flipped.is_none() || self.has_odd_sign(&params, i);
            let change = |b: &mut [f64]| match flipped {
                Some(j) => (b[i], b[j]) = (-b[i], -b[j]),
                None => b[i] += PI,
            };
            if is_worth_trying
                && let Some(twin) = self.twin(&params, level, change)
                && self.oddness(&twin, &phases) < self.oddness(&params, &phases)
            {
                params = twin;
            }
        }
        for &j in &phases {
            let start = self.solver.space.values[j];
            let turns = ((params[j] - if start.is_nan() { 0.0 } else { start }) / TAU).round();
            params = self.twin(&params, level, |b| b[j] -= turns * TAU).unwrap_or(params);
        }
        let oddness = self.oddness(&params, &phases);
        (params, oddness)
    }
}

/// Sorts minima by cost. Of those that tie with the lowest, the plainest alone is kept, in front.
pub(super) fn order(
    landscape: &mut Landscape,
    guide: &mut dyn Guide,
    mut minima: Vec<DenseDescent>,
) -> Vec<DenseDescent> {
    /// Turns and distances count as equal within a unit of this size, so that rounding decides nothing.
    const UNIT: f64 = 1e-3;
    minima.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let space = landscape.solver.space;
    let Some(level) = minima.first().map(|best| Level::of(best, &space.free)) else {
        return minima;
    };
    let tied = minima.iter().take_while(|descent| level.includes(descent.cost)).count();
    let others = minima.split_off(tied);
    let has_waves = guide.frequencies() > 0.0;
    let rank = |mut descent: DenseDescent| {
        let (params, oddness) = landscape.simplify(&descent, has_waves);
        descent.params = params;
        let apart =
            |(b, start): (&f64, &f64)| ((b - start).abs() / (b.abs() + start.abs())).max(0.0);
        let distance: f64 = descent.params.iter().zip(&space.values).map(apart).sum();
        let turns = (1.0 + guide.turns(&descent.params)).ln();
        let key = (
            !descent.verdict.is_minimum(),
            (turns / UNIT) as u64,
            oddness,
            (distance / UNIT) as u64,
        );
        (key, descent)
    };
    let plainest = minima.into_iter().map(rank).min_by_key(|(key, _)| *key);
    plainest.map(|(_, descent)| descent).into_iter().chain(others).collect()
}

/// Whether a descent may have jumped to a twin of the minimum that the start means: whether a sign,
/// or the order of two parameters, differs from the start's.
#[inline]
pub(crate) fn may_have_jumped(
    start: &[f64],
    end: &[f64],
    nonlinear: impl Iterator<Item = usize> + Clone,
) -> bool {
    let is_crossed =
        |k: usize, j: usize| nonlinear.clone().take(k).any(|i| is_reversed(start, end, i, j));
    nonlinear
        .clone()
        .enumerate()
        .any(|(k, j)| start[j] * end[j] < 0.0 || (k < MOST_PAIRED && is_crossed(k, j)))
}

fn is_reversed(start: &[f64], end: &[f64], i: usize, j: usize) -> bool {
    (start[i] - start[j]) * (end[i] - end[j]) < 0.0
}

/// The twin of a minimum that has the start's signs and the start's order of like terms, if it is
/// another. `terms` gives for each parameter those of its term. `is_sample` says that the
/// landscape has only some of the descent's rows.
pub(crate) fn twin_like_start(
    landscape: &mut Landscape,
    descent: &DenseDescent,
    terms: &[Short<usize>],
    is_sample: bool,
) -> Option<Short<f64>> {
    let space = landscape.solver.space;
    let mut level = Level::of(descent, &space.free);
    if is_sample {
        level.cost = landscape.score(&mut descent.params.clone());
    }
    let nonlinear = landscape.nonlinear.clone();
    let odd: Short<usize> =
        nonlinear.iter().copied().filter(|&j| landscape.has_odd_sign(&descent.params, j)).collect();
    let mut params = descent.params.clone();
    let singles = odd.chunks(1).filter(|_| odd.len() > 1).take(MOST_PAIRED);
    for flipped in std::iter::once(&odd[..]).chain(singles) {
        if flipped.iter().any(|&j| landscape.has_odd_sign(&params, j)) {
            params = landscape
                .twin(&params, level, |b| flipped.iter().for_each(|&j| b[j] = -b[j]))
                .unwrap_or(params);
        }
    }

    let leads = |&j: &usize| terms.get(j).filter(|term| term.first() == Some(&j));
    let terms: Vec<&Short<usize>> = nonlinear.iter().filter_map(leads).take(MOST_PAIRED).collect();
    for (k, one) in terms.iter().enumerate() {
        for other in terms[k + 1..].iter().filter(|other| other.len() == one.len()) {
            let pairs = || one.iter().copied().zip(other.iter().copied());
            let vote = |(i, j): (usize, usize)| match space.values[i] == space.values[j] {
                true => 0,
                false if is_reversed(&space.values, &params, i, j) => 1,
                false => -1,
            };
            if pairs().map(vote).sum::<i32>() > 0 {
                params = landscape
                    .twin(&params, level, |b| pairs().for_each(|(i, j)| b.swap(i, j)))
                    .unwrap_or(params);
            }
        }
    }
    (params != descent.params).then_some(params)
}
