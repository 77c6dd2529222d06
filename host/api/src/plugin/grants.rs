//! What a plugin may do.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SecretName;
use crate::{Name, is_default};

/// What a plugin may do. A component asks for grants in this same shape.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grants {
    /// Prefixes of the label keys that it may set and remove on its rollout's clusters. `""` covers every key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Vec<Name>,
    /// Prefixes of the annotation keys that it may set and remove on its rollout's clusters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: Vec<Name>,
    /// Whether it may add clusters to a selection, beside dropping and reordering them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub add_clusters: bool,
    /// Whether it may look up every managed cluster, and not only those of its rollout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fleet: bool,
    /// Whether it may put conditions of its own on a rollout. A built-in plugin always may.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: bool,
    /// Whether it may record Events.
    #[serde(default, skip_serializing_if = "is_default")]
    pub events: bool,
    /// The hub objects that it may read. Of a Secret it gets only the metadata, without annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hub_reads: Vec<HubRead>,
    /// The kinds that it may read on its rollout's clusters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spoke_reads: Vec<GroupKind>,
    /// The objects that its actions may have the host make on the hub.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hub_objects: Vec<HubRead>,
    /// The objects that its actions may have the host make on their own clusters. Never Secrets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spoke_objects: Vec<HubRead>,
    /// The HTTP endpoints that the host calls for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub http: Vec<Endpoint>,
    /// The changes that its inspect hook may make to hub objects that it may also read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remedies: Vec<RemedyGrant>,
}

impl Grants {
    /// The hub objects that the plugin's answers can depend on.
    pub fn watched(&self) -> impl Iterator<Item = &HubRead> {
        self.hub_reads.iter().chain(&self.hub_objects)
    }

    /// Whether the plugin's answers can depend on ManagedClusterViews.
    pub fn needs_views(&self) -> bool {
        !self.spoke_reads.is_empty() || !self.spoke_objects.is_empty()
    }
}

/// A kind of object, in any version.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct GroupKind {
    /// The API group; empty for the core group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Name,
    /// The kind, as manifests spell it.
    pub kind: Name,
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.group.is_empty() { f.write_str(&self.kind) } else { write!(f, "{}.{}", self.kind, self.group) }
    }
}

/// The objects of one kind in some namespaces.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HubRead {
    /// Their kind.
    #[serde(flatten)]
    pub kind: GroupKind,
    /// Their namespaces. `*` covers all, and is what a cluster-scoped kind needs.
    #[serde(default)]
    pub namespaces: Vec<Name>,
}

impl HubRead {
    /// The kind with each of the namespaces. The host watches each pair apart, since the hub may refuse just one.
    pub fn watches(&self) -> impl Iterator<Item = (GroupKind, Name)> {
        let named = self.namespaces.iter().filter(|namespace| !namespace.is_empty());
        named.map(|namespace| (self.kind.clone(), namespace.clone()))
    }
}

/// Changes that an inspect hook may make to objects of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RemedyGrant {
    /// Their kind.
    #[serde(flatten)]
    pub kind: GroupKind,
    /// The fields that it may set, as JSON pointers under /spec, such as `/spec/automatedCleaningMode`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: Vec<String>,
    /// The finalizers that it may remove.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finalizers: Vec<Name>,
}

/// What an endpoint's name stands for. A component that asks for one gives only the name and the methods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    /// The name by which the plugin asks for it.
    pub name: Name,
    /// The base URL. The plugin's paths are added to it.
    #[serde(default)]
    pub url: String,
    /// The methods that it may use.
    #[serde(default)]
    pub methods: Vec<Name>,
    /// The paths under the base URL that it may use, each with all below it. None means all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path_prefixes: Vec<String>,
    /// The networks, in CIDR form, that the URL's host may resolve to. None means any address that is not
    /// loopback, link-local or unspecified; a URL that is itself an address is taken as meant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub networks: Vec<String>,
    /// Certificates, in PEM, to trust instead of the system's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_bundle: String,
    /// How the host proves itself to the endpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials: Option<Credentials>,
}

/// Credentials that a plugin uses without seeing them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    /// Which keys the Secret holds: `value` for Header, `username` and `password` for Basic, `clientID` and
    /// `clientSecret` for OAuth2, `tls.crt` and `tls.key` for ClientCertificate.
    #[serde(rename = "type")]
    pub type_: CredentialsType,
    /// The Secret.
    pub secret: SecretName,
    /// For Header: the header's name; by default Authorization.
    #[serde(default, skip_serializing_if = "is_default")]
    pub header: String,
    /// For OAuth2: where to get a token with the client credentials grant.
    #[serde(default, rename = "tokenURL", skip_serializing_if = "is_default")]
    pub token_url: String,
    /// For OAuth2: the scopes to ask for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scopes: Vec<String>,
}

/// A way to authenticate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "documented variants would turn the schema's plain enum into a oneOf")]
pub enum CredentialsType {
    Header,
    Basic,
    OAuth2,
    ClientCertificate,
}
