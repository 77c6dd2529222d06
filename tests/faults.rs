//! Rollouts under faults of the controller, the network and the hub. Each test ends with the same audit.

mod audit;
mod crashes;
mod mix;
mod outages;
mod refusals;
mod retries;

use serde_json::{Value, json};

use crate::harness::{Fleet, Hub, Replica, Rollout, Unique, proxy::Proxy};

/// A fleet with the policies `platform` and `operators`. The second has a Subscription, so its rollouts make views.
pub fn fleet<'a>(hub: &'a Hub, name: Unique, size: usize) -> Fleet<'a> {
    let fleet = Fleet::new(hub, name, size);
    fleet.add_policy("platform");
    let metadata = json!({ "name": "ptp", "namespace": "openshift-ptp" });
    let subscription =
        json!({ "apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": metadata });
    fleet.add_policy_for("operators", subscription);
    fleet
}

/// A rollout of both. It takes off the label that selects its sites, so only its stored plan says which they are.
pub fn spec(strategy: Value) -> Value {
    json!({
        "managedPolicies": ["platform", "operators"],
        "remediationStrategy": strategy,
        "actions": {
            "beforeEnable": { "addClusterLabels": { "upgrading": "" }, "removeClusterLabels": ["fleet"] },
            "afterCompletion": { "addClusterLabels": { "done": "" }, "removeClusterLabels": ["upgrading"] },
        },
    })
}

/// Starts a controller behind the proxy. Its fleets must have been made, since it does not wait for them to settle.
fn start_behind(proxy: &Proxy) -> Replica {
    Replica::start_with(&proxy.kubeconfig, &["--settle=0s", "--no-day0"])
}

/// Requires that a rollout succeeds on the whole fleet, and enforces each policy on each site just once.
#[track_caller]
fn until_whole(fleet: &Fleet, rollout: &Rollout) -> Value {
    let cgu = rollout.until_succeeded(&fleet.sites.iter().map(String::as_str).collect::<Vec<_>>());
    let enforcement_log = fleet.until_cleaned_up();
    for site in &fleet.sites {
        let steps: Vec<_> = enforcement_log.iter().filter_map(|step| step.strip_prefix(&format!("+{site} "))).collect();
        assert_eq!(steps, ["platform", "operators"], "of {site}");
    }
    cgu
}
