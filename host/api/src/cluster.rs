//! What Tranche reads of a ManagedCluster.

use serde::Deserialize;

use crate::{
    Labels, Name, Time,
    condition::Truth,
    object::{Parts, parse_part},
    placement::Taint,
};

/// The condition that says whether the hub hears from a cluster.
pub(crate) const AVAILABLE: &str = "ManagedClusterConditionAvailable";

/// A managed cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cluster {
    /// Its name, which is also that of its namespace on the hub.
    pub name: Name,
    /// Its uid.
    pub uid: Name,
    /// Its labels.
    pub labels: Labels,
    /// Its annotations.
    pub annotations: Labels,
    /// Whether the hub hears from it.
    pub available: Truth,
    /// Whether the hub says that it does not. One that has no such condition yet is neither available nor down.
    pub is_down: bool,
    /// When that last changed, but no earlier than its creation.
    pub available_since: Option<Time>,
    /// Its `NoSelect` and `NoSelectIfNew` taints.
    pub taints: Vec<Taint>,
    /// The OpenShift version that it reports, as written.
    pub version: Option<Name>,
    /// The platform that it reports, such as `BareMetal`.
    pub platform: Option<Name>,
}

/// The cluster claim in which an OpenShift cluster reports its version.
pub const VERSION_CLAIM: &str = "version.openshift.io";
/// The label to which ACM copies that.
pub const VERSION_LABEL: &str = "openshiftVersion";
/// The same two for its platform.
const PLATFORM_CLAIM: &str = "platform.open-cluster-management.io";
const PLATFORM_LABEL: &str = "cloud";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterClaims {
    cluster_claims: Vec<ClusterClaim>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClusterClaim {
    name: Name,
    value: Name,
}

/// Someone else's condition, which may lack any field.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct LooseCondition {
    #[serde(rename = "type")]
    pub type_: Name,
    pub status: Name,
    pub reason: Name,
    pub message: String,
    #[serde(rename = "lastTransitionTime")]
    pub since: Option<Name>,
}

/// A status of which only the conditions are read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct LooseStatus {
    conditions: Vec<LooseCondition>,
}

impl LooseStatus {
    pub fn condition(parts: &Parts, type_: &str) -> Option<LooseCondition> {
        let status: LooseStatus = parse_part("status", parts.status).ok()?;
        status.conditions.into_iter().find(|condition| condition.type_ == type_)
    }
}

impl Cluster {
    /// Whether the hub hears from it; `None` if the hub does not say.
    pub fn availability(&self) -> Option<bool> {
        (self.is_down || self.available == Truth::True).then_some(!self.is_down)
    }

    /// The taints that take it out of a Placement that has selected it.
    pub fn removing_taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| taint.removes_cluster())
    }

    /// Its labels, and under the claims' names the version and the platform that no label gives.
    pub fn labels_and_claims(&self) -> impl Iterator<Item = (&str, &str)> {
        let claims = self.claims().map(|(claim, value)| (claim, value.as_str()));
        self.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).chain(claims)
    }

    /// One of [`Cluster::labels_and_claims`].
    pub fn label_or_claim(&self, key: &str) -> Option<&Name> {
        self.labels.get(key).or_else(|| self.claims().find(|(claim, _)| *claim == key).map(|(_, value)| value))
    }

    fn claims(&self) -> impl Iterator<Item = (&str, &Name)> {
        let claims = [(VERSION_LABEL, VERSION_CLAIM, &self.version), (PLATFORM_LABEL, PLATFORM_CLAIM, &self.platform)];
        let claims = claims.into_iter().filter(|(label, ..)| !self.labels.contains_key(*label));
        claims.filter_map(|(_, claim, value)| Some((claim, value.as_ref()?)))
    }

    /// A cluster that is being deleted counts as gone, so that no rollout holds its teardown up.
    pub(crate) fn read(parts: Parts) -> Option<Cluster> {
        let condition = LooseStatus::condition(&parts, AVAILABLE);
        let since = condition.as_ref().and_then(|condition| condition.since.as_ref()?.parse().ok());
        let is_down = condition.as_ref().is_some_and(|condition| condition.status != "True");
        let available = match condition {
            Some(condition) if condition.status == "True" => Truth::True,
            Some(condition) if condition.status == "False" => Truth::False,
            _ => Truth::Unknown,
        };
        let claims = parse_part::<ClusterClaims>("status", parts.status).unwrap_or_default().cluster_claims;
        let taints = Taint::read_all(&parts);
        let meta = parts.metadata;
        let reported = |name: &str, label: &str| {
            let claimed = claims.iter().find(|claim| claim.name == name).map(|claim| &claim.value);
            claimed.into_iter().chain(meta.labels.get(label)).find(|it| !it.is_empty()).cloned()
        };
        let (version, platform) = (reported(VERSION_CLAIM, VERSION_LABEL), reported(PLATFORM_CLAIM, PLATFORM_LABEL));
        let cluster = Cluster {
            name: meta.name,
            uid: meta.uid,
            labels: meta.labels,
            annotations: meta.annotations,
            available,
            is_down,
            available_since: since.max(meta.creation_timestamp),
            taints,
            version,
            platform,
        };
        meta.deletion_timestamp.is_none().then_some(cluster)
    }
}
