//! Intervals, bands, derived quantities, and the choice between two models.

use residua::Model;

fn main() -> Result<(), residua::Error> {
    let dose = [0.5, 1.0, 2.0, 3.0, 5.0, 8.0, 12.0, 20.0];
    let rate = [1.2, 1.9, 3.6, 4.1, 5.8, 6.5, 7.8, 8.2];
    let saturating = Model::new(|x, [v, k]| v * x / (k + x)).names(["v", "k"]);
    let setup = saturating.fit(&dose, &rate);
    let fit = setup.solve()?;
    println!("{fit}\n");

    println!("t intervals:       {:.3?}", fit.intervals(0.95)?);
    println!("Profile intervals: {:.3?}", setup.profile_intervals(&fit, 0.95)?);
    println!("Correlation of v and k: {:.3}", fit.correlation()[(0, 1)]);
    println!("The initial slope v/k: {:.3?}", fit.derived(0.95, |b| b[0] / b[1])?);
    println!("The curve at 10: {:.3?}", saturating.confidence_band(&fit, &[10.0], 0.95)?[0]);
    println!(
        "A new value at 10: {:.3?}",
        saturating.prediction_band(&fit, &[10.0], None, 0.95)?[0]
    );

    let power = Model::new(|x, [a, p]| a * x.pow(p)).fit(&dose, &rate).solve()?;
    println!("AIC: {:.1?}, against {:.1?} for a power law\n", fit.aic(), power.aic());

    // Only the product of a and b matters, so neither gets a standard error, but k keeps its own.
    let redundant = Model::new(|x, [a, b, k]| a * b * x / (k + x)).names(["a", "b", "k"]);
    println!("{}", redundant.fit(&dose, &rate).solve()?);
    Ok(())
}
