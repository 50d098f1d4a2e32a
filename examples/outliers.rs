//! Robust losses, on a decay with two gross errors. The truth is a = 3, k = 0.7, c = 1.

use residua::{Loss, Model};

fn main() -> Result<(), residua::Error> {
    let x: Vec<f64> = (0..30).map(|i| f64::from(i) * 0.2).collect();
    let mut y: Vec<f64> =
        x.iter().map(|x| 3.0 * (-0.7 * x).exp() + 1.0 + 0.05 * (97.0 * x * x).sin()).collect();
    (y[4], y[21]) = (9.0, -3.0);
    let decay = Model::new(|x, [a, k, c]| a * (-k * x).exp() + c).names(["a", "k", "c"]);

    println!("No loss  {:.3?}", decay.fit(&x, &y).solve()?.params());
    for loss in [Loss::Huber, Loss::SoftL1, Loss::Cauchy, Loss::Arctan, Loss::Tukey] {
        println!(
            "{:8} {:.3?}",
            format!("{loss:?}"),
            decay.fit(&x, &y).loss(loss).solve()?.params()
        );
    }

    let setup = decay.fit(&x, &y).loss(Loss::Tukey);
    let fit = setup.solve()?;
    println!("\n{fit}\n");
    for (row, residual) in setup.studentized_residuals(&fit)?.into_iter().enumerate() {
        if let Some(residual) = residual.filter(|residual| residual.abs() > 4.0) {
            println!("Row {row} is {residual:.0} standard deviations off.");
        }
    }
    Ok(())
}
