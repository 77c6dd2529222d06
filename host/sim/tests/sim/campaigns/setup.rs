//! Sets the campaign `go` up, and reads what came of it. Times in its lines are whole minutes.

use itertools::Itertools;
use tranche_api::campaign::{CampaignStatus, StoredCampaign};
use tranche_sim::world::{Action, CampaignEvent, Command, World};

use crate::{preparation::cluster_version, support::*};

pub const V16: &str = "4.16.5";
pub const V17: &str = "4.17.20";
pub const V18: &str = "4.18.9";

pub fn campaign_key() -> Key {
    cgu_key("go")
}

pub fn version_label(version: &str) -> Value {
    json!({ "openshiftVersion": version })
}

/// A patch that has a policy ask for an update.
pub fn release(update: Value) -> Value {
    cluster_version(json!({ "desiredUpdate": update }))
}

/// A hub with these sites at 4.16, and the policies `p17` and `p18`.
pub fn named_sites(names: &[String]) -> Hub {
    let hub = hub(&names.iter().map(String::as_str).collect_vec(), &["p17", "p18"]);
    let hub = hub.amend("p17", release(json!({ "version": V17 }))).amend("p18", release(json!({ "version": V18 })));
    names.iter().fold(hub, |hub, name| hub.label(name, version_label(V16)))
}

/// The same with so many sites, of which `s00` is in the lab.
pub fn sites(size: usize) -> Hub {
    in_lab(named_sites(&(0..size).map(site_name).collect_vec()), "s00")
}

pub fn in_lab(hub: Hub, site: &str) -> Hub {
    hub.label(site, json!({ "lab": "true" }))
}

pub fn failing_once(hub: Hub, site: &str) -> Hub {
    hub.site(site, |site| site.fails_at_first = Policies::All)
}

pub fn lab_ring() -> Value {
    json!({ "name": "lab", "selector": { "matchLabels": { "lab": "true" } } })
}

/// Two hops, and the rings `lab` and `rest`. Two sites go at once, with ten minutes each, and a soak takes an hour.
pub fn manifest(specs: impl IntoIterator<Item = Value>) -> Value {
    let spec = json!({
        "clusterSelector": { "matchExpressions": [{ "key": "excluded", "operator": "DoesNotExist" }] },
        "hops": [{ "version": V17, "managedPolicies": ["p17"] }, { "version": V18, "managedPolicies": ["p18"] }],
        "rings": [lab_ring(), { "name": "rest" }],
        "strategy": { "maxConcurrency": 2, "clusterTimeout": 10 },
        "promotion": { "soak": "1h" },
        "stragglers": { "after": "30m" },
        "regressionGuard": false,
    });
    json!({ "metadata": { "namespace": "default", "name": "go" }, "spec": specs.into_iter().fold(spec, merged) })
}

pub fn image_based_hop(version: &str) -> Value {
    let seed = json!({ "version": version, "image": format!("registry.example/seed:{version}") });
    json!({ "version": version, "imageBased": { "ibuSpec": { "seedImageRef": seed } } })
}

/// Part of a spec.
pub fn one_ring() -> Value {
    json!({ "rings": [{ "name": "all" }] })
}

/// Part of a spec: the usual rings, with a patch of one.
pub fn ring_with(index: usize, patch: Value) -> Value {
    let mut rings = [lab_ring(), json!({ "name": "rest" })];
    json_patch::merge(&mut rings[index], &patch);
    json!({ "rings": rings })
}

/// Part of a spec.
pub fn threshold(share: &str) -> Value {
    json!({ "promotion": { "threshold": share } })
}

pub fn tell(command: Say) -> Edit {
    Edit::Steer(Command { action: Action::Campaign(campaign_key(), command), reason: REASON.into() })
}

pub fn skipping(site: &str) -> Edit {
    tell(Say::Skip { sites: vec![site.into()], selector: None })
}

