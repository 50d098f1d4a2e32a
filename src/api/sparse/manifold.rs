//! Blocks whose values have fewer degrees of freedom than numbers, or wrap around.

use std::any::Any;
use std::array::from_fn;
use std::panic::AssertUnwindSafe;

use crate::error::Error;
use crate::expr::{Expr, ExprGraph, Node, NodeId, Program, Uniforms};
use crate::simd::RowBlock;

/// A space whose points are `N` numbers and that has `T` dimensions.
///
/// Steps and [`Solution::covariance`](super::Solution::covariance) are in the `T` coordinates of
/// [`plus`](Self::plus). Standard errors are those of the `N` numbers.
/// Blocks on equal manifolds share one compiled program.
///
/// ```
/// use residua::Expr;
/// use residua::sparse::Manifold;
///
/// /// A direction in the plane.
/// #[derive(PartialEq)]
/// struct Circle;
///
/// impl Manifold<2, 1> for Circle {
///     fn plus(&self, [x, y]: [Expr; 2], [turn]: [Expr; 1]) -> [Expr; 2] {
///         let (sin, cos) = turn.sin_cos();
///         [cos * x - sin * y, sin * x + cos * y]
///     }
/// }
/// ```
pub trait Manifold<const N: usize, const T: usize>: PartialEq + Send + Sync + 'static {
    /// The point that `step` leads to. A zero step must lead to `point` itself, and the
    /// derivatives there must be finite: see [`select`](crate::select) for a series near zero.
    fn plus(&self, point: [Expr; N], step: [Expr; T]) -> [Expr; N];

    /// Moves a starting value onto the manifold. By default it is taken as it is.
    fn project(&self, point: [f64; N]) -> [f64; N] {
        point
    }
}

/// A recorded [`Manifold::plus`]. Its inputs are the point and then the step.
#[derive(Debug)]
pub(super) struct Retraction {
    /// Only ever compared, to find the blocks that share it.
    pub manifold: AssertUnwindSafe<Box<dyn Any + Send + Sync>>,
    pub dimensions: usize,
    graph: ExprGraph,
    /// The derivatives of each number of the result by the step, one row after the other.
    derivatives: Vec<NodeId>,
    program: Program,
}

impl Retraction {
    pub(super) fn record<const N: usize, const T: usize>(
        manifold: impl Manifold<N, T>,
    ) -> Result<Self, Error> {
        let mut graph = ExprGraph::new();
        let step = graph.record(|| (N..N + T).map(Expr::input).collect())?;
        let result = graph.record(|| {
            manifold.plus(from_fn(Expr::input), from_fn(|k| Expr::at(step[k]))).to_vec()
        })?;
        let program = Program::compile(&graph, N + T, &result);
        let mut derivatives = Vec::new();
        for &number in &result {
            derivatives.extend(graph.gradient(number, &step)?);
        }
        Ok(Self {
            manifold: AssertUnwindSafe(Box::new(manifold)),
            dimensions: T,
            graph,
            derivatives,
            program,
        })
    }

    /// Adds the derivatives at a zero step from `point` to another graph, row by row.
    pub(super) fn tangents(&self, graph: &mut ExprGraph, point: &[NodeId]) -> Vec<NodeId> {
        let mut inputs = point.to_vec();
        inputs.resize(point.len() + self.dimensions, graph.constant(0.0));
        graph.inline(&self.graph, &self.derivatives, &inputs, &[])
    }

    /// Moves blocks from `params` to `moved`. Each comes with its first parameter and variable.
    pub(super) fn apply(
        &self,
        blocks: &[(u32, u32)],
        params: &[f64],
        step: impl Fn(usize) -> f64,
        moved: &mut [f64],
    ) {
        let size = self.program.outputs();
        let input = |(point, own): (u32, u32), k: usize| match k.checked_sub(size) {
            None => params[point as usize + k],
            Some(k) => step(own as usize + k),
        };
        run(&self.program, size + self.dimensions, blocks, input, |blocks, outputs| {
            for k in 0..size {
                for (&(point, _), &value) in blocks.iter().zip(outputs.column(k)) {
                    moved[point as usize + k] = value;
                }
            }
        });
    }

    /// Visits each parameter of these blocks, with its block's first variable and its derivatives
    /// by that block's step.
    pub(super) fn each_slope(
        &self,
        blocks: &[(u32, u32)],
        params: &[f64],
        mut visit: impl FnMut(usize, u32, &[f64]),
    ) {
        let (size, mut graph) = (self.program.outputs(), ExprGraph::new());
        let point: Vec<NodeId> = (0..size as u32).map(|k| graph.add(Node::Input(k))).collect();
        let tangents = self.tangents(&mut graph, &point);
        let input = |(point, _): (u32, u32), k: usize| params[point as usize + k];
        let mut slopes = vec![0.0; self.dimensions];
        run(&Program::compile(&graph, size, &tangents), size, blocks, input, |blocks, outputs| {
            for (i, &(point, own)) in blocks.iter().enumerate() {
                for k in 0..size {
                    (0..self.dimensions)
                        .for_each(|t| slopes[t] = outputs.column(k * self.dimensions + t)[i]);
                    visit(point as usize + k, own, &slopes);
                }
            }
        });
    }
}

/// Runs a program with a row for each item, and hands over the outputs chunk by chunk.
fn run<T: Copy>(
    program: &Program,
    inputs: usize,
    items: &[T],
    input: impl Fn(T, usize) -> f64,
    mut take: impl FnMut(&[T], &RowBlock),
) {
    let (mut uniforms, mut block, mut column) = (Uniforms::new(), RowBlock::new(), Vec::new());
    program.prepare(&[], &mut uniforms);
    for items in items.chunks(RowBlock::best_rows(program.registers())) {
        block.reshape(items.len(), program.registers());
        for k in 0..inputs {
            column.clear();
            column.extend(items.iter().map(|&item| input(item, k)));
            block.load(program.input_column(k), &column);
        }
        program.run(&uniforms, &mut block);
        take(items, &block);
    }
}
