//! What the tests share.

/// The least number of digits in which `got` agrees with `want`.
pub fn digits(got: &[f64], want: &[f64]) -> f64 {
    assert_eq!(got.len(), want.len());
    let of = |(got, want): (&f64, &f64)| match (got - want).abs() {
        0.0 => 17.0,
        miss if miss.is_nan() => f64::NEG_INFINITY,
        miss => -(miss / want.abs()).log10(),
    };
    got.iter().zip(want).map(of).fold(17.0, f64::min)
}

pub fn errors(fit: &residua::Fit) -> Vec<f64> {
    fit.std_errors().iter().map(|error| error.unwrap_or(f64::NAN)).collect()
}

#[track_caller]
pub fn assert_digits(got: &[f64], want: &[f64], least: f64) {
    assert!(digits(got, want) >= least, "{got:?} has under {least} digits of {want:?}");
}

/// The message of an error that is due.
#[track_caller]
pub fn refusal<T: std::fmt::Debug>(result: Result<T, residua::Error>) -> String {
    result.unwrap_err().to_string()
}

pub fn grid(count: usize, from: f64, to: f64) -> Vec<f64> {
    (0..count).map(|i| from + (to - from) * i as f64 / (count - 1) as f64).collect()
}

/// Box and Muller's standard normal draw.
pub fn normal(rng: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

pub fn decay() -> residua::Model {
    residua::Model::new(|x, [a, k, c]| a * (-k * x).exp() + c).names(["a", "k", "c"])
}

pub const DECAY: [f64; 3] = [3.0, 0.7, 1.0];

/// x and noisy y for [`decay`] at [`DECAY`].
pub fn decay_data(rows: usize, seed: u64) -> (Vec<f64>, Vec<f64>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let x = grid(rows, 0.0, 6.0);
    let y = x.iter().map(|x| 3.0 * (-0.7 * x).exp() + 1.0 + 0.05 * normal(&mut rng)).collect();
    (x, y)
}

pub const METHODS: [residua::Method; 4] = {
    use residua::Method::{Dogleg, GaussNewton, LevenbergMarquardt, PureGaussNewton};
    [LevenbergMarquardt, GaussNewton, PureGaussNewton, Dogleg]
};

pub const LOSSES: [residua::Loss; 5] = {
    use residua::Loss::{Arctan, Cauchy, Huber, SoftL1, Tukey};
    [Huber, SoftL1, Cauchy, Arctan, Tukey]
};

/// ρ(z) as the documentation defines it, and ρ'(z).
pub fn rho(loss: residua::Loss, z: f64) -> (f64, f64) {
    use residua::Loss;
    match loss {
        Loss::Huber if z > 1.0 => (2.0 * z.sqrt() - 1.0, z.sqrt().recip()),
        Loss::SoftL1 => (2.0 * z / ((1.0 + z).sqrt() + 1.0), (1.0 + z).sqrt().recip()),
        Loss::Cauchy => (z.ln_1p(), 1.0 / (1.0 + z)),
        Loss::Arctan => (z.atan(), 1.0 / (1.0 + z * z)),
        Loss::Tukey if z > 1.0 => (1.0 / 3.0, 0.0),
        Loss::Tukey => (z * (1.0 - z + z * z / 3.0), (1.0 - z).powi(2)),
        _ => (z, 1.0),
    }
}
