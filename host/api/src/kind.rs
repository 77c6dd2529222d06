//! The kinds that Tranche watches or writes, and where the API server keeps them.

use crate::{Name, labels, plugin::GroupKind, steering::Verb};

/// A kind of hub object that Tranche knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each is its Kubernetes kind")]
pub enum Kind {
    ClusterGroupUpgrade,
    ImageBasedGroupUpgrade,
    Plugin,
    PluginRequirement,
    PluginRevocation,
    /// The operators' requests with this verb.
    Request(Verb),
    ManagedCluster,
    Policy,
    PolicySet,
    Placement,
    PlacementRule,
    PlacementBinding,
    ManagedClusterSet,
    ManagedClusterSetBinding,
    ManagedClusterView,
    ManagedClusterAction,
    ManifestWork,
    ManifestWorkReplicaSet,
    PreCachingConfig,
    /// The ConfigMaps that hold overrides for pre-caching.
    Overrides,
    Event,
    ConfigMap,
    Secret,
    Namespace,
    Campaign,
    /// The ManifestWorks that carry campaigns to other hubs.
    HubWork,
}

/// The address of a kind on the API server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    /// The API group; empty for the core group.
    pub group: Name,
    /// The API version within the group.
    pub version: Name,
    /// The kind, as manifests spell it.
    pub kind: Name,
    /// The plural, as URLs spell it.
    pub plural: Name,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

impl Kind {
    /// The kinds that feed the engine.
    pub const WATCHED: &[Kind] = &[
        Kind::ClusterGroupUpgrade,
        Kind::ImageBasedGroupUpgrade,
        Kind::Plugin,
        Kind::PluginRequirement,
        Kind::PluginRevocation,
        Kind::Request(Verb::Pause),
        Kind::Request(Verb::Resume),
        Kind::Request(Verb::Cancel),
        Kind::Request(Verb::Retry),
        Kind::Request(Verb::Skip),
        Kind::Request(Verb::Approve),
        Kind::Request(Verb::Freeze),
        Kind::Request(Verb::Unfreeze),
        Kind::ManagedCluster,
        Kind::Policy,
        Kind::PolicySet,
        Kind::Placement,
        Kind::PlacementRule,
        Kind::PlacementBinding,
        Kind::ManagedClusterSet,
        Kind::ManagedClusterSetBinding,
        Kind::ManagedClusterView,
        Kind::ManagedClusterAction,
        Kind::ManifestWork,
        Kind::ManifestWorkReplicaSet,
        Kind::PreCachingConfig,
        Kind::Overrides,
        Kind::Campaign,
        Kind::HubWork,
    ];

