//! Ends that first derivatives cannot judge: heavy rows, redundancy, noisy functions and limits.

use std::cell::Cell;

use fastrand::Rng;
use residua::{BestPoint, Error, Expr, Fit, Loss, Model, Problem, Status, Termination};

use crate::support::{assert_digits, decay, decay_data, errors, grid, normal};

#[test]
fn a_heavy_row_hides_no_descent_of_the_others() {
    for weight in [1e3, 1e6, 1e9, 1e12] {
        let tied = Problem::new(|[p, u, v]| {
            [weight * (p - 4e5), 10.0 * (v - u * u), 1.0 - u, p - 4e5 + u - 1.2]
        });
        let fit = tied.start([4e5, -1.2, 1.0]).solve().unwrap();
        assert_digits(&[fit.rss(), fit.params()[1]], &[0.02, 1.1], 5.0);
    }
}

#[test]
fn a_redundant_product_is_a_minimum_at_any_count_of_rows() {
    let circuit = Model::new(|t, [v, r, c]| v * (-t / (r * c)).exp());
    let plain = Model::new(|t, [v, tau]| v * (-t / tau).exp());
    for rows in [10, 20, 100, 1000] {
        let (t, y) = decay_data(rows, 3);
        let fit = circuit.fit(&t, &y).start([4.0, 3.0, 0.5]).solve().unwrap();
        let reduced = plain.fit(&t, &y).solve().unwrap();
        assert_digits(&[fit.rss(), errors(&fit)[0]], &[reduced.rss(), errors(&reduced)[0]], 6.0);
        assert_eq!(fit.statuses()[1..], [Status::Undetermined; 2]);
    }
}

#[test]
fn a_network_without_a_datum_converges() {
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let truth = Vec::from_iter((0..12).map(|_| 10.0 * rng.f64()));
        let pairs = (0..6).flat_map(|i| (0..i).map(move |j| (2 * i, 2 * j)));
        let measured = Vec::from_iter(pairs.map(|(i, j)| {
            let distance = (truth[i] - truth[j]).hypot(truth[i + 1] - truth[j + 1]);
            (i, j, distance + 0.01 * normal(rng))
        }));
        let network = || {
            Problem::dynamic(12, |b| {
                let misfit =
                    |&(i, j, d): &(usize, usize, f64)| (b[i] - b[j]).hypot(b[i + 1] - b[j + 1]) - d;
                measured.iter().map(misfit).collect::<Vec<_>>()
            })
            .start(&truth)
        };
        let free = network().solve().unwrap();
        let held = network().fix(0, truth[0]).fix(1, truth[1]).fix(2, truth[2]).solve().unwrap();
        assert_digits(&[free.rss()], &[held.rss()], 7.0);
        assert_eq!(free.rank(), 9);
    }
}

#[test]
fn a_knee_is_found_whether_or_not_it_lies_on_a_row() {
    let (knee, x) = (Model::new(|x, [a, b, c]| (a + b * x).min(c)), grid(15, 0.0, 7.0));
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let y = Vec::from_iter(x.iter().map(|x| (1.0 + x).min(4.5) + 0.3 * normal(rng)));
        let setup = || knee.fit(&x, &y).start([1.0, 1.0, 4.5]);
        setup().solve().unwrap();
        setup().loss(Loss::Huber).solve().unwrap();
    }
}

#[test]
fn the_search_keeps_a_calibration_whose_response_is_constant() {
    let ellipse = Model::with_predictors(|[x, y], [u, v, g, h]| (g * (x - u)).hypot(h * (y - v)));
    for seed in 0..10 {
        let rng = &mut Rng::with_seed(seed);
        let point = |angle: f64| {
            let radius = 1.0 + 0.01 * normal(rng);
            (3.0 + 8.0 * radius * angle.cos(), -5.0 + 12.0 * radius * angle.sin())
        };
        let (x, y): (Vec<f64>, Vec<f64>) = grid(30, 0.0, 6.0).into_iter().map(point).unzip();
        let fit = ellipse.fit([&x, &y], &[10.0; 30]).start([2.0, -4.0, 1.0, 1.0]).solve().unwrap();
        assert_digits(fit.params(), &[3.0, -5.0, 10.0 / 8.0, 10.0 / 12.0], 1.3);
    }
}

