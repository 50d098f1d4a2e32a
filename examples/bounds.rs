//! Bounds, and a parameter that is held.

fn main() -> Result<(), residua::Error> {
    let x = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let y = [4.9, 3.1, 1.8, 0.9, 0.4, 0.1, -0.1];
    let decay = residua::Model::new(|x, [a, k, c]| a * (-k * x).exp() + c).names(["a", "k", "c"]);

    println!("Free:\n{}\n", decay.fit(&x, &y).solve()?);
    println!("No negative background:\n{}\n", decay.fit(&x, &y).bound("c", 0.0..).solve()?);
    println!("A known rate:\n{}", decay.fit(&x, &y).fix("k", 0.5).solve()?);
    Ok(())
}
