//! Finds what one CRD takes, and another would drop or refuse.

mod limits;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, CustomResourceDefinitionVersion as Version, JSONSchemaProps as Schema,
    JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};

/// The fields that the API server keeps whether a schema lists them or not.
const IMPLIED: [&str; 3] = [".apiVersion", ".kind", ".metadata"];

/// Where a CRD falls short of another.
#[derive(Default)]
struct Gaps {
    /// The paths of the fields that it lacks.
    dropped: Vec<String>,
    /// All else, in words.
    stricter: Vec<String>,
}

/// The paths of the fields that `ours` has and `theirs` lacks.
pub(super) fn missing_fields(ours: &Crd, theirs: &Crd) -> Vec<String> {
    Gaps::between(ours, theirs).dropped
}

/// Each reason why a request that works under `base` might fail, or store something else, under `other`.
pub fn shortfalls(base: &Crd, other: &Crd) -> Vec<String> {
    let (Gaps { dropped, stricter }, kept) = (Gaps::between(base, other), names(other));
    let lost = names(base).into_iter().filter(|name| !kept.contains(name)).map(|name| format!("{name} is missing"));
    lost.chain(dropped.iter().map(|path| format!("{path} is dropped"))).chain(stricter).collect()
}

/// All that a client may find the objects by.
fn names(crd: &Crd) -> Vec<String> {
    let (spec, names) = (&crd.spec, &crd.spec.names);
    let mut all = vec![
        format!("the group {}", spec.group),
        format!("the scope {}", spec.scope),
        format!("the kind {}", names.kind),
        format!("the list kind {}", names.list_kind.clone().unwrap_or(format!("{}List", names.kind))),
        format!("the plural {}", names.plural),
        format!("the singular {}", names.singular.clone().unwrap_or(names.kind.to_lowercase())),
    ];
    all.extend(names.short_names.iter().flatten().map(|name| format!("the short name {name}")));
    all.extend(names.categories.iter().flatten().map(|name| format!("the category {name}")));
    let selectable = spec.versions.iter().flat_map(|version| version.selectable_fields.iter().flatten());
    all.extend(selectable.map(|field| format!("the selectable field {}", field.json_path)));
    all
}

fn root(version: &Version) -> Option<&Schema> {
    version.schema.as_ref()?.open_api_v3_schema.as_ref()
}

impl Gaps {
    fn between(base: &Crd, other: &Crd) -> Gaps {
        let mut gaps = Gaps::default();
        for version in base.spec.versions.iter().filter(|version| version.served) {
            let served = other.spec.versions.iter().find(|other| other.served && other.name == version.name);
            match (root(version), served.and_then(root)) {
                (Some(base), Some(other)) => gaps.compare("", base, other),
                (_, None) => gaps.dropped.push(format!("all of {}", version.name)),
                (None, Some(_)) => gaps.stricter.push(format!("{} has no schema to compare", version.name)),
            }
            let subresources = |version: &Version| version.subresources.clone().unwrap_or_default();
            if served.is_some_and(|served| subresources(served) != subresources(version)) {
                gaps.stricter.push(format!("{} has other subresources", version.name));
            }
        }
        gaps
    }

    fn compare(&mut self, path: &str, base: &Schema, other: &Schema) {
        let place = if path.is_empty() { "the object" } else { path };
        self.stricter.extend(limits::stricter(base, other).iter().map(|words| format!("{place} {words}")));
        if keeps_all(base) && !keeps_all(other) {
            self.dropped.push(format!("{path}.*"));
        }
        // A field that only `other` names narrows a map, or an object that takes anything.
        let anything = Schema { x_kubernetes_preserve_unknown_fields: Some(true), ..Schema::default() };
        let unnamed = element(base).or(keeps_all(base).then_some(&anything));
        let added = other.properties.iter().flatten().filter(|(name, _)| field(base, name).is_none());
        let added = added.filter_map(|(name, _)| Some((name, unnamed?)));
        let fields = base.properties.iter().flatten().chain(added);
        let fields = fields.map(|(name, base)| (format!("{path}.{name}"), base, field(other, name)));
        let elements = element(base).map(|base| (format!("{path}[*]"), base, element(other)));
        for (path, base, counterpart) in fields.chain(elements) {
            match counterpart {
                Some(other) => self.compare(&path, base, other),
                None if keeps_all(other) || IMPLIED.contains(&path.as_str()) => {}
                None => self.dropped.push(path),
            }
        }
    }
}

fn field<'a>(schema: &'a Schema, name: &str) -> Option<&'a Schema> {
    schema.properties.as_ref()?.get(name)
}

fn keeps_all(schema: &Schema) -> bool {
    schema.x_kubernetes_preserve_unknown_fields == Some(true)
}

/// The schema of a list's items or of a map's values.
fn element(schema: &Schema) -> Option<&Schema> {
    match (&schema.items, &schema.additional_properties) {
        (Some(JSONSchemaPropsOrArray::Schema(element)), _) | (_, Some(JSONSchemaPropsOrBool::Schema(element))) => {
            Some(element)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests;
