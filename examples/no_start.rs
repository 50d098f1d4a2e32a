//! The search: a wave with no start, from a bad start, and as a `Problem` within ranges.

use residua::{Model, Problem};

fn main() -> Result<(), residua::Error> {
    let t: Vec<f64> = (0..120).map(|i| f64::from(i) * 1e-4).collect();
    let y: Vec<f64> =
        t.iter().map(|t| 2.0 * (4400.0 * t + 0.7).sin() + 0.1 * (1e9 * t * t).sin()).collect();
    let wave = Model::new(|t, [a, w, p]| a * (w * t + p).sin()).names(["a", "w", "p"]);

    println!("No start:\n{}\n", wave.fit(&t, &y).solve()?);

    let bad_start = || wave.fit(&t, &y).start([1.0, 900.0, 0.0]);
    println!("A bad start, kept local: S = {:.3}", bad_start().local().solve()?.rss());
    let rescued = bad_start().solve()?;
    println!("By default: S = {:.3}, as {}\n", rescued.rss(), rescued.search());

    let problem =
        Problem::new(|[a, w, p]| t.iter().zip(&y).map(move |(t, y)| a * (w * t + p).sin() - y));
    let fit = problem
        .search_range(0, 1.0..5.0)
        .search_range(1, 1e3..1e4)
        .search_range(2, -3.0..3.0)
        .solve()?;
    println!("A problem, within ranges: {:.3?}", fit.params());
    Ok(())
}
