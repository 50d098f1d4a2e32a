//! Verdicts on points whose nature is known.

use residua::compare::{Outcome, Run, Verdict, nist};

use crate::{claim, problem, scripted, untimed};

fn claimed(name: &str, params: &[f64]) -> Run {
    let outcome = claim(params);
    untimed([problem(name)], [scripted("fixed", move |_| outcome.clone())]).runs()[0].clone()
}

fn certified(name: &str) -> Vec<f64> {
    nist::NONLINEAR.iter().find(|set| set.name == name).unwrap().certified.to_vec()
}

#[test]
fn digits_are_those_of_the_worst_parameter() {
    for (error, digits, verdict) in [
        (0.0, 11.0, Verdict::Solved),
        (1e-7, 7.0, Verdict::Solved),
        (0.99e-4, 4.0, Verdict::Solved),
        (1.01e-4, 4.0, Verdict::Inexact),
        (1e-1, 1.0, Verdict::Slope),
    ] {
        let mut params = certified("Misra1a");
        params[1] *= 1.0 + error;
        let run = claimed("Misra1a", &params);
        assert!((run.digits - digits).abs() < 0.01, "{run:?}");
        assert_eq!((run.verdict, run.false_success()), (verdict, verdict == Verdict::Slope));
    }
}

#[test]
fn a_relabelling_counts_only_if_it_gives_the_same_fit() {
    for name in ["Lanczos1", "Lanczos3"] {
        let mut params = certified(name);
        params.rotate_left(2);
        assert_eq!(claimed(name, &params).digits, 11.0);
        params.swap(0, 2);
        assert!(!claimed(name, &params).solved());
    }
    let [height, width, centre] = certified("Eckerle4")[..] else { panic!() };
    assert!(claimed("Eckerle4", &[-height, -width, centre]).solved());
    assert!(!claimed("Eckerle4", &[-height, width, centre]).solved());
}

#[test]
fn a_zero_minimum_is_judged_by_the_norm_of_the_residuals() {
    // On the floor of the valley, the norm is |1 - u|.
    let on_floor = |u: f64| claimed("Rosenbrock", &[u, u * u]);
    assert!((on_floor(1.0 - 1e-7).digits - 7.0).abs() < 0.01);
    assert_eq!(on_floor(1.0 - 1e-4).verdict, Verdict::Inexact);
    assert_eq!(on_floor(0.5).verdict, Verdict::Slope);
}

#[test]
fn another_local_minimum_is_neither_solved_nor_false() {
    // J is singular at the first, and nine parameters are zero at the second.
    let mut zeros = [1e-9; 10];
    zeros[9] = 11.0;
    for run in [
        claimed("FreudensteinRoth", &[11.41277898, -0.89680526]),
        claimed("BrownAlmostLinear", &zeros),
    ] {
        assert_eq!(run.verdict, Verdict::Local, "{run:?}");
        assert!(!run.solved() && !run.false_success());
    }
}

#[test]
fn a_claim_on_a_plateau_is_false() {
    // A rate so high that the curve is the mean of y, and a denominator run off to infinity.
    for run in
        [claimed("BoxBOD", &[172.5, 110.0]), claimed("Bard", &[0.840666666666, -1e12, -1e12])]
    {
        assert!(run.verdict == Verdict::Plateau && run.false_success(), "{run:?}");
    }
}

#[test]
fn a_point_that_is_no_point_is_invalid() {
    for params in [&[f64::NAN, 1.0][..], &[1.0, f64::INFINITY], &[1.0], &[], &[1e200, 1.0]] {
        let run = claimed("Rosenbrock", params);
        assert!(run.verdict == Verdict::Invalid && run.false_success() && run.digits == 0.0);
    }
}

#[test]
fn the_claim_does_not_affect_the_verdict() {
    let modest = |params: [f64; 2]| {
        scripted("modest", move |_| Outcome { params: params.to_vec(), converged: false })
    };
    assert!(untimed([problem("Rosenbrock")], [modest([1.0, 1.0])]).runs()[0].solved());
    assert!(!untimed([problem("Rosenbrock")], [modest([0.0, 0.0])]).runs()[0].false_success());
}
