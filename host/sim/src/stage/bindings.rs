//! Follows the input's PlacementBindings from policies to label selectors, as OCM's controllers do.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};
use serde_json::Value;
use tranche_api::{Key, Kind, Name, items, labels};

use crate::input::{Fault, Input, Manifest, Place};

const CLUSTER_SET_LABEL: &str = "cluster.open-cluster-management.io/clusterset";

/// The fields that narrow a placement by more than the clusters' labels.
const UNREAD: [&str; 3] = ["numberOfClusters", "clusterReplicas", "clusterConditions"];
const UNREAD_IN_PREDICATE: [&str; 2] = ["claimSelector", "celSelector"];

/// Where the input's policies are bound.
#[derive(Default)]
pub struct Bindings {
    /// For each policy with a placement in the input, the selectors of which a cluster must match one.
    pub selectors: BTreeMap<Key, Vec<Selector>>,
    /// For each policy, what was not read or was assumed.
    pub notes: BTreeMap<Key, BTreeSet<String>>,
    /// The policies that only Placements bind, in a namespace with no ManagedClusterSetBinding.
    pub without_cluster_set: BTreeSet<Key>,
    /// The selectors that a hub would refuse.
    pub errors: Vec<Fault>,
}

/// What one Placement or PlacementRule selects.
#[derive(Default)]
struct Selection {
    /// `None` if that is unknown.
    selectors: Option<Vec<Selector>>,
    notes: Vec<String>,
    lacks_cluster_set: bool,
}

impl Bindings {
    pub fn read(input: &Input) -> Bindings {
        let mut bindings = Bindings::default();
        // A restricted binding only narrows what others bind.
        for binding in input.all(Kind::PlacementBinding).filter(|binding| binding.value["subFilter"] != "restricted") {
            let selection = Selection::of(input, binding).unwrap_or_else(|error| {
                bindings.errors.push(error);
                Selection::default()
            });
            for policy in policies(input, binding) {
                if let Some(selectors) = &selection.selectors {
                    bindings.selectors.entry(policy.clone()).or_default().extend(selectors.iter().cloned());
                }
                bindings.without_cluster_set.extend(selection.lacks_cluster_set.then(|| policy.clone()));
                bindings.notes.entry(policy).or_default().extend(selection.notes.iter().cloned());
            }
            // Any policy of its namespace may be in a set that is not given.
            for set in subjects(binding, Kind::PolicySet).filter(|set| input.get(Kind::PolicySet, set).is_none()) {
                let note = format!("PolicySet {set} is not given, so what is bound through it was not read");
                for policy in input.all(Kind::Policy).filter(|policy| policy.key.namespace == set.namespace) {
                    bindings.notes.entry(policy.key.clone()).or_default().insert(note.clone());
                }
            }
        }
        // Another binding may still give the policy some clusters.
        bindings.without_cluster_set.retain(|policy| bindings.selectors.get(policy).is_none_or(Vec::is_empty));
        bindings
    }
}

fn subjects(binding: &Manifest, kind: Kind) -> impl Iterator<Item = Key> {
    let subjects = items(&binding.value["subjects"]).iter().filter(move |it| it["kind"] == kind.to_string());
    subjects.map(|subject| beside(binding, &subject["name"]))
}

/// The policies that a binding names, itself or through PolicySets.
fn policies(input: &Input, binding: &Manifest) -> Vec<Key> {
    let sets = subjects(binding, Kind::PolicySet).filter_map(|key| input.get(Kind::PolicySet, &key));
    let members = sets.flat_map(|set| items(&set.value["spec"]["policies"]).iter().map(|name| beside(set, name)));
    subjects(binding, Kind::Policy).chain(members).collect()
}

/// The key of what an object names in its own namespace.
fn beside(object: &Manifest, name: &Value) -> Key {
    Key::new(object.key.namespace.clone(), name.as_str().unwrap_or_default())
}

impl Selection {
    fn of(input: &Input, binding: &Manifest) -> Result<Selection, Fault> {
        let reference = &binding.value["placementRef"];
        let kind = if reference["kind"] == "PlacementRule" { Kind::PlacementRule } else { Kind::Placement };
        let key = beside(binding, &reference["name"]);
        let mut selection = Selection::default();
        if binding.value["bindingOverrides"].get("remediationAction").is_some() {
            selection.notes.push(format!("the bindingOverrides of PlacementBinding {} were not read", binding.key));
        }
        let Some(placement) = input.get(kind, &key) else {
            selection.notes.push(format!("{kind} {key} is not given, so what it selects was not read"));
            return Ok(selection);
        };
        let spec = &placement.value["spec"];
        let predicates = items(&spec["predicates"]).iter().map(|predicate| &predicate["requiredClusterSelector"]);
        let fields = UNREAD.iter().map(|field| (field, &spec[field]));
        let fields = fields.chain(predicates.flat_map(|it| UNREAD_IN_PREDICATE.iter().map(move |f| (f, &it[f]))));
        let unread = fields.filter(|(_, value)| !is_empty(value));
        selection.notes.extend(unread.map(|(field, _)| format!("the field {field} of {kind} {key} was not read")));
        selection.selectors = Some(match kind {
            Kind::PlacementRule => vec![of_rule(placement)?],
            _ => selection.of_placement(input, placement)?,
        });
        Ok(selection)
    }

