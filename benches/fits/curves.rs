//! The curves that are fitted, each as residua's user writes it and as a peer's user does.

use std::f64::consts::FRAC_2_SQRT_PI;
use std::rc::Rc;

use residua::Model;

use crate::peers::{ByHand, Variant};

/// Given the data and the parameters, writes the residuals and the Jacobian.
type Fill = dyn Fn(&Data, &[f64], &mut [f64], &mut [f64]);

#[derive(Clone)]
pub struct Curve {
    pub name: String,
    pub model: Rc<dyn Fn() -> Model>,
    truth: Vec<f64>,
    /// Each parameter's start is off by 10 to 20% of this, which is usually its value.
    sizes: Vec<f64>,
    /// x runs from the first to the second.
    range: (f64, f64),
    /// The noise, as a share of the spread of the curve's values.
    noise: f64,
    fill: Rc<Fill>,
}

#[derive(Clone)]
pub struct Data {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// The standard deviation of the noise in y.
    pub noise: f64,
    /// One over each row's standard deviation, for a weighted fit.
    pub precision: Option<Vec<f64>>,
    pub start: Vec<f64>,
}

impl Curve {
    /// `row` gives the curve's value and its gradient by the parameters.
    fn new<const N: usize>(
        name: impl Into<String>,
        truth: [f64; N],
        range: (f64, f64),
        model: impl Fn() -> Model + 'static,
        row: impl Fn(f64, [f64; N]) -> (f64, [f64; N]) + 'static,
    ) -> Self {
        let fill =
            move |data: &Data, params: &[f64], residuals: &mut [f64], jacobian: &mut [f64]| {
                let params = std::array::from_fn(|j| params[j]);
                let rows = residuals.len();
                let (x, y) = (&data.x[..rows], &data.y[..rows]);
                let mut columns = jacobian.chunks_exact_mut(rows);
                let mut columns: [_; N] =
                    std::array::from_fn(|_| &mut columns.next().expect("N columns")[..rows]);
                for i in 0..rows {
                    let (value, gradient) = row(x[i], params);
                    let weight = data.precision.as_ref().map_or(1.0, |precision| precision[i]);
                    residuals[i] = weight * (value - y[i]);
                    for (column, slope) in columns.iter_mut().zip(gradient) {
                        column[i] = weight * slope;
                    }
                }
            };
        let (name, model, fill) = (name.into(), Rc::new(model), Rc::new(fill));
        Self { name, model, truth: truth.to_vec(), sizes: truth.to_vec(), range, noise: 0.02, fill }
    }

    fn with_noise(self, noise: f64) -> Self {
        Self { noise, ..self }
    }

    /// Noisy data and a start, the same for the same seed.
    pub fn sample(&self, rows: usize, seed: u64) -> Data {
        let mut random = fastrand::Rng::with_seed(seed);
        let start = perturbed(&self.truth, &self.sizes, &mut random);
        let (low, high) = self.range;
        let x = (0..rows).map(|i| low + (high - low) * i as f64 / (rows - 1) as f64).collect();
        let mut data = Data { x, y: vec![0.0; rows], noise: 0.0, precision: None, start };
        let mut values = vec![0.0; rows];
        (self.fill)(&data, &self.truth, &mut values, &mut vec![0.0; rows * self.truth.len()]);
        let extreme = |pick| values.iter().copied().fold(values[0], pick);
        data.noise = self.noise * (extreme(f64::max as fn(f64, f64) -> f64) - extreme(f64::min));
        data.y = values.iter().map(|value| value + data.noise * normal(&mut random)).collect();
        data
    }

    pub fn by_hand(&self, data: &Rc<Data>, variant: Variant) -> ByHand {
        let (fill, data) = (self.fill.clone(), data.clone());
        ByHand {
            rows: data.x.len(),
            start: data.start.clone(),
            truth: self.truth.clone(),
            fill: Rc::new(move |params, residuals, jacobian| {
                fill(&data, params, residuals, jacobian)
            }),
            variant,
        }
    }
}

/// `truth`, with each value moved up or down by 10 to 20% of its size.
pub fn perturbed(truth: &[f64], sizes: &[f64], random: &mut fastrand::Rng) -> Vec<f64> {
    let mut share = || (0.1 + 0.1 * random.f64()) * if random.bool() { 1.0 } else { -1.0 };
    truth.iter().zip(sizes).map(|(value, size)| value + size * share()).collect()
}

/// A draw with mean 0 and variance 1, near enough to normal.
pub fn normal(random: &mut fastrand::Rng) -> f64 {
    2.0 * (random.f64() + random.f64() + random.f64() - 1.5)
}

