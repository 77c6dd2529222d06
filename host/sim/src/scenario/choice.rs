//! Which sites an entry of a scenario is about.

use sha2::{Digest, Sha256};
use tranche_api::Name;
use tranche_core::operator::SiteSelector;

use super::no_such;
use crate::{
    builder::SetupBuilder,
    input::{InputError, Place},
};

/// Some sites, by name or by label, and perhaps only a share of those. The default is every site.
#[derive(Clone, Default)]
pub(super) struct Choice {
    clusters: Option<Vec<Name>>,
    selector: Option<(String, SiteSelector)>,
    percent: Option<f64>,
}

impl Choice {
    /// Reads the keys `clusters`, `selector` and `percent` of the entry at `place`.
    pub fn new(
        place: &Place,
        clusters: Option<Vec<Name>>,
        selector: Option<String>,
        percent: Option<f64>,
    ) -> Result<Choice, InputError> {
        if let Some(percent) = percent.filter(|percent| !(0.0..=100.0).contains(percent)) {
            return Err(place.key("percent").error(format!("{percent} is not a percentage from 0 to 100")));
        }
        check_not_empty(place, "clusters", clusters.as_deref())?;
        if clusters.is_some() && selector.is_some() {
            return Err(place.key("selector").error("give either clusters or selector"));
        }
        let selector = selector.map(|text| text.parse::<SiteSelector>().map(|parsed| (text, parsed)));
        Ok(Choice {
            clusters,
            selector: selector.transpose().map_err(|why| place.key("selector").error(why))?,
            percent,
        })
    }

    pub fn is_every_site(&self) -> bool {
        self.clusters.is_none() && self.selector.is_none() && self.percent.is_none()
    }

    /// The sites. Entries with different `draw`s get independent shares.
    pub fn sites(&self, place: &Place, draw: &str, builder: &mut SetupBuilder) -> Result<Vec<Name>, InputError> {
        let mut named = self.clusters.iter().flatten().enumerate();
        if let Some((index, name)) = named.find(|(_, name)| !builder.clusters.contains_key(*name)) {
            let known = builder.clusters.keys().map(Name::as_str);
            return Err(place.key("clusters").index(index).error(no_such("cluster", name, known)));
        }
        let mut chosen = match (&self.clusters, &self.selector) {
            (Some(names), _) => names.clone(),
            (_, Some((text, selector))) => select(&place.key("selector"), text, selector, builder)?,
            (None, None) => builder.clusters.keys().cloned().collect(),
        };
        if let Some(percent) = self.percent {
            shuffle(&mut chosen, builder.setup.seed, draw);
            chosen.truncate((chosen.len() as f64 * percent / 100.0).ceil() as usize);
        }
        Ok(chosen)
    }
}

/// A term that no site meets is a mistake. That no site meets them all may be only the luck of one seed.
fn select(
    place: &Place,
    text: &str,
    selector: &SiteSelector,
    builder: &mut SetupBuilder,
) -> Result<Vec<Name>, InputError> {
    let selected = builder.selected(selector);
    if selected.is_empty() {
        if let Some(term) = builder.unmet_term(selector) {
            let remedy = "a made-up cluster has only the labels that the rollouts select, and the scenario's labels";
            return Err(place.error(format!("no cluster matches {term}: {remedy}")));
        }
        builder.remarks.warnings.push(place.error(format!("no cluster matches all of {text}")).to_string());
    }
    Ok(selected)
}

pub(super) fn check_not_empty(place: &Place, key: &str, names: Option<&[Name]>) -> Result<(), InputError> {
    match names {
        Some([]) => Err(place.key(key).error("is empty: name some, or leave it out to mean all")),
        _ => Ok(()),
    }
}

/// Puts sites in the order of one draw. A hash, unlike a generator's stream, is the same in every release and on every
/// machine.
pub(super) fn shuffle(sites: &mut [Name], seed: u64, draw: &str) {
    sites.sort_by_cached_key(|name| Sha256::digest(format!("{seed} {draw} {name}")).to_vec());
}
