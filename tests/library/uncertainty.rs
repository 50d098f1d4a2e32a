//! Weights, intervals, bands and the measures of a fit.

use residua::nalgebra::{DMatrix, DVector};
use residua::{Linear, Loss, Model};

use crate::support::{DECAY, assert_digits, decay, decay_data, errors, grid, normal, refusal};

#[test]
fn sigma_weights_and_covariance_mean_the_same() {
    let (model, (x, y)) = (decay(), decay_data(30, 0));
    let sigma = grid(30, 0.02, 0.1);
    let weights: Vec<f64> = sigma.iter().map(|s| s.powi(-2)).collect();
    let covariance = DMatrix::from_diagonal(&DVector::from(sigma.clone()).map(|s| s * s));
    let figures = |fit: residua::Fit| {
        [fit.params(), &errors(&fit), &[fit.rss(), fit.aic().unwrap(), fit.r_squared().unwrap()]]
            .concat()
    };
    let setup = || model.fit(&x, &y).start(DECAY);
    let relative = setup().sigma(&sigma).solve().unwrap();
    for other in [
        setup().weights(&weights),
        setup().covariance(&covariance),
        setup().covariance(covariance.as_slice()),
    ] {
        assert_digits(&figures(other.solve().unwrap()), &figures(relative.clone()), 9.0);
    }

    let tenfold: Vec<f64> = sigma.iter().map(|s| 10.0 * s).collect();
    let scaled = setup().sigma(&tenfold).solve().unwrap();
    assert_digits(
        &[&errors(&scaled)[..], &[scaled.aic().unwrap()]].concat(),
        &[&errors(&relative)[..], &[relative.aic().unwrap()]].concat(),
        9.0,
    );
    let absolute = setup().sigma(&sigma).absolute_sigma().solve().unwrap();
    assert_digits(
        &[errors(&absolute)[1] * relative.reduced_chi_square().unwrap().sqrt()],
        &errors(&relative)[1..2],
        12.0,
    );
}

#[test]
fn a_row_of_zero_weight_does_not_count() {
    let (model, (x, y)) = (decay(), decay_data(30, 0));
    let weights: Vec<f64> = (0..30).map(|i| f64::from(i < 20)).collect();
    let (masked, cut) = (
        model.fit(&x, &y).weights(&weights).solve().unwrap(),
        model.fit(&x[..20], &y[..20]).solve().unwrap(),
    );
    assert_eq!(masked.dof(), 17);
    assert_digits(
        &[errors(&masked)[0], masked.bic().unwrap()],
        &[errors(&cut)[0], cut.bic().unwrap()],
        6.0,
    );
}

#[test]
fn a_full_covariance_gives_generalised_least_squares() {
    let mut rng = fastrand::Rng::with_seed(0);
    let (x, y) = (
        DMatrix::from_fn(300, 3, |_, _| normal(&mut rng)),
        DVector::from_fn(300, |_, _| normal(&mut rng)),
    );
    let covariance = DMatrix::from_fn(300, 300, |i, j| 0.8f64.powi(i.abs_diff(j) as i32));
    let precision = covariance.clone().try_inverse().unwrap();
    let spread = (x.transpose() * &precision * &x).try_inverse().unwrap();
    let fit = Linear::new(&x, &y).covariance(&covariance).absolute_sigma().solve().unwrap();
    assert_digits(fit.params(), (&spread * x.transpose() * precision * &y).as_slice(), 10.0);
    assert_digits(fit.covariance().as_slice(), spread.as_slice(), 9.0);
}

