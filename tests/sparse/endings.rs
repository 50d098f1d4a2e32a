//! `Ok` means a minimum: not a saddle, a kink, the edge of a domain or a run to infinity.

use residua::sparse::{Graph, Manifold, Se2, So3, Solution, solve_shared};
use residua::{Error, Expr, Loss, Model, Termination};

use crate::{assert_near, normal};

fn solve<const N: usize, const R: usize>(
    start: [f64; N],
    residuals: fn([Expr; N]) -> [Expr; R],
) -> Result<Solution, Error> {
    let mut graph = Graph::new();
    let block = graph.block(start);
    graph.residuals([(block, [])], |values, []| residuals(values));
    graph.solve()
}

#[track_caller]
fn assert_runs_off(error: Error) {
    assert!(matches!(error.best().unwrap().termination, Termination::Plateau { .. }), "{error}");
}

#[test]
fn a_stationary_start_is_left_unless_it_is_a_minimum() {
    let roots = [
        solve([0.0], |[a]| [a * a - 1.0]),
        solve([0.0; 2], |[a, b]| [a * b + 1.0]),
        solve([0.0; 2], |[a, b]| [a * b - 1.0, 0.1 * (a - b)]),
        solve([1.0, 0.0], |[a, b]| [a - 2.0, b * b - 1.0]),
    ];
    for root in roots {
        assert_near(root.unwrap().rss(), 0.0, 1e-20);
    }
    assert_eq!(solve([0.0], |[a]| [a * a + 1.0]).unwrap().params(), [0.0]);
}

#[test]
fn a_rotation_that_starts_half_a_turn_off_is_found() {
    let axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    for [x, y, z] in axes {
        let mut graph = Graph::new();
        let rotation = graph.block_on(So3, [x, y, z, 0.0]);
        graph.residuals(axes.map(|axis| (rotation, axis)), |rotation, axis| {
            let turned = So3::rotate(rotation, axis);
            [0, 1, 2].map(|k| turned[k] - axis[k])
        });
        assert_near(graph.solve().unwrap().rss(), 0.0, 1e-20);
    }
}

#[test]
fn a_root_is_a_minimum_however_it_is_scaled() {
    let solution = solve([1.0; 2], |[a, b]| [a - 1e6, b - 2e-6, a * b - 2.0]).unwrap();
    assert_near(solution.params()[1], 2e-6, 1e-15);
}

#[test]
fn standing_still_is_not_converging() {
    let edge = solve([1.0, 3.0], |[a, b]| [a.sqrt() + 1.0, b - 1.0]);
    let kink = solve([1.0, 3.0], |[a, b]| [5.0 * (a - b).abs() + 1.0, a + b - 1.0]);
    for result in [edge, kink] {
        assert!(result.as_ref().map_or(true, |s| s.rss() < 1.0 + 1e-8), "{result:?}");
    }
    let valley = solve([-1.2, 1.0], |[u, v]| [1e3 * (v - u * u), 1.0 - u, 0.0 * u + 1e4]);
    assert_near(valley.unwrap().rss(), 1e8, 0.1);
}

#[test]
fn a_run_to_infinity_is_an_error() {
    assert_runs_off(solve([1.0], |[a]| [1.0 / a + 1.0]).unwrap_err());
    assert_runs_off(solve([1.0, 0.0], |[a, b]| [(-a * a).exp() + 0.5, b - 1.0]).unwrap_err());
}

#[test]
fn a_start_on_a_plateau_is_left() {
    for start in [6.0, 60.0] {
        let solution = solve([start, 0.0], |[a, b]| [(-a * a).exp() - 0.5, b - 1.0]).unwrap();
        assert_near(solution.params()[0].abs(), 2f64.ln().sqrt(), 1e-9);
    }
}

