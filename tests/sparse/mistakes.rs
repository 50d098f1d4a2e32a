//! Bad input gets an error that names it.

use std::time::Duration;

use residua::sparse::{Block, Graph, So3};
use residua::{Error, Loss, Status, Termination};

/// Two blocks that are pulled towards 2.
fn pair() -> (Graph, [Block<2>; 2]) {
    let mut graph = Graph::new();
    let blocks = [graph.block([1.0, 1.0]), graph.block([3.0, 1.0])];
    let instances = [0, 1, 0, 1].map(|i| (blocks[i], [8.0]));
    graph.residuals(instances, |[a, b], [cube]| [a.powi(3) - cube, b - a]);
    (graph, blocks)
}

#[track_caller]
fn assert_refused(change: impl FnOnce(&mut Graph, [Block<2>; 2]), words: &str) {
    let (mut graph, blocks) = pair();
    change(&mut graph, blocks);
    let message = graph.solve().unwrap_err().to_string();
    assert!(message.contains(words), "`{message}` lacks `{words}`");
}

#[test]
fn a_handle_works_only_in_its_own_graph() {
    let [_, foreign] = pair().1;
    let words = "block 1 belongs to another graph";
    assert_refused(|graph, _| _ = graph.fix(foreign), words);
    assert_refused(|graph, _| _ = graph.bound(foreign, 0, 0.0..), words);
    assert_refused(
        |graph, [a, _]| _ = graph.residuals([([a, foreign], [])], |[a, b], []| [a[0] - b[0]]),
        words,
    );

    let (mut graph, [own, _]) = pair();
    let solution = graph.solve().unwrap();
    assert_eq!(solution.get(foreign), Err(Error::ForeignBlock { block: 1 }));
    assert_eq!(solution.covariance([own, foreign]), Err(Error::ForeignBlock { block: 1 }));
    assert_eq!(solution.get(graph.block([0.0])), Err(Error::ForeignBlock { block: 2 }));
}

#[test]
fn an_unused_block_is_reported_and_left_alone() {
    let (mut graph, [used, _]) = pair();
    let unused = graph.block([7.0]);
    let solution = graph.solve().unwrap();
    assert_eq!((solution.get(unused), solution.unused_blocks()), (Ok([7.0]), vec![2]));
    assert!(solution.to_string().contains("no residual uses, left at their starts: 2"));
    assert_eq!(solution.statuses()[3..], [Status::Estimated, Status::Undetermined]);
    assert_eq!(solution.derived(0.95, |b| b[0] + b[4]).unwrap().std_error, None);
    assert!((solution.get(used).unwrap()[0] - 2.0).abs() < 1e-9);
}

#[test]
fn an_entry_without_effect_is_undetermined() {
    let mut graph = Graph::new();
    let block = graph.block([0.0, 5.0]);
    graph.residuals([1.0, 2.0, 6.0].map(|y| (block, [y])), |[a, _], [y]| [a - y]);
    let solution = graph.solve().unwrap();
    assert_eq!(solution.statuses(), [Status::Estimated, Status::Undetermined]);
    assert_eq!((solution.params()[1], solution.dof()), (5.0, 2));
}

#[test]
fn what_is_not_finite_is_located() {
    let roots = |offset: f64| {
        move |graph: &mut Graph, blocks: [Block<2>; 2]| {
            let instances =
                (0..500).map(|i| (blocks[i % 2], [if i == 301 { offset } else { 0.0 }]));
            graph.residuals(instances, |[a, _], [offset]| [(a - offset).sqrt()]).name("roots");
        }
    };
    assert_refused(
        roots(4.0),
        "a residual is not finite at the start, in instance 301 (from 0) of roots, on blocks [1]",
    );
    assert_refused(roots(3.0), "a derivative is not finite at the start, in instance 301");
    let bounded = |graph: &mut Graph, [a, _]: [Block<2>; 2]| {
        graph.residuals([(a, [f64::INFINITY])], |[a, _], [y]| [a - y]).loss(Loss::Tukey, 1.0);
    };
    assert_refused(bounded, "instance 0 (from 0) of kind 1");
    assert_refused(|graph, _| _ = graph.block([0.0, f64::NAN]), "parameter 1 of block 2");
    assert_refused(|graph, _| _ = graph.block_on(So3, [0.0; 4]), "of block 2");
}

#[test]
fn options_that_make_no_sense_are_refused() {
    assert_refused(|graph, [a, _]| _ = graph.bound(a, 2, 0.0..), "entries are 0 to 1");
    assert_refused(
        |graph, [_, b]| _ = graph.bound(b, 1, 2.0..),
        "parameter 1 of block 1: its start",
    );
    assert_refused(
        |graph, [a, _]| _ = graph.bound(a, 0, f64::NAN..),
        "no value lies within its bounds",
    );
    assert_refused(|graph, _| _ = graph.stop_at_decrease(-1.0), "stop_at_decrease");
    assert_refused(
        |graph, [a, _]| _ = graph.residuals([(a, [])], |a, []| a).loss(Loss::Huber, 0.0),
        "loss scale",
    );
    assert_refused(
        |graph, [a, _]| _ = graph.residuals([(a, [])], |[a, b], []| [if a < b { a } else { b }]),
        "select",
    );
    let on_manifold = |graph: &mut Graph, _| {
        let rotation = graph.block_on(So3, [0.0, 0.0, 0.0, 1.0]);
        graph.bound(rotation, 0, 0.0..);
    };
    assert_refused(on_manifold, "manifold");
    assert_eq!(Graph::new().solve().unwrap_err(), Error::NoData);
}

#[test]
fn budgets_end_with_the_best_point() {
    let ending = |graph: &mut Graph| graph.solve().unwrap_err().best().unwrap().termination;
    assert_eq!(ending(pair().0.max_iterations(1)), Termination::IterationLimit);
    assert_eq!(ending(pair().0.time_limit(Duration::ZERO)), Termination::TimeLimit);
}

#[test]
fn a_graph_with_nothing_free_is_evaluated() {
    let (mut graph, [a, b]) = pair();
    let solution = graph.fix(a).fix(b).solve().unwrap();
    assert_eq!((solution.rss(), solution.iterations(), solution.dof()), (828.0, 0, 8));
    assert_eq!(solution.statuses(), [Status::Fixed; 4]);
}

#[test]
fn a_step_into_the_undefined_is_taken_back() {
    let mut graph = Graph::new();
    let block = graph.block([100.0]);
    graph.residuals([(block, [])], |[a], []| [a.ln() + 3.0]);
    assert!((graph.solve().unwrap().params()[0].ln() + 3.0).abs() < 1e-9);
}

#[test]
fn a_run_to_infinity_is_no_convergence() {
    let mut graph = Graph::new();
    let block = graph.block([1.0]);
    graph.residuals([(block, [])], |[a], []| [1.0 + (-a).exp()]);
    let result = graph.solve();
    assert!(matches!(result, Err(Error::NotConverged(_))), "{result:?}");
}

#[test]
fn a_quaternion_of_zeros_is_shown() {
    let mut graph = Graph::new();
    graph.block_on(residua::sparse::So3, [0.0; 4]);
    assert!(graph.solve().unwrap_err().to_string().contains("[0.0, 0.0, 0.0, 0.0]"));
}