#[test]
fn a_line_has_the_textbooks_statistics() {
    let (x, y) = ([1.0, 2.0, 3.0, 4.0, 5.0], [2.0, 4.0, 5.0, 4.0, 5.0]);
    let line = Model::new(|x, [a, b]| a + b * x);
    let setup = line.fit(&x, &y);
    let fit = setup.solve().unwrap();
    // By hand: y = 2.2 + 0.6 x, S = 2.4, s² = 0.8, and t on 3 degrees of freedom is 3.182446305.
    let (t, likelihood) = (3.182446305284263, 5.0 * ((std::f64::consts::TAU * 0.48).ln() + 1.0));
    let measures = [
        fit.r_squared(),
        fit.reduced_chi_square(),
        fit.aic(),
        fit.bic(),
        Some(fit.correlation()[(0, 1)]),
    ];
    assert_digits(
        &measures.map(Option::unwrap),
        &[0.6, 0.8, likelihood + 6.0, likelihood + 3.0 * 5f64.ln(), -3.0 / 11f64.sqrt()],
        12.0,
    );
    let interval = [0.6 - t * 0.08f64.sqrt(), 0.6 + t * 0.08f64.sqrt()];
    assert_digits(&fit.intervals(0.95).unwrap()[1].unwrap(), &interval, 9.0);
    assert_digits(
        &setup.profile_intervals(&fit, 0.95).unwrap()[1].map(Option::unwrap),
        &interval,
        6.0,
    );
    // The leverage is 0.6 at the ends.
    let bands = [line.confidence_band(&fit, &x, 0.95), line.prediction_band(&fit, &x, None, 0.95)];
    assert_digits(
        &bands.map(|band| band.unwrap()[0].interval.unwrap()[1]),
        &[2.8 + t * 0.48f64.sqrt(), 2.8 + t * 1.28f64.sqrt()],
        9.0,
    );
    assert_digits(
        &[setup.studentized_residuals(&fit).unwrap()[0].unwrap()],
        &[-0.8 / 0.32f64.sqrt()],
        12.0,
    );
    assert!(fit.to_string().contains("b1            0.600       0.283  -0.300 to 1.500"), "{fit}");
}

#[test]
fn quantiles_are_right_at_any_degrees_of_freedom() {
    let mean = Model::new(|_, [a]| a);
    for (dof, t) in [
        (1, 12.70620473617),
        (30, 2.042272456301),
        (4999, 1.960438646662),
        (100_000, 1.959987707535),
    ] {
        let y = grid(dof + 1, 0.0, 1.0);
        let estimate = mean.fit(&y, &y).solve().unwrap().estimate(0).unwrap();
        assert_digits(
            &[(estimate.interval.unwrap()[1] - estimate.value) / estimate.std_error.unwrap()],
            &[t],
            8.0,
        );
    }
}

#[test]
fn without_spare_rows_there_are_no_errors() {
    let fit = decay().fit(&[0.0, 1.0, 2.0], &[4.0, 2.5, 1.75]).solve().unwrap();
    assert_eq!((fit.dof(), fit.std_errors(), fit.reduced_chi_square()), (0, &[None; 3][..], None));
    assert!(
        fit.covariance().iter().all(|entry| entry.is_nan())
            && fit.to_string().contains("cannot be estimated")
    );
}

#[test]
fn a_profile_ends_where_s_crosses_and_is_open_where_it_does_not() {
    let x = grid(8, 1.0, 8.0);
    let y = [1.1, 1.7, 3.2, 3.4, 4.9, 5.0, 6.5, 6.6];
    let model = Model::new(|x, [a, k]| a * x / (k + x));
    let setup = model.fit(&x, &y);
    let fit = setup.solve().unwrap();
    let threshold = fit.rss() * (1.0 + 2.446911851145f64.powi(2) / 6.0);
    for (j, [low, high]) in setup.profile_intervals(&fit, 0.95).unwrap().into_iter().enumerate() {
        let at_end = model.fit(&x, &y).fix(j, low.unwrap()).solve().unwrap();
        assert_digits(&[at_end.rss()], &[threshold], 6.0);
        assert_eq!(high, None);
    }
    let bounded = model.fit(&x, &y).bound(1, ..=100.0);
    assert_eq!(bounded.profile_intervals(&fit, 0.95).unwrap()[1][1], Some(100.0));
    assert!(refusal(setup.loss(Loss::Huber).profile_intervals(&fit, 0.95)).contains("robust loss"));
}

