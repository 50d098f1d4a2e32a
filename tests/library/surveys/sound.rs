//! Well-posed fits from fair starts, with kinks, redundant parameters, weights over twelve decades
//! and losses. None should end as an error, and no point near an `Ok` may be lower.

use fastrand::Rng;
use residua::{Dual, Error, Expr, Fit, Loss, Model, Problem};

use crate::support::{LOSSES, normal, rho};

/// Each curve's name, its parameters' typical values, and its formula in x from 0 to 5.
macro_rules! families {
    ($($name:literal $truth:tt |$x:ident, $b:tt| $curve:expr;)*) => {
        const FAMILIES: &[Family] = &[$(Family {
            name: $name,
            truth: &$truth,
            recorded: |$x, b| { let &$b = b else { unreachable!() }; $curve },
            dual: |$x, b| { let &$b = b else { unreachable!() }; $curve },
        }),*];
    };
}

struct Family {
    name: &'static str,
    truth: &'static [f64],
    recorded: fn(Expr, &[Expr]) -> Expr,
    dual: fn(Dual<8>, &[Dual<8>]) -> Dual<8>,
}

families! {
    "line" [1.0, 0.7] |x, [a, b]| a + b * x;
    "decay" [3.0, 0.9, 1.0] |x, [a, k, c]| a * (-k * x).exp() + c;
    "saturation" [4.0, 1.0] |x, [v, k]| v * x / (k + x);
    "logistic" [3.0, 2.0, 2.3] |x, [a, k, m]| a / (1.0 + (k * (m - x)).exp());
    "peak" [3.0, 2.5, 1.0, 1.0] |x, [a, m, s, c]| a * (-((x - m) / s).powi(2)).exp() + c;
    "power" [1.0, 0.8] |x, [a, p]| a * x.pow(p);
    "knee" [1.0, 1.0, 3.5] |x, [a, b, c]| (a + b * x).min(c);
    "broken stick" [1.0, 0.3, 1.5, 2.5] |x, [a, b, c, t]| a + b * x + c * (x - t).max(0.0);
    "vee" [1.5, 2.5, 1.0] |x, [a, m, c]| a * (x - m).abs() + c;
    "floor" [4.0, 0.5, 1.2] |x, [a, k, c]| (a * (-k * x).exp()).max(c);
    "delay" [3.0, 1.2, 1.2] |x, [a, k, t]| a * (1.0 - (-k * (x - t).max(0.0)).exp());
    "product" [3.0, 2.0, 0.8] |x, [a, p, q]| a * (-x / (p * q)).exp();
    "shifted exponent" [2.0, 0.6, 0.4] |x, [a, k, c]| a * (c - k * x).exp();
    "ratio" [1.0, 5.0, 1.2, 0.9] |x, [a, b, c, d]| (a + b * x) / (c + d * x);
    "two offsets" [3.0, 0.9, 0.5, 0.7] |x, [a, k, c, d]| a * (-k * x).exp() + c + d * d;
}

