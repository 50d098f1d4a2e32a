//! Many fits at once.

use super::{Kind, Setup};
use crate::error::Error;
use crate::statistics::Fit;

/// Solves one fit for each item, on all threads, and returns their results in order. An error in
/// one does not touch the others.
///
/// ```
/// use residua::{Model, solve_each};
///
/// let x = [0.0, 1.0, 2.0, 3.0];
/// let curves = [[4.0, 2.0, 1.0, 0.5], [9.0, f64::NAN, 1.0, 0.3], [8.0, 2.0, 0.5, 0.125]];
/// let decay = Model::new(|x, [a, k]| a * (-k * x).exp());
/// let fits = solve_each(&curves, |y| decay.fit(&x, y).start([5.0, 1.0]));
/// assert!(fits[0].is_ok() && fits[1].is_err() && fits[2].is_ok());
/// ```
pub fn solve_each<'a, T: Sync, K: Kind>(
    items: &'a [T],
    setup: impl Fn(&'a T) -> Setup<'a, K> + Sync,
) -> Vec<Result<Fit, Error>> {
    #[cfg(feature = "rayon")]
    use rayon::prelude::*;
    #[cfg(feature = "rayon")]
    let items = items.par_iter();
    #[cfg(not(feature = "rayon"))]
    let items = items.iter();
    items.map(|item| setup(item).solve()).collect()
}
