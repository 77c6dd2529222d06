//! A PolicyGenTemplate makes the policy `<name>-<policyName>` for each `policyName` of its source files, and one
//! PlacementRule for them all.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Key, Kind, items, labels};

use super::{requirement, text};
use crate::input::{Input, Place, Source, objects_in, selectors};

/// The fields that bind its policies, each with whether a cluster must have those labels or must lack them.
const RULES: [(&str, bool); 2] = [("bindingRules", true), ("bindingExcludedRules", false)];

impl Input {
    pub(super) fn add_policy_gen_template(&mut self, place: &Place, template: &Value) {
        let spec = &template["spec"];
        let [name, namespace] = ["name", "namespace"].map(|it| text(&template["metadata"][it]).unwrap_or_default());
        let files = items(&spec["sourceFiles"]).iter().enumerate().filter(|_| spec["wrapInPolicy"] != false);
        let mut policies = IndexMap::<String, (usize, Vec<&Value>)>::new();
        for (index, file) in files {
            if let Some(policy) = text(&file["policyName"]).filter(|policy| !policy.is_empty()) {
                policies.entry(policy).or_insert((index, vec![])).1.push(file);
            }
        }

        let rule = Key::new(&namespace, format!("{name}-placementrules"));
        let selector = self.binding_rules(spec, &place.key("spec"));
        self.generate(Kind::PlacementRule, place, &rule, json!({ "spec": { "clusterSelector": selector } }));
        for (policy, (first, files)) in policies {
            let key = Key::new(&namespace, format!("{name}-{policy}"));
            let place = place.key("spec").key("sourceFiles").index(first);
            let action = files.iter().copied().chain([spec]).find_map(|it| text(&it["remediationAction"]));
            let spec = json!({ "disabled": false, "remediationAction": action.as_deref().unwrap_or("inform") });
            let wave = self.wave(&key, &files, &place);
            if self.generate_policy(&place, &key, json!({ labels::WAVE: wave }), spec) {
                self.generate_binding(&place, (Kind::Policy, &key), (Kind::PlacementRule, &rule.name));
            }
        }
    }

    /// The label selector for the binding rules. A value lists alternatives, and an empty one stands for any.
    fn binding_rules(&mut self, spec: &Value, place: &Place) -> Value {
        self.errors.extend(selectors::check(spec, &selectors::object(&RULES.map(|(field, _)| field), []), place));
        let mut requirements = vec![];
        for (field, is_wanted) in RULES {
            if !spec[field].is_object() && !spec[field].is_null() {
                self.errors.push(place.key(field).error("is not a mapping: write \"label: value\" lines"));
            }
            for (label, value) in spec[field].as_object().into_iter().flatten() {
                match text(value).or(value.is_null().then(String::new)) {
                    Some(values) => requirements.push(requirement(label, &values.split(',').collect_vec(), is_wanted)),
                    None => self.errors.push(place.key(field).key(label).error("is not text: write \"label: value\"")),
                }
            }
        }
        json!({ "matchExpressions": requirements })
    }

    /// The wave that a policy takes from its files: that of the template's entry, or else that of the source CR.
    fn wave(&mut self, policy: &Key, files: &[&Value], place: &Place) -> Option<String> {
        let of_file = |file: &&Value| match wave_of(file) {
            Some(wave) => Some(vec![wave]),
            None => waves_in_source_cr(file["fileName"].as_str()?, place),
        };
        let known = files.iter().filter_map(of_file).collect_vec();
        let waves = known.iter().flatten().unique().collect_vec();
        if waves.len() > 1 {
            let waves = waves.iter().join(" and ");
            self.warn(place, format!("the files of {policy} have the waves {waves}: the generator takes only one"));
        } else if waves.is_empty() && known.len() < files.len() {
            self.unknown_waves.push(policy.clone());
        }
        waves.first().map(|wave| wave.to_string())
    }
}

fn wave_of(object: &Value) -> Option<String> {
    text(&object["metadata"]["annotations"][labels::WAVE])
}

/// `None` if the file cannot be read, as when it is only in the generator's image.
///
/// The generator looks in `source-crs` beside the kustomization, which is in the template's folder or above it.
fn waves_in_source_cr(file: &str, template: &Place) -> Option<Vec<String>> {
    let mut paths = template.folder().ancestors().map(|folder| folder.join("source-crs").join(file));
    let objects = objects_in(Source::open(&paths.find(|path| path.is_file())?).ok()?).ok()?;
    Some(objects.filter_map(|(_, object)| wave_of(&object)).collect())
}
