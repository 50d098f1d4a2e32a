//! Summaries, profiles, tables and plots of runs whose results are scripted.

use residua::compare::{Cost, Objective, Report};
use serde_json::json;

use crate::{claim, problem, scripted, solver, untimed};

/// Rosenbrock from its three starts. The first solver takes 2 evaluations each time. The second
/// takes 1, then 8, and then falsely claims its start.
fn report() -> Report {
    let taking = |name, counts: [Option<u32>; 3]| {
        scripted(name, move |task| {
            let Some(count) = counts[task.start()[1].log10().round() as usize] else {
                return claim(task.start());
            };
            (0..count).rev().for_each(|k| drop(task.residuals(&[1.0, 1.0 + f64::from(k)])));
            claim(&[1.0, 1.0])
        })
    };
    let solvers = [taking("steady", [Some(2); 3]), taking("<b>&erratic", [Some(1), Some(8), None])];
    untimed([problem("Rosenbrock")], solvers)
}

#[test]
fn the_summary_counts_and_compares() {
    let [steady, erratic] = &report().summary("mgh")[..] else { panic!() };
    assert_eq!((steady.runs, steady.solved, steady.false_successes), (3, 3, 0));
    assert_eq!((erratic.solved, erratic.precise, erratic.false_successes), (2, 2, 1));
    assert_eq!(erratic.median_digits, Some(11.0));
    assert!((erratic.relative_evaluations.unwrap() - (0.5f64 * 4.0).sqrt()).abs() < 1e-12);
}

#[test]
fn performance_ratios_are_against_the_best_solver_of_each_run() {
    let ratios = report().performance_ratios("mgh", Cost::Evaluations);
    assert_eq!((&ratios[0].1[..], &ratios[1].1[..]), (&[1.0, 1.0, 2.0][..], &[1.0, 4.0][..]));
}

#[test]
fn json_is_a_list_of_runs() {
    let list = serde_json::to_value(report()).unwrap();
    assert_eq!(list.as_array().unwrap().len(), 6);
    let expected = json!({"suite": "mgh", "problem": "Rosenbrock", "start": 10, "solver": "steady", "solved": true, "digits": 11.0, "evaluations": 2});
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&list[2][field], value);
    }
    assert!(list[2]["seconds"].is_f64());
    assert_eq!(list[5]["false_success"], true);
}

#[test]
fn tables_show_the_results() {
    let report = report();
    let (summary, runs) = (report.to_string(), report.by_problem());
    assert!(summary.lines().any(|line| line.contains("erratic") && line.contains("2/3")));
    assert_eq!((runs.lines().count(), runs.matches("FALSE").count()), (8, 1));
}

#[test]
fn a_table_that_times_a_recorded_model_names_the_like_for_like_solver() {
    let has_note = |name| {
        let summary = untimed([problem("DanWood")], [solver(name)]).to_string();
        summary.contains("To compare solvers alone, take the time of residua-lm-problem")
    };
    assert!(has_note("residua-lm"));
    assert!(!has_note("residua-lm-problem") && !has_note("basin-lm"));
}

#[test]
fn names_stay_text_in_plots() {
    let report = report();
    for svg in [
        report.profile_svg("mgh", Cost::Time),
        report.convergence_svg("mgh", "Rosenbrock", 100).unwrap(),
    ] {
        assert!(
            svg.contains("&lt;b&gt;&amp;erratic") && !svg.contains("<b>") && !svg.contains("NaN")
        );
    }
    assert_eq!(report.convergence_svg("mgh", "Rosenbrock", 2), None);
}

#[test]
fn a_report_with_nothing_to_show_still_displays() {
    let failures = untimed([problem("Beale")], [scripted("idle", |task| claim(task.start()))]);
    assert!(failures.convergence_svg("mgh", "Beale", 1).unwrap().contains("idle"));
    for report in [failures, untimed([], [])] {
        assert!(report.profile_svg("mgh", Cost::Time).contains("</svg>"));
        assert!(!report.to_string().contains("NaN"));
    }
}
