//! Orthogonal distance regression: a calibration in which both quantities are measured.
//!
//! `cargo run --features sparse --example errors_in_x`

use residua::Model;

fn main() -> Result<(), residua::Error> {
    let x = [0.9, 2.3, 2.8, 4.4, 4.7, 6.3, 6.6, 8.4];
    let y = [2.1, 3.3, 4.3, 5.0, 5.5, 6.0, 6.4, 6.6];
    let (x_sigma, y_sigma) = ([0.3; 8], [0.1; 8]);

    let saturation = Model::new(|x, [top, half]| top * x / (half + x)).names(["top", "half"]);
    let ordinary = saturation.fit(&x, &y).sigma(&y_sigma).solve()?;
    let orthogonal = saturation.fit(&x, &y).sigma(&y_sigma).x_sigma(&x_sigma).solve()?;
    println!("With x taken as exact:\n{ordinary}\n\nWith errors in x:\n{orthogonal}");
    println!("The true x are estimated at {:.2?}", orthogonal.x[0]);
    Ok(())
}
