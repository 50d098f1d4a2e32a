//! A model means its mathematical value, also where `f64` overflows or divides zero by zero.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use fastrand::Rng;
use residua::{Error, Expr, Loss, Model};

use crate::support::{assert_digits, errors, grid, normal};

/// A function of k·x at k = 1, and its derivative by k.
fn at(function: impl Fn(Expr) -> Expr, x: f64) -> [f64; 2] {
    let model = Model::new(|x, [k]| function(k * x));
    // The residual is y minus the model.
    let slope = -model.fit(&[x], &[0.0]).jacobian(&[1.0]).unwrap()[(0, 0)];
    [model.predict(&[x], &[1.0]).unwrap()[0], slope]
}

type Function = fn(Expr) -> Expr;
type Case = (Function, f64, [f64; 2]);

#[test]
fn factors_may_overflow_and_underflow() {
    let cases: [Case; 17] = [
        (|u| u.exp() * (1000.0 - u).exp() * (-u).exp(), 1000.0, [1.0, -1000.0]),
        (|u| u.exp().ln_1p(), 900.0, [900.0; 2]),
        (|u| (-u).exp().ln(), 900.0, [-900.0; 2]),
        (|u| u.exp2().log2(), 5000.0, [5000.0; 2]),
        (|u| u.exp().log10(), 900.0, [900.0 / LN_10; 2]),
        (|u| u.cosh().ln(), 900.0, [900.0 - LN_2, 900.0]),
        (|u| u.sinh().asinh(), -900.0, [-900.0; 2]),
        (|u| u.cosh().acosh(), 900.0, [900.0; 2]),
        (|u| u.exp_m1().sqrt().ln(), 901.0, [450.5; 2]),
        (|u| (-u.exp()).cbrt().abs().ln(), 900.0, [300.0; 2]),
        (|u| u.pow(400.5).ln(), 10.0, [400.5 * LN_10, 400.5]),
        (|u| (-u).exp().sin().atanh().ln(), 900.0, [-900.0; 2]),
        (|u| (-u).exp().erf().ln(), 900.0, [FRAC_2_SQRT_PI.ln() - 900.0, -900.0]),
        (|u| u.exp().max((2.0 * u).exp()).ln(), 900.0, [1800.0; 2]),
        // These were computed with mpmath.
        (|u| (u * u).exp() * u.erfc(), 27.0, [0.02088160799042094, -0.020853061545107993]),
        (|u| (u * u).exp() * u.erfc(), 40.0, [0.014100335983377814, -0.014091537011499356]),
        (|u| u.erfc().ln(), 1000.0, [-1000007.4801207219, -2000000.999999]),
    ];
    for (k, (function, x, expected)) in cases.into_iter().enumerate() {
        println!("case {k}");
        assert_digits(&at(function, x), &expected, 11.0);
    }
}

#[test]
fn slopes_keep_their_digits_at_the_ends_of_a_domain() {
    let (near, root) = (1.0 - 1e-12, |x: f64| ((1.0 - x) * (1.0 + x)).abs().sqrt());
    let cases: [(Function, f64, f64); 6] = [
        (Expr::asin, near, near / root(near)),
        (Expr::acos, near, -near / root(near)),
        (Expr::atanh, near, near / root(near).powi(2)),
        (Expr::acosh, 2.0 - near, (2.0 - near) / root(2.0 - near)),
        (Expr::acosh, 1e200, 1.0),
        (Expr::asinh, 1e200, 1.0),
    ];
    for (function, x, slope) in cases {
        assert_digits(&at(function, x)[1..], &[slope], 14.0);
    }
}

#[test]
fn zero_over_zero_is_its_limit() {
    // Each with its value and slope at u = 0, from its Taylor series.
    let cases: [(Function, [f64; 2]); 8] = [
        (|u| u.sin() / u, [1.0, 0.0]),
        (|u| u / u.exp_m1(), [1.0, -0.5]),
        (|u| u.powi(3) / (u.exp() - 1.0), [0.0, 0.0]),
        (|u| (1.0 - u.cos()) / (u * u), [0.5, 0.0]),
        (|u| 3.0 * (u.sin() - u * u.cos()) / u.powi(3), [1.0, 0.0]),
        (|u| 1.0 / u.tanh() - 1.0 / u, [0.0, 1.0 / 3.0]),
        (|u| ((1.0 + u).pow(2.5) - 1.0) / u, [2.5, 1.875]),
        (|u| u.erf() / u.atan(), [FRAC_2_SQRT_PI, 0.0]),
    ];
    for (k, (function, expected)) in cases.into_iter().enumerate() {
        let found = at(|u| function(u - 1.0), 1.0);
        assert!((0..2).all(|i| (found[i] - expected[i]).abs() < 1e-13), "case {k}: {found:?}");
    }
}

#[test]
fn a_pole_a_jump_or_a_limit_that_depends_on_the_way_is_an_error() {
    let functions: [fn(Expr, Expr) -> Expr; 4] =
        [|x, a| a / x, |x, a| a * x.sin() / (x * x), |x, a| a * x / x.abs(), |x, a| (a - 1.0) / x];
    for function in functions {
        let model = Model::new(|x, [a]| function(x, a));
        let error = model.fit(&[1.0, 0.0, 2.0], &[1.0; 3]).start([1.0]).solve().unwrap_err();
        assert!(matches!(error, Error::NotFiniteAtStart { row: 1, .. }), "{error}");
    }
}

/// Fits noisy rows of the model, and compares with the fit of a form that needs no mending.
#[track_caller]
fn assert_like<const N: usize>(model: &Model, safe: &Model, x: &[f64], truth: [f64; N]) {
    let (rng, curve) = (&mut Rng::with_seed(0), safe.predict(x, &truth).unwrap());
    let y = Vec::from_iter(curve.iter().map(|y| y + 0.01 * normal(rng)));
    for loss in [None, Some(Loss::Huber)] {
        let [fit, expected] = [model, safe].map(|model| {
            let setup = model.fit(x, &y).start(truth.map(|b| 1.02 * b));
            loss.into_iter().fold(setup, |setup, loss| setup.loss(loss)).solve().unwrap()
        });
        assert_digits(fit.params(), expected.params(), 7.0);
        assert_digits(&errors(&fit), &errors(&expected), 6.0);
    }
}

#[test]
fn such_models_fit_as_their_safe_forms_do() {
    let planck = Model::new(|x, [a, k]| a * x.powi(3) / (k * x).exp_m1());
    let safe = Model::new(|x, [a, k]| a * x.powi(3) * (-k * x).exp() / -(-k * x).exp_m1());
    assert_like(&planck, &safe, &grid(2000, 0.5, 2000.0), [2.0, 0.9]);

    let tailed = |u: Expr, k: Expr| (k * (0.5 * k - u)).exp() * ((k - u) / 2f64.sqrt()).erfc();
    let peak = Model::new(|x, [a, c, k]| a * tailed(x - c, k));
    let safe = Model::new(|x, [a, c, k]| a * tailed((x - c).max(-12.0), k));
    assert_like(&peak, &safe, &grid(3000, -1400.0, 30.0), [3.0, 5.0, 0.8]);

    let slit = Model::new(|x, [a, k]| a * ((k * x).sin() / (k * x)).powi(2));
    let safe = Model::new(|x, [a, k]| a * ((k * (x + 1e-30)).sin() / (k * (x + 1e-30))).powi(2));
    assert_like(&slit, &safe, &grid(41, -5.0, 5.0), [4.0, 1.3]);
}
