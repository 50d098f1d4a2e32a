//! What a graph shows of how its parameters enter.

use smallvec::SmallVec;

use super::{ExprGraph, Node, NodeId};
use crate::number::{Binary, Unary};

impl ExprGraph {
    /// Whether `output` is affine in all the parameters marked in `set` together.
    fn is_affine(&self, output: NodeId, set: &[bool], degrees: &mut Vec<u8>) -> bool {
        degrees.clear();
        for (_, node) in self.up_to(output) {
            let of = |id: NodeId| degrees[id.index()];
            let degree = match node {
                Node::Parameter(j) => u8::from(set[j as usize]),
                Node::Unary(Unary::Neg, a) => of(a),
                Node::Binary(Binary::Add | Binary::Sub, a, b) => of(a).max(of(b)),
                Node::Binary(Binary::Mul, a, b) => of(a) + of(b),
                Node::Binary(Binary::Div, a, b) => of(a) + 2 * of(b),
                Node::Select(condition, yes, no) => of(yes).max(of(no)) + 2 * of(condition),
                _ => 2 * node.operands().map(of).sum::<u8>(),
            };
            degrees.push(degree.min(2));
        }
        degrees[output.index()] < 2
    }

    /// For each of the `free` parameters among `count`, whether it is in a set that `output` is
    /// affine in, and to which no other can be added. Of a product a·b, the first is taken.
    pub(crate) fn linear_parameters(
        &self,
        output: NodeId,
        count: usize,
        free: &[usize],
    ) -> SmallVec<[bool; 8]> {
        let mut degrees = Vec::with_capacity(output.index() + 1);
        let mut set = SmallVec::<[bool; 8]>::from_elem(false, count);
        free.iter().for_each(|&j| set[j] = true);
        if !self.is_affine(output, &set, &mut degrees) {
            set.fill(false);
            for &j in free {
                set[j] = true;
                set[j] = self.is_affine(output, &set, &mut degrees);
            }
        }
        free.iter().map(|&j| set[j]).collect()
    }

    /// For each parameter marked in `among`, the marked ones in the smallest term that holds it,
    /// where `output` is read as a sum of terms.
    pub(crate) fn companions(&self, output: NodeId, among: &[bool]) -> Vec<SmallVec<[usize; 8]>> {
        /// A longer list is no help to a search.
        const MOST: usize = 16;

        let mut under: Vec<SmallVec<[usize; 8]>> = Vec::new();
        for (_, node) in self.up_to(output) {
            let mut list: SmallVec<_> =
                node.operands().flat_map(|a| under[a.index()].clone()).collect();
            if let Node::Parameter(j) = node {
                list.extend(among[j as usize].then_some(j as usize));
            }
            list.sort_unstable();
            list.dedup();
            list.truncate(MOST);
            under.push(list);
        }
        let mut companions = vec![SmallVec::<[usize; 8]>::new(); among.len()];
        let mut is_term = vec![false; under.len()];
        is_term[output.index()] = true;
        for (id, node) in self.up_to(output).rev() {
            let list = &under[id.index()];
            match node {
                _ if !is_term[id.index()] => {}
                Node::Binary(Binary::Add | Binary::Sub, ..) => {
                    node.operands().for_each(|a| is_term[a.index()] = true)
                }
                Node::Binary(Binary::Mul, a, b) if under[a.index()].is_empty() => {
                    is_term[b.index()] = true
                }
                _ => list.iter().for_each(|&j| companions[j] = list.clone()),
            }
        }
        companions
    }
}