#[derive(Debug)]
pub struct Case {
    family: usize,
    x: Vec<f64>,
    y: Vec<f64>,
    sigma: Vec<f64>,
    start: Vec<f64>,
    loss: Option<Loss>,
    loss_scale: Option<f64>,
    is_model: bool,
    is_local: bool,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let family = rng.usize(..FAMILIES.len());
        let mut vary = |b: &f64, share: f64| b * (1.0 + share * (2.0 * rng.f64() - 1.0));
        let truth: Vec<f64> = FAMILIES[family].truth.iter().map(|b| vary(b, 0.1)).collect();
        let start = truth.iter().map(|b| vary(b, 0.15)).collect();
        let (rows, noise) = (rng.usize(20..100), [0.003, 0.03, 0.1][rng.usize(..3)]);
        let x: Vec<f64> = (0..rows).map(|i| 5.0 * (i as f64 + 0.5) / rows as f64).collect();
        let loss = (rng.u8(..3) == 0).then(|| LOSSES[rng.usize(..5)]);
        // A loss cannot tell an outlier from rounding in a row whose sigma is in y's last digits.
        let pin = if loss.is_some() { -9.0 } else { -12.0 };
        let mut sigma = vec![noise; rows];
        match rng.u8(..5) {
            0 => sigma.iter_mut().for_each(|sigma| *sigma *= 10f64.powf(-6.0 * rng.f64())),
            1 => sigma[rng.usize(..rows)] *= 10f64.powf(pin * rng.f64()),
            _ => {}
        }
        let loss_scale = (loss.is_some() && rng.bool()).then(|| 2.5 + 2.5 * rng.f64());
        let (is_model, is_local) = (rng.bool(), rng.bool());
        let y = Vec::new();
        let mut case = Self { family, x, y, sigma, start, loss, loss_scale, is_model, is_local };
        let mut error = || {
            let is_outlier = loss.is_some() && rng.u8(..20) == 0;
            normal(&mut rng) * if is_outlier { 15.0 } else { 1.0 }
        };
        case.y = (0..rows).map(|i| case.curve(i, &truth) + case.sigma[i] * error()).collect();
        case
    }

    pub fn name(&self) -> String {
        let Self { loss, loss_scale, is_model, is_local, .. } = self;
        let ratio = self.sigma.iter().fold(1.0, |most: f64, sigma| most.max(self.sigma[0] / sigma));
        let family = FAMILIES[self.family].name;
        format!(
            "{family}, {ratio:.0e}, {loss:?} {loss_scale:.1?}, model {is_model}, local {is_local}"
        )
    }

    fn curve(&self, row: usize, b: &[f64]) -> f64 {
        let b: Vec<Dual<8>> = b.iter().map(Dual::from).collect();
        (FAMILIES[self.family].dual)(self.x[row].into(), &b).re()
    }

    pub fn solve(&self) -> Result<Fit, Error> {
        macro_rules! solve {
            ($setup:expr) => {{
                let setup = $setup.start(&self.start).sigma(&self.sigma);
                let setup = self.loss.into_iter().fold(setup, |setup, loss| setup.loss(loss));
                let setup = self.loss_scale.into_iter().fold(setup, |setup, c| setup.loss_scale(c));
                if self.is_local { setup.local() } else { setup }.solve()
            }};
        }
        let Family { recorded, dual, .. } = FAMILIES[self.family];
        if self.is_model {
            let model = Model::dynamic(1, self.start.len(), |x, b| recorded(x[0], b));
            return solve!(model.fit(&self.x, &self.y));
        }
        solve!(Problem::dynamic(self.start.len(), |b| {
            self.x.iter().zip(&self.y).map(|(x, y)| dual(x.into(), b) - y).collect::<Vec<_>>()
        }))
    }

    /// The same curve as a graph, unless the scale of its loss is to be estimated, or its sigmas
    /// differ by more than normal equations can resolve.
    #[cfg(feature = "sparse")]
    pub fn solve_as_graph(&self) -> Option<Result<Fit, Error>> {
        let rows = (0..self.x.len()).map(|i| [self.x[i], self.y[i], self.sigma[i]]);
        let (loss, curve) = (self.loss.zip(self.loss_scale), FAMILIES[self.family].recorded);
        let is_even = self.sigma.iter().all(|&sigma| sigma == self.sigma[0]);
        (is_even && loss.is_some() == self.loss.is_some()).then(|| {
            Ok(Fit::clone(&*super::curve_graph(&self.start, &[], rows, loss, curve).solve()?))
        })
    }

    /// Looks for a lower point along random directions, by the cost alone.
    pub fn verify(&self, fit: &Fit) -> Result<(), String> {
        let b = &fit.params()[..self.start.len()];
        let cost = |b: &[f64]| -> f64 {
            let of_row = |i: usize| {
                let r = (self.curve(i, b) - self.y[i]) / self.sigma[i];
                fit.loss().map_or(r * r, |(loss, c)| c * c * rho(loss, (r / c).powi(2)).0)
            };
            (0..self.x.len()).map(of_row).sum()
        };
        let here = cost(b);
        let rounding = self.y.iter().zip(&self.sigma).map(|(y, sigma)| 1e-15 * y.abs() / sigma);
        let rounding = rounding.fold(0.0, f64::max);
        let floor = here * (1.0 - 1e-8) - 10.0 * rounding * (here.sqrt() + rounding);
        let mut rng = Rng::with_seed(0);
        for _ in 0..16 {
            let direction: Vec<f64> = b.iter().map(|b| b * normal(&mut rng)).collect();
            let at = |share: f64| {
                cost(&Vec::from_iter(b.iter().zip(&direction).map(|(b, d)| b + share * d)))
            };
            // Another minimum may lie just across a concave kink, so the way must fall from the start.
            if at(1e-5).min(at(1e-6)) < floor && at(1e-8) < here {
                return Err(format!("the cost falls from {here:e} along {direction:?}"));
            }
        }
        Ok(())
    }
}
