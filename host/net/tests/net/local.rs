//! Files and ConfigMaps as sources, and the cache.

use std::{
    fs::{self, File},
    path::Path,
    time::SystemTime,
};

use tempfile::{NamedTempFile, TempDir};
use tranche_api::plugin::{ConfigMapSource, Source};
use tranche_net::{MAX_COMPONENT_BYTES, Sources, sha256};

use crate::support::{Host, assert_fails};

fn file(path: impl AsRef<Path>) -> Source {
    Source { file: Some(path.as_ref().display().to_string()), ..Source::default() }
}

fn config_map(key: Option<&str>) -> Source {
    let entry = ConfigMapSource { namespace: "ns".into(), name: "c".into(), key: key.map(Into::into) };
    Source { config_map: Some(entry), ..Source::default() }
}

#[tokio::test]
async fn a_file_is_held_to_its_digest_and_the_size_limit() {
    let (host, path) = (Host::new(), NamedTempFile::new().unwrap());
    fs::write(&path, "one").unwrap();
    let pinned = |bytes: &[u8]| Source { digest: Some(sha256(bytes).into()), ..file(&path) };
    assert_eq!(host.fetch(&pinned(b"one"), None).await.unwrap().bytes, b"one");
    assert_fails(host.fetch(&pinned(b"two"), None).await, &format!("is {}, not {}", sha256(b"one"), sha256(b"two")));
    path.as_file().set_len(MAX_COMPONENT_BYTES as u64 + 1).unwrap();
    assert_fails(host.fetch(&file(&path), None).await, "larger than the limit of 32 MiB");
    assert_fails(host.fetch(&file(host.cache.path()), None).await, "not a regular file");
    assert_fails(host.fetch(&file(host.cache.path().join("none")), None).await, "No such file");
}

#[tokio::test]
async fn a_config_map_needs_a_key_only_if_it_has_several() {
    let host = Host::new();
    assert_fails(host.fetch(&config_map(None), None).await, "ConfigMap ns/c does not exist");
    host.objects.set("c", &[]);
    assert_fails(host.fetch(&config_map(None), None).await, "ConfigMap ns/c has no binaryData");
    host.objects.set("c", &[("a", "one")]);
    assert_eq!(host.fetch(&config_map(None), None).await.unwrap().bytes, b"one");
    assert_fails(host.fetch(&config_map(Some("b")), None).await, "has no key \"b\"");
    host.objects.set("c", &[("a", "one"), ("b", "two")]);
    assert_fails(host.fetch(&config_map(None), None).await, r#"has the keys ["a", "b"]"#);
    assert_eq!(host.fetch(&config_map(Some("b")), None).await.unwrap().bytes, b"two");
}

#[tokio::test]
async fn a_source_is_exactly_one_thing_and_a_pin_is_a_digest() {
    let host = Host::new();
    assert_fails(host.fetch(&Source::default(), None).await, "exactly one of");
    assert_fails(host.fetch(&Source { file: Some("a".into()), ..config_map(None) }, None).await, "exactly one of");
    assert_fails(host.fetch(&config_map(None), Some("../x")).await, "is not sha256:");
}

#[tokio::test]
async fn a_pin_outlives_a_new_version_but_not_a_damaged_cache() {
    let (host, pin) = (Host::new(), sha256(b"one"));
    host.objects.set("c", &[("a", "one")]);
    assert_eq!(host.fetch(&config_map(None), Some(&pin)).await.unwrap().bytes, b"one");
    host.objects.set("c", &[("a", "two")]);
    let newer = Source { digest: Some(sha256(b"two").into()), ..config_map(None) };
    assert_eq!(host.fetch(&newer, Some(&pin)).await.unwrap().bytes, b"one");
    fs::write(&host.cached_files()[0], "evil").unwrap();
    assert_fails(host.fetch(&newer, Some(&pin)).await, &format!("the pinned component {pin} is not to be had"));
}

#[tokio::test]
async fn a_full_cache_drops_what_was_used_least_lately_and_no_file_of_others() {
    let host = Host::new();
    fs::write(host.cache.path().join("notes"), "someone else's").unwrap();
    let sources = Sources::new(host.objects.clone(), host.cache.path()).with_cache_bytes(7);
    let load = async |bytes| {
        host.objects.set("c", &[("a", bytes)]);
        sources.fetch(&config_map(None), None).await.unwrap();
    };
    load("one").await;
    load("two").await;
    for path in host.cached_files() {
        File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    sources.fetch(&config_map(None), Some(&sha256(b"one"))).await.unwrap();
    load("six").await;
    let mut kept: Vec<_> = host.cached_files().iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    kept.sort();
    assert_eq!(kept, ["one", "six", "someone else's"]);
}

#[tokio::test]
async fn an_unwritable_folder_costs_only_the_cache() {
    let (host, folder) = (Host::new(), TempDir::new().unwrap());
    fs::write(folder.path().join("file"), "").unwrap();
    host.objects.set("c", &[("a", "one")]);
    let sources = Sources::new(host.objects.clone(), folder.path().join("file/cache"));
    assert_eq!(sources.fetch(&config_map(None), None).await.unwrap().bytes, b"one");
}