/// Logistic growth from 0.1 to each time, by the Bogacki-Shampine pair with step control.
fn integrate(&[rate, capacity]: &[f64; 2], times: &[f64], tolerance: f64) -> Vec<f64> {
    let slope = |y: f64| rate * y * (1.0 - y / capacity);
    let (mut t, mut y, mut size) = (0.0, 0.1, 0.1f64);
    let advance = |&end: &f64| {
        while t < end {
            let h = size.min(end - t);
            let k1 = slope(y);
            let k2 = slope(y + 0.5 * h * k1);
            let k3 = slope(y + 0.75 * h * k2);
            let next = y + h * (2.0 * k1 + 3.0 * k2 + 4.0 * k3) / 9.0;
            let error = h * (-5.0 * k1 + 6.0 * k2 + 8.0 * k3 - 9.0 * slope(next)).abs() / 72.0;
            if error <= tolerance * y {
                (t, y) = (t + h, next);
            }
            size = h * (0.9 * (tolerance * y / error).cbrt()).clamp(0.2, 5.0);
        }
        y
    };
    times.iter().map(advance).collect()
}

#[test]
fn differences_around_an_adaptive_integrator_converge_in_few_calls() {
    let times = grid(20, 0.5, 10.0);
    let closed = Model::new(|t, [r, c]| c / (1.0 + (10.0 * c - 1.0) * (-r * t).exp()));
    for (seed, tolerance) in (0..30).zip([1e-4, 1e-6, 1e-8].into_iter().cycle()) {
        let (rng, calls) = (&mut Rng::with_seed(seed), Cell::new(0));
        let curve = integrate(&[0.9, 5.0], &times, 1e-10);
        let y = Vec::from_iter(curve.iter().map(|y| y + 0.05 * normal(rng)));
        let residuals = |b: &[f64]| {
            calls.set(calls.get() + 1);
            let curve = integrate(&[b[0], b[1]], &times, tolerance);
            Vec::from_iter(curve.iter().zip(&y).map(|(curve, y)| curve - y))
        };
        let fit = Problem::finite_differences(2, residuals).start([0.6, 4.0]).solve().unwrap();
        let exact = closed.fit(&times, &y).start([0.6, 4.0]).solve().unwrap();
        for j in 0..2 {
            assert!((fit.params()[j] - exact.params()[j]).abs() < 0.2 * errors(&exact)[j], "{fit}");
        }
        assert_digits(&errors(&fit), &errors(&exact), 1.3);
        assert!(calls.get() < 300, "seed {seed}: {} calls", calls.get());
    }
}

#[test]
fn a_periodic_error_is_measured_as_noise() {
    let (x, y) = decay_data(20, 5);
    let exact = decay().fit(&x, &y).solve().unwrap();
    for k in 0..60 {
        let residuals = |b: &[f64]| {
            let error = |x: f64| 1e-6 * (3e14 * (b[0] - b[1] + b[2]) + 50.0 * x).cos();
            Vec::from_iter((0..20).map(|i| b[0] * (-b[1] * x[i]).exp() + b[2] + error(x[i]) - y[i]))
        };
        let start = [2.0 + 0.03 * f64::from(k), 1.0, 0.5];
        let fit = Problem::finite_differences(3, residuals).start(start).solve().unwrap();
        assert_digits(fit.params(), exact.params(), 2.5);
    }
}

#[test]
fn a_right_jacobian_passes_where_it_vanishes() {
    for power in 2..6 {
        let slope =
            |b: &[f64], jacobian: &mut [f64]| jacobian[0] = f64::from(power) * b[0].powi(power - 1);
        Problem::with_jacobian(1, |b| [b[0].powi(power)], slope).check_jacobian(&[0.0]).unwrap();
    }
}

#[test]
fn differences_are_right_at_an_inflection() {
    for frequency in [1e-3, 1.0, 1e4, 1e8] {
        let wave = Problem::finite_differences(1, |b| [(frequency * b[0]).sin()]);
        assert_digits(&[wave.jacobian(&[0.0]).unwrap()[(0, 0)]], &[frequency], 6.0);
    }
}

#[test]
fn a_jacobian_that_is_off_by_a_factor_is_refused() {
    let (x, y) = decay_data(20, 1);
    let solve = |factor: f64| {
        let residuals =
            |b: &[f64]| Vec::from_iter((0..20).map(|i| b[0] * (-b[1] * x[i]).exp() + 1.0 - y[i]));
        let problem = Problem::with_jacobian(2, residuals, |b, jacobian| {
            for (i, x) in x.iter().enumerate() {
                jacobian[2 * i] = (-b[1] * x).exp();
                jacobian[2 * i + 1] = -factor * b[0] * x * (-b[1] * x).exp();
            }
        });
        problem.start([2.0, 1.0]).solve()
    };
    solve(1.0).unwrap();
    for factor in [0.5, 0.9, 1.1, 2.0, -1.0] {
        assert!(matches!(solve(factor), Err(Error::WrongJacobian { column: 1, .. })), "{factor}");
    }
}

