//! The point of a convex hull that is nearest to the origin.

use nalgebra::{DMatrix, DVector};

/// A point improves on the present combination if it undercuts it by this share, which is above
/// the rounding error of the inner products.
const IMPROVEMENT: f64 = 1e-9;

/// The weights, not negative and of sum 1, that minimise |Σ wᵢ pᵢ|. `products` has the inner products
/// of the points. This is Wolfe's active-set method (1976).
pub(crate) fn nearest_in_hull(products: &DMatrix<f64>) -> DVector<f64> {
    let count = products.nrows();
    let mut weights = DVector::zeros(count);
    weights[products.diagonal().imin()] = 1.0;
    for _ in 0..count * count {
        let slopes = products * &weights;
        let entering = slopes.imin();
        if weights[entering] > 0.0 || slopes[entering] >= (1.0 - IMPROVEMENT) * slopes.dot(&weights)
        {
            break;
        }
        let mut active: Vec<usize> =
            (0..count).filter(|&i| weights[i] > 0.0 || i == entering).collect();
        // Move towards the nearest point of the active set's affine hull, and drop what reaches zero.
        loop {
            let Some(target) = nearest_in_span(products, &active) else { return weights };
            let reach = |&i: &usize| weights[i] / (weights[i] - target[i]);
            let blocking = active.iter().filter(|&&i| target[i] < 0.0);
            let Some(&leaving) = blocking.min_by(|a, b| reach(a).total_cmp(&reach(b))) else {
                weights = target;
                break;
            };
            weights = weights.lerp(&target, reach(&leaving));
            weights[leaving] = 0.0;
            active.retain(|&i| i != leaving);
        }
    }
    weights
}

/// The same for some of the points, with weights of any sign.
fn nearest_in_span(products: &DMatrix<f64>, active: &[usize]) -> Option<DVector<f64>> {
    let (count, unit) = (active.len(), products.diagonal().min());
    let bordered =
        DMatrix::from_fn(count + 1, count + 1, |i, j| match (active.get(i), active.get(j)) {
            (Some(&i), Some(&j)) => products[(i, j)] / unit,
            (None, None) => 0.0,
            _ => 1.0,
        });
    let sum_is_one = DVector::from_fn(count + 1, |i, _| f64::from(i == count));
    let solution = bordered.lu().solve(&sum_is_one)?;
    let mut weights = DVector::zeros(products.nrows());
    active.iter().zip(&solution).for_each(|(&i, &weight)| weights[i] = weight);
    weights.iter().all(|weight| weight.is_finite()).then_some(weights)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The optimality condition: no point lies on the origin's side of the plane through the result.
    #[test]
    fn no_point_is_nearer_along_the_result() {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..500 {
            let offset = rng.f64();
            let points =
                DMatrix::from_fn(rng.usize(1..5), rng.usize(1..8), |_, _| rng.f64() - offset);
            let weights = nearest_in_hull(&points.tr_mul(&points));
            let nearest = &points * &weights;
            assert!(weights.min() >= 0.0 && (weights.sum() - 1.0).abs() < 1e-12);
            assert!(points.tr_mul(&nearest).min() >= nearest.norm_squared() - 1e-8);
        }
    }
}
