//! Makes each open ring's next rollout.

use std::cmp::Reverse;

use itertools::Itertools;
use serde_json::json;
use tranche_api::{
    Address, Key, Kind, Name,
    campaign::{ImageBasedHop, RingPhase},
    cgu::{ClusterGroupUpgradeSpec, Strategy},
    ibgu::{Action, ImageBasedGroupUpgradeSpec, PlanStep, RolloutStrategy},
    labels,
};

use super::{
    context::Context,
    limits::{Limits, pre_caching_strategy},
    running::LONGEST_IDLE,
    spec::{CheckedSpec, image_based_plan},
    standing::Standing,
    survey::Survey,
};
use crate::{
    campaign_steering::{grant_pause, ring_pause},
    generator::{ObjectRef, ObjectWrite},
    hub::Topic,
    ibgu::no_cluster,
};

/// A rollout's own timeout, in minutes. Each cluster has its own, so this only has to be out of the way.
const TIMEOUT: i64 = 90 * 24 * 60;

/// Makes a rollout for each open ring that has none, and has clusters that are ready. While `is_failing`, only those that
/// have failed before are. Returns what is in the way, if a user may have to see to that.
pub fn start(cx: &mut Context, spec: &CheckedSpec, survey: &Survey, is_failing: bool) -> Option<String> {
    let grant = spec.written.grant.as_ref();
    if grant.is_some_and(|grant| grant_pause(grant, cx.now).is_some()) {
        return None;
    }
    for (ring, settings) in spec.rings.iter().enumerate() {
        let is_busy = survey.rollouts.iter().any(|rollout| rollout.label(labels::RING) == settings.name);
        if is_busy || cx.status.rings[ring].phase == RingPhase::Pending {
            continue;
        }
        let members = || survey.members.iter().filter(|member| member.ring == ring);
        // They would miss the next hop's rollout by minutes, and wait for its end.
        let is_any_reporting = members().any(|member| matches!(member.standing, Standing::Reporting(..)));
        let may_start = |is_retry: bool| {
            (is_retry || !(is_failing || is_any_reporting))
                && grant.is_none_or(|grant| ring_pause(grant, &settings.name, is_retry).is_none())
                && Limits::of(cx, spec, ring, is_retry, 0).max_failures.is_some()
        };
        let ready = members().filter(|member| member.place.is_none());
        let groups =
            ready.filter_map(|it| Some((it.standing.ready_for(cx.now)?, it.cluster.name.clone()))).into_group_map();
        // The largest goes first, so that a few latecomers never keep the rest of the ring waiting. What a rollout
        // that gave way has left goes last.
        let previous = cx.status.rollouts.iter().rfind(|record| record.ring == settings.name);
        let previous =
            previous.filter(|record| record.ended_at.is_some_and(|end| end - record.created_at >= LONGEST_IDLE));
        let is_left_over = |(hop, is_retry): (usize, bool)| {
            previous.is_some_and(|it| (&it.version, it.is_retry) == (&spec.hops[hop].written.version, is_retry))
        };
        let groups = groups.into_iter().filter(|((_, is_retry), _)| may_start(*is_retry));
        let Some(((hop, is_retry), clusters)) =
            groups.min_by_key(|(key, all)| (is_left_over(*key), Reverse(all.len()), *key))
        else {
            continue;
        };
        let ((kind, key), write) = create(cx, spec, ring, hop, is_retry, clusters);
        if cx.hub.cgus.contains_key(&key) || cx.hub.ibgus.contains_key(&key) {
            cx.output
                .topics
                .extend([Topic::Cgu(key.clone()), Topic::Object(Kind::ImageBasedGroupUpgrade, key.clone())]);
            return Some(format!("{kind} {key} cannot be made while another object has that name"));
        }
        cx.once_stored.push(((kind, key), write));
    }
    None
}

