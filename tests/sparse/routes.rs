//! The same problems as a graph and as a dense `Problem`.

use std::array::from_fn;
use std::ops::ControlFlow;

use fastrand::Rng;
use residua::num_dual::DualNum;
use residua::sparse::{Block, Graph, LinearSolver};
use residua::{Dual, Expr, Loss, Method, Problem, Status};

use crate::{SOLVERS, assert_near, assert_same, normal};

/// A mildly nonlinear residual that mixes all entries of its blocks, differently for each seed.
fn mixture<T: DualNum<Primitive = f64> + Copy>(values: impl Iterator<Item = T>, seed: T) -> T {
    let terms = values.enumerate().map(|(k, value)| value * (seed * T::from(k as f64 + 1.0)).sin());
    let sum: T = terms.sum();
    sum + sum.sin() * T::from(0.2)
}

/// Large blocks of size `C` and small ones of size `P`, joined at random, with residuals between
/// the large ones too: in either order, twice over, and of a block with itself.
struct Web<const C: usize, const P: usize> {
    sights: Vec<(usize, usize, [f64; 4])>,
    ties: Vec<(usize, usize, [f64; 2])>,
    large: usize,
    small: usize,
}

impl<const C: usize, const P: usize> Web<C, P> {
    fn new(seed: u64, large: usize, small: usize) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut sights = Vec::new();
        for point in (0..P + 2).flat_map(|_| 0..small) {
            let data = [100.0 * rng.f64(), 100.0 * rng.f64(), 0.1 * normal(rng), 0.1 * normal(rng)];
            sights.push((rng.usize(..large), point, data));
        }
        let tie = |i| (i % large, rng.usize(..large), [100.0 * rng.f64(), 0.1 * normal(rng)]);
        Self { sights, ties: (0..large * (C + 1)).map(tie).collect(), large, small }
    }

    fn graph(&self) -> (Graph, Vec<Block<C>>, Vec<Block<P>>) {
        let mut graph = Graph::new();
        let large: Vec<_> = (0..self.large).map(|_| graph.block([0.1; C])).collect();
        let small: Vec<_> = (0..self.small).map(|_| graph.block([0.1; P])).collect();
        let sights = self.sights.iter().map(|&(c, p, data)| ((small[p], large[c]), data));
        graph.residuals(sights, |(p, c), [s, t, u, v]| {
            [mixture(p.into_iter().chain(c), s) - u, mixture(p.into_iter(), t) - v]
        });
        let ties = self.ties.iter().map(|&(a, b, data)| ([large[a], large[b]], data));
        graph.residuals(ties, |[a, b], [s, u]| [mixture(a.into_iter().chain(b), s) - u]);
        (graph, large, small)
    }

    fn problem(&self) -> Problem<'_> {
        let count = self.large * C + self.small * P;
        Problem::dynamic(count, |b: &[Dual<8>]| {
            let large = |i: usize| b[i * C..][..C].iter().copied();
            let small = |i: usize| b[self.large * C + i * P..][..P].iter().copied();
            let sights = self.sights.iter().flat_map(|&(c, p, [s, t, u, v])| {
                [mixture(small(p).chain(large(c)), s.into()) - u, mixture(small(p), t.into()) - v]
            });
            let ties = self.ties.iter();
            let ties = ties.map(|&(i, j, [s, u])| mixture(large(i).chain(large(j)), s.into()) - u);
            sights.chain(ties).collect::<Vec<_>>()
        })
        .start(vec![0.1; count])
        .local()
    }

    fn check(&self) {
        let dense = self.problem().solve().unwrap();
        let (mut graph, large, small) = self.graph();
        for solver in SOLVERS {
            let solution = graph.linear_solver(solver).solve().unwrap();
            assert_eq!(solution.linear_solver(), solver);
            assert_same(&solution, &dense);

            let chosen: Vec<usize> = small[1].range().chain(large[0].range()).collect();
            let expected = dense.covariance().select_rows(&chosen).select_columns(&chosen);
            let found = solution.covariance((small[1], large[0])).unwrap();
            assert_near((found - &expected).norm(), 0.0, 1e-6 * expected.norm());
        }
    }
}

#[test]
fn each_solver_agrees_with_the_dense_route_for_blocks_of_many_sizes() {
    Web::<1, 1>::new(1, 6, 30).check();
    Web::<6, 2>::new(2, 4, 25).check();
    Web::<9, 3>::new(3, 3, 20).check();
    Web::<17, 4>::new(4, 2, 10).check();
    Web::<3, 5>::new(5, 3, 6).check();
    // Enough blocks for a factor of many supernodes.
    Web::<2, 2>::new(6, 45, 12).check();
}