#[test]
fn intervals_and_bands_cover_95_percent() {
    let (model, place) = (decay(), [1.3]);
    let curve = model.predict(&place, &DECAY).unwrap()[0];
    for (rows, trials) in [(20, 8000), (200, 2500)] {
        for (is_weighted, loss) in [
            (false, None),
            (true, None),
            (false, Some(Loss::Huber)),
            (true, Some(Loss::Cauchy)),
            (false, Some(Loss::Tukey)),
        ] {
            let mut rng = fastrand::Rng::with_seed(rows as u64);
            let x = grid(rows, 0.0, 6.0);
            let truth = model.predict(&x, &DECAY).unwrap();
            let noise = |value: f64| if is_weighted { 0.02 * value } else { 0.05 };
            // Only in proportion to the noise, as relative weights may be.
            let sigma: Vec<f64> = truth.iter().map(|&value| 7.0 * noise(value)).collect();
            let mut covered = [0; 5];
            for _ in 0..trials {
                let y: Vec<f64> =
                    truth.iter().map(|&value| value + noise(value) * normal(&mut rng)).collect();
                let setup = model.fit(&x, &y).start(DECAY);
                let setup = if is_weighted { setup.sigma(&sigma) } else { setup };
                let fit =
                    loss.into_iter().fold(setup, |setup, loss| setup.loss(loss)).solve().unwrap();
                let new_sigma = [7.0 * noise(curve)];
                let mut intervals = fit.intervals(0.95).unwrap();
                intervals.push(model.confidence_band(&fit, &place, 0.95).unwrap()[0].interval);
                intervals.push(
                    model
                        .prediction_band(&fit, &place, is_weighted.then_some(&new_sigma), 0.95)
                        .unwrap()[0]
                        .interval,
                );
                let targets =
                    DECAY.into_iter().chain([curve, curve + noise(curve) * normal(&mut rng)]);
                for ((count, interval), target) in covered.iter_mut().zip(intervals).zip(targets) {
                    *count += u32::from(
                        interval.is_some_and(|[low, high]| (low..=high).contains(&target)),
                    );
                }
            }
            let shares = covered.map(|count| f64::from(count) / f64::from(trials));

            assert!(
                shares.iter().all(|share| (0.93..=0.97).contains(share)),
                "{rows} rows, weighted {is_weighted}, {loss:?}: {shares:?}"
            );
        }
    }
}

#[test]
fn a_row_of_zero_weight_may_hold_anything() {
    let (x, y, weights) = (
        [0.0, 1.0, 2.0, 3.0, 4.0, 5.0],
        [7.0, 1.1, 2.3, 1e20, 3.9, 4.1],
        [0.0, 1.0, 1.0, 0.0, 1.0, 1.0],
    );
    for model in [Model::new(|x, [a, b]| a * x.ln() + b), Model::new(|x, [a, b]| a * (b * x).ln())]
    {
        let figures = |fit: Result<residua::Fit, _>| {
            fit.map(|fit| [fit.params()[0], errors(&fit)[0], fit.r_squared().unwrap()]).unwrap()
        };
        let kept = model.fit(&[1.0, 2.0, 4.0, 5.0], &[1.1, 2.3, 3.9, 4.1]).solve();
        assert_digits(&figures(model.fit(&x, &y).weights(&weights).solve()), &figures(kept), 6.0);
    }
}

#[test]
fn what_cannot_be_known_is_withheld_or_refused() {
    let (model, (x, y)) = (decay(), decay_data(30, 0));
    let bounded = model.fit(&x, &y).bound("c", ..=0.8).bound("c", -1.0..).solve().unwrap();
    assert_eq!(
        (bounded.params()[2], bounded.derived(0.95, |b| 2.0 * b[2]).unwrap().std_error),
        (0.8, None)
    );
    let fit = model.fit(&x, &y).solve().unwrap();
    assert!(
        refusal(model.fit(&x, &y).sigma(&y).profile_intervals(&fit, 0.95))
            .contains("not of this setup")
    );
    assert!(
        model
            .fit(&x, &y)
            .time_limit(std::time::Duration::ZERO)
            .profile_intervals(&fit, 0.95)
            .is_err()
    );
    assert!(refusal(model.prediction_band(&fit, &x, Some(&y), 0.95)).contains("unweighted"));
}

#[test]
fn a_linear_problem_has_the_bands_of_the_same_model() {
    let (line, (x, y)) = (Model::new(|x, [a, b]| a + b * x), decay_data(30, 0));
    let design: Vec<f64> = x.iter().flat_map(|&x| [1.0, x]).collect();
    let (linear, fit) = (Linear::from_rows(&design, 30, 2, &y), line.fit(&x, &y).solve().unwrap());
    assert_eq!(linear.confidence_band(&fit, 0.9), line.confidence_band(&fit, &x, 0.9));
    assert_eq!(linear.prediction_band(&fit, None, 0.9), line.prediction_band(&fit, &x, None, 0.9));
}
