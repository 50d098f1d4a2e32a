//! A test problem: residuals, starts and the known answer.

use std::fmt;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::Task;
use super::objective::{Differentiated, Objective, sum_of_squares};
use crate::{Error, Fit, Method, Residuals};

/// What is known of a problem's lowest minimum.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// The parameters there.
    Params(Vec<f64>),
    /// The sum of squares there. Use it when the parameters are not unique or not known.
    Rss(f64),
}

/// A test problem in the form that this crate takes it in.
pub(super) trait Native: Send + Sync {
    fn solve(&self, task: &Task<'_>, method: Method) -> Result<Fit, Error>;
}

/// Residuals with a name, one or more starts, and a known answer.
///
/// ```
/// use residua::Residuals;
/// use residua::compare::{Answer, Objective, TestProblem};
/// use residua::num_dual::DualNum;
///
/// struct CubeRoot;
///
/// impl Residuals for CubeRoot {
///     fn parameter_count(&self) -> usize {
///         1
///     }
///     fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, b: &[D], out: &mut Vec<D>) {
///         out.push(b[0].powi(3) - 8.0);
///     }
/// }
///
/// let problem = TestProblem::new("CubeRoot", CubeRoot, Answer::Params(vec![2.0])).start([5.0]);
/// assert_eq!(problem.jacobian(&[2.0])[(0, 0)], 12.0);
/// ```
#[derive(Clone)]
pub struct TestProblem {
    suite: String,
    name: String,
    parameter_count: usize,
    starts: Vec<(u32, Vec<f64>)>,
    answer: Answer,
    known_digits: f64,
    objective: Arc<dyn Objective + Send + Sync>,
    native: Arc<dyn Native>,
    model: Option<Arc<dyn Native>>,
}

impl TestProblem {
    /// A problem in the suite `custom`, as yet without a start.
    pub fn new<R>(name: impl Into<String>, residuals: R, answer: Answer) -> Self
    where
        R: Residuals + Send + Sync + 'static,
    {
        let parameter_count = residuals.parameter_count();
        let shared = Arc::new(Differentiated::new(residuals));
        Self {
            suite: "custom".into(),
            name: name.into(),
            parameter_count,
            starts: Vec::new(),
            answer,
            known_digits: 11.0,
            objective: shared.clone(),
            native: shared,
            model: None,
        }
    }

    /// Adds a start. Starts are numbered from 1.
    #[must_use]
    pub fn start(self, start: impl Into<Vec<f64>>) -> Self {
        let number = self.starts.last().map_or(1, |(last, _)| last + 1);
        self.numbered_start(number, start.into())
    }

    /// Moves the problem to a suite. Each suite is summarised apart.
    #[must_use]
    pub fn in_suite(mut self, suite: impl Into<String>) -> Self {
        self.suite = suite.into();
        self
    }

    /// Says to how many digits the answer is known, 11 unless told. No run is credited with more.
    #[must_use]
    pub fn known_to(mut self, digits: f64) -> Self {
        self.known_digits = digits;
        self
    }

    pub(super) fn numbered_start(mut self, number: u32, start: Vec<f64>) -> Self {
        self.starts.push((number, start));
        self
    }

    /// Lets this crate's methods use `model` in place of the general residuals.
    pub(super) fn through_model(mut self, model: impl Native + 'static) -> Self {
        self.model = Some(Arc::new(model));
        self
    }

    /// The name of the problem's suite.
    pub fn suite(&self) -> &str {
        &self.suite
    }

    /// The problem's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The count of parameters.
    pub fn parameter_count(&self) -> usize {
        self.parameter_count
    }

    /// Each start, with its number.
    pub fn starts(&self) -> impl ExactSizeIterator<Item = (u32, &[f64])> {
        self.starts.iter().map(|(number, start)| (*number, start.as_slice()))
    }

    /// The known answer.
    pub fn answer(&self) -> &Answer {
        &self.answer
    }

    /// The sum of squared residuals at `params`.
    pub fn rss(&self, params: &[f64]) -> f64 {
        sum_of_squares(&self.residuals(params))
    }

    /// The sum of squared residuals at the known answer.
    pub fn least_rss(&self) -> f64 {
        match &self.answer {
            Answer::Params(params) => self.rss(params),
            Answer::Rss(rss) => *rss,
        }
    }

    pub(super) fn known_digits(&self) -> f64 {
        self.known_digits
    }

    pub(super) fn native(&self, prefers_model: bool) -> &dyn Native {
        self.model.as_deref().filter(|_| prefers_model).unwrap_or(&*self.native)
    }

    /// Why the problem cannot be run, if it cannot.
    pub(super) fn fault(&self) -> Option<String> {
        let count = self.parameter_count;
        let check = |what: String, point: &[f64]| match point.iter().position(|b| !b.is_finite()) {
            _ if point.len() != count => {
                Some(format!("{what} has {} values for {count} parameters", point.len()))
            }
            Some(place) => Some(format!("{what} is not finite in parameter {place}")),
            None => None,
        };
        if self.starts.is_empty() {
            return Some("it has no start; add one with `start`".into());
        }
        let start =
            self.starts().find_map(|(number, start)| check(format!("start {number}"), start));
        start.or_else(|| match &self.answer {
            Answer::Params(params) => check("the answer".into(), params),
            Answer::Rss(rss) if (0.0..f64::INFINITY).contains(rss) => None,
            Answer::Rss(rss) => Some(format!("the answer, {rss}, is no sum of squares")),
        })
    }
}

impl Objective for TestProblem {
    fn residuals(&self, params: &[f64]) -> Vec<f64> {
        self.objective.residuals(params)
    }

    fn jacobian(&self, params: &[f64]) -> DMatrix<f64> {
        self.objective.jacobian(params)
    }
}

impl fmt::Debug for TestProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestProblem")
            .field("suite", &self.suite)
            .field("name", &self.name)
            .field("starts", &self.starts)
            .field("answer", &self.answer)
            .finish_non_exhaustive()
    }
}
