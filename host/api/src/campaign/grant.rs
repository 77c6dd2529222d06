//! What a top hub and the hubs below it tell each other: a grant goes down in a ManifestWork, and counts come up in its
//! feedback.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CampaignSpec, Counts};
use crate::{
    Key, Name, Time, is_default, items, labels,
    object::{Parts, parse_part},
};

/// What a top hub allows a hub to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    /// Rises with every change. The hub reports the one that its rollouts follow.
    pub serial: u32,
    /// No cluster starts after this time.
    pub until: Time,
    /// Why no cluster may start at all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: String,
    /// Rises when someone accepts an edit of a hop that has begun.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: u32,
    /// Whether the hub has reported before, so that a campaign there with no status has lost it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_reported: bool,
    /// What each ring may do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rings: Vec<RingGrant>,
    /// The clusters that an operator has skipped. The top hub's status leaves them out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped: Vec<Name>,
}

impl Grant {
    /// What the ring of that name may do.
    pub fn ring(&self, name: &str) -> Option<&RingGrant> {
        self.rings.iter().find(|ring| ring.name == name)
    }
}

/// A hub's part of a ring.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RingGrant {
    /// The ring's name.
    pub name: Name,
    /// Whether the rings before it have passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open: bool,
    /// How many clusters it chooses, if the ring goes by count or share.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: u32,
    /// The most clusters at once. With 0, none starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_concurrency: u32,
    /// How many of its clusters may have failed. If it is absent a ring is failing, and only those that have failed start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_failures: Option<u32>,
}

/// What a top hub knows of a hub, and has allowed it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HubStatus {
    /// The name of its ManagedCluster.
    pub name: Name,
    /// `Reporting`; `Silent`; `NotReady` if it has never reported, or cannot run the campaign; or `Leaving` if it is no
    /// longer selected, and may still follow its grant.
    #[serde(default)]
    pub state: HubState,
    /// The reason of its campaign's last condition.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Name,
    /// The message of that condition, or why the hub does not report.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// Whether its campaign holds for that reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_held: bool,
    /// The counts of each ring, as it last reported them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rings: Vec<HubRing>,
    /// Its latest grant. That is stored here before it is sent.
    pub grant: Grant,
    /// A digest of all else that is sent with the grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Name,
    /// When the oldest grant that it has not confirmed was issued.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unconfirmed_since: Option<Time>,
    /// Its counts are no older than this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reported_at: Option<Time>,
}

/// Whether a top hub hears from a hub.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "documented variants would turn the schema's plain enum into a oneOf")]
pub enum HubState {
    #[default]
    NotReady,
    Reporting,
    Silent,
    Leaving,
}

/// A hub's part of a ring, as the top hub knows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HubRing {
    /// The ring's name.
    pub name: Name,
    /// Its clusters on that hub.
    #[serde(default)]
    pub counts: Counts,
    /// The most that the hub may have in flight, under any grant that it may still follow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reserved: u32,
}

/// A ManifestWork that carries a campaign to a hub.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HubWork {
    /// Its uid.
    pub uid: Name,
    /// Its `resourceVersion`.
    pub version: Name,
    /// The campaign that made it.
    pub campaign: Key,
    /// The serial number of the grant in its spec.
    pub serial: u32,
    /// The spec of the campaign that it carries.
    pub spec: Option<CampaignSpec>,
    /// Whether it is on its way out.
    pub is_deleting: bool,
    /// Why the hub's work agent could not apply it.
    pub failure: Option<String>,
    /// What the campaign on that hub says, once it says anything.
    pub report: Option<HubReport>,
}

/// The status of a hub's campaign, as far as feedback carries it. All of it comes from one reading of that status.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HubReport {
    /// The serial number of the grant that it follows.
    pub serial: u32,
    /// Whether it is valid, so that its counts mean something.
    pub is_valid: bool,
    /// The reason of its hold; empty if it has none.
    pub hold: Name,
    /// The reason of its condition `Progressing`.
    pub reason: Name,
    /// The message of that condition.
    pub message: String,
    /// The name and the counts of each ring.
    pub rings: Vec<(Name, Counts)>,
}

impl HubReport {
    /// The feedback rule's `jsonPaths` that a report is read from, for a campaign of so many rings.
    pub fn paths(rings: usize) -> Vec<Value> {
        let path = |name: &str, path: &str| json!({ "name": name, "path": format!(".status.{path}") });
        let of = |type_: &str, field: &str| format!(r#"conditions[?(@.type=="{type_}")].{field}"#);
        let mut paths = vec![
            path("serial", "observed.grant"),
            path("hold", "hold.reason"),
            path("valid", &of("Validated", "status")),
            path("reason", &of("Progressing", "reason")),
            path("message", &of("Progressing", "message")),
        ];
        for ring in 0..rings {
            paths.push(path(&format!("{ring}.name"), &format!("rings[{ring}].name")));
            let fields = Counts::default().fields().map(|(field, _)| field);
            paths.extend(fields.map(|it| path(&format!("{ring}.{it}"), &format!("rings[{ring}].counts.{it}"))));
        }
        paths
    }

    fn read(values: &[Value]) -> Option<HubReport> {
        let values: HashMap<&str, &Value> =
            values.iter().filter_map(|value| Some((value["name"].as_str()?, &value["fieldValue"]))).collect();
        let text = |name: &str| values.get(name)?["string"].as_str();
        let number = |name: &str| u32::try_from(values.get(name)?["integer"].as_u64()?).ok();
        let ring = |ring: usize| {
            let mut counts = Counts::default();
            for (field, count) in counts.fields() {
                *count = number(&format!("{ring}.{field}"))?;
            }
            Some((text(&format!("{ring}.name"))?.into(), counts))
        };
        Some(HubReport {
            serial: number("serial")?,
            is_valid: text("valid")? == "True",
            hold: text("hold").unwrap_or_default().into(),
            reason: text("reason").unwrap_or_default().into(),
            message: text("message").unwrap_or_default().into(),
            rings: (0..).map_while(ring).collect(),
        })
    }
}

impl HubWork {
    pub(crate) fn read(parts: &Parts) -> Option<HubWork> {
        let meta = &parts.metadata;
        let campaign =
            Key::new(meta.labels.get(labels::CAMPAIGN_NAMESPACE)?.clone(), meta.labels.get(labels::CAMPAIGN)?.clone());
        let status: Value = parse_part("status", parts.status).unwrap_or_default();
        let spec: Value = parse_part("spec", parts.spec).unwrap_or_default();
        let manifests = items(&status["resourceStatus"]["manifests"]);
        let failure = |of: &Value| {
            let is_failure = |it: &&Value| it["type"] == "Applied" && it["status"] == "False";
            Some(items(&of["conditions"]).iter().find(is_failure)?["message"].as_str().unwrap_or_default().to_owned())
        };
        Some(HubWork {
            uid: meta.uid.clone(),
            version: meta.resource_version.clone(),
            campaign,
            serial: meta.annotation(labels::GRANT).and_then(|serial| serial.parse().ok()).unwrap_or(0),
            spec: items(&spec["workload"]["manifests"])
                .last()
                .and_then(|it| CampaignSpec::deserialize(&it["spec"]).ok()),
            is_deleting: meta.deletion_timestamp.is_some(),
            failure: manifests.iter().chain([&status]).find_map(failure),
            report: manifests.iter().find_map(|manifest| HubReport::read(items(&manifest["statusFeedback"]["values"]))),
        })
    }
}
