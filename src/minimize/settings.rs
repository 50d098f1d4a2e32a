//! How a descent is to run.

/// How each step is chosen. All methods try the undamped Gauss-Newton step first, so each solves a
/// linear problem in one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Damps the step to fit a trust region. The most reliable.
    #[default]
    LevenbergMarquardt,
    /// Shortens the Gauss-Newton step until S falls.
    GaussNewton,
    /// Takes the textbook's full step, b - (JᵀJ)⁻¹Jᵀf, whether or not S falls. Linear parameters
    /// get no special treatment. For study and comparison: it may diverge.
    PureGaussNewton,
    /// Follows Powell's path from steepest descent to the Gauss-Newton step.
    Dogleg,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub method: Method,
    pub max_iterations: usize,
    /// Stop once a step lowers the cost by less than this share of it.
    pub least_decrease: f64,
    /// Whether only a fair point is wanted, soon: any short step may end the descent, and nothing
    /// is spent on judging where it ended.
    pub is_rough: bool,
    /// Whether to begin with a short step, rather than with the undamped one, and to damp the
    /// linear variables like the others.
    pub is_cautious: bool,
    /// The damping to begin with, for the strategy that sets it directly.
    pub first_damping: f64,
    /// Whether it is enough that the cost settles, while some variables drift on.
    pub may_drift: bool,
    /// Whether the user's callback sees the steps.
    pub is_observed: bool,
    /// A variable that is held where it is.
    pub frozen: Option<usize>,
    /// A cost, if all that matters is whether the descent can get down to it.
    pub target: Option<f64>,
}

impl Default for Settings {
    #[inline]
    fn default() -> Self {
        Self {
            method: Method::default(),
            max_iterations: 2000,
            least_decrease: 0.0,
            is_rough: false,
            is_cautious: false,
            first_damping: 0.0,
            may_drift: false,
            is_observed: false,
            frozen: None,
            target: None,
        }
    }
}

impl Settings {
    /// The variables that are solved for at trial points, of those that are `linear`.
    #[inline]
    pub(crate) fn eliminated(self, linear: &[bool]) -> &[bool] {
        if self.is_cautious || self.method == Method::PureGaussNewton { &[] } else { linear }
    }
}
