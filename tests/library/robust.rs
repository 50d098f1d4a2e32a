//! Robust losses.

use residua::{Linear, Loss, Problem};

use crate::support::{DECAY, LOSSES, assert_digits, decay, decay_data, errors, grid, rho};

fn with_outliers(seed: u64) -> (Vec<f64>, Vec<f64>) {
    let (x, mut y) = decay_data(60, seed);
    y.iter_mut().skip(seed as usize % 7).step_by(9).for_each(|y| *y += 4.0);
    (x, y)
}

#[test]
fn each_loss_is_minimised_at_the_scale_of_its_own_residuals() {
    let model = decay();
    for (loss, k) in LOSSES.into_iter().zip([1.345, 1.287, 2.385, 2.571, 4.685]) {
        for seed in 1..7 {
            let (x, y) = with_outliers(seed);
            let setup = model.fit(&x, &y).loss(loss);
            let fit = setup.solve().unwrap();
            let (residuals, (_, scale)) =
                (setup.residuals(fit.params()).unwrap(), fit.loss().unwrap());
            let mut sizes: Vec<f64> = residuals.iter().map(|r| r.abs()).collect();
            sizes.sort_by(f64::total_cmp);
            assert_digits(
                &[scale, fit.rss()],
                &[k * (sizes[29] + sizes[30]) / 2.0 / 0.6745, setup.rss(fit.params()).unwrap()],
                6.0,
            );

            let cost = |b: &[f64]| {
                setup
                    .residuals(b)
                    .unwrap()
                    .iter()
                    .map(|r| rho(loss, (r / scale).powi(2)).0)
                    .sum::<f64>()
            };
            for (j, sign) in [0, 1, 2].into_iter().flat_map(|j| [(j, 1.0), (j, -1.0)]) {
                let mut moved = fit.params().to_vec();
                moved[j] += sign * 1e-6;
                assert!(cost(&moved) > cost(fit.params()), "{loss:?} {seed}");
                assert!(
                    (fit.params()[j] - DECAY[j]).abs() < 5.0 * errors(&fit)[j].min(0.05),
                    "{loss:?} {seed}\n{fit}"
                );
            }
        }
    }
}

#[test]
fn all_ways_in_agree() {
    let x = grid(40, 0.0, 1.0);
    let y: Vec<f64> = with_outliers(2).1[20..].to_vec();
    let sigma = grid(40, 1.0, 2.0);
    let design: Vec<f64> = x.iter().flat_map(|&x| [1.0, x]).collect();
    for loss in LOSSES {
        let linear =
            Linear::from_rows(&design, 40, 2, &y).sigma(&sigma).loss(loss).solve().unwrap();
        let divided = |[a, b]: [residua::Dual<2>; 2]| {
            (0..40).map(|i| (a + b * x[i] - y[i]) / sigma[i]).collect::<Vec<_>>()
        };
        let problem = Problem::new(divided).loss(loss).solve().unwrap();
        assert_digits(
            &[problem.params(), &errors(&problem)].concat(),
            &[linear.params(), &errors(&linear)].concat(),
            6.0,
        );
    }
}

#[test]
fn exact_data_with_outliers_are_fitted_exactly() {
    let (model, x) = (decay(), grid(30, 0.0, 6.0));
    let mut y = model.predict(&x, &DECAY).unwrap();
    for outlier in [0.0, 5.0] {
        y[7] += outlier;
        for loss in LOSSES {
            assert_digits(model.fit(&x, &y).loss(loss).solve().unwrap().params(), &DECAY, 9.0);
            let problem = Problem::new(|[a, k, c]| {
                x.iter().zip(&y).map(move |(x, y)| a * (-k * x).exp() + c - y)
            });
            let fit = problem.start([2.0, 1.0, 0.5]).loss(loss).solve().unwrap();
            assert_digits(fit.params(), &DECAY, 9.0);
            assert!(fit.loss().unwrap().1 > 1e-16, "the scale is below rounding error");
        }
    }
}

#[test]
fn a_wide_scale_is_plain_least_squares() {
    let (model, (x, y)) = (decay(), decay_data(25, 0));
    let (plain, wide) = (
        model.fit(&x, &y).solve().unwrap(),
        model.fit(&x, &y).loss(Loss::Huber).loss_scale(1e3).solve().unwrap(),
    );
    assert_digits(
        &[wide.params(), &errors(&wide)].concat(),
        &[plain.params(), &errors(&plain)].concat(),
        6.0,
    );
}

#[test]
fn one_wild_value_in_any_row_does_not_move_the_fit() {
    let (model, line, (x, clean)) =
        (decay(), residua::Model::new(|x, [a, b]| a + b * x), decay_data(30, 3));
    let slope = line.fit(&x, &clean).solve().unwrap().params()[1];
    for loss in [Loss::Huber, Loss::Cauchy, Loss::Tukey] {
        for (row, wild) in [0, 7, 29]
            .into_iter()
            .flat_map(|row| [-5.0, 40.0, 1e15, 9.9e37].map(|wild| (row, wild)))
        {
            let mut y = clean.clone();
            y[row] = wild;
            for setup in [
                model.fit(&x, &y),
                model.fit(&x, &y).start([2.0, 1.0, 0.5]),
                model.fit(&x, &y).start(DECAY).loss_scale(0.1).local(),
            ] {
                let fit = setup
                    .loss(loss)
                    .solve()
                    .unwrap_or_else(|error| panic!("{loss:?} {row} {wild}: {error}"));
                assert!(
                    fit.params().iter().zip(DECAY).all(|(b, truth)| (b - truth).abs() < 0.25),
                    "{loss:?} {row} {wild}\n{fit}"
                );
            }
            assert!(
                (line.fit(&x, &y).loss(loss).solve().unwrap().params()[1] - slope).abs() < 0.2,
                "{loss:?} {row} {wild}"
            );
        }
    }
}

#[test]
fn a_parameter_that_rests_on_outliers_gets_no_error() {
    let (_, mut y) = decay_data(30, 3);
    (y[0], y[1]) = (100.0, -100.0);
    let design: Vec<f64> = (0..30).flat_map(|i| [1.0, f64::from(i < 2)]).collect();
    let fit = Linear::from_rows(&design, 30, 2, &y).loss(Loss::Huber).solve().unwrap();
    assert!(fit.std_errors()[0].is_some() && fit.std_errors()[1].is_none(), "{fit}");
}

#[test]
fn absolute_sigmas_hold_under_a_loss() {
    let (model, (x, y), sigma) = (decay(), decay_data(200, 3), [0.5; 200]);
    let setup = || model.fit(&x, &y).sigma(&sigma).absolute_sigma();
    let robust = setup().loss(Loss::Huber).loss_scale(1.345).solve().unwrap();
    assert_digits(
        &[errors(&robust)[1] * 0.95f64.sqrt()],
        &[errors(&setup().solve().unwrap())[1]],
        2.0,
    );
}
