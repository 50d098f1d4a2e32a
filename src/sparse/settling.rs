//! Tells when a descent is over although its steps do not shrink.
//!
//! Real scenes have points that recede for ever, while S and all else have long converged. But S
//! also stands still at a kink, at the edge of a domain and in a narrow valley, so that alone is
//! not enough.

/// A fall in cost counts as none below this share.
pub(super) const NEGLIGIBLE: f64 = 1e-9;

/// A variable has faded once its column is this share of what it was at the start.
const FADED: f64 = 1e-3;

/// What the gradient says of a point.
#[derive(Default)]
pub(super) struct Slopes {
    /// Whether a variable that has not faded could still lower the cost on its own.
    is_steep: bool,
    has_faded: bool,
    /// The variables that the residuals still pull on, although they have faded.
    pub adrift: Vec<usize>,
}

impl Slopes {
    /// Each free variable comes with its gradient, its column's norm, and that norm at the start.
    pub(super) fn new(cost: f64, free: impl Iterator<Item = (usize, [f64; 3])>) -> Self {
        let mut this = Self::default();
        for (variable, [gradient, norm, initial_norm]) in free {
            let is_pulled = gradient.abs() > norm * (NEGLIGIBLE * cost).sqrt();
            let has_faded = norm < FADED * initial_norm;
            this.has_faded |= has_faded;
            this.is_steep |= is_pulled && !has_faded;
            if is_pulled && has_faded {
                this.adrift.push(variable);
            }
        }
        this
    }
}

/// Judges the costs after each step so far. `slopes` is asked only once they stand still.
pub(super) fn is_settled(costs: &[f64], slopes: impl FnOnce() -> Slopes) -> bool {
    let Some(&[first, _, _, _, _, middle, _, _, _, _, last]) = costs.last_chunk() else {
        return false;
    };
    let is_near = |earlier: f64| (earlier - last).abs() <= NEGLIGIBLE * last;
    if !is_near(first) {
        return false;
    }
    let slopes = slopes();
    let is_converging = middle - last <= (0.1 * (first - middle)).min(1e-11 * last);
    let is_lasting = costs.last_chunk::<100>().is_some_and(|costs| is_near(costs[0]));
    !slopes.is_steep && (slopes.has_faded || is_converging || is_lasting)
}
