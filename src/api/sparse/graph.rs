//! The problem as the user declares it.

use std::array::from_fn;
use std::ops::{ControlFlow, RangeBounds};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::block::Key;
use super::formulation::GraphFit;
use super::manifold::Retraction;
use super::{Block, Blocks, LinearSolver, Manifold, ResidualKind, Solution, limits};
use crate::driver::Controls;
use crate::error::Error;
use crate::expr::{Expr, ExprGraph};
use crate::minimize::{Iteration, Method};
use crate::parameters::{Constraint, ends};

pub(super) struct Declared {
    /// Its first parameter.
    pub start: u32,
    pub size: u32,
    pub manifold: Option<u32>,
    pub fixed: bool,
}

/// Blocks of parameters, and residuals that each touch a few of them.
///
/// A mistake in building it is kept, and comes back from [`solve`](Self::solve).
pub struct Graph {
    pub(super) id: u32,
    pub(super) start: Vec<f64>,
    pub(super) blocks: Vec<Declared>,
    pub(super) retractions: Vec<Arc<Retraction>>,
    pub(super) kinds: Vec<ResidualKind>,
    pub(super) bounds: Vec<(usize, Constraint)>,
    pub(super) controls: Controls,
    pub(super) linear_solver: Option<LinearSolver>,
    pub(super) fault: Option<Error>,
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (blocks, kinds) = (self.blocks.len(), &self.kinds);
        f.debug_struct("Graph")
            .field("blocks", &blocks)
            .field("kinds", kinds)
            .finish_non_exhaustive()
    }
}

impl Default for Graph {
    fn default() -> Self {
        Self::new()
    }
}

impl Graph {
    /// A graph with no blocks.
    pub fn new() -> Self {
        static GRAPHS: AtomicU32 = AtomicU32::new(0);
        Self {
            id: GRAPHS.fetch_add(1, Ordering::Relaxed),
            start: Vec::new(),
            blocks: Vec::new(),
            retractions: Vec::new(),
            kinds: Vec::new(),
            bounds: Vec::new(),
            // A graph's loss is there to ignore false matches, which would pull on Huber's fit.
            controls: Controls { trusts_start: true, ..Controls::default() },
            linear_solver: None,
            fault: None,
        }
    }

    /// Adds a block of parameters, with their starting values.
    pub fn block<const N: usize>(&mut self, start: [f64; N]) -> Block<N> {
        const { assert!(N > 0, "a block needs at least one parameter") };
        Block(self.declare(&start, None))
    }

    /// Adds a block that stays on a manifold, such as [`Se3`](super::Se3).
    pub fn block_on<M, const N: usize, const T: usize>(
        &mut self,
        manifold: M,
        start: [f64; N],
    ) -> Block<N>
    where
        M: Manifold<N, T>,
    {
        const { assert!(0 < T && T <= N, "a manifold needs between 1 and N dimensions") };
        let (given, start) = (start, manifold.project(start));
        let is_finite = |values: [f64; N]| values.iter().all(|value| value.is_finite());
        if is_finite(given) && !is_finite(start) {
            let reason = format!("the block's start, {given:?}, cannot be put on its manifold");
            self.keep::<()>(Err(invalid_entry(self.blocks.len(), 0, reason)));
        }
        let is_same = |known: &Arc<Retraction>| known.manifold.downcast_ref() == Some(&manifold);
        let number = self.retractions.iter().rposition(is_same).or_else(|| {
            self.keep(limits::MANIFOLDS.check(self.retractions.len() + 1))?;
            let retraction = self.keep(Retraction::record(manifold))?;
            self.retractions.push(Arc::new(retraction));
            Some(self.retractions.len() - 1)
        });
        Block(self.declare(&start, number.map(|number| number as u32)))
    }

    fn declare(&mut self, values: &[f64], manifold: Option<u32>) -> Key {
        let (start, size) = (self.start.len() as u32, values.len() as u32);
        self.blocks.push(Declared { start, size, manifold, fixed: false });
        self.start.extend(values);
        Key { graph: self.id, index: self.blocks.len() as u32 - 1, start }
    }

    /// Holds a block at its start.
    pub fn fix<const N: usize>(&mut self, block: Block<N>) -> &mut Self {
        if let Some(index) = self.find(block.0) {
            self.blocks[index].fixed = true;
        }
        self
    }

    /// Keeps one entry of a block within limits such as `0.0..` or `-1.0..=1.0`. Both ends are
    /// included, equal ends fix the entry, and a second call narrows the first. A block on a manifold cannot be bounded.
    pub fn bound<const N: usize>(
        &mut self,
        block: Block<N>,
        entry: usize,
        limits: impl RangeBounds<f64>,
    ) -> &mut Self {
        let Some(index) = self.find(block.0) else {
            return self;
        };
        let reason = match self.blocks[index].manifold {
            _ if entry >= N => format!("the block's entries are 0 to {}", N - 1),
            Some(_) => "a block on a manifold cannot be bounded".into(),
            None => {
                self.bounds.push((block.range().start + entry, Constraint::Bounds(ends(&limits))));
                return self;
            }
        };
        self.fault.get_or_insert(invalid_entry(index, entry, reason));
        self
    }

