//! Finds the objects inside a policy's templates.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Error, NonFiniteFloatPolicy};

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

/// Stands in for a template expression. Its capitals keep it from being anyone's name.
const UNRENDERED: &str = "UNRENDERED";

/// The limits on `object-templates-raw`.
const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 250_000;
const MAX_MIB: usize = 8;

impl Contents {
    pub(super) fn read(templates: &[Value]) -> Result<Contents, String> {
        let mut contents = Contents::default();
        for (index, template) in templates.iter().enumerate() {
            let entries = entries(template).map_err(|fault| format!("spec.policy-templates[{index}] {fault}"))?;
            for entry in &entries {
                let object = &entry["objectDefinition"];
                contents.checks_status |= object.get("status").is_some();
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

fn is_templated(text: &str) -> bool {
    text.contains("{{") || text.contains(UNRENDERED)
}

/// A field's text, unless it is absent, empty or templated.
fn literal(object: &Value, pointer: &str) -> Option<String> {
    object.pointer(pointer)?.as_str().filter(|text| !text.is_empty() && !is_templated(text)).map(str::to_owned)
}

/// The `object-templates` entries of one policy template.
fn entries(template: &Value) -> Result<Vec<Value>, String> {
    let definition = template.get("objectDefinition").ok_or("has no objectDefinition")?;
    definition.get("metadata").ok_or("has no objectDefinition.metadata")?;
    // OperatorPolicy, CertificatePolicy and Gatekeeper templates hold no objects.
    if definition["kind"].as_str().is_some_and(|kind| kind != "ConfigurationPolicy") {
        return Ok(vec![]);
    }
    let spec = definition.get("spec").ok_or("has no objectDefinition.spec")?;
    let entries = match (spec["object-templates"].as_array(), spec["object-templates-raw"].as_str()) {
        (Some(entries), None) => entries.clone(),
        // Templated text need not be YAML until it is rendered, so what cannot be read is no fault.
        (None, Some(raw)) if raw.contains("{{") => return Ok(parse(&without_templates(raw)).unwrap_or_default()),
        (None, Some(raw)) => parse(raw)?,
        (Some(_), Some(_)) => return Err("has both object-templates and object-templates-raw: keep one".into()),
        (None, None) => return Err("has neither object-templates nor object-templates-raw".into()),
    };
    match entries.iter().position(|entry| entry.get("objectDefinition").is_none()) {
        Some(index) => Err(format!("has no objectDefinition in its object template {index}")),
        None => Ok(entries),
    }
}

/// Its limits keep a few lines of aliases from filling the controller's memory.
fn parse(raw: &str) -> Result<Vec<Value>, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: MAX_MIB << 20,
            enforce_alias_anchor_ratio: false,
        },
        // The spoke's parser takes both, and the two arms of a template's `if` often set one key.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    let entries: Option<Vec<Value>> = serde_saphyr::from_str_with_options(raw, options).map_err(explain)?;
    Ok(entries.unwrap_or_default())
}

fn explain(error: Error) -> String {
    match error {
        Error::AliasError { error, .. } => explain(*error),
        Error::Budget { .. } => format!(
            "has object-templates-raw past the limits of {MAX_DEPTH} levels, {MAX_VALUES} keys and values, or \
             {MAX_MIB} MiB with its aliases written out"
        ),
        _ => format!("has object-templates-raw that is not a YAML list: {error}"),
    }
}

/// Drops the lines that hold only template expressions, and puts a word in place of the other expressions.
fn without_templates(raw: &str) -> String {
    let mut pieces = raw.split("{{");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        text.extend([UNRENDERED, piece.split_once("}}").map_or("", |(_, after)| after)]);
    }
    let is_content = |line: &&str| !line.replace(UNRENDERED, "").trim().is_empty();
    text.lines().filter(is_content).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(kind: &str, spec: Value) -> Result<Contents, String> {
        Contents::read(&[json!({ "objectDefinition": { "kind": kind, "metadata": { "name": "t" }, "spec": spec } })])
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
    fn only_a_configuration_policy_needs_object_templates() {
        assert_eq!(read("OperatorPolicy", json!({ "subscription": {} })), Ok(Contents::default()));
        assert_eq!(
            read("ConfigurationPolicy", json!({})).unwrap_err(),
            "spec.policy-templates[0] has neither object-templates nor object-templates-raw"
        );
    }
}
