//! A stored status is believed, whoever wrote it. None may stop the controller, or keep its CGU from being deleted.

use tranche_api::{Object, object::Body};
use tranche_core::{operator::Summary, rollout::State};

use super::{mutation::*, *};
use crate::frozen::{Frozen, rollouts};

fn any_status() -> impl Strategy<Value = (usize, Vec<Mutation>)> {
    (0..rollouts().count(), mutations())
}

fn damaged(frozen: &Frozen, changes: &[Mutation]) -> Frozen {
    let mut frozen = frozen.clone();
    let status = &mut frozen.objects[0].1["status"];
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
