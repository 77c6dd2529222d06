//! What is wrong with a campaign: in its spec, on its fleet, and in the rollouts that it would make.

use itertools::Itertools;
use serde_json::json;
use tranche_api::{
    Key, Kind, Name,
    campaign::{Ring, StoredCampaign},
    condition,
};
use tranche_core::{
    campaign::{CampaignHold, Standing, Survey, check_spec},
    operator::{RolloutStatus, Summary},
    rollout::PROGRESSING,
};

use super::{Finding, PLAYED, Severity};
use crate::{
    builder::{SetupBuilder, campaigns::Campaign},
    input::hop_specs,
    report::leading_field,
    text::{count, some},
    world::{Edit, World, WorldError},
};

/// How many of a ring's sites the rollout has that stands for its own.
const SAMPLE: usize = 100;

/// Checks a campaign that `world` has played, disabled. The `absent` plugins are left out.
pub(super) fn check(
    campaign: &Campaign,
    builder: &SetupBuilder,
    world: &mut World,
    absent: &[Name],
    notes: &mut Vec<String>,
) -> Result<Vec<Finding>, WorldError> {
    let Some(played) = world.campaign(&campaign.key).cloned() else { return Ok(vec![]) };
    let faults = check_spec(&StoredCampaign { spec: campaign.spec.clone(), ..played.clone() });
    if !faults.is_empty() {
        let findings = faults.iter().map(|it| campaign.finding(&it.field, Severity::Error, "Invalid", &it.message));
        return Ok(findings.collect());
    }
    let hub = world.view();
    let Ok(survey) = Survey::of(&played, &hub, world.zero() + world.now()) else { return Ok(vec![]) };
    let mut findings = hold(campaign, &played);
    if survey.members.iter().any(|member| builder.is_invented(&member.cluster.name)) {
        notes.push(format!(
            "the versions and rings of {} are not checked: give its ManagedClusters, or --from-hub",
            campaign.key
        ));
    } else {
        findings.extend(fleet(campaign, &played, &survey));
    }
    let samples = campaign.spec.rings.iter().enumerate().flat_map(|(place, ring)| {
        let members = survey.members.iter().filter(|it| it.ring == place && it.standing.hop().is_some());
        let sites = members.map(|member| member.cluster.name.clone()).take(SAMPLE).collect_vec();
        (0..campaign.spec.hops.len()).map(move |hop| (ring, hop, sites.clone()))
    });
    // A hop that is at fault would only be told of again.
    let is_valid = findings.iter().all(|finding| finding.reason != "Invalid");
    let samples = samples
        .filter(|(_, hop, sites)| is_valid && !sites.is_empty() && campaign.spec.hops[*hop].image_based.is_none());
    let made = samples.map(|(ring, hop, sites)| (ring, hop, make_rollout(campaign, ring, hop, sites, absent, world)));
    let made = made.collect_vec();
    world.run(world.now() + PLAYED)?;
    let refusals = made.iter().filter_map(|(ring, hop, key)| {
        let summary = Summary::of(world.cgus().get(key)?, world.zero());
        matches!(summary.phase, RolloutStatus::Invalid | RolloutStatus::Failed).then_some((ring, hop, summary))
    });
    findings.extend(refusals.unique_by(|(.., summary)| summary.message.clone()).map(|(ring, hop, summary)| {
        // Each of these may rest on what was not given, or on the network.
        let is_doubtful = ["PluginFailed", "PrecacheSpecIncomplete"].contains(&summary.reason.as_str());
        let severity = if is_doubtful { Severity::Warning } else { Severity::Error };
        let message = format!("its rollout in ring {} would be refused: {}", ring.name, summary.message);
        campaign.finding(&format!("spec.hops[{hop}]"), severity, &summary.reason, &message)
    }));
    Ok(findings)
}

impl Campaign {
    fn finding(&self, field: &str, severity: Severity, reason: &str, message: &str) -> Finding {
        let (rollout, source) = (Some(self.key.to_string()), Some(self.place.line_of(field)));
        Finding { severity, reason: reason.into(), rollout, source, message: format!("{field}: {message}") }
    }
}

