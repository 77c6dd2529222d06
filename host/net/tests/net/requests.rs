//! What goes out for a plugin, and what comes back.

use std::{env, sync::Arc};

use futures::stream;
use tokio::{process::Command, sync::Notify};
use tranche_api::plugin::Endpoint;
use tranche_core::{
    grants::{Denial, http::Refusal},
    outside::{HttpReply, HttpRequest},
};
use tranche_net::{Http, HttpError};

use crate::support::{
    Objects, assert_fails, endpoint, get,
    pki::Ca,
    request,
    server::{Server, endless, ok, reply},
};

fn http() -> Http {
    Http::new(Arc::new(Objects::default()))
}

#[track_caller]
fn refusal(result: Result<HttpReply, HttpError>) -> Refusal {
    let Err(HttpError::Denied(Denial::Http { refusal, .. })) = result else { panic!("not denied: {result:?}") };
    refusal
}

#[tokio::test]
async fn a_request_arrives_as_written_and_any_status_is_a_reply() {
    let server = Server::start(|_| reply(409, &[("x-id", "7")], "taken")).await;
    let endpoint = endpoint(&format!("{}/base", server.url));
    let request =
        HttpRequest { headers: vec![("X-A".into(), "b".into())], body: "hi".into(), ..request("POST", "/t?q=1") };
    let reply = tokio::spawn(async move { http().send(&endpoint, request, false, 5).await }).await.unwrap().unwrap();
    assert_eq!((reply.status, &reply.body[..]), (409, &b"taken"[..]));
    assert!(reply.headers.contains(&("x-id".into(), "7".into())));
    let seen = &server.seen()[0];
    assert_eq!([&seen.method, &seen.target, seen.header("x-a"), &seen.body], ["POST", "/base/t?q=1", "b", "hi"]);
}

#[tokio::test]
async fn what_is_denied_is_not_sent() {
    let server = Server::start(ok).await;
    let endpoint = endpoint(&format!("{}/base", server.url));
    assert!(matches!(refusal(get(&http(), &endpoint, "/../admin").await), Refusal::AmbiguousPath(_)));
    assert!(matches!(refusal(http().send(&endpoint, request("POST", "/"), true, 9).await), Refusal::DryRun(_)));
    assert!(server.seen().is_empty());
}

#[tokio::test]
async fn a_redirect_within_the_grant_keeps_the_method_and_body_unless_it_is_a_303() {
    let server = Server::start(|seen| match seen.target.as_str() {
        "/a" => reply(302, &[("location", "b")], ""),
        "/b" => reply(303, &[("location", "/c")], ""),
        _ => ok(seen),
    })
    .await;
    let post = HttpRequest { body: "x".into(), ..request("POST", "/a") };
    assert_eq!(http().send(&endpoint(&server.url), post, false, 9).await.unwrap().body, b"ok");
    let hops: Vec<_> =
        server.seen().iter().map(|seen| format!("{} {} {}", seen.method, seen.target, seen.body)).collect();
    assert_eq!(hops, ["POST /a x", "POST /b x", "GET /c "]);
}

#[tokio::test]
async fn a_redirect_off_the_list_or_in_a_circle_is_not_followed() {
    let other = Server::start(ok).await;
    let away = format!("{}/api/x", other.url);
    let server = Server::start(move |seen| match seen.target.as_str() {
        "/api/away" => reply(307, &[("location", &away)], ""),
        "/api/up" => reply(307, &[("location", "../admin")], ""),
        _ => reply(307, &[("location", "/api/circle")], ""),
    })
    .await;
    let endpoint = Endpoint { path_prefixes: vec!["/api".into()], ..endpoint(&server.url) };
    assert_eq!(refusal(get(&http(), &endpoint, "/api/away").await), Refusal::Redirect(other.url.clone()));
    assert_eq!(refusal(get(&http(), &endpoint, "/api/up").await), Refusal::Redirect(server.url.clone()));
    assert_eq!((server.seen().len(), other.seen().len()), (2, 0));
    assert!(matches!(get(&http(), &endpoint, "/api/circle").await, Err(HttpError::TooManyRedirects)));
    assert_eq!(server.seen().len(), 2 + 4);
}

