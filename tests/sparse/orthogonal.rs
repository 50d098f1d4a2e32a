//! Errors in x.

use fastrand::Rng;
use residua::{Dual, Error, Input, Loss, Model, Problem, Status};

use crate::{assert_near, assert_same, normal};

fn noisy(
    seed: u64,
    rows: usize,
    curve: impl Fn(f64) -> f64,
    sigma: [f64; 2],
) -> (Vec<f64>, Vec<f64>) {
    let rng = &mut Rng::with_seed(seed);
    let truth = (0..rows).map(|i| 4.0 * i as f64 / rows as f64);
    truth.map(|x| (x + sigma[0] * normal(rng), curve(x) + sigma[1] * normal(rng))).unzip()
}

fn line() -> Model {
    Model::new(|x, [a, b]| a + b * x)
}

/// Deming's slope, for a ratio of the variances of y and x.
fn deming(x: &[f64], y: &[f64], ratio: f64) -> f64 {
    let centred = |v: &[f64]| {
        let mean = v.iter().map(|value| value - v[0]).sum::<f64>() / v.len() as f64;
        v.iter().map(|value| value - v[0] - mean).collect::<Vec<_>>()
    };
    let (x, y) = (centred(x), centred(y));
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let difference = dot(&y, &y) - ratio * dot(&x, &x);
    (difference + difference.hypot(2.0 * ratio.sqrt() * dot(&x, &y))) / (2.0 * dot(&x, &y))
}

#[test]
fn a_line_has_demings_slope_at_any_size_and_origin() {
    for (rows, origin) in [(5, 0.0), (50, 1e4), (50, 1e6), (50, 1.7e9), (20_000, 0.0)] {
        let (x, y) = noisy(1, rows, |x| 1.0 + 2.0 * x, [0.3, 0.2]);
        let (x_sigma, y_sigma) = (vec![0.3; rows], vec![0.2; rows]);
        let model = line();
        let solve =
            |x: &Vec<f64>| model.fit(x, &y).sigma(&y_sigma).x_sigma(&x_sigma).solve().unwrap();
        let far: Vec<f64> = x.iter().map(|x| x + origin).collect();
        let (fit, error) = (solve(&far), solve(&x).std_errors()[1].unwrap());
        assert_near(fit.params()[1], deming(&far, &y, 4.0 / 9.0), 1e-4 * error);
        assert_near(fit.std_errors()[1].unwrap(), error, 1e-4 * error);
    }
}

#[test]
fn a_curve_agrees_with_the_dense_problem_in_all_unknowns() {
    let (x, y) = noisy(2, 25, |x| 5.0 * (-0.8 * x).exp() + 1.0, [0.1, 0.05]);
    let x_sigma: Vec<f64> = (0..25).map(|i| 0.05 * f64::from(i % 4)).collect();
    let y_sigma: Vec<f64> = (0..25).map(|i| 0.04 + 0.01 * f64::from(i % 3)).collect();
    let model = Model::new(|x, [a, k, c]| a * (-k * x).exp() + c);
    let dense = || {
        let residuals = |b: &[Dual<8>]| {
            let misfit = |i: usize| {
                (b[0] * (-b[1] * (x[i] + x_sigma[i] * b[3 + i])).exp() + b[2] - y[i]) / y_sigma[i]
            };
            (0..25).flat_map(|i| [misfit(i), b[3 + i]]).collect::<Vec<_>>()
        };
        Problem::dynamic(28, residuals).start([&[5.0, 0.7, 1.0][..], &[0.0; 25]].concat()).local()
    };
    let setup = || model.fit(&x, &y).sigma(&y_sigma);

    let (fit, expected) = (setup().x_sigma(&x_sigma).solve().unwrap(), dense().solve().unwrap());
    assert_same(&fit, &expected);
    (0..25)
        .for_each(|i| assert_near(fit.x[0][i], x[i] + x_sigma[i] * expected.params()[3 + i], 1e-7));

    let fit = setup().fix(2, 1.0).bound(1, ..=0.7).x_sigma(&x_sigma).solve().unwrap();
    assert_eq!(fit.statuses(), [Status::Estimated, Status::AtBound, Status::Fixed]);
    assert_same(&fit, &dense().fix(2, 1.0).bound(1, ..=0.7).solve().unwrap());
}

