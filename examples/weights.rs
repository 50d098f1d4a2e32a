//! Observations of unequal or correlated noise.

use residua::Model;
use residua::nalgebra::DMatrix;

fn main() -> Result<(), residua::Error> {
    let minutes = [0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 12.0];
    let counts = [1012.0, 583.0, 372.0, 214.0, 143.0, 77.0, 52.0];
    let decay = Model::new(|t, [n, tau]| n * (-t / tau).exp()).names(["n", "tau"]);
    let setup = || decay.fit(&minutes, &counts);

    // Counts have a known standard deviation, so the errors need no rescaling.
    let sigma = counts.map(f64::sqrt);
    println!("Known sigmas:\n{}\n", setup().sigma(&sigma).absolute_sigma().solve()?);

    // Weights say only how rows compare; the noise level is estimated from S.
    println!("Relative weights:\n{}\n", setup().weights(&counts.map(f64::recip)).solve()?);

    // An uncertain background of 5 counts is common to all rows.
    let covariance = DMatrix::from_fn(7, 7, |i, j| 25.0 + if i == j { counts[i] } else { 0.0 });
    println!("A full covariance:\n{}", setup().covariance(&covariance).absolute_sigma().solve()?);
    Ok(())
}
