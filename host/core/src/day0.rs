//! Day 0: one rollout for each new cluster, of its policies in the order of their waves.

mod accelerated;
mod settings;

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

pub use settings::Settings;

use crate::{
    generator::{GeneratorInput, GeneratorOutput, ObjectRef, ObjectWrite},
    hub::{Hub, Topic},
    text::some_of,
};

/// The namespace of the day-0 rollouts. Each has its cluster's name.
pub const NAMESPACE: &str = "ztp-install";

/// The cluster of that name, if it is neither past day 0 nor has its rollout.
pub fn new_cluster<'a>(hub: &'a Hub, name: &Name) -> Option<&'a Cluster> {
    let cluster = hub.fleet.get(name).filter(|cluster| !cluster.labels.contains_key(ZTP_DONE))?;
    (!hub.cgus.contains_key(&Key::new(NAMESPACE, name.clone()))).then_some(cluster)
}

/// Sees that the namespace is there.
pub fn reconcile_namespace(input: GeneratorInput) -> GeneratorOutput {
    let address = (Kind::Namespace, Key::global(NAMESPACE));
    let object = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": NAMESPACE } });
    let create =
        matches!(input.fetched.get(&address), Some(None)).then(|| (address.clone(), ObjectWrite::Create(object)));
    GeneratorOutput { writes: create.into_iter().collect(), reads: vec![address], ..GeneratorOutput::default() }
}

/// Decides for one cluster. It must run again when that cluster, its policies or its rollout change.
pub fn reconcile(input: GeneratorInput, settings: &Settings, name: &Name) -> GeneratorOutput {
    let Some(cluster) = new_cluster(input.hub, name) else { return GeneratorOutput::default() };
    let owner = ObjectRef { kind: Kind::ManagedCluster, key: Key::global(name.clone()), uid: cluster.uid.clone() };
    let children = input.hub.children.get(name).into_iter().flatten().sorted_by_key(|child| &child.root).collect_vec();
    let mut output = GeneratorOutput::default();
    let outcome = if cluster.available == Truth::True {
        Planner { input, settings, cluster, owner: &owner, children, output: &mut output }.roll_out()
    } else {
        accelerated::reconcile(input, settings, cluster, &owner, &children, &mut output)
    };
    if let Some(blocker) = outcome.err().or_else(|| input.refusal(output.addresses())) {
        output.event = Some(owner.event(true, "ZtpWaiting", format!("Day 0 of {name} cannot go on: {blocker}")));
    }
    output
}

/// One reconcile of a cluster that is available.
struct Planner<'a> {
    input: GeneratorInput<'a>,
    settings: &'a Settings,
    cluster: &'a Cluster,
    owner: &'a ObjectRef,
    /// Its child policies, by name.
    children: Vec<&'a Child>,
    output: &'a mut GeneratorOutput,
}

impl<'a> Planner<'a> {
    fn roll_out(&mut self) -> Result<(), String> {
        let (hub, name) = (self.input.hub, &self.cluster.name);
        let policies = self.in_wave_order()?;
        // Until a child has reported, a rollout goes by the root, and would pass over one that does not list the cluster.
        let is_listed = |root: &tranche_api::policy::Root| root.says(name).is_some();
        let behind = policies.iter().filter(|policy| !hub.roots.get(policy).is_some_and(is_listed)).collect_vec();
        let missing = self.missing_policies();
        if (policies.is_empty() || !missing.is_empty()) && !self.has_waited() {
            self.output.log = Some(match missing.as_slice() {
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
            self.finish_without_rollout();
        } else if self.cluster.labels.contains_key(labels::RESTORE_NAME) {
            // Its rollout is in no backup, and may have failed long ago on a cluster that has been in service since.
            return Err(format!(
                "it was restored from a backup, and may be in service. Remove its label {} to enforce its policies, or add {ZTP_DONE}",
                labels::RESTORE_NAME
            ));
        } else if !behind.is_empty() {
            self.output.log = Some(format!("day 0 waits until the status of {} lists it", some_of(&behind)));
        } else if self.settings.has_settled(self.input, name, self.output) {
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
            self.output.writes.push(self.owner.create_cgu(Key::new(NAMESPACE, name.clone()), json!({}), &spec));
        }
        Ok(())
    }

    /// Ends day 0 with no rollout, so that a policy which is bound months later is not enforced unasked.
    fn finish_without_rollout(&mut self) {
        let name = &self.cluster.name;
        if self.settings.has_settled(self.input, name, self.output) {
            let note = format!(
                "Day 0 of {name} is done with nothing enforced: no inform policy with the annotation {} selects it",
                labels::WAVE
            );
            let event = Some(Box::new(self.owner.event(false, "ZtpDone", note)));
            let patch = json!({ "metadata": { "labels": { ZTP_DONE: "", ZTP_RUNNING: null } } });
            self.output.writes.push(((self.owner.kind, self.owner.key.clone()), ObjectWrite::Patch { patch, event }));
        }
    }

    /// The root policies with a wave whose placement selects the cluster, and of which it has no child with a wave.
    fn missing_policies(&mut self) -> Vec<&'a Key> {
        let hub = self.input.hub;
        let waved = hub.roots.iter().filter(|(_, root)| root.definition.has_wave && !root.definition.enforced);
        let has_child = |root: &Key| self.children.iter().any(|child| child.root == *root && child.wave.is_some());
        let is_meant = |root: &Key| {
            self.children.iter().any(|child| child.root == *root) || hub.is_selected_by(root, self.cluster)
        };
        let missing =
            waved.map(|(key, _)| key).filter(|root| !has_child(root) && is_meant(root)).sorted().collect_vec();
        self.output.topics.extend(missing.iter().map(|root| Topic::Policy(root.name.clone())));
        missing
    }

    /// The wait counts from what the hub stores, so a restart does not prolong it.
    fn has_waited(&mut self) -> bool {
        let due = self.cluster.available_since.map(|since| since + self.settings.wait);
        self.output.deadline = due.filter(|due| *due > self.input.now);
        self.output.deadline.is_none()
    }

    /// The root policies that have a wave. A child reads `enforce` while another rollout is at it, so the root decides.
    fn in_wave_order(&mut self) -> Result<Vec<&'a Key>, String> {
        let (mut policies, mut bad) = (vec![], vec![]);
        for (root, wave) in self.children.iter().filter_map(|child| Some((&child.root, child.wave.as_ref()?))) {
            self.output.topics.push(Topic::Policy(root.name.clone()));
            match wave.parse::<i64>() {
                _ if self.input.hub.roots.get(root).is_some_and(|root| root.definition.enforced) => {}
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
}
