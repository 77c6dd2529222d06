//! Fetches update graphs.

use std::{sync::Arc, time::Duration};

use http::header::ACCEPT;
use reqwest::redirect::Policy;
use rustls::{
    DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use tranche_core::{
    graph::{Lookup, ReleaseImage},
    outside::HttpReply,
};

use crate::client;

/// How update graphs are asked. The proxy variables are followed.
#[derive(Clone, Copy, Debug)]
pub struct Graphs {
    /// Whether any server's certificate is accepted.
    pub insecure: bool,
    /// The longest that a request may take, its body included.
    pub time_limit: Duration,
    /// The largest graph.
    pub most_bytes: usize,
}

impl Default for Graphs {
    fn default() -> Self {
        Graphs { insecure: false, time_limit: Duration::from_secs(30), most_bytes: 32 << 20 }
    }
}

impl Graphs {
    /// Asks once.
    pub async fn look_up(self, lookup: &Lookup) -> ReleaseImage {
        lookup.read(self.fetch(lookup).await)
    }

    async fn fetch(self, lookup: &Lookup) -> Result<HttpReply, String> {
        let mut tls = client::tls(client::system_roots(), None);
        if self.insecure {
            let verifier = AnyCertificate(client::provider().signature_verification_algorithms);
            tls.dangerous().set_certificate_verifier(Arc::new(verifier));
        }
        let host = lookup.url.host_str().map(str::to_owned);
        let on_same_host = Policy::custom(move |next| {
            if next.url().host_str() == host.as_deref() { Policy::default().redirect(next) } else { next.stop() }
        });
        let client =
            client::with_tls(tls).redirect(on_same_host).timeout(self.time_limit).build().map_err(client::describe)?;
        let request = client.get(lookup.url.clone()).header(ACCEPT, "application/json");
        let response = request.send().await.map_err(client::describe)?;
        let status = response.status().as_u16();
        let body = client::read_body(response, self.most_bytes).await.map_err(client::describe)?;
        let body = body.ok_or_else(|| crate::HttpError::TooBig(self.most_bytes).to_string())?;
        Ok(HttpReply { status, headers: vec![], body })
    }
}

/// Takes a server for whoever it says it is. reqwest's own switch does not reach a TLS stack that it is handed.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
