//! Rotations and poses, against nalgebra's and against closed forms.

use std::array::from_fn;
use std::f64::consts::PI;

use fastrand::Rng;
use residua::Expr;
use residua::nalgebra::{DMatrix, Isometry3, Matrix4, UnitQuaternion, Vector3};
use residua::sparse::{Angle, Graph, Manifold, Se2, Se3, So3};

use crate::{SOLVERS, assert_near, normal};

const ORIGIN: [f64; 7] = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0];

/// Angles on both sides of the switch to a series, and near a half turn.
const ANGLES: [f64; 8] = [0.0, 1e-200, 1e-9, 3.1e-3, 3.2e-3, 6.4e-3, 1.0, 3.13];

fn numbers(pose: Isometry3<f64>) -> [f64; 7] {
    from_fn(|k| if k < 3 { pose.translation.vector[k] } else { pose.rotation[k - 3] })
}

/// Compares a recorded function with what it should give.
#[track_caller]
fn assert_gives<const N: usize, const R: usize>(
    function: impl FnOnce([Expr; N]) -> [Expr; R],
    input: [f64; N],
    expected: [f64; R],
) {
    let mut graph = Graph::new();
    let block = graph.block(input);
    graph.fix(block).residuals([(block, expected)], |input, expected| {
        let found = function(input);
        from_fn::<_, R, _>(|k| found[k] - expected[k])
    });
    assert_near(graph.solve().unwrap().rss().sqrt(), 0.0, 1e-13);
}

#[test]
fn steps_follow_the_matrix_exponential() {
    for angle in ANGLES {
        let turn = Vector3::new(2.0, -3.0, 6.0) / 7.0 * angle;
        let rotation = UnitQuaternion::new(turn);
        assert_gives(So3::exp, turn.into(), rotation.coords.into());
        assert_gives(So3::log, rotation.coords.into(), turn.into());
        assert_gives(So3::log, (-rotation.coords).into(), turn.into());

        let moved = |turn: Vector3<f64>, velocity: Vector3<f64>| {
            let mut twist = Matrix4::zeros();
            twist.fixed_view_mut::<3, 3>(0, 0).copy_from(&turn.cross_matrix());
            twist.fixed_view_mut::<3, 1>(0, 3).copy_from(&velocity);
            let shift = twist.exp().fixed_view::<3, 1>(0, 3).into_owned();
            Isometry3::new(shift, turn)
        };
        let pose = Isometry3::new([1.0, 2.0, 3.0].into(), [0.3, 0.2, -0.9].into());
        let expected = numbers(pose * moved(turn, [0.5, -1.0, 2.0].into()));
        let step = [0.5, -1.0, 2.0, turn.x, turn.y, turn.z];
        assert_gives(|step| Se3.plus(numbers(pose).map(Expr::from), step), step, expected);

        let pose = Isometry3::new([1.0, 2.0, 0.0].into(), Vector3::z() * 2.5);
        let end = pose * moved(Vector3::z() * angle, [0.5, -1.0, 0.0].into());
        let expected = [end.translation.x, end.translation.y, end.rotation.euler_angles().2];
        assert_gives(
            |step| Se2.plus([1.0, 2.0, 2.5].map(Expr::from), step),
            [0.5, -1.0, angle],
            expected,
        );
    }
}

/// With the three axes as points, JᵀJ is 2 I for a step in the body's frame.
#[test]
fn derivatives_are_right_at_zero_rotation() {
    let axes: [[f64; 3]; 3] = from_fn(|i| from_fn(|k| f64::from(i == k)));
    for angle in ANGLES.into_iter().filter(|&angle| angle < 2.0) {
        let rotation = UnitQuaternion::new(Vector3::new(0.6, 0.0, 0.8) * angle);
        let pairs = axes.map(|axis| {
            let turned = rotation * Vector3::from(axis);
            [axis[0], axis[1], axis[2], turned.x, turned.y, turned.z]
        });
        let misfit = |q, [a, b, c, x, y, z]: [Expr; 6]| {
            let [u, v, w] = So3::rotate(q, [a, b, c]);
            [u - x, v - y, w - z]
        };
        let mut graph = Graph::new();
        let (vector, quaternion) =
            (graph.block([0.0; 3]), graph.block_on(So3, [0.0, 0.0, 0.0, 2.0]));
        graph.residuals(pairs.map(|pair| (vector, pair)), |v, data| misfit(So3::exp(v), data));
        graph.residuals(pairs.map(|pair| (quaternion, pair)), misfit);
        let solution = graph.absolute_sigma().solve().unwrap();

        assert_near(
            (Vector3::from(solution.get(vector).unwrap()) - rotation.scaled_axis()).norm(),
            0.0,
            1e-12,
        );
        (0..4).for_each(|k| assert_near(solution.get(quaternion).unwrap()[k], rotation[k], 1e-12));
        let half = DMatrix::identity(3, 3) / 2.0;
        assert_near((solution.covariance(quaternion).unwrap() - &half).norm(), 0.0, 1e-10);
        assert_near(
            (solution.covariance(vector).unwrap() - &half).norm(),
            0.0,
            1e-10 + angle * angle,
        );
        // A quaternion's number moves by half the step, across itself.
        for (k, error) in solution.std_errors()[quaternion.range()].iter().enumerate() {
            assert_near(error.unwrap().powi(2), (1.0 - rotation[k].powi(2)) / 8.0, 1e-10);
        }
    }
}

