//! Each option reaches the fit.

use crate::{DECAY, Folder, assert_near, decay, number, parameter};

/// With `x` = 1, `y ~ m*x` estimates a mean, which has closed forms.
const MEAN: &str = "y ~ m*x";
const WEIGHTED: &str = "x,y,Sigma,w\n1,1,1,1\n1,2,0.5,4\n1,5,0.5,4\n";

#[test]
fn sigma_and_weights_give_the_weighted_mean() {
    let folder = Folder::with(WEIGHTED);
    for options in ["--sigma Sigma", "--sigma sigma", "--weights w"] {
        let relative = folder.report(MEAN, options);
        assert_near(number(&relative, "m", "value"), 29.0 / 9.0, 1e-14);
        let scale = (relative["rss"].as_f64().unwrap() / 2.0).sqrt();
        assert_near(number(&relative, "m", "std_error"), scale / 3.0, 1e-13);
        let absolute = folder.report(MEAN, &format!("{options} --absolute-sigma"));
        assert_near(number(&absolute, "m", "std_error"), 1.0 / 3.0, 1e-13);
    }
}

#[test]
fn equal_errors_in_x_and_y_give_the_principal_axis() {
    // Sxx = 5, Syy = 10 and Sxy = 7.
    let folder = Folder::with("x,y,s\n0,1,1\n1,2,1\n2,4,1\n3,5,1\n");
    let report = folder.report("y ~ a + b*x", "--sigma s --x-sigma s --plot fit.svg");
    assert_near(number(&report, "b", "value"), (5.0 + 221_f64.sqrt()) / 14.0, 1e-7);
}

#[test]
fn a_loss_resists_an_outlier() {
    let folder = Folder::with("x,y\n1,0.9\n1,1\n1,1.1\n1,1.05\n1,0.95\n1,100\n");
    // The outlier pulls with the force C = 1, which the other five share.
    assert_near(
        number(&folder.report(MEAN, "--loss huber --loss-scale 1"), "m", "value"),
        1.2,
        1e-8,
    );
    for loss in ["huber", "soft-l1", "cauchy", "arctan", "tukey"] {
        assert_near(
            number(&folder.report(MEAN, &format!("--loss {loss}")), "m", "value"),
            1.0,
            0.1,
        );
    }
}

#[test]
fn bounds_and_fixed_values_hold() {
    let folder = Folder::with(&decay());
    let reports = ["--bounds c=1.2:,k=:9", "--bounds c=1.2:1.2", "--fix c=1.2"]
        .map(|options| folder.report(DECAY, options));
    assert_eq!(parameter(&reports[0], "c")["at_bound"], true);
    let without = folder.report("y ~ a*exp(-k*x) + 1.2", "");
    for report in &reports {
        assert_eq!(number(report, "c", "value"), 1.2);
        assert!(parameter(report, "c")["std_error"].is_null());
        assert_near(number(report, "k", "value"), number(&without, "k", "value"), 1e-7);
    }
}

#[test]
fn all_methods_reach_the_same_minimum() {
    let folder = Folder::with(&decay());
    let expected = number(&folder.report(DECAY, ""), "k", "value");
    for method in ["lm", "gauss-newton", "dogleg"] {
        let report =
            folder.report(DECAY, &format!("--method {method} --start a=1 --start k=1,c=0 --local"));
        assert_near(number(&report, "k", "value"), expected, 1e-7);
    }
}

#[test]
fn the_search_leaves_a_poor_minimum_unless_forbidden() {
    let rows = (0..60).map(|k| f64::from(k) / 6.0).map(|x| format!("{x},{:.2}\n", (3.0 * x).sin()));
    let folder = Folder::with(&("x,y\n".to_owned() + &String::from_iter(rows)));
    let frequency = |options| number(&folder.report("y ~ sin(w*x)", options), "w", "value");
    assert_near(frequency("--start w=1"), 3.0, 1e-3);
    assert!(frequency("--start w=1 --local") < 2.0);
}

#[test]
fn a_linear_profile_is_the_t_interval() {
    let folder = Folder::with(&decay());
    let report = folder.report("y ~ a*exp(-x/2) + c", "--profile");
    for end in 0..2 {
        let [profile, plain] = ["profile_interval", "interval"]
            .map(|field| parameter(&report, "a")[field][end].as_f64().unwrap());
        assert_near(profile, plain, 1e-6);
    }
    assert!(folder.fit(DECAY, "--profile").out.to_lowercase().contains("profile"));
}

#[test]
fn missing_values_are_left_out_on_request_and_counted() {
    let folder = Folder::with(&(decay() + "11,,1\nNaN,1,1\n"));
    let run = folder.fit(DECAY, "--skip-missing --json");
    assert_eq!(run.json()["parameters"], Folder::with(&decay()).report(DECAY, "")["parameters"]);
    assert_eq!(run.json()["rows_skipped"], 2);
    assert!(run.err.contains("left out 2 rows with a missing value, the first on line 32"));
}
