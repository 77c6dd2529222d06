//! What an ending keeps of its cause, and what an operator is then told.

use itertools::Itertools;
use tranche_api::{Object, object::Body};
use tranche_core::operator::{Diagnosis, Evidence, SharedVerdict, Summary, history};

use crate::support::*;

const VIOLATION: &str = "objects not found as specified";

fn causes(run: &Run) -> &Value {
    &run.json(UP)["tranche"]["causes"]
}

fn diagnosis(run: &Run) -> Diagnosis {
    let read = |json: &Value| Object::parse(Kind::ManagedCluster, &json.to_string()).unwrap();
    let cluster = |it: Object| if let Body::Cluster(cluster) = it.body { Some((it.key.name, cluster)) } else { None };
    let clusters = run.world.list(Kind::ManagedCluster).map(read).filter_map(cluster).collect();
    let summary = Summary::of(&run.world.cgus()[&cgu_key(UP)], moment("0:00"));
    Diagnosis::of(&summary, &Evidence { clusters, ..Evidence::default() })
}

#[test]
fn a_timeout_keeps_the_violation_and_the_availability_as_they_were() {
    let hub = hub(&["a", "b", "c", "d"], &["p"]).stuck("a").stuck("b").stuck("c").offline("c", "2:00", "30:00");
    let hub = hub.cgu([strategy(4, 10)]).at("20:00", drift("a", "p", true)).at("25:00", Edit::Restart(time("0:10")));
    let run = hub.play_until("15:00");
    let kept = json!([
        { "policy": "p", "violation": VIOLATION, "available": false, "clusters": ["c"] },
        { "policy": "p", "violation": VIOLATION, "available": true, "clusters": ["a", "b"] },
    ]);
    assert_eq!(*causes(&run), kept);
    assert_eq!(run.ending(), format!("10:00 {TIMED_OUT}"));

    let writes = run.world.writes();
    let run = run.play_on();
    assert_eq!((causes(&run), run.world.writes()), (&kept, writes));
}

#[test]
fn a_cancel_keeps_them_for_the_sites_in_flight_and_calls_none_a_failure() {
    let run = hub(&["a", "b"], &["p"]).stuck("a").cgu([]).at("5:00", steer(UP, Say::Cancel)).play();
    assert_eq!(*causes(&run), json!([{ "policy": "p", "violation": VIOLATION, "available": true, "clusters": ["a"] }]));
    assert_eq!(diagnosis(&run).shared, None);
}

#[test]
fn a_site_that_recovers_loses_its_cause() {
    let hub = hub(&["a", "b"], &["p"]).stuck("a").takes("b", "4:00").cgu([sliding(1, 5)]);
    let run = hub.at("7:00", drift("a", "p", true)).play_until("6:00");
    assert_eq!(causes(&run)[0]["clusters"], json!(["a"]));
    let run = run.play_on();
    assert!(causes(&run).is_null() && run.state().starts_with("Succeeded True"));
}

#[test]
fn a_history_has_the_attempt_that_failed_and_the_one_that_completed() {
    let hub = hub(&["a", "b"], &["p"]).offline("b", "0:00", "20:00").cgu([sliding(1, 5)]);
    let run = hub.at("30:00", edit_spec(UP, json!({ "retry": 1 }))).play();
    let cgu = &run.world.cgus()[&cgu_key(UP)];
    let summary = Summary::of(cgu, moment("40:00"));
    let told = |site| {
        let entries = history(site, &[(&**cgu, &summary)], &[]).into_iter();
        entries.map(|it| format!("{} {} {}", it.attempt, it.result.name(), it.reason.unwrap_or_default())).collect_vec()
    };
    assert_eq!(told("a"), ["1 Complete "]);
    let failure = format!("1 TimedOut it had not got past p at its deadline; p reported: {VIOLATION}");
    assert_eq!(told("b"), [&failure, "2 Complete "]);
}

#[test]
fn the_label_of_the_failed_sites_is_named_and_those_that_follow_from_failing_are_not() {
    let hub = (0..40).fold(fleet(40), |hub, number| {
        let (nic, version) = if number % 5 == 0 { ("e810", "4.16.3") } else { ("x710", "4.17.1") };
        let hub = hub.label(&site_name(number), json!({ "nic": nic, "openshiftVersion": version }));
        if nic == "e810" { hub.stuck(&site_name(number)) } else { hub }
    });
    let Diagnosis { groups, shared, .. } = diagnosis(&hub.cgu([sliding(10, 5), labelling()]).play());
    assert_eq!(groups.iter().map(|group| group.sites.len()).collect_vec(), [8]);
    let slices = shared.unwrap().slices.iter().map(ToString::to_string).collect_vec();
    assert_eq!(slices, ["8 of 8 with nic=e810 failed, against 0 of 32 others"]);
}

#[test]
fn the_region_that_went_first_is_not_blamed_for_being_the_first_to_time_out() {
    // A third of each region fails. At 12:00 the first region's have timed out, and the second's are still in flight.
    let hub = (0..120).fold(fleet(120), |hub, number| {
        let hub = hub.label(&site_name(number), json!({ "region": if number < 45 { "east" } else { "west" } }));
        if number % 3 == 0 { hub.stuck(&site_name(number)) } else { hub.takes(&site_name(number), "3:00") }
    });
    let run = hub.cgu([sliding(45, 10)]).play_until("12:00");
    let counts = &run.status().tranche.counts;
    assert!(counts["TimedOut"] == 15 && counts["Complete"] > 60, "{counts:?}");
    assert_ne!(diagnosis(&run).shared.unwrap().verdict, SharedVerdict::Found);
}
