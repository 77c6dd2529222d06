//! `explain`, `history`, `fleet` and `report --label` on a saved hub.

use itertools::Itertools;
use serde_json::{Value, json};

use super::*;

fn name(number: usize) -> String {
    format!("du-{number}")
}

/// Of 60 sites, these have the bad card, and these others were away.
fn has_e810(number: usize) -> bool {
    number.is_multiple_of(7)
}
const AWAY: [usize; 2] = [4, 33];
/// This one is in flight, and the last waits.
const IN_FLIGHT: usize = 59;

fn has_failed(number: usize) -> bool {
    has_e810(number) || AWAY.contains(&number)
}

fn cluster(number: usize, labels: Value) -> Value {
    let version = if has_failed(number) || number >= IN_FLIGHT { "4.16.9" } else { "4.17.2" };
    let status = if AWAY.contains(&number) { "Unknown" } else { "True" };
    json!({
        "apiVersion": "cluster.open-cluster-management.io/v1",
        "kind": "ManagedCluster",
        "metadata": { "name": name(number), "labels": labels },
        "status": {
            "conditions": [{ "type": "ManagedClusterConditionAvailable", "status": status }],
            "clusterClaims": [{ "name": "version.openshift.io", "value": version }],
        },
    })
}

fn child(number: usize, message: &str) -> Value {
    let root = json!({ "policy.open-cluster-management.io/root-policy": "ztp.platform" });
    json!({
        "apiVersion": "policy.open-cluster-management.io/v1",
        "kind": "Policy",
        "metadata": { "namespace": name(number), "name": "ztp.platform", "labels": root },
        "status": { "compliant": "NonCompliant", "details": [{ "compliant": "NonCompliant", "history": [{ "message": message }] }] },
    })
}

fn rollout() -> Value {
    let result = |number| match has_failed(number) {
        true => json!({ "name": name(number), "state": "timedout", "currentPolicy": { "name": "platform" } }),
        false => json!({ "name": name(number), "state": "complete" }),
    };
    let cause = |number: usize| {
        let violation = match has_e810(number) {
            true => {
                format!("sriovnetworknodestates [worker-0.du-{number}] not synced since 2026-01-01T00:{number:02}:00Z")
            }
            false => "clusterversions [version] found but not as specified".into(),
        };
        json!({ "policy": "platform", "violation": violation, "available": has_e810(number), "clusters": [name(number)] })
    };
    let progress = json!({ name(IN_FLIGHT): { "state": "InProgress", "policyIndex": 0 } });
    json!({
        "apiVersion": "ran.openshift.io/v1alpha1",
        "kind": "ClusterGroupUpgrade",
        "metadata": { "namespace": "fleet", "name": "up" },
        "spec": { "remediationStrategy": { "maxConcurrency": 59 } },
        "status": {
            "conditions": [{
                "type": "Progressing", "status": "True", "reason": "InProgress", "message": "",
                "lastTransitionTime": "2026-01-01T00:00:00Z",
            }],
            "managedPoliciesForUpgrade": [{ "namespace": "ztp", "name": "platform" }],
            "remediationPlan": [(1..=IN_FLIGHT).map(name).collect_vec(), [name(60)]],
            "clusters": (1..IN_FLIGHT).map(result).collect_vec(),
            "precaching": { "status": (1..=60).map(|number| (name(number), "Succeeded")).collect::<Value>() },
            "status": {
                "startedAt": "2026-01-01T00:00:00Z", "currentBatch": 1, "currentBatchRemediationProgress": progress,
            },
            "tranche": {
                "times": format!("1767225600+3600{}", ",0+3600".repeat(IN_FLIGHT - 2)),
                "causes": (1..IN_FLIGHT).filter(|it| has_failed(*it)).map(cause).collect_vec(),
            },
        },
    })
}

fn list(items: impl IntoIterator<Item = Value>) -> String {
    json!({ "apiVersion": "v1", "kind": "List", "items": items.into_iter().collect_vec() }).to_string()
}

/// What `kubectl get cgu,managedclusters,policies -A` saves of a hub whose sites have these labels.
fn hub_with(labels: impl Fn(usize) -> Value) -> String {
    let children = [
        child(IN_FLIGHT, "NonCompliant; notification - namespaces [a] found as specified; violation - nodes not ready"),
        child(7, "NonCompliant; violation - the card is gone"),
    ];
    list((1..=60).map(|number| cluster(number, labels(number))).chain(children).chain([rollout()]))
}

