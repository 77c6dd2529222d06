//! Plays a night through `tranche simulate`: the real engine, and the built component in its sandbox.

use std::{
    error::Error,
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::{
    fleet::SITES,
    night::{Night, Played, TIMEOUT, WINDOW},
};

fn name(site: usize) -> String {
    format!("site-{site:04}")
}

/// Takes a site to another release, which it then reports in its claim and its label.
fn policy() -> Value {
    let release = json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": { "name": "version" },
        "spec": { "desiredUpdate": { "version": "4.18.9" } },
    });
    let version = "policy.open-cluster-management.io/v1";
    let template = json!({
        "apiVersion": version, "kind": "ConfigurationPolicy", "metadata": { "name": "release" },
        "spec": { "object-templates": [{ "complianceType": "musthave", "objectDefinition": release }] },
    });
    json!({
        "apiVersion": version, "kind": "Policy", "metadata": { "name": "upgrade", "namespace": "fleet" },
        "spec": { "disabled": false, "remediationAction": "inform", "policy-templates": [{ "objectDefinition": template }] },
    })
}

fn manifests(night: &Night) -> Vec<Value> {
    let cluster = |site| {
        let labels = night.fleet.labels(site).chain([("name", name(site))]);
        let metadata = json!({ "name": name(site), "labels": Value::from_iter(labels) });
        json!({ "apiVersion": "cluster.open-cluster-management.io/v1", "kind": "ManagedCluster", "metadata": metadata })
    };
    let rule = |site: usize| match night.takes[site] {
        Some(seconds) => json!({ "clusters": [name(site)], "takes": format!("{seconds}s") }),
        None => json!({ "clusters": [name(site)], "complies": "never" }),
    };
    let scenario = json!({ "apiVersion": "tranche.dev/v1alpha1", "kind": "Scenario", "sites": Value::from_iter((0..SITES).map(rule)) });
    let rollout = json!({
        "apiVersion": "ran.openshift.io/v1alpha1", "kind": "ClusterGroupUpgrade",
        "metadata": { "name": "night", "namespace": "fleet" },
        "spec": {
            "clusterLabelSelectors": [{}], "managedPolicies": ["upgrade"], "plugins": [{ "name": "regression-guard" }],
            "remediationStrategy": {
                "mode": "Sliding", "maxConcurrency": WINDOW, "clusterTimeout": TIMEOUT / 60, "timeout": 1440,
            },
        },
    });
    (0..SITES).map(cluster).chain([policy(), scenario, rollout]).collect()
}

pub fn play(program: &str, night: &Night) -> Result<Played, Box<dyn Error>> {
    let mut command = Command::new(program);
    command.args(["simulate", "-", "-o", "json"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("cannot run {program}: {error}"))?;
    let input = Vec::from_iter(manifests(night).iter().map(Value::to_string)).join("\n");
    child.stdin.take().ok_or("the simulator has no input")?.write_all(input.as_bytes())?;
    let output: Value = serde_json::from_slice(&child.wait_with_output()?.stdout)?;

    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let rollout = &output["rollouts"][0];
    let mut clusters = list(&rollout["clusters"]);
    clusters.sort_by_key(|cluster| cluster["name"].to_string());
    let conditions = list(&rollout["pluginConditions"]);
    let is_sound = |condition: &&Value| condition["type"] == "regression-guard.tranche.dev/Sound";
    let sound = conditions.iter().find(is_sound).ok_or("the rollout has no condition of the guard")?;
    let evidence = sound["message"].as_str().unwrap_or_default().split(". ");
    let selectors = evidence.filter_map(|it| Some(it.split_once(" failed, against")?.0.split_once(" with ")?.1.into()));
    let is_alarm =
        |step: &Value| ["failed, against", "sets them apart"].iter().any(|it| step["text"].to_string().contains(it));
    Ok(Played {
        started: clusters.iter().map(|cluster| !cluster["startedAt"].is_null()).collect(),
        seconds: clusters.iter().filter_map(|cluster| cluster["endedAt"].as_u64()).max().unwrap_or(0),
        was_held: list(&output["timeline"]).iter().any(is_alarm),
        // Where most sites fail, the host holds the rollout before the guard is asked.
        is_rollout_held: sound["reason"] == "ReleaseFails"
            && ["HeldByPlugin", "Failing"].iter().any(|it| rollout["reason"] == *it),
        named: selectors.collect(),
    })
}
