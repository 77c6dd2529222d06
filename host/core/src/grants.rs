//! The one place where what a plugin does is held against what it was granted.

mod denial;
pub mod http;

use serde_json::{Value, json};
use tranche_api::{
    Name,
    cgu::ObjectId,
    labels,
    plugin::{Endpoint, Grants, GroupKind, HubRead, RemedyGrant},
};

pub use denial::Denial;

use self::denial::MAX_ANNOTATION;
use crate::hook::{Change, Field, Fix, Remedy};

/// Stands for every namespace in a list of them.
pub const ALL_NAMESPACES: &str = "*";

/// Something that a plugin wants to do.
#[derive(Clone, Copy, Debug)]
pub enum Act<'a> {
    /// Change a label or annotation of a cluster that it was called about.
    Change(&'a Change),
    /// Add this cluster to a selection.
    AddCluster(&'a str),
    /// Look beyond its rollout's clusters, in the way that these words say.
    ReadFleet(&'a str),
    /// Have this object made.
    Apply(&'a ObjectId),
    /// Put conditions of its own on the rollout.
    Report,
    /// Record Events.
    Notify,
    /// Read hub objects of a kind in a namespace; in all of them if that is empty.
    ReadHub(&'a GroupKind, &'a str),
    /// Read a spoke object of this kind.
    ReadSpoke(&'a GroupKind),
    /// Change a hub object.
    Remedy(&'a Remedy),
}

/// A grant that lists kinds, each with namespaces.
struct KindGrant {
    field: &'static str,
    verb: &'static str,
    entries: fn(&Grants) -> &[HubRead],
}

const HUB_READS: KindGrant = KindGrant { field: "hubReads", verb: "reading", entries: |it| &it.hub_reads };
const HUB_OBJECTS: KindGrant = KindGrant { field: "hubObjects", verb: "making", entries: |it| &it.hub_objects };
const SPOKE_OBJECTS: KindGrant = KindGrant { field: "spokeObjects", verb: "making", entries: |it| &it.spoke_objects };

impl KindGrant {
    fn check(&self, grants: &Grants, kind: &GroupKind, namespace: &str) -> Result<(), Denial> {
        let of_kind = (self.entries)(grants).iter().filter(|entry| entry.kind == *kind);
        let granted = of_kind
            .flat_map(|entry| &entry.namespaces)
            .any(|ns| ns == ALL_NAMESPACES || (ns == namespace && !ns.is_empty()));
        let place = || if namespace.is_empty() { "all namespaces".into() } else { format!("namespace {namespace:?}") };
        require(granted, self.field, || format!("{} {kind} in {}", self.verb, place()))
    }

    /// A component that names no namespace leaves the choice to its Plugin.
    fn first_missing(&self, grants: &Grants, wants: &Grants) -> Result<(), Denial> {
        for HubRead { kind, namespaces } in (self.entries)(wants) {
            namespaces.iter().try_for_each(|namespace| self.check(grants, kind, namespace))?;
            let has_kind = (self.entries)(grants).iter().any(|entry| entry.kind == *kind);
            require(has_kind, self.field, || format!("{} {kind}", self.verb))?;
        }
        Ok(())
    }
}

/// Checks one act.
pub fn check(grants: &Grants, act: Act) -> Result<(), Denial> {
    match act {
        Act::Change(change) => check_change(grants, change),
        Act::AddCluster(name) => require(grants.add_clusters, "addClusters", || format!("adding a cluster ({name})")),
        Act::Report => require(grants.conditions, "conditions", || "reporting conditions".into()),
        Act::Notify => require(grants.events, "events", || "recording Events".into()),
        Act::ReadFleet(what) => require(grants.fleet, "fleet", || what.into()),
        Act::ReadHub(kind, namespace) => HUB_READS.check(grants, kind, namespace),
        Act::Apply(id) if id.on_spoke && is_secret(&id.kind) => Err(Denial::SpokeSecret),
        Act::Apply(id) if id.on_spoke => SPOKE_OBJECTS.check(grants, &id.kind, &id.namespace),
        Act::Apply(id) => HUB_OBJECTS.check(grants, &id.kind, &id.namespace),
        Act::ReadSpoke(kind) if is_secret(kind) => Err(Denial::SpokeSecret),
        Act::ReadSpoke(kind) => {
            require(grants.spoke_reads.contains(kind), "spokeReads", || format!("reading {kind} on a spoke"))
        }
        Act::Remedy(remedy) => check_remedy(grants, remedy),
    }
}

/// The first thing that a component asks for and is not granted.
pub fn first_missing(grants: &Grants, wants: &Grants) -> Result<(), Denial> {
    for (wanted, granted, grant) in
        [(&wants.labels, &grants.labels, "labels"), (&wants.annotations, &grants.annotations, "annotations")]
    {
        wanted
            .iter()
            .try_for_each(|prefix| require(covers(granted, prefix), grant, || format!("the prefix {prefix:?}")))?;
    }
    let flags = [
        (wants.add_clusters, Act::AddCluster("any")),
        (wants.fleet, Act::ReadFleet("looking up any cluster")),
        (wants.conditions, Act::Report),
        (wants.events, Act::Notify),
    ];
    [HUB_READS, HUB_OBJECTS, SPOKE_OBJECTS].iter().try_for_each(|grant| grant.first_missing(grants, wants))?;
    let acts = flags.into_iter().filter_map(|(wanted, act)| wanted.then_some(act));
    acts.chain(wants.spoke_reads.iter().map(Act::ReadSpoke)).try_for_each(|act| check(grants, act))?;
    for Endpoint { name, methods, .. } in &wants.http {
        let endpoint = grants.http.iter().find(|endpoint| endpoint.name == *name);
        require(endpoint.is_some(), "http", || format!("the endpoint {name:?}"))?;
        let allows = |method: &Name| endpoint.is_some_and(|e| e.methods.iter().any(|m| m.eq_ignore_ascii_case(method)));
        methods
            .iter()
            .try_for_each(|method| require(allows(method), "http", || format!("{method} on the endpoint {name:?}")))?;
    }
    for RemedyGrant { kind, fields, finalizers } in &wants.remedies {
        let sets = fields.iter().map(|field| Fix::Set(field.clone(), Value::Null));
        sets.chain(finalizers.iter().map(|name| Fix::RemoveFinalizer(name.clone(), 0)))
            .try_for_each(|fix| check_fix(grants, kind, &fix))?;
    }
    Ok(())
}

/// A hub object as a plugin may see it. Of a Secret only these parts of the metadata are left: its annotations
/// go too, since `last-applied-configuration` holds the data.
pub fn redact(kind: &GroupKind, mut object: Value) -> Value {
    const KEPT: [&str; 9] = [
        "name",
        "namespace",
        "uid",
        "resourceVersion",
        "labels",
        "ownerReferences",
        "finalizers",
        "creationTimestamp",
        "deletionTimestamp",
    ];
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return Value::Null };
    let writes = metadata.get_mut("managedFields").and_then(Value::as_array_mut).into_iter().flatten();
    // Who wrote, and when, is all the memory that an inspect hook has. The lists of fields are only bulk.
    writes.filter_map(Value::as_object_mut).for_each(|write| drop(write.remove("fieldsV1")));
    if !is_secret(kind) {
        return object;
    }
    metadata.retain(|key, _| KEPT.contains(&key.as_str()));
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata })
}

/// Whether this is the Secret kind, under any spelling that an API server or a view might accept for it.
pub fn is_secret(kind: &GroupKind) -> bool {
    let name = kind.kind.split('.').next().unwrap_or_default();
    ["", "v1", "v1."].contains(&kind.group.as_str())
        && ["secret", "secrets"].iter().any(|secret| name.eq_ignore_ascii_case(secret))
}

fn covers(prefixes: &[Name], key: &str) -> bool {
    prefixes.iter().any(|prefix| key.starts_with(prefix.as_str()))
}

fn check_remedy(grants: &Grants, remedy: &Remedy) -> Result<(), Denial> {
    check(grants, Act::ReadHub(&remedy.kind, &remedy.key.namespace))?;
    check_fix(grants, &remedy.kind, &remedy.fix)
}

fn check_fix(grants: &Grants, kind: &GroupKind, fix: &Fix) -> Result<(), Denial> {
    let mut own = grants.remedies.iter().filter(|grant| grant.kind == *kind);
    match fix {
        Fix::Set(field, _) => {
            let granted = field.starts_with("/spec/") && own.any(|grant| grant.fields.contains(field));
            require(granted, "remedies", || format!("setting {field:?} of {kind}"))
        }
        Fix::RemoveFinalizer(name, _) => require(own.any(|grant| grant.finalizers.contains(name)), "remedies", || {
            format!("removing the finalizer {name:?} of {kind}")
        }),
    }
}

fn check_change(grants: &Grants, Change { field, key, value }: &Change) -> Result<(), Denial> {
    match field {
        Field::Label if key == labels::CLUSTER_NAME => Err(Denial::NameLabel),
        Field::Label => {
            labels::check_key(key)?;
            labels::check_value(value.as_deref().unwrap_or_default())?;
            require(covers(&grants.labels, key), "labels", || format!("the label {key:?}"))
        }
        Field::Annotation => {
            labels::check_annotation_key(key)?;
            if value.as_ref().is_some_and(|value| value.len() > MAX_ANNOTATION) {
                return Err(Denial::HugeAnnotation);
            }
            require(covers(&grants.annotations, key), "annotations", || format!("the annotation {key:?}"))
        }
    }
}

fn require(granted: bool, grant: &'static str, what: impl FnOnce() -> String) -> Result<(), Denial> {
    if granted { Ok(()) } else { Err(Denial::NotGranted { what: what(), grant }) }
}

#[cfg(test)]
mod tests {
    use tranche_api::labels::SyntaxError;

    use super::*;

    fn set(grants: &Grants, field: Field, key: &str, value: &str) -> Result<(), Denial> {
        check(grants, Act::Change(&Change { field, key: key.into(), value: Some(value.into()) }))
    }

    #[test]
    fn a_prefix_grants_its_own_field_and_keys_only() {
        let grants = Grants { labels: vec!["example.com/".into()], ..Grants::default() };
        assert_eq!(set(&grants, Field::Label, "example.com/a", "b"), Ok(()));
        assert_eq!(
            set(&grants, Field::Label, "example.org/a", "b").unwrap_err().to_string(),
            "the label \"example.org/a\" is not granted: the Plugin needs it in spec.grants.labels"
        );
        assert!(matches!(set(&grants, Field::Annotation, "example.com/a", "b"), Err(Denial::NotGranted { .. })));
    }

    fn kind(group: &str, kind: &str) -> GroupKind {
        GroupKind { group: group.into(), kind: kind.into() }
    }

    #[test]
    fn a_read_in_one_namespace_is_no_read_of_all() {
        let read = HubRead { kind: kind("", "ConfigMap"), namespaces: vec!["sites".into(), "".into()] };
        let grants = Grants { hub_reads: vec![read.clone()], ..Grants::default() };
        let allowed = |kind: &GroupKind, namespace| check(&grants, Act::ReadHub(kind, namespace)).is_ok();
        assert!(allowed(&read.kind, "sites"));
        assert!(
            !allowed(&read.kind, "") && !allowed(&read.kind, "other") && !allowed(&kind("x.io", "ConfigMap"), "sites")
        );
    }

    #[test]
    fn a_secret_shows_neither_data_nor_annotations() {
        let secret = json!({ "data": { "a": "b" }, "metadata": { "name": "bmc", "finalizers": ["f"], "annotations": { "a": "b" } } });
        let seen = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "bmc", "finalizers": ["f"] } });
        assert_eq!(redact(&kind("", "Secret"), secret), seen);

        let grants = Grants { spoke_reads: vec![kind("", "secrets")], ..Grants::default() };
        assert_eq!(check(&grants, Act::ReadSpoke(&kind("", "secrets"))), Err(Denial::SpokeSecret));
    }

    #[test]
    fn a_grant_that_is_asked_for_and_not_given_is_named() {
        let endpoint =
            |method: &str| Endpoint { name: "tickets".into(), methods: vec![method.into()], ..Endpoint::default() };
        let grants = Grants { labels: vec!["a/".into()], http: vec![endpoint("GET")], ..Grants::default() };
        assert_eq!(first_missing(&grants, &Grants { labels: vec!["a/b".into()], ..grants.clone() }), Ok(()));
        assert_eq!(
            first_missing(&grants, &Grants { http: vec![endpoint("POST")], ..Grants::default() })
                .unwrap_err()
                .to_string(),
            "POST on the endpoint \"tickets\" is not granted: the Plugin needs it in spec.grants.http"
        );
    }

    #[test]
    fn no_grant_covers_the_name_label_or_an_illegal_value() {
        let grants = Grants { labels: vec!["".into()], ..Grants::default() };
        assert_eq!(set(&grants, Field::Label, "name", "b"), Err(Denial::NameLabel));
        assert_eq!(set(&grants, Field::Annotation, "a", &"b".repeat(300_000)), Err(Denial::HugeAnnotation));
        assert_eq!(set(&grants, Field::Label, "a", "b c"), Err(SyntaxError::Value("b c".into()).into()));
    }
}
