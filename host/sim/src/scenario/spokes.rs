//! Objects on the spokes, as scenarios write them.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use tranche_api::Name;

use super::time::Moment;
use crate::{
    input::{self, Fault, Place, Source},
    outside::{Since, SpokeRule, identify},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with keys such as clusters, objects and files")]
struct Terms {
    clusters: Option<Vec<Name>>,
    at: Option<Moment>,
    after: Option<Moment>,
    #[serde(default)]
    files: Vec<PathBuf>,
    #[serde(default)]
    objects: Vec<Value>,
    #[serde(default)]
    gone: Vec<Value>,
}

/// Reads a rule, and adds the files that it reads to `read_files`.
pub(super) fn read(place: &Place, value: &Value, read_files: &mut Vec<PathBuf>) -> Result<SpokeRule, Fault> {
    let terms: Terms = place.parse(value)?;
    let since = match (terms.at, terms.after) {
        (None, None) => Since::Always,
        (Some(at), None) => Since::Zero(at.0),
        (None, Some(after)) => Since::Enforced(after.0),
        (Some(_), Some(_)) => return Err(place.key("after").fault("give either at or after")),
    };
    if terms.clusters.as_ref().is_some_and(Vec::is_empty) {
        return Err(place.key("clusters").fault("is empty: name some, or leave it out to mean all"));
    }
    let mut objects = vec![];
    for (index, path) in terms.files.iter().enumerate() {
        let sources = Source::find(&place.folder().join(path));
        for source in sources.map_err(|fault| place.key("files").index(index).fault(fault))? {
            read_files.extend(source.path.clone());
            objects.extend(input::objects_in(source)?);
        }
    }
    let listed = |key, list: Vec<Value>| {
        list.into_iter().enumerate().map(move |(index, object)| (place.key(key).index(index), object))
    };
    let objects: Vec<_> =
        objects.into_iter().chain(listed("objects", terms.objects)).map(whole).collect::<Result<_, _>>()?;
    let gone: Vec<_> = listed("gone", terms.gone).map(whole).collect::<Result<_, _>>()?;
    if objects.is_empty() && gone.is_empty() {
        return Err(place.fault("has no object: add objects, files or gone"));
    }
    Ok(SpokeRule {
        clusters: terms.clusters.map(|names| names.into_iter().collect()),
        since,
        objects: objects.into(),
        gone,
    })
}

/// An object that says what it is.
pub(super) fn whole((place, object): (Place, Value)) -> Result<Value, Fault> {
    match identify(&object) {
        Some(_) if object["apiVersion"].is_string() => Ok(object),
        _ => Err(place.fault("an object needs apiVersion, kind and metadata.name")),
    }
}
