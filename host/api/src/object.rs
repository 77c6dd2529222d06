//! Hub objects as the engine caches them: only the fields that it reads.

use std::{fmt, ops::Deref, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    Kind, Labels, Name, Time,
    campaign::{HubWork, StoredCampaign},
    cgu::Cgu,
    cluster::Cluster,
    ibgu::Ibgu,
    labels,
    owned::Owned,
    placement,
    plugin::{RequirementSpec, RevocationSpec, StoredPlugin},
    policy::{Child, Root},
    precaching::{self, Settings},
    steering::Request,
    work::Template,
};

/// The namespace and name of an object. The namespace of a cluster-scoped one is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub struct Key {
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    /// The key of a namespaced object.
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Key { namespace: namespace.into(), name: name.into() }
    }

    /// The key of a cluster-scoped object.
    pub fn global(name: impl Into<Name>) -> Self {
        Key::new("", name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}

/// The parts of an object's `metadata` that Tranche reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct Meta {
    pub name: Name,
    pub namespace: Name,
    pub uid: Name,
    pub resource_version: Name,
    pub generation: i64,
    pub labels: Labels,
    pub annotations: Labels,
    pub finalizers: Vec<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<Time>,
    #[serde(skip_serializing)]
    pub owner_references: Vec<OwnerReference>,
    #[serde(skip_serializing)]
    pub creation_timestamp: Option<Time>,
    #[serde(skip_serializing)]
    pub managed_fields: crate::managed_fields::WriteTimes,
}

/// Names an object whose deletion takes another with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct OwnerReference {
    pub uid: Name,
    pub controller: bool,
}

impl Meta {
    /// The object's namespace and name.
    pub fn key(&self) -> Key {
        Key::new(self.namespace.clone(), self.name.clone())
    }

    /// The `resourceVersion` as a number. Within one kind, a later write has a larger one.
    pub fn version(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    /// The uid of the object that manages this one.
    pub fn owner(&self) -> Option<&Name> {
        self.owner_references.iter().find(|owner| owner.controller).map(|owner| &owner.uid)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(Name::as_str)
    }
}

/// A hub object of a watched kind.
#[derive(Clone, Debug)]
pub struct Object {
    /// Its kind.
    pub kind: Kind,
    /// Its namespace and name.
    pub key: Key,
    /// Its `resourceVersion`.
    pub version: u64,
    /// What the engine reads of it.
    pub body: Body,
}

/// What the engine reads of an object.
#[derive(Clone, Debug)]
pub enum Body {
    /// A ClusterGroupUpgrade.
    Cgu(Arc<Cgu>),
    /// An ImageBasedGroupUpgrade.
    Ibgu(Arc<Ibgu>),
    /// A Campaign.
    Campaign(Arc<StoredCampaign>),
    /// A ManifestWork that carries one to another hub.
    HubWork(Box<HubWork>),
    /// A Plugin.
    Plugin(Arc<StoredPlugin>),
    /// A PluginRequirement, with its uid.
    Requirement(Box<(Name, RequirementSpec)>),
    /// A PluginRevocation.
    Revocation(Box<RevocationSpec>),
    /// An operator's request.
    Request(Arc<Request>),
    /// A ManagedCluster.
    Cluster(Arc<Cluster>),
    /// A policy as its author wrote it.
    Root(Box<Root>),
    /// A policy's copy in a cluster's namespace.
    Child(Child),
    /// An object with which users bind policies to clusters.
    Placement(Box<placement::Spec>),
    /// A ManifestWorkReplicaSet.
    Template(Arc<Template>),
    /// A PreCachingConfig, or a ConfigMap of overrides.
    Precaching(Box<Settings>),
    /// An object of a kind that rollouts make.
    Owned(Box<Owned>),
    /// All of an object that was asked for by name. It is never cached.
    Whole(Whole),
    /// Nothing: the object counts as absent.
    Ignored,
}

/// All of an object. It may be a Secret, so it is never printed.
#[derive(Clone)]
pub struct Whole {
    /// Its `resourceVersion`.
    pub version: u64,
    json: Arc<Value>,
}

impl Deref for Whole {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.json
    }
}

impl fmt::Debug for Whole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Whole").field("version", &self.version).finish_non_exhaustive()
    }
}

/// An object split into its metadata and the text of the rest, which is parsed only if it is needed.
#[derive(Deserialize)]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct Parts<'a> {
    pub metadata: Meta,
    #[serde(borrow)]
    pub spec: Option<&'a RawValue>,
    #[serde(borrow)]
    pub status: Option<&'a RawValue>,
}