fn labels(number: usize) -> Value {
    let (nic, region) = (if has_e810(number) { "e810" } else { "x710" }, ["east", "west"][number % 2]);
    json!({ "name": name(number), "nic": nic, "region": region })
}

static HUB: LazyLock<String> = LazyLock::new(|| hub_with(labels));

fn told(args: &str, file: &str) -> String {
    tranche(&format!("{args} -f in.yaml"), file).output().into()
}

fn data(args: &str, file: &str) -> Value {
    told(&format!("{args} -o json"), file).parse().expect("the output is JSON")
}

#[test]
fn failures_are_grouped_by_cause_with_what_their_sites_share() {
    let commands = ["explain", "explain up du-7", "explain up du-4", "explain up du-59"];
    insta::assert_snapshot!(commands.map(|args| told(args, &HUB)).join("\n=====\n"));

    let explained = data("explain", &HUB);
    assert_eq!(
        explained["groups"][0]["violation"],
        "sriovnetworknodestates [worker-<n>.<site>] not synced since <time>"
    );
    assert_eq!(explained["shared"]["slices"][0]["selector"], "nic=e810");
    let away = json!({ "policy": "platform", "violation": "clusterversions [version] found but not as specified", "available": false });
    assert_eq!((&explained["sites"][0]["cause"], &explained["sites"][0]["preCaching"]), (&away, &json!("Succeeded")));
}

#[test]
fn a_site_that_broke_and_one_that_is_not_ready_for_its_turn_are_explained_too() {
    let mut rollout = rollout();
    rollout["status"]["tranche"]["broken"] = json!({ "du-1": "2026-01-01T01:00:00Z" });
    rollout["status"]["precaching"]["status"]["du-60"] = json!("Active");
    let text = told("explain", &list([rollout, child(1, "NonCompliant; violation - the clock has drifted")]));
    assert!(text.contains("- 1 broken: du-1\n  Violation of platform now: the clock has drifted\n"), "{text}");
    assert!(text.contains("- 1 waiting: du-60\n  Pre-caching: Active\n"), "{text}");
}

#[test]
fn it_says_why_it_names_no_label() {
    let verdict = |file: &str| data("explain", file)["shared"]["verdict"].take();
    let region_only = hub_with(|number| json!({ "region": labels(number)["region"] }));
    assert_eq!(verdict(&region_only), "nothing");
    assert!(told("explain", &region_only).contains("The 10 sites that failed share no label"));
    assert_eq!(verdict(&hub_with(|_| Value::Null)), "no-labels");
    assert_eq!(verdict(&list([rollout()])), "unknown");

    let five = saved(&ROLLOUT.replace(", site-6", ""), "--never site-2,site-3 --stop-at 2h");
    let clusters = (1..=5).map(|number| {
        crate::cluster(&format!("site-{number}"), if matches!(number, 2 | 3) { "nic: e810" } else { "nic: x710" })
    });
    assert_eq!(verdict(&(five + &clusters.collect::<String>())), "too-few");
}

#[test]
fn among_200_labels_on_each_site_only_the_true_one_is_named() {
    let file = hub_with(|number| {
        let mut labels = labels(number);
        let value = |key: &str| tranche_api::policy::digest([key, &name(number)]) % 3;
        (0..200).map(|key| format!("k{key}")).for_each(|key| labels[&key] = json!(format!("v{}", value(&key))));
        labels
    });
    let slices = data("explain", &file)["shared"]["slices"].take();
    assert_eq!((&slices[0]["selector"], slices.get(1)), (&json!("nic=e810"), None));
}

