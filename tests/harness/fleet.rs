//! One test's sites and policies.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tranche_api::Kind;

use super::{
    History, Hub, Rollout, Unique,
    objects::Objects,
    propagator::{Propagator, Step},
    until,
};

/// Sites named `<name>-1`, `<name>-2` and so on, each with the label `fleet: <name>`, and the namespace `<name>` for
/// their policies and rollouts. Tests on the shared hub keep apart by their names.
pub struct Fleet<'a> {
    pub hub: &'a Hub,
    pub name: &'static str,
    /// The same, for a Plugin of the same test.
    pub id: Unique,
    pub sites: Vec<String>,
    propagator: Arc<Propagator>,
    /// Every state of every ManagedCluster.
    pub clusters: History,
}

impl<'a> Fleet<'a> {
    pub fn new(hub: &'a Hub, id: Unique, size: usize) -> Fleet<'a> {
        let name = id.as_str();
        hub.create_namespace(id);
        let clusters = hub.objects(Kind::ManagedCluster, "");
        let sites: Vec<String> = (1..=size).map(|number| format!("{name}-{number}")).collect();
        for (number, site) in (1..).zip(&sites) {
            hub.create_namespace(id.and(&number.to_string()));
            let metadata = json!({ "name": site, "labels": { "name": site, "fleet": name } });
            clusters.create(json!({ "metadata": metadata, "spec": { "hubAcceptsClient": true } }));
        }
        Fleet { hub, name, id, sites, propagator: Propagator::start(hub, name), clusters: clusters.record() }
    }

    /// Binds a policy to every site. None complies with it.
    pub fn add_policy(&self, name: &str) {
        self.add_policy_for(name, json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } }));
    }

    /// The same, with the object that the policy asks for.
    pub fn add_policy_for(&self, name: &str, object: Value) {
        let template = json!({
            "apiVersion": "policy.open-cluster-management.io/v1",
            "kind": "ConfigurationPolicy",
            "metadata": { "name": name },
            "spec": { "object-templates": [{ "complianceType": "musthave", "objectDefinition": object }] },
        });
        let templates = json!([{ "objectDefinition": template }]);
        let spec = json!({ "disabled": false, "remediationAction": "inform", "policy-templates": templates });
        let root = self.objects(Kind::Policy).create(json!({ "metadata": { "name": name }, "spec": spec }));
        let child = format!("{}.{name}", self.name);
        let metadata = json!({ "name": child, "labels": { "policy.open-cluster-management.io/root-policy": child } });
        self.propagator.change(|spokes| {
            for site in &self.sites {
                let policies = self.hub.objects(Kind::Policy, site);
                policies.create(json!({ "metadata": metadata, "spec": spec }));
                spokes.add_child(&root, site, (policies, child.clone()));
            }
        });
    }

    /// Has a policy ask for one more object, which no site holds.
    pub fn revise(&self, policy: &str) {
        let mut templates = self.objects(Kind::Policy).get(policy).unwrap()["spec"]["policy-templates"].take();
        let objects = templates[0]["objectDefinition"]["spec"]["object-templates"].as_array_mut().unwrap();
        let metadata = json!({ "name": format!("{policy}-{}", objects.len()) });
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
        objects.push(json!({ "complianceType": "musthave", "objectDefinition": namespace }));
        self.objects(Kind::Policy).patch(policy, json!({ "spec": { "policy-templates": templates } }));
    }

    /// A policy's child in a site's namespace.
    pub fn child(&self, site: &str, policy: &str) -> Value {
        self.hub.objects(Kind::Policy, site).get(&format!("{}.{policy}", self.name)).unwrap()
    }

    /// Whether a site really holds the present text of a policy, whatever the hub says.
    pub fn holds(&self, site: &str, policy: &str) -> bool {
        let root = self.objects(Kind::Policy).get(policy).unwrap();
        self.propagator.spokes().holds(site, &root)
    }

    /// Creates a ClusterGroupUpgrade. Unless `spec` says otherwise, it takes all the sites, one at a time.
    pub fn roll_out(&self, name: &str, mut spec: Value) -> Rollout {
        let fields = spec.as_object_mut().unwrap();
        fields.entry("remediationStrategy").or_insert(json!({ "maxConcurrency": 1 }));
        if !fields.contains_key("clusters") {
            fields.entry("clusterLabelSelectors").or_insert(json!([{ "matchLabels": { "fleet": self.name } }]));
        }
        Rollout::create(self.objects(Kind::ClusterGroupUpgrade), name, spec)
    }

    /// The objects of a kind in the fleet's own namespace.
    pub fn objects(&self, kind: Kind) -> Objects {
        self.hub.objects(kind, self.name)
    }

    /// Keeps a site from complying with anything more.
    pub fn hold(&self, site: &str) {
        self.propagator.spokes().held.insert(site.into());
    }

    pub fn release(&self, site: &str) {
        self.propagator.spokes().held.remove(site);
    }

    /// Keeps a site from hearing of its policies and reporting on them. The hub does not notice.
    pub fn cut_off(&self, site: &str) {
        self.propagator.spokes().cut_off.insert(site.into());
    }

    pub fn reconnect(&self, site: &str) {
        self.propagator.spokes().cut_off.remove(site);
    }

    /// Sets how long the sites take to answer a change of their child policies.
    pub fn set_lag(&self, lag: Duration) {
        self.propagator.spokes().lag = lag;
    }

    /// Makes a site comply without being enforced.
    pub fn comply(&self, site: &str, policy: &str) {
        self.propagator.change(|spokes| spokes.comply(site, policy));
    }

    /// The first enforcement of a policy on a site, waiting for it if need be.
    #[track_caller]
    pub fn until_enforced(&self, site: &str, policy: &str) -> Step {
        until(&format!("{policy} is enforced on {site}"), || {
            self.propagator.replay().1.into_iter().find(|step| step.site == site && step.policy == policy)
        })
    }

    /// Each site and policy that is enforced now.
    pub fn enforced(&self) -> BTreeSet<(String, String)> {
        self.propagator.replay().0
    }

    /// Every step so far: `+site policy` where enforcement began, and `-site policy` where it ended.
    pub fn enforcement_log(&self) -> Vec<String> {
        let line = |step: Step| format!("{}{} {}", if step.enforced { '+' } else { '-' }, step.site, step.policy);
        self.propagator.replay().1.into_iter().map(line).collect()
    }

    /// Waits until nothing is enforced and the rollouts' objects are gone, then gives the whole log.
    #[track_caller]
    pub fn until_cleaned_up(&self) -> Vec<String> {
        until("no Placement or binding is left", || {
            let is_gone = |kind| self.objects(kind).list().is_empty();
            let is_clean = [Kind::Placement, Kind::PlacementRule, Kind::PlacementBinding].into_iter().all(is_gone);
            (is_clean && self.propagator.replay().0.is_empty()).then(|| self.enforcement_log())
        })
    }

    /// A site's labels as they are now, less the two that it was made with.
    pub fn labels(&self, site: &str) -> Value {
        let mut labels = self.hub.objects(Kind::ManagedCluster, "").get(site).unwrap()["metadata"]["labels"].take();
        labels.as_object_mut().unwrap().retain(|key, _| key != "name" && key != "fleet");
        labels
    }

    /// Has a site's ManagedCluster claim an OpenShift version.
    pub fn report_version(&self, site: &str, version: &str) {
        let claims = json!([{ "name": "version.openshift.io", "value": version }]);
        let is_known = |it: &Value| it["metadata"]["name"] == site && it["status"]["clusterClaims"] == claims;
        if !self.clusters.latest().iter().any(is_known) {
            self.hub.objects(Kind::ManagedCluster, "").patch_status(site, json!({ "clusterClaims": claims }));
        }
    }

    /// Sets a site's labels, or with `null` removes them, and gives the ManagedCluster.
    pub fn label(&self, site: &str, labels: Value) -> Value {
        self.hub.objects(Kind::ManagedCluster, "").patch(site, json!({ "metadata": { "labels": labels } }))
    }
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("Enforcement so far: {:?}", self.enforcement_log());
            self.hub.log().inspect(|log| eprintln!("The shared controller's log:\n{log}"));
        }
    }
}
