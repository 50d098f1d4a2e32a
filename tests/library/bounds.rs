//! Bounds and fixed parameters.

use residua::nalgebra::{DMatrix, DVector};
use residua::{Fit, Linear, Problem, Status};

use crate::support::{METHODS, assert_digits, decay, decay_data, errors, normal};

/// The least S over every way of putting parameters on their bounds of ±`limit`.
fn by_enumeration(x: &DMatrix<f64>, y: &DVector<f64>, limit: f64) -> f64 {
    let count = x.ncols();
    let on_face = |code: usize| {
        let place = |j: usize| code / 3usize.pow(j as u32) % 3;
        let held = (0..count).filter(|&j| place(j) > 0);
        let fit = held
            .fold(Linear::new(x, y), |fit, j| {
                fit.fix(j, if place(j) == 1 { limit } else { -limit })
            })
            .solve()
            .unwrap();
        fit.params().iter().all(|b| b.abs() <= limit).then(|| fit.rss())
    };
    (0..3usize.pow(count as u32)).filter_map(on_face).fold(f64::INFINITY, f64::min)
}

#[test]
fn correlated_parameters_reach_the_true_constrained_minimum() {
    let mut rng = fastrand::Rng::with_seed(0);
    for method in METHODS.into_iter().cycle().take(120) {
        let count = rng.usize(1..6);
        let common = DVector::from_fn(20, |_, _| normal(&mut rng));
        let x = DMatrix::from_fn(20, count, |i, _| common[i] + 0.1 * normal(&mut rng));
        let y = DVector::from_fn(20, |i, _| common[i] * 2.0 + normal(&mut rng));
        let start: Vec<f64> = (0..count).map(|_| [-1.0, 0.3, 1.0][rng.usize(..3)]).collect();
        let problem = Problem::dynamic(count, |b| {
            assert!(b.iter().all(|b| b.abs() <= 1.0), "evaluated outside the bounds");
            (0..20)
                .map(|i| y[i] - (0..count).map(|j| x[(i, j)] * b[j]).sum::<residua::Dual<8>>())
                .collect::<Vec<_>>()
        });
        let as_problem = (0..count)
            .fold(problem, |setup, j| setup.bound(j, -1.0..=1.0))
            .start(&start)
            .method(method)
            .local();
        let as_linear = (0..count)
            .fold(Linear::new(&x, &y), |setup, j| setup.bound(j, -1.0..=1.0))
            .method(method);
        let rss = |fit: Result<Fit, _>| fit.unwrap().rss();
        assert_digits(
            &[rss(as_problem.solve()), rss(as_linear.solve())],
            &[by_enumeration(&x, &y, 1.0); 2],
            10.0,
        );
    }
}

#[test]
fn a_parameter_on_its_bound_is_held_like_a_fixed_one() {
    let (model, (x, y)) = (decay(), decay_data(30, 0));
    for (name, j, limit) in [("a", 0, 2.5), ("k", 1, 0.5), ("c", 2, 0.8)] {
        let fixed = model.fit(&x, &y).fix(name, limit).solve().unwrap();
        for bounded in [
            model.fit(&x, &y),
            model.fit(&x, &y).start([2.5, 0.5, 0.8]),
            model.fit(&x, &y).start([0.1; 3]),
        ] {
            let bounded = bounded.bound(name, ..=limit).solve().unwrap();
            assert_digits(bounded.params(), fixed.params(), 8.0);
            assert_eq!(
                (bounded.statuses()[j], bounded.std_errors()[j], bounded.dof()),
                (Status::AtBound, None, 28)
            );
            assert_digits(&[errors(&bounded)[(j + 1) % 3]], &[errors(&fixed)[(j + 1) % 3]], 6.0);
        }
    }
}

#[test]
fn differences_stay_within_the_bounds() {
    let within = |b: &[f64]| {
        assert!((0.0..=1.0).contains(&b[0]) && b[1] >= 2.0);
        [b[0] - 3.0, b[1] * b[0] - 1.0]
    };
    let fit = Problem::finite_differences(2, within)
        .bound(0, 0.0..=1.0)
        .bound(1, 2.0..)
        .start([0.0, 2.0])
        .solve()
        .unwrap();
    assert_eq!(fit.params(), [1.0, 2.0]);
}

#[test]
fn with_everything_fixed_a_fit_reports_s() {
    let fit = Problem::new(|[a, b]| [a, b]).fix(0, 3.0).bound(1, 4.0..=4.0).solve().unwrap();
    assert_eq!((fit.rss(), fit.dof(), fit.statuses()), (25.0, 2, &[Status::Fixed; 2][..]));
}
