//! The ClusterGroupUpgrade resource. Its schema is a superset of TALM's.

mod record;
mod spec;
mod start_label;
mod status;

use std::sync::Arc;

pub use record::*;
pub use spec::*;
pub use start_label::StartLabel;
pub use status::*;

use crate::{
    Meta, Name,
    condition::Condition,
    object::{Parts, parse_part},
};

/// The finalizer that keeps a CGU until its objects are gone.
pub const FINALIZER: &str = "ran.openshift.io/cleanup-finalizer";

/// A ClusterGroupUpgrade as the hub stores it.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Cgu {
    /// Its metadata.
    pub metadata: Meta,
    /// Its spec. If that is unreadable, it is the default one but for what a cancel needs.
    pub spec: ClusterGroupUpgradeSpec,
    /// Its status; only the conditions if it is unreadable.
    pub status: Arc<ClusterGroupUpgradeStatus>,
    /// Why the spec or status cannot be read.
    #[serde(skip)]
    pub unreadable: Option<String>,
}

impl Cgu {
    pub(crate) fn read(parts: Parts) -> Cgu {
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        struct Conditions {
            conditions: Vec<Condition>,
        }
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        struct ForCancel {
            cancel: bool,
            clusters: Vec<Name>,
        }
        let spec = parse_part("spec", parts.spec);
        let status = parse_part("status", parts.status);
        let unreadable = spec.as_ref().err().or(status.as_ref().err()).cloned();
        let status = status.unwrap_or_else(|_| {
            let Conditions { conditions } = parse_part("status", parts.status).unwrap_or_default();
            ClusterGroupUpgradeStatus { conditions, ..Default::default() }
        });
        let spec = spec.unwrap_or_else(|_| {
            let ForCancel { cancel, clusters } = parse_part("spec", parts.spec).unwrap_or_default();
            ClusterGroupUpgradeSpec { cancel, clusters, ..Default::default() }
        });
        Cgu { metadata: parts.metadata, spec, status: Arc::new(status), unreadable }
    }
}
