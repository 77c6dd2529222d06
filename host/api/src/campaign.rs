//! The Campaign resource, which takes a fleet to a version through rollouts that it makes.

mod grant;
mod spec;
mod status;

pub use grant::*;
pub use spec::*;
pub use status::*;

use crate::{
    Key, Meta, Name, labels,
    object::{Parts, parse_part},
};

/// A Campaign as the hub stores it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredCampaign {
    /// Its metadata.
    pub metadata: Meta,
    /// Its spec; the default one if it is unreadable.
    pub spec: CampaignSpec,
    /// Its status; the default one if it is unreadable.
    pub status: CampaignStatus,
    /// Why the spec cannot be read.
    pub unreadable_spec: Option<String>,
    /// Why the status cannot be read.
    pub unreadable_status: Option<String>,
}

impl StoredCampaign {
    pub(crate) fn read(parts: Parts) -> StoredCampaign {
        let (spec, status) = (parse_part("spec", parts.spec), parse_part("status", parts.status));
        StoredCampaign {
            metadata: parts.metadata,
            unreadable_spec: spec.as_ref().err().cloned(),
            unreadable_status: status.as_ref().err().cloned(),
            spec: spec.unwrap_or_default(),
            status: status.unwrap_or_default(),
        }
    }
}

/// The campaign that made a ClusterGroupUpgrade or an ImageBasedGroupUpgrade, by its label.
pub fn campaign_of(rollout: &Meta) -> Option<Key> {
    Some(Key::new(rollout.namespace.clone(), rollout.labels.get(labels::CAMPAIGN)?.clone()))
}

/// What the requests about a campaign are filed under. No rollout has this key, since a name holds no slash.
pub fn request_target(campaign: &Key) -> Key {
    Key::new(campaign.namespace.clone(), Name::from(format!("campaign/{}", campaign.name)))
}
