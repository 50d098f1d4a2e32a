//! An expression graph in which equal nodes are shared and trivial operations are folded.

use rustc_hash::FxHashMap;

use crate::number::{Arithmetic, Binary, Unary};

/// A node's place in its graph. Operands come before the nodes that use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(pub(super) u32);

impl NodeId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// The bits of an `f64`.
    Constant(u64),
    /// A value that differs from row to row.
    Input(u32),
    /// A value that all rows share.
    Parameter(u32),
    Unary(Unary, NodeId),
    Binary(Binary, NodeId, NodeId),
    /// Condition, value if it holds, value otherwise.
    Select(NodeId, NodeId, NodeId),
}

impl Node {
    pub(crate) fn operands(self) -> impl Iterator<Item = NodeId> {
        let (operands, count) = match self {
            Self::Constant(_) | Self::Input(_) | Self::Parameter(_) => ([NodeId(0); 3], 0),
            Self::Unary(_, a) => ([a; 3], 1),
            Self::Binary(_, a, b) => ([a, b, b], 2),
            Self::Select(condition, yes, no) => ([condition, yes, no], 3),
        };
        operands.into_iter().take(count)
    }

    pub(super) fn map_operands(self, mut map: impl FnMut(NodeId) -> NodeId) -> Self {
        match self {
            Self::Unary(op, a) => Self::Unary(op, map(a)),
            Self::Binary(op, a, b) => Self::Binary(op, map(a), map(b)),
            Self::Select(condition, yes, no) => Self::Select(map(condition), map(yes), map(no)),
            leaf => leaf,
        }
    }

