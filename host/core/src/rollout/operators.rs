//! Operator upgrades: watches the Subscriptions of the policy that a cluster is at, and approves their InstallPlans.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Name, labels,
    owned::{Content, Owned, Scope, Seen},
};

use super::{Priority, Put, Turn, Write, enforcement::Seating, objects::is_for_job, reason::Wait};
use crate::{
    hook::Outcome,
    hub::{Address, Topic},
    text::clip,
};

const INSTALL_PLAN: &str = "InstallPlan";

/// The InstallPlan that a Subscription is waiting for.
fn pending_plan(subscription: &str) -> Option<Name> {
    #[derive(Deserialize)]
    struct Subscription {
        status: Status,
    }
    #[derive(Deserialize)]
    struct Status {
        state: Name,
        installplan: Plan,
    }
    #[derive(Deserialize)]
    struct Plan {
        name: Name,
    }
    let Subscription { status } = serde_json::from_str(subscription).ok()?;
    (status.state == "UpgradePending" && labels::is_subdomain(&status.installplan.name))
        .then_some(status.installplan.name)
}

/// The spec of the action that approves an InstallPlan, if that needs approval. It names the version that was seen.
fn approval(scope: &Scope, plan: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Plan {
        metadata: Value,
        spec: Value,
    }
    let Plan { metadata, spec } = serde_json::from_str(plan).ok()?;
    (spec["approval"] == "Manual" && spec["approved"] != true).then(|| {
        let versions = spec["clusterServiceVersionNames"].as_array().cloned().unwrap_or_default();
        json!({ "actionType": "Update", "kube": { "resource": "installplan", "namespace": scope.namespace, "template": {
            "apiVersion": "operators.coreos.com/v1alpha1",
            "kind": INSTALL_PLAN,
            "metadata": { "name": scope.name, "resourceVersion": metadata["resourceVersion"].as_str().unwrap_or_default() },
            "spec": { "approval": "Manual", "approved": true, "clusterServiceVersionNames": versions },
        }}})
    })
}

impl<'a> Turn<'a> {
    pub(super) fn keep_operators(&mut self, seating: &Seating) {
        let (hub, cgu) = (self.at.hub, &self.at.cgu.metadata);
        if !hub.serves(Kind::ManagedClusterView) || self.state.content.is_empty() {
            return;
        }
        let mut first_namespace: HashMap<&Name, &Name> = HashMap::new();
        for (index, policy) in self.state.policies.clone().into_iter().enumerate() {
            let contents = hub.roots.get(&policy).and_then(|root| root.definition.contents.as_ref().ok());
            let clusters = seating.at(index).sorted().collect_vec();
            for subscription in contents.into_iter().flat_map(|contents| &contents.subscriptions) {
                let (name, namespace) = (&subscription.name, &subscription.namespace);
                let mut desired = format!("{}-{}-subscription-{name}", cgu.name, cgu.namespace).to_lowercase();
                if *first_namespace.entry(name).or_insert(namespace) != namespace {
                    desired = format!("{desired}-{namespace}");
                }
                let resource = Name::new_static("Subscription.operators.coreos.com");
                let scope = Scope { resource, namespace: namespace.clone(), name: name.clone() };
                for &cluster in &clusters {
                    let key = Key::new(cluster.clone(), self.name_for("", &desired));
                    if let Some(plan) = self.view(key, &desired, &policy.name, &scope).and_then(pending_plan) {
                        let plan = Scope { resource: INSTALL_PLAN.into(), namespace: namespace.clone(), name: plan };
                        self.approve(cluster, &policy.name, &plan);
                    }
                }
            }
        }
    }

    /// Keeps a view, and returns the object that it shows.
    fn view(&mut self, key: Key, desired: &str, policy: &Name, scope: &Scope) -> Option<&'a str> {
        let (content, view) =
            (Content::View(scope.clone()), self.at.hub.owned.get(&(Kind::ManagedClusterView, key.clone())));
        let view = view.filter(|view| self.owns(view) && view.content.as_ref() == Some(&content));
        self.put(
            Priority::Action,
            Put { key, desired_name: desired.into(), policy: policy.clone(), content, replaces: None },
        );
        if let Seen::Found(json) = &view?.seen { Some(json) } else { None }
    }

    /// The view and the action both have the InstallPlan's name.
    fn approve(&mut self, cluster: &Name, policy: &Name, plan: &Scope) {
        let address = (Kind::ManagedClusterAction, Key::new(cluster.clone(), plan.name.clone()));
        // The name comes from the spoke, and must not reach another purpose's objects.
        if is_for_job(&address) {
            return;
        }
        let key = address.1.clone();
        let Some(spec) = self.view(key.clone(), &plan.name, policy, plan).and_then(|json| approval(plan, json)) else {
            return;
        };
        let content = Content::Action(Arc::new(spec));
        self.wants.topics.push(Topic::Object(address.0, key.clone()));
        match self.at.hub.owned.get(&address) {
            None => {
                let action =
                    Put { key, desired_name: plan.name.clone(), policy: policy.clone(), content, replaces: None };
                self.write(Priority::Action, Write::Put(action));
            }
            // An agent tries an action once. If the plan has changed since, a new action gets a new try.
            Some(action @ Owned { seen: Seen::Failed(_), deleting: false, .. }) if action.content != Some(content) => {
                self.write(Priority::Action, Write::Delete(address.0, key, action.uid.clone()));
            }
            Some(Owned { seen: Seen::Failed(message), .. }) => {
                self.waits.push(Wait::Approval(key, clip(message.clone(), 256)))
            }
            Some(_) => {}
        }
    }

    /// An approval that a site has not fetched would start its upgrade after the deadline. Only the InstallPlan's view
    /// leads to it, so that must stay until it is gone. Returns whether `object` may go.
    pub(super) fn withdraw_approval(&mut self, (_, key): &Address, object: &Owned) -> bool {
        let is_of_plan = matches!(&object.content, Some(Content::View(scope)) if scope.resource == INSTALL_PLAN);
        if !is_of_plan || self.state.outcome(&key.namespace) == Some(Outcome::Complete) {
            return true;
        }
        let address = (Kind::ManagedClusterAction, key.clone());
        let Some(action) = self.at.hub.owned.get(&address).filter(|action| !action.deleting) else {
            return !self.at.creating.contains(&address);
        };
        self.wants.topics.push(Topic::Object(address.0, key.clone()));
        self.write(Priority::Withdraw, Write::Delete(address.0, address.1, action.uid.clone()));
        false
    }
}
