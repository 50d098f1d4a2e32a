//! Random sums of terms, in any units and from any start, many of which have no minimum. Each `Ok`
//! is verified with plain num-dual: it must be a constrained stationary point, and no worse than its
//! start.

use fastrand::Rng;
use residua::num_dual::{Dual64, DualNum};
use residua::{Dual, Error, Fit, Loss, Method, Model, Problem, Termination};

use crate::support::{LOSSES, METHODS, normal, rho};

/// Each term has an amplitude, and then parameters whose units are these powers of x's.
const TERMS: [&[i32]; 12] =
    [&[], &[], &[-1], &[1, 1], &[1, 1], &[-1, 1], &[1], &[0], &[-1, 0], &[-1, 0], &[1], &[1, 0]];

fn term<D: DualNum<Primitive = f64> + Copy>(kind: usize, x: D, unit: f64, b: &[D]) -> D {
    b[0] * match kind {
        0 => D::one(),
        1 => x / unit,
        2 => (-b[1] * x).exp(),
        3 => (-((x - b[1]) / b[2]).powi(2)).exp(),
        4 => (((x - b[1]) / b[2]).powi(2) + 1.0).recip(),
        5 => (b[1] * (x - b[2])).atan(),
        6 => x / unit / ((b[1] + x) / unit),
        7 => (x / unit).powd(b[1]),
        8 => (b[1] * x + b[2]).sin(),
        // The second parameter is redundant with the amplitude.
        9 => (b[2] - b[1] * x).exp(),
        10 => (x / b[1] + 1.0).ln(),
        _ => (-(x / b[1]).powd(b[2])).exp(),
    }
}

