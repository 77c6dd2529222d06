//! Operator upgrades: watches the Subscriptions of the policy that a cluster is at, and approves their InstallPlans.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Name, labels,
    olm::{Subscription, UPGRADE_PENDING},
    owned::{Content, Owned, Scope, Seen},
};

use super::{pins, targets::Targets};
use crate::{
    hub::Topic,
    rollout::{
        contents,
        context::Context,
        io::{Priority, Put, Write},
        objects::{
            owned::is_for_job,
            removal::INSTALL_PLAN,
            views::{self, parse},
        },
        reason::Wait,
    },
    text::clip,
};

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

pub fn approve_pending(cx: &mut Context, targets: &Targets) {
    let hub = cx.hub;
    if !hub.serves(Kind::ManagedClusterView) {
        return;
    }
    for (step, policy) in cx.state.policies.clone().into_iter().enumerate() {
        for cluster in targets.at(step) {
            let Some(contents) = contents::rendered(hub, &policy, cluster) else { continue };
            // A cluster that meets the policy is only there to be evaluated again. It needs no upgrade for that,
            // unless the policy asks for the latest version and has yet to notice a new one.
            let is_met = hub.child(cluster, &policy).is_some_and(|child| child.compliant);
            let plans = contents.subscriptions.iter().filter_map(|it| {
                let key = Key::new(it.namespace.clone(), it.name.clone());
                let plan = pending_plan(parse(views::keep_subscription(cx, cluster, &policy, &key))?)?;
                let wants_latest = contents.operators.wanted.iter().any(|it| it.wants_latest && it.subscription == key);
                (!is_met || wants_latest).then(|| Key::new(key.namespace, plan))
            });
            for plan in plans.unique().collect_vec() {
                approve(cx, cluster, step, &policy.name, &plan);
            }
        }
    }
}

/// The view and the action both have the InstallPlan's name.
fn approve(cx: &mut Context, cluster: &Name, step: usize, policy: &Name, plan: &Key) {
    let address = (Kind::ManagedClusterAction, Key::new(cluster.clone(), plan.name.clone()));
    // The name comes from the spoke, and must not reach another purpose's objects.
    if is_for_job(&address) {
        return;
    }
    let key = address.1.clone();
    let scope = Scope { resource: INSTALL_PLAN.into(), namespace: plan.namespace.clone(), name: plan.name.clone() };
    let put = |content| Put { policy: policy.clone(), ..Put::new(address.1.clone(), content) };
    let seen = views::keep_as(cx, put(Content::View(scope.clone())), &scope);
    let Some(found) = parse(seen).filter(InstallPlan::needs_approval) else { return };
    cx.watch(Topic::Object(address.0, key.clone()));
    cx.dirty.revisit(cluster);
    if let Some(wait) = pins::check(cx, cluster, step, plan, &found.spec.cluster_service_version_names) {
        // The pin may be newer than an approval that the cluster has yet to fetch.
        let sent = cx.hub.owned.get(&address).filter(|it| it.seen == Seen::Pending && !it.deleting);
        if let Some(action) = sent {
            cx.write(Priority::Withdraw, Write::Delete(address.0, key, action.uid.clone()));
        }
        return Wait::add_for_operator(&mut cx.waits, cluster, wait);
    }
    let content = Content::Action(found.approval(plan).into());
    match cx.hub.owned.get(&address) {
        None => cx.write(Priority::Action, Write::Put(put(content))),
        // An agent tries an action once. If the plan has changed since, a new action gets a new try.
        Some(action @ Owned { seen: Seen::Failed(_), deleting: false, .. }) if action.content != Some(content) => {
            cx.write(Priority::Action, Write::Delete(address.0, key, action.uid.clone()));
        }
        Some(Owned { seen: Seen::Failed(message), .. }) => {
            cx.waits.push(Wait::Approval(key, clip(message.clone(), 256)))
        }
        Some(_) => {}
    }
}
