//! Rotations and rigid motions: as manifolds, and as functions to write residuals with.
//!
//! Each moves by its group's exponential, in its own frame. A step that turns a whole part of a
//! pose graph then keeps that part rigid, which saves iterations.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};

use super::Manifold;
use crate::{Expr, select};

type Vector = [Expr; 3];

/// Below this squared angle, three terms of each series are exact to rounding.
const SMALL_SQUARE: f64 = 1e-5;

/// An even function of an angle, given its square: `series` in the square near zero, where
/// `exact` would divide by zero or have no derivative.
fn even(square: Expr, series: [f64; 3], exact: impl FnOnce(Expr) -> Expr) -> Expr {
    let is_small = square.less_than(SMALL_SQUARE);
    let near_zero = series[0] + square * (series[1] + square * series[2]);
    select(is_small, near_zero, exact(select(is_small, 1.0, square).sqrt()))
}

/// sin(θ/2)/θ and cos(θ/2), given θ².
fn half_angle(square: Expr) -> (Expr, Expr) {
    (
        even(square, [0.5, -1.0 / 48.0, 1.0 / 3840.0], |angle| (0.5 * angle).sin() / angle),
        even(square, [1.0, -1.0 / 8.0, 1.0 / 384.0], |angle| (0.5 * angle).cos()),
    )
}

