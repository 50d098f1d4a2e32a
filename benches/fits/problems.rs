//! General residuals through `Problem`, against peers with hand-written Jacobians.

use std::rc::Rc;

use residua::num_dual::DualNum;
use residua::{Problem, Residuals};

use crate::contest::{Case, Contest, Fallible};
use crate::curves::{normal, perturbed};
use crate::peers::{self, ByHand, Variant};

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("problem", "2: ranging", || contest(8, Ranging::new)),
        Case::new("problem", "20: chain", || contest(4, |random| Chain::new(20, random))),
        Case::new("problem", "300: chain", || contest(1, |random| Chain::new(300, random))),
        Case::new("problem", "4: ODE", || contest(4, Predation::new)),
    ]
}

/// A problem whose Jacobian has also been worked out by hand.
trait Worked: Residuals + 'static {
    fn rows(&self) -> usize;
    fn truth(&self) -> Vec<f64>;
    fn fill(&self, params: &[f64], residuals: &mut [f64], jacobian: &mut [f64]);
}

fn contest<P: Worked>(samples: u64, make: impl Fn(&mut fastrand::Rng) -> P) -> Fallible<Contest> {
    peers::contest((1..=samples).map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let problem = Rc::new(make(&mut random));
        let start = perturbed(&problem.truth(), &problem.truth(), &mut random);
        let worked = problem.clone();
        let by_hand = ByHand {
            rows: problem.rows(),
            start: start.clone(),
            truth: problem.truth(),
            fill: Rc::new(move |params, residuals, jacobian| {
                worked.fill(params, residuals, jacobian)
            }),
            variant: Variant::Plain,
        };
        (by_hand, move || Problem::generic(&*problem).start(&start).solve())
    }))
}

/// The observations that give `problem`, whose own are still zero, noise as residuals at the truth.
fn observations(problem: &impl Worked, noise: f64, random: &mut fastrand::Rng) -> Vec<f64> {
    let mut values = Vec::new();
    problem.residuals(&problem.truth(), &mut values);
    values.iter().map(|value| value + noise * normal(random)).collect()
}

/// A position in the plane from its distances to eight beacons.
struct Ranging {
    beacons: Vec<[f64; 2]>,
    ranges: Vec<f64>,
}

impl Ranging {
    fn new(random: &mut fastrand::Rng) -> Self {
        let beacons = (0..8).map(|_| [20.0 * random.f64(), 20.0 * random.f64()]).collect();
        let blank = Self { beacons, ranges: vec![0.0; 8] };
        Self { ranges: observations(&blank, 0.05, random), ..blank }
    }
}

impl Residuals for Ranging {
    fn parameter_count(&self) -> usize {
        2
    }

    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, b: &[D], out: &mut Vec<D>) {
        out.extend(self.beacons.iter().zip(&self.ranges).map(|(&[x, y], &range)| {
            let (dx, dy) = (b[0] - x, b[1] - y);
            (dx * dx + dy * dy).sqrt() - range
        }));
    }
}

impl Worked for Ranging {
    fn rows(&self) -> usize {
        self.ranges.len()
    }

    fn truth(&self) -> Vec<f64> {
        vec![8.0, 11.0]
    }

    fn fill(&self, b: &[f64], residuals: &mut [f64], jacobian: &mut [f64]) {
        for (i, [x, y]) in self.beacons.iter().enumerate() {
            let (dx, dy) = (b[0] - x, b[1] - y);
            let distance = (dx * dx + dy * dy).sqrt();
            residuals[i] = distance - self.ranges[i];
            jacobian[i] = dx / distance;
            jacobian[self.rows() + i] = dy / distance;
        }
    }
}

/// A ring of values, seen through each one's cube and its product with the next.
struct Chain {
    observed: Vec<f64>,
}

impl Chain {
    fn new(count: usize, random: &mut fastrand::Rng) -> Self {
        let blank = Self { observed: vec![0.0; 2 * count] };
        Self { observed: observations(&blank, 0.05, random) }
    }
}

impl Residuals for Chain {
    fn parameter_count(&self) -> usize {
        self.observed.len() / 2
    }

    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, b: &[D], out: &mut Vec<D>) {
        for (j, seen) in self.observed.chunks_exact(2).enumerate() {
            out.extend([b[j].powi(3) - seen[0], b[j] * b[(j + 1) % b.len()] - seen[1]]);
        }
    }
}

