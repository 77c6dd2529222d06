//! A Terminating namespace, and what is left in it.

use std::collections::BTreeMap;

use serde::Deserialize;
use tranche_sdk::hub::{Meta, Object};

use crate::{
    Time,
    host::{self, Host, SECRET_FINALIZER},
};

pub const NAMESPACE: &str = "Namespace";
pub const SECRET: &str = "Secret";
pub const LABEL: &str = "cluster.open-cluster-management.io/managedCluster";
pub const IMAGES: &str = "preprovisioningimages.metal3.io";

/// The kinds in a namespace that a diagnosis cannot do without.
pub const ALWAYS_READ: [&str; 2] = [host::KIND, SECRET];
/// The kinds that often hold a site, by the names that a namespace's conditions give them.
pub const KINDS: [(&str, &str); 12] = [
    ("baremetalhosts.metal3.io", host::KIND),
    ("secrets", SECRET),
    (IMAGES, "PreprovisioningImage.metal3.io"),
    ("dataimages.metal3.io", "DataImage.metal3.io"),
    ("hardwaredata.metal3.io", "HardwareData.metal3.io"),
    ("agents.agent-install.openshift.io", "Agent.agent-install.openshift.io"),
    ("infraenvs.agent-install.openshift.io", "InfraEnv.agent-install.openshift.io"),
    ("agentclusterinstalls.extensions.hive.openshift.io", "AgentClusterInstall.extensions.hive.openshift.io"),
    ("clusterdeployments.hive.openshift.io", "ClusterDeployment.hive.openshift.io"),
    ("manifestworks.work.open-cluster-management.io", "ManifestWork.work.open-cluster-management.io"),
    ("managedclusteraddons.addon.open-cluster-management.io", "ManagedClusterAddOn.addon.open-cluster-management.io"),
    ("rolebindings.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io"),
];

/// The conditions by which the namespace controller says that it could not do its work.
const FAILURES: [&str; 3] = [
    "NamespaceDeletionDiscoveryFailure",
    "NamespaceDeletionGroupVersionParsingFailure",
    "NamespaceDeletionContentFailure",
];

pub type Namespace = Object<NamespaceBody>;
/// An object of which only the metadata matters.
pub type Held = Object<Nothing>;
/// A host that uses each Secret, by the Secret's namespace and name; or why not every host could be read.
pub type Users = Result<BTreeMap<(String, String), String>, String>;

#[derive(Deserialize)]
pub struct Nothing {}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamespaceBody {
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    message: String,
}

pub struct Site {
    pub namespace: Namespace,
    pub hosts: Vec<Host>,
    pub secrets: Vec<Held>,
    pub others: Vec<Held>,
    /// Why it is not known which hosts and Secrets it has.
    pub unread: Option<String>,
}

impl Site {
    pub fn new(namespace: Namespace) -> Site {
        Site { namespace, hosts: vec![], secrets: vec![], others: vec![], unread: None }
    }

    pub fn name(&self) -> &str {
        &self.namespace.metadata.name
    }

    pub fn is_labelled(&self) -> bool {
        self.namespace.metadata.labels.contains_key(LABEL)
    }

    /// A Secret that a host owned counts, or an unlabelled site would drop out of sight with its last host.
    pub fn is_site(&self) -> bool {
        self.is_labelled() || !self.hosts.is_empty() || self.host_secrets().any(is_hosts_own)
    }

    /// The Secrets that are held for a host.
    pub fn host_secrets(&self) -> impl Iterator<Item = &Held> {
        self.secrets.iter().filter(|secret| secret.metadata.finalizers.iter().any(|name| name == SECRET_FINALIZER))
    }

    /// Those of them that no host in this namespace names or owns.
    pub fn spare_secrets(&self) -> impl Iterator<Item = &Held> {
        let uses = |host: &Host, secret: &Meta| {
            host::secrets(host).any(|used| used == (&secret.namespace, &secret.name))
                || secret.owner_references.iter().any(|owner| owner.uid == host.metadata.uid)
        };
        self.host_secrets().filter(move |secret| !self.hosts.iter().any(|host| uses(host, &secret.metadata)))
    }

    /// The kind and metadata of every object that was read.
    pub fn objects(&self) -> impl Iterator<Item = (&str, &Meta)> {
        let hosts = self.hosts.iter().map(|host| (host.kind.as_str(), &host.metadata));
        hosts.chain(self.secrets.iter().chain(&self.others).map(|held| (held.kind.as_str(), &held.metadata)))
    }

    /// Why the namespace controller cannot empty it, if that is not for finalizers.
    pub fn failure(&self) -> Option<&str> {
        FAILURES.into_iter().find_map(|failure| self.condition(failure))
    }

    /// The resources that the namespace controller last found in it, with their counts.
    pub fn remaining(&self) -> impl Iterator<Item = (&str, &str)> {
        self.counts("NamespaceContentRemaining").map(|(resource, count)| (resource.trim_end_matches('.'), count))
    }

    /// The finalizers that the namespace controller last found in it.
    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.counts("NamespaceFinalizersRemaining").map(|(finalizer, _)| finalizer)
    }

    /// Reads "...: a has 1 resource instances, b has 2 resource instances", or the same with "in".
    fn counts(&self, condition: &str) -> impl Iterator<Item = (&str, &str)> {
        let list = self.condition(condition).and_then(|message| message.split_once(": ")).unwrap_or_default().1;
        list.split(", ").filter_map(|item| {
            let mut words = item.split(' ');
            words.next().zip(words.nth(1))
        })
    }

    fn condition(&self, type_: &str) -> Option<&str> {
        let mut conditions = self.namespace.body.status.conditions.iter();
        conditions.find(|it| it.r#type == type_ && it.status == "True").map(|it| it.message.as_str())
    }
}

/// Whether a Secret says that it belongs to a host.
pub fn is_hosts_own(secret: &Held) -> bool {
    secret.metadata.owner_references.iter().any(|owner| owner.kind == "BareMetalHost")
}

/// Reads a timestamp. An error reads on from the name of its object.
pub fn time(text: &Option<String>) -> Result<Option<Time>, String> {
    let parse = |text: &String| text.parse().map_err(|_| format!("has the unreadable time {text:?}"));
    text.as_ref().map(parse).transpose()
}

/// When an object, or a subresource of it, was last written.
pub fn last_write(object: &Meta, subresource: &str) -> Result<Option<Time>, String> {
    let mut writes = object.managed_fields.iter().filter(|write| write.subresource == subresource);
    writes.try_fold(None, |last, write| Ok(last.max(time(&write.time)?)))
}
