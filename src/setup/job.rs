//! One call of `solve`: checked input, descents on the whole data, and the result.

use super::options::Options;
use super::remote::RemotePasses;
use super::{Shape, Supplier};
use crate::error::{BestPoint, Error, Termination};

use crate::local::{Detail, InMemory, Passes, Plan, Robust, Short, Source, Stored, Weights};
use crate::search::Ranges;
use crate::solver::{Descent, Observer, Settings, Task};
use crate::statistics::{Fit, Names, Observations, Search, Variance};

pub(super) struct Job<'a, 'b> {
    pub kind: &'a dyn Supplier,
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

impl<'a, 'b> Job<'a, 'b> {
    pub(super) fn run(
        kind: &'a dyn Supplier,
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
        kind: &'a dyn Supplier,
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

    /// Fails if the passes showed a mistake that no other step can mend.
    #[inline]
    pub(super) fn check_faults(&mut self) -> Result<(), Error> {
        self.source.take_fault().or_else(|| self.fault.take()).map_or(Ok(()), Err)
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

    /// The cost and JᵀJ at a point.
    pub(super) fn stay_at(
        &mut self,
        params: &[f64],
        loss: Option<Robust>,
    ) -> Result<Descent, Error> {
        let settings = Settings { max_iterations: 0, probes: false, ..Settings::default() };
        let stay = self.on_all_rows(loss, |task, passes, _| {
            Task { linear: &[], settings, ..task }.descend(passes, params, None)
        });
        self.check_faults()?;
        stay.ok_or_else(|| self.explain(params))
    }

    /// The weighted rows at a point.
    pub(super) fn rows_at(&mut self, params: &[f64], detail: Detail) -> Result<Stored, Error> {
        let rows = self.source.at(&self.plan, params, detail)?;
        Ok(self.weights.applied_to(Stored::collect(rows)))
    }

    /// In an exact fit, an amplitude that is rounding error is zero, and the data say nothing of
    /// the shape of its term.
    #[cold]
    fn clear_idle_terms(&mut self, descent: &mut Descent) -> Result<(), Error> {
        let noise = 100.0 * descent.rounding_error(&self.plan);
        let mut params = descent.params.clone();
        for (k, &j) in self.plan.free.iter().enumerate().filter(|&(k, _)| self.linear[k]) {
            if (params[j] * descent.curvature.norms[k]).abs() <= noise {
                params[j] = self.plan.origin(j);
            }
        }
        if params != descent.params
            && self.linear.contains(&false)
            && descent.termination.is_converged()
        {
            let cleared = self.stay_at(&params, None)?;
            if cleared.cost.sqrt() <= 10.0 * noise {
                (descent.params, descent.cost, descent.curvature) =
                    (params, cleared.cost, cleared.curvature);
            }
        }
        Ok(())
    }

    /// Whether a curve's rounding error leaves it under four digits of the data, as at the edge of
    /// its domain or where huge terms cancel. No test of convergence means anything there.
    #[cold]
    fn drowns_data(&self, noise: f64) -> bool {
        let (Some(y), None) = (self.shape.response, self.shape.remote) else { return false };
        let rows = (0..y.len()).filter(|&row| self.weights.counts(row));
        let size = rows.map(|row| self.weights.of_row(row) * y[row] * y[row]).sum::<f64>().sqrt();
        self.linear.contains(&false)
            && !matches!(self.weights, Weights::Correlated(_))
            && size > 0.0
            && noise > 1e-4 * size
    }

    /// Whether S may have underflowed before the parameters had their digits, rather than at a root.
    #[cold]
    fn is_too_faint(&self, descent: &Descent) -> bool {
        let start = self.start();
        let effect = |(&j, norm): (&usize, &f64)| match descent.params[j].abs().max(start[j].abs())
        {
            0.0 => *norm,
            size => size * norm,
        };
        let effects = self.plan.free.iter().zip(&descent.curvature.norms).map(effect);
        (f64::MIN_POSITIVE..1e-135).contains(&effects.fold(0.0, f64::max))
    }

    /// Whether the user has set a budget.
    pub(super) fn is_budgeted(&self) -> bool {
        self.options.max_iterations.is_some() || self.options.time_limit.is_some()
    }

    pub(super) fn not_converged(&self, descent: Descent) -> Error {
        Error::NotConverged(Box::new(BestPoint {
            names: self.names.all(descent.params.len()),
            params: descent.params.into_vec(),
            rss: descent.cost,
            iterations: descent.iterations,
            evaluations: descent.evaluations,
            termination: descent.termination,
        }))
    }

    #[inline]
    fn conclude(
        mut self,
        mut descent: Descent,
        search: Search,
        loss: Option<Robust>,
    ) -> Result<Fit, Error> {
        descent.evaluations = self.evaluations;
        let noise = descent.rounding_error(&self.plan);
        if self.observations.total.is_some() && descent.cost.sqrt() <= 1e4 * noise {
            if descent.termination.is_converged() && self.drowns_data(noise) {
                descent.termination = Termination::Stalled;
            } else if descent.cost.sqrt() <= 100.0 * noise {
                self.clear_idle_terms(&mut descent)?;
            }
        }
        let variance = match loss {
            Some(robust) => self.remove_loss(&mut descent, robust)?,
            None if self.options.absolute_sigma => Variance::Absolute,
            None => Variance::Residual,
        };
        if !descent.termination.is_converged() {
            if !matches!(descent.termination, Termination::Cancelled | Termination::TimeLimit) {
                self.kind.diagnose_failure(&self.plan, &self.start())?;
            }
            return Err(self.not_converged(descent));
        }
        if descent.cost < 1e-290 && self.is_too_faint(&descent) {
            return Err(Error::OutOfRange);
        }
        let mut fit = Fit::new(descent, &self.plan, self.names, self.observations, variance);
        fit.search = search;
        Ok(fit)
    }
}
