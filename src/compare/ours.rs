//! This crate's methods, run as a user would run them, but with no search for other starts.

use std::ops::ControlFlow;

use num_dual::DualNum;

use super::nist::Dataset;
use super::objective::Differentiated;
use super::problem::Native;
use super::{Outcome, Solver, Task};
use crate::{Error, Fit, Method, Model, Problem, Residuals};

const SOLVERS: [Ours; 5] = [
    Ours { name: "residua-lm", method: Method::LevenbergMarquardt, prefers_model: true },
    Ours { name: "residua-lm-problem", method: Method::LevenbergMarquardt, prefers_model: false },
    Ours { name: "residua-dogleg", method: Method::Dogleg, prefers_model: true },
    Ours { name: "residua-gauss-newton", method: Method::GaussNewton, prefers_model: true },
    Ours {
        name: "residua-pure-gauss-newton",
        method: Method::PureGaussNewton,
        prefers_model: true,
    },
];

pub(super) fn solvers() -> impl Iterator<Item = Box<dyn Solver>> {
    SOLVERS.into_iter().map(|solver| Box::new(solver) as _)
}

/// Whether the solver of this name is one of ours that runs a regression as a [`Model`].
pub(super) fn prefers_model(name: &str) -> bool {
    SOLVERS.iter().any(|solver| solver.name == name && solver.prefers_model)
}

struct Ours {
    name: &'static str,
    method: Method,
    /// Otherwise even a regression is solved as a [`Problem`], on dual numbers as the peers do.
    prefers_model: bool,
}

impl Solver for Ours {
    fn name(&self) -> String {
        self.name.into()
    }

    fn solve(&self, task: &Task<'_>) -> Outcome {
        match task.problem.native(self.prefers_model).solve(task, self.method) {
            Ok(fit) => Outcome { params: fit.params().to_vec(), converged: true },
            Err(error) => {
                let params = error.best().map_or(task.start, |best| &best.params);
                Outcome { params: params.to_vec(), converged: false }
            }
        }
    }
}

impl<R: Residuals + Send + Sync> Native for Differentiated<R> {
    fn solve(&self, task: &Task<'_>, method: Method) -> Result<Fit, Error> {
        Problem::generic(Watched(&self.function, task))
            .start(task.start)
            .method(method)
            .local()
            .solve()
    }
}

/// Residuals whose calls go on the task's record, as a peer's do.
struct Watched<'a, R>(&'a R, &'a Task<'a>);

impl<R: Residuals> Residuals for Watched<'_, R> {
    fn parameter_count(&self) -> usize {
        self.0.parameter_count()
    }

    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, params: &[D], out: &mut Vec<D>) {
        self.0.residuals(params, out);
        if let Some(recorder) = self.1.recorder {
            let point: Vec<f64> = params.iter().map(D::re).collect();
            recorder.call(&point, Some(out.iter().map(|r| r.re() * r.re()).sum()));
        }
    }
}

/// A regression as a [`Model`], which is built once, before any run is timed.
pub(super) struct CurveFit {
    model: Model,
    predictors: &'static [&'static [f64]],
    observed: Vec<f64>,
}

impl CurveFit {
    pub fn new(set: &Dataset) -> Self {
        let model =
            Model::dynamic(set.predictors.len(), set.certified.len(), |x, b| set.curve.curve(x, b));
        Self { model, predictors: set.predictors, observed: set.observed() }
    }
}

impl Native for CurveFit {
    fn solve(&self, task: &Task<'_>, method: Method) -> Result<Fit, Error> {
        let setup = self
            .model
            .fit(self.predictors, &self.observed)
            .start(task.start)
            .method(method)
            .local();
        let Some(recorder) = task.recorder else { return setup.solve() };

        // A model's closure is not called again, so the counts are the solver's own.
        recorder.call(task.start, Some(task.problem.rss(task.start)));
        let result = setup.solve_with(|step| {
            let mut record = recorder.record();
            record.evaluations = step.evaluations;
            record.reached(task.problem.rss(step.params));
            ControlFlow::Continue(())
        });
        recorder.record().evaluations = match &result {
            Ok(fit) => fit.evaluations(),
            Err(error) => error.best().map_or(1, |best| best.evaluations),
        };
        result
    }
}
