//! A scenario's violation texts, in the child policies.

use tranche_sim::{
    input::{Input, Source},
    scenario::Scenario,
    world::World,
};

use crate::support::*;

const INPUT: &str = r#"
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: up}
spec: {clusters: [a, b, c], managedPolicies: [p], remediationStrategy: {maxConcurrency: 3, timeout: 20}}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: p}
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: p}
        spec: {object-templates: []}
---
kind: Scenario
sites:
  - violation: nodes [{cluster}] found but not as specified
  - {clusters: [a], complies: never}
  - {clusters: [b], breaksAfter: 5m, violation: 'NonCompliant; the "ice" driver crashed'}
"#;

#[test]
fn the_newest_entry_of_a_violated_template_has_the_scenarios_text() {
    let input = Input::read(vec![Source::new("in.yaml", INPUT.to_owned())]).unwrap();
    let setup = tranche_sim::setup(&input, &Scenario::among(&input).unwrap(), &PLUGINS).unwrap();
    let mut world = World::new(setup, PLUGINS.clone()).unwrap();
    world.run(LIMIT).unwrap();
    let newest = |site| &world.child(&Key::new("default", "p"), site).unwrap()["status"]["details"][0]["history"][0];
    let expected = [
        "NonCompliant; violation - nodes [a] found but not as specified",
        r#"NonCompliant; the "ice" driver crashed"#,
        "Compliant; notification - objects found as specified",
    ];
    assert_eq!(["a", "b", "c"].map(|site| newest(site)["message"].as_str().unwrap()), expected);
}
