//! What is read of a BareMetalHost, and what metal3's operator means by it.

use chrono::TimeDelta;
use serde::Deserialize;
use tranche_sdk::hub::Object;

use crate::{
    Time,
    site::{last_write, time},
};

pub const KIND: &str = "BareMetalHost.metal3.io";
/// A host's own finalizers, in the order of their removal: the installer's work needs the operator, not the reverse.
pub const FINALIZERS: [&str; 2] = ["bmac.agent-install.openshift.io/deprovision", "baremetalhost.metal3.io"];
/// What the operator puts on the Secrets that a host uses.
pub const SECRET_FINALIZER: &str = "baremetalhost.metal3.io/secret";
pub const CLEANING: &str = "/spec/automatedCleaningMode";
pub const CLEANING_OFF: &str = "disabled";

/// The operator gives a failing step up after this many errors. A host that has more is only going round.
const LAST_RETRY: u32 = 4;
/// The states from which a deleted host is cleaned.
const CLEANED_FROM: [&str; 3] = ["provisioning", "provisioned", "deprovisioning"];
const OTHER_STATES: [&str; 11] = [
    "",
    "unmanaged",
    "registering",
    "match profile",
    "preparing",
    "ready",
    "available",
    "externally provisioned",
    "inspecting",
    "powering off before delete",
    "deleting",
];

pub type Host = Object<Body>;

#[derive(Deserialize)]
pub struct Body {
    spec: Option<Spec>,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    automated_cleaning_mode: Option<String>,
    bmc: Bmc,
    image: Image,
    preprovisioning_network_data_name: String,
    user_data: Reference,
    network_data: Reference,
    meta_data: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Bmc {
    credentials_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Image {
    oci_auth_secret_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    name: String,
    namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub error_type: String,
    pub error_message: String,
    error_count: u32,
    last_updated: Option<String>,
    pub provisioning: Provisioning,
    operation_history: History,
    good_credentials: Credentials,
    tried_credentials: Credentials,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Provisioning {
    pub state: Option<String>,
    /// Its node in Ironic; empty if it was never registered.
    #[serde(rename = "ID")]
    pub id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct History {
    deprovision: Operation,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Operation {
    start: Option<String>,
    end: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Credentials {
    credentials: Reference,
}

/// A host that is being deleted, and whose every field is understood.
pub struct Leaving<'a> {
    pub object: &'a Host,
    pub status: &'a Status,
    pub state: &'a str,
    pub cleans: bool,
    /// The last sign of progress.
    pub moved: Time,
    /// The latest that the operator tries again, if it is backing off.
    pub retry: Option<Time>,
    /// The last write to anything but its status; `None` if the hub keeps no record of writes.
    pub edited: Option<Time>,
}

impl<'a> Leaving<'a> {
    /// An error says what is in doubt, and reads on from the host's name.
    pub fn new(object: &'a Host) -> Result<Self, String> {
        let deleted = time(&object.metadata.deletion_timestamp)?.ok_or("is not being deleted yet")?;
        let spec = object.body.spec.as_ref().ok_or("has no spec")?;
        let status = object.body.status.as_ref().ok_or("has no status")?;
        let state = status.provisioning.state.as_deref().ok_or("has no provisioning state")?;
        if !CLEANED_FROM.contains(&state) && !OTHER_STATES.contains(&state) {
            return Err(format!("is in the unknown state {state:?}"));
        }
        let cleans = match spec.automated_cleaning_mode.as_deref() {
            None | Some("metadata") => true,
            Some(CLEANING_OFF) => false,
            Some(mode) => return Err(format!("has the unknown cleaning mode {mode:?}")),
        };
        let updated = time(&status.last_updated)?.or(last_write(&object.metadata, "status")?);
        let updated = updated.filter(|_| status.error_count <= LAST_RETRY);
        let retry =
            updated.filter(|_| status.error_count > 0).map(|at| at + TimeDelta::minutes(1 << status.error_count));
        let Operation { start, end } = &status.operation_history.deprovision;
        let moved = [updated, time(start)?, time(end)?].into_iter().flatten().fold(deleted, Time::max);
        Ok(Leaving { object, status, state, cleans, moved, retry, edited: last_write(&object.metadata, "")? })
    }

    pub fn name(&self) -> &'a str {
        &self.object.metadata.name
    }

    /// Whether the operator means to wipe its disks before it lets go.
    pub fn awaits_cleaning(&self) -> bool {
        self.cleans
            && CLEANED_FROM.contains(&self.state)
            && self.annotation("baremetalhost.metal3.io/detached").is_none()
    }

    /// The annotation by which somebody holds its deletion up on purpose, and what that does.
    pub fn hold(&self) -> Option<(&'static str, &'static str)> {
        let holds = [
            ("baremetalhost.metal3.io/paused", "", "stops its operator"),
            ("baremetalhost.metal3.io/detached", "delay", "delays its deletion"),
            (
                "bmac.agent-install.openshift.io/remove-agent-and-node-on-delete",
                "",
                "has its node drained first, and keeps cleaning on",
            ),
        ];
        let found = holds.into_iter().find(|(key, part, _)| self.annotation(key).is_some_and(|it| it.contains(part)));
        found.map(|(key, _, effect)| (key, effect))
    }

    fn annotation(&self, key: &str) -> Option<&String> {
        self.object.metadata.annotations.get(key)
    }
}

/// The namespace and name of every Secret that a host names, in any role.
pub fn secrets(host: &Host) -> impl Iterator<Item = (&str, &str)> {
    let (spec, status) = (host.body.spec.iter(), host.body.status.iter());
    let beside = spec.clone().flat_map(|spec| {
        [&spec.bmc.credentials_name, &spec.preprovisioning_network_data_name, &spec.image.oci_auth_secret_name]
    });
    let anywhere = (spec.flat_map(|spec| [&spec.user_data, &spec.network_data, &spec.meta_data]))
        .chain(status.flat_map(|status| [&status.good_credentials.credentials, &status.tried_credentials.credentials]));
    let all = beside.map(|name| ("", name)).chain(anywhere.map(|it| (it.namespace.as_str(), &it.name)));
    all.filter(|(_, name)| !name.is_empty()).map(|(namespace, name)| {
        (if namespace.is_empty() { host.metadata.namespace.as_str() } else { namespace }, name.as_str())
    })
}