#[test]
fn a_history_has_a_sites_rollouts_of_every_namespace_in_order() {
    let earlier = ROLLOUT.replace("site-", "du-").replace("up, namespace: fleet", "install, namespace: ztp");
    let earlier = saved(&earlier, "--start 2025-06-01T00:00:00Z --stop-at 1h");
    let file = format!("{}\n{earlier}", *HUB);
    insta::assert_snapshot!(told("history du-4", &file));

    let rollouts = |args| tranche_api::items(&data(args, &file)["items"]).iter().map(|it| &it["rollout"]).join(" ");
    assert_eq!([rollouts("history du-4"), rollouts("history du-4 -n ztp")], [r#""install" "up""#, r#""install""#]);
    assert!(told("history du-9 -n ztp", &file).ends_with("No rollout has it.\n"));
    let refusal = "error: found no ManagedCluster du-99, and no rollout that has it";
    assert_eq!(tranche("history du-99 -f in.yaml", &file).refusal(), refusal);
}

#[test]
fn the_fleet_is_counted_whole_or_by_a_label() {
    insta::assert_snapshot!(["fleet", "fleet --by nic"].map(|args| told(args, &HUB)).join("\n=====\n"));

    let fleet = data("fleet --by region", &HUB);
    assert_eq!(
        fleet["total"]["versions"],
        json!([{ "version": "4.17.2", "sites": 48 }, { "version": "4.16.9", "sites": 12 }])
    );
    assert_eq!((&fleet["groups"][1]["value"], &fleet["groups"][1]["inFlight"]), (&json!("west"), &json!(1)));
    assert_eq!(fleet["stragglers"][0]["undone"]["result"], "TimedOut");
}

#[test]
fn a_site_that_a_later_rollout_completed_is_a_straggler_only_by_its_version() {
    let later = saved(
        &ROLLOUT.replace("site-", "du-").replace("name: up", "name: again"),
        "--start 2026-02-01T00:00:00Z --stop-at 1h",
    );
    let fleet = data("fleet", &format!("{}\n{later}", *HUB));
    let own = tranche_api::items(&fleet["stragglers"]).iter().find(|it| it["name"] == "du-4").unwrap();
    assert_eq!((&own["behind"], &own["undone"]), (&json!("4.17.2"), &Value::Null));
}

#[test]
fn a_fleet_without_the_label_is_one_group_and_a_file_without_a_fleet_is_refused() {
    let run = tranche("fleet --by nic -o json -f in.yaml", &hub_with(|_| json!({})));
    assert_eq!((run.code, &*run.stderr), (Some(0), "warning: no ManagedCluster has the label nic\n"));
    let groups = run.stdout.parse::<Value>().unwrap()["groups"].take();
    assert_eq!((&groups[0]["value"], &groups[0]["sites"]), (&Value::Null, &json!(60)));

    for args in ["fleet", "report --label nic"] {
        assert!(tranche(&format!("{args} -f in.yaml"), &ENDED).refusal().contains("holds no ManagedCluster"));
    }
    assert!(tranche("fleet --by nic=e810 -f in.yaml", &HUB).refusal().contains("nic=e810"));
}

#[test]
fn a_cluster_that_cannot_be_read_is_named_and_stops_only_what_needs_it() {
    let file = hub_with(|number| if number == 3 { json!({ "rack": 12 }) } else { labels(number) });
    assert!(tranche("fleet -f in.yaml", &file).refusal().contains("metadata.labels.rack"));
    let run = tranche("explain -f in.yaml", &file);
    assert!(run.code == Some(0) && run.stderr.contains("metadata.labels.rack") && run.stdout.contains("8 timed out"));
    told("status", &file);
}

#[test]
fn the_report_carries_the_causes_and_chosen_labels() {
    let file = hub_with(|number| json!({ "nic": labels(number)["nic"], "note": (number == 7).then_some("=1+1") }));
    let csv = told("report --label nic,note", &file);
    let rows = csv::ReaderBuilder::new().has_headers(false).from_reader(csv.as_bytes()).into_records();
    let rows = rows.map(|row| row.unwrap().iter().skip(10).join("|")).collect_vec();
    assert_eq!(rows[0], "violation|available|precaching|label:nic|label:note");
    assert_eq!(rows[1], "||Succeeded|x710|");
    assert!(rows[7].ends_with("du-7] not synced since 2026-01-01T00:07:00Z|true|Succeeded|e810|'=1+1"), "{}", rows[7]);
    assert_eq!(data("report -L nic", &file)["items"][0]["sites"][6]["labels"], json!({ "nic": "e810" }));
}

#[test]
fn no_violation_or_label_acts_on_the_terminal() {
    let file = HUB.replace("not synced", r"\u001b[2J").replace("x710", r"\u001b[2J");
    for args in ["explain", "history du-7", "fleet --by nic", "report -L nic"] {
        let run = finish(binary(&format!("{args} -f in.yaml")).env("CLICOLOR_FORCE", "1"), &file);
        assert!(run.output().contains("[2J") && !run.output().contains("\x1b[2J"), "{args}");
    }
}
