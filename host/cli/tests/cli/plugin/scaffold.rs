//! `new`, and what `build` says before it compiles anything.

use tempfile::TempDir;

use super::*;

#[test]
fn a_new_plugin_has_its_name_and_its_own_copy_of_the_contract() {
    for (language, manifest, wit) in
        [("rust", "Cargo.toml", "sdk/wit"), ("go", "go.mod", "wit"), ("javascript", "package.json", "wit")]
    {
        let parent = TempDir::new().unwrap();
        plugin(parent.path(), &format!("new site-hold --lang {language}")).ended(0);
        let made = parent.path().join("site-hold");
        for file in [manifest, "plugin.yaml", "README.md", "example/rollout.yaml"] {
            assert_has(&fs::read_to_string(made.join(file)).unwrap(), "site-hold");
        }
        assert_has(&fs::read_to_string(made.join(".gitignore")).unwrap(), "/plugin.wasm");
        for file in ["hooks.wit", "deps/inspect/inspect.wit"] {
            let copy = made.join(wit).join(file);
            assert!(!copy.is_symlink());
            assert_eq!(fs::read(copy).unwrap(), fs::read(format!("{ROOT}/wit/{file}")).unwrap());
        }
    }
}

#[test]
fn a_bad_name_makes_nothing() {
    let parent = TempDir::new().unwrap();
    for name in ["Hold", "a_b", "a.b", "9a", "a-", "../a", "a/b", "", &"a".repeat(64)] {
        assert_has(finish(tranche_plugin(parent.path()).args(["new", name])).refusal(), "is not a legal name");
    }
    assert_has(plugin(parent.path(), "new cluster-selector").refusal(), "is Tranche's own");
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
}

#[test]
fn only_an_empty_folder_is_written_into() {
    let parent = folder(&[("used/plugin.yaml", "mine"), ("file", "mine")]);
    for name in ["used", "file"] {
        assert_has(plugin(parent.path(), &format!("new {name}")).refusal(), "is not an empty folder");
    }
    assert_eq!(fs::read_dir(parent.path().join("used")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(parent.path().join("used/plugin.yaml")).unwrap(), "mine");

    fs::create_dir(parent.path().join("empty")).unwrap();
    plugin(parent.path(), "new empty").ended(0);
}

/// Builds a folder that has an earlier build, with only these shell scripts on the `PATH`.
fn build_with(manifest: &str, tools: &[(&str, &str)]) -> Run {
    let source = folder(&[(manifest, ""), ("plugin.wasm", "earlier")]);
    let bin = TempDir::new().expect("a temporary folder");
    for (name, script) in tools {
        // A file that this process had open for writing could be busy in a child that another test is starting.
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
        finish(Command::new("sh").args(["-c", write, name, script]).current_dir(&bin)).ended(0);
    }
    let run = finish(tranche_plugin(source.path()).arg("build").env("PATH", bin.path()));
    assert_eq!(fs::read_to_string(source.path().join("plugin.wasm")).expect("the earlier build"), "earlier");
    run
}

#[test]
fn a_missing_tool_is_named_with_the_way_to_install_it() {
    assert_has(build_with("Cargo.toml", &[]).refusal(), "rustc is missing: install rustup");
    let no_target = build_with("Cargo.toml", &[("rustc", "echo /no/such/folder")]);
    assert_has(no_target.refusal(), "target is missing: run `rustup target add wasm32-unknown-unknown`");
    assert_has(build_with("go.mod", &[]).refusal(), "go is missing: install Go");
    assert_has(build_with("go.mod", &[("go", "echo m")]).refusal(), "wit-bindgen is missing: run `cargo install");
    assert_has(build_with("package.json", &[]).refusal(), "run `npm install`");
    assert_has(build_with("README.md", &[]).refusal(), "none of Cargo.toml, go.mod, package.json");
}

#[test]
fn source_that_does_not_compile_is_no_bad_input() {
    let run = build_with("Cargo.toml", &[("rustc", "echo /"), ("cargo", "echo mismatched types >&2; exit 101")]);
    assert_eq!(run.ended(1), "");
    assert_eq!(run.stderr, "mismatched types\nerror: cargo failed (exit status: 101)\n");
}
