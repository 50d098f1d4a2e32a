//! How many standard errors an interval reaches.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::error::Error;

/// The two-sided quantile of Student's t, or of the normal distribution for infinite `dof`.
pub(super) fn two_sided(level: f64, dof: f64) -> Result<f64, Error> {
    if !(level > 0.0 && level < 1.0) {
        return Err(Error::option(
            "level",
            format!("{level} is not between 0 and 1; 0.95 means 95%"),
        ));
    }
    let tail = 0.5 * (1.0 - level);
    if dof < 5000.0 {
        return Ok(StudentsT::new(0.0, 1.0, dof).map_or(f64::NAN, |t| -t.inverse_cdf(tail)));
    }
    // The inverse beta function loses accuracy out here, where Fisher's expansion has ten digits.
    let z = -Normal::standard().inverse_cdf(tail);
    let square = z * z;
    let second = (5.0 * square * square + 16.0 * square + 3.0) / (96.0 * dof);
    Ok(z + z * ((square + 1.0) / 4.0 + second) / dof)
}
