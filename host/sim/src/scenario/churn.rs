//! Sites that join the hub, leave it and are relabelled as time goes by.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tranche_api::{Key, Kind, Labels, Name, cluster::VERSION_LABEL, labels};

use super::{choice::shuffle, time::Offset};
use crate::{
    builder::SetupBuilder,
    input::{InputError, Place},
    world::Edit,
};

/// How much of the fleet changes, and in what time.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with percent and over")]
pub(crate) struct Churn {
    percent: f64,
    over: Offset,
}

impl Churn {
    pub(super) fn read(place: &Place, written: &Value) -> Result<Churn, InputError> {
        let churn: Churn = place.parse(written)?;
        if !(0.0..=100.0).contains(&churn.percent) {
            return Err(place.key("percent").error(format!("{} is not a percentage from 0 to 100", churn.percent)));
        }
        Ok(churn)
    }

    /// Spreads the changes evenly over the time. Each is about a site of its own, and the three kinds take turns.
    pub fn apply(&self, builder: &mut SetupBuilder) {
        let mut sites = builder.clusters.keys().cloned().collect_vec();
        shuffle(&mut sites, builder.setup.seed, "churn");
        let changes = (sites.len() as f64 * self.percent / 100.0).ceil() as usize;
        let width = changes.div_ceil(3).to_string().len();
        let taken = sites.iter().filter(|name| name.starts_with("new-")).cloned().collect_vec();
        let mut names =
            (1..).map(|number| Name::from(format!("new-{number:0width$}"))).filter(|it| !taken.contains(it));
        for (index, (site, other)) in sites.iter().zip(sites.iter().rev()).take(changes).enumerate() {
            let at = chrono::TimeDelta::seconds(self.over.0.num_seconds() * (index as i64 + 1) / changes as i64);
            let (kind, key) = (Kind::ManagedCluster, Key::global(site.clone()));
            match index % 3 {
                0 => builder.make_up_arrival(names.next().unwrap_or_default(), site, at),
                1 => builder.setup.edits.push((at, Edit::Delete(kind, key))),
                _ => {
                    let patch = relabelling(&builder.clusters[site].labels, &builder.clusters[other].labels);
                    builder.setup.edits.push((at, Edit::Patch(kind, key, patch)));
                }
            }
        }
    }
}

/// The patch that gives a site another's labels, but for those that say who it is and how far it has come.
fn relabelling(own: &Labels, other: &Labels) -> Value {
    let stays = |key: &str| [labels::CLUSTER_NAME, labels::ZTP_DONE].contains(&key) || key.starts_with(VERSION_LABEL);
    let keys = own.keys().chain(other.keys()).filter(|key| !stays(key));
    let labels: Map<_, _> = keys.map(|key| (key.to_string(), json!(other.get(key)))).collect();
    json!({ "metadata": { "labels": labels } })
}
