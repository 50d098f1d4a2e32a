//! An axis that suits its data: its range, its scale and its ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

/// The share of the range that is left free at each end.
const MARGIN: f64 = 0.04;
/// On a log scale that shows zero, the share of the positive range by which zero stands apart.
const ZERO_GAP: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scale {
    Linear,
    /// `zero` is where a zero is drawn, if there is any, as a control is in a dose-response plot.
    Log {
        zero: Option<f64>,
    },
}

/// `low` and `high` are positions: values on a linear scale, and their logarithms on a log scale.
#[derive(Clone, Debug)]
pub struct Axis {
    scale: Scale,
    low: f64,
    high: f64,
}

impl Axis {
    pub fn linear(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = extent(values).unwrap_or((0.0, 0.0));
        let size = low.abs().max(high.abs());
        let slack = match size {
            _ if !size.is_normal() => 1.0,
            _ if high - low <= 1e-13 * size => 0.1 * size,
            _ => 0.0,
        };
        Self { scale: Scale::Linear, low: low - slack, high: high + slack }
    }

    /// Logarithmic if the values span two decades and a linear scale would crowd half of them into
    /// its first tenth. `allow_zero` says whether zeros may then stand apart.
    pub fn fitting(values: impl Iterator<Item = f64> + Clone, allow_zero: bool) -> Self {
        let linear = Self::linear(values.clone());
        let positive = values.filter(|&value| value > 0.0);
        let Some((least, most)) = extent(positive.clone()) else {
            return linear;
        };
        let crowded = positive.clone().filter(|&value| value < 0.1 * most).count();
        let has_zero = linear.low == 0.0;
        let possible = linear.low > 0.0 || (allow_zero && has_zero);
        if !possible || most < 100.0 * least || 2 * crowded < positive.count() {
            return linear;
        }
        let (low, high) = (least.log10(), most.log10());
        let zero = has_zero.then_some(low - ZERO_GAP * (high - low));
        Self { scale: Scale::Log { zero }, low: zero.unwrap_or(low), high }
    }

    /// Makes room for those of `values` that are near, so that a pole or a very wide band does not
    /// flatten the data.
    pub fn widened(self, values: impl Iterator<Item = f64>) -> Self {
        let reach = 0.5 * (self.high - self.low);
        let near = self.low - reach..=self.high + reach;
        let positions = values.map(|value| self.position(value)).filter(|at| near.contains(at));
        let (low, high) = extent(positions).unwrap_or((self.low, self.high));
        Self { low: low.min(self.low), high: high.max(self.high), ..self }
    }

    /// `count` values spread evenly from `from` to `to`. The gap beside a zero has none.
    pub fn spread(&self, from: f64, to: f64, count: usize) -> Vec<f64> {
        let (start, end) = (self.position(from), self.position(to));
        let value = |k: usize| {
            let share = k as f64 / (count - 1) as f64;
            let at = start * (1.0 - share) + end * share;
            match self.scale {
                Scale::Linear => Some(at.clamp(from, to)),
                Scale::Log { zero: Some(zero) } if at < self.clear_of(zero) => None,
                Scale::Log { .. } => Some(10f64.powf(at).clamp(from, to)),
            }
        };
        (0..count).filter_map(value).collect()
    }

    /// Where a value is drawn: 0 at one end and 1 at the other.
    pub fn share(&self, value: f64) -> f64 {
        let inner = (self.position(value) - self.low) / (self.high - self.low);
        (inner + MARGIN) / (1.0 + 2.0 * MARGIN)
    }

    pub fn shows(&self, value: f64) -> bool {
        (0.0..=1.0).contains(&self.share(value))
    }

    /// The position from which a log scale holds, well away from the place of its `zero`.
    fn clear_of(&self, zero: f64) -> f64 {
        zero + 0.5 * ZERO_GAP * (self.high - zero)
    }

    fn position(&self, value: f64) -> f64 {
        match self.scale {
            Scale::Linear => value,
            Scale::Log { zero: Some(zero) } if value == 0.0 => zero,
            Scale::Log { .. } if value <= 0.0 => f64::NEG_INFINITY,
            Scale::Log { .. } => value.log10(),
        }
    }