#[test]
fn each_method_finds_the_same_minimum() {
    let web = Web::<4, 3>::new(7, 3, 12);
    let dense = web.problem().solve().unwrap();
    for method in [Method::Dogleg, Method::GaussNewton, Method::PureGaussNewton] {
        assert_same(&web.graph().0.method(method).solve().unwrap(), &dense);
    }
}

#[test]
fn bounds_and_fixed_blocks_agree_with_the_dense_route() {
    for seed in 0..4 {
        let web = Web::<4, 2>::new(seed, 3, 15);
        let (mut graph, large, small) = web.graph();
        graph.fix(large[1]).fix(small[0]).bound(large[0], 2, 0.1..=0.1).bound(large[2], 1, 0.1..);
        let fixed = large[1].range().chain(small[0].range()).chain([2]);
        let mut problem = fixed.fold(web.problem(), |problem, j| problem.fix(j, 0.1));
        problem = problem.bound(large[2].range().start + 1, 0.1..);
        for &block in &small[1..] {
            graph.bound(block, 1, 0.0..=0.12);
            problem = problem.bound(block.range().start + 1, 0.0..=0.12);
        }
        let dense = problem.solve().unwrap();
        assert!(dense.statuses().contains(&Status::AtBound));
        for solver in SOLVERS {
            assert_same(&graph.linear_solver(solver).solve().unwrap(), &dense);
        }
    }
}

/// Distances in the plane, read with a common offset, fix no position or direction.
#[test]
fn gauge_freedom_converges_and_leaves_the_determined_their_errors() {
    let rng = &mut Rng::with_seed(8);
    let places: Vec<[f64; 2]> = (0..20).map(|_| from_fn(|_| 10.0 * rng.f64())).collect();
    let pairs = (0..20).flat_map(|i| (0..i.min(5)).map(move |j| (i, j)));
    let distance =
        |i: usize, j: usize| (places[i][0] - places[j][0]).hypot(places[i][1] - places[j][1]);
    let readings: Vec<_> =
        pairs.map(|(i, j)| (i, j, distance(i, j) + 0.3 + 0.01 * normal(rng))).collect();

    let start = [places.as_flattened(), &[0.0]].concat();
    let dense = Problem::dynamic(41, |b: &[Dual<8>]| {
        let misfit = |&(i, j, d): &(usize, usize, f64)| {
            (b[2 * i] - b[2 * j]).hypot(b[2 * i + 1] - b[2 * j + 1]) + b[40] - d
        };
        readings.iter().map(misfit).collect::<Vec<_>>()
    });
    let dense = dense.start(start).local().solve().unwrap();
    assert_eq!(dense.rank(), 38);

    let mut graph = Graph::new();
    let points: Vec<_> = places.iter().map(|&place| graph.block(place)).collect();
    let offset = graph.block([0.0]);
    let instances = readings.iter().map(|&(i, j, d)| ((points[i], points[j], offset), [d]));
    graph.residuals(instances, |(a, b, [offset]), [d]| {
        [(a[0] - b[0]).hypot(a[1] - b[1]) + offset - d]
    });
    for solver in SOLVERS {
        let solution = graph.linear_solver(solver).solve().unwrap();
        assert_same(&solution, &dense);
        assert!(
            solution.std_errors()[40].is_some()
                && solution.covariance(points[7]).unwrap()[0].is_nan()
        );

        let span = |b: &[Dual<1>]| (b[20] - b[30]).hypot(b[21] - b[31]);
        let [found, expected] =
            [&*solution, &dense].map(|fit| fit.derived(0.95, span).unwrap().std_error.unwrap());
        assert_near(found, expected, 1e-5 * expected);
    }
}

#[test]
fn a_loss_judges_an_instance_by_the_norm_of_its_residuals() {
    let rng = &mut Rng::with_seed(9);
    let spread = |i: usize| if i.is_multiple_of(5) { 10.0 } else { 0.3 };
    let seen: Vec<[f64; 2]> =
        (0..150).map(|i| from_fn(|_| 1.0 + spread(i) * normal(rng))).collect();
    for loss in [Loss::Huber, Loss::SoftL1, Loss::Cauchy, Loss::Arctan, Loss::Tukey] {
        let distances = |[x, y]: [Dual<2>; 2]| {
            seen.iter().map(|p| (x - p[0]).hypot(y - p[1])).collect::<Vec<_>>()
        };
        let dense = Problem::new(distances)
            .start([0.8, 0.8])
            .loss(loss)
            .loss_scale(0.9)
            .local()
            .solve()
            .unwrap();

        let mut graph = Graph::new();
        let centre = graph.block([0.8, 0.8]);
        graph
            .residuals(seen.iter().map(|&p| (centre, p)), |[x, y], [u, v]| [x - u, y - v])
            .loss(loss, 0.9);
        let solution = graph.solve().unwrap();
        (0..2).for_each(|k| assert_near(solution.params()[k], dense.params()[k], 1e-6));
        assert_near(solution.rss(), dense.rss(), 1e-6 * dense.rss());
    }
}

