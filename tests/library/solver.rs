//! The loop: its methods, its budgets, its invariances, and what it refuses to call convergence.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::time::Duration;

use residua::{Dual, Error, Fit, Method, Model, Problem, Status, Termination, solve_each};

use crate::support::{METHODS, assert_digits, decay, decay_data, errors, grid};

#[track_caller]
fn assert_runs_off(result: Result<Fit, Error>) {
    let error = result.unwrap_err();
    let best = error.best().unwrap();
    let is_limit = matches!(best.termination, Termination::Plateau { .. } | Termination::Runaway);
    assert!(is_limit && !best.departures.is_empty(), "{error}");
}

fn rosenbrock<'a>() -> Problem<'a> {
    Problem::new(|[u, v]| [10.0 * (v - u * u), 1.0 - u]).start([-1.2, 1.0])
}

#[track_caller]
fn failure(result: Result<Fit, Error>) -> Termination {
    result.unwrap_err().best().unwrap().termination
}

#[test]
fn every_method_solves_rosenbrock() {
    for method in METHODS {
        assert_digits(rosenbrock().method(method).solve().unwrap().params(), &[1.0, 1.0], 13.0);
    }
}

#[test]
fn the_pure_step_is_the_textbooks_even_uphill() {
    let mut path = Vec::new();
    let record = |step: &residua::Iteration| {
        path.extend(step.params);
        ControlFlow::Continue(())
    };
    rosenbrock().method(Method::PureGaussNewton).solve_with(record).unwrap();
    assert_digits(&path, &[1.0, -3.84, 1.0, 1.0], 12.0);

    let arctangent = || Problem::new(|[b]| [b.atan()]).start([1.5]);
    assert_runs_off(arctangent().method(Method::PureGaussNewton).solve());
    assert!(arctangent().method(Method::GaussNewton).solve().unwrap().params()[0].abs() < 1e-15);
}

#[test]
fn units_change_nothing() {
    let (x, y) = decay_data(50, 2);
    for method in METHODS {
        let solve = |unit_y: f64, unit_k: f64| {
            let y: Vec<f64> = y.iter().map(|y| y * unit_y).collect();
            let (start, units) =
                ([2.0 * unit_y, 0.5 * unit_k, 0.5 * unit_y], [unit_y, unit_k, unit_y]);
            let model = Model::new(|x, [a, k, c]| a * (-k / unit_k * x).exp() + c);
            let problem = Problem::new(|[a, k, c]| {
                x.iter().zip(&y).map(move |(x, y)| a * (-k / unit_k * x).exp() + c - y)
            });
            [
                model.fit(&x, &y).start(start).method(method).solve(),
                problem.start(start).method(method).solve(),
            ]
            .map(|fit| {
                let fit = fit.unwrap();
                let figures = [fit.params(), &errors(&fit)].concat();
                (
                    figures
                        .iter()
                        .zip(units.iter().cycle())
                        .map(|(v, unit)| v / unit)
                        .collect::<Vec<_>>(),
                    fit.iterations(),
                )
            })
        };
        let plain = solve(1.0, 1.0);
        for (unit_y, unit_k) in
            [(1e15, 1.0), (1e-15, 1.0), (1.0, 1e15), (1.0, 1e-15), (1e100, 1e-100), (1e-100, 1e100)]
        {
            for (scaled, plain) in solve(unit_y, unit_k).iter().zip(&plain) {
                assert_digits(&scaled.0, &plain.0, 10.0);
                assert_eq!(scaled.1, plain.1, "{method:?} {unit_y:e} {unit_k:e}");
            }
        }
    }
}

#[test]
fn a_function_may_fail_at_a_trial_point_but_not_at_the_start() {
    let failures = Cell::new(0);
    let problem = || {
        Problem::new(|[b]| {
            failures.set(failures.get() + usize::from(b <= 0.0));
            if b > 0.0 { Ok([b.ln() + 5.0]) } else { Err("b must be positive") }
        })
    };
    assert_digits(problem().start([1.0]).solve().unwrap().params(), &[(-5f64).exp()], 13.0);
    assert!(failures.get() > 0);
    assert_eq!(
        problem().start([-1.0]).solve().unwrap_err(),
        Error::Function("b must be positive".into())
    );
}

