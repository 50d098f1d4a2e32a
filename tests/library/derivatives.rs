//! Recorded, direct and differenced Jacobians, and their limits at the edges.

use std::f64::consts::{FRAC_PI_2, LN_10};

use residua::num_dual::{Dual64, DualNum};
use residua::{Error, Expr, Model, Pow, Problem, select};

use crate::support::{assert_digits, decay, decay_data, grid};

/// The value and the derivative by `a` of an expression of `x` and `a`, as a model and as a problem.
macro_rules! both_ways {
    (|$x:ident, $a:ident| $body:expr, $at_x:expr, $at_a:expr) => {{
        let (x, y, a) = ([$at_x], [0.0], [$at_a]);
        let model = Model::new(|$x, [$a]| -($body));
        let recorded = model.fit(&x, &y);
        let direct = Problem::new(|[$a]| {
            let $x = residua::Dual::<1>::from($at_x);
            [$body]
        });
        [
            (recorded.residuals(&a).unwrap()[0], recorded.jacobian(&a).unwrap()[0]),
            (direct.residuals(&a).unwrap()[0], direct.jacobian(&a).unwrap()[0]),
        ]
    }};
}

#[test]
fn edge_cases_give_the_right_limit() {
    macro_rules! check {
        ($(|$x:ident, $a:ident| $body:expr, $at_x:expr, $at_a:expr => $value:expr, $slope:expr;)*) => {$(
            for (value, slope) in both_ways!(|$x, $a| $body, $at_x, $at_a) {
                let is_near = |got: f64, want: f64| (got - want).abs() <= 1e-9 * want.abs();
                assert!(is_near(value, $value) && is_near(slope, $slope), "{}: {value}, {slope}", stringify!($body));
            }
        )*};
    }
    check! {
           |x, a| x.powd(a), 0.0, 1.5 => 0.0, 0.0;
           |x, a| x.pow(a), 0.0, 0.5 => 0.0, 0.0;
           |x, a| (a * x).sqrt(), 0.0, 2.0 => 0.0, 0.0;
           |x, a| (a * x).powf(1.5), 0.0, 2.0 => 0.0, 0.0;
           |x, a| (a * x).powf(0.3), 0.0, 2.0 => 0.0, 0.0;
           |x, a| (a * x).cbrt(), 0.0, 2.0 => 0.0, 0.0;
           |x, a| a.powd(x), 2.0, -2.0 => 4.0, -4.0;
           |x, a| a.pow(x), 1.0, 0.0 => 0.0, 1.0;
           |x, a| 1.0 / (1.0 + (x * a).exp()), 800.0, 1.0 => 0.0, 0.0;
           |x, a| (x * a).tanh(), 800.0, 1.0 => 1.0, 0.0;
           |x, a| (x * a).tanh(), 30.0, 1.0 => 1.0, 30.0 / 30f64.cosh().powi(2);
           |x, a| (x * a).powi(-1), 1.0, 1e-120 => 1e120, -1e240;
           |x, a| x / (x * a), 1e200, 1.0 => 1.0, -1.0;
           |x, a| a.atan2(x), 0.0, 3.0 => FRAC_PI_2, 0.0;
           |x, a| x.atan2(a), 2.0, 0.0 => FRAC_PI_2, -0.5;
           |x, a| a / (1.0 + (a / x).pow(a)), 0.0, 2.0 => 0.0, 0.0;
           |x, a| (-a / x).exp(), 0.0, 2.0 => 0.0, 0.0;
           |x, a| a + (a * x.ln()).exp(), 0.0, 2.0 => 2.0, 1.0;
           |x, a| a + (x * a).cosh().recip(), 800.0, 2.0 => 2.0, 1.0;
           |x, a| select(x.less_than(a), a, a * (x - a).sqrt()), 1.0, 2.0 => 2.0, 1.0;
           |x, a| (x - a).max(0.0).pow(a), 1.0, 1.5 => 0.0, 0.0;
           |x, a| a.hypot(x), 2.0, 2.0 => 8f64.sqrt(), 0.5f64.sqrt();
    |x, a| x.hypot(a), 2.0, -2.0 => 8f64.sqrt(), -(0.5f64.sqrt());
    |x, a| select(x.less_than(a), a, a * (x - a).ln()), 1.0, 2.0 => 2.0, 1.0;
    |x, a| x.powf(a), 10.0, 2.0 => 100.0, 100.0 * LN_10;
    |x, a| a.hypot(x), 4e200, 3e200 => 5e200, 0.6;
           |x, a| 10.0.pow(a * x), 1.0, 2.0 => 100.0, 100.0 * LN_10;
       }
}

