//! The chart's roles for the verbs, and the policy that keeps a request's name true.

use serde_json::json;
use tranche_api::{Kind, steering::Verb};

use super::requests_in;
use crate::harness::{Fleet, Hub, unique, until};

const CGUS: &str = "clustergroupupgrades.ran.openshift.io";

fn resource(verb: Verb) -> String {
    format!("{}.tranche.dev", Kind::Request(verb).resource().plural)
}

/// Gives a user one of the chart's roles, and waits until it may do something that the role allows.
fn grant(user: &str, role: &str, (verb, resource): (&str, &str)) {
    Hub::shared().bind(user, role);
    until("the binding is in force", || Hub::shared().may(user, verb, resource, "").then_some(()));
}

fn verbs_of(user: &str) -> Vec<Verb> {
    Verb::ALL.into_iter().filter(|verb| Hub::shared().may(user, "create", &resource(*verb), "")).collect()
}

#[test]
fn each_verbs_role_gives_that_verb_alone_and_no_edit_of_a_rollout() {
    for verb in Verb::ALL {
        let user = unique!("only").and(verb.name());
        let role = if verb == Verb::Approve { "approver" } else { verb.name() };
        grant(&user, &format!("tranche-{role}"), ("list", CGUS));
        assert_eq!(verbs_of(&user), [verb]);
        for steered in [CGUS, "campaigns.tranche.dev"] {
            let rights = ["list", "patch"].map(|verb| Hub::shared().may(&user, verb, steered, ""));
            assert_eq!(rights, [true, false], "{user} {steered}");
        }
        // Deleting a pause would be a resume.
        assert!(Verb::ALL.iter().all(|it| !Hub::shared().may(&user, "delete", &resource(*it), "")), "{user}");
    }
}

#[test]
fn an_operator_has_every_verb_but_approve_and_a_viewer_only_reads_requests() {
    let (operator, viewer) = (unique!("night-shift"), unique!("onlooker"));
    grant(&operator, "tranche-operator", ("list", CGUS));
    grant(&viewer, "tranche-viewer", ("list", CGUS));
    assert_eq!(verbs_of(&operator), Verb::ALL.into_iter().filter(|it| *it != Verb::Approve).collect::<Vec<_>>());
    assert_eq!(verbs_of(&viewer), []);
    assert!(Verb::ALL.iter().all(|verb| Hub::shared().may(&viewer, "list", &resource(*verb), "")));
}

#[test]
fn a_command_that_lacks_a_right_changes_nothing() {
    let fleet = Fleet::new(Hub::shared(), unique!("entitled"), 1);
    let [pauser, resumer, editor] = ["pauser", "resumer", "editor"].map(|user| fleet.id.and(user));
    grant(&pauser, "tranche-pause", ("list", CGUS));
    grant(&resumer, "tranche-resume", ("list", CGUS));
    grant(&editor, "tranche-viewer", ("list", CGUS));
    let rule = json!({ "apiGroups": ["ran.openshift.io"], "resources": ["clustergroupupgrades"], "verbs": ["patch"] });
    let roles = Hub::shared().resource("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", "");
    roles.create(json!({ "metadata": { "name": editor.as_str() }, "rules": [rule] }));
    grant(&editor, &editor, ("patch", CGUS));
    fleet.add_policy("platform");
    let rollout = fleet.roll_out("up", json!({ "enable": false, "managedPolicies": ["platform"] }));
    rollout.until_reason("Progressing", "NotEnabled");

    fleet.cli_as(&pauser).says("cancel up", 2, "you may not cancel; the ClusterRole tranche-cancel");
    fleet.cli_as(&resumer).says("resume up", 2, "nothing was changed");
    fleet.cli_as(&editor).says("resume up", 2, "you may not resume");
    assert_eq!((requests_in(&fleet), rollout.get()["spec"]["enable"].take()), (0, json!(false)));

    assert_eq!(fleet.cli_as(&pauser).json("pause up")["request"]["spec"]["by"], pauser.as_str());
    rollout.until("has the pause", |cgu| cgu["status"]["tranche"]["steering"][0]["verb"] == "pause");
    rollout.edit(json!({ "enable": true }));
    rollout.until_reason("Progressing", "Paused");
    fleet.cli_as(&resumer).says("resume up", 0, "entitled/up resumed");
    rollout.until_succeeded(&["entitled-1"]);
}

#[test]
fn a_request_is_in_its_makers_name_unless_it_is_restored_and_never_changes() {
    let (hub, name, kind) = (Hub::shared(), unique!("attributed"), Kind::Request(Verb::Pause));
    hub.create_namespace(name);
    let [user, restorer] = ["user", "restorer"].map(|user| name.and(user));
    grant(&user, "tranche-pause", ("create", &resource(Verb::Pause)));
    grant(&restorer, "tranche-restorer", ("restore", &resource(Verb::Pause)));
    let pause = |by: &str| json!({ "metadata": { "name": "up-pause" }, "spec": { "rollout": "up", "by": by, "at": "2026-03-14T22:00:00Z" } });
    let refusal = |user: &str, by| hub.objects_as(user, kind, &name).refusal_of_create(pause(by));

    until("the policy is in force", || refusal(&user, "ada").filter(|it| it.contains("must be your own name")));
    assert_eq!([refusal(&user, user.as_str()), refusal(&restorer, "ada")], [None, None]);
    hub.objects(kind, &name).create(pause("admin"));
    let refusal = hub.objects(kind, &name).refusal_of_patch("up-pause", json!({ "spec": { "by": "ada" } }));
    assert!(refusal.as_ref().is_some_and(|it| it.contains("cannot be changed")), "{refusal:?}");
}
