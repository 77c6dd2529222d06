//! Finds the objects inside a policy's templates.

mod operators;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::operators::{Catalog, Operator, Operators};
use super::raw::{Reader, is_templated};
use crate::{
    Name, labels,
    version::{self, Version},
};

/// What a rollout needs to know of a policy's templates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// The operator subscriptions that it asks for.
    pub subscriptions: Vec<Subscription>,
    /// The OpenShift releases that it asks for.
    pub releases: Vec<Release>,
    /// The OpenShift versions that enforcing it would take a cluster to, as far as they are known.
    pub versions: Vec<Version>,
    /// Its operators and their catalogs.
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
    pub architecture: String,
    pub is_templated: bool,
}

impl Contents {
    pub(super) fn read(templates: &[Value]) -> Result<Contents, String> {
        let mut contents = Contents::default();
        let reader = Reader::default();
        for (index, template) in templates.iter().enumerate() {
            let entries =
                entries(template, &reader).map_err(|fault| format!("spec.policy-templates[{index}] {fault}"))?;
            let definition = &template["objectDefinition"];
            if definition["kind"] == "OperatorPolicy" {
                contents.checks_status |= !is_forbidden(&definition["spec"]);
                contents.operators.add_operator_policy(definition);
            }
            let action = definition["spec"]["remediationAction"].as_str().unwrap_or_default();
            let is_enforced = !action.eq_ignore_ascii_case("InformOnly");
            for entry in &entries {
                let object = &entry["objectDefinition"];
                contents.checks_status |= object.get("status").is_some();
                contents.settings.extend(super::Setting::read(index, entry));
                if !is_forbidden(entry) {
                    contents.subscriptions.extend(Subscription::read(object));
                    contents.releases.extend(Release::read(object));
                    contents.versions.extend(version::asked_for_by(object).filter(|_| is_enforced));
                    contents.operators.add_object(object);
                }
            }
        }
        Ok(contents)
    }

    /// The releases and operators in a child policy, whose hub templates are rendered. A hub holds thousands of
    /// children, so one whose `spec` cannot hold any is not searched, and nothing else is kept of the others.
    pub(super) fn of_child(spec: &str, templates: &[Value]) -> Option<Arc<Contents>> {
        const SIGNS: [&str; 4] = ["ClusterVersion", "ImageBasedUpgrade", "operators.coreos.com/", "OperatorPolicy"];
        let contents = SIGNS.iter().any(|sign| spec.contains(sign)).then(|| Contents::read(templates).ok())??;
        let Contents { subscriptions, releases, versions, operators, .. } = contents;
        Some(Arc::new(Contents { subscriptions, releases, versions, operators, ..Contents::default() }))
    }
}

impl Subscription {
    fn read(object: &Value) -> Option<Subscription> {
        let text = |value: &Value| value.as_str().map(Name::new);
        let literal = |value| text(value).filter(|name| labels::is_subdomain(name));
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
        const FIELDS: [&str; 5] = [
            "/spec/upstream",
            "/spec/channel",
            "/spec/desiredUpdate/version",
            "/spec/desiredUpdate/image",
            "/spec/desiredUpdate/architecture",
        ];
        (object["kind"] == "ClusterVersion").then(|| {
            let [upstream, channel, version, image, architecture] =
                FIELDS.map(|field| literal(object, field).unwrap_or_default());
            let is_templated = FIELDS.iter().filter_map(|field| object.pointer(field)?.as_str()).any(is_templated);
            Release { upstream, channel, version, image, architecture, is_templated }
        })
    }
}

/// Whether an entry of `object-templates`, or the spec of an OperatorPolicy, asks for something to be absent.
pub fn is_forbidden(entry: &Value) -> bool {
    entry["complianceType"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("mustnothave"))
}

/// Whether the propagator has marked one of a child policy's templates as having failed to render. The text
/// `{{hub` shows no such thing: a template may be switched off, or may produce it.
pub(super) fn has_failed_to_render(template: &Value) -> bool {
    !template["objectDefinition"]["metadata"]["annotations"][labels::HUB_TEMPLATES_ERROR].is_null()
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
        assert_eq!(read("CertificatePolicy", json!({ "minimumDuration": "100h" })), Ok(Contents::default()));
        assert_eq!(
            read("ConfigurationPolicy", json!({})).unwrap_err(),
            "spec.policy-templates[0] has neither object-templates nor object-templates-raw"
        );
    }
}
