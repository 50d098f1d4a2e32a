//! The search for a start, and for minima other than the start's own.
//!
//! Only the nonlinear parameters are searched; the linear ones are solved for at each candidate.
//! Candidates are drawn in small batches, and the best of each batch descends a few steps. Then the
//! best point has one part at a time drawn anew, which finds sums of several peaks or waves term by
//! term. All draws come from a fixed seed.

mod noise;
mod plain;
mod ranges;
mod sample;
mod structure;

use fastrand::Rng;

pub(crate) use noise::is_noise;
pub(crate) use plain::{may_have_jumped, twin_like_start};
pub(crate) use ranges::Ranges;
pub(crate) use sample::Sample;
pub(crate) use structure::Structure;

use crate::error::Termination;
use crate::local::{
    Detail, Form, InMemory, Loss, Passes, Plan, Robust, Short, Source, Summary, Weights,
};
use crate::solver::{Descent, Iteration, Method, Observer, Settings, Task};

const BATCH: usize = 24;
/// The most draws that a model with a frequency gets in one stage.
const MOST_DRAWS: usize = 24_000;
/// The search ends after this much work, a few seconds' worth, which only models of dozens of
/// parameters reach. Unlike a clock, it gives the same result every time.
const MOST_WORK: usize = 20_000_000;
/// The most candidates that descend all the way.
const FINALISTS: usize = 6;

/// Knows what values are plausible.
pub(crate) trait Guide {
    /// Gives a value to each parameter that is NaN and that it knows something about.
    fn draw(&mut self, rng: &mut Rng, params: &mut [f64]);

    /// The parameters that shape the same term of the model as this one.
    fn companions(&self, _parameter: usize) -> &[usize] {
        &[]
    }

    /// How many frequencies the data can tell apart, if the model has one.
    fn frequencies(&self) -> f64 {
        0.0
    }

    /// How far the model's waves turn across the data. Of two aliases, the plain one turns less.
    fn turns(&mut self, _params: &[f64]) -> f64 {
        0.0
    }
}

/// The cost as a function of the parameters.
pub(crate) struct Landscape<'a> {
    source: &'a mut dyn Source,
    weights: &'a Weights<'a>,
    loss: Option<Robust>,
    task: Task<'a>,
    /// The plan in which only the linear parameters are free.
    linear_plan: Plan,
    all_linear: Short<bool>,
    nonlinear: Short<usize>,
    pub evaluations: usize,
    /// The multiplications that descents have spent on each row, roughly.
    work: usize,
}

impl<'a> Landscape<'a> {
    pub(crate) fn new(
        source: &'a mut dyn Source,
        weights: &'a Weights<'a>,
        loss: Option<Robust>,
        mut task: Task<'a>,
    ) -> Self {
        task.settings = Settings {
            method: Method::LevenbergMarquardt,
            deadline: task.settings.deadline,
            ..Settings::default()
        };
        let having = |linear: bool| -> Short<usize> {
            let free = task.plan.free.iter().zip(task.linear);
            free.filter(|(_, is_linear)| **is_linear == linear).map(|(&j, _)| j).collect()
        };
        let free = having(true);
        Self {
            source,
            weights,
            loss,
            task,
            all_linear: Short::from_elem(true, free.len()),
            linear_plan: Plan { free, ..task.plan.clone() },
            nonlinear: having(false),
            evaluations: 0,
            work: 0,
        }
    }

    /// The cost with the linear parameters solved for, which it writes. Infinite where undefined.
    fn score(&mut self, params: &mut [f64]) -> f64 {
        let plan = &mut self.linear_plan;
        plan.free.iter().for_each(|&j| params[j] = plan.origin(j));
        plan.values.copy_from_slice(params);
        let task = Task { plan, linear: &self.all_linear, ..self.task };
        let mut cost = f64::NAN;
        if plan.free.is_empty() {
            let mut summary = Summary::new(Form::Products, 1);
            InMemory::new(self.source, plan, self.weights, self.loss).summarize(
                &[],
                Detail::Values,
                &mut summary,
            );
            cost = summary.cost();
        } else {
            // Under a loss, two rounds of reweighting follow one that is plain but for absurd values.
            let lenient = self.loss.map(|robust| Robust::new(Loss::Cauchy, 1e3 * robust.scale));
            for &loss in &[lenient, self.loss, self.loss][..if self.loss.is_some() { 3 } else { 1 }]
            {
                cost =
                    task.project(&mut InMemory::new(self.source, plan, self.weights, loss), params);
            }
        }
        self.evaluations += 1;
        if cost.is_nan() { f64::INFINITY } else { cost }
    }

    fn descend(
        &mut self,
        start: &[f64],
        max_iterations: usize,
        least_decrease: f64,
    ) -> Option<Descent> {
        let settings = Settings {
            max_iterations,
            least_decrease,
            probes: least_decrease == 0.0,
            ..self.task.settings
        };
        let mut passes = InMemory::new(self.source, self.task.plan, self.weights, self.loss);
        let descent = Task { settings, ..self.task }.descend(&mut passes, start, None)?;
        self.evaluations += descent.evaluations;
        self.work += descent.evaluations * self.task.plan.free.len().pow(2);
        Some(descent)
    }
}

/// One search.
pub(crate) struct Explorer<'a, 'b> {
    landscape: &'b mut Landscape<'a>,
    guide: &'b mut dyn Guide,
    ranges: &'b Ranges,
    rng: Rng,
    most_work: usize,
    /// Where each batch's best ended.
    pool: Vec<Descent>,
    /// The last candidate at which the cost was undefined.
    pub undefined: Short<f64>,
}

