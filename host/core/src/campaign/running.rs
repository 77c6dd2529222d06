//! Keeps the rollouts that run in line with their campaign: their limits, their clusters, and a cancel.

use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{
    Kind, Name,
    campaign::RingPhase,
    cgu::{Cgu, PluginUse},
    labels,
};

use super::{
    context::Context,
    limits::{Limits, pre_caching_strategy},
    rollouts::{CampaignRollout, Turn},
    spec::CheckedSpec,
    survey::{Place, Survey},
};
use crate::campaign_steering::is_upgrading_step;

/// A rollout that has started no cluster for this long gives way to its ring's other work. Every weekly window has come by then.
pub const LONGEST_IDLE: TimeDelta = TimeDelta::days(7);

/// Cancels the rollouts that run.
pub fn cancel(cx: &mut Context, rollouts: &[CampaignRollout]) {
    for cgu in rollouts.iter().filter_map(CampaignRollout::running).filter(|cgu| !cgu.spec.cancel) {
        patch_cgu(cx, cgu, json!({ "cancel": true }));
    }
}

fn patch_cgu(cx: &mut Context, cgu: &Cgu, spec: Value) {
    cx.patch_rollout((Kind::ClusterGroupUpgrade, cgu.metadata.key()), &cgu.metadata.resource_version, spec);
}

/// Takes only the skipped clusters out of the rollouts that run. Under a hold, nothing else is known to be as it should.
pub fn withdraw_skipped(cx: &mut Context, survey: &Survey) {
    for rollout in &survey.rollouts {
        patch(cx, rollout, |name| !survey.skipped.contains(name), Value::Null);
    }
}

/// Takes out of a rollout the clusters that do not stay, and patches its running ClusterGroupUpgrade with `spec` too.
fn patch(cx: &mut Context, rollout: &CampaignRollout, stays: impl Fn(&Name) -> bool, mut spec: Value) {
    let shortened = |clusters: &[Name]| {
        let kept = clusters.iter().filter(|name| stays(name)).collect_vec();
        (kept.len() < clusters.len()).then(|| json!(kept))
    };
    if let Some(clusters) = shortened(rollout.clusters).filter(|_| rollout.kind == Kind::ImageBasedGroupUpgrade) {
        let version = &rollout.metadata.resource_version;
        cx.patch_rollout((rollout.kind, rollout.key()), version, json!({ "clusters": clusters }));
    }
    let Some(cgu) = rollout.running() else { return };
    if let Some(clusters) = shortened(&cgu.spec.clusters) {
        spec["clusters"] = clusters;
    }
    if !spec.is_null() {
        patch_cgu(cx, cgu, spec);
    }
}

/// Gives the rollouts that run their present limits, and takes out the clusters that they must not start.
pub fn follow(cx: &mut Context, spec: &CheckedSpec, survey: &Survey) {
    for (place, rollout) in survey.rollouts.iter().enumerate() {
        let ring = spec.ring_named(&rollout.label(labels::RING));
        let own = Some(Place { rollout: place, has_had_turn: true });
        let own_failures = survey.members.iter().filter(|it| it.is_failed && it.place == own).count();
        let limits = ring.map(|ring| Limits::of(cx, spec, ring, rollout.is_retry(), own_failures as u32));
        // A plugin cannot join a rollout that has started, so the clusters that wait go in the next.
        let names = |plugins: &[PluginUse]| plugins.iter().map(|used| used.name.clone()).collect_vec();
        let has_plugins = limits.as_ref().is_some_and(|limits| match rollout.kind {
            Kind::ClusterGroupUpgrade => names(&limits.plugins) == names(rollout.plugins),
            _ => limits.plugins == rollout.plugins,
        });
        let hop = cx.status.observed.hops.iter().position(|digest| *digest == rollout.label(labels::HOP_DIGEST));
        let is_open = |ring: &usize| cx.status.rings[*ring].phase != RingPhase::Pending;
        let ring = ring.filter(|ring| is_open(ring) && has_plugins && hop.is_some());
        let ring = ring.filter(|ring| !gives_way(cx, spec, survey, rollout, *ring));

        let (fleet, has_started) =
            (&cx.hub.fleet, rollout.running().is_some_and(|cgu| cgu.status.tranche.start.is_some()));
        let stays = |name: &Name| match (survey.turns[place].get(name), survey.member(name)) {
            (Some(Turn::InFlight), _) => !survey.skipped.contains(name),
            (Some(_), _) => true,
            (None, Some(member)) => Some(member.ring) == ring && member.standing.hop() == hop,
            // A rollout that runs tells of a cluster that is gone, and one that has not started would wait for it.
            (None, None) => has_started && fleet.get(name).is_none(),
        };
        let loses_a_word =
            ring.is_none() && rollout.needs_a_person(&cx.hub.requests) && !rollout.clusters.iter().all(stays);
        if let Some(record) = cx.status.rollouts.iter_mut().find(|record| record.name == rollout.metadata.name) {
            let record = Arc::make_mut(record);
            record.max_concurrency = limits.as_ref().map_or(0, |limits| limits.max_concurrency);
            if loses_a_word {
                record.stopped = format!("An edit has emptied rollout {} while that waited for a person", record.name);
            }
        }
        let changes = rollout.running().zip(limits).map(|(cgu, limits)| changed_limits(cgu, limits, has_plugins));
        let mut changes = changes.unwrap_or_default();
        if let Some(strategy) = rollout.running().and_then(|cgu| changed_pre_caching(cgu, spec)) {
            changes["preCachingStrategy"] = strategy;
        }
        patch(cx, rollout, stays, changes);
    }
}

