//! The `tranche run` under test.

use std::{
    path::Path,
    process::{Command, ExitStatus},
};

use super::{
    process::{Folder, Process},
    until,
};

/// A running controller. Dropping it is `kill -9`.
pub struct Controller {
    process: Process,
    _folder: Folder,
}

impl Controller {
    /// Starts it with its defaults, but for day 0.
    pub(super) fn start(kubeconfig: &Path, cache_home: &Path) -> Controller {
        let folder = Folder::new();
        let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
        command.arg("run").env("KUBECONFIG", kubeconfig).env("XDG_CACHE_HOME", cache_home).env_remove("RUST_LOG");
        command.args(["--day0-settle", "3s"]).env("AZTP_IMG", "registry.example.com/aztp");
        // The same on every machine, so that a few spinning plugins are enough to occupy them all.
        command.env("TOKIO_WORKER_THREADS", "2");
        command.env("PRECACHE_IMG", "registry.example/precache");
        // Everything that it calls is on loopback.
        command.env("NO_PROXY", "127.0.0.1");
        Controller { process: Process::start(&mut command, &folder.join("tranche.log")), _folder: folder }
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Waits for a line of its log that holds `text`.
    #[track_caller]
    pub fn until_logged(&mut self, text: &str) -> String {
        until(&format!("the controller logs {text:?}"), || {
            self.process.assert_running();
            self.log().split_inclusive('\n').find(|line| line.contains(text) && line.ends_with('\n')).map(str::to_owned)
        })
    }

    /// Sends a signal such as `STOP`.
    pub fn send(&mut self, signal: &str) {
        self.process.send(signal);
    }

    /// Stops it with a signal such as `TERM`.
    pub fn stop(mut self, signal: &str) -> ExitStatus {
        self.process.signal(signal)
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The controller's log:\n{}", self.log());
        }
    }
}
