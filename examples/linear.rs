//! The linear case y - Xb: one step, by each way in, beside the textbook's closed form.

use residua::nalgebra::DMatrix;
use residua::{Linear, Model, Problem};

fn main() -> Result<(), residua::Error> {
    let x = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let y = [2.1, 4.9, 10.2, 16.8, 26.1, 37.2];
    let design = DMatrix::from_fn(x.len(), 3, |i, j| f64::powi(x[i], j as i32));

    let linear = Linear::new(&design, &y);
    let parabola = Model::new(|x, [a, b, c]| a + b * x + c * x * x);
    let residuals =
        Problem::new(|[a, b, c]| x.iter().zip(y).map(move |(x, y)| y - (a + b * x + c * x * x)));

    println!("(XᵀX)⁻¹Xᵀy  {:.12?}", linear.closed_form()?);
    let fits = [
        ("Linear", linear.solve()?),
        ("Model", parabola.fit(&x, &y).solve()?),
        ("Problem", residuals.solve()?),
    ];
    for (name, fit) in &fits {
        println!("{name:11} {:.12?} in {} iteration", fit.params(), fit.iterations());
    }
    println!("\nThe projection of y on the columns of X: {:.3?}", linear.fitted(&fits[0].1)?);
    Ok(())
}
