//! The engine: records a function as a graph, differentiates it, compiles it to a register
//! program, and runs that over blocks of rows with SIMD.

mod analysis;
mod block;
mod compile;
mod differentiate;
mod graph;
#[cfg(feature = "sparse")]
mod inline;
mod program;
mod record;
pub(crate) mod simd;

pub(crate) use block::Block;
pub(crate) use graph::{Graph, Node, NodeId};
pub(crate) use program::{Program, Uniforms};
pub use record::Expr;
