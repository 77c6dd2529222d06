//! The objects that rollouts make: how they are written, and what is read back.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    Key, Kind, Name,
    cluster::LooseCondition,
    items,
    job::JobState,
    labels,
    object::{Parts, parse_part},
    work::{Template, Work},
};

/// An object of a kind that rollouts make.
#[derive(Clone, Debug, PartialEq)]
pub struct Owned {
    /// Its uid, which a delete names.
    pub uid: Name,
    /// Its `resourceVersion`, which a patch names.
    pub version: u64,
    /// The values of its owner labels.
    pub owner: Option<Key>,
    /// The name that it would have without its suffix, as `<namespace>/<name>`.
    pub desired_name: Option<Name>,
    /// Whether it is on its way out.
    pub deleting: bool,
    /// What it says; `None` if someone has edited it into a shape that Tranche never writes, and for a ManifestWork,
    /// whose spec is never compared.
    pub content: Option<Content>,
    /// For a Placement that can select nothing for want of a ManagedClusterSetBinding: its message.
    pub unsatisfied: Option<String>,
    /// For a view: what it shows. For an action: what came of it.
    pub seen: Seen,
    /// For a view: whether the spoke has the object, even if the view does not show it.
    pub is_found: bool,
    /// For a view that shows a Job: how far that has come.
    pub job: Option<JobState>,
    /// For a view that shows a ClusterVersion: the architecture of its release.
    pub architecture: Option<&'static str>,
    /// For a ManifestWork: how far it has come.
    pub work: Option<Box<Work>>,
}

/// What a view shows of a spoke object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Seen {
    /// Nothing yet.
    #[default]
    Pending,
    /// The object, as JSON.
    Found(Arc<str>),
    /// The spoke has no such object.
    Absent,
    /// The spoke's last read failed, with this message.
    Failed(String),
}

/// What is read of an owned object's status.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status<'a> {
    conditions: Vec<LooseCondition>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
}

impl Status<'_> {
    fn condition(&self, type_: &str) -> Option<&LooseCondition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }
}

impl Seen {
    /// A failed read leaves the last result in place, so the result counts only while `Processing` is true.
    fn read(status: &Status) -> Seen {
        match status.condition("Processing") {
            None => Seen::Pending,
            Some(processing) if processing.status == "True" => {
                status.result.map_or(Seen::Pending, |json| Seen::Found(json.get().into()))
            }
            Some(processing) if processing.message.ends_with("not found") => Seen::Absent,
            Some(processing) => Seen::Failed(processing.message.clone()),
        }
    }

    /// An action that was carried out is `Found`, with no text.
    fn read_action(status: &Status) -> Seen {
        match status.condition("Completed") {
            None => Seen::Pending,
            Some(completed) if completed.status == "True" => Seen::Found("".into()),
            Some(completed) => Seen::Failed(completed.message.clone()),
        }
    }
}

/// What an owned object says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// A Placement that selects these clusters.
    Placement(Vec<Name>),
    /// A PlacementRule that selects these clusters.
    Rule(Vec<Name>),
    /// A PlacementBinding that enforces a policy on what a Placement or PlacementRule selects.
    Binding {
        /// Which of the two it names.
        kind: Kind,
        /// That object's name.
        placement: Name,
        /// The policy's name.
        policy: Name,
    },
    /// A ManagedClusterView of one object on a spoke.
    View(Scope),
    /// The same, polled every so many seconds. It reads back as a plain view.
    PacedView(Scope, u32),
    /// A ManagedClusterAction with this spec.
    Action(ActionSpec),
    /// A ManifestWork made from this template.
    Work(Arc<Template>),
}

/// The spec of a ManagedClusterAction. It holds a whole manifest, and is kept as JSON text, in a tenth of a tree's memory.
#[derive(Clone, Debug, Eq)]
pub struct ActionSpec(Arc<str>);

impl ActionSpec {
    /// Its text.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// Its tree.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    /// Whether it [`covers`] what is wanted.
    pub fn covers(&self, wanted: &ActionSpec) -> bool {
        self.0 == wanted.0 || covers(&self.json(), &wanted.json())
    }
}