#[derive(Debug)]
pub struct Case {
    kinds: Vec<usize>,
    unit: f64,
    x: Vec<f64>,
    y: Vec<f64>,
    sigma: Vec<f64>,
    start: Vec<f64>,
    bounds: Vec<[f64; 2]>,
    loss: Option<Loss>,
    method: Method,
    is_model: bool,
    is_local: bool,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut scale = || if rng.bool() { 1.0 } else { 10f64.powf(200.0 * rng.f64() - 100.0) };
        let (unit, y_unit) = (scale(), scale());
        let kinds: Vec<usize> = (0..rng.usize(1..4)).map(|_| rng.usize(..TERMS.len())).collect();
        let mut truth = Vec::new();
        for &kind in &kinds {
            truth.push(y_unit * (0.5 + 3.0 * rng.f64()) * if rng.bool() { 1.0 } else { -1.0 });
            truth.extend(
                TERMS[kind].iter().map(|&power| (0.3 + 2.5 * rng.f64()) * unit.powi(power)),
            );
        }
        let rows = truth.len() + rng.usize(0..80);
        let poorness = [0.1, 0.5, 2.0][rng.usize(..3)];
        let start: Vec<f64> = truth
            .iter()
            .map(|b| {
                b * (poorness * normal(&mut rng)).exp() * if rng.u8(..20) == 0 { -1.0 } else { 1.0 }
            })
            .collect();
        let is_bounded = rng.u8(..3) == 0;
        let mut reach = |b: f64| match rng.u8(..4) {
            0 if is_bounded => 0.0,
            1 if is_bounded => b.abs() * rng.f64(),
            _ => f64::INFINITY,
        };
        let bounds = start.iter().map(|&b| [b - reach(b), b + reach(b)]).collect();
        let mut case = Self {
            x: (0..rows)
                .map(|i| unit * 5.0 * (i as f64 + 0.1 + 0.9 * rng.f64()) / rows as f64)
                .collect(),
            y: Vec::new(),
            sigma: (0..rows)
                .map(|_| if seed.is_multiple_of(3) { 0.5 + rng.f64() } else { 1.0 })
                .collect(),
            loss: (rng.u8(..4) == 0).then(|| LOSSES[rng.usize(..5)]),
            method: if rng.bool() { Method::default() } else { METHODS[rng.usize(..4)] },
            is_model: rng.u8(..3) > 0,
            is_local: rng.u8(..8) > 0,
            kinds,
            unit,
            start,
            bounds,
        };
        let (noise, outliers) = ([0.0, 1e-8, 1e-3, 0.03, 0.5][rng.usize(..5)], rng.u8(..4) == 0);
        let mut error =
            || noise * normal(&mut rng) + if outliers && rng.u8(..10) == 0 { 5.0 } else { 0.0 };
        case.y = case.x.iter().map(|&x| case.curve(x, &truth) + y_unit * error()).collect();
        case
    }

    pub fn name(&self) -> String {
        let Self { kinds, loss, method, is_model, is_local, .. } = self;
        format!("{kinds:?} {loss:?} {method:?}, model {is_model}, local {is_local}")
    }

    fn curve<D: DualNum<Primitive = f64> + Copy>(&self, x: D, mut b: &[D]) -> D {
        let mut next =
            |kind: usize| term(kind, x, self.unit, b.split_off(..=TERMS[kind].len()).unwrap());
        self.kinds.iter().map(|&kind| next(kind)).sum()
    }

    pub fn solve(&self) -> Result<Fit, Error> {
        macro_rules! solve {
            ($setup:expr) => {{
                let setup = $setup.start(&self.start).sigma(&self.sigma).method(self.method);
                let setup = (self.bounds.iter().enumerate())
                    .fold(setup, |setup, (j, [low, high])| setup.bound(j, *low..=*high));
                let setup = self.loss.into_iter().fold(setup, |setup, loss| setup.loss(loss));
                if self.is_local { setup.local() } else { setup }.solve()
            }};
        }
        if self.is_model {
            let model = Model::dynamic(1, self.start.len(), |x, b| self.curve(x[0], b));
            return solve!(model.fit(&self.x, &self.y));
        }
        solve!(Problem::dynamic(self.start.len(), |b| {
            assert!(
                b.iter().zip(&self.bounds).all(|(b, [low, high])| (*low..=*high).contains(&b.re()))
            );
            self.x
                .iter()
                .zip(&self.y)
                .map(|(x, y)| self.curve(Dual::from(x), b) - y)
                .collect::<Vec<_>>()
        }))
    }

    /// The same curve as a graph, unless it has a loss, whose scale a graph cannot estimate.
    #[cfg(feature = "sparse")]
    pub fn solve_as_graph(&self) -> Option<Result<Fit, Error>> {
        let rows = (0..self.x.len()).map(|i| [self.x[i], self.y[i], self.sigma[i]]);
        let mut graph =
            super::curve_graph(&self.start, &self.bounds, rows, None, |x, b| self.curve(x, b));
        self.loss.is_none().then(|| Ok(Fit::clone(&*graph.method(self.method).solve()?)))
    }

    fn residuals(&self, b: &[f64]) -> Vec<f64> {
        (0..self.x.len()).map(|i| (self.curve(self.x[i], b) - self.y[i]) / self.sigma[i]).collect()
    }

    pub fn verify(&self, fit: &Fit) -> Result<(), String> {
        let b = &fit.params()[..self.start.len()];
        let shape = |r: f64| {
            fit.loss().map_or((r * r, 1.0), |(loss, c)| {
                (c * c * rho(loss, (r / c).powi(2)).0, rho(loss, (r / c).powi(2)).1)
            })
        };
        let cost = |b: &[f64]| self.residuals(b).into_iter().map(|r| shape(r).0).sum::<f64>();
        let norm = |values: &[f64]| values.iter().fold(0.0, |norm: f64, value| norm.hypot(*value));
        let column = |j: usize| -> Vec<f64> {
            let point: Vec<Dual64> = (0..b.len())
                .map(|k| Dual64::new(b[k], if k == j { b[k].abs() } else { 0.0 }))
                .collect();
            (0..self.x.len())
                .map(|i| self.curve(self.x[i].into(), &point).eps / self.sigma[i])
                .collect()
        };
        let columns: Vec<Vec<f64>> = (0..b.len()).map(column).collect();
        let rounding =
            1e-12 * columns.iter().map(|column| norm(column)).fold(norm(&self.y), f64::max);
        let (residuals, here) = (self.residuals(b), cost(b));

        if (norm(&residuals) - fit.rss().sqrt()).abs() > 1e-8 * norm(&residuals) + rounding
            || !here.is_finite()
        {
            return Err(format!("S is {:e}", norm(&residuals).powi(2)));
        }
        // The textbook's step may go uphill, and a scale that is estimated changes what is minimised.
        if self.method != Method::PureGaussNewton
            && self.loss.is_none()
            && here.sqrt() > cost(&self.start).sqrt() * (1.0 + 1e-9) + rounding
        {
            return Err("worse than the start".into());
        }
        let pulls: Vec<f64> = residuals.iter().map(|&r| r * shape(r).1).collect();
        for (j, (column, &[low, high])) in columns.iter().zip(&self.bounds).enumerate() {
            let slope: f64 =
                column.iter().zip(&pulls).map(|(d, pull)| d / norm(column) * pull).sum();
            let is_blocked = (b[j] == low && slope > 0.0) || (b[j] == high && slope < 0.0);
            let is_flat = slope.abs() <= 1e-5 * here.sqrt() + rounding;
            // Where J is singular or plain num-dual overflows, only the cost itself can tell.
            let rises = || {
                [1e-3, -1e-3, 1e-6, -1e-6].into_iter().all(|share| {
                    let mut moved = b.to_vec();
                    moved[j] = (b[j] * (1.0 + share)).clamp(low, high);
                    !cost(&moved).sqrt().lt(&(here.sqrt() * (1.0 - 1e-9) - rounding))
                })
            };
            let is_odd = slope.is_nan()
                || fit.termination() == Termination::Singular
                || norm(column) < 1e-7 * here.sqrt();
            if !(low..=high).contains(&b[j]) || !(is_blocked || is_flat || (is_odd && rises())) {
                return Err(format!(
                    "parameter {j} is not stationary: cosine {:e}",
                    slope / here.sqrt()
                ));
            }
        }
        Ok(())
    }
}
