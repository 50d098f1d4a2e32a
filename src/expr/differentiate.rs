//! Derivatives of a graph, as more nodes of the same graph.
//!
//! num-dual differentiates each operation, on dual numbers made of recorded values. The operations
//! are visited from the result backwards, so one sweep gives all partial derivatives.

use num_dual::Dual;

use super::record::Recorded;
use super::{Expr, ExprGraph, Node, NodeId};
use crate::error::Error;
use crate::number::rules::{self, FirstOrder};
use crate::number::{Arithmetic, Binary, Condition, select};

impl FirstOrder for Dual<Expr> {
    type Part = Recorded;

    fn part(self) -> Expr {
        self.re
    }

    fn with_part(self, value: Expr) -> Self {
        Self::new(value, self.eps)
    }

    fn is_constant(&self) -> bool {
        self.eps.0.literal() == Some(0.0)
    }

    fn chain(self, slope: Expr) -> Self {
        Self::new(self.re, self.eps.binary(Binary::Chain, slope))
    }

    fn choose(condition: Condition<Recorded>, yes: Self, no: Self) -> Self {
        Self::new(select(condition, yes.re, no.re), select(condition, yes.eps, no.eps))
    }
}

/// What `node` passes back to its operand number `position`. Each rule multiplies the derivative
/// it is given by a partial derivative, so it serves backwards as well as forwards.
fn pull_back(node: Node, position: usize, adjoint: Expr) -> Expr {
    let operand = |id, place| {
        let seed = if place == position { adjoint } else { 0.0.into() };
        Dual::new(Expr::at(id), seed)
    };
    match node {
        Node::Unary(op, a) => rules::unary(op, operand(a, 0)).eps,
        Node::Binary(op, a, b) => rules::binary(op, operand(a, 0), operand(b, 1)).eps,
        Node::Select(condition, yes, no) => {
            let condition = Condition(Expr::at(condition).0);
            Dual::choose(condition, operand(yes, 1), operand(no, 2)).eps
        }
        _ => 0.0.into(),
    }
}

/// A node that depends on a variable.
#[derive(Clone, Copy)]
struct Active {
    node: Node,
    varying: bool,
}

/// The derivative of `root` by each node at which the sweep ends: the variables, and the uniform
/// nodes below a varying root.
fn sweep(active: &[Option<Active>], root: NodeId) -> Vec<(NodeId, Expr)> {
    let Some(top) = active[root.index()] else {
        return Vec::new();
    };
    let mut adjoints = vec![None; root.index() + 1];
    adjoints[root.index()] = Some(Expr::from(1.0));
    let mut ends = Vec::new();
    for id in (0..=root.0).rev().map(NodeId) {
        let (Some(adjoint), Some(here)) = (adjoints[id.index()], active[id.index()]) else {
            continue;
        };
        if here.varying != top.varying || here.node.operands().next().is_none() {
            ends.push((id, adjoint));
            continue;
        }
        for (position, operand) in here.node.operands().enumerate() {
            if active[operand.index()].is_some() {
                let share = pull_back(here.node, position, adjoint);
                let sum = &mut adjoints[operand.index()];
                *sum = Some(sum.map_or(share, |sum| sum + share));
            }
        }
    }
    ends
}

impl ExprGraph {
    /// The derivatives of `output` by each of `variables`, which are inputs or parameters.
    pub(crate) fn gradient(
        &mut self,
        output: NodeId,
        variables: &[NodeId],
    ) -> Result<Vec<NodeId>, Error> {
        let mut column = vec![None; self.len()];
        for (j, variable) in variables.iter().enumerate() {
            column[variable.index()] = Some(j);
        }
        // The side of a choice that is not taken may be NaN, and its zero adjoint must stay zero.
        let is_choice = |(_, node)| {
            matches!(node, Node::Select(..) | Node::Binary(Binary::Min | Binary::Max, ..))
        };
        let has_choices = self.up_to(output).any(is_choice);
        let mut active: Vec<Option<Active>> = Vec::with_capacity(output.index() + 1);
        for (id, node) in self.up_to(output) {
            let node = match node {
                Node::Binary(Binary::Mul, a, b) if has_choices && self.is_varying(a) => {
                    Node::Binary(Binary::Chain, a, b)
                }
                node => node,
            };
            let depends = node.operands().any(|a| active[a.index()].is_some());
            let varying = self.is_varying(id);
            let moves = depends || column[id.index()].is_some();
            active.push(moves.then_some(Active { node, varying }));
        }

        self.regroup = true;
        let gradient = self.record(|| {
            let mut gradient = vec![Expr::from(0.0); variables.len()];
            for (id, adjoint) in sweep(&active, output) {
                if let Some(j) = column[id.index()] {
                    gradient[j] += adjoint;
                    continue;
                }
                // A sweep of its own keeps the uniform part out of the work for each row.
                for (variable, factor) in sweep(&active, id) {
                    if let Some(j) = column[variable.index()] {
                        gradient[j] += factor * adjoint;
                    }
                }
            }
            gradient
        });
        self.regroup = false;
        gradient
    }
}
