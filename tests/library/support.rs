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
