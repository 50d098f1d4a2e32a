//! Makes up a walk along a grid of streets.

use std::collections::HashMap;
use std::f64::consts::FRAC_PI_2;

use crate::g2o::{Poses, follow_planar};

/// Each step is measured, and so is the way back to the last visit of the same corner. The start
/// comes from the steps alone, so it drifts.
pub fn walk(poses: u64) -> Poses<3, 9> {
    const NOISE: [f64; 3] = [0.03, 0.03, 0.003];
    let mut random = fastrand::Rng::with_seed(1);
    let half_width = (poses as f64).sqrt().max(1.0) / 2.0 + 1.0;
    let mut last_visits = HashMap::new();
    let mut file = Poses::default();
    let mut pose = [0.0; 3];
    for id in 1..poses.max(2) {
        let (step, next) = loop {
            let step = [1.0, 0.0, [0.0, 0.0, 0.0, FRAC_PI_2, -FRAC_PI_2][random.usize(..5)]];
            let next = follow_planar(pose, step, false);
            let [x, y, _] = follow_planar(next, [1.0, 0.0, 0.0], false);
            if x.abs().max(y.abs()) < half_width {
                break (step, next);
            }
        };
        pose = next;
        let corner = [pose[0], pose[1]].map(|x| x.round() as i64);
        let earlier = last_visits.insert(corner, (id, pose[2]));
        let closure = earlier.map(|(earlier, angle)| (earlier, [0.0, 0.0, pose[2] - angle]));
        for (from, motion) in [(id - 1, step)].into_iter().chain(closure) {
            let [x, y, turn] =
                std::array::from_fn(|k| motion[k] + NOISE[k] * (2.0 * random.f64() - 1.0));
            let [u, v, w] = NOISE.map(|noise| 3f64.sqrt() / noise);
            file.edges.push(([from, id], [x, y, turn, u, 0.0, 0.0, v, 0.0, w]));
        }
    }
    file.completed([0.0; 3], follow_planar).expect("the steps join all poses")
}