/// The name follows from the stored record, so a create that is repeated makes no second rollout.
fn create(
    cx: &Context,
    spec: &CheckedSpec,
    ring: usize,
    hop: usize,
    is_retry: bool,
    clusters: Vec<Name>,
) -> (Address, ObjectWrite) {
    let (campaign, ring_name, written) = (&cx.campaign.metadata, &spec.rings[ring].name, spec.hops[hop].written);
    let mut names = (1..).map(|number| format!("{}-{ring_name}-{number}", campaign.name));
    let name = names.find(|name| cx.status.rollouts.iter().all(|record| record.name != *name)).unwrap_or_default();
    let key = Key::new(campaign.namespace.clone(), name);
    let mut metadata = json!({ "labels": {
        labels::CAMPAIGN: campaign.name,
        labels::RING: ring_name,
        labels::HOP: written.version,
        labels::HOP_DIGEST: cx.status.observed.hops.get(hop),
    }});
    if is_retry {
        metadata["labels"][labels::RETRY] = json!("true");
    }
    let (owner, limits) = (ObjectRef::new(Kind::Campaign, campaign), Limits::of(cx, spec, ring, is_retry, 0));
    let pre_caching = spec.written.pre_caching.as_ref();
    if let Some(image_based) = &written.image_based {
        let preps = pre_caching.map(|it| it.strategy.max_concurrency.into()).filter(|most| *most > 0);
        let spec = image_based_spec(image_based, clusters, limits, preps);
        return owner.create(Kind::ImageBasedGroupUpgrade, key, json!({ "metadata": metadata, "spec": spec }));
    }
    let pre_caching = pre_caching.filter(|_| !written.managed_policies.is_empty());
    let spec = ClusterGroupUpgradeSpec {
        enable: true,
        clusters,
        cluster_label_selectors: vec![no_cluster()],
        managed_policies: written.managed_policies.clone(),
        manifest_work_templates: written.manifest_work_templates.clone(),
        remediation_strategy: Strategy {
            mode: "Sliding".into(),
            max_concurrency: limits.max_concurrency.into(),
            cluster_timeout: limits.cluster_timeout,
            timeout: TIMEOUT,
            max_failures: limits.max_failures,
            end_early: true,
            ..Strategy::default()
        },
        pre_caching: pre_caching.is_some(),
        pre_caching_strategy: pre_caching.map(pre_caching_strategy).unwrap_or_default(),
        pre_caching_config_ref: pre_caching.map(|it| it.config_ref.clone()).unwrap_or_default(),
        plugins: limits.plugins,
        ..ClusterGroupUpgradeSpec::default()
    };
    owner.create(Kind::ClusterGroupUpgrade, key, json!({ "metadata": metadata, "spec": spec }))
}

/// `preps` is how many clusters may be at a step with only Prep, if not as many as at the others.
fn image_based_spec(
    hop: &ImageBasedHop,
    clusters: Vec<Name>,
    limits: Limits,
    preps: Option<i64>,
) -> ImageBasedGroupUpgradeSpec {
    let step = |actions: Vec<Action>| {
        let upgrades = actions.contains(&Action::Upgrade);
        let rollout_strategy = RolloutStrategy {
            mode: "Sliding".into(),
            max_concurrency: preps.filter(|_| actions == [Action::Prep]).unwrap_or(limits.max_concurrency.into()),
            cluster_timeout: limits.cluster_timeout,
            timeout: TIMEOUT,
            max_failures: limits.max_failures.clone().filter(|_| upgrades),
            ..RolloutStrategy::default()
        };
        PlanStep { actions, rollout_strategy, plugins: if upgrades { limits.plugins.clone() } else { vec![] } }
    };
    ImageBasedGroupUpgradeSpec {
        ibu_spec: hop.ibu_spec.clone(),
        cluster_label_selectors: vec![Default::default()],
        clusters: Some(clusters),
        plan: image_based_plan(hop).into_iter().map(step).collect(),
    }
}