fn dot(a: Vector, b: Vector) -> Expr {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross([a, b, c]: Vector, [x, y, z]: Vector) -> Vector {
    [b * z - c * y, c * x - a * z, a * y - b * x]
}

/// An angle in radians, kept between -π and π.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Angle;

impl Angle {
    /// The same direction, between -π and π. Apply it to a difference of angles.
    pub fn wrap(angle: Expr) -> Expr {
        angle - TAU * ((angle + PI) / TAU).floor()
    }
}

impl Manifold<1, 1> for Angle {
    fn plus(&self, [angle]: [Expr; 1], [step]: [Expr; 1]) -> [Expr; 1] {
        [Self::wrap(angle + step)]
    }
}

/// A rotation in space, as the unit quaternion `[x, y, z, w]`. A step is a rotation vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct So3;

impl So3 {
    /// The rotation about a vector, by its length.
    pub fn exp(vector: [Expr; 3]) -> [Expr; 4] {
        let (factor, w) = half_angle(dot(vector, vector));
        let [x, y, z] = vector.map(|v| factor * v);
        [x, y, z, w]
    }

    /// The shortest rotation vector of a rotation: the inverse of [`exp`](Self::exp).
    pub fn log([x, y, z, w]: [Expr; 4]) -> [Expr; 3] {
        let vector = [x, y, z];
        let factor = even(dot(vector, vector), [2.0, 1.0 / 3.0, 3.0 / 20.0], |sine| {
            4.0 * (sine / (1.0 + w * select(w.less_than(0.0), -1.0, 1.0))).atan() / sine
        });
        let factor = select(w.less_than(0.0), -factor, factor);
        vector.map(|v| factor * v)
    }

    /// A point, rotated.
    pub fn rotate([x, y, z, w]: [Expr; 4], point: [Expr; 3]) -> [Expr; 3] {
        let once = cross([x, y, z], point).map(|v| 2.0 * v);
        let twice = cross([x, y, z], once);
        from_fn(|i| point[i] + w * once[i] + twice[i])
    }

    /// The product `a b`: first `b`, then `a`.
    pub fn compose(a: [Expr; 4], b: [Expr; 4]) -> [Expr; 4] {
        let (u, v) = ([a[0], a[1], a[2]], [b[0], b[1], b[2]]);
        let normal = cross(u, v);
        let [x, y, z] = from_fn(|i| a[3] * v[i] + b[3] * u[i] + normal[i]);
        [x, y, z, a[3] * b[3] - dot(u, v)]
    }

    /// The rotation that undoes this one.
    pub fn inverse([x, y, z, w]: [Expr; 4]) -> [Expr; 4] {
        [x, y, z, -w]
    }
}

impl Manifold<4, 3> for So3 {
    fn plus(&self, rotation: [Expr; 4], step: [Expr; 3]) -> [Expr; 4] {
        Self::compose(rotation, Self::exp(step))
    }

    fn project(&self, quaternion: [f64; 4]) -> [f64; 4] {
        let norm = quaternion.iter().map(|q| q * q).sum::<f64>().sqrt();
        quaternion.map(|q| q / norm)
    }
}

/// A pose in the plane, `[x, y, angle]`. A step is a twist: forward, left, and a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Se2;

impl Se2 {
    /// A point, taken from the pose's frame to the world's.
    pub fn transform([x, y, angle]: [Expr; 3], [u, v]: [Expr; 2]) -> [Expr; 2] {
        let (sin, cos) = angle.sin_cos();
        [x + cos * u - sin * v, y + sin * u + cos * v]
    }

    /// The pose `b` as seen from `a`: a⁻¹ b, with its angle wrapped.
    pub fn between(a: [Expr; 3], b: [Expr; 3]) -> [Expr; 3] {
        let (sin, cos) = a[2].sin_cos();
        let (x, y) = (b[0] - a[0], b[1] - a[1]);
        [cos * x + sin * y, cos * y - sin * x, Angle::wrap(b[2] - a[2])]
    }
}

impl Manifold<3, 3> for Se2 {
    fn plus(&self, [x, y, angle]: [Expr; 3], [u, v, turn]: [Expr; 3]) -> [Expr; 3] {
        // The chord of the arc points halfway through the turn.
        let chord = 2.0 * half_angle(turn * turn).0;
        let [x, y] = Self::transform([x, y, angle + 0.5 * turn], [chord * u, chord * v]);
        [x, y, Angle::wrap(angle + turn)]
    }
}

/// A pose in space, `[x, y, z, qx, qy, qz, qw]`: a position and a unit quaternion. A step is a
/// twist: three numbers of translation, then a rotation vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Se3;

fn split<T>([x, y, z, i, j, k, w]: [T; 7]) -> ([T; 3], [T; 4]) {
    ([x, y, z], [i, j, k, w])
}

fn join<T>([x, y, z]: [T; 3], [i, j, k, w]: [T; 4]) -> [T; 7] {
    [x, y, z, i, j, k, w]
}

impl Se3 {
    /// A point, taken from the pose's frame to the world's.
    pub fn transform(pose: [Expr; 7], point: [Expr; 3]) -> [Expr; 3] {
        let (position, rotation) = split(pose);
        let turned = So3::rotate(rotation, point);
        from_fn(|i| position[i] + turned[i])
    }

    /// The pose `b` as seen from `a`: a⁻¹ b.
    pub fn between(a: [Expr; 7], b: [Expr; 7]) -> [Expr; 7] {
        let back = So3::inverse(split(a).1);
        join(So3::rotate(back, from_fn(|i| b[i] - a[i])), So3::compose(back, split(b).1))
    }
}

impl Manifold<7, 6> for Se3 {
    fn plus(&self, pose: [Expr; 7], [u, v, w, x, y, z]: [Expr; 6]) -> [Expr; 7] {
        let (velocity, turn) = ([u, v, w], [x, y, z]);
        let square = dot(turn, turn);
        let (sine, cosine) = half_angle(square);
        let series = [1.0 / 6.0, -1.0 / 120.0, 1.0 / 5040.0];
        let cubic = even(square, series, |angle| (1.0 - 2.0 * sine * cosine) / (angle * angle));
        let once = cross(turn, velocity);
        let twice = cross(turn, once);
        let shift = from_fn(|i| velocity[i] + 2.0 * sine * sine * once[i] + cubic * twice[i]);
        join(Self::transform(pose, shift), So3.plus(split(pose).1, turn))
    }

    fn project(&self, pose: [f64; 7]) -> [f64; 7] {
        let (position, rotation) = split(pose);
        join(position, So3.project(rotation))
    }
}
