//! Pose-graph optimisation: finds the poses that agree best with measured motions between them.
//!
//! `cargo run --release --features sparse --example pose_graph [FILE]`
//!
//! FILE is in the g2o format, in two or three dimensions. Without one, or with a number of poses
//! in its place, a walk through a town is generated. The poses in `FIX` lines are held, or else the
//! first.

mod g2o;
mod town;

use std::array::from_fn;
use std::collections::BTreeMap;
use std::time::Instant;

use g2o::{File, Poses};
use residua::sparse::{Graph, Manifold, Se2, Se3, Solution};
use residua::{Error, Expr, select};

/// How far `b`, seen from `a`, is from where it was measured to be.
fn planar_error(a: [Expr; 3], b: [Expr; 3], measured: [Expr; 3]) -> [Expr; 3] {
    Se2::between(measured, Se2::between(a, b))
}

/// The same in space, with the vector part of the quaternion standing for the rotation.
fn spatial_error(a: [Expr; 7], b: [Expr; 7], measured: [Expr; 7]) -> [Expr; 6] {
    let [x, y, z, i, j, k, w] = Se3::between(measured, Se3::between(a, b));
    let sign = select(w.less_than(0.0), -1.0, 1.0);
    [x, y, z, sign * i, sign * j, sign * k]
}

/// A pose is `N` numbers and has `T` dimensions. An edge has `D` numbers of data.
fn optimize<const N: usize, const T: usize, const D: usize>(
    file: &Poses<N, D>,
    manifold: impl Manifold<N, T> + Copy,
    error: fn([Expr; N], [Expr; N], [Expr; N]) -> [Expr; T],
) -> Result<Solution, Error> {
    let mut graph = Graph::new();
    let starts = file.starts.iter();
    let poses: BTreeMap<_, _> =
        starts.map(|(id, &at)| (id, graph.block_on(manifold, at))).collect();
    let first = file.starts.keys().next().filter(|_| file.fixed.is_empty());
    for id in file.fixed.iter().chain(first) {
        graph.fix(poses[id]);
    }
    let edges = file.edges.iter().map(|(ends, data)| (ends.map(|id| poses[&id]), *data));
    graph.residuals(edges, |[a, b], data| -> [Expr; T] {
        let error = error(a, b, from_fn(|k| data[k]));
        // The rest of the data is the upper triangle that weights the error, by rows.
        let mut root = data[N..].iter();
        from_fn(|row| error[row..].iter().zip(&mut root).map(|(&e, &w)| e * w).sum())
    });
    graph.stop_at_decrease(1e-6).solve()
}

fn main() {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let argument = std::env::args().nth(1).unwrap_or("3000".into());
    let file = match argument.parse() {
        Ok(poses) => File::Planar(town::walk(poses)),
        Err(_) => File::read(&argument).map_err(|error| format!("{argument}: {error}"))?,
    };
    let clock = Instant::now();
    let solution = match &file {
        File::Planar(poses) => optimize(poses, Se2, planar_error)?,
        File::Spatial(poses) => optimize(poses, Se3, spatial_error)?,
    };
    let seconds = clock.elapsed().as_secs_f64();
    println!("{solution}");
    println!(
        r#"{{"initial_rss": {:?}, "rss": {:?}, "iterations": {}, "seconds": {seconds:?}}}"#,
        solution.initial_rss(),
        solution.rss(),
        solution.iterations(),
    );
    Ok(())
}
