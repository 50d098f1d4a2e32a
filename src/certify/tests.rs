//! The judge alone, after one descent: no retry, and no search.

use super::Verdict;
use crate::driver::Formulation;
use crate::error::Termination;
use crate::minimize::{Budget, Settings};
use crate::noise::Stage;
use crate::{Dual, Problem};

fn judge<const N: usize, const R: usize>(
    start: [f64; N],
    residuals: fn([Dual<N>; N]) -> [Dual<N>; R],
) -> (Verdict, f64) {
    let setup = Problem::new(residuals).start(start);
    let (mut fit, budget) =
        (setup.options.formulate(&setup.kind).unwrap(), &mut Budget::new(None, None));
    let end = fit.descend(&start, Stage::default(), Settings::default(), budget).unwrap().unwrap();
    (end.verdict, end.cost)
}

#[track_caller]
fn assert_minimum((verdict, cost): (Verdict, f64), least: f64) {
    assert!(
        matches!(verdict, Verdict::Minimum(_)) && (cost - least).abs() < 1e-9,
        "{verdict:?} at {cost}"
    );
}

fn leaving((verdict, _): (Verdict, f64)) -> Vec<(usize, f64)> {
    let Verdict::Limit(limit) = verdict else { panic!("{verdict:?} is no limit") };
    limit.leaving
}

#[test]
fn a_saddle_and_a_plateau_are_left_for_the_minimum() {
    assert_minimum(judge([0.0], |[u]| [u, 1.0 - u * u]), 0.75);
    assert_minimum(judge([40.0], |[u]| [(-u * u).exp() - 0.5]), 0.0);
}

#[test]
fn redundancy_is_a_minimum() {
    assert_minimum(judge([1.0, 5.0], |[a, b]| [a * b - 1.0, a * b - 3.0]), 2.0);
    // This valley ends on one side, like one that leads to a limit.
    assert_minimum(judge([3.0, 1.0], |[a, b]| [1.0, 3.0].map(|y| a * a - b * b - y)), 2.0);
}

#[test]
fn a_kink_is_a_minimum_only_where_its_crease_is_level() {
    let (verdict, cost) = judge([1.0, 3.0], |[a, b]| [5.0 * (a - b).abs() + 1.0, a + b - 1.0]);
    assert!(verdict.is_minimum() && (cost - 1.0).abs() < 1e-9, "{verdict:?} at {cost}");
    assert_eq!(verdict.termination(), Termination::Singular);
}

#[test]
fn a_limit_says_which_variables_leave_and_which_way() {
    assert_eq!(
        leaving(judge([1.0, 0.0], |[a, b]| [a - 2.0, b.exp() + 1.0])),
        [(1, f64::NEG_INFINITY)]
    );
    // Only an infinite k makes this curve a line, whether the descent starts near that or not.
    for k in [5.0, 1e14] {
        let end = judge([k, k], |[a, k]| {
            [1.0, 2.0, 3.0].map(|x| a * x / (k.abs() + x) - x - 0.1 * x * x)
        });
        assert_eq!(leaving(end), [(0, f64::INFINITY), (1, f64::INFINITY)]);
    }
}