#[test]
fn known_noise_needs_no_weights() {
    let (x, y) = decay_data(20, 2);
    let model = decay();
    let [bare, ones] = [model.fit(&x, &y), model.fit(&x, &y).sigma(&[1.0; 20])]
        .map(|setup| setup.absolute_sigma().solve().unwrap());
    assert_digits(&errors(&bare), &errors(&ones), 9.0);
}

#[test]
fn a_bound_that_bites_never_improves_a_criterion() {
    let (model, (x, y)) = (decay(), decay_data(20, 4));
    let free = model.fit(&x, &y).solve().unwrap();
    for j in 0..3 {
        let bound = model.fit(&x, &y).bound(j, free.params()[j] + 1e-3..).solve().unwrap();
        assert!(bound.aic() > free.aic() && bound.bic() > free.bic());
    }
}

fn limit(result: Result<Fit, Error>) -> BestPoint {
    result.unwrap_err().best().unwrap().clone()
}

fn destinations(best: &BestPoint) -> Vec<(usize, f64)> {
    best.departures.iter().map(|departure| (departure.parameter, departure.limit)).collect()
}

#[test]
fn a_limit_names_the_parameters_that_leave_and_estimates_the_others() {
    let (x, rng) = (grid(40, 0.0, 5.0), &mut Rng::with_seed(0));
    let y = Vec::from_iter(x.iter().map(|x| 2.0 + x + 0.05 * x * x + 0.05 * normal(rng)));
    let line = Model::new(|x, [c, b]| c + b * x).fit(&x, &y).solve().unwrap();
    for sign in [1.0, -1.0] {
        let saturation = Model::new(|x, [c, v, k]| c + sign * v * x / (k + x));
        let best = limit(saturation.fit(&x, &y).start([2.0, sign, 3.0]).bound(2, 0.0..).solve());
        assert!(matches!(best.termination, Termination::Plateau { .. }), "{best}");
        assert_eq!(destinations(&best), [(1, sign * f64::INFINITY), (2, f64::INFINITY)]);
        assert_digits(&[best.params[0], best.rss], &[line.params()[0], line.rss()], 6.0);
        assert_digits(&[best.std_errors[0].unwrap()], &errors(&line)[..1], 1.5);
        assert_eq!(best.std_errors[1..], [None; 2]);
    }
}

#[test]
fn a_curve_that_only_tends_to_a_line_has_no_minimum() {
    let curves: [fn(Expr, [Expr; 3]) -> Expr; 3] = [
        |x, [c, a, k]| c + a * (-k * x).exp(),
        |x, [c, a, k]| c + a * (1.0 - (-k * x).exp()),
        |x, [c, a, k]| c + a * (1.0 + k * x).ln(),
    ];
    for (seed, curve) in (0..60).zip(curves.into_iter().cycle()) {
        let (x, rng) = (grid(8, 1.0, 6.0), &mut Rng::with_seed(seed));
        let y = Vec::from_iter(x.iter().map(|x| x + 0.05 * x * x + 0.02 * normal(rng)));
        let model = Model::new(curve);
        let setup = model.fit(&x, &y).bound(2, 0.0..);
        assert!(matches!(setup.solve(), Err(Error::NotConverged(_))), "seed {seed}");
        let best = limit(setup.local().solve());
        assert!(best.departure(1).is_some_and(|a| a.limit.is_infinite()), "seed {seed}: {best}");
    }
}

#[test]
fn what_a_limit_leaves_without_effect_has_no_error() {
    let step = Model::new(|x, [a, k, m]| a / (1.0 + (k * (m - x)).exp()));
    let best = limit(step.fit(&grid(6, 1.0, 6.0), &[0.1, 0.0, -0.1, 1.1, 0.9, 1.0]).solve());
    assert!(best.std_errors[0].is_some() && best.std_errors[1..] == [None; 2], "{best}");
}

#[test]
fn an_outlier_at_the_end_does_not_lead_a_redescending_loss_from_a_good_start() {
    for (seed, loss) in (0..20).zip([Loss::Tukey, Loss::Arctan].into_iter().cycle()) {
        let (x, mut y) = decay_data(12, seed);
        y[0] += 3.0 + seed as f64;
        let fit = decay()
            .fit(&x, &y)
            .start([3.0, 0.7, 1.0])
            .loss(loss)
            .loss_scale(0.2)
            .local()
            .solve()
            .unwrap();
        assert!((fit.params()[0] - 3.0).abs() < 0.5, "seed {seed}\n{fit}");
    }
}
