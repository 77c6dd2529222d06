//! What a child policy takes from its root, and what a site reads of its templates.

use std::{
    cell::OnceCell,
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
};

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tranche_api::{Labels, Name, items, object::Body, version::Version};

use super::versions;

const DISABLE_TEMPLATES: &str = "policy.open-cluster-management.io/disable-templates";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A policy's labels, annotations and spec. The children of one root share it.
#[derive(Debug)]
pub struct Content {
    pub labels: Labels,
    pub annotations: Labels,
    /// The spec as it is written, and as a binding that enforces it leaves it.
    specs: [Box<RawValue>; 2],
    /// What the engine read of the first child with each of them.
    pub parsed: [OnceCell<Body>; 2],
    /// The policy's `remediationAction`, which overrides its templates'.
    action: Option<Action>,
    /// A policy with no templates has one here with no name, which no status shows.
    pub templates: Vec<Rc<Template>>,
}

/// A `remediationAction`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Inform,
    InformOnly,
    Enforce,
}

/// One of the `policy-templates`.
#[derive(Debug, PartialEq)]
pub struct Template {
    pub name: Name,
    definition: Value,
    /// A hash of what it asks of a site. How it is enforced, reported and evaluated is no part of that.
    pub demand: u64,
    /// The release that a site has once it meets it.
    pub release: Option<Version>,
    /// With `ignorePending`: the policies and templates that it waits for, each with the compliance that it wants.
    pub waits_for: Vec<(Name, bool)>,
}

impl Content {
    /// Reads a policy as it stands.
    pub fn read(policy: &Value) -> Content {
        let read = |field| Labels::deserialize(&policy["metadata"][field]).unwrap_or_default();
        let mut annotations = read("annotations");
        annotations.remove(LAST_APPLIED);
        let spec = if policy["spec"].is_object() { policy["spec"].clone() } else { json!({}) };
        let mut enforced = spec.clone();
        enforced["remediationAction"] = "enforce".into();
        let written = Some(items(&spec["policy-templates"])).filter(|all| !all.is_empty()).unwrap_or(&[Value::Null]);
        Content {
            labels: read("labels"),
            annotations,
            action: Action::read(&spec),
            templates: written.iter().map(|it| Template::read(it, &spec)).unique_by(|it| it.name.clone()).collect(),
            specs: [raw(&spec), raw(&enforced)],
            parsed: Default::default(),
        }
    }

    /// Reads a root policy, with this value in place of each of its hub templates.
    pub fn render(root: &Value, value: &str) -> Content {
        let is_literal = |object: &Value| object["metadata"]["annotations"][DISABLE_TEMPLATES] == "true";
        let mut child = root.clone();
        let templates = child.pointer_mut("/spec/policy-templates").and_then(Value::as_array_mut);
        for template in templates.into_iter().flatten() {
            if !is_literal(root) && !is_literal(&template["objectDefinition"]) {
                fill_in(template, value);
            }
        }
        Content::read(&child)
    }

    /// The new content, whose last template stands for this release.
    pub fn leading_to(mut self, release: Option<&Version>) -> Content {
        if let Some(last) = self.templates.last_mut().and_then(Rc::get_mut).filter(|_| release.is_some()) {
            last.release = release.cloned();
        }
        self
    }

    pub fn spec(&self, overridden: bool) -> &RawValue {
        &self.specs[usize::from(overridden)]
    }

    pub fn has_metadata_of(&self, other: &Content) -> bool {
        (&self.labels, &self.annotations) == (&other.labels, &other.annotations)
    }

    /// Whether the policy is enforced, given whether a binding overrides its action.
    pub fn is_enforced(&self, overridden: bool) -> bool {
        overridden || self.action == Some(Action::Enforce)
    }

