//! What is found in a policy's templates, in whichever way they are written.

use tranche_api::{Object, object::Body, policy::Contents};

use super::{mutation::*, *};

const OLM: &str = "operators.coreos.com/v1alpha1";
const ACTIONS: [&str; 4] =
    ["{{- if .ready }}", "  {{hub range $k, $v := .Labels hub}}", "{{ end }} {{- end -}}", "{{/* a: [\n b */}}"];

fn read(spec: Value) -> Result<Contents, String> {
    let policy = merged(policy("p"), json!({ "spec": { "policy-templates": null } }));
    let policy = merged(policy, template("ConfigurationPolicy", spec));
    match Object::parse(Kind::Policy, &policy.to_string()).unwrap().body {
        Body::Root(root) => root.definition.contents,
        other => panic!("{other:?}"),
    }
}

fn entries() -> impl Strategy<Value = Vec<Value>> {
    let kinds = vec![(OLM, "Subscription"), ("apps.open-cluster-management.io/v1", "Subscription"), ("v1", "Secret")];
    let kinds = [kinds, vec![(OLM, "CatalogSource"), ("config.openshift.io/v1", "ClusterVersion")]].concat();
    let compliance = select(vec!["musthave", "mustonlyhave", "MustNotHave"]);
    // Some of these are text only within quotes.
    let word = || select(vec!["ptp", "a.b", "4.16", "no", "12e4567", "null"]);
    let entry = (compliance, select(kinds), word(), word(), any::<bool>()).prop_map(
        |(compliance, (version, kind), name, word, has_status)| {
            let spec = json!({ "name": name, "channel": word, "image": word, "desiredUpdate": { "version": word } });
            let metadata = json!({ "namespace": "ops", "name": name });
            let object = json!({ "apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec });
            let object = merged(object, json!({ "status": has_status.then_some(json!({ "state": word })) }));
            json!({ "complianceType": compliance, "objectDefinition": object })
        },
    );
    vec(entry, 1..5)
}

#[test]
fn the_same_objects_are_found_in_a_list_in_raw_text_and_between_template_lines() {
    let actions = vec((any::<Index>(), select(ACTIONS.to_vec())), 1..4);
    runner::check(150, (entries(), actions), &["some", "none"], |(entries, actions)| {
        let wanted =
            entries.iter().filter(|it| it["complianceType"] != "MustNotHave").map(|it| &it["objectDefinition"]);
        let texts = |kind: &str, pointer: &str| {
            let objects =
                wanted.clone().filter(|it| it["kind"] == kind && (kind != "Subscription" || it["apiVersion"] == OLM));
            objects.map(|it| it.pointer(pointer).unwrap().as_str().unwrap()).collect_vec()
        };
        let found = read(json!({ "object-templates": entries })).unwrap();
        assert_eq!(
            found.subscriptions.iter().map(|it| &*it.name).collect_vec(),
            texts("Subscription", "/metadata/name")
        );
        assert_eq!(found.releases.iter().map(|it| &it.channel).collect_vec(), texts("ClusterVersion", "/spec/channel"));
        assert_eq!(found.operators.indexes, texts("CatalogSource", "/spec/image"));
        assert_eq!(found.checks_status, entries.iter().any(|it| it["objectDefinition"].get("status").is_some()));

        let raw = serde_saphyr::to_string(&entries).unwrap();
        let mut lines = raw.lines().collect_vec();
        actions.iter().for_each(|(at, action)| lines.insert(at.index(lines.len() + 1), action));
        for raw in [lines.join("\n"), lines.join("\r\n"), raw.clone()] {
            assert_eq!(read(json!({ "object-templates-raw": raw })).as_ref(), Ok(&found), "{raw}");
        }
        if found.subscriptions.is_empty() { "none" } else { "some" }
    });
}

#[test]
fn a_damaged_template_is_read_or_is_refused_by_its_place() {
    runner::check(200, (entries(), mutations(), typos()), &["read", "refused"], |(entries, changes, typos)| {
        let raw = mistyped(&serde_saphyr::to_string(&entries).unwrap(), &typos);
        let results =
            [mutated(json!({ "object-templates": entries }), &changes), json!({ "object-templates-raw": raw })]
                .map(read);
        for result in &results {
            match result {
                // A view is made of each, and the API server would refuse any other name.
                Ok(found) => assert!(found.subscriptions.iter().all(|it| tranche_api::labels::is_subdomain(&it.name))),
                Err(fault) => assert!(fault.starts_with("spec.policy-templates[0] has "), "{fault}"),
            }
        }
        assert!(results[1].is_ok() || !raw.contains("{{"), "text with templates need not be YAML yet");
        if results.iter().all(Result::is_ok) { "read" } else { "refused" }
    });
}
