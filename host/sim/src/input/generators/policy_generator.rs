//! A PolicyGenerator lists its policies and PolicySets, each with settings that replace the generator's defaults.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use tranche_api::{Key, Kind, items, labels};

use super::{private_name, requirement, text};
use crate::input::{Input, Place, Source, objects_in, selectors};

/// How a `placement` gives its clusters.
#[derive(Clone, Copy)]
enum By {
    Path,
    Name,
    Labels,
}

/// The fields of a `placement`; the first that is set counts. Older releases have those for PlacementRules.
const PLACEMENT: [(&str, By, Kind); 7] = [
    ("placementPath", By::Path, Kind::Placement),
    ("placementRulePath", By::Path, Kind::PlacementRule),
    ("placementName", By::Name, Kind::Placement),
    ("placementRuleName", By::Name, Kind::PlacementRule),
    ("labelSelector", By::Labels, Kind::Placement),
    ("clusterSelector", By::Labels, Kind::PlacementRule),
    ("clusterSelectors", By::Labels, Kind::PlacementRule),
];

/// The settings of a policy or a set: its own, and then the defaults.
struct Settings<'a>([(&'a Value, Place); 2]);

impl<'a> Settings<'a> {
    fn get(&self, field: &str) -> &'a Value {
        self.0.iter().map(|(level, _)| &level[field]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    fn place(&self) -> &Place {
        &self.0[0].1
    }
}

impl Input {
    pub(super) fn add_policy_generator(&mut self, place: &Place, generator: &Value) {
        let entries = |list: &'static str| {
            items(&generator[list]).iter().enumerate().map(move |(index, it)| (it, place.key(list).index(index)))
        };
        let level = |field: &str| (&generator[field], place.key(field));
        let namespace = text(&generator["policyDefaults"]["namespace"]).unwrap_or_default();
        let key = |name: &Value| Key::new(&namespace, text(name).unwrap_or_default());

        let fields = PLACEMENT.iter().map(|(field, ..)| *field).chain(["name"]).collect_vec();
        let schema = selectors::object(&[], [("placement", selectors::object(&fields, []))]);
        let levels = ["policyDefaults", "policySetDefaults"].map(level).into_iter();
        for (settings, place) in levels.chain(entries("policies")).chain(entries("policySets")) {
            self.errors.extend(selectors::check(settings, &schema, &place));
        }

        let listed = |set: &Value| items(&set["policies"]).iter().map(|name| key(name).name).collect_vec();
        let mut sets: IndexMap<_, _> =
            entries("policySets").map(|it| (key(&it.0["name"]), (listed(it.0), it))).collect();
        let mut previous = None;
        for own in entries("policies") {
            let policy = key(&own.0["name"]);
            let settings = Settings([own, level("policyDefaults")]);
            let after = previous.replace(policy.name.clone()).filter(|_| settings.get("orderPolicies") == true);
            let spec = spec(&settings, &namespace, after.as_deref());
            if !self.generate_policy(settings.place(), &policy, annotations(&settings), spec) {
                continue;
            }
            for set in items(settings.get("policySets")) {
                let unlisted = (vec![], (&Value::Null, settings.place().clone()));
                sets.entry(key(set)).or_insert(unlisted).0.push(policy.name.clone());
            }
            let is_in_set = sets.values().any(|(members, _)| members.contains(&policy.name));
            if settings.get("generatePlacementWhenInSet") == true
                || (settings.get("generatePolicyPlacement") != false && !is_in_set)
            {
                self.bind(Kind::Policy, &policy, &settings);
            }
        }
        for (set, (members, own)) in sets {
            let settings = Settings([own, level("policySetDefaults")]);
            let members = members.iter().unique().collect_vec();
            self.generate(Kind::PolicySet, settings.place(), &set, json!({ "spec": { "policies": members } }));
            if settings.get("generatePolicySetPlacement") != false {
                self.bind(Kind::PolicySet, &set, &settings);
            }
        }
    }

