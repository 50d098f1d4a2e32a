//! Why the solver stopped, and where.

use std::fmt;

/// Why the solver stopped. A [`Fit`](crate::Fit) has one of the reasons that mean convergence; the
/// others come with [`Error::NotConverged`](super::Error::NotConverged).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Termination {
    /// The problem is linear and was solved in one step.
    Linear,
    /// The next step would change no parameter in its first nine digits.
    SmallStep,
    /// The residuals are orthogonal to the Jacobian's columns.
    SmallGradient,
    /// What is left to gain is below the rounding error of the residuals.
    RoundingLevel,
    /// The minimum is at a kink or where the Jacobian loses rank. S rises on both sides of it.
    Singular,
    /// S fell by less than the share set with `stop_at_decrease`.
    SmallDecrease,
    /// Ten steps on a graph left the first nine digits of S as they were, and its gradient
    /// promises no more. What the data barely determine, such as distant depths, may still drift.
    Settled,
    /// Not converged: no step lowers S, although the point is no minimum.
    Stalled,
    /// Not converged: the residuals' numerical error is too large to tell whether S could fall.
    Imprecise,
    /// Not converged: a parameter has run to where it no longer affects the residuals.
    Plateau {
        /// The parameter's index.
        parameter: usize,
    },
    /// Not converged: S keeps falling, ever more slowly, as parameters run off.
    Runaway,
    /// Not converged: an undamped step led to a point where the residuals are not finite.
    Diverged,
    /// Not converged: the budget of iterations ran out.
    IterationLimit,
    /// Not converged: the budget of time ran out.
    TimeLimit,
    /// Not converged: the callback asked to stop.
    Cancelled,
}

impl Termination {
    /// Whether the solver stopped at a local minimum.
    pub fn is_converged(self) -> bool {
        matches!(
            self,
            Self::Linear
                | Self::SmallStep
                | Self::SmallGradient
                | Self::RoundingLevel
                | Self::Singular
                | Self::SmallDecrease
                | Self::Settled
        )
    }
}

impl fmt::Display for Termination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Linear => "the problem is linear and was solved in one step",
            Self::SmallStep => "the next step would change no parameter by over 1e-9 of itself",
            Self::SmallGradient => "the residuals are orthogonal to the Jacobian to 1e-11",
            Self::RoundingLevel => "what is left to gain is below rounding error",
            Self::Singular => "S rises on both sides of a kink or a singular point",
            Self::SmallDecrease => "S fell by less than the share asked for",
            Self::Settled => {
                "S has settled to nine digits; what the data barely determine may drift on"
            }
            Self::Stalled => "no step lowers S, yet this is no minimum",
            Self::Imprecise => "the computation has lost too much precision to find a minimum",
            Self::Plateau { .. } => "a parameter has run to where it no longer has an effect",
            Self::Runaway => "S keeps falling, ever more slowly, as parameters run off",
            Self::Diverged => "an undamped step led to residuals that are not finite",
            Self::IterationLimit => "the budget of iterations ran out",
            Self::TimeLimit => "the budget of time ran out",
            Self::Cancelled => "the callback cancelled the fit",
        })
    }
}

/// The best point that a fit reached without converging. For the pure Gauss-Newton method, which may
/// go uphill, it is the last.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BestPoint {
    /// The parameters' names.
    pub names: Vec<String>,
    /// The parameters' values.
    pub params: Vec<f64>,
    /// S, the sum of squared residuals, there.
    pub rss: f64,
    /// The steps accepted.
    pub iterations: usize,
    /// The points at which the residuals were evaluated.
    pub evaluations: usize,
    /// Why the solver stopped.
    pub termination: Termination,
    /// If the best fit is a limit that no parameters attain, those that leave on the way to it.
    pub departures: Vec<Departure>,
    /// In such a limit, the standard errors of the parameters that converge. Otherwise all `None`.
    pub std_errors: Vec<Option<f64>>,
}

/// A parameter that has no estimate, since S goes on falling, or stays level, as it leaves.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Departure {
    /// The parameter's index.
    pub parameter: usize,
    /// Where it goes: to either infinity, to 0, or to a value that those that leave with it force.
    pub limit: f64,
}

impl fmt::Display for Departure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.limit {
            f64::INFINITY => f.write_str("goes to infinity"),
            f64::NEG_INFINITY => f.write_str("goes to minus infinity"),
            0.0 => f.write_str("goes to 0"),
            limit => write!(f, "is forced to {limit:.4e}"),
        }
    }
}

impl BestPoint {
    /// Where the parameter with this index goes, if it is one of those that leave.
    pub fn departure(&self, parameter: usize) -> Option<Departure> {
        let found =
            self.departures.binary_search_by_key(&parameter, |departure| departure.parameter);
        found.ok().map(|position| self.departures[position])
    }
}

impl fmt::Display for BestPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 12;
        write!(f, "{}", self.termination)?;
        for (k, departure) in self.departures.iter().take(SHOWN).enumerate() {
            write!(
                f,
                "{} {} {departure}",
                if k == 0 { ":" } else { "," },
                self.names[departure.parameter]
            )?;
        }
        let (iterations, rss) = (self.iterations, self.rss);
        write!(f, ". After {iterations} iterations, S = {rss:.6e}")?;
        for (j, (name, value)) in self.names.iter().zip(&self.params).take(SHOWN).enumerate() {
            write!(f, "{} {name} = {value:.6e}", if j == 0 { " at" } else { "," })?;
            self.std_errors[j].map_or(Ok(()), |error| write!(f, " ± {error:.2e}"))?;
        }
        if self.params.len() > SHOWN {
            f.write_str(", ...")?;
        }
        f.write_str(match self.termination {
            Termination::Stalled => {
                ". Try another start, or bounds that keep the model finite and smooth"
            }
            Termination::Plateau { .. } | Termination::Runaway => {
                ". Try another start; if it goes there again, the data support no finite minimum, so bound or fix a parameter"
            }
            Termination::Imprecise => {
                ". Centre or rescale the model so that its terms do not cancel, or tighten an inner solver"
            }
            Termination::Diverged => ". Use a safeguarded method",
            Termination::IterationLimit => ". Raise the budget, or go on from this point",
            _ => "",
        })
    }
}
