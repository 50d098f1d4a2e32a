//! Ten million rows that are never in memory together. Here they are computed; they could as well
//! be read from a file, once for each pass.

use residua::Model;

fn chunk(index: u32) -> (Vec<f64>, Vec<f64>) {
    let x = (0..10_000).map(|i| f64::from(index * 10_000 + i) * 1e-6);
    x.map(|x| (x, 3.0 * (-0.7 * x).exp() + 1.0 + (x * x * 1e9).fract() - 0.5)).unzip()
}

fn main() -> Result<(), residua::Error> {
    let decay = Model::new(|x, [a, k, c]| a * (-k * x).exp() + c).names(["a", "k", "c"]);
    let mut passes = 0;
    let reader = |pass: &mut residua::chunks::Pass| {
        passes += 1;
        for (x, y) in (0..1000).map(chunk) {
            pass.add(&decay.fit(&x, &y))?;
        }
        Ok(())
    };
    let fit = decay.fit_chunks(reader).solve()?;
    println!("{fit}\n{passes} passes over {} rows", fit.rows());
    Ok(())
}
