//! Chooses the object through which each policy is enforced: a Placement, or a PlacementRule where that would fail.
//!
//! A Placement selects nothing if its name is no label value, sees only the cluster sets that are bound to its
//! namespace, and obeys taints. A PlacementRule has none of these limits, but is deprecated and not on every hub.

use itertools::Itertools;
use tranche_api::{
    Key, Kind, Name, labels,
    owned::{Content, TOLERATED},
};

use crate::{
    hub::Address,
    rollout::{
        context::Context,
        io::Put,
        objects::{names, owned},
        reason::Wait,
        state::phase::Phase,
    },
};

/// The Placement or PlacementRule, and the binding, that enforce one policy. Both have the same name.
pub struct PolicyPlacement {
    kind: Kind,
    key: Key,
    desired_name: Name,
    policy: Name,
}

impl PolicyPlacement {
    /// Where its Placement or PlacementRule is.
    pub fn address(&self) -> Address {
        (self.kind, self.key.clone())
    }

    pub fn addresses(&self) -> [Address; 2] {
        [self.address(), (Kind::PlacementBinding, self.key.clone())]
    }

    pub fn selecting(&self, clusters: Vec<Name>) -> Put {
        self.put(if self.kind == Kind::Placement { Content::Placement(clusters) } else { Content::Rule(clusters) })
    }

    pub fn binding(&self) -> Put {
        self.put(Content::Binding { kind: self.kind, placement: self.key.name.clone(), policy: self.policy.clone() })
    }

    fn put(&self, content: Content) -> Put {
        let PolicyPlacement { key, desired_name, policy, .. } = self;
        Put { key: key.clone(), desired_name: desired_name.clone(), policy: policy.clone(), content, replaces: None }
    }
}

/// Whether an object is a Placement, PlacementRule or binding that none of these pairs has a use for.
pub fn is_unpaired(address: &Address, pairs: &[PolicyPlacement]) -> bool {
    (address.0.selects_clusters() || address.0 == Kind::PlacementBinding)
        && !pairs.iter().any(|pair| pair.addresses().contains(address))
}

/// The pair of each policy, in order. Their names are recorded in the state.
pub fn pairs(cx: &mut Context) -> Vec<PolicyPlacement> {
    let pairs = cx.state.policies.clone().into_iter().map(|policy| pair(cx, policy)).collect_vec();
    let names = |kind| pairs.iter().filter(|pair| pair.kind == kind).map(|pair| pair.key.name.clone()).sorted();
    cx.state.placements = names(Kind::Placement).collect();
    cx.state.placement_rules = names(Kind::PlacementRule).collect();
    pairs
}

/// A Placement may give way to a rule at any time. A rule stays one, whoever made it.
fn pair(cx: &mut Context, Key { namespace, name: policy }: Key) -> PolicyPlacement {
    let desired_name = Name::from(format!("{}-{policy}-placement", cx.cgu.metadata.name).to_lowercase());
    let mut key = Key::new(namespace.clone(), names::name_for(cx, &namespace, &desired_name));
    if !has_rule(cx, &key) {
        key.name = names::shorten_name(cx, &namespace, &desired_name);
    }
    let is_rule = has_rule(cx, &key) || (cx.hub.serves(Kind::PlacementRule) && placement_fails(cx, &key));
    PolicyPlacement { kind: if is_rule { Kind::PlacementRule } else { Kind::Placement }, key, desired_name, policy }
}

fn has_rule(cx: &Context, key: &Key) -> bool {
    let is_listed = || cx.stored.placement_rules.contains(&key.name);
    let is_made = || cx.hub.owned.get(&(Kind::PlacementRule, key.clone())).is_some_and(|it| owned::owns(cx, it));
    cx.hub.serves(Kind::PlacementRule) && (is_listed() || is_made())
}

fn placement_fails(cx: &Context, key: &Key) -> bool {
    key.name.len() > labels::MAX_VALUE || unsatisfied(cx, key).is_some() || !unselectable(cx, &key.namespace).is_empty()
}

fn unsatisfied(cx: &Context, key: &Key) -> Option<String> {
    cx.hub.owned.get(&(Kind::Placement, key.clone()))?.unsatisfied.clone()
}

/// The clusters that a Placement of ours in this namespace could not select. After the start only those in flight
/// are looked at, so that a reconcile costs no more for a larger fleet.
fn unselectable(cx: &Context, namespace: &Name) -> Vec<Name> {
    let hub = cx.hub;
    let is_unselectable = |name: &&Name| {
        hub.fleet.get(name).is_some_and(|cluster| {
            !hub.is_in_bound_set(namespace, &[], cluster)
                || cluster.taints.iter().any(|taint| !TOLERATED.contains(&taint.key.as_str()))
        })
    };
    match cx.stored.phase {
        Phase::Pending => cx.state.planned().filter(is_unselectable).cloned().collect(),
        _ => cx.dirty.in_flight(cx.state).iter().map(|(name, _)| name).filter(is_unselectable).cloned().collect(),
    }
}

/// Says why a Placement in use fails, on a hub that has no PlacementRule to take its place.
pub fn explain(cx: &mut Context, PolicyPlacement { kind, key, .. }: &PolicyPlacement) {
    if *kind != Kind::Placement {
        return;
    }
    if key.name.len() > labels::MAX_VALUE {
        // TALM's suite pins the conditions of such a rollout, so this is no wait.
        cx.state.warn(format!(
            "Placement {key} selects no cluster, since its name is over {} characters: remove the annotation {}, \
             and the name is shortened",
            labels::MAX_VALUE,
            labels::NAME_SUFFIX
        ));
    }
    // Where no set is bound at all, the Placement says so itself.
    let has_sets = cx.hub.bound_sets(&key.namespace).is_none_or(|mut sets| sets.next().is_some());
    let clusters = unselectable(cx, &key.namespace);
    clusters.iter().for_each(|cluster| cx.dirty.revisit(cluster));
    match (unsatisfied(cx, key), clusters) {
        (Some(message), _) => cx.waits.push(Wait::Placement(key.clone(), message)),
        (None, clusters) if has_sets && !clusters.is_empty() => {
            cx.waits.push(Wait::Unselectable(key.clone(), clusters));
        }
        _ => {}
    }
}