#[test]
fn each_function_has_the_slope_of_its_differences() {
    macro_rules! check {
        ($($name:ident)*) => {$(
            for x in [0.2, 0.9, 1.7, -0.4] {
                let at = |a: f64| both_ways!(|x, a| (a * x).$name(), x, a);
                for way in 0..2 {
                    let ((value, slope), h) = (at(1.0)[way], 1e-6);
                    let estimate = (at(1.0 + h)[way].0 - at(1.0 - h)[way].0) / (2.0 * h);
                    assert!(value.is_nan() || (slope - estimate).abs() < 1e-7 * (1.0 + slope.abs()), "{} at {x}", stringify!($name));
                }
            }
        )*};
    }
    check!(abs signum floor recip sqrt cbrt exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan asin acos atan);
    check!(sinh cosh tanh asinh acosh atanh erf erfc sph_j0 sph_j1 sph_j2);
}

/// A random expression, the same for the same seed in any number type.
fn expression<D: DualNum<Primitive = f64> + Copy>(seed: u64, x: D, params: &[D]) -> D {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut values = vec![x, D::from(0.7)];
    values.extend(params);
    for _ in 0..rng.usize(4..30) {
        let [a, b] =
            [(); 2].map(|()| values[rng.usize(values.len().saturating_sub(7)..values.len())]);
        values.push(match rng.u8(..13) {
            0 => a + b,
            1 => a - b,
            2 | 3 => a * b,
            4 => -a,
            5 => a / (b * b + 1.0),
            6 => a.sin() + a.cos() * b,
            7 => (-a * a).exp(),
            8 => (a * a + 0.5).ln(),
            9 => (a * a + 0.5).powd(b.cos()),
            10 => a.atan() * 2.0,
            11 => a.tanh().powi(3),
            _ => (a * a + 1.0).sqrt() - b * x,
        });
    }
    values.iter().rev().take(3).copied().sum::<D>() + params.iter().copied().product::<D>() * x
}

#[test]
fn recorded_direct_and_differenced_jacobians_agree_with_plain_num_dual() {
    let mut rng = fastrand::Rng::with_seed(0);
    for seed in 0..400 {
        let (count, rows) = (rng.usize(1..12), rng.usize(2..300));
        let params: Vec<f64> = (0..count).map(|_| 0.2 + rng.f64()).collect();
        let (x, y) = (grid(rows, -1.0, 1.5), vec![0.0; rows]);
        let model = Model::dynamic(1, count, |x, b| -expression(seed, x[0], b));
        let direct = Problem::dynamic(count, |b| {
            x.iter().map(|x| expression(seed, x.into(), b)).collect::<Vec<_>>()
        });
        let differenced = Problem::finite_differences(count, |b| {
            x.iter().map(|&x| expression(seed, x, b)).collect::<Vec<_>>()
        });
        let truth = residua::nalgebra::DMatrix::from_fn(rows, count, |i, j| {
            let b: Vec<Dual64> =
                (0..count).map(|k| Dual64::new(params[k], f64::from(k == j))).collect();
            expression(seed, x[i].into(), &b).eps
        });
        let miss = |jacobian: Result<residua::nalgebra::DMatrix<f64>, Error>| {
            (jacobian.unwrap() - &truth).norm() / truth.norm()
        };
        assert!(miss(model.fit(&x, &y).jacobian(&params)) < 1e-11, "recorded, seed {seed}");
        assert!(miss(direct.jacobian(&params)) < 1e-11, "direct, seed {seed}");
        assert!(miss(differenced.jacobian(&params)) < 1e-6, "differenced, seed {seed}");
    }
}

