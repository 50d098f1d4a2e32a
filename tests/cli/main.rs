//! The `residua` program, run as its users run it.
#![cfg(feature = "cli")]

mod files;
mod groups;
mod options;
mod refusals;
mod report;

use std::fmt::Write as _;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const DECAY: &str = "y ~ a*exp(-k*x) + c";

/// A table `x,y,s` of `3*exp(-0.5*x) + 1` with a little noise.
fn decay() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = "x,y,s\n".to_owned();
    for row in 0..30 {
        let (x, sigma) = (f64::from(row) / 3.0, 0.01 * f64::from(1 + row % 3));
        let y = 3.0 * (-0.5 * x).exp() + 1.0 + sigma * (2.0 * random.f64() - 1.0);
        writeln!(text, "{x},{y},{sigma}").unwrap();
    }
    text
}

/// A folder that holds `data.csv`, and in which the program runs.
struct Folder(TempDir);

struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Folder {
    fn with(table: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.path("data.csv"), table).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs `residua fit FILE FORMULA OPTIONS`, with `data.csv` as standard input.
    fn fit_file(&self, file: &str, formula: &str, options: &str) -> Run {
        let output = Command::new(env!("CARGO_BIN_EXE_residua"))
            .args(["fit", file, formula])
            .args(options.split_whitespace())
            .current_dir(self.0.path())
            .stdin(Stdio::from(fs::File::open(self.path("data.csv")).unwrap()))
            .output()
            .unwrap();
        Run {
            status: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    fn fit(&self, formula: &str, options: &str) -> Run {
        self.fit_file("data.csv", formula, options)
    }

    /// The JSON report of a fit that must converge.
    #[track_caller]
    fn report(&self, formula: &str, options: &str) -> Value {
        let run = self.fit(formula, &format!("{options} --json"));
        assert_eq!(run.status, 0, "{}", run.err);
        run.json()
    }
}

impl Run {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, cause: &str) {
        assert_eq!((self.status, &*self.out), (2, ""), "{}", self.err);
        assert!(self.err.contains(cause), "no {cause:?} in: {}", self.err);
    }
}

fn parameter<'a>(report: &'a Value, name: &str) -> &'a Value {
    let parameters = report["parameters"].as_array().unwrap();
    parameters.iter().find(|parameter| parameter["name"] == name).unwrap()
}

fn number(report: &Value, name: &str, field: &str) -> f64 {
    parameter(report, name)[field].as_f64().unwrap()
}

#[track_caller]
fn assert_near(got: f64, expected: f64, tolerance: f64) {
    assert!((got - expected).abs() <= tolerance * expected.abs(), "{got} is not {expected}");
}
