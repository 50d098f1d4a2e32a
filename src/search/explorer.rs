//! One search: batches of draws, short descents from their best, and the finalists.

use fastrand::Rng;

use super::{Guide, Landscape, Ranges, ranges, symmetry};
use crate::descent::DenseDescent;
use crate::linalg::Short;
use crate::minimize::{Iteration, Settings};

/// The draws of which the best descends. A draw costs one pass, and a short descent about as many.
const BATCH: usize = 24;
/// The batches in which all is drawn anew, and more for each of the first few nonlinear parameters.
const BATCHES: usize = 8;
const BATCHES_EACH: (usize, usize) = (6, 8);
/// Draws for each frequency that the data can tell apart, since the phase must be near too.
const DRAWS_PER_FREQUENCY: f64 = 48.0;
/// The most draws that a model with a frequency gets in one stage.
const MOST_DRAWS: usize = 24_000;
/// The search ends after this much work, a few seconds' worth, which only models of dozens of
/// parameters reach. Unlike a clock, it gives the same result every time.
const MOST_WORK: usize = 20_000_000;
/// With an answer at hand, this many times less is spent on bettering it.
const THRIFT: usize = 8;
/// The fewest and the most candidates that descend all the way.
const FINALISTS: [usize; 2] = [3, 6];
/// A short descent takes this many steps, or ends at one that gains under this share of the cost.
const SHORT: (usize, f64) = (20, 1e-4);

/// One search.
pub(crate) struct Explorer<'a, 'b, 'o> {
    landscape: &'b mut Landscape<'a, 'o>,
    guide: &'b mut dyn Guide,
    ranges: &'b Ranges,
    rng: Rng,
    most_work: usize,
    /// Where each batch's best ended.
    pool: Vec<DenseDescent>,
    /// The last candidate at which the cost was undefined.
    undefined: Short<f64>,
}

impl<'a, 'b, 'o> Explorer<'a, 'b, 'o> {
    pub(crate) fn new(
        landscape: &'b mut Landscape<'a, 'o>,
        guide: &'b mut dyn Guide,
        ranges: &'b Ranges,
    ) -> Self {
        let (rng, pool, undefined) = (Rng::with_seed(0), Vec::new(), Short::new());
        Self { landscape, guide, ranges, rng, most_work: MOST_WORK, pool, undefined }
    }

    /// The best minima found, the one to prefer first, and the last point at which the cost was
    /// undefined. `known` is a minimum that was found before.
    pub(crate) fn explore(mut self, known: Option<&[f64]>) -> (Vec<DenseDescent>, Short<f64>) {
        /// Where most draws fall outside the model's domain, this many more batches look inside it.
        const FURTHER_BATCHES: usize = 200;
        let given = self.landscape.solver.space.values.clone();
        let nonlinear = self.landscape.nonlinear.clone();
        let missing: Short<usize> =
            nonlinear.iter().copied().filter(|&j| given[j].is_nan()).collect();
        if let Some(known) = known {
            self.most_work /= THRIFT;
            self.play(known, &[], 1);
        }
        let batches = BATCHES + BATCHES_EACH.0 * nonlinear.len().min(BATCHES_EACH.1);
        for batch in 0..batches {
            // A partial start is trusted in half of the batches.
            let trusts = batch % 2 == 0 && !missing.is_empty();
            self.play(&given, if trusts { &missing } else { &nonlinear }, self.batch_size(batches));
            self.show();
        }
        for _ in 0..FURTHER_BATCHES {
            if self.pool.len() >= FINALISTS[0] {
                break;
            }
            self.play(&given, &nonlinear, BATCH);
        }
        if nonlinear.len() > 1 {
            self.redraw_parts(&nonlinear);
        }
        let finalists = self.finalists();
        (symmetry::order(self.landscape, self.guide, finalists), self.undefined)
    }

    /// Shows the best point so far to the user's callback.
    fn show(&mut self) {
        if let Some(best) = self.pool.iter().min_by(|a, b| a.cost.total_cmp(&b.cost)) {
            let (iterations, evaluations) = (best.iterations, self.landscape.budget.evaluations);
            _ = self.landscape.budget.show(&Iteration {
                iterations,
                evaluations,
                params: &best.params,
                cost: best.cost,
            });
        }
    }

    fn batch_size(&self, batches: usize) -> usize {
        (((DRAWS_PER_FREQUENCY * self.guide.frequencies()) as usize).min(MOST_DRAWS) / batches)
            .max(BATCH)
    }

    fn best(&self) -> Option<(f64, Short<f64>)> {
        self.pool
            .iter()
            .min_by(|a, b| a.cost.total_cmp(&b.cost))
            .map(|best| (best.cost, best.params.clone()))
    }

