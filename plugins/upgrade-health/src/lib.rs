//! Says how each site's OpenShift upgrade is going, and gates the rollout on that.
//!
//! This file, [`site`] and [`target`] ask the host. The rest are pure functions of what it answered.

mod gate;
mod health;
mod mentions;
mod minute;
mod objects;
mod policy;
mod report;
mod settings;
mod site;
mod target;
#[cfg(test)]
mod tests;
mod text;
mod verdict;

use std::{collections::BTreeMap, time::Duration};

use serde::Deserialize;
use serde_json::Value;
use tranche_sdk::{
    Condition, Decision, Gate, Grants, Metadata, Plugin, Point, Report, Result, Subject, context, metadata,
};

use crate::{minute::Minute, settings::Settings, target::Targets};

/// News of one site has all the others in its call asked again, so calls are kept small.
const BATCH_SIZE: u32 = 10;

/// How soon to look again at a stored status that is behind the rollout.
const SOON: Duration = Duration::from_secs(2);

/// The plugin.
pub struct UpgradeHealth;

tranche_sdk::export!(UpgradeHealth: gate, report);

impl Plugin for UpgradeHealth {
    fn metadata() -> Metadata {
        let grants = Grants::default().conditions().hub_reads(target::POLICY, &[]);
        metadata!(Point::RolloutGate, Point::ClusterGate, Point::FlightGate, Point::CompletionGate, Point::Report)
            .grants(grants.spoke_reads(site::CLUSTER_VERSION).spoke_reads(site::CLUSTER_OPERATOR))
            .settings_schema(settings::SCHEMA)
            .batch_size(BATCH_SIZE)
    }
}

impl Gate for UpgradeHealth {
    fn check(point: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        let (settings, now): (Settings, _) = (context::settings()?, Minute::of(context::now()));
        if point == Point::RolloutGate {
            return Ok(vec![require_target(&settings, now)?]);
        }
        let Some(gate) = gate::Gate::at(&point, &settings) else {
            return Ok(vec![Decision::allow(); subjects.len()]);
        };
        let mut targets = gate.needs_target().then(|| Targets::new(&settings, subjects.len()));
        let decide = |subject: &Subject| {
            let name = subject.cluster.as_deref().ok_or("the gate was asked about no cluster")?;
            let mut health = site::health(name, &settings, now);
            if let Some(targets) = &mut targets {
                health = health.against(|| targets.of(name));
            }
            if !health.is_sound {
                context::ask_again(now.plus(1).into());
            }
            Ok(gate.decide(&health, subject.state_of_this_turn(), now))
        };
        subjects.iter().map(decide).collect()
    }
}

impl Report for UpgradeHealth {
    fn report() -> Result<Vec<Condition>> {
        let (settings, now): (Settings, _) = (context::settings()?, Minute::of(context::now()));
        let names = in_flight()?;
        if !names.is_empty() {
            context::ask_again(now.plus(1).into());
        }
        let mut targets = Targets::new(&settings, names.len());
        let mut health = |name| site::health(name, &settings, now).against(|| targets.of(name));
        let sites: Vec<_> = names.iter().map(|name| (name.as_str(), health(name))).collect();
        Ok(Vec::from_iter(report::condition(&sites)))
    }
}

/// Holds a rollout whose first site could never complete, while nothing is enforced and its settings can still change.
fn require_target(settings: &Settings, now: Minute) -> Result<Decision> {
    if !settings.gate_completion || settings.target_version.is_some() {
        return Ok(Decision::allow());
    }
    let Some(site) = context::cgu::<String>("/status/remediationPlan/0/0")? else {
        // The plan is empty, or else it is stored, with the validation, once this gate has said wait.
        let conditions: Vec<Value> = context::cgu("/status/conditions")?.unwrap_or_default();
        let is_stored = conditions.iter().any(|it| it["type"] == "Validated" && it["status"] == "True");
        let wait = Decision::wait_until(context::now() + SOON, "looking up the target version");
        return Ok(if is_stored { Decision::allow() } else { wait });
    };
    Ok(match Targets::new(settings, 1).of(&site) {
        Ok(_) => Decision::allow(),
        Err(why) => Decision::wait_until(now.plus(1).into(), format!("for {site}, {why}")),
    })
}

fn in_flight() -> Result<Vec<String>> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Stored {
        current_batch: u32,
        current_batch_remediation_progress: BTreeMap<String, Member>,
    }
    #[derive(Deserialize)]
    struct Member {
        #[serde(default)]
        state: String,
    }
    let progress = context::progress();
    if progress.in_flight == 0 {
        return Ok(vec![]);
    }
    let stored: Stored = context::cgu("/status/status")?.unwrap_or_default();
    let members = stored.current_batch_remediation_progress.into_iter();
    let names: Vec<_> = members.filter(|(_, member)| member.state == "InProgress").map(|(name, _)| name).collect();
    if (stored.current_batch, names.len()) != (progress.batch, progress.in_flight as usize) {
        context::ask_again(context::now() + SOON);
    }
    Ok(names)
}
