//! A stored status is believed, whoever wrote it. None may stop the controller, or keep its CGU from being deleted.

use tranche_api::{Object, object::Body};
use tranche_core::{operator::Summary, rollout::State};

use super::{mutation::*, *};
use crate::frozen::{Frozen, rollouts};

/// Some of [`steered`], and the changes that follow.
type Damage = (Vec<usize>, Vec<Mutation>);

fn any_status() -> impl Strategy<Value = (usize, Damage)> {
    (0..rollouts().count(), (vec(0..steered(&Value::Null).len(), 0..4), mutations()))
}

/// Parts of `status.tranche` that commands, holds and edits leave, and that no saved rollout has.
fn steered(site: &Value) -> [Value; 8] {
    let (at, name) = (moment("1:00"), site.as_str().unwrap_or("gone"));
    [
        json!({ "hold": { "reason": "ClustersBroken", "since": at }, "broken": { name: at } }),
        json!({ "released": { "Failing": at }, "approvals": { "canaries": "ada" } }),
        json!({ "steering": [{ "verb": "freeze", "name": "freeze-1", "by": "ada", "at": at, "until": at }] }),
        json!({ "clock": { "canariesRerunAt": at }, "earlierTurns": { name: 1 }, "start": { "canaries": 1 } }),
        json!({ "clock": { "leastSeconds": 600 }, "start": { "offline": "0-1" } }),
        json!({ "start": { "spec": { "canaries": [name], "policies": ["other"], "named": "0-1", "unselected": [name] } } }),
        json!({ "startLabels": { "x": [{ "key": "nic", "values": ["e810"], "clusters": "0-.z" }] } }),
        json!({ "results": [{ "result": "Skipped", "clusters": [name] }, { "result": "Deselected", "clusters": ["gone"] }] }),
    ]
}

fn damaged(frozen: &Frozen, (parts, changes): &Damage) -> Frozen {
    let mut frozen = frozen.clone();
    let status = &mut frozen.objects[0].1["status"];
    let steered = steered(&status["remediationPlan"][0][0]);
    parts.iter().for_each(|part| json_patch::merge(status, &json!({ "tranche": steered[*part] })));
    *status = mutated(status.take(), changes);
    frozen
}

#[test]
fn a_damaged_status_is_read_as_one_that_reads_back_the_same_or_its_bad_field_is_named() {
    let all = rollouts().map(Frozen::read).collect_vec();
    runner::check(1000, any_status(), &["read", "unreadable"], |(index, changes)| {
        let json = damaged(&all[index], &changes).objects[0].1.to_string();
        let Body::Cgu(cgu) = Object::parse(CGU, &json).unwrap().body else { panic!("{json}") };
        let shown = Summary::of(&cgu, moment("5:00")).sites.into_iter().map(|site| site.name).collect_vec();
        assert!(cgu.status.remediation_plan.iter().flatten().all(|name| shown.contains(name)), "{json}");
        if let Some(cause) = &cgu.unreadable {
            assert!(cause.starts_with("status."), "{cause}");
            return "unreadable";
        }
        let written = State::decode(&cgu.status).encode(&cgu.status);
        assert_eq!(json!(State::decode(&written).encode(&written)), json!(written), "{json}");
        "read"
    });
}

#[test]
fn a_rollout_with_a_damaged_status_comes_to_rest_and_can_be_deleted() {
    let all = rollouts().map(Frozen::read).collect_vec();
    runner::check(60, any_status(), &["ended", "unfinished"], |(index, changes)| {
        let frozen = damaged(&all[index], &changes);
        let run = frozen.hub().at("45:00", Edit::Delete(CGU, cgu_key(UP))).play_until("40:00");
        let (writes, has_ended) = (run.world.writes(), Summary::has_ended(&run.world.cgus()[&cgu_key(UP)]));
        // A write that is refused is tried again four times a minute.
        let is_refused = run.status().tranche.waiting.iter().any(|wait| wait.contains("The API server refuses"));
        assert!(writes < if is_refused { 2000 } else { 200 }, "{writes} writes for {}", frozen.objects[0].1);
        let run = run.play_to("60:00");
        assert_eq!((run.gone().len(), run.objects()), (1, vec![]), "{}", frozen.objects[0].1);
        if has_ended { "ended" } else { "unfinished" }
    });
}