    /// Goes round the parameters until two rounds bring nothing.
    fn redraw_parts(&mut self, nonlinear: &[usize]) {
        /// There is a round for each parameter and a few to spare, up to a limit.
        const SPARE_ROUNDS: usize = 4;
        const MOST_ROUNDS: usize = 12;
        /// Further parameters would not get their turn within the limit of work.
        const MOST_REDRAWN: usize = 64;
        /// A smaller share of the cost is what a short descent leaves, and no other minimum.
        const IMPROVEMENT: f64 = 1e-3;
        /// With up to this many parameters, one round tries all parts.
        const FEW: usize = 3;
        let mut idle = 0;
        for _ in 0..(SPARE_ROUNDS + nonlinear.len()).min(MOST_ROUNDS) {
            let Some((before, _)) = self.best() else { return };
            for &j in nonlinear.iter().take(MOST_REDRAWN) {
                let other = nonlinear[self.rng.usize(..nonlinear.len())];
                let term = Short::from_slice(self.guide.companions(j));
                let two_terms: Short<usize> = term
                    .iter()
                    .chain(self.guide.companions(other))
                    .copied()
                    .chain([j, other])
                    .collect();
                for part in [&[j][..], &term, &two_terms] {
                    if let Some((_, base)) = self.best().filter(|_| !part.is_empty()) {
                        self.play(&base, part, self.batch_size(MOST_ROUNDS));
                    }
                }
            }
            let has_improved =
                self.best().is_some_and(|(after, _)| after < before - IMPROVEMENT * before.abs());
            idle = if has_improved { 0 } else { idle + 1 };
            if idle >= if nonlinear.len() > FEW { 2 } else { 1 } {
                return;
            }
        }
    }

    /// Draws the parameters `part` of `base` anew `draws` times, and descends from the best.
    fn play(&mut self, base: &[f64], part: &[usize], draws: usize) {
        let space = self.landscape.solver.space;
        if (self.landscape.budget.check().is_break() || self.landscape.work > self.most_work)
            && !(self.pool.is_empty() && self.undefined.is_empty())
        {
            return;
        }
        let mut best = (f64::INFINITY, Short::new());
        for _ in 0..draws {
            let mut params = Short::from_slice(base);
            part.iter()
                .chain(&self.landscape.linear_space.free)
                .for_each(|&j| params[j] = f64::NAN);
            self.ranges.draw(&mut self.rng, &mut params);
            self.guide.draw(&mut self.rng, &mut params);
            part.iter()
                .for_each(|&j| params[j] = ranges::admit(&mut self.rng, space, j, params[j]));
            let cost = self.landscape.score(&mut params);
            if cost < best.0 {
                best = (cost, params);
            } else if cost.is_infinite() {
                self.undefined = params;
            }
            if best.0.is_finite() && self.landscape.budget.check().is_break() {
                break;
            }
        }
        let rough = Settings {
            max_iterations: SHORT.0,
            least_decrease: SHORT.1,
            is_rough: true,
            ..Settings::default()
        };
        if best.0 < f64::INFINITY
            && let Some(descent) = self.landscape.descend(&best.1, rough)
        {
            self.pool.push(descent);
        }
    }

    /// Lets the best distinct points of the pool descend all the way.
    fn finalists(&mut self) -> Vec<DenseDescent> {
        /// Points whose costs and parameters agree within these shares lead to the same minimum.
        const ALIKE: [f64; 2] = [0.01, 0.05];
        /// After a short descent, a point this many times as high as the best seldom ends lower.
        const HOPELESS: f64 = 2.0;
        /// The driver goes on from a finalist that needs more steps than this.
        const STEPS: usize = 200;
        let mut pool = std::mem::take(&mut self.pool);
        pool.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let nonlinear = self.landscape.nonlinear.clone();
        let mut starts: Vec<&DenseDescent> = Vec::new();
        let mut finalists: Vec<DenseDescent> = Vec::new();
        for entry in &pool {
            let is_like = |other: &&DenseDescent| {
                let is_near = |&j: &usize| {
                    (entry.params[j] - other.params[j]).abs() <= ALIKE[1] * other.params[j].abs()
                };
                entry.cost <= (1.0 + ALIKE[0]) * other.cost && nonlinear.iter().all(is_near)
            };
            let has_minimum = finalists.iter().any(|descent| descent.verdict.is_minimum());
            if starts.len() >= if self.landscape.work > self.most_work { 1 } else { FINALISTS[1] }
                || (has_minimum
                    && starts.len() >= FINALISTS[0]
                    && entry.cost > HOPELESS * pool[0].cost)
            {
                break;
            }
            if !starts.iter().any(is_like) {
                starts.push(entry);
                let rest = self.landscape.descend(
                    &entry.params,
                    Settings { max_iterations: STEPS, ..Settings::default() },
                );
                finalists.extend(rest.map(|rest| rest.after(entry.iterations)));
            }
        }
        finalists
    }
}
