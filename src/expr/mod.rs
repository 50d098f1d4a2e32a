//! The engine: records a function as a graph, differentiates it, compiles it to a register
//! program, and runs that over blocks of rows with SIMD.

mod analysis;
mod compile;
mod differentiate;
mod execute;
mod graph;
#[cfg(feature = "sparse")]
mod inline;
mod program;
mod record;
#[cfg(test)]
mod tests;

pub(crate) use graph::{ExprGraph, Node, NodeId};
pub(crate) use program::{Program, Uniforms};
pub use record::Expr;
