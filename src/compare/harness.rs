//! Runs every solver on every problem from every start.

use std::collections::HashSet;
use std::hint::black_box;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::judge::judge;
use super::solver::{Endless, Recorder};
use super::{Outcome, Report, Run, Solver, Task, TestProblem, Verdict};
use crate::Error;

/// Problems and solvers to compare.
///
/// Runs take turns, each on a thread of its own, so that a solver which panics or never returns
/// fails that run alone. This needs panics to unwind, as they do by default.
pub struct Comparison {
    problems: Vec<Arc<TestProblem>>,
    solvers: Vec<Arc<dyn Solver>>,
    timing: Duration,
    time_limit: Duration,
}

impl Comparison {
    /// Compares `solvers` on `problems`. Times are reported relative to the first solver's.
    pub fn new(
        problems: impl IntoIterator<Item = TestProblem>,
        solvers: impl IntoIterator<Item = Box<dyn Solver>>,
    ) -> Self {
        Self {
            problems: problems.into_iter().map(Arc::new).collect(),
            solvers: solvers.into_iter().map(Arc::from).collect(),
            timing: Duration::from_millis(2),
            time_limit: Duration::from_secs(5),
        }
    }

    /// Sets for how long each run is repeated to find its best time: 2 ms unless told, and at
    /// least once.
    #[must_use]
    pub fn timing(mut self, timing: Duration) -> Self {
        self.timing = timing;
        self
    }

    /// Sets the time after which a run counts as endless: 5 s unless told.
    ///
    /// A thread cannot be killed, so one that loops without evaluating the problem is left
    /// running, and may slow the runs after it.
    #[must_use]
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// The count of runs that the comparison will make.
    pub fn run_count(&self) -> usize {
        let starts = self.problems.iter().map(|problem| problem.starts().len());
        starts.sum::<usize>() * self.solvers.len()
    }

    /// Runs the comparison.
    ///
    /// # Errors
    ///
    /// If a problem has no start, if a start or an answer does not suit its problem, or if two
    /// solvers, or two problems of a suite, share a name.
    pub fn run(&self) -> Result<Report, Error> {
        self.run_with(|_| ())
    }

    /// Runs the comparison, and shows each run to `progress` as it ends.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_with(&self, mut progress: impl FnMut(&Run)) -> Result<Report, Error> {
        if let Some(reason) = self.fault() {
            return Err(Error::InvalidOption { option: "comparison", reason });
        }
        let mut runs = Vec::with_capacity(self.run_count());
        for problem in &self.problems {
            for start in problem.starts() {
                // Solvers alternate, so that a drift in the machine's speed favours none.
                for solver in &self.solvers {
                    let run = self.run_one(problem, start, solver);
                    progress(&run);
                    runs.push(run);
                }
            }
        }
        Ok(Report::new(runs))
    }

    fn fault(&self) -> Option<String> {
        let problems = self
            .problems
            .iter()
            .map(|p| format!("problem `{}` of suite `{}`", p.name(), p.suite()));
        let solvers = self.solvers.iter().map(|s| format!("solver `{}`", s.name()));
        let names: Vec<String> = problems.chain(solvers).collect();
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            return Some(format!("{name} is given twice"));
        }
        (self.problems.iter().zip(&names))
            .find_map(|(problem, name)| Some(format!("{name}: {}", problem.fault()?)))
    }

    fn run_one(
        &self,
        problem: &Arc<TestProblem>,
        (number, start): (u32, &[f64]),
        solver: &Arc<dyn Solver>,
    ) -> Run {
        let recorder = Arc::new(Recorder::default());
        let began = Instant::now();
        let attempt = self.attempt(problem, start, solver, &recorder);
        let (outcome, time) = match attempt {
            Ok((outcome, time)) => (Ok(outcome), time),
            Err(verdict) => (Err(verdict), began.elapsed()),
        };
        let assess = |params: &[f64]| {
            (judge(problem, params), (params.len() == start.len()).then(|| problem.rss(params)))
        };
        let ((verdict, digits), rss) = match &outcome {
            // A problem may assert its domain, and the solver may have left it.
            Ok(outcome) => panic::catch_unwind(AssertUnwindSafe(|| assess(&outcome.params)))
                .unwrap_or(((Verdict::Invalid, 0.0), None)),
            Err(verdict) => ((*verdict, 0.0), None),
        };
        let Outcome { params, converged } =
            outcome.unwrap_or(Outcome { params: Vec::new(), converged: false });
        let record = recorder.record().clone();
        Run {
            suite: problem.suite().into(),
            problem: problem.name().into(),
            start: number,
            solver: solver.name(),
            verdict,
            converged,
            digits,
            evaluations: record.evaluations,
            seconds: time.as_secs_f64(),
            rss,
            least_rss: problem.least_rss(),
            params,
            descent: record.descent,
        }
    }

    /// Solves once on the record, and then repeatedly against the clock.
    fn attempt(
        &self,
        problem: &Arc<TestProblem>,
        start: &[f64],
        solver: &Arc<dyn Solver>,
        recorder: &Arc<Recorder>,
    ) -> Result<(Outcome, Duration), Verdict> {
        let (problem, solver, recorder) = (problem.clone(), solver.clone(), recorder.clone());
        let watcher = recorder.clone();
        let (start, timing) = (start.to_vec(), self.timing);
        // A message ends the first stage and the hang-up ends the second. Each has the whole limit.
        let (stage_done, stages) = mpsc::channel();
        let worker = thread::spawn(move || {
            let mut task = Task { problem: &problem, start: &start, recorder: Some(&recorder) };
            let outcome = solver.solve(&task);
            task.recorder = None;
            let time =
                stage_done.send(()).map(|()| best_time(timing, || solver.solve(black_box(&task))));
            (outcome, time.unwrap_or_default())
        });
        for limit in [self.time_limit, self.time_limit.saturating_add(timing)] {
            if stages.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                watcher.record().abandoned = true;
                return Err(Verdict::Endless);
            }
        }
        worker.join().map_err(|payload| {
            if payload.is::<Endless>() { Verdict::Endless } else { Verdict::Panicked }
        })
    }
}

/// The least time that `work` takes, repeated for `timing`. Noise only ever adds to a time.
fn best_time<T>(timing: Duration, mut work: impl FnMut() -> T) -> Duration {
    let began = Instant::now();
    let mut best = Duration::MAX;
    loop {
        let before = Instant::now();
        black_box(work());
        best = best.min(before.elapsed());
        if began.elapsed() >= timing {
            return best;
        }
    }
}
