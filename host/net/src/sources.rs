//! Fetches a component from where its Plugin says, or from the cache and the copies behind that.

use std::{io, path::PathBuf, sync::Arc};

use itertools::Itertools;
use tokio::{fs, io::AsyncReadExt};
use tranche_api::plugin::{ConfigMapSource, OciSource, Source, Unverified};
use tranche_core::outside::{Fetched, MAX_COMPONENT_BYTES};

use crate::{
    cache::Cache,
    copies::{ComponentCopy, Copies},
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
    /// The source has neither a digest nor a key.
    #[error(transparent)]
    Unverified(#[from] Unverified),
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
    #[error("the pinned component {pin} is not to be had from the cache, a copy on the hub or the source: {cause}")]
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
    copies: Option<Arc<dyn Copies>>,
}

impl Sources {
    /// Keeps up to 512 MiB in `cache_folder`, which is made when first needed. If it cannot be written, only the
    /// cache is lost.
    pub fn new(secrets: Arc<dyn SecretReader>, cache_folder: impl Into<PathBuf>) -> Sources {
        Sources { secrets, cache: Cache { folder: cache_folder.into(), max_bytes: 512 << 20 }, copies: None }
    }

    /// Also keeps each component in `copies`, and looks there for a pinned one that the cache lacks.
    pub fn with_copies(mut self, copies: Arc<dyn Copies>) -> Sources {
        self.copies = Some(copies);
        self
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
        if let Some(digest) = pin.or(source.digest.as_deref()).filter(|digest| !is_sha256(digest)) {
            return Err(SourceError::Invalid(format!(
                "the digest {digest:?} is not sha256: and 64 lowercase hex digits"
            )));
        }
        let found = match pin {
            Some(pin) => match self.kept(source, pin).await {
                Some(found) => found,
                None => (self.read_source(source, Some(pin)).await)
                    .map_err(|cause| SourceError::PinGone { pin: pin.into(), cause: cause.into() })?,
            },
            None => self.read_source(source, None).await?,
        };
        Ok(self.keep(found).await)
    }

    /// What the cache folder has of the component with this digest.
    pub async fn cached(&self, digest: &str) -> Option<ComponentCopy> {
        let bytes = self.cache.component(digest).await?;
        Some(copy_of(digest.into(), bytes, self.receipt(digest).await.as_ref()))
    }

    /// A pinned component from the cache or else its copy, whatever has become of the source but for its keys.
    async fn kept(&self, source: &Source, pin: &str) -> Option<Found> {
        let origin = match source.oci.as_ref().filter(|oci| !oci.public_keys.is_empty()) {
            Some(oci) => Some(OciOrigin::new(&oci.reference, &oci.mirrors, &oci.public_keys).ok()?),
            None => None,
        };
        let accept = |ComponentCopy { bytes, receipts, .. }| {
            let Some(origin) = &origin else { return Some(Found::plain(bytes)) };
            let mut receipts = receipts.iter().filter_map(|json| serde_json::from_slice(json).ok());
            let receipt = receipts.find(|receipt| origin.accepts(receipt, pin))?;
            Some(Found::artifact(origin, (receipt, bytes)))
        };
        match self.cached(pin).await.and_then(accept) {
            Some(found) => Some(found),
            None => self.copies.as_ref()?.get(pin).await.and_then(accept).filter(|found| found.digest == pin),
        }
    }

    async fn read_source(&self, source: &Source, pin: Option<&str>) -> Result<Found, SourceError> {
        let wanted = pin.or(source.digest.as_deref());
        let found = match (&source.builtin, &source.file, &source.config_map, &source.oci) {
            (None, Some(path), None, None) => Found::plain(read_file(path).await?),
            (None, None, Some(entry), None) => Found::plain(self.read_config_map(entry).await?),
            (None, None, None, Some(oci)) => {
                let origin = OciOrigin::new(&oci.reference, &oci.mirrors, &oci.public_keys)?;
                // A pin is a digest.
                if pin.is_none() {
                    source.check_verified()?;
                }
                let access = self.access(oci).await?;
                match pin {
                    None => Found::artifact(&origin, origin.pull(&access, wanted, Some(&self.cache)).await?),
                    Some(pin) if oci.public_keys.is_empty() => Found::plain(origin.pull_blob(&access, pin).await?),
                    Some(pin) => Found::artifact(&origin, origin.find_signed(&access, pin).await?),
                }
            }
            (Some(name), None, None, None) => {
                return Err(SourceError::Invalid(format!("{name} is built in, not fetched")));
            }
            _ => {
                return Err(SourceError::Invalid(
                    "a source needs exactly one of builtin, file, configMap and oci".into(),
                ));
            }
        };
        match wanted.filter(|&wanted| wanted != found.digest) {
            Some(wanted) => Err(SourceError::WrongDigest { wanted: wanted.into(), found: found.digest }),
            None => Ok(found),
        }
    }

    /// Puts a component into both tiers, wherever it came from: either may have lost it.
    async fn keep(&self, Found { digest, bytes, resolved, receipt }: Found) -> Fetched {
        self.cache.put(&digest, bytes.clone()).await;
        let older = self.receipt(&digest).await;
        let receipt = match receipt {
            Some(receipt) => Some(receipt.merged(older)),
            None => older,
        };
        if let Some(json) = receipt.as_ref().and_then(|receipt| serde_json::to_vec(receipt).ok()) {
            self.cache.put(&signed_key(&digest), json).await;
        }
        let copy = copy_of(digest, bytes, receipt.as_ref());
        if let Some(copies) = &self.copies {
            copies.keep(&copy).await;
        }
        Fetched { bytes: copy.bytes, resolved }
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

    async fn access(&self, source: &OciSource) -> Result<Access, SourceError> {
        let docker_config = match &source.pull_secret {
            Some(name) => Some(Entries::of_secret(&*self.secrets, name).await?.line(".dockerconfigjson")?.to_owned()),
            None => None,
        };
        Ok(Access { docker_config, ca_bundle: source.ca_bundle.clone(), plain_http: source.plain_http })
    }

    async fn receipt(&self, digest: &str) -> Option<Receipt> {
        serde_json::from_slice(&self.cache.get(&signed_key(digest)).await?).ok()
    }
}

/// A component, and what is known of where it came from.
struct Found {
    digest: String,
    bytes: Vec<u8>,
    resolved: String,
    receipt: Option<Receipt>,
}

impl Found {
    fn plain(bytes: Vec<u8>) -> Found {
        Found { digest: sha256(&bytes), bytes, resolved: String::new(), receipt: None }
    }

    fn artifact(origin: &OciOrigin, (receipt, bytes): (Receipt, Vec<u8>)) -> Found {
        Found { resolved: origin.resolved(&receipt), receipt: Some(receipt), ..Found::plain(bytes) }
    }
}

fn copy_of(digest: String, bytes: Vec<u8>, receipt: Option<&Receipt>) -> ComponentCopy {
    let receipts = receipt.into_iter().flat_map(Receipt::split).filter_map(|one| serde_json::to_vec(&one).ok());
    ComponentCopy { digest, bytes, receipts: receipts.collect() }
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