#[test]
fn the_gradient_is_twice_the_jacobian_times_the_residuals() {
    let (model, (x, y), at) = (decay(), decay_data(40, 1), [2.0, 0.5, 0.3]);
    let setup = model.fit(&x, &y);
    let (f, jacobian) = (setup.residuals(&at).unwrap(), setup.jacobian(&at).unwrap());
    let gradient = setup.gradient(&at).unwrap();
    assert_digits(
        &[f[3], setup.rss(&at).unwrap()],
        &[y[3] - 2.0 * (-0.5 * x[3]).exp() - 0.3, f.iter().map(|f| f * f).sum()],
        13.0,
    );
    assert_digits(
        &gradient,
        (jacobian.transpose() * residua::nalgebra::DVector::from(f) * 2.0).as_slice(),
        13.0,
    );
    let difference = |j: usize| {
        let moved = |h: f64| {
            setup.rss(&std::array::from_fn::<_, 3, _>(|k| at[k] + h * f64::from(k == j))).unwrap()
        };
        (moved(1e-6) - moved(-1e-6)) / 2e-6
    };
    assert_digits(&gradient, &[0, 1, 2].map(difference), 7.0);
}

#[test]
fn differences_find_their_step_at_zero_and_on_a_narrow_line() {
    let line = |b: &[f64]| {
        grid(21, -200.0, 200.0)
            .iter()
            .map(|x| (-((5.8e9 + x - b[0]) / 60.0).powi(2)).exp() + b[1])
            .collect::<Vec<_>>()
    };
    for offset in [0.0, 1e-14] {
        let jacobian = Problem::finite_differences(2, line).jacobian(&[5.8e9, offset]).unwrap();
        let slope = 2.0 * 60.0 / 3600.0 * (-1f64).exp();
        assert_digits(&[jacobian[(13, 0)], jacobian[(10, 1)]], &[slope, 1.0], 7.0);
    }
}

#[test]
fn a_wrong_jacobian_is_caught_with_its_place() {
    let residuals = |b: &[f64]| [b[0] * b[1], b[1].exp(), b[0]];
    let problem = |sign: f64| {
        Problem::with_jacobian(2, residuals, move |b, jacobian| {
            jacobian.copy_from_slice(&[b[1], b[0], 0.0, sign * b[1].exp(), 1.0, 0.0])
        })
    };
    assert_eq!(problem(1.0).check_jacobian(&[2.0, 0.5]), Ok(()));
    assert!(matches!(
        problem(-1.0).check_jacobian(&[2.0, 0.5]),
        Err(Error::WrongJacobian { row: 1, column: 1, .. })
    ));
}

#[test]
fn a_model_rounds_as_plain_rust_does() {
    let circle = Model::new(|x, [r]| (r * r - x * x).sqrt() + (1.0 - x / r).sqrt());
    for r in grid(200, 0.1, 9.0) {
        assert_eq!(circle.predict(&[r], &[r]).unwrap(), [0.0]);
    }
}

#[test]
fn a_model_that_branches_is_refused() {
    let models = [
        Model::new(|x, [a]| if x > a { x } else { a }),
        Model::new(|x, [a]| if x.re() > 0.0 { x } else { a }),
        Model::new(|x, [a]| if 0.0 == x { x } else { a }),
        Model::new(|x, [a]| [x, a].into_iter().max_by(|p, q| p.partial_cmp(q).unwrap()).unwrap()),
        Model::new(|x, [mut a]| {
            loop {
                a = (a + x / a) / 2.0;
                if (a * a - x).abs() < 1e-9 {
                    break a;
                }
            }
        }),
    ];
    for model in models {
        let error = model.fit(&[1.0, 2.0], &[1.0, 2.0]).solve().unwrap_err();
        assert_eq!(error, Error::Branching);
        assert!(error.to_string().contains("`select`") && error.to_string().contains("`Problem`"));
    }
}

#[test]
fn a_value_from_another_model_is_refused() {
    let mut leaked = Expr::from(0.0);
    let first = Model::new(|x, [a]| {
        leaked = a * x;
        // A model may be built inside another.
        assert_eq!(Model::new(|x, [b]| b + x).predict(&[1.0], &[2.0]).unwrap(), [3.0]);
        leaked
    });
    assert_eq!(first.predict(&[2.0], &[3.0]).unwrap(), [6.0]);
    let outside = leaked + 1.0;
    for model in [
        Model::new(|x, [a]| a * x + leaked),
        Model::new(|_, [_]| leaked),
        Model::new(|x, [a]| a * x * outside),
    ] {
        assert_eq!(model.predict(&[1.0], &[1.0]), Err(Error::ForeignValue));
    }
}
