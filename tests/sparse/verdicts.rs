//! Graphs, shared fits and errors in x are judged, limited and described as single curves are.

use std::time::Duration;

use fastrand::Rng;
use residua::sparse::{Graph, solve_shared};
use residua::{Error, Fit, Loss, Model, Termination};

use crate::{assert_near, normal};

fn decay() -> Model {
    Model::new(|x, [a, k, c]| a * (-k * x).exp() + c).names(["a", "k", "c"])
}

fn decays(seed: u64, sets: u32) -> (Vec<f64>, Vec<Vec<f64>>) {
    let (x, rng) = (Vec::from_iter((0..16).map(|i| 0.4 * f64::from(i))), &mut Rng::with_seed(seed));
    let mut curve =
        |a: f64| x.iter().map(|x| a * (-0.8 * x).exp() + 1.0 + 0.02 * normal(rng)).collect();
    let y = (0..sets).map(|set| curve(2.0 + 0.3 * f64::from(set))).collect();
    (x, y)
}

fn as_graph(x: &[f64], y: &[f64], start: [f64; 3], loss: Option<Loss>) -> Graph {
    let mut graph = Graph::new();
    let block = graph.block(start);
    let rows = x.iter().zip(y).map(|(&x, &y)| (block, [x, y]));
    let kind = graph.residuals(rows, |[a, k, c], [x, y]| [(a * (-k * x).exp() + c - y) / 0.02]);
    if let Some(loss) = loss {
        kind.loss(loss, 3.0);
    }
    graph
}

#[test]
fn a_graph_started_at_its_answer_stays_there() {
    for seed in 0..20 {
        let (x, y) = decays(seed, 1);
        let answer: [f64; 3] = decay().fit(&x, &y[0]).solve().unwrap().params().try_into().unwrap();
        let exact =
            Vec::from_iter(x.iter().map(|x| answer[0] * (-answer[1] * x).exp() + answer[2]));
        for y in [&y[0], &exact] {
            let solution = as_graph(&x, y, answer, None).solve().unwrap();
            (0..3).for_each(|j| assert_near(solution.params()[j], answer[j], 1e-8));
        }
    }
}

#[test]
fn a_heavy_tie_is_solved_unless_its_square_drowns_the_other_rows() {
    for weight in [1e2, 1e5, 1e7, 1e9, 1e12] {
        let mut graph = Graph::new();
        let [a, b] = [graph.block([3e5]), graph.block([3e5])];
        graph.residuals([(a, [3e5 + 2.0]), (b, [3e5 + 6.0])], |[v], [target]| [v - target]);
        graph.residuals([((a, b), [weight])], |([a], [b]), [weight]| [weight * (a - b)]);
        match graph.solve() {
            Ok(solution) => assert_near(solution.rss(), 8.0, 1e-2),
            Err(error) => {
                let end = error.best().unwrap().termination;
                assert!(
                    weight > 1e8
                        && matches!(end, Termination::Imprecise | Termination::IterationLimit),
                    "{weight:e}: {error}"
                );
            }
        }
    }
}

#[test]
fn a_second_bound_narrows_the_first() {
    for (target, end) in [(-4.0, 0.0), (4.0, 1.0)] {
        let mut graph = Graph::new();
        let block = graph.block([0.5]);
        graph.bound(block, 0, 0.0..).bound(block, 0, ..=1.0);
        graph.residuals([(block, [target])], |[v], [target]| [v - target]);
        assert_eq!(graph.solve().unwrap().params(), [end]);
    }
}

#[test]
fn robust_errors_are_those_of_the_dense_fit() {
    let (model, (x, mut y)) = (decay(), decays(1, 1));
    y[0][5] += 0.5;
    let assert_errors = |found: &Fit, expected: &Fit| {
        for (found, expected) in found.std_errors().iter().zip(expected.std_errors()) {
            assert_near(found.unwrap() / expected.unwrap(), 1.0, 1e-6);
        }
    };
    for loss in [Loss::Huber, Loss::Cauchy, Loss::Tukey] {
        let dense = || model.fit(&x, &y[0]).sigma(&[0.02; 16]).loss(loss).loss_scale(3.0);
        let mut graph = as_graph(&x, &y[0], [2.0, 0.8, 1.0], Some(loss));
        assert_errors(&graph.solve().unwrap(), &dense().solve().unwrap());
        let known = graph.absolute_sigma().solve().unwrap();
        assert_errors(&known, &dense().absolute_sigma().solve().unwrap());
        assert_eq!(known.loss(), Some((loss, 3.0)));
    }
}