#[test]
fn budgets_and_the_callback_end_a_fit_with_its_best_point() {
    let error = rosenbrock().max_iterations(2).solve().unwrap_err();
    let best = error.best().unwrap();
    assert_eq!((best.termination, best.iterations), (Termination::IterationLimit, 2));
    assert!(best.rss < 24.2 && best.rss == rosenbrock().rss(&best.params).unwrap());
    assert_eq!(failure(rosenbrock().time_limit(Duration::ZERO).solve()), Termination::TimeLimit);

    // Nor does a model's search override them.
    let (model, (x, y)) = (decay(), decay_data(30, 0));
    let setup = || model.fit(&x, &y).start([1.0, 5.0, 0.0]);
    assert_eq!(failure(setup().max_iterations(1).solve()), Termination::IterationLimit);
    assert_eq!(failure(setup().time_limit(Duration::ZERO).solve()), Termination::TimeLimit);
    assert_eq!(failure(setup().solve_with(|_| ControlFlow::Break(()))), Termination::Cancelled);

    let mut costs = Vec::new();
    let fit = setup().fix("c", 1.0).solve_with(|step| {
        assert_eq!((step.iterations, step.params[2]), (costs.len() + 1, 1.0));
        costs.push(step.cost);
        ControlFlow::Continue(())
    });
    assert_eq!(costs.len(), fit.unwrap().iterations());
    assert!(costs.is_sorted_by(|a, b| *b <= a * (1.0 + 1e-12)));
}

#[test]
fn a_plateau_or_a_run_to_infinity_is_no_convergence() {
    for start in [0.0, 30.0, 1000.0] {
        assert_runs_off(
            Problem::new(|[b]| [(-b).exp() + 1.0, (-2.0 * b).exp()]).start([start]).solve(),
        );
    }
    assert_runs_off(Problem::new(|[b]| [1.0 / b + 1.0]).start([1.0]).solve());
    // These tend to S = 0, so they end only when it underflows.
    assert_runs_off(Problem::new(|[b]| [(-b).exp()]).solve());
    assert_runs_off(Problem::new(|[b]| [1.0, 2.0].map(|x| 1.0 / (x + b * b))).solve());
    assert!(Problem::new(|[b]| [b * b]).solve().is_ok());
    // A straight line is only the limit of this curve.
    let x = grid(20, 1.0, 5.0);
    let y: Vec<f64> = x.iter().map(|x| x + 0.01 * x * x).collect();
    let saturating = Model::new(|x, [a, k]| a * x / (k + x));
    assert_runs_off(saturating.fit(&x, &y).start([10.0, 5.0]).bound(1, 0.0..).solve());
}

#[test]
fn a_saddle_or_a_maximum_is_left() {
    assert_digits(
        &[Problem::new(|[b]| [b * b - 4.0]).start([0.0]).solve().unwrap().params()[0].abs()],
        &[2.0],
        13.0,
    );
    let x = grid(40, 0.0, 8.0);
    let y: Vec<f64> = x.iter().map(|x| (-2.0 * x).exp() + (-0.3 * x).exp()).collect();
    let model = Model::new(|x, [a, k, b, l]| a * (-k * x).exp() + b * (-l * x).exp());
    assert!(model.fit(&x, &y).start([1.0; 4]).local().solve().unwrap().rss() < 1e-25);
}

