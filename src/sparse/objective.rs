//! A graph as the solver's loop sees it.
//!
//! The loop adds steps to a vector. For a block on a manifold that vector only keeps a tally: the
//! point itself is kept here, and moves by the tally's change.

use std::cell::{Cell, RefCell, RefMut};

use super::variables::Variables;
use crate::local::dense::dot;
use crate::local::sparse::NormalEquations;
use crate::local::{Dynamic, LocalModel, Objective, Solution, System};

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

pub(super) struct SparseObjective<'a> {
    variables: &'a Variables,
    start: &'a [f64],
    /// There is one matrix for the loop's two points, since it rarely goes back to the older.
    equations: RefCell<NormalEquations>,
    /// The stamp of the point at which the equations were formed.
    formed: Cell<u64>,
    evaluations: u64,
    pub initial_rss: f64,
    initial_norms: Vec<f64>,
    /// Receives the values at each point that is linearised, as every accepted one is.
    latest: Option<&'a RefCell<Vec<f64>>>,
}

impl<'a> SparseObjective<'a> {
    pub(super) fn new(
        variables: &'a Variables,
        start: &'a [f64],
        equations: NormalEquations,
        latest: Option<&'a RefCell<Vec<f64>>>,
    ) -> Self {
        let (equations, formed) = (RefCell::new(equations), Cell::new(0));
        Self {
            variables,
            start,
            equations,
            formed,
            evaluations: 0,
            initial_rss: f64::NAN,
            initial_norms: Vec::new(),
            latest,
        }
    }

    pub(super) fn equations_at(&self, local: &Local) -> RefMut<'_, NormalEquations> {
        let mut equations = self.equations.borrow_mut();
        if self.formed.replace(local.stamp) != local.stamp {
            equations.linearize(&local.params);
        }
        equations
    }

    /// A parameter that has lost all effect, after going much further than the residuals at the
    /// start called for. No gradient is left to show that this is not a minimum.
    pub(super) fn runaway(&self, end: &Local) -> Option<usize> {
        const FAR: f64 = 30.0;
        self.variables.plain().find_map(|(parameter, variable)| {
            let way = (end.params[parameter] - self.start[parameter]).abs();
            let is_far = way * self.initial_norms[variable] > FAR * self.initial_rss.sqrt();
            (end.norms[variable] == 0.0 && end.rss > 0.0 && is_far).then_some(parameter)
        })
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
        if let Some(latest) = self.latest {
            latest.borrow_mut().clone_from(&local.params);
        }
        self.equations_at(local).read(&mut local.gradient, &mut local.norms);
        if local.stamp == 1 {
            self.initial_norms.clone_from(&local.norms);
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
