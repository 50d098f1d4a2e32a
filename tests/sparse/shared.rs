//! Data sets with parameters in common.

use fastrand::Rng;
use residua::sparse::solve_shared;
use residua::{Dual, Error, Loss, Model, Problem};

use crate::{assert_near, assert_same, normal};

fn decay() -> Model {
    Model::new(|x, [a, k, c]| a * (-k * x).exp() + c).names(["a", "k", "c"])
}

fn decays(sets: usize, rows: usize) -> (Vec<f64>, Vec<Vec<f64>>) {
    let rng = &mut Rng::with_seed(1);
    let x: Vec<f64> = (0..rows).map(|i| 400.0 * i as f64 / rows as f64).collect();
    let curve = |set: usize| {
        let value = |x: &f64| (1 + set % 5) as f64 * (-0.01 * x).exp() + 0.5 + 0.02 * normal(rng);
        x.iter().map(value).collect()
    };
    (x.clone(), (0..sets).map(curve).collect())
}

#[test]
fn without_starts_it_agrees_with_the_dense_problem() {
    let ((x, curves), model) = (decays(4, 12), decay());
    let sigma = |set: usize| vec![0.02 * (1 + set) as f64; 12];
    let sigmas: Vec<_> = (0..4).map(sigma).collect();
    let dense = || {
        let residuals = |b: &[Dual<8>]| {
            let misfit = |s: usize, i: usize| {
                (b[1 + 2 * s] * (-b[0] * x[i]).exp() + b[2 + 2 * s] - curves[s][i]) / sigmas[s][i]
            };
            (0..48).map(|n| misfit(n / 12, n % 12)).collect::<Vec<_>>()
        };
        Problem::dynamic(9, residuals)
            .start([0.005, 1.0, 0.5, 2.0, 0.5, 3.0, 0.5, 4.0, 0.5])
            .local()
    };
    let sets = || (0..4).map(|s| model.fit(&x, &curves[s]).sigma(&sigmas[s]));

    let fit = solve_shared(["k"], sets()).unwrap();
    assert_same(&fit, &dense().solve().unwrap());
    assert_eq!(fit.names()[..4], ["k", "a[0]", "c[0]", "a[1]"]);
    assert_eq!(fit.sets[1], [3, 0, 4].map(|j| fit.params()[j]));

    let limited = sets().enumerate().map(|(s, set)| match s {
        1 => set.fix("c", 0.4),
        2 => set.bound("k", 0.0..=0.009),
        _ => set,
    });
    let expected = dense().fix(4, 0.4).bound(0, 0.0..=0.009).solve().unwrap();
    assert_same(&solve_shared(["k"], limited).unwrap(), &expected);
}

#[test]
fn sharing_everything_pools_the_rows_and_sharing_nothing_parts_them() {
    let ((x, curves), model) = (decays(3, 10), decay());
    let sets = || curves.iter().map(|y| model.fit(&x, y));
    let pooled = model.fit(&x.repeat(3), &curves.concat()).solve().unwrap();
    assert_same(&solve_shared([0, 1, 2], sets()).unwrap(), &pooled);

    let apart = solve_shared([""; 0], sets()).unwrap();
    for (found, set) in apart.sets.iter().zip(sets()) {
        let alone = set.solve().unwrap();
        (0..3).for_each(|j| assert_near(found[j], alone.params()[j], 1e-7));
    }
}

#[test]
fn sets_may_differ_in_model_and_be_too_short_alone() {
    let ((x, curves), model) = (decays(2, 30), decay());
    let rise = Model::new(|x, [k, top]| top * (1.0 - (-k * x).exp())).names(["k", "top"]);
    let (late, reading) = ([100.0], [7.0 * (1.0 - (-1.0f64).exp())]);
    let sets = [rise.fit(&late, &reading), model.fit(&x, &curves[0]), model.fit(&x, &curves[1])];
    let top = solve_shared(["k"], sets).unwrap().estimate("top[0]").unwrap();
    assert_near(top.value, 7.0, 3.0 * top.std_error.unwrap());
    assert!(top.std_error.unwrap() < 0.2);
}

#[test]
fn no_set_need_determine_the_shared_parameters_alone() {
    let model = decay();
    let times: Vec<[f64; 2]> =
        (0..12).map(|i| [10.0 * f64::from(i), 50.0 + 30.0 * f64::from(i)]).collect();
    let curves: Vec<_> =
        times.iter().map(|x| x.map(|t| (1.0 + x[0] / 50.0) * (-0.01 * t).exp() + 0.5)).collect();
    let fit =
        solve_shared(["k", "c"], times.iter().zip(&curves).map(|(x, y)| model.fit(x, y))).unwrap();
    assert_near(fit.params()[0], 0.01, 1e-9);
}

#[test]
fn a_dose_of_zero_has_the_right_derivatives() {
    let dose = [0.0, 0.5, 1.0, 2.0, 4.0, 8.0];
    let y = [0.02, 0.43, 0.58, 0.78, 1.1, 1.6];
    let models = [
        Model::new(|x, [a, b]| (a * x).sqrt() + b),
        Model::new(|x, [a, n]| a * (n * x.ln()).exp()),
        Model::new(|x, [a, k]| a / (1.0 + (k / x).pow(0.7))),
        Model::new(|x, [a, k]| a * (-k / x).exp()),
    ];
    for model in models {
        let set = || model.fit(&dose, &y).start([1.0, 1.0]);
        assert_same(&solve_shared([0], [set()]).unwrap(), &set().solve().unwrap());
    }
}

#[test]
fn thousands_of_sets_get_their_errors() {
    let ((x, curves), model) = (decays(2000, 8), decay());
    let fit = solve_shared(["k", "c"], curves.iter().map(|y| model.fit(&x, y))).unwrap();
    assert_eq!(fit.dof(), 16_000 - 2002);
    let intervals = fit.intervals(0.95).unwrap();
    let covers = |&set: &usize| {
        intervals[2 + set].is_some_and(|[low, high]| (low..high).contains(&((1 + set % 5) as f64)))
    };
    assert_near((0..2000).filter(covers).count() as f64 / 2000.0, 0.95, 0.02);
}

#[test]
fn a_loss_sets_outliers_aside() {
    let ((x, mut curves), model) = (decays(5, 40), decay());
    curves.iter_mut().for_each(|y| y[12] += 3.0);
    let fit =
        solve_shared(["k"], curves.iter().map(|y| model.fit(&x, y).loss(Loss::Cauchy))).unwrap();
    assert_near(fit.params()[0], 0.01, 3.0 * fit.std_errors()[0].unwrap());
    assert!(fit.std_errors()[0].unwrap() < 1e-4);
}

#[test]
fn mistakes_name_their_set() {
    let ((x, mut curves), model) = (decays(3, 6), decay());
    let message = |result: Result<_, Error>| result.map(drop).unwrap_err().to_string();
    let sets = || curves.iter().map(|y| model.fit(&x, y));
    assert!(message(solve_shared(["rate"], sets())).contains("no parameter rate"));
    assert!(message(solve_shared(["k", "k"], sets())).contains("twice"));
    assert!(message(solve_shared(["k"], sets().take(0))).contains("no data"));
    let fixed = sets().zip([1.0, 2.0]).map(|(set, k)| set.fix("k", k));
    assert!(message(solve_shared(["k"], fixed)).contains("no value suits all"));
    curves[2][4] = f64::NAN;
    let sets = curves.iter().map(|y| model.fit(&x, y));
    assert!(
        message(solve_shared(["k"], sets)).starts_with("data set 2 (from 0): y is NaN at row 4")
    );
}