impl Worked for Chain {
    fn rows(&self) -> usize {
        self.observed.len()
    }

    fn truth(&self) -> Vec<f64> {
        (0..self.parameter_count()).map(|j| 2.0 + (j as f64).sin()).collect()
    }

    fn fill(&self, b: &[f64], residuals: &mut [f64], jacobian: &mut [f64]) {
        let rows = self.rows();
        jacobian.fill(0.0);
        for (j, seen) in self.observed.chunks_exact(2).enumerate() {
            let (row, next) = (2 * j, (j + 1) % b.len());
            residuals[row] = b[j].powi(3) - seen[0];
            residuals[row + 1] = b[j] * b[next] - seen[1];
            jacobian[j * rows + row] = 3.0 * b[j] * b[j];
            jacobian[j * rows + row + 1] = b[next];
            jacobian[next * rows + row + 1] = b[j];
        }
    }
}

/// The four rates of the Lotka-Volterra equations, from both populations at 40 times.
struct Predation {
    observed: Vec<f64>,
}

impl Predation {
    const TIMES: usize = 40;

    fn new(random: &mut fastrand::Rng) -> Self {
        let blank = Self { observed: vec![0.0; 2 * Self::TIMES] };
        Self { observed: observations(&blank, 0.05, random) }
    }

    /// Integrates by the classical Runge-Kutta method, and shows the state at each time.
    fn integrate<D: DualNum<Primitive = f64> + Copy, const N: usize>(
        slope: impl Fn([D; N]) -> [D; N],
        mut show: impl FnMut(usize, [D; N]),
    ) {
        const STEP: f64 = 0.01;
        let along = |y: [D; N], k: [D; N], h: f64| std::array::from_fn(|i| y[i] + k[i] * h);
        let mut y = std::array::from_fn(|i| D::from(if i < 2 { 2.0 - i as f64 } else { 0.0 }));
        for time in 0..Self::TIMES {
            for _ in 0..10 {
                let k1 = slope(y);
                let k2 = slope(along(y, k1, STEP / 2.0));
                let k3 = slope(along(y, k2, STEP / 2.0));
                let k4 = slope(along(y, k3, STEP));
                y = along(
                    y,
                    std::array::from_fn(|i| k1[i] + (k2[i] + k3[i]) * 2.0 + k4[i]),
                    STEP / 6.0,
                );
            }
            show(time, y);
        }
    }
}

impl Residuals for Predation {
    fn parameter_count(&self) -> usize {
        4
    }

    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, b: &[D], out: &mut Vec<D>) {
        Self::integrate(
            |[u, v]: [D; 2]| [u * (b[0] - b[1] * v), v * (b[2] * u - b[3])],
            |time, y| out.extend([0, 1].map(|i| y[i] - self.observed[2 * time + i])),
        );
    }
}

impl Worked for Predation {
    fn rows(&self) -> usize {
        self.observed.len()
    }

    fn truth(&self) -> Vec<f64> {
        vec![1.5, 1.0, 0.8, 1.2]
    }

    /// Integrates the sensitivity equations beside the populations.
    fn fill(&self, b: &[f64], residuals: &mut [f64], jacobian: &mut [f64]) {
        let slope = |y: [f64; 10]| {
            let (u, v) = (y[0], y[1]);
            let (growth, gain) = (b[0] - b[1] * v, b[2] * u - b[3]);
            let mut slope = [u * growth, v * gain, u, 0.0, -u * v, 0.0, 0.0, u * v, 0.0, -v];
            for j in [2, 4, 6, 8] {
                slope[j] += growth * y[j] - b[1] * u * y[j + 1];
                slope[j + 1] += b[2] * v * y[j] + gain * y[j + 1];
            }
            slope
        };
        Self::integrate(slope, |time, y| {
            for (i, row) in [2 * time, 2 * time + 1].into_iter().enumerate() {
                residuals[row] = y[i] - self.observed[row];
                (0..4).for_each(|j| jacobian[j * self.rows() + row] = y[2 + 2 * j + i]);
            }
        });
    }
}
