//! The fields that are read of a site's ClusterVersion and ClusterOperators. An object that lacks one which a verdict
//! rests on, or has a value that is new, does not parse.

use serde::Deserialize;

use crate::minute::Minute;

/// The reasons that operators give for a `managementState` of Removed or Unmanaged. The samples operator puts
/// `Currently` before them.
const SWITCHED_OFF: [&str; 2] = ["Removed", "Unmanaged"];

#[derive(Clone, Debug, Deserialize)]
enum ApiVersion {
    #[serde(rename = "config.openshift.io/v1")]
    V1,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ClusterVersion {
    #[serde(rename = "apiVersion")]
    _api_version: ApiVersion,
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: VersionSpec,
    pub status: VersionStatus,
}

impl ClusterVersion {
    /// Whether the spec asks for another image than that of `update`, and the status is from before that edit.
    ///
    /// A low `observedGeneration` alone says nothing. It is that of the last sync of a release, and an edit that needs
    /// no sync, such as a new channel, leaves it behind.
    pub fn has_yet_to_see_image(&self, update: &Update) -> bool {
        let is_other = |asked: &Release| !asked.image.is_empty() && !asked.has_image_of(update);
        self.status.observed_generation < self.metadata.generation
            && self.spec.desired_update.as_ref().is_some_and(is_other)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Metadata {
    #[serde(default)]
    pub generation: u64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VersionSpec {
    pub desired_update: Option<Release>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VersionStatus {
    #[serde(default)]
    pub observed_generation: u64,
    /// The newest first.
    pub history: Vec<Update>,
    pub conditions: Conditions,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Update {
    pub state: UpdateState,
    pub started_time: Minute,
    pub version: String,
    #[serde(default)]
    pub image: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum UpdateState {
    Partial,
    Completed,
}

/// A release that is asked for, by its version or else by its image.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Release {
    pub version: String,
    pub image: String,
}

impl Release {
    /// Empty if nothing is asked for.
    pub fn name(&self) -> &str {
        if self.version.is_empty() { &self.image } else { &self.version }
    }

    pub fn is(&self, update: &Update) -> bool {
        match self.version.as_str() {
            "" => self.has_image_of(update),
            version => version == update.version,
        }
    }

    /// An image's digest is the same in every mirror.
    fn has_image_of(&self, update: &Update) -> bool {
        self.image.rsplit('@').next() == update.image.rsplit('@').next()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct ClusterOperator {
    #[serde(rename = "apiVersion")]
    _api_version: ApiVersion,
    pub status: OperatorStatus,
}

#[derive(Clone, Debug, Deserialize)]
pub struct OperatorStatus {
    pub conditions: Conditions,
    #[serde(default)]
    versions: Vec<Operand>,
}

#[derive(Clone, Debug, Deserialize)]
struct Operand {
    name: String,
    version: String,
}

impl OperatorStatus {
    /// The release that it has finished rolling out.
    pub fn version(&self) -> Option<&str> {
        self.versions.iter().find(|operand| operand.name == "operator").map(|operand| operand.version.as_str())
    }

    /// `Removed` or `Unmanaged`, if it is switched off on purpose.
    pub fn switched_off(&self) -> Option<&'static str> {
        self.conditions.get("Available")?.switched_off()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    pub fn get(&self, type_: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == type_)
    }

    /// The condition, if it has this status.
    pub fn with(&self, type_: &str, status: Truth) -> Option<&Condition> {
        self.get(type_).filter(|condition| condition.status == status)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Condition {
    #[serde(rename = "type")]
    type_: String,
    pub status: Truth,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub message: String,
    #[serde(rename = "lastTransitionTime")]
    pub since: Minute,
}

impl Condition {
    pub fn switched_off(&self) -> Option<&'static str> {
        SWITCHED_OFF.into_iter().find(|state| self.reason.trim_start_matches("Currently") == *state)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Truth {
    True,
    False,
    Unknown,
}
