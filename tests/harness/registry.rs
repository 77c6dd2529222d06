//! A real OCI registry on loopback, and cosign.

use std::{env, fs, process::Command};

use serde_json::json;
use tranche_net::{Access, WasmArtifact};

use super::{
    Server,
    control_plane::free_port,
    objects::block_on,
    process::{Folder, Process},
    until,
};

/// A registry that speaks plain HTTP. Dropping it takes it down.
pub struct Registry {
    host: String,
    _process: Process,
    _folder: Folder,
}

impl Registry {
    pub fn start() -> Registry {
        let (folder, host) = (Folder::new(), format!("127.0.0.1:{}", free_port()));
        let storage = json!({ "filesystem": { "rootdirectory": folder.join("data") } });
        let config = json!({ "version": "0.1", "http": { "addr": host }, "storage": storage });
        fs::write(folder.join("config.yml"), config.to_string()).unwrap();
        let mut command = Command::new("docker-registry");
        let mut process =
            Process::start(command.arg("serve").arg(folder.join("config.yml")), &folder.join("registry.log"));
        until("the registry listens", || {
            process.assert_running();
            process.log().contains("listening on").then_some(())
        });
        Registry { host, _process: process, _folder: folder }
    }

    pub fn reference(&self, tag: &str) -> String {
        format!("{}/team/plugin:{tag}", self.host)
    }

    /// Moves a tag to a component, and gives the artifact as `registry/repository@sha256:<hex>`.
    pub fn push(&self, tag: &str, bytes: Vec<u8>) -> String {
        let access = Access { plain_http: true, ..Access::default() };
        let component = WasmArtifact { bytes, imports: vec![], exports: vec![] };
        block_on(tranche_net::push(&self.reference(tag), &access, &component)).unwrap()
    }
}

/// A cosign key pair.
pub struct Signer(Folder);

impl Signer {
    pub fn new() -> Signer {
        let signer = Signer(Folder::new());
        signer.cosign(&["generate-key-pair"]);
        signer
    }

    pub fn public_key(&self) -> String {
        fs::read_to_string(self.0.join("cosign.pub")).unwrap()
    }

    /// Signs as `docs/plugin-sources.md` says, with no transparency log.
    pub fn sign(&self, artifact: &str) {
        self.cosign(&[
            "sign",
            "--yes",
            "--key=cosign.key",
            "--use-signing-config=false",
            "--tlog-upload=false",
            artifact,
        ]);
    }

    /// Go sends all but loopback through the proxy, so cosign reaches nothing else.
    fn cosign(&self, arguments: &[&str]) {
        let proxy = Server::answering(403, "");
        let mut command = Command::new("cosign");
        command.args(arguments).current_dir(self.0.join("")).env_clear().env("PATH", env::var_os("PATH").unwrap());
        command.env("HOME", self.0.join("")).env("COSIGN_PASSWORD", "");
        command.env("HTTP_PROXY", proxy.url()).env("HTTPS_PROXY", proxy.url());
        let output = command.output().expect("cannot start cosign. scripts/test finds or installs it");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
