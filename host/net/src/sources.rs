//! Fetches a component from where its Plugin says, or from the cache.

use std::{io, path::PathBuf, sync::Arc};

use itertools::Itertools;
use tokio::{fs, io::AsyncReadExt};
use tranche_api::plugin::{ConfigMapSource, OciSource, Source};
use tranche_core::outside::{Fetched, MAX_COMPONENT_BYTES};

use crate::{
    cache::Cache,
    digest::{is_sha256, sha256},
    oci::{Access, OciOrigin, Receipt, RegistryError},
    secrets::{Entries, SecretError, SecretReader},
};

/// Why a source gave no component.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    /// The source is wrong as it is written.
    #[error("{0}")]
    Invalid(String),
    /// The ConfigMap or the pull secret is missing or unusable.
    #[error(transparent)]
    Secret(#[from] SecretError),
    /// The file cannot be read.
    #[error("cannot read {path:?}: {cause}")]
    File {
        /// Its path.
        path: String,
        /// The reason.
        cause: io::Error,
    },
    /// The file, or the component to push, is past [`MAX_COMPONENT_BYTES`].
    #[error("the component is larger than the limit of {} MiB", MAX_COMPONENT_BYTES >> 20)]
    TooBig,
    /// The file or ConfigMap holds other bytes than those that were asked for.
    #[error("the component's digest is {found}, not {wanted}")]
    WrongDigest {
        /// The digest that was asked for.
        wanted: String,
        /// The digest of the bytes.
        found: String,
    },
    /// What went wrong at each repository, in the order in which they were tried.
    #[error("{}", .0.iter().map(|(repository, error)| format!("{repository}: {error}")).join("; "))]
    Registries(Vec<(String, RegistryError)>),
    /// The bytes that a rollout started with cannot be had, or no longer have the signature that is demanded.
    #[error("the pinned component {pin} is not to be had from the cache or the source: {cause}")]
    PinGone {
        /// Their digest.
        pin: String,
        /// Why the source did not give them.
        cause: Box<SourceError>,
    },
}

/// Fetches components, and keeps them in a folder for when their source is down or has moved on.
pub struct Sources {
    secrets: Arc<dyn SecretReader>,
    cache: Cache,
}

impl Sources {
    /// Keeps up to 512 MiB in `cache_folder`, which is made when first needed. If it cannot be written, only the
    /// cache is lost.
    pub fn new(secrets: Arc<dyn SecretReader>, cache_folder: impl Into<PathBuf>) -> Sources {
        Sources { secrets, cache: Cache { folder: cache_folder.into(), max_bytes: 512 << 20 } }
    }

    /// Sets the size of the cache.
    pub fn with_cache_bytes(mut self, max_bytes: u64) -> Sources {
        self.cache.max_bytes = max_bytes;
        self
    }

    /// Fetches and verifies the component of a file, ConfigMap or OCI source.
    ///
    /// `pin` is the digest of the component that a running rollout started with. It takes the place of
    /// `source.digest`, which describes the newest version, but the source's public keys still apply. With a pin,
    /// `resolved` may be empty.
    pub async fn fetch(&self, source: &Source, pin: Option<&str>) -> Result<Fetched, SourceError> {
        let wanted = pin.or(source.digest.as_deref());
        if let Some(digest) = wanted.filter(|digest| !is_sha256(digest)) {
            return Err(SourceError::Invalid(format!(
                "the digest {digest:?} is not sha256: and 64 lowercase hex digits"
            )));
        }
        // Whatever has become of the source, cached bytes will do unless a signature is demanded.
        if let Some(pin) = pin.filter(|_| source.oci.as_ref().is_none_or(|oci| oci.public_keys.is_empty()))
            && let Some(bytes) = self.cache.component(pin).await
        {
            return Ok(Fetched { bytes, resolved: String::new() });
        }
        let fetched = match (&source.builtin, &source.file, &source.config_map, &source.oci) {
            (None, Some(path), None, None) => self.local(read_file(path), wanted).await,
            (None, None, Some(entry), None) => self.local(self.read_config_map(entry), wanted).await,
            (None, None, None, Some(oci)) => match pin {
                Some(pin) => self.pinned_artifact(oci, pin).await,
                None => self.artifact(oci, wanted).await,
            },
            (Some(name), None, None, None) => Err(SourceError::Invalid(format!("{name} is built in, not fetched"))),
            _ => Err(SourceError::Invalid("a source needs exactly one of builtin, file, configMap and oci".into())),
        };
        fetched.map_err(|cause| match pin {
            Some(pin) => SourceError::PinGone { pin: pin.into(), cause: cause.into() },
            None => cause,
        })
    }

