//! A Plugin's conditions, by the conventions of OpenShift's ClusterOperators.

use tranche_api::{
    Kind, Time,
    condition::{self, Condition},
    plugin::{CheckedSettings, HubRead, ManagementState, PluginStatus, StoredPlugin},
};

use super::{CallConfig, DEFAULTS, Installed, Load, Unavailable, User};
use crate::{
    hook::Point,
    hub::Hub,
    inspection::Inspection,
    text::{clip, stamp},
};

/// Whether a condition holds, its reason and its message.
type ConditionParts = (bool, &'static str, String);

const AS_EXPECTED: &str = "AsExpected";

/// The status that a Plugin should have; `None` while a load is about to end, so that a restart writes nothing.
pub fn status(hub: &Hub, stored: &StoredPlugin, inspection: Option<&Inspection>, now: Time) -> Option<PluginStatus> {
    let name = &stored.metadata.name;
    let reserved = Installed::new(Err("its name belongs to a plugin that is always on: choose another".into()));
    let installed = if DEFAULTS.contains(&name.as_str()) { &reserved } else { hub.plugins.get(name)? };
    let config = match DEFAULTS.contains(&name.as_str()) {
        true => reserved.call_config(User::default()),
        false => hub.call_config(name, User::default()),
    };
    if config == Err(Unavailable::Loading) || (installed.is_managed() && installed.load == Load::Pending) {
        return None;
    }
    let [available, progressing, degraded] = match switched_off(installed) {
        Some((reason, message)) => [true, false, false].map(|holds| (holds, reason, message.clone())),
        None => [available(&config), progressing(installed), degraded(hub, installed, &config)],
    };
    let mut parts = [("Progressing", progressing), ("Degraded", degraded), ("Available", available)];
    // `kubectl get` prints the last one, so that is the one with news.
    parts.sort_by_key(|(type_, (holds, ..))| *holds != (*type_ == "Available"));
    let conditions = parts.map(|(type_, (holds, reason, message))| {
        let before = condition::find(&stored.status.conditions, type_).filter(|before| before.status == holds.into());
        Condition {
            type_: type_.into(),
            status: holds.into(),
            reason: reason.into(),
            message: clip(message, 4096),
            last_transition_time: before.map_or(stamp(now), |before| before.last_transition_time),
            observed_generation: Some(stored.metadata.generation),
        }
    });

    let mut status = PluginStatus { conditions: conditions.into(), ..stored.status.clone() };
    match installed.current() {
        Some(component) => {
            if installed.serving.is_some() {
                status.resolved = component.resolved.clone();
            }
            (status.version, status.digest) = (clip(component.version.clone(), 128), component.digest.clone());
            status.hook_points = component.points.iter().map(|point| point.name().into()).collect();
        }
        // The digest is what a later restart falls back on.
        None if installed.inherited.is_some() => {}
        // The hook points are what the next version is held to.
        None => (status.version, status.digest, status.resolved) = Default::default(),
    }
    let serving = installed.serving.iter().map(|(component, settings)| (&component.digest, settings));
    let checked = serving.chain(&installed.former_settings);
    status.checked_settings = checked
        .map(|(digest, settings)| CheckedSettings { digest: digest.clone(), settings: settings.clone() })
        .collect();
    let inspects = config.ok().map(|config| config.wants(Point::Inspect));
    if let Some(inspection) = inspection.filter(|_| inspects != Some(false)) {
        (status.findings, status.findings_omitted) = (inspection.findings.clone(), inspection.omitted);
    } else if inspects == Some(false) || installed.state() == ManagementState::Removed {
        (status.findings, status.findings_omitted) = Default::default();
    }
    Some(status)
}

/// Switched off on purpose is healthy, and says so.
fn switched_off(installed: &Installed) -> Option<(&'static str, String)> {
    let (reason, state) = match (installed.state(), installed.current()) {
        (ManagementState::Managed, _) => return None,
        (ManagementState::Removed, _) => {
            ("CurrentlyRemoved", "Removed: it is unloaded, and rollouts that need it wait".into())
        }
        (ManagementState::Unmanaged, None) => {
            ("CurrentlyUnmanaged", "Unmanaged: nothing is loaded, and rollouts that need it wait".into())
        }
        (ManagementState::Unmanaged, Some(component)) => (
            "CurrentlyUnmanaged",
            format!(
                "Unmanaged: version {} goes on serving, and changes of source and settings are not followed",
                component.version
            ),
        ),
    };
    Some((reason, format!("The plugin's managementState is {state}")))
}

fn available(config: &Result<CallConfig, Unavailable>) -> ConditionParts {
    match config {
        Ok(config) if config.monitor => {
            (true, AS_EXPECTED, format!("Version {} is serving, in monitor mode", config.component.version))
        }
        Ok(config) => (true, AS_EXPECTED, format!("Version {} is serving", config.component.version)),
        Err(cause) => (false, reason_for(cause), format!("The plugin {cause}")),
    }
}

fn reason_for(cause: &Unavailable) -> &'static str {
    match cause {
        Unavailable::Slow => "Loading",
        Unavailable::Ungranted(_) | Unavailable::Points(_) => "GrantMissing",
        Unavailable::Revoked { .. } => "Revoked",
        _ => "LoadFailed",
    }
}

fn progressing(installed: &Installed) -> ConditionParts {
    match installed.load {
        Load::Slow => (true, "Loading", "The component is being fetched and compiled".into()),
        _ => (false, AS_EXPECTED, "Nothing is being loaded".into()),
    }
}

fn degraded(hub: &Hub, installed: &Installed, config: &Result<CallConfig, Unavailable>) -> ConditionParts {
    let config = match config {
        Ok(config) => config,
        Err(Unavailable::Slow) => return (false, AS_EXPECTED, "Nothing has failed".into()),
        Err(cause) => return (true, reason_for(cause), format!("The plugin {cause}")),
    };
    let refusal = |read: &HubRead| read.watches().find_map(|watch| hub.unwatchable.get_key_value(&watch));
    let unread = config.grants.watched().filter_map(refusal);
    let mut unread: Vec<String> = unread.map(|((kind, _), cause)| format!("{kind} ({cause})")).collect();
    if !hub.serves(Kind::ManagedClusterView) && config.grants.needs_views() {
        unread.push("spoke objects (the hub does not serve ManagedClusterViews)".into());
    }
    if let Load::Failed(cause) = &installed.load {
        (true, "LoadFailed", format!("The last good version is serving, since the spec does not load: {cause}"))
    } else if !unread.is_empty() {
        (true, "KindUnavailable", format!("The plugin cannot read {}", unread.join(", ")))
    } else if let Some(cause) = &installed.forbidden {
        (true, "RemedyForbidden", format!("The hub forbids one of the plugin's remedies: {cause}"))
    } else if let Some(failure) = &installed.failing {
        (true, "CallsFailing", format!("Every recent call has failed. The last {failure}"))
    } else {
        (false, AS_EXPECTED, "Nothing is failing".into())
    }
}
