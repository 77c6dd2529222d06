//! Pushing to and pulling from registries.

use std::fs;

use futures::stream;
use serde_json::{Value, json};
use tranche_api::plugin::{OciSource, Source};
use tranche_core::outside::Fetched;
use tranche_net::{Access, MAX_COMPONENT_BYTES, pull, push, sha256};

use crate::support::{
    Host, assert_fails,
    pki::Ca,
    registry::{PASSWORD, Registry, component, edit, oci, plain},
    server::{Server, endless, reply},
};

pub fn docker_config(host: &str, password: &str) -> String {
    json!({ "auths": { host: { "username": "user", "password": password } } }).to_string()
}

pub fn manifest(config_type: &str, size: usize) -> String {
    let config = json!({ "mediaType": config_type, "digest": sha256(b"{}"), "size": 2 });
    let layer = json!({ "mediaType": "application/wasm", "digest": sha256(b"one"), "size": size });
    json!({ "schemaVersion": 2, "config": config, "layers": [layer] }).to_string()
}

pub const WASM: &str = "application/vnd.wasm.config.v0+json";

#[tokio::test]
async fn what_is_pushed_has_the_wasm_layout_and_pulls_by_tag_and_by_digest() {
    let registry = Registry::start();
    let resolved = registry.push("one").await;
    let expected = Fetched { bytes: "one".into(), resolved: resolved.clone() };
    assert_eq!(pull(&registry.reference(), &plain(), &[]).await.unwrap(), expected);
    assert_eq!(registry.push("one").await, resolved);
    registry.push("two").await;
    assert_eq!(pull(&resolved, &plain(), &[]).await.unwrap(), expected);

    let stored = |digest: &str| serde_json::from_slice::<Value>(&fs::read(registry.file(digest)).unwrap()).unwrap();
    let manifest = stored(&resolved);
    assert_eq!(manifest["config"]["mediaType"], WASM);
    assert_eq!(manifest["layers"], json!([{ "mediaType": "application/wasm", "digest": sha256(b"one"), "size": 3 }]));
    let config = stored(manifest["config"]["digest"].as_str().unwrap());
    assert_eq!(
        [&config["architecture"], &config["os"], &config["layerDigests"][0]],
        ["wasm", "wasip2", &sha256(b"one")]
    );
    assert_eq!(config["component"], json!({ "imports": ["a:b/in"], "exports": ["a:b/out"] }));
}

#[tokio::test]
async fn a_tag_alone_is_refused_with_its_remedies_and_a_digest_or_a_pin_will_do() {
    let registry = Registry::start();
    let (resolved, digest) = (registry.push("one").await, sha256(b"one"));
    let tag = edit(&registry.source(), |oci| oci.unverified = false);
    for remedy in
        ["@sha256:<hex> in the reference or as source.digest", "source.oci.publicKeys", "source.oci.unverified"]
    {
        assert_fails(Host::new().fetch(&tag, None).await, remedy);
    }
    for (source, pin) in [
        (edit(&tag, |oci| oci.reference = resolved), None),
        (Source { digest: Some(digest.as_str().into()), ..tag.clone() }, None),
        (tag, Some(digest.as_str())),
    ] {
        assert_eq!(Host::new().fetch(&source, pin).await.unwrap().bytes, b"one");
    }
}

#[tokio::test]
async fn a_private_registry_needs_its_ca_and_the_pull_secret() {
    let (ca, host) = (Ca::new(), Host::new());
    let registry = Registry::private(&ca);
    let config = docker_config(&registry.host, PASSWORD);
    let access = Access { docker_config: Some(config.clone()), ca_bundle: ca.pem(), plain_http: false };
    push(&registry.reference(), &access, &component("one")).await.unwrap();

    let source = edit(&registry.source(), |oci| oci.plain_http = false);
    assert_fails(host.fetch(&source, None).await, "certificate");
    let source = edit(&source, |oci| oci.ca_bundle = ca.pem());
    assert_fails(host.fetch(&source, None).await, "the registry demands credentials");
    let secret = host.objects.set("pull", &[(".dockerconfigjson", &docker_config(&registry.host, "wrong"))]);
    let source = edit(&source, |oci| oci.pull_secret = Some(secret));
    assert_fails(host.fetch(&source, None).await, "the registry refused the credentials");
    host.objects.set("pull", &[(".dockerconfigjson", &config)]);
    assert_eq!(host.fetch(&source, None).await.unwrap().bytes, b"one");
}

