//! Where a plugin's component comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, is_default};

/// Where a component comes from: exactly one of builtin, file, configMap and oci.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// The name of a plugin that is built into Tranche.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builtin: Option<Name>,
    /// The path of a component on the controller's file system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// An entry in a ConfigMap's binaryData.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<ConfigMapSource>,
    /// A Wasm artifact in an OCI registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oci: Option<OciSource>,
    /// The digest that the component's bytes must have, as `sha256:<hex>`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = r"^sha256:[0-9a-f]{64}$"))]
    pub digest: Option<Name>,
}

/// A source would run whatever its registry serves, and does not say that this is meant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "nothing verifies {0}: give a digest, as @sha256:<hex> in the reference or as source.digest; or list a key that \
     signed it in source.oci.publicKeys; or set source.oci.unverified to true"
)]
pub struct Unverified(String);

impl Source {
    /// Checks that a component from a registry has a digest or a key, or is meant to have neither.
    ///
    /// This is no rule of the schema, so that a stored Plugin which breaks it can still be read and edited.
    pub fn check_verified(&self) -> Result<(), Unverified> {
        let Some(oci) = &self.oci else { return Ok(()) };
        let has_digest = self.digest.is_some() || oci.reference.contains('@');
        if has_digest || !oci.public_keys.is_empty() || oci.unverified {
            return Ok(());
        }
        Err(Unverified(oci.reference.clone()))
    }
}

/// An entry in a ConfigMap's binaryData.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigMapSource {
    /// The ConfigMap's namespace.
    pub namespace: Name,
    /// The ConfigMap's name.
    pub name: Name,
    /// The entry's key; needed only if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Name>,
}

/// A Wasm artifact in an OCI registry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OciSource {
    /// `registry/repository:tag`, or `registry/repository@sha256:<hex>`.
    pub reference: String,
    /// Repositories, each as `registry/repository`, to try in order before the reference's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mirrors: Vec<String>,
    /// A Secret of type kubernetes.io/dockerconfigjson.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_secret: Option<SecretName>,
    /// Certificates, in PEM, to trust beside the system's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_bundle: String,
    /// Whether to speak plain HTTP to the registry and its mirrors.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plain_http: bool,
    /// Cosign public keys, in PEM. If any are given, one of them must have signed the artifact.
    #[serde(default, skip_serializing_if = "is_default")]
    pub public_keys: Vec<String>,
    /// Whether to run whatever a tag stands for, with no digest and no public key. Those that are given still apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unverified: bool,
}

/// Names a Secret that the host reads. No plugin sees its data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct SecretName {
    /// The Secret's namespace.
    pub namespace: Name,
    /// The Secret's name.
    pub name: Name,
}
