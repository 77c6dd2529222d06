//! The connections to one endpoint, with one version of its credentials.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::*;
use bytes::Bytes;
use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use reqwest::{Client, ClientBuilder, Response, redirect::Policy};
use rustls::RootCertStore;
use tranche_api::plugin::{CredentialsType, Endpoint};
use tranche_core::grants::{
    Denial,
    http::{Allowed, EndpointRule},
};

use super::{HttpError, oauth::Tokens};
use crate::{client, resolver, secrets::Entries};

/// A header that proves who the host is.
#[derive(Clone, PartialEq, Eq)]
pub struct AuthHeader {
    name: HeaderName,
    value: HeaderValue,
}

impl AuthHeader {
    /// Gives `None` if a header cannot hold `value`.
    pub fn new(name: HeaderName, value: &str) -> Option<AuthHeader> {
        let mut value = HeaderValue::try_from(value.trim()).ok().filter(|value| !value.is_empty())?;
        value.set_sensitive(true);
        Some(AuthHeader { name, value })
    }

    /// Whether a reply's header repeats it, with or without a scheme such as `Bearer`.
    pub fn is_echoed(&self, name: &str, value: &str) -> bool {
        let own = String::from_utf8_lossy(self.value.as_bytes());
        self.name == name || value.contains(own.split_once(' ').map_or(&*own, |(_scheme, token)| token))
    }
}

enum Auth {
    None,
    Fixed(AuthHeader),
    OAuth2(Box<Tokens>),
}

pub struct Channel {
    client: Client,
    auth: Auth,
    /// Whether the endpoint has refused the credentials since the Secret was read.
    doubted: AtomicBool,
}

impl Channel {
    pub fn new(endpoint: &Endpoint, rule: &EndpointRule, secret: Option<&Entries>) -> Result<Channel, HttpError> {
        let roots = if endpoint.ca_bundle.is_empty() { client::system_roots() } else { RootCertStore::empty() };
        let roots = client::trust(roots, &endpoint.ca_bundle).map_err(HttpError::CaBundle)?;
        let builder = |identity| client::builder(roots.clone(), identity).redirect(Policy::none());
        let (mut auth, mut identity) = (Auth::None, None);
        if let Some((credentials, secret)) = endpoint.credentials.as_ref().zip(secret) {
            let fixed = |value: &str| {
                let proof = AuthHeader::new(rule.credentials_header().cloned().unwrap_or(AUTHORIZATION), value);
                proof.map(Auth::Fixed).ok_or_else(|| secret.fault("has a value that a header cannot hold"))
            };
            match credentials.type_ {
                CredentialsType::Header => auth = fixed(secret.line("value")?)?,
                CredentialsType::Basic => {
                    let pair = format!("{}:{}", secret.line("username")?, secret.line("password")?);
                    auth = fixed(&format!("Basic {}", BASE64_STANDARD.encode(pair)))?;
                }
                CredentialsType::OAuth2 => {
                    auth = Auth::OAuth2(Box::new(Tokens::new(builder(None).build()?, credentials, secret)?));
                }
                CredentialsType::ClientCertificate => {
                    let pair = client::identity(secret.line("tls.crt")?, secret.line("tls.key")?);
                    identity = Some(pair.ok_or_else(|| secret.fault("holds no matching certificate and key in PEM"))?);
                }
            }
        }
        let client = confine(builder(identity), rule)?.build()?;
        Ok(Channel { client, auth, doubted: AtomicBool::new(false) })
    }

    pub async fn proof(&self) -> Result<Option<AuthHeader>, HttpError> {
        match &self.auth {
            Auth::None => Ok(None),
            Auth::Fixed(proof) => Ok(Some(proof.clone())),
            Auth::OAuth2(tokens) => tokens.get().await.map(Some).map_err(|fault| {
                self.doubted.store(true, Ordering::Relaxed);
                HttpError::Token(fault)
            }),
        }
    }

    pub async fn send(&self, request: &Allowed, proof: Option<&AuthHeader>, body: Bytes) -> reqwest::Result<Response> {
        let mut headers = request.headers.clone();
        headers.extend(proof.map(|proof| (proof.name.clone(), proof.value.clone())));
        // Some servers answer 411 to a write with no length, which hyper leaves out for an empty body.
        if body.is_empty() && !request.method.is_safe() {
            headers.insert(http::header::CONTENT_LENGTH, 0.into());
        }
        self.client.request(request.method.clone(), request.url.clone()).headers(headers).body(body).send().await
    }

    /// Notes that the endpoint answered `proof` with a 401.
    pub async fn refused(&self, proof: Option<&AuthHeader>) {
        self.doubted.store(true, Ordering::Relaxed);
        if let (Auth::OAuth2(tokens), Some(proof)) = (&self.auth, proof) {
            tokens.forget(proof).await;
        }
    }

    pub fn is_rejected(&self) -> bool {
        self.doubted.load(Ordering::Relaxed)
    }

    /// Notes that the Secret still holds these credentials.
    pub fn confirm(&self) {
        self.doubted.store(false, Ordering::Relaxed);
    }
}

/// An endpoint has one origin, so its client either always goes through a proxy or never does.
fn confine(builder: ClientBuilder, rule: &EndpointRule) -> Result<ClientBuilder, Denial> {
    if resolver::is_proxied(rule.base()) {
        return rule.proxy().map(|()| builder);
    }
    let rule = rule.clone();
    Ok(resolver::only_to(builder, move |address| rule.address(address)))
}
