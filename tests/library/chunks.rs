//! Data read a chunk at a time give the fit of the same data in memory.

use std::cell::Cell;

use residua::{Error, Fit, Linear, Loss, Model};

use crate::data::LINEAR;
use crate::support::{assert_digits, decay, decay_data, errors, grid, refusal};

#[track_caller]
fn assert_same(chunked: Result<Fit, Error>, whole: Result<Fit, Error>) {
    let (chunked, whole) = (chunked.unwrap(), whole.unwrap());
    assert_digits(chunked.params(), whole.params(), 8.0);
    let measures =
        |fit: &Fit| [fit.rss(), fit.r_squared().unwrap(), fit.aic().unwrap_or(1.0), errors(fit)[0]];
    assert_digits(&measures(&chunked), &measures(&whole), 6.0);
    assert_eq!((chunked.dof(), chunked.statuses()), (whole.dof(), whole.statuses()));
}

#[test]
fn a_model_with_each_option() {
    let model = decay();
    for (rows, length) in [(50, 1), (50, 7), (30_000, 4000)] {
        let (x, y) = decay_data(rows, 1);
        let sigma = grid(rows, 0.03, 0.09);
        let passes = Cell::new(0);
        let chunked = || {
            model.fit_chunks(|pass| {
                passes.set(passes.get() + 1);
                pass.add(&model.fit(&x[..0], &y[..0]))?;
                for ((x, y), sigma) in
                    x.chunks(length).zip(y.chunks(length)).zip(sigma.chunks(length))
                {
                    pass.add(&model.fit(x, y).sigma(sigma))?;
                }
                Ok(())
            })
        };
        let whole = || model.fit(&x, &y).sigma(&sigma);
        macro_rules! check {
            ($($option:tt)*) => {
                assert_same(chunked()$($option)*.solve(), whole()$($option)*.solve())
            };
        }
        check!();
        assert!(passes.get() <= 6, "{} passes", passes.get());
        check!(.start([1.0; 3]).absolute_sigma());
        check!(.bound("c", ..=0.9).start([1.0, 1.0, 0.0]));
        check!(.fix("k", 0.5));
        check!(.loss(Loss::Cauchy).loss_scale(2.0));
        let fit = whole().solve().unwrap();
        let ends = [chunked().profile_intervals(&fit, 0.95), whole().profile_intervals(&fit, 0.95)];
        let [chunked_ends, whole_ends] = ends.map(|ends| ends.unwrap()[1].map(Option::unwrap));
        assert_digits(&chunked_ends, &whole_ends, 6.0);
    }
}

#[test]
fn a_linear_problem_is_as_exact_as_in_memory() {
    for set in LINEAR.iter().filter(|set| set.rss > 0.0) {
        let (count, y) = (set.certified.len(), set.response);
        let model = Model::dynamic(set.predictors.len(), count, |x, b| set.curve.curve(x, b));
        let design =
            -model.fit(set.predictors.iter(), y).jacobian(&vec![0.0; count]).unwrap().transpose();
        let chunked = Linear::from_chunks(count, |pass| {
            for (x, y) in design.as_slice().chunks(5 * count).zip(y.chunks(5)) {
                pass.add(&Linear::from_rows(x, y.len(), count, y))?;
            }
            Ok(())
        });
        let (chunked, whole) = (
            chunked.solve().unwrap(),
            Linear::from_rows(design.as_slice(), y.len(), count, y).solve().unwrap(),
        );
        assert_digits(
            chunked.params(),
            whole.params(),
            if set.name == "Filip" { 11.0 } else { 14.0 },
        );
        assert_eq!(chunked.iterations(), 1);
    }
}

#[cfg(feature = "serde")]
#[test]
fn summaries_travel_as_json_and_merge_in_any_order() {
    fn sent<T: serde::Serialize + serde::de::DeserializeOwned>(message: &T) -> T {
        serde_json::from_str(&serde_json::to_string(message).unwrap()).unwrap()
    }
    // The full first step makes the logarithm NaN.
    let model = Model::new(|x, [a, b]| a * (b * x + 1.0).ln());
    let x = grid(900, 0.0, 100.0);
    let y: Vec<f64> = x.iter().map(|x| 6.0 * (0.02 * x).ln_1p() + 0.05 * (x * x).sin()).collect();
    let distributed = model.fit_chunks(|pass| {
        let mut total = residua::chunks::Summary::default();
        for (x, y) in x.chunks(200).zip(y.chunks(200)).rev() {
            total.merge(sent(&model.fit(x, y).summarize(&sent(pass.request()))?))?;
        }
        Ok(pass.merge(sent(&total))?)
    });
    assert_same(distributed.start([1.0, 1.0]).solve(), model.fit(&x, &y).solve());
}

#[test]
fn faults_name_their_row_in_the_whole_data() {
    let (model, (x, y)) = (decay(), decay_data(100, 1));
    let spoilt = [&y[..73], &[f64::NAN], &y[74..]].concat();
    let calls = Cell::new(0);
    let read = |y: &[f64], pass: &mut residua::chunks::Pass| {
        calls.set(calls.get() + 1);
        x.chunks(10)
            .zip(y.chunks(10))
            .try_for_each(|(x, y)| pass.add(&model.fit(x, y)))
            .map_err(Into::into)
    };
    assert!(
        refusal(model.fit_chunks(|pass| read(&spoilt, pass)).solve())
            .contains("y is NaN at row 73 ")
    );
    let whole = refusal(model.fit(&x, &y).start([1.0, -200.0, 0.0]).solve());
    assert_eq!(
        refusal(model.fit_chunks(|pass| read(&y, pass)).start([1.0, -200.0, 0.0]).solve()),
        whole
    );
    assert!(
        refusal(model.fit_chunks(|pass| read(&y, pass)).loss(Loss::Huber).solve())
            .contains("loss scale")
    );
    assert_eq!(model.fit_chunks(|_| Ok(())).solve().unwrap_err(), Error::NoData);

    for failing in 1..4 {
        calls.set(0);
        let broken = model.fit_chunks(|pass| {
            if calls.get() == failing { Err("disk on fire".into()) } else { read(&y, pass) }
        });
        assert_eq!(
            broken.start([1.0; 3]).solve().unwrap_err(),
            Error::Reading("disk on fire".into())
        );
        calls.set(0);
        let shrinking = model
            .fit_chunks(|pass| read(&y[..if calls.get() >= failing { 90 } else { 100 }], pass));
        assert!(refusal(shrinking.start([1.0; 3]).solve()).contains("90 given, 100 needed"));
    }
}

#[test]
fn a_chunk_far_in_a_tail_is_no_reason_to_refuse() {
    let model = Model::new(|x, [a, k]| a * (-k * x).exp());
    let x = grid(800, 0.0, 400.0);
    let y: Vec<f64> = x.iter().map(|x| (-x).exp() * (1.0 + 0.01 * x.sin())).collect();
    let chunked = model.fit_chunks(|pass| {
        Ok(x.chunks(50).zip(y.chunks(50)).try_for_each(|(x, y)| pass.add(&model.fit(x, y)))?)
    });
    assert_same(chunked.solve(), model.fit(&x, &y).solve());
}
