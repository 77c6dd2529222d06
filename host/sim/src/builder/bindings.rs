//! Follows the input's PlacementBindings from policies to label selectors, as OCM's controllers do.
//!
//! What each object selects is in [`placement`]. This adds what to assume of the objects that the input lacks.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use kube::core::{Expression, Selector};
use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Name, items,
    placement::{self, Binding, CLUSTER_SET, ClusterSet, Rule},
};

use crate::input::{Input, InputError, Manifest};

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
    pub errors: Vec<InputError>,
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
        for manifest in input.all(Kind::PlacementBinding) {
            let parsed = manifest.place.parse::<Binding>(&manifest.value).map_err(|error| bindings.errors.push(error));
            let Some(binding) = parsed.ok().filter(|binding| binding.subjects().next().is_some()) else { continue };
            let selection = Selection::of(input, manifest, &binding).unwrap_or_else(|error| {
                bindings.errors.push(error);
                Selection::default()
            });
            let subjects = |kind| {
                let named = binding.subjects().filter(move |(of, _)| *of == kind);
                named.map(|(_, name)| beside(manifest, name))
            };
            let sets = subjects(Kind::PolicySet).filter_map(|key| input.get(Kind::PolicySet, &key));
            let members = sets.flat_map(|set| items(&set.value["spec"]["policies"])).filter_map(Value::as_str);
            for policy in subjects(Kind::Policy).chain(members.map(|name| beside(manifest, name))) {
                if let Some(selectors) = &selection.selectors {
                    bindings.selectors.entry(policy.clone()).or_default().extend(selectors.iter().cloned());
                }
                bindings.without_cluster_set.extend(selection.lacks_cluster_set.then(|| policy.clone()));
                bindings.notes.entry(policy).or_default().extend(selection.notes.iter().cloned());
            }
            // Any policy of its namespace may be in a set that is not given.
            for set in subjects(Kind::PolicySet).filter(|set| input.get(Kind::PolicySet, set).is_none()) {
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

/// The key of what an object names in its own namespace.
fn beside(object: &Manifest, name: &str) -> Key {
    Key::new(object.key.namespace.clone(), name)
}

impl Selection {
    fn of(input: &Input, manifest: &Manifest, binding: &Binding) -> Result<Selection, InputError> {
        let (kind, name) = binding.placement();
        let (key, mut selection) = (beside(manifest, name), Selection::default());
        if manifest.value["bindingOverrides"].get("remediationAction").is_some() {
            selection.notes.push(format!("the bindingOverrides of PlacementBinding {} were not read", manifest.key));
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
            Kind::PlacementRule => {
                let read = json!({ "clusters": items(&spec["clusters"]), "clusterSelector": spec["clusterSelector"] });
                vec![placement.place.key("spec").parse::<Rule>(&read)?.selector.into()]
            }
            _ => selection.of_placement(input, placement)?,
        });
        Ok(selection)
    }

    /// A Placement selects the clusters that are in one of its sets, and that meet one of its predicates.
    fn of_placement(&mut self, input: &Input, placement: &Manifest) -> Result<Vec<Selector>, InputError> {
        let predicates = items(&placement.value["spec"]["predicates"]).iter().enumerate().map(|(index, predicate)| {
            let place = placement.place.key("spec").key("predicates").index(index).key("requiredClusterSelector");
            let written = &predicate["requiredClusterSelector"]["labelSelector"];
            place.key("labelSelector").parse::<placement::Selector>(written).map(Selector::from)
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
    fn members(&mut self, input: &Input, name: &Name) -> Result<Vec<Selector>, InputError> {
        let set = input.get(Kind::ManagedClusterSet, &Key::global(name.clone()));
        let spec = set.map(|set| set.place.key("spec").parse::<Option<ClusterSet>>(&set.value["spec"])).transpose()?;
        let members = Selector::from(spec.flatten().unwrap_or_default().selector(name));
        match name.as_str() {
            _ if set.is_some_and(|set| set.value["spec"]["clusterSelector"]["selectorType"] == "LabelSelector") => {}
            "global" => return Ok(vec![Selector::default()]),
            "default" => return Ok(vec![members, Expression::DoesNotExist(CLUSTER_SET.into()).into()]),
            _ if set.is_some() => {}
            _ => self.notes.push(format!(
                "ManagedClusterSet {name} is not given, so it holds the clusters labelled {CLUSTER_SET}={name}"
            )),
        }
        // A made-up cluster may match any selector at all, so one that matches nothing is left out.
        let is_void = |it| matches!(it, Expression::In(_, values) if values.is_empty());
        Ok(if members.clone().into_iter().any(is_void) { vec![] } else { vec![members] })
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(entries) => entries.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        other => other.is_null(),
    }
}
