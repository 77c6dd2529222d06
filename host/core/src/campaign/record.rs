//! Keeps the record of a campaign's rollouts in its status, and deletes the finished ones that are on record.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use tranche_api::{
    Kind, Name,
    campaign::{HopResult, HopResults, RolloutRecord},
    labels,
};

use super::{
    context::Context,
    hops::HopPolicies,
    rollouts::{CampaignRollout, Turn},
    spec::CheckedSpec,
    survey::Survey,
};
use crate::{
    generator::ObjectWrite,
    hook::Problem,
    mask::mask,
    text::{clip, stamp},
};

/// How many different causes the record of one rollout keeps.
const MOST_CAUSES: usize = 10;
const CAUSE_BYTES: usize = 300;
/// The room for the names of all clusters at all hops, and for the whole record. etcd takes 1.5 MiB.
const NAMES_BYTES: usize = 900_000;
const RECORD_BYTES: usize = 1_150_000;

/// Records the rollouts that are new, and the results of those that have ended or gone.
pub fn update(cx: &mut Context, spec: Option<&CheckedSpec>, rollouts: &[CampaignRollout]) {
    for rollout in rollouts {
        if !cx.status.rollouts.iter().any(|record| record.name == rollout.metadata.name) {
            cx.status.rollouts.push(Arc::new(RolloutRecord {
                name: rollout.metadata.name.clone(),
                image_based: rollout.kind == Kind::ImageBasedGroupUpgrade,
                ring: rollout.label(labels::RING),
                version: rollout.label(labels::HOP),
                digest: rollout.label(labels::HOP_DIGEST),
                is_retry: rollout.is_retry(),
                attempt: cx.status.attempt(),
                clusters: if rollout.has_policies() { vec![] } else { rollout.clusters.to_vec() },
                created_at: stamp(cx.now),
                ..RolloutRecord::default()
            }));
        }
    }
    for place in cx.status.rollouts.iter().positions(|record| record.ended_at.is_none()).collect_vec() {
        let record = &cx.status.rollouts[place];
        let rollout = rollouts.iter().find(|rollout| rollout.metadata.name == record.name);
        let Some(reason) = rollout.map_or(Some("Deleted".into()), CampaignRollout::ending) else { continue };
        let hop = spec.and_then(|spec| Some(&spec.hops[spec.hop_to(&record.version)?]));
        let policies = hop.map(|hop| HopPolicies::of(cx.hub, hop));
        let results = rollout.map_or_else(|| unknown(record), |rollout| results(cx, rollout, policies.as_ref()));
        let stopped = match rollout.filter(|rollout| !rollout.is_deleted()) {
            None => format!("Rollout {} was deleted before its end", record.name),
            Some(rollout) if has_stopped_short(cx, rollout, &reason, &results) => {
                clip(format!("Rollout {} ended with {reason}: {}", record.name, rollout.message()), 1024)
            }
            Some(_) => record.stopped.clone(),
        };
        let record = Arc::make_mut(&mut cx.status.rollouts[place]);
        (record.ended_at, record.reason, record.stopped, record.results) =
            (Some(stamp(cx.now)), reason, stopped, results);
        (record.max_concurrency, record.clusters) = Default::default();
    }
}

/// The results of a rollout that has vanished.
fn unknown(record: &RolloutRecord) -> Vec<HopResults> {
    let cause = format!("rollout {} was deleted, and what it did is not known", record.name);
    let all = HopResults { result: HopResult::NotStarted, cause, clusters: record.clusters.clone() };
    Vec::from_iter((!all.clusters.is_empty()).then_some(all))
}

/// The results of a rollout that is over, grouped. Nothing was completed that has not lasted to the end.
fn results(cx: &Context, rollout: &CampaignRollout, policies: Option<&HopPolicies>) -> Vec<HopResults> {
    let mut groups = BTreeMap::<(HopResult, String), Vec<Name>>::new();
    for (cluster, turn) in rollout.turns().into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        let (result, cause) = match turn {
            Turn::Ended(HopResult::Completed, _) => match policies.and_then(|it| it.violated_by(&cluster, cx.now)) {
                Some(policy) => (HopResult::Failed, format!("it completed, and then no longer met {policy}")),
                None => (HopResult::Completed, String::new()),
            },
            Turn::Ended(result, cause) => (result, clip(mask(&cause, &cluster), CAUSE_BYTES)),
            Turn::InFlight | Turn::BetweenSteps => (HopResult::Failed, "its rollout ended before it did".into()),
        };
        let mut key = (result, cause);
        if groups.len() > MOST_CAUSES && !groups.contains_key(&key) && result != HopResult::Completed {
            key.1 =
                format!("one of many causes, which rollout {} has for as long as it is kept", rollout.metadata.name);
        }
        groups.entry(key).or_default().push(cluster);
    }
    groups.into_iter().map(|((result, cause), clusters)| HopResults { result, cause, clusters }).collect()
}

/// Whether a rollout ended early for some cause that the campaign does not know of, and so must not go round.
fn has_stopped_short(cx: &Context, rollout: &CampaignRollout, reason: &str, results: &[HopResults]) -> bool {
    let ended: std::collections::HashSet<&Name> = results.iter().flat_map(|group| &group.clusters).collect();
    let is_left = |name: &Name| !ended.contains(name) && cx.hub.fleet.get(name).is_some();
    reason == "Cancelled" || (rollout.clusters.iter().any(is_left) && !rollout.is_over_budget())
}

/// Deletes the oldest finished rollouts. An image-based plan that a cancel holds goes at once, so that it cannot go on.
pub fn prune(cx: &mut Context, rollouts: &[CampaignRollout]) {
    let kept = cx.campaign.spec.keep_rollouts.unwrap_or(5) as usize;
    let ended = cx.campaign.status.rollouts.iter().filter(|record| record.ended_at.is_some());
    for (age, record) in ended.sorted_by_key(|record| record.ended_at).rev().enumerate() {
        let is_due = age >= kept || (record.image_based && record.reason == "Cancelled");
        let rollout = rollouts.iter().find(|it| is_due && it.metadata.name == record.name && !it.is_deleted());
        cx.output.writes.extend(rollout.map(|it| ((it.kind, it.key()), ObjectWrite::Delete(it.metadata.uid.clone()))));
    }
}

/// Checks that the record fits the status, now and at the end.
pub fn check_size(cx: &Context, spec: &CheckedSpec, survey: &Survey) -> Result<(), Problem> {
    let bytes = |name: &Name| name.len() + r#""","#.len();
    let lists = |ring: usize| spec.hops.len() + usize::from(spec.rings[ring].size.is_some());
    let at_the_end: usize = survey.members.iter().map(|it| bytes(&it.cluster.name) * lists(it.ring)).sum();
    let groups = cx.status.rollouts.iter().flat_map(|record| &record.results);
    let results: usize = groups.map(|it| 60 + it.cause.len() + it.clusters.iter().map(bytes).sum::<usize>()).sum();
    let message = if at_the_end > NAMES_BYTES {
        format!("the results of {} clusters at {} hops would not fit the status", survey.members.len(), spec.hops.len())
    } else if results + 300 * cx.status.rollouts.len() > RECORD_BYTES {
        format!("the record of {} rollouts has filled the status", cx.status.rollouts.len())
    } else {
        return Ok(());
    };
    Err(Problem {
        field: "spec.clusterSelector".into(),
        message: format!("{message}: split the fleet over new campaigns"),
    })
}
