//! What the statistics need to know of the data, apart from the residuals.

#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Observations {
    /// The rows that have weight.
    pub rows: usize,
    pub is_weighted: bool,
    /// Σ ln w
    pub log_weights: f64,
    /// Absent where the residuals are not a model minus y.
    pub response: Option<ResponseMoments>,
}

/// The sum of the weights, y's weighted mean, and its weighted sum of squares about that.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct ResponseMoments {
    pub weight: f64,
    pub mean: f64,
    pub squares: f64,
}

impl Observations {
    /// S for the best constant.
    #[inline]
    pub(crate) fn total(&self) -> Option<f64> {
        self.response.map(|response| response.squares)
    }

    /// The norm of the weighted y, unless that is zero.
    #[inline]
    pub(crate) fn response_norm(&self) -> Option<f64> {
        let ResponseMoments { weight, mean, squares } = self.response?;
        Some((squares + weight * mean * mean).sqrt()).filter(|&norm| norm > 0.0)
    }

    /// Adds more rows of the same response.
    pub(crate) fn merge(&mut self, other: Self) {
        self.rows = self.rows.saturating_add(other.rows);
        self.is_weighted |= other.is_weighted;
        self.log_weights += other.log_weights;
        // Chan's update, which does not cancel.
        if let Some((own, added)) = self.response.as_mut().zip(other.response)
            && added.weight > 0.0
        {
            let (share, shift) =
                (added.weight / (own.weight + added.weight), added.mean - own.mean);
            own.squares += added.squares + shift * shift * own.weight * share;
            own.mean += shift * share;
            own.weight += added.weight;
        }
    }
}
