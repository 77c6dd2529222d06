//! What many seeds of one scenario came to. Serialised, it is the output of `tranche simulate --runs N -o json`.

use indexmap::IndexSet;
use itertools::Itertools;
use serde::Serialize;

use super::Report;
use crate::input::Remarks;

/// The runs of one scenario.
#[derive(Debug, Serialize)]
pub struct Runs {
    /// Whether every rollout succeeded in every run.
    pub succeeded: bool,
    /// The warnings of all runs, and the notes of the first.
    #[serde(flatten)]
    pub remarks: Remarks,
    /// How each figure is spread over the runs.
    pub spread: Spreads,
    /// Each run, by seed.
    pub runs: Vec<Run>,
}

/// The figures of one run. Moments are whole seconds since 0:00.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// What repeats it.
    pub seed: u64,
    /// Whether every rollout succeeded.
    pub succeeded: bool,
    /// When the last rollout ended, unless one never does.
    pub ended_at: Option<i64>,
    /// When the last site that had started got its result, if any did.
    pub last_result_at: Option<i64>,
    /// How many sites are [harmed](Report::harmed).
    pub harmed: i64,
    /// How many sites a rollout had work for, and never started.
    pub unstarted: i64,
}

/// The spread of each of a [`Run`]'s figures, over the runs that have it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs)]
pub struct Spreads {
    pub ended_at: Option<Spread>,
    pub last_result_at: Option<Spread>,
    pub harmed: Option<Spread>,
    pub unstarted: Option<Spread>,
}

/// How some figures are spread. Percentiles are by nearest rank, so each is the figure of some run.
#[derive(Debug, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct Spread {
    pub min: i64,
    pub median: i64,
    pub p95: i64,
    pub max: i64,
    pub mean: f64,
}

impl Runs {
    /// Sums the reports up one at a time, since each may be large.
    pub(crate) fn new<E>(reports: impl Iterator<Item = Result<Report, E>>) -> Result<Runs, E> {
        let (mut runs, mut warnings, mut notes) = (vec![], IndexSet::new(), None);
        for report in reports {
            let report = report?;
            runs.push(Run::new(&report));
            warnings.extend(report.remarks.warnings);
            notes.get_or_insert(report.remarks.notes);
        }
        let spread = |figure: fn(&Run) -> Option<i64>| Spread::of(runs.iter().filter_map(figure));
        Ok(Runs {
            succeeded: runs.iter().all(|run| run.succeeded),
            remarks: Remarks { warnings: warnings.into_iter().collect(), notes: notes.unwrap_or_default() },
            spread: Spreads {
                ended_at: spread(|run| run.ended_at),
                last_result_at: spread(|run| run.last_result_at),
                harmed: spread(|run| Some(run.harmed)),
                unstarted: spread(|run| Some(run.unstarted)),
            },
            runs,
        })
    }
}

impl Run {
    fn new(report: &Report) -> Run {
        let clusters = report.rollouts.iter().flat_map(|rollout| &rollout.clusters);
        let own = || report.rollouts.iter().filter(|rollout| rollout.campaign.is_none());
        let ends = own().map(|rollout| rollout.ended_at).chain(report.campaigns.iter().map(|it| it.ended_at));
        let ends: Option<Vec<i64>> = ends.collect();
        let unstarted = own().flat_map(|rollout| rollout.undone(false));
        let waiting: i64 = report.campaigns.iter().map(|campaign| i64::from(campaign.counts.waiting)).sum();
        Run {
            seed: report.seed,
            succeeded: report.succeeded,
            ended_at: ends.into_iter().flatten().max(),
            last_result_at: clusters.filter_map(|it| it.started_at.and(it.ended_at)).max(),
            harmed: report.harmed.len() as i64,
            unstarted: unstarted.unique().count() as i64 + waiting,
        }
    }
}

impl Spread {
    fn of(figures: impl Iterator<Item = i64>) -> Option<Spread> {
        let sorted = figures.sorted().collect_vec();
        let (min, max) = (*sorted.first()?, *sorted.last()?);
        let percentile = |percent: usize| sorted[(sorted.len() * percent).div_ceil(100) - 1];
        let mean = sorted.iter().sum::<i64>() as f64 / sorted.len() as f64;
        Some(Spread { min, median: percentile(50), p95: percentile(95), max, mean })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        assert_eq!(Spread::of((1..=40).rev()), Some(Spread { min: 1, median: 20, p95: 38, max: 40, mean: 20.5 }));
        assert_eq!(Spread::of([7].into_iter()), Some(Spread { min: 7, median: 7, p95: 7, max: 7, mean: 7.0 }));
        assert_eq!(Spread::of([].into_iter()), None);
    }
}