#[test]
fn a_step_that_looks_linear_hides_no_saddle_or_plateau() {
    let least = |residuals: fn(Dual<2>) -> [Dual<2>; 2], start: f64| {
        let problem = Problem::new(|[a, b]| [a - 2.0, residuals(b)[0], residuals(b)[1]]);
        problem.start([1.0, start]).solve().unwrap().rss()
    };
    let square = Problem::new(|[a, b]| [a - 2.0, b * b - 1.0]).start([1.0, 0.0]);
    assert!(square.local().solve().unwrap().rss() < 1e-25);
    let square = Problem::new(|[a, b]| [(-a * a).exp() - 0.5, b - 1.0]).start([60.0, 0.0]);
    assert!(square.local().solve().unwrap().rss() < 1e-25);
    assert!(least(|b| [b * b - 1.0, 0.0 * b], 0.0) < 1e-25);
    assert!(least(|b| [(-b * b).exp() - 0.5, 0.0 * b], 60.0) < 1e-25);
    assert_digits(&[least(|b| [b * b - 1.0, b], 0.0)], &[0.75], 12.0);
}

#[test]
fn residuals_whose_squares_underflow_are_refused() {
    for unit in [1e-100, 1e-130, 1e-140, 1e-144, 1e-150, 1e-170, 1e-250] {
        let problem = Problem::new(|[a, b]| [unit * (a * a - 2.0), unit * (b.exp() - 3.0)]);
        match problem.start([1.0, 0.0]).solve() {
            Ok(fit) => assert_digits(fit.params(), &[2f64.sqrt(), 3f64.ln()], 9.0),
            Err(error) => assert!(unit < 1e-130 && matches!(error, Error::OutOfRange), "{error}"),
        }
    }
}

#[test]
fn the_rounding_of_a_run_to_infinity_is_not_taken_for_a_kink() {
    // Convex data are best fitted by the limit of an infinite b, a line.
    let model = Model::new(|x, [a, b]| a * (x / b + 1.0).ln());
    let x = grid(60, 0.1, 5.0);
    for seed in 0..2000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let y: Vec<f64> = x.iter().map(|x| x + 0.1 * x * x + rng.f64() - 0.5).collect();
        let fit = model.fit(&x, &y).start([1.0, 1.0]).bound(1, 0.0..).local().solve();
        let termination = fit.unwrap_err().best().unwrap().termination;
        // Rounding may hide the slope before the judge has seen it level out.
        assert!(
            matches!(
                termination,
                Termination::Plateau { .. } | Termination::Runaway | Termination::Imprecise
            ),
            "seed {seed}: {termination}"
        );
    }
}

#[test]
fn a_minimum_at_a_kink_or_a_singular_point_is_found() {
    let kink = Problem::new(|[a, b]| [(a - 2.0).abs() + 1.0, b - a, 0.1 * a])
        .start([5.0, 0.0])
        .solve()
        .unwrap();
    assert_digits(kink.params(), &[2.0, 2.0], 6.0);
    let singular = Problem::new(|[b]| [(b - 3.0).powi(2) + 1.0, (b - 3.0).powi(2)])
        .start([5.0])
        .solve()
        .unwrap();
    assert_digits(singular.params(), &[3.0], 5.0);
    assert!(singular.std_errors()[0].is_none_or(|error| error > 1e3));
}

#[test]
fn redundant_parameters_are_named_and_the_others_keep_their_errors() {
    let (x, y) = decay_data(30, 4);
    let plain = decay().fit(&x, &y).solve().unwrap();
    let start = [1.0, -1.0, 0.5, 0.0];
    let model = Model::new(|x, [a, b, c, d]| a * (b * x + c).exp() + d);
    let problem = Problem::new(|[a, b, c, d]| {
        x.iter().zip(&y).map(move |(x, y)| a * (b * x + c).exp() + d - y)
    });
    let values = |b: &[f64]| {
        x.iter().zip(&y).map(|(x, y)| b[0] * (b[1] * x + b[2]).exp() + b[3] - y).collect::<Vec<_>>()
    };
    let fits = [
        model.fit(&x, &y).solve(),
        model.fit(&x, &y).start(start).solve(),
        problem.start(start).solve(),
        Problem::finite_differences(4, values).start(start).solve(),
    ];
    for fit in fits.map(Result::unwrap) {
        use Status::{Estimated, Undetermined};
        assert_eq!(fit.statuses(), [Undetermined, Estimated, Undetermined, Estimated]);
        let amplitude = fit.derived(0.95, |b| b[0] * b[2].exp()).unwrap();
        assert_digits(
            &[amplitude.std_error.unwrap(), errors(&fit)[1], errors(&fit)[3]],
            &errors(&plain),
            5.0,
        );
        assert_eq!((fit.dof(), fit.derived(0.95, |b| b[0] + b[2]).unwrap().std_error), (27, None));
    }
}