#[test]
fn a_loop_of_poses_closes_with_or_without_an_anchor() {
    let rng = &mut Rng::with_seed(1);
    let mut jolt = |size: f64| {
        Isometry3::new(
            Vector3::from_fn(|_, _| size * normal(rng)),
            Vector3::from_fn(|_, _| size * normal(rng)),
        )
    };
    let truth: Vec<_> = (0..25).map(|_| jolt(2.0)).collect();
    let starts: Vec<_> = truth.iter().map(|pose| pose * jolt(0.15)).collect();
    let pairs = (0..25).flat_map(|i| [(i, (i + 1) % 25), ((i + 7) % 25, i)]);
    let edges: Vec<_> =
        pairs.map(|(i, j)| (i, j, numbers(truth[i].inverse() * truth[j] * jolt(0.01)))).collect();

    let mut costs = Vec::new();
    for (solver, anchored) in
        SOLVERS.into_iter().flat_map(|solver| [(solver, true), (solver, false)])
    {
        let mut graph = Graph::new();
        let poses: Vec<_> =
            starts.iter().map(|&start| graph.block_on(Se3, numbers(start))).collect();
        graph.residuals(edges.iter().map(|&(i, j, z)| ([poses[i], poses[j]], z)), |[a, b], z| {
            let [x, y, z, rotation @ ..] = Se3::between(z, Se3::between(a, b));
            let [u, v, w] = So3::log(rotation);
            [x, y, z, u, v, w]
        });
        if anchored {
            graph.fix(poses[0]);
        }
        let solution = graph.linear_solver(solver).solve().unwrap();
        assert_eq!(solution.dof(), 6 * 50 - 6 * 24);
        assert_eq!(
            solution.std_errors()[poses[9].range()].iter().flatten().count(),
            if anchored { 7 } else { 0 }
        );
        assert_near(solution.get(poses[9]).unwrap()[3..].iter().map(|q| q * q).sum(), 1.0, 1e-13);
        assert_near(solution.reduced_chi_square().unwrap(), 1e-4, 3e-5);
        costs.push(solution.rss());
    }
    costs.iter().for_each(|&cost| assert_near(cost, costs[0], 1e-10 * cost));
}

/// Along a straight chain of n unit steps, the errors of heading add up to Σ k² sideways.
#[test]
fn the_covariance_of_a_long_chain_has_its_closed_form() {
    let mut graph = Graph::new();
    let poses: Vec<_> =
        (0..=300).map(|i| graph.block_on(Se2, [1.01 * f64::from(i), 0.0, 0.0])).collect();
    let steps = poses.windows(2).map(|pair| ([pair[0], pair[1]], [1.0, 0.0, 0.0]));
    graph.residuals(steps, |[a, b], step| Se2::between(step, Se2::between(a, b)));
    let solution = graph.fix(poses[0]).absolute_sigma().solve().unwrap();
    for n in [1, 40, 300] {
        let sideways = (n + (0..n).map(|k| k * k).sum::<usize>()) as f64;
        let covariance = solution.covariance(poses[n]).unwrap();
        for (k, variance) in [n as f64, sideways, n as f64].into_iter().enumerate() {
            assert_near(covariance[(k, k)], variance, 1e-5 * variance);
            assert_near(
                solution.std_errors()[3 * n + k].unwrap().powi(2),
                variance,
                1e-5 * variance,
            );
        }
    }
}

#[test]
fn an_angle_crosses_its_seam() {
    let mut graph = Graph::new();
    let heading = graph.block_on(Angle, [3.0]);
    graph.residuals([3.1, -3.0, -2.9].map(|seen| (heading, [seen])), |[a], [seen]| {
        [Angle::wrap(a - seen)]
    });
    let mean = (3.1 - 2.0 * PI - 3.0 - 2.9) / 3.0;
    assert_near(graph.solve().unwrap().get(heading).unwrap()[0], mean, 1e-9 * PI);
}

#[derive(PartialEq)]
struct Circle {
    centre: f64,
}

impl Manifold<2, 1> for Circle {
    fn plus(&self, [x, y]: [Expr; 2], [turn]: [Expr; 1]) -> [Expr; 2] {
        Se2::transform([self.centre.into(), 0.0.into(), turn], [x - self.centre, y])
    }
}

#[test]
fn one_kind_serves_blocks_on_different_manifolds() {
    let mut graph = Graph::new();
    let points = [
        graph.block_on(Circle { centre: 0.0 }, [1.0, 0.0]),
        graph.block_on(Circle { centre: 0.9 }, [1.9, 0.0]),
        graph.block([1.0, 0.0]),
    ];
    graph.residuals(points.map(|point| (point, [])), |[x, y], []| [x - 0.9, y - 1.2]);
    let solution = graph.solve().unwrap();
    for (&found, expected) in solution.params().iter().zip([0.6, 0.8, 0.9, 1.0, 0.9, 1.2]) {
        assert_near(found, expected, 1e-7);
    }
    assert_eq!(solution.covariance(points).unwrap().shape(), (4, 4));
}

#[test]
fn a_pose_far_from_the_origin_keeps_its_digits() {
    let truth = Isometry3::new([5e5, 6e6, 100.0].into(), [0.2, -0.4, 1.0].into());
    let mut graph = Graph::new();
    let pose =
        graph.block_on(Se3, from_fn(|k| if k < 3 { numbers(truth)[k] + 1.0 } else { ORIGIN[k] }));
    let seen = [[9.0, 0.0, 0.0], [0.0, 9.0, 1.0], [-5.0, 2.0, 7.0]].map(|[a, b, c]| {
        let world = truth.transform_point(&[a, b, c].into());
        (pose, [a, b, c, world.x, world.y, world.z])
    });
    graph.residuals(seen, |pose, [a, b, c, x, y, z]| {
        let [u, v, w] = Se3::transform(pose, [a, b, c]);
        [u - x, v - y, w - z]
    });
    let found = graph.solve().unwrap().get(pose).unwrap();
    (0..7).for_each(|k| assert_near(found[k], numbers(truth)[k], 1e-7));
}
