//! Go: wit-bindgen writes the bindings, and Go builds a module for WASI preview 1, which needs an adapter.

use std::path::Path;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use super::{BuildError, cannot_wrap, read, tool::Tool};

/// The world in the template's `wit/plugin.wit`.
const WORLD: &str = "plugin";
const GO: Tool = Tool { program: "go", remedy: "install Go 1.25 or later from https://go.dev/dl" };
/// The version of its runtime package in the template's `go.mod` goes with this one.
const BINDGEN: Tool = Tool {
    program: "wit-bindgen",
    remedy: "run `cargo install wit-bindgen-cli@0.61.1 --no-default-features --features go`",
};

pub fn build(folder: &Path, output: &Path) -> Result<Vec<u8>, BuildError> {
    let module = GO.output(folder, |go| go.args(["list", "-m"]))?;
    let packages = [format!("--pkg-name={module}/bindings"), format!("--export-pkg-name={module}")];
    BINDGEN
        .output(folder, |bindgen| bindgen.args(["go", "wit", "--world", WORLD, "--out-dir=bindings"]).args(packages))?;
    // The bindings reach into Go's runtime, and `-mod=mod` writes the `go.sum` that a new plugin lacks.
    let flags = ["-mod=mod", "-trimpath", "-buildmode=c-shared", "-ldflags=-checklinkname=0 -s -w"];
    let platform = [("GOOS", "wasip1"), ("GOARCH", "wasm")];
    GO.run(folder, |go| go.arg("build").args(flags).arg("-o").arg(output).envs(platform))?;
    wrap(read(output)?, &folder.join("wit")).map_err(cannot_wrap)
}

fn wrap(mut module: Vec<u8>, wit: &Path) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut resolve = Resolve::default();
    let (package, _) = resolve.push_dir(wit)?;
    let world = resolve.select_world(&[package], Some(WORLD))?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false)?;
    Ok(ComponentEncoder::default().validate(true).module(&module)?.adapter(ADAPTER_NAME, ADAPTER)?.encode()?)
}
