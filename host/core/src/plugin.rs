//! Which plugins are in service, on what terms, and what their status says.

use std::sync::Arc;

use serde_json::{Map, Value};
use tranche_api::{
    Name, Time,
    condition::{self, Condition, MAX_MESSAGE},
    plugin::{Grants, Limits, PluginSpec, PluginStatus, Source, StoredPlugin},
};

use crate::{
    hook::{Component, Point},
    text::{clip, stamp},
};

/// The plugins that every rollout uses. They have no Plugin object.
pub const DEFAULTS: [&str; 2] = [SELECTOR, "cluster-metadata"];

/// The plugin that reads a CGU's own selection fields. It heads the chain of selectors.
pub(crate) const SELECTOR: &str = "cluster-selector";

/// A plugin that the hub has, or that is on by default.
#[derive(Clone, Debug)]
pub struct Installed {
    /// The administrator's decision, or why it cannot be read.
    pub spec: Result<PluginSpec, String>,
    /// The last component that loaded. It goes on serving while a later one does not load.
    pub serving: Option<Arc<Component>>,
    /// How loading the spec's source has gone.
    pub load: Load,
}

/// How loading a plugin's source has gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Load {
    /// No try has ended yet.
    Pending,
    /// It serves.
    Done,
    /// The last try failed, for this reason.
    Failed(String),
}

/// The terms on which a rollout calls a plugin.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    /// The component.
    pub component: Arc<Component>,
    /// What it may do.
    pub grants: Grants,
    /// What a call may use.
    pub limits: Limits,
    /// Its settings, with the rollout's overrides.
    pub settings: Map<String, Value>,
}

/// Why a plugin cannot be called. Each message reads on from "plugin NAME".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    /// There is no Plugin of that name.
    #[error("does not exist: create a Plugin of that name, or take it out of spec.plugins")]
    Unknown,
    /// Its component is on its way.
    #[error("is loading")]
    Loading,
    /// Its spec cannot be read, or its component does not load.
    #[error("does not load: {0}")]
    Broken(String),
    /// The rollout gives a setting that is not its to give.
    #[error(
        "does not let a rollout set {0:?}: take that out of spec.plugins, or add it to the Plugin's spec.overridable"
    )]
    NotOverridable(String),
}

impl Terms {
    /// Whether the plugin wants to be called at this point.
    pub fn wants(&self, point: Point) -> bool {
        self.component.points.contains(&point)
    }
}

impl Installed {
    /// A plugin that has not been loaded yet.
    pub fn new(spec: Result<PluginSpec, String>) -> Installed {
        Installed { spec, serving: None, load: Load::Pending }
    }

    /// One of [`DEFAULTS`]. It does only what the CGU's own fields say, so it may do all that they can say.
    pub fn by_default(name: &str) -> Installed {
        let any_key = || vec![Name::default()];
        Installed::new(Ok(PluginSpec {
            source: Source { builtin: Some(name.into()), ..Source::default() },
            grants: Grants { labels: any_key(), annotations: any_key(), add_clusters: true, ..Grants::default() },
            limits: Limits { memory_mib: 256, output_kib: 65_536, state_bytes: 0, ..Limits::default() },
            ..PluginSpec::default()
        }))
    }

    /// Its place in the order of plugins.
    pub fn priority(&self) -> i32 {
        self.spec.as_ref().map_or(0, |spec| spec.priority)
    }

    /// The terms for a rollout that gives these settings.
    pub fn terms(&self, overrides: &Map<String, Value>) -> Result<Terms, Unavailable> {
        let spec = self.spec.as_ref().map_err(|cause| Unavailable::Broken(cause.clone()))?;
        let component = self.serving.clone().ok_or_else(|| match &self.load {
            Load::Failed(cause) => Unavailable::Broken(cause.clone()),
            Load::Pending | Load::Done => Unavailable::Loading,
        })?;
        if let Some(key) = overrides.keys().find(|key| !spec.overridable.contains(key)) {
            return Err(Unavailable::NotOverridable(key.clone()));
        }
        let mut settings = spec.settings.clone();
        settings.extend(overrides.clone());
        let conditions = spec.grants.conditions || spec.source.builtin.is_some();
        Ok(Terms {
            component,
            grants: Grants { conditions, ..spec.grants.clone() },
            limits: spec.limits.clone(),
            settings,
        })
    }
}

/// The status that a Plugin should have; `None` while its first load is under way, so that a restart writes nothing.
pub fn status(stored: &StoredPlugin, installed: &Installed, now: Time) -> Option<PluginStatus> {
    let (available, reason, message) = if DEFAULTS.contains(&stored.metadata.name.as_str()) {
        (false, "ReservedName", "This name belongs to a plugin that is always on: choose another".into())
    } else {
        match (installed.terms(&Map::new()), &installed.load) {
            (Err(Unavailable::Loading), _) => return None,
            (Err(cause), _) => (false, "LoadFailed", format!("The plugin {cause}")),
            (Ok(_), Load::Failed(cause)) => (
                true,
                "LoadFailed",
                format!("The last good version is serving, since spec.source does not load: {cause}"),
            ),
            (Ok(terms), _) => (true, "AsExpected", format!("Version {} is serving", terms.component.version)),
        }
    };
    let before = condition::find(&stored.status.conditions, "Available").filter(|c| c.status == available.into());
    let serving = installed.serving.as_deref().filter(|_| available);
    Some(PluginStatus {
        conditions: vec![Condition {
            type_: "Available".into(),
            status: available.into(),
            reason: reason.into(),
            message: clip(message, MAX_MESSAGE),
            last_transition_time: before.map_or(stamp(now), |before| before.last_transition_time),
            observed_generation: Some(stored.metadata.generation),
        }],
        version: serving.map(|component| component.version.clone()).unwrap_or_default(),
        digest: serving.map(|component| component.digest.clone()).unwrap_or_default(),
        ..stored.status.clone()
    })
}