#[test]
fn points_above_a_peak_do_not_slow_the_fit() {
    let peak = Model::new(|x, [a, m, s]| a * (-((x - m) / s).powi(2)).exp());
    for seed in 0..10 {
        let (x, y) = noisy(seed, 300, |x| 5.0 * (-((x - 2.0) / 0.7).powi(2)).exp(), [0.1, 0.1]);
        let fit = peak.fit(&x, &y).sigma(&[0.1; 300]).x_sigma(&[0.1; 300]).solve().unwrap();
        assert_near(fit.params()[1], 2.0, 4.0 * fit.std_errors()[1].unwrap());
        assert!(fit.iterations() < 100, "{}", fit.iterations());
    }
}

#[test]
fn exact_x_gives_the_ordinary_fit() {
    // The model has no slope at the first x.
    let x = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0];
    let (y, weights) = ([0.1, 2.1, 2.7, 99.0, 4.1, 4.4], [1.0, 2.0, 1.0, 0.0, 3.0, 1.0]);
    let model = Model::new(|x, [a, c]| a * x.sqrt() + c);
    let setup = || model.fit(&x, &y).weights(&weights);
    assert_same(&setup().x_sigma(&[0.0; 6]).solve().unwrap(), &setup().solve().unwrap());
}

#[test]
fn a_plane_is_the_same_whichever_variable_is_called_y() {
    let rng = &mut Rng::with_seed(3);
    let mut columns = [Vec::new(), Vec::new(), Vec::new()];
    for _ in 0..40 {
        let (u, v) = (normal(rng), normal(rng));
        columns
            .iter_mut()
            .zip([u, v, 2.0 * u - v])
            .for_each(|(column, x)| column.push(x + 0.2 * normal(rng)));
    }
    let ([u, v, w], ones) = (&columns, vec![1.0; 40]);
    let plane = Model::with_predictors(|[u, v], [a, b]| a * u + b * v);
    let [one, other] = [(v, w), (w, v)]
        .map(|(x, y)| plane.fit([u, x], y).x_sigma([&ones, &ones]).solve().unwrap());
    assert_near(one.rss(), other.rss(), 1e-10);
    assert_near(one.params()[1] * other.params()[1], 1.0, 1e-7);
}

#[test]
fn a_loss_sets_outliers_aside() {
    let (x, mut y) = noisy(4, 200, |x| 1.0 + 2.0 * x, [0.4, 0.1]);
    (0..10).for_each(|i| y[199 - 3 * i] -= 30.0);
    let model = line();
    let fit = model
        .fit(&x, &y)
        .sigma(&[0.1; 200])
        .loss(Loss::Tukey)
        .x_sigma(&[0.4; 200])
        .solve()
        .unwrap();
    assert_near(fit.params()[1], 2.0, 2.5 * fit.std_errors()[1].unwrap());
    assert!(fit.std_errors()[1].unwrap() < 0.08);
    assert_near(fit.loss().unwrap().1, 4.685, 1.0);
}

#[test]
fn bad_sigmas_are_named() {
    let (x, model) = ([1.0, 2.0, 3.0], line());
    let solve = |sigma: &[f64]| model.fit(&x, &x).x_sigma(sigma).solve().unwrap_err();
    let input = Input::XSigma(0);
    assert_eq!(solve(&[1.0, -1.0, 1.0]), Error::InvalidValue { input, row: 1, value: -1.0 });
    assert_eq!(solve(&[1.0]), Error::LengthMismatch { input, found: 1, expected: 3 });
    assert!(solve(&[1.0, 1.0, f64::NAN]).to_string().contains("x sigma is NaN at row 2"));
    assert!(
        model
            .fit(&x, &x)
            .x_sigma([&x, &x])
            .solve()
            .unwrap_err()
            .to_string()
            .contains("columns of x sigma")
    );
}
