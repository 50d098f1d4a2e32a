//! One call of `solve`: checked input, descents on the whole data, and the result.

use super::options::Options;
use super::remote::{Point, Question, RemotePasses, SpreadOfY};
use super::{Kind, Shape};
use crate::error::{BestPoint, Error, Input};
use crate::kernel::{Block, simd};
use crate::local::{Detail, InMemory, Passes, Plan, Robust, Rows, Short, Source, Stored, Weights};
use crate::search::Ranges;
use crate::solver::{Descent, Observer, Settings, Task};
use crate::statistics::{Fit, Names, Observations, Search, Variance};

pub(super) struct Job<'a, 'b> {
    pub kind: &'a dyn Kind,
    pub options: &'a Options<'a>,
    pub shape: Shape<'a>,
    pub names: Names,
    pub plan: Plan,
    pub ranges: Ranges,
    pub linear: Short<bool>,
    pub settings: Settings,
    /// The rows at hand and their weights: all, or the sample of remote data.
    pub source: Box<dyn Source + 'a>,
    pub weights: &'a Weights<'a>,
    /// The first failure of a pass over remote data.
    pub fault: Option<Error>,
    pub observations: Observations,
    pub observer: Observer<'a, 'b>,
    /// The points evaluated so far.
    pub evaluations: usize,
}

/// The columns 1 and y - y₀, whose sums of products give the spread of y about its mean.
struct Centred<'a>(&'a [f64]);

impl Rows for Centred<'_> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn width(&self) -> usize {
        2
    }

    fn fill(&self, start: usize, block: &mut Block) {
        let middle = self.0[self.0.len() / 2];
        block.column_mut(0).fill(1.0);
        (block.column_mut(1).iter_mut().zip(&self.0[start..]))
            .for_each(|(out, y)| *out = y - middle);
    }
}

impl<'a, 'b> Job<'a, 'b> {
    pub(super) fn run(
        kind: &'a dyn Kind,
        options: &'a Options<'a>,
        observer: Observer<'a, 'b>,
    ) -> Result<Fit, Error> {
        let mut job = Self::new(kind, options, observer)?;
        job.observe()?;
        let outcome = job.minimize();
        job.check_faults()?;
        let (descent, search, loss) = outcome?;
        job.conclude(descent, search, loss)
    }

    #[inline]
    pub(super) fn new(
        kind: &'a dyn Kind,
        options: &'a Options<'a>,
        observer: Observer<'a, 'b>,
    ) -> Result<Self, Error> {
        let shape = kind.shape()?;
        options.check()?;
        let names = options.names.clone().unwrap_or_else(|| kind.names());
        let (plan, ranges) = options.plan(kind.parameter_count(), &names)?;
        Ok(Self {
            kind,
            options,
            shape,
            names,
            linear: kind.linear(&plan),
            plan,
            ranges,
            settings: options.settings(),
            source: kind.source(),
            weights: shape.remote.map_or(&options.weights, |remote| remote.weights()),
            fault: None,
            observations: Observations {
                rows: 0,
                is_weighted: false,
                log_weights: 0.0,
                total: None,
            },
            observer,
            evaluations: 0,
        })
    }

    /// Checks the rows and their weights, and notes what the statistics need of them.
    #[inline]
    pub(super) fn observe(&mut self) -> Result<(), Error> {
        let observations = match self.shape.remote {
            Some(_) if !matches!(self.options.weights, Weights::Equal) => {
                return Err(Error::option("weights", "give them with each chunk"));
            }
            Some(remote) => remote.census().observations(),
            None => self.observe_at_hand()?,
        };
        let (rows, parameters) = (observations.rows, self.plan.free.len());
        if rows < parameters.max(1) {
            return Err(Error::TooFewRows { rows, parameters });
        }
        if self.options.absolute_sigma && !observations.is_weighted {
            return Err(Error::option("absolute sigma", "it needs sigma, weights or a covariance"));
        }
        self.observations = observations;
        Ok(())
    }

    #[inline]
    fn observe_at_hand(&mut self) -> Result<Observations, Error> {
        let weights = self.weights;
        let all = match self.shape.response {
            Some(response) => response.len(),
            None => self.count_rows()?,
        };
        if all == 0 {
            return Err(Error::NoData);
        }
        let (rows, log_weights) = weights.check(all)?;
        let spread = self.shape.response.map(|y| spread_of(y, weights)).transpose()?;
        let is_weighted = !matches!(weights, Weights::Equal);
        Ok(Observations {
            rows,
            is_weighted,
            log_weights,
            total: spread.map(|spread| spread.squares),
        })
    }

    /// Fails if the passes showed a mistake that no other step can mend.
    #[inline]
    pub(super) fn check_faults(&mut self) -> Result<(), Error> {
        self.source.take_fault().or_else(|| self.fault.take()).map_or(Ok(()), Err)
    }

    /// Calls the function at its start. The source keeps the result for the solver's first pass.
    fn count_rows(&mut self) -> Result<usize, Error> {
        let detail = if self.source.prefers_values() { Detail::Values } else { Detail::Jacobian };
        let mut start = self.start();
        let mut rng = fastrand::Rng::with_seed(0);
        let mut tries = if self.lacks_start() && self.can_search() { 1000 } else { 1 };
        loop {
            tries -= 1;
            match self.source.at(&self.plan, &start, detail) {
                Ok(rows) => return Ok(rows.len()),
                Err(error) if tries == 0 => return Err(error),
                Err(_) => start = self.ranges.draw_within(&mut rng, &self.plan),
            }
        }
    }

