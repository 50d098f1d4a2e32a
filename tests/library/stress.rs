//! Random fits, in both directions: no false success on wild problems, and hardly any error on
//! sound ones. Set `RESIDUA_FITS` to run more than the default.

use crate::surveys::{sound, wild};

fn count() -> u64 {
    std::env::var("RESIDUA_FITS").map_or(2000, |count| count.parse().unwrap())
}

/// Cases of kinds that a short run seldom meets: rounding that looks like a kink, a wild frequency,
/// the edge of a logarithm's domain, huge terms that cancel, and derivatives that underflow.
const RARE: [u64; 22] = [
    11674, 23051, 31311, 98080, 42940, 55883, 57507, 2145, 2350, 3867, 54311, 71370, 1528, 15710,
    80055, 7964, 32956, 92870, 97572, 13861, 92632, 90857,
];

#[test]
fn hard_robust_fits_are_not_given_up() {
    for case in [2469, 3037].map(wild::Case::new) {
        case.verify(&case.solve().unwrap()).unwrap();
    }
}

#[test]
fn no_panic_and_no_false_success() {
    let (count, mut faults, mut converged) = (count(), Vec::new(), 0);
    for seed in (0..count).chain(RARE) {
        let case = wild::Case::new(seed);
        if let Ok(fit) = case.solve() {
            converged += 1;
            let report = fit.to_string();
            if let Err(fault) = case.verify(&fit) {
                faults.push(format!("seed {seed}: {fault}; {}\n{report}", case.name()));
            }
        }
    }
    println!("{converged} of {count} converged, {} falsely", faults.len());
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert!(converged * 3 > count * 2, "only {converged} of {count} converged");
}

#[test]
fn sound_problems_are_solved() {
    let mut errors = Vec::new();
    for seed in 0..count() {
        let case = sound::Case::new(seed);
        match case.solve() {
            Ok(fit) => assert_eq!(case.verify(&fit), Ok(()), "seed {seed}: {}\n{fit}", case.name()),
            Err(error) => errors.push(format!("seed {seed}: {}: {error}", case.name())),
        }
    }
    assert!((errors.len() as u64) * 2000 < count(), "{}", errors.join("\n"));
}

#[cfg(feature = "sparse")]
#[test]
fn graphs_are_judged_as_curves_are() {
    for seed in (0..count()).chain(RARE) {
        let (wild, sound) = (wild::Case::new(seed), sound::Case::new(seed));
        if let Some(Ok(fit)) = wild.solve_as_graph() {
            assert_eq!(wild.verify(&fit), Ok(()), "seed {seed}: {}\n{fit}", wild.name());
        }
        if let Some(fit) = sound.solve_as_graph() {
            let fit = fit.unwrap_or_else(|error| panic!("seed {seed}: {}: {error}", sound.name()));
            assert_eq!(sound.verify(&fit), Ok(()), "seed {seed}: {}\n{fit}", sound.name());
        }
    }
}