impl From<Value> for ActionSpec {
    fn from(spec: Value) -> ActionSpec {
        ActionSpec(serde_json::to_string(&spec).unwrap_or_default().into())
    }
}

/// The API server escapes other characters than Tranche does.
impl PartialEq for ActionSpec {
    fn eq(&self, other: &ActionSpec) -> bool {
        self.0 == other.0 || self.json() == other.json()
    }
}

/// The spoke object that a view shows.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, serde::Serialize)]
#[serde(default)]
pub struct Scope {
    /// Its kind or resource, with the group after a dot.
    pub resource: Name,
    /// Its namespace; empty if it is cluster-scoped.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
}

impl Content {
    /// The kind of object that says this.
    pub fn kind(&self) -> Kind {
        match self {
            Content::Placement(_) => Kind::Placement,
            Content::Rule(_) => Kind::PlacementRule,
            Content::Binding { .. } => Kind::PlacementBinding,
            Content::View(_) | Content::PacedView(..) => Kind::ManagedClusterView,
            Content::Action(_) => Kind::ManagedClusterAction,
            Content::Work(_) => Kind::ManifestWork,
        }
    }

    /// The clusters that it selects; none unless it is a Placement or a PlacementRule.
    pub fn selected(&self) -> &[Name] {
        if let Content::Placement(clusters) | Content::Rule(clusters) = self { clusters } else { &[] }
    }

    /// The object's fields beside its type and metadata.
    pub fn fields(&self) -> Value {
        let reference = |kind: Kind, name: &Name| {
            let resource = kind.resource();
            json!({ "apiGroup": resource.group, "kind": resource.kind, "name": name })
        };
        match self {
            Content::Placement(clusters) => {
                let mut fields = json!({ "spec": {
                    "predicates": [{ "requiredClusterSelector": { "labelSelector": { "matchExpressions": [
                        { "key": labels::CLUSTER_NAME, "operator": "In" },
                    ]}}}],
                    // A site that reboots during its upgrade must stay selected.
                    "tolerations": TOLERATED.map(|key| json!({ "key": key, "operator": "Exists" })),
                }});
                if let Some(term) = fields.pointer_mut(TERM).filter(|_| !clusters.is_empty()) {
                    term["values"] = json!(clusters);
                }
                fields
            }
            // A rule that merely names no cluster selects every one.
            Content::Rule(clusters) if clusters.is_empty() => json!({ "spec": { "clusterReplicas": 0 } }),
            Content::Rule(clusters) => {
                let clusters: Value = clusters.iter().map(|name| json!({ "name": name })).collect();
                json!({ "spec": { "clusters": clusters } })
            }
            Content::Binding { kind, placement, policy } => json!({
                "placementRef": reference(*kind, placement),
                "subjects": [reference(Kind::Policy, policy)],
                "subFilter": "restricted",
                "bindingOverrides": { "remediationAction": "enforce" },
            }),
            Content::View(scope) => {
                let mut fields = json!({ "spec": { "scope": { "resource": scope.resource, "name": scope.name } } });
                if !scope.namespace.is_empty() {
                    fields["spec"]["scope"]["namespace"] = json!(scope.namespace);
                }
                fields
            }
            Content::PacedView(scope, seconds) => {
                let mut fields = Content::View(scope.clone()).fields();
                fields["spec"]["scope"]["updateIntervalSeconds"] = json!(seconds);
                fields
            }
            Content::Action(spec) => Value::from_iter([("spec", spec.json())]),
            Content::Work(template) => json!({ "spec": template.spec }),
        }
    }

    /// The merge patch that makes an object say this, whatever it says now.
    pub fn patch(&self) -> Value {
        let mut patch = self.fields();
        let cleared: &[&str] = match self {
            Content::Placement(_) => &["numberOfClusters", "clusterSets"],
            Content::Rule(_) => &RULE_FIELDS,
            _ => &[],
        };
        for field in cleared {
            if patch["spec"].get(field).is_none() {
                patch["spec"][field] = Value::Null;
            }
        }
        patch
    }

