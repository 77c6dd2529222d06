//! Makes the batches, and starts a rollout by fixing them.

use std::collections::HashSet;

use itertools::Itertools;
use strum::IntoEnumIterator;
use tranche_api::Name;

use super::blocking;
use crate::{
    hook::Outcome,
    rollout::{
        contents,
        context::Context,
        messages,
        plugins::{chain, owed},
        preparation::{self, settings},
        reason::{Ending, Exclusion},
        results,
        state::{
            ClusterSet, StartRecord, cluster::SiteStatus, conditions::PROGRESSING, hooks::HookStage, jobs::JobKind,
            phase::PhaseChange,
        },
    },
    text::{some_of, start_stamp},
};

fn canaries<'a>(cx: &Context<'a>) -> &'a [Name] {
    &cx.cgu.spec.remediation_strategy.canaries
}

/// Each canary that has work is a batch of its own, first. The others follow in order: `concurrency` to a batch, or all
/// in one if it is a sliding window.
pub fn make_batches(cx: &mut Context, owing: Vec<&Name>) {
    let canaries = canaries(cx);
    let first = canaries.iter().unique().filter(|canary| owing.contains(canary)).map(|canary| vec![canary.clone()]);
    let others = owing.iter().copied().filter(|cluster| !canaries.contains(cluster)).cloned().collect_vec();
    let size = if cx.state.sliding { others.len() } else { cx.state.concurrency };
    cx.state.clusters.set_plan(first.chain(others.chunks(size.max(1)).map(<[Name]>::to_vec)).collect_vec().into());
}

/// Starts the rollout, unless too many clusters turn out to be left out. The first batch is admitted in the same
/// reconcile, and so in the same write.
pub fn run(cx: &mut Context, selected: &[Name], unproven: &HashSet<Name>) -> Result<(), Ending> {
    let filtered = leave_out(cx, blocking::filtered_out(cx), Exclusion::BlockingFilter);
    end_refused(cx).and(filtered)?;
    for job in JobKind::iter() {
        leave_out(cx, preparation::failed_at(cx, job), Exclusion::FailedJob(job))?;
    }
    for cluster in canaries(cx).iter().filter(|canary| selected.contains(canary)).chain(selected).unique() {
        if cx.state.clusters.get(cluster).skip().is_some_and(|skip| skip.status == SiteStatus::AlreadyCompliant) {
            results::complete(cx, cluster);
        }
    }
    cx.state.retry_selection = None;
    for cluster in cx.state.plan().clone().clusters() {
        cx.state.hooks.enter(Some(cluster.clone()), HookStage::BeforeEnable);
    }
    let goes_without = |name, job| settings::is_on(cx, job) && !settings::needs_job(cx, job, name, unproven);
    let unprepared = cx.state.planned().filter(|name| JobKind::iter().any(|job| goes_without(name, job)));
    record(cx, ClusterSet::new(unprepared.cloned().collect()));
    cx.state.hooks.enter(None, HookStage::Starting);
    cx.state.change_phase(PhaseChange::Start);
    cx.state.conditions.set(PROGRESSING, true, messages::in_progress(cx.state.has_works()), cx.now);
    Ok(())
}

/// Drops clusters from the plan. It is an error if none is left, or a canary is among them.
fn leave_out(cx: &mut Context, dropped: Vec<Name>, exclusion: Exclusion) -> Result<(), Ending> {
    if dropped.is_empty() {
        return Ok(());
    }
    cx.state.warn(format!("Left out, since {}: {}", exclusion.cause(), some_of(&dropped)));
    dropped.iter().for_each(|cluster| cx.state.never_starts(cluster, exclusion.cause()));
    let (dropped, plan) = (HashSet::<Name>::from_iter(dropped), cx.state.plan().clone());
    make_batches(cx, plan.clusters().filter(|name| !dropped.contains(*name)).collect());
    let lost = canaries(cx).iter().filter(|canary| dropped.contains(*canary)).cloned().collect_vec();
    if cx.state.plan().is_empty() {
        Err(Ending::NoneLeft(exclusion))
    } else if !lost.is_empty() {
        Err(Ending::CanariesLeftOut(exclusion, lost))
    } else {
        Ok(())
    }
}

/// Gives the clusters that planning refused their results. It is an error if a canary is among them.
fn end_refused(cx: &mut Context) -> Result<(), Ending> {
    let mut lost_canary = None;
    for (cluster, skip) in cx.state.clusters.clone().skips().filter(|(_, skip)| skip.status == SiteStatus::Refused) {
        results::fail(cx, cluster, Outcome::Refused, skip.reason.as_str());
        if canaries(cx).contains(cluster) {
            lost_canary.get_or_insert(format!("The canary {cluster} is refused: {}", skip.reason));
        }
    }
    lost_canary.map_or(Ok(()), |message| Err(Ending::Refused(message)))
}

/// Records what is true now, for a rollout that is starting or that is taken over from TALM.
pub fn record(cx: &mut Context, unprepared: ClusterSet) {
    let is_canary = |batch: &&Vec<Name>| matches!(batch.as_slice(), [only] if canaries(cx).contains(only));
    let overrides = cx.cgu.spec.plugins.iter().filter(|used| !used.settings.is_empty());
    let plugins = chain::pins(cx);
    cx.state.start = Some(StartRecord {
        canaries: cx.state.plan().iter().take_while(is_canary).count(),
        not_owed: cx.state.listed_policies().map(|policy| contents::not_owing(cx, policy)).collect(),
        unprepared,
        acting: vec![],
        acting_early: vec![],
        needs_fleet_grant: !plugins.is_empty(),
        plugins,
        settings: overrides.map(|used| (used.name.clone(), used.settings.clone())).collect(),
        offline: ClusterSet::default(),
        spec: None,
        named: ClusterSet::default(),
    });
    cx.state.started_at.get_or_insert(start_stamp(cx.now));
    cx.state.hooks.enter(None, HookStage::Idle);
    owed::follow(cx);
}
