//! Bad input gets an error that names the place.

use residua::{Dual, Linear, Loss, Model, Problem};

use crate::support::{decay, decay_data, refusal};

#[track_caller]
fn assert_says(message: String, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

#[test]
fn bad_data() {
    let (model, (x, y)) = (decay(), decay_data(700, 0));
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        for row in [0, 350, 699] {
            let spoilt = |values: &[f64]| [&values[..row], &[bad], &values[row + 1..]].concat();
            let place = &format!("row {row} ");
            assert_says(refusal(model.fit(&spoilt(&x), &y).solve()), &["x is", place]);
            assert_says(refusal(model.fit(&x, &spoilt(&y)).solve()), &["y is", place]);
            assert_says(
                refusal(model.fit(&x, &y).sigma(&spoilt(&y)).solve()),
                &["sigma is", place],
            );
            assert_says(
                refusal(model.fit(&x, &y).weights(&spoilt(&y)).solve()),
                &["weights is", place],
            );
            let design = [x.clone(), spoilt(&x)].concat();
            let linear = || Linear::from_columns(&design, 700, 2, &y);
            for result in
                [linear().solve(), linear().fix(1, 0.0).solve(), linear().loss(Loss::Huber).solve()]
            {
                assert_says(refusal(result), &["column 1 of X", place]);
            }
        }
    }
    assert_says(refusal(model.fit(&x, &y).sigma(&x).solve()), &["sigma is 0", "row 0 "]);
    let huge: Vec<f64> = y.iter().map(|y| y * 1e200).collect();
    let tiny: Vec<f64> = y.iter().map(|y| y * 1e-200).collect();
    for y in [huge, tiny] {
        assert_says(refusal(model.fit(&x, &y).solve()), &["units"]);
    }
}

#[test]
fn bad_shapes() {
    let (model, (x, y)) = (decay(), decay_data(10, 0));
    assert_says(refusal(model.fit(&x[..9], &y).solve()), &["x has 9", "10"]);
    assert_says(refusal(model.fit(&x, &y).sigma(&y[..4]).solve()), &["sigma has 4", "10"]);
    assert_says(refusal(model.fit(&x[..0], &y[..0]).solve()), &["no data"]);
    assert_says(refusal(model.fit(&x[..2], &y[..2]).solve()), &["2 cannot determine 3"]);
    assert_says(refusal(model.fit(&x, &y).weights(&[0.0; 10]).solve()), &["0 cannot determine 3"]);
    assert_says(
        refusal(model.fit([&x, &x], &y).solve()),
        &["predictor columns", "2 given, 1 needed"],
    );
    assert_says(refusal(model.predict(&x, &[1.0])), &["parameters", "1 given, 3 needed"]);
    assert_says(
        refusal(Linear::from_rows(&x, 5, 3, &y[..5]).solve()),
        &["entries of X", "10 given, 15 needed"],
    );
    assert_says(refusal(Linear::from_rows(&x, 5, 2, &y).solve()), &["y has 10", "5"]);
    assert_says(refusal(Problem::new(|[a, b]| [a + b]).solve()), &["1 cannot determine 2"]);
    assert_says(refusal(Problem::new(|[_]| Vec::<Dual<1>>::new()).solve()), &["no data"]);
    let fickle = Problem::new(|[a]| vec![a - 5.0; if a > 2.0 { 3 } else { 2 }]);
    assert_says(refusal(fickle.solve()), &["residuals in a later call", "3 given, 2 needed"]);
    assert_says(refusal(Problem::dynamic(usize::MAX, |b| vec![b[0]]).solve()), &["limit is 10000"]);
    assert_says(
        refusal(Model::dynamic(1, usize::MAX, |x, _| x[0]).fit(&x, &y).solve()),
        &["limit is 10000"],
    );
    let endless = Model::new(|x, [a]| (0..u64::MAX).fold(x, |sum, _| sum.sin() * a));
    assert_says(refusal(endless.fit(&x, &y).solve()), &["too many operations"]);
}

#[test]
fn bad_options() {
    let (model, (x, y)) = (decay(), decay_data(10, 0));
    let setup = || model.fit(&x, &y);
    assert_says(refusal(setup().start([1.0; 2]).solve()), &["start values", "2 given, 3 needed"]);
    assert_says(
        refusal(setup().start([1.0, f64::NAN, 1.0]).solve()),
        &["parameter k", "start is NaN"],
    );
    assert_says(
        refusal(setup().start([1.0, -1e4, 1.0]).solve()),
        &["not finite at the start", "row 1 "],
    );
    assert_says(refusal(setup().start_at("K", 1.0).solve()), &["no parameter K", "a, k, c"]);
    assert_says(refusal(setup().fix(3, 1.0).solve()), &["index 3"]);
    assert_says(refusal(setup().bound("k", 2.0..=1.0).solve()), &["parameter k", "bounds"]);
    assert_says(refusal(setup().bound("k", f64::NAN..).solve()), &["parameter k", "bounds"]);
    assert_says(
        refusal(setup().start_at("k", 5.0).bound("k", 0.0..=2.0).solve()),
        &["parameter k", "5.0", "outside"],
    );
    assert_says(
        refusal(setup().search_range("k", 0.0..).solve()),
        &["parameter k", "search range"],
    );
    assert_says(refusal(setup().sigma(&y).weights(&y).solve()), &["only one"]);
    assert_says(refusal(setup().loss_scale(1.0).solve()), &["needs a loss"]);
    assert_says(
        refusal(setup().loss(Loss::Huber).loss_scale(0.0).solve()),
        &["loss scale", "positive"],
    );
    assert_says(refusal(setup().covariance(&[1.0; 100]).solve()), &["positive definite", "row 1 "]);
    assert_says(refusal(setup().names(["a", "a", "c"]).solve()), &["parameter a", "two"]);
    assert_says(refusal(setup().solve().unwrap().intervals(95.0)), &["level", "0.95"]);
    assert_says(
        refusal(Problem::new(|[a]| [a.sin()]).start([1.0]).search().solve()),
        &["search_range"],
    );
    let undefined = Model::new(|x, [a, k]| a * (k * x).exp() * x.ln());
    assert_says(refusal(undefined.fit(&x, &y).solve()), &["no start", "row 0 "]);
}

#[test]
fn residuals_may_be_a_nalgebra_vector_and_helpers_may_take_any_setup() {
    fn held<K: residua::Kind>(setup: residua::Setup<K>) -> residua::Setup<K> {
        setup.fix(0, 1.0)
    }
    let problem = Problem::new(|[a, b]| residua::nalgebra::Vector2::new(a - 3.0, b - a));
    assert_eq!(held(problem).solve().unwrap().params(), [1.0, 1.0]);
}