#[test]
fn many_slightly_misplaced_peaks_keep_their_places() {
    let mut rng = fastrand::Rng::with_seed(0);
    let peaks = Model::dynamic(1, 24, |x, b| {
        b.chunks(3).map(|p| p[0] * (-((x[0] - p[1]) / p[2]).powi(2)).exp()).sum()
    });
    let truth: Vec<f64> =
        (0..8).flat_map(|i| [2.0 + f64::from(i % 3), 2.0 + 3.0 * f64::from(i), 1.0]).collect();
    let x = grid(300, 0.0, 26.0);
    let y = peaks.predict(&x, &truth).unwrap();
    for _ in 0..10 {
        let start: Vec<f64> =
            truth.iter().map(|b| b + if rng.bool() { 0.15 } else { -0.15 } * b.min(4.0)).collect();
        assert_digits(
            peaks.fit(&x, &y).start(start).local().solve().unwrap().params(),
            &truth,
            9.0,
        );
    }
}

#[test]
fn large_data_give_the_minimum_of_all_rows() {
    let (model, (x, y)) = (decay(), decay_data(100_003, 5));
    let setup = model.fit(&x, &y).start([1.0, 2.0, 0.0]);
    let with_head_start = setup.solve().unwrap();
    let without = setup.method(Method::Dogleg).solve().unwrap();
    assert_digits(with_head_start.params(), without.params(), 8.5);
    assert_digits(&errors(&with_head_start), &errors(&without), 5.5);
}

#[cfg(feature = "rayon")]
#[test]
fn the_answer_does_not_depend_on_the_threads() {
    let (x, y) = decay_data(300_000, 6);
    let shifted: Vec<f64> = x.iter().map(|x| x + 1e3).collect();
    let on = |threads: usize| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let cubic = Model::new(|x, [a, b, c, d]| a + x * (b + x * (c + x * d)));
            [decay().fit(&x, &y).start([1.0; 3]).solve(), cubic.fit(&shifted, &y).solve()].map(
                |fit| fit.map(|fit| [fit.params(), &errors(&fit), &[fit.rss()]].concat()).unwrap(),
            )
        })
    };
    assert_eq!([on(2), on(5)], [on(1), on(1)]);
}

#[test]
fn a_batch_gives_each_data_set_its_own_result() {
    fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Model, Fit, Error)>();

    let model = decay();
    let mut sets: Vec<_> = (0..200).map(|seed| decay_data(20 + seed as usize, seed)).collect();
    sets[7].1[3] = f64::NAN;
    let fits = solve_each(&sets, |(x, y)| model.fit(x, y).start([1.0; 3]));
    assert!(matches!(fits[7], Err(Error::InvalidValue { row: 3, .. })));
    for (fit, (x, y)) in fits.iter().zip(&sets).skip(8) {
        assert_eq!(
            fit.as_ref().unwrap().params(),
            model.fit(x, y).start([1.0; 3]).solve().unwrap().params()
        );
    }
}

#[test]
fn ridges_and_dead_starts_are_never_called_minima() {
    assert_digits(
        &[Problem::new(|[u]| [u, 1.0 - u * u]).start([0.0]).solve().unwrap().rss()],
        &[0.75],
        12.0,
    );
    let product =
        Problem::new(|[a, b, c]| [1.0, 2.0, 3.0].map(|y| a * b * c - y)).start([0.0; 3]).solve();
    assert_digits(&[product.unwrap().rss()], &[2.0], 9.0);

    let (x, y) = decay_data(30, 0);
    let best = decay().fit(&x, &y).solve().unwrap().rss();
    let flat = Problem::new(|[a, k, c]| {
        x.iter().zip(&y).map(move |(x, y)| a * (-k * (x + 1.0)).exp() + c - y)
    });
    let flat = flat.start([1.0, 1e4, 0.0]).solve();
    assert_digits(&[flat.unwrap().rss()], &[best], 9.0);
}

