//! Bad input exits with 2, prints no report, and names the cause.

use crate::{DECAY, Folder, decay};

#[test]
fn bad_options_are_refused() {
    let folder = Folder::with(&decay());
    for (options, cause) in [
        ("--start x=1", "--start: `x` is a column"),
        ("--fix y=1", "--fix: `y` is a column"),
        ("--bounds s=0:", "--bounds: `s` is a column"),
        ("--start q=1", "the parameters are a, k, c"),
        ("--start k=1,k=2", "`k` twice"),
        ("--start k=0,5", "decimal point"),
        ("--start k=nan", "not a number"),
        ("--start k=5 --bounds k=0:2", "5"),
        ("--fix k=5 --bounds k=0:2", "outside"),
        ("--bounds k=2:1", "parameter k"),
        ("--bounds k=1", "LOW:HIGH"),
        ("--sigma sd", "no column `sd`"),
        ("--sigma s --weights s", "cannot be used with"),
        ("--absolute-sigma", "--sigma"),
        ("--profile --loss huber", "cannot be used with"),
        ("--profile --x-sigma s", "cannot be used with"),
        ("--loss-scale 1", "--loss"),
        ("--loss huber --loss-scale -1", "positive"),
        ("--plot fit.png", ".svg"),
        ("--plot -", "name a file"),
        ("--output -", "name a file"),
        ("--output book.XLSX", ".csv"),
    ] {
        folder.fit(DECAY, options).assert_refused(cause);
    }
    folder.fit_file("absent.csv", DECAY, "").assert_refused("absent.csv");
    folder.fit_file(DECAY, "data.csv", "").assert_refused("the file comes first");
}

#[test]
fn a_bad_row_is_named_by_its_line_in_the_file() {
    let folder = Folder::with("# run 4\nx,y,s\n1,2,1\n\n2,NaN,1\n# pause\n0,-3,0\n4,5,-1\n5,6,1\n");
    for (formula, options, cause) in [
        ("y ~ a*x", "", "line 5, column `y`"),
        ("y ~ a*x", "--skip-missing --sigma s", "line 7, column `s`"),
        ("y ~ a*x", "--skip-missing --weights s", "line 8, column `s`"),
        ("y ~ a*x", "--skip-missing --x-sigma s", "line 8, column `s`"),
        ("y ~ a*x + b*s", "--x-sigma s", "one predictor"),
        ("log(y) ~ a*x", "--skip-missing", "line 7: `log(y)`"),
        ("y ~ a*x^b", "--skip-missing --start a=1,b=-1", "line 7"),
        ("y ~ a*log(x)", "--skip-missing", "line 7"),
    ] {
        folder.fit(formula, options).assert_refused(cause);
    }
}

#[test]
fn a_mistake_in_the_formula_gets_a_caret() {
    let folder = Folder::with("time,signal\n1,2\n2,3\n3,5\n");
    folder.fit("signal ~ a*tiem", "").assert_refused("did you mean `time`?");
    folder.fit("signal ~ a*(time", "").assert_refused("  signal ~ a*(time\n             ^");
}

#[test]
fn an_undetermined_parameter_that_is_a_column_but_for_case_is_refused() {
    let folder = Folder::with("x,Z,y\n1,4,2\n2,1,3\n3,5,5\n4,2,5\n5,7,8\n");
    folder.fit("y ~ a*x + b*z", "").assert_refused("column `Z`");
    assert_eq!(folder.fit("y ~ a*x + z", "").status, 0);
}

#[test]
fn a_response_that_fits_itself_is_refused_but_an_implicit_model_is_not() {
    // N = 2t + N/2.
    let folder = Folder::with("t,N\n1,4\n2,8\n3,12\n5,20\n");
    for formula in ["N ~ a*N", "N ~ N*exp(-k*t)", "N ~ N*t/(K + t)"] {
        folder.fit(formula, "").assert_refused("merely fits itself");
    }
    let run = folder.fit("N ~ a*t + N/2", "");
    assert!(run.status == 0 && run.err.contains("`N` is on both sides"), "{}", run.err);
}

#[test]
fn a_header_in_a_legacy_code_page_is_named_as_the_cause() {
    let folder = Folder::with("");
    std::fs::write(folder.path("data.csv"), b"\xb5m,y\n1,2\n2,4\n").unwrap();
    folder.fit("y ~ a*µm", "").assert_refused("not UTF-8");
}
