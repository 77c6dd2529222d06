//! The `tranche` command, as a user of a hub runs it.

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;

use super::{Fleet, Hub};

/// The binary, with a kubeconfig whose context has one namespace. It runs in the hub's folder.
pub struct Cli {
    kubeconfig: PathBuf,
    folder: PathBuf,
}

impl Fleet<'_> {
    /// An administrator's, in the fleet's namespace.
    pub fn cli(&self) -> Cli {
        Cli::new(self.hub, self.name, None)
    }

    /// That of a user who has only the rights that the test gives it.
    pub fn cli_as(&self, user: &str) -> Cli {
        Cli::new(self.hub, self.name, Some(user))
    }
}

impl Cli {
    pub fn new(hub: &Hub, namespace: &str, user: Option<&str>) -> Cli {
        let mut config: Value = fs::read_to_string(hub.plane.kubeconfig()).unwrap().parse().unwrap();
        config["contexts"][0]["context"]["namespace"] = namespace.into();
        user.into_iter().for_each(|user| config["users"][0]["user"]["as"] = user.into());
        let kubeconfig = hub.plane.folder.join(&format!("kubeconfig-{}-in-{namespace}", user.unwrap_or("admin")));
        fs::write(&kubeconfig, config.to_string()).unwrap();
        Cli { kubeconfig, folder: hub.plane.folder.join("") }
    }

    /// The arguments are split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
        command.args(args.split_whitespace()).env("KUBECONFIG", &self.kubeconfig).env_remove("CLICOLOR_FORCE");
        command.current_dir(&self.folder);
        command
    }

    /// Requires an exit status, and `text` in what is printed. Gives all of that.
    #[track_caller]
    pub fn says(&self, args: &str, code: i32, text: &str) -> String {
        let output = self.command(args).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(code) && said.contains(text), "{args}: {}: {said}", output.status);
        said
    }

    /// What a command that must succeed prints with `-o json`.
    #[track_caller]
    pub fn json(&self, args: &str) -> Value {
        let output = self.command(args).args(["-o", "json"]).output().unwrap();
        assert!(output.status.success(), "{args}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}
