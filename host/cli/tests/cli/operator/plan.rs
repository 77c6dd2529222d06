//! `tranche plan`, from files.

use itertools::Itertools;
use serde_json::{Value, json};

use super::*;
use crate::{
    ROOT,
    campaigns::{CAMPAIGN, ON_HUBS, scenario},
};

/// `CAMPAIGN` from a Monday on, in nights that hold two turns of an hour. The lab has one site and the rest eight.
fn nightly(more: &str) -> String {
    let plugin = "---
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata: {name: maintenance-window}
spec: {source: {builtin: maintenance-window}, settings: {defaultZone: UTC, windows: [{start: '23:00', end: '02:00'}]}}
";
    let keys = "start: '2026-03-02T09:00:00Z', clusters: 9, takes: 1h, labels: {region: {east: 2, west: 1}}";
    let campaign = CAMPAIGN.replace("maxConcurrency: 3", "maxConcurrency: 2");
    format!("{campaign}  plugins: [{{name: maintenance-window}}]\n{more}{plugin}{}", scenario(keys))
}

fn plan(manifests: &str, flags: &str) -> (Option<i32>, Value) {
    let run = tranche(&format!("plan in.yaml -o json {flags}"), manifests);
    (run.code, run.stdout.parse().expect(&run.stderr))
}

fn nights(plan: &Value, field: &str) -> Value {
    plan["nights"].as_array().expect("a list").iter().map(|night| night[field].clone()).collect()
}

fn total(plan: &Value, field: &str, name: &str) -> u64 {
    nights(plan, field).as_array().expect("a list").iter().filter_map(|counts| counts[name].as_u64()).sum()
}

/// A fiftieth of the fleet, since the whole takes minutes in an unoptimised build.
#[test]
fn the_example_reads_as_a_calendar() {
    let read = |file| std::fs::read_to_string(format!("{ROOT}/examples/eus-campaign/{file}.yaml")).unwrap();
    assert!(read("campaign").lines().count() < 80);
    let campaign = read("campaign").replace("count: 50", "count: 10").replace("Concurrency: 200", "Concurrency: 8");
    let scenario = read("scenario").replace("clusters: 3500", "clusters: 70").replace("field: 3492", "field: 132");
    insta::assert_snapshot!(tranche("plan in.yaml", &format!("{campaign}---\n{scenario}")).output());
}

#[test]
fn each_night_has_what_its_window_holds() {
    let (code, plan) = plan(&nightly(""), "");
    assert_eq!((code, &plan["nightBegins"], &plan["sites"]), (Some(0), &json!(12), &json!(9)));
    assert_eq!(nights(&plan, "date"), json!((2..=6).map(|day| format!("2026-03-0{day}")).collect_vec()));
    assert_eq!(nights(&plan, "byRing")[0], json!({ "lab": 2 }));
    assert_eq!(nights(&plan, "upgrades"), json!([2, 4, 4, 4, 4]));
    assert_eq!(nights(&plan, "done"), json!([1, 1, 1, 5, 9]));
    assert_eq!(["east", "west"].map(|region| total(&plan, "byLabel", region)), [12, 6]);
    assert!(plan["likelyEnd"].as_str().unwrap().starts_with("2026-03-07T01:0"), "{plan}");
}

#[test]
fn the_late_end_has_the_longest_times_and_a_day_for_each_approval() {
    let ends = |manifests: &str, flags| {
        let (_, plan) = plan(manifests, flags);
        ["likelyEnd", "lateEnd"].map(|end| plan[end].as_str().unwrap()[8..10].parse::<u32>().unwrap())
    };
    assert_eq!(ends(&nightly(""), ""), [7, 7]);
    assert_eq!(ends(&nightly("").replace("soak: 1h", "soak: 1h, approval: true"), ""), [7, 8]);
    // A night then holds one turn. The nine sites' two hops take ten.
    let [likely, late] = ends(&nightly("").replace("end: '02:00'", "end: '01:45'"), "--takes 10m-80m");
    assert!(likely < late && late == 12, "{likely} {late}");
}

#[test]
fn a_date_that_is_missed_gets_the_concurrency_that_makes_it() {
    let by = |date: &str| {
        let (code, mut plan) = plan(&nightly(""), &format!("--by {date}"));
        (code, plan["by"]["likely"].take(), plan["by"]["remedy"]["maxConcurrency"].take())
    };
    assert_eq!(by("2026-03-07"), (Some(0), json!(true), Value::Null));
    assert_eq!(by("2026-03-05"), (Some(1), json!(false), json!(4)));
    assert_eq!(by("2026-03-03"), (Some(1), json!(false), Value::Null));
    let (_, raised) = plan(&nightly("").replace("maxConcurrency: 2", "maxConcurrency: 4"), "--by 2026-03-05");
    assert_eq!(raised["by"]["late"], true);
}

#[test]
fn a_campaign_that_would_hold_has_no_end_and_says_why() {
    let run = tranche("plan in.yaml --never all", &nightly(""));
    assert_eq!(run.code, Some(1));
    assert!(
        run.stdout.contains("It does not end by itself. RingFailing: Of the 1 clusters of ring lab"),
        "{}",
        run.stdout
    );
}

#[test]
fn the_nights_of_many_hubs_add_up() {
    let (code, plan) = plan(&nightly(ON_HUBS), "--hubs 3");
    assert_eq!((code, ["hub-1", "hub-2", "hub-3"].map(|hub| total(&plan, "byHub", hub))), (Some(0), [6; 3]));
    assert_eq!(nights(&plan, "done").as_array().unwrap().last().unwrap(), 9);
}

#[test]
fn the_page_has_a_cell_for_each_day_and_keeps_a_users_text_as_text() {
    let rule = "takes: 1h, sites: [{clusters: [site-9], complies: never, violation: '<script>alert()</script>'}]";
    let run = tranche("plan in.yaml -o html --by 2026-04-30", &nightly("").replace("takes: 1h", rule));
    let page = run.output();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"), "{page}");
    // Two weeks of work, and that of the date.
    assert_eq!((page.matches("<time ").count(), page.contains("6 weeks with no upgrade")), (21, true), "{page}");
    assert!(
        ["Likely end</span>", "Late end</span>", "Due</span>", "Upgrades by region"].iter().all(|it| page.contains(it))
    );
}

#[test]
fn what_cannot_be_planned_is_refused_with_its_cause() {
    let two = format!("{CAMPAIGN}---\n{}", CAMPAIGN.replace("name: eus", "name: other"));
    for (flags, manifests, cause) in [
        ("", ROLLOUT, "the input has no Campaign"),
        ("", &two, "has the campaigns fleet/eus and fleet/other: give one"),
        ("-L zone", CAMPAIGN, "no cluster has the label zone"),
        ("--by March", CAMPAIGN, "or give a date such as 2026-03-14"),
        ("--by 2020-01-01", CAMPAIGN, "is not within a year of the plan's start"),
    ] {
        let run = tranche(&format!("plan in.yaml {flags}"), manifests);
        assert!(run.refusal().contains(cause), "{}", run.stderr);
    }
}
