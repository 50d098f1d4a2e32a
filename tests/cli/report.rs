//! What is printed.

use serde_json::json;

use crate::{DECAY, Folder, assert_near, decay, number, parameter};

#[test]
fn a_line_matches_its_closed_form() {
    // Sxx = 5 and Sxy = 7, and the residuals are 0.1, -0.3, 0.3, -0.1.
    let report = Folder::with("x,y\n0,1\n1,2\n2,4\n3,5\n").report("y ~ a + b*x", "");
    assert_eq!(
        [&report["converged"], &report["iterations"], &report["dof"]],
        [&json!(true), &json!(1), &json!(2)]
    );
    assert_near(report["rss"].as_f64().unwrap(), 0.2, 1e-13);
    assert_near(number(&report, "a", "value"), 0.9, 1e-14);
    assert_near(number(&report, "b", "value"), 1.4, 1e-14);
    let error = (0.1_f64 / 5.0).sqrt();
    assert_near(number(&report, "b", "std_error"), error, 1e-12);
    let upper = parameter(&report, "b")["interval"][1].as_f64().unwrap();
    assert_near(upper, 1.4 + 4.302_652_729_749_46 * error, 1e-9);
}

#[test]
fn the_report_says_which_names_were_columns() {
    let folder = Folder::with(&decay().replacen("x,y", "X,Y", 1));
    assert!(folder.fit(DECAY, "").out.contains("columns Y, X"));
    let report = folder.report(DECAY, "");
    assert_eq!(report["columns"], json!({"response": ["Y"], "predictors": ["X"]}));
}

#[test]
fn standard_input_and_another_locale_give_the_same_report() {
    let expected = Folder::with(&decay()).report(DECAY, "");
    let saved = decay().replace(',', ";").replace('.', ",").replace('\n', "\r\n");
    let folder = Folder::with(&format!("\u{feff}Messung vom 3. März;;\r\n;;\r\n{saved}"));
    assert_eq!(folder.fit_file("-", DECAY, "--json").json(), expected);
}

#[test]
fn the_left_side_is_transformed() {
    let report = Folder::with("0 2\n1 6\n2 18\n3 54\n").report("log(col2) ~ a + b*col1", "");
    assert_near(number(&report, "b", "value"), 3_f64.ln(), 1e-14);
}

#[test]
fn a_fit_with_no_minimum_exits_with_1_and_its_best_point() {
    let folder = Folder::with("x,y\n1,-1\n2,-2\n3,-1\n4,-3\n");
    let run = folder.fit("y ~ exp(b*x)", "--json --output fit.csv");
    assert_eq!(run.status, 1, "{}", run.out);
    assert_eq!(run.json()["converged"], false);
    assert!(number(&run.json(), "b", "value").abs() > 1.0);
    assert!(parameter(&run.json(), "b")["std_error"].is_null());
    assert!(run.err.contains("did not converge"));
    assert!(!folder.path("fit.csv").exists());
}

#[test]
fn the_sample_table_gives_the_values_it_was_simulated_with() {
    let folder = Folder::with(include_str!("../../examples/data/decay.csv"));
    let report = folder.report("counts ~ n0*2^(-time/half_life) + background", "--sigma error");
    for (name, truth) in [("n0", 420.0), ("half_life", 4.3), ("background", 35.0)] {
        assert!(
            (number(&report, name, "value") - truth).abs()
                < 3.0 * number(&report, name, "std_error")
        );
    }
}

#[test]
fn a_constant_that_was_read_as_a_parameter_gets_a_note() {
    let folder = Folder::with(&decay());
    assert!(folder.fit("y ~ a*exp(-PI*x) + c", "").err.contains("the constant is written pi"));
    assert!(folder.fit("y ~ a*e^(-k*x) + c", "").err.contains("write exp(...)"));
}

#[test]
fn a_root_at_infinity_is_no_minimum() {
    let run =
        Folder::with("x,y\n1,0\n2,0\n3,0\n4,0\n").fit("y ~ 1/(x + b^2)", "--start b=1 --local");
    assert_eq!(run.status, 1, "{}", run.out);
}