/// Curves of the kinds that people fit most, each with its formula.
pub fn common() -> Vec<(Curve, &'static str)> {
    vec![
        (decay("exponential"), "a*exp(-k*x) + c"),
        (
            Curve::new(
                "logistic",
                [10.0, 1.2, 5.0],
                (0.0, 10.0),
                || Model::new(|x, [a, k, m]| a / (1.0 + (-k * (x - m)).exp())),
                |x, [a, k, m]| {
                    let share = 1.0 / (1.0 + (-k * (x - m)).exp());
                    let slope = a * share * (1.0 - share);
                    (a * share, [share, slope * (x - m), -slope * k])
                },
            ),
            "a/(1 + exp(-k*(x - m)))",
        ),
        (
            Curve::new(
                "peaks",
                [5.0, 3.0, 1.0, 3.0, 7.0, 1.5, 1.0],
                (0.0, 12.0),
                || {
                    Model::new(|x, [a, m, w, b, n, v, c]| {
                        a * (-((x - m) / w).powi(2)).exp() + b * (-((x - n) / v).powi(2)).exp() + c
                    })
                },
                |x, [a, m, w, b, n, v, c]| {
                    let (p, q) = (peak(x, a, m, w), peak(x, b, n, v));
                    (a * p[0] + b * q[0] + c, [p[0], p[1], p[2], q[0], q[1], q[2], 1.0])
                },
            ),
            "a*exp(-((x - m)/w)^2) + b*exp(-((x - n)/v)^2) + c",
        ),
        (
            Curve::new(
                "oscillating",
                [2.0, 0.5, 3.0, 0.8, 1.0],
                (0.0, 6.0),
                || Model::new(|x, [a, k, w, p, c]| a * (-k * x).exp() * (w * x + p).sin() + c),
                |x, [a, k, w, p, c]| {
                    let (fade, (sin, cos)) = ((-k * x).exp(), (w * x + p).sin_cos());
                    let (wave, slope) = (a * fade * sin, a * fade * cos);
                    (wave + c, [fade * sin, -x * wave, x * slope, slope, 1.0])
                },
            ),
            "a*exp(-k*x)*sin(w*x + p) + c",
        ),
        (
            Curve::new(
                "power",
                [2.0, 1.6, 8.0],
                (0.5, 10.0),
                || Model::new(|x, [a, p, c]| a * x.pow(p) + c),
                |x, [a, p, c]| {
                    let ln = x.ln();
                    let power = (p * ln).exp();
                    (a * power + c, [power, a * power * ln, 1.0])
                },
            ),
            "a*x^p + c",
        ),
        (
            Curve::new(
                "rational",
                [1.0, 4.0, 0.5, 0.4],
                (0.0, 10.0),
                || Model::new(|x, [a, b, c, d]| (a + b * x) / (1.0 + c * x + d * x * x)),
                |x, [a, b, c, d]| {
                    let inverse = 1.0 / (1.0 + x * (c + d * x));
                    let value = (a + b * x) * inverse;
                    let slope = -value * inverse * x;
                    (value, [inverse, x * inverse, slope, slope * x])
                },
            ),
            "(a + b*x)/(1 + c*x + d*x^2)",
        ),
    ]
}

pub fn decay(name: &str) -> Curve {
    Curve::new(
        name,
        [3.0, 0.7, 1.0],
        (0.0, 6.0),
        || Model::new(|x, [a, k, c]| a * (-k * x).exp() + c),
        |x, [a, k, c]| {
            let fade = (-k * x).exp();
            (a * fade + c, [fade, -a * x * fade, 1.0])
        },
    )
}

/// The gradient of a Gaussian peak by its height, centre and width.
#[inline]
fn peak(x: f64, height: f64, centre: f64, width: f64) -> [f64; 3] {
    let inverse = width.recip();
    let z = (x - centre) * inverse;
    let shape = (-z * z).exp();
    let slope = 2.0 * height * shape * z * inverse;
    [shape, slope, slope * z]
}