    /// The start, with 0 for a linear parameter that has none and 1 for any other.
    #[inline]
    pub(super) fn start(&self) -> Short<f64> {
        let mut start = Short::from_slice(&self.plan.values);
        for (&j, &is_linear) in self.plan.free.iter().zip(&self.linear) {
            if start[j].is_nan() {
                start[j] = f64::from(!is_linear).clamp(self.plan.lower[j], self.plan.upper[j]);
            }
        }
        start
    }

    /// Runs the solver with passes over the whole data, wherever they are.
    #[inline]
    pub(super) fn on_all_rows<R>(
        &mut self,
        loss: Option<Robust>,
        run: impl FnOnce(Task, &mut dyn Passes, Observer) -> R,
    ) -> R {
        let plan = &self.plan;
        let task = Task { plan, linear: &self.linear, settings: self.settings };
        let passes: &mut dyn Passes = match self.shape.remote {
            Some(remote) => &mut RemotePasses { remote, plan, loss, fault: &mut self.fault },
            None => &mut InMemory::new(&mut *self.source, plan, self.weights, loss),
        };
        run(task, passes, self.observer.as_deref_mut())
    }

    /// Descends on the whole data. `None` if the start is not finite.
    #[inline]
    pub(super) fn descend(&mut self, start: &[f64], loss: Option<Robust>) -> Option<Descent> {
        let descent =
            self.on_all_rows(loss, |task, passes, observer| task.descend(passes, start, observer));
        self.evaluations += descent.as_ref().map_or(1, |descent| descent.evaluations);
        descent
    }

    /// The weighted rows at a point.
    pub(super) fn rows_at(&mut self, params: &[f64], detail: Detail) -> Result<Stored, Error> {
        let rows = self.source.at(&self.plan, params, detail)?;
        Ok(self.weights.applied_to(Stored::collect(rows)))
    }

    /// Why nothing could be computed at `params`.
    #[cold]
    pub(super) fn explain(&mut self, params: &[f64]) -> Error {
        if let Some(remote) = self.shape.remote {
            let blame = || remote.ask(Question::Blame { at: Point::new(&self.plan, params) }).err();
            return self.fault.clone().or_else(blame).unwrap_or(Error::OutOfRange);
        }
        let rows = match self
            .kind
            .diagnose()
            .and_then(|()| self.source.at(&self.plan, params, Detail::Repaired))
        {
            Ok(rows) => rows,
            Err(error) => return error,
        };
        // The residuals' column is the last, and takes the blame before any derivative.
        let mut first_bad = vec![None; rows.width()];
        crate::local::for_each_block(rows, 0..rows.len(), &mut Block::new(), |start, block| {
            for (j, first) in first_bad.iter_mut().enumerate() {
                *first = first
                    .or_else(|| Some(start + block.column(j).iter().position(|x| !x.is_finite())?));
            }
        });
        match first_bad.iter().enumerate().rev().find_map(|(j, row)| Some((j, (*row)?))) {
            Some((j, row)) => {
                let derivative = self.plan.free.get(j).map(|&j| self.names.get(j).into_owned());
                Error::NotFiniteAtStart { row, derivative }
            }
            None => Error::OutOfRange,
        }
    }

    #[inline]
    fn conclude(
        mut self,
        mut descent: Descent,
        search: Search,
        loss: Option<Robust>,
    ) -> Result<Fit, Error> {
        descent.evaluations = self.evaluations;
        let variance = match loss {
            Some(robust) => self.remove_loss(&mut descent, robust)?,
            None if self.options.absolute_sigma => Variance::Absolute,
            None => Variance::Residual,
        };
        if !descent.termination.is_converged() {
            return Err(Error::NotConverged(Box::new(BestPoint {
                names: self.names.all(descent.params.len()),
                params: descent.params.into_vec(),
                rss: descent.cost,
                iterations: descent.iterations,
                evaluations: descent.evaluations,
                termination: descent.termination,
            })));
        }
        let mut fit = Fit::new(descent, &self.plan, self.names, self.observations, variance);
        fit.search = search;
        Ok(fit)
    }
}

/// The pass that finds this also checks y.
#[inline]
pub(super) fn spread_of(y: &[f64], weights: &Weights) -> Result<SpreadOfY, Error> {
    let (weight, (sum, squares)) = if let Weights::Equal = weights {
        (y.len() as f64, simd::moments(y, y[y.len() / 2]))
    } else {
        let sums = InMemory::products(&Centred(y), weights);
        (sums.entry(0, 0), (sums.entry(0, 1), sums.entry(1, 1)))
    };
    if !(1e-270..1e280).contains(&squares) {
        Error::check_values(Input::Response, y, 0, f64::is_finite)?;
        let counts = |row: &usize| weights.counts(*row);
        if (0..y.len()).filter(counts).any(|row| y[row] != y[y.len() / 2]) {
            return Err(Error::OutOfRange);
        }
    }
    let shift = if weight > 0.0 { sum / weight } else { 0.0 };
    Ok(SpreadOfY {
        weight,
        mean: y[y.len() / 2] + shift,
        squares: (squares - sum * shift).max(0.0),
    })
}
