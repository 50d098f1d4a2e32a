//! The problem as the user declares it.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::block::Key;
use super::manifold::Retraction;
use super::{Block, Blocks, LinearSolver, Manifold, ResidualKind, limits};
use crate::error::Error;
use crate::kernel::{self, Expr};
use crate::setup::{Checked, ends};
use crate::solver::{Method, Settings};
use crate::statistics::Names;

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
    /// By parameter.
    pub(super) bounds: BTreeMap<usize, [f64; 2]>,
    pub(super) names: Names,
    pub(super) settings: Settings,
    pub(super) time_limit: Option<Duration>,
    pub(super) linear_solver: Option<LinearSolver>,
    pub(super) absolute_sigma: bool,
    /// Whether it is enough that S settles. A curve's parameters must settle too.
    pub(super) may_drift: bool,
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
            bounds: BTreeMap::new(),
            names: Names::default(),
            settings: Settings::default(),
            time_limit: None,
            linear_solver: None,
            absolute_sigma: false,
            may_drift: true,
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

    pub(super) fn declare(&mut self, values: &[f64], manifold: Option<u32>) -> Key {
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
    /// included, and equal ends fix the entry. A block on a manifold cannot be bounded.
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
                self.bounds.insert(block.range().start + entry, ends(&limits));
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
        let (mut graph, mut widths, mut inputs) = (kernel::Graph::new(), Vec::new(), 0);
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
        self.settings.method = method;
        self
    }

    /// Overrides the choice that is otherwise made from the graph's structure.
    pub fn linear_solver(&mut self, solver: LinearSolver) -> &mut Self {
        self.linear_solver = Some(solver);
        self
    }

    /// Takes the residuals to have unit variance, so that covariances are not scaled by S / dof.
    pub fn absolute_sigma(&mut self) -> &mut Self {
        self.absolute_sigma = true;
        self
    }

    /// Gives up after this many accepted steps. The default is 2,000.
    pub fn max_iterations(&mut self, iterations: usize) -> &mut Self {
        self.settings.max_iterations = iterations;
        self
    }

    /// Gives up after this time. It is checked between steps.
    pub fn time_limit(&mut self, limit: Duration) -> &mut Self {
        self.time_limit = Some(limit);
        self
    }

    /// Stops early, once a step lowers S by less than this share of it. Ceres stops at `1e-6`. By
    /// default the descent goes on until the parameters have about nine digits, or S keeps its
    /// first nine for ten steps. After an early stop, `Ok` does not promise a minimum.
    pub fn stop_at_decrease(&mut self, share: f64) -> &mut Self {
        self.settings.least_decrease = share;
        self
    }

    pub(super) fn add(&mut self, kind: ResidualKind) -> &mut ResidualKind {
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

/// For the curve fits, whose blocks have their sizes at run time.
impl Graph {
    pub(super) fn with_options(checked: &Checked) -> Self {
        Self {
            settings: checked.settings,
            absolute_sigma: checked.absolute_sigma,
            may_drift: false,
            ..Self::new()
        }
    }

    /// Adds a block with bounds, unless it is empty.
    pub(super) fn declare_within(
        &mut self,
        start: &[f64],
        limits: impl IntoIterator<Item = [f64; 2]>,
    ) -> Option<u32> {
        let key = (!start.is_empty()).then(|| self.declare(start, None))?;
        let limits = (key.start as usize..).zip(limits);
        self.bounds.extend(limits.filter(|(_, limits)| limits.iter().any(|end| end.is_finite())));
        Some(key.index)
    }

    /// Adds a block for the parameters `chosen` of a model, whose values are among `all`.
    pub(super) fn declare_planned(
        &mut self,
        checked: &Checked,
        chosen: &[usize],
        all: &[f64],
    ) -> Option<u32> {
        let start: Vec<f64> = chosen.iter().map(|&j| all[j]).collect();
        self.declare_within(&start, chosen.iter().map(|&j| checked.limits(j)))
    }

    /// Adds instances to the last kind if that is the same, so that it is compiled once.
    pub(super) fn add_or_extend(&mut self, kind: ResidualKind, blocks: Vec<u32>, data: Vec<f64>) {
        match self.kinds.last_mut() {
            Some(last) if last.is_like(&kind) => {
                last.blocks.extend(blocks);
                Arc::make_mut(&mut last.data).extend(data);
            }
            _ => _ = self.add(kind.with_instances(blocks, data)),
        }
    }
}
