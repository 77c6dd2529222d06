//! Tags and referrers in pages. Debian's registry gives neither so, and a server in front of it adds that.

use std::fs;

use serde_json::{Value, json};
use tranche_api::plugin::Source;
use tranche_net::{pull, sha256};

use crate::{
    signatures::{BUNDLE, Signer, tag},
    support::{
        Host, assert_fails,
        registry::{Registry, edit, plain},
        server::{Reply, Server, ok, reply},
    },
};

/// A registry with the signed component `one`, whose tag has moved on.
struct Signed {
    registry: Registry,
    signer: Signer,
    artifact: String,
}

impl Signed {
    async fn new() -> Signed {
        let (registry, signer) = (Registry::start(), Signer::new().await);
        let artifact = registry.push("one").await;
        signer.sign(&artifact, BUNDLE).await;
        registry.push("two").await;
        Signed { registry, signer, artifact }
    }

    /// A server that answers the requests whose path holds `list` itself, given their query, and a source for it.
    async fn front(
        &self,
        list: &'static str,
        page: impl Fn(&str) -> Reply + Send + Sync + 'static,
    ) -> (Server, Source) {
        let behind = self.registry.host.clone();
        let server = Server::start(move |seen| match seen.target.contains(list) {
            true => page(seen.target.split_once('?').unwrap_or_default().1),
            false => reply(307, &[("location", &format!("http://{behind}{}", seen.target))], ""),
        })
        .await;
        let reference = format!("127.0.0.1:{}/team/plugin:v1", server.port);
        let source = edit(&self.registry.source(), |oci| {
            (oci.reference, oci.public_keys) = (reference, vec![self.signer.key()])
        });
        (server, source)
    }
}

fn page(body: Value, next: Option<&str>) -> Reply {
    let link = next.map(|next| format!(r#"<{next}>; rel="next""#));
    reply(200, &Vec::from_iter(link.as_deref().map(|link| ("link", link))), &body.to_string())
}

fn lists_asked(server: &Server) -> Vec<String> {
    server.seen().iter().filter_map(|seen| Some(seen.target.split_once("/tags/list?")?.1.to_owned())).collect()
}

#[tokio::test]
async fn a_pin_is_found_on_a_later_page_of_tags_by_a_link_or_after_a_full_page() {
    let (signed, pin) = (Signed::new().await, sha256(b"one"));
    for (first, link, second) in [(1, Some("/v2/team/plugin/tags/list?next=x"), "next=x"), (100, None, "n=100&last=v1")]
    {
        let signature = tag(&signed.artifact, BUNDLE);
        let (server, source) = (signed.front("/tags/list", move |query| match query {
            "n=100" => page(json!({ "tags": vec!["v1"; first] }), link),
            _ => page(json!({ "tags": [signature] }), None),
        }))
        .await;
        assert_eq!(Host::new().fetch(&source, Some(&pin)).await.unwrap().bytes, b"one");
        assert_eq!(lists_asked(&server), ["n=100", second]);
    }
}

#[tokio::test]
async fn a_list_ends_at_its_bounds_and_at_another_host() {
    let (signed, pin, elsewhere) = (Signed::new().await, sha256(b"one"), Server::start(ok).await);
    for (tags, next, pages, fault) in [
        (1, Some("?again".to_owned()), 50, "it has more than 50 pages"),
        (400, Some("?again".to_owned()), 3, "it has more than 1000 entries"),
        (1, Some(format!("{}/v2/team/plugin/tags/list", elsewhere.url)), 1, "not on the registry's own host"),
        // A registry that ignores `n` and `last`, and happens to have a full page.
        (100, None, 2, "a signed artifact that holds it was not found"),
    ] {
        let (server, source) =
            signed.front("/tags/list", move |_| page(json!({ "tags": vec!["v1"; tags] }), next.as_deref())).await;
        assert_fails(Host::new().fetch(&source, Some(&pin)).await, fault);
        assert_eq!(lists_asked(&server).len(), pages, "{fault}");
    }
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_signature_is_found_on_a_later_page_of_referrers_and_among_many_others() {
    let (signed, elsewhere) = (Signed::new().await, Server::start(ok).await);
    let listed = fs::read_to_string(signed.registry.tag(&tag(&signed.artifact, BUNDLE)).join("current/link")).unwrap();
    let mut index: Value = fs::read_to_string(signed.registry.file(&listed)).unwrap().parse().unwrap();
    index["manifests"][0]["annotations"] =
        json!({ "dev.sigstore.bundle.predicateType": "https://sigstore.dev/cosign/sign/v1" });
    let others =
        |count: u8| json!({ "manifests": Vec::from_iter((0..count).map(|n| json!({ "digest": sha256(&[n]) }))) });
    let pull_by = async |second: String| {
        let index = index.clone();
        let (server, _) = (signed.front("/referrers/", move |query| match query {
            "" => page(others(1), Some(&second)),
            "page=2" => page(index.clone(), Some("?page=3")),
            _ => page(others(40), None),
        }))
        .await;
        let reference = signed.artifact.replace(&signed.registry.host, &format!("127.0.0.1:{}", server.port));
        pull(&reference, &plain(), &[signed.signer.key()]).await
    };
    assert_eq!(pull_by("?page=2".into()).await.unwrap().bytes, b"one");
    assert_fails(pull_by("?page=3".into()).await, "only 32 of its entries are tried");
    assert_fails(pull_by(format!("{}/?page=2", elsewhere.url)).await, "not on the registry's own host");
    assert!(elsewhere.seen().is_empty());
}
