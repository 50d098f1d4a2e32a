//! Fits that are listed with their answers in JSON, under `cases/`.

use std::path::Path;

use residua::{Error, Fit, Formula, Input, Loss, Status, Termination};
use serde_json::Value;

/// The cases of a list, each with its file's path from `cases/`.
pub fn load(folder: &str, list: &str) -> Vec<Value> {
    let mut cases: Vec<Value> = serde_json::from_str(&read(&format!("{folder}/{list}"))).unwrap();
    for case in &mut cases {
        case["file"] = format!("{folder}/{}", case["file"].as_str().unwrap()).into();
    }
    cases
}

fn read(name: &str) -> String {
    std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/library/cases").join(name),
    )
    .unwrap()
}

pub fn solve(case: &Value, search: bool) -> Result<Fit, Error> {
    let table = read(case["file"].as_str().unwrap());
    let mut lines = table.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let header = lines.next().unwrap();
    let column = |k: usize| lines.clone().map(|cells| cells[k].parse().unwrap()).collect();
    let columns: Vec<Vec<f64>> = (0..header.len()).map(column).collect();

    let formula = Formula::parse(case["formula"].as_str().unwrap())?;
    let formula = formula.resolve(&header)?;
    let model = formula.model();
    let x = formula.predictor_columns().iter().map(|&k| &columns[k]);
    let mut setup = model.fit(x, &columns[formula.response_columns()[0]]);
    for option in case["args"].as_array().unwrap().chunks(2) {
        let (flag, text) = (option[0].as_str().unwrap(), option[1].as_str().unwrap());
        let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
        setup = match flag {
            "--start" => pairs
                .fold(setup, |setup, (name, value)| setup.start_at(name, value.parse().unwrap())),
            "--bounds" => pairs.fold(setup, |setup, (name, ends)| {
                let (low, high) = ends.split_once(':').unwrap();
                setup.bound(
                    name,
                    low.parse().unwrap_or(f64::NEG_INFINITY)
                        ..=high.parse().unwrap_or(f64::INFINITY),
                )
            }),
            "--sigma" => {
                setup.sigma(&columns[header.iter().position(|&name| name == text).unwrap()])
            }
            "--loss" => setup.loss(if text == "huber" { Loss::Huber } else { Loss::SoftL1 }),
            "--loss-scale" => setup.loss_scale(text.parse().unwrap()),
            _ => panic!("unknown option {flag}"),
        };
    }
    if search { setup.search() } else { setup }.solve()
}

pub fn check(case: &Value, result: Result<Fit, Error>) -> Result<(), String> {
    let expect = &case["expect"];
    let fit = match result {
        Err(Error::NotConverged(best))
            if expect["no_finite_optimum"] == true
                && matches!(
                    best.termination,
                    Termination::Plateau { .. } | Termination::Runaway
                ) =>
        {
            return Ok(());
        }
        Err(error) if is_due(case, &error) => return Ok(()),
        Err(error) => return Err(error.to_string()),
        Ok(fit) if expect.is_null() => return Err(format!("not refused\n{fit}")),
        Ok(fit) => fit,
    };
    let tolerance = expect["tolerance"].as_f64().unwrap_or(1e-6);
    let near = |got: f64, want: &Value, relative: f64, absolute: f64| {
        want.as_f64().is_none_or(|want| (got - want).abs() <= (relative * want.abs()).max(absolute))
    };
    let mut is_right = near(fit.rss(), &expect["rss"], tolerance, 0.0);
    is_right &= expect["rss_below"].as_f64().is_none_or(|most| fit.rss() <= most);
    for (j, name) in fit.names().iter().enumerate() {
        let (value, error) = (&expect["params"][name], &expect["std_errors"][name]);
        let slack = if *value == 0.0 { 1e-9 } else { 1e-5 * error.as_f64().unwrap_or(0.0) };
        let is_listed = |list: &str| {
            expect[list].as_array().is_some_and(|names| names.iter().any(|other| other == name))
        };
        is_right &= near(fit.params()[j], value, tolerance, slack)
            && near(fit.std_errors()[j].unwrap_or(f64::NAN), error, 10.0 * tolerance, 0.0)
            && (expect["any_status"] == true
                || is_listed("undetermined") == (fit.statuses()[j] == Status::Undetermined))
            && is_listed("at_bound") == (fit.statuses()[j] == Status::AtBound);
    }
    if is_right { Ok(()) } else { Err(format!("{fit}\nwanted {expect}")) }
}

/// Whether an error is the refusal that a case allows.
fn is_due(case: &Value, error: &Error) -> bool {
    match (case["name"].as_str().unwrap(), error) {
        (
            "divide_by_zero_start" | "negative_power_x_zero",
            Error::NotFiniteAtStart { row: 0, .. },
        )
        | ("fewer_points_bounded", Error::TooFewRows { rows: 2, parameters: 3 })
        | ("sigma_zero" | "sigma_nan", Error::InvalidValue { input: Input::Sigma, row: 6, .. })
        | ("y_nan", Error::InvalidValue { input: Input::Response, row: 6, .. }) => true,
        ("start_outside_bounds", Error::InvalidParameter { name, .. }) => name == "b",
        _ => false,
    }
}