    /// Reads the variable parts of `object`, and accepts it only if all else is as `fields` would write it.
    fn read(kind: Kind, mut object: Value) -> Option<Content> {
        let name = |pointer| object.pointer(pointer).and_then(Value::as_str).map(Name::new);
        let content = match kind {
            Kind::Placement => {
                // The list is long, and only what stands around it needs comparing.
                let list = object.pointer_mut(TERM).and_then(|term| term.get_mut("values"));
                let clusters = list.map_or(Ok(vec![]), |list| Vec::deserialize(&list.take()));
                return Content::Placement(vec![]).is_all_of(&object).then_some(Content::Placement(clusters.ok()?));
            }
            Kind::PlacementRule => return Content::read_rule(&object["spec"]),
            Kind::PlacementBinding => Content::Binding {
                kind: if name("/placementRef/kind")? == "Placement" { Kind::Placement } else { Kind::PlacementRule },
                placement: name("/placementRef/name")?,
                policy: name("/subjects/0/name")?,
            },
            _ => Content::View(Scope::deserialize(object.pointer("/spec/scope")?).ok()?),
        };
        content.is_all_of(&object).then_some(content)
    }

    /// A rule of ours sets one field: its clusters, or else no replicas.
    fn read_rule(spec: &Value) -> Option<Content> {
        let names = items(&spec["clusters"]).iter().map(|cluster| cluster["name"].as_str().map(Name::new));
        let clusters: Vec<Name> = names.collect::<Option<_>>()?;
        let is_alone = RULE_FIELDS.iter().filter(|field| is_set(&spec[field])).count() == 1;
        (is_alone && (!clusters.is_empty() || spec["clusterReplicas"] == 0)).then_some(Content::Rule(clusters))
    }

    fn is_all_of(&self, object: &Value) -> bool {
        covers(object, &self.fields()) && !is_narrowed(&object["spec"])
    }
}

/// Where a Placement names its clusters.
const TERM: &str = "/spec/predicates/0/requiredClusterSelector/labelSelector/matchExpressions/0";

/// Whether a Placement's spec makes it select fewer clusters than it names.
fn is_narrowed(spec: &Value) -> bool {
    let selector = &spec["predicates"][0]["requiredClusterSelector"];
    let fields =
        [&spec["numberOfClusters"], &spec["clusterSets"], &selector["claimSelector"], &selector["celSelector"]];
    fields.into_iter().any(is_set)
}

/// The fields of a PlacementRule's spec that decide what it selects.
const RULE_FIELDS: [&str; 6] =
    ["clusters", "clusterReplicas", "clusterSelector", "clusterConditions", "policies", "schedulerName"];

fn is_set(field: &Value) -> bool {
    ![json!(null), json!([]), json!({})].contains(field)
}

/// The taints that a rollout's Placements tolerate.
pub const TOLERATED: [&str; 2] =
    ["cluster.open-cluster-management.io/unavailable", "cluster.open-cluster-management.io/unreachable"];

/// Whether `actual` says all that `wanted` does. It may hold more keys, since the API server adds defaults.
pub fn covers(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Object(actual), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| actual.get(key).is_some_and(|actual| covers(actual, wanted)))
        }
        (Value::Array(actual), Value::Array(wanted)) => {
            actual.len() == wanted.len() && actual.iter().zip(wanted).all(|(actual, wanted)| covers(actual, wanted))
        }
        _ => actual == wanted,
    }
}

impl Owned {
    /// For a Placement or PlacementRule: the clusters that it names.
    pub fn selected(&self) -> &[Name] {
        self.content.as_ref().map_or(&[], Content::selected)
    }