    /// The action that a template has on the site.
    pub fn action_of(&self, template: &Template, overridden: bool) -> Action {
        match Action::read(&template.definition["spec"]) {
            Some(Action::InformOnly) => Action::InformOnly,
            _ if overridden => Action::Enforce,
            own => self.action.or(own).unwrap_or(Action::Inform),
        }
    }
}

impl Action {
    fn read(spec: &Value) -> Option<Action> {
        Some(match spec["remediationAction"].as_str()?.to_ascii_lowercase().as_str() {
            "enforce" => Action::Enforce,
            "informonly" => Action::InformOnly,
            _ => Action::Inform,
        })
    }
}

impl Template {
    fn read(template: &Value, policy_spec: &Value) -> Rc<Template> {
        let definition = template["objectDefinition"].clone();
        let mut hasher = DefaultHasher::new();
        for (field, value) in definition["spec"].as_object().into_iter().flatten() {
            if !["remediationAction", "severity", "evaluationInterval"].contains(&field.as_str()) {
                (field, value.to_string()).hash(&mut hasher);
            }
        }
        let name_of = |object: &Value| Name::new(object["name"].as_str().unwrap_or_default());
        let dependencies = items(&policy_spec["dependencies"]).iter().chain(items(&template["extraDependencies"]));
        let waits_for = dependencies.filter(|_| template["ignorePending"] == true);
        Rc::new(Template {
            name: name_of(&definition["metadata"]),
            demand: hasher.finish(),
            release: versions::installed_by(&definition),
            waits_for: waits_for.map(|it| (name_of(it), it["compliance"] != "NonCompliant")).collect(),
            definition,
        })
    }

    pub fn kind(&self) -> &str {
        self.definition["kind"].as_str().unwrap_or_default()
    }

    /// Whether the two differ in nothing that would raise the generation of the object on the site, its action aside.
    pub fn has_spec_of(&self, other: &Template) -> bool {
        std::ptr::eq(self, other) || self.fields().eq(other.fields())
    }

    fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.definition["spec"].as_object().into_iter().flatten().filter(|(field, _)| *field != "remediationAction")
    }

    /// The time between two evaluations while it has this verdict; `None` if its objects are watched.
    pub fn interval(&self, compliant: bool) -> Option<TimeDelta> {
        let field = if compliant { "compliant" } else { "noncompliant" };
        match self.definition["spec"]["evaluationInterval"][field].as_str()? {
            "never" => Some(TimeDelta::MAX),
            text => TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok(),
        }
    }

    /// The object that it becomes on a site.
    pub fn object(&self, cluster: &str, action: Action, generation: i64, status: Value) -> Value {
        let action = match action {
            Action::Inform | Action::InformOnly => "inform",
            Action::Enforce => "enforce",
        };
        let mut object = self.definition.clone();
        let metadata = json!({ "namespace": cluster, "generation": generation });
        let on_site = json!({ "metadata": metadata, "spec": { "remediationAction": action }, "status": status });
        json_patch::merge(&mut object, &on_site);
        object
    }
}

/// A value as JSON text.
pub fn raw(value: &impl serde::Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

fn fill_in(json: &mut Value, value: &str) {
    match json {
        Value::String(text) if text.contains("{{hub") => {
            // A line of its own in a block of YAML is a `range`, an `if` or an `end`, which prints nothing.
            let is_block = text.contains('\n');
            let prints = |line: &&str| !is_block || !substitute(line, "").trim().is_empty();
            *text = substitute(&text.split_inclusive('\n').filter(prints).collect::<String>(), value);
        }
        Value::Array(all) => all.iter_mut().for_each(|json| fill_in(json, value)),
        Value::Object(all) => all.values_mut().for_each(|json| fill_in(json, value)),
        _ => {}
    }
}

fn substitute(text: &str, value: &str) -> String {
    let mut pieces = text.split("{{hub");
    let first = pieces.next().into_iter();
    first.chain(pieces.map(|piece| piece.split_once("hub}}").map_or("", |(_, after)| after))).join(value)
}
