//! Sizes past which a graph is refused at once.

use crate::error::limits::Limit;

/// Places are counted in 32 bits, which halves the memory that the structure takes.
pub(super) const PARAMETERS: Limit = Limit { what: "parameters in a graph", most: 200_000_000 };
pub(super) const RESIDUALS: Limit = Limit { what: "residuals in a graph", most: 500_000_000 };

/// Each instance adds the square of this count to the normal equations.
pub(super) const WIDTH: Limit =
    Limit { what: "parameters in the blocks of one residual", most: 2_000 };

/// Each one is compiled. What differs from block to block belongs in the block's values.
pub(super) const MANIFOLDS: Limit = Limit { what: "different manifolds in a graph", most: 10_000 };
