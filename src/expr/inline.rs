//! Copies of graphs, with changes.

use super::{ExprGraph, Node, NodeId};
use crate::number::{Binary, Unary};

impl ExprGraph {
    /// Copies `outputs` of another graph into this one, with these nodes in place of its inputs
    /// and parameters. What they make trivial is folded.
    pub(crate) fn inline(
        &mut self,
        other: &Self,
        outputs: &[NodeId],
        inputs: &[NodeId],
        parameters: &[NodeId],
    ) -> Vec<NodeId> {
        let mut copies: Vec<NodeId> = Vec::new();
        for (_, node) in outputs.iter().max().into_iter().flat_map(|&last| other.up_to(last)) {
            copies.push(match node {
                Node::Input(input) => inputs[input as usize],
                Node::Parameter(parameter) => parameters[parameter as usize],
                _ => self.add(node.map_operands(|operand| copies[operand.index()])),
            });
        }
        outputs.iter().map(|output| copies[output.index()]).collect()
    }

    /// A copy in which, among the nodes from number `first` on, a product with data is zero if
    /// either factor is, although the other be infinite. Data is what depends on none of
    /// `variables`. That is the right limit for the derivative of `sqrt(a * x)` where x is 0.
    pub(crate) fn guarding_products(
        &self,
        outputs: &mut [NodeId],
        first: usize,
        variables: &[NodeId],
    ) -> Self {
        #[derive(Clone, Copy)]
        struct Copied {
            id: NodeId,
            moves: bool,
            /// Other products are left alone, since they fuse with sums.
            has_poles: bool,
        }
        let (mut graph, mut copies) = (Self::new(), Vec::<Copied>::new());
        for (id, node) in outputs.iter().max().into_iter().flat_map(|&last| self.up_to(last)) {
            let operands = || node.operands().map(|operand| copies[operand.index()]);
            let is_data = operands().any(|operand| !operand.moves && graph.is_varying(operand.id));
            let moves = operands().any(|operand| operand.moves)
                || (matches!(node, Node::Input(_)) && variables.contains(&id));
            let has_poles = operands().any(|operand| operand.has_poles)
                || match node {
                    Node::Unary(op, _) => {
                        !matches!(op, Unary::Neg | Unary::Sin | Unary::Cos | Unary::Floor)
                    }
                    Node::Binary(Binary::Div, _, divisor) => self.is_varying(divisor),
                    Node::Binary(op, ..) => op == Binary::Pow,
                    _ => false,
                };
            let copy = match node.map_operands(|operand| copies[operand.index()].id) {
                Node::Binary(Binary::Mul, a, b) if id.index() >= first && is_data && has_poles => {
                    Node::Binary(Binary::Chain, a, b)
                }
                same => same,
            };
            copies.push(Copied { id: graph.add(copy), moves, has_poles });
        }
        outputs.iter_mut().for_each(|output| *output = copies[output.index()].id);
        graph
    }
}
