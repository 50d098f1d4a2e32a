//! Operations on short vectors.

#[inline(always)]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_quads, a_rest), (b_quads, b_rest)) =
        (a.as_chunks::<4>(), b[..a.len()].as_chunks::<4>());
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    if a_quads.is_empty() {
        return rest;
    }
    // Separate sums let the compiler vectorise.
    let mut sums = [0.0; 4];
    for (a, b) in a_quads.iter().zip(b_quads) {
        (0..4).for_each(|i| sums[i] += a[i] * b[i]);
    }
    (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest
}

/// y -= factor · x
#[inline(always)]
pub(crate) fn subtract_multiple(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y -= factor * x);
}

/// The Euclidean norm, also of entries whose squares overflow or underflow.
#[inline]
pub(crate) fn norm(values: &[f64]) -> f64 {
    let square = dot(values, values);
    if crate::simd::SAFE_SQUARES.contains(&square) {
        return square.sqrt();
    }
    crate::simd::extreme_norm(0.0, values)
}