/// The patch of a rollout's `preCachingStrategy`, if it still pre-caches and the campaign has another.
fn changed_pre_caching(cgu: &Cgu, spec: &CheckedSpec) -> Option<Value> {
    let wanted = pre_caching_strategy(spec.written.pre_caching.as_ref()?);
    if !cgu.spec.pre_caching || cgu.status.tranche.start.is_some() || cgu.spec.pre_caching_strategy == wanted {
        return None;
    }
    let mut patch = json!(wanted);
    for field in json!(cgu.spec.pre_caching_strategy).as_object()?.keys() {
        patch.as_object_mut()?.entry(field).or_insert(Value::Null);
    }
    Some(patch)
}

/// Whether a rollout that starts nothing is to end, so that the ring's next one can be made. In a failing ring that is one
/// of the clusters that failed.
fn gives_way(cx: &mut Context, spec: &CheckedSpec, survey: &Survey, rollout: &CampaignRollout, ring: usize) -> bool {
    let Some(since) = rollout.idle_since().filter(|_| !rollout.needs_a_person(&cx.hub.requests)) else { return false };
    let is_failing = match &spec.written.grant {
        Some(grant) => grant.ring(&spec.rings[ring].name).is_some_and(|granted| granted.max_failures.is_none()),
        None => cx.status.rings.iter().any(|ring| ring.phase == RingPhase::Failing),
    };
    if is_failing && !rollout.is_retry() {
        return survey.counts[ring].retrying > 0 && cx.is_due_or_requeue(since + spec.retry_after);
    }
    let mut others =
        survey.members.iter().filter(|it| it.ring == ring && it.place.is_none_or(|place| place.has_had_turn));
    let has_other_work = others.any(|it| it.standing.ready_for(cx.now).is_some());
    has_other_work && cx.steering.pause().is_none() && cx.is_due_or_requeue(since + LONGEST_IDLE)
}

/// The patch of what differs from the limits, or null.
fn changed_limits(cgu: &Cgu, limits: Limits, has_plugins: bool) -> Value {
    let (strategy, mut patch) = (&cgu.spec.remediation_strategy, Value::Null);
    if !is_upgrading_step(cgu) {
        return patch;
    }
    // With the ring's budget spent, the rollout is denied its starts. A lower budget would end it, and any hold with it.
    let wanted =
        (limits.max_concurrency.into(), limits.cluster_timeout, limits.max_failures.or(strategy.max_failures.clone()));
    if (strategy.max_concurrency, strategy.cluster_timeout, strategy.max_failures.clone()) != wanted {
        patch["remediationStrategy"] =
            json!({ "maxConcurrency": wanted.0, "clusterTimeout": wanted.1, "maxFailures": wanted.2 });
    }
    if has_plugins && limits.plugins != cgu.spec.plugins {
        patch["plugins"] = json!(limits.plugins);
    }
    patch
}
