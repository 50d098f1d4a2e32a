//! Instances of one kind of residual that run the same program.

use std::sync::Arc;

use super::products::Column;
use crate::expr::{Program, Uniforms};
use crate::noise::Robust;

/// A program whose inputs are the values of an instance's blocks and then its data.
pub(crate) struct Compiled {
    pub(super) program: Program,
    pub(super) uniforms: Uniforms,
}

impl From<Program> for Compiled {
    fn from(program: Program) -> Self {
        let mut uniforms = Uniforms::new();
        program.prepare(&[], &mut uniforms);
        Self { program, uniforms }
    }
}

pub(crate) struct Term {
    /// Computes the residuals.
    pub residuals: Compiled,
    /// Computes the residuals, and after them the derivatives that are not always zero.
    pub derivatives: Compiled,
    /// For each free block of an instance, its columns of J.
    pub jacobian: Vec<Vec<Column>>,
    /// How many values each of an instance's blocks has, free or not.
    pub widths: Vec<usize>,
    /// Whether each of those blocks moves on a manifold.
    pub on_manifold: Vec<bool>,
    /// For each instance, where the values of those blocks begin among the parameters.
    pub places: Vec<u32>,
    /// For each instance, the numbers of its free blocks. They are distinct.
    pub variables: Vec<u32>,
    /// For each instance, its row in `data`.
    pub rows: Vec<u32>,
    pub data: Arc<Vec<f64>>,
    pub data_width: usize,
    /// Applies to the norm of an instance's residuals.
    pub loss: Option<Robust>,
}

impl Term {
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The free blocks of an instance.
    #[inline]
    pub(super) fn variables(&self, instance: usize) -> &[u32] {
        &self.variables[instance * self.jacobian.len()..][..self.jacobian.len()]
    }

    /// The pairs of positions among an instance's free blocks.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
        (0..self.jacobian.len()).flat_map(|a| (0..a).map(move |b| (a, b)))
    }
}