#[tokio::test]
async fn a_name_that_resolves_to_loopback_needs_its_network() {
    let server = Server::start(ok).await;
    let (http, named) = (http(), endpoint(&format!("http://localhost:{}", server.port)));
    assert!(matches!(refusal(get(&http, &named, "/").await), Refusal::Address(address) if address.is_loopback()));
    assert!(server.seen().is_empty());
    let listed = Endpoint { networks: vec!["127.0.0.1/32".into()], ..named };
    assert_eq!(get(&http, &listed, "/").await.unwrap().body, b"ok");
}

#[tokio::test]
async fn a_reply_past_the_limit_is_refused_without_waiting_for_its_end() {
    let server = Server::start(|seen| match seen.target.as_str() {
        "/stream" => endless(stream::iter([vec![0; 1000], vec![0; 25]])),
        size => reply(200, &[], &"x".repeat(size[1..].parse().unwrap())),
    })
    .await;
    let (http, endpoint) = (http(), endpoint(&server.url));
    assert_eq!(get(&http, &endpoint, "/1024").await.unwrap().body.len(), 1024);
    assert!(matches!(get(&http, &endpoint, "/1025").await, Err(HttpError::TooBig(1024))));
    assert!(matches!(get(&http, &endpoint, "/stream").await, Err(HttpError::TooBig(1024))));
}

#[tokio::test]
async fn an_abandoned_request_does_not_hold_up_the_next() {
    let arrived = Arc::new(Notify::new());
    let notify = arrived.clone();
    let server = Server::start(move |seen| {
        notify.notify_one();
        if seen.target == "/hang" { endless(stream::empty()) } else { ok(seen) }
    })
    .await;
    let (http, endpoint) = (http(), endpoint(&server.url));
    tokio::select! {
        result = get(&http, &endpoint, "/hang") => panic!("{result:?}"),
        () = arrived.notified() => {}
    }
    assert_eq!(get(&http, &endpoint, "/").await.unwrap().body, b"ok");
}

#[tokio::test]
async fn a_server_is_trusted_by_the_ca_bundle_and_a_failure_is_no_denial() {
    let ca = Ca::new();
    let server = Server::with_tls(Some(ca.server(None)), ok).await;
    let trusting = |ca_bundle| Endpoint { ca_bundle, ..endpoint(&server.url) };
    for bundle in [String::new(), Ca::new().pem()] {
        let result = get(&http(), &trusting(bundle), "/").await;
        assert!(matches!(&result, Err(HttpError::Network(cause)) if cause.contains("certificate")), "{result:?}");
    }
    assert_fails(get(&http(), &trusting("ca.crt".into()), "/").await, "caBundle holds no certificates in PEM");
    let as_saved_on_windows = format!("\u{feff}{}{}", ca.pem(), Ca::new().pem()).replace('\n', "\r\n");
    assert_eq!(get(&http(), &trusting(as_saved_on_windows), "/").await.unwrap().body, b"ok");
}

/// Runs itself again as a child, since the variables belong to the whole process.
#[tokio::test]
async fn the_proxy_variables_are_followed() {
    if let Ok(port) = env::var("TRANCHE_TEST_PORT") {
        let named = endpoint(&format!("http://localhost:{port}"));
        assert_eq!(get(&http(), &named, "/proxied").await.unwrap().body, b"proxy");
        assert_eq!(get(&http(), &endpoint(&format!("http://127.0.0.1:{port}")), "/").await.unwrap().body, b"ok");
        let listed = Endpoint { networks: vec!["127.0.0.0/8".into()], ..named };
        return assert_eq!(refusal(get(&http(), &listed, "/").await), Refusal::Proxied);
    }
    let (proxy, server) = (Server::start(|_| reply(200, &[], "proxy")).await, Server::start(ok).await);
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "requests::the_proxy_variables_are_followed"]);
    child.env("HTTP_PROXY", &proxy.url).env("NO_PROXY", "127.0.0.1").env("TRANCHE_TEST_PORT", server.port.to_string());
    let output = child.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert_eq!(proxy.seen()[0].target, format!("http://localhost:{}/proxied", server.port));
    assert_eq!((proxy.seen().len(), server.seen().len()), (1, 1));
}
