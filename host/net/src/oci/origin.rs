//! An OCI source: where to look, in which order, and what to demand of what is found.

use std::time::Duration;

use itertools::Itertools;
use oci_client::Reference;
use serde::{Deserialize, Serialize};

use super::{
    Access, RegistryError, artifact,
    cosign::{self, Keys, Signature},
    listing, name, parse_reference,
    repository::{Purpose, Repository},
};
use crate::{
    MAX_COMPONENT_BYTES, SourceError,
    cache::Cache,
    digest::{is_sha256, sha256},
};

/// For all the requests to one repository.
const REPOSITORY_TIME: Duration = Duration::from_secs(300);
/// How many signatures a receipt keeps.
const MAX_KEPT: usize = 8;

/// All that is needed to verify a component again without its registry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    manifest: String,
    signatures: Vec<Signature>,
}

impl Receipt {
    fn digest(&self) -> String {
        sha256(self.manifest.as_bytes())
    }

    /// One receipt for each signature, so that the same evidence always gives the same bytes.
    pub fn split(&self) -> impl Iterator<Item = Receipt> {
        let alone =
            |signature: &Signature| Receipt { manifest: self.manifest.clone(), signatures: vec![signature.clone()] };
        self.signatures.iter().map(alone)
    }

    /// Keeps the signatures that an older receipt has for the same manifest: another Plugin may demand other keys.
    pub fn merged(mut self, older: Option<Receipt>) -> Receipt {
        for signature in older.filter(|older| older.manifest == self.manifest).into_iter().flat_map(|r| r.signatures) {
            if self.signatures.len() < MAX_KEPT && !self.signatures.contains(&signature) {
                self.signatures.push(signature);
            }
        }
        self
    }
}

pub struct OciOrigin {
    reference: Reference,
    /// The mirrors, then the reference.
    places: Vec<Reference>,
    keys: Keys,
}

impl OciOrigin {
    pub fn new(reference: &str, mirrors: &[String], public_keys: &[String]) -> Result<OciOrigin, SourceError> {
        let reference = parse_reference(reference)?;
        let mut places: Vec<_> = mirrors.iter().map(|mirror| parse_mirror(mirror)).try_collect()?;
        places.push(reference.clone());
        Ok(OciOrigin { reference, places, keys: Keys::parse(public_keys).map_err(SourceError::Invalid)? })
    }

    /// The artifact under the reference's own name, whichever mirror served it.
    pub fn resolved(&self, receipt: &Receipt) -> String {
        format!("{}@{}", name(&self.reference), receipt.digest())
    }

    /// Whether a receipt is for the component with this digest, and signed by one of the keys.
    pub fn accepts(&self, receipt: &Receipt, digest: &str) -> bool {
        let signed = receipt.signatures.iter().any(|signature| self.keys.accept(signature, &receipt.digest()));
        signed && artifact::component_digest(receipt.manifest.as_bytes(), Some(digest)).is_ok()
    }

    /// Pulls what the reference stands for now. The component is downloaded last, and only if `cache` lacks it.
    pub async fn pull(
        &self,
        access: &Access,
        wanted: Option<&str>,
        cache: Option<&Cache>,
    ) -> Result<(Receipt, Vec<u8>), SourceError> {
        self.first(access, |repository| async move {
            let (receipt, digest) = self.inspect(&repository, self.version(), wanted).await?;
            if let Some(cache) = cache
                && let Some(bytes) = cache.component(&digest).await
            {
                return Ok((receipt, bytes));
            }
            Ok((receipt, repository.blob(&digest, MAX_COMPONENT_BYTES).await?))
        })
        .await
    }

    /// Pulls a component by its own digest, which says nothing of who signed it.
    pub async fn pull_blob(&self, access: &Access, digest: &str) -> Result<Vec<u8>, SourceError> {
        self.first(access, |repository| async move { repository.blob(digest, MAX_COMPONENT_BYTES).await }).await
    }

    /// Pulls a component by its own digest, from any signed artifact that holds it.
    pub async fn find_signed(&self, access: &Access, digest: &str) -> Result<(Receipt, Vec<u8>), SourceError> {
        self.first(access, |repository| async move {
            let tags = listing::tags(&repository).await?;
            let mut fault =
                tags.cut.unwrap_or_else(|| RegistryError::NotFound("a signed artifact that holds it".into()));
            for version in self.versions(tags.entries) {
                match self.inspect(&repository, &version, Some(digest)).await {
                    Ok((receipt, _)) => return Ok((receipt, repository.blob(digest, MAX_COMPONENT_BYTES).await?)),
                    Err(error) if error.is_outage() => return Err(error),
                    Err(RegistryError::WrongDigest { .. } | RegistryError::NotWasm(_) | RegistryError::NotFound(_)) => {
                    }
                    Err(error) => fault = error,
                }
            }
            Err(fault)
        })
        .await
    }

    fn version(&self) -> &str {
        self.reference.digest().or(self.reference.tag()).unwrap_or("latest")
    }

    /// The reference's own version, then every tag. A signature's tag gives away a manifest that has lost its own.
    fn versions(&self, tags: Vec<String>) -> Vec<String> {
        let tags = tags.into_iter().map(|tag| {
            let signed = tag.trim_end_matches(".sig").replacen('-', ":", 1);
            if is_sha256(&signed) { signed } else { tag }
        });
        [self.version().to_owned()].into_iter().chain(tags).unique().collect()
    }

    /// Verifies a version's manifest and signature, and gives the digest of its component.
    async fn inspect(
        &self,
        repository: &Repository,
        version: &str,
        wanted: Option<&str>,
    ) -> Result<(Receipt, String), RegistryError> {
        let manifest = repository.manifest(version).await?;
        let digest = artifact::component_digest(&manifest, wanted)?;
        let manifest = String::from_utf8(manifest).map_err(|_| RegistryError::NotWasm("it is not UTF-8".into()))?;
        let mut receipt = Receipt { manifest, signatures: Vec::new() };
        if !self.keys.is_empty() {
            receipt.signatures.push(cosign::find(repository, &receipt.digest(), &self.keys).await?);
        }
        Ok((receipt, digest))
    }

    /// Tries the mirrors, then the reference's own repository, until one serves.
    async fn first<T, F>(&self, access: &Access, attempt: impl Fn(Repository) -> F) -> Result<T, SourceError>
    where
        F: Future<Output = Result<T, RegistryError>>,
    {
        let late = || RegistryError::Unavailable(format!("it took more than {} s", REPOSITORY_TIME.as_secs()));
        let mut faults = Vec::new();
        for place in &self.places {
            let attempt = attempt(Repository::new(place, access, Purpose::Pull)?);
            match tokio::time::timeout(REPOSITORY_TIME, attempt).await.unwrap_or_else(|_| Err(late())) {
                Ok(found) => return Ok(found),
                Err(fault) => faults.push((name(place), fault)),
            }
        }
        Err(SourceError::Registries(faults))
    }
}

fn parse_mirror(text: &str) -> Result<Reference, SourceError> {
    let has_version = text.split_once('/').is_some_and(|(_, repository)| repository.contains([':', '@']));
    let mirror = parse_reference(text).ok().filter(|_| !has_version);
    mirror.ok_or_else(|| SourceError::Invalid(format!("the mirror {text:?} is not registry/repository, with no tag")))
}
