//! `push` and `pull`, against a real registry on loopback.

#[path = "../../../../net/tests/net/support/pki.rs"]
#[allow(dead_code, clippy::unwrap_used, reason = "shared with the tests of tranche-net")]
mod pki;
#[path = "../../../../net/tests/net/support/registry.rs"]
#[allow(dead_code, clippy::unwrap_used, reason = "shared with the tests of tranche-net")]
mod server;

use pki::Ca;
use server::{PASSWORD, Registry};

use super::*;

#[test]
fn what_is_pushed_is_pulled_by_the_source_that_push_prints() {
    let (registry, here) = (Registry::start(), folder(&[("got.wasm", "earlier")]));
    let (bytes, got) = (fs::read(MISBEHAVE).unwrap(), || fs::read(here.path().join("got.wasm")).unwrap());
    let pull = |reference: &str| plugin(here.path(), &format!("pull {reference} got.wasm --plain-http"));
    assert_has(pull(&registry.reference()).refusal(), "was not found");
    assert_eq!(got(), b"earlier");

    let pushed = plugin(here.path(), &format!("push {} MISBEHAVE --plain-http", registry.reference()));
    let source = &serde_saphyr::from_str::<Value>(pushed.ended(0)).unwrap()["source"];
    let (reference, digest) = (source["oci"]["reference"].as_str().unwrap(), tranche_net::sha256(&bytes));
    assert_eq!(*source, json!({ "oci": { "reference": reference, "plainHttp": true }, "digest": digest }));
    for asked in [reference, &registry.reference()] {
        assert_eq!(pull(asked).ended(0), format!("Pulled {reference} into got.wasm, {digest}\n"));
        assert!(got() == bytes);
    }

    let stored = |digest: &str| serde_json::from_slice::<Value>(&fs::read(registry.file(digest)).unwrap()).unwrap();
    let listed = &stored(stored(reference)["config"]["digest"].as_str().unwrap())["component"];
    assert_has(&listed["exports"].to_string(), "tranche:plugin/gate@");
    assert_has(&listed["imports"].to_string(), "tranche:plugin/context@");

    fs::write(here.path().join("key.pub"), public_key()).unwrap();
    assert_has(pull(&format!("{reference} --key key.pub")).refusal(), "has no cosign signature");
}

fn public_key() -> String {
    rcgen::KeyPair::generate().expect("a key").public_key_pem()
}

#[test]
fn a_private_registry_takes_its_ca_and_dockers_credentials() {
    let ca = Ca::new();
    let registry = Registry::private(&ca);
    let login = |password| json!({ "auths": { &registry.host: { "username": "user", "password": password } } });
    let (right, wrong) = (login(PASSWORD).to_string(), login("guess").to_string());
    let here = folder(&[("ca.pem", ca.pem()), ("config.json", right), ("wrong.json", wrong)]);
    let push = |flags| plugin(here.path(), &format!("push {} MISBEHAVE {flags}", registry.reference()));

    assert_has(push("").refusal(), "certificate");
    assert_has(push("--ca-file ca.pem --authfile wrong.json").refusal(), "refused the credentials");
    assert_has(push("--ca-file ca.pem --authfile none.json").refusal(), "none.json: No such file");
    push("--ca-file ca.pem").ended(0);
    plugin(here.path(), &format!("pull {} got.wasm --ca-file ca.pem", registry.reference())).ended(0);
}

#[test]
fn what_is_no_plugin_is_not_pushed() {
    let (registry, here) = (Registry::start(), folder(&[("text.wasm", "hello")]));
    let run = plugin(here.path(), &format!("push {} text.wasm --plain-http", registry.reference()));
    assert_has(run.refusal(), "not WebAssembly");
    assert!(!registry.tag("v1").exists());
}