    /// The node's value in one row, given the values of the nodes before it.
    #[inline]
    pub(crate) fn evaluate(self, values: &[f64], row: &[f64], params: &[f64]) -> f64 {
        match self {
            Self::Constant(bits) => f64::from_bits(bits),
            Self::Input(i) => row[i as usize],
            Self::Parameter(j) => params[j as usize],
            Self::Unary(op, a) => values[a.index()].unary(op),
            Self::Binary(op, a, b) => values[a.index()].binary(op, values[b.index()]),
            Self::Select(condition, yes, no) => {
                values[condition.index()].select(values[yes.index()], values[no.index()])
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ExprGraph {
    nodes: Vec<Node>,
    /// Whether each node depends on an input. The others are *uniform*: one value serves all rows.
    varying: Vec<bool>,
    ids: FxHashMap<Node, NodeId>,
    /// Allows products to be regrouped. Derivatives may be; the user's own arithmetic keeps its
    /// roundings, so that `sqrt(r*r - x*x)` at `x = r` is 0 here as it is in plain Rust.
    pub(super) regroup: bool,
}

impl ExprGraph {
    /// An empty graph with room for a typical model and its derivatives.
    pub(crate) fn new() -> Self {
        const TYPICAL: usize = 56;
        Self {
            nodes: Vec::with_capacity(TYPICAL),
            varying: Vec::with_capacity(TYPICAL),
            ids: FxHashMap::with_capacity_and_hasher(TYPICAL, Default::default()),
            regroup: false,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn node(&self, id: NodeId) -> Node {
        self.nodes[id.index()]
    }

    pub(crate) fn find(&self, node: Node) -> Option<NodeId> {
        self.ids.get(&node).copied()
    }

    pub(crate) fn is_varying(&self, id: NodeId) -> bool {
        self.varying[id.index()]
    }

    /// The nodes up to and including `last`, operands first.
    pub(crate) fn up_to(&self, last: NodeId) -> impl DoubleEndedIterator<Item = (NodeId, Node)> {
        (0..=last.0).map(|i| (NodeId(i), self.nodes[i as usize]))
    }

    pub(super) fn literal(&self, id: NodeId) -> Option<f64> {
        match self.node(id) {
            Node::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub(crate) fn constant(&mut self, value: f64) -> NodeId {
        self.intern(Node::Constant(value.to_bits()))
    }

    /// Adds a node, or finds a simpler or existing one with the same value.
    pub(crate) fn add(&mut self, node: Node) -> NodeId {
        match node {
            Node::Unary(op, a) => self.unary(op, a),
            Node::Binary(op, a, b) => self.binary(op, a, b),
            Node::Select(condition, yes, no) => match self.literal(condition) {
                Some(0.0) => no,
                Some(_) => yes,
                None if yes == no => yes,
                None => self.intern(node),
            },
            leaf => self.intern(leaf),
        }
    }

    fn intern(&mut self, node: Node) -> NodeId {
        *self.ids.entry(node).or_insert_with(|| {
            let varying = node.operands().any(|operand| self.varying[operand.index()]);
            self.varying.push(varying || matches!(node, Node::Input(_)));
            self.nodes.push(node);
            NodeId(self.nodes.len() as u32 - 1)
        })
    }

    fn unary(&mut self, op: Unary, a: NodeId) -> NodeId {
        match (op, self.node(a)) {
            (_, Node::Constant(bits)) => self.constant(f64::from_bits(bits).unary(op)),
            (Unary::Neg, Node::Unary(Unary::Neg, inner)) => inner,
            // As a product, a sign merges with the next uniform factor.
            (Unary::Neg, _) if self.is_varying(a) => {
                let minus_one = self.constant(-1.0);
                self.binary(Binary::Mul, minus_one, a)
            }
            _ => self.intern(Node::Unary(op, a)),
        }
    }

    fn binary(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        use Binary::{Add, Chain, Div, Mul, Sub};
        match (op, self.literal(a), self.literal(b)) {
            (_, Some(x), Some(y)) => self.constant(x.binary(op, y)),
            (Add | Sub, _, Some(0.0)) | (Mul | Chain | Div, _, Some(1.0)) => a,
            (Add, Some(0.0), _) | (Mul | Chain, Some(1.0), _) => b,
            (Mul | Chain, Some(0.0), _) => a,
            (Mul | Chain, _, Some(0.0)) => b,
            (Sub, Some(0.0), _) => self.unary(Unary::Neg, b),
            (Mul | Chain, ..) => self.product(op, a, b),
            (Add | Sub, ..) => self.sum(op, a, b),
            _ => self.intern(Node::Binary(op, a, b)),
        }
    }

    /// Splits a varying node into a uniform factor and the rest, where that is allowed: always for
    /// a sign, which commutes with rounding.
    fn factor(&self, id: NodeId) -> Option<(NodeId, NodeId)> {
        match self.node(id) {
            Node::Binary(Binary::Mul, uniform, rest)
                if !self.is_varying(uniform)
                    && self.is_varying(rest)
                    && (self.regroup || self.literal(uniform) == Some(-1.0)) =>
            {
                Some((uniform, rest))
            }
            _ => None,
        }
    }

    /// A uniform operand first, otherwise the older: one spelling for each commutative pair.
    fn ordered(&self, a: NodeId, b: NodeId) -> (NodeId, NodeId) {
        let key = |id| (self.is_varying(id), id);
        if key(a) <= key(b) { (a, b) } else { (b, a) }
    }

    /// Gathers uniform factors in front, where they cost one multiplication for all rows.
    fn product(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        let (a, b) = self.ordered(a, b);
        if !self.is_varying(a) && self.is_varying(b) {
            let is_sign = self.literal(a) == Some(-1.0);
            return match (self.factor(b), self.node(b)) {
                (Some((uniform, rest)), _) => self.scaled(a, uniform, rest),
                (_, Node::Binary(Binary::Mul, uniform, rest))
                    if is_sign && !self.is_varying(uniform) =>
                {
                    self.scaled(a, uniform, rest)
                }
                _ => self.intern(Node::Binary(Binary::Mul, a, b)),
            };
        }
        for (one, other) in [(a, b), (b, a)] {
            if let Some((uniform, rest)) = self.factor(one) {
                let product = self.binary(op, rest, other);
                return self.binary(Binary::Mul, uniform, product);
            }
        }
        self.intern(Node::Binary(op, a, b))
    }

    /// `(first * second) * rest`
    fn scaled(&mut self, first: NodeId, second: NodeId, rest: NodeId) -> NodeId {
        let uniform = self.binary(Binary::Mul, first, second);
        self.binary(Binary::Mul, uniform, rest)
    }

    fn sum(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        if self.regroup && self.is_varying(a) {
            let one = self.constant(1.0);
            let [(p, x), (q, y)] = [a, b].map(|id| self.factor(id).unwrap_or((one, id)));
            if x == y {
                let uniform = self.binary(op, p, q);
                return self.binary(Binary::Mul, uniform, x);
            }
        }
        let (a, b) = match op {
            Binary::Add => self.ordered(a, b),
            _ => (a, b),
        };
        self.intern(Node::Binary(op, a, b))
    }
}
