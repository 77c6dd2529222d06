//! What every HTTP client here shares: one TLS stack, and replies of bounded size.

use std::{
    error::Error,
    iter,
    sync::{Arc, LazyLock},
    time::Duration,
};

use itertools::Itertools;
use reqwest::{ClientBuilder, Response};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// The cryptography behind TLS and signatures.
#[allow(
    deprecated,
    reason = "rustls prefers aws-lc for post-quantum key exchange; the project's one TLS stack is ring"
)]
pub fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// The system's certificates. A container may have none, and still reach private and plain servers.
pub fn system_roots() -> RootCertStore {
    static ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        roots
    });
    ROOTS.clone()
}

/// Adds the certificates of a PEM bundle, which may be empty.
pub fn trust(mut roots: RootCertStore, bundle: &str) -> Result<RootCertStore, String> {
    if !bundle.is_empty() {
        for certificate in certificates(bundle).ok_or("caBundle holds no certificates in PEM")? {
            roots.add(certificate).map_err(|cause| format!("caBundle holds a bad certificate: {cause}"))?;
        }
    }
    Ok(roots)
}

/// A client certificate, if both parts are PEM and belong together. A parser's error could quote the key.
pub fn identity(chain: &str, key: &str) -> Option<CertifiedKey> {
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok()?;
    CertifiedKey::from_der(certificates(chain)?, key, &provider()).ok()
}

fn certificates(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    let all: Vec<_> =
        CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes()).try_collect().ok()?;
    (!all.is_empty()).then_some(all)
}

/// A client that trusts `roots` alone, and follows the proxy variables.
pub fn builder(roots: RootCertStore, identity: Option<CertifiedKey>) -> ClientBuilder {
    with_tls(tls(roots, identity))
}

/// TLS that trusts `roots` alone.
pub fn tls(roots: RootCertStore, identity: Option<CertifiedKey>) -> ClientConfig {
    let tls = ClientConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()
        .expect("ring has cipher suites for the default versions")
        .with_root_certificates(roots);
    match identity {
        Some(identity) => tls.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => tls.with_no_client_auth(),
    }
}

/// A client with this TLS, which follows the proxy variables.
pub fn with_tls(tls: ClientConfig) -> ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("tranche/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIME)
        .referer(false)
}

/// Reads a body, or gives `None` as soon as it is known to be longer than `limit`.
pub async fn read_body(mut response: Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Ok(None);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if chunk.len() > limit - body.len() {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// An error and all that caused it.
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

/// What went wrong, without the URL, whose query may hold a token.
pub fn describe(error: reqwest::Error) -> String {
    causes(&error.without_url()).join(": ")
}
