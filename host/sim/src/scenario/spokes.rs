//! Objects on the spokes, as scenarios write them.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use tranche_api::Name;

use super::{
    choice::check_not_empty,
    time::{Offset, since},
};
use crate::{
    input::{self, InputError, Place, Source},
    outside::{SpokeRule, identify},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with keys such as clusters, objects and files")]
struct SpokeFields {
    clusters: Option<Vec<Name>>,
    at: Option<Offset>,
    after: Option<Offset>,
    #[serde(default)]
    files: Vec<PathBuf>,
    #[serde(default)]
    objects: Vec<Value>,
    #[serde(default)]
    gone: Vec<Value>,
}

/// Reads a rule, and adds the files that it reads to `read_files`.
pub(super) fn read(place: &Place, value: &Value, read_files: &mut Vec<PathBuf>) -> Result<SpokeRule, InputError> {
    let fields: SpokeFields = place.parse(value)?;
    let since = since(place, fields.at, fields.after)?;
    check_not_empty(place, "clusters", fields.clusters.as_deref())?;
    let mut objects = vec![];
    for (index, path) in fields.files.iter().enumerate() {
        let sources = Source::find(&place.folder().join(path));
        for source in sources.map_err(|fault| place.key("files").index(index).error(fault))? {
            read_files.extend(source.path.clone());
            objects.extend(input::objects_in(source)?);
        }
    }
    let listed = |key, list: Vec<Value>| {
        list.into_iter().enumerate().map(move |(index, object)| (place.key(key).index(index), object))
    };
    let objects: Vec<_> =
        objects.into_iter().chain(listed("objects", fields.objects)).map(whole).collect::<Result<_, _>>()?;
    let gone: Vec<_> = listed("gone", fields.gone).map(whole).collect::<Result<_, _>>()?;
    if objects.is_empty() && gone.is_empty() {
        return Err(place.error("has no object: add objects, files or gone"));
    }
    Ok(SpokeRule {
        clusters: fields.clusters.map(|names| names.into_iter().collect()),
        since,
        objects: objects.into(),
        gone,
    })
}

/// An object that says what it is.
pub(super) fn whole((place, object): (Place, Value)) -> Result<Value, InputError> {
    match identify(&object) {
        Some(_) if object["apiVersion"].is_string() => Ok(object),
        _ => Err(place.error("an object needs apiVersion, kind and metadata.name")),
    }
}
