//! The hubs that a scenario gives a campaign.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::Name;

use super::{Scenario, WholeNumber, time::Outage};
use crate::input::{InputError, Place};

/// The most hubs that are made up.
pub const MAX_HUBS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a number, or a mapping with count or cutOff")]
struct Hubs {
    count: Option<WholeNumber>,
    #[serde(default)]
    cut_off: BTreeMap<Name, Outage>,
}

pub(super) fn read(place: &Place, written: &Value, scenario: &mut Scenario) -> Result<(), InputError> {
    let hubs: Hubs = place.parse(&if written.is_u64() { json!({ "count": written }) } else { written.clone() })?;
    scenario.hubs = hubs.count.map(|count| count.0 as usize);
    if let Some(count) = scenario.hubs.filter(|count| !(1..=MAX_HUBS).contains(count)) {
        return Err(place.error(format!("{count} is not from 1 to {MAX_HUBS}")));
    }
    let outages = hubs.cut_off.into_iter().map(|(hub, outage)| (place.key("cutOff").key(&hub), hub, outage.0));
    scenario.cut_off = outages.collect();
    Ok(())
}
