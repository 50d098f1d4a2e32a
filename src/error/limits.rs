//! Sizes past which work is refused at once.

use super::Error;

pub(crate) struct Limit {
    pub what: &'static str,
    pub most: usize,
}

impl Limit {
    #[inline]
    pub(crate) fn check(&self, count: usize) -> Result<(), Error> {
        let Self { what, most } = *self;
        if count > most {
            return Err(Error::TooLarge { what, most });
        }
        Ok(())
    }
}

pub(crate) const OPERATIONS: Limit =
    Limit { what: "operations in a recorded model and its derivatives", most: 2_000_000 };

/// Memory grows with the square of this count, and the time of a step with its cube.
pub(crate) const PARAMETERS: Limit = Limit { what: "parameters in a dense problem", most: 10_000 };

pub(crate) const PREDICTORS: Limit = Limit { what: "predictors in a model", most: 10_000 };