    async fn local(
        &self,
        read: impl Future<Output = Result<Vec<u8>, SourceError>>,
        wanted: Option<&str>,
    ) -> Result<Fetched, SourceError> {
        let bytes = read.await?;
        let found = sha256(&bytes);
        if let Some(wanted) = wanted.filter(|&wanted| wanted != found) {
            return Err(SourceError::WrongDigest { wanted: wanted.into(), found });
        }
        self.cache.put(&found, bytes.clone()).await;
        Ok(Fetched { bytes, resolved: String::new() })
    }

    async fn read_config_map(&self, source: &ConfigMapSource) -> Result<Vec<u8>, SourceError> {
        let entries = Entries::of_config_map(&*self.secrets, source).await?;
        let key = match (source.key.as_deref(), &entries.keys()[..]) {
            (_, []) => return Err(entries.fault("has no binaryData").into()),
            (Some(key), _) | (None, &[key]) => key,
            (None, keys) => return Err(entries.fault(format!("has the keys {keys:?}: name one in key")).into()),
        };
        Ok(entries.bytes(key)?.to_vec())
    }

    async fn artifact(&self, source: &OciSource, wanted: Option<&str>) -> Result<Fetched, SourceError> {
        let origin = OciOrigin::new(&source.reference, &source.mirrors, &source.public_keys)?;
        let (receipt, bytes) = origin.pull(&self.access(source).await?, wanted, Some(&self.cache)).await?;
        Ok(self.keep(&origin, receipt, bytes).await)
    }

    async fn keep(&self, origin: &OciOrigin, receipt: Receipt, bytes: Vec<u8>) -> Fetched {
        let (digest, resolved) = (sha256(&bytes), origin.resolved(&receipt));
        self.cache.put(&digest, bytes.clone()).await;
        self.keep_receipt(&digest, receipt).await;
        Fetched { bytes, resolved }
    }

    async fn pinned_artifact(&self, source: &OciSource, pin: &str) -> Result<Fetched, SourceError> {
        let origin = OciOrigin::new(&source.reference, &source.mirrors, &source.public_keys)?;
        if source.public_keys.is_empty() {
            let download = async { origin.pull_blob(&self.access(source).await?, pin).await };
            return self.local(download, Some(pin)).await;
        }
        if let Some(fetched) = self.read_verified(&origin, pin).await {
            return Ok(fetched);
        }
        let (receipt, bytes) = origin.find_signed(&self.access(source).await?, pin).await?;
        Ok(self.keep(&origin, receipt, bytes).await)
    }

    async fn access(&self, source: &OciSource) -> Result<Access, SourceError> {
        let docker_config = match &source.pull_secret {
            Some(name) => Some(Entries::of_secret(&*self.secrets, name).await?.line(".dockerconfigjson")?.to_owned()),
            None => None,
        };
        Ok(Access { docker_config, ca_bundle: source.ca_bundle.clone(), plain_http: source.plain_http })
    }

    /// The cached component of a pin, if its receipt has a signature that is accepted now.
    async fn read_verified(&self, origin: &OciOrigin, pin: &str) -> Option<Fetched> {
        let receipt = self.receipt(pin).await.filter(|receipt| origin.accepts(receipt, pin))?;
        let bytes = self.cache.component(pin).await?;
        Some(Fetched { bytes, resolved: origin.resolved(&receipt) })
    }

    async fn receipt(&self, digest: &str) -> Option<Receipt> {
        serde_json::from_slice(&self.cache.get(&signed_key(digest)).await?).ok()
    }

    async fn keep_receipt(&self, digest: &str, receipt: Receipt) {
        if let Ok(json) = serde_json::to_vec(&receipt.merged(self.receipt(digest).await)) {
            self.cache.put(&signed_key(digest), json).await;
        }
    }
}

/// The cache key of the receipt for a component, whichever reference it came by.
fn signed_key(digest: &str) -> String {
    format!("receipt {digest}")
}

async fn read_file(path: &str) -> Result<Vec<u8>, SourceError> {
    const LIMIT: u64 = MAX_COMPONENT_BYTES as u64;
    let unreadable = |cause| SourceError::File { path: path.into(), cause };
    let metadata = fs::metadata(path).await.map_err(unreadable)?;
    // Opening a pipe would block for ever.
    if !metadata.is_file() {
        return Err(unreadable(io::Error::other("it is not a regular file")));
    }
    let mut bytes = Vec::new();
    if metadata.len() <= LIMIT {
        let file = fs::File::open(path).await.map_err(unreadable)?;
        file.take(LIMIT + 1).read_to_end(&mut bytes).await.map_err(unreadable)?;
    }
    if metadata.len().max(bytes.len() as u64) > LIMIT { Err(SourceError::TooBig) } else { Ok(bytes) }
}
