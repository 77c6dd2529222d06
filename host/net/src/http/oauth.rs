//! Tokens from the OAuth2 client credentials grant (RFC 6749, 4.4).

use std::time::{Duration, Instant};

use http::{StatusCode, header};
use reqwest::{Client, RequestBuilder, Response};
use serde_json::Value;
use tokio::sync::Mutex;
use tranche_api::plugin::Credentials;
use url::form_urlencoded::byte_serialize;

use super::channel::AuthHeader;
use crate::{
    client,
    secrets::{Entries, SecretError},
};

const MAX_REPLY_BYTES: usize = 64 << 10;
/// For a token whose server does not say.
const USUAL_LIFE: Duration = Duration::from_secs(300);
/// The codes of RFC 6749, 5.2. Nothing else of a refusal is shown, since it may quote the credentials.
const ERRORS: [&str; 6] = [
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
];

pub struct Tokens {
    client: Client,
    url: String,
    scope: String,
    id: String,
    secret: String,
    /// Locked while a token is fetched, so that a burst of requests fetches one.
    current: Mutex<Option<Token>>,
}

struct Token {
    proof: AuthHeader,
    asked_at: Instant,
    life: Duration,
}

impl Tokens {
    pub fn new(client: Client, credentials: &Credentials, secret: &Entries) -> Result<Tokens, SecretError> {
        Ok(Tokens {
            client,
            url: credentials.token_url.clone(),
            scope: credentials.scopes.join(" "),
            id: secret.line("clientID")?.into(),
            secret: secret.line("clientSecret")?.into(),
            current: Mutex::default(),
        })
    }

    pub async fn get(&self) -> Result<AuthHeader, String> {
        let mut current = self.current.lock().await;
        // The last tenth of its life is left for the request to arrive.
        let token = match current.take().filter(|token| token.asked_at.elapsed() < token.life / 10 * 9) {
            Some(token) => token,
            None => self.fetch().await?,
        };
        Ok(current.insert(token).proof.clone())
    }

    /// Drops a token that was refused, unless a newer one has taken its place.
    pub async fn forget(&self, refused: &AuthHeader) {
        self.current.lock().await.take_if(|token| token.proof == *refused);
    }

    async fn fetch(&self) -> Result<Token, String> {
        let asked_at = Instant::now();
        let response = self.ask().await.map_err(client::describe)?;
        let status = response.status();
        let body = client::read_body(response, MAX_REPLY_BYTES).await.map_err(client::describe)?;
        let reply: Value = body.and_then(|body| serde_json::from_slice(&body).ok()).unwrap_or_default();
        if !status.is_success() {
            let code = ERRORS.iter().find(|&&code| reply["error"] == code).map(|code| format!(" ({code})"));
            return Err(format!("the server answered {status}{}", code.unwrap_or_default()));
        }
        let token = reply["access_token"].as_str().filter(|token| !token.is_empty());
        let proof = token.and_then(|token| AuthHeader::new(header::AUTHORIZATION, &format!("Bearer {token}")));
        // Some servers send the number as a string.
        let seconds = reply["expires_in"].as_u64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
        let life = seconds.map_or(USUAL_LIFE, Duration::from_secs);
        Ok(Token { proof: proof.ok_or("the server's reply has no usable access_token")?, asked_at, life })
    }

    /// RFC 6749, 2.3.1, has two places for the credentials. A server often takes only the one that it was told of.
    async fn ask(&self) -> reqwest::Result<Response> {
        let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let response = self.post(&[]).basic_auth(encode(&self.id), Some(encode(&self.secret))).send().await?;
        if !matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED) {
            return Ok(response);
        }
        self.post(&[("client_id", &self.id), ("client_secret", &self.secret)]).send().await
    }

    fn post(&self, more: &[(&str, &str)]) -> RequestBuilder {
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend((!self.scope.is_empty()).then_some(("scope", self.scope.as_str())));
        form.extend(more);
        self.client.post(&self.url).header(header::ACCEPT, "application/json").form(&form)
    }
}