    pub(crate) fn read(kind: Kind, parts: Parts, json: &str) -> Owned {
        // A binding has no spec: its fields are at the top level.
        let object = match kind {
            Kind::PlacementBinding => serde_json::from_str(json).ok(),
            Kind::ManifestWork | Kind::ManagedClusterAction => None,
            _ => parse_part::<Value>("spec", parts.spec).ok().map(|spec| Value::from_iter([("spec", spec)])),
        };
        let status: Status = parse_part("status", parts.status).unwrap_or_default();
        let unsatisfied = status
            .condition("PlacementSatisfied")
            .filter(|condition| condition.status == "False" && condition.reason == "NoManagedClusterSetBindings");
        let seen = match kind {
            Kind::ManagedClusterView => Seen::read(&status),
            Kind::ManagedClusterAction => Seen::read_action(&status),
            _ => Seen::Pending,
        };
        let work = (kind == Kind::ManifestWork).then(|| Box::new(Work::read(&parts)));
        let is_found = status.condition("Processing").is_some_and(|condition| condition.status == "True");
        let content = match kind {
            Kind::ManagedClusterAction => {
                Some(Content::Action(ActionSpec(parts.spec.map_or("{}", RawValue::get).into())))
            }
            _ => object.and_then(|object| Content::read(kind, object)),
        };
        let job = match (&content, &seen) {
            (Some(Content::View(scope)), Seen::Found(json)) if scope.resource == "jobs" => JobState::read(json),
            _ => None,
        };
        let architecture = match (&content, &seen) {
            (Some(Content::View(scope)), Seen::Found(json)) if scope.resource == "ClusterVersion" => {
                crate::version::architecture_in(json)
            }
            _ => None,
        };
        let meta = parts.metadata;
        let label = |key| meta.labels.get(key).cloned();
        Owned {
            version: meta.version(),
            owner: label(labels::OWNER_NAMESPACE).zip(label(labels::OWNER)).map(|(ns, name)| Key::new(ns, name)),
            desired_name: meta.annotations.get(labels::DESIRED_NAME).cloned(),
            deleting: meta.deletion_timestamp.is_some(),
            content,
            unsatisfied: unsatisfied.map(|condition| condition.message.clone()),
            seen,
            is_found,
            job,
            architecture,
            work,
            uid: meta.uid,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_reads_back_as_it_was_written() {
        let scope = Scope { resource: "Subscription".into(), namespace: "ptp".into(), name: "ptp".into() };
        for content in [
            Content::Placement(vec![]),
            Content::Placement(vec!["a".into(), "b".into()]),
            Content::Rule(vec![]),
            Content::Rule(vec!["a".into(), "b".into()]),
            Content::Binding { kind: Kind::Placement, placement: "p".into(), policy: "q".into() },
            Content::Binding { kind: Kind::PlacementRule, placement: "p".into(), policy: "q".into() },
            Content::View(scope),
        ] {
            assert_eq!(Content::read(content.kind(), content.fields()), Some(content));
        }
    }

    #[test]
    fn a_rule_that_selects_other_than_what_it_names_is_not_taken_for_ours() {
        let named = json!([{ "name": "a" }]);
        for spec in [
            json!({}),
            json!({ "clusters": [] }),
            json!({ "clusterReplicas": 1 }),
            json!({ "clusterSelector": { "matchLabels": { "zone": "east" } } }),
            json!({ "clusters": named, "clusterReplicas": 0 }),
            json!({ "clusters": named, "clusterConditions": [{ "type": "Ready", "status": "True" }] }),
        ] {
            assert_eq!(Content::read(Kind::PlacementRule, json!({ "spec": spec })), None, "{spec}");
        }
    }

    #[test]
    fn a_placement_that_someone_widened_or_narrowed_is_not_taken_for_ours() {
        let mut narrowed = Content::Placement(vec![]).fields();
        narrowed["spec"]["numberOfClusters"] = json!(1);
        assert_eq!(Content::read(Kind::Placement, narrowed), None);

        let mut second_predicate = Content::Placement(vec![]).fields();
        second_predicate["spec"]["predicates"].as_array_mut().unwrap().push(json!({}));
        assert_eq!(Content::read(Kind::Placement, second_predicate), None);
        assert_eq!(Content::read(Kind::Placement, json!({ "spec": {} })), None);
    }
}
