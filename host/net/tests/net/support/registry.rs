//! A real registry on loopback.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;
use tranche_api::plugin::{OciSource, Source};
use tranche_net::{Access, WasmArtifact};

use super::pki::Ca;

pub const PASSWORD: &str = "s3cret:pass";
const HTPASSWD: &str = "user:$2b$04$abcdefghijklmnopqrstuuKOSavFhQn.RIV2f0iqt5efCt3jRplr6";

/// Dropping it takes it down.
pub struct Registry {
    pub host: String,
    process: Child,
    folder: TempDir,
}

impl Registry {
    pub fn start() -> Registry {
        Registry::run(TempDir::new().unwrap(), json!({ "http": {} }))
    }

    /// With TLS from `ca`, for `user` alone.
    pub fn private(ca: &Ca) -> Registry {
        let folder = TempDir::new().unwrap();
        let file = |name: &str, text: &str| {
            fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name)
        };
        let (certificate, key) = ca.issue();
        let config = json!({
            "http": { "tls": { "certificate": file("tls.crt", &certificate), "key": file("tls.key", &key) } },
            "auth": { "htpasswd": { "realm": "test", "path": file("htpasswd", HTPASSWD) } },
        });
        Registry::run(folder, config)
    }

    fn run(folder: TempDir, mut config: Value) -> Registry {
        config["version"] = json!("0.1");
        config["http"]["addr"] = json!("127.0.0.1:0");
        config["storage"] = json!({ "filesystem": { "rootdirectory": folder.path() } });
        let (path, log) = (folder.path().join("config.yml"), folder.path().join("log"));
        fs::write(&path, config.to_string()).unwrap();
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(path).stdout(Stdio::null()).stderr(File::create(&log).unwrap());
        let process = command.spawn().expect("these tests need docker-registry, from the Debian package, on PATH");
        let mut registry = Registry { host: String::new(), process, folder };
        for _ in 0..3000 {
            let text = fs::read_to_string(&log).unwrap();
            if let Some((host, _)) = text.split_once("listening on ").and_then(|(_, rest)| rest.split_once([',', '"']))
            {
                registry.host = host.into();
                return registry;
            }
            assert!(registry.process.try_wait().unwrap().is_none(), "docker-registry exited:\n{text}");
            thread::sleep(Duration::from_millis(20));
        }
        panic!("docker-registry did not start in a minute");
    }

    pub fn reference(&self) -> String {
        format!("{}/team/plugin:v1", self.host)
    }

    pub fn source(&self) -> Source {
        oci(OciSource { reference: self.reference(), plain_http: true, unverified: true, ..OciSource::default() })
    }

    /// Moves the tag to a component, and gives the artifact.
    pub async fn push(&self, bytes: &str) -> String {
        tranche_net::push(&self.reference(), &plain(), &component(bytes)).await.unwrap()
    }

    /// The file in which the registry keeps a blob or a manifest.
    pub fn file(&self, digest: &str) -> PathBuf {
        let hex = digest.rsplit(':').next().unwrap();
        self.folder.path().join(format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    /// The folder in which the registry keeps a tag.
    pub fn tag(&self, tag: &str) -> PathBuf {
        self.folder.path().join("docker/registry/v2/repositories/team/plugin/_manifests/tags").join(tag)
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        // Both fail only if it has gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn plain() -> Access {
    Access { plain_http: true, ..Access::default() }
}

pub fn component(bytes: &str) -> WasmArtifact {
    WasmArtifact { bytes: bytes.into(), imports: vec!["a:b/in".into()], exports: vec!["a:b/out".into()] }
}

pub fn oci(source: OciSource) -> Source {
    Source { oci: Some(source), ..Source::default() }
}

pub fn edit(source: &Source, change: impl FnOnce(&mut OciSource)) -> Source {
    let mut source = source.clone();
    change(source.oci.as_mut().unwrap());
    source
}