/// Two rays that diverge meet nowhere, and their point recedes while the rest converges.
#[test]
fn a_point_at_infinity_is_named_and_does_not_keep_a_scene_from_converging() {
    let mut graph = Graph::new();
    let [near, far] = [graph.block([0.0, 4.0]), graph.block([0.0, 9.0])];
    let rays = [(near, [-1.0, 0.2]), (near, [1.0, -0.2]), (far, [-1.0, -0.01]), (far, [1.0, 0.01])];
    graph.residuals(rays, |[x, depth], [camera, slope]| [(x - camera) / depth - slope]);
    graph.bound(far, 1, 1.0..).absolute_sigma();
    let solution = graph.solve().unwrap();
    assert_near(solution.get(near).unwrap()[1], 5.0, 1e-6);
    assert_near(solution.rss(), 2e-4, 1e-11);
    assert_eq!(solution.blocks_adrift(), [far.index()]);
    assert!(solution.std_errors()[1].is_some() && solution.std_errors()[3].is_none());
}

#[test]
fn a_long_chain_bends_all_the_way() {
    const POSES: usize = 10_000;
    let mut graph = Graph::new();
    let poses: Vec<_> = (0..POSES).map(|i| graph.block_on(Se2, [i as f64, 0.0, 0.0])).collect();
    let steps = poses.windows(2).map(|pair| ((pair[0], pair[1]), [1.0, 0.0, 1e-5]));
    graph.residuals(steps, |(a, b), step| Se2::between(step, Se2::between(a, b)));
    let solution = graph.fix(poses[0]).max_iterations(100).solve().unwrap();
    let expected = (0..POSES - 1).map(|i| (1e-5 * i as f64).sin()).sum();
    assert_near(solution.get(poses[POSES - 1]).unwrap()[1], expected, 0.05);
}

#[test]
fn the_pole_of_a_chart_is_no_minimum() {
    #[derive(PartialEq)]
    struct Scaling;
    impl Manifold<1, 1> for Scaling {
        fn plus(&self, [x]: [Expr; 1], [step]: [Expr; 1]) -> [Expr; 1] {
            [x * step.exp()]
        }
    }
    let mut graph = Graph::new();
    let block = graph.block_on(Scaling, [0.0]);
    graph.residuals([(block, [])], |[x], []| [x - 1.0]);
    assert!(graph.solve().unwrap_err().to_string().contains("`plus` has no slope"));
}

#[test]
fn errors_in_x_do_not_end_at_a_maximum() {
    // S = (100 + 4b²) / (1 + b²) is greatest at the ordinary fit, and has no minimum.
    let line = Model::new(|x, [a, b]| a + b * x);
    let fit = line.fit(&[1.0, 1.0, -1.0, -1.0], &[5.0, -5.0, 5.0, -5.0]).x_sigma(&[1.0; 4]).solve();
    assert_runs_off(fit.unwrap_err());

    // The point above the vertex is nearer to either flank.
    let parabola = Model::new(|x, [a, b]| a * x * x + b);
    let (x, y) = ([-2.0, -1.0, 0.0, 1.0, 2.0], [4.0, 1.0, 3.0, 1.0, 4.0]);
    assert!(parabola.fit(&x, &y).x_sigma(&[1.0; 5]).solve().unwrap().x[0][2].abs() > 0.5);
}

#[test]
fn an_uncertain_x_may_lie_where_the_slope_is_infinite() {
    let root = Model::new(|x, [a]| a * x.sqrt());
    let fit = root.fit(&[0.0, 1.0, 4.0, 9.0], &[0.3, 2.0, 4.0, 6.0]).x_sigma(&[0.5; 4]).solve();
    assert_near(fit.unwrap().params()[0], 2.0, 1e-2);
}

#[test]
fn a_robust_shared_fit_does_not_depend_on_its_start() {
    let mut rng = fastrand::Rng::with_seed(3);
    let x: Vec<f64> = (0..40).map(|i| 0.1 * i as f64).collect();
    let sets = [3.0, 5.0].map(|a| {
        let noise = |i: usize| 0.02 * normal(&mut rng) + if i % 9 == 8 { 1.0 } else { 0.0 };
        (0..40).map(noise).zip(&x).map(|(noise, x)| a * (-x).exp() + noise).collect::<Vec<_>>()
    });
    let decay = Model::new(|x, [a, k]| a * (-k * x).exp());
    let rate = |k: f64| {
        let sets = sets.iter().map(|y| decay.fit(&x, y).start([1.0, k]).local().loss(Loss::Huber));
        solve_shared([1], sets).unwrap().params()[0]
    };
    assert_near(rate(0.2), rate(3.0), 1e-5);
}
