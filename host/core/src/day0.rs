//! Day 0: one rollout for each new cluster, of its policies in the order of their waves.

mod accelerated;

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::json;
use tranche_api::{
    Key, Kind, Name,
    cgu::{ClusterGroupUpgradeSpec, DEFAULT_TIMEOUT, Strategy},
    cluster::Cluster,
    condition::Truth,
    labels::{self, ZTP_DONE, ZTP_RUNNING},
    policy::Child,
};

use crate::{
    hub::{Hub, Topic},
    text::some_of,
    upkeep::{Situation, Subject, Wants, Write},
};

/// The namespace of the day-0 rollouts. Each has its cluster's name.
pub const NAMESPACE: &str = "ztp-install";

/// A cluster that never stops changing waits no longer than so many settle times.
const MOST_SETTLES: i32 = 10;

/// How day 0 is set up.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How long a cluster's labels and policies must have been unchanged before anything is made for it.
    pub settle: TimeDelta,
    /// How long a cluster that is available waits for its policies with a wave.
    pub wait: TimeDelta,
    /// The image of the Job that `accelerated-ztp: full` adds.
    pub accelerator_image: Option<String>,
    /// The ConfigMap on the cluster that holds the objects which that Job applies.
    pub inner_config_map: Key,
}

impl Default for Settings {
    fn default() -> Self {
        let inner_config_map = Key::new(accelerated::NAMESPACE, "ztp-post-provision");
        Settings {
            settle: TimeDelta::seconds(30),
            wait: TimeDelta::minutes(10),
            accelerator_image: None,
            inner_config_map,
        }
    }
}

/// The cluster of that name, if it is neither past day 0 nor has its rollout.
pub fn new_cluster<'a>(hub: &'a Hub, name: &Name) -> Option<&'a Cluster> {
    let cluster = hub.fleet.get(name).filter(|cluster| !cluster.labels.contains_key(ZTP_DONE))?;
    (!hub.cgus.contains_key(&Key::new(NAMESPACE, name.clone()))).then_some(cluster)
}

/// Sees that the namespace is there.
pub fn namespace(at: Situation) -> Wants {
    let address = (Kind::Namespace, Key::global(NAMESPACE));
    let object = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": NAMESPACE } });
    let create = matches!(at.read.get(&address), Some(None)).then(|| (address.clone(), Write::Create(object)));
    Wants { writes: create.into_iter().collect(), reads: vec![address], ..Wants::default() }
}

/// Decides for one cluster. It must run again when that cluster, its policies or its rollout change.
pub fn step(at: Situation, settings: &Settings, name: &Name) -> Wants {
    let Some(cluster) = new_cluster(at.hub, name) else { return Wants::default() };
    let subject = Subject { kind: Kind::ManagedCluster, key: Key::global(name.clone()), uid: cluster.uid.clone() };
    let children = at.hub.children.get(name).into_iter().flatten().sorted_by_key(|child| &child.root).collect_vec();
    let mut turn = Turn { at, settings, cluster, subject, children, wants: Wants::default() };
    let outcome = if cluster.available == Truth::True { turn.roll_out() } else { turn.accelerate() };
    let Turn { subject, mut wants, .. } = turn;
    if let Some(trouble) = outcome.err().or_else(|| at.refusal(wants.addresses())) {
        wants.notice = Some(subject.notice(true, "ZtpWaiting", format!("Day 0 of {name} cannot go on: {trouble}")));
    }
    wants
}

struct Turn<'a> {
    at: Situation<'a>,
    settings: &'a Settings,
    cluster: &'a Cluster,
    subject: Subject,
    /// Its child policies, by name.
    children: Vec<&'a Child>,
    wants: Wants,
}

