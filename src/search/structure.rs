//! Draws parameters from the way in which they enter a recorded model.
//!
//! The graph is walked from the result down, carrying the size that each node ought to have: that
//! of y at the top, about 1 inside `exp`, that of the other term in a sum. A parameter takes the
//! value that makes it so on the data. A rate thus comes out as 1/x and a location as some row's x,
//! in any units, with no list of known models.

use std::f64::consts::{PI, TAU};

use fastrand::Rng;

use super::ranges::decades;
use super::{Guide, Sample};
use crate::expr::{ExprGraph, Node, NodeId};
use crate::linalg::Short;
use crate::number::{Arithmetic, Binary, Unary};

/// Nodes are evaluated in this many rows: both ends of the data, and some at random.
const PROBES: usize = 4;
/// Below this depth parameters get no guidance, which keeps the recursion off the end of the stack.
const DEEPEST: usize = 400;

/// A node's values in the probe rows. NaN where it has a linear parameter, which has no value yet.
type Values = [f64; PROBES];

/// What a node ought to be like.
#[derive(Clone, Copy)]
enum Want {
    Any,
    /// This magnitude, with either sign.
    Size(f64),
    /// This very value.
    Value(f64),
    /// The argument of a function that changes over a distance of 1, around `level`.
    Argument {
        size: f64,
        level: f64,
    },
    /// An angle that turns this far across the data.
    Angle(f64),
}

impl Want {
    fn size(self) -> Option<f64> {
        match self {
            Self::Any => None,
            Self::Size(size) | Self::Argument { size, .. } | Self::Angle(size) => Some(size),
            Self::Value(value) => Some(value.abs()),
        }
    }

    /// The same kind of want for `map` of the value.
    fn map(self, map: impl Fn(f64) -> f64) -> Self {
        let want = match self {
            Self::Any => self,
            Self::Size(size) => Self::Size(map(size).abs()),
            Self::Value(value) => Self::Value(map(value)),
            Self::Argument { size, level } => {
                Self::Argument { size: map(size).abs(), level: map(level) }
            }
            Self::Angle(size) => Self::Angle(map(size).abs()),
        };
        if want.size().is_some_and(f64::is_finite) { want } else { Self::Any }
    }
}

pub(crate) struct Structure<'a> {
    graph: &'a ExprGraph,
    output: NodeId,
    sample: &'a Sample,
    /// For each parameter, whether the search draws it.
    searched: Vec<bool>,
    companions: Vec<Short<usize>>,
    /// The first and last rows along the first predictor.
    ends: [usize; 2],
    /// The tenth of the rows whose y is furthest from the median, where peaks are.
    striking: Vec<usize>,
    /// The data's span over twice their usual spacing.
    nyquist: f64,
    angles: Vec<NodeId>,
    // The state of one draw.
    rows: [usize; PROBES],
    open: Vec<bool>,
    values: Vec<Option<Values>>,
}

