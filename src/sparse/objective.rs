//! A graph as the solver's loop sees it.
//!
//! The loop adds steps to a vector. For a block on a manifold that vector only keeps a tally: the
//! point itself is kept here, and moves by the tally's change.

use std::cell::{Cell, RefCell, RefMut};

use super::settling::{NEGLIGIBLE, Slopes};
use super::variables::Variables;
use crate::local::dense::dot;
use crate::local::sparse::NormalEquations;
use crate::local::{Dynamic, LocalModel, Objective, Solution, System};
use crate::solver::Bounds;

pub(super) struct Local {
    /// The values of all blocks.
    pub params: Vec<f64>,
    /// The loop's vector at this point. Empty at the start.
    tally: Vec<f64>,
    /// S, without any loss.
    pub rss: f64,
    gradient: Vec<f64>,
    norms: Vec<f64>,
    /// Tells this point from all others evaluated.
    stamp: u64,
}

impl LocalModel for Local {
    fn gradient(&self) -> &[f64] {
        &self.gradient
    }

    fn column_norms(&self) -> &[f64] {
        &self.norms
    }
}

/// The point that was linearised last, as every accepted one is.
#[derive(Default)]
pub(super) struct Latest {
    pub params: Vec<f64>,
    tally: Vec<f64>,
    gradient: Vec<f64>,
    norms: Vec<f64>,
    initial_norms: Vec<f64>,
}

impl Latest {
    /// `lower` and `upper` are empty if there are no bounds.
    pub(super) fn slopes(&self, cost: f64, lower: &[f64], upper: &[f64]) -> Slopes {
        let is_free = |&j: &usize| {
            let downhill = if self.gradient[j] > 0.0 { lower } else { upper };
            downhill.get(j) != Some(&self.tally[j])
        };
        let column = |j: usize| (j, [self.gradient[j], self.norms[j], self.initial_norms[j]]);
        Slopes::new(cost, (0..self.norms.len()).filter(is_free).map(column))
    }
}

pub(super) struct SparseObjective<'a> {
    variables: &'a Variables,
    start: &'a [f64],
    /// There is one matrix for the loop's two points, since it rarely goes back to the older.
    equations: RefCell<NormalEquations>,
    /// The stamp of the point at which the equations were formed.
    formed: Cell<u64>,
    evaluations: u64,
    pub initial_rss: f64,
    latest: &'a RefCell<Latest>,
}

impl<'a> SparseObjective<'a> {
    pub(super) fn new(
        variables: &'a Variables,
        start: &'a [f64],
        equations: NormalEquations,
        latest: &'a RefCell<Latest>,
    ) -> Self {
        let (equations, formed) = (RefCell::new(equations), Cell::new(0));
        Self { variables, start, equations, formed, evaluations: 0, initial_rss: f64::NAN, latest }
    }

