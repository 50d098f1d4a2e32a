//! The number that records operations instead of performing them.
//!
//! It must be `Copy` and be made from a bare `f64`, so it cannot hold a reference to its graph.
//! The graph sits in a thread-local for the time of the recording.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};

use super::{ExprGraph, Node, NodeId};
use crate::error::{Error, limits};
use crate::number::{Arithmetic, Binary, Number, Unary};

/// A recorded value: what a [`Model`](crate::Model)'s closure computes with. See [`Number`] for
/// its methods.
///
/// It stands for every row and every parameter value at once, so it cannot be compared or read.
/// Use [`select`](crate::select), `min`, `max` and `abs` in place of `if`.
pub type Expr = Number<Recorded>;

/// The representation of an [`Expr`].
#[derive(Clone, Copy, Debug)]
pub struct Recorded(Value);

#[derive(Clone, Copy, Debug)]
enum Value {
    Constant(f64),
    Node { tape: u64, id: NodeId },
}

/// The result of an operation that could not be recorded. No tape has this number.
const STRAY: Recorded = Recorded(Value::Node { tape: 0, id: NodeId(0) });

struct Tape {
    number: u64,
    graph: ExprGraph,
    fault: Option<Error>,
}

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

/// The payload with which a faulty recording is abandoned.
struct Abandoned;

impl Tape {
    fn resolve(&mut self, value: Recorded) -> Result<NodeId, Error> {
        match value.0 {
            Value::Constant(constant) => Ok(self.graph.constant(constant)),
            Value::Node { tape, id } if tape == self.number => Ok(id),
            Value::Node { .. } => Err(Error::ForeignValue),
        }
    }

    fn wrap(&self, id: NodeId) -> Recorded {
        let tape = self.number;
        Recorded((self.graph.literal(id)).map_or(Value::Node { tape, id }, Value::Constant))
    }

    fn add(&mut self, node: Node) -> Result<Recorded, Error> {
        limits::OPERATIONS.check(self.graph.len())?;
        let id = self.graph.add(node);
        Ok(self.wrap(id))
    }
}

/// Runs `action` on the current tape, if any. A failure ends the recording.
fn on_tape<R>(action: impl FnOnce(&mut Tape) -> Result<R, Error>) -> Option<R> {
    let result = TAPE.with_borrow_mut(|tape| {
        let tape = tape.as_mut()?;
        Some(action(tape).map_err(|fault| _ = tape.fault.get_or_insert(fault)))
    })?;
    if result.is_err() && cfg!(panic = "unwind") {
        // A loop that waits for a recorded value to pass a test would never end. This leaves it
        // without running the panic hook.
        panic::resume_unwind(Box::new(Abandoned));
    }
    result.ok()
}

impl ExprGraph {
    /// Runs `function`, adding its operations on [`Expr`] to this graph, and returns the nodes of
    /// its results.
    pub(crate) fn record(
        &mut self,
        function: impl FnOnce() -> Vec<Expr>,
    ) -> Result<Vec<NodeId>, Error> {
        static TAPES: AtomicU64 = AtomicU64::new(1);
        // The function may build a model of its own, so tapes nest.
        let outer = TAPE.replace(Some(Tape {
            number: TAPES.fetch_add(1, Ordering::Relaxed),
            graph: std::mem::take(self),
            fault: None,
        }));
        let results = panic::catch_unwind(AssertUnwindSafe(function));
        let mut tape = TAPE.replace(outer).expect("nested tapes restore this one");
        let nodes = match (results, tape.fault.take()) {
            (_, Some(fault)) => Err(fault),
            (Ok(results), None) => results.into_iter().map(|r| tape.resolve(r.0)).collect(),
            (Err(payload), None) => panic::resume_unwind(payload),
        };
        *self = tape.graph;
        nodes
    }
}

impl Expr {
    /// Input `index` of the graph being recorded.
    pub(crate) fn input(index: usize) -> Self {
        Self(on_tape(|tape| tape.add(Node::Input(index as u32))).unwrap_or(STRAY))
    }

    /// Parameter `index` of the graph being recorded.
    pub(crate) fn parameter(index: usize) -> Self {
        Self(on_tape(|tape| tape.add(Node::Parameter(index as u32))).unwrap_or(STRAY))
    }

    /// An existing node of the graph being recorded.
    pub(crate) fn at(id: NodeId) -> Self {
        Self(on_tape(|tape| Ok(tape.wrap(id))).unwrap_or(STRAY))
    }
}

impl Arithmetic for Recorded {
    const ORDER: usize = 0;

    fn constant(value: f64) -> Self {
        Self(Value::Constant(value))
    }

    fn value(self) -> f64 {
        let misuse = || on_tape(|_| Err(Error::Branching));
        self.literal().or_else(misuse).unwrap_or(f64::NAN)
    }

    fn literal(self) -> Option<f64> {
        match self.0 {
            Value::Constant(value) => Some(value),
            Value::Node { .. } => None,
        }
    }

    fn unary(self, op: Unary) -> Self {
        if let Some(value) = self.literal() {
            return Self::constant(value.unary(op));
        }
        on_tape(|tape| {
            let node = Node::Unary(op, tape.resolve(self)?);
            tape.add(node)
        })
        .unwrap_or(STRAY)
    }

    fn binary(self, op: Binary, other: Self) -> Self {
        if let (Some(a), Some(b)) = (self.literal(), other.literal()) {
            return Self::constant(a.binary(op, b));
        }
        on_tape(|tape| {
            let node = Node::Binary(op, tape.resolve(self)?, tape.resolve(other)?);
            tape.add(node)
        })
        .unwrap_or(STRAY)
    }

    fn select(self, yes: Self, no: Self) -> Self {
        if let Some(condition) = self.literal() {
            return if condition != 0.0 { yes } else { no };
        }
        on_tape(|tape| {
            let node = Node::Select(tape.resolve(self)?, tape.resolve(yes)?, tape.resolve(no)?);
            tape.add(node)
        })
        .unwrap_or(STRAY)
    }
}