impl<'a> Structure<'a> {
    pub(crate) fn new(
        graph: &'a ExprGraph,
        output: NodeId,
        sample: &'a Sample,
        searched: Vec<bool>,
    ) -> Self {
        let y = &sample.response;
        let mut rows: Vec<usize> = (0..y.len()).collect();
        let (mut ends, mut nyquist) = ([0, y.len() - 1], 1.0f64);
        for x in sample.predictors.iter().rev() {
            rows.sort_by(|&a, &b| x[a].total_cmp(&x[b]));
            ends = [rows[0], rows[y.len() - 1]];
            let mut gaps: Vec<f64> = rows
                .windows(2)
                .map(|pair| x[pair[1]] - x[pair[0]])
                .filter(|&gap| gap > 0.0)
                .collect();
            gaps.sort_by(f64::total_cmp);
            if let Some(gap) = gaps.get(gaps.len() / 2) {
                nyquist = nyquist.max(0.5 * sample.thinning * (x[ends[1]] - x[ends[0]]) / gap);
            }
        }
        rows.sort_by(|&a, &b| y[a].total_cmp(&y[b]));
        let median = y[rows[y.len() / 2]];
        rows.sort_by(|&a, &b| (y[b] - median).abs().total_cmp(&(y[a] - median).abs()));
        rows.truncate(y.len().div_ceil(10));

        let mut structure = Self {
            graph,
            output,
            sample,
            companions: graph.companions(output, &searched),
            searched,
            ends,
            striking: rows,
            nyquist,
            angles: Vec::new(),
            rows: [0; PROBES],
            open: Vec::new(),
            values: Vec::new(),
        };
        structure.begin(&vec![f64::NAN; structure.searched.len()]);
        let angle = |(_, node)| match node {
            Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan, angle) => Some(angle),
            _ => None,
        };
        let is_searched =
            |&angle: &NodeId| graph.is_varying(angle) && structure.open[angle.index()];
        structure.angles = graph.up_to(output).filter_map(angle).filter(is_searched).collect();
        structure
    }

    /// Marks the nodes that have a parameter still to be drawn.
    fn begin(&mut self, params: &[f64]) {
        self.open.clear();
        for (_, node) in self.graph.up_to(self.output) {
            self.open.push(match node {
                Node::Parameter(j) => self.searched[j as usize] && params[j as usize].is_nan(),
                _ => node.operands().any(|operand| self.open[operand.index()]),
            });
        }
        self.values.clear();
        self.values.resize(self.open.len(), None);
    }

    fn random_row(&self, rng: &mut Rng) -> usize {
        if rng.u8(..3) == 0 {
            // The more striking, the likelier.
            let count = rng.usize(1..=self.striking.len());
            return self.striking[rng.usize(..count)];
        }
        rng.usize(..self.sample.response.len())
    }

    fn is_open(&self, id: NodeId) -> bool {
        self.open[id.index()] && self.values[id.index()].is_none()
    }
}

/// One draw in progress.
struct Walk<'a, 'b> {
    structure: &'b mut Structure<'a>,
    rng: &'b mut Rng,
    params: &'b mut [f64],
    depth: usize,
}

fn extent(values: Values) -> (f64, f64) {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.fold((f64::NAN, f64::NAN), |(low, high), value| (low.min(value), high.max(value)))
}

impl Walk<'_, '_> {
    fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    fn signed(&mut self, size: f64) -> f64 {
        if self.chance(0.65) { size } else { -size }
    }

    /// The value in a random row, or halfway to a neighbour's.
    fn somewhere(&mut self, values: Values) -> f64 {
        let (low, high) = extent(values);
        let gap = (high - low) / self.structure.sample.response.len() as f64;
        values[self.rng.usize(2..PROBES)] + gap * (self.rng.f64() - 0.5)
    }

    /// A typical magnitude: the spread across the data, or the size in some row.
    fn typical(&mut self, values: Values, want: Want) -> f64 {
        let (low, high) = extent(values);
        let (spread, one) = (high - low, values[self.rng.usize(1..PROBES)].abs());
        let by_spread = matches!(want, Want::Angle(_)) || !one.is_normal() || self.chance(0.6);
        if by_spread && spread > 0.0 { spread } else { one }
    }

    /// Mostly of order 1, but up to what makes a feature one row wide, even when squared.
    fn argument(&mut self, level: f64) -> Want {
        let widest = 2.0 * (2.0 * self.structure.nyquist).log10().min(3.5);
        let (low, high) = if self.chance(0.65) { (-0.7, 1.4) } else { (-2.0, widest.max(2.0)) };
        Want::Argument { size: decades(self.rng, low, high), level }
    }

    fn angle(&mut self) -> Want {
        let most = self.structure.nyquist;
        let cycles = if self.chance(0.6) {
            most.min(500.0) * self.rng.f64()
        } else {
            decades(self.rng, -0.7, most.log10())
        };
        Want::Angle(TAU * cycles)
    }

    /// Draws the parameters under a node, and returns its values.
    fn visit(&mut self, id: NodeId, want: Want) -> Values {
        if let Some(values) = self.structure.values[id.index()] {
            return values;
        }
        if self.depth == DEEPEST {
            return [f64::NAN; PROBES];
        }
        self.depth += 1;
        let node = self.structure.graph.node(id);
        if self.structure.is_open(id) {
            self.guide_operands(node, want);
        }
        let values = match node {
            Node::Input(i) => {
                self.structure.rows.map(|row| self.structure.sample.predictors[i as usize][row])
            }
            Node::Unary(op, a) => self.visit(a, Want::Any).map(|x| x.unary(op)),
            Node::Binary(op, a, b) => {
                let (a, b) = (self.visit(a, Want::Any), self.visit(b, Want::Any));
                std::array::from_fn(|k| a[k].binary(op, b[k]))
            }
            Node::Select(condition, yes, no) => {
                let [condition, yes, no] = [condition, yes, no].map(|id| self.visit(id, Want::Any));
                std::array::from_fn(|k| condition[k].select(yes[k], no[k]))
            }
            Node::Constant(_) | Node::Parameter(_) => {
                [node.evaluate(&[], &[], self.params); PROBES]
            }
        };
        self.depth -= 1;
        self.structure.values[id.index()] = Some(values);
        values
    }

