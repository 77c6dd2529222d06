//! `tranche plugin push` and `pull`.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde_json::json;
use tranche_api::plugin::{OciSource, Source};
use tranche_author::{Runner, registry::artifact};
use tranche_net::{Access, sha256};

use super::{component, nested_yaml, print, printable};

#[derive(clap::Args)]
pub struct Push {
    /// REGISTRY/REPOSITORY:TAG
    reference: String,
    /// The component [default: a build of this folder]
    file: Option<PathBuf>,
    #[command(flatten)]
    access: AccessArgs,
}

#[derive(clap::Args)]
pub struct Pull {
    /// REGISTRY/REPOSITORY:TAG, or REGISTRY/REPOSITORY@sha256:HEX
    reference: String,
    /// Where to save the component
    file: PathBuf,
    /// A cosign public key; one of those given must have signed the component
    #[arg(long = "key", value_name = "FILE")]
    keys: Vec<PathBuf>,
    #[command(flatten)]
    access: AccessArgs,
}

#[derive(clap::Args)]
struct AccessArgs {
    /// Credentials, as `docker login` and `podman login` save them [default: ~/.docker/config.json]
    #[arg(long, value_name = "FILE", env = "REGISTRY_AUTH_FILE")]
    authfile: Option<PathBuf>,
    /// Certificates, in PEM, to trust beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Speak HTTP, without TLS
    #[arg(long)]
    plain_http: bool,
}

pub fn push(Push { reference, file, access }: Push) -> anyhow::Result<()> {
    let (access, file) = (access.read()?, component(file)?);
    // What no hub would load is not published.
    let runner = Runner::new(&file)?;
    let (component, artifact) = (runner.component(), artifact(fs::read(&file).with_context(|| name(&file))?)?);
    let resolved = block_on(tranche_net::push(&reference, &access, &artifact))??;
    let oci = OciSource { reference: resolved, plain_http: access.plain_http, ..OciSource::default() };
    let source = Source { oci: Some(oci), digest: Some(component.digest.clone()), ..Source::default() };
    let pushed = format!("# Pushed {} {} to {reference}. For the Plugin's spec:", component.name, component.version);
    print(&format!("{}\n{}", printable(&pushed), nested_yaml(&json!({ "source": source }))))
}

pub fn pull(Pull { reference, file, keys, access }: Pull) -> anyhow::Result<()> {
    let keys: Vec<_> = keys.iter().map(|key| read(key)).collect::<Result<_, _>>()?;
    let fetched = block_on(tranche_net::pull(&reference, &access.read()?, &keys))??;
    fs::write(&file, &fetched.bytes).with_context(|| name(&file))?;
    print(&printable(&format!("Pulled {} into {}, {}", fetched.resolved, name(&file), sha256(&fetched.bytes))))
}

impl AccessArgs {
    fn read(self) -> anyhow::Result<Access> {
        let docker = env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".docker")));
        let authfile = self.authfile.or(docker.map(|folder| folder.join("config.json")).filter(|file| file.exists()));
        Ok(Access {
            docker_config: authfile.as_deref().map(read).transpose()?,
            ca_bundle: self.ca_file.as_deref().map(read).transpose()?.unwrap_or_default(),
            plain_http: self.plain_http,
        })
    }
}

fn read(file: &Path) -> anyhow::Result<String> {
    fs::read_to_string(file).with_context(|| name(file))
}

fn name(file: &Path) -> String {
    file.display().to_string()
}

fn block_on<T>(future: impl Future<Output = T>) -> anyhow::Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future))
}
