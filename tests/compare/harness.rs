//! Counting, containment of faulty solvers, and refusal of faulty problems.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use residua::Residuals;
use residua::compare::{Answer, Comparison, Objective, TestProblem, Verdict};
use residua::num_dual::DualNum;

use crate::{claim, problem, scripted, solver, untimed};

/// b_j² - j for j from 1 to this count.
struct Roots(usize);

impl Residuals for Roots {
    fn parameter_count(&self) -> usize {
        self.0
    }

    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, b: &[D], out: &mut Vec<D>) {
        out.extend(b.iter().zip(1..).map(|(&b, j)| b * b - f64::from(j)));
    }
}

fn roots(count: usize) -> TestProblem {
    let answer = (1..=count).map(|j| (j as f64).sqrt()).collect();
    TestProblem::new(format!("Roots{count}"), Roots(count), Answer::Params(answer))
}

#[test]
fn a_users_problem_of_any_width_is_solved() {
    let problems = [1, 5, 12, 13, 30].map(|count| roots(count).start(vec![2.0; count]));
    let report = untimed(problems, ["residua-lm", "levenberg-marquardt"].map(solver));
    assert!(report.runs().iter().all(|run| run.solved() && run.converged && run.suite == "custom"));
}

#[test]
fn evaluations_are_the_points_visited() {
    let walker = scripted("walker", |task| {
        for b in [3.0, 4.0, 2.0] {
            task.residuals(&[b]);
            task.jacobian(&[b]);
        }
        claim(&[2.0])
    });
    let report = untimed([roots(1).start([3.0])], [walker]);
    assert_eq!(report.runs()[0].evaluations, 3);
    assert_eq!(report.runs()[0].descent, [(1, 64.0), (3, 9.0)]);
}

#[test]
fn a_panic_or_an_endless_run_fails_that_run_alone() {
    let solvers = [
        scripted("panics", |_| panic!("on purpose")),
        scripted("circles", |task| {
            loop {
                task.residuals(task.start());
            }
        }),
        solver("residua-lm"),
    ];
    let report = untimed([roots(1).start([3.0])], solvers);
    let verdicts: Vec<_> = report.runs().iter().map(|run| run.verdict).collect();
    assert_eq!(verdicts, [Verdict::Panicked, Verdict::Endless, Verdict::Solved]);
    assert_eq!(report.summary("custom")[0].aborted, 1);
}

#[test]
fn a_solver_that_hangs_is_given_up() {
    let hangs = scripted("hangs", |_| {
        loop {
            thread::park();
        }
    });
    let comparison =
        Comparison::new([problem("Misra1a")], [hangs]).time_limit(Duration::from_millis(20));
    let mut shown = 0;
    let report = comparison.run_with(|_| shown += 1).unwrap();
    assert_eq!((shown, comparison.run_count()), (2, 2));
    assert!(report.runs().iter().all(|run| run.verdict == Verdict::Endless));
}

#[test]
fn a_faulty_problem_is_refused_by_name() {
    let answered = |answer| TestProblem::new("Roots2", Roots(2), answer).start([1.0, 1.0]);
    for (problems, cause) in [
        (vec![roots(2)], "no start"),
        (vec![roots(2).start([1.0, 1.0]).start([1.0])], "start 2 has 1 values for 2"),
        (vec![roots(2).start([1.0, f64::NAN])], "not finite in parameter 1"),
        (vec![answered(Answer::Params(vec![1.0]))], "the answer has 1 values"),
        (vec![answered(Answer::Rss(-1.0))], "no sum of squares"),
        (vec![answered(Answer::Rss(0.0)); 2], "given twice"),
    ] {
        let message =
            Comparison::new(problems, [solver("basin-lm")]).run().unwrap_err().to_string();
        assert!(message.contains("Roots2") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_slow_solver_is_stopped_once_it_is_given_up() {
    let (alive, gone) = mpsc::channel::<()>();
    let crawls = scripted("crawls", move |task| {
        let _held = &alive;
        loop {
            task.residuals(task.start());
            thread::sleep(Duration::from_millis(10));
        }
    });
    let comparison = Comparison::new([roots(1).start([3.0])], [crawls]);
    comparison.time_limit(Duration::from_millis(20)).run().unwrap();
    // The solver, and the sender in it, last as long as its thread.
    let waited = gone.recv_timeout(Duration::from_secs(60));
    assert_eq!(waited, Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn a_problem_that_panics_at_the_point_returned_fails_that_run_alone() {
    struct Positive;

    impl Residuals for Positive {
        fn parameter_count(&self) -> usize {
            1
        }

        fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, b: &[D], out: &mut Vec<D>) {
            assert!(b[0].re() > 0.0, "on purpose");
            out.push(b[0].ln());
        }
    }

    let problem = TestProblem::new("Positive", Positive, Answer::Params(vec![1.0])).start([2.0]);
    let solvers = [scripted("strays", |_| claim(&[-1.0])), scripted("knows", |_| claim(&[1.0]))];
    let verdicts = Vec::from_iter(untimed([problem], solvers).runs().iter().map(|run| run.verdict));
    assert_eq!(verdicts, [Verdict::Invalid, Verdict::Solved]);
}

#[test]
fn a_control_character_in_a_name_stays_out_of_the_plots() {
    let report = untimed([roots(1).start([3.0])], [scripted("a\u{1b}<b", |_| claim(&[1.0]))]);
    assert!(report.convergence_svg("custom", "Roots1", 1).unwrap().contains("a &lt;b"));
}
