//! What must hold of policy rollouts under any fault, checked after every write that the hub took.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tranche_api::{Kind, labels};

use super::{
    Fleet, condition,
    journal::Entry,
    propagator::{Pair, enforced, items, text},
    until,
};

/// An invariant that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    /// More unfinished sites were enforced than `maxConcurrency`.
    OverTheLimit,
    /// A site was enforced without its `beforeEnable`, or ended complete without its `afterCompletion`.
    LostAction,
    /// A site that did not comply was recorded complete or got `afterCompletion`, or a success left a site out.
    FalseSuccess,
    /// A sound CGU was told that its clusters, its spec or its objects' names are at fault.
    UserBlamed,
    /// An object that a rollout made was still there after its end.
    LeftBehind,
}

impl Fleet<'_> {
    /// Requires that the fleet's rollouts have ended with no breach, and that they can be deleted.
    #[track_caller]
    pub fn audit(&self) {
        let journal = self.journal();
        assert_eq!(violations(&journal), BTreeMap::new());
        let cgus = self.objects(Kind::ClusterGroupUpgrade);
        for cgu in cgus.list() {
            let is_audited =
                |entry: &Entry| entry.object["metadata"]["uid"] == cgu["metadata"]["uid"] && has_ended(&entry.object);
            assert!(journal.iter().any(is_audited), "the journal does not have the end of {cgu:#}");
            cgus.delete(&text(&cgu["metadata"]["name"]));
        }
        until("the rollouts are gone", || cgus.list().is_empty().then_some(()));
    }
}

/// The first breach of each kind, in words.
pub fn violations(journal: &[Entry]) -> BTreeMap<Violation, String> {
    let (mut hub, mut found) = (Snapshot::default(), BTreeMap::new());
    for Entry { version, key, object } in journal {
        let before = hub.clone();
        hub.0.insert(key, object);
        for cgu in hub.all(Kind::ClusterGroupUpgrade) {
            hub.judge(cgu, &before, |breach, words| {
                found.entry(breach).or_insert(format!("{} at version {version}: {words}", cgu["metadata"]["name"]));
            });
        }
    }
    found
}

/// A fleet's objects between two writes.
#[derive(Clone, Default)]
struct Snapshot<'a>(BTreeMap<&'a String, &'a Value>);

impl<'a> Snapshot<'a> {
    fn judge(&self, cgu: &Value, before: &Snapshot, mut report: impl FnMut(Violation, String)) {
        let (spec, status) = (&cgu["spec"], &cgu["status"]);
        let (first, last) = (&spec["actions"]["beforeEnable"], &spec["actions"]["afterCompletion"]);
        let pairs = self.enforced_by(cgu);
        let unfinished: BTreeSet<_> =
            pairs.iter().map(|(site, _)| site).filter(|site| !self.complies(site, cgu)).collect();
        if unfinished.len() as u64 > spec["remediationStrategy"]["maxConcurrency"].as_u64().unwrap() {
            report(Violation::OverTheLimit, format!("{unfinished:?} are enforced"));
        }
        for (site, policy) in &pairs - &before.enforced_by(cgu) {
            if !self.has_had(&site, first) {
                report(Violation::LostAction, format!("{policy} is enforced on {site} before its beforeEnable"));
            }
        }

        let has_succeeded = condition(cgu, "Succeeded")["status"] == "True";
        let planned: BTreeSet<_> = items(&status["remediationPlan"]).flat_map(items).map(text).collect();
        for site in self.all(Kind::ManagedCluster).map(|cluster| text(&cluster["metadata"]["name"])) {
            let is_complete = items(&status["clusters"]).any(|it| it["name"] == site && it["state"] == "complete");
            let is_marked =
                planned.contains(&site) && last["addClusterLabels"].is_object() && self.has_had(&site, last);
            if (is_complete || is_marked) && !self.complies(&site, cgu) {
                report(Violation::FalseSuccess, format!("{site} is called complete, and does not comply"));
            }
            if has_succeeded && planned.contains(&site) && !is_complete {
                report(Violation::FalseSuccess, format!("it has succeeded without {site}"));
            }
            if is_complete && (has_succeeded || has_ended(cgu)) && !self.has_had(&site, last) {
                report(Violation::LostAction, format!("it has ended before the afterCompletion of {site}"));
            }
        }

        let refused = ["ClustersSelected", "Validated"]
            .map(|type_| condition(cgu, type_))
            .into_iter()
            .filter(|it| it["status"] == "False");
        let waits = items(&status["conditions"]).filter(|it| text(&it["reason"]).starts_with("WaitingForP"));
        for words in refused.chain(waits).chain(items(&status["tranche"]["warnings"])) {
            report(Violation::UserBlamed, words.to_string());
        }
        for object in self.made_by(cgu).into_iter().filter(|_| has_ended(cgu)) {
            report(Violation::LeftBehind, format!("the {} {} is there", object["kind"], object["metadata"]["name"]));
        }
    }

    fn all(&self, kind: Kind) -> impl Iterator<Item = &'a Value> {
        let kind = kind.to_string();
        self.0.values().copied().filter(move |object| object["kind"] == kind)
    }

    fn named(&self, kind: Kind, name: &str) -> &'a Value {
        self.all(kind).find(|object| object["metadata"]["name"] == name).unwrap_or(&Value::Null)
    }

    fn made_by(&self, cgu: &Value) -> Vec<&'a Value> {
        self.0
            .values()
            .copied()
            .filter(|object| object["metadata"]["labels"][labels::OWNER] == cgu["metadata"]["name"])
            .collect()
    }

    fn enforced_by(&self, cgu: &Value) -> BTreeSet<Pair> {
        enforced(&self.made_by(cgu))
    }

    /// Whether a site complies with all of a rollout's policies.
    fn complies(&self, site: &str, cgu: &Value) -> bool {
        items(&cgu["spec"]["managedPolicies"]).all(|policy| {
            let mut sites = items(&self.named(Kind::Policy, &text(policy))["status"]["status"]);
            sites.any(|it| it["clustername"] == site && it["compliant"] == "Compliant")
        })
    }

    /// Whether a site's labels are as an action leaves them.
    fn has_had(&self, site: &str, action: &Value) -> bool {
        let labels = &self.named(Kind::ManagedCluster, site)["metadata"]["labels"];
        action["addClusterLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
            && items(&action["removeClusterLabels"]).all(|key| labels[text(key)].is_null())
    }
}

/// Whether a CGU says that it has nothing left to do.
pub fn has_ended(cgu: &Value) -> bool {
    cgu["status"]["status"]["completedAt"].is_string()
}