    fn guide_operands(&mut self, node: Node, want: Want) {
        match node {
            Node::Parameter(j) => {
                self.params[j as usize] = match want {
                    Want::Value(value) => value,
                    _ => {
                        let size = want.size().unwrap_or_else(|| decades(self.rng, -2.0, 2.0));
                        self.signed(size)
                    }
                };
            }
            Node::Unary(op, a) => {
                let want = self.through_function(op, a, want);
                self.visit(a, want);
            }
            Node::Binary(Binary::Mul, a, b) if a == b => {
                _ = self.visit(a, want.map(|x| x.abs().sqrt()))
            }
            Node::Binary(op @ (Binary::Mul | Binary::Div), a, b) => self.product(op, a, b, want),
            Node::Binary(Binary::Pow, base, exponent) => self.power(base, exponent, want),
            Node::Binary(op, a, b) => self.sum(op, a, b, want),
            Node::Select(condition, yes, no) => {
                self.visit(condition, Want::Any);
                [yes, no].into_iter().for_each(|branch| _ = self.visit(branch, want));
            }
            Node::Constant(_) | Node::Input(_) => {}
        }
    }

    fn through_function(&mut self, op: Unary, argument: NodeId, want: Want) -> Want {
        let is_varying = self.structure.graph.is_varying(argument);
        let log_size = want.size().map(f64::ln).filter(|level| level.is_finite());
        match (op, log_size) {
            (Unary::Neg, _) => want.map(|x| -x),
            (Unary::Abs, _) => want,
            (Unary::Sqrt, _) => want.map(|x| x * x),
            (Unary::Cbrt, _) => want.map(|x| x * x * x),
            (Unary::Exp, Some(level)) if !is_varying => Want::Value(level),
            (Unary::Exp, Some(level)) => self.argument(level),
            (Unary::Ln | Unary::Log2 | Unary::Log10, _) if !is_varying => match (want, op) {
                (Want::Value(value), Unary::Ln) => Want::Value(value.exp()),
                (Want::Value(value), Unary::Log2) => Want::Value(value.exp2()),
                (Want::Value(value), _) => Want::Value(10f64.powf(value)),
                _ => Want::Any,
            },
            (Unary::Sin | Unary::Cos | Unary::Tan, _) if is_varying => self.angle(),
            _ if is_varying => self.argument(0.0),
            _ => Want::Size(3.0 * self.rng.f64()),
        }
    }

    /// The operand that sets the scale, and the one that adapts to it.
    fn order(&mut self, a: NodeId, b: NodeId) -> (NodeId, NodeId) {
        let rank = |id| (self.structure.is_open(id), !self.structure.graph.is_varying(id));
        let (first, second) = (rank(a), rank(b));
        if first < second || (first == second && self.rng.bool()) { (a, b) } else { (b, a) }
    }

    fn product(&mut self, op: Binary, a: NodeId, b: NodeId, want: Want) {
        let (first, second) = self.order(a, b);
        let values = self.visit(first, Want::Any);
        let is_varying = self.structure.graph.is_varying(first);
        let known = if is_varying { self.typical(values, want) } else { values[0] };
        let want = match want {
            Want::Any if is_varying && !self.structure.graph.is_varying(second) => {
                Want::Size(decades(self.rng, -1.5, 1.5))
            }
            want => want,
        };
        let want = want.map(|result| match op {
            Binary::Mul => result / known,
            _ if second == a => result * known,
            _ => known / result,
        });
        self.visit(second, want);
    }

