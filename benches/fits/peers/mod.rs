//! `levenberg-marquardt` and `basin` at their best.
//!
//! - A hand-written function gives the residuals and the Jacobian in one pass, so that they share
//!   their exponentials. basin reuses its buffers.
//! - Each peer runs in several configurations, and the fastest counts.
//! - Accuracy is equal: a peer is stopped at the first point that has as many digits as residua's
//!   answer, 9 at most, or as many as the peer can reach, if that is fewer. No choice of tolerances
//!   could stop it sooner. residua has to find out for itself that it has converged.

mod basin;
mod minpack;

use std::cell::Cell;
use std::fmt;
use std::hint::black_box;
use std::rc::Rc;

use nalgebra::{DMatrix, DVector};
use nalgebra_peers::{Const, Dyn};
use residua::{Error, Fit};

use crate::contest::{Contest, Entrant, Fallible};

const MOST_DIGITS: f64 = 9.0;
/// An answer with fewer digits is wrong, and its time means nothing.
const FEWEST_DIGITS: f64 = 6.0;

/// Given the parameters, writes the residuals and, column by column, the Jacobian.
pub type Fill = dyn Fn(&[f64], &mut [f64], &mut [f64]);

/// A problem as a peer's user would write it.
#[derive(Clone)]
pub struct ByHand {
    pub rows: usize,
    pub start: Vec<f64>,
    /// The parameters that made the data.
    pub truth: Vec<f64>,
    pub fill: Rc<Fill>,
    pub variant: Variant,
}

#[derive(Clone)]
pub enum Variant {
    Plain,
    /// The lower and the upper bounds.
    Bounded(DVector<f64>, DVector<f64>),
    /// Huber's loss, with this scale.
    Huber(f64),
    /// Cauchy's loss, with this scale.
    Cauchy(f64),
}

