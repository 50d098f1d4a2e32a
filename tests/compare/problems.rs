//! The built-in problems are the published ones.

use residua::compare::{self, Objective, nist};

/// Parameters, residuals and S at the standard start, from an independent implementation.
#[rustfmt::skip]
const MGH: [(usize, usize, f64); 35] = [
    (2, 2, 24.2), (2, 2, 400.5), (2, 2, 1.13526171734838),
    (2, 3, 999998000003.0), (2, 3, 14.203125), (2, 10, 4171.30616196049),
    (3, 3, 2500.0), (3, 15, 41.681695861678), (3, 15, 3.88810699116688e-6),
    (3, 16, 1693607809.43615), (3, 99, 12.1107058255695), (3, 10, 1031.1538106094),
    (4, 4, 215.0), (4, 6, 19192.0), (4, 11, 0.00531317227210854),
    (4, 20, 7926693.33699743), (5, 33, 0.87902629354464), (6, 13, 0.77907007565597),
    (11, 65, 2.09341951421206), (6, 31, 30.0), (10, 10, 121.0),
    (12, 12, 645.0), (4, 5, 885.06264), (4, 8, 2.34000880546302),
    (10, 12, 2198551.1625), (10, 10, 0.00707575946622284), (10, 10, 273.248047828674),
    (10, 10, 0.00078851910126482), (10, 10, 0.0634168415794527), (10, 10, 21.0),
    (10, 10, 360.0), (5, 10, 25.0), (5, 10, 84985.0),
    (5, 10, 15886.0), (8, 8, 0.0386176982859303),
];

#[test]
fn the_suites_have_all_their_runs() {
    let runs = |suite| {
        let problems = compare::problems().into_iter().filter(|p| p.suite() == suite);
        problems.map(|problem| problem.starts().len()).sum::<usize>()
    };
    assert_eq!(["nist", "nist-linear", "mgh"].map(runs), [54, 11, 105]);
}

#[test]
fn mgh_problems_have_the_reference_sizes_and_values() {
    for (problem, (parameters, rows, rss)) in compare::mgh().iter().zip(MGH) {
        let (_, start) = problem.starts().next().unwrap();
        assert_eq!(problem.jacobian(start).shape(), (rows, parameters), "{}", problem.name());
        assert!((problem.rss(start) / rss - 1.0).abs() < 1e-12, "{}", problem.name());
    }
}

#[test]
fn far_starts_are_multiples_of_the_standard_one() {
    let starts = |name| crate::problem(name).starts().map(|(k, x)| (k, x[1])).collect::<Vec<_>>();
    assert_eq!(starts("FreudensteinRoth"), [(1, -2.0), (10, -20.0), (100, -200.0)]);
    assert_eq!(starts("Watson"), [(1, 0.0), (10, 10.0), (100, 100.0)]);
}

/// The harness takes any lower S for solved, so a minimum entered too high would go unnoticed.
#[test]
fn a_peer_reaches_every_listed_minimum_and_none_lower() {
    let report = crate::untimed(compare::mgh(), [crate::solver("basin-lm-qr-tight")]);
    for runs in report.runs().chunks(3) {
        let lowest = runs.iter().filter_map(|run| run.rss).fold(f64::INFINITY, f64::min);
        let least = runs[0].least_rss;
        assert!(lowest >= least * (1.0 - 1e-10), "{}", runs[0].problem);
        // From all three starts these two lead to the local minima that the literature reports.
        let expected = match runs[0].problem.as_str() {
            "FreudensteinRoth" => 48.9842536792,
            "Trigonometric" => 2.795056122e-5,
            _ => least,
        };
        assert!(lowest <= expected * (1.0 + 1e-9) + 1e-20, "{}", runs[0].problem);
    }
}

#[test]
fn certified_parameters_give_the_certified_sum_of_squares() {
    let problems = [nist::nonlinear(), nist::linear()].concat();
    for (problem, set) in problems.iter().zip(nist::NONLINEAR.iter().chain(&nist::LINEAR)) {
        // Parameters rounded to 11 digits leave residuals of about 1e-11 in an exact fit.
        let error = (problem.least_rss() - set.rss).abs();
        assert!(error < 1e-8 * set.rss + 1e-20, "{}: {error}", set.name);
    }
}

#[test]
fn jacobians_agree_with_central_differences() {
    for problem in compare::problems() {
        let (_, start) = problem.starts().next().unwrap();
        // Off the start, where many terms vanish.
        let shift =
            |(j, &b): (usize, &f64)| if b == 0.0 { 0.1 } else { b * (1.0 + 0.01 * j as f64) };
        let point: Vec<f64> = start.iter().enumerate().map(shift).collect();
        let (jacobian, norm) = (problem.jacobian(&point), problem.rss(&point).sqrt());
        for (j, column) in jacobian.column_iter().enumerate() {
            let step = 1e-6 * point[j].abs();
            let moved = |by: f64| {
                let mut point = point.clone();
                point[j] += by;
                residua::nalgebra::DVector::from_vec(problem.residuals(&point))
            };
            let error = ((moved(step) - moved(-step)) / (2.0 * step) - column).norm();
            assert!(
                error <= 1e-6 * column.norm() + 1e-13 * (1.0 + norm) / step,
                "{} {j}",
                problem.name()
            );
        }
    }
}
