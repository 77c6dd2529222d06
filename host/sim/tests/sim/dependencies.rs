//! The order of policies that depend on each other, in every form that OCM takes.

use crate::support::*;

const OUT_OF_ORDER: &str =
    "Validated False UnresolvableDenpendency: Managed Policy q depends on p, which is to be remediated later";

fn policy_set(policies: &[&str]) -> Value {
    json!({ "metadata": { "namespace": "policies", "name": "base" }, "spec": { "policies": policies } })
}

/// A hub whose policy `q` has this dependency, in its spec or else in its template. The template of `p` is `of-p`.
fn depending(dependency: Value, is_extra: bool) -> Hub {
    let dependencies = json!([merged(json!({ "compliance": "Compliant" }), dependency)]);
    let (mut p, mut q) = (policy("p"), policy("q"));
    p["spec"]["policy-templates"][0]["objectDefinition"]["metadata"]["name"] = json!("of-p");
    match is_extra {
        true => q["spec"]["policy-templates"][0]["extraDependencies"] = dependencies,
        false => q["spec"]["dependencies"] = dependencies,
    }
    hub(&["a"], &["p", "q"]).amend("p", p).amend("q", q).with(Kind::PolicySet, policy_set(&["p"]))
}

fn backwards() -> [Value; 1] {
    [json!({ "managedPolicies": ["q", "p"] })]
}

#[test]
fn a_policy_may_not_come_before_what_it_depends_on_in_any_form() {
    for dependency in [
        json!({ "kind": "Policy", "name": "p" }),
        json!({ "kind": "Policy", "name": "p", "namespace": "policies" }),
        json!({ "kind": "Policy", "name": "policies.p" }),
        json!({ "kind": "Policy", "name": "policies.p", "namespace": "a" }),
        json!({ "kind": "PolicySet", "name": "base" }),
        json!({ "kind": "ConfigurationPolicy", "name": "of-p" }),
    ] {
        for is_extra in [false, true] {
            let hub = depending(dependency.clone(), is_extra);
            assert_eq!(hub.clone().cgu(backwards()).play().state(), OUT_OF_ORDER, "{dependency} {is_extra}");
            assert_eq!(hub.cgu([]).play().results(), ["a complete"], "{dependency} {is_extra}");
        }
    }
}

#[test]
fn a_dependency_counts_through_a_policy_that_is_not_listed() {
    let on = |name: &str| json!({ "kind": "Policy", "name": name, "compliance": "Compliant" });
    let between = merged(policy("r"), json!({ "spec": { "dependencies": [on("p"), on("r")] } }));
    assert_eq!(depending(on("r"), false).with(Kind::Policy, between).cgu(backwards()).play().state(), OUT_OF_ORDER);
}

#[test]
fn a_dependency_that_no_later_policy_would_meet_sets_no_order() {
    for dependency in [
        json!({ "kind": "Policy", "name": "elsewhere.p" }),
        json!({ "kind": "Policy", "name": "p", "compliance": "NonCompliant" }),
        json!({ "kind": "PolicySet", "name": "base", "namespace": "elsewhere" }),
        json!({ "kind": "OperatorPolicy", "name": "of-p" }),
    ] {
        let run = depending(dependency.clone(), false).cgu(backwards()).play_until("0:30");
        assert_eq!(run.enforced(), ["0:00 a q"], "{dependency}");
    }
}

#[test]
fn an_edit_of_the_policy_set_is_noticed_at_once() {
    let hub = depending(json!({ "kind": "PolicySet", "name": "base" }), false).cgu(backwards());
    let run = hub.at("5:00", Edit::Patch(Kind::PolicySet, policy_key("base"), policy_set(&[]))).play_until("5:30");
    assert_eq!(run.enforced(), ["5:00 a q"]);
}
