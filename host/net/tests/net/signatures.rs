//! Signatures that cosign made, by key and with no transparency log.

use std::{env, fs};

use tempfile::TempDir;
use tokio::process::Command;
use tranche_api::plugin::Source;
use tranche_net::{pull, sha256};

use crate::support::{
    Host, assert_fails,
    registry::{Registry, edit, plain},
    server::{Server, reply},
};

pub const BUNDLE: &str = "--new-bundle-format=true";
const CLASSIC: &str = "--new-bundle-format=false";
const WRONG: &str = "was made for it by one of the public keys";

/// A folder with a key pair.
pub struct Signer(TempDir);

impl Signer {
    pub async fn new() -> Signer {
        let signer = Signer(TempDir::new().unwrap());
        signer.cosign(&["generate-key-pair"]).await;
        signer
    }

    pub fn key(&self) -> String {
        fs::read_to_string(self.0.path().join("cosign.pub")).unwrap()
    }

    pub async fn sign(&self, artifact: &str, format: &str) {
        self.offline(&["sign", format, artifact]).await;
    }

    async fn offline(&self, arguments: &[&str]) {
        let flags = ["--yes", "--key=cosign.key", "--use-signing-config=false", "--tlog-upload=false"];
        self.cosign(&[arguments, &flags].concat()).await;
    }

    /// Go sends all but loopback through the proxy, so cosign reaches nothing else, and is seen if it tries.
    async fn cosign(&self, arguments: &[&str]) {
        let proxy = Server::start(|_| reply(403, &[], "")).await;
        let mut command = Command::new("cosign");
        command.args(arguments).current_dir(&self.0).env_clear().env("PATH", env::var_os("PATH").unwrap());
        command.env("HOME", self.0.path()).env("COSIGN_PASSWORD", "");
        command.env("HTTP_PROXY", &proxy.url).env("HTTPS_PROXY", &proxy.url);
        let output = command.output().await.expect("these tests need cosign 3, as conda-forge has it, on PATH");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert!(proxy.seen().is_empty(), "cosign tried to leave loopback: {:?}", proxy.seen());
    }
}

fn signed_by(registry: &Registry, signers: &[&Signer]) -> Source {
    let keys = signers.iter().map(|signer| signer.key()).collect();
    edit(&registry.source(), |oci| (oci.public_keys, oci.unverified) = (keys, false))
}

/// The tag under which a format's signatures are kept.
pub fn tag(artifact: &str, format: &str) -> String {
    format!("sha256-{}{}", artifact.rsplit(':').next().unwrap(), if format == CLASSIC { ".sig" } else { "" })
}

#[tokio::test]
async fn either_format_passes_only_by_a_listed_key_and_for_its_own_manifest() {
    let (ours, theirs) = (Signer::new().await, Signer::new().await);
    for format in [BUNDLE, CLASSIC] {
        let (registry, host) = (Registry::start(), Host::new());
        let source = signed_by(&registry, &[&ours]);
        let one = registry.push("one").await;
        assert_fails(host.fetch(&source, None).await, "has no cosign signature");
        theirs.sign(&one, format).await;
        assert_fails(host.fetch(&source, None).await, WRONG);
        assert_eq!(host.fetch(&signed_by(&registry, &[&ours, &theirs]), None).await.unwrap().resolved, one);
        ours.sign(&one, format).await;
        assert_eq!(host.fetch(&source, None).await.unwrap().bytes, b"one");

        let two = registry.push("two").await;
        fs::rename(registry.tag(&tag(&one, format)), registry.tag(&tag(&two, format))).unwrap();
        assert_fails(host.fetch(&source, None).await, WRONG);
    }
}

#[tokio::test]
async fn an_attestation_is_no_signature() {
    let (registry, signer) = (Registry::start(), Signer::new().await);
    let artifact = registry.push("one").await;
    fs::write(signer.0.path().join("scan.json"), r#"{"verdict": "malware"}"#).unwrap();
    signer.offline(&["attest", BUNDLE, "--predicate=scan.json", "--type=https://example.com/scan", &artifact]).await;
    assert_fails(pull(&registry.reference(), &plain(), &[signer.key()]).await, WRONG);
}

#[tokio::test]
async fn a_bundle_is_found_through_the_referrers_api() {
    let (registry, signer) = (Registry::start(), Signer::new().await);
    let artifact = registry.push("one").await;
    signer.sign(&artifact, BUNDLE).await;
    let index = fs::read_to_string(registry.tag(&tag(&artifact, BUNDLE)).join("current/link")).unwrap();
    let index = fs::read_to_string(registry.file(&index)).unwrap();
    fs::remove_dir_all(registry.tag(&tag(&artifact, BUNDLE))).unwrap();
    // Debian's registry lacks that API, so a server in front of it adds it.
    let (behind, path) = (registry.host.clone(), format!("/referrers/{}", artifact.split_once('@').unwrap().1));
    let front = Server::start(move |seen| match seen.target.ends_with(&path) {
        true => reply(200, &[], &index),
        false => reply(307, &[("location", &format!("http://{behind}{}", seen.target))], ""),
    })
    .await;
    let reference = format!("127.0.0.1:{}/team/plugin:v1", front.port);
    assert_eq!(pull(&reference, &plain(), &[signer.key()]).await.unwrap().bytes, b"one");
}

#[tokio::test]
async fn the_cache_serves_only_what_the_keys_of_today_accept() {
    let (registry, ours, theirs) = (Registry::start(), Signer::new().await, Signer::new().await);
    let (checked, unchecked, pin) = (Host::new(), Host::new(), sha256(b"one"));
    let (signed, rekeyed) = (signed_by(&registry, &[&ours]), signed_by(&registry, &[&theirs]));
    ours.sign(&registry.push("one").await, BUNDLE).await;
    checked.fetch(&signed, None).await.unwrap();
    // Another Plugin, which demands no signature, must not cost the first its receipt.
    checked.fetch(&registry.source(), None).await.unwrap();
    unchecked.fetch(&registry.source(), None).await.unwrap();
    drop(registry);
    let pin = Some(pin.as_str());
    assert_eq!(checked.fetch(&signed, pin).await.unwrap().bytes, b"one");
    assert_fails(checked.fetch(&rekeyed, pin).await, "the registry is unavailable");
    assert_fails(unchecked.fetch(&signed, pin).await, "the registry is unavailable");
}

#[tokio::test]
async fn a_pin_that_has_lost_its_tag_and_the_cache_is_found_by_its_signature() {
    let (registry, signer) = (Registry::start(), Signer::new().await);
    let one = registry.push("one").await;
    signer.sign(&one, BUNDLE).await;
    registry.push("unsigned").await;
    registry.push("two").await;
    let source = signed_by(&registry, &[&signer]);
    assert_eq!(Host::new().fetch(&source, Some(&sha256(b"one"))).await.unwrap().resolved, one);
    assert_fails(
        Host::new().fetch(&source, Some(&sha256(b"unsigned"))).await,
        "a signed artifact that holds it was not",
    );
    assert_fails(Host::new().fetch(&source, Some(&sha256(b"two"))).await, "has no cosign signature");
}
