//! Bundle adjustment: refines cameras and points until the points project to where they were seen.
//!
//! `cargo run --release --features sparse --example bundle_adjustment [FILE]`
//!
//! FILE is in the format of "Bundle Adjustment in the Large". Without one, or with a number of
//! cameras in its place, a scene is generated.

mod scene;

use std::time::Instant;

use residua::Expr;
use residua::sparse::{Graph, So3};
use scene::Scene;

/// Where a camera sees a point. It looks along -z, and has a focal length and radial distortion.
fn project([rx, ry, rz, tx, ty, tz, focal, k1, k2]: [Expr; 9], point: [Expr; 3]) -> [Expr; 2] {
    let [x, y, z] = So3::rotate(So3::exp([rx, ry, rz]), point);
    let nearness = -1.0 / (z + tz);
    let (x, y) = ((x + tx) * nearness, (y + ty) * nearness);
    let square = x * x + y * y;
    let gain = focal * (1.0 + square * (k1 + k2 * square));
    [gain * x, gain * y]
}

fn main() {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let argument = std::env::args().nth(1).unwrap_or("30".into());
    let scene = match argument.parse() {
        Ok(cameras) => Scene::generate(cameras),
        Err(_) => Scene::read(&argument).map_err(|error| format!("{argument}: {error}"))?,
    };
    let clock = Instant::now();

    let mut graph = Graph::new();
    let cameras: Vec<_> = scene.cameras.iter().map(|&start| graph.block(start)).collect();
    let points: Vec<_> = scene.points.iter().map(|&start| graph.block(start)).collect();
    let seen = scene.observations.iter();
    let seen = seen.map(|seen| ((cameras[seen.camera], points[seen.point]), seen.pixel));
    graph.residuals(seen, |(camera, point), [u, v]| {
        let [x, y] = project(camera, point);
        [x - u, y - v]
    });
    // Nothing is fixed: the whole scene may move, turn and grow without changing S.
    let solution = graph.stop_at_decrease(1e-6).solve()?;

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
