//! HTTP that the host makes for plugins. `tranche_core::grants::http` decides what may go out.

mod channel;
mod oauth;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use reqwest::Response;
use tranche_api::plugin::Endpoint;
use tranche_core::{
    grants::{
        Denial,
        http::{Allowed, EndpointRule},
    },
    outside::{HttpReply, HttpRequest},
};

use self::channel::{AuthHeader, Channel};
use crate::{
    client,
    secrets::{Entries, SecretError, SecretReader},
};

const MAX_REDIRECTS: usize = 3;
/// A backstop. A plugin's call has its own, usually shorter, time limit.
const SEND_TIME: Duration = Duration::from_secs(120);
/// How long an unused endpoint keeps its connections and credentials.
const IDLE_TIME: Duration = Duration::from_secs(600);

/// Why a request gave no reply. No message holds credentials, so a plugin may see them all.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    /// The grant does not cover the request, a redirect or an address. Asking again will not help.
    #[error(transparent)]
    Denied(#[from] Denial),
    /// The endpoint's Secret is missing or unusable.
    #[error("the endpoint's credentials are unusable: {0}")]
    Credentials(#[from] SecretError),
    /// The endpoint's CA bundle is unusable.
    #[error("the endpoint's {0}")]
    CaBundle(String),
    /// The OAuth2 server gave no token.
    #[error("cannot get an OAuth2 token: {0}")]
    Token(String),
    /// The endpoint was not reached, or broke off. It may have acted on the request.
    #[error("the request failed: {0}")]
    Network(String),
    /// The reply's body is past the limit, in bytes.
    #[error("the reply is larger than the limit of {0} bytes")]
    TooBig(usize),
    /// The endpoint kept redirecting.
    #[error("the endpoint redirected more than {MAX_REDIRECTS} times")]
    TooManyRedirects,
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> HttpError {
        // The resolver's denial comes back wrapped as a failure to connect.
        let denial = client::causes(&error).find_map(|cause| cause.downcast_ref::<Denial>()).cloned();
        denial.map_or_else(|| HttpError::Network(client::describe(error)), HttpError::Denied)
    }
}

/// Sends plugins' requests, and keeps each endpoint's connections and tokens between them.
pub struct Http {
    secrets: Arc<dyn SecretReader>,
    secret_life: Duration,
    by_endpoint: Mutex<HashMap<Endpoint, (Instant, Arc<ChannelSlot>)>>,
}

/// Locked while a Secret is read, so that a burst of requests reads it once.
type ChannelSlot = tokio::sync::Mutex<Option<OpenChannel>>;

struct OpenChannel {
    channel: Arc<Channel>,
    secret: Option<Entries>,
    read_at: Instant,
}

impl Http {
    /// Reads credentials from `secrets`: again after 30 seconds, and after a 401.
    pub fn new(secrets: Arc<dyn SecretReader>) -> Http {
        Http { secrets, secret_life: Duration::from_secs(30), by_endpoint: Mutex::default() }
    }

    /// Sets how long a Secret is used before it is read again.
    pub fn with_secret_life(self, secret_life: Duration) -> Http {
        Http { secret_life, ..self }
    }

    /// Sends a request that `tranche_core::grants::http::check` gave `endpoint` for, and follows redirects within the
    /// grant. Any status is a reply. Dropping the future abandons the request.
    pub async fn send(
        &self,
        endpoint: &Endpoint,
        request: HttpRequest,
        dry_run: bool,
        max_reply_bytes: usize,
    ) -> Result<HttpReply, HttpError> {
        let rule = EndpointRule::new(endpoint)?;
        let allowed = rule.request(&request, dry_run)?;
        let exchange = async {
            let channel = self.channel(endpoint, &rule).await?;
            let proof = channel.proof().await?;
            let response = follow(&channel, &rule, proof.as_ref(), allowed, request.body.into(), dry_run).await?;
            let (status, headers) = (response.status(), visible(response.headers(), proof.as_ref()));
            if status == StatusCode::UNAUTHORIZED {
                channel.refused(proof.as_ref()).await;
            }
            let body = client::read_body(response, max_reply_bytes).await?.ok_or(HttpError::TooBig(max_reply_bytes))?;
            Ok(HttpReply { status: status.as_u16(), headers, body })
        };
        let late = |_| HttpError::Network(format!("no reply within {} s", SEND_TIME.as_secs()));
        tokio::time::timeout(SEND_TIME, exchange).await.map_err(late)?
    }

    async fn channel(&self, endpoint: &Endpoint, rule: &EndpointRule) -> Result<Arc<Channel>, HttpError> {
        let slot = self.slot(endpoint);
        let mut open = slot.lock().await;
        if let Some(open) = open.as_ref().filter(|open| open.read_at.elapsed() < self.secret_life)
            && !open.channel.is_rejected()
        {
            return Ok(open.channel.clone());
        }
        let secret = match &endpoint.credentials {
            Some(credentials) => Some(Entries::of_secret(&*self.secrets, &credentials.secret).await?),
            None => None,
        };
        let channel = match open.take().filter(|open| open.secret == secret) {
            Some(unchanged) => unchanged.channel,
            None => Arc::new(Channel::new(endpoint, rule, secret.as_ref())?),
        };
        channel.confirm();
        *open = Some(OpenChannel { channel: channel.clone(), secret, read_at: Instant::now() });
        Ok(channel)
    }

    fn slot(&self, endpoint: &Endpoint) -> Arc<ChannelSlot> {
        let mut by_endpoint = self.by_endpoint.lock().unwrap_or_else(PoisonError::into_inner);
        by_endpoint.retain(|_, (used_at, _)| used_at.elapsed() < IDLE_TIME);
        let (used_at, slot) = by_endpoint.entry(endpoint.clone()).or_insert_with(|| (Instant::now(), Arc::default()));
        *used_at = Instant::now();
        slot.clone()
    }
}

/// Gives the first reply that is not a redirect.
async fn follow(
    channel: &Channel,
    rule: &EndpointRule,
    proof: Option<&AuthHeader>,
    mut request: Allowed,
    mut body: Bytes,
    dry_run: bool,
) -> Result<Response, HttpError> {
    for _ in 0..=MAX_REDIRECTS {
        let response = channel.send(&request, proof, body.clone()).await?;
        let location = response.headers().get(header::LOCATION).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let (Some(location), Some(method)) = (location, redirect_method(response.status(), &request.method)) else {
            return Ok(response);
        };
        if method != request.method {
            body.clear();
            request.headers.remove(header::CONTENT_TYPE);
        }
        request = rule.redirect(request, &location, &method, dry_run)?;
    }
    Err(HttpError::TooManyRedirects)
}

/// RFC 9110, 15.4. Browsers also turn a POST into a GET at 301 and 302, but a write that was never made would then
/// look like a success.
fn redirect_method(status: StatusCode, method: &Method) -> Option<Method> {
    match status.as_u16() {
        303 if method != Method::HEAD => Some(Method::GET),
        301..=303 | 307 | 308 => Some(method.clone()),
        _ => None,
    }
}

/// The reply's headers, less those that would let the plugin pass for the host.
fn visible(headers: &HeaderMap, proof: Option<&AuthHeader>) -> Vec<(String, String)> {
    const HIDDEN: [&str; 5] =
        ["authentication-info", "authorization", "proxy-authorization", "set-cookie", "set-cookie2"];
    headers
        .iter()
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
        .filter(|(name, value)| !HIDDEN.contains(&name.as_str()) && !proof.is_some_and(|p| p.is_echoed(name, value)))
        .collect()
}
