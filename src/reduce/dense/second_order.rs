//! A running estimate of A = Σ f ∇²f, the part of the Hessian that JᵀJ leaves out.

use super::model::DenseModel;
use crate::linalg::{Size, dot};

pub(super) struct SecondOrder<Z: Size> {
    size: Z,
    /// The column norms at which the estimate began. Scaled by them, it cannot overflow.
    pub units: Z::Vector<f64>,
    pub matrix: Z::Matrix,
}

impl<Z: Size> SecondOrder<Z> {
    pub(super) fn new(size: Z, norms: &[f64]) -> Self {
        let mut units = size.copied(norms);
        units.iter_mut().filter(|unit| **unit == 0.0).for_each(|unit| *unit = 1.0);
        Self { size, units, matrix: size.zeros() }
    }

    #[inline]
    fn scaled(&self, step: &[f64]) -> Z::Vector<f64> {
        let mut scaled = self.size.copied(step);
        (0..self.size.len()).for_each(|j| scaled[j] *= self.units[j]);
        scaled
    }

    /// δᵀAδ
    #[inline]
    pub(super) fn form(&self, step: &[f64]) -> f64 {
        let (n, step) = (self.size.len(), self.scaled(step));
        (0..n).map(|i| step[i] * dot(&self.matrix[i * n..][..n], &step)).sum()
    }

    /// A symmetric rank-one update, which makes Aδ equal the change in gradient that JᵀJ, averaged
    /// over the step, does not explain. It needs no stored Jacobian.
    pub(super) fn update(&mut self, from: &DenseModel<Z>, to: &DenseModel<Z>, step: &[f64]) {
        let n = self.size.len();
        let (before, mut miss) = (from.product(step), to.product(step));
        let step = self.scaled(step);
        for i in 0..n {
            let unexplained = to.gradient[i] - from.gradient[i] - 0.5 * (before[i] + miss[i]);
            miss[i] = unexplained / self.units[i] - dot(&self.matrix[i * n..][..n], &step);
        }
        /// The update is unbounded as the cosine between the miss and the step goes to zero.
        const LEAST_COSINE: f64 = 1e-6;
        let along = dot(&miss, &step);
        if along.abs() > LEAST_COSINE * dot(&miss, &miss).sqrt() * dot(&step, &step).sqrt() {
            for i in 0..n {
                let factor = miss[i] / along;
                (0..n).for_each(|j| self.matrix[i * n + j] += factor * miss[j]);
            }
        }
    }
}
