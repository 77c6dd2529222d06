//! Makes each open ring's next rollout, and keeps those that run in line with the campaign.

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{
    Address, Key, Kind, Name,
    campaign::{ImageBasedHop, RingPhase},
    cgu::{Cgu, ClusterGroupUpgradeSpec, IntOrString, PluginUse, PreCachingStrategy, Strategy},
    ibgu::{Action, ImageBasedGroupUpgradeSpec, PlanStep, RolloutStrategy},
    labels,
};

use super::{
    context::Context,
    rollouts::{CampaignRollout, Turn},
    spec::{CheckedSpec, image_based_plan},
    standing::Standing,
    survey::Survey,
};
use crate::{
    campaign_steering::{grant_pause, ring_pause},
    generator::{ObjectRef, ObjectWrite},
    hub::Topic,
};

/// A rollout's own timeout, in minutes. Each cluster has its own, so this only has to be out of the way.
const TIMEOUT: i64 = 90 * 24 * 60;

/// The minutes that a cluster's pull may take by default.
const PRE_CACHING_TIMEOUT: u32 = 480;

/// What a rollout of some ring is to run with.
struct Limits {
    max_concurrency: i64,
    cluster_timeout: i64,
    /// `None` if the ring's budget is spent.
    max_failures: Option<IntOrString>,
    plugins: Vec<PluginUse>,
}

impl Limits {
    /// For a rollout that has itself `own_failures` of the ring's failed clusters.
    fn of(cx: &Context, spec: &CheckedSpec, ring: usize, is_retry: bool, own_failures: u32) -> Limits {
        let (settings, status) = (&spec.rings[ring], &cx.status.rings[ring]);
        let (slots, budget) = match spec.written.grant.as_ref().map(|grant| grant.ring(&settings.name)) {
            Some(granted) => granted.map_or((0, None), |it| (it.max_concurrency, it.max_failures)),
            None => (settings.max_concurrency, Some(settings.budget(&status.counts, status.accepted_failures))),
        };
        let left = budget.and_then(|budget| budget.checked_sub(status.counts.failed.saturating_sub(own_failures)));
        Limits {
            // To a rollout 0 means no limit. One with no slot is denied its starts.
            max_concurrency: slots.max(1).into(),
            cluster_timeout: settings.cluster_timeout.into(),
            max_failures: match is_retry {
                true => Some(IntOrString::String("100%".into())),
                false => left.map(|left| IntOrString::Int(left.try_into().unwrap_or(i32::MAX))),
            },
            plugins: settings.plugins(is_retry),
        }
    }
}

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
        let ring = spec.rings.iter().position(|ring| ring.name == rollout.label(labels::RING));
        let own_failures = survey.members.iter().filter(|it| it.is_failed && it.rollout == Some((place, true))).count();
        let limits = ring.map(|ring| Limits::of(cx, spec, ring, rollout.is_retry(), own_failures as u32));
        // A plugin cannot join a rollout that has started, so the clusters that wait go in the next.
        let names = |plugins: &[PluginUse]| plugins.iter().map(|used| used.name.clone()).collect_vec();
        let has_plugins = limits.as_ref().is_some_and(|limits| match rollout.kind {
            Kind::ClusterGroupUpgrade => names(&limits.plugins) == names(rollout.plugins),
            _ => limits.plugins == rollout.plugins,
        });
        let ring = ring.filter(|ring| cx.status.rings[*ring].phase != RingPhase::Pending && has_plugins);
        let hop = cx.status.observed.hops.iter().position(|digest| *digest == rollout.label(labels::HOP_DIGEST));
        let has_started = rollout.running().is_some_and(|cgu| cgu.status.tranche.start.is_some());
        let fleet = &cx.hub.fleet;
        let stays = |name: &Name| match (survey.turns[place].get(name), survey.member(name)) {
            (Some(Turn::InFlight), _) => !survey.skipped.contains(name),
            (Some(_), _) => true,
            (None, Some(member)) => Some(member.ring) == ring && hop.is_some() && member.standing.hop() == hop,
            // A rollout that runs tells of a cluster that is gone, and one that has not started would wait for it.
            (None, None) => has_started && fleet.get(name).is_none(),
        };
        let changes = rollout.running().zip(limits).map(|(cgu, limits)| changed_limits(cgu, limits, has_plugins));
        patch(cx, rollout, stays, changes.unwrap_or_default());
    }
}

/// The patch of what differs from the limits, or null. The steps of an image-based plan that do not upgrade have none.
fn changed_limits(cgu: &Cgu, limits: Limits, has_plugins: bool) -> Value {
    let (strategy, mut patch) = (&cgu.spec.remediation_strategy, Value::Null);
    let Some(budget) = &strategy.max_failures else { return patch };
    let wanted = (limits.max_concurrency, limits.cluster_timeout, limits.max_failures.unwrap_or(IntOrString::Int(0)));
    if (strategy.max_concurrency, strategy.cluster_timeout, budget.clone()) != wanted {
        patch["remediationStrategy"] =
            json!({ "maxConcurrency": wanted.0, "clusterTimeout": wanted.1, "maxFailures": wanted.2 });
    }
    if has_plugins && limits.plugins != cgu.spec.plugins {
        patch["plugins"] = json!(limits.plugins);
    }
    patch
}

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
        let ready = members().filter(|member| member.rollout.is_none());
        let groups =
            ready.filter_map(|it| Some((it.standing.ready_for(cx.now)?, it.cluster.name.clone()))).into_group_map();
        // The largest goes first, so that a few latecomers never keep the rest of the ring waiting.
        let groups = groups.into_iter().filter(|((_, is_retry), _)| may_start(*is_retry));
        let Some(((hop, is_retry), clusters)) = groups.min_by_key(|(key, all)| (std::cmp::Reverse(all.len()), *key))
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
        managed_policies: written.managed_policies.clone(),
        manifest_work_templates: written.manifest_work_templates.clone(),
        remediation_strategy: Strategy {
            mode: "Sliding".into(),
            max_concurrency: limits.max_concurrency,
            cluster_timeout: limits.cluster_timeout,
            timeout: TIMEOUT,
            max_failures: limits.max_failures,
            end_early: true,
            ..Strategy::default()
        },
        pre_caching: pre_caching.is_some(),
        pre_caching_strategy: pre_caching.map(|it| with_timeout(it.strategy.clone())).unwrap_or_default(),
        pre_caching_config_ref: pre_caching.map(|it| it.config_ref.clone()).unwrap_or_default(),
        plugins: limits.plugins,
        ..ClusterGroupUpgradeSpec::default()
    };
    owner.create(Kind::ClusterGroupUpgrade, key, json!({ "metadata": metadata, "spec": spec }))
}

fn with_timeout(strategy: PreCachingStrategy) -> PreCachingStrategy {
    PreCachingStrategy {
        timeout: if strategy.timeout == 0 { PRE_CACHING_TIMEOUT } else { strategy.timeout },
        ..strategy
    }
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
            max_concurrency: preps.filter(|_| actions == [Action::Prep]).unwrap_or(limits.max_concurrency),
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
