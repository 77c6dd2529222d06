//! What is loaded, and why the rest is not.

use std::fs;

use serde_json::json;
use tranche_api::plugin::PluginSpec;
use tranche_core::hook::{Component, Failure, Question};
use tranche_sandbox::Sandbox;

use crate::support::*;

async fn load(bytes: impl AsRef<[u8]>) -> Result<Component, String> {
    let temporary = tempfile::NamedTempFile::new().unwrap();
    fs::write(&temporary, bytes).unwrap();
    SANDBOX.load(&file(&temporary)).await.map_err(|error| error.to_string())
}

async fn assert_refused(bytes: impl AsRef<[u8]>, cause: &str) {
    let error = load(bytes).await.unwrap_err();
    assert!(error.contains(cause), "{error}");
}

async fn refusal(spec: PluginSpec) -> String {
    SANDBOX.load(&spec).await.unwrap_err().to_string()
}

fn wat(text: &str) -> Vec<u8> {
    wat::parse_str(text).unwrap()
}

/// A component that exports only its metadata.
struct Tiny {
    version: &'static str,
    point: &'static str,
    grants: &'static str,
    batch_size: u8,
    /// Further fields of its core module.
    core: &'static str,
}

const TINY: Tiny = Tiny { version: "0.1.0", point: "", grants: "{}", batch_size: 1, core: "" };

impl Tiny {
    fn bytes(&self) -> Vec<u8> {
        let Tiny { version, point, grants, batch_size, core } = self;
        let points = usize::from(!point.is_empty());
        // The description as it lies in memory, and then its one point: each string and list is a place and a length.
        let words =
            [100, 4, 100, 4, 0, 0, 0, 200, grants.len(), 48, points, usize::from(*batch_size), 150, point.len()];
        let record: String = words.iter().map(|word| format!("\\{word:02x}\\00\\00\\00")).collect();
        wat(&format!(
            r#"(component
              (core module $m
                (memory (export "memory") 1)
                (data (i32.const 0) "{record}") (data (i32.const 100) "tiny")
                (data (i32.const 150) {point:?}) (data (i32.const 200) {grants:?})
                (func (export "describe") (result i32) i32.const 0)
                {core})
              (core instance $i (instantiate $m))
              (type $description (record
                (field "name" string) (field "version" string) (field "settings-schema" (option string))
                (field "grants" string) (field "points" (list string)) (field "batch-size" u32)))
              (func $describe (result $description)
                (canon lift (core func $i "describe") (memory (core memory $i "memory"))))
              (instance $metadata (export "description" (type $description)) (export "describe" (func $describe)))
              (export "tranche:plugin/metadata@{version}" (instance $metadata)))"#
        ))
    }
}

#[tokio::test]
async fn a_source_names_exactly_one_thing_that_exists() {
    assert_eq!(refusal(PluginSpec::default()).await, "spec.source is empty: set either builtin or file");
    let mut both = file(MISBEHAVE);
    both.source.builtin = Some("progress".into());
    assert_eq!(refusal(both).await, "spec.source has both builtin and file: keep one");
    assert_eq!(
        refusal(builtin("progres")).await,
        "there is no built-in plugin \"progres\": use one of cluster-metadata, cluster-selector, progress"
    );
}

#[tokio::test]
async fn a_file_that_is_missing_a_folder_or_too_big_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plugin.wasm");
    assert!(refusal(file(&path)).await.starts_with(&format!("cannot read {path:?}: No such file")));
    assert!(refusal(file(&folder)).await.ends_with("it is not a regular file"));
    fs::File::create(&path).unwrap().set_len(1 << 30).unwrap();
    assert_eq!(refusal(file(&path)).await, format!("{path:?} is larger than the limit of 32 MiB for a component"));
}

#[tokio::test]
async fn what_is_no_plugin_is_told_apart() {
    assert_refused("", "is not WebAssembly").await;
    assert_refused("kind: Plugin\n", "is not WebAssembly").await;
    assert_refused(wat("(module)"), "is a core WebAssembly module").await;
    assert_refused(&fs::read(MISBEHAVE).unwrap()[..5000], "cannot be compiled").await;
    assert_refused(wat("(component)"), "does not export tranche:plugin/metadata").await;
}

#[tokio::test]
async fn only_the_same_series_of_the_wit_loads() {
    assert_eq!(load(Tiny { version: "0.1.7", ..TINY }.bytes()).await.unwrap().name, "tiny");
    let cause = "uses tranche:plugin/metadata@0.2.0, but this host has version 0.1.x";
    assert_refused(Tiny { version: "0.2.0", ..TINY }.bytes(), cause).await;
}

#[tokio::test]
async fn an_import_that_is_not_offered_is_named() {
    for name in ["wasi:http/outgoing-handler@0.2.0", "tranche:plugin/context@0.1.9"] {
        let component = wat(&format!(r#"(component (import "{name}" (instance (export "teleport" (func)))))"#));
        let error = load(component).await.unwrap_err();
        assert!(error.contains("does not offer") && error.contains(name) && error.contains("teleport"), "{error}");
    }
}

#[tokio::test]
async fn metadata_that_the_host_cannot_honour_is_refused() {
    let cases = [
        (Tiny { point: "lunch", ..TINY }, "names the point \"lunch\", which this host does not know"),
        (Tiny { point: "cluster-start", ..TINY }, "names the point \"cluster-start\", but does not export its hook"),
        (Tiny { grants: r#"{"root":true}"#, ..TINY }, "asks for the grant \"root\", which this host does not know"),
        (Tiny { grants: r#"{"labels":1}"#, ..TINY }, "the grants are not in the shape of spec.grants"),
        (Tiny { batch_size: 0, ..TINY }, "the batch size is 0"),
        (Tiny { core: "(func $f unreachable) (start $f)", ..TINY }, "asked for its metadata, crashed"),
    ];
    for (tiny, cause) in cases {
        assert_refused(tiny.bytes(), cause).await;
    }
}

#[tokio::test]
async fn memories_and_tables_share_one_limit() {
    assert!(load(Tiny { core: "(memory 3000)", ..TINY }.bytes()).await.is_ok());
    for core in ["(memory 3000) (memory 3000)", "(memory 3000) (table 10000000 funcref)"] {
        assert_refused(Tiny { core, ..TINY }.bytes(), "was stopped at its memory limit of 256 MiB").await;
    }
}

#[tokio::test]
async fn a_component_serves_from_its_load_to_its_unload() {
    let sandbox = Sandbox::new().unwrap();
    let copy = file(concat!(env!("CARGO_MANIFEST_DIR"), "/components/progress.wasm"));
    // Spawning shows that the futures are Send.
    let load = |spec| {
        let sandbox = sandbox.clone();
        tokio::spawn(async move { sandbox.load(&spec).await.unwrap() })
    };
    let (first, second) = tokio::try_join!(load(builtin("progress")), load(copy)).unwrap();
    assert_eq!(first, second);

    let report = || {
        let (sandbox, call) = (sandbox.clone(), call(&first, Question::Report, json!({})));
        tokio::spawn(async move { sandbox.call(call).await.answer.err() })
    };
    assert_eq!(report().await.unwrap(), None);
    sandbox.unload(&first.digest);
    assert_eq!(report().await.unwrap(), Some(Failure::NotLoaded));
}