    /// A Placement selects the clusters that are in one of its sets, and that meet one of its predicates.
    fn of_placement(&mut self, input: &Input, placement: &Manifest) -> Result<Vec<Selector>, Fault> {
        let predicates = items(&placement.value["spec"]["predicates"]).iter().enumerate().map(|(index, predicate)| {
            let place = placement.place.key("spec").key("predicates").index(index).key("requiredClusterSelector");
            selector(&predicate["requiredClusterSelector"]["labelSelector"], &place.key("labelSelector"))
        });
        let mut predicates: Vec<Selector> = predicates.try_collect()?;
        if predicates.is_empty() {
            predicates.push(Selector::default());
        }
        let Some(sets) = self.cluster_sets(input, placement) else { return Ok(predicates) };
        let sets: Vec<Selector> = sets.iter().map(|set| self.members(input, set)).flatten_ok().try_collect()?;
        let both = sets.into_iter().cartesian_product(predicates);
        Ok(both.map(|(set, predicate)| set.into_iter().chain(predicate).collect()).collect())
    }

    /// The sets that a Placement draws on; `None` if that may be any. An input with no ManagedClusterSetBinding at all
    /// is taken to have left them out.
    fn cluster_sets(&mut self, input: &Input, placement: &Manifest) -> Option<Vec<Name>> {
        let asked = items(&placement.value["spec"]["clusterSets"]).iter().filter_map(Value::as_str);
        let asked = asked.map(Name::new).collect_vec();
        if input.live.is_none() && input.all(Kind::ManagedClusterSetBinding).next().is_none() {
            self.notes.push("no ManagedClusterSetBinding is given, so every cluster set counts as bound".into());
            return (!asked.is_empty()).then_some(asked);
        }
        let bound = input.all(Kind::ManagedClusterSetBinding).filter(|it| it.key.namespace == placement.key.namespace);
        let bound = bound.map(|binding| binding.key.name.clone()).collect_vec();
        self.lacks_cluster_set = bound.is_empty();
        if self.lacks_cluster_set {
            let namespace = &placement.key.namespace;
            self.notes.push(format!("{namespace} has no ManagedClusterSetBinding, so its Placements select nothing"));
        }
        Some(bound.into_iter().filter(|set| asked.is_empty() || asked.contains(set)).collect())
    }

    /// The selectors for the clusters of a set. Every hub has `global`, and puts a cluster with no set in `default`.
    fn members(&mut self, input: &Input, name: &Name) -> Result<Vec<Selector>, Fault> {
        let labelled = Expression::Equal(CLUSTER_SET_LABEL.into(), name.to_string()).into();
        let set = input.get(Kind::ManagedClusterSet, &Key::global(name.clone()));
        let by = set.map(|set| (&set.value["spec"]["clusterSelector"], set.place.key("spec").key("clusterSelector")));
        match by {
            Some((by, place)) if by["selectorType"] == "LabelSelector" => {
                // Unlike a placement's, a set's selector matches nothing if it is absent.
                by.get("labelSelector").iter().map(|it| selector(it, &place.key("labelSelector"))).collect()
            }
            _ if name == "global" => Ok(vec![Selector::default()]),
            _ if name == "default" => Ok(vec![labelled, Expression::DoesNotExist(CLUSTER_SET_LABEL.into()).into()]),
            Some(_) => Ok(vec![labelled]),
            None => {
                self.notes.push(format!(
                    "ManagedClusterSet {name} is not given, so it holds the clusters labelled {CLUSTER_SET_LABEL}={name}"
                ));
                Ok(vec![labelled])
            }
        }
    }
}

/// A PlacementRule that lists clusters finds them by their `name` label, and ignores its selector.
fn of_rule(rule: &Manifest) -> Result<Selector, Fault> {
    let spec = &rule.value["spec"];
    match items(&spec["clusters"]) {
        [] => selector(&spec["clusterSelector"], &rule.place.key("spec").key("clusterSelector")),
        clusters => {
            let names = clusters.iter().filter_map(|cluster| cluster["name"].as_str().map(str::to_owned));
            Ok(Expression::In(labels::CLUSTER_NAME.into(), names.collect()).into())
        }
    }
}

/// An absent selector matches every cluster.
fn selector(value: &Value, place: &Place) -> Result<Selector, Fault> {
    let selector: Option<LabelSelector> = place.parse(value)?;
    selector.unwrap_or_default().try_into().map_err(|error| place.fault(error))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(entries) => entries.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        other => other.is_null(),
    }
}
