//! What is loaded, and why the rest is not.

use std::fs;

use serde_json::json;
use tranche_api::plugin::PluginSpec;
use tranche_core::hook::{Answer, Component, Failure, Point, Problem, Question};
use tranche_core::outside::MAX_COMPONENT_BYTES;
use tranche_sandbox::Sandbox;

use crate::support::*;

async fn load(bytes: impl AsRef<[u8]>) -> Result<Component, String> {
    SANDBOX.describe(bytes.as_ref().into()).await.map_err(|error| error.to_string())
}

async fn assert_refused(bytes: impl AsRef<[u8]>, cause: &str) {
    let error = load(bytes).await.unwrap_err();
    assert!(error.contains(cause), "{error}");
}

async fn refusal(spec: PluginSpec) -> String {
    SANDBOX.load(&spec, None, &*world()).await.unwrap_err().to_string()
}

fn wat(text: &str) -> Vec<u8> {
    wat::parse_str(text).unwrap()
}

/// A component that exports only its metadata.
struct Tiny {
    version: &'static str,
    point: &'static str,
    grants: &'static str,
    /// Empty for none.
    schema: &'static str,
    batch_size: u8,
    /// Further fields of its core module.
    core: &'static str,
}

const TINY: Tiny = Tiny { version: "0.1.0", point: "", grants: "{}", schema: "", batch_size: 1, core: "" };