/// a g(k x + 0.1) + c for each elementary function g.
pub fn functions() -> Vec<Curve> {
    // Takes the name of g, the end of the range of x, and g with its derivative.
    macro_rules! through {
        ($g:ident, $end:expr, |$u:ident| $both:expr) => {
            Curve::new(
                stringify!($g),
                [3.0, 1.0, 1.0],
                (0.0, $end),
                || Model::new(|x, [a, k, c]| a * (k * x + 0.1).$g() + c),
                |x, [a, k, c]| {
                    let $u: f64 = k * x + 0.1;
                    let (value, slope): (f64, f64) = $both;
                    (a * value + c, [value, a * slope * x, 1.0])
                },
            )
            .with_noise(0.002)
        };
    }
    fn with(value: f64, slope: impl Fn(f64) -> f64) -> (f64, f64) {
        (value, slope(value))
    }
    vec![
        through!(exp, 3.0, |u| with(u.exp(), |g| g)),
        through!(ln, 3.0, |u| (u.ln(), u.recip())),
        through!(sqrt, 1.0, |u| with(u.sqrt(), |g| 0.5 / g)),
        through!(sin, 6.0, |u| u.sin_cos()),
        through!(cos, 6.0, |u| (u.cos(), -u.sin())),
        through!(tan, 1.1, |u| with(u.tan(), |g| 1.0 + g * g)),
        through!(asin, 0.72, |u| (u.asin(), (1.0 - u * u).sqrt().recip())),
        through!(atan, 6.0, |u| (u.atan(), (1.0 + u * u).recip())),
        through!(sinh, 3.0, |u| with(u.sinh(), |g| (1.0 + g * g).sqrt())),
        through!(cosh, 3.0, |u| with(u.cosh(), |g| (g * g - 1.0).sqrt())),
        through!(tanh, 3.0, |u| with(u.tanh(), |g| 1.0 - g * g)),
        through!(erf, 3.0, |u| (libm::erf(u), FRAC_2_SQRT_PI * (-u * u).exp())),
    ]
}

/// Spectra with 2 to 50 parameters.
pub fn spectra() -> Vec<Curve> {
    vec![spectrum::<2>(), spectrum::<5>(), spectrum::<11>(), spectrum::<20>(), spectrum::<50>()]
}

/// A decaying baseline, and a Gaussian peak for each three further parameters.
fn spectrum<const N: usize>() -> Curve {
    let end = (N + 1) as f64;
    let truth: [f64; N] = std::array::from_fn(|j| match (j, j % 3) {
        (0, _) => 2.0,
        (1, _) => 2.0 / end,
        (_, 2) => 3.0 + (j as f64).sin(),
        (_, 0) => j as f64,
        _ => 0.8,
    });
    let model = || {
        Model::new(|x, b: [residua::Expr; N]| {
            let peaks = b[2..].chunks(3).map(|p| p[0] * (-((x - p[1]) / p[2]).powi(2)).exp());
            peaks.fold(b[0] * (-b[1] * x).exp(), |sum, peak| sum + peak)
        })
    };
    let row = |x: f64, b: [f64; N]| {
        let mut gradient = [0.0; N];
        gradient[0] = (-b[1] * x).exp();
        let mut value = b[0] * gradient[0];
        gradient[1] = -x * value;
        for (p, gradient) in b[2..].chunks_exact(3).zip(gradient[2..].chunks_exact_mut(3)) {
            gradient.copy_from_slice(&peak(x, p[0], p[1], p[2]));
            value += p[0] * gradient[0];
        }
        (value, gradient)
    };
    let mut curve = Curve::new(format!("{N} parameters"), truth, (0.0, end), model, row);
    // A centre is off by a share of the spacing of the peaks, wherever it lies.
    curve.sizes.iter_mut().step_by(3).skip(1).for_each(|size| *size = 3.0);
    curve
}

/// Curves whose Jacobians have nearly dependent columns.
pub fn ill_conditioned() -> Vec<Curve> {
    vec![
        Curve::new(
            "three decays",
            [1.0, 1.0, 2.0, 3.0, 3.0, 5.0],
            (0.0, 1.5),
            || {
                Model::new(|x, [a, k, b, l, c, m]| {
                    a * (-k * x).exp() + b * (-l * x).exp() + c * (-m * x).exp()
                })
            },
            |x, [a, k, b, l, c, m]| {
                let [p, q, r] = [k, l, m].map(|rate| (-rate * x).exp());
                (a * p + b * q + c * r, [p, -a * x * p, q, -b * x * q, r, -c * x * r])
            },
        )
        .with_noise(1e-5),
        Curve::new(
            "thermistor",
            [0.006, 6000.0, 350.0],
            (50.0, 125.0),
            || Model::new(|x, [a, b, c]| a * (b / (x + c)).exp()),
            |x, [a, b, c]| {
                let inverse = (x + c).recip();
                let growth = (b * inverse).exp();
                let slope = a * growth * inverse;
                (a * growth, [growth, slope, -slope * b * inverse])
            },
        )
        .with_noise(1e-4),
        Curve::new(
            "nearly straight",
            [50.0, 0.02, 10.0],
            (0.0, 1.0),
            || Model::new(|x, [a, k, c]| a * (k * x).exp() + c),
            |x, [a, k, c]| {
                let growth = (k * x).exp();
                (a * growth + c, [growth, a * x * growth, 1.0])
            },
        )
        .with_noise(1e-5),
    ]
}