    /// At most about `most` round values.
    pub fn ticks(&self, most: usize) -> Vec<f64> {
        let span = self.high - self.low;
        let least_step = span * (1.0 + 2.0 * MARGIN) / most as f64;
        let (factor, power) = round_step(match self.scale {
            Scale::Linear => least_step,
            Scale::Log { .. } => least_step.max(1.0),
        });
        let first = ((self.low - MARGIN * span) / decimal(factor, power)).floor();
        let positions = (0..=most + 1).map(|k| decimal((first + k as f64) * factor, power));
        let ticks: Vec<f64> = match self.scale {
            Scale::Linear => positions.collect(),
            Scale::Log { zero } => {
                let clear = zero.map_or(f64::MIN, |zero| self.clear_of(zero));
                let factors: &[f64] = if least_step < 0.5 { &[1.0, 3.0] } else { &[1.0] };
                positions
                    .flat_map(|power| factors.iter().map(move |&k| decimal(k, power as i32)))
                    .filter(|value| value.log10() > clear)
                    .chain(zero.map(|_| 0.0))
                    .collect()
            }
        };
        ticks.into_iter().filter(|&value| self.shows(value)).collect()
    }

    /// Ticks are round, so their shortest exact form is their label.
    pub fn label(&self, tick: f64) -> String {
        let (least, most) = match self.scale {
            Scale::Linear => [self.low.abs().max(self.high.abs()); 2].into(),
            Scale::Log { .. } => (10f64.powf(self.low), 10f64.powf(self.high)),
        };
        // Unix times need all their digits, which an exponent would only add to.
        let is_narrow = self.scale == Scale::Linear && self.high - self.low < 1e-3 * most;
        match tick {
            0.0 => "0".to_owned(),
            _ if least >= 1e-4 && (most < 1e6 || (is_narrow && most < 1e13)) => format!("{tick}"),
            _ => format!("{tick:e}"),
        }
    }

    /// The characters in the longest label.
    pub fn label_length(&self, most_ticks: usize) -> usize {
        let lengths = self.ticks(most_ticks).into_iter().map(|tick| self.label(tick).len());
        lengths.max().unwrap_or(1)
    }
}

/// The least and the greatest finite value.
pub fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    let pairs = values.filter(|value| value.is_finite()).map(|value| (value, value));
    pairs.reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

/// The least of 1, 2 or 5 times a power of ten that is at least `least`.
fn round_step(least: f64) -> (f64, i32) {
    let power = if least == 0.0 { 0 } else { least.abs().log10().floor() as i32 };
    let factor = [1.0, 2.0, 5.0].into_iter().find(|&factor| decimal(factor, power) >= least);
    (factor.unwrap_or(10.0), power)
}

/// The float nearest to `digits` times 10^`power`, which a product would miss.
fn decimal(digits: f64, power: i32) -> f64 {
    format!("{digits}e{power}").parse().unwrap_or(f64::NAN)
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (self.share(*value).clamp(0.0, 1.0) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks(hint.bold_points()) }
    }

    /// Infinities map to the ends on either scale.
    fn range(&self) -> Range<f64> {
        f64::NEG_INFINITY..f64::INFINITY
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, tick: &f64) -> String {
        self.label(*tick)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64]) -> String {
        let axis = Axis::fitting(values.iter().copied(), true);
        Vec::from_iter(axis.ticks(6).into_iter().map(|tick| axis.label(tick))).join(" ")
    }

    #[test]
    fn the_scale_and_the_ticks_follow_the_data() {
        assert_eq!(labels(&[0.0, 0.1, 0.2, 0.31]), "0 0.1 0.2 0.3");
        assert_eq!(labels(&[1.0, 300.0, 600.0, 1000.0]), "0 200 400 600 800 1000");
        assert_eq!(labels(&[0.1, 1.0, 10.0, 100.0, 1000.0]), "0.1 1 10 100 1000");
        assert_eq!(labels(&[0.0, 1e-9, 1e-8, 1e-7, 1e-6]), "1e-9 1e-8 1e-7 1e-6 0");
        assert_eq!(labels(&[1.7e9, 1.7e9 + 120.0]), "1700000000 1700000050 1700000100");
    }

    #[test]
    fn any_range_shows_its_data_and_has_few_ticks() {
        let ends = [0.0, 5e-324, 1e-300, 1.0, 1.0 + f64::EPSILON, -3.0, 1e300];
        for (a, b) in ends.into_iter().flat_map(|a| ends.map(|b| (a, b))) {
            let axis = Axis::fitting([a, b].into_iter(), true);
            assert!(axis.shows(a) && axis.shows(b), "{axis:?}");
            assert!((1..=8).contains(&axis.ticks(6).len()), "{axis:?}");
        }
    }
}
