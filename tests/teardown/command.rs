//! `tranche teardown`, on a hub where Tranche is not installed.

use std::{fs, process::Command};

use super::*;

/// The exit status, and all that was printed.
fn teardown(hub: &Hub, args: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
    command.arg("teardown").args(args.split_whitespace()).arg("--kubeconfig").arg(hub.plane.folder.join("both"));
    let output = command.env_remove("CLICOLOR_FORCE").output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn assert_says(hub: &Hub, args: &str, code: i32, text: &str) {
    let run = teardown(hub, args);
    assert!(run.0 == code && run.1.contains(text), "{run:?}");
}

/// Writes a kubeconfig that also has the context `guest`, whose user may do nothing.
fn add_guest(hub: &Hub) {
    let mut config: Value = fs::read_to_string(hub.plane.kubeconfig()).unwrap().parse().unwrap();
    let user = json!({ "name": "guest", "user": { "token": config["users"][0]["user"]["token"], "as": "guest" } });
    config["users"].as_array_mut().unwrap().push(user);
    let context = json!({ "name": "guest", "context": { "cluster": "hub", "user": "guest" } });
    config["contexts"].as_array_mut().unwrap().push(context);
    fs::write(hub.plane.folder.join("both"), config.to_string()).unwrap();
}

fn let_guest_list_namespaces(hub: &Hub) {
    let group = "rbac.authorization.k8s.io";
    let create = |kind: &str, object| hub.resource(group, "v1", kind, &(kind.to_lowercase() + "s"), "").create(object);
    let (metadata, rule) =
        (json!({ "name": "guest" }), json!({ "apiGroups": [""], "resources": ["namespaces"], "verbs": ["list"] }));
    create("ClusterRole", json!({ "metadata": metadata, "rules": [rule] }));
    let [role, user] = ["ClusterRole", "User"].map(|kind| json!({ "apiGroup": group, "kind": kind, "name": "guest" }));
    create("ClusterRoleBinding", json!({ "metadata": metadata, "roleRef": role, "subjects": [user] }));
}

#[test]
fn the_command_diagnoses_with_the_callers_credentials_and_changes_nothing() {
    let hub = &with_metal3(Hub::bare());
    add_guest(hub);
    Site::new(hub, "living");
    assert_eq!(teardown(hub, ""), (0, "No site is being deleted.\n".into()));

    // A site by its host alone, whose BMC's message would clear the terminal.
    let mut status = bad_credentials();
    status["errorMessage"] = "HTTP 401\u{1b}[2J".into();
    let site = Site::with_labels(hub, "east", json!({})).host(status);
    let images = hub.resource("metal3.io", "v1alpha1", "PreprovisioningImage", "preprovisioningimages", "east");
    images.create(json!({ "metadata": { "name": "node", "finalizers": ["preprovisioningimage.metal3.io"] } }));
    let site = site.delete();
    assert_eq!(teardown(hub, "living"), (0, "living: NotTerminating\n  living is not being deleted.\n".into()));
    assert_eq!(teardown(hub, "nowhere"), (2, "error: There is no namespace nowhere.\n".into()));
    assert_says(hub, "default", 2, "default is no site: it lacks the label");
    assert_says(hub, "East/1", 2, "a namespace's name has up to 63 lower-case letters");
    assert_says(hub, "--context guest", 2, "User \"guest\" cannot list resource \"namespaces\"");
    let_guest_list_namespaces(hub);

    let before = site.until_held();
    assert_says(hub, "east", 0, "east: InProgress");
    let json = until("it counts as stuck", || Some(teardown(hub, "--grace 1s -o json")).filter(|run| run.0 == 1)).1;
    let report: Value = json.parse().unwrap();
    assert_eq!([&report["findings"][0]["site"], &report["findings"][0]["reason"]], ["east", "BadCredentials"]);
    let since = site.namespace().unwrap()["metadata"]["deletionTimestamp"].as_str().unwrap().to_owned();
    let text = format!(
        "east: BadCredentials
  east has been Terminating since {since}.
  Likely cause: the BMC of host node refuses its credentials, or is out of reach (HTTP 401 [2J).
  Next step: if its disks may stay unwiped, set spec.automatedCleaningMode of host node to disabled, and wait.
  Held by: BareMetalHost node ({HOST_FINALIZER}); Secret bmc ({SECRET_FINALIZER}); \
PreprovisioningImage node (preprovisioningimage.metal3.io).\n"
    );
    assert_eq!(teardown(hub, "east --grace 1s"), (1, text));
    assert_says(hub, "--context guest", 1, "User \"guest\" cannot list resource \"baremetalhosts\"");
    assert_eq!(site.content(), before);
}