#[test]
fn a_valley_that_leads_to_infinity_is_no_singular_minimum() {
    let (x, y) = ([1.0, 2.0, 3.0, 4.0, 6.0, 8.0], [7.9, 11.1, 18.0, 16.2, 16.0, 19.5]);
    let best =
        Model::new(|x, [a, k]| a * (1.0 - (-k * x).exp())).fit(&x, &y).solve().unwrap().rss();
    for start in [[0.0, 0.0], [-1.0, -1.0], [1.0, -1.0], [10.0, -0.1], [-10.0, -0.1]] {
        let problem = Problem::new(|[a, k]| {
            x.iter().zip(y).map(move |(x, y)| y - a * (1.0 - (-k * x).exp()))
        });
        match problem.start(start).solve() {
            Ok(fit) => assert!(fit.rss() < best * (1.0 + 1e-9), "{start:?}\n{fit}"),
            // On the way to k = 0, 1 - exp(-kx) loses half its digits, and the descent its way.
            Err(error) if error.best().unwrap().termination == Termination::Stalled => {
                assert!(error.best().unwrap().params[1].abs() < 1e-7, "{error}")
            }
            error => assert_runs_off(error),
        }
    }
    let shifted =
        |b: &[f64]| x.iter().zip(y).map(|(x, y)| b[0] + b[1] * (1.7e9 + x) - y).collect::<Vec<_>>();
    let line = Model::new(|x, [a, b]| a + b * x).fit(&x, &y).solve().unwrap();
    match Problem::finite_differences(2, shifted).start([0.0, 5.0]).solve() {
        Ok(fit) => assert_digits(&[fit.rss()], &[line.rss()], 2.0),
        Err(error) => assert_eq!(error.best().unwrap().termination, Termination::Imprecise),
    }
}

#[test]
fn a_parameter_without_an_effect_at_the_minimum_gets_no_error() {
    let (x, y) = decay_data(30, 0);
    let flat = decay().fit(&x, &[5.0; 30]).solve().unwrap();
    assert_eq!((flat.params()[0], flat.statuses()[1]), (0.0, Status::Undetermined));

    let (rising, mean) = (
        Model::new(|x, [a, b]| a + b * b * x),
        Model::new(|_, [a]| a).fit(&x, &y).solve().unwrap(),
    );
    for setup in [rising.fit(&x, &y), rising.fit(&x, &y).start([1.0, 1.0])] {
        let fit = setup.solve().unwrap();
        assert_digits(&[fit.rss(), errors(&fit)[0]], &[mean.rss(), errors(&mean)[0]], 6.0);
        assert_eq!(fit.std_errors()[1], None);
    }
}

#[test]
fn cancelling_ends_every_kind_of_fit_at_once() {
    let (model, line, (x, y)) = (decay(), Model::new(|x, [a, b]| a + b * x), decay_data(30, 0));
    let huber = residua::Loss::Huber;
    for setup in [
        model.fit(&x, &y),
        model.fit(&x, &y).loss(huber),
        line.fit(&x, &y),
        line.fit(&x, &y).loss(huber),
    ] {
        let mut calls = 0;
        let result = setup.solve_with(|_| {
            calls += 1;
            ControlFlow::Break(())
        });
        assert_eq!((failure(result), calls), (Termination::Cancelled, 1));
    }
}

#[test]
fn a_fit_that_fails_on_a_wrong_jacobian_says_so() {
    let residuals = |b: &[f64]| [b[0] - 1.0, b[0] * b[1] - 3.0, b[1] - 2.0];
    let forgetful = Problem::with_jacobian(2, residuals, |b, j| {
        j.copy_from_slice(&[1.0, 0.0, b[1], -b[0], 0.0, -1.0])
    });
    assert!(matches!(forgetful.solve(), Err(Error::WrongJacobian { column: 1, .. })));
}