impl<'a, 'b> Explorer<'a, 'b> {
    pub(crate) fn new(
        landscape: &'b mut Landscape<'a>,
        guide: &'b mut dyn Guide,
        ranges: &'b Ranges,
    ) -> Self {
        let (rng, pool, undefined) = (Rng::with_seed(0), Vec::new(), Short::new());
        Self { landscape, guide, ranges, rng, most_work: MOST_WORK, pool, undefined }
    }

    /// The best minima found, the one to prefer first. `known` is one that was found before.
    pub(crate) fn explore(
        &mut self,
        known: Option<&[f64]>,
        mut observer: Observer,
    ) -> Vec<Descent> {
        let given = self.landscape.task.plan.values.clone();
        let nonlinear = self.landscape.nonlinear.clone();
        let missing: Short<usize> =
            nonlinear.iter().copied().filter(|&j| given[j].is_nan()).collect();
        if let Some(known) = known {
            // There is an answer already, so less is spent on bettering it.
            self.most_work /= 8;
            self.play(known, &[], 1);
        }
        let batches = 8 + 6 * nonlinear.len().min(8);
        for batch in 0..batches {
            // A partial start is trusted in half of the batches.
            let trusts = batch % 2 == 0 && !missing.is_empty();
            self.play(&given, if trusts { &missing } else { &nonlinear }, self.batch_size(batches));
            if let Some(cancelled) = self.show(observer.as_deref_mut()) {
                return vec![cancelled];
            }
        }
        // Where most draws fall outside the model's domain, keep looking for one inside.
        for _ in 0..200 {
            if self.pool.len() >= 3 {
                break;
            }
            self.play(&given, &nonlinear, BATCH);
        }
        if nonlinear.len() > 1 {
            self.redraw_parts(&nonlinear);
        }
        let finalists = self.finalists();
        plain::order(self.landscape, self.guide, finalists)
    }

    /// Shows the best point so far, and returns it if the observer cancels.
    fn show(&self, observer: Observer) -> Option<Descent> {
        let best = self.pool.iter().min_by(|a, b| a.cost.total_cmp(&b.cost))?;
        let (iterations, evaluations) = (best.iterations, self.landscape.evaluations);
        let verdict = observer?(&Iteration {
            iterations,
            evaluations,
            params: &best.params,
            cost: best.cost,
        });
        verdict.is_break().then(|| Descent { termination: Termination::Cancelled, ..best.clone() })
    }

    fn batch_size(&self, batches: usize) -> usize {
        (((48.0 * self.guide.frequencies()) as usize).min(MOST_DRAWS) / batches).max(BATCH)
    }

    fn best(&self) -> Option<(f64, Short<f64>)> {
        self.pool
            .iter()
            .min_by(|a, b| a.cost.total_cmp(&b.cost))
            .map(|best| (best.cost, best.params.clone()))
    }

    /// Goes round the parameters until two rounds bring nothing.
    fn redraw_parts(&mut self, nonlinear: &[usize]) {
        let mut idle = 0;
        for _ in 0..(4 + nonlinear.len()).min(12) {
            let Some((before, _)) = self.best() else { return };
            for &j in nonlinear.iter().take(64) {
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
                        self.play(&base, part, self.batch_size(12));
                    }
                }
            }
            let has_improved =
                self.best().is_some_and(|(after, _)| after < before - 1e-3 * before.abs());
            idle = if has_improved { 0 } else { idle + 1 };
            if idle >= if nonlinear.len() > 3 { 2 } else { 1 } {
                return;
            }
        }
    }

    /// Draws the parameters `part` of `base` anew `draws` times, and descends from the best.
    fn play(&mut self, base: &[f64], part: &[usize], draws: usize) {
        let Task { plan, settings, .. } = self.landscape.task;
        if (settings.is_late() || self.landscape.work > self.most_work) && !self.pool.is_empty() {
            return;
        }
        let mut best = (f64::INFINITY, Short::new());
        for _ in 0..draws {
            let mut params = Short::from_slice(base);
            part.iter().chain(&self.landscape.linear_plan.free).for_each(|&j| params[j] = f64::NAN);
            self.ranges.draw(&mut self.rng, &mut params);
            self.guide.draw(&mut self.rng, &mut params);
            part.iter().for_each(|&j| params[j] = ranges::admit(&mut self.rng, plan, j, params[j]));
            let cost = self.landscape.score(&mut params);
            if cost < best.0 {
                best = (cost, params);
            } else if cost.is_infinite() {
                self.undefined = params;
            }
        }
        if best.0 < f64::INFINITY
            && let Some(descent) = self.landscape.descend(&best.1, 20, 1e-4)
        {
            self.pool.push(descent);
        }
    }

    /// Lets the best distinct points of the pool descend all the way.
    fn finalists(&mut self) -> Vec<Descent> {
        let mut pool = std::mem::take(&mut self.pool);
        pool.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let nonlinear = self.landscape.nonlinear.clone();
        let mut starts: Vec<&Descent> = Vec::new();
        let mut finalists: Vec<Descent> = Vec::new();
        for entry in &pool {
            let is_like = |other: &&Descent| {
                let is_near = |&j: &usize| {
                    (entry.params[j] - other.params[j]).abs() <= 0.05 * other.params[j].abs()
                };
                entry.cost <= 1.01 * other.cost && nonlinear.iter().all(is_near)
            };
            let has_minimum = finalists.iter().any(|descent| descent.termination.is_converged());
            if starts.len() >= if self.landscape.work > self.most_work { 1 } else { FINALISTS }
                || (has_minimum && starts.len() >= 3 && entry.cost > 2.0 * pool[0].cost)
            {
                break;
            }
            if !starts.iter().any(is_like) {
                starts.push(entry);
                let rest = self.landscape.descend(&entry.params, 200, 0.0);
                finalists.extend(rest.map(|rest| rest.after(entry.iterations)));
            }
        }
        finalists
    }
}
