//! One repository, by the OCI distribution protocol.
//!
//! `oci_client::Client` is not used because it reads manifests, tokens and errors whole, however long, and a
//! partner's registry must not be able to exhaust the host.

use std::{
    sync::{Mutex, OnceLock, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use oci_client::{
    Reference,
    manifest::{
        IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
    },
};
use reqwest::{Client, RequestBuilder, Response};
use rustls::RootCertStore;
use serde_json::Value;
use url::Url;

use super::{
    Access, RegistryError,
    login::{self, Login},
    realm::{Realm, RealmError, Scope},
};
use crate::{
    SourceError, client,
    digest::{is_sha256, sha256},
};

/// For manifests, signatures and other JSON. The distribution spec asks registries to take manifests of this size.
const MAX_DOCUMENT_BYTES: usize = 4 << 20;
/// For each read of a download.
const SILENCE: Duration = Duration::from_secs(20);
/// For each request, an upload included.
const REQUEST_TIME: Duration = Duration::from_secs(300);
/// Kinds that are not Wasm are accepted too, so that the error can say what was found.
const MANIFESTS: [&str; 4] =
    [OCI_IMAGE_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE];

type Result<T, E = RegistryError> = std::result::Result<T, E>;

pub struct Repository {
    client: Client,
    roots: RootCertStore,
    /// Ends in `/v2/<repository>/`.
    base: Url,
    scope: String,
    docker_config: Option<String>,
    login: Option<Login>,
    /// The token service that was asked without the login.
    withheld_from: OnceLock<String>,
    auth: Mutex<RegistryAuth>,
}

#[derive(PartialEq, Eq)]
pub enum Purpose {
    Pull,
    Push,
}

/// What the registry has asked for so far.
enum RegistryAuth {
    None,
    Basic,
    Bearer(String),
}

impl Repository {
    pub fn new(reference: &Reference, access: &Access, purpose: Purpose) -> Result<Repository, SourceError> {
        let push = purpose == Purpose::Push;
        let (name, repository) = (super::name(reference), reference.repository());
        let invalid = |cause: String| SourceError::Invalid(format!("{name}: {cause}"));
        let roots = client::trust(client::system_roots(), &access.ca_bundle).map_err(SourceError::Invalid)?;
        let builder = client::builder(roots.clone(), None).https_only(!access.plain_http).timeout(REQUEST_TIME);
        // A registry is silent for as long as an upload takes.
        let builder = if push { builder } else { builder.read_timeout(SILENCE) };
        let scheme = if access.plain_http { "http" } else { "https" };
        let base = format!("{scheme}://{}/v2/{repository}/", reference.resolve_registry());
        let login = access.docker_config.as_ref().map_or(Ok(None), |config| login::find(config, &name));
        Ok(Repository {
            client: builder.build().map_err(|cause| invalid(client::describe(cause)))?,
            roots,
            base: Url::parse(&base).map_err(|cause| invalid(cause.to_string()))?,
            scope: format!("repository:{repository}:{}", if push { "pull,push" } else { "pull" }),
            docker_config: access.docker_config.clone(),
            login: login.map_err(SourceError::Invalid)?,
            withheld_from: OnceLock::new(),
            auth: Mutex::new(RegistryAuth::None),
        })
    }

    /// The manifest of a tag, or of a digest, which is verified.
    pub async fn manifest(&self, version: &str) -> Result<Vec<u8>> {
        let bytes = self.get(&format!("manifests/{version}"), MAX_DOCUMENT_BYTES).await?;
        if is_sha256(version) { verified("the manifest", bytes, version) } else { Ok(bytes) }
    }

    /// A verified blob.
    pub async fn blob(&self, digest: &str, limit: usize) -> Result<Vec<u8>> {
        verified("the download", self.get(&format!("blobs/{digest}"), limit).await?, digest)
    }

    /// A page of a list, with the headers that may link to the next.
    pub async fn page(&self, url: Url, what: &str) -> Result<(Vec<u8>, HeaderMap)> {
        self.download(url, what, MAX_DOCUMENT_BYTES).await
    }

    async fn get(&self, path: &str, limit: usize) -> Result<Vec<u8>> {
        Ok(self.download(self.url(path)?, path, limit).await?.0)
    }

    async fn download(&self, url: Url, what: &str, limit: usize) -> Result<(Vec<u8>, HeaderMap)> {
        let accept = |request: RequestBuilder| request.header(header::ACCEPT, MANIFESTS.join(", "));
        let response = self.send(Method::GET, url, what, accept).await?;
        let headers = response.headers().clone();
        let body = client::read_body(response, limit).await?;
        Ok((body.ok_or_else(|| RegistryError::TooBig { what: what.into(), limit })?, headers))
    }

    pub async fn put_blob(&self, bytes: Vec<u8>) -> Result<()> {
        const UPLOADS: &str = "blobs/uploads/";
        let empty = |request: RequestBuilder| request.header(header::CONTENT_LENGTH, 0);
        let opened = self.send(Method::POST, self.url(UPLOADS)?, UPLOADS, empty).await?;
        let location = opened.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
        let mut url = (location.and_then(|location| opened.url().join(location).ok()))
            .ok_or_else(|| RegistryError::Unexpected("with no place to upload to".into()))?;
        url.query_pairs_mut().append_pair("digest", &sha256(&bytes));
        self.put(url, "application/octet-stream", bytes.into()).await
    }

    pub async fn put_manifest(&self, tag: &str, bytes: Vec<u8>) -> Result<()> {
        self.put(self.url(&format!("manifests/{tag}"))?, OCI_IMAGE_MEDIA_TYPE, bytes.into()).await
    }

    async fn put(&self, url: Url, media_type: &str, bytes: Bytes) -> Result<()> {
        let body = |request: RequestBuilder| request.header(header::CONTENT_TYPE, media_type).body(bytes.clone());
        self.send(Method::PUT, url, "the upload", body).await.map(drop)
    }

    /// The URL of a path under the repository.
    pub fn url(&self, path: &str) -> Result<Url> {
        self.base.join(path).map_err(|_| RegistryError::NotFound(path.into()))
    }

    /// Sends a request, and sends it again if the registry first wants to know who is asking.
    async fn send(
        &self,
        method: Method,
        url: Url,
        what: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        // Uploads and redirects may lead to other servers, which get no credentials and may not ask for any.
        let is_own = |url: &Url| url.origin() == self.base.origin();
        let attempt = || {
            let request = fill(self.client.request(method.clone(), url.clone()));
            if is_own(&url) { self.authorize(request) } else { request }.send()
        };
        let mut response = attempt().await?;
        if response.status() == StatusCode::UNAUTHORIZED && is_own(response.url()) {
            let auth = self.answer_challenge(&response).await?;
            *self.auth.lock().unwrap_or_else(PoisonError::into_inner) = auth;
            response = attempt().await?;
        }
        self.expect_success(response, what).await
    }

    fn authorize(&self, request: RequestBuilder) -> RequestBuilder {
        match &*self.auth.lock().unwrap_or_else(PoisonError::into_inner) {
            RegistryAuth::None => request,
            RegistryAuth::Basic => self.with_login(request),
            RegistryAuth::Bearer(token) => request.bearer_auth(token),
        }
    }

    fn with_login(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.login {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request,
        }
    }

    async fn answer_challenge(&self, response: &Response) -> Result<RegistryAuth> {
        let Some((realm, service)) = bearer_challenge(response) else { return Ok(RegistryAuth::Basic) };
        let reply = read_json(self.ask_for_token(response, &realm, service).await?).await?;
        let token =
            ["token", "access_token"].iter().find_map(|key| reply[key].as_str().filter(|token| !token.is_empty()));
        token
            .map(|token| RegistryAuth::Bearer(token.into()))
            .ok_or_else(|| RegistryError::Unexpected("with no token".into()))
    }

    async fn ask_for_token(&self, challenge: &Response, realm: &str, service: Option<String>) -> Result<Response> {
        let refused =
            |cause| RegistryError::Realm { realm: realm.chars().take_while(|&c| c != '?').take(200).collect(), cause };
        let scope = Scope::of_registry(&self.base, challenge.remote_addr().map(|peer| peer.ip()));
        let realm = Realm::new(realm, &self.base, scope).map_err(refused)?;
        let builder = client::builder(self.roots.clone(), None).timeout(REQUEST_TIME).read_timeout(SILENCE);
        let mut query = vec![("scope", self.scope.clone())];
        query.extend(service.map(|service| ("service", service)));
        let mut request = realm.confine(builder).build()?.get(realm.url.clone()).query(&query);
        if self.may_see_login(&realm) {
            request = self.with_login(request);
        } else if self.login.is_some() {
            // A public repository gives its tokens to anyone, so this is no fault yet.
            self.withheld_from.get_or_init(|| realm.url.authority().to_owned());
        }
        let response = request.send().await.map_err(|error| {
            let denial = client::causes(&error).find_map(|cause| cause.downcast_ref::<RealmError>()).cloned();
            denial.map_or_else(|| error.into(), refused)
        })?;
        if response.status().is_redirection() {
            return Err(RegistryError::Unexpected(
                "with a token service that redirects to another host, or in a loop".into(),
            ));
        }
        self.expect_success(response, "the token service").await
    }

    /// Outside the registry's domain, the Docker config must give the realm's host the very same login. Another
    /// login of that host is never used: the registry would get a token for it.
    fn may_see_login(&self, realm: &Realm) -> bool {
        let listed = || login::find(self.docker_config.as_ref()?, realm.url.authority()).ok()?;
        realm.shares_domain_with(&self.base) || listed() == self.login
    }

    async fn expect_success(&self, response: Response, what: &str) -> Result<Response> {
        let status = response.status();
        Err(match status.as_u16() {
            200..=299 => return Ok(response),
            401 | 403 if let Some(realm) = self.withheld_from.get() => {
                RegistryError::CredentialsWithheld(realm.clone())
            }
            401 | 403 if self.login.is_some() => RegistryError::WrongCredentials,
            401 | 403 => RegistryError::NoCredentials,
            404 => RegistryError::NotFound(what.into()),
            408 | 429 | 500.. => RegistryError::Unavailable(format!("it answered {status}")),
            _ => {
                let reply = read_json(response).await?;
                let message = reply["errors"][0]["message"].as_str().unwrap_or("no reason given");
                RegistryError::Unexpected(format!("{status}: {:.200}", message.escape_debug().to_string()))
            }
        })
    }
}

/// The realm and the service that a Bearer challenge names.
fn bearer_challenge(response: &Response) -> Option<(String, Option<String>)> {
    let bearer = (response.headers().get_all(header::WWW_AUTHENTICATE).iter())
        .filter_map(|offer| http_auth::parse_challenges(offer.to_str().ok()?).ok())
        .flatten()
        .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    let param = |name: &str| {
        bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
    };
    Some((param("realm")?, param("service")))
}

/// The body, or null if it is not JSON of a bearable size.
async fn read_json(response: Response) -> Result<Value> {
    let body = client::read_body(response, 64 << 10).await?;
    Ok(body.and_then(|body| serde_json::from_slice(&body).ok()).unwrap_or_default())
}

fn verified(what: &'static str, bytes: Vec<u8>, wanted: &str) -> Result<Vec<u8>> {
    let found = sha256(&bytes);
    if found == wanted { Ok(bytes) } else { Err(RegistryError::WrongDigest { what, wanted: wanted.into(), found }) }
}

/// Turns every fault but an outage into `None`, for things that a repository need not have.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_outage() => Err(error),
        result => Ok(result.ok()),
    }
}