/// A peer in one configuration. It returns the point that it reached.
pub type Peer = fn(&Attempt<'_>) -> Vec<f64>;

/// The contest between the peers and residua over several samples, each given as a peer's user
/// writes it and as a call of residua.
pub fn contest<F>(samples: impl IntoIterator<Item = (ByHand, F)>) -> Fallible<Contest>
where
    F: Fn() -> Result<Fit, Error> + 'static,
{
    let (problems, ours): (Vec<ByHand>, Vec<F>) = samples.into_iter().unzip();
    let (mut goals, mut tally) = (Vec::new(), Tally::default());
    for (problem, solve) in problems.iter().zip(&ours) {
        let fit = solve()?;
        let answer = problem.answer()?;
        let reached = digits(fit.params(), &answer);
        if reached < FEWEST_DIGITS {
            let goal = vec![Goal::new(&answer, MOST_DIGITS)];
            let peers: Vec<_> = entrants(vec![problem.clone()], goal).map(|p| p.name).collect();
            return Err(format!("residua has {reached:.1} digits; solved by {peers:?}").into());
        }
        tally.add(reached, fit.evaluations());
        tally.steps += fit.iterations();
        goals.push(Goal::new(&answer, reached.min(MOST_DIGITS)));
    }
    let work = move || ours.iter().for_each(|solve| drop(black_box(solve())));
    let mut contest = vec![Entrant::new("residua", tally.to_string(), work).doing(problems.len())];
    contest.extend(entrants(problems, goals));
    Ok(contest)
}

/// Each peer that comes near its goal on all of `problems`.
pub fn entrants(problems: Vec<ByHand>, goals: Vec<Goal>) -> impl Iterator<Item = Entrant> {
    let problems: Rc<[ByHand]> = problems.into();
    problems[0].peers().into_iter().filter_map(move |(name, peer)| {
        let (mut goals, mut tally) = (goals.clone(), Tally::default());
        for (problem, goal) in problems.iter().zip(&mut goals) {
            let (mut params, mut evaluations) = problem.run(peer, goal);
            if !goal.is_met(&params) {
                // It stalls short of the goal. Spare it the steps that bring it little.
                *goal = Goal::new(&goal.answer, digits(&params, &goal.answer) - 0.3);
                (params, evaluations) = problem.run(peer, goal);
            }
            let reached = Some(digits(&params, &goal.answer)).filter(|&d| d >= FEWEST_DIGITS)?;
            tally.add(reached, evaluations);
        }
        let problems = problems.clone();
        let work = move || {
            for (problem, goal) in problems.iter().zip(&goals) {
                black_box(problem.run(peer, goal));
            }
        };
        Some(Entrant::new(name, tally.to_string(), work).doing(tally.fits))
    })
}

/// Sums over fits, which display as means.
#[derive(Default)]
struct Tally {
    fits: usize,
    digits: f64,
    evaluations: usize,
    /// Known only for residua.
    steps: usize,
}

impl Tally {
    fn add(&mut self, digits: f64, evaluations: usize) {
        self.fits += 1;
        self.digits += digits;
        self.evaluations += evaluations;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits = self.fits as f64;
        write!(
            f,
            "{:4.1} digits, {:4.1} evals",
            self.digits / fits,
            self.evaluations as f64 / fits
        )?;
        if self.steps > 0 {
            write!(f, ", {:.1} steps", self.steps as f64 / fits)?;
        }
        Ok(())
    }
}

impl ByHand {
    /// The point that `peer` reaches, and the evaluations that it takes.
    pub fn run(&self, peer: Peer, goal: &Goal) -> (Vec<f64>, usize) {
        let attempt =
            Attempt { problem: self, goal, evaluations: Cell::new(0), reached: Cell::default() };
        (peer(&attempt), attempt.evaluations.get())
    }

    pub fn peers(&self) -> Vec<(&'static str, Peer)> {
        let mut peers: Vec<(_, Peer)> =
            vec![("basin", basin::dynamic::<false>), ("basin, Nielsen", basin::dynamic::<true>)];
        match self.variant {
            Variant::Bounded(..) => {
                peers = vec![
                    ("basin, bounded", basin::bounded),
                    ("basin, reflective", basin::reflective),
                ]
            }
            Variant::Huber(_) | Variant::Cauchy(_) => {}
            Variant::Plain => {
                peers.push(("levenberg-marquardt", minpack::solve::<Dyn>));
                // Fixed sizes save allocations, which only a small fit notices.
                match self.start.len() {
                    _ if self.rows > 100 => {}
                    2 => peers.extend(fixed::<2>()),
                    3 => peers.extend(fixed::<3>()),
                    4 => peers.extend(fixed::<4>()),
                    5 => peers.extend(fixed::<5>()),
                    6 => peers.extend(fixed::<6>()),
                    7 => peers.extend(fixed::<7>()),
                    _ => {}
                }
            }
        }
        peers
    }

    /// The minimum near the truth, to rounding error, by reweighted Gauss-Newton steps. These never
    /// compare values of S, which is what stops the solvers short.
    pub fn answer(&self) -> Fallible<Vec<f64>> {
        let mut params = DVector::from_column_slice(&self.truth);
        if let Variant::Bounded(lower, upper) = &self.variant {
            params = params.sup(lower).inf(upper);
        }
        let mut residuals = DVector::zeros(self.rows);
        let mut jacobian = DMatrix::zeros(self.rows, params.len());
        let root_weight = |r: f64| match self.variant {
            Variant::Huber(scale) => (scale / r.abs()).min(1.0).sqrt(),
            Variant::Cauchy(scale) => (r / scale).hypot(1.0).recip(),
            _ => 1.0,
        };
        for _ in 0..50 {
            (self.fill)(params.as_slice(), residuals.as_mut_slice(), jacobian.as_mut_slice());
            let weights = residuals.map(root_weight);
            residuals.component_mul_assign(&weights);
            jacobian.column_iter_mut().for_each(|mut column| column.component_mul_assign(&weights));
            let (mut normal, gradient) = (jacobian.tr_mul(&jacobian), jacobian.tr_mul(&residuals));
            if let Variant::Bounded(lower, upper) = &self.variant {
                // A huge curvature holds a parameter that is pressed against its bound.
                for j in 0..params.len() {
                    if params[j] == if gradient[j] > 0.0 { lower[j] } else { upper[j] } {
                        normal[(j, j)] *= 1e100;
                    }
                }
            }
            let before = params.clone();
            params -= normal.cholesky().ok_or("JᵀJ is singular")?.solve(&gradient);
            if digits(before.as_slice(), params.as_slice()) > 11.5 {
                break;
            }
        }
        Ok(params.data.into())
    }
}

fn fixed<const N: usize>() -> [(&'static str, Peer); 3] {
    [
        ("levenberg-marquardt, fixed", minpack::solve::<Const<N>>),
        ("basin, fixed", basin::fixed::<N, false>),
        ("basin, fixed, Nielsen", basin::fixed::<N, true>),
    ]
}

/// The digits of the worst parameter.
pub fn digits(params: &[f64], answer: &[f64]) -> f64 {
    let errors = params.iter().zip(answer).map(|(b, truth)| ((b - truth) / truth).abs());
    errors.max_by(f64::total_cmp).unwrap_or(1.0).clamp(1e-15, 1.0).recip().log10()
}

/// Where a peer may stop.
#[derive(Clone)]
pub struct Goal {
    answer: Vec<f64>,
    tolerance: f64,
}

impl Goal {
    pub fn new(answer: &[f64], digits: f64) -> Self {
        Self { answer: answer.to_vec(), tolerance: 10f64.powf(-digits) }
    }

    fn is_met(&self, params: &[f64]) -> bool {
        let near = |(b, truth): (&f64, &f64)| (b - truth).abs() <= self.tolerance * truth.abs();
        params.iter().zip(&self.answer).all(near)
    }
}

/// One run of a peer.
pub struct Attempt<'a> {
    problem: &'a ByHand,
    goal: &'a Goal,
    evaluations: Cell<usize>,
    /// The point that met the goal.
    reached: Cell<Vec<f64>>,
}

impl Attempt<'_> {
    fn ends_at(&self, params: &[f64]) -> bool {
        let met = self.goal.is_met(params);
        if met {
            self.reached.set(params.to_vec());
        }
        met
    }

    fn fill(&self, params: &[f64], residuals: &mut [f64], jacobian: &mut Vec<f64>) {
        if jacobian.is_empty() {
            *jacobian = vec![0.0; residuals.len() * params.len()];
        }
        self.evaluations.set(self.evaluations.get() + 1);
        (self.problem.fill)(params, residuals, jacobian);
    }
}
