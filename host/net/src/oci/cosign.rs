//! Cosign signatures, checked against public keys alone: no transparency log, certificate or time is consulted.

use base64::prelude::*;
use oci_client::manifest::{OciDescriptor, OciImageManifest};
use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use webpki::RawPublicKeyEntity;

use super::{
    RegistryError,
    listing::{self, Listing, Referrer},
    repository::{Repository, optional},
};
use crate::{client, digest::is_sha256};

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE_PREFIX: &str = "application/vnd.dev.sigstore.bundle";
const IN_TOTO: &str = "application/vnd.in-toto+json";
/// An attestation has the same envelope, but says something about the artifact instead of vouching for it.
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// How many signatures of each format are tried.
const MAX_SIGNATURES: usize = 32;
const MAX_SIGNATURE_BYTES: usize = 256 << 10;

/// The keys of which one must have signed.
pub struct Keys(Vec<SubjectPublicKeyInfoDer<'static>>);

impl Keys {
    pub fn parse(pems: &[String]) -> Result<Keys, String> {
        let mut keys = Vec::new();
        for (index, pem) in pems.iter().enumerate() {
            let pem = pem.trim_start_matches('\u{feff}').trim();
            let found = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
            let usable = |found: &Vec<_>| found.iter().all(|key| RawPublicKeyEntity::try_from(key).is_ok());
            let found = found.ok().filter(|found| !found.is_empty() && usable(found));
            keys.extend(found.ok_or_else(|| format!("publicKeys[{index}] is not a public key in PEM"))?);
        }
        Ok(Keys(keys))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one of the keys made `signature`, and made it for the manifest with this digest.
    pub fn accept(&self, signature: &Signature, digest: &str) -> bool {
        let (Some(message), Ok(bytes)) = (signature.message_for(digest), BASE64_STANDARD.decode(&signature.base64))
        else {
            return false;
        };
        let algorithms = client::provider().signature_verification_algorithms.all;
        (self.0.iter().filter_map(|key| RawPublicKeyEntity::try_from(key).ok())).any(|key| {
            algorithms.iter().any(|&algorithm| key.verify_signature(algorithm, message.as_bytes(), &bytes).is_ok())
        })
    }
}

/// A signature that nobody has checked yet.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    format: SignatureFormat,
    payload: String,
    base64: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum SignatureFormat {
    /// A "simple signing" payload under the tag `sha256-<hex>.sig`: cosign 2's default.
    Classic,
    /// An in-toto statement in a Sigstore bundle that refers to the manifest: cosign 3's default.
    Bundle,
}

impl Signature {
    /// What was signed, if the payload vouches for the manifest with this digest.
    fn message_for(&self, digest: &str) -> Option<String> {
        let payload = &self.payload;
        let claim: Value = serde_json::from_str(payload).ok()?;
        match self.format {
            SignatureFormat::Classic => {
                let critical = &claim["critical"];
                let vouches = critical["type"] == "cosign container image signature"
                    && critical["image"]["docker-manifest-digest"] == digest;
                vouches.then(|| payload.clone())
            }
            SignatureFormat::Bundle => {
                let hex = digest.strip_prefix("sha256:")?;
                let vouches = claim["predicateType"] == SIGN_PREDICATE
                    && claim["subject"].as_array()?.iter().any(|subject| subject["digest"]["sha256"] == hex);
                // DSSE's pre-authentication encoding.
                vouches.then(|| format!("DSSEv1 {} {IN_TOTO} {} {payload}", IN_TOTO.len(), payload.len()))
            }
        }
    }
}

/// Finds a signature of the manifest with this digest that the keys accept.
pub async fn find(repository: &Repository, digest: &str, keys: &Keys) -> Result<Signature, RegistryError> {
    let mut fault = RegistryError::Unsigned(digest.into());
    let classic = repository.manifest(&format!("{}.sig", digest.replace(':', "-"))).await;
    let classic = layers(classic)?.into_iter().rev().take(MAX_SIGNATURES);
    let Listing { entries: referrers, cut } = listing::referrers(repository, digest, SIGN_PREDICATE).await?;
    let cut = cut.or_else(|| {
        let cause = format!("only {MAX_SIGNATURES} of its entries are tried");
        (referrers.len() > MAX_SIGNATURES).then_some(RegistryError::ListCut { what: listing::REFERRERS, cause })
    });
    for layer in classic.chain(bundle_layers(repository, referrers).await?) {
        for signature in read(repository, &layer).await? {
            if keys.accept(&signature, digest) {
                return Ok(signature);
            }
            fault = RegistryError::WrongSignature(digest.into());
        }
    }
    Err(cut.unwrap_or(fault))
}

/// The first layer of each referrer that is tried: those that are listed as signatures, and then the last ones.
async fn bundle_layers(
    repository: &Repository,
    mut referrers: Vec<Referrer>,
) -> Result<Vec<OciDescriptor>, RegistryError> {
    // The others cannot be left out: under the tag, cosign lists a signature with the type of the empty config.
    referrers.sort_by_key(|referrer| referrer.has_predicate);
    let mut found = Vec::new();
    for referrer in referrers.iter().rev().take(MAX_SIGNATURES) {
        found.extend(layers(repository.manifest(&referrer.digest).await)?.into_iter().next());
    }
    Ok(found)
}

/// The signatures in a layer. A layer of another kind, or a broken one, has none.
async fn read(repository: &Repository, layer: &OciDescriptor) -> Result<Vec<Signature>, RegistryError> {
    let is_bundle = layer.media_type.starts_with(BUNDLE_PREFIX);
    if !(is_bundle || layer.media_type == SIMPLE_SIGNING) || !is_sha256(&layer.digest) {
        return Ok(Vec::new());
    }
    let blob = optional(repository.blob(&layer.digest, MAX_SIGNATURE_BYTES).await)?;
    let found = blob.and_then(|blob| if is_bundle { open_bundle(&blob) } else { open_classic(layer, blob) });
    Ok(found.unwrap_or_default())
}

fn open_classic(layer: &OciDescriptor, payload: Vec<u8>) -> Option<Vec<Signature>> {
    let base64 = layer.annotations.as_ref()?.get(SIGNATURE_ANNOTATION)?.clone();
    Some(vec![Signature { format: SignatureFormat::Classic, payload: String::from_utf8(payload).ok()?, base64 }])
}

fn open_bundle(bundle: &[u8]) -> Option<Vec<Signature>> {
    let bundle: Value = serde_json::from_slice(bundle).ok()?;
    let envelope = &bundle["dsseEnvelope"];
    let payload = String::from_utf8(BASE64_STANDARD.decode(envelope["payload"].as_str()?).ok()?).ok()?;
    let signatures = envelope["signatures"].as_array()?.iter().take(MAX_SIGNATURES);
    let signature =
        |base64: &str| Signature { format: SignatureFormat::Bundle, payload: payload.clone(), base64: base64.into() };
    Some(signatures.filter_map(|entry| entry["sig"].as_str()).map(signature).collect())
}

fn layers(manifest: Result<Vec<u8>, RegistryError>) -> Result<Vec<OciDescriptor>, RegistryError> {
    let manifest = optional(manifest)?.and_then(|bytes| serde_json::from_slice::<OciImageManifest>(&bytes).ok());
    Ok(manifest.map(|manifest| manifest.layers).unwrap_or_default())
}
