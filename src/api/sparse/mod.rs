//! Problems with many parameters, of which each residual touches a few.
//!
//! A [`Graph`] has blocks of parameters and kinds of residual. Each kind is recorded once,
//! differentiated, and run over all its instances with SIMD.
//!
//! ```
//! use residua::sparse::{Graph, Se2};
//!
//! // A robot drives round a unit square and sees where it began.
//! let mut graph = Graph::new();
//! let starts = [[0.0, 0.0, 0.0], [1.2, 0.1, 1.4], [0.9, 1.3, 3.0], [-0.2, 0.8, -1.7]];
//! let poses = starts.map(|start| graph.block_on(Se2, start));
//! graph.fix(poses[0]);
//!
//! let turn = [1.0, 0.0, std::f64::consts::FRAC_PI_2];
//! let motions = (0..4).map(|i| ((poses[i], poses[(i + 1) % 4]), turn));
//! graph.residuals(motions, |(a, b), measured| Se2::between(measured, Se2::between(a, b)));
//!
//! let solution = graph.solve()?;
//! let [x, y, _] = solution.get(poses[2])?;
//! assert!((x - 1.0).hypot(y - 1.0) < 1e-9);
//! # Ok::<(), residua::Error>(())
//! ```
//!
//! Two kinds of curve fit have a sparse structure of their own: [`solve_shared`] for data sets with parameters in
//! common, and [`Setup::x_sigma`](crate::Setup::x_sigma) for errors in x.

mod block;
mod formulation;
mod geometry;
mod graph;
mod kind;
mod limits;
mod manifold;
mod objective;
mod orthogonal;
mod shared;
mod solution;
mod uncertainty;
mod variables;

pub use block::{Block, Blocks, Selection};
pub use geometry::{Angle, Se2, Se3, So3};
pub use graph::Graph;
pub use kind::ResidualKind;
pub use manifold::Manifold;
pub use orthogonal::{Orthogonal, OrthogonalFit};
pub use shared::{SharedFit, solve_shared};
pub use solution::Solution;

pub use crate::reduce::sparse::LinearSolver;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/sparse.md")]
struct Manual;
