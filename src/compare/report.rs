//! The results of a comparison, and the figures drawn from them.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::Verdict;

/// One solver on one problem from one start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The problem's suite.
    pub suite: String,
    /// The problem's name.
    pub problem: String,
    /// The start's number.
    pub start: u32,
    /// The solver's name.
    pub solver: String,
    /// The harness's judgement of the point returned.
    pub verdict: Verdict,
    /// Whether the solver claimed to have converged.
    pub converged: bool,
    /// The digits reached, as [`Verdict`] defines them.
    pub digits: f64,
    /// The points visited. Residuals and Jacobian at one point count once.
    pub evaluations: usize,
    /// The best time of the whole solve, or the time until it panicked or was given up.
    pub seconds: f64,
    /// The point returned; empty if there was none.
    pub params: Vec<f64>,
    /// S at that point.
    pub rss: Option<f64>,
    /// S at the known answer.
    pub least_rss: f64,
    /// The count of evaluations and S, each time that S reached a new low.
    pub descent: Vec<(usize, f64)>,
}

impl Run {
    /// Whether the point returned is the known minimum, whatever the solver claimed.
    pub fn solved(&self) -> bool {
        self.verdict == Verdict::Solved
    }

    /// Whether the solver claimed convergence at a point that is no minimum.
    pub fn false_success(&self) -> bool {
        self.converged && self.verdict.refutes_convergence()
    }

    /// What the run cost, if it solved the problem.
    pub(super) fn cost(&self, cost: Cost) -> Option<f64> {
        // A run that starts at the answer may cost nothing, and ratios need more than that.
        self.solved().then(|| match cost {
            Cost::Time => self.seconds.max(1e-9),
            Cost::Evaluations => self.evaluations.max(1) as f64,
        })
    }
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut run = serializer.serialize_struct("Run", 13)?;
        run.serialize_field("suite", &self.suite)?;
        run.serialize_field("problem", &self.problem)?;
        run.serialize_field("start", &self.start)?;
        run.serialize_field("solver", &self.solver)?;
        run.serialize_field("solved", &self.solved())?;
        run.serialize_field("digits", &self.digits)?;
        run.serialize_field("evaluations", &self.evaluations)?;
        run.serialize_field("seconds", &self.seconds)?;
        run.serialize_field("verdict", &self.verdict)?;
        run.serialize_field("converged", &self.converged)?;
        run.serialize_field("false_success", &self.false_success())?;
        run.serialize_field("rss", &self.rss)?;
        run.serialize_field("params", &self.params)?;
        run.end()
    }
}

/// A measure of what a run cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// [`Run::seconds`].
    Time,
    /// [`Run::evaluations`].
    Evaluations,
}

/// One solver's results over one suite.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The solver's name.
    pub solver: String,
    /// The count of runs.
    pub runs: usize,
    /// Runs that reached the known minimum.
    pub solved: usize,
    /// Runs that reached it to 8 digits or more.
    pub precise: usize,
    /// Runs whose verdict is [`Verdict::Local`].
    pub local: usize,
    /// Runs that claimed convergence at a point that is no minimum.
    pub false_successes: usize,
    /// The false successes that are on a plateau, where the gradient does vanish.
    pub plateaus: usize,
    /// Runs that panicked or were endless.
    pub aborted: usize,
    /// The median digits of the solved runs.
    pub median_digits: Option<f64>,
    /// Evaluations as a multiple of the first solver's: the geometric mean over the runs that
    /// both solved.
    pub relative_evaluations: Option<f64>,
    /// The same for time.
    pub relative_time: Option<f64>,
}

/// Every run of a comparison. It displays as a summary table, and serialises as the list of runs.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(transparent)]
pub struct Report {
    /// Ordered by problem, then start, then solver.
    runs: Vec<Run>,
}

impl Report {
    pub(super) fn new(runs: Vec<Run>) -> Self {
        Self { runs }
    }

    /// The runs, by problem, then start, then solver.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The suites' names.
    pub fn suites(&self) -> Vec<&str> {
        let mut suites = Vec::new();
        for run in &self.runs {
            if !suites.contains(&run.suite.as_str()) {
                suites.push(&run.suite);
            }
        }
        suites
    }

    /// For each problem and start of `suite`, every solver's run.
    pub fn contests<'a>(&'a self, suite: &'a str) -> impl Iterator<Item = &'a [Run]> + Clone {
        let same =
            |p: &Run, q: &Run| (&p.suite, &p.problem, p.start) == (&q.suite, &q.problem, q.start);
        self.runs.chunk_by(same).filter(move |runs| runs[0].suite == suite)
    }

    /// Each solver's results over `suite`.
    pub fn summary(&self, suite: &str) -> Vec<Summary> {
        let contests = self.contests(suite);
        let summarise = |(place, first): (usize, &Run)| {
            let runs = contests.clone().map(|runs| &runs[place]);
            let count = |test: fn(&Run) -> bool| runs.clone().filter(|run| test(run)).count();
            let relative = |cost| {
                let ratio = |runs: &[Run]| Some(runs[place].cost(cost)? / runs[0].cost(cost)?);
                geometric_mean(contests.clone().filter_map(ratio).collect())
            };
            Summary {
                solver: first.solver.clone(),
                runs: count(|_| true),
                solved: count(Run::solved),
                precise: count(|run| run.solved() && run.digits >= 8.0),
                local: count(|run| run.verdict == Verdict::Local),
                false_successes: count(Run::false_success),
                plateaus: count(|run| run.converged && run.verdict == Verdict::Plateau),
                aborted: count(|run| matches!(run.verdict, Verdict::Panicked | Verdict::Endless)),
                median_digits: median(
                    runs.clone().filter(|run| run.solved()).map(|run| run.digits).collect(),
                ),
                relative_evaluations: relative(Cost::Evaluations),
                relative_time: relative(Cost::Time),
            }
        };
        let solvers = contests.clone().next().unwrap_or_default();
        solvers.iter().enumerate().map(summarise).collect()
    }

    /// Dolan and Moré's performance ratios over `suite`: for each solver, in rising order, the cost
    /// of each run that it solved as a multiple of the least that any solver paid for that run.
    pub fn performance_ratios(&self, suite: &str, cost: Cost) -> Vec<(String, Vec<f64>)> {
        let solvers = self.contests(suite).next().unwrap_or_default();
        let ratios = |(place, first): (usize, &Run)| {
            let ratio = |runs: &[Run]| {
                let least = runs.iter().filter_map(|run| run.cost(cost)).reduce(f64::min)?;
                Some(runs[place].cost(cost)? / least)
            };
            let mut ratios: Vec<f64> = self.contests(suite).filter_map(ratio).collect();
            ratios.sort_by(f64::total_cmp);
            (first.solver.clone(), ratios)
        };
        solvers.iter().enumerate().map(ratios).collect()
    }
}

fn geometric_mean(values: Vec<f64>) -> Option<f64> {
    let logs: f64 = values.iter().map(|value| value.ln()).sum();
    (!values.is_empty()).then(|| (logs / values.len() as f64).exp())
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}