impl Tiny {
    fn bytes(&self) -> Vec<u8> {
        let Tiny { version, point, grants, schema, batch_size, core } = self;
        let [points, schemas] = [point, schema].map(|text| usize::from(!text.is_empty()));
        // The description as it lies in memory, and then its one point: each string and list is a place and a length.
        let words = [
            100,
            4,
            100,
            4,
            schemas,
            250,
            schema.len(),
            200,
            grants.len(),
            48,
            points,
            usize::from(*batch_size),
            150,
            point.len(),
        ];
        let record: String = words.iter().map(|word| format!("\\{word:02x}\\00\\00\\00")).collect();
        wat(&format!(
            r#"(component
              (core module $m
                (memory (export "memory") 1)
                (data (i32.const 0) "{record}") (data (i32.const 100) "tiny")
                (data (i32.const 150) {point:?}) (data (i32.const 200) {grants:?})
                (data (i32.const 250) {schema:?})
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
async fn a_straight_run_of_slow_imports_is_stopped_at_the_time_limit() {
    // Hundreds of gigabytes to copy, with no loop and no call within the guest at which to notice the time.
    let calls = "(call $panicked (i32.const 0) (i32.const 4000000))".repeat(75_000);
    let component = wat(&format!(
        r#"(component
          (import "tranche:plugin/log@0.1.0" (instance $log (export "panicked" (func (param "message" string)))))
          (core module $heap (memory (export "memory") 64))
          (core instance $heap (instantiate $heap))
          (core func $panicked (canon lower (func $log "panicked") (memory (core memory $heap "memory"))))
          (core module $m
            (import "log" "panicked" (func $panicked (param i32 i32)))
            (func (export "describe") (result i32) {calls} unreachable))
          (core instance $i (instantiate $m (with "log" (instance (export "panicked" (func $panicked))))))
          (type $description (record
            (field "name" string) (field "version" string) (field "settings-schema" (option string))
            (field "grants" string) (field "points" (list string)) (field "batch-size" u32)))
          (func $describe (result $description)
            (canon lift (core func $i "describe") (memory (core memory $heap "memory"))))
          (instance $metadata (export "description" (type $description)) (export "describe" (func $describe)))
          (export "tranche:plugin/metadata@0.1.0" (instance $metadata)))"#
    ));
    let refusal = SANDBOX.describe(component).await.unwrap_err().to_string();
    assert!(refusal.ends_with("was stopped at its time limit of 5000 ms"), "{refusal}");
}

#[tokio::test]
async fn a_source_names_exactly_one_thing_that_exists() {
    assert_eq!(
        refusal(PluginSpec::default()).await,
        "spec.source is empty: set one of builtin, file, configMap and oci"
    );
    let mut both = file(MISBEHAVE);
    both.source.builtin = Some("progress".into());
    assert_eq!(refusal(both).await, "spec.source has builtin and file: keep one");
    assert_eq!(
        refusal(builtin("progres")).await,
        "there is no built-in plugin \"progres\": use one of approval, cluster-metadata, cluster-selector, \
         maintenance-window, metric-gate, progress, regression-guard, rule, site-ready, site-teardown, \
         topology-spread, upgrade-health, webhook"
    );
}

#[tokio::test]
async fn what_is_fetched_keeps_its_origin_or_its_cause() {
    assert_eq!(loaded(file(MISBEHAVE)).await.resolved, "artifact");
    assert!(refusal(file(format!("{MISBEHAVE}.missing"))).await.starts_with("No such file"));
    assert_refused(vec![0; MAX_COMPONENT_BYTES + 1], "is larger than the limit of 32 MiB").await;
}

#[tokio::test]
async fn a_digest_holds_for_every_source() {
    for mut spec in [builtin("progress"), file(MISBEHAVE)] {
        let digest = loaded(spec.clone()).await.digest;
        spec.source.digest = Some(digest.clone());
        assert_eq!(loaded(spec.clone()).await.digest, digest);
        spec.source.digest = Some("sha256:00".into());
        assert_eq!(refusal(spec).await, format!("the component has the digest {digest}, not sha256:00"));
    }
}

#[tokio::test]
async fn a_pin_is_fetched_and_verified_whatever_the_spec_has_become() {
    let (digest, world) = (loaded(file(MISBEHAVE)).await.digest, world());
    let mut spec = file(MISBEHAVE);
    spec.source.digest = Some("sha256:00".into());
    spec.settings.insert("at".into(), 7.into());
    spec.grants.http.push(Default::default());
    assert_eq!(SANDBOX.load(&spec, Some(&digest), &*world).await.unwrap().digest, digest);
    assert_eq!(world.asked(), [format!("fetch Some({digest:?})")]);
    let error = SANDBOX.load(&spec, Some("sha256:11"), &*world).await.unwrap_err();
    assert!(error.to_string().ends_with("not sha256:11"), "{error}");
}

#[tokio::test]
async fn a_builtin_takes_no_pin() {
    let world = world();
    assert_eq!(SANDBOX.load(&builtin("progress"), Some("sha256:00"), &*world).await.unwrap().name, "progress");
    assert!(world.asked().is_empty());
}

#[tokio::test]
async fn a_malformed_endpoint_is_refused() {
    let mut spec = builtin("progress");
    spec.grants =
        serde_json::from_value(json!({ "http": [{ "name": "tickets", "url": "ftp://tickets.test" }] })).unwrap();
    let expected = "spec.grants.http has a fault in endpoint tickets: its url must begin with https:// or http://";
    assert_eq!(refusal(spec).await, expected);
}

#[tokio::test]
async fn settings_off_the_schema_are_refused_unless_a_rollout_can_supply_them() {
    let path = tempfile::NamedTempFile::new().unwrap();
    fs::write(&path, Tiny { schema: r#"{"required":["zone"]}"#, ..TINY }.bytes()).unwrap();
    let cause = "spec.settings do not fit the component's schema: settings: \"zone\" is a required property";
    assert_eq!(refusal(file(&path)).await, cause);
    assert_eq!(loaded(PluginSpec { overridable: vec!["zone".into()], ..file(&path) }).await.name, "tiny");
}

#[tokio::test]
async fn a_component_with_a_schema_is_validated_though_it_has_no_such_hook() {
    let component = load(Tiny { schema: r#"{"required":["zone"]}"#, ..TINY }.bytes()).await.unwrap();
    assert_eq!(component.points, [Point::Validate]);
    let mut call = call(&component, Question::Validate, json!({}));
    assert!(matches!(run(call.clone()).await.answer, Ok(Answer::Validate(problems)) if problems.len() == 1));
    call.settings.insert("zone".into(), "west".into());
    assert_eq!(run(call).await.answer, Ok(Answer::Validate(vec![])));
}

#[tokio::test]
async fn a_setting_off_the_schema_is_a_problem_even_if_the_hook_fails_on_it() {
    let only = |field: &str, message: &str| {
        Ok(Answer::Validate(vec![Problem { field: field.into(), message: message.into() }]))
    };
    let mut call = misbehaving(Question::Validate, "refuse", "its own").await;
    assert_eq!(run(call.clone()).await.answer, only("spec", "its own"));
    call.settings.insert("text".into(), 7.into());
    let message = "the settings of plugin misbehave do not fit its schema: settings.text: 7 is not of type \"string\"";
    assert_eq!(run(call).await.answer, only("spec.plugins", message));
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
    let later = wat(r#"(component (instance $i) (export "tranche:inspect/inspect@0.0.2" (instance $i)))"#);
    assert_refused(later, "this host has version 0.0.1 of tranche:inspect").await;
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
        (Tiny { point: "cluster-gate", ..TINY }, "names the point \"cluster-gate\", but does not export its hook"),
        (Tiny { schema: "{", ..TINY }, "settings schema cannot be used: it is not JSON"),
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
        tokio::spawn(async move { sandbox.load(&spec, None, &*world()).await.unwrap() })
    };
    let (first, second) = tokio::try_join!(load(builtin("progress")), load(copy)).unwrap();
    assert_eq!(first.digest, second.digest);

    let report = || {
        let (sandbox, call) = (sandbox.clone(), call(&first, Question::Report, json!({})));
        tokio::spawn(async move { sandbox.call(call, world()).await.answer.err() })
    };
    assert_eq!(report().await.unwrap(), None);
    sandbox.unload(&first.digest);
    assert_eq!(report().await.unwrap(), Some(Failure::NotLoaded));
}