pub fn edit_campaign(spec: Value) -> Edit {
    Edit::Patch(Kind::Campaign, campaign_key(), json!({ "spec": spec }))
}

impl Hub {
    pub fn campaign(self, specs: impl IntoIterator<Item = Value>) -> Hub {
        self.with(Kind::Campaign, manifest(specs))
    }
}

/// Each start of enforcement: its minute, its site and its policy.
pub fn starts_in(world: &World) -> Vec<(i64, String, String)> {
    let starts = world.trace().iter().filter_map(|it| match &it.what {
        TraceEvent::Enforced { cluster, policy, .. } => {
            Some((it.at.num_minutes(), cluster.to_string(), policy.name.to_string()))
        }
        _ => None,
    });
    starts.collect()
}

/// The last condition of `go`: `True Completed: message`.
pub fn verdict_in(world: &World) -> String {
    let last = world.campaign(&campaign_key()).unwrap().status.conditions.last().unwrap();
    format!("{:?} {}: {}", last.status, last.reason, last.message)
}

impl Run {
    pub fn stored(&self) -> &StoredCampaign {
        self.world.campaign(&campaign_key()).unwrap()
    }

    pub fn campaign(&self) -> &CampaignStatus {
        &self.stored().status
    }

    /// `5 s00 p17`.
    pub fn hop_starts(&self) -> Vec<String> {
        starts_in(&self.world).iter().map(|(at, site, policy)| format!("{at} {site} {policy}")).collect()
    }

    /// The sites on which anything was enforced.
    pub fn started(&self) -> Vec<String> {
        starts_in(&self.world).into_iter().map(|(_, site, _)| site).sorted().dedup().collect()
    }

    /// For each of them, all that was: `s00 p17 p18`.
    pub fn hops_taken(&self) -> Vec<String> {
        let by_site = starts_in(&self.world).into_iter().map(|(_, site, policy)| (site, policy)).into_group_map();
        by_site.into_iter().sorted().map(|(site, policies)| format!("{site} {}", policies.join(" "))).collect()
    }

    /// Each reason that `Progressing` has had, as it came: `5 Paused`.
    pub fn states(&self) -> Vec<String> {
        let reasons = self.world.trace().iter().filter_map(|it| match &it.what {
            TraceEvent::Campaign { news: CampaignEvent::Condition(new), .. } if new.type_ == "Progressing" => {
                Some((it.at, &new.reason))
            }
            _ => None,
        });
        reasons.dedup_by(|a, b| a.1 == b.1).map(|(at, reason)| format!("{} {reason}", at.num_minutes())).collect()
    }

    #[track_caller]
    pub fn verdict(&self) -> String {
        assert!(self.campaign().completed_at.is_some(), "it has not ended: {}", verdict_in(&self.world));
        verdict_in(&self.world)
    }

    pub fn message(&self) -> String {
        self.campaign().conditions.last().unwrap().message.clone()
    }

    /// The reason of its hold; empty if it has none.
    pub fn hold(&self) -> String {
        self.campaign().hold.iter().map(|hold| &hold.reason).join("")
    }

    /// `s01 s02: cause`.
    pub fn stragglers(&self) -> Vec<String> {
        self.campaign().stragglers.iter().map(|it| format!("{}: {}", it.clusters.iter().join(" "), it.cause)).collect()
    }

    /// The version that each site really has.
    pub fn versions(&self) -> Vec<String> {
        let names = self.world.list(Kind::ManagedCluster).map(|it| it["metadata"]["name"].as_str().unwrap());
        names.map(|name| self.world.version(name).unwrap().to_string()).collect()
    }

    /// Why commands were refused.
    pub fn refusals(&self) -> Vec<String> {
        use tranche_sim::world::Answer::Refused;
        self.lines(
            |what| if let TraceEvent::Steered { answer: Refused(why), .. } = what { Some(why.clone()) } else { None },
        )
    }
}
