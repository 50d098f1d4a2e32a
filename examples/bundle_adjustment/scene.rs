//! Reads a scene from a BAL file, or makes one up.

use std::error::Error;
use std::f64::consts::TAU;
use std::str::FromStr;

use residua::nalgebra::{Rotation3, Vector3};

pub struct Observation {
    pub camera: usize,
    pub point: usize,
    pub pixel: [f64; 2],
}

#[derive(Default)]
pub struct Scene {
    /// Rotation vector, translation, focal length and two coefficients of distortion.
    pub cameras: Vec<[f64; 9]>,
    pub points: Vec<[f64; 3]>,
    pub observations: Vec<Observation>,
}

/// The next `N` words, each of which comes with the number of its line.
fn take<'a, T: FromStr + Default + Copy, const N: usize>(
    words: &mut impl Iterator<Item = (usize, &'a str)>,
    what: &str,
    is_valid: impl Fn(T) -> bool,
) -> Result<[T; N], String> {
    let mut numbers = [T::default(); N];
    for number in &mut numbers {
        let (line, word) = words.next().ok_or_else(|| format!("the file ends before {what}"))?;
        let parsed = word.parse().ok().filter(|&number| is_valid(number));
        *number = parsed.ok_or_else(|| format!("line {line}: `{word}` cannot be {what}"))?;
    }
    Ok(numbers)
}

impl Scene {
    pub fn read(path: &str) -> Result<Self, Box<dyn Error>> {
        let text = std::fs::read_to_string(path)?;
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        let lines = lines.filter(|(_, line)| !line.starts_with('#'));
        let words = &mut lines.flat_map(|(n, line)| line.split_whitespace().map(move |w| (n, w)));

        let [cameras, points, observations] = take(words, "a count", |_: usize| true)?;
        let mut scene = Self::default();
        for _ in 0..observations {
            let [camera] = take(words, "a camera's index", |index| index < cameras)?;
            let [point] = take(words, "a point's index", |index| index < points)?;
            let pixel = take(words, "a pixel's coordinate", f64::is_finite)?;
            scene.observations.push(Observation { camera, point, pixel });
        }
        for _ in 0..cameras {
            scene.cameras.push(take(words, "a camera's parameter", f64::is_finite)?);
        }
        for _ in 0..points {
            scene.points.push(take(words, "a point's coordinate", f64::is_finite)?);
        }
        match words.next() {
            Some((line, _)) => Err(format!("line {line}: more numbers than line 1 counts").into()),
            None => Ok(scene),
        }
    }

    /// Cameras one unit apart on a ring, looking outward. Each point is seen by five neighbours.
    pub fn generate(cameras: usize) -> Self {
        const FOCAL: f64 = 500.0;
        let cameras = cameras.max(30);
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |size: f64| size * (2.0 * random.f64() - 1.0);
        let turn = |camera: usize| Vector3::y() * TAU * (camera as f64 / cameras as f64 - 0.5);
        let shift = Vector3::z() * cameras as f64 / TAU;

        let mut scene = Self::default();
        for middle in 0..cameras {
            scene.cameras.push(std::array::from_fn(|k| match k {
                0..3 => turn(middle)[k] + noise(0.01 / shift.z),
                3..6 => shift[k - 3] + noise(0.02),
                6 => FOCAL + noise(5.0),
                _ => 0.0,
            }));
            for _ in 0..200 {
                let ahead = Vector3::new(noise(1.0), noise(3.0), noise(2.0) - 6.0);
                let point = Rotation3::new(-turn(middle)) * (ahead - shift);
                for camera in (middle + cameras - 2..).take(5).map(|camera| camera % cameras) {
                    let local = Rotation3::new(turn(camera)) * point + shift;
                    let pixel = [local.x, local.y].map(|x| -FOCAL * x / local.z + noise(1.0));
                    let point = scene.points.len();
                    scene.observations.push(Observation { camera, point, pixel });
                }
                scene.points.push(point.map(|x| x + noise(0.1)).into());
            }
        }
        scene
    }
}