    /// Binds a policy or a set as its `placement` says. With none, it gets a Placement of every cluster.
    fn bind(&mut self, subject_kind: Kind, subject: &Key, settings: &Settings) {
        let is_set = |value: &Value| !value.is_null() && value != "" && *value != json!({});
        let mut fields = settings.0.iter().cartesian_product(PLACEMENT).map(|((level, place), (field, by, kind))| {
            (&level["placement"][field], place.key("placement").key(field), by, kind)
        });
        let everywhere = (&Value::Null, settings.place().clone(), By::Labels, Kind::Placement);
        let (value, place, by, kind) = fields.find(|(value, ..)| is_set(value)).unwrap_or(everywhere);
        let written = text(value).unwrap_or_default();
        let name = match by {
            By::Name => written,
            By::Path => self.add_placement_file(kind, &written, &place).unwrap_or(written),
            By::Labels => {
                let selector = self.label_selector(value, &place);
                let spec = match kind {
                    Kind::PlacementRule => json!({ "clusterSelector": selector }),
                    _ => json!({ "predicates": [{ "requiredClusterSelector": { "labelSelector": selector } }] }),
                };
                let name = private_name(subject_kind, subject);
                self.generate(kind, &place, &Key::new(subject.namespace.clone(), &name), json!({ "spec": spec }));
                name
            }
        };
        self.generate_binding(&place, (subject_kind, subject), (kind, &name));
    }

    /// Reads the first placement of a file, and gives its name.
    fn add_placement_file(&mut self, kind: Kind, path: &str, named_at: &Place) -> Option<String> {
        let path = Some(named_at.folder().join(path)).filter(|path| path.is_file())?;
        let mut objects = objects_in(Source::open(&path).ok()?).ok()?;
        let (place, placement) = objects.find(|(_, object)| object["kind"] == kind.to_string())?;
        let [namespace, name] = ["namespace", "name"].map(|field| text(&placement["metadata"][field]));
        let key = Key::new(namespace?, name?);
        self.errors.extend(selectors::check_spec(kind, &placement["spec"], &place.key("spec")));
        self.generate(kind, &place, &key, json!({ "spec": placement["spec"] }));
        Some(key.name.into())
    }

    /// The generator takes a label selector, or else a mapping from labels to values, where an empty one means any.
    fn label_selector(&mut self, written: &Value, place: &Place) -> Value {
        let short = |(label, value): (&String, &Value)| Some(requirement(label, &[&text(value)?], true));
        match written.as_object().and_then(|labels| labels.iter().map(short).collect::<Option<Vec<_>>>()) {
            Some(requirements) => json!({ "matchExpressions": requirements }),
            None => {
                let errors = selectors::check(written, &selectors::label_selector(), place);
                let selector = if errors.is_empty() { written.clone() } else { Value::Null };
                self.errors.extend(errors);
                selector
            }
        }
    }
}

/// Those of a policy's annotations that a rollout reads.
fn annotations(settings: &Settings) -> Value {
    let written = settings.get("policyAnnotations");
    json!({ labels::WAVE: text(&written[labels::WAVE]), labels::SOAK_SECONDS: text(&written[labels::SOAK_SECONDS]) })
}

/// Under `orderPolicies`, a policy depends on the one that it comes `after`, and on nothing else.
fn spec(settings: &Settings, namespace: &str, after: Option<&str>) -> Value {
    let ordered = after.map(|name| json!([{ "name": name }]));
    let written = items(ordered.as_ref().unwrap_or(settings.get("dependencies")));
    // The templates are not made, so what they would wait for counts as the policy's.
    let manifests = items(settings.get("manifests")).iter().flat_map(|manifest| items(&manifest["extraDependencies"]));
    let extra = items(settings.get("extraDependencies")).iter().chain(manifests);
    let dependencies = written.iter().chain(extra).filter_map(Value::as_object).map(|written| {
        let defaults = [("kind", "Policy"), ("namespace", namespace), ("compliance", "Compliant")];
        let defaults = defaults.into_iter().map(|(field, value)| (field.to_owned(), json!(value)));
        let version = ("apiVersion".to_owned(), json!(Kind::Policy.resource().api_version()));
        defaults.chain([version]).chain(written.clone()).collect::<Map<_, _>>()
    });
    json!({
        "disabled": settings.get("disabled") == true,
        "remediationAction": settings.get("remediationAction").as_str().unwrap_or("inform"),
        "dependencies": dependencies.collect_vec(),
    })
}
