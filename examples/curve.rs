//! A curve through data, with a start and without one.

use residua::Model;

fn main() -> Result<(), residua::Error> {
    let x = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0];
    let y = [4.02, 3.08, 2.52, 2.01, 1.77, 1.34, 1.21, 1.02, 1.03];

    let decay = Model::new(|x, [a, k, c]| a * (-k * x).exp() + c).names(["a", "k", "c"]);
    let fit = decay.fit(&x, &y).start([1.0, 1.0, 0.0]).solve()?;
    println!("{fit}\n");
    println!("At x = 10 the curve is {:.3}.", decay.predict(&[10.0], fit.params())?[0]);

    let searched = decay.fit(&x, &y).solve()?;
    println!("With no start, k = {:.6}.", searched.estimate("k")?.value);
    Ok(())
}
