//! The result of solving a graph.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::uncertainty::GraphCovariance;
use super::variables::Variables;
use super::{Block, LinearSolver, Selection};
use crate::error::Error;
use crate::statistics::Fit;

/// A [`Fit`] that can also be read by the handles of a [`Graph`](super::Graph).
///
/// Its parameters are the values of all blocks in a row; [`Block::range`] finds a block among them.
/// Standard errors and degrees of freedom cost a few factorisations when first asked for. `Display`
/// asks for neither.
#[derive(Clone, Debug)]
pub struct Solution {
    pub(super) fit: Fit,
    pub(super) graph: u32,
    pub(super) initial_rss: f64,
    pub(super) linear_solver: LinearSolver,
    pub(super) variables: Arc<Variables>,
    /// The variables that are adrift, in order.
    pub(super) adrift: Vec<usize>,
}

impl Deref for Solution {
    type Target = Fit;

    fn deref(&self) -> &Fit {
        &self.fit
    }
}

impl Solution {
    /// A block's estimates.
    pub fn get<const N: usize>(&self, block: Block<N>) -> Result<[f64; N], Error> {
        self.indices(&block)?;
        Ok(std::array::from_fn(|entry| self.params()[block.range().start + entry]))
    }

    /// The joint covariance of one block, or of a tuple, array or slice of them, without any dense
    /// inverse. A block on a manifold has a row for each number of its step.
    ///
    /// Rows and columns are NaN for what is fixed, on a bound or not determined by the data.
    pub fn covariance(&self, blocks: impl Selection) -> Result<DMatrix<f64>, Error> {
        let (blocks, covariance): (_, &dyn Any) =
            (self.indices(&blocks)?, &*self.fit.uncertainty().covariance);
        let covariance: &GraphCovariance =
            covariance.downcast_ref().expect("a graph's fit has a graph's covariance");
        let unit = covariance.covariance(&blocks)?;
        Ok(unit * self.fit.sigma().map_or(f64::NAN, |sigma| sigma * sigma))
    }

    fn indices(&self, blocks: &impl Selection) -> Result<Vec<usize>, Error> {
        let (mut indices, count) = (Vec::new(), self.variables.places.len());
        blocks.each(&mut |key| indices.push(key.within(self.graph, count)));
        indices.into_iter().collect()
    }

    /// S at the start.
    pub fn initial_rss(&self) -> f64 {
        self.initial_rss
    }

    /// How the steps were solved for.
    pub fn linear_solver(&self) -> LinearSolver {
        self.linear_solver
    }

    /// The [indices](Block::index) of the blocks that no residual uses. They keep their starts.
    pub fn unused_blocks(&self) -> Vec<usize> {
        let places = &self.variables.places;
        (0..places.len()).filter(|&block| !places[block].used).collect()
    }

    /// The [indices](Block::index) of the blocks with an entry that the residuals drive on to where
    /// it has no effect, as diverging rays do a point's depth. S and the other blocks have
    /// converged. Such an entry has no standard error.
    pub fn blocks_adrift(&self) -> Vec<usize> {
        let variables = &self.variables;
        let is_adrift = |&block: &usize| {
            variables.of_block(block).flatten().any(|v| self.adrift.binary_search(&v).is_ok())
        };
        (0..variables.places.len()).filter(is_adrift).collect()
    }
}

/// A line with the first few of some blocks, if there are any.
fn list(f: &mut fmt::Formatter<'_>, title: &str, blocks: &[usize]) -> fmt::Result {
    let listed: Vec<String> = blocks.iter().take(10).map(usize::to_string).collect();
    match blocks.len() - listed.len() {
        _ if blocks.is_empty() => Ok(()),
        0 => writeln!(f, "{title}: {}", listed.join(", ")),
        more => writeln!(f, "{title}: {} and {more} more", listed.join(", ")),
    }
}

impl fmt::Display for Solution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let variables = &self.variables;
        let (blocks, free) = (variables.places.len(), variables.count());
        writeln!(f, "Blocks: {blocks}, free parameters: {free}, residuals: {}", self.rows())?;
        list(f, "Blocks that no residual uses, left at their starts", &self.unused_blocks())?;
        list(f, "Blocks adrift, where the residuals barely feel them", &self.blocks_adrift())?;
        writeln!(f, "S went from {:.6e} to {:.6e}", self.initial_rss, self.rss())?;
        let (iterations, evaluations) = (self.iterations(), self.evaluations());
        writeln!(
            f,
            "Linear solver: {:?}, iterations: {iterations}, evaluations: {evaluations}",
            self.linear_solver
        )?;
        write!(f, "Converged: {}", self.termination())
    }
}
