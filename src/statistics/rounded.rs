//! Numbers with as many digits as they deserve.

use std::fmt;

use super::Estimate;

/// A number that prints as in a fit's report, with an exponent if it is very large or small.
///
/// ```
/// use residua::Rounded;
///
/// assert_eq!(Rounded::to_digits(0.038_149, 3).to_string(), "0.0381");
/// assert_eq!(Rounded::to_error(3.012_34, Some(0.0381)).to_string(), "3.0123");
/// assert_eq!(Rounded::to_error(2.5e16, Some(1.2e15)).to_string(), "2.500e16");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Rounded {
    value: f64,
    digits: i32,
}

impl Rounded {
    /// To so many significant digits, from 2 to 15.
    pub fn to_digits(value: f64, digits: i32) -> Self {
        Self { value, digits: digits.clamp(2, 15) }
    }

    /// To the place of the third digit of `error`, or to 7 digits without one.
    pub fn to_error(value: f64, error: Option<f64>) -> Self {
        let error = error.filter(|error| error.is_normal() && value.is_normal());
        Self::to_digits(value, error.map_or(7, |error| magnitude(value) - magnitude(error) + 3))
    }
}

/// The power of ten of the leading digit.
fn magnitude(value: f64) -> i32 {
    value.abs().log10().floor() as i32
}

impl fmt::Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, digits } = *self;
        if value == 0.0 || !value.is_finite() {
            // Adding zero drops the sign of -0.
            return write!(f, "{}", value + 0.0);
        }
        let top = magnitude(value);
        let decimals = digits - 1 - top;
        if top >= -4 && (decimals >= 0 || top < 6) {
            write!(f, "{value:.*}", decimals.max(0) as usize)
        } else {
            write!(f, "{value:.*e}", digits as usize - 1)
        }
    }
}

/// The value and, if there is one, `±` its standard error.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Rounded::to_error(self.value, self.std_error))?;
        self.std_error.map_or(Ok(()), |error| write!(f, " ± {}", Rounded::to_digits(error, 3)))
    }
}

#[cfg(test)]
mod tests {
    use super::Estimate;

    #[test]
    fn a_value_has_the_digits_that_its_error_supports() {
        for (value, error, shown) in [
            (5_800_000_012.341, Some(2.5), "5800000012.34 ± 2.50"),
            (-1.23412e-19, Some(4.1e-21), "-1.2341e-19 ± 4.10e-21"),
            (0.134, Some(26.2), "0.13 ± 26.2"),
            (1.5, Some(0.0), "1.500000 ± 0"),
            (1e-310, None, "1.000000e-310"),
            (-0.0, None, "0"),
        ] {
            assert_eq!(Estimate { value, std_error: error, interval: None }.to_string(), shown);
        }
    }
}