#[test]
fn intervals_under_a_loss_cover_the_truth() {
    let rng = &mut Rng::with_seed(10);
    let covers = |_: &usize| {
        let mut graph = Graph::new();
        let centre = graph.block([0.0; 2]);
        let seen =
            (0..40).map(|i| (centre, from_fn(|_| normal(rng) * if i < 6 { 20.0 } else { 1.0 })));
        graph.residuals(seen, |[x, y], [u, v]| [x - u, y - v]).loss(Loss::Huber, 1.5);
        let [low, high] = graph.solve().unwrap().intervals(0.95).unwrap()[0].unwrap();
        low < 0.0 && 0.0 < high
    };
    let covered = (0..1500).filter(covers).count();
    assert_near(covered as f64 / 1500.0, 0.95, 0.02);
}

#[test]
fn the_solver_is_chosen_by_the_structure() {
    let chosen = |mut graph: Graph| graph.stop_at_decrease(0.1).solve().unwrap().linear_solver();
    assert_eq!(chosen(Web::<6, 3>::new(0, 4, 100).graph().0), LinearSolver::Schur);
    assert_eq!(chosen(Web::<3, 3>::new(0, 50, 5).graph().0), LinearSolver::Cholesky);
    // Random links fill the factor in.
    assert_eq!(chosen(Web::<6, 1>::new(0, 400, 5000).graph().0), LinearSolver::ConjugateGradients);
}

#[test]
fn a_large_graph_reaches_one_minimum_with_any_solver_and_threads() {
    let (mut graph, ..) = Web::<6, 3>::new(11, 5, 4000).graph();
    let expected = graph.linear_solver(LinearSolver::Cholesky).solve().unwrap();
    graph.linear_solver(LinearSolver::Schur);
    let solution = graph.solve().unwrap();
    for (j, error) in expected.std_errors().iter().map(|error| error.unwrap()).enumerate() {
        assert_near(solution.params()[j], expected.params()[j], 1e-4 * error);
        assert_near(solution.std_errors()[j].unwrap(), error, 1e-4 * error);
    }
    #[cfg(feature = "rayon")]
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert_eq!(pool.install(|| graph.solve()).unwrap().params(), solution.params());
    }
}

#[test]
fn a_block_has_the_same_covariance_alone_as_among_others() {
    for solver in crate::SOLVERS {
        let (mut graph, hubs, leaves) = Web::<6, 3>::new(13, 4, 40).graph();
        let solution = graph.linear_solver(solver).solve().unwrap();
        let joint = solution.covariance((hubs[1], leaves[7])).unwrap();
        let alone = [solution.covariance(hubs[1]), solution.covariance(leaves[7])];
        for (own, first) in alone.map(Result::unwrap).iter().zip([0, 6]) {
            assert_near(
                (own - joint.view((first, first), own.shape())).norm(),
                0.0,
                1e-9 * own.norm(),
            );
        }
    }
}

#[test]
fn units_change_nothing() {
    let solve = |unit: f64| {
        let mut graph = Graph::new();
        let heights: Vec<_> = (0..30).map(|_| graph.block([unit, 1.0 / unit])).collect();
        let steps =
            (0..90).map(|i| ([heights[i % 30], heights[(i * i + 1) % 30]], [(i as f64).sin()]));
        graph.residuals(steps, |[a, b]: [[Expr; 2]; 2], [d]| {
            [(a[0] / unit).sinh() - b[1] * unit - d, (a[1] - 0.5 * b[1]) * unit + d]
        });
        graph.solve().unwrap()
    };
    let plain = solve(1.0);
    for unit in [1e-15, 1e15] {
        let scaled = solve(unit);
        assert_near(scaled.params()[0] / unit, plain.params()[0], 1e-7);
        assert_near(scaled.std_errors()[1].unwrap() * unit, plain.std_errors()[1].unwrap(), 1e-7);
    }
}

#[test]
fn a_callback_sees_the_values_and_can_cancel() {
    let (graph, ..) = Web::<3, 2>::new(12, 3, 10).graph();
    let mut seen = Vec::new();
    let result = graph.solve_with(|step| {
        seen = step.params.to_vec();
        ControlFlow::Break(())
    });
    assert_eq!(result.unwrap_err().best().unwrap().params, seen);
}
