//! The scale of a loss, estimated from the residuals of the fit that uses it.

/// The median of |z| for a standard normal z, as the loss's definition rounds it.
const NORMAL_MAD: f64 = 0.6745;

/// The standard deviation of normal errors whose sizes have the median of these. Reorders them.
pub(crate) fn normal_deviation(sizes: &mut [f64]) -> f64 {
    let count = sizes.len();
    if count == 0 {
        return 0.0;
    }
    // Sizes are not negative, so their bits are in the same order.
    let (below, &mut upper, _) = sizes.select_nth_unstable_by_key(count / 2, |size| size.to_bits());
    let lower =
        if count.is_multiple_of(2) { below.iter().copied().fold(0.0, f64::max) } else { upper };
    0.5 * (lower + upper) / NORMAL_MAD
}

/// Solves g(s) = s by the secant method, within a bracket once there is one. The median has kinks,
/// and under a redescending loss jumps, around which plain iteration can circle for ever.
#[derive(Default)]
pub(crate) struct FixedPoint {
    /// The last s and g(s) - s.
    last: Option<(f64, f64)>,
    /// The last s at which g(s) was above s, and below.
    bracket: [Option<f64>; 2],
    /// The bracket's width before the last two trials.
    widths: [Option<f64>; 2],
}

impl FixedPoint {
    /// The scale needs one digit less than the parameters, on which it has a weak effect.
    const TOLERANCE: f64 = 1e-8;
    /// Without a bracket, the secant goes at most this factor beyond plain iteration.
    const EXTRAPOLATION: f64 = 2.0;

    /// The next s to try, given that g(`scale`) is `image`. `None` once `scale` is the solution.
    pub(crate) fn next(&mut self, scale: f64, image: f64) -> Option<f64> {
        let gap = image - scale;
        if gap.abs() <= Self::TOLERANCE * scale {
            return None;
        }
        self.bracket[usize::from(gap < 0.0)] = Some(scale);
        let stride = self.last.map_or(0.0, |(s, _)| (scale - s).abs());
        let secant =
            self.last.replace((scale, gap)).map(|(s, g)| scale - gap * (scale - s) / (gap - g));
        let [Some(a), Some(b)] = self.bracket else {
            // Where the gap is growing, the secant points backwards, and the solution is far ahead.
            let (least, most) = (image / Self::EXTRAPOLATION, image * Self::EXTRAPOLATION);
            return Some(match secant {
                Some(s) if (s - image) * gap > 0.0 => s.clamp(least, most),
                Some(s) if (s - scale) * gap < 0.0 => {
                    (scale + 2.0 * stride.max(gap.abs()).copysign(gap)).clamp(least, most)
                }
                _ => image,
            });
        };
        // As in Brent's method, bisect unless the bracket has halved in two trials.
        let width = (a - b).abs();
        let is_shrinking = self.widths[0].is_none_or(|earlier| width <= 0.5 * earlier);
        self.widths = [self.widths[1], Some(width)];
        let secant = secant.filter(|s| is_shrinking && (s - a) * (s - b) < 0.0);
        (width > Self::TOLERANCE * scale).then(|| secant.unwrap_or(0.5 * (a + b)))
    }
}

#[cfg(test)]
mod tests {
    use super::FixedPoint;

    fn solve(g: impl Fn(f64) -> f64, mut scale: f64) -> f64 {
        let mut solver = FixedPoint::default();
        for _ in 0..100 {
            let Some(next) = solver.next(scale, g(scale)) else { return scale };
            scale = next;
        }
        panic!("no fixed point near {scale}");
    }

    #[test]
    fn it_settles_where_plain_iteration_creeps_circles_or_jumps() {
        assert!((solve(|s| 0.999 * s + 0.002, 1.0) - 2.0).abs() < 1e-4);
        assert!((solve(|s| (1.001 * s).min(5.0), 0.1) - 5.0).abs() < 1e-6);
        assert!((solve(|s| 4.0 / s, 1.0) - 2.0).abs() < 1e-7);
        assert!((solve(|s| if s < 3.0 { 4.0 } else { 1.0 }, 1.0) - 3.0).abs() < 1e-7);
    }
}
