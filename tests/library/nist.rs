//! NIST's certified values.

use residua::num_dual::DualNum;
use residua::{Error, Fit, Linear, Method, Model, Problem, Residuals, Termination};

use crate::data::{Dataset, LINEAR, NONLINEAR};
use crate::support::{digits, errors};

fn model(set: &Dataset) -> Model {
    Model::dynamic(set.predictors.len(), set.certified.len(), |x, b| set.curve.curve(x, b))
}

impl Residuals for Dataset {
    fn parameter_count(&self) -> usize {
        self.certified.len()
    }

    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, b: &[D], out: &mut Vec<D>) {
        out.extend(self.observed().into_iter().enumerate().map(|(i, y)| {
            let x: Vec<D> = self.predictors.iter().map(|x| x[i].into()).collect();
            self.curve.curve(&x, b) - y
        }));
    }
}

/// The starts from which `solve` misses 8 digits in the estimates or 5 in their errors.
fn misses(solve: impl Fn(&Dataset, &[f64]) -> Result<Fit, Error>) -> Vec<String> {
    let mut misses = Vec::new();
    for set in &NONLINEAR {
        for (k, start) in (1..).zip(set.starts) {
            let fit = match solve(set, start) {
                Ok(fit) => fit,
                Err(error) => {
                    misses.push(format!("{} {k}: {error}", set.name));
                    continue;
                }
            };
            let (in_params, in_errors) =
                (digits(fit.params(), set.certified), digits(&errors(&fit), set.std_errors));

            // Lanczos1's S is rounding error, and so are its standard errors.
            if in_params < 8.0 || (in_errors < 5.0 && set.name != "Lanczos1") {
                misses.push(format!("{} {k}: {in_params:.1} and {in_errors:.1} digits", set.name));
            }
        }
    }
    misses
}

#[test]
fn a_model_reaches_the_certified_values_from_all_54_starts() {
    let by_default = misses(|set, start| {
        model(set).fit(set.predictors.iter(), &set.observed()).start(start).solve()
    });
    assert_eq!(by_default, [""; 0]);
}

#[test]
fn it_needs_no_search_for_that() {
    let local = misses(|set, start| {
        model(set).fit(set.predictors.iter(), &set.observed()).start(start).local().solve()
    });
    assert_eq!(local, [""; 0]);
}

#[test]
fn a_problem_reaches_them_too() {
    assert_eq!(misses(|set, start| Problem::generic(set).start(start).solve()), [""; 0]);
}

#[test]
fn every_method_reaches_them_from_nearby() {
    for method in [Method::GaussNewton, Method::PureGaussNewton, Method::Dogleg] {
        let missed = misses(|set, start| {
            let near: Vec<f64> = start
                .iter()
                .zip(set.certified)
                .map(|(far, b)| b + 1e-4 * (far - b).clamp(-b.abs(), b.abs()))
                .collect();
            model(set)
                .fit(set.predictors.iter(), &set.observed())
                .start(near)
                .method(method)
                .local()
                .solve()
        });
        assert_eq!(missed, [""; 0], "{method:?}");
    }
}

#[test]
fn the_textbooks_step_fails_from_afar_but_claims_no_plateau() {
    for set in &NONLINEAR {
        let fit =
            Problem::generic(set).start(set.starts[0]).method(Method::PureGaussNewton).solve();
        match fit.map_err(|error| error.best().unwrap().termination) {
            Ok(fit) => assert_eq!(fit.rank(), set.certified.len(), "{}\n{fit}", set.name),
            // The step diverges: it leaves the domain, lands on a plateau, or never settles.
            Err(
                Termination::Diverged
                | Termination::Plateau { .. }
                | Termination::Runaway
                | Termination::Stalled
                | Termination::Imprecise
                | Termination::IterationLimit,
            ) => {}
            Err(other) => panic!("{}: {other}", set.name),
        }
    }
}

#[test]
fn finite_differences_reach_six_digits() {
    for set in &NONLINEAR {
        let values = |b: &[f64]| {
            let mut residuals = Vec::new();
            set.residuals(b, &mut residuals);
            residuals
        };
        let fit = Problem::finite_differences(set.certified.len(), values)
            .start(set.starts[1])
            .solve()
            .expect(set.name);
        assert!(digits(fit.params(), set.certified) > 6.0, "{}\n{fit}", set.name);
    }
}

#[test]
fn the_search_finds_every_certified_minimum_with_no_start() {
    let is_found = |set: &&Dataset| {
        let fit = model(set).fit(set.predictors.iter(), &set.observed()).solve();

        fit.is_ok_and(|fit| fit.rss() < set.rss * (1.0 + 1e-6) + 1e-22)
    };
    let missed: Vec<&str> =
        NONLINEAR.iter().filter(|set| !is_found(set)).map(|set| set.name).collect();
    assert_eq!(missed, [""; 0]);
}

/// Half a digit under the exact solution of the data once they are rounded to `f64`.
fn attainable_digits(set: &Dataset) -> f64 {
    match set.name {
        "Norris" => 13.5,
        "Pontius" => 13.0,
        "Filip" => 7.0,
        "Wampler2" => 12.7,
        _ => 14.0,
    }
}

#[test]
fn linear_problems_take_one_step_to_the_exact_solution() {
    for set in &LINEAR {
        let (model, count) = (model(set), set.certified.len());
        let curve = model.fit(set.predictors.iter(), set.response);
        let design = -curve.jacobian(&vec![0.0; count]).unwrap();
        let as_model = curve.solve().unwrap();
        let from_afar = curve.start(vec![1e6; count]).solve().unwrap();
        let weighted = Linear::new(&design, set.response)
            .weights(&vec![3.0; set.response.len()])
            .solve()
            .unwrap();
        for fit in
            [as_model, from_afar, weighted, Linear::new(&design, set.response).solve().unwrap()]
        {
            let reached = digits(fit.params(), set.certified);
            assert!(reached >= attainable_digits(set), "{}: {reached}", set.name);
            assert_eq!((fit.iterations(), fit.rank()), (1, count), "{}", set.name);
            assert!(
                set.rss == 0.0 || digits(&errors(&fit), set.std_errors) > 6.0,
                "{}\n{fit}",
                set.name
            );
        }
    }
}

#[test]
fn a_linear_problem_takes_one_iteration_with_any_method() {
    for set in &LINEAR {
        for method in [
            Method::LevenbergMarquardt,
            Method::GaussNewton,
            Method::PureGaussNewton,
            Method::Dogleg,
        ] {
            for start in [0.0, 1.0, -1e6] {
                let fit = Problem::generic(set)
                    .start(vec![start; set.certified.len()])
                    .method(method)
                    .solve();
                let fit =
                    fit.unwrap_or_else(|error| panic!("{} {method:?} {start}: {error}", set.name));
                let is_solution = set.certified.iter().all(|&b| b == start);
                assert!(
                    fit.iterations() == 1 || is_solution,
                    "{} {method:?} {start}\n{fit}",
                    set.name
                );
                // A function's own rounding cannot be refined away.
                let least = if matches!(set.name, "Filip" | "Wampler5") { 5.0 } else { 7.5 };
                assert!(
                    digits(fit.params(), set.certified) > least,
                    "{} {method:?} {start}\n{fit}",
                    set.name
                );
            }
        }
    }
}
