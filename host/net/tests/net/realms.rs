//! Where a registry may send the host for a token. The rule on addresses has its tests beside it.

use serde_json::json;
use tranche_net::{Access, pull};

use crate::{
    registries::{WASM, docker_config, manifest},
    support::{
        assert_fails,
        pki::Ca,
        registry::plain,
        server::{Reply, Seen, Server, reply},
    },
};

/// Gives a token for `user:p`, and another to anyone else.
fn token_service(seen: &Seen) -> Reply {
    let token = if seen.header("authorization") == "Basic dXNlcjpw" { "user" } else { "anyone" };
    reply(200, &[], &json!({ "token": token }).to_string())
}

/// A registry whose repository `public` takes any token.
fn registry(realm: String) -> impl Fn(&Seen) -> Reply {
    move |seen| match (seen.header("authorization"), seen.target.starts_with("/v2/public/")) {
        ("Bearer user", _) | ("Bearer anyone", true) if seen.target.contains("/blobs/") => reply(200, &[], "one"),
        ("Bearer user", _) | ("Bearer anyone", true) => reply(200, &[], &manifest(WASM, 3)),
        _ => reply(401, &[("www-authenticate", &format!(r#"Bearer realm="{realm}""#))], ""),
    }
}

#[tokio::test]
async fn an_https_registry_may_name_only_an_https_token_service() {
    let ca = Ca::new();
    let (clear, secure) =
        (Server::start(token_service).await, Server::with_tls(Some(ca.server(None)), token_service).await);
    let pull_with = async |tokens: &Server| {
        let server =
            Server::with_tls(Some(ca.server(None)), registry(format!("{}/token?key=hidden", tokens.url))).await;
        let host = format!("127.0.0.1:{}", server.port);
        let access = Access { docker_config: Some(docker_config(&host, "p")), ca_bundle: ca.pem(), plain_http: false };
        pull(&format!("{host}/private:v1"), &access, &[]).await
    };
    assert_fails(pull_with(&clear).await, "/token\" was not asked: it is plain HTTP, while the registry is HTTPS");
    assert!(clear.seen().is_empty());
    assert_eq!(pull_with(&secure).await.unwrap().bytes, b"one");
}

#[tokio::test]
async fn another_host_gets_credentials_only_if_the_same_ones_are_listed_for_it() {
    let tokens = Server::start(token_service).await;
    let other = format!("localhost:{}", tokens.port);
    let host = format!("127.0.0.1:{}", Server::start(registry(format!("http://{other}/token"))).await.port);
    let pull_with = async |repository: &str, others_password: &str| {
        let login = |password| json!({ "username": "user", "password": password });
        let config = json!({ "auths": { &host: login("p"), &other: login(others_password) } });
        pull(&format!("{host}/{repository}:v1"), &Access { docker_config: Some(config.to_string()), ..plain() }, &[])
            .await
    };
    assert_eq!(pull_with("public", "its own").await.unwrap().bytes, b"one");
    assert_fails(pull_with("private", "its own").await, &format!("list the same ones for {other} too"));
    assert_eq!(tokens.headers("authorization"), ["", ""]);
    assert_eq!(pull_with("private", "p").await.unwrap().bytes, b"one");
}

#[tokio::test]
async fn a_token_service_may_redirect_only_within_itself() {
    let elsewhere = Server::start(token_service).await;
    let away = elsewhere.url.clone();
    let tokens = Server::start(move |seen| match seen.target.split('?').next().unwrap() {
        "/away" => reply(307, &[("location", &away)], ""),
        "/moved" => reply(307, &[("location", "/token")], ""),
        _ => token_service(seen),
    })
    .await;
    let pull_by = async |path: &str| {
        let server = Server::start(registry(format!("{}{path}", tokens.url))).await;
        pull(&format!("127.0.0.1:{}/public:v1", server.port), &plain(), &[]).await
    };
    assert_eq!(pull_by("/moved").await.unwrap().bytes, b"one");
    assert_fails(pull_by("/away").await, "a token service that redirects to another host");
    assert!(elsewhere.seen().is_empty());
}