/// What the reconciler finds beyond the spec: in the hops' policies, and in the rings' selectors.
fn hold(campaign: &Campaign, played: &StoredCampaign) -> Vec<Finding> {
    let Some(progress) = condition::find(&played.status.conditions, PROGRESSING) else { return vec![] };
    let error = |field: &str, message: &str| campaign.finding(field, Severity::Error, &progress.reason, message);
    match progress.reason.parse() {
        Ok(CampaignHold::Invalid) => {
            let faults = progress.message.replace("; spec.", "\nspec.");
            let faults = faults.lines().map(|fault| (leading_field(fault), fault));
            // Its sites are spread over hubs, so one status need not hold them all.
            let faults = faults.filter(|(field, _)| campaign.spec.hubs.is_none() || *field != "spec.clusterSelector");
            faults.map(|(field, fault)| error(field, fault[field.len()..].trim_start_matches([':', ' ']))).collect()
        }
        Ok(CampaignHold::RingsOverlap) => vec![error("spec.rings", &progress.message)],
        Ok(CampaignHold::HopEdited) => vec![error("spec.hops", &progress.message)],
        _ => vec![],
    }
}

/// The sites that no hop fits, and the rings that would have none.
fn fleet(campaign: &Campaign, played: &StoredCampaign, survey: &Survey) -> Vec<Finding> {
    if survey.members.is_empty() {
        return vec![campaign.finding(
            "spec.clusterSelector",
            Severity::Error,
            "NoClusters",
            "matches no ManagedCluster",
        )];
    }
    let unfit = survey.members.iter().filter_map(|member| match &member.standing {
        Standing::Unfit(cause) => Some((cause, &member.cluster.name)),
        _ => None,
    });
    let unfit = unfit.into_group_map().into_iter().sorted().map(|(cause, sites)| {
        let message = format!("no hop fits {} ({}), since {cause}", count(sites.len(), "site"), some(&sites));
        campaign.finding("spec.hops", Severity::Warning, "NoHopFits", &message)
    });
    let rings = campaign.spec.rings.iter().zip(&survey.counts).enumerate();
    let has_passed = |ring: &Ring| played.status.ring(&ring.name).is_some_and(|it| it.passed_at.is_some());
    let empty = rings.filter(|(_, (ring, counts))| counts.total == 0 && !has_passed(ring)).map(|(place, (ring, _))| {
        let (severity, effect) = match place + 1 == campaign.spec.rings.len() {
            true => (Severity::Warning, "is left with no site to upgrade"),
            false => (Severity::Error, "has no site to upgrade, so the campaign would hold there"),
        };
        campaign.finding(
            &format!("spec.rings[{place}]"),
            severity,
            "RingEmpty",
            &format!("ring {} {effect}", ring.name),
        )
    });
    unfit.chain(empty).collect()
}

/// Has a disabled rollout made like those of a ring at a hop, so that it and its plugins are validated.
fn make_rollout(
    campaign: &Campaign,
    ring: &Ring,
    hop: usize,
    sites: Vec<Name>,
    absent: &[Name],
    world: &mut World,
) -> Key {
    let (Campaign { key, spec: whole, .. }, own) = (campaign, &ring.strategy);
    let mut spec = hop_specs(whole).swap_remove(hop);
    let plugins = ring.plugins.iter().chain(&whole.plugins).unique_by(|used| &used.name);
    let plugins = plugins.filter(|used| spec.plugins.contains(used) && !absent.contains(&used.name)).cloned().collect();
    (spec.enable, spec.clusters, spec.cluster_label_selectors, spec.plugins) = (false, sites, vec![], plugins);
    let strategy = &mut spec.remediation_strategy;
    strategy.mode = "Sliding".into();
    strategy.max_concurrency = own.max_concurrency.or(whole.strategy.max_concurrency).unwrap_or(1).into();
    strategy.cluster_timeout = own.cluster_timeout.or(whole.strategy.cluster_timeout).unwrap_or(240).into();
    strategy.timeout = crate::builder::MAX_RUN.num_minutes();
    let key = Key::new(key.namespace.clone(), format!("{}-{}-{}", key.name, ring.name, hop + 1));
    let object = json!({ "metadata": { "namespace": key.namespace, "name": key.name }, "spec": spec });
    world.schedule(world.now(), Edit::Create(Kind::ClusterGroupUpgrade, object));
    key
}
