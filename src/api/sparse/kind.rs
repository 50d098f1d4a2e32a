//! One kind of residual with all its instances, and its compilation into terms.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::manifold::Retraction;
use super::variables::Variables;
use crate::error::Error;
use crate::expr::{Expr, ExprGraph, Node, NodeId, Program};
use crate::noise::{Loss, LossOption};
use crate::reduce::sparse::Term;

/// The residuals that one call of [`Graph::residuals`](super::Graph::residuals) added.
pub struct ResidualKind {
    /// Its inputs are the values of the blocks, and then the data.
    pub(super) graph: ExprGraph,
    pub(super) outputs: Vec<NodeId>,
    /// The size of each block of an instance.
    pub(super) widths: Vec<usize>,
    /// Each instance's blocks.
    pub(super) blocks: Vec<u32>,
    pub(super) data: Arc<Vec<f64>>,
    pub(super) data_width: usize,
    pub(super) name: Option<String>,
    pub(super) loss: Option<LossOption>,
}

/// What a block is to an instance. Instances whose blocks have the same roles share a program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Fixed,
    /// Free, on the manifold with this number if any.
    Free(Option<u32>),
    /// The same block as at this earlier position.
    Repeated(usize),
}

impl std::fmt::Debug for ResidualKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (name, instances) = (&self.name, self.instances().len());
        f.debug_struct("ResidualKind")
            .field("name", name)
            .field("instances", &instances)
            .finish_non_exhaustive()
    }
}

impl ResidualKind {
    pub(super) fn new(
        graph: ExprGraph,
        outputs: Vec<NodeId>,
        widths: Vec<usize>,
        data_width: usize,
    ) -> Self {
        let (blocks, data) = (Vec::new(), Arc::default());
        Self { graph, outputs, widths, blocks, data, data_width, name: None, loss: None }
    }

    pub(super) fn with_instances(self, blocks: Vec<u32>, data: Vec<f64>) -> Self {
        Self { blocks, data: Arc::new(data), ..self }
    }

    /// What messages call these residuals, in place of `kind 0`, `kind 1` and so on.
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        self.name = Some(name.into());
        self
    }

    /// Limits the pull of outliers. The loss applies to the norm of each instance's residuals, so
    /// an instance is an outlier as a whole, from where that norm passes `scale`.
    pub fn loss(&mut self, loss: Loss, scale: f64) -> &mut Self {
        self.loss = Some(LossOption { loss, scale: Some(scale) });
        self
    }

    pub(super) fn instances(&self) -> std::slice::ChunksExact<'_, u32> {
        self.blocks.chunks_exact(self.widths.len().max(1))
    }

    pub(super) fn terms(&self, variables: &Variables) -> Result<Vec<Term>, Error> {
        let mut terms: Vec<Term> = Vec::new();
        let mut known: FxHashMap<Vec<Role>, usize> = FxHashMap::default();
        let (mut roles, mut previous, mut current) = (Vec::new(), Vec::new(), 0);
        for (row, blocks) in self.instances().enumerate() {
            roles.clear();
            roles.extend(blocks.iter().enumerate().map(|(position, &block)| {
                let place = &variables.places[block as usize];
                match blocks[..position].iter().position(|&earlier| earlier == block) {
                    _ if place.free.is_none() => Role::Fixed,
                    Some(earlier) => Role::Repeated(earlier),
                    None => Role::Free(place.manifold),
                }
            }));
            if roles != previous {
                current = *known.entry(roles.clone()).or_insert(terms.len());
                if current == terms.len() {
                    terms.push(self.compile(&roles, &variables.retractions)?);
                }
                previous.clone_from(&roles);
            }
            let term = &mut terms[current];
            term.rows.push(row as u32);
            for (&block, role) in blocks.iter().zip(&roles) {
                let place = &variables.places[block as usize];
                term.places.push(place.start);
                if let (Role::Free(_), Some(free)) = (role, place.free) {
                    term.variables.push(free);
                }
            }
        }
        Ok(terms)
    }

    /// A term without instances.
    fn compile(&self, roles: &[Role], retractions: &[Arc<Retraction>]) -> Result<Term, Error> {
        let mut graph = ExprGraph::new();
        let mut inputs = 0;
        let mut fresh = |graph: &mut ExprGraph, count: usize| -> Vec<NodeId> {
            inputs += count;
            (inputs - count..inputs).map(|input| graph.add(Node::Input(input as u32))).collect()
        };
        let mut blocks: Vec<Vec<NodeId>> = Vec::new();
        for (role, &width) in roles.iter().zip(&self.widths) {
            let own = fresh(&mut graph, width);
            blocks.push(if let &Role::Repeated(earlier) = role {
                blocks[earlier].clone()
            } else {
                own
            });
        }
        let arguments = [blocks.concat(), fresh(&mut graph, self.data_width)].concat();
        let residuals = graph.inline(&self.graph, &self.outputs, &arguments, &[]);

        let first_derivative = graph.len();

        // Each free block's values, and their derivatives by its step if it is on a manifold.
        let mut free = Vec::new();
        for (role, values) in roles.iter().zip(blocks) {
            if let Role::Free(manifold) = role {
                let retraction = manifold.map(|manifold| &retractions[manifold as usize]);
                free.push((retraction.map(|r| r.tangents(&mut graph, &values)), values));
            }
        }
        let by: Vec<NodeId> = free.iter().flat_map(|(_, values)| values.clone()).collect();
        let mut jacobian = vec![Vec::new(); free.len()];
        let mut outputs = residuals.clone();
        let zero = graph.constant(0.0);
        for &residual in &residuals {
            let gradient = graph.gradient(residual, &by)?;
            let mut rest = gradient.as_slice();
            for ((tangents, values), columns) in free.iter().zip(&mut jacobian) {
                let own;
                (own, rest) = rest.split_at(values.len());
                let row = match tangents {
                    Some(tangents) => graph.record(|| along(own, tangents))?,
                    None => own.to_vec(),
                };
                columns.resize(row.len(), Vec::new());
                for (column, derivative) in columns.iter_mut().zip(row) {
                    column.push((derivative != zero).then(|| {
                        outputs.push(derivative);
                        outputs.len() as u32 - 1
                    }));
                }
            }
        }
        let guarded = graph.guarding_products(&mut outputs, first_derivative, &by);
        Ok(Term {
            residuals: Program::compile(&graph, inputs, &residuals).into(),
            derivatives: Program::compile(&guarded, inputs, &outputs).into(),
            jacobian,
            widths: self.widths.clone(),
            on_manifold: roles.iter().map(|role| matches!(role, Role::Free(Some(_)))).collect(),
            places: Vec::new(),
            variables: Vec::new(),
            rows: Vec::new(),
            data: self.data.clone(),
            data_width: self.data_width,
            loss: None,
        })
    }
}

/// The chain rule: a gradient by a block's values, times their derivatives by its step.
fn along(gradient: &[NodeId], tangents: &[NodeId]) -> Vec<Expr> {
    let dimensions = tangents.len() / gradient.len();
    let share = |n: usize, t: usize| Expr::at(gradient[n]) * Expr::at(tangents[n * dimensions + t]);
    (0..dimensions).map(|t| (0..gradient.len()).map(|n| share(n, t)).sum()).collect()
}
