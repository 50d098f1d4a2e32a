//! Which of two results is better.

use crate::certify::Verdict;
use crate::minimize::SETTLED;
use crate::noise::NoiseFloor;

/// The 95% point of chi-square with one degree of freedom.
const SIGNIFICANT: f64 = 3.84;

/// What the ranking knows of a result.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standing {
    class: Class,
    is_limit: bool,
    cost: f64,
    noise: NoiseFloor,
}

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Class {
    /// The model has turned into the constant that the response is, which says nothing.
    Collapsed {
        is_minimum: bool,
    },
    /// A limit, or an unfinished descent.
    NoMinimum,
    Minimum,
}

impl Standing {
    pub(super) fn new(
        verdict: &Verdict,
        has_collapsed: bool,
        cost: f64,
        noise: NoiseFloor,
    ) -> Self {
        let class = match verdict.is_minimum() {
            is_minimum if has_collapsed => Class::Collapsed { is_minimum },
            true => Class::Minimum,
            false => Class::NoMinimum,
        };
        Self { class, is_limit: matches!(verdict, Verdict::Limit(_)), cost, noise }
    }

    pub(super) fn is_minimum(self) -> bool {
        self.class == Class::Minimum
    }
}

/// What the holder of first place has in its favour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Claim {
    /// Nothing. If a limit is significantly lower than every minimum, the best fit is at infinity.
    Equal,
    /// The user's start has a minimum, so the result must be one.
    Minimum,
    /// It is that very minimum, which only a significantly lower one replaces.
    Start,
}

#[derive(Clone, Copy)]
pub(super) struct Ranking {
    pub dof: usize,
}

impl Ranking {
    pub(super) fn displaces(self, challenger: Standing, holder: Standing, claim: Claim) -> bool {
        match (challenger.class, holder.class) {
            // A descent that stalls on the way to a limit may get a little below it by fitting noise.
            (Class::NoMinimum, Class::NoMinimum) if challenger.is_limit != holder.is_limit => {
                match holder.is_limit {
                    true => self.is_significantly_lower(challenger, holder),
                    false => !self.is_significantly_lower(holder, challenger),
                }
            }
            (one, other) if one == other && claim == Claim::Start => {
                self.is_significantly_lower(challenger, holder)
            }
            (one, other) if one == other => challenger.cost < (1.0 - SETTLED) * holder.cost,
            (Class::NoMinimum, _) if claim != Claim::Equal => false,
            (Class::NoMinimum, Class::Minimum) => self.is_significantly_lower(challenger, holder),
            (Class::Minimum, Class::NoMinimum) => !self.is_significantly_lower(holder, challenger),
            (Class::Minimum, Class::Collapsed { is_minimum: true }) if claim == Claim::Start => {
                false
            }
            (Class::Collapsed { is_minimum }, Class::NoMinimum) => is_minimum,
            (Class::NoMinimum, Class::Collapsed { is_minimum }) => !is_minimum,
            (one, other) => one > other,
        }
    }

    /// The likelihood-ratio test, with the noise taken from the lower fit. Halving the cost always
    /// counts, unless both fits are exact.
    pub(super) fn is_significantly_lower(self, lower: Standing, higher: Standing) -> bool {
        let is_exact = higher.class != Class::NoMinimum && higher.noise.could_explain(higher.cost);
        !is_exact && self.is_significant(lower.cost, higher.cost)
    }

    pub(super) fn is_significant(self, lower: f64, higher: f64) -> bool {
        higher - lower > lower * (SIGNIFICANT / self.dof as f64).min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANKING: Ranking = Ranking { dof: 100 };
    const CLAIMS: [Claim; 3] = [Claim::Equal, Claim::Minimum, Claim::Start];

    fn of(class: Class, cost: f64) -> Standing {
        Standing { class, is_limit: false, cost, noise: NoiseFloor(1e-15) }
    }

    fn wins(challenger: Standing, holder: Standing) -> [bool; 3] {
        CLAIMS.map(|claim| RANKING.displaces(challenger, holder, claim))
    }

    #[test]
    fn only_a_significantly_lower_minimum_replaces_the_starts_own() {
        let holder = of(Class::Minimum, 100.0);
        assert_eq!(wins(of(Class::Minimum, 97.0), holder), [true, true, false]);
        assert_eq!(wins(of(Class::Minimum, 96.0), holder), [true; 3]);
        assert_eq!(wins(holder, holder), [false; 3]);
        assert!(!RANKING.displaces(
            of(Class::Minimum, 0.0),
            of(Class::Minimum, 1e-29),
            Claim::Start
        ));
    }

    #[test]
    fn a_limit_wins_only_where_the_start_has_no_minimum() {
        let minimum = of(Class::Minimum, 100.0);
        assert_eq!(wins(of(Class::NoMinimum, 1.0), minimum), [true, false, false]);
        assert_eq!(wins(of(Class::NoMinimum, 99.0), minimum), [false; 3]);
    }

    #[test]
    fn a_collapsed_fit_never_displaces_a_regular_minimum() {
        for is_minimum in [true, false] {
            let (collapsed, regular) =
                (of(Class::Collapsed { is_minimum }, 0.0), of(Class::Minimum, 5.0));
            assert_eq!(wins(collapsed, regular), [false; 3]);
            assert!(RANKING.displaces(regular, collapsed, Claim::Equal));
        }
    }

    #[test]
    fn among_equals_the_order_of_arrival_does_not_matter() {
        let classes = [
            Class::Collapsed { is_minimum: false },
            Class::Collapsed { is_minimum: true },
            Class::NoMinimum,
            Class::Minimum,
        ];
        for (one, other) in classes.into_iter().flat_map(|one| classes.map(|other| (one, other))) {
            for cost in [1.0, 99.0, 101.0, 1e4] {
                let (one, other) = (of(one, cost), of(other, 100.0));
                assert_ne!(wins(one, other)[0], wins(other, one)[0], "{one:?} {other:?}");
            }
        }
    }
}
