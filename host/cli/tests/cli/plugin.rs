//! `tranche plugin`. Only the tutorial's test builds a plugin: the others call components that are committed.

mod golden;
mod registry;
mod replay;
mod run;
mod scaffold;
mod tutorial;

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

use crate::{ROOT, Run, folder};

const MISBEHAVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sandbox/tests/fixtures/misbehave.wasm");

fn tranche_plugin(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
    command.arg("plugin").current_dir(folder).env_remove("CLICOLOR_FORCE");
    // The user's own credentials stay out of it.
    command.env("DOCKER_CONFIG", folder).env_remove("REGISTRY_AUTH_FILE");
    command
}

fn finish(command: &mut Command) -> Run {
    let output = command.output().expect("the command starts");
    let text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
    Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// `MISBEHAVE` among the arguments stands for that component.
fn plugin(folder: &Path, args: &str) -> Run {
    let args = args.split_whitespace().map(|word| if word == "MISBEHAVE" { MISBEHAVE } else { word });
    finish(tranche_plugin(folder).args(args))
}

impl Run {
    /// What a run that ended with this status printed.
    #[track_caller]
    fn ended(&self, code: i32) -> &str {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        &self.stdout
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[test]
fn inspect_gives_the_same_as_yaml_and_as_json() {
    let file = format!("{ROOT}/host/sandbox/components/progress.wasm");
    let inspect = |format| finish(tranche_plugin(Path::new(ROOT)).args(["inspect", &file, "-o", format]));
    let described: Value = serde_json::from_str(inspect("json").ended(0)).unwrap();
    assert_eq!(described, serde_saphyr::from_str::<Value>(inspect("text").ended(0)).unwrap());
    assert_eq!(described["name"], "progress");
    assert_eq!(described["digest"], tranche_net::sha256(&fs::read(&file).unwrap()));
    assert_eq!(described["hooks"], json!({ "report": ["report"] }));
    assert_eq!(described["grants"], json!({ "conditions": true }));
}

#[test]
fn inspect_says_why_a_file_is_no_plugin() {
    let files = folder(&[("text.wasm", &b"hello"[..]), ("module.wasm", b"\0asm\x01\0\0\0")]);
    for (file, cause) in
        [("text.wasm", "not WebAssembly"), ("module.wasm", "core WebAssembly module"), ("none.wasm", "No such file")]
    {
        let run = plugin(files.path(), &format!("inspect {file}"));
        assert_has(run.refusal(), file);
        assert_has(run.refusal(), cause);
    }
}
