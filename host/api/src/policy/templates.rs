//! Finds the objects inside a policy's templates.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::raw::{Reader, is_templated};
use crate::Name;

/// What a rollout needs to know of a policy's templates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// The operator subscriptions that it asks for.
    pub subscriptions: Vec<Subscription>,
    /// The OpenShift releases that it asks for.
    pub releases: Vec<Release>,
    /// What a cluster pulls to install its operators.
    pub operators: Operators,
    /// Whether it checks some object's status. An earlier policy can then make it non-compliant.
    pub checks_status: bool,
    /// The objects that it sets.
    pub settings: Vec<super::Setting>,
}

/// An operator subscription. The field order is that of `status.managedPoliciesContent`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct Subscription {
    pub kind: Name,
    pub name: Name,
    #[serde(default)]
    pub api_version: Name,
    pub namespace: Name,
}

/// What a ClusterVersion object asks for. A field is empty if it is absent or templated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each text is the ClusterVersion field of that name")]
pub struct Release {
    pub upstream: String,
    pub channel: String,
    pub version: String,
    pub image: String,
    pub is_templated: bool,
}

/// What a cluster pulls to install operators.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Operators {
    /// The images of CatalogSources.
    pub indexes: Vec<String>,
    /// What Subscriptions ask for, each as `<package>:<channel>`.
    pub packages: Vec<String>,
    /// The objects that leave this to a template or to a default, each as its kind and name.
    pub vague: Vec<String>,
}

impl Contents {
    pub(super) fn read(templates: &[Value]) -> Result<Contents, String> {
        let mut contents = Contents::default();
        let reader = Reader::default();
        for (index, template) in templates.iter().enumerate() {
            let entries =
                entries(template, &reader).map_err(|fault| format!("spec.policy-templates[{index}] {fault}"))?;
            for entry in &entries {
                let object = &entry["objectDefinition"];
                contents.checks_status |= object.get("status").is_some();
                contents.settings.extend(super::Setting::read(index, entry));
                if !is_forbidden(entry) {
                    contents.subscriptions.extend(Subscription::read(object));
                    contents.releases.extend(Release::read(object));
                    contents.operators.add(object);
                }
            }
        }
        Ok(contents)
    }
}

impl Subscription {
    fn read(object: &Value) -> Option<Subscription> {
        let text = |value: &Value| value.as_str().map(Name::new);
        let literal = |value| text(value).filter(|name| crate::labels::is_subdomain(name));
        Some(Subscription {
            kind: text(&object["kind"]).filter(|kind| kind == "Subscription")?,
            name: literal(&object["metadata"]["name"])?,
            // OCM has a Subscription kind of its own, for applications.
            api_version: text(&object["apiVersion"]).filter(|version| version.starts_with("operators.coreos.com/"))?,
            namespace: literal(&object["metadata"]["namespace"])?,
        })
    }
}

impl Release {
    fn read(object: &Value) -> Option<Release> {
        const FIELDS: [&str; 4] =
            ["/spec/upstream", "/spec/channel", "/spec/desiredUpdate/version", "/spec/desiredUpdate/image"];
        (object["kind"] == "ClusterVersion").then(|| {
            let [upstream, channel, version, image] = FIELDS.map(|field| literal(object, field).unwrap_or_default());
            let is_templated = FIELDS.iter().filter_map(|field| object.pointer(field)?.as_str()).any(is_templated);
            Release { upstream, channel, version, image, is_templated }
        })
    }
}

impl Operators {
    fn add(&mut self, object: &Value) {
        let is_olms = object["apiVersion"].as_str().is_some_and(|version| version.starts_with("operators.coreos.com/"));
        // An object without a spec only has its status checked.
        let Some(kind) = object["kind"].as_str().filter(|_| is_olms && object.get("spec").is_some()) else { return };
        let (list, item) = match kind {
            "CatalogSource" => (&mut self.indexes, literal(object, "/spec/image")),
            "Subscription" => {
                let both = literal(object, "/spec/name").zip(literal(object, "/spec/channel"));
                (&mut self.packages, both.map(|(package, channel)| format!("{package}:{channel}")))
            }
            _ => return,
        };
        match item {
            Some(item) => list.push(item),
            None => self.vague.push(format!("{kind} {}", literal(object, "/metadata/name").unwrap_or_default())),
        }
    }
}

/// Whether an entry of `object-templates` asks for its object to be absent.
pub fn is_forbidden(entry: &Value) -> bool {
    entry["complianceType"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("mustnothave"))
}

/// A field's text, unless it is absent, empty or templated.
fn literal(object: &Value, pointer: &str) -> Option<String> {
    object.pointer(pointer)?.as_str().filter(|text| !text.is_empty() && !is_templated(text)).map(str::to_owned)
}