    /// Where the API server keeps this kind.
    pub fn resource(self) -> Resource {
        let (group, version, kind, plural) = match self {
            Kind::ClusterGroupUpgrade => {
                ("ran.openshift.io", "v1alpha1", "ClusterGroupUpgrade", "clustergroupupgrades")
            }
            Kind::ImageBasedGroupUpgrade => {
                ("lcm.openshift.io", "v1alpha1", "ImageBasedGroupUpgrade", "imagebasedgroupupgrades")
            }
            Kind::Campaign => ("tranche.dev", "v1alpha1", "Campaign", "campaigns"),
            Kind::Plugin => ("tranche.dev", "v1alpha1", "Plugin", "plugins"),
            Kind::PluginRequirement => ("tranche.dev", "v1alpha1", "PluginRequirement", "pluginrequirements"),
            Kind::PluginRevocation => ("tranche.dev", "v1alpha1", "PluginRevocation", "pluginrevocations"),
            Kind::Request(verb) => ("tranche.dev", "v1alpha1", verb.names().1, verb.names().2),
            Kind::ManagedCluster => ("cluster.open-cluster-management.io", "v1", "ManagedCluster", "managedclusters"),
            Kind::Policy => ("policy.open-cluster-management.io", "v1", "Policy", "policies"),
            Kind::Placement => ("cluster.open-cluster-management.io", "v1beta1", "Placement", "placements"),
            Kind::PolicySet => ("policy.open-cluster-management.io", "v1beta1", "PolicySet", "policysets"),
            Kind::PlacementRule => ("apps.open-cluster-management.io", "v1", "PlacementRule", "placementrules"),
            Kind::ManagedClusterSet => {
                ("cluster.open-cluster-management.io", "v1beta2", "ManagedClusterSet", "managedclustersets")
            }
            Kind::ManagedClusterSetBinding => (
                "cluster.open-cluster-management.io",
                "v1beta2",
                "ManagedClusterSetBinding",
                "managedclustersetbindings",
            ),
            Kind::PlacementBinding => {
                ("policy.open-cluster-management.io", "v1", "PlacementBinding", "placementbindings")
            }
            Kind::ManagedClusterView => {
                ("view.open-cluster-management.io", "v1beta1", "ManagedClusterView", "managedclusterviews")
            }
            Kind::ManagedClusterAction => {
                ("action.open-cluster-management.io", "v1beta1", "ManagedClusterAction", "managedclusteractions")
            }
            Kind::ManifestWork | Kind::HubWork => {
                ("work.open-cluster-management.io", "v1", "ManifestWork", "manifestworks")
            }
            Kind::ManifestWorkReplicaSet => {
                ("work.open-cluster-management.io", "v1alpha1", "ManifestWorkReplicaSet", "manifestworkreplicasets")
            }
            Kind::PreCachingConfig => ("ran.openshift.io", "v1alpha1", "PreCachingConfig", "precachingconfigs"),
            Kind::Overrides => ("", "v1", "ConfigMap", "configmaps"),
            Kind::Event => ("events.k8s.io", "v1", "Event", "events"),
            Kind::ConfigMap => ("", "v1", "ConfigMap", "configmaps"),
            Kind::Secret => ("", "v1", "Secret", "secrets"),
            Kind::Namespace => ("", "v1", "Namespace", "namespaces"),
        };
        Resource {
            group: Name::new_static(group),
            version: Name::new_static(version),
            kind: Name::new_static(kind),
            plural: Name::new_static(plural),
            namespaced: match self {
                Kind::Request(verb) => !verb.is_hub_wide(),
                Kind::Plugin | Kind::PluginRequirement | Kind::PluginRevocation => false,
                _ => !matches!(self, Kind::ManagedCluster | Kind::ManagedClusterSet | Kind::Namespace),
            },
        }
    }

    /// This kind as grants name it.
    pub fn group_kind(self) -> GroupKind {
        let Resource { group, kind, .. } = self.resource();
        GroupKind { group, kind }
    }

    /// The label that an object must carry to be watched, for kinds of which only our own objects matter.
    pub fn watch_label(self) -> Option<&'static str> {
        match self {
            Kind::ManagedClusterView | Kind::ManagedClusterAction | Kind::ManifestWork => Some(labels::OWNER),
            Kind::HubWork => Some(labels::CAMPAIGN),
            _ => None,
        }
    }

    /// The name that an object must have to be watched, for kinds of which all others are other people's business.
    pub fn watch_name(self) -> Option<&'static str> {
        (self == Kind::Overrides).then_some(crate::precaching::OVERRIDES)
    }

    /// Whether Tranche runs on a hub that does not serve this kind. Views and actions are an ACM add-on that plain
    /// OCM lacks, and only some rollouts need works. PlacementRules come with another add-on, and the sets are only read.
    pub fn is_optional(self) -> bool {
        use Kind::*;
        matches!(self, ManagedClusterView | ManagedClusterAction | ManifestWork | HubWork | ManifestWorkReplicaSet)
            || matches!(self, PlacementRule | PolicySet | ManagedClusterSet | ManagedClusterSetBinding)
    }

    /// Whether a PlacementBinding can name this kind as what selects its clusters.
    pub fn selects_clusters(self) -> bool {
        matches!(self, Kind::Placement | Kind::PlacementRule)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.resource().kind)
    }
}

impl Resource {
    /// The `apiVersion` of its objects.
    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_string() } else { format!("{}/{}", self.group, self.version) }
    }
}
