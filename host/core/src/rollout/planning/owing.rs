//! Finds the selected clusters that have something to do, and skips the others.
//!
//! Until the start a skip is all that a cluster gets, since an edit may yet let it in.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use tranche_api::Name;

use super::policies;
use crate::{
    compliance::Compliance,
    hook::Point,
    rollout::{
        context::Context, downgrades::Releases, messages, plugins::chain, reason::ValidationError,
        state::cluster::SiteStatus, steps::Steps, timers::Timer,
    },
    steering,
    text::some_of,
};

/// What planning found of the verdicts that read Compliant.
#[derive(Default)]
pub struct Unproven {
    /// The clusters that are planned only because such a verdict may be about an earlier text.
    pub clusters: HashSet<Name>,
    /// When the answers that are on their way should have come, and stood for long enough.
    pub timers: Vec<Timer>,
    /// Whether some cluster would complete on its verdicts alone.
    pub is_any_believed: bool,
}

/// Chooses the policies, and returns the clusters that owe one of them.
pub fn find<'s>(cx: &mut Context, selected: &'s [Name]) -> Result<(Vec<&'s Name>, Unproven), ValidationError> {
    // A policy is found through its clusters, and may be bound only to some that an earlier attempt completed.
    policies::choose(cx, &selected.iter().chain(cx.state.clusters.ended()).cloned().collect_vec())?;
    let steps = Steps::load(cx);
    // A cluster can comply and be broken. So it still owes a completion gate its answer, and a retry its actions.
    let takes_compliant = chain::is_binding_at(cx, Point::CompletionGate) || cx.state.retry_selection.is_some();
    let (mut owing, mut unbound, mut unproven) = (vec![], vec![], Unproven::default());
    for cluster in selected {
        let found = steps.policies().map(|(index, policy)| {
            policy.compliance_without(cluster, cx.now, &steps.superseded_templates(cluster, index))
        });
        let found = found.filter(|compliance| *compliance != Compliance::Unbound).collect_vec();
        if found.is_empty() {
            unbound.push(cluster);
            cx.state.skip(cluster, SiteStatus::NotBound, "");
            continue;
        }
        if found.iter().all(|compliance| !compliance.is_owed() || compliance.is_in_doubt()) {
            unproven.add(cx, &steps, cluster, &found);
        }
        if takes_compliant || found.iter().any(|compliance| compliance.is_owed()) {
            owing.push(cluster);
        } else {
            cx.state.skip(cluster, SiteStatus::AlreadyCompliant, "");
        }
    }
    if !unbound.is_empty() {
        cx.state.warn(format!("No listed policy is bound to {}, so nothing is done there", some_of(&unbound)));
    }
    let canaries = cx.cgu.spec.remediation_strategy.canaries.iter();
    let canaries = canaries.filter(|canary| unbound.contains(canary)).unique().cloned().collect_vec();
    if canaries.is_empty() { Ok((owing, unproven)) } else { Err(ValidationError::UnboundCanaries(canaries)) }
}

impl Unproven {
    /// Takes note of a cluster of which all that was `found` reads Compliant.
    fn add(&mut self, cx: &Context, steps: &Steps, cluster: &Name, found: &[Compliance]) {
        self.timers.extend(found.iter().filter_map(|compliance| match *compliance {
            Compliance::ProvenFrom(time) => Some(Timer::Confirmed(time)),
            Compliance::Stale(edited_at) if cx.hub.is_available(cluster) => Some(Timer::EditAnswer(edited_at)),
            _ => None,
        }));
        // New values of a hub template show nowhere until the propagator gets to this cluster's child.
        let propagated_at = steps.policies().filter_map(|(_, policy)| cx.hub.propagated_at.get(policy.key)).max();
        self.timers.extend(propagated_at.map(|last| Timer::Settle(*last, cx.input.timing)));
        if found.iter().any(|compliance| compliance.is_in_doubt()) {
            self.clusters.insert(cluster.clone());
        } else {
            self.is_any_believed |= steps.policies().any(|(_, policy)| policy.has_reports);
        }
    }
}

/// Keeps the clusters that someone has skipped out of the plan, and so out of pre-caching and the backup. A canary stays
/// in it, so that the others do not go ahead without it.
pub fn without_skipped<'s>(cx: &mut Context, mut owing: Vec<&'s Name>) -> Vec<&'s Name> {
    let canaries = &cx.cgu.spec.remediation_strategy.canaries;
    let skips: HashMap<_, _> = cx.steering.skips().filter(|(name, _)| !canaries.contains(name)).collect();
    owing.retain(|&cluster| {
        let Some(request) = skips.get(cluster) else { return true };
        cx.state.skip(cluster, SiteStatus::Skipped, messages::skipped(&steering::record(request)));
        false
    });
    owing
}

/// Keeps the clusters that would be downgraded out of the plan, and so out of pre-caching and the backup.
pub fn without_downgrades<'s>(cx: &mut Context, mut owing: Vec<&'s Name>) -> Vec<&'s Name> {
    let releases = Releases::of(cx);
    owing.retain(|&cluster| {
        let Some(downgrade) = releases.downgrade(cluster, 0) else { return true };
        cx.state.skip(cluster, SiteStatus::Refused, downgrade.to_string());
        false
    });
    let refused = cx.state.skipped_as(SiteStatus::Refused).cloned().collect_vec();
    if !refused.is_empty() {
        cx.state.warn(format!("Refused, since they report a higher release than is asked for: {}", some_of(&refused)));
    }
    owing
}