/// Parses one part of an object. An error names the field.
pub(crate) fn parse_part<'a, T: Deserialize<'a>>(field: &str, part: Option<&'a RawValue>) -> Result<T, String> {
    let text = part.map_or("{}", RawValue::get);
    // Tracking the path costs time, so it is done only once the quick way has failed.
    serde_json::from_str(text).or_else(|_: serde_json::Error| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| {
            let path = format!("{field}.{}", error.path());
            let cause = error.inner().to_string();
            format!("{}: {}", path.trim_end_matches('.'), cause.split(" at line ").next().unwrap_or_default())
        })
    })
}

impl Object {
    /// Reads an object from the API server's JSON.
    ///
    /// Only text that is no Kubernetes object at all is an error. One with a bad spec or status is kept, marked
    /// as such, so that it can be reported and does not hold up the others.
    pub fn parse(kind: Kind, json: &str) -> Result<Object, serde_json::Error> {
        Object::from_parts(kind, serde_json::from_str(json)?, json)
    }

    /// The same, for a caller that has `json` in its parts already.
    pub fn from_parts(kind: Kind, parts: Parts, json: &str) -> Result<Object, serde_json::Error> {
        let (key, version) = (parts.metadata.key(), parts.metadata.version());
        let has_label = |label| parts.metadata.labels.contains_key(label);
        let is_a_rollouts = has_label(labels::OWNER) || parts.metadata.annotations.contains_key(labels::DESIRED_NAME);
        let body = match kind {
            Kind::ClusterGroupUpgrade => Body::Cgu(Arc::new(Cgu::read(parts))),
            Kind::ImageBasedGroupUpgrade => Body::Ibgu(Arc::new(Ibgu::read(parts))),
            Kind::Campaign => Body::Campaign(Arc::new(StoredCampaign::read(parts))),
            Kind::HubWork => HubWork::read(&parts).map_or(Body::Ignored, |work| Body::HubWork(Box::new(work))),
            Kind::Plugin => Body::Plugin(Arc::new(StoredPlugin::read(parts))),
            // The schemas of these two admit nothing that cannot be read.
            Kind::PluginRequirement => parse_part("spec", parts.spec)
                .map_or(Body::Ignored, |spec| Body::Requirement(Box::new((parts.metadata.uid, spec)))),
            Kind::PluginRevocation => parse_part("spec", parts.spec).map_or(Body::Ignored, Body::Revocation),
            Kind::Request(verb) => Request::read(verb, &parts).map_or(Body::Ignored, |it| Body::Request(Arc::new(it))),
            Kind::ManagedCluster => Cluster::read(parts).map_or(Body::Ignored, |c| Body::Cluster(Arc::new(c))),
            // Old TALM releases made enforced copies of policies, which carry the owner label.
            Kind::Policy if has_label(labels::OWNER) => Body::Ignored,
            Kind::Policy if has_label(labels::ROOT_POLICY) => Child::read(&parts).map_or(Body::Ignored, Body::Child),
            Kind::Policy => Body::Root(Box::new(Root::read(&parts))),
            Kind::ManifestWorkReplicaSet => Body::Template(Arc::new(Template::read(&parts))),
            Kind::PreCachingConfig => Body::Precaching(Box::new(precaching::read_config(&parts))),
            Kind::Overrides => Body::Precaching(Box::new(precaching::read_overrides(json))),
            Kind::Placement | Kind::PlacementRule | Kind::PlacementBinding if is_a_rollouts => {
                Body::Owned(Box::new(Owned::read(kind, parts, json)))
            }
            Kind::ManagedClusterView | Kind::ManagedClusterAction | Kind::ManifestWork => {
                Body::Owned(Box::new(Owned::read(kind, parts, json)))
            }
            Kind::Placement
            | Kind::PlacementRule
            | Kind::PlacementBinding
            | Kind::PolicySet
            | Kind::ManagedClusterSet
            | Kind::ManagedClusterSetBinding => Body::Placement(Box::new(placement::Spec::read(kind, &parts, json))),
            Kind::Event => Body::Ignored,
            Kind::ConfigMap | Kind::Secret | Kind::Namespace => return Object::whole(kind, json),
        };
        Ok(Object { kind, key, version, body })
    }

    /// Reads an object and keeps all of it.
    pub fn whole(kind: Kind, json: &str) -> Result<Object, serde_json::Error> {
        let json: Value = serde_json::from_str(json)?;
        let metadata = Meta::deserialize(&json["metadata"])?;
        let (key, version) = (metadata.key(), metadata.version());
        Ok(Object { kind, key, version, body: Body::Whole(Whole { version, json: Arc::new(json) }) })
    }
}
