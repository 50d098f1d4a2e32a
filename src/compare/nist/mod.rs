//! NIST's Statistical Reference Datasets as test problems.

mod curves;
mod data;

use num_dual::DualNum;

pub use curves::Curve;
pub use data::{Dataset, LINEAR, NONLINEAR};

use super::ours::CurveFit;
use super::{Answer, TestProblem};
use crate::Residuals;

/// Longley has the most predictors.
const MOST_PREDICTORS: usize = 6;

/// The suite `nist`: NIST's 27 nonlinear regressions, each with its two starts.
pub fn nonlinear() -> Vec<TestProblem> {
    let build = |set: &'static Dataset| {
        (set.starts.iter()).fold(problem(set, "nist", 11.0), |test, &start| test.start(start))
    };
    NONLINEAR.iter().map(build).collect()
}

/// The suite `nist-linear`: NIST's 11 linear regressions. NIST gives no starts; these are zero.
pub fn linear() -> Vec<TestProblem> {
    let build = |set| problem(set, "nist-linear", 15.0).start(vec![0.0; set.certified.len()]);
    LINEAR.iter().map(build).collect()
}

fn problem(set: &'static Dataset, suite: &str, certified_digits: f64) -> TestProblem {
    let regression = Regression { set, observed: set.observed() };
    TestProblem::new(set.name, regression, Answer::Params(set.certified.to_vec()))
        .in_suite(suite)
        .known_to(certified_digits)
        .through_model(CurveFit::new(set))
}

struct Regression {
    set: &'static Dataset,
    observed: Vec<f64>,
}

impl Residuals for Regression {
    fn parameter_count(&self) -> usize {
        self.set.certified.len()
    }

    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, params: &[D], out: &mut Vec<D>) {
        residuals(self.set, &self.observed, params, out);
    }
}

/// Appends the curve minus `observed`, row by row, to `out`.
pub(super) fn residuals<D>(set: &Dataset, observed: &[f64], params: &[D], out: &mut Vec<D>)
where
    D: DualNum<Primitive = f64> + Copy,
{
    let x = &mut [D::from(0.0); MOST_PREDICTORS][..set.predictors.len()];
    out.extend(observed.iter().enumerate().map(|(row, &y)| {
        for (x, column) in x.iter_mut().zip(set.predictors) {
            *x = D::from(column[row]);
        }
        set.curve.curve(x, params) - y
    }));
}
