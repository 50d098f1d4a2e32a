//! A graph as the loop sees it.
//!
//! The loop adds steps to a vector. For a block on a manifold that vector only keeps a tally: the
//! point itself is kept here, and moves by the tally's change.

use super::variables::Variables;
use crate::linalg::{Dynamic, Short, dot};
use crate::noise::NoiseFloor;
use crate::reduce::sparse::NormalEquations;
use crate::reduce::{LocalModel, Objective, Solved, System};

#[derive(Clone)]
pub(super) struct GraphModel {
    /// The values of all blocks.
    params: Vec<f64>,
    /// The loop's vector at this point. Empty at the start.
    tally: Vec<f64>,
    /// The rounding error of the residuals, if that was found row by row.
    errors: Option<f64>,
    gradient: Vec<f64>,
    norms: Vec<f64>,
    /// Tells this point from all others evaluated.
    stamp: u64,
}

impl LocalModel for GraphModel {
    fn gradient(&self) -> &[f64] {
        &self.gradient
    }

    fn column_norms(&self) -> &[f64] {
        &self.norms
    }
}

pub(super) struct GraphObjective<'a> {
    variables: &'a Variables,
    start: &'a [f64],
    /// There is one matrix for the loop's two points, since it rarely goes back to the older.
    equations: &'a mut NormalEquations,
    /// The stamp of the point at which the equations were formed, and the last that was given out.
    formed: u64,
    stamps: u64,
    /// S at the start, without any loss.
    pub initial_rss: f64,
}

impl<'a> GraphObjective<'a> {
    pub(super) fn new(
        variables: &'a Variables,
        start: &'a [f64],
        equations: &'a mut NormalEquations,
    ) -> Self {
        Self { variables, start, equations, formed: 0, stamps: 0, initial_rss: f64::NAN }
    }

    pub(super) fn equations_at(&mut self, local: &GraphModel) -> &mut NormalEquations {
        if std::mem::replace(&mut self.formed, local.stamp) != local.stamp {
            self.equations.linearize(&local.params);
        }
        self.equations
    }
}

impl Objective for GraphObjective<'_> {
    type Size = Dynamic;
    type Local = GraphModel;

    fn size(&self) -> Dynamic {
        Dynamic(self.variables.count())
    }

    fn new_local(&self) -> GraphModel {
        let zeros = || vec![0.0; self.variables.count()];
        GraphModel {
            params: self.start.to_vec(),
            tally: Vec::new(),
            errors: None,
            gradient: zeros(),
            norms: zeros(),
            stamp: 0,
        }
    }

    fn evaluate(&mut self, tally: &[f64], origin: &GraphModel, local: &mut GraphModel) -> f64 {
        if !origin.tally.is_empty() {
            self.variables.advance(&origin.params, &origin.tally, tally, &mut local.params);
        }
        tally.clone_into(&mut local.tally);
        self.stamps += 1;
        local.stamp = self.stamps;
        let sums = self.equations.cost(&local.params);
        local.errors = self.equations.is_row_by_row().then(|| sums.errors.sqrt());
        if self.stamps == 1 {
            self.initial_rss = sums.squares;
        }
        // A bounded loss would hide an infinite residual.
        if sums.squares.is_finite() { sums.cost } else { f64::NAN }
    }

    fn linearize(
        &mut self,
        tally: &[f64],
        cost: f64,
        local: &mut GraphModel,
    ) -> Option<NoiseFloor> {
        self.equations_at(local).read(&mut local.gradient, &mut local.norms);
        let norms = if local.errors.is_some() { &[][..] } else { &local.norms };
        let noise = NoiseFloor::of_rounding(norms, tally, cost)
            .max(NoiseFloor(local.errors.unwrap_or(0.0)));
        local.norms.iter().all(|norm| norm.is_finite()).then_some(noise)
    }

    fn resolve_rows(&mut self) -> bool {
        !self.equations.set_row_by_row(true)
    }

    fn parameters(&self, tally: &[f64], local: &GraphModel) -> Short<f64> {
        let mut params = Short::from_slice(&local.params);
        if tally != local.tally {
            self.variables.advance(&local.params, &local.tally, tally, &mut params);
        }
        params
    }

    fn parameter_of(&self, variable: usize) -> Option<usize> {
        self.variables.parameter_of(variable)
    }

    fn solve(
        &mut self,
        local: &mut GraphModel,
        system: System,
        step: &mut [f64],
    ) -> Option<Solved> {
        self.equations_at(local).solve(system, step)
    }

    fn solve_again(&mut self, _: &GraphModel, v: &mut [f64]) {
        self.equations.solve_again(v);
    }

    fn reduction(&mut self, local: &GraphModel, step: &[f64]) -> f64 {
        -2.0 * dot(&local.gradient, step) - self.equations_at(local).quadratic_form(step)
    }
}
