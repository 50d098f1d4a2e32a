//! Robust losses, applied by reweighting rows.

use std::fmt;

use fearless_simd::{Select, Simd, SimdBase, SimdFloat, SimdMask};

use crate::simd::RowBlock;
use crate::simd::{self, Vector, load, splat, vectorized};

/// A function ρ that limits the pull of outliers. The fit minimises Σ C² ρ(z), with z = r² / C².
///
/// The scale C is where a residual starts to count as an outlier. Unless it is given, it is
/// k · MAD / 0.6745 of the final residuals, with k chosen for 95% efficiency on normal errors.
///
/// Under Huber and soft-L1, the pull of a residual fades once it is 1e10 times both C and the
/// median residual. Such a value would otherwise drown the others in rounding error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Loss {
    /// z up to 1, then 2√z - 1. k = 1.345. The usual first choice.
    Huber,
    /// 2(√(1 + z) - 1), a smooth Huber. k = 1.287.
    SoftL1,
    /// ln(1 + z). k = 2.385. The pull of an outlier fades with its size.
    Cauchy,
    /// arctan z. k = 2.571.
    Arctan,
    /// (1 - (1 - z)³) / 3 up to 1, then 1/3. k = 4.685. An outlier has no pull at all.
    Tukey,
}

impl Loss {
    /// The scale, in standard deviations of normal errors, that gives 95% efficiency.
    pub(crate) fn tuning(self) -> f64 {
        match self {
            Self::Huber => 1.345,
            Self::SoftL1 => 1.287,
            Self::Cauchy => 2.385,
            Self::Arctan => 2.571,
            Self::Tukey => 4.685,
        }
    }

    /// Whether the pull of a residual falls again, so that the loss adds minima of its own.
    pub(crate) fn redescends(self) -> bool {
        !matches!(self, Self::Huber | Self::SoftL1)
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Huber => "Huber",
            Self::SoftL1 => "Soft-L1",
            Self::Cauchy => "Cauchy",
            Self::Arctan => "Arctan",
            Self::Tukey => "Tukey",
        })
    }
}

/// A loss at a scale.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Robust {
    pub loss: Loss,
    pub scale: f64,
    /// Beyond this residual, a convex loss grows only as its logarithm. Otherwise one absurd value,
    /// such as an instrument's 9.9e37, would drown the rest of the sum in its rounding error.
    pub reach: f64,
}

/// A loss at eight residuals r.
pub(crate) struct Terms<S: Simd> {
    /// C² ρ(z)
    pub cost: Vector<S>,
    /// ρ'(z). With this weight a row has the right gradient, and a model that lies above the loss.
    pub weight: Vector<S>,
    /// dψ/dr for ψ = r ρ'(z)
    pub slope: Vector<S>,
}

impl Robust {
    pub(crate) fn new(loss: Loss, scale: f64) -> Self {
        Self { loss, scale, reach: f64::MAX }
    }

    /// NaN gives a NaN cost.
    #[inline(always)]
    pub(crate) fn terms<S: Simd>(self, residual: Vector<S>) -> Terms<S> {
        let (zero, one) = (splat(residual.simd, 0.0), splat(residual.simd, 1.0));
        let excess = residual.abs().simd_gt(self.reach);
        let is_absurd = !self.loss.redescends() && excess.any_true();
        let size = if is_absurd {
            excess.select(splat(residual.simd, self.reach), residual.abs())
        } else {
            residual.abs()
        } * self.scale.recip();
        let z = size * size;
        let outside = size.simd_gt(1.0);
        let (rho, weight, slope) = match self.loss {
            Loss::Huber => (
                outside.select(size + size - 1.0, z),
                outside.select(size, one).recip(),
                outside.select(zero, one),
            ),
            Loss::SoftL1 => {
                let root = (z + 1.0).sqrt();
                let weight = root.recip();
                ((z + z) / (root + 1.0), weight, weight * weight * weight)
            }
            Loss::Cauchy => {
                let sum = z + 1.0;
                let weight = sum.recip();
                let rho = (z - (sum - 1.0)).mul_add(weight, simd::ln(sum));
                (rho, weight, (one - z) * weight * weight)
            }
            Loss::Arctan => {
                let weight = z.mul_add(z, 1.0).recip();
                (simd::atan(z), weight, weight * (weight * 4.0 - 3.0))
            }
            Loss::Tukey => {
                let z = outside.select(one, z);
                let rho = z * z.mul_add(z.mul_add(1.0 / 3.0, -1.0), 1.0);
                (rho, (one - z) * (one - z), (one - z) * (one - z * 5.0))
            }
        };
        let cost = rho * self.scale * self.scale;
        if is_absurd {
            let ratio = excess.select(residual.abs() / self.reach, one);
            let cost = cost + simd::ln(ratio) * (2.0 * self.scale * self.reach);
            return Terms { cost, weight: weight / ratio / ratio, slope };
        }
        Terms { cost, weight, slope }
    }

    /// Returns the loss of the residuals in the last of the first `width` columns of a block, and
    /// multiplies the weights in the next column by ρ'. Unless `weighted`, these were 1.
    pub(crate) fn reweight(self, block: &mut RowBlock, width: usize, weighted: bool) -> f64 {
        block.pad(width - 1, 0.0);
        let lanes = block.lanes();
        let (residuals, weights) = block.all_lanes()[(width - 1) * lanes..].split_at_mut(lanes);
        vectorized!(simd => {
            let mut cost = splat(simd, 0.0);
            for (residual, weight) in residuals.iter().zip(weights) {
                let given = if weighted { load(simd, weight) } else { splat(simd, 1.0) };
                let residual = load(simd, residual);
                let terms = self.terms(if weighted { residual * given.sqrt() } else { residual });
                cost += terms.cost;
                *weight = *(given * terms.weight);
            }
            cost.reduce_sum()
        })
    }

    /// ψ(r) = r ρ'(z) and its derivative, for each residual.
    pub(crate) fn influence(self, residuals: &[f64]) -> Vec<(f64, f64)> {
        let mut pairs = Vec::with_capacity(residuals.len());
        vectorized!(simd => for chunk in residuals.chunks(simd::LANES) {
            let mut lane = [0.0; simd::LANES];
            lane[..chunk.len()].copy_from_slice(chunk);
            let Terms { weight, slope, .. } = self.terms(load(simd, &lane));
            let psi = weight * load(simd, &lane);
            pairs.extend(psi.iter().copied().zip(*slope).take(chunk.len()));
        });
        pairs
    }
}
