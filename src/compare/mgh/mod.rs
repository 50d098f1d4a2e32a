//! The 35 problems of J. J. Moré, B. S. Garbow and K. E. Hillstrom, "Testing Unconstrained
//! Optimization Software", ACM Transactions on Mathematical Software 7(1), 1981.

mod formulas;

use num_dual::DualNum;

use super::{Answer, TestProblem};
use crate::Residuals;

/// The problems, in the paper's order.
#[derive(Clone, Copy, Debug)]
enum Mgh {
    Rosenbrock,
    FreudensteinRoth,
    PowellBadlyScaled,
    BrownBadlyScaled,
    Beale,
    JennrichSampson,
    HelicalValley,
    Bard,
    Gaussian,
    Meyer,
    Gulf,
    Box3d,
    PowellSingular,
    Wood,
    KowalikOsborne,
    BrownDennis,
    Osborne1,
    BiggsExp6,
    Osborne2,
    Watson,
    ExtendedRosenbrock,
    ExtendedPowellSingular,
    Penalty1,
    Penalty2,
    VariablyDimensioned,
    Trigonometric,
    BrownAlmostLinear,
    DiscreteBoundaryValue,
    DiscreteIntegralEquation,
    BroydenTridiagonal,
    BroydenBanded,
    LinearFullRank,
    LinearRank1,
    LinearRank1Zeros,
    Chebyquad,
}

/// Each problem with its least S and its standard start, whose length sets the size where the
/// paper leaves it free. The paper gives S to 6 digits; the rest are from scipy's `least_squares`.
#[rustfmt::skip]
fn table() -> [(Mgh, f64, Vec<f64>); 35] {
    use Mgh::*;
    let grid = |count: u32, steps: u32| (1..=count).map(move |j| f64::from(j) / f64::from(steps));
    let parabola = || grid(10, 11).map(|t| t * (t - 1.0)).collect();
    [
        (Rosenbrock, 0.0, vec![-1.2, 1.0]),
        (FreudensteinRoth, 0.0, vec![0.5, -2.0]),
        (PowellBadlyScaled, 0.0, vec![0.0, 1.0]),
        (BrownBadlyScaled, 0.0, vec![1.0, 1.0]),
        (Beale, 0.0, vec![1.0, 1.0]),
        (JennrichSampson, 124.362182356, vec![0.3, 0.4]),
        (HelicalValley, 0.0, vec![-1.0, 0.0, 0.0]),
        (Bard, 0.00821487730658, vec![1.0, 1.0, 1.0]),
        (Gaussian, 1.12793276962e-8, vec![0.4, 1.0, 0.0]),
        (Meyer, 87.9458551707, vec![0.02, 4000.0, 250.0]),
        (Gulf, 0.0, vec![5.0, 2.5, 0.15]),
        (Box3d, 0.0, vec![0.0, 10.0, 20.0]),
        (PowellSingular, 0.0, vec![3.0, -1.0, 0.0, 1.0]),
        (Wood, 0.0, vec![-3.0, -1.0, -3.0, -1.0]),
        (KowalikOsborne, 0.000307505603849, vec![0.25, 0.39, 0.415, 0.39]),
        (BrownDennis, 85822.2016264, vec![25.0, 5.0, -5.0, -1.0]),
        (Osborne1, 5.46489469748e-5, vec![0.5, 1.5, -1.0, 0.01, 0.02]),
        (BiggsExp6, 0.0, vec![1.0, 2.0, 1.0, 1.0, 1.0, 1.0]),
        (Osborne2, 0.0401377362935, vec![1.3, 0.65, 0.65, 0.7, 0.6, 3.0, 5.0, 7.0, 2.0, 4.5, 5.5]),
        (Watson, 0.00228767005355, vec![0.0; 6]),
        (ExtendedRosenbrock, 0.0, [-1.2, 1.0].repeat(5)),
        (ExtendedPowellSingular, 0.0, [3.0, -1.0, 0.0, 1.0].repeat(3)),
        (Penalty1, 2.2499775009e-5, vec![1.0, 2.0, 3.0, 4.0]),
        (Penalty2, 9.37629300736e-6, vec![0.5; 4]),
        (VariablyDimensioned, 0.0, grid(10, 10).map(|t| 1.0 - t).collect()),
        (Trigonometric, 0.0, vec![0.1; 10]),
        (BrownAlmostLinear, 0.0, vec![0.5; 10]),
        (DiscreteBoundaryValue, 0.0, parabola()),
        (DiscreteIntegralEquation, 0.0, parabola()),
        (BroydenTridiagonal, 0.0, vec![-1.0; 10]),
        (BroydenBanded, 0.0, vec![-1.0; 10]),
        (LinearFullRank, 5.0, vec![1.0; 5]),
        (LinearRank1, 15.0 / 7.0, vec![1.0; 5]),
        (LinearRank1Zeros, 62.0 / 17.0, vec![1.0; 5]),
        (Chebyquad, 0.00351687372568, grid(8, 9).collect()),
    ]
}

/// The suite `mgh`: the 35 problems of Moré, Garbow and Hillstrom (1981).
///
/// The starts numbered 1, 10 and 100 are those multiples of the standard start. Watson's standard
/// start is zero, so its other two have every parameter at 10 and at 100.
pub fn mgh() -> Vec<TestProblem> {
    let build = |(problem, rss, standard): (Mgh, f64, Vec<f64>)| {
        let residuals = Instance { problem, parameter_count: standard.len() };
        let test =
            TestProblem::new(format!("{problem:?}"), residuals, Answer::Rss(rss)).in_suite("mgh");
        [1, 10, 100].into_iter().fold(test, |test, factor: u32| {
            let scale = |x: &f64| match problem {
                Mgh::Watson if factor > 1 => f64::from(factor),
                _ => x * f64::from(factor),
            };
            test.numbered_start(factor, standard.iter().map(scale).collect())
        })
    };
    table().into_iter().map(build).collect()
}

/// A problem at one size.
struct Instance {
    problem: Mgh,
    parameter_count: usize,
}

impl Residuals for Instance {
    fn parameter_count(&self) -> usize {
        self.parameter_count
    }

    fn residuals<D: DualNum<Primitive = f64> + Copy>(&self, params: &[D], out: &mut Vec<D>) {
        formulas::residuals(self.problem, params, out);
    }
}