    /// Adds one kind of residual. Each instance has its blocks and `D` numbers of data, from which
    /// `residuals` computes `R` residuals.
    ///
    /// The closure is recorded once, as a [`Model`](crate::Model)'s is, so what differs between
    /// instances must come through the data, and [`select`](crate::select) replaces `if`.
    pub fn residuals<B: Blocks, const D: usize, const R: usize>(
        &mut self,
        instances: impl IntoIterator<Item = (B, [f64; D])>,
        residuals: impl FnOnce(B::Values, [Expr; D]) -> [Expr; R],
    ) -> &mut ResidualKind {
        let (mut graph, mut widths, mut inputs) = (ExprGraph::new(), Vec::new(), 0);
        let outputs = graph.record(|| {
            let values = B::values(&mut |size, entry| {
                widths.extend((entry == 0).then_some(size));
                inputs += 1;
                Expr::input(inputs - 1)
            });
            residuals(values, from_fn(|k| Expr::input(inputs + k))).to_vec()
        });
        let outputs = self.keep(outputs).unwrap_or_default();

        let instances = instances.into_iter();
        let mut blocks = Vec::with_capacity(instances.size_hint().0 * widths.len());
        let mut data = Vec::with_capacity(instances.size_hint().0 * D);
        for (own, numbers) in instances {
            own.each(&mut |key| blocks.push(self.find(key).unwrap_or(0) as u32));
            data.extend(numbers);
        }
        self.add(ResidualKind::new(graph, outputs, widths, D).with_instances(blocks, data))
    }

    /// Chooses the step. The default is Levenberg-Marquardt.
    pub fn method(&mut self, method: Method) -> &mut Self {
        self.controls.method = Some(method);
        self
    }

    /// Overrides the choice that is otherwise made from the graph's structure.
    pub fn linear_solver(&mut self, solver: LinearSolver) -> &mut Self {
        self.linear_solver = Some(solver);
        self
    }

    /// Takes the residuals to have unit variance, so that covariances are not scaled by S / dof.
    pub fn absolute_sigma(&mut self) -> &mut Self {
        self.controls.absolute_sigma = true;
        self
    }

    /// Gives up after this many accepted steps. The default is 2,000.
    pub fn max_iterations(&mut self, iterations: usize) -> &mut Self {
        self.controls.max_iterations = Some(iterations);
        self
    }

    /// Gives up after this time. It is checked between steps.
    pub fn time_limit(&mut self, limit: Duration) -> &mut Self {
        self.controls.time_limit = Some(limit);
        self
    }

    /// Stops early, once a step lowers S by less than this share of it. Ceres stops at `1e-6`. By
    /// default the descent goes on until the parameters have about nine digits, or S keeps its
    /// first nine for ten steps. After an early stop, `Ok` does not promise a minimum.
    pub fn stop_at_decrease(&mut self, share: f64) -> &mut Self {
        self.controls.least_decrease = Some(share);
        self
    }

    /// Minimises the sum of squares of all residuals. `Ok` means that a local minimum was reached,
    /// apart from any blocks that are [adrift](Solution::blocks_adrift).
    ///
    /// # Errors
    ///
    /// [`Error::NotConverged`], with the best point reached, or an error that names the bad input.
    pub fn solve(&self) -> Result<Solution, Error> {
        GraphFit::solve(self, None)
    }

    /// Solves, showing each accepted step to a callback, which may cancel. A block's values are
    /// `step.params[block.range()]`.
    pub fn solve_with(
        &self,
        mut callback: impl FnMut(&Iteration) -> ControlFlow<()>,
    ) -> Result<Solution, Error> {
        GraphFit::solve(self, Some(&mut callback))
    }

    fn add(&mut self, kind: ResidualKind) -> &mut ResidualKind {
        let index = self.kinds.len();
        self.kinds.push(kind);
        &mut self.kinds[index]
    }

    pub(super) fn kind_name(&self, index: usize) -> String {
        self.kinds[index].name.clone().unwrap_or_else(|| format!("kind {index}"))
    }

    #[inline]
    fn find(&mut self, key: Key) -> Option<usize> {
        self.keep(key.within(self.id, self.blocks.len()))
    }

    /// The value, if there is one. The first error is kept for later.
    #[inline]
    fn keep<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|fault| _ = self.fault.get_or_insert(fault)).ok()
    }
}

pub(super) fn invalid_entry(block: usize, entry: usize, reason: String) -> Error {
    Error::InvalidParameter { name: format!("{entry} of block {block}"), reason }
}
