//! One model over many data sets, in parallel. One of them has a NaN.

use residua::{Model, solve_each};

fn main() {
    let t: Vec<f64> = (0..32).map(f64::from).collect();
    let trace = |pixel: u32| {
        let lifetime = 4.0 + f64::from(pixel) / 2000.0;
        t.iter().map(|t| 100.0 * (-t / lifetime).exp() + (t * t * lifetime).sin()).collect()
    };
    let mut pixels: Vec<Vec<f64>> = (0..10_000).map(trace).collect();
    pixels[2][5] = f64::NAN;

    let decay = Model::new(|t, [a, lifetime]| a * (-t / lifetime).exp());
    let fits = solve_each(&pixels, |y| decay.fit(&t, y).start([100.0, 5.0]));

    for pixel in [0, 2, 9999] {
        match &fits[pixel] {
            Ok(fit) => println!("pixel {pixel}: lifetime {:.3}", fit.params()[1]),
            Err(error) => println!("pixel {pixel}: {error}"),
        }
    }
}
