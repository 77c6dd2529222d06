//! Rust: cargo builds a core module that carries its WIT.

use std::{io, path::Path};

use serde::Deserialize;
use wit_component::ComponentEncoder;

use super::{BuildError, cannot_wrap, read, tool::Tool};

const TARGET: &str = "wasm32-unknown-unknown";
const INSTALL: &str = "install rustup from https://rustup.rs, then run `rustup target add wasm32-unknown-unknown`";
const RUSTC: Tool = Tool { program: "rustc", remedy: INSTALL };
const CARGO: Tool = Tool { program: "cargo", remedy: INSTALL };

/// One of cargo's messages, of those that tell what it built.
#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<String>,
}

pub fn build(folder: &Path) -> Result<Vec<u8>, BuildError> {
    let libraries = RUSTC.output(folder, |rustc| rustc.args(["--print", "target-libdir", "--target", TARGET]))?;
    if !Path::new(&libraries).is_dir() {
        let remedy = "run `rustup target add wasm32-unknown-unknown`";
        return Err(BuildError::Missing { what: "Rust's WebAssembly target", remedy });
    }
    // The target folder may be anywhere, so cargo is asked where the module went. It comes after its dependencies.
    let arguments = ["build", "--release", "--target", TARGET, "--message-format=json-render-diagnostics"];
    let messages = CARGO.output(folder, |cargo| cargo.args(arguments).stderr(io::stderr()))?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let module = artifacts.flat_map(|artifact| artifact.filenames).rfind(|name| name.ends_with(".wasm"));
    let module = read(Path::new(&module.ok_or(BuildError::NoModule)?))?;
    ComponentEncoder::default().validate(true).module(&module).and_then(ComponentEncoder::encode).map_err(cannot_wrap)
}
