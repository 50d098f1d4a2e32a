//! Any residuals: a position from its distances to beacons, by each method.

use residua::{Method, Problem};

fn main() -> Result<(), residua::Error> {
    let beacons = [(0.0, 0.0, 5.02), (10.0, 0.0, 8.03), (0.0, 10.0, 6.68), (10.0, 10.0, 9.25)];
    let locate = || {
        Problem::new(|[x, y]| beacons.map(|(bx, by, distance)| (x - bx).hypot(y - by) - distance))
            .names(["x", "y"])
            .start([9.0, 1.0])
    };
    let fit = locate().solve()?;
    println!("{fit}\n");
    println!("Residuals: {:.4?}", locate().residuals(fit.params())?);
    println!("Gradient of S: {:?}\n", locate().gradient(fit.params())?);

    for method in [Method::GaussNewton, Method::PureGaussNewton, Method::Dogleg] {
        let fit = locate().method(method).solve()?;
        println!("{method:?}: {:.6?} in {} iterations", fit.params(), fit.iterations());
    }
    Ok(())
}