/// The `object-templates` entries of one policy template.
fn entries(template: &Value, reader: &Reader) -> Result<Vec<Value>, String> {
    let definition = template.get("objectDefinition").ok_or("has no objectDefinition")?;
    definition.get("metadata").ok_or("has no objectDefinition.metadata")?;
    // OperatorPolicy, CertificatePolicy and Gatekeeper templates hold no objects.
    if definition["kind"].as_str().is_some_and(|kind| kind != "ConfigurationPolicy") {
        return Ok(vec![]);
    }
    let spec = definition.get("spec").ok_or("has no objectDefinition.spec")?;
    let entries = match (spec["object-templates"].as_array(), spec["object-templates-raw"].as_str()) {
        (Some(entries), None) => entries.clone(),
        (None, Some(raw)) if raw.contains("{{") => return Ok(reader.read_templated(raw)),
        (None, Some(raw)) => reader.read(raw)?,
        (Some(_), Some(_)) => return Err("has both object-templates and object-templates-raw: keep one".into()),
        (None, None) => return Err("has neither object-templates nor object-templates-raw".into()),
    };
    match entries.iter().position(|entry| entry.get("objectDefinition").is_none()) {
        Some(index) => Err(format!("has no objectDefinition in its object template {index}")),
        None => Ok(entries),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn template(kind: &str, spec: Value) -> Value {
        json!({ "objectDefinition": { "kind": kind, "metadata": { "name": "t" }, "spec": spec } })
    }

    fn read(kind: &str, spec: Value) -> Result<Contents, String> {
        Contents::read(&[template(kind, spec)])
    }

    fn subscription(compliance: &str, name: &str) -> String {
        format!(
            "- complianceType: {compliance}\n  objectDefinition:\n    apiVersion: operators.coreos.com/v1alpha1\n    \
             kind: Subscription\n    metadata:\n      name: {name}\n      namespace: ops\n"
        )
    }

    #[test]
    fn subscriptions_are_found_between_hub_template_lines() {
        let raw = [
            "{{hub range $k, $v := (lookup \"v1\" \"ConfigMap\" \"\" \"x\").data hub}}\n",
            &subscription("musthave", "ptp"),
            &subscription("musthave", "{{hub $k hub}}"),
            &subscription("mustnothave", "old"),
            "{{hub end hub}}\n",
        ];
        let contents = read("ConfigurationPolicy", json!({ "object-templates-raw": raw.concat() })).unwrap();
        assert_eq!(contents.subscriptions.iter().map(|s| s.name.as_str()).collect::<Vec<_>>(), ["ptp"]);
    }

    #[test]
    fn templated_text_that_is_not_yaml_is_accepted_and_plain_text_is_not() {
        let raw = |text| read("ConfigurationPolicy", json!({ "object-templates-raw": text }));
        assert_eq!(raw("{{hub if .x hub}} a: [ {{hub end hub}}"), Ok(Contents::default()));
        assert!(raw("a: [").unwrap_err().contains("not a YAML list"));
    }

    #[test]
    fn yaml_that_a_spoke_takes_hides_no_subscription() {
        let aliases = format!("    a: &a x\n    b: [{}]\n", "*a, ".repeat(200));
        let arms = "{{ if .x }}\n    data: a\n{{ else }}\n    data: b\n{{ end }}\n";
        for more in ["    commit: 12e4567\n", "    data: a\n    data: b\n", arms, &aliases] {
            let raw = subscription("musthave", "ptp") + more;
            let contents = read("ConfigurationPolicy", json!({ "object-templates-raw": raw }));
            assert_eq!(contents.map(|contents| contents.subscriptions.len()), Ok(1), "{more}");
        }
    }

    #[test]
    fn raw_text_past_a_limit_is_refused_with_the_limits() {
        let long = format!("- &a {}\n{}", "x".repeat(1 << 16), "- *a\n".repeat(200));
        let many = format!("- &a [{}]\n{}", "x,".repeat(1000), "- *a\n".repeat(300));
        for raw in ["- ".repeat(65), long, many] {
            let fault = read("ConfigurationPolicy", json!({ "object-templates-raw": raw })).unwrap_err();
            assert!(fault.contains("past the limits of 64 levels"), "{fault}");
        }
    }

    #[test]
    fn the_templates_of_a_policy_share_the_limits() {
        let of = |raw: &str| template("ConfigurationPolicy", json!({ "object-templates-raw": raw }));
        let long = format!("- &a {{objectDefinition: {}}}\n{}", "x".repeat(1 << 16), "- *a\n".repeat(80));
        let many = format!("- &a {{objectDefinition: [{}]}}\n{}", "x,".repeat(1000), "- *a\n".repeat(150));
        for raw in [long, many] {
            assert_eq!(Contents::read(&[of(&raw)]), Ok(Contents::default()));
            let unreadable = format!("{raw}- a: [ {{{{ end }}}}");
            for first in [&raw, &unreadable] {
                let fault = Contents::read(&[of(first), of(&raw)]).unwrap_err();
                assert!(fault.starts_with("spec.policy-templates[1] takes the policy's"), "{fault}");
            }
        }
    }

    #[test]
    fn only_a_configuration_policy_needs_object_templates() {
        assert_eq!(read("OperatorPolicy", json!({ "subscription": {} })), Ok(Contents::default()));
        assert_eq!(
            read("ConfigurationPolicy", json!({})).unwrap_err(),
            "spec.policy-templates[0] has neither object-templates nor object-templates-raw"
        );
    }
}
