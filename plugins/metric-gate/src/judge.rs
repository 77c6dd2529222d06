//! Whether one value of one site is worse than it would have been without the upgrade.

use crate::settings::{Direction, Metric};

/// The fewest comparison sites whose median no single one decides.
pub const FEWEST: usize = 3;

/// A site's value at the time of a baseline, and now.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub before: f64,
    pub now: f64,
}

/// Says how the site is worse, if it is. With too few `others`, it is held to its own earlier value.
pub fn regression(metric: &Metric, site: Change, others: &[Change]) -> Option<String> {
    let expected = (others.len() >= FEWEST).then(|| expected(site.before, others));
    let target = expected.unwrap_or(site.before);
    let share = target.abs() * metric.tolerance_percent.unwrap_or(0.0) / 100.0;
    // The last term is for the rounding of a ratio.
    let margin = share.max(metric.tolerance.unwrap_or(0.0)) + target.abs() * 1e-9;
    let excess = if metric.worse == Direction::Higher { site.now - target } else { target - site.now };
    if target.is_finite() && excess <= margin {
        return None;
    }
    let [now, before, target] = [site.now, site.before, target].map(rounded);
    let compared = expected.map(|_| format!(" and {target} expected from the comparison sites")).unwrap_or_default();
    Some(format!("{} is {now}, against {before} before the upgrade{compared}", metric.name))
}

/// `before`, changed as the median site did: by its ratio, or where zeros or negative values give none, its difference.
fn expected(before: f64, others: &[Change]) -> f64 {
    let ratios: Vec<f64> =
        others.iter().filter(|it| it.before > 0.0 && it.now >= 0.0).map(|it| it.now / it.before).collect();
    if before >= 0.0 && ratios.len() >= FEWEST && ratios.len() * 2 > others.len() {
        return before * median(ratios);
    }
    let shifted = before + median(others.iter().map(|it| it.now - it.before).collect());
    // A count cannot fall below zero, however far larger ones fell.
    if before >= 0.0 && others.iter().all(|it| it.now >= 0.0) { shifted.max(0.0) } else { shifted }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

/// To four significant digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::tests::drops;

    fn judge(metric: &Metric, (before, now): (f64, f64), others: &[(f64, f64)]) -> Option<String> {
        let others: Vec<_> = others.iter().map(|&(before, now)| Change { before, now }).collect();
        regression(metric, Change { before, now }, &others)
    }

    const HALVED: [(f64, f64); 3] = [(2.0, 1.0), (80.0, 40.0), (6.0, 3.0)];

    #[test]
    fn the_night_neither_fails_a_site_nor_hides_a_regression() {
        let calls = Metric { worse: Direction::Lower, ..drops() };
        assert_eq!(judge(&calls, (10.0, 5.0), &HALVED), None);
        assert!(judge(&calls, (10.0, 3.9), &HALVED).is_some());
        let expected = "drops is 9.333, against 10 before the upgrade and 5 expected from the comparison sites";
        assert_eq!(judge(&drops(), (10.0, 28.0 / 3.0), &HALVED).unwrap(), expected);
    }

    #[test]
    fn one_comparison_site_in_trouble_excuses_nothing() {
        assert!(judge(&drops(), (1.0, 2.0), &[(1.0, 1.0), (1.0, 900.0), (1.0, 1.0)]).is_some());
        let alone = judge(&drops(), (1.0, 2.0), &[(1.0, 900.0), (1.0, 900.0)]);
        assert_eq!(alone.unwrap(), "drops is 2, against 1 before the upgrade");
    }

    #[test]
    fn the_larger_tolerance_counts_and_its_edge_passes() {
        let metric = Metric { tolerance: Some(1.0), ..drops() };
        for (site, is_worse) in [((0.0, 1.0), false), ((0.0, 1.1), true), ((10.0, 12.0), false), ((10.0, 12.1), true)] {
            assert_eq!(judge(&metric, site, &[]).is_some(), is_worse, "{site:?}");
        }
        let exact = Metric { tolerance_percent: Some(0.0), ..drops() };
        assert_eq!(judge(&exact, (49.0, 1.0), &[(49.0, 1.0); 3]), None);
    }

    #[test]
    fn zeros_and_negative_values_move_by_the_difference() {
        assert_eq!(judge(&drops(), (0.0, 2.0), &[(0.0, 2.0); 3]), None);
        assert!(judge(&drops(), (0.0, 2.0), &[(0.0, 0.0), (0.0, 0.0), (0.0, 5.0)]).is_some());
        assert_eq!(judge(&drops(), (0.0, 0.0), &[(0.0, 0.0), (9.0, 1.0), (9.0, 1.0)]), None);
        let signal = Metric { worse: Direction::Lower, tolerance: Some(1.0), tolerance_percent: None, ..drops() };
        assert_eq!(judge(&signal, (-60.0, -65.0), &[(-80.0, -85.0); 3]), None);
        assert!(judge(&signal, (-60.0, -67.0), &[(-80.0, -85.0); 3]).is_some());
    }

    #[test]
    fn an_expectation_that_overflows_passes_nothing() {
        assert!(judge(&drops(), (1.0, 5.0), &[(1e-300, 1e300); 3]).is_some());
    }
}
