//! The slow path, for rows in which `f64` gives an infinity or NaN although the function is finite.

use super::{ExprGraph, Node, NodeId};
use crate::number::{Arithmetic, Binary, Series, Wide};

/// Limits from two sides are the same if they agree to this share.
const AGREEMENT: f64 = 1e-9;

/// Evaluates single rows of a graph at one point.
pub(crate) struct Fallback<'a> {
    graph: &'a ExprGraph,
    outputs: &'a [NodeId],
    params: &'a [f64],
    /// The value of each node in the last row.
    values: Vec<Wide>,
}

impl<'a> Fallback<'a> {
    pub(crate) fn new(graph: &'a ExprGraph, outputs: &'a [NodeId], params: &'a [f64]) -> Self {
        Self { graph, outputs, params, values: Vec::new() }
    }

    fn nodes(&self) -> impl Iterator<Item = (NodeId, Node)> + use<'a> {
        let graph = self.graph;
        self.outputs.iter().max().into_iter().flat_map(|&last| graph.up_to(last))
    }

    /// The mathematical value of each output in the row with these inputs: with a wider exponent,
    /// and where that meets a division by zero, as a limit. At a pole or a jump it is not finite.
    pub(crate) fn row(&mut self, inputs: &[f64]) -> Vec<f64> {
        let mut divides_by_zero = false;
        for (id, node) in self.nodes() {
            if id.index() == self.values.len() {
                self.values.push(node.evaluate(&self.values, inputs, self.params, Wide::constant));
            } else if self.graph.is_varying(id) {
                self.values[id.index()] =
                    node.evaluate(&self.values, inputs, self.params, Wide::constant);
            }
            if let Node::Binary(Binary::Div, _, divisor) = node {
                divides_by_zero |= self.values[divisor.index()].is_zero();
            }
        }
        let mut row = Vec::from_iter(self.outputs.iter().map(|id| self.values[id.index()].value()));
        if divides_by_zero && row.iter().any(|value| !value.is_finite()) {
            let limits = self.approach(inputs, 1.0).zip(self.approach(inputs, -1.0));
            for (value, (one, other)) in row.iter_mut().zip(limits) {
                if !value.is_finite() && (one - other).abs() <= AGREEMENT * one.abs() {
                    *value = one;
                }
            }
        }
        row
    }

    /// The outputs' limits as all inputs and parameters come from one side. Each side has rates of
    /// its own, so that a limit which depends on the direction shows as two.
    fn approach(&self, inputs: &[f64], side: f64) -> impl Iterator<Item = f64> + use<'a> {
        let mut rng = fastrand::Rng::with_seed(side.to_bits());
        let mut values: Vec<Series> = Vec::new();
        for (_, node) in self.nodes() {
            let rate = side * (1.0 + rng.f64());
            let leaf = |value: f64| {
                Series::line(value, rate * if value == 0.0 { 1.0 } else { value.abs() })
            };
            values.push(node.evaluate(&values, inputs, self.params, leaf));
        }
        self.outputs.iter().map(move |id| values[id.index()].value())
    }
}
