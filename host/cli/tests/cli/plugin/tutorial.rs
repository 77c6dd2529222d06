//! Follows `docs/tutorial.md`, outside the repository, up to the step that needs a hub.
//!
//! A block with `file=PATH` is saved there. In a `console` block each `$` line is run, and the lines under it must be
//! among what it prints, in that order. It must succeed unless the first of those is an error.

use std::{env, path::PathBuf};

use tempfile::TempDir;

use super::*;

struct Reader {
    folder: PathBuf,
    commands: Vec<String>,
}

impl Reader {
    fn follow(&mut self, block: &str) {
        let (kind, body) = block.split_once('\n').expect("a block has a body");
        if let Some((_, file)) = kind.split_once(" file=") {
            return fs::write(self.folder.join(file), body).expect("the file's folder exists");
        }
        assert_eq!(kind, "console", "a block that this test would pass over");
        for step in format!("\n{body}").split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            match command.strip_prefix("cd ") {
                Some(name) => self.enter(name),
                None => self.check(command, shown),
            }
        }
    }

    fn enter(&mut self, name: &str) {
        self.folder.push(name);
        // The versions that the repository has tested, whatever has been published since.
        fs::copy(format!("{ROOT}/plugins/Cargo.lock"), self.folder.join("Cargo.lock")).expect("the folder was made");
    }

    fn check(&mut self, command: &str, shown: &str) {
        let run = self.shell(command);
        let is_error = shown.starts_with("error:");
        run.ended(if is_error { 2 } else { 0 });
        let printed = if is_error { &run.stderr } else { &run.stdout };
        let mut lines = printed.lines();
        for line in shown.lines() {
            assert!(lines.any(|other| other == line), "`{command}` did not print {line:?}:\n{printed}");
        }
        self.commands.push(command.into());
    }

    fn shell(&self, command: &str) -> Run {
        let tranche = Path::new(env!("CARGO_BIN_EXE_tranche")).with_file_name("");
        let path = env::var_os("PATH").unwrap_or_default();
        let first = [tranche].into_iter().chain(env::var_os("TRANCHE_WASM_BIN").map(PathBuf::from));
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(&self.folder).env_remove("CLICOLOR_FORCE");
        shell.env("PATH", env::join_paths(first.chain(env::split_paths(&path))).expect("folders without colons"));
        // Kept between runs, since the SDK's dependencies take a minute to build.
        finish(shell.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside-plugin")))
    }
}

#[test]
fn the_tutorial_leads_from_nothing_to_a_simulated_rollout() {
    let page = fs::read_to_string(format!("{ROOT}/docs/tutorial.md")).unwrap();
    let (local, _) = page.split_once("## Put it on a hub").unwrap();
    let home = TempDir::new().unwrap();
    let mut reader = Reader { folder: home.path().into(), commands: vec![] };
    local.split("```").skip(1).step_by(2).for_each(|block| reader.follow(block));
    assert!(reader.commands.last().unwrap().starts_with("tranche simulate"));
}
