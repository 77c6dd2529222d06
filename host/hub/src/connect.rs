//! Finds the hub.

use std::{
    env,
    path::{Path, PathBuf},
};

use kube::{
    Client, Config,
    config::{InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError},
};

/// Why there is no hub to talk to. Each message holds its cause.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// A file is no kubeconfig.
    #[error("cannot read the kubeconfig {}: {cause}", file.display())]
    Unreadable {
        /// The file.
        file: PathBuf,
        /// What is wrong with it, without a quotation, which could hold a token.
        cause: String,
    },
    /// A kubeconfig exists, but cannot be used.
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(Box<KubeconfigError>),
    /// There is no kubeconfig, and this is no pod.
    #[error("found no kubeconfig and no in-cluster service account ({0}): set KUBECONFIG or pass --kubeconfig")]
    Nowhere(InClusterError),
    /// The credentials or certificates are unusable.
    #[error("cannot make a client for the hub: {0}")]
    Client(Box<kube::Error>),
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        ConnectError::Kubeconfig(Box::new(error))
    }
}

/// A hub's address and credentials.
pub struct HubConfig(Config);

impl HubConfig {
    /// A client with connections of its own. It sends nothing yet.
    pub fn client(&self) -> Result<Client, ConnectError> {
        Client::try_from(self.0.clone()).map_err(|error| ConnectError::Client(Box::new(error)))
    }
}

/// Makes a client for the hub that [`load_config`] finds.
pub async fn connect(file: Option<&Path>, context: Option<String>) -> Result<Client, ConnectError> {
    load_config(file, context).await?.client()
}

/// Finds the hub as kubectl does: in `file`, else `KUBECONFIG`, else `~/.kube/config`, else the pod's service account.
pub async fn load_config(file: Option<&Path>, context: Option<String>) -> Result<HubConfig, ConnectError> {
    let files = file.map_or_else(default_files, |file| vec![file.to_owned()]);
    // Not `Config::infer`, which answers a broken kubeconfig by moving on to what may be another cluster.
    let mut config = if files.is_empty() && context.is_none() {
        Config::incluster().map_err(ConnectError::Nowhere)?
    } else {
        let merged =
            files.iter().try_fold(Kubeconfig::default(), |all, file| Ok::<_, ConnectError>(all.merge(read(file)?)?))?;
        Config::from_custom_kubeconfig(merged, &KubeConfigOptions { context, ..Default::default() }).await?
    };
    // A write that kube repeated could land long after the engine has changed its mind.
    config.default_retry = false;
    tracing::info!("the hub is {}", config.cluster_url);
    Ok(HubConfig(config))
}

/// The namespace of the pod that this is, if it is one.
pub fn pod_namespace() -> Option<String> {
    Config::incluster().ok().map(|config| config.default_namespace)
}

fn read(file: &Path) -> Result<Kubeconfig, ConnectError> {
    Kubeconfig::read_from(file).map_err(|error| {
        let cause = match error {
            KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
            KubeconfigError::Parse(cause) => cause.without_snippet().to_string(),
            other => other.to_string(),
        };
        ConnectError::Unreadable { file: file.to_owned(), cause }
    })
}

/// The kubeconfigs that kubectl would read. Like kubectl, it passes over those that do not exist.
fn default_files() -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    files.retain(|file| file.exists());
    files
}