#[test]
fn an_outlier_does_not_lead_a_shared_fit_from_a_good_start() {
    let model = decay();
    for seed in 0..20 {
        let (x, mut y) = decays(seed, 4);
        y[seed as usize % 4][0] *= 8.0;
        let setups = y.iter().map(|y| model.fit(&x, y).start([2.0, 0.8, 1.0]).loss(Loss::Cauchy));
        assert_near(solve_shared(["k"], setups).unwrap().params()[0], 0.8, 0.05);
    }
}

#[test]
fn a_shared_slope_keeps_its_error_over_unix_time() {
    let (line, (x, y)) = (Model::new(|t, [a, b]| a + b * t).names(["a", "b"]), decays(2, 3));
    let [near, far] = [0.0, 1.7e9].map(|origin| {
        let t = Vec::from_iter(x.iter().map(|x| origin + (10.0 * x).round()));
        solve_shared(["b"], y.iter().map(|y| line.fit(&t, y))).unwrap()
    });
    let error = near.std_errors()[0].unwrap();
    assert_near(far.params()[0], near.params()[0], 1e-4 * error);
    assert_near(far.std_errors()[0].unwrap(), error, 1e-4 * error);
}

#[test]
fn a_band_needs_one_set_of_a_shared_fit() {
    let (model, (x, y)) = (decay(), decays(3, 2));
    let fit = solve_shared(["c", "k"], y.iter().map(|y| model.fit(&x, y))).unwrap();
    let refusal = model.confidence_band(&fit, &[0.0], 0.95).unwrap_err().to_string();
    assert!(refusal.contains("set"), "{refusal}");
    assert_near(
        model.confidence_band(&fit.set(1).unwrap(), &[0.0], 0.95).unwrap()[0].value,
        3.3,
        0.05,
    );
}

#[test]
fn every_kind_of_fit_keeps_a_time_limit() {
    let (model, (x, y)) = (decay(), decays(4, 2));
    let setup = |set: usize| model.fit(&x, &y[set]).time_limit(Duration::ZERO);
    let chunks = model.fit_chunks(|pass| Ok(pass.add(&model.fit(&x, &y[0]))?));
    let results: [Result<Fit, Error>; 4] = [
        solve_shared(["k"], [0, 1].map(setup)).map(|fit| Fit::clone(&fit)),
        setup(0).x_sigma(&[0.01; 16]).solve().map(|fit| fit.fit),
        chunks.time_limit(Duration::ZERO).solve(),
        as_graph(&x, &y[0], [1.0; 3], None)
            .time_limit(Duration::ZERO)
            .solve()
            .map(|fit| Fit::clone(&fit)),
    ];
    for result in results {
        assert_eq!(result.unwrap_err().best().unwrap().termination, Termination::TimeLimit);
    }
}

#[test]
fn a_model_without_predictors_has_no_errors_in_x() {
    let (mean, none) = (Model::dynamic(0, 1, |_, b| b[0]), [&[0.0; 0][..]; 0]);
    let fit = mean.fit(none, &[1.0, 2.0, 6.0]).x_sigma(none).solve().unwrap();
    assert_near(fit.params()[0], 3.0, 1e-12);
}

#[cfg(feature = "rayon")]
#[test]
fn covariances_can_be_asked_for_from_many_threads() {
    use rayon::prelude::*;
    for _ in 0..5 {
        let mut graph = Graph::new();
        let blocks = Vec::from_iter((0..3000).map(|i| graph.block([f64::from(i)])));
        graph
            .residuals(blocks.windows(2).map(|pair| ((pair[0], pair[1]), [])), |([a], [b]), []| {
                [b - a - 1.0]
            });
        let solution = graph.fix(blocks[0]).absolute_sigma().solve().unwrap();
        // Along a chain of unit steps, the variance counts them.
        blocks.par_iter().enumerate().skip(1).for_each(|(i, &block)| {
            assert_near(solution.covariance(block).unwrap()[(0, 0)] / i as f64, 1.0, 1e-4);
        });
    }
}
