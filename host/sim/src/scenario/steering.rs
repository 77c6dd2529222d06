//! Operators' commands as scenarios write them.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Name, steering::Verb};
use tranche_core::operator::{Command, HubCommand, SiteSelector};

use super::{edits::find, time::Offset};
use crate::{
    builder::SetupBuilder,
    input::{InputError, Place},
    world::Action,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rollout's name")]
struct Plain {
    rollout: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rollout's name, or a mapping with rollout and relapsed")]
struct Retry {
    rollout: String,
    #[serde(default)]
    relapsed: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rollout's name, or a mapping with rollout and stage")]
struct Approve {
    rollout: String,
    stage: Option<Name>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with rollout, and clusters or selector")]
struct Skip {
    rollout: String,
    #[serde(default)]
    clusters: Vec<Name>,
    selector: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "all, or a mapping with selector or until")]
struct Freeze {
    selector: Option<String>,
    until: Option<Offset>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "all, or a mapping with selector")]
struct Unfreeze {
    selector: Option<String>,
}

/// Reads the value of a verb's key. Only its form and its names are checked: the rest depends on the moment.
pub(super) fn read(verb: Verb, value: &Value, place: &Place, builder: &SetupBuilder) -> Result<Action, InputError> {
    let of_rollout = |name: &str, command| {
        let place = if value.is_string() { place.clone() } else { place.key("rollout") };
        Ok(action(target(name, &place, builder)?, command))
    };
    let selector = |text: Option<String>| {
        text.map(|text| text.parse::<SiteSelector>().map_err(|why| place.key("selector").error(why))).transpose()
    };
    match verb {
        Verb::Pause => of_rollout(&fields::<Plain>(verb, value, place)?.rollout, Command::Pause),
        Verb::Resume => of_rollout(&fields::<Plain>(verb, value, place)?.rollout, Command::Resume),
        Verb::Cancel => of_rollout(&fields::<Plain>(verb, value, place)?.rollout, Command::Cancel),
        Verb::Retry => {
            let Retry { rollout, relapsed } = fields(verb, value, place)?;
            of_rollout(&rollout, Command::Retry { relapsed })
        }
        Verb::Approve => {
            let Approve { rollout, stage } = fields(verb, value, place)?;
            of_rollout(&rollout, Command::Approve { stage })
        }
        Verb::Skip => {
            let skip: Skip = fields(verb, value, place)?;
            if skip.clusters.is_empty() && skip.selector.is_none() {
                return Err(place.error("names no site: write a mapping with rollout, and clusters or selector"));
            }
            for (index, cluster) in skip.clusters.iter().enumerate() {
                find(builder, Kind::ManagedCluster, cluster, &place.key("clusters").index(index))?;
            }
            of_rollout(&skip.rollout, Command::Skip { sites: skip.clusters, selector: selector(skip.selector)? })
        }
        Verb::Freeze => {
            let freeze: Freeze = fields(verb, value, place)?;
            let until = freeze.until.map(|until| builder.setup.zero + until.0);
            Ok(Action::Hub(HubCommand::Freeze { selector: selector(freeze.selector)?, until }))
        }
        Verb::Unfreeze => {
            let unfreeze: Unfreeze = fields(verb, value, place)?;
            Ok(Action::Hub(HubCommand::Unfreeze { selector: selector(unfreeze.selector)? }))
        }
    }
}

/// Reads a mapping, or its short form: a rollout's name, or `all`.
fn fields<T: DeserializeOwned>(verb: Verb, value: &Value, place: &Place) -> Result<T, InputError> {
    match value.as_str() {
        Some("all") if verb.is_hub_wide() => place.parse(&json!({})),
        Some(name) if !verb.is_hub_wide() => place.parse(&json!({ "rollout": name })),
        _ => place.parse(value),
    }
}

/// The rollout that a name means, or after `campaign/` the campaign. With no campaign, that may be a namespace.
pub(super) fn target(name: &str, place: &Place, builder: &SetupBuilder) -> Result<(Kind, Key), InputError> {
    let (kind, name) = match name.strip_prefix("campaign/").filter(|_| !builder.campaigns.is_empty()) {
        Some(name) => (Kind::Campaign, name),
        None => (Kind::ClusterGroupUpgrade, name),
    };
    let is_a_campaign = kind != Kind::Campaign && builder.campaigns.iter().any(|it| it.key.name == name);
    match find(builder, kind, name, place) {
        Err(_) if is_a_campaign => Err(place.error(format!("{name} is a campaign: write campaign/{name}"))),
        found => Ok((kind, found?.0)),
    }
}

pub(super) fn action((kind, key): (Kind, Key), command: Command) -> Action {
    if kind == Kind::Campaign { Action::Campaign(key, command) } else { Action::Rollout(key, command) }
}
