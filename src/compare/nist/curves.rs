//! The models of NIST's regression problems.

use std::f64::consts::{PI, TAU};

use num_dual::DualNum;

/// The model of one or more of NIST's data sets. Parameters count from 1, as at NIST.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curve {
    /// `b1 (b2 + x)^(-1/b3)`
    Bennett5,
    /// `exp(-b1 x) / (b2 + b3 x)`
    Chwirut,
    /// `b1 x^b2`
    DanWood,
    /// `b1/b2 exp(-((x - b3)/b2)² / 2)`
    Eckerle4,
    /// A level, a cycle of 12 months, and cycles of periods `b4` and `b7`.
    Enso,
    /// Two Gaussian peaks on a decaying baseline.
    Gauss,
    /// A sum of three decays.
    Lanczos,
    /// `b1 (x² + b2 x) / (x² + b3 x + b4)`
    Mgh09,
    /// `b1 exp(b2 / (x + b3))`
    Mgh10,
    /// `b1 + b2 exp(-b4 x) + b3 exp(-b5 x)`
    Mgh17,
    /// `b1 (1 - (1 + b2 x / 2)^-2)`
    Misra1b,
    /// `b1 (1 - (1 + 2 b2 x)^(-1/2))`
    Misra1c,
    /// `b1 b2 x / (1 + b2 x)`
    Misra1d,
    /// `b1 - b2 x1 exp(-b3 x2)`, a model of the logarithm of the response.
    Nelson,
    /// An intercept, and a slope for each predictor.
    Plane,
    /// A polynomial with a coefficient for each parameter, lowest power first.
    Polynomial,
    /// `b1 x`
    Proportion,
    /// `b1 / (1 + exp(b2 - b3 x))`
    Rat42,
    /// `b1 / (1 + exp(b2 - b3 x))^(1/b4)`
    Rat43,
    /// A ratio of two polynomials of equal degree. The denominator's constant term is 1.
    Rational,
    /// `b1 - b2 x - atan(b3 / (x - b4)) / π`
    Roszman1,
    /// `b1 (1 - exp(-b2 x))`
    Saturation,
}

impl Curve {
    /// The model's value for one row `x` of predictors and the parameters `b`.
    ///
    /// # Panics
    ///
    /// If `x` or `b` is shorter than the model needs.
    pub fn curve<D: DualNum<Primitive = f64> + Copy>(self, x: &[D], b: &[D]) -> D {
        let (one, t) = (D::from(1.0), x[0]);
        let decay = |height: D, rate: D| height * (-rate * t).exp();
        let peak =
            |height: D, centre: D, width: D| height * (-((t - centre) / width).powi(2)).exp();
        let cycle = |period: D, cosine: D, sine: D| {
            let (sin, cos) = (t * TAU / period).sin_cos();
            cosine * cos + sine * sin
        };
        match self {
            Self::Bennett5 => b[0] * (b[1] + t).powd(-b[2].recip()),
            Self::Chwirut => (-b[0] * t).exp() / (b[1] + b[2] * t),
            Self::DanWood => b[0] * t.powd(b[1]),
            Self::Eckerle4 => b[0] / b[1] * (((t - b[2]) / b[1]).powi(2) * -0.5).exp(),
            Self::Enso => {
                b[0] + cycle(D::from(12.0), b[1], b[2])
                    + cycle(b[3], b[4], b[5])
                    + cycle(b[6], b[7], b[8])
            }
            Self::Gauss => decay(b[0], b[1]) + peak(b[2], b[3], b[4]) + peak(b[5], b[6], b[7]),
            Self::Lanczos => decay(b[0], b[1]) + decay(b[2], b[3]) + decay(b[4], b[5]),
            Self::Mgh09 => b[0] * (t * t + t * b[1]) / (t * t + t * b[2] + b[3]),
            Self::Mgh10 => b[0] * (b[1] / (t + b[2])).exp(),
            Self::Mgh17 => b[0] + decay(b[1], b[3]) + decay(b[2], b[4]),
            Self::Misra1b => b[0] * (one - (b[1] * t * 0.5 + 1.0).powi(-2)),
            Self::Misra1c => b[0] * (one - (b[1] * t * 2.0 + 1.0).sqrt().recip()),
            Self::Misra1d => b[0] * b[1] * t / (b[1] * t + 1.0),
            Self::Nelson => b[0] - b[1] * t * (-b[2] * x[1]).exp(),
            Self::Plane => (b[1..].iter().zip(x)).fold(b[0], |sum, (&slope, &x)| sum + slope * x),
            Self::Polynomial => polynomial(b, t),
            Self::Proportion => b[0] * t,
            Self::Rat42 => b[0] / ((b[1] - b[2] * t).exp() + 1.0),
            Self::Rat43 => b[0] / ((b[1] - b[2] * t).exp() + 1.0).powd(b[3].recip()),
            Self::Rational => {
                let (above, below) = b.split_at(b.len() / 2 + 1);
                polynomial(above, t) / (polynomial(below, t) * t + 1.0)
            }
            Self::Roszman1 => b[0] - b[1] * t - (b[2] / (t - b[3])).atan() / PI,
            Self::Saturation => b[0] * (one - (-b[1] * t).exp()),
        }
    }
}

/// Horner's rule, lowest power first.
fn polynomial<D: DualNum<Primitive = f64> + Copy>(coefficients: &[D], x: D) -> D {
    let highest_first = coefficients.iter().rev().copied();
    (highest_first.reduce(|sum, coefficient| sum * x + coefficient)).unwrap_or(D::from(0.0))
}
