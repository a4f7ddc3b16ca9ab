//! Estimates with intervals.

use serde::Serialize;

const RESAMPLES: usize = 1000;

/// A figure with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digits = f.precision().unwrap_or(1);
        write!(f, "{:.digits$} [{:.digits$}, {:.digits$}]", self.value, self.low, self.high)
    }
}

/// `Σ numerator / Σ denominator` over `(group, numerator, denominator)`. Items of one group, such as the holes of one
/// file, are not independent, so the bootstrap draws whole groups. `None` if the denominator is zero.
pub(super) fn ratio(items: impl IntoIterator<Item = (usize, f64, f64)>) -> Option<Estimate> {
    let mut groups = std::collections::BTreeMap::<usize, (f64, f64)>::new();
    for (group, top, bottom) in items {
        let sums = groups.entry(group).or_default();
        *sums = (sums.0 + top, sums.1 + bottom);
    }
    let groups: Vec<(f64, f64)> = groups.into_values().collect();
    let divide = |drawn: &mut dyn Iterator<Item = (f64, f64)>| {
        let (top, bottom) = drawn.fold((0.0, 0.0), |sums, group| (sums.0 + group.0, sums.1 + group.1));
        (bottom > 0.0).then(|| top / bottom)
    };
    let value = divide(&mut groups.iter().copied())?;
    let mut random = fastrand::Rng::with_seed(0);
    let draws: Vec<f64> = (0..RESAMPLES)
        .filter_map(|_| divide(&mut groups.iter().map(|_| groups[random.usize(..groups.len())])))
        .collect();
    Some(Estimate { value, low: percentile(&draws, 2.5)?, high: percentile(&draws, 97.5)? })
}

/// The smallest value that at least `percent` of them do not exceed.
pub(super) fn percentile(values: &[f64], percent: f64) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(((percent / 100.0 * sorted.len() as f64).ceil() as usize).saturating_sub(1)).copied()
}

/// Latency percentiles, in milliseconds.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Latency {
    pub p50_ms: Option<f64>,
    pub p95_ms: Option<f64>,
    pub p99_ms: Option<f64>,
}

impl Latency {
    pub(super) fn of(millis: &[f64]) -> Self {
        let [p50_ms, p95_ms, p99_ms] = [50.0, 95.0, 99.0].map(|percent| percentile(millis, percent));
        Self { p50_ms, p95_ms, p99_ms }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_has_the_binomial_width_and_widens_when_items_move_together() {
        let width = |group: fn(usize) -> usize| {
            let estimate = ratio((0..400).map(|item| (group(item), f64::from(item >= 200), 1.0))).unwrap();
            assert_eq!(estimate.value, 0.5);
            estimate.high - estimate.low
        };
        assert!((width(|item| item) - 2.0 * 1.96 * 0.025).abs() < 0.015);
        assert!(width(|item| item / 20) > 0.35);
        assert_eq!(percentile(&[4.0, 1.0, 3.0, 2.0], 50.0), Some(2.0));
    }
}
