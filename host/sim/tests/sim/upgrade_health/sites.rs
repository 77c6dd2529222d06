//! Sites that upgrade from 4.15.9, and the hub that watches them.

use tranche_sim::outside::{Since, SpokeRule};

use crate::support::*;

pub const OLD: &str = "4.15.9";
pub const NEW: &str = "4.16.3";

pub fn condition(type_: &str, status: &str, minute: u32, message: &str) -> Value {
    let since = format!("2026-01-01T00:{minute:02}:00Z");
    json!({ "type": type_, "status": status, "message": message, "lastTransitionTime": since })
}

fn object(kind: &str, name: &str, status: Value) -> Value {
    json!({ "apiVersion": "config.openshift.io/v1", "kind": kind, "metadata": { "name": name }, "status": status })
}

fn cluster_version(state: &str, version: &str, message: &str) -> Value {
    let history = json!([{ "state": state, "version": version, "startedTime": "2026-01-01T00:00:00Z" }]);
    let conditions = [condition("Failing", "False", 0, ""), condition("Progressing", "True", 0, message)];
    object("ClusterVersion", "version", json!({ "history": history, "conditions": conditions }))
}

pub fn at_version(version: &str) -> Value {
    cluster_version("Completed", version, "")
}

pub fn waiting_on(operators: &str) -> Value {
    cluster_version("Partial", NEW, &format!("Working towards {NEW}: waiting on {operators}"))
}

/// An operator that has been at work, and available or not, since a minute of the first hour.
pub fn operator(name: &str, available: &str, minute: u32) -> Value {
    let conditions = [("Available", available), ("Degraded", "False"), ("Progressing", "True")];
    object(
        "ClusterOperator",
        name,
        json!({ "conditions": conditions.map(|(type_, is)| condition(type_, is, minute, "no pods")) }),
    )
}

/// A patch that has a policy ask for a version.
pub fn asking_for(version: &str) -> Value {
    holding(json!({ "kind": "ClusterVersion", "spec": { "desiredUpdate": { "version": version } } }))
}

/// Sites at [`OLD`], each of which complies with the policy `p` for [`NEW`] a minute after it is enforced.
pub fn with_health_gate(sites: &[&str], settings: Value) -> Hub {
    // The policy goes before this setting, which only spares the rollout a look at it before the start.
    let settings = merged(json!({ "targetVersion": "4.16.2" }), settings);
    let grants = json!({
        "spokeReads": (["ClusterVersion", "ClusterOperator"].map(|kind| json!({ "group": "config.openshift.io", "kind": kind }))),
        "hubReads": [{ "group": "policy.open-cluster-management.io", "kind": "Policy", "namespaces": ["*"] }],
    });
    let spec = json!({ "source": { "builtin": "upgrade-health" }, "grants": grants, "settings": settings, "overridable": ["targetVersion"] });
    let hub = hub(sites, &["p"]).amend("p", asking_for(NEW));
    let hub = hub.with(Kind::Plugin, json!({ "metadata": { "name": "upgrade-health" }, "spec": spec }));
    hub.showing(None, Since::Always, [at_version(OLD)])
}

impl Hub {
    fn showing<const N: usize>(mut self, site: Option<&str>, since: Since, objects: [Value; N]) -> Hub {
        let clusters = site.map(|site| [site.into()].into());
        self.setup.outside.spokes.push(SpokeRule { clusters, since, objects: objects.into(), gone: vec![] });
        self
    }

    /// Every site has these objects from this long after it was first enforced.
    pub fn all_show<const N: usize>(self, after: &str, objects: [Value; N]) -> Hub {
        self.showing(None, Since::Enforced(time(after)), objects)
    }

    /// One site has these objects from this time on.
    pub fn one_shows<const N: usize>(self, site: &str, at: &str, objects: [Value; N]) -> Hub {
        self.showing(Some(site), Since::Zero(time(at)), objects)
    }

    /// Adds the CGU, with a timeout of two hours.
    pub fn upgrade(self, max_concurrency: i64) -> Hub {
        self.cgu([using("upgrade-health"), strategy(max_concurrency, 120)])
    }
}

impl Run {
    /// Each report so far.
    pub fn reports(&self) -> Vec<String> {
        self.history(UP, "upgrade-health.tranche.dev/Health")
    }

    /// The report as it now is.
    pub fn report(&self) -> String {
        self.reports().pop().unwrap().split_once(' ').unwrap().1.into()
    }

    pub fn until(mut self, limit: &str) -> Run {
        self.world.run(time(limit)).unwrap();
        self
    }

    pub fn views_of(&self, site: &str) -> usize {
        self.world.list(Kind::ManagedClusterView).filter(|view| view["metadata"]["namespace"] == site).count()
    }

    pub fn reason_of(&self, site: &str) -> &str {
        &self.status().clusters.iter().find(|result| result.name == site).unwrap().reason
    }
}
