//! The QR factorisation of a block arrow matrix, on columns scaled to unit norm.
//!
//! Each set's own columns are factorised with the shared ones and the residuals carried along. What
//! they leave of those, stacked over all sets, is a small dense problem in the shared variables.

use std::ops::Range;

use super::{Layout, SharedModel};
use crate::linalg::{PivotedQr, dot, norm, subtract_multiple};
use crate::reduce::System;

#[derive(Debug, Default)]
pub(crate) struct ArrowQr {
    sets: Vec<PivotedQr>,
    shared: PivotedQr,
    /// Zero for a column that is held or zero.
    inverse_norms: Vec<f64>,
}

impl ArrowQr {
    pub(crate) fn factorize(
        &mut self,
        layout: &Layout,
        model: &SharedModel,
        system: System,
        resolution: f64,
    ) {
        let inverse = |(norm, &held): (&f64, &bool)| {
            if held || !norm.is_normal() { 0.0 } else { norm.recip() }
        };
        self.inverse_norms = model.norms.iter().zip(system.held).map(inverse).collect();
        let is_damped = system.damping > 0.0;
        let damping = |variable: usize| system.damping_root(variable, self.inverse_norms[variable]);

        self.sets.resize_with(layout.sets.len(), PivotedQr::default);
        let mut heights = 0;
        for ((set, triangle), factor) in
            layout.sets.iter().zip(&model.triangles).zip(&mut self.sets)
        {
            let (count, own) = (set.columns.len(), set.variables.len());
            let rows = (count + if is_damped { own } else { 0 }).max(1);
            let work = factor.prepare(rows, own, layout.shared + 1);
            let scaled =
                set.pairs().map(|(column, variable)| (column, self.inverse_norms[variable]));
            for ((column, scale), entries) in
                scaled.chain([(count, 1.0)]).zip(work.chunks_exact_mut(rows))
            {
                (0..count).for_each(|i| entries[i] = triangle.entry(i, column) * scale);
            }
            for (k, variable) in set.variables.clone().enumerate().filter(|_| is_damped) {
                work[k * rows + count + k] = damping(variable);
            }
            factor.factorize(resolution);
            heights += rows;
        }

        let rows = heights + layout.shared;
        let work = self.shared.prepare(rows, layout.shared, 1);
        for (k, column) in work.chunks_exact_mut(rows).enumerate() {
            let remainders = self.sets.iter().flat_map(|factor| factor.remainder(k));
            column.iter_mut().zip(remainders).for_each(|(entry, &remainder)| *entry = remainder);
            if k < layout.shared {
                column[heights + k] = damping(k);
            }
        }
        self.shared.factorize(resolution);
    }

    pub(crate) fn rank_at(&self, resolution: f64) -> usize {
        self.sets.iter().chain([&self.shared]).map(|factor| factor.rank_at(resolution)).sum()
    }

    /// Writes the step, and returns its Newton decrement.
    pub(super) fn solve(&self, layout: &Layout, step: &mut [f64]) -> f64 {
        let last = |factor: &PivotedQr, i: usize| factor.carried(i).last().copied().unwrap_or(0.0);
        let factors = self.sets.iter().chain([&self.shared]);
        let projections: Vec<f64> =
            factors.flat_map(|factor| (0..factor.rank()).map(move |i| -last(factor, i))).collect();
        self.back_substitute(layout, &projections, step);
        dot(&projections, &projections)
    }

    /// Replaces v by M⁻¹v, for the matrix M = RᵀR that was factorised.
    pub(super) fn solve_normal(&self, layout: &Layout, v: &mut [f64]) {
        v.iter_mut().zip(&self.inverse_norms).for_each(|(v, scale)| *v *= scale);
        let (shared, own) = v.split_at_mut(layout.shared);
        let (w, _) = self.forward_substitute(layout, 0..layout.sets.len(), shared, own);
        self.back_substitute(layout, &w, v);
    }

    /// Solves Rᵀw = v, where v has the entries `shared`, and `own` for these sets alone. Returns w,
    /// and the norm of what is left of v, which is zero if v lies in the row space.
    pub(crate) fn forward_substitute(
        &self,
        layout: &Layout,
        sets: Range<usize>,
        shared: &mut [f64],
        mut own: &[f64],
    ) -> (Vec<f64>, f64) {
        let (mut w, mut outside) = (Vec::new(), 0.0);
        let mut substitute = |factor: &PivotedQr, v: &[f64], w: &mut Vec<f64>| {
            let start = w.len();
            w.resize(start + v.len(), 0.0);
            factor.forward_substitute(v, &mut w[start..]);
            outside = norm(&[outside, norm(&w[start + factor.rank()..])]);
            w.truncate(start + factor.rank());
        };
        for (set, factor) in layout.sets[sets.clone()].iter().zip(&self.sets[sets]) {
            let (v, start) = (own.split_off(..set.variables.len()).unwrap_or_default(), w.len());
            substitute(factor, v, &mut w);
            (0..factor.rank())
                .for_each(|i| subtract_multiple(shared, w[start + i], factor.carried(i)));
        }
        substitute(&self.shared, shared, &mut w);
        (w, outside)
    }

    /// Solves R x = w, and writes x in the variables' own units.
    fn back_substitute(&self, layout: &Layout, mut w: &[f64], x: &mut [f64]) {
        let (shared, own) = x.split_at_mut(layout.shared);
        self.shared.back_substitute(|i| w[w.len() - self.shared.rank() + i], shared);
        for (set, factor) in layout.sets.iter().zip(&self.sets) {
            let rhs = w.split_off(..factor.rank()).unwrap_or_default();
            let own =
                &mut own[set.variables.start - layout.shared..set.variables.end - layout.shared];
            factor.back_substitute(|i| rhs[i] - dot(shared, factor.carried(i)), own);
        }
        x.iter_mut().zip(&self.inverse_norms).for_each(|(x, scale)| *x *= scale);
    }
}
