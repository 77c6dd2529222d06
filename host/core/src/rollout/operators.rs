//! Operator upgrades: watches the Subscriptions of the policy that a cluster is at, and approves their InstallPlans.

mod obstacle;
mod pins;

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Name, labels,
    olm::{Subscription, UPGRADE_PENDING},
    owned::{Content, Owned, Scope, Seen},
};

pub(super) use self::obstacle::Obstacle;
use super::{
    Priority, Put, Turn, Write, enforcement::Seating, objects::is_for_job, reason::Wait, views::subscription_scope,
};
use crate::{
    hook::Outcome,
    hub::{Address, Topic},
    text::clip,
};

const INSTALL_PLAN: &str = "InstallPlan";

/// The object that a view shows, if it can be read.
pub(super) fn parse<T: DeserializeOwned>(seen: &Seen) -> Option<T> {
    if let Seen::Found(json) = seen { serde_json::from_str(json).ok() } else { None }
}

/// The InstallPlan that a Subscription is waiting for.
fn pending_plan(Subscription { status }: Subscription) -> Option<Name> {
    Some(status.installplan.name).filter(|name| status.state == UPGRADE_PENDING && labels::is_subdomain(name))
}

#[derive(Deserialize)]
struct InstallPlan {
    metadata: Value,
    spec: PlanSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PlanSpec {
    approval: Name,
    /// TALM's suite writes this as a text.
    approved: Value,
    cluster_service_version_names: Vec<Name>,
}

impl InstallPlan {
    fn needs_approval(&self) -> bool {
        self.spec.approval == "Manual" && self.spec.approved != true
    }

    /// The spec of the action that approves it. That names the version that was seen.
    fn approval(&self, key: &Key) -> Value {
        let version = self.metadata["resourceVersion"].as_str().unwrap_or_default();
        json!({ "actionType": "Update", "kube": { "resource": "installplan", "namespace": key.namespace, "template": {
            "apiVersion": "operators.coreos.com/v1alpha1",
            "kind": INSTALL_PLAN,
            "metadata": { "name": key.name, "resourceVersion": version },
            "spec": { "approval": "Manual", "approved": true, "clusterServiceVersionNames": self.spec.cluster_service_version_names },
        }}})
    }
}

impl<'a> Turn<'a> {
    pub(super) fn keep_operators(&mut self, seating: &Seating) {
        let hub = self.at.hub;
        if !hub.serves(Kind::ManagedClusterView) {
            return;
        }
        for (step, policy) in self.state.policies.clone().into_iter().enumerate() {
            for cluster in seating.at(step).sorted() {
                let Some(contents) = hub.contents(&policy, cluster) else { continue };
                // A cluster that meets the policy is only there to be evaluated again. It needs no upgrade for that,
                // unless the policy asks for the latest version and has yet to notice a new one.
                let is_met = hub.child(cluster, &policy).is_some_and(|child| child.compliant);
                let plans = contents.subscriptions.iter().filter_map(|it| {
                    let key = Key::new(it.namespace.clone(), it.name.clone());
                    let plan = pending_plan(parse(self.view_subscription(cluster, &policy, &key))?)?;
                    let wants_latest =
                        contents.operators.wanted.iter().any(|it| it.wants_latest && it.subscription == key);
                    (!is_met || wants_latest).then(|| Key::new(key.namespace, plan))
                });
                for plan in plans.unique().collect_vec() {
                    self.approve(cluster, step, &policy.name, &plan);
                }
            }
        }
    }

    /// Keeps a view of a Subscription, and returns what it shows.
    pub(super) fn view_subscription(&mut self, cluster: &Name, policy: &Key, subscription: &Key) -> &'a Seen {
        let scope = subscription_scope(subscription);
        match self.desired_view_name(subscription) {
            Some(desired) => {
                let key = Key::new(cluster.clone(), self.name_for("", &desired));
                self.view(key, &desired, &policy.name, &scope)
            }
            None => self.keep_view(cluster, &scope, Content::View(scope.clone())),
        }
    }

    /// TALM's name for the view of a Subscription that a root policy names outright. The status records each such
    /// name, so one that a hub template may make different on every cluster gets none.
    fn desired_view_name(&self, Key { namespace, name }: &Key) -> Option<String> {
        let (hub, cgu) = (self.at.hub, &self.at.cgu.metadata);
        let roots = self.state.policies.iter().filter_map(|policy| hub.roots.get(policy));
        let subscriptions = roots.flat_map(|root| &root.definition.contents).flat_map(|it| &it.subscriptions);
        let place = subscriptions.filter(|it| it.name == *name).position(|it| it.namespace == *namespace)?;
        let desired = format!("{}-{}-subscription-{name}", cgu.name, cgu.namespace).to_lowercase();
        Some(if place == 0 { desired } else { format!("{desired}-{namespace}") })
    }

    /// Keeps a view under this name, and returns what it shows.
    fn view(&mut self, key: Key, desired: &str, policy: &Name, scope: &Scope) -> &'a Seen {
        let (seen, content) = (self.shown_by(&key, scope), Content::View(scope.clone()));
        self.viewed.insert(key.clone());
        self.put(
            Priority::Action,
            Put { key, desired_name: desired.into(), policy: policy.clone(), content, replaces: None },
        );
        seen
    }

    /// The view and the action both have the InstallPlan's name.
    fn approve(&mut self, cluster: &Name, step: usize, policy: &Name, plan: &Key) {
        let address = (Kind::ManagedClusterAction, Key::new(cluster.clone(), plan.name.clone()));
        // The name comes from the spoke, and must not reach another purpose's objects.
        if is_for_job(&address) {
            return;
        }
        let key = address.1.clone();
        let scope = Scope { resource: INSTALL_PLAN.into(), namespace: plan.namespace.clone(), name: plan.name.clone() };
        let seen = self.view(key.clone(), &plan.name, policy, &scope);
        let Some(found) = parse(seen).filter(InstallPlan::needs_approval) else { return };
        self.wants.topics.push(Topic::Object(address.0, key.clone()));
        if let Some(obstacle) = self.pin_in_the_way(cluster, step, plan, &found.spec.cluster_service_version_names) {
            // The pin may be newer than an approval that the cluster has yet to fetch.
            let sent = self.at.hub.owned.get(&address).filter(|it| it.seen == Seen::Pending && !it.deleting);
            if let Some(action) = sent {
                self.write(Priority::Withdraw, Write::Delete(address.0, key, action.uid.clone()));
            }
            return self.note_obstacle(cluster, obstacle);
        }
        let content = Content::Action(Arc::new(found.approval(plan)));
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
