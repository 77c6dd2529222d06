//! Components as Wasm artifacts in OCI registries.

mod artifact;
mod cosign;
mod listing;
mod login;
mod origin;
mod realm;
mod repository;

use oci_client::Reference;
use tranche_core::outside::Fetched;

use self::repository::{Purpose, Repository};
pub use self::{
    artifact::WasmArtifact,
    origin::{OciOrigin, Receipt},
    realm::RealmError,
};
use crate::{MAX_COMPONENT_BYTES, SourceError, digest::sha256};

/// How to reach a registry.
#[derive(Clone, Default)]
pub struct Access {
    /// The text of a Docker `config.json`. Its `auths` are used; credential helpers are not.
    pub docker_config: Option<String>,
    /// Certificates, in PEM, to trust beside the system's.
    pub ca_bundle: String,
    /// Whether to speak plain HTTP.
    pub plain_http: bool,
}

/// What went wrong at one repository.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistryError {
    /// The registry was not reached, was too slow, or is failing.
    #[error("the registry is unavailable: {0}")]
    Unavailable(String),
    /// The registry wants credentials, and there are none for it.
    #[error("the registry demands credentials, and none were given for it")]
    NoCredentials,
    /// The registry did not accept the credentials.
    #[error("the registry refused the credentials")]
    WrongCredentials,
    /// The registry wants credentials, and they were kept from its token service.
    #[error(
        "the registry's token service {0} is outside its domain, and was not given the credentials: if it is meant \
         to have them, list the same ones for {0} too"
    )]
    CredentialsWithheld(String),
    /// The registry names a token service that is not to be asked.
    #[error("the registry's token service {realm:?} was not asked: it {cause}")]
    Realm {
        /// Its URL, without the query.
        realm: String,
        /// Why not.
        cause: RealmError,
    },
    /// What was looked for is not in the part of a list that was read.
    #[error("nothing suitable is in the part of {what} that was read: {cause}")]
    ListCut {
        /// The list.
        what: &'static str,
        /// Why no more was read.
        cause: String,
    },
    /// The registry lacks this.
    #[error("{0} was not found")]
    NotFound(String),
    /// The registry gave an answer that the protocol does not have at that point.
    #[error("the registry answered {0}")]
    Unexpected(String),
    /// A download is past its limit.
    #[error("{what} is larger than the limit of {} MiB", limit >> 20)]
    TooBig {
        /// What it is.
        what: String,
        /// The limit, in bytes.
        limit: usize,
    },
    /// A download, or the component that a manifest names, is not the one that was asked for.
    #[error("the digest of {what} is {found}, not {wanted}")]
    WrongDigest {
        /// What it is.
        what: &'static str,
        /// The digest that was asked for.
        wanted: String,
        /// Its digest.
        found: String,
    },
    /// The reference stands for something else, such as a container image.
    #[error("it is not a Wasm artifact: {0}")]
    NotWasm(String),
    /// The manifest with this digest has no signature.
    #[error("{0} has no cosign signature")]
    Unsigned(String),
    /// The manifest with this digest has signatures, and none will do.
    #[error("no cosign signature of {0} was made for it by one of the public keys")]
    WrongSignature(String),
}

impl RegistryError {
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, RegistryError::Unavailable(_))
    }
}

impl From<reqwest::Error> for RegistryError {
    fn from(error: reqwest::Error) -> RegistryError {
        RegistryError::Unavailable(crate::client::describe(error))
    }
}

/// Pulls a component, with no cache. If there are `public_keys`, in PEM, one of them must have signed it.
pub async fn pull(reference: &str, access: &Access, public_keys: &[String]) -> Result<Fetched, SourceError> {
    let origin = OciOrigin::new(reference, &[], public_keys)?;
    let (receipt, bytes) = origin.pull(access, None, None).await?;
    Ok(Fetched { bytes, resolved: origin.resolved(&receipt) })
}

/// Pushes a component, and gives its artifact as `registry/repository@sha256:<hex>`, which is what cosign signs.
pub async fn push(reference: &str, access: &Access, component: &WasmArtifact) -> Result<String, SourceError> {
    let reference = parse_reference(reference)?;
    let (Some(tag), None) = (reference.tag(), reference.digest()) else {
        return Err(SourceError::Invalid(format!("cannot push to {reference}: give a tag, not a digest")));
    };
    if component.bytes.len() > MAX_COMPONENT_BYTES {
        return Err(SourceError::TooBig);
    }
    let (config, manifest) = artifact::describe(component);
    let repository = Repository::new(&reference, access, Purpose::Push)?;
    let upload = async {
        repository.put_blob(component.bytes.clone()).await?;
        repository.put_blob(config).await?;
        repository.put_manifest(tag, manifest.clone()).await
    };
    upload.await.map_err(|error| SourceError::Registries(vec![(name(&reference), error)]))?;
    Ok(format!("{}@{}", name(&reference), sha256(&manifest)))
}

/// A reference must name its registry: a guess at Docker Hub would run whatever a stranger put there.
fn parse_reference(text: &str) -> Result<Reference, SourceError> {
    let invalid = |fault: &str| {
        SourceError::Invalid(format!("{text:?} is not registry/repository with a :tag or @sha256:<hex>: {fault}"))
    };
    let reference = Reference::try_from(text).map_err(|cause| invalid(&cause.to_string()))?;
    if !text.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost") {
        return Err(invalid("it names no registry"));
    }
    if reference.digest().is_some_and(|digest| !crate::digest::is_sha256(digest)) {
        return Err(invalid("its digest is not a lowercase sha256"));
    }
    Ok(reference)
}

/// `registry/repository`.
fn name(reference: &Reference) -> String {
    format!("{}/{}", reference.registry(), reference.repository())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_registry_is_guessed() {
        for text in ["plugin:v1", "team/plugin:v1"] {
            assert!(parse_reference(text).unwrap_err().to_string().ends_with("it names no registry"));
        }
        assert_eq!(name(&parse_reference("localhost/plugin:v1").unwrap()), "localhost/plugin");
    }
}
