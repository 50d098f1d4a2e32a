//! Three decays with one rate: a fit of several data sets with a parameter in common.
//!
//! `cargo run --features sparse --example shared_parameters`

use residua::Model;
use residua::sparse::solve_shared;

fn main() -> Result<(), residua::Error> {
    let time = [0.0, 0.5, 1.0, 2.0, 3.0, 5.0];
    let samples = [
        [10.48, 7.59, 5.43, 2.99, 1.70, 0.83],
        [5.03, 3.81, 2.96, 2.02, 1.47, 1.14],
        [2.22, 1.58, 1.21, 0.68, 0.47, 0.24],
    ];

    let decay = Model::new(|t, [a, k, c]| a * (-k * t).exp() + c).names(["a", "k", "c"]);
    // Each set is a fit as usual, and may have its own x, weights, starts and bounds.
    let fit = solve_shared(["k"], samples.iter().map(|y| decay.fit(&time, y)))?;
    println!("{fit}");
    println!("The last sample at t = 4: {:.3}", decay.predict(&[4.0], &fit.sets[2])?[0]);
    Ok(())
}
