//! Fits one of NIST's reference data sets from its far start, and prints the estimates beside the
//! certified values. The argument is the data set's name; the default is Thurber.

#[allow(dead_code)]
#[path = "../src/compare/nist/curves.rs"]
mod curves;
#[allow(dead_code)]
#[path = "../src/compare/nist/data.rs"]
mod data;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).unwrap_or("Thurber".into());
    let Some(set) = data::NONLINEAR.iter().find(|set| set.name.eq_ignore_ascii_case(&name)) else {
        let names = data::NONLINEAR.map(|set| set.name).join(", ");
        return Err(format!("NIST has no data set {name}; choose from {names}").into());
    };
    let model = residua::Model::dynamic(set.predictors.len(), set.certified.len(), |x, b| {
        set.curve.curve(x, b)
    });
    let fit = model.fit(set.predictors.iter(), &set.observed()).start(set.starts[0]).solve()?;

    println!("{}: {} rows, {} iterations\n", set.name, fit.rows(), fit.iterations());
    println!("   {:>18}{:>18}{:>14}{:>14}", "estimate", "certified", "std. error", "certified");
    for (j, (value, error)) in fit.params().iter().zip(fit.std_errors()).enumerate() {
        let (certified, error) = (set.certified[j], error.unwrap_or(f64::NAN));
        println!(
            "b{:<2}{value:18.9e}{certified:18.9e}{error:14.5e}{:14.5e}",
            j + 1,
            set.std_errors[j]
        );
    }
    println!("S  {:18.9e}{:18.9e}", fit.rss(), set.rss);
    Ok(())
}