    fn power(&mut self, base: NodeId, exponent: NodeId, want: Want) {
        if self.structure.graph.is_varying(exponent) && self.structure.is_open(base) {
            let values = self.visit(exponent, Want::Size(3.0));
            let rate = decades(self.rng, -1.0, 1.3) / self.typical(values, want);
            let rate = self.signed(rate);
            self.visit(base, Want::Value(1.0).map(|_| rate.exp()));
            return;
        }
        let wanted = if self.structure.graph.is_varying(exponent) {
            self.argument(0.0)
        } else if self.structure.graph.is_varying(base) {
            Want::Size(decades(self.rng, -0.9, 0.9))
        } else {
            // A parameter on a logarithmic scale, as in 10^p.
            let [base, ..] = if self.structure.is_open(base) {
                [f64::NAN; PROBES]
            } else {
                self.visit(base, Want::Any)
            };
            want.size()
                .map_or(Want::Any, |size| Want::Value(size).map(|size| size.ln() / base.ln()))
        };
        let wanted =
            if wanted.size().is_none() { Want::Size(decades(self.rng, -0.9, 0.9)) } else { wanted };
        let [power, ..] = self.visit(exponent, wanted);
        let want = want.map(|x| x.abs().powf(power.recip()));
        let is_varying = self.structure.graph.is_varying(base);
        self.visit(base, if is_varying { want } else { want.size().map_or(want, Want::Value) });
    }

    /// Sums, and whatever else puts two quantities of the same kind side by side.
    fn sum(&mut self, op: Binary, a: NodeId, b: NodeId, want: Want) {
        let (first, second) = self.order(a, b);
        let values = self.visit(first, want);
        if !self.structure.is_open(second) {
            return;
        }
        let (low, high) = extent(values);
        let is_offset =
            self.structure.graph.is_varying(first) && !self.structure.graph.is_varying(second);
        // The second operand that makes the result `level` where the first is `at`.
        let solve = |at: f64, level: f64| match op {
            Binary::Add => level - at,
            Binary::Sub if second == a => level + at,
            Binary::Sub => at - level,
            _ => at,
        };
        let like_first = values[self.rng.usize(..PROBES)].abs() * decades(self.rng, -1.5, 1.5);
        let next = match (want, self.rng.f64()) {
            (Want::Angle(_), _) if is_offset => Want::Value(PI * (2.0 * self.rng.f64() - 1.0)),
            (Want::Value(value), ..0.7) if !is_offset => Want::Value(solve(values[0], value)),
            (_, ..0.55) if is_offset => {
                let level = if let Want::Argument { level, .. } = want { level } else { 0.0 };
                Want::Value(solve(self.somewhere(values), level))
            }
            // Just outside the data, as a threshold or a pole is.
            (_, ..0.8) if is_offset => {
                let margin = (high - low) * decades(self.rng, -3.0, 1.0);
                Want::Value(solve(if self.chance(0.7) { low - margin } else { high + margin }, 0.0))
            }
            (Want::Angle(_), _) => want,
            (Want::Argument { .. }, ..0.6) => want,
            (Want::Size(_), 0.75..) => want,
            _ if like_first.is_normal() => Want::Size(like_first),
            _ => want,
        };
        self.visit(second, if next.size().is_some_and(f64::is_finite) { next } else { want });
    }
}

impl Guide for Structure<'_> {
    fn draw(&mut self, rng: &mut Rng, params: &mut [f64]) {
        self.begin(params);
        self.rows = [self.ends[0], self.ends[1], self.random_row(rng), self.random_row(rng)];
        let size = self.sample.response[self.rows[2]].abs();
        let want = if size > 0.0 { Want::Size(size) } else { Want::Any };
        let output = self.output;
        Walk { structure: self, rng, params, depth: 0 }.visit(output, want);
    }

    fn companions(&self, parameter: usize) -> &[usize] {
        &self.companions[parameter]
    }

    fn frequencies(&self) -> f64 {
        if self.angles.is_empty() { 0.0 } else { self.nyquist }
    }

    fn turns(&mut self, params: &[f64]) -> f64 {
        self.begin(params);
        self.rows = [self.ends[0], self.ends[1], 0, 0];
        let angles = self.angles.clone();
        let (rng, params) = (&mut Rng::with_seed(0), &mut params.to_vec());
        let mut walk = Walk { structure: self, rng, params, depth: 0 };
        let turn = |angle| {
            let [first, last, ..] = walk.visit(angle, Want::Any);
            (last - first).abs() / TAU
        };
        angles.into_iter().map(turn).sum()
    }
}