#[tokio::test]
async fn a_token_is_fetched_for_a_bearer_challenge_and_kept_from_the_blob_store() {
    let store = Server::start(|_| reply(200, &[], "one")).await;
    let tokens = Server::start(|_| reply(200, &[], r#"{"token": "t"}"#)).await;
    let (challenge, blob) = (format!(r#"Bearer realm="{}/token",service="reg""#, tokens.url), store.url.clone());
    let registry = Server::start(move |seen| match seen.header("authorization") {
        "Bearer t" if seen.target.contains("/blobs/") => reply(307, &[("location", &blob)], ""),
        "Bearer t" => reply(200, &[], &manifest(WASM, 3)),
        _ => reply(401, &[("www-authenticate", &challenge)], ""),
    })
    .await;
    let host = format!("127.0.0.1:{}", registry.port);
    let access = Access { docker_config: Some(docker_config(&host, "p")), ..plain() };
    assert_eq!(pull(&format!("{host}/a/b:v1"), &access, &[]).await.unwrap().bytes, b"one");
    assert_eq!(tokens.seen()[0].target, "/token?scope=repository%3Aa%2Fb%3Apull&service=reg");
    assert_eq!(tokens.headers("authorization"), ["Basic dXNlcjpw"]);
    assert_eq!(store.headers("authorization"), [""]);
}

#[tokio::test]
async fn mirrors_come_first_and_each_failure_is_named() {
    let (origin, mirror) = (Registry::start(), Registry::start());
    origin.push("origin's").await;
    let mirrored = mirror.push("mirror's").await;
    let mirrors = ["empty", "plugin"].map(|name| format!("{}/team/{name}", mirror.host));
    let source = edit(&origin.source(), |oci| oci.mirrors = mirrors.to_vec());
    let fetched = Host::new().fetch(&source, None).await.unwrap();
    assert_eq!(fetched, Fetched { bytes: "mirror's".into(), resolved: mirrored.replace(&mirror.host, &origin.host) });

    let pinned = Source { digest: Some(sha256(b"origin's").into()), ..source };
    assert_eq!(Host::new().fetch(&pinned, None).await.unwrap().bytes, b"origin's");
    drop(origin);
    let error = Host::new().fetch(&pinned, None).await.unwrap_err().to_string();
    for part in ["empty: manifests/v1 was not found; ", "plugin: the digest of the component is ", "is unavailable"] {
        assert!(error.contains(part), "{error}");
    }
}

#[tokio::test]
async fn while_the_registry_is_down_a_tag_is_an_error_and_a_cached_pin_loads() {
    let (registry, host) = (Registry::start(), Host::new());
    let source = registry.source();
    registry.push("one").await;
    host.fetch(&source, None).await.unwrap();
    let expected = Fetched { bytes: "two".into(), resolved: registry.push("two").await };
    assert_eq!(host.fetch(&source, None).await.unwrap(), expected);
    fs::remove_dir_all(registry.tag("v1")).unwrap();
    assert_fails(host.fetch(&source, None).await, "was not found");

    drop(registry);
    assert_fails(host.fetch(&source, None).await, "the registry is unavailable");
    assert_eq!(host.fetch(&source, Some(&sha256(b"one"))).await.unwrap().bytes, b"one");
    assert_eq!(host.fetch(&Source::default(), Some(&sha256(b"two"))).await.unwrap().bytes, b"two");
    assert_fails(Host::new().fetch(&source, Some(&sha256(b"one"))).await, "the registry is unavailable");
}

#[tokio::test]
async fn a_pin_is_pulled_by_digest_after_the_tag_has_moved() {
    let registry = Registry::start();
    registry.push("one").await;
    registry.push("two").await;
    assert_eq!(Host::new().fetch(&registry.source(), Some(&sha256(b"one"))).await.unwrap().bytes, b"one");
    assert_fails(Host::new().fetch(&registry.source(), Some(&sha256(b"six"))).await, "is not to be had");
}

#[tokio::test]
async fn a_layer_or_manifest_that_was_changed_in_the_registry_is_refused() {
    let registry = Registry::start();
    let (one, two) = (registry.push("one").await, registry.push("two").await);
    fs::write(registry.file(&sha256(b"one")), "bad").unwrap();
    assert_fails(pull(&one, &plain(), &[]).await, &format!("the digest of the download is {}", sha256(b"bad")));
    fs::copy(registry.file(&two), registry.file(&one)).unwrap();
    assert_fails(pull(&one, &plain(), &[]).await, "the digest of the manifest is");
}

#[tokio::test]
async fn what_is_too_big_or_not_wasm_is_refused_before_any_layer_is_asked_for() {
    let server = Server::start(|seen| match seen.target.rsplit('/').next().unwrap() {
        "big" => reply(200, &[], &manifest(WASM, MAX_COMPONENT_BYTES + 1)),
        "image" => reply(200, &[], &manifest("application/vnd.oci.image.config.v1+json", 3)),
        "index" => reply(200, &[], r#"{"schemaVersion": 2, "manifests": []}"#),
        _ => endless(stream::iter([vec![b' '; 4 << 20], vec![b' ']])),
    })
    .await;
    for (tag, fault) in [
        ("big", "the component is larger than the limit of 32 MiB"),
        ("image", "not a Wasm artifact: its config has the media type application/vnd.oci.image.config.v1+json"),
        ("index", "not a Wasm artifact: it is an index"),
        ("endless", "manifests/endless is larger than the limit of 4 MiB"),
    ] {
        assert_fails(pull(&format!("127.0.0.1:{}/a:{tag}", server.port), &plain(), &[]).await, fault);
    }
    assert_eq!(server.seen().len(), 4);
}

#[tokio::test]
async fn a_source_that_is_wrong_as_written_asks_nobody() {
    let server = Server::start(|_| reply(404, &[], "")).await;
    let reference = format!("127.0.0.1:{}/a:v1", server.port);
    let source =
        oci(OciSource { reference: reference.clone(), plain_http: true, unverified: true, ..OciSource::default() });
    for (source, fault) in [
        (edit(&source, |oci| oci.reference.insert_str(0, "oci://")), "is not registry/repository"),
        (edit(&source, |oci| oci.unverified = false), "nothing verifies"),
        (edit(&source, |oci| oci.mirrors = vec![reference]), "with no tag"),
        (edit(&source, |oci| oci.public_keys = vec!["cosign.pub".into()]), "publicKeys[0] is not a public key"),
        (edit(&source, |oci| oci.ca_bundle = "ca.crt".into()), "caBundle holds no certificates"),
    ] {
        assert_fails(Host::new().fetch(&source, None).await, fault);
    }
    assert!(server.seen().is_empty());
}