    pub(super) fn equations_at(&self, local: &Local) -> RefMut<'_, NormalEquations> {
        let mut equations = self.equations.borrow_mut();
        if self.formed.replace(local.stamp) != local.stamp {
            equations.linearize(&local.params);
        }
        equations
    }

    /// A parameter that has lost all effect, after going much further than the residuals at the
    /// start or its own size called for. No gradient is left to show that this is no minimum.
    pub(super) fn runaway(&self, end: &Local) -> Option<usize> {
        const FAR: f64 = 30.0;
        const GROWN: f64 = 1e9;
        let initial_norms = &self.latest.borrow().initial_norms;
        self.variables.plain().find_map(|(parameter, variable)| {
            let way = (end.params[parameter] - self.start[parameter]).abs();
            let is_far = way * initial_norms[variable] > FAR * self.initial_rss.sqrt()
                || (self.start[parameter] != 0.0 && way > GROWN * self.start[parameter].abs());
            (end.norms[variable] == 0.0 && end.rss > 0.0 && is_far).then_some(parameter)
        })
    }

    /// Whether S has all but vanished, and the last digits of the variables explain what is left.
    pub(super) fn is_root(&self, end: &Local) -> bool {
        let sizes = end.norms.iter().zip(&end.tally).map(|(norm, value)| (norm * value).powi(2));
        end.rss <= 1e-24 * self.initial_rss
            && end.rss.sqrt() <= 100.0 * f64::EPSILON * sizes.sum::<f64>().sqrt()
    }

    /// The variables whose column is zero, as that of a in a² or ab is at the origin.
    pub(super) fn idle(end: &Local) -> Vec<usize> {
        (0..end.norms.len()).filter(|&j| end.norms[j] == 0.0).collect()
    }

    /// The variables that never left their start, where symmetry may have held them on a ridge.
    pub(super) fn poised(end: &Local, cost: f64, start: &[f64]) -> Vec<usize> {
        let least = 1e-12 * cost.sqrt();
        let is_poised = |&j: &usize| {
            (end.tally[j] - start[j]).abs() * end.norms[j] <= least
                && end.gradient[j].abs() <= least * end.norms[j]
        };
        (0..end.norms.len()).filter(is_poised).collect()
    }

    /// First derivatives cannot tell a minimum from a saddle. This moves all `suspects` at once,
    /// and gives a lower point if it finds one.
    pub(super) fn way_down(
        &mut self,
        end: &Local,
        cost: f64,
        suspects: &[usize],
        bounds: Bounds,
    ) -> Option<Vec<f64>> {
        const DIRECTIONS: usize = 8;
        if suspects.is_empty() || cost == 0.0 {
            return None;
        }
        let (mut trial, mut tally) = (self.new_local(), end.tally.clone());
        let mut random = fastrand::Rng::with_seed(0);
        for size in [1e-6, 1e-3, 1e-1] {
            for direction in 0..DIRECTIONS {
                for &j in suspects {
                    let is_up = if direction < 2 { direction == 0 } else { random.bool() };
                    let unit = if end.tally[j] == 0.0 { 1.0 } else { end.tally[j].abs() };
                    let way = size * unit * (0.5 + random.f64());
                    tally[j] = bounds.clamp(j, end.tally[j] + if is_up { way } else { -way });
                }
                if self.evaluate(&tally, end, &mut trial) < (1.0 - NEGLIGIBLE) * cost {
                    return Some(tally);
                }
            }
        }
        None
    }

    pub(super) fn into_equations(self) -> NormalEquations {
        self.equations.into_inner()
    }
}

impl Objective for SparseObjective<'_> {
    type Size = Dynamic;
    type Local = Local;

    const CHEAP_SOLVES: bool = false;

    fn size(&self) -> Dynamic {
        Dynamic(self.variables.count())
    }

    /// The depth of a point that is seen from close together is barely known. An undamped step
    /// throws it behind a camera, into a minimum of its own. In a pose graph, on the other hand,
    /// damping only holds back the slow bends that make up most of the error.
    fn first_damping(&self) -> f64 {
        if self.equations.borrow().has_landmarks() { 1e-4 } else { 1e-10 }
    }

    fn new_local(&self) -> Local {
        Local {
            params: self.start.to_vec(),
            tally: Vec::new(),
            rss: f64::NAN,
            gradient: vec![0.0; self.variables.count()],
            norms: vec![0.0; self.variables.count()],
            stamp: 0,
        }
    }

    fn evaluate(&mut self, tally: &[f64], origin: &Local, local: &mut Local) -> f64 {
        if !origin.tally.is_empty() {
            self.variables.advance(&origin.params, &origin.tally, tally, &mut local.params);
        }
        tally.clone_into(&mut local.tally);
        self.evaluations += 1;
        local.stamp = self.evaluations;
        let sums = self.equations.get_mut().cost(&local.params);
        local.rss = sums.squares;
        if self.evaluations == 1 {
            self.initial_rss = sums.squares;
        }
        // A bounded loss would hide an infinite residual.
        if sums.squares.is_finite() { sums.cost } else { f64::NAN }
    }

    fn linearize(&mut self, _: &[f64], local: &mut Local) -> bool {
        self.equations_at(local).read(&mut local.gradient, &mut local.norms);
        let mut latest = self.latest.borrow_mut();
        latest.params.clone_from(&local.params);
        latest.tally.clone_from(&local.tally);
        latest.gradient.clone_from(&local.gradient);
        latest.norms.clone_from(&local.norms);
        if local.stamp == 1 {
            latest.initial_norms.clone_from(&local.norms);
        }
        local.norms.iter().all(|norm| norm.is_finite())
    }

    fn solve(&mut self, local: &mut Local, system: System, step: &mut [f64]) -> Option<Solution> {
        let slope = self.equations_at(local).solve(system, step)?;
        Some(Solution { slope, rank_deficient: false, second_order: false })
    }

    fn reduction(&self, local: &Local, step: &[f64]) -> f64 {
        -2.0 * dot(&local.gradient, step) - self.equations_at(local).quadratic_form(step)
    }
}
