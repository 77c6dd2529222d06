//! What Tranche reads of the Operator Lifecycle Manager's objects, as views show them.

use serde::Deserialize;

use crate::{Key, Name, Time, cluster::LooseCondition, version};

/// The state of a Subscription whose InstallPlan has yet to be carried out.
pub const UPGRADE_PENDING: &str = "UpgradePending";
/// The state of a Subscription that knows of no update.
pub const AT_LATEST_KNOWN: &str = "AtLatestKnown";

/// A Subscription on a cluster.
#[derive(Default, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct Subscription {
    pub status: SubscriptionStatus,
}

/// The status of a [`Subscription`].
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct SubscriptionStatus {
    pub state: Name,
    #[serde(rename = "currentCSV")]
    pub current_csv: Name,
    pub installplan: ObjectReference,
    pub last_updated: Option<Time>,
    pub catalog_health: Vec<CatalogHealth>,
    conditions: Vec<LooseCondition>,
}

/// What a Subscription last found of one CatalogSource.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct CatalogHealth {
    pub catalog_source_ref: ObjectReference,
    pub healthy: bool,
    pub last_updated: Option<Time>,
}

/// Names another object on the cluster.
#[derive(Default, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct ObjectReference {
    pub name: Name,
    pub namespace: Name,
}

impl Subscription {
    /// What it last found of a CatalogSource.
    pub fn health_of(&self, catalog: &Key) -> Option<&CatalogHealth> {
        self.status.catalog_health.iter().find(|CatalogHealth { catalog_source_ref: it, .. }| {
            it.name == catalog.name && it.namespace == catalog.namespace
        })
    }

    /// The type and message of a condition which says that OLM is still resolving it, or has failed to.
    pub fn unfinished_resolution(&self) -> Option<(&str, &str)> {
        const TYPES: [&str; 3] = ["ResolutionFailed", "BundleUnpackFailed", "BundleUnpacking"];
        let holds = |it: &&LooseCondition| it.status == "True" && TYPES.contains(&it.type_.as_str());
        self.status.conditions.iter().find(holds).map(|it| (it.type_.as_str(), it.message.as_str()))
    }
}

/// A CatalogSource on a cluster.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CatalogSource {
    spec: CatalogSpec,
    status: CatalogStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CatalogSpec {
    image: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CatalogStatus {
    connection_state: Connection,
    registry_service: RegistryService,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Connection {
    last_observed_state: Name,
    last_connect: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RegistryService {
    created_at: Option<Time>,
}

impl CatalogSource {
    /// Its `spec.image`.
    pub fn image(&self) -> &str {
        &self.spec.image
    }

    /// When OLM last replaced its pod, as it does for a new image.
    pub fn started_at(&self) -> Option<Time> {
        self.status.registry_service.created_at
    }

    /// When OLM last noted the state of its connection.
    pub fn connected_at(&self) -> Option<Time> {
        self.status.connection_state.last_connect
    }

    /// Whether OLM is connected to its present pod. `READY` outlasts the pod before for a while.
    pub fn is_ready(&self) -> bool {
        let is_outdated = self.connected_at().zip(self.started_at()).is_some_and(|(seen, started)| seen < started);
        self.status.connection_state.last_observed_state == "READY" && !is_outdated
    }
}

/// The name of a ClusterServiceVersion, such as `ptp-operator.v4.18.0-202501230001`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CsvName<'a>(pub &'a str);

impl<'a> CsvName<'a> {
    /// What comes before the version.
    pub fn operator(self) -> &'a str {
        self.split().0
    }

    /// Whether it is `other`, or is known to come before it.
    pub fn is_at_most(self, other: CsvName) -> bool {
        // A name cannot hold a `+`, so a rebuild of 2.5.0 is called `2.5.0-0.1655690146.p`, and comes after it.
        let order = |version: version::Version| {
            let is_rebuild = version.pre.starts_with(|first: char| first.is_ascii_digit());
            (version.major, version.minor, version.patch, is_rebuild, version.pre)
        };
        self == other || self.version().zip(other.version()).is_some_and(|(own, other)| order(own) <= order(other))
    }

    fn split(self) -> (&'a str, &'a str) {
        let splits = self.0.match_indices('.').map(|(at, _)| (&self.0[..at], self.0[at + 1..].trim_start_matches('v')));
        let mut splits = splits.filter(|(_, rest)| rest.starts_with(|first: char| first.is_ascii_digit()));
        splits.next().unwrap_or((self.0, ""))
    }

    /// Some names leave out the minor or the patch number.
    fn version(self) -> Option<version::Version> {
        let text = self.split().1;
        let (numbers, suffix) = text.split_at(text.find('-').unwrap_or(text.len()));
        let missing = 2usize.saturating_sub(numbers.matches('.').count());
        version::parse(&format!("{numbers}{}{suffix}", ".0".repeat(missing)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csvs_are_ordered_by_their_versions() {
        let rising = [
            "ptp.v1",
            "ptp.v4.9.0-rc.1",
            "ptp.v4.9.0",
            "ptp.v4.9.0-0.1655690146.p",
            "ptp.4.10.0-202201010000",
            "ptp.v4.10.0-202301010000",
            "ptp.v4.11",
        ];
        for pair in rising.map(CsvName).windows(2) {
            assert!(pair[0].is_at_most(pair[1]) && !pair[1].is_at_most(pair[0]), "{pair:?}");
            assert_eq!(pair[0].operator(), "ptp");
        }
    }

    #[test]
    fn a_name_without_a_version_is_at_most_itself_alone() {
        let [latest, numbered] = ["ptp.latest", "ptp.v1"].map(CsvName);
        assert!(latest.is_at_most(latest) && !latest.is_at_most(numbered) && !numbered.is_at_most(latest));
    }
}
