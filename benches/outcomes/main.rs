//! The outcome and the count of evaluations on every problem that the project has. Run it before
//! and after a change to the solver, to see what that change is worth.
//!
//! ```text
//! cargo bench --all-features --bench outcomes                  a table, with a row for each suite
//! cargo bench --all-features --bench outcomes -- 100000 FILE   more random fits, each on a line of FILE
//! ```

#[allow(dead_code)]
#[path = "../../tests/library/support.rs"]
mod support;
#[path = "../../tests/library/surveys/mod.rs"]
mod surveys;

use std::fmt::Write;
use std::time::Duration;

use rayon::prelude::*;
use residua::compare::{self, Comparison, TestProblem};
use residua::{Error, Fit};
use surveys::{listed, sound, wild};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Grade {
    Right,
    /// An error, or another local minimum than the one that is known.
    Missed,
    /// A claim of convergence that the suite's own check refutes.
    False,
}

struct Outcome {
    name: String,
    grade: Grade,
    evaluations: usize,
    remark: String,
}

impl Outcome {
    fn new(name: String, result: &Result<Fit, Error>, check: Result<(), String>) -> Self {
        let (evaluations, remark) = match result {
            Ok(fit) => (fit.evaluations(), format!("{:?} {:e}", fit.termination(), fit.rss())),
            Err(Error::NotConverged(best)) => {
                (best.evaluations, format!("{:?} {:e}", best.termination, best.rss))
            }
            Err(error) => (1, error.to_string()),
        };
        let (grade, remark) = match check {
            Ok(()) => (Grade::Right, remark),
            Err(_) if result.is_err() => (Grade::Missed, remark),
            Err(fault) => (Grade::False, format!("{remark} {fault:?}")),
        };
        Self { name, grade, evaluations, remark }
    }

    fn verified(
        name: String,
        result: Result<Fit, Error>,
        verify: impl FnOnce(&Fit) -> Result<(), String>,
    ) -> Self {
        Self::new(name, &result, result.as_ref().map_err(Error::to_string).and_then(verify))
    }
}

fn standard(problems: Vec<TestProblem>, solver: &str) -> Vec<Outcome> {
    let solvers = compare::solvers().into_iter().filter(|known| known.name() == solver);
    let report = Comparison::new(problems, solvers).timing(Duration::ZERO).run().unwrap();
    let outcome = |run: &compare::Run| Outcome {
        name: format!("{} {}", run.problem, run.start),
        grade: match run.false_success() {
            true => Grade::False,
            false if run.solved() && run.converged && run.digits >= 8.0 => Grade::Right,
            false => Grade::Missed,
        },
        evaluations: run.evaluations,
        remark: format!("{} {} {:.1} {:?}", run.verdict, run.converged, run.digits, run.rss),
    };
    report.runs().iter().map(outcome).collect()
}

fn cases(folder: &str, list: &str, search: bool) -> Vec<Outcome> {
    let outcome = |case: &serde_json::Value| {
        let result = listed::solve(case, search);
        Outcome::new(case["name"].to_string(), &result, listed::check(case, result.clone()))
    };
    listed::load(folder, list).iter().map(outcome).collect()
}

fn main() -> std::io::Result<()> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let count: u64 = arguments.first().map_or(1000, |count| count.parse().expect("a count"));
    macro_rules! random {
        ($survey:ident, $count:expr, |$case:ident| $result:expr) => {{
            let outcome = |seed| {
                let $case = $survey::Case::new(seed);
                let name = format!("{seed} {}", $case.name());
                Some(Outcome::verified(name, $result?, |fit| $case.verify(fit)))
            };
            (0..$count).into_par_iter().filter_map(outcome).collect()
        }};
    }
    let suites: [(&str, Vec<Outcome>); 10] = [
        ("nist", standard(compare::nist::nonlinear(), "residua-lm")),
        ("nist-problem", standard(compare::nist::nonlinear(), "residua-lm-problem")),
        ("mgh", standard(compare::mgh(), "residua-lm")),
        ("hard", cases(".", "hard.json", false)),
        ("hard-searched", cases(".", "hard.json", true)),
        ("verdicts", cases("verdicts", "cases.json", true)),
        ("wild", random!(wild, count, |case| Some(case.solve()))),
        ("wild-graph", random!(wild, count / 20, |case| case.solve_as_graph())),
        ("sound", random!(sound, count, |case| Some(case.solve()))),
        ("sound-graph", random!(sound, count / 10, |case| case.solve_as_graph())),
    ];

    println!("| suite | fits | right | missed | false | evaluations when right | when missed |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut lines = String::new();
    for (suite, outcomes) in &suites {
        let graded = |grade| outcomes.iter().filter(move |outcome| outcome.grade == grade);
        let [right, missed, wrong] =
            [Grade::Right, Grade::Missed, Grade::False].map(|grade| graded(grade).count());
        let geometric_mean = |grade| {
            let logs: f64 = graded(grade).map(|outcome| (outcome.evaluations as f64).ln()).sum();
            (logs / graded(grade).count().max(1) as f64).exp()
        };
        let [when_right, when_missed] = [Grade::Right, Grade::Missed].map(geometric_mean);
        let all = outcomes.len();
        println!(
            "| {suite} | {all} | {right} | {missed} | {wrong} | {when_right:.2} | {when_missed:.0} |"
        );
        for Outcome { name, grade, evaluations, remark } in outcomes {
            _ = writeln!(lines, "{suite}\t{name}\t{grade:?}\t{evaluations}\t{remark}");
        }
    }
    arguments.get(1).map_or(Ok(()), |file| std::fs::write(file, lines))
}
