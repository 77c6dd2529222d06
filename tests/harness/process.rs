//! Processes and folders that never outlive the tests.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use super::until;

/// Runs a clean-up command if the tests exit without dropping it, as they do for a static or when they are killed.
/// It is a shell that waits for a pipe from this process to close.
struct Watchdog(Child);

impl Watchdog {
    fn new(command: &str, argument: impl AsRef<OsStr>) -> Watchdog {
        let script = format!(r#"trap '' INT TERM; read -r _; {command} "$1""#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, "sh"]).arg(argument);
        Watchdog(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        kill(&mut self.0);
    }
}

fn kill(child: &mut Child) {
    // Both fail only if it has gone already.
    let _ = child.kill();
    let _ = child.wait();
}

/// A temporary folder.
pub struct Folder {
    folder: tempfile::TempDir,
    _watchdog: Watchdog,
}

impl Folder {
    pub fn new() -> Folder {
        let folder = tempfile::Builder::new().prefix("tranche-test-").tempdir().unwrap();
        Folder { _watchdog: Watchdog::new("rm -rf --", folder.path()), folder }
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

/// A process with its stderr in a file. Dropping it is `kill -9`.
pub struct Process {
    child: Child,
    log: PathBuf,
    watchdog: Option<Watchdog>,
}

impl Process {
    pub fn start(command: &mut Command, log: &Path) -> Process {
        Process::spawn(command.stdout(Stdio::null()).stderr(File::create(log).unwrap()), log)
    }

    /// The same, with its stdout in that file too.
    pub fn start_printing(command: &mut Command, log: &Path) -> Process {
        let file = File::create(log).unwrap();
        Process::spawn(command.stdout(file.try_clone().unwrap()).stderr(file), log)
    }

    fn spawn(command: &mut Command, log: &Path) -> Process {
        let started = command.stdin(Stdio::null()).spawn();
        let child = started.unwrap_or_else(|error| {
            panic!("cannot start {:?}: {error}. scripts/test finds or installs it", command.get_program())
        });
        Process { watchdog: Some(Watchdog::new("kill -9", child.id().to_string())), child, log: log.to_owned() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ends with {status}:\n{}", self.log.display(), self.log());
        }
    }

    /// Sends a signal such as `TERM`, and waits for the exit.
    pub fn signal(&mut self, signal: &str) -> ExitStatus {
        self.send(signal);
        until("the process exits", || self.exit_status())
    }

    pub fn send(&mut self, signal: &str) {
        self.assert_running();
        let kill = format!("kill -s {signal} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap()?;
        // Its id may now go to someone else's process.
        self.watchdog = None;
        Some(status)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.watchdog = None;
        kill(&mut self.child);
    }
}
