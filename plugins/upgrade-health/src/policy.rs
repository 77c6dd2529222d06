//! Finds the release that a Policy asks for.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::objects::Release;

/// What is read of a Policy, be it a root or the copy in a site's namespace.
#[derive(Debug, Deserialize)]
#[serde(from = "Fields")]
pub struct Policy {
    pub wish: Wish,
    /// The sites that a root is bound to, if it says.
    sites: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wish {
    Nothing,
    Release(Release),
    /// Only a rendered copy can tell.
    Templated,
}

impl Policy {
    /// What a root asks of one site.
    pub fn wish_for(&self, site: &str) -> Wish {
        if self.sites.as_ref().is_none_or(|sites| sites.contains(site)) { self.wish.clone() } else { Wish::Nothing }
    }
}

#[derive(Deserialize)]
struct Fields {
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
struct Status {
    status: Option<Vec<Site>>,
}

#[derive(Deserialize)]
struct Site {
    clustername: String,
}

impl From<Fields> for Policy {
    fn from(Fields { spec, status }: Fields) -> Policy {
        let templates = spec["policy-templates"].as_array().into_iter().flatten();
        Policy {
            wish: last(templates.map(|template| in_template(&template["objectDefinition"]["spec"]))),
            sites: status.status.map(|sites| sites.into_iter().map(|site| site.clustername).collect()),
        }
    }
}

fn last(wishes: impl DoubleEndedIterator<Item = Wish>) -> Wish {
    wishes.rev().find(|wish| *wish != Wish::Nothing).unwrap_or(Wish::Nothing)
}

fn in_template(spec: &Value) -> Wish {
    let in_list = |entries: &Value| last(entries.as_array().into_iter().flatten().map(in_entry));
    match spec["object-templates-raw"].as_str().filter(|raw| raw.contains("ClusterVersion")) {
        // Text that is no YAML has passed the rollout's validation only because it is a template.
        Some(raw) => match serde_norway::from_str(raw) {
            Ok(entries) => in_list(&entries),
            Err(_) if raw.contains("desiredUpdate") => Wish::Templated,
            Err(_) => Wish::Nothing,
        },
        None => in_list(&spec["object-templates"]),
    }
}

fn in_entry(entry: &Value) -> Wish {
    let object = &entry["objectDefinition"];
    let is_forbidden = entry["complianceType"].as_str().is_some_and(|type_| type_.eq_ignore_ascii_case("mustnothave"));
    let asked = &object["spec"]["desiredUpdate"];
    if object["kind"] != "ClusterVersion" || is_forbidden || asked.is_null() {
        return Wish::Nothing;
    }
    match Release::deserialize(asked) {
        Ok(release) if release.name().is_empty() => Wish::Nothing,
        Ok(release) if !release.name().contains("{{") => Wish::Release(release),
        _ => Wish::Templated,
    }
}
