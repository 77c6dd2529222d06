//! Credentials that a plugin uses without seeing them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::future::try_join_all;
use tranche_api::plugin::{Credentials, CredentialsType, Endpoint};
use tranche_net::{Http, HttpError};

use crate::support::{
    Objects, assert_fails, endpoint, get,
    pki::Ca,
    server::{Server, ok, reply},
};

fn setup(server: &Server, type_: CredentialsType, entries: &[(&str, &str)]) -> (Http, Endpoint, Arc<Objects>) {
    let objects = Arc::new(Objects::default());
    let secret = objects.set("s", entries);
    let credentials = Credentials { type_, secret, header: String::new(), token_url: String::new(), scopes: vec![] };
    let http = Http::new(objects.clone()).with_secret_life(Duration::MAX);
    (http, Endpoint { credentials: Some(credentials), ..endpoint(&server.url) }, objects)
}

fn oauth(server: &Server, issuer: &Server) -> (Http, Endpoint) {
    let (http, mut endpoint, _) =
        setup(server, CredentialsType::OAuth2, &[("clientID", "id"), ("clientSecret", "a+b")]);
    let credentials = endpoint.credentials.as_mut().unwrap();
    credentials.token_url = issuer.url.clone();
    credentials.scopes = vec!["read".into(), "write".into()];
    (http, endpoint)
}

/// Gives out token-0, token-1 and so on.
async fn issuer(expires_in: &'static str) -> Server {
    let count = AtomicUsize::new(0);
    Server::start(move |_| {
        let count = count.fetch_add(1, Ordering::Relaxed);
        reply(200, &[], &format!(r#"{{"access_token": "token-{count}", "expires_in": {expires_in}}}"#))
    })
    .await
}

/// Answers with the status that the path names.
async fn status_server() -> Server {
    Server::start(|seen| reply(seen.target[1..].parse().unwrap(), &[], "")).await
}

#[tokio::test]
async fn a_header_is_sent_and_no_echo_or_cookie_comes_back() {
    let echoes = [("set-cookie", "session=1"), ("x-key", "masked"), ("x-debug", "got hunter2"), ("x-id", "7")];
    let server = Server::start(move |_| reply(200, &echoes, "")).await;
    let (http, mut endpoint, _) = setup(&server, CredentialsType::Header, &[("value", "Token hunter2\r\n")]);
    endpoint.credentials.as_mut().unwrap().header = "X-Key".into();
    let mut names: Vec<_> =
        get(&http, &endpoint, "/").await.unwrap().headers.into_iter().map(|(name, _)| name).collect();
    names.sort();
    assert_eq!(names, ["content-length", "date", "x-id"]);
    assert_eq!(server.headers("x-key"), ["Token hunter2"]);
}

#[tokio::test]
async fn basic_credentials_are_encoded() {
    let server = Server::start(ok).await;
    let (http, endpoint, _) = setup(&server, CredentialsType::Basic, &[("username", "u\n"), ("password", "p:q\n")]);
    get(&http, &endpoint, "/").await.unwrap();
    assert_eq!(server.headers("authorization"), ["Basic dTpwOnE="]);
}

#[tokio::test]
async fn a_secret_is_read_again_after_a_401_and_after_its_life() {
    let server = status_server().await;
    let (http, endpoint, objects) = setup(&server, CredentialsType::Header, &[("value", "one")]);
    get(&http, &endpoint, "/200").await.unwrap();
    objects.set("s", &[("value", "two")]);
    get(&http, &endpoint, "/401").await.unwrap();
    get(&http, &endpoint, "/200").await.unwrap();
    objects.set("s", &[("value", "three")]);
    let http = http.with_secret_life(Duration::ZERO);
    get(&http, &endpoint, "/200").await.unwrap();
    objects.delete("s");
    assert_fails(get(&http, &endpoint, "/200").await, "Secret ns/s does not exist");
    assert_eq!(server.headers("authorization"), ["one", "one", "two", "three"]);
}

#[tokio::test]
async fn an_unusable_secret_is_named_and_not_shown() {
    let server = Server::start(ok).await;
    for (key, fault) in [("token", "has no key \"value\""), ("value", "has a value that a header cannot hold")] {
        let (http, endpoint, _) = setup(&server, CredentialsType::Header, &[(key, "hunter2\nmore")]);
        let error = get(&http, &endpoint, "/").await.unwrap_err();
        assert_eq!(error.to_string(), format!("the endpoint's credentials are unusable: Secret ns/s {fault}"));
    }
    assert!(server.seen().is_empty());
}

#[tokio::test]
async fn one_token_serves_a_burst_until_it_is_refused() {
    let (server, issuer) = (status_server().await, issuer("3600").await);
    let (http, endpoint) = oauth(&server, &issuer);
    try_join_all([(); 3].map(|()| get(&http, &endpoint, "/200"))).await.unwrap();
    get(&http, &endpoint, "/401").await.unwrap();
    get(&http, &endpoint, "/200").await.unwrap();
    assert_eq!(server.headers("authorization"), [0, 0, 0, 0, 1].map(|n| format!("Bearer token-{n}")));
    assert_eq!(issuer.seen()[0].body, "grant_type=client_credentials&scope=read+write");
    // id:a%2Bb
    assert_eq!(issuer.seen()[0].header("authorization"), "Basic aWQ6YSUyQmI=");
}

#[tokio::test]
async fn an_expired_token_is_replaced() {
    let (server, issuer) = (status_server().await, issuer("\"0\"").await);
    let (http, endpoint) = oauth(&server, &issuer);
    get(&http, &endpoint, "/200").await.unwrap();
    get(&http, &endpoint, "/200").await.unwrap();
    assert_eq!(server.headers("authorization"), ["Bearer token-0", "Bearer token-1"]);
}

#[tokio::test]
async fn a_token_server_that_refuses_is_tried_both_ways_and_not_quoted() {
    let issuer = Server::start(|_| reply(401, &[], r#"{"error": "invalid_client", "error_description": "a+b"}"#)).await;
    let (http, endpoint) = oauth(&status_server().await, &issuer);
    assert_eq!(
        get(&http, &endpoint, "/200").await.unwrap_err().to_string(),
        "cannot get an OAuth2 token: the server answered 401 Unauthorized (invalid_client)"
    );
    assert!(issuer.seen()[1].body.ends_with("&client_id=id&client_secret=a%2Bb"));
}

#[tokio::test]
async fn a_client_certificate_opens_a_server_that_demands_one() {
    let (ca, clients) = (Ca::new(), Ca::new());
    let server = Server::with_tls(Some(ca.server(Some(&clients))), ok).await;
    let with = async |(certificate, key): (String, String)| {
        let entries = [("tls.crt", certificate.as_str()), ("tls.key", &key)];
        let (http, endpoint, _) = setup(&server, CredentialsType::ClientCertificate, &entries);
        get(&http, &Endpoint { ca_bundle: ca.pem(), ..endpoint }, "/").await
    };
    assert_eq!(with(clients.issue()).await.unwrap().body, b"ok");
    assert!(matches!(with(ca.issue()).await, Err(HttpError::Network(_))));
    assert_fails(with((clients.issue().0, clients.issue().1)).await, "holds no matching certificate and key");
}
