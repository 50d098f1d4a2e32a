//! Composition of graphs.

use super::{Graph, Node, NodeId};

impl Graph {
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
}
