//! The ManifestWork that carries a campaign, its grant and the top hub's freezes to a hub.

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{
    Address, Key, Kind, Name,
    campaign::{CampaignSpec, Grant, HubReport, HubStatus, HubWork},
    labels,
    policy::digest,
    steering::{Request, Verb},
};

use crate::{
    campaign::{context::Context, spec::COPY_SUFFIX},
    generator::ObjectWrite,
    hub::Hub,
};

/// What the name of a freeze's copy begins with. A top hub that is one of its own hubs does not copy those again.
const FREEZE_PREFIX: &str = "top-hub-";

/// What every hub is sent, beside its grant.
pub struct Payload {
    spec: CampaignSpec,
    skipped: Vec<Name>,
    freezes: Vec<Value>,
    pub digest: Name,
}

impl Payload {
    pub fn of(cx: &Context) -> Payload {
        let (cancel, retry) = (cx.steering.requests.is_cancelled(), cx.status.observed.retries);
        // A pause goes in the grant, which can say whose it is.
        let spec = CampaignSpec { enable: true, cancel, retry, hubs: None, grant: None, ..readable_spec(cx).clone() };
        let skipped = cx.steering.skipped().cloned().sorted().dedup().collect_vec();
        let copy = |freeze: &Request| {
            let campaign = cx.campaign.metadata.key().to_string();
            let name = format!(
                "{FREEZE_PREFIX}{:016x}",
                digest([campaign, json!([freeze.key.name, freeze.spec]).to_string()])
            );
            manifest(Kind::Request(Verb::Freeze), json!({ "name": name }), json!(freeze.spec))
        };
        let freezes = cx.hub.requests.freezes(cx.now).0.into_iter();
        let freezes = freezes.filter(|it| !it.key.name.starts_with(FREEZE_PREFIX));
        let freezes = freezes.map(copy).collect_vec();
        Payload {
            digest: format!("{:016x}", digest([json!([spec, skipped, freezes]).to_string()])).into(),
            spec,
            skipped,
            freezes,
        }
    }
}

/// The campaign's spec or, if that cannot be read, the one that the hubs have. A pause must reach them all the same.
fn readable_spec<'a>(cx: &Context<'a>) -> &'a CampaignSpec {
    let sent = || cx.campaign.status.hubs.iter().find_map(|hub| find(cx, &hub.name)?.spec.as_ref());
    cx.campaign.unreadable_spec.as_ref().and_then(|_| sent()).unwrap_or(&cx.campaign.spec)
}

fn manifest(kind: Kind, metadata: Value, spec: Value) -> Value {
    let resource = kind.resource();
    json!({ "apiVersion": resource.api_version(), "kind": resource.kind, "metadata": metadata, "spec": spec })
}

fn key(campaign: &Key, hub: &Name) -> Key {
    Key::new(hub.clone(), format!("campaign.{}.{}", campaign.namespace, campaign.name))
}

/// The campaign's work for a hub.
pub fn find<'a>(cx: &Context<'a>, hub: &Name) -> Option<&'a HubWork> {
    cx.hub.hub_works.get(&key(&cx.campaign.metadata.key(), hub))
}

/// Makes or patches a hub's work once its grant is stored, unless the work has that grant already.
pub fn send(cx: &mut Context, hub: &HubStatus, payload: &Payload) {
    let (campaign, existing) = (cx.campaign.metadata.key(), find(cx, &hub.name));
    if existing.is_some_and(|work| work.serial == hub.grant.serial || work.is_deleting) {
        return;
    }
    let (key, resource, name) =
        (key(&campaign, &hub.name), Kind::Campaign.resource(), format!("{}{COPY_SUFFIX}", campaign.name));
    let spec = CampaignSpec {
        grant: Some(Grant { skipped: payload.skipped.clone(), ..hub.grant.clone() }),
        ..payload.spec.clone()
    };
    let copy = manifest(Kind::Campaign, json!({ "namespace": campaign.namespace, "name": name }), json!(spec));
    let identifier =
        json!({ "group": resource.group, "resource": resource.plural, "namespace": campaign.namespace, "name": name });
    let spec = json!({
        // An agent applies them in order, so a freeze lands before any grant that comes with it.
        "workload": { "manifests": payload.freezes.iter().chain([&copy]).collect_vec() },
        "manifestConfigs": [{
            "resourceIdentifier": identifier,
            "feedbackRules": [{ "type": "JSONPaths", "jsonPaths": HubReport::paths(spec.rings.len()) }],
        }],
    });
    let mut metadata = json!({ "annotations": { labels::GRANT: hub.grant.serial.to_string() } });
    let write = match existing {
        Some(work) => {
            metadata["resourceVersion"] = json!(work.version);
            ObjectWrite::Patch { patch: json!({ "metadata": metadata, "spec": spec }), event: None }
        }
        None => {
            (metadata["namespace"], metadata["name"]) = (json!(key.namespace), json!(key.name));
            metadata["labels"] =
                json!({ labels::CAMPAIGN: campaign.name, labels::CAMPAIGN_NAMESPACE: campaign.namespace });
            ObjectWrite::Create(manifest(Kind::HubWork, metadata, spec))
        }
    };
    let address = (Kind::HubWork, key);
    // One hub's news must not keep another's grant back, so this does not wait for the rest of the status.
    let stored = cx.campaign.status.hubs.iter().find(|stored| stored.name == hub.name);
    cx.output.writes.extend(stored.is_some_and(|stored| stored.grant == hub.grant).then_some((address, write)));
}

/// Deletes a campaign's works, but for those that are kept. No owner reference can, since they are in other namespaces.
pub fn remove_others(hub: &Hub, campaign: &Key, is_kept: impl Fn(&Key) -> bool) -> Vec<(Address, ObjectWrite)> {
    let works =
        hub.hub_works.iter().filter(|(key, work)| work.campaign == *campaign && !work.is_deleting && !is_kept(key));
    works.map(|(key, work)| ((Kind::HubWork, key.clone()), ObjectWrite::Delete(work.uid.clone()))).collect()
}
