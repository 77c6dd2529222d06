//! Stands in for OCM's policy propagator and for the spokes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use serde_json::Value;
use tranche_api::{Kind, Time};

use super::{History, Hub, POLL, spokes::Spokes};

/// A site and a policy.
pub type Pair = (String, String);

/// The start or end of the enforcement of a policy on a site.
#[derive(Clone, Debug)]
pub struct Step {
    pub enforced: bool,
    pub site: String,
    pub policy: String,
    /// The `resourceVersion` of the write that did it.
    pub version: u64,
    pub seen: Time,
}

/// Works out what the Placements and bindings of one namespace enforce, and passes that and the edits of its root
/// policies on to the [`Spokes`]. A site complies with a policy once that is enforced on it, unless it is held.
pub struct Propagator {
    roots: History,
    placements: History,
    rules: History,
    bindings: History,
    spokes: Mutex<Spokes>,
}

impl Propagator {
    /// Runs until it is dropped.
    pub fn start(hub: &Hub, namespace: &str) -> Arc<Propagator> {
        let propagator = Arc::new(Propagator {
            roots: hub.objects(Kind::Policy, namespace).record(),
            placements: hub.objects(Kind::Placement, namespace).record(),
            rules: hub.objects(Kind::PlacementRule, namespace).record(),
            bindings: hub.objects(Kind::PlacementBinding, namespace).record(),
            spokes: Mutex::new(Spokes::new(hub.objects(Kind::Policy, namespace))),
        });
        let running = Arc::downgrade(&propagator);
        thread::spawn(move || {
            while running.upgrade().map(|propagator| propagator.sync(&mut propagator.spokes())).is_some() {
                thread::sleep(POLL);
            }
        });
        propagator
    }

    pub fn spokes(&self) -> MutexGuard<'_, Spokes> {
        self.spokes.lock().unwrap()
    }

    /// Changes the spokes, and returns once the hub shows what came of it.
    pub fn change(&self, change: impl FnOnce(&mut Spokes)) {
        let mut spokes = self.spokes();
        self.sync(&mut spokes);
        change(&mut spokes);
        self.sync(&mut spokes);
    }

    /// What is enforced now, and every step that led there.
    pub fn replay(&self) -> (BTreeSet<Pair>, Vec<Step>) {
        let mut changes = [self.placements.changes(), self.rules.changes(), self.bindings.changes()].concat();
        changes.sort_by_key(|change| change.version);
        let (mut objects, mut before, mut steps) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
        for change in &changes {
            let uid = text(&change.object["metadata"]["uid"]);
            if change.deleted {
                objects.remove(&uid)
            } else {
                objects.insert(uid, &change.object)
            };
            let after = enforced(&objects.values().copied().collect::<Vec<_>>());
            for (enforced, pairs) in [(false, &before - &after), (true, &after - &before)] {
                let (version, seen) = (change.version, change.seen);
                steps.extend(pairs.into_iter().map(|(site, policy)| Step { enforced, site, policy, version, seen }));
            }
            before = after;
        }
        (before, steps)
    }

    fn sync(&self, spokes: &mut Spokes) {
        self.roots.latest().iter().for_each(|root| spokes.observe(root));
        spokes.sync(&self.replay().0);
    }
}

/// Each enforcing binding puts its policies on the sites that its Placement or PlacementRule selects.
pub fn enforced(objects: &[&Value]) -> BTreeSet<Pair> {
    let mut pairs = BTreeSet::new();
    for binding in objects.iter().filter(|object| object["bindingOverrides"]["remediationAction"] == "enforce") {
        let to = &binding["placementRef"];
        let is_bound = |object: &&&Value| object["kind"] == to["kind"] && object["metadata"]["name"] == to["name"];
        for site in objects.iter().filter(is_bound).flat_map(|placement| selected(placement)) {
            pairs.extend(items(&binding["subjects"]).map(|policy| (site.clone(), text(&policy["name"]))));
        }
    }
    pairs
}

pub fn selected(placement: &Value) -> Vec<String> {
    let spec = &placement["spec"];
    if placement["kind"] == "PlacementRule" {
        let (named, is_off) = (items(&spec["clusters"]), spec["clusterReplicas"] == 0);
        assert!(is_off || spec["clusters"][0].is_object(), "this rule selects every cluster: {placement}");
        return named.filter(|_| !is_off).map(|site| text(&site["name"])).collect();
    }
    // OCM needs a Placement's name as a label value.
    let predicates = items(&spec["predicates"]).filter(|_| text(&placement["metadata"]["name"]).len() <= 63);
    let terms = predicates.flat_map(|p| items(&p["requiredClusterSelector"]["labelSelector"]["matchExpressions"]));
    terms.flat_map(|term| items(&term["values"])).map(text).collect()
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}
