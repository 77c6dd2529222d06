//! The flags of day 0.

use chrono::TimeDelta;
use tranche_api::Key;
use tranche_core::day0::Settings;

use super::{flag, wait};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Make no rollouts for new clusters, and no ConfigMaps for accelerated ZTP
    #[arg(long)]
    no_day0: bool,
    /// How long a new cluster's labels and policies must be unchanged before its rollout is made
    #[arg(long, value_name = "DURATION", value_parser = wait, default_value_t = flag(Settings::default().settle))]
    day0_settle: humantime::Duration,
    /// How long an available new cluster waits for policies with a wave. One that has none then gets `ztp-done`
    #[arg(long, value_name = "DURATION", value_parser = wait, default_value_t = flag(Settings::default().wait))]
    day0_wait: humantime::Duration,
    /// The image of the Job for clusters with the label `accelerated-ztp: full` [default: none]
    #[arg(long, value_name = "IMAGE", env = "AZTP_IMG")]
    aztp_image: Option<String>,
    /// The name of the ConfigMap that this Job applies [default: ztp-post-provision]
    #[arg(long, value_name = "NAME", env = "AZTP_INNER_CONFIGMAP_NAME")]
    aztp_configmap_name: Option<String>,
    /// Its namespace [default: ztp-profile]
    #[arg(long, value_name = "NAME", env = "AZTP_INNER_CONFIGMAP_NAMESPACE")]
    aztp_configmap_namespace: Option<String>,
}

impl Args {
    /// An empty variable counts as unset, as it does for TALM.
    pub fn settings(&self) -> anyhow::Result<Option<Settings>> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let usual = Settings::default().inner_config_map;
        let settings = Settings {
            settle: TimeDelta::from_std(*self.day0_settle)?,
            wait: TimeDelta::from_std(*self.day0_wait)?,
            accelerator_image: given(&self.aztp_image),
            inner_config_map: Key {
                namespace: given(&self.aztp_configmap_namespace).map_or(usual.namespace, Into::into),
                name: given(&self.aztp_configmap_name).map_or(usual.name, Into::into),
            },
        };
        Ok((!self.no_day0).then_some(settings))
    }
}
