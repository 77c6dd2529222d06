//! The plugin in `docs/writing-plugins.md`, built outside the repository.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::json;
use tranche_core::hook::{Answer, Question, Selection};
use wit_component::ComponentEncoder;

use crate::support::*;

/// The first block of that language in the page.
fn example(language: &str) -> String {
    let page = fs::read_to_string(format!("{REPOSITORY}/docs/writing-plugins.md")).unwrap();
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.into()
}

/// Builds the crate in `folder`, and returns its core module.
fn build(folder: &Path) -> Vec<u8> {
    // Kept between runs, since the SDK's dependencies take a minute to build.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside-plugin");
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::var_os("TRANCHE_WASM_BIN").map(PathBuf::from).into_iter().chain(env::split_paths(&path));
    let output = Command::new("cargo")
        .args(["build", "--release", "--target", "wasm32-unknown-unknown"])
        .current_dir(folder)
        .env("PATH", env::join_paths(folders).unwrap())
        .env("CARGO_TARGET_DIR", &target)
        .output()
        .expect("cargo must be on PATH, or in the folder TRANCHE_WASM_BIN");
    assert!(
        output.status.success(),
        "{}\nThe plugin did not build. This test needs a Rust with the wasm32-unknown-unknown target: run `rustup \
         target add wasm32-unknown-unknown`, or set TRANCHE_WASM_BIN to the bin folder of one.",
        String::from_utf8_lossy(&output.stderr)
    );
    fs::read(target.join("wasm32-unknown-unknown/release/skip_zone.wasm")).unwrap()
}

#[tokio::test]
async fn a_plugin_built_outside_the_repository_loads_from_a_file_and_runs() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    fs::create_dir(at("src")).unwrap();
    fs::write(at("Cargo.toml"), example("toml").replace("../tranche", REPOSITORY)).unwrap();
    fs::write(at("src/lib.rs"), example("rust")).unwrap();
    fs::copy(format!("{REPOSITORY}/plugins/Cargo.lock"), at("Cargo.lock")).unwrap();
    let bytes = ComponentEncoder::default().module(&build(folder.path())).unwrap().encode().unwrap();
    fs::write(at("skip-zone.wasm"), bytes).unwrap();

    let component = loaded(file(at("skip-zone.wasm"))).await;
    assert_eq!((component.name.as_str(), component.version.as_str()), ("skip-zone", "1.0.0"));
    let mut call = call(&component, Question::Select(names("c a b")), json!({}));
    call.settings.insert("zone".into(), "west".into());
    let expected = Selection { clusters: names("c b"), dropped: vec![("a".into(), "zone west is frozen".into())] };
    assert_eq!(run(call).await.answer, Ok(Answer::Select(Ok(expected))));
}
