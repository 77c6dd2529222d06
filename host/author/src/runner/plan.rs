//! Gives a case's rollout the stored plan and results that it would have on a hub.

use std::{collections::HashMap, sync::Arc};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{
    Name,
    cgu::{ClusterProgress, ClusterResult, Progress},
};
use tranche_core::{hook::Outcome, rollout};
use tranche_sim::CallFixture;

use crate::Case;

/// How long ago the clusters that have a result, or are in flight, started.
const STARTED: TimeDelta = TimeDelta::minutes(30);

/// Stores the clusters in the batches that the spec asks for. An error is a fault in the case's results.
pub fn store(fixture: &mut CallFixture, case: &Case, planned: &[Name]) -> Result<(), String> {
    let results = &case.results;
    if let Some(name) = results.clusters().find(|name| !case.has_plan() || !planned.contains(name)) {
        return Err(if case.has_plan() {
            format!("{name} is not among the rollout's clusters")
        } else {
            format!("no cluster has started at {}", case.point.name())
        });
    } else if let Some(name) = results.clusters().duplicates().next() {
        return Err(format!("{name} is listed twice"));
    } else if !case.has_plan() {
        return Ok(());
    }
    let is_sliding = rollout::slides(&fixture.cgu) == Some(true);
    let concurrency = usize::try_from(fixture.cgu.spec.remediation_strategy.max_concurrency).unwrap_or(0);
    let size = if is_sliding || concurrency == 0 { planned.len() } else { concurrency };
    let batches = planned.chunks(size.max(1)).map(<[Name]>::to_vec).collect_vec();
    let batch_of: HashMap<&Name, usize> =
        batches.iter().zip(1..).flat_map(|(batch, number)| batch.iter().map(move |name| (name, number))).collect();
    let Ok(batch) = results.in_flight.iter().map(|name| batch_of[name]).dedup().at_most_one() else {
        return Err("the clusters in flight are in more than one batch: raise maxConcurrency".into());
    };

    let started_at = case.now.unwrap_or(fixture.zero) - STARTED;
    let status = Arc::make_mut(&mut fixture.cgu.status);
    let ended = [
        (Outcome::Complete, &results.complete),
        (Outcome::TimedOut, &results.timed_out),
        (Outcome::Failed, &results.failed),
    ];
    let ended = ended.into_iter().flat_map(|(outcome, names)| {
        names.iter().map(move |name| ClusterResult {
            name: name.clone(),
            state: outcome.name().into(),
            ..ClusterResult::default()
        })
    });
    status.clusters = Arc::new(ended.map(Arc::new).collect());
    let starts = [started_at.timestamp()].into_iter().chain(std::iter::repeat(0)).take(status.clusters.len());
    status.tranche.times = starts.map(|start| format!("{start}+{}", STARTED.num_seconds())).join(",");
    status.status = batch.map(|batch| {
        let at_work = ClusterProgress { state: "InProgress".into(), ..ClusterProgress::default() };
        let in_flight = results.in_flight.iter().map(|name| (name.clone(), at_work.clone()));
        Progress {
            current_batch: batch as i64,
            current_batch_started_at: Some(started_at),
            current_batch_remediation_progress: in_flight.collect(),
            ..Progress::default()
        }
    });
    (status.remediation_plan, status.tranche.sliding) = (batches.into(), is_sliding);
    Ok(())
}