impl<'a> Turn<'a> {
    fn roll_out(&mut self) -> Result<(), String> {
        let (hub, name) = (self.at.hub, &self.cluster.name);
        let policies = self.in_wave_order()?;
        // Until a child has reported, a rollout goes by the root, and would pass over one that does not list the cluster.
        let is_listed = |root: &tranche_api::policy::Root| root.says(name).is_some();
        let behind = policies.iter().filter(|policy| !hub.roots.get(policy).is_some_and(is_listed)).collect_vec();
        let missing = self.missing_policies();
        if (policies.is_empty() || !missing.is_empty()) && !self.has_waited() {
            self.wants.remark = Some(match missing.as_slice() {
                [] => format!("day 0 waits for a policy with the annotation {}", labels::WAVE),
                missing => format!("day 0 waits for its copy of {}", some_of(missing)),
            });
        } else if let Some(policy) = missing
            .iter()
            .find(|it| self.cluster.removing_taints().next().is_some() && hub.is_kept_out_by_taint(it, name))
        {
            return Err(format!("a taint keeps it out of the placement of policy {policy}"));
        } else if policies.is_empty() && !missing.is_empty() {
            return Err(format!(
                "it is selected by the placement of {}, but has no child policy. Check the placement and the policy propagator, or add the label {ZTP_DONE}",
                some_of(&missing)
            ));
        } else if policies.is_empty() {
            self.close();
        } else if self.cluster.labels.contains_key(labels::RESTORE_NAME) {
            // Its rollout is in no backup, and may have failed long ago on a cluster that has been in service since.
            return Err(format!(
                "it was restored from a backup, and may be in service. Remove its label {} to enforce its policies, or add {ZTP_DONE}",
                labels::RESTORE_NAME
            ));
        } else if !behind.is_empty() {
            self.wants.remark = Some(format!("day 0 waits until the status of {} lists it", some_of(&behind)));
        } else if self.has_settled() {
            let mut spec = ClusterGroupUpgradeSpec {
                enable: true,
                clusters: vec![name.clone()],
                managed_policies: policies.iter().map(|policy| policy.name.clone()).unique().collect(),
                remediation_strategy: Strategy { max_concurrency: 1, timeout: DEFAULT_TIMEOUT, ..Strategy::default() },
                ..ClusterGroupUpgradeSpec::default()
            };
            spec.actions.before_enable.add_cluster_labels.insert(ZTP_RUNNING.into(), "".into());
            spec.actions.after_completion.changes.add_cluster_labels.insert(ZTP_DONE.into(), "".into());
            spec.actions.after_completion.changes.remove_cluster_labels.push(ZTP_RUNNING.into());
            self.wants.writes.push(self.subject.create_cgu(Key::new(NAMESPACE, name.clone()), json!({}), &spec));
        }
        Ok(())
    }

    /// Ends day 0 with no rollout, so that a policy which is bound months later is not enforced unasked.
    fn close(&mut self) {
        if self.has_settled() {
            let name = &self.cluster.name;
            let note = format!(
                "Day 0 of {name} is done with nothing enforced: no inform policy with the annotation {} selects it",
                labels::WAVE
            );
            let notice = Some(Box::new(self.subject.notice(false, "ZtpDone", note)));
            let patch = json!({ "metadata": { "labels": { ZTP_DONE: "", ZTP_RUNNING: null } } });
            self.wants.writes.push(((self.subject.kind, self.subject.key.clone()), Write::Patch { patch, notice }));
        }
    }

    /// The root policies with a wave whose placement selects the cluster, and of which it has no child with a wave.
    fn missing_policies(&mut self) -> Vec<&'a Key> {
        let hub = self.at.hub;
        let waved = hub.roots.iter().filter(|(_, root)| root.definition.has_wave && !root.definition.enforced);
        let has_child = |root: &Key| self.children.iter().any(|child| child.root == *root && child.wave.is_some());
        let is_meant = |root: &Key| {
            self.children.iter().any(|child| child.root == *root) || hub.is_selected_by(root, self.cluster)
        };
        let missing =
            waved.map(|(key, _)| key).filter(|root| !has_child(root) && is_meant(root)).sorted().collect_vec();
        self.wants.topics.extend(missing.iter().map(|root| Topic::Policy(root.name.clone())));
        missing
    }

    /// The wait counts from what the hub stores, so a restart does not prolong it.
    fn has_waited(&mut self) -> bool {
        let due = self.cluster.available_since.map(|since| since + self.settings.wait);
        self.wants.deadline = due.filter(|due| *due > self.at.now);
        self.wants.deadline.is_none()
    }

    /// The root policies that have a wave. A child reads `enforce` while another rollout is at it, so the root decides.
    fn in_wave_order(&mut self) -> Result<Vec<&'a Key>, String> {
        let (mut policies, mut bad) = (vec![], vec![]);
        for (root, wave) in self.children.iter().filter_map(|child| Some((&child.root, child.wave.as_ref()?))) {
            self.wants.topics.push(Topic::Policy(root.name.clone()));
            match wave.parse::<i64>() {
                _ if self.at.hub.roots.get(root).is_some_and(|root| root.definition.enforced) => {}
                Ok(wave) => policies.push((wave, root)),
                Err(_) => bad.push(format!("{wave:?} on policy {root}")),
            }
        }
        if !bad.is_empty() {
            return Err(format!("the annotation {} must be an integer, but is {}", labels::WAVE, some_of(&bad)));
        }
        policies.sort_by_key(|(wave, root)| (*wave, &root.name));
        Ok(policies.into_iter().map(|(_, root)| root).collect())
    }

    /// What is made for a cluster is used once, so a policy that is bound to it a moment later would be lost.
    fn has_settled(&mut self) -> bool {
        let (at, settle) = (self.at, self.settings.settle);
        let Some(changed) = at.hub.changed_at.get(&self.cluster.name) else { return true };
        let due = (*changed + settle).min(at.busy_since + settle * MOST_SETTLES);
        self.wants.wake = (due > at.now).then_some(due);
        self.wants.wake.is_none()
    }
}
