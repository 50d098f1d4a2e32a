//! The variance of one weighted residual, which turns (JᵀJ)⁻¹ into a covariance.

use super::{LossGroup, Robust, Stage};

#[derive(Clone, Debug)]
pub(crate) enum Variance {
    /// Estimated as S / dof.
    Residual,
    /// 1: the weights are known to be the true inverse variances.
    Absolute,
    /// Huber's estimate under a loss. Boxed, since a batch keeps many fits.
    Robust(Box<UnderLoss>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct UnderLoss {
    /// The first loss, for the report.
    pub robust: Robust,
    pub influence: Influence,
    /// Whether the sums are those of known noise, rather than of the residuals.
    pub is_known: bool,
}

/// Sums over residuals r, each with the pull ψ = r ρ' that it has under its loss.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Influence {
    count: f64,
    /// Σ r², Σ ψ², Σ ψ' and Σ ψ'².
    pub rss: f64,
    pull: f64,
    slopes: f64,
    slope_squares: f64,
}

impl Influence {
    /// Adds rows of `width` residuals that have these norms.
    pub(crate) fn add(&mut self, loss: Option<Robust>, width: usize, norms: &[f64]) {
        /// Pulls are held for this many rows at a time.
        const CHUNK: usize = 4096;
        for norms in norms.chunks(CHUNK) {
            Self::of_each(loss, width, norms).for_each(|row| self.add_multiple(1.0, row));
        }
    }

    fn of_each(loss: Option<Robust>, width: usize, norms: &[f64]) -> impl Iterator<Item = Self> {
        let count = width as f64;
        let pulls = match loss {
            Some(loss) => loss.influence(norms),
            None => norms.iter().map(|&norm| (norm, 1.0)).collect(),
        };
        norms.iter().zip(pulls).map(move |(&norm, (pull, slope))| {
            // Across the residuals' own direction, the pull grows by the weight ρ'.
            let slopes = slope + (count - 1.0) * if norm > 0.0 { pull / norm } else { 1.0 };
            Self {
                count,
                rss: norm * norm,
                pull: pull * pull,
                slopes,
                slope_squares: slopes * slopes / count,
            }
        })
    }

    /// The sums that these rows would have on average, were their noise standard normal.
    pub(crate) fn expected(groups: &[LossGroup], stage: Stage) -> Self {
        /// The midpoint rule takes this many norms, up to this far above their mode.
        const NODES: u32 = 4000;
        const TAIL: f64 = 8.0;
        let mut total = Self::default();
        for like in groups.chunk_by(|a, b| (a.option, a.width) == (b.option, b.width)) {
            let (LossGroup { option, width, .. }, count) =
                (like[0], like.iter().map(|group| group.count).sum::<usize>());
            let mode = (width as f64).sqrt();
            let node = |k: u32| (f64::from(k) + 0.5) / f64::from(NODES) * (mode + TAIL);
            let norms: Vec<f64> = (0..NODES).map(node).collect();
            // The chi distribution's density, up to a factor.
            let density = |r: f64| {
                ((width as f64 - 1.0) * (r / mode).ln() + 0.5 * (mode - r) * (mode + r)).exp()
            };
            let share = count as f64 / norms.iter().map(|&r| density(r)).sum::<f64>();
            for (&r, row) in norms.iter().zip(Self::of_each(stage.loss(option), width, &norms)) {
                total.add_multiple(share * density(r), row);
            }
        }
        total
    }

    pub(crate) fn add_multiple(&mut self, factor: f64, other: Self) {
        self.count += factor * other.count;
        self.rss += factor * other.rss;
        self.pull += factor * other.pull;
        self.slopes += factor * other.slopes;
        self.slope_squares += factor * other.slope_squares;
    }
}

impl Variance {
    pub(crate) fn loss(&self) -> Option<Robust> {
        match self {
            Self::Robust(under) => Some(under.robust),
            _ => None,
        }
    }

    /// Whether the noise was given, so that intervals are normal rather than Student's.
    pub(crate) fn is_known(&self) -> bool {
        match self {
            Self::Robust(under) => under.is_known,
            _ => matches!(self, Self::Absolute),
        }
    }

    /// `None` where the data leave nothing to estimate it from.
    pub(crate) fn value(&self, rss: f64, rows: usize, rank: usize) -> Option<f64> {
        let dof = if self.is_known() { rows } else { rows.saturating_sub(rank) } as f64;
        match self {
            Self::Absolute => Some(1.0),
            _ if dof == 0.0 => None,
            Self::Residual => Some(rss / dof),
            Self::Robust(under) => {
                let Influence { count, pull, slopes, slope_squares, .. } = under.influence;
                let mean = slopes / count;
                let spread = (slope_squares / count / mean.powi(2) - 1.0).max(0.0);
                // Huber's correction for small samples.
                let k = 1.0 + rank as f64 / rows as f64 * spread;
                (mean > 0.0).then(|| (k / mean).powi(2) * pull / dof)
            }
        }
    }
}
