//! Which names are read as columns.

use residua::Formula;

#[track_caller]
fn assert_read(
    text: &str,
    columns: &[&str],
    response: usize,
    predictors: &[usize],
    parameters: &str,
) {
    let formula = Formula::parse(text).unwrap();
    let resolved = formula.resolve(columns).unwrap();
    assert_eq!(resolved.response_columns(), [response]);
    assert_eq!(resolved.predictor_columns(), predictors);
    assert_eq!(resolved.parameters().join(" "), parameters);
}

#[test]
fn exact_case_comes_first() {
    assert_read("y ~ a*x + T*t", &["t", "A", "y", "x"], 2, &[3, 0], "a T");
    assert_read("y ~ a*X", &["x", "X", "Y", "y"], 3, &[1], "a");
}

#[test]
fn a_side_that_finds_no_column_matches_in_any_case() {
    assert_read("y ~ a*x", &["X", "Y"], 1, &[0], "a");
    assert_read("y ~ a*x", &["x", "Y", "A"], 1, &[0], "a");
    assert_read("v ~ V*s/(K + s)", &["S", "v"], 1, &[0], "V K");
}

#[test]
fn any_name_can_be_a_column() {
    assert_read("`flow (l/s)` ~ τ*Sepal.Length", &["Sepal.Length", "flow (l/s)"], 1, &[0], "τ");
    assert_read("abs ~ max*abs(pi)", &["pi", "abs"], 1, &[0], "max");
}
